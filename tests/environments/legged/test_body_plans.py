"""Controllers and tasks for robots that are not quadrupeds on point feet."""

import numpy as np
import pytest

from environments.legged.controllers import controller_for
from environments.legged.joint_moves import lifting_joints
from environments.robots.load import load_robot
from environments.skills import change_gaits, get_up
from environments.tasks import walk
from models.backends.ops import NUMPY
from models.errors import InputError


@pytest.mark.parametrize("maker", [walk, get_up])
def test_a_held_joint_ignores_the_policy_and_stays_out_of_its_observation(example_robot, maker):
    robot = load_robot(example_robot("humanoid", 'hold = ["neck"]'))
    controller, neck = controller_for(robot, maker(robot)), robot.joint_names.index("neck")
    action, state = np.ones((1, len(robot.joints))), np.zeros((1, controller.state_size))
    for _ in range(100):
        target, _, state = controller.drive(NUMPY, action, np.zeros((1, 3)), state, robot.default_pose[None] + 0.3)
        assert np.abs(state).max() <= 3
    assert target[0, neck] == pytest.approx(controller.default_pose[neck], abs=1e-6)


def test_a_knee_lifts_a_foot_with_or_without_an_ankle(example_robot):
    assert lifting_joints(load_robot(example_robot("humanoid"))) == ["left_knee", "right_knee"]
    for robot in map(load_robot, ("a1", "servo8")):
        assert lifting_joints(robot) == [robot.joint_names[leg.joints[-1]] for leg in robot.legs]


@pytest.mark.parametrize(("name", "maker"), [("humanoid", change_gaits), ("wheeled", get_up)])
def test_a_skill_refuses_a_body_that_cannot_have_it(example_robot, name, maker):
    with pytest.raises(InputError, match=r"four legs with feet|`lock` its wheels"):
        maker(load_robot(example_robot(name)))
