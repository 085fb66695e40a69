"""Terms and sensors on states that are made by hand, and random falls."""

from dataclasses import replace

import numpy as np
import pytest

from environments.physics.grid import Grid
from environments.physics.parameters import Physics
from environments.physics.rotations import from_angles
from environments.physics.shapes.capsules import capsules_of
from environments.physics.simulator import Simulator
from environments.robots.load import load_robot
from environments.tasks import Start, State, fallen_start, sensors, terms, walk

A1 = load_robot("a1")
WEIGHT = 9.81 * A1.mass
X, Y = np.meshgrid(np.arange(40), np.arange(40), indexing="ij")
TERRACES = Grid(0.01 * X + 0.001 * Y, 0.1, (-2.0, -2.0))  # the centimetres count x, and the millimetres y


def standing(grid=None, **options):
    return Simulator(A1, "mujoco", 1, np.random.default_rng(0), grid=grid, **options)


def state_of(simulator=None, command=(0, 0, 0), lift=(0, 0, 0, 0), forces=None, previous=None, **changes):
    simulator, still = simulator or standing(), np.zeros((1, 12))
    motion = replace(simulator.motion, **{name: np.array([value]) for name, value in changes.items()})
    state = State(
        A1, motion, previous or motion, np.array([command], float), still, still, np.array([lift], float), np.ones(1),
        np.zeros((1, 3)), simulator.timing.control_dt, simulator=simulator, fields=simulator.record,
    )  # fmt: skip
    if forces:
        vars(state)["contact_force"] = WEIGHT * np.array([[forces.get(body, (0, 0, 0)) for body in range(13)]])
    return state


@pytest.mark.parametrize(
    ("command", "velocity", "shortfall", "progress"),
    [
        ((0.6, 0.8, 0), (0.5, 0.0, 9.0), 0.7, 0.3),
        ((-0.5, 0, 0), (-0.9, 0.4, 0.0), 0.0, 1.0),
        ((0.5, 0, 0), (-0.25, 0.0, 0.0), 0.75, -0.5),
        ((0.1, 0, 0), (0.0, 0.0, 0.0), 0.1, 2 / 3),
        ((0, 0, 1), (0.3, 0.0, 0.0), 0.0, 1.0),
    ],
)
def test_shortfall_and_progress_count_along_the_command(command, velocity, shortfall, progress):
    state = state_of(command=command, velocity=velocity)
    assert (*terms.shortfall(state), *terms.progress(state)) == pytest.approx((shortfall, progress))


def test_footfalls_are_the_share_of_feet_that_follow_the_gait():
    assert terms.footfalls(state_of(lift=(0.5, 0, 0, 0.1), foot_contact=(False, True, True, True))) == 0.75


def test_stamp_counts_feet_that_come_down_and_the_more_the_nearer_the_ground():
    speed, lift = 0.6 * (9.81 * A1.height) ** 0.5, A1.gait.clearance
    velocity = speed * np.array([(9, 9, -2), (0, 0, -1), (0, 0, -5), (0, 0, 5)])
    state = state_of(foot_velocity=velocity, foot_height=lift * np.array([0, 0.75, 1.5, 0]))
    assert terms.stamp(state) == pytest.approx([4 + 0.25])


def test_feet_together_is_measured_across_the_trunk():
    facing_left, gap = from_angles(np.array([[0, 0, np.pi / 2]]))[0], 0.2 * A1.height
    feet = [(-0.25 * gap, 5, 0), (0.25 * gap, 0, 0), (-gap, 0, 0), (gap, 0, 0)]
    assert terms.feet_together(state_of(rotation=facing_left, foot_position=feet)) == pytest.approx([0.5])


def test_height_over_feet_is_above_the_mean_of_their_ground_wherever_they_are_lifted():
    feet = [(0, 0, 0.12), (0, 0, 0.17), (0, 0, 0.32), (0, 0, 0.32)]  # of radius 0.02
    state = state_of(position=(0, 0, 0.5), foot_position=feet, foot_height=(0, 0.05, 0, 0))
    assert terms.height_over_feet(state) == pytest.approx(0.3)


