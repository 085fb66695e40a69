"""What a column's name means. Bags, PlotJuggler and `rostopic echo -p` spell the same fields in nearly the same way."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from rts.logs.columns import element, key
from rts.logs.mapping import LogMapping

JOINT_SIGNALS = ("pos", "target", "vel")
IMU_AXES = {"gyro": "xyz", "gravity": "xyz", "quat": "wxyz", "roll_pitch": "rp"}
TIME_NAMES = ("time", "timestamp", "time/stamp", "t", "stamp")  # best first; `%time` and `__time` are `time`
_LONGEST_NAME = 300

_FIELDS = {
    **dict.fromkeys(("pos", "position", "positions", "joint/pos", "q"), "pos"),
    **dict.fromkeys(("vel", "velocity", "velocities", "joint/vel", "dq"), "vel"),
    **dict.fromkeys(("target", "targets", "joint/target"), "target"),
}
_COMMAND_WORDS = {"cmd", "cmds", "command", "commands", "commanded", "target", "targets", "desired", "goal", "setpoint"}
_UNITREE = re.compile(r"(.*?)[\W_]?motor_?(state|cmd)[\W_]?(\d{1,2})\W+(q|dq|kp|kd|tau)", re.IGNORECASE)
_BY_JOINT = re.compile(r"(.+?)[\s._/]+(pos|position|vel|velocity|target)", re.IGNORECASE)
_IMU = re.compile(r"(?:(.*?)/)??(gyro|gyroscope|angular/velocity|gravity|quat|quaternion|orientation|rpy)/([wxyz0-3])")
_ROLL_PITCH = re.compile(r"(?:(.*?)/)??(?:orientation/)?(roll|pitch)")


class Kind(IntEnum):
    """Where several sources offer a signal, the first of these is used: it is the nearest to the motors."""

    MAPPED = 0
    PLAIN = 1
    UNITREE = 2
    CONTROLLER = 3
    OLD_CONTROLLER = 4  # some versions of the controller's state have both sets of fields
    JOINT_STATE = 5
    TRAJECTORY = 6


@dataclass(frozen=True)
class Meaning:
    signal: str  # one of JOINT_SIGNALS or IMU_AXES; or kp, kd or tau, of a Unitree command
    group: str  # the topic, or the part of one, that it belongs to
    item: str | int  # a joint's name, a slot of an array, or an axis
    kind: Kind


class Naming:
    """The usual names, with those of a mapping file in their place."""

    def __init__(self, mapping: LogMapping) -> None:
        self.time_names = (key(mapping.time.column),) if mapping.time.column else TIME_NAMES
        self._imu = mapping.imu
        self._sources = {signal: source for signal in JOINT_SIGNALS if (source := getattr(mapping.joints, signal))}
        self._replaced = {*self._sources, *(signal for signal in IMU_AXES if getattr(mapping.imu, signal))}
        self._imu_columns = {
            key(name): Meaning(signal, "", axis, Kind.MAPPED)
            for signal, axes in IMU_AXES.items()
            for name, axis in zip(getattr(mapping.imu, signal) or (), axes, strict=False)
        }

    def time_column(self, names: list[str]) -> int | None:
        keys = [key(name) if len(name) < _LONGEST_NAME else "" for name in names]
        return next((keys.index(name) for name in self.time_names if name in keys), None)

    def meanings(self, name: str) -> list[Meaning]:
        """A loose pattern, such as `{joint}`, can give a name a second meaning, which no joint will match."""
        if len(name) > _LONGEST_NAME:
            return []
        usual = _joint_meaning(name) or _imu_meaning(name)
        found = [meaning for item in self._sources.items() if (meaning := _mapped(*item, name, usual))]
        if key(name) in self._imu_columns:
            found.append(self._imu_columns[key(name)])
        elif usual and usual.signal not in self._replaced and (not found or usual.signal in IMU_AXES):
            found.append(usual)
        return [meaning for meaning in found if not (self._imu.ignore and meaning.signal in IMU_AXES)]


def within(group: str, topic: str) -> bool:
    return f"{key(group)}/".startswith(f"{key(topic)}/")


def _mapped(signal: str, source: str, name: str, usual: Meaning | None) -> Meaning | None:
    if "{" in source:
        parts = re.findall(r"\{joint\}|\{index\}|[^\W_]+", source)
        holes = {"{joint}": r"(?P<joint>[^\W_].*?)", "{index}": r"(?P<index>\d{1,9})"}
        match = re.fullmatch(r"[\W_]*".join(["", *(holes.get(part, part) for part in parts), ""]), name, re.IGNORECASE)
        if not match:
            return None
        return Meaning(signal, source, match["joint"] if "{joint}" in source else int(match["index"]), Kind.MAPPED)
    part = element(name)
    if part and key(part[0]) in (key(source), key(f"{source}/data")):
        return Meaning(signal, source, part[1], Kind.MAPPED)
    if usual and usual.signal == signal and within(usual.group, source):
        return usual
    if usual and {usual.signal, signal} == {"pos", "target"} and key(usual.group) == key(source):
        return replace(usual, signal=signal) if usual.kind == Kind.JOINT_STATE else None
    return None


def _joint_meaning(name: str) -> Meaning | None:
    if match := _UNITREE.fullmatch(name):
        fields = {"q": "pos", "dq": "vel"}
        if match[2].lower() == "cmd":
            fields = {"q": "target", "kp": "kp", "kd": "kd", "tau": "tau"}
        signal = fields.get(match[4].lower())
        return Meaning(signal, match[1], int(match[3]), Kind.UNITREE) if signal else None
    if part := element(name):
        cut = max(part[0].rfind("/"), part[0].rfind("."))
        return _in_group(part[0][: max(cut, 0)], part[0][cut + 1 :], part[1])
    if match := _BY_JOINT.fullmatch(name):
        group, _, joint = match[1].rpartition("/") if name.startswith("/") else ("", "", match[1])
        return _in_group(group, match[2], joint)
    return None


def _in_group(group: str, field: str, item: str | int) -> Meaning | None:
    """A `position` is a reading or a command, depending on the topic that it is in."""
    signal, words = _FIELDS.get(key(field)), key(group).split("/")
    if not signal or words[-1] in ("error", "output"):
        return None
    if not group:
        return Meaning(signal, "", item, Kind.PLAIN)
    if words[-1] in ("reference", "feedback"):
        kind, commands = Kind.CONTROLLER, words[-1] == "reference"
    elif words[-1] in ("desired", "actual") and key(field) in ("positions", "velocities"):
        kind, commands = Kind.OLD_CONTROLLER, words[-1] == "desired"
    elif "points" in words[-2:]:
        kind, commands = Kind.TRAJECTORY, True
    else:
        kind, commands = Kind.JOINT_STATE, not _COMMAND_WORDS.isdisjoint(words)
    if commands and signal == "vel":
        return None
    return Meaning("target" if commands else signal, group, item, kind)


def _imu_meaning(name: str) -> Meaning | None:
    if match := _ROLL_PITCH.fullmatch(key(name)):
        return Meaning("roll_pitch", match[1] or "", match[2][0], Kind.PLAIN)
    if not (match := _IMU.fullmatch(key(name))):
        return None
    group, field, axis = match[1] or "", match[2], match[3]
    signals = {"gravity": "gravity", "rpy": "roll_pitch"} | dict.fromkeys(("quat", "quaternion", "orientation"), "quat")
    signal = signals.get(field, "gyro")
    if axis.isdigit():
        if signal == "quat" and not (field == "quaternion" and group.endswith(("imu", "imu/state"))):
            return None  # Unitree puts w first. Others put it first or last, and a wrong guess looks plausible
        axis = IMU_AXES[signal][int(axis) : int(axis) + 1]
    return Meaning(signal, group, axis, Kind.PLAIN) if axis and axis in IMU_AXES[signal] else None
