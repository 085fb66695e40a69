"""`trotline motion`: check a clip against a robot, and show it."""

import argparse
from pathlib import Path

from models.errors import InputError
from runtime import console
from trotline.arguments import add_video, add_web


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    about = "say how a motion clip is read and mended for a robot, and show it"
    parser = commands.add_parser("motion", help=about, description=about, allow_abbrev=False)
    parser.set_defaults(run=_check)
    add = parser.add_argument
    add("clip", type=Path, help="a CSV, npz or JSON file")
    add("--robot", required=True, help="a URDF, xacro, MJCF or robot file, or a built-in robot's name")
    add("--fps", type=_from_zero, help="frames a second, where the file does not say")
    add("--start", type=_from_zero, default=0.0, metavar="SECONDS", help="of the part to use")
    add("--end", type=_from_zero, metavar="SECONDS")
    add("--loop", action=argparse.BooleanOptionalAction, help="default: as the file says, or else not")
    found = "default: found from the motion"
    add("--quaternion", choices=("xyzw", "wxyz"), help=found)
    add("--up", choices=("z", "y"), help=found)
    add("--joint-order", choices=("file", "breadth_first", "right_first", "left_first"), help=found)
    add_web(parser, "show it in a browser")
    add_video(parser)


def _from_zero(text: str) -> float:
    if not 0 <= (value := float(text)) < 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is out of range. Give a number from 0 up.")
    return value


def _check(arguments: argparse.Namespace) -> int:
    from environments.motions.load import load_clip
    from trotline.playback import video
    from trotline.playback.clip_player import ClipPlayer
    from trotline.playback.web.address import address_from

    if arguments.web and arguments.video:
        raise InputError("--web shows the clip live, and --video films it. Give one of them.")
    address = address_from(arguments)
    settings = {name: getattr(arguments, name) for name in ("start", "end", "loop", "quaternion", "up", "joint_order")}
    clip, robot = load_clip(arguments.clip, arguments.robot, arguments.fps, **settings)
    console.say(f"{clip.name} on {robot.name}, which drives {robot.is_driven.sum()} joints:")
    for note in clip.notes:
        console.say(f"  {note}")
    player = ClipPlayer(clip, robot)
    if arguments.video:
        seconds = video.save(player, arguments.video, len(clip) * clip.dt, arguments.size, arguments.overwrite)
        console.say(f"{arguments.video}: {seconds:.3g} s of {player.name}")
    elif address:
        from trotline.playback.web.clip import serve

        serve(player, arguments.robot, address)
    return 0
