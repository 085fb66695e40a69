"""The examination's rounds and marks, against values worked out by hand."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from environments.adr import Parameter, Randomization
from environments.base import Correction
from environments.legged.build import describe
from environments.legged.examination.checks import estimate
from environments.legged.examination.episodes import Candidate, Episode, Group, held_commands, play
from environments.legged.examination.hard import hard
from environments.legged.examination.verdict import Sitting, examine, examiner_for, is_hopeless, judge, opening
from environments.physics.parameters import Physics
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from environments.tasks import Command, Constraint, Mark, Metric, Reward, Task, terms, walk
from models.actor import new_actor, visible_groups
from models.backends.ops import NUMPY
from models.errors import InputError
from models.export.policy import to_onnx
from models.networks import Mlp
from nodes.checks import warn_of_unknown_marks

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
    "touchdown_speed": 0.5,
    "power": 50.0,
    "step_height": 0.06,
    "at_stops": 0.0,
    "limb_overlap": 0.0,
    "heading_drift": 1.0,
    "joint_speed": 0.1,
}
WALKING = describe(A1, "compiled", walk)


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
    """Of episodes that all have these figures."""
    task, slow = task or walk(A1), (-0.5, *[0] * (len((task or walk(A1)).command.ranges) - 1))
    holding = Episode(slow, GOOD | dict(plain) | {"speed_error": 0.04} | dict(held))
    sittings = [
        Sitting("", "plain", task, Physics(), episodes=[Episode(None, GOOD | dict(plain)), holding]),
        Sitting("", "hard", task, Physics(), episodes=[Episode(None, GOOD | dict(hard))]),
    ]
    return judge(WALKING, "mujoco", sittings, opened).reasons


def examined(figures_of, **options):
    """The verdict on episodes whose figures are made up from their group and their number in its setting or trial."""
    counts = {}

    def spread(_, groups, **shared):
        def episode(group, held):
            key = (group.trial, group.physics)
            counts[key] = counts.get(key, 0) + 1
            return Episode(held, GOOD | figures_of(group, counts[key]), np.array([[0.5], [0.25]]).repeat(12, axis=1))

        return [[episode(group, held) for held in group.commands] for group in groups]

    return examine(Candidate(b"", {}), WALKING, {}, 40, np.random.default_rng(0), spread, **options)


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
    for asked, random in ((40, 24), (1, 1)):
        episodes = Sitting("", "plain", walk(A1), Physics()).commands(asked)
        assert (episodes.count(None), len(episodes)) == (random, random + 16)


def test_the_examiner_is_never_the_trainers_engine():
    assert [examiner_for(each) for each in ("mujoco", "pybullet", "compiled")] == ["pybullet", "mujoco", "mujoco"]


def test_a_rate_has_wilsons_interval_and_a_mean_three_standard_errors():
    falls = [Episode(None, {"fall_rate": float(k < 10), "power": 2.0 + k % 2}) for k in range(100)]
    assert estimate(falls, "fall_rate", walk(A1))[:3] == pytest.approx((0.1, 0.0607, 0.1604), abs=1e-4)
    assert estimate(falls, "power", walk(A1))[:3] == pytest.approx((2.5, 2.3492, 2.6508), abs=1e-4)


def test_the_worst_joint_or_foot_counts_and_is_named():
    jerk, lift = np.where(np.arange(12) == 5, 0.9, 0.1), np.array([0.05, 0.05, 0.01, 0.05])
    shaking, dragging = reasons_for({"target_jerk": jerk}), reasons_for({"foot_clearance": lift})
    assert f"jerk is 0.9 action scales at {A1.joint_names[5]} under plain" in shaking[0]
    assert "is 0.01 m at the hind left foot under plain" in dragging[0]


def test_a_faultless_controller_plays_as_many_episodes_as_show_its_fall_rates():
    verdict = examined(lambda group, number: {})
    played = {name.removesuffix("/episodes"): n for name, n in verdict.figures.items() if name.endswith("/episodes")}
    assert verdict.ready and verdict.shortfall == 0 and all(each["sure"] for each in verdict.checks)
    few = {"load_off_centre": 4, "lifted": 10, "late_imu_standing": 10}
    assert played == {"plain": 280, "hard": 80, "late_imu": 80, "thrown_sticks": 80, **few}
    assert verdict.needs["torque"][:2] == [10.0, 16.75] and verdict.needs["speed"][:2] == [13.1, 7.15]


@pytest.mark.parametrize(
    ("every", "played", "words"),
    [(1000, 120, None), (25, 640, "After 640 episodes that is too close to call"), (4, 40, "is 25% under hard")],
)
def test_falls_in_doubt_bring_more_episodes(every, played, words):
    def falls(group, number):
        return {"fall_rate": float(not group.trial and group.physics != Physics() and number % every == 1)}

    verdict = examined(falls)
    assert (verdict.ready, verdict.figures["hard/episodes"]) == (words is None, played)
    assert words is None or words in verdict.reasons[0]
    glance = examined(falls, at_a_glance=True)
    assert (glance.shortfall == 0) == (words is None and played <= 120)
    assert (glance.figures["plain/episodes"], glance.figures["hard/episodes"]) == (40, min(played, 120))


def test_any_miss_ranks_below_all_doubts():
    doubts = examined(lambda group, n: {"fall_rate": float(bool(group.trial) and n % 40 == 1)}, at_a_glance=True)
    miss = examined(lambda *_: {"power": 89.0}, at_a_glance=True)
    assert 0 < doubts.shortfall < 1 < miss.shortfall
    assert doubts.misses == {"fall_rate": 0} and miss.misses == {"power": pytest.approx(miss.shortfall - 1)}


def test_a_held_command_in_doubt_gets_the_further_episodes():
    sitting = Sitting("", "plain", replace(walk(A1), terminations={}), Physics())
    sitting.task = replace(sitting.task, marks=(Mark("touchdown_speed", most=0.77, held=True),))
    speeds = {(1.0, 0, 0): (0.7, 0.8), (0.5, 0, 0): (0.75, 0.75)}
    sitting.episodes = [Episode(held, {"touchdown_speed": x}) for held, pair in speeds.items() for x in pair]
    assert sitting.commands(40) == [(1.0, 0, 0)] * 10 and not sitting.checked()[0].is_sure


def test_disturbances_follow_a_tasks_own_terminations_and_commands(capsys):
    def odd(robot):
        command = Command({"yaw_rate": (-1, 1), "left": (0, 0), "forward": (0, 1)}, rest={"forward": 0.0})
        terminations, marks = (
            {"tipped": terms.fall, "arrived": terms.fall},
            (Mark("arrived_rate", most=1, setting="hard"),),
        )
        metrics = {"joint_speed": Metric(terms.power)}
        return replace(walk(robot), command=command, terminations=terminations, marks=marks, metrics=metrics)

    task = odd(A1)
    assert {mark.figure: mark.most for mark in task.trial("late_imu").marks} == {"tipped_rate": 0.05, "arrived_rate": 1}
    assert task.in_trial("load_off_centre").command.ranges == {
        "yaw_rate": (0, 0),
        "left": (0, 0),
        "forward": (0.5, 0.5),
    }
    warn_of_unknown_marks(describe(A1, "compiled", odd))
    assert "the task's joint_speed is held to" in (told := capsys.readouterr().err) and "no export" not in told


@pytest.mark.parametrize(
    ("trial", "harm"),
    [
        ("late_imu", {"fall_rate": 1.0}),
        ("thrown_sticks", {"fall_rate": 1.0}),
        ("lifted", {"joint_speed": 6.9}),
        ("late_imu_standing", {"joint_speed": 1.06}),
        ("load_off_centre", {"heading_drift": -66.0}),
    ],
)
def test_each_disturbance_is_judged(trial, harm):
    (reason,) = examined(lambda group, _: harm if group.trial == trial else {}).reasons
    assert reason.startswith(f"in the trial {trial}, ")


def test_advice_to_randomise_is_only_for_a_run_that_did_not():
    unrandomised, randomised = (reasons_for(hard={"fall_rate": 0.5}, opened=each)[0] for each in (None, 1.0))
    assert "adr=True" in unrandomised and "adr" not in randomised and "more steps" in randomised


def test_opening_is_the_mean_share_of_the_adaptive_bounds():
    parameters = {"payload": Parameter(0, 0, 4), "friction": Parameter(0.5, 1, 2), "noise": Parameter(0, 0, 1, False)}
    varied, earned = Randomization(parameters), {"payload": (0, 1), "friction": (0.75, 1), "noise": (0, 1)}
    assert opening(varied, earned) == pytest.approx((0.25 + 0.5 + 0) / 3)
    fixed = Randomization({name: replace(each, adaptive=False) for name, each in parameters.items()})
    assert opening(fixed, fixed.limits) == 1
    assert [opening(None, earned), opening(varied, {}), opening(varied.held(), earned)] == [None] * 3


def test_a_walker_at_its_marks_passes():
    plain, harder = {"fall_rate": 0.01, "speed_error": 0.1}, {"fall_rate": 0.05, "speed_error": 0.15}
    assert reasons_for(plain, harder, {"speed_error": 0.2, "fall_rate": 0.01}, opened=0.5) == []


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
        ({"plain": {"overspeed": 0.002}}, "speed limit is 0.2%"),
        ({"hard": {"overspeed": 0.02}}, "speed limit is 2% under hard"),
        ({"hard": {"torque_saturation": 0.2}}, "torque limit is 20% under hard"),
        ({"held": {"touchdown_speed": 2.2}}, "touchdown speed is 2.2 m/s on a held command"),
        ({"plain": {"power": 115.0}}, "the power is 115 W"),
        ({"plain": {"step_height": 0.18}}, "the highest step is 0.18 m"),
        ({"plain": {"at_stops": 0.1}}, "pressing on a stop is 10%"),
        ({"plain": {"limb_overlap": 0.03}}, "overlap of two limbs is 0.03 m"),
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
    sittings = [Sitting("", "plain", walk(A1), Physics(), episodes=[Episode(None, GOOD | each)]) for each in changes]
    assert list(map(is_hopeless, sittings)) == [False, False, True, True]


def test_an_untrained_walker_is_sent_away_early():
    verdict = verdict_on(brief_walk, episodes=40)
    assert not verdict.ready and "40 plain episodes in mujoco, stopped early" in verdict.statement
    assert verdict.figures["plain/worst_held/speed_error"] > 0.8 and "hard/fall_rate" not in verdict.figures


def test_a_constraint_is_judged_at_its_limit():
    def held_to(most):
        cost = Constraint(lambda s: s.motion.height, -0.1, most=most)
        return lambda robot: replace(standing(robot), rewards={"height": cost}, terminations={})

    assert verdict_on(held_to(0.4)).ready and verdict_on(held_to(0.2)).reasons[0].startswith("height is 0.2")


def test_a_task_without_marks_is_not_judged_unless_its_terminations_or_the_motors_fail_it():
    verdict = verdict_on(standing, episodes=1)
    assert (verdict.ready, verdict.examined_in) == (False, "mujoco")
    assert verdict.statement.startswith("NOT JUDGED") and "Give the task `marks`" in verdict.reasons[0]
    assert verdict.figures["hard/trunk_height"] < verdict.figures["plain/trunk_height"] < A1.height
    assert asdict(verdict) == asdict(verdict_on(standing, episodes=1))

    weak = verdict_on(standing, physics={"motor_strength": 0.02})
    assert weak.statement.startswith("NOT READY") and weak.figures["plain/fall_rate"] == 1


def test_a_walk_with_other_commands_is_judged_on_those():
    def crouching(robot):
        task = brief_walk(robot)
        ranges = dict.fromkeys(task.command.ranges, (0, 0)) | {"height": (0.2, 0.3)}
        return replace(task, command=Command(ranges), disturbances={})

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
    assert {name: episode.figures[name] for name in shard.outcome(0)} == pytest.approx(shard.outcome(0), rel=0.02)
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
    assert upright.figures["trunk_height"] - lower.figures["trunk_height"] > 0.3 * A1.gait.clearance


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
    assert [each.figures["diverged_rate"] for each in episodes] == [0, 1, 0]
    assert all(np.isfinite(value).all() for each in episodes for value in each.figures.values())


def test_guessed_motors_and_added_armature_are_noted_in_the_verdict_and_the_manifest():
    motors = replace(A1.actuator, guessed=("speed_limit",), kd=np.full(12, 5.0))
    env = describe(replace(A1, actuator=motors), "compiled", standing)
    guess, armature = judge(env, "mujoco", [Sitting("", "plain", standing(A1), Physics())], None).notes
    manifest = env.deployment(exported(env)[0])[1]
    assert "speed limit had to be guessed" in guess and manifest["guessed"] == ["speed_limit"]
    assert f"up to {manifest['added_armature'].max():.2g} kg·m²" in armature
    assert examined(lambda *_: {}).notes == []


def test_the_examiner_is_an_engine_that_the_actor_has_not_met():
    met = [("compiled",), ("pybullet",), ("compiled", "mujoco"), ("mujoco", "pybullet")]
    assert [examiner_for(*each) for each in met] == ["mujoco", "mujoco", "pybullet", "compiled"]
