"""The stored fields of a legged environment. Shards read them, and `LeggedEnv` adds the behaviour."""

from dataclasses import dataclass, field, replace

from environments.adr import Randomization
from environments.base import Correction, Env
from environments.legged.interface import Interface
from environments.physics.parameters import Engine, Physics
from environments.robots.model import Robot
from environments.tasks.task import Task, TaskMaker
from models.spaces import Spaces


@dataclass(frozen=True)
class LeggedConfig(Env):
    robot: Robot
    engine: Engine
    task: TaskMaker
    rewards: dict[str, float]  # every term's weight
    spaces: Spaces
    interface: Interface
    physics: Physics = field(default_factory=Physics)
    command: tuple[float, ...] | None = None  # held throughout, in place of the task's random commands
    randomization: Randomization | None = None
    corrections: tuple[Correction, ...] = ()
    stand_in: bool = False
    calibrated_on: str = ""
    level: float | None = None  # a fixed curriculum level for every episode
    ground_sha256: str = ""  # of the task's ground, which may come from a file

    @property
    def built_task(self) -> Task:
        """The task, with the commands, the controller and the control rate that this environment was made with."""
        stored, rate = self.interface, self.spaces.control_rate
        task = self.task(self.robot).judging_constraints()
        return replace(task, command=stored.command, controller=stored.chosen, control_rate=rate)
