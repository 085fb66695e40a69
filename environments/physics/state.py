"""What goes into a simulation at a reset, and what comes out of it after each step."""

from dataclasses import dataclass

import numpy as np

from trotline_tracer.record import Fields


@dataclass(frozen=True)
class Start:
    """Where k robots begin an episode. Each is lowered until its lowest part rests on the ground."""

    joint_pos: np.ndarray  # (k, joints)
    roll_pitch_yaw: np.ndarray  # (k, 3) of the trunk
    velocity: np.ndarray  # (k, 3) of the trunk, in the world frame
    joint_vel: np.ndarray | None = None  # (k, joints); unset, none
    gyro: np.ndarray | None = None  # (k, 3) the trunk's angular velocity, in its own frame; likewise
    position: np.ndarray | None = None  # (k, 2) the trunk's x and y in the world; unset, its origin
    drop: np.ndarray | None = None  # (k,) m by which it is then lifted again, to fall
    variables: dict[str, np.ndarray] | None = None  # (k, ...) each: the first values of a task's `variables`
    frame: np.ndarray | None = None  # (k,) of the clip that the controller follows; unset, the first
    seconds: np.ndarray | None = None  # (k,) after which the episode ends, if that is sooner than the task's


@dataclass(frozen=True)
class Motion:
    """The true state of n robots after a control step. No array is written to again once handed out."""

    position: np.ndarray  # (n, 3) of the trunk frame, in the world
    rotation: np.ndarray  # (n, 3, 3) from the trunk frame to the world's
    velocity: np.ndarray  # (n, 3) of the trunk frame's origin, in the trunk frame
    gyro: np.ndarray  # (n, 3) angular velocity, in the trunk frame
    gravity: np.ndarray  # (n, 3) unit, in the trunk frame: 0, 0, -1 when level
    height: np.ndarray  # (n,) of the trunk frame above the ground beneath it
    joint_pos: np.ndarray  # (n, joints)
    joint_vel: np.ndarray  # (n, joints)
    torque: np.ndarray  # (n, joints) of the motors, in the last physics step
    foot_position: np.ndarray  # (n, legs, 3) of each foot's centre, in the world
    foot_velocity: np.ndarray  # (n, legs, 3) likewise, as a mean over the control step; 0 after a reset
    foot_height: np.ndarray  # (n, legs) of each foot's lowest point above the ground beneath it
    foot_contact: np.ndarray  # (n, legs) bool

    @classmethod
    def of(cls, s: Fields, prefix: str = "") -> "Motion":
        arrays = {name: s[prefix + name] for name in cls.__annotations__}
        return cls(**arrays | {"foot_contact": arrays["foot_contact"] > 0.5})


@dataclass(frozen=True)
class Bodies:
    """The frames of all of `robot.bodies`, in the world. The first is the trunk's."""

    position: np.ndarray  # (n, bodies, 3)
    rotation: np.ndarray  # (n, bodies, 3, 3) from each body's frame to the world's
    velocity: np.ndarray  # (n, bodies, 3) of each frame's origin
    angular_velocity: np.ndarray  # (n, bodies, 3)
