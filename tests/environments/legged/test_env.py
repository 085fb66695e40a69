import json
from dataclasses import replace

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env

import environments.registration  # noqa: F401
from environments.legged.build import describe
from environments.legged.calibration import calibrated
from environments.legged.controllers import controller_for
from environments.physics.parameters import ENGINES
from environments.robots.load import load_robot
from environments.tasks import Command, Metric, Reward, Trot, terms, walk
from environments.tasks.tracking import Scores
from models.actor import new_actor, visible_groups
from models.backends.ops import NUMPY
from models.errors import InputError, NonFiniteError
from models.export.policy import to_onnx
from models.networks import Mlp
from runtime.workers.episodes import Episodes
from trotline_tracer.record import Record

A1 = load_robot("a1")
STILL = np.zeros((2, 12), np.float32)


def episodes_of(env):
    return Episodes(env, 2, np.random.default_rng(0), evaluation=True)


def actor_for(env, blindfold=True):
    rng = np.random.default_rng(0)
    actor = new_actor(env.spaces, Mlp((16,)), visible_groups(env.spaces, blindfold), rng, 0.0)
    return replace(actor, weights={name: 10 * w if "1/w" in name else w for name, w in actor.weights.items()})


def walk_with(**changes):
    return lambda robot: replace(walk(robot), **changes)


