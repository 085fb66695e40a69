"""The permanent names under which our classes and functions are stored, and the fields that each began with.

Files and fingerprints hold these names, so a key of `STORED` never changes, and neither do its `fields`.

- A new stored class gets a line: `"module:Class": Stored("its fields")`.
- A new field needs a default, and nothing here.
- A module that moves gets a line in `MOVED`. A class that moves by itself, or is renamed, gets `now="module:Class"`.
- A field that is removed gets `retired={"field": the value that it used to hold}`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Stored:
    fields: str = ""  # those that it was first released with, in order, with spaces between
    now: str | None = None  # where it is defined, if its permanent name no longer says
    retired: Mapping[str, Any] = field(default_factory=dict)


STORED: dict[str, Stored] = {
    "environments.adr:Parameter": Stored("low nominal high adaptive given"),
    "environments.adr:Randomization": Stored("parameters thresholds"),
    "environments.correction:Correction": Stored("actor columns", now="environments.base:Correction"),
    "environments.curriculum:Levels": Stored("passed pass_rate pace frontier calming"),
    "environments.games.game:Game": Stored("id arguments spaces opponents randomization opening"),
    "environments.games.game:Opponent": Stored("player weight label"),
    "environments.games.players:ActorPlayer": Stored("actor"),
    "environments.games.players:RandomPlayer": Stored(),
    "environments.games.players:Scripted": Stored("function"),
    "environments.gym_env:GymEnv": Stored("id arguments spaces randomization corrections stand_in"),
    "environments.legged.calibration:OnStand": Stored(
        "payload payload_x payload_y payload_z link_mass friction motor_strength kp_scale kd_scale torque_speed "
        "armature joint_damping joint_friction delay encoder_offset imu_roll imu_pitch sensor_noise push "
        "push_interval force_x force_y slope slope_direction roughness leg_mass torque_lag backlash friction_slope "
        "friction_bend friction_centre friction_span friction_load stiction lower_bumper upper_bumper valley "
        "friction_load_margin stand_roll stand_pitch cable_torque"
    ),
    "environments.physics.parameters:Physics": Stored(
        "payload payload_x payload_y payload_z link_mass friction motor_strength kp_scale kd_scale torque_speed "
        "armature joint_damping joint_friction delay encoder_offset imu_roll imu_pitch sensor_noise push "
        "push_interval force_x force_y slope slope_direction roughness"
    ),
    "environments.physics.state:Motion": Stored(
        "position rotation velocity gyro gravity height joint_pos joint_vel torque foot_position foot_velocity "
        "foot_height foot_contact"
    ),
    "environments.physics.state:Start": Stored("joint_pos roll_pitch_yaw velocity joint_vel gyro"),
    "environments.quadruped:Quadruped": Stored(
        "robot engine task rewards spaces physics command randomization corrections stand_in calibrated_on",
        now="environments.legged.env:LeggedEnv",
    ),
    "environments.robots.model:Actuator": Stored("kind kp kd torque_limit speed_limit deadband update_rate"),
    "environments.robots.model:Body": Stored("name mass com inertia shapes"),
    "environments.robots.model:Gait": Stored("frequency swing clearance action_scale command_range"),
    "environments.robots.model:Joint": Stored(
        "name parent position rotation axis lower upper damping friction armature"
    ),
    "environments.robots.model:Leg": Stored("joints foot foot_radius"),
    "environments.robots.model:Limb": Stored("name joints held"),
    "environments.robots.model:Robot": Stored(
        "name bodies joints legs default_pose height actuator gait mirror_joint mirror_sign sensors warnings"
    ),
    "environments.robots.model:Shape": Stored("kind size position rotation vertices faces"),
    "environments.tasks.controllers:Clock": Stored(
        "frequency lift action_scale phases frequency_by lift_by phases_by height_by"
    ),
    "environments.tasks.controllers:Direct": Stored("action_scale target_speed"),
    "environments.tasks.controllers:Trot": Stored("frequency lift action_scale"),
    "environments.tasks.ground:Ground": Stored("tiles shares levels size cell seed"),
    "environments.tasks.marks:Mark": Stored("figure most least setting held about unit advice"),
    "environments.tasks.task:Command": Stored("ranges moves seconds still single sideways"),
    "environments.tasks.task:Metric": Stored("term reduce"),
    "environments.tasks.task:Reward": Stored("term weight"),
    "environments.tasks.task:Sensor": Stored("term noise bias delay mirror manifest"),
    "environments.tasks.task:State": Stored(
        "robot motion previous command action previous_action lift stepping origin"
    ),
    "environments.tasks.task:Task": Stored(
        "command rewards terminations observations metrics reset terrain seconds reward_floor mirror success"
    ),
    "environments.tasks.task:Trial": Stored("marks command ground metrics reset seconds limp"),
    "league.manager:Agent": Stored("name role values parent latest periods since_reset score form"),
    "league.manager:Manager": Stored("agents pool payoffs table ratings nash periods updates began"),
    "league.payoffs:Payoffs": Stored("tallies"),
    "league.pool:Frozen": Stored("sha256"),
    "models.action_values:ActionCritic": Stored("network count weights inputs normalizer"),
    "models.action_values:QNetwork": Stored("hidden activation layer_norm quantiles"),
    "models.actions:Choices": Stored("counts first"),
    "models.actions:Continuous": Stored("low high center scale"),
    "models.actor:Actor": Stored("network weights inputs actions normalizer critic ranges symmetric env_steps"),
    "models.board:Board": Stored("shape reach channels hidden"),
    "models.critic:Critic": Stored("network weights inputs normalizer returns symmetric"),
    "models.encoders:CausalConv": Stored("channels depth"),
    "models.encoders:Encoded": Stored("encoder latent sensed hidden activation"),
    "models.encoders:Lstm": Stored("size"),
    "models.encoders:Privileged": Stored("first hidden activation"),
    "models.heads:Masked": Stored("inner first"),
    "models.heads:Squashed": Stored("inner limit"),
    "models.heads:WithFeatures": Stored("inner"),
    "models.heads:WithLatent": Stored("inner"),
    "models.heads:_Wrapper": Stored("inner"),
    "models.mirror:Flip": Stored("order sign shift"),
    "models.mirror:Mirror": Stored("groups action"),
    "models.mixture:Mixture": Stored("primitives gate_hidden outputs"),
    "models.mixture:Primitive": Stored("network select shift"),
    "models.networks:Mlp": Stored("hidden activation"),
    "models.normalizer:Normalizer": Stored("mean variance count min_std fixed raw"),
    "models.spaces:Spaces": Stored("groups actions privileged min_std mirror mask board"),
    "rts.discriminator:Discriminator": Stored(
        "network weights state_names action_names input_noise mean whitening accuracy giveaways"
    ),
    "rts.log:Log": Stored("source joint_names starts target joint_pos measured joint_vel gyro gravity notes"),
    "rts.residual_task:ResidualTask": Stored("inner policy log_std spaces randomization"),
    "rts.transitions:Transitions": Stored("state change action starts state_names action_names source log_std"),
    "runtime.policy_store:PoolModel": Stored(
        "key agent parent hyperparameters created updated frozen env_steps sha256 score"
    ),
    # Functions
    "environments.skills.climbing:climb": Stored(),
    "environments.skills.climbing:climb_with_scan": Stored(),
    "environments.skills.gaits:change_gaits": Stored(),
    "environments.skills.getting_up:get_up": Stored(),
    "environments.skills.sprinting:sprint": Stored(),
    "environments.tasks.task:fallen_start": Stored(),
    "environments.tasks.task:standing_start": Stored(),
    "environments.tasks.walking:walk": Stored(),
    "environments.tasks.walking:walk_closely": Stored(),
}

# By the module in the permanent names: where all of its classes are now.
MOVED = {
    "environments.gym_env": "environments.gym.env",
    "league.pool": "league.model_cache",
    "models.action_values": "models.q_functions",
    "models.board": "models.networks.board",
    "models.encoders": "models.networks.encoders",
    "models.heads": "models.networks.wrappers",
    "models.mirror": "models.symmetry",
    "models.networks": "models.networks.mlp",
    "rts.discriminator": "rts.gap.discriminator",
    "rts.log": "rts.logs.log",
    "rts.residual_task": "rts.residual.task",
    "runtime.policy_store": "runtime.storage.policy_store",
}


def permanent_name(thing: Any) -> str:
    """Of a class or function. One that the table lacks, such as a user's, goes by where it is defined."""
    place = f"{getattr(thing, '__module__', None)}:{getattr(thing, '__qualname__', thing)}"
    return next((name for name in STORED if place_of(name) == place), place)


def place_of(name: str) -> str:
    """Where the thing of that permanent name is defined now, as `module:attribute`."""
    if name in STORED and (now := STORED[name].now):
        return now
    module, _, attribute = name.partition(":")
    return f"{MOVED[module]}:{attribute}" if module in MOVED else name


def short_name(kind: type) -> str:
    """The permanent name without its module."""
    return permanent_name(kind).partition(":")[2].rpartition(".")[2]


def listed_base(kind: type) -> tuple[type, Stored] | None:
    """The class itself if the table has it, or else the nearest of ours that it extends."""
    return next(((base, STORED[name]) for base in kind.__mro__ if (name := permanent_name(base)) in STORED), None)
