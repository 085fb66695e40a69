"""PyBullet without its noise, and a connection that ends with its owner."""

import importlib
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any


def _import_quietly() -> Any:
    """The banner is written from C, so only the file descriptor can catch it."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        return importlib.import_module("pybullet")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


bullet = _import_quietly()


class Client:
    """A world of its own. `client.stepSimulation()` is PyBullet's function, aimed at this world."""

    def __init__(self) -> None:
        self.id = bullet.connect(bullet.DIRECT)
        self._disconnect = weakref.finalize(self, bullet.disconnect, self.id)

    def __getattr__(self, name: str) -> Any:
        function = getattr(bullet, name)
        return lambda *arguments, **options: function(*arguments, physicsClientId=self.id, **options)

    def load(self, files: dict[str, str], **options: Any) -> int:
        """A body from the text of `body.urdf` and its meshes: PyBullet reads only files."""
        flags = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_USE_IMPLICIT_CYLINDER
        with tempfile.TemporaryDirectory(prefix="trotline-") as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            return self.loadURDF(str(Path(folder, "body.urdf")), flags=flags, **options)

    def close(self) -> None:
        self._disconnect()
        self.id = -1  # PyBullet hands the number out again
