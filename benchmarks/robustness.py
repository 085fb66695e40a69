"""Four ways to spend the same steps, each judged by its exported controller in the other engine.

none: `walk`. fixed, adr: the same blind actor under fixed ranges, or under ADR. distilled: `robust`.
"Hard" has every adaptive parameter three quarters of the way to its limit, all at once.
This file is also the pipeline of the middle two.
"""

import runs
from deployed import drive

import nodes
from environments.physics.parameters import ENGINES, Physics
from environments.randomized import parameters_for
from environments.robots.load import load_robot
from environments.robots.model import Robot

WAYS = {
    "none": ("walk", {}),
    "fixed": (__file__, {"adr": "fixed"}),
    "adr": (__file__, {"adr": True}),
    "distilled": ("robust", {}),
}


def pipeline(engine: str, steps: int, adr: bool | str) -> None:
    env = nodes.quadruped(engine=engine, adr=adr)
    nodes.export(nodes.train_ppo(nodes.simple_actor(env, blindfold=True), env, steps=steps), env)


def hard(robot: Robot) -> Physics:
    adaptive = {name: each for name, each in parameters_for(robot, Physics(), {}).items() if each.adaptive}
    worst = {name: each.low if each.low < each.nominal else each.high for name, each in adaptive.items()}
    return Physics(**{name: 0.25 * adaptive[name].nominal + 0.75 * limit for name, limit in worst.items()})


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--engine", choices=ENGINES, default="mujoco")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=3_000_000)
    options = parser.parse_args()
    robot, other = load_robot("a1"), next(engine for engine in ENGINES if engine != options.engine)
    for way in options.ways:
        for seed in options.seeds:
            folder, (source, settings) = options.results / f"{way}-{options.engine}-{options.steps}-{seed}", WAYS[way]
            run = runs.train(
                folder, options.ranks, source, seed, {"engine": options.engine, "steps": options.steps, **settings}
            )
            widths = {
                each["name"]: each["metrics"]["adr/width"] for each in run["nodes"] if "adr/width" in each["metrics"]
            }
            runs.show(folder.name, (run["result"] or {}) | {f"width_{name}": width for name, width in widths.items()})
            for label, physics in (("plain", Physics()), ("hard", hard(robot))):
                figures = drive(folder / "export", robot, other, physics)
                runs.show(
                    f"  {folder.name}, {label}, in {other}",
                    {k: v for k, v in figures.items() if not k.startswith("still")},
                )


if __name__ == "__main__":
    main()
