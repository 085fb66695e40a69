"""Joint targets on their way to the motors: delayed, and held between a servo's updates."""

import numpy as np

from environments.physics.batch import PhysicsBatch
from environments.physics.parameters import MAX_DELAY, Timing
from environments.robots.model import Robot
from models.errors import InputError
from trotline_tracer.record import Fields

_EARLY = 1e-4  # of a servo's period: an update that rounding leaves this short of its time is due


class TargetLine:
    """A shift register of the last targets, newest first, which is long enough for `longest_delay`."""

    def __init__(self, robot: Robot, timing: Timing, longest_delay: float) -> None:
        self._timing, self._longest, self._holds = timing, min(longest_delay, MAX_DELAY), 1.0 - robot.is_wheel
        self._depth = round(self._longest / timing.physics_dt) // timing.substeps + 1
        rate = robot.actuator.update_rate if robot.actuator.kind == "servo" else 0.0
        self._updates = min(rate * timing.physics_dt or 1.0, 1.0)  # of a servo, in a physics step

    def configure(self, s: Fields, physics: PhysicsBatch) -> None:
        delay = physics["delay"]
        if len(wrong := delay[~((delay >= 0) & (delay <= self._longest + 1e-9))]):
            raise InputError(f"delay is {wrong[0]} s: it must be from 0 to {self._longest}.")
        lag, rest = np.divmod(np.round(delay / self._timing.physics_dt), self._timing.substeps)
        s.update(delay_lag=lag[:, None] == np.arange(self._depth), delay_rest=rest)

    def reset(self, s: Fields, joint_pos: np.ndarray) -> None:
        """Until the first target arrives, the motors hold the starting pose."""
        held = joint_pos * self._holds
        s.update(target=held, past_targets=held[:, None].repeat(self._depth, axis=1), servo_phase=0 * held[:, 0])

    def arriving(self, s: Fields, targets: np.ndarray, nudge: np.ndarray | None) -> np.ndarray:
        """(n, substeps, joints), from targets (n, joints). Those that come by physics step already are not delayed.

        A motor closes its loop on its own encoder, offset and all.
        """
        sequence = targets.reshape(len(targets), -1, targets.shape[-1]) - s["encoder_offset"][:, None]
        if targets.ndim == 2 and not self._longest:
            sequence = sequence.repeat(self._timing.substeps, axis=1)
        elif targets.ndim == 2:
            line = np.concatenate([sequence, s["past_targets"]], axis=1)
            s.update(past_targets=line[:, :-1])
            late, early = (
                np.einsum("nd,ndj->nj", s["delay_lag"], part)[:, None] for part in (line[:, :-1], line[:, 1:])
            )
            sequence = np.where(np.arange(self._timing.substeps)[:, None] < s["delay_rest"][:, None, None], early, late)
        if nudge is not None:
            sequence = sequence + nudge[:, None]
        return sequence if self._updates == 1 else self._held(s, sequence)

    def _held(self, s: Fields, sequence: np.ndarray) -> np.ndarray:
        """A servo keeps its last target until its next update is due."""
        phase, held = s["servo_phase"], [s["target"]]
        for target in sequence.swapaxes(0, 1):
            held.append(np.where((phase + _EARLY < self._updates)[:, None], target, held[-1]))
            phase = phase + self._updates
            phase = phase - np.floor(phase + _EARLY)
        s.update(servo_phase=phase)
        return np.stack(held[1:], axis=1)
