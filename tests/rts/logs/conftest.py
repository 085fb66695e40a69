"""A short recording of two joints, which tests save in many ways."""

from pathlib import Path

import numpy as np
import pytest

from environments.robots.load import load_robot
from rts.logs import read_log


class Recording:
    """0.3 s at 200 Hz. Row k has hip.pos = k / 100, and a command that rises by 0.04 every fourth row."""

    def __init__(self, folder):
        self.folder, k = folder, np.arange(60)
        self.columns = {
            "time": k * 0.005,
            "hip.pos": k / 100,
            "knee.pos": -1 - k / 200,
            "hip.target": k // 4 * 0.04,
            "knee.target": -1 - k // 4 * 0.02,
        }

    def text(self, columns=None):
        columns = columns or self.columns
        rows = [
            ",".join(cell if isinstance(cell, str) else f"{cell:.6f}".replace("nan", "") for cell in row)
            for row in zip(*columns.values(), strict=True)
        ]
        return "\n".join([",".join(columns), *rows, ""])

    def save(self, content=None, name="walk.csv"):
        content = content if isinstance(content, str | bytes) else self.text(content)
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, content=None, mapping=None, robot=None):
        path = content if isinstance(content, Path) else self.save(content)
        return read_log(path, robot, mapping and self.save(mapping, "names.toml"))[0]

    def assert_same(self, log, samples=60):
        order = [[name.lower() for name in log.joint_names].index(name) for name in ("hip", "knee")]
        assert (len(log), log.starts.tolist(), len(log.joint_names)) == (samples, [0], 2)
        for found, signal in ((log.joint_pos, "pos"), (log.target, "target")):
            expected = np.column_stack([self.columns[f"hip.{signal}"], self.columns[f"knee.{signal}"]])
            np.testing.assert_allclose(found[:, order], expected[:samples], atol=1e-6)


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)


@pytest.fixture(scope="session")
def a1():
    return load_robot("a1")


@pytest.fixture
def a1_columns(a1):
    """Joint j is at its standing angle + j / 1000 + k / 500 in row k, and aims 0.05 rad higher."""
    k = np.arange(60)
    pos = {name: a1.default_pose[j] + j / 1000 + k / 500 for j, name in enumerate(a1.joint_names)}
    targets = {f"{name}.target": values + 0.05 for name, values in pos.items()}
    return {"time": k * 0.005} | {f"{name}.pos": values for name, values in pos.items()} | targets
