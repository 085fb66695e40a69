"""Training's steps/s with given networks and batches, in pairs beside another checkout. Keep the machine quiet.

    git worktree add ../before 369c59d
    python benchmarks/throughput.py flat stairs --beside ../before
    python benchmarks/throughput.py biped --robot path/to/g1_12dof.urdf --beside ../before

The rate is over the updates after the first tenth, so it leaves out the start. This file is also the pipeline.
"""

import time
from pathlib import Path

import nodes
from environments.skills import climb
from environments.tasks import walk

# The task, its randomisation, the actor's layers, the passes over a batch, and the steps.
CASES = {
    "flat": (walk, True, (128, 64), 1, 4_000_000),
    "stairs": (climb, "fixed", (192, 96), 2, 2_000_000),
    "biped": (walk, True, (128, 64), 1, 2_000_000),
}
ADAM = {"train_ppo.optimiser": "adam"}  # which is all that earlier versions have


def pipeline(case: str = "flat", robot: str = "a1", robots: int = 2048, shard: int = 1024) -> None:
    task, adr, hidden, passes, steps = CASES[case]
    env = nodes.quadruped(robot, engine="compiled", task=task, adr=adr)
    sizes = {"rollout_per_epoch": robots, "shard_size": shard, "rollout_len": 16, "minibatch_size": robots}
    actor = nodes.simple_actor(env, blindfold=True, hidden=hidden, activation="elu")
    nodes.train_ppo(
        actor, env, steps=steps, train_step_per_epoch=passes, critic_activation="elu", eval_interval=0, **sizes
    )


def main() -> None:
    import runs

    parser = runs.parser(__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--robot", default="a1")
    parser.add_argument("--beside", type=Path, help="a checkout of another version")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    options = parser.parse_args()
    sides = {"ours": runs.SCRIPT} | ({"beside": options.beside.resolve() / runs.SCRIPT.name} if options.beside else {})
    for case in options.cases:
        for seed in options.seeds:
            rates = {}
            for side, script in sides.items():
                folder = options.results.resolve() / f"throughput-{case}-{side}-{time.time_ns()}"
                settings = {"case": case, "robot": options.robot} | (ADAM if side == "ours" else {})
                runs.train(folder, options.ranks, __file__, seed, settings, script)
                rates[side] = round(runs.training_rate(folder))
            runs.show(
                f"{case}, seed {seed}", rates | ({"ratio": rates["ours"] / rates["beside"]} if options.beside else {})
            )


if __name__ == "__main__":
    main()
