"""Robots at their task, stepped together: where their episodes begin, and how they ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from environments.adr import Given, as_columns
from environments.base import Env, Shard, Step
from environments.curriculum import PASSED
from environments.legged.config import LeggedConfig
from environments.legged.randomization_limits import (
    as_in_trial,
    drawn_physics,
    move_along_valley,
    narrowed,
    spread_friction_load,
)
from environments.legged.stepping.origins import TerrainOrigins, field_of
from environments.legged.stepping.step import TaskStep
from environments.legged.stepping.tracing import untraceable
from environments.outcomes import Outcome, Outcomes
from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import Physics
from environments.physics.simulator import Simulator
from environments.tasks.task import State, Task
from trotline_tracer.record import Arrays, Fields, LaneRecord, Record

ENDING_STEPS = 25  # staggered episodes reach their time limits only this often, so that they end in batches
FEWEST_FOR_A_POOL = 64  # robots
# The share of training episodes that have the physics of each of `TaskStep.rehearsed`, and the most for all of them.
REHEARSED, MOST_REHEARSED = 0.04, 0.2
LIFTED_BY = 0.4  # of the standing height


class LeggedShard(Shard):
    """`task` takes the place of the environment's own, as in a trial, and so does `physics`, with one for each robot.

    `limits`, `lanes` and `fixed_base` are as for `Simulator`.
    """

    def __init__(
        self,
        env: LeggedConfig,
        count: int,
        rng: np.random.Generator,
        evaluation: bool,
        task: Task | None = None,
        limits: Physics | None = None,
        lanes: int | None = None,
        physics: Sequence[Physics] = (),
        fixed_base: bool = False,
    ) -> None:
        self._env, self._rng, self._evaluation = env, rng, evaluation
        digest, self._task = (None, task) if task else (env.ground_sha256, env.built_task)
        task = self._task
        self._origins = TerrainOrigins(task, field := field_of(task, env.robot, digest), rng, env.level)
        self.simulator = Simulator(
            env.robot, env.engine, count, rng, grid=field.grid if field else None, control_rate=task.control_rate,
            self_collision=task.self_collision, limits=limits or _limits_of(env), lanes=lanes, fixed_base=fixed_base,
        )  # fmt: skip
        self.record = self.simulator.record
        self.record.declare({"reward_weights": (len(task.rewards),)}, kept=True)
        self._take(env)
        # Under randomisation, shorter training episodes meet more robots, and give more boundary tests.
        is_halved = env.randomization and not (evaluation or task.ground)  # a tile takes time to cross
        self._length = round(task.seconds * task.control_rate / (2 if is_halved else 1))
        self._clock, self._period, self._flags = 0, 1, (np.zeros(count), np.ones(count))
        self._nominal = PhysicsBatch.of(physics or [env.physics] * count, len(env.robot.joints))
        self._held = np.full((count, len(task.command.ranges)), np.nan if env.command is None else env.command)
        self._given: tuple[Arrays, np.ndarray | None] = {}, None  # the variables and the frames of the last reset
        self._prepared = np.zeros(0)  # the first observations of the pool's robots

    def reset(self, rows: np.ndarray, values: Given = None) -> np.ndarray:
        env, varied = self._env, self._env.randomization
        physics = self._nominal.take(rows)
        start, fields = self._origins.draw(len(rows), env.robot)
        fields["drawn"] = np.zeros((len(rows), len(varied.parameters) if varied else 0))
        trials, which = self.task_step.rehearsed, np.zeros(len(rows))
        if trials:
            which = np.floor(self._rng.random(len(rows)) / min(REHEARSED, MOST_REHEARSED / len(trials)))
        fields["is_rehearsed"] = which < len(trials)
        if (values := as_columns(values)) and varied:
            if levels := self._task.curriculum:
                values = narrowed(values, varied, levels.calming * fields["level"])
            for k, trial in enumerate(trials):
                values = as_in_trial(values, varied, trial, env.physics, which == k)
            physics = drawn_physics(physics.take(np.arange(1)), values, len(rows), self._rng)
            fields["drawn"] = varied.scaled(move_along_valley(physics, values, varied.parameters.get("motor_strength")))
            spread_friction_load(physics, self._rng)
        if self.task_step.lifts:
            fields["is_lifted"] = is_lifted = np.isin(which, [k for k, each in enumerate(trials) if each.lifted])
            drop = np.where(is_lifted, LIFTED_BY * env.robot.height, 0.0 if start.drop is None else start.drop)
            start = replace(start, drop=drop)
        self.simulator.reset(rows, start, physics)
        steps = (
            np.full(len(rows), np.inf) if start.seconds is None else np.round(start.seconds * self._task.control_rate)
        )
        self.record.rows(rows).update(**fields, step_limit=np.minimum(steps, self._length).astype(int))
        self._given = start.variables or {}, start.frame
        return self.begin(rows)

    def begin(self, rows: np.ndarray) -> np.ndarray:
        """Start the task and the controller in the rows of the last reset, wherever those robots are by now."""
        self.task_step.begin(s := self.record.rows(rows), *self._given)
        if len(held := rows[~np.isnan(self._held[rows, 0])]):
            self.hold(held, self._held[held])
        return self.task_step.observe(s, self.task_step.state(s))

    def hold(self, rows: np.ndarray, commands: np.ndarray) -> None:
        """These rows keep these commands from now on, also through resets."""
        self._held[rows] = commands
        if "command" in self.record.fields:
            self.task_step.commands.hold(self.record.rows(rows), self._held[rows])

    @property
    def pool_size(self) -> int:
        count = len(self.record)
        return (
            count // 4 if self._env.engine == "compiled" and not self._evaluation and count >= FEWEST_FOR_A_POOL else 0
        )

    def prepare(self, values: Given) -> None:
        self._prepared = self._pool.reset(np.arange(self.pool_size), values)

    def take_prepared(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        assert isinstance(self.record, LaneRecord) and isinstance(self._pool.record, LaneRecord)
        self.record.adopt(rows, self._pool.record, places)
        self.simulator.physics.table[rows] = self._pool.simulator.physics.table[places]
        return self._prepared[places]

    def set_max_levels(self, levels: Mapping[str, float]) -> None:
        self._origins.max_levels = levels

    def stagger(self, rows: np.ndarray) -> int:
        period = self.shorten(self.record, rows)
        self._clock, self._period = 0, max(period, 1)
        return period

    def shorten(self, record: Record, rows: np.ndarray) -> int:
        """As `stagger`, for any record of such robots."""
        if (endings := self._length // ENDING_STEPS) < 2:
            return 0
        record.rows(rows).update(step_limit=ENDING_STEPS * self._rng.integers(1, endings + 1, len(rows)))
        return ENDING_STEPS

    def sent(self, actions: np.ndarray) -> np.ndarray:
        return self.task_step.drive(self.record, actions)[0]

    def step(self, actions: np.ndarray) -> Step:
        return self.step_nudged(actions, None)

    def step_nudged(self, actions: np.ndarray, nudge: np.ndarray | None, *exported: np.ndarray) -> Step:
        """`exported` is the targets and the controller's next state, where an export has worked them out."""
        self.simulator.check_targets(actions)
        self._clock += 1
        made = self._run(actions, nudge, self._flags[self._clock % self._period == 0], *exported)
        terms = dict(zip(self.task_step.rewards, made["terms"].T, strict=True))
        return Step(made["observation"], made["reward"], made["terminated"], made["truncated"], terms)

    def outcome(self, row: int) -> Outcome:
        return self.outcomes(np.array([row]))[0]

    def outcomes(self, rows: np.ndarray) -> Outcomes:
        return self.outcomes_of(self.record.rows(rows))

    def outcomes_of(self, s: Fields) -> Outcomes:
        scores, endings = self.task_step.scores.outcomes(s), s["endings"]
        columns = scores.columns | dict(zip(self._rates, endings.T.astype(float), strict=True))
        if "overflows" in self.record.fields and not self._evaluation:
            columns["contact_overflows"] = s["overflows"].astype(float)
        if self.task_step.rehearsed:
            columns["rehearsed"] = s["is_rehearsed"].astype(float)
        if not (self._origins.max_levels and (levels := self._task.curriculum)):
            return replace(scores, columns=columns)
        passed = ~endings.any(axis=1) & (levels.passed(columns) if levels.passed else True)
        elsewhere = {PASSED.format(kind): ~at for kind, at in self._origins.at_frontier(s).items()}
        return Outcomes(
            len(s), columns | dict.fromkeys(elsewhere, np.asarray(passed, float)), scores.lacking | elsewhere
        )

    def scores(self, rows: np.ndarray, outcomes: Outcomes) -> np.ndarray:
        copes = ~np.any([np.zeros(len(rows)), *(outcomes.columns[name] for name in self._rates)], axis=0)
        if self._task.success:  # the user's function takes one episode at a time
            copes[copes] = [self._task.success(outcome) for outcome in outcomes.take(copes)]
        return np.where(outcomes.columns.get("rehearsed", 0), np.nan, copes)  # those lost the value under test

    def retune(self, env: Env) -> None:
        self._take(cast(LeggedConfig, env))

    def close(self) -> None:
        self.simulator.close()

    def resting_state(self) -> State:
        """As an episode begins, before any action."""
        return self.task_step.state(self.record)

    def groups(self) -> Arrays:
        return self.task_step.groups(self.record, self.resting_state())

    def untraceable(self) -> dict[str, str]:
        """The terms that keep the step from being compiled with the physics, each with the reason."""
        record = self.record
        return (
            untraceable(self.task_step.terms(), self.task_step.state, record) if isinstance(record, LaneRecord) else {}
        )

    @cached_property
    def _run(self) -> Callable[..., Arrays]:
        return partial(self.task_step, self.record) if self.untraceable() else self.simulator.compile(self.task_step)

    @cached_property
    def _pool(self) -> "LeggedShard":
        """Robots that are only ever reset, on the same bumps and at the same levels."""
        pool = LeggedShard(self._env, self.pool_size, self._rng, evaluation=False)
        pool._origins, pool.simulator.terrain.profiles = self._origins, self.simulator.terrain.profiles
        return pool

    @cached_property
    def _rates(self) -> list[str]:
        return [f"{name}_rate" for name in self._task.terminations]

    def _take(self, env: LeggedConfig) -> None:
        """Weights are data. The step is built anew only if a reward is switched on or off."""
        weights = [env.rewards.get(name, 0.0) for name in self._task.rewards]
        self.record.update(reward_weights=np.tile(weights, (len(self.record), 1)))
        step = TaskStep(env, self._task, self.simulator, self._origins, self._evaluation)
        if "task_step" not in vars(self) or step.rewards != self.task_step.rewards:
            self.task_step: TaskStep = step
            vars(self).pop("_run", None)


def _limits_of(env: LeggedConfig) -> Physics:
    ranges = env.randomization.limits if env.randomization else {}
    names = ("delay", "imu_delay", "roughness", "slope")
    return Physics(**{name: max(map(abs, [getattr(env.physics, name), *ranges.get(name, ())])) for name in names})
