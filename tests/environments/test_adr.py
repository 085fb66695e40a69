from dataclasses import replace

import numpy as np
import pytest

from environments.adr import BOUNDARY_TEST, Bounds, Parameter, Randomization, SamplingMix, randomization
from environments.legged.build import describe
from environments.legged.examination.hard import hard
from environments.legged.randomization_limits import centred, parameters_for
from environments.physics.parameters import Physics
from environments.physics.state import Start
from environments.robots.load import load_robot
from environments.tasks import Ground, tiles, walk
from models.actor import new_actor, visible_groups
from models.errors import InputError
from models.networks import Mlp
from runtime.workers.behaviour import Sampling
from runtime.workers.episodes import Episodes

A1 = load_robot("a1")
PARAMETERS = {"wind": Parameter(-10, 0, 20), "load": Parameter(0, 0, 4), "noise": Parameter(0, 0, 1, adaptive=False)}
VARIED = Randomization(PARAMETERS)


def trials(bound, share, scores, cohort=0):
    return np.array([(bound, share, cohort, score) for score in scores], BOUNDARY_TEST)


def judged(bounds, name, side, *scores):
    bound = VARIED.movable().index((name, side))
    bounds.judge([trials(bound, VARIED.shares(bounds.ranges)[bound], scores)], oldest_running=1)
    return bounds.ranges[name]


def test_a_full_queue_widens_keeps_or_narrows_its_own_bound():
    bounds = Bounds(VARIED, {}, queue_len=5, step=0.25)
    assert bounds.ranges == {"wind": (0, 0), "load": (0, 0), "noise": (0, 1)}
    assert judged(bounds, "wind", 1, 1, 1, 1, 1) == (0, 0)
    assert judged(bounds, "wind", 1, 0) == (0, 5)
    assert judged(bounds, "wind", 0, 1, 1, 1, 1, 1) == (-2.5, 5)
    assert bounds.scalars() == pytest.approx(
        {"adr/wind_low": -2.5, "adr/wind_high": 5, "adr/load_high": 0, "adr/width": 1 / 6}
    )
    assert judged(bounds, "wind", 1, 1, 1, 1, 0, 0) == (-2.5, 5)
    assert judged(bounds, "wind", 1, 1, 1, 0, 0, 0) == (-2.5, 0)


def test_a_bound_stays_between_the_nominal_value_and_its_limit():
    bounds = Bounds(VARIED, {}, queue_len=1, step=0.3)
    assert [judged(bounds, "load", 1, score)[1] for score in (0, 1, 1, 1, 1, 1, 0)] == pytest.approx(
        [0, 1.2, 2.4, 3.6, 4, 4, 2.8]
    )


def test_tests_of_a_bound_that_has_moved_since_do_not_count():
    bounds = Bounds(VARIED, {}, queue_len=1, step=0.25)
    assert judged(bounds, "load", 1, 1, 1, 1) == (0, 1)
    for score in (1, 0):
        bounds.judge([trials(2, 0.0, [score] * 3)], oldest_running=1)
        assert bounds.ranges["load"] == (0, 1)


def test_failures_that_end_first_wait_for_their_cohort():
    bounds = Bounds(VARIED, {"load": (0, 2)}, queue_len=10, step=0.25)
    bounds.judge([trials(2, 0.5, [0] * 10, cohort=3)], oldest_running=3)
    assert bounds.ranges["load"] == (0, 2)
    bounds.judge([trials(2, 0.5, [1] * 90, cohort=3)], oldest_running=4)
    assert bounds.ranges["load"] == (0, 3)


def test_trials_beyond_a_bound_carry_it_as_far_as_they_succeed():
    bounds = Bounds(VARIED, {}, queue_len=2, step=0.25)
    assert (bounds.ahead(6), bounds.ahead(13), bounds.ahead(1e6)) == ((0,), (0, 0.25, 0.5), (0, 0.25, 0.5, 0.75))
    bounds.judge([trials(2, 0.0, [1]), trials(2, 0.25, [1, 1]), trials(2, 0.5, [0, 0])], oldest_running=1)
    assert bounds.ranges["load"] == (0, 2)


def test_a_copy_has_queues_of_its_own_and_a_released_checkpoint_still_counts():
    first, copy = (Bounds(VARIED, {}, queue_len=3, step=0.25) for _ in range(2))
    judged(first, "load", 1, 1)
    copy.restore(first.state())
    assert (judged(copy, "load", 1, 1), judged(first, "load", 1, 1)) == ((0, 0), (0, 0))
    queues = {("wind", 0): [], ("wind", 1): [], ("load", 1): [1.0, 1.0]}
    copy.restore({"ranges": first.ranges | {"load": (0, 1)}, "queues": queues})
    assert judged(copy, "load", 1, 1) == (0, 2)


