"""`gym` on CartPole-v1 and Pendulum-v1, and whether `walk` ends with the same weights on any number of ranks."""

import runs


def main() -> None:
    options = runs.parser(__doc__).parse_args()
    for env in ("CartPole-v1", "Pendulum-v1"):
        for seed in range(3):
            folder = options.results / f"{env}-{seed}"
            run = runs.train(folder, options.ranks, "gym", seed, {"env": env, "steps": 200_000})
            runs.show(folder.name, {"mean_return": f"{run['result']['mean_return']:.1f}"})
    settings = {
        "steps": 30_000,
        "train_ppo.rollout_per_epoch": 128,
        "evaluate.episodes": 1,
        "evaluate_standing.episodes": 1,
    }
    for ranks in (1, 3, 6):
        run = runs.train(options.results / f"same-{ranks}", ranks, "walk", 0, settings)
        runs.show(f"walk, {ranks} ranks", {"weights_sha256": runs.node(run)["weights_sha256"]})


if __name__ == "__main__":
    main()
