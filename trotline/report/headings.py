"""Words and units for the keys of figures and curves."""

import re

_KEY = re.compile(r"[\w/.-]+")  # any other text is shown as it is
_WORDS = {
    "mean_return": "return",
    "return_std": "spread of the return",
    "mean_length": "length",
    "lift_offs": "lift-offs",
    "standing_lift_offs": "lift-offs when standing",
    "standing_drift": "drift when standing",
    "rmse_before": "replay error before the fit",
    "rmse_after": "replay error after the fit",
    "gap_before": "discriminator's accuracy before",
    "gap_after": "discriminator's accuracy after",
    "width": "ranges opened",
    "dumped": "stale rollouts discarded",
    "largest_difference": "largest difference of the export from the actor",
    "kl": "KL divergence",
    "action_std": "action noise",
    "steps_per_second": "training rate",
    "forward": "forward speed",
    "left": "leftward speed",
    "at_stops": "pressing on a stop",
    "imu_delay": "IMU delay",
    "late_imu": "late IMU",
    "late_imu_standing": "late IMU, standing",
    "randomization_open": "randomisation opened",
}
_BY_UNIT = {
    "m/s": "speed_error slip_speed forward_speed touchdown_speed shortfall push forward left",
    "rad/s": "yaw_error yaw_rate joint_speed",
    "°/min": "heading_drift",
    "m": "body_error distance standing_drift height height_error trunk_height foot_clearance limb_overlap roughness"
    " foot_lift height_offset step_height payload_x payload_y",
    "rad": "heading_error rmse_before rmse_after slope encoder_offset imu_roll imu_pitch backlash offset"
    " stand_roll stand_pitch",
    "W": "power",
    "kg": "payload",
    "s": "delay imu_delay torque_lag",
    "Hz": "frequency",
    "kg·m²": "armature",
    "N·m": "joint_friction friction_slope friction_bend stiction cable_torque",
    "N·m·s/rad": "joint_damping damping",
    "N": "force_x force_y",
    "steps": "length mean_length",
    "steps/s": "steps_per_second",
    "updates": "policy_lag",
    "action scales": "target_jerk",
    "per episode": "lift_offs standing_lift_offs",
    "share of episodes": "fall_rate diverged_rate crossed stands finished",
    "share of the time": "footfalls torque_saturation overspeed at_stops",
    "share of the limit": "peak_torque peak_speed",
    "times the model's": "leg_mass link_mass",
    "share of the torque": "friction_load",
    "share": "gap_before gap_after randomization_open motor_strength width",
}
_UNITS = {name: unit for unit, names in _BY_UNIT.items() for name in names.split()}
_GROUPS = {"episode": "training", "worst_held": "worst held command"}
_ACRONYMS = ("ppo", "sac", "td3", "ddpg", "dqn", "adr")


def heading(key: str) -> str:
    """As in `Evaluation: speed error, m/s`. A name that the built-in tasks lack gets no unit."""
    if not _KEY.fullmatch(key):
        return key
    *groups, name = key.split("/")
    unit = "share of the time" if groups[:1] == ["time"] and len(groups) > 1 else _UNITS.get(name)
    unit = "rad" if key == "fit/error" else unit
    parts = [each.upper() if each in _ACRONYMS else _GROUPS.get(each, each) for each in groups]
    return _spaced(": ".join([*parts, _WORDS.get(name, name)])) + (f", {unit}" if unit else "")


def fitted(label: str) -> str:
    """A calibration's `armature of knee`, with its unit. A joint's friction is a torque, unlike the floor's."""
    term, of, joint = label.partition(" of ")
    unit = _UNITS.get("joint_friction" if term == "friction" and joint else term)
    return words(term) + of + joint + (f", {unit}" if unit else "")


def words(key: str) -> str:
    return _spaced(_WORDS.get(key, key)) if _KEY.fullmatch(key) else key


def _spaced(text: str) -> str:
    first = text[:1] if text[1:2].isupper() else text[:1].upper()  # as in pH
    return first + text[1:].replace("_", " ")