def test_earned_ranges_are_taken_over_within_the_limits_and_fixed_ones_ignore_them():
    earned = {"wind": (-3, 99), "noise": (0, 0.1), "other": (0, 1)}
    assert VARIED.start(earned) == {"wind": (-3, 20), "load": (0, 0), "noise": (0, 1)}
    fixed = randomization("fixed", PARAMETERS, {"load": (0, 2)})
    assert (fixed.start(earned), fixed.movable()) == ({"wind": (-10, 20), "load": (0, 2), "noise": (0, 1)}, [])


def test_a_share_of_episodes_pins_one_parameter_to_one_bound():
    rng, ranges = np.random.default_rng(0), {"wind": (-1, 2), "load": (0, 3), "noise": (0, 1)}
    values, drawn = VARIED.draw(ranges, 3000, rng, 0.3)
    names = [VARIED.movable()[bound][0] for bound in drawn["bound"]]
    tests = [(names[row], round(values[names[row]][row], 6)) for row in np.flatnonzero(drawn["bound"] >= 0)]
    assert len(tests) == pytest.approx(900, abs=75)
    assert set(tests) == {("wind", -1), ("wind", 2), ("load", 3)}
    assert values["wind"][drawn["bound"] < 0].mean() == pytest.approx(0.5, abs=0.06)


def test_calm_episodes_have_all_their_values_near_the_nominal_ones():
    def share_near(mix):
        values, _ = VARIED.draw(VARIED.limits, 20_000, np.random.default_rng(0), 0.3, mix)
        return (np.abs(VARIED.scaled(values)[:, :2]).max(axis=1) < 0.01).mean()

    assert share_near(SamplingMix()) < 1e-3 and 0.025 < share_near(SamplingMix(calm_prob=0.25)) < 0.05


def test_harsh_episodes_have_all_their_values_near_the_bounds():
    values, _ = VARIED.draw(VARIED.limits, 20_000, np.random.default_rng(0), 0.0, SamplingMix(harsh_prob=1.0))
    assert (values["load"].mean(), values["load"].max() <= 4) == (pytest.approx(3, abs=0.03), True)
    assert np.corrcoef(values["load"], abs(values["wind"]))[0, 1] > 0.2
    assert values["noise"].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("calibrated", [False, True])
def test_harsh_episodes_lie_towards_the_hard_setting_even_where_ranges_are_two_sided(calibrated):
    nominal = Physics(delay=0.02, armature=0.02, joint_friction=0.4, motor_strength=0.8)
    varied, worn = Randomization(parameters_for(A1, nominal, {}, calibrated)), hard(A1, nominal, calibrated)
    values, _ = varied.draw(varied.limits, 20_000, np.random.default_rng(0), 0.0, SamplingMix(harsh_prob=1.0))
    for name in ("delay", "armature", "joint_friction", "motor_strength", "friction"):
        low, high = varied.limits[name]
        share = 0.75 if getattr(worn, name) > getattr(nominal, name) else 0.25
        assert values[name].mean() == pytest.approx(low + share * (high - low), rel=0.01)


def test_the_a1s_default_limits_reach_the_stated_ones_and_scale_with_the_robot():
    limits = describe(A1, "mujoco", walk, adr=True).randomization.limits
    for name, least in {
        "payload": 0.4 * A1.mass,
        "delay": 0.03,
        "armature": 0.025,
        "joint_friction": 0.6,
        "push": 0.8,
    }.items():
        assert least <= limits[name][1] < 1.02 * least
    assert (limits["friction"][0], limits["motor_strength"][0]) == pytest.approx((0.3, 0.7))
    small = describe(load_robot("servo8"), "mujoco", walk, adr=True).randomization.limits
    assert small["payload"][1] == pytest.approx(0.4, rel=0.02) and small["armature"][1] < limits["armature"][1] / 50


def test_drawn_values_reach_the_physics_and_the_privileged_group():
    env = describe(A1, "mujoco", walk, adr="fixed", limits={"slope": (0, 0.2)})
    nominal = {name: (each.nominal,) * 2 for name, each in env.randomization.parameters.items()}
    heights = []
    for payload in (0.0, 0.4 * A1.mass):
        episodes = Episodes(
            env.holding((0, 0, 0)), 1, np.random.default_rng(0), False, nominal | {"payload": (payload,) * 2}
        )
        for _ in range(30):
            step, _ = episodes.step(np.zeros((1, 12), np.float32))
        heights.append(episodes.shard.simulator.motion.height[0])
        assert step.observation[0, env.spaces.slices()["physics"]].tolist() == [payload > 0] + [0] * (len(nominal) - 1)
    assert heights[1] < heights[0] - 0.005


