"""Which of a robot's physical parameters are randomised, and how far. The limits scale with the robot."""

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np
from pydantic import TypeAdapter, ValidationError

from environments.adr import Limits, Parameter, Randomization, Values
from environments.physics.batch import ALONG_VALLEY, BY_JOINT, PhysicsBatch
from environments.physics.parameters import GRAVITY, MAX_DELAY, MAX_IMU_DELAY, Physics
from environments.robots.model import Robot
from environments.tasks.disturbances import late_imu
from environments.tasks.task import Trial
from models.errors import InputError, unknown

SIDEWAYS = ("payload_y", "imu_roll")  # they change sign in a left-right mirror
ONE_SIDED = ("payload", "motor_strength", "delay", "armature", "joint_friction", "joint_damping")
# Those that can defeat a controller, each with the side on which it does.
HARSH = {"friction": -1, "motor_strength": -1}
HARSH |= dict.fromkeys(("payload", "delay", "imu_delay", "armature", "joint_friction", "push"), 1)
_SIGNED = ("friction_slope", "friction_bend", "friction_centre")
DAY_TO_DAY = ("friction", "payload", "payload_x", "payload_y", "push")  # a log shows only what they were that day
# Of a quadruped's ranges. A biped is tall for its motors, its ankles are light, and one foot must catch every slip.
_ON_TWO_LEGS = {"payload": 0.4, "friction": 0.85, "motor_strength": 0.7, "delay": 0.6, "push": 0.5}
_ON_TWO_LEGS |= {"armature": 0.12, "joint_friction": 0.25, "imu_delay": 1.0}


def parameters_for(robot: Robot, nominal: Physics, limits: Limits, calibrated: bool = False) -> dict[str, Parameter]:
    """The defaults around `nominal`, and any other parameter that `limits` names.

    Those that can defeat a controller are adaptive. The mild ones are drawn from their whole range throughout.
    If `nominal` is `calibrated`, the defaults are `centred` on it.
    """
    mass, height = robot.mass, robot.height
    period = (height / GRAVITY) ** 0.5
    reach = {  # below and above the nominal value
        "payload": (0, 0.4 * mass),
        "friction": (0.7 * nominal.friction, 0.25 * nominal.friction),
        "motor_strength": (0.3 * level_of(nominal, "motor_strength"), 0),
        "delay": (0, min(0.172 * period, MAX_DELAY - nominal.delay)),
        "armature": (0, 0.0225 * mass * height**2),
        "joint_friction": (0, 0.0165 * mass * GRAVITY * height),
        "imu_delay": (0, min(late_imu(robot), MAX_IMU_DELAY - nominal.imu_delay)),
        "push": (0, 0.47 * GRAVITY * period),
    }
    if robot.is_biped:
        reach = {
            name: (below * _ON_TWO_LEGS[name], above * _ON_TWO_LEGS[name]) for name, (below, above) in reach.items()
        }
    mild = {
        "payload_x": (0.1 * height,) * 2,
        "payload_y": (0.05 * height,) * 2,
        "link_mass": (0.1 * nominal.link_mass,) * 2,
        "kp_scale": (0.1 * level_of(nominal, "kp_scale"),) * 2,
        "kd_scale": (0.1 * level_of(nominal, "kd_scale"),) * 2,
        "joint_damping": (0, 0.25 * float(np.mean(robot.actuator.kd))),
        "encoder_offset": (0, 0.01),
        "imu_roll": (0.01, 0.01),
        "imu_pitch": (0.01, 0.01),
        "sensor_noise": (0, 1.0),
    }
    if robot.must_step:  # on level ground it would come to count on the instant at which one engine's feet land
        mild["roughness"] = (0, 0.03 * height)
    parameters = {}
    for name, (below, above) in (reach | mild).items():
        level = level_of(nominal, name)
        parameters[name] = Parameter(level - below, level, level + above, adaptive=name in reach)
    if calibrated:
        usual = parameters_for(robot, Physics(), {})
        parameters = centred(parameters | {name: usual[name] for name in DAY_TO_DAY}, nominal)
    for name, ends in limits.items():
        _check_limits(name, ends)
        level = level_of(nominal, name)
        parameters[name] = Parameter(level, level, level, adaptive=name not in mild)
    return {name: replace(each, harder=HARSH.get(name, 0)) for name, each in parameters.items()}


def centred(parameters: dict[str, Parameter], nominal: Physics) -> dict[str, Parameter]:
    """The same ranges, moved to a calibration's values.

    A model leaves things out, so several ranges reach only to the harder side of it. A calibration may err either
    way, so those come to lie around it, as far as zero allows. Limits that the user gave
    stay, or grow to hold the calibration, and so do those of the floor, the load and the pushes.
    """
    moved = {}
    for name, each in parameters.items():
        level, below, above = level_of(nominal, name), each.nominal - each.low, each.high - each.nominal
        if each.given:
            below, above = max(level - each.low, 0), max(each.high - level, 0)
        elif name in ONE_SIDED:
            width = below + above
            below, above = min(width / 2, level), max(width / 2, width - level)
        elif name == "friction" and each.nominal:
            below *= level / each.nominal
        high = min(level + above, MAX_DELAY) if name == "delay" else level + above
        low = level - below
        if name in DAY_TO_DAY:
            low, high = min(low, each.low), max(high, each.high)
        moved[name] = replace(each, low=low, nominal=level, high=high)
    return moved


