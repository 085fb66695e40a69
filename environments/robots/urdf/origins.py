"""The <origin> of a joint, an inertial or a shape."""

import numpy as np
import scipy  # which loads `spatial` on use: it is slow to import, and workers read no robot

from environments.robots.urdf.xml_tree import Element


def read_origin(element: Element) -> tuple[np.ndarray, np.ndarray]:
    """(3,) position and (3, 3) rotation, from `rpy` or from URDF 1.1's `quat_xyzw`."""
    origin = element.optional("origin")
    position = origin.numbers("xyz", 3, 0.0)
    if "quat_xyzw" not in origin.attributes:
        return position, scipy.spatial.transform.Rotation.from_euler("xyz", origin.numbers("rpy", 3, 0.0)).as_matrix()
    if "rpy" in origin.attributes:
        raise origin.error("<origin> has both rpy and quat_xyzw. Remove one.")
    quaternion = origin.numbers("quat_xyzw", 4)
    if np.linalg.norm(quaternion) < 1e-9:
        raise origin.error('<origin> has a zero quat_xyzw. For no rotation, write "0 0 0 1".')
    return position, scipy.spatial.transform.Rotation.from_quat(quaternion).as_matrix()
