"""What an actor's inputs and actions mean on its robot."""

import hashlib
from dataclasses import dataclass
from typing import Any

from environments.legged.controllers import controller_for
from environments.legged.gains import SAGS
from environments.robots.model import Robot
from environments.tasks.controllers import ControllerChoice, Follow
from environments.tasks.task import Command, Task
from models.controller import Controller


@dataclass(frozen=True)
class Interface:
    """An environment stores it, so that no later edit to the task changes what its actors do or export."""

    command: Command
    chosen: ControllerChoice  # as the task gave it
    controller: Controller  # built from those two, for the robot and its gains
    sensors: dict[str, dict[str, float]]  # the task's own, each with its noise, bias and delay
    manifest: dict[str, Any]  # the further entries of the task and its sensors
    sags: float = 2.0  # as for `target_range`. One that was stored without it has this many

    @property
    def gait(self) -> str:
        """In words, by which two are compared."""
        built, kind, scale = self.controller, type(self.chosen).__name__, self.chosen.action_scale
        if isinstance(self.chosen, Follow):
            digest = hashlib.sha256(self.chosen.clip.joint_pos.tobytes()).hexdigest()[:8]
            return f"the clip {self.chosen.clip.name} ({digest}), with an action scale of {scale:.3g}"
        kind, slow = f"{'smooth ' * built.smooth}{kind}", f" ({built.slow_lift:.0%} when slow)" * (built.slow_lift != 1)
        return f"a {kind} of {built.frequency:.3g} Hz and {built.lift:.3g} m{slow}, with an action scale of {scale:.3g}"


def interface_of(robot: Robot, task: Task, sags: float = SAGS) -> Interface:
    sensors = {name: {"noise": s.noise, "bias": s.bias, "delay": s.delay} for name, s in task.sensors.items()}
    entries = {key: value for sensor in task.sensors.values() for key, value in sensor.manifest.items()}
    controller = controller_for(robot, task, sags)
    return Interface(task.command, task.controller, controller, sensors, task.manifest | entries, sags)