def test_clearance_follows_the_commanded_lift_and_stays_finite_without_any():
    state = state_of(lift=(1, 0, 0, 1), foot_height=(0.05, 0, -0.001, 0.09))
    assert terms.clearance(replace(state, step_height=np.array([[0.1]]))) == pytest.approx(0.2**2 + 0.01**2)
    assert terms.clearance(replace(state, step_height=np.array([[0.0]]))) < 1


def test_forces_are_told_apart_by_body_size_and_direction():
    others = {0: (0, 0, 0.5), 2: (0.02, 0, 0), 5: (0, 0, 0.005)}
    state = state_of(forces=others | {3: (0.1, 0.1, 0.3), 6: (-0.3, 0, 0.1), 9: (0.01, 0, 0), 12: (0, 0.1, 0)})
    assert (terms.collision(state), terms.stumble(state)) == (2, 2)
    assert sensors.foot_switches().term(state).tolist() == [[1, 1, 0, 1]]


def test_limb_overlap_is_the_simulators_and_nothing_presses_at_a_reset():
    simulator = standing()
    crossed = A1.default_pose + np.array([-0.5, 0, 0, 0.5, *[0] * 8])
    simulator.reset(np.arange(1), Start(crossed[None], np.zeros((1, 3)), np.zeros((1, 3))), simulator.physics)
    simulator.step(crossed[None])
    state = state_of(simulator)
    assert terms.limb_overlap(state) > 0.01 and state.contact_force.any()
    assert terms.limb_overlap(fresh := replace(state, at_start=True)) == 0 and not fresh.contact_force.any()


def test_the_scan_turns_with_the_yaw_and_not_with_the_tilt():
    scan, rotation = sensors.height_scan([0.0, 0.5], [-0.2, 0.2]), from_angles(np.array([[0.3, -0.4, np.pi / 2]]))[0]
    state = state_of(standing(TERRACES), position=(0.05, 0.05, 1.0), rotation=rotation, gravity=-rotation[2])
    # Facing along y, its right is towards x: the cells are (22, 20), (18, 20), (22, 25) and (18, 25).
    np.testing.assert_allclose(1 - scan.term(state), [[0.240, 0.200, 0.245, 0.205]], atol=1e-6)
    assert scan.manifest == {"height_scan_points": [[0, -0.2], [0, 0.2], [0.5, -0.2], [0.5, 0.2]]}


def test_the_scans_mirror_is_the_scan_of_the_mirrored_world():
    scan, flipped = (
        sensors.height_scan([0.0, 0.3, 0.5], [-0.2, 0, 0.2]),
        replace(TERRACES, heights=TERRACES.heights[:, ::-1]),
    )
    seen, image = (
        scan.term(
            state_of(standing(grid), position=(0.03, side * 0.04, 1), rotation=from_angles(np.array([[0, 0, side]]))[0])
        )
        for grid, side in ((TERRACES, 1.0), (flipped, -1.0))
    )
    np.testing.assert_allclose(scan.mirror(seen), image)
    assert not np.allclose(seen, image) and sensors.height_scan([0.0], [0.0, 0.2]).mirror is None