def test_the_nominal_copy_moves_as_the_plain_robot_does_and_keeps_its_groups():
    varied, plain = (describe(A1, "mujoco", walk, adr=adr) for adr in (True, False))
    shards = [Episodes(env, 2, np.random.default_rng(0), True).shard for env in (varied.nominal(), plain, varied)]
    for shard in shards:
        shard.simulator.reset(
            np.arange(2), Start(np.tile(A1.default_pose, (2, 1)), *np.zeros((2, 2, 3))), shard.simulator.physics
        )
        for _ in range(20):
            shard.simulator.step(np.tile(A1.default_pose + A1.gait.swing, (2, 1)))
    nominal, expected, drawn = (shard.simulator.sense()["joint_pos"] for shard in shards)
    np.testing.assert_allclose(nominal, expected, atol=1e-9)
    assert np.abs(drawn - expected).max() > 0.01
    assert varied.nominal().spaces is varied.spaces


def test_a_fall_fails_its_test():
    env = describe(A1, "mujoco", walk, adr=True, limits={"motor_strength": (0, 1)})
    ranges = env.randomization.start({}) | {"motor_strength": (0, 0)}
    episodes = Episodes(env, 2, np.random.default_rng(0), False, ranges, test_prob=1.0)
    ended = sum(len(episodes.step(np.zeros((2, 12), np.float32))[1]) for _ in range(40))
    assert episodes.take_tests()[0]["score"].tolist() == [0] * ended != []


@pytest.mark.parametrize(("blindfold", "changes"), [(True, False), (False, True)])
def test_privileged_inputs_cannot_move_a_blindfolded_actor(blindfold, changes):
    spaces, rng = describe(A1, "mujoco", walk, adr=True).spaces, np.random.default_rng(0)
    actor = new_actor(spaces, Mlp((16,)), visible_groups(spaces, blindfold), rng, 0.0)
    assert set(spaces.groups) - set(spaces.privileged) == {
        "joint_pos",
        "joint_vel",
        "gyro",
        "gravity",
        "command",
        "clock",
        "last_action",
    }
    observation = rng.standard_normal((5, spaces.size), np.float32)
    for name in spaces.privileged:
        other = observation.copy()
        other[:, spaces.slices()[name]] += 100
        first, second = (Sampling(actor).bind(spaces, rng)(each, None)[1]["head"] for each in (observation, other))
        assert (first != second).any() == changes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adr": True, "limits": {"paylaod": (0, 1)}}, "Did you mean payload"),
        ({"adr": True, "limits": {"payload": (-1, 1)}}, "limit -1 of payload is out of range"),
        ({"adr": True, "limits": {"friction": (0.2, 0.5)}}, "must hold its nominal value 1.0"),
        ({"limits": {"payload": (0, 1)}}, "no effect without randomisation"),
    ],
)
def test_bad_limits_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        describe(A1, "mujoco", walk, **settings)


def test_limits_lie_around_the_given_physics():
    env = describe(A1, "mujoco", walk, physics={"delay": 0.02, "friction": 0.5}, adr=True)
    assert replace(env.randomization.parameters["delay"], high=0) == Parameter(0.02, 0.02, 0, harder=1)
    assert env.randomization.limits["friction"] == pytest.approx((0.15, 0.625))


def test_a_fit_narrows_neither_the_floor_nor_the_load_nor_the_pushes():
    usual, fitted = parameters_for(A1, Physics(), {}), Physics(payload=2.5, payload_x=0.05, friction=1.4, delay=0.015)
    for moved in (centred(usual, fitted), parameters_for(A1, fitted, {}, calibrated=True)):
        for name in ("friction", "payload", "payload_x", "push"):
            assert moved[name].low <= usual[name].low and moved[name].high >= usual[name].high, name
        assert (moved["friction"].nominal, moved["friction"].high) == pytest.approx((1.4, 1.65))
        assert (moved["delay"].low, moved["delay"].high) == pytest.approx((0, 0.03), abs=1e-4)


def test_only_two_point_feet_get_rough_ground_and_not_on_a_tasks_own(example_robot):
    on_soles = load_robot(example_robot("humanoid"))
    on_points = replace(on_soles, legs=tuple(replace(leg, sole=None) for leg in on_soles.legs))
    assert parameters_for(on_points, Physics(), {})["roughness"] == Parameter(0, 0, 0.03 * on_soles.height, False)
    assert "roughness" not in parameters_for(on_soles, Physics(), {}) | parameters_for(A1, Physics(), {})
    ground = Ground({"kerb": tiles.blocks(0.02)}, levels=1)
    env = describe(on_points, "mujoco", lambda robot: replace(walk(robot), ground=ground), adr=True)
    assert "roughness" not in env.randomization.parameters