def narrowed(values: Values, randomization: Randomization, share: np.ndarray) -> Values:
    """With the parameters that can defeat a controller brought this share of the way back to their nominal values."""
    nominal = {name: randomization.parameters[name].nominal for name in HARSH if name in values}
    return values | {name: values[name] + share * (level - values[name]) for name, level in nominal.items()}


def as_in_trial(
    values: Values, randomization: Randomization, trial: Trial, nominal: Physics, chosen: np.ndarray
) -> Values:
    """The `chosen` episodes get the trial's physics, within the limits, and nominal values of the other harsh ones."""
    values, physics = narrowed(values, randomization, 1.0 * chosen), trial.physics_in(nominal)
    for name in trial.physics.keys() & values.keys():
        values[name] = np.where(chosen, np.clip(level_of(physics, name), *randomization.limits[name]), values[name])
    return values


def drawn_physics(nominal: PhysicsBatch, values: Values, count: int, rng: np.random.Generator) -> PhysicsBatch:
    """`count` copies of one nominal robot, with these values.

    `encoder_offset` is drawn as the largest error of any joint, and a slope may rise in any direction.
    """
    batch = nominal.repeated(count)
    for name, value in values.items():
        column = batch[name]
        if name == "encoder_offset":
            column += value[:, None] * rng.uniform(-1, 1, column.shape)
        elif name in BY_JOINT:  # the joints keep their differences
            own = nominal[name][0] - nominal[name][0, 0]
            np.maximum(value[:, None] + (own - own.sum() / len(own)), -np.inf if name in _SIGNED else 0, out=column)
        else:
            column[:] = value
    if "slope" in values and "slope_direction" not in values:
        batch["slope_direction"][:] = rng.uniform(-np.pi, np.pi, count)
    return batch


def move_along_valley(batch: PhysicsBatch, values: Values, strength: Parameter | None) -> Values:
    """Moves each robot to a reading of its log, between heavy legs and weak motors. Returns its `values` now.

    The reading follows the `motor_strength` that was drawn, and is at the valley's end once that is half way to its
    limit. So the weakest motors come only as the policy earns that bound.
    """
    if strength is None or not (batch["valley"] > 1).any():
        return values
    ends = strength.low, strength.nominal, strength.high
    shares = [-2.0 * (strength.low < strength.nominal), 0.0, 2.0 * (strength.high > strength.nominal)]
    factor = batch["valley"] ** np.interp(values.get("motor_strength", strength.nominal), ends, shares).clip(-1, 1)
    for name in ALONG_VALLEY:
        batch[name][:] *= factor[:, None]
    return {name: value * factor if name in ALONG_VALLEY else value for name, value in values.items()}


def spread_friction_load(batch: PhysicsBatch, rng: np.random.Generator) -> None:
    """Gives each robot a `friction_load` from anywhere within its margin."""
    if (margin := batch["friction_load_margin"]).any():
        shares = batch["friction_load"]
        change = rng.uniform(-np.minimum(margin, shares.mean(axis=1)), margin)
        np.maximum(shares + change[:, None], 0, out=shares)


def weakest_reading(physics: Physics) -> Physics:
    """The end of the valley that has the weakest motors."""
    if physics.valley == 1:
        return physics
    scaled = {name: np.divide(getattr(physics, name), physics.valley) for name in ALONG_VALLEY}
    changes: dict = {name: tuple(value.tolist()) if value.ndim else float(value) for name, value in scaled.items()}
    return replace(physics, valley=1.0, **changes)


def physics_with(nominal: Physics, levels: Mapping[str, float], robot: Robot, rng: np.random.Generator) -> Physics:
    """The same for one robot."""
    values = {name: np.array([level]) for name, level in levels.items()}
    return drawn_physics(PhysicsBatch.of([nominal], len(robot.joints)), values, 1, rng).one(0)


def level_of(nominal: Physics, name: str) -> float:
    """One number for a parameter that may be given by joint."""
    return 0.0 if name == "encoder_offset" else float(np.mean(getattr(nominal, name)))


def _check_limits(name: str, ends: tuple[float, float]) -> None:
    if name not in (known := [field.name for field in fields(Physics)]):
        raise unknown("physical parameter", name, known, "in limits")
    for end in ends:
        try:
            TypeAdapter(Physics).validate_python({name: end})
        except ValidationError as error:
            raise InputError(f"the limit {end} of {name} is out of range: {error.errors()[0]['msg']}.") from None
