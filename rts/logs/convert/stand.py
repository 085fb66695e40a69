"""What the log was taken on: a test arm, or a robot with weights on its feet."""

import numpy as np

from environments.robots.text_files import listed
from environments.robots.toml_files import by_joint
from models.errors import InputError
from rts.logs.convert.select_columns import Selection, constant
from rts.logs.mapping import LogMapping


def foot_weights(selection: Selection, mapping: LogMapping, notes: list[str]) -> np.ndarray | None:
    """(joints,) kg on the foot of each logged joint's leg. Naming any one joint of a leg is enough."""
    robot, table = selection.robot, mapping.stand.foot_weight
    if selection.arm:
        notes.append(f"a test arm: {selection.arm[0]:g} kg at {selection.arm[1]:g} m")
        return None
    if table and robot:
        given = by_joint(np.nan, table, robot.joint_names, "stand.foot_weight", "mapping file")
        by_name = dict.fromkeys(robot.joint_names, 0.0)
        for leg in robot.legs:
            names = [robot.joint_names[j] for j in leg.joints]
            if len(found := {given[j] for j in leg.joints if not np.isnan(given[j])}) > 1:
                raise InputError(
                    f"`stand.foot_weight` in the mapping file differs between {listed(names)}, which share a foot. "
                    "Give them one weight."
                )
            by_name |= dict.fromkeys(names, max(found, default=0.0))
        weights = np.array([by_name[name] for name in selection.joint_names])
    elif table:
        weights = selection.by_joint(0.0, table, "stand.foot_weight")
    elif "foot_weight" in selection.signals:
        weights = np.array([constant(column) for column in selection.signals["foot_weight"]])
    else:
        return None
    notes.append(f"weights on the feet: {listed([f'{weight:g}' for weight in dict.fromkeys(weights)])} kg")
    return weights
