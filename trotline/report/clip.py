"""Playing a run's latest policy for its report: the clip, and what a robot did meanwhile.

That runs the user's code, and perhaps an environment's own renderer. So it has a process of its own, whose crash or
hang costs only the clip, and in which one run's modules never meet another's of the same name.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection

import numpy as np
from PIL import Image

from models.errors import InputError
from runtime.storage import trust
from runtime.storage.experiment import Experiment
from trotline.playback import video
from trotline.playback.load import policy_nodes, read_trained
from trotline.playback.overrides import pinned
from trotline.playback.player import Playback, RobotPlayback, playback_of
from trotline.spawning import spawning

SIZE = (416, 260)
_FRAME_SECONDS, _LONGEST = 0.06, 32.0
_MOST_WORK = 60  # seconds of processor time, so that a busy machine loses no clip
_LONGEST_STEP = 120  # seconds by the clock, after which it counts as hung


@dataclass(frozen=True)
class Clip:
    """Empty for a run with no policy. Arrays are by step."""

    problem: str = ""
    caption: str = ""
    webp: bytes = b""
    dt: float = 0.0
    commands: dict[str, np.ndarray] = field(default_factory=dict)
    measured: dict[str, np.ndarray] = field(default_factory=dict)  # for the commands that have a known meaning
    contacts: np.ndarray | None = None  # (steps, legs) bool
    falls: int = 0
    body_errors: np.ndarray | None = None  # in m, of a robot that follows a motion clip


def clip_of(experiment: Experiment) -> Clip:
    try:
        if not policy_nodes(experiment):
            return Clip()
    except InputError as error:
        return Clip(problem=str(error))
    with spawning() as context:
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_answer, args=(experiment, trust.is_granted(), theirs))
        process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join(_LONGEST_STEP)
        ending = f"hung for {_LONGEST_STEP} s" if process.exitcode == -signal.SIGALRM else "crashed"
        return Clip(problem=f"playing its policy {ending}. `trotline play` shows how.")
    finally:
        process.kill()
        process.join()


def _answer(experiment: Experiment, is_trusted: bool, pipe: Connection) -> None:
    trust.grant(is_trusted)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(_LONGEST_STEP)
    try:
        pipe.send(_play(experiment))
    except Exception as error:
        pipe.send(Clip(problem=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"))


def _play(experiment: Experiment) -> Clip:
    trained = read_trained(experiment.name, experiment.results)
    env, steps = pinned(trained.env, {}, randomized=False), []
    errors: list[float] = []

    def frames(playback: Playback, every: int) -> Iterator[Image.Image]:
        for step in range(max(round(min(playback.seconds, _LONGEST) / playback.dt), 1)):
            if time.thread_time() > _MOST_WORK:
                raise InputError(f"playing took over {_MOST_WORK} s of processor time.")
            signal.alarm(_LONGEST_STEP)
            if step % every == 0:
                yield video.captioned(playback, SIZE)
            playback.step()
            if isinstance(playback, RobotPlayback):
                steps.append((playback.command.copy(), playback.motion))
                errors.extend([playback.body_error] if playback.reference else [])

    with closing(playback_of(trained.actor, env, trained.seed, touring=True)) as playback:
        every = max(round(_FRAME_SECONDS / playback.dt), 1)
        webp = video.encode(frames(playback, every), ".webp", every * playback.dt)
    caption = f"{trained.reference} on {playback.name}" + ", with nominal physics" * bool(env.randomization)
    if not isinstance(playback, RobotPlayback):
        return Clip(caption=caption, webp=webp)

    def signal_of(name: str) -> np.ndarray:
        return np.concatenate([getattr(motion, name) for _, motion in steps])

    commands = dict(zip(playback.commands.ranges, np.transpose([command for command, _ in steps]), strict=True))
    known = {
        "forward": signal_of("velocity")[:, 0],
        "left": signal_of("velocity")[:, 1],
        "yaw_rate": signal_of("gyro")[:, 2],
        "height": signal_of("height"),
    }
    measured = {name: known[name] for name in commands if name in known}
    shown = Clip("", caption, webp, playback.dt, commands, measured, signal_of("foot_contact"), playback.endings)
    return replace(shown, commands={}, body_errors=np.array(errors)) if errors else shown
