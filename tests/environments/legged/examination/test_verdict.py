"""The examination's figures and the marks, against values worked out by hand."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from environments.adr import Parameter, Randomization
from environments.base import Correction
from environments.legged.build import describe
from environments.legged.examination import episodes as examination
from environments.legged.examination.episodes import Candidate, Group, Trace, held_commands, motion_figures, play
from environments.legged.examination.hard import hard
from environments.legged.examination.verdict import Sheet, examine, examiner_for, is_hopeless, judge, opening, schedule
from environments.physics.parameters import Physics
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from environments.tasks import Command, Mark, Metric, Reward, Task, terms, walk
from models.actor import new_actor, visible_groups
from models.backends.ops import NUMPY
from models.errors import InputError
from models.export.policy import to_onnx
from models.networks import Mlp
from nodes.checks import still_speed_error, teacher_faults, warn_if_it_cannot_stand, warn_of_unknown_marks

A1 = load_robot("a1")
GOOD = {
    "fall_rate": 0.0,
    "diverged_rate": 0.0,
    "speed_error": 0.04,
    "yaw_error": 0.04,
    "foot_clearance": 0.05,
    "trunk_height": A1.height,
    "torque_saturation": 0.0,
    "overspeed": 0.0,
    "target_jerk": 0.3,
}


def standing(robot):
    return Task(Command({"height": (0.2, 0.3)}), {"alive": Reward(terms.alive, 1.0)}, {"fall": terms.fall}, seconds=1.2)


def brief_walk(robot):
    return replace(walk(robot), seconds=1.5)


def exported(env):
    """An untrained actor, and its file."""
    actor = new_actor(env.spaces, Mlp((4,), "elu"), visible_groups(env.spaces, True), np.random.default_rng(0), -1.0)
    policy, _ = env.deployment(actor)
    return actor, Candidate(to_onnx(policy), policy.inputs)


def verdict_on(task, episodes=4, **options):
    def spread(function, items, **shared):
        return [function(item, **shared) for item in items]

    env = describe(A1, "pybullet", task, **options)
    return examine(exported(env)[1], env, {}, episodes, np.random.default_rng(0), spread)


def reasons_for(plain=(), hard=(), held=(), opened=None, task=None):
    sheets = {
        "plain": Sheet(GOOD | dict(plain), {(0, 0, 0): GOOD, (-0.5, 0, 0): GOOD | dict(held)}),
        "hard": Sheet(GOOD | dict(hard), {}),
    }
    return judge(task or walk(A1), sheets, opened)[1]


def test_hard_goes_three_quarters_of_the_way_and_keeps_a_calibration():
    plain = hard(A1, Physics())
    assert (plain.payload, plain.friction, plain.motor_strength) == pytest.approx((0.3 * A1.mass, 0.475, 0.775))
    assert (plain.link_mass, plain.sensor_noise) == (1, 0)

    fitted = hard(A1, Physics(armature=(0.01, 0.03) * 6, encoder_offset=(0.02,) * 12, slope=0.1))
    assert fitted.armature == pytest.approx((0.01 + plain.armature, 0.03 + plain.armature) * 6)
    assert (fitted.encoder_offset, fitted.slope) == ((0.02,) * 12, 0.1)

    unsure = hard(A1, Physics(motor_strength=(0.8,) * 12, leg_mass=1.25, valley=1.25))
    assert (*unsure.motor_strength, unsure.leg_mass) == pytest.approx((0.64 * 0.775,) * 12 + (1,))


def test_held_commands_cover_the_range_once_each_and_never_leave_it():
    assert held_commands(walk(A1).command) == [
        *[(0, 0, 0), (0.5, 0, 0), (-0.5, 0, 0), (1, 0, 0)],
        *[(0, -0.3, 0), (0, 0.3, 0), (0, 0, -1), (0, 0, 1)],
    ]
    assert held_commands(Command({"height": (2, 3), "left": (0, 0)})) == [(2.5, 0), (2, 0), (3, 0)]
    for asked, random in ((40, 32), (1, 1)):
        episodes = schedule(walk(A1), asked)
        assert (episodes.count(None), len(episodes)) == (random, random + 8)


def test_the_examiner_is_never_the_trainers_engine():
    assert [examiner_for(each) for each in ("mujoco", "pybullet", "compiled")] == ["pybullet", "mujoco", "mujoco"]


@pytest.mark.parametrize("held", [1, 4])
def test_targets_that_flip_are_as_jerky_at_200_hz_whether_at_each_step_or_each_20_ms(held):
    chatter, still = 0.1 * np.outer((-1) ** (np.arange(400) // held), A1.gait.action_scale), np.zeros((400, 12))
    trace = Trace(chatter, still, still, still[:, 0], still[:, :4], still[:, 0])
    assert motion_figures([trace], A1, Physics(), 0.005)["target_jerk"] == pytest.approx(0.4)


def test_figures_of_motion():
    robot = replace(A1, gait=replace(A1.gait, frequency=2.0))  # a cycle of 25 steps
    torque, speed, feet = np.zeros((100, 12)), np.zeros((100, 12)), np.zeros((100, 4))
    torque[:7, 2], torque[50:53, 5] = -0.5 * robot.actuator.torque_limit[2], 0.5 * robot.actuator.torque_limit[5]
    speed[:2, 0] = -1.5 * robot.actuator.speed_limit[0]
    feet[5::25] = 0.08
    feet[5::25, 3] = 0.9, 0.01, 0.02, 0.06  # the first cycle is spent standing
    chatter = 0.1 * np.outer((-1) ** np.arange(100), robot.gait.action_scale)
    trace = Trace(chatter, torque, speed, np.linspace(0.2, 0.3, 100), feet, 1.0 * (np.arange(100) > 10))
    assert motion_figures([trace], robot, Physics(motor_strength=0.5)) == pytest.approx(
        {
            "trunk_height": 0.25,
            "peak_torque": 1.0,
            "torque_saturation": 0.07,
            "peak_speed": 1.5,
            "overspeed": 0.02,
            "target_jerk": 0.4,
            "foot_clearance": 0.02,
        }
    )


def test_opening_is_the_mean_share_of_the_adaptive_bounds():
    parameters = {"payload": Parameter(0, 0, 4), "friction": Parameter(0.5, 1, 2), "noise": Parameter(0, 0, 1, False)}
    varied, earned = Randomization(parameters), {"payload": (0, 1), "friction": (0.75, 1), "noise": (0, 1)}
    assert opening(varied, earned) == pytest.approx((0.25 + 0.5 + 0) / 3)
    fixed = Randomization({name: replace(each, adaptive=False) for name, each in parameters.items()})
    assert opening(fixed, fixed.limits) == 1
    assert [opening(None, earned), opening(varied, {}), opening(varied.held(), earned)] == [None] * 3


def test_a_walker_at_its_marks_passes():
    plain, harder = {"fall_rate": 0.01, "speed_error": 0.1}, {"fall_rate": 0.05, "speed_error": 0.15}
    assert reasons_for(plain, harder, {"speed_error": 0.2}, opened=0.5) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"plain": {"fall_rate": 0.025}}, "the fall rate is 2.5% under plain conditions, and the mark is at most 1%. "),
        ({"hard": {"fall_rate": 0.075}}, "7.5% under hard conditions, and the mark is at most 5%. Train under random"),
        ({"plain": {"speed_error": 0.10004}}, "0.10004 m/s under plain conditions, and the mark is at most 0.1 m/s"),
        ({"plain": {"speed_error": np.nan}}, "the speed error is nan m/s"),
        ({"hard": {"yaw_error": 0.2}}, "0.2 rad/s under hard conditions, and the mark is at most 0.15 rad/s"),
        ({"held": {"speed_error": 0.5}}, "0.5 m/s on a held command (forward -0.5) under plain conditions"),
        ({"plain": {"foot_clearance": 0.01}}, f"at least {A1.gait.clearance / 3:.3g} m"),
        ({"plain": {"trunk_height": 0.1}}, f"at least {0.8 * A1.height:.3g} m"),
        ({"plain": {"trunk_height": 0.9}}, f"at most {1.1 * A1.height:.3g} m"),
        ({"plain": {"torque_saturation": 0.2}}, "torque limit is 20%"),
        ({"plain": {"overspeed": 0.02}}, "speed limit is 2%"),
        ({"plain": {"target_jerk": 1.0}}, "penalise `action_change`"),
        ({"hard": {"diverged_rate": 0.025}}, "diverged episodes is 2.5%"),
        ({"opened": 0.05}, "opened is 5%, and the mark is at least 50%"),
    ],
)
def test_each_missed_mark_gives_one_reason(change, words):
    (reason,) = reasons_for(**change)
    assert words in reason


def test_skid_steering_has_more_room_in_yaw():
    robot = load_robot("servo8")
    marks = [mark.most for mark in walk(robot).marks if mark.figure == "yaw_error"]
    assert marks == pytest.approx(np.multiply((0.25, 0.375, 0.5), robot.gait.command_range[2, 1]))


def test_a_tasks_own_mark_replaces_the_usual_one_and_leaves_the_others():
    task = replace(standing(A1), marks=(Mark("fall_rate", most=0.5),))
    assert reasons_for({"fall_rate": 0.4}, task=task) == []
    assert len(reasons_for({"overspeed": 0.4}, {"fall_rate": 0.4}, task=task)) == 2


def test_a_mark_that_cannot_be_judged_is_never_passed(capsys):
    def misspelt(robot):
        return replace(standing(robot), marks=(Mark("typo", most=1),))

    (reason,) = reasons_for(task=misspelt(A1))
    warn_of_unknown_marks(describe(A1, "mujoco", misspelt))
    assert "mark on typo, which it does not measure" in reason and reason in capsys.readouterr().err

    late = replace(standing(A1), metrics={"late": Metric(terms.power, "settled")}, marks=(Mark("late", most=1),))
    assert "long enough to measure late" in reasons_for(task=late)[0]


@pytest.mark.parametrize("bounds", [{}, {"least": 2, "most": 1}, {"most": 1, "setting": "easy"}])
def test_a_malformed_mark_is_refused(bounds):
    with pytest.raises(InputError, match="the mark on power"):
        Mark("power", **bounds)


def test_only_a_wide_miss_is_hopeless():
    changes = [{"fall_rate": 0.45}, {"speed_error": 0.29}, {"fall_rate": 0.5}, {"speed_error": 0.31}]
    assert [is_hopeless(walk(A1), GOOD | change) for change in changes] == [False, False, True, True]


def test_an_untrained_walker_is_sent_away_early():
    verdict = verdict_on(brief_walk, episodes=40)
    assert not verdict.ready and "20 plain episodes in mujoco, stopped early" in verdict.statement
    assert verdict.figures["plain/worst_held/speed_error"] > 0.8 and "hard/fall_rate" not in verdict.figures


def test_a_task_without_marks_is_judged_on_its_terminations_and_the_motors():
    verdict = verdict_on(standing)
    assert (verdict.ready, verdict.reasons, verdict.examined_in) == (True, [], "mujoco")
    assert "READY in simulation" in verdict.statement and "sets no marks" in verdict.statement
    assert verdict.figures["hard/trunk_height"] < verdict.figures["plain/trunk_height"] < A1.height
    assert asdict(verdict) == asdict(verdict_on(standing))

    weak = verdict_on(standing, physics={"motor_strength": 0.02})
    assert not weak.ready and weak.figures["plain/fall_rate"] == 1


def test_a_walk_with_other_commands_is_judged_on_those():
    def crouching(robot):
        task = brief_walk(robot)
        ranges = dict.fromkeys(task.command.ranges, (0, 0)) | {"height": (0.2, 0.3)}
        return replace(task, command=Command(ranges))

    figures = verdict_on(crouching).figures
    assert figures["plain/speed_error"] < 0.1 and "plain/foot_clearance" not in figures


def test_with_no_episodes_it_is_not_ready():
    verdict = verdict_on(standing, episodes=0)
    assert (verdict.ready, verdict.examined_in, verdict.figures) == (False, None, {})
    assert "not examined" in verdict.reasons[0]


def test_the_file_gives_the_metrics_that_the_actor_gets_in_its_environment():
    def steady(robot):
        task = brief_walk(robot)
        metrics = {name: Metric(getattr(terms, name)) for name in ("action_change", "clearance", "speed_error")}
        return replace(task, reset=lambda _, n, __: task.reset(robot, n, np.random.default_rng(1)), metrics=metrics)

    env = describe(A1, "mujoco", steady).holding((0.5, 0, 0))
    actor, candidate = exported(env)
    (episode,) = play(Group(env.physics, (env.command,), 0), candidate, env, "mujoco")

    shard = env.build(1, np.random.default_rng(0), True, lambda: None)
    seen = shard.reset(np.arange(1))
    for _ in range(75):
        groups = {name: seen[:, columns] for name, columns in env.spaces.slices().items()}
        seen = shard.step(actor.act(NUMPY, groups, None)[0]).observation
    assert episode.metrics | {"fall_rate": 0} == pytest.approx(shard.outcome(0), rel=0.02)
    shard.close()


def test_corrections_read_the_sensors_and_move_the_motors():
    class Bend(Correction):
        def __call__(self, observation, sent):
            assert np.abs(observation[:, self.columns[:12]] - A1.default_pose).mean() < 0.6
            return np.broadcast_to(0.5 * A1.gait.swing, sent.shape)

    env = describe(A1, "mujoco", standing)
    actor, candidate = exported(env)
    bent = replace(env, corrections=(Bend(actor, env.signals().columns),))
    upright, lower = (play(Group(Physics(), (None,), 0), candidate, each, "mujoco")[0] for each in (env, bent))
    assert upright.trace.height[-1] - lower.trace.height[-1] > 0.3 * A1.gait.clearance


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_a_diverging_robot_fails_its_own_episode_alone(monkeypatch, engine):
    class Unstable(Simulator):
        steps = 0

        def advance(self, s, *rest):
            super().advance(s, *rest)
            self.steps += 1
            if self.steps == 10:
                s.rows([1]).update(position=np.nan, joint_pos=np.nan, joint_vel=np.nan)

    monkeypatch.setattr("environments.legged.stepping.shard.Simulator", Unstable)
    env = describe(A1, "mujoco", standing)
    episodes = play(Group(Physics(), (None,) * 3, 0), exported(env)[1], env, engine)
    assert [len(each.trace.height) for each in episodes] == [60, 9, 60]
    figures = examination.figures_of(episodes, A1, standing(A1), Physics())
    assert figures["diverged_rate"] == pytest.approx(1 / 3) and np.isfinite(list(figures.values())).all()


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_only_a_robot_that_cannot_stand_is_warned_of(capsys, engine):
    for name in ("a1", "mini_cheetah", "servo8"):
        warn_if_it_cannot_stand(describe(load_robot(name), engine, walk, physics={"slope": 0.4}))
    assert capsys.readouterr().err == ""
    warn_if_it_cannot_stand(describe(A1, engine, walk, physics={"kp_scale": 0.05}))
    assert f"cannot stand in {engine}" in capsys.readouterr().err


def test_a_teacher_must_stay_up_and_beat_standing_still():
    task = replace(walk(A1), command=Command({"forward": (-1, 1), "left": (0, 0)}))
    assert still_speed_error(task.command) == pytest.approx(0.5)
    assert teacher_faults(task, {"fall_rate": 0.2, "speed_error": 0.3}) == []
    assert teacher_faults(task, {"fall_rate": 0.3, "speed_error": 0.4}) == [
        "its fall rate is 30%",
        "its speed error is 0.40 m/s, where standing still gives 0.50 m/s",
    ]
    assert teacher_faults(standing(A1), {"fall_rate": 0.0}) == []


def test_a_servo_is_saturated_at_the_limit_that_its_speed_leaves_it():
    servo = load_robot("servo8")
    steps, half = np.ones((10, 8)), 0.5 * servo.actuator.torque_limit
    driving, braking = (
        Trace(
            0 * steps,
            sign * half * steps,
            0.5 * servo.actuator.speed_limit * steps,
            steps[:, 0],
            steps[:, :4],
            steps[:, 0],
        )
        for sign in (1, -1)
    )
    assert [motion_figures([each], servo, Physics())["torque_saturation"] for each in (driving, braking)] == [1, 0]


def test_the_examiner_is_an_engine_that_the_actor_has_not_met():
    met = [("compiled",), ("pybullet",), ("compiled", "mujoco"), ("mujoco", "pybullet")]
    assert [examiner_for(*each) for each in met] == ["mujoco", "mujoco", "pybullet", "compiled"]
