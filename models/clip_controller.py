"""The controller that plays a motion clip. The clip is in its tables, and so in the exported file."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.backends.ops import Ops, Tensor
from models.controller import Controller

MOST_OWED = 0.5  # rad by which the actor is told that it has turned less than the clip


@dataclass(frozen=True, kw_only=True)
class ClipController(Controller):
    """The actor's output is added to the clip's targets, and it sees the joints relative to the clip. No command.

    Its state is (frame, 1 until the clip has ended, last action, turn owed), at first zero. Tables are by frame.
    """

    targets: np.ndarray  # (frames, joints): those that lead to the next frame
    readings: dict[str, np.ndarray]  # by sensor, (frames, size): what it would read on the clip
    # By sensor, (frames, 3 × size): how a difference from that moves the centre of mass over the planted feet.
    balance: dict[str, np.ndarray]
    codes: np.ndarray  # (frames, any): what the actor is told of the clip
    cues: np.ndarray  # (frames, 3 + legs): the next frame, 1 unless the clip has ended, its turn rate, and lifted legs

    @property
    def state_size(self) -> int:
        return 3 + len(self.default_pose)

    def eased(self, xp: Ops, command: Tensor, state: Tensor) -> Tensor:
        return command

    def observe(self, xp: Ops, command: Tensor, state: Tensor, sensed: Mapping[str, Tensor] = {}) -> dict[str, Tensor]:
        """`clip` ends with the centre of mass's offset and velocity, which a small actor is slow to learn by itself."""
        frame = self._frame(xp, state)
        errors = {name: sensed[name] - xp.rows(table, frame) for name, table in self.readings.items()}
        moves = {}
        for name, error in errors.items():
            sums = np.eye(3, dtype=np.float32).repeat(self.readings[name].shape[1], axis=0)
            moves[name] = (xp.concat([error] * 3) * xp.rows(self.balance[name], frame)) @ sums
        offset, velocity = (
            moves[imu] + moves[joints] if joints in moves else moves[imu]
            for imu, joints in (("gravity", "joint_pos"), ("gyro", "joint_vel"))
        )
        clip = [xp.rows(self.codes, frame), self._owed(state), errors["gravity"], errors["gyro"], offset, velocity]
        seen = {"joint_pos": errors["joint_pos"]} if "joint_pos" in errors else {}
        return seen | {"clip": xp.concat(clip), "last_action": self.last_action(state)}

    def drive(
        self,
        xp: Ops,
        action: Tensor,
        command: Tensor,
        state: Tensor,
        joint_pos: Tensor = None,
        gyro: Tensor = None,
        gravity: Tensor = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        action, frame = self._heeded(action), self._frame(xp, state)
        target, cues = action * self.action_scale + xp.rows(self.targets, frame), xp.rows(self.cues, frame)
        missed = cues[:, 2:3] + xp.sum(gyro * gravity)  # about the vertical, which holds in any attitude
        owed = xp.clip(self._owed(state) + missed * self.dt, -MOST_OWED, MOST_OWED)
        return xp.clip(target, *self._bounds(xp, joint_pos)), cues[:, 3:], xp.concat([cues[:, 0:2], action, owed])

    def _frame(self, xp: Ops, state: Tensor) -> Tensor:
        return xp.clip(xp.floor(state[:, 0:1]), 0.0, len(self.targets) - 1.0)