@pytest.mark.parametrize("rate", [50, 100])
def test_the_accelerometer_feels_the_ground_and_nothing_in_a_tumbling_fall(rate):
    def after(seconds):
        for _ in range(round(seconds * rate)):
            previous = simulator.motion
            simulator.step(A1.default_pose[None])
        state = state_of(simulator, previous=previous)
        return sensors.accelerometer().term(state)[0], sensors.foot_switches().term(state)[0].tolist()

    simulator = standing(control_rate=rate)
    felt, pressed = after(6.0)  # it has stopped rocking
    up = simulator.motion.rotation[0, 2]  # in the trunk's frame, which sags a little at the back
    assert felt == pytest.approx(9.81 * up, abs=0.02) and pressed == [1] * 4
    thrown = Start(
        A1.default_pose[None], np.array([[0.5, 0.2, 1]]), np.array([[3.0, 0, 0]]), gyro=np.array([[0, 0, 1.0]])
    )
    simulator.reset(np.arange(1), replace(thrown, drop=np.full(1, 9.0)), simulator.physics)
    felt, pressed = after(0.6)
    assert felt == pytest.approx((0, 0, 0), abs=0.15) and pressed == [0] * 4


@pytest.mark.parametrize("name", ["a1", "servo8"])
def test_falls_are_in_every_attitude_alike_with_legs_that_are_within_their_limits_and_apart(name):
    robot = load_robot(name)
    start = fallen_start(robot, 1500, np.random.default_rng(0))
    for component in from_angles(start.roll_pitch_yaw)[:, 2].T:  # on a sphere, each coordinate is uniform
        assert np.quantile(component, [0.1, 0.25, 0.5, 0.75, 0.9]) == pytest.approx([-0.8, -0.5, 0, 0.5, 0.8], abs=0.07)
    lower, upper = np.array([(joint.lower, joint.upper) for joint in robot.joints]).T
    assert ((lower <= start.joint_pos) & (start.joint_pos <= upper)).all() and start.joint_pos.std(axis=0).min() > 0.2
    assert not capsules_of(robot).overlap(start.joint_pos).any()


@pytest.mark.parametrize(("contact", "fidget", "lean"), [((0, 0, 1, 0), 0.02, 0.1), ((0, 0, 0, 0), 0.2, 0.0)])
def test_at_rest_in_the_air_only_motion_costs_and_tenfold(contact, fidget, lean):
    scale = A1.gait.action_scale
    state = state_of(joint_vel=-scale, joint_pos=A1.default_pose + 0.1 * scale, foot_contact=np.array(contact, bool))
    resting = replace(state, stepping=np.zeros(1))
    assert (*terms.fidget(resting), *terms.lean(resting)) == pytest.approx((fidget, lean))
    assert terms.fidget(state) == terms.lean(state) == 0


@pytest.mark.parametrize("engine", ["mujoco", "pybullet", "compiled"])
def test_a_motor_strains_near_the_torque_that_its_own_strength_and_speed_leave_it(engine):
    simulator = Simulator(A1, engine, 1, np.random.default_rng(0))
    still = np.zeros((1, 3))
    simulator.reset(np.arange(1), Start(A1.default_pose[None], still, still), [Physics(motor_strength=0.5)])
    speed = np.resize([0.0, 0.75, -0.75, 0.75, 0.0, 0.0], 12) * A1.actuator.speed_limit
    torque = np.resize([0.46, 0.23, 0.44, 0.22, -0.46, 0.0], 12) * A1.actuator.torque_limit
    state = state_of(simulator, joint_vel=speed, torque=torque)
    shares = state.available_torque(state.motion)[0] / A1.actuator.torque_limit
    assert shares[:6] == pytest.approx([0.5, 0.25, 0.5, 0.25, 0.5, 0.5])
    assert terms.straining(state) == 6 and terms.straining(replace(state, fields=None)) == 0


def test_the_linear_errors_are_shares_of_the_top_commands_and_a_robot_that_skids_pays_them():
    state = state_of(command=(0.5, 0.3, -0.5), velocity=(0.1, 0.0, 9.0), gyro=(9.0, 9.0, 0.25))
    assert (*terms.off_speed(state), *terms.off_turn(state)) == pytest.approx((0.5, 0.75))
    skids = replace(A1, gait=replace(A1.gait, command_range=A1.gait.command_range * [[1], [0], [1]]))
    assert walk(skids).rewards.keys() - walk(A1).rewards.keys() == {"off_speed", "off_turn"}
