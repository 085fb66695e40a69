"""What `trotline eval` notes beside its figures: the reward's terms, and the steps of the first episode."""

import io
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from environments.base import Env, Step
from environments.legged.env import LeggedEnv
from environments.physics.state import Motion
from runtime.workers.episodes import Episodes


class Recorder:
    """A `Watch`, for `evaluation.play`."""

    def __init__(self, env: Env) -> None:
        self._env, self._sums, self._count = env, Counter[str](), 0
        self._first: Episodes | None = None
        self._steps: list[dict[str, np.ndarray]] = []

    def __call__(self, episodes: Episodes, action: np.ndarray, playing: np.ndarray) -> Callable[[Step], None]:
        self._first, row = self._first or episodes, {}
        if is_kept := episodes is self._first and playing[0]:
            row = {"observation": episodes.observation, "action": action}
            if isinstance(self._env, LeggedEnv):
                shard: Any = episodes.shard
                record = (shard.inner if self._env.corrections else shard).record
                row |= vars(Motion.of(record)) | {"command": record["command"], "target": shard.sent(action)}
            row = {name: np.array(each[0]) for name, each in row.items()}

        def note(step: Step) -> None:
            self._count += int(playing.sum())
            self._sums.update({name: term[playing].sum(dtype=float) for name, term in step.terms.items()})
            if is_kept:
                terms = {f"reward/{name}": term[0] for name, term in step.terms.items()}
                self._steps.append(row | {"reward": step.reward[0]} | terms)

        return note

    def terms(self) -> dict[str, float]:
        """Each weighted term's mean over all steps, the largest first."""
        return {name: total / self._count for name, total in sorted(self._sums.items(), key=lambda x: -abs(x[1]))}

    def trajectory(self) -> bytes:
        """An .npz. Row k has the state before step k, its action, and its reward."""
        columns = {name: np.array([step[name] for step in self._steps]) for name in self._steps[0]}
        if isinstance(env := self._env, LeggedEnv):
            times = np.arange(len(self._steps)) / env.spaces.control_rate
            columns |= {"time": times, "joint_names": np.array(env.robot.joint_names)}
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **columns)
        return buffer.getvalue()
