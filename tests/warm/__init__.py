"""A stand-in for `python` that starts Trotline's commands with their imports done, which saves 1 to 4 s a process.

`client.py` is the process that a test or mpiexec starts. It hands its arguments, environment and open files to
`server.py`, which forks the command. The client passes signals on to the command and ends as the command does.
A signal to the client's process group does not reach the command's children, so tests of that pass `cold=True`.
"""

import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent


@contextmanager
def python(folder, mpiexec):
    """Yields the stand-in's path. `trotline run` looks for mpiexec beside it."""
    programs = {"python": [sys.executable, "-IS", HERE / "client.py", folder], "mpiexec": [mpiexec]}
    for name, words in programs.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        (folder / name).chmod(0o700)
    with ExitStack() as servers:
        for kind in ("trainer", "other"):
            with socket.create_server(str(folder / kind), family=socket.AF_UNIX) as listener:
                words = [sys.executable, "-P", HERE / "server.py", folder, kind]
                server = servers.enter_context(subprocess.Popen(words, stdin=listener, start_new_session=True))
            servers.callback(server.kill)
        yield folder / "python"
