"""What more cores would give `robust` in the compiled engine, from what two can show. Keep the machine quiet.

Measured: collection and the update take turns, so that each is timed by the clock with the machine to itself.
Modelled: every rank has a core, and the slower of the two sets the pace. With K learners the update takes 1/K of one
learner's time, plus an overhead. That was measured for two, and may grow as log2(K) at best, or as K - 1 at worst.
"""

import math
from pathlib import Path
from typing import Any

import runs
from measurements import rate

import nodes
from pipelines.robust import FINE_TUNING, MEMORY, VARIED
from runtime.learning.on_policy import Sizes, for_learners
from runtime.storage.tensorboard_log import read_events

ROBUST = Sizes(512, 1024)
SIZES = {"rollout_per_epoch": ROBUST.rollout_per_epoch, "train_step_per_epoch": 1, "minibatch_size": 1024}
# Each set-up also times another shard size: its ranks, that size, and its options.
SETUPS = {"one": (3, 512, {}), "threads": (3, 128, {"--threads": 2}), "learners": (4, 256, {"--learners": 2})}


def pipeline(shard_size: int = 512) -> None:
    env = nodes.quadruped("a1", engine="compiled", **VARIED)
    actor = nodes.lstm_actor(env, blindfold=True, memory=MEMORY)
    settings = FINE_TUNING | SIZES | {"shard_size": shard_size, "collection": "sequential", "eval_interval": 0}
    nodes.train_ppo(actor, env, steps=1_500_000, **settings)


def microseconds(folder: Path, ranks: int, settings: dict[str, Any]) -> tuple[float, float]:
    """For one step: of a worker, and of the update with all its messages."""
    summary = runs.train(folder, ranks, __file__, 0, settings)
    [worker] = [each["seconds"] for each in summary["ranks"] if each["role"] == "worker"]
    collecting = sum(worker[kind] for kind in ("physics", "task", "inference")) / runs.node(summary)["env_steps"]
    marks = [(event.wall_time, event.step) for event in read_events(folder / "tensorboard/train_ppo") if event.step]
    return 1e6 * collecting, 1e6 * (1 / rate(marks) - collecting)


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--learners", type=int, nargs="+", default=[1, 2, 4, 7])
    options = parser.parse_args()
    worker, update = {}, {}
    for name, (ranks, size, more) in SETUPS.items():
        worker[size], update[name] = microseconds(options.results / f"cores-{name}", ranks, {"shard_size": size} | more)
        runs.show(f"measured, {name}", {"update_us": update[name], "shard_size": size, "worker_us": worker[size]})
    overhead = max(update["learners"] - update["one"] / 2, 0)
    for count in options.learners:
        size = for_learners(ROBUST, count).shard_size
        workers = ROBUST.rollout_per_epoch // size
        rates = {
            case: round(1e6 / max(update["one"] / count + growth * overhead, worker[size] / workers), -3)
            for case, growth in (("worst", count - 1), ("best", math.log2(count)))
        }
        runs.show(f"modelled, -n {1 + count + workers} --learners {count}", {k: int(v) for k, v in rates.items()})


if __name__ == "__main__":
    main()
