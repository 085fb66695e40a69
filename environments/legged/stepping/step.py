"""One control step of a task, from the actor's action to its next observation.

Training, evaluation, the examination and playback all run this, in every engine. Its whole state is `s`, the
simulator's record. With the compiled engine it is traced together with the physics, so it never branches on data.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from environments.legged.config import LeggedConfig
from environments.legged.stepping.origins import TerrainOrigins
from environments.legged.stepping.sensing import read_sensors
from environments.physics.parameters import GRAVITY
from environments.physics.rotations import rotate
from environments.physics.sensors import sense
from environments.physics.simulator import Simulator
from environments.physics.state import Motion
from environments.tasks.task import Accumulator, State, Task, Term, Variable
from environments.tasks.tracking import Commands, Scores
from models.backends.ops import NUMPY
from models.errors import InputError, unknown
from trotline_tracer.record import Arrays, Fields

REDUCTIONS = {"mean": np.add, "sum": np.add, "max": np.maximum, "min": np.minimum}
_HOLD = 0.2  # the share of the way back to its place that a lifted robot goes in a step
_SENSED = {"joint_pos": "sensed_pos", "gyro": "sensed_gyro", "gravity": "sensed_gravity"}  # what the controller reads


class TaskStep:
    def __init__(
        self, env: LeggedConfig, task: Task, simulator: Simulator, origins: TerrainOrigins, evaluation: bool
    ) -> None:
        self._env, self._task, self._simulator, self._origins = env, task, simulator, origins
        self._controller = env.interface.controller
        self.commands = Commands(task.command, evaluation, self._controller.dt)
        # For speed, training computes only the tracking errors, unless the curriculum reads the metrics.
        wanted = evaluation or (task.curriculum and task.curriculum.reads_metrics)
        metrics = {name: metric for name, metric in task.metrics.items() if wanted or metric.reduce == "settled"}
        self.scores = Scores(metrics, self._controller.dt)
        # As stored: a term that the task has gained since then counts for nothing.
        self.rewards = [name for name in task.rewards if env.rewards.get(name)]
        self._is_floored = np.array([name not in task.constraints for name in self.rewards], bool)
        # A nominal robot is left on the ground, since its steps may be compared with a real one's.
        is_varied = env.randomization and any(low < high for low, high in env.randomization.limits.values())
        # Random draws seldom give a delay to light and frictionless joints, and yet those shake the soonest.
        trials = task.disturbances.values() if is_varied and not evaluation else ()
        self.rehearsed = [each for each in trials if each.lifted or each.physics.keys() & {"delay", "imu_delay"}]
        self.lifts = any(each.lifted for each in self.rehearsed)

    def __call__(
        self,
        s: Fields,
        action: np.ndarray,
        nudge: np.ndarray | None,
        may_end: np.ndarray,
        targets: np.ndarray | None = None,
        control: np.ndarray | None = None,
    ) -> Arrays:
        """Time limits fall only where `may_end` is 1. An exported controller gives its own `targets` and `control`."""
        task, before = self._task, self.state(s)
        own_targets, lift, own_control = self.drive(s, action)
        control = own_control if control is None else control
        state = replace(before, action=action, lift=lift, stepping=control[:, 1], at_start=False)

        if self.lifts:
            self._hold_up(s)
        targets = own_targets if targets is None else targets
        change = (targets - s["sent"]) * (s["steps"][:, None] > 0)
        s.update(sent=targets, sent_change=change, target_jerk=(change - s["sent_change"]) * (s["steps"][:, None] > 1))
        within, accumulated = self._move(s, state, targets, nudge)
        s.update(control=control, steps=s["steps"] + 1, **{f"variable/{k}": v for k, v in accumulated.items()})
        variables = {**state.variables, **accumulated}
        state = replace(state, motion=Motion.of(s), time=state.time + state.dt, variables=variables, within=within)

        weights = dict(zip(task.rewards, s["reward_weights"].T, strict=True))
        terms = _columns(s, [weights[name] * task.rewards[name].term(state) for name in self.rewards])
        total, costs = (terms[:, np.flatnonzero(part)].sum(axis=1) for part in (self._is_floored, ~self._is_floored))
        endings = _columns(s, [term(state) for term in task.terminations.values()]) != 0
        s.update(endings=endings)
        self.scores.add(s, state)

        updated = {name: 1.0 * update(state) for name, update in self._updates().items()}
        s.update(**{f"variable/{name}": value for name, value in updated.items()})
        self.commands.advance(s)
        return {
            "observation": self.observe(s, replace(state, variables=variables | updated) if updated else state),
            "reward": np.where(total > -np.inf, np.maximum(total, task.reward_floor), total) + costs,  # -inf must show
            "terminated": endings.any(axis=1),
            "truncated": ((s["steps"] >= s["step_limit"]) | self._origins.has_left(s)) & (may_end > 0),
            "terms": terms,
        }

    def begin(self, s: Fields, variables: Mapping[str, np.ndarray], frame: np.ndarray | None = None) -> None:
        """Start the task for robots that are in place. `variables` and `frame` are as the task's reset gave them."""
        count, task = len(s), self._task
        control = np.zeros((count, self._controller.state_size))
        control[:, 0] = 0 if frame is None else frame
        for name in variables.keys() - {k for k, each in task.variables.items() if isinstance(each, Variable)}:
            raise unknown("variable", name, task.variables, "from the task's reset")
        s.update(
            control=control,
            steps=np.zeros(count),
            origin=s["position"],
            endings=np.zeros((count, len(task.terminations))),
            **dict.fromkeys(("touchdown", "descent"), np.zeros(s["foot_height"].shape)),
            **dict.fromkeys(("sent", "sent_change", "target_jerk"), np.zeros(s["joint_pos"].shape)),
        )
        self.commands.begin(s)
        if self.lifts:
            self.commands.hold(s, np.array(task.command.resting()), s["is_lifted"] > 0)
        self.scores.begin(s)
        first = {}
        for name, each in task.variables.items():
            if isinstance(each, Variable):
                first[name] = _first_values(name, each, variables.get(name, each.initial), count)
        state = self.state(s, dict(first))
        for name, accumulator in self._accumulators().items():
            try:
                first[name] = np.zeros(np.shape(accumulator.term(state)))
            except KeyError as error:
                if error.args[0] not in self._accumulators():
                    raise
                raise InputError(f"the accumulator {name} reads {error}. Only a Variable can read one.") from None
        s.update(**{f"variable/{name}": value for name, value in first.items()})

    def state(self, s: Fields, variables: Mapping[str, np.ndarray] | None = None) -> State:
        """As it is before an episode's first action. A step begins from the same."""
        controller, motion, control = self._controller, Motion.of(s), s["control"]
        action, command = controller.last_action(control), controller.eased(NUMPY, s["command"], control)
        if variables is None:
            variables = {name: s[f"variable/{name}"] for name in self._task.variables}
        return State(
            self._env.robot, motion, motion, command, action, action, np.zeros(motion.foot_height.shape), control[:, 1],
            s["origin"], controller.dt, s["level"], controller.step_height(command), self._simulator, s,
            s["steps"] * controller.dt, variables, at_start=True,
        )  # fmt: skip

    def drive(self, s: Fields, action: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `Controller.drive`. An export has only the sensors that the robot has."""
        has = self._env.robot.sensors
        sensed = (s[field] if name in has else None for name, field in _SENSED.items())
        return self._controller.drive(NUMPY, action, s["command"], s["control"], *sensed)

    def groups(self, s: Fields, state: State) -> Arrays:
        groups = sense(s)
        s.update(**{field: groups[name] for name, field in _SENSED.items()})
        groups |= self._controller.observe(NUMPY, s["command"], s["control"], groups)
        groups |= read_sensors(self._task, s, state)
        if self._env.randomization:
            groups["physics"] = s["drawn"]
        return groups | {name: term(state) for name, term in self._task.observations.items()}

    def observe(self, s: Fields, state: State) -> np.ndarray:
        """Concatenates the groups that the environment stored. Groups added to the task since are left out."""
        groups = self.groups(s, state)
        for name, size in self._env.spaces.groups.items():
            if name not in groups or groups[name].shape[1] != size:
                raise InputError(
                    f"the task no longer gives the {size} values of {name} that this environment observes."
                )
        return np.concatenate([groups[name] for name in self._env.spaces.groups or groups], axis=1).astype(np.float32)

    def terms(self) -> dict[str, Term]:
        """All that a step calls, each by what it is."""
        task = self._task
        return {
            **{f"the reward {name}": task.rewards[name].term for name in self.rewards},
            **{f"the termination {name}": term for name, term in task.terminations.items()},
            **{f"the metric {name}": metric.term for name, metric in self.scores.metrics.items()},
            **{f"the observation {name}": term for name, term in task.observations.items()},
            **{f"the sensor {name}": sensor.term for name, sensor in task.sensors.items()},
            **{f"the variable {name}": update for name, update in self._updates().items()},
            **{f"the variable {name}": each.term for name, each in self._accumulators().items()},
        }

    def _hold_up(self, s: Fields) -> None:
        """A lifted robot is tossed back to where it began at every step, so its legs carry nothing."""
        dt, velocity = self._controller.dt, rotate(s["rotation"], s["velocity"])
        toss = (s["origin"] - s["position"]) * (_HOLD / dt) + np.array([0, 0, GRAVITY * dt / 2]) - velocity
        self._simulator.backend.kick(s, np.where(s["is_lifted"][:, None] > 0, toss, 0.0))

    def _move(
        self, s: Fields, state: State, targets: np.ndarray, nudge: np.ndarray | None
    ) -> tuple[tuple[Motion, ...], Arrays]:
        """Steps the physics. Returns the motion after each physics step, and the accumulators' values."""
        accumulators, timing = self._accumulators(), self._simulator.timing
        values: dict[str, list[np.ndarray]] = {name: [] for name in accumulators}
        within: list[Motion] = []
        touchdown, descent = np.zeros(s["descent"].shape), s["descent"]

        def watch(motion: Motion) -> None:
            nonlocal state, touchdown, descent
            within.append(motion)
            # The ground cuts short the step in which a foot lands, so the one before may be the faster.
            earlier, descent = descent, -motion.foot_velocity[..., 2]
            lands = motion.foot_contact & ~state.motion.foot_contact
            touchdown = np.maximum(touchdown, np.where(lands, np.maximum(earlier, descent), 0.0))
            dt = timing.physics_dt
            state = replace(state, motion=motion, previous=state.motion, dt=dt, time=state.time + dt)
            for name, each in accumulators.items():
                values[name].append(each.term(state) / (timing.substeps if each.reduce == "mean" else 1.0))

        self._simulator.advance(s, targets, nudge, watch)
        s.update(touchdown=touchdown, descent=descent)
        accumulated = {name: reduce(REDUCTIONS[each.reduce], values[name]) for name, each in accumulators.items()}
        return tuple(within), accumulated

    def _accumulators(self) -> dict[str, Accumulator]:
        return {name: each for name, each in self._task.variables.items() if isinstance(each, Accumulator)}

    def _updates(self) -> dict[str, Callable]:
        return {
            k: each.update for k, each in self._task.variables.items() if isinstance(each, Variable) and each.update
        }


def _columns(s: Fields, columns: list[np.ndarray]) -> np.ndarray:
    return np.stack(columns, axis=1) if columns else np.zeros((len(s), 0))


def _first_values(name: str, variable: Variable, given: Any, count: int) -> np.ndarray:
    shape = (count, *np.shape(variable.initial))
    if given is not variable.initial and np.shape(given) != shape:
        raise InputError(f"the task's reset gives {name} the shape {np.shape(given)} for {count} robots, not {shape}.")
    return np.broadcast_to(np.asarray(given, float), shape)
