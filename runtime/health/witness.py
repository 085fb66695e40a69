"""Names a rank that is killed outright. Launchers then kill the rest at once, and MPICH's blames the first rank.

Each rank has a small process that waits for its end, and then tries to delete a file that the ranks of a host share.
Only the first succeeds, and speaks. A job that ends by its own decision deletes the file beforehand.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_WAIT_AND_TELL = """
import os, sys
os.read(0, 1)
try:
    os.unlink(sys.argv[1])
    os.write(2, os.fsencode(sys.argv[2]))
except OSError:
    pass
"""


class Witness:
    def __init__(self, experiment: str) -> None:
        self._file = Path(tempfile.gettempdir(), f"trotline-{os.getppid()}-{experiment[:64]}")

    def watch(self, rank: int, role: str) -> None:
        message = (
            f"rank {rank} ({role} on {socket.gethostname()}) was killed or crashed, before any other rank there. "
            "Lack of memory is a common cause. The same command resumes the run from its last checkpoint.\n"
        )
        with suppress(OSError):  # the run can do without
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WAIT_AND_TELL, self._file, message],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # launchers kill whole process groups
            )
            os.close(os.open(self._file, os.O_CREAT | os.O_NOFOLLOW, 0o600))

    def dismiss(self) -> None:
        with suppress(OSError):
            self._file.unlink()
