"""The motors of n robots: their constants, the targets on their way to them, and their torque law."""

import numpy as np

from environments.physics.parameters import MAX_DELAY, PHYSICS_DT, SUBSTEPS, Physics
from environments.physics.stability import Stabiliser
from environments.robots.model import Robot
from models.errors import InputError

_HISTORY = round(MAX_DELAY / PHYSICS_DT) // SUBSTEPS + 2
_ALL = slice(None)


def by_joint(physics: Physics, name: str, joints: int) -> float | np.ndarray:
    value = getattr(physics, name)
    if not isinstance(value, tuple | list | np.ndarray):
        return value
    if len(value) != joints:
        raise InputError(f"{name} has {len(value)} values: give one number, or {joints}, one for each joint.")
    return np.array(value, dtype=float)


class Motors:
    """Arrays are (n, joints). An engine may apply the law itself in the rows where it is `plain` PD."""

    def __init__(self, robot: Robot, count: int) -> None:
        self._actuator = robot.actuator
        self._servo = robot.actuator.kind == "servo"
        self._own = np.array([(joint.armature, joint.damping, joint.friction) for joint in robot.joints]).T
        self._stabiliser = Stabiliser(robot)
        shape = (count, len(robot.joints))
        self.kp, self.kd, self.limit = np.zeros((3, *shape))
        self.armature, self.damping, self.friction = np.zeros((3, *shape))
        self.plain = np.ones(count, dtype=bool)
        self._droop = np.zeros(shape)  # the share of the torque limit lost for each rad/s
        self._offset = np.zeros(shape)
        self._all_plain = True

        # In a control step a motor follows `early` for the first `switch` physics steps, and `late` after.
        self.early, self.late = np.zeros((2, *shape))
        self.switch = np.zeros(count, dtype=int)
        self.sequence: np.ndarray | None = None  # (SUBSTEPS, n, joints): given, it takes the place of those two
        self._lag = np.zeros(count, dtype=int)  # whole control steps of delay
        self._delayed = False
        self._history = np.zeros((_HISTORY, *shape))
        self._steps = 0
        self._rows = np.arange(count)
        self._held = np.zeros(shape)  # what each servo last took
        self._clock = np.zeros(count, dtype=int)  # physics steps since the reset

    def configure(self, row: int, physics: Physics) -> None:
        def value(name: str) -> float | np.ndarray:
            return by_joint(physics, name, self.kp.shape[1])

        if not 0 <= physics.delay <= MAX_DELAY:
            raise InputError(f"delay is {physics.delay} s: it must be from 0 to {MAX_DELAY}.")
        actuator, strength = self._actuator, value("motor_strength")
        self.kp[row] = actuator.kp * strength * value("kp_scale")
        self.kd[row] = actuator.kd * strength * value("kd_scale")
        self.limit[row] = actuator.torque_limit * strength
        self._droop[row] = (self._servo + value("torque_speed")) / actuator.speed_limit
        self._offset[row] = value("encoder_offset")
        self.damping[row] = self._own[1] + value("joint_damping")
        self.friction[row] = self._own[2] + value("joint_friction")
        steepest = np.maximum(self.kd[row], self.limit[row] * self._droop[row]) + self.damping[row]
        steadying = self._stabiliser.armature(self.kp[row], steepest, physics.link_mass)
        self.armature[row] = self._own[0] + np.maximum(value("armature"), steadying)

        self.plain[row] = not (self._servo or self._droop[row].any())
        self._all_plain = bool(self.plain.all())
        self._lag[row], self.switch[row] = divmod(round(physics.delay / PHYSICS_DT), SUBSTEPS)
        self._delayed = bool(self._lag.any() or self.switch.any())

    def reset(self, rows: np.ndarray, joint_pos: np.ndarray) -> None:
        """Until the first target arrives, the motors hold the starting pose."""
        self._history[:, rows] = self._held[rows] = joint_pos
        self._clock[rows] = 0

    def command(self, targets: np.ndarray, nudge: np.ndarray | None = None) -> None:
        """As in `Simulator.step`. A motor closes its loop on its own encoder, offset and all."""
        if targets.ndim == 3:
            self.sequence = targets - self._offset + (0.0 if nudge is None else nudge)
            return
        self.sequence = None
        self.early = self.late = targets - self._offset
        if self._delayed:
            self._steps += 1
            self._history[self._steps % _HISTORY] = self.late
            self.late = self._history[(self._steps - self._lag) % _HISTORY, self._rows]
            self.early = self._history[(self._steps - self._lag - 1) % _HISTORY, self._rows]
        if nudge is not None:
            self.early, self.late = self.early + nudge, self.late + nudge

    def torque(self, substep: int, joint_pos: np.ndarray, joint_vel: np.ndarray, rows: slice = _ALL) -> np.ndarray:
        """Call once for each physics step of `rows`, in order, with the joints of those rows."""
        target = self.late[rows]
        if self.sequence is not None:
            target = self.sequence[substep, rows]
        elif self._delayed:
            target = np.where(substep < self.switch[rows, None], self.early[rows], target)
        error = self._servo_error(target, joint_pos, rows) if self._servo else target - joint_pos
        torque = self.kp[rows] * error - self.kd[rows] * joint_vel
        limit = self.limit[rows]
        if not self._all_plain:  # speed takes away driving torque only: braking keeps the whole limit
            limit = limit * (1 - self._droop[rows] * joint_vel * np.sign(torque)).clip(0, 1)
        return np.maximum(np.minimum(torque, limit), -limit)

    def _servo_error(self, target: np.ndarray, joint_pos: np.ndarray, rows: slice) -> np.ndarray:
        share = self._actuator.update_rate * PHYSICS_DT or 1.0  # updates in a physics step
        due = (self._clock[rows] * share + 1e-9) % 1 < share
        self._clock[rows] += 1
        np.copyto(self._held[rows], target, where=due[:, None])
        error = self._held[rows] - joint_pos
        # Torque rises from zero at the deadband's edge: a jump there would make a loaded servo buzz.
        return error - error.clip(-self._actuator.deadband, self._actuator.deadband)
