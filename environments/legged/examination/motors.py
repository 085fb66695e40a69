"""What a verdict assumes about the motors, and what the controller asks of them."""

from collections.abc import Sequence

import numpy as np

from environments.legged.env import LeggedEnv
from environments.legged.examination.episodes import Episode
from environments.physics.parameters import Physics


def motor_notes(env: LeggedEnv) -> list[str]:
    notes = []
    if guessed := env.robot.actuator.guessed:
        notes.append(
            f"the motors' {' and '.join(guessed).replace('_', ' ')} had to be guessed. Compare the verdict's `needs` "
            "with their data sheet, and give its values in a robot file."
        )
    if (added := env.added_armature).any():
        notes.append(
            f"the simulation added up to {added.max():.2g} kg·m² of armature, at "
            f"{env.robot.joint_names[added.argmax()]}, to stay stable at these gains. If the real rotor has less, "
            "the joint may shake: give `joints.armature` in a robot file."
        )
    return notes


def needs_of(env: LeggedEnv, played: Sequence[tuple[Physics, Sequence[Episode]]]) -> dict[str, list[float]]:
    """By joint, in N·m and rad/s: the highest of any physics step, in episodes that ran their full time."""
    motors = env.robot.actuator
    peaks = [
        each.peaks * (motors.torque_limit * physics.motor_strength, motors.speed_limit)
        for physics, episodes in played
        for each in episodes
        if each.peaks is not None
    ]
    if not peaks:
        return {}
    torque, speed = np.array(peaks).max(axis=0).round(3).tolist()
    return {"torque": torque, "speed": speed}
