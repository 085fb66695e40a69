from itertools import product

import numpy as np
import pytest

from environments.robots.urdf.meshes import convex_hull


def test_a_huge_mesh_keeps_its_corners_exactly():
    corners = np.array(list(product((-0.3, 0.5), (0.0, 0.1), (1.0, 1.2))))
    inside = np.random.default_rng(0).uniform(corners[0], corners[-1], (400_000, 3))
    vertices, _ = convex_hull(np.vstack([inside, corners]))
    assert sorted(vertices.tolist()) == corners.tolist()


def test_a_huge_round_mesh_keeps_its_size():
    points = np.random.default_rng(0).standard_normal((400_000, 3))
    vertices, _ = convex_hull(0.2 * points / np.linalg.norm(points, axis=1, keepdims=True))
    assert np.ptp(vertices, axis=0) == pytest.approx([0.4] * 3, rel=0.07)
