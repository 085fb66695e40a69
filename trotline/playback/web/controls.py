"""A robot's sliders and buttons: its command, a push, and its physics."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from environments.legged.randomization_limits import parameters_for
from environments.physics.parameters import MAX_DELAY, MAX_ROUGHNESS, Physics
from trotline.playback.player import RobotPlayback, with_preset
from trotline.playback.web import readouts
from trotline.playback.web.page import Page, rounded

_PUSHES = {"left": (0.0, 1.0), "right": (0.0, -1.0), "ahead": (1.0, 0.0), "back": (-1.0, 0.0)}
_BEYOND = 2.5  # sliders go this many times as far as the default randomisation, so that a policy can be broken
_UNITS = {"forward": "m/s", "left": "m/s", "yaw_rate": "rad/s", "height": "m", "payload": "kg", "delay": "s"}
_UNITS |= {"joint_friction": "N·m", "slope": "rad", "slope_direction": "rad", "roughness": "m"}


class RobotControls:
    def __init__(self, page: Page, playback: RobotPlayback) -> None:
        self._playback, self._push = playback, rounded(playback.usual_push)
        commands, gui = playback.commands, page.gui
        with gui.add_folder("Command"):
            self._commands = {
                index: page.slider(_label(name), ends, playback.command[index], partial(self._set_command, index))
                for index, (name, ends) in enumerate(commands.ranges.items())
                if ends[0] < ends[1]
            }
            if commands.presets:
                page.buttons("preset", list(commands.presets), self._choose_preset)
            page.button("Stop", lambda: self._command(commands.resting()))
            self._speeds = gui.add_html("")
        with gui.add_folder("Push"):
            page.slider("push, m/s", (0, _BEYOND * self._push), self._push, self._set_push)
            page.buttons("towards", list(_PUSHES), lambda side: playback.shove(self._push, _PUSHES[side]))
        with gui.add_folder("Physics"):
            self._physics = {
                name: page.slider(_label(name), ends, self._level(name), partial(playback.set_physics, name))
                for name, ends in physics_ranges(playback).items()
            }

    def refresh(self) -> None:
        playback, motion = self._playback, self._playback.motion
        asked = dict(zip(playback.commands.ranges, playback.command, strict=True))
        measured = {"forward": motion.velocity[0, 0], "left": motion.velocity[0, 1], "yaw_rate": motion.gyro[0, 2]}
        measured |= {"height": motion.height[0]} if "height" in asked else {}
        number: Callable[..., str] = "{:+z.2f}".format
        rows = [(_label(k), number(asked[k]) if k in asked else "", number(value)) for k, value in measured.items()]
        self._speeds.content = readouts.table("speeds", ("", "command", "measured"), rows)
        for name in self._physics.keys() - playback.levels.keys():  # --randomized draws them anew for each episode
            _show(self._physics[name], self._level(name))

    def _level(self, name: str) -> float:
        return float(np.mean(self._playback.simulator.physics[name]))

    def _set_command(self, index: int, value: float) -> None:
        self._playback.command[index] = value

    def _set_push(self, speed: float) -> None:
        self._push = speed

    def _choose_preset(self, name: str) -> None:
        commands = self._playback.commands
        self._command(with_preset(commands, self._playback.command, list(commands.presets).index(name)))

    def _command(self, values: list[float]) -> None:
        self._playback.command[:] = values
        for index, slider in self._commands.items():
            _show(slider, values[index])


def physics_ranges(playback: RobotPlayback) -> dict[str, tuple[float, float]]:
    """The ends of each parameter's slider, which scale with the robot."""
    usual = parameters_for(playback.robot, Physics(), {})
    ranges = {
        "payload": (0.0, _BEYOND * usual["payload"].high),
        "friction": (0.0, 2.0),
        "motor_strength": (0.2, 1.5),
        "kp_scale": (0.2, 2.0),
        "kd_scale": (0.2, 2.0),
        "joint_friction": (0.0, _BEYOND * usual["joint_friction"].high),
        "delay": (0.0, MAX_DELAY / 2),
        "sensor_noise": (0.0, 5.0),
        "slope": (-0.6, 0.6),
        "slope_direction": (-math.pi, math.pi),
    }
    if not playback.simulator.terrain.grid:  # which has its own bumps
        ranges["roughness"] = (0.0, min(0.4 * playback.robot.height, MAX_ROUGHNESS))
    return ranges


def _label(name: str) -> str:
    return f"{name}, {_UNITS[name]}" if name in _UNITS else name


def _show(slider: Any, value: float) -> None:
    if not math.isclose(slider.value, value := min(max(rounded(value), slider.min), slider.max), abs_tol=1e-9):
        slider.value = value
