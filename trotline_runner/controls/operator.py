"""What the keys, presses and sticks mean: arming, the dead-man switch, stops and the command."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .commands import Commands
from .inputs import Gamepad, Keyboard

DEAD_ZONE = 0.1  # of a stick's travel
ARMING_SECONDS = 3.0  # for which a request to arm waits for the dead-man switch
# A terminal reports no release of a key, only its repeats, and the first of those comes up to 0.66 s late.
FIRST_REPEAT, NEXT_REPEAT = 0.75, 0.3
STEERING = {"w": (0, 1), "s": (0, -1), "a": (1, 1), "d": (1, -1), "q": (2, 1), "e": (2, -1)}  # command, direction
TUNING = {"c": "right", "+": "up", "=": "up", "-": "down"}  # keys that do what the D-pad does


class Operator:
    """Every control, as one. `stops` counts the requests to stop, and `command` is what the robot is to follow."""

    def __init__(self, keyboard: Keyboard, pads: Sequence[Gamepad], commands: Commands, first: np.ndarray) -> None:
        self._keyboard, self._pads, self.commands = keyboard, pads, commands
        self._typed = first
        self._chosen = 0  # which of the extra commands is being set
        self._awaits_centre = False
        self.news: list[str] = []  # what to tell the operator, since it was last taken
        self.stops = 0
        self.is_armed = False
        self.stops_soon = True  # or else a stop may take long, and the space bar must be held through it
        self._now = 0.0
        self._arm_until = self._space_until = self._space_at = -np.inf

    def poll(self, now: float) -> None:
        self._now = now
        for key in self._keyboard.typed():
            self._press(key)
        for pad in self._pads:
            pad.poll()
            presses, pad.presses = pad.presses, []
            for name in presses:
                if name == "arm":
                    self._arm_until = now + ARMING_SECONDS
                elif name == "stop":
                    self.stop()
                elif not self.stops:
                    self._tune(name)

    def stop(self) -> None:
        """The first halts the robot and lays it down. A second damps it at once."""
        self.stops += 1
        if self.stops > 1:
            raise KeyboardInterrupt
        if self._now < self._space_until:  # the key that asked for this has ended the space bar's repeats
            self._space_at, self._space_until = -np.inf, np.inf if self.stops_soon else self._now + FIRST_REPEAT

    def forget_arming(self) -> None:
        self._arm_until = -np.inf

    @property
    def holds(self) -> bool:
        """The dead-man switch."""
        return self._now < self._space_until or any(pad.held for pad in self._pads)

    @property
    def arms(self) -> bool:
        return self.holds and self._now < self._arm_until

    def come_to_rest(self) -> None:
        """After a fall. A stick that is still pushed counts only once it has been let go."""
        self._typed, self._awaits_centre = self.commands.rest, True

    def command(self, live: np.ndarray | None = None) -> np.ndarray:
        """A stick that is pushed overrules the keys and `--command`, and the robot's own `live` command them all."""
        commands, asked = self.commands, self._typed
        for pad in self._pads:
            share = np.clip(np.nan_to_num(pad.sticks), -1, 1)
            share = np.sign(share) * np.maximum(np.abs(share) - DEAD_ZONE, 0) / (1 - DEAD_ZONE)
            if share[: len(asked)].any():
                asked = commands.steered(asked, share)
                break
        asked = commands.clipped(asked if live is None else live)
        if self._awaits_centre and not commands.is_halted(asked):
            self._typed = commands.halted(self._typed)
            return self._typed
        self._awaits_centre = False
        return asked

    def guide(self) -> list[str]:
        """Lines on the controls that only some controllers have."""
        commands, lines = self.commands, []
        if commands.presets:
            keys = ", ".join(f"{key} {name}" for key, name in zip("123456789", commands.presets))
            lines.append(f"Presets: {keys}. Y on a gamepad takes the next.")
        if commands.extras:
            names = ", ".join(commands.names[index] for index in commands.extras)
            lines.append(f"To set {names}: c chooses, and + and - change. On a gamepad, use the D-pad.")
        return lines

    def _press(self, key: str) -> None:
        if key == "\n":
            self.stop()
        elif self.stops and (self.stops_soon or key != " "):
            return
        elif key == "g" and not self.is_armed:
            self._arm_until = self._now + ARMING_SECONDS
            self._space_at = self._space_until = -np.inf  # its repeats have ended, so the next press is what arms
        elif key == " ":
            repeats = self._now - self._space_at < NEXT_REPEAT / 2
            self._space_at, self._space_until = self._now, self._now + (NEXT_REPEAT if repeats else FIRST_REPEAT)
        else:
            self._steer(key)
            if self._now < self._space_until and self._space_at > -np.inf:  # time to press the space bar again, once
                self._space_at, self._space_until = -np.inf, self._now + FIRST_REPEAT

    def _steer(self, key: str) -> None:
        commands = self.commands
        if key == "x":
            self._typed = commands.halted(self._typed)
        elif key == "g":  # once armed, the cue for a clip
            self._arm_until = self._now + ARMING_SECONDS
        elif key in STEERING and STEERING[key][0] < len(self._typed):
            self._typed = commands.stepped(self._typed, *STEERING[key])
        elif key in TUNING:
            self._tune(TUNING[key])
        elif preset := dict(zip("123456789", commands.presets)).get(key):
            self._pick(preset)

    def _tune(self, press: str) -> None:
        commands = self.commands
        if press == "preset":
            if presets := list(commands.presets):
                in_use = [k for k, name in enumerate(presets) if commands.has_preset(self._typed, name)]
                self._pick(presets[(max(in_use, default=-1) + 1) % len(presets)])
        elif commands.extras:
            self._chosen = (self._chosen + {"left": -1, "right": 1}.get(press, 0)) % len(commands.extras)
            index = commands.extras[self._chosen]
            if press in ("up", "down"):
                self._typed = commands.stepped(self._typed, index, 1 if press == "up" else -1)
            self.news.append(f"{commands.names[index]}: {self._typed[index]:.3g}")

    def _pick(self, preset: str) -> None:
        self._typed = self.commands.with_preset(self._typed, preset)
        self.news.append(f"preset: {preset}")