@pytest.mark.filterwarnings("error")
def test_the_registered_environment_passes_gymnasiums_checks():
    env = gymnasium.make("Trotline/Walk-v0", render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.observation_space.shape == (48,)
    assert env.spec.max_episode_steps is None  # the task ends its own episodes


@pytest.mark.parametrize("engine", ENGINES)
def test_with_no_action_and_no_command_it_stands_until_the_time_limit(engine):
    episodes = episodes_of(describe(A1, engine, walk_with(seconds=2.0)).holding((0, 0, 0)))
    steps = [episodes.step(STILL) for _ in range(100)]
    assert not any(ended for _, ended in steps[:-1])
    step, ended = steps[-1]
    assert step.truncated.all() and not step.terminated.any()
    assert (ended[0]["fall_rate"], ended[0]["lift_offs"], ended[0]["length"]) == (0, 0, 100)
    np.testing.assert_allclose(step.reward, sum(step.terms.values()))


def test_a_collapse_is_a_fall():
    episodes = episodes_of(describe(A1, "mujoco", walk, physics={"motor_strength": 0.0}))
    step, ended = next(result for _ in range(50) if (result := episodes.step(STILL))[1])
    assert all(outcome["fall_rate"] == 1 and "speed_error" not in outcome for outcome in ended)
    assert step.terminated.any()


def test_the_exported_file_gives_the_targets_that_training_sent_to_the_motors():
    env = describe(A1, "mujoco", walk_with(command=replace(walk(A1).command, seconds=(0.2, 0.4))))
    actor, episodes = actor_for(env), episodes_of(env)
    policy, manifest = env.deployment(actor)
    session = onnxruntime.InferenceSession(to_onnx(policy))
    assert [(each.name, each.shape[1]) for each in session.get_inputs()] == [
        ("joint_pos", 12), ("joint_vel", 12), ("gyro", 3), ("gravity", 3), ("command", 3), ("state", 18),
    ]  # fmt: skip
    assert manifest["command_range"] == [(-0.5, 1.0), (-0.3, 0.3), (-1.0, 1.0)]
    simulator, sent, state = episodes.shard.simulator, [], np.zeros((2, 18), np.float32)
    simulator.advance = lambda s, targets, *rest, step=simulator.advance: (
        sent.append(targets),
        step(s, targets, *rest),
    )
    for _ in range(60):
        readings = {name: np.float32(value) for name, value in simulator.sense().items()}
        readings |= {"command": np.float32(simulator.record["command"]), "state": state}
        targets, state = session.run(["joint_target", "next_state"], readings)
        head, _ = actor.head(NUMPY, episodes.observation[:, actor.columns(env.spaces)], None)
        episodes.step(actor.actions.decode(NUMPY, head))
        np.testing.assert_allclose(targets, sent[-1], atol=1e-5)


def test_a_reversed_command_is_eased_in_well_before_metrics_count_it():
    controller, command = controller_for(A1, replace(walk(A1), controller=Trot())), np.float32([[1, 0.3, -1]])
    state, followed = np.float32([[0] * 14 + [-0.5, -0.3, 1]]), []
    for _ in range(50):
        followed.append(controller.observe(NUMPY, command, state)["command"][0])
        _, _, state = controller.drive(NUMPY, STILL[:1], command, state)
    np.testing.assert_allclose(followed[14], [0.25, 0, 0], atol=1e-5)
    assert (np.array(followed[30:]) == command).all()


def test_an_actor_with_privileged_inputs_is_not_exported():
    env = describe(A1, "mujoco", walk)
    with pytest.raises(InputError, match=r"trunk_velocity.*blindfold=True"):
        env.deployment(actor_for(env, blindfold=False))


def test_a_robot_with_an_imu_alone_exports_only_those_inputs():
    env = describe(load_robot("servo8"), "mujoco", walk)
    policy, manifest = env.deployment(actor_for(env))
    assert list(policy.inputs) == ["gyro", "gravity", "command", "state"]
    assert (manifest["actuator"], policy.outputs["joint_target"]) == ("servo", 8)


def test_weights_come_from_the_settings_and_can_be_retuned():
    env = describe(A1, "mujoco", walk, rewards={"alive": 2.0, "energy": 0.0})
    episodes = episodes_of(env)
    assert episodes.step(STILL)[0].terms["alive"].tolist() == [2, 2]
    episodes.shard.retune(env.retuned("rewards.alive", 3.0))
    step, _ = episodes.step(STILL)
    assert step.terms["alive"].tolist() == [3, 3] and "energy" not in step.terms


def test_the_reward_floor_does_not_hide_an_infinite_term():
    rewards = {"wild": Reward(lambda s: np.full(2, np.inf), -1.0)}
    with pytest.raises(NonFiniteError, match="its term wild has -inf"):
        episodes_of(describe(A1, "mujoco", walk_with(rewards=rewards))).step(STILL)


@pytest.mark.parametrize(
    ("task", "rewards", "message"),
    [
        (walk, {"enrgy": 1.0}, "Did you mean energy"),
        (walk_with(rewards={"flat": Reward(lambda s: s.motion.gravity, 1)}), {}, r"flat has shape \(2, 3\)"),
        (walk_with(observations={"up": lambda s: s.motion.height}), {}, r"up has shape \(2,\)"),
        (walk_with(observations={"gyro": terms.trunk_height}), {}, "built-in group"),
        (walk_with(command=Command({"height": (0, 1)}, moves=("hight",))), {}, "Did you mean height"),
        (walk_with(terrain={"slop": 0.1}), {}, "Did you mean slope"),
        (lambda robot: None, {}, "must return a Task"),
    ],
)
def test_a_malformed_task_is_refused_at_once(task, rewards, message):
    with pytest.raises(InputError, match=message):
        describe(A1, "mujoco", task, rewards)


def test_terms_against_hand_computed_values():
    state = episodes_of(describe(A1, "mujoco", walk)).shard.resting_state()

    def twice(*values):
        return np.array([values, values])

    motion = replace(
        state.motion,
        velocity=twice(0.5, 0.4, 9.0),
        gyro=twice(1.0, 2.0, 0.3),
        torque=twice(2.0, -3.0, *[0] * 10),
        joint_vel=twice(-1.0, -2.0, *[7] * 10),
        foot_contact=twice(True, True, False, False),
        foot_velocity=twice([0.3, 0.4, 5], [0, 0.1, 0], [9, 9, 9], [9, 9, 9]),
        foot_height=twice(0, 0, 0.2, 0.9) * A1.gait.clearance,
        height=np.array([0.49, 0.51]) * A1.height,
    )
    previous = replace(motion, foot_contact=twice(True, True, True, False))
    state = replace(state, motion=motion, previous=previous, command=twice(0.2, 0, 0.5), lift=twice(0, 0, 1, 0))
    state = replace(state, step_height=A1.gait.clearance)
    expected = {"speed_error": 0.5, "yaw_error": 0.2, "power": 8, "slip_speed": 0.3, "lift_offs": 1, "feet_up": 1}
    for name, value in (expected | {"clearance": 0.25, "sway": 5 / 2.5**2}).items():
        np.testing.assert_allclose(getattr(terms, name)(state), value, err_msg=name)
    assert terms.fall(state).tolist() == [True, False]
    tilted = replace(motion, height=np.full(2, A1.height), gravity=-np.cos(np.radians([[90, 90, 61], [90, 90, 59]])))
    assert terms.fall(replace(state, motion=tilted)).tolist() == [True, False]


def test_a_settled_metric_leaves_out_the_first_second_of_each_command():
    scores = Scores({reduce: Metric(lambda s: np.array([s]), reduce) for reduce in ("settled", "mean", "sum", "max")})
    scores.begin(record := Record(1))
    for age in [*range(60), *range(55)]:
        record.update(command_age=np.array([age]))
        scores.add(record, float(age))
    expected = {"settled": (545 + 260) / 15, "mean": 3255 / 115, "sum": 3255, "max": 59}
    assert scores.outcomes(record)[0] == pytest.approx(expected)


def calibration_file(tmp_path, **changes):
    joint = {"armature": 0.02, "damping": 0.1, "friction": 0.3, "offset": 0.0, "kp": 20, "kd": 1.5}
    joints = {name: joint | {"offset": 0.01 * index} for index, name in reversed(list(enumerate(A1.joint_names)))}
    path = tmp_path / "calibration.json"
    path.write_text(json.dumps({"format": 1, "delay": 0.015, "joints": joints} | changes), encoding="utf-8-sig")
    return path


def test_a_calibration_is_applied_by_joint_name(tmp_path):
    file = calibration_file(tmp_path, payload={"mass": 2, "x": 0.1}, ground={"friction": 0.6}, source="a.csv")
    robot, physics, source = calibrated(A1, file)
    assert physics == {
        "delay": 0.015,
        "encoder_offset": tuple(0.01 * index for index in range(12)),
        **{"armature": (0.02,) * 12, "joint_damping": (0.1,) * 12, "joint_friction": (0.3,) * 12},
        **{"payload": 2, "payload_x": 0.1, "friction": 0.6},
    }
    assert (robot.joints[3].armature, robot.joints[3].damping, robot.joints[3].friction, source) == (0, 0, 0, "a.csv")
    assert robot.actuator.kp.tolist() == [20] * 12 and robot.actuator.kd.tolist() == [1.5] * 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 3}, "newer Trotline"), ({"delay": 15}, "delay"), ({"joints": {}}, "lacks the joints")],
)
def test_a_bad_calibration_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        calibrated(A1, calibration_file(tmp_path, **changes))


def test_staggered_episodes_are_out_of_step_and_no_reported_one_is_cut_short():
    env = describe(A1, "compiled", walk_with(seconds=1.4)).holding((0, 0, 0))
    episodes = Episodes(env, 64, np.random.default_rng(0), evaluation=False)
    episodes.stagger(episodes.shard.stagger)
    steps = [episodes.step(np.zeros((64, 12), np.float32)) for _ in range(150)]
    assert 16 < steps[24][0].truncated.sum() < 48 and not steps[24][1]
    lengths = np.concatenate([ended.values("length") for _, ended in steps])
    assert len(lengths) >= 64 and set(lengths) == {75}


def test_a_reset_takes_values_by_episode_as_well_as_by_parameter():
    env = describe(A1, "compiled", walk, adr=True)
    values, _ = env.randomization.draw(env.randomization.limits, 2, np.random.default_rng(0))
    listed = [{name: column[row] for name, column in values.items()} for row in range(2)]
    first, second = (episodes_of(env).shard.reset(np.arange(2), each) for each in (values, listed))
    np.testing.assert_array_equal(first, second)
