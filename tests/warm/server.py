"""`server.py FOLDER KIND` does the imports, and forks a command for each client of the socket at stdin."""

import fcntl
import gc
import importlib
import marshal
import multiprocessing
import os
import runpy
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

REPOSITORY = str(Path(__file__).resolve().parents[2])
IMPORTS = [
    *("trotline.train", "trotline.cli", "nodes", "runtime.process", "runtime.pipeline.trainer"),
    *("environments.robots.load", "environments.physics.engines.compiled.backend", "onnx"),
    *("environments.physics.engines.mujoco.backend", "runtime.pipeline.dry_run"),
    *("scipy.spatial", "scipy.optimize", "mujoco", "matplotlib.figure", "matplotlib.backends.backend_agg"),
]
FURTHER_IMPORTS = {
    "trainer": ["models.export.tflite", "ppo.algorithm"],
    "other": ["environments.robots.urdf.macros", "scipy.stats", "trotline.report.clip", "trotline.commands.sweep"],
}


def warm_up(kind):
    sys.path.insert(0, REPOSITORY)
    for name in IMPORTS + FURTHER_IMPORTS[kind]:
        importlib.import_module(name)
    savings = importlib.import_module("tests.warm.savings")
    savings.install()
    savings.load.load("a1")
    if kind == "trainer":
        savings.let_updates_skip_xla()
    del sys.path[0]
    for name in [name for name in sys.modules if name.partition(".")[0] in ("tests", "__mp_main__")]:
        del sys.modules[name]  # or a run would take them for the user's code
    gc.freeze()
    gc.set_threshold(50_000)


def serve(listener, parent):
    """Returns in each forked process, with its client's request. The server itself ends when its parent has."""
    clients, killed = {}, set()
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while os.getppid() == parent or clients:
        ready, _, _ = select.select([listener, woken, *(clients[pid] for pid in clients.keys() - killed)], [], [], 1)
        for pid, client in clients.items():
            if client in ready:  # it has hung up, which only a kill makes it do
                os.kill(pid, signal.SIGKILL)
                killed.add(pid)
        if woken in ready:
            woken.recv(4096)
        while clients and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            killed.discard(ended[0])
            with clients.pop(ended[0]) as client, suppress(OSError):
                client.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
        if listener in ready:
            client, _ = listener.accept()
            _, files, _, _ = socket.recv_fds(client, 1, 64)
            with suppress(EOFError, OSError), client.makefile("rb") as stream:  # a client may be killed at any moment
                request = marshal.load(stream)
                if not (pid := os.fork()):
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    for each in (listener, woken, wake, client, *clients.values()):
                        each.close()
                    return files, *request
                clients[pid] = client
                client.sendall(b"%d\n" % pid)
            for file in files:
                os.close(file)
    sys.exit()


def become(files, words, has_safe_path, folder, environment, numbers):
    """Take the client's place, and run what `python WORDS...` would."""
    os.setsid()
    if pids := environment.get("TEST_COMMAND"):
        with Path(pids).open("a") as file:
            print(os.getpid(), file=file)
    spares = [fcntl.fcntl(file, fcntl.F_DUPFD, max(*numbers, *files) + 1) for file in files]
    for file in files:
        os.close(file)
    for spare, number in zip(spares, numbers, strict=True):
        os.dup2(spare, number)
        os.close(spare)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", 1 if environment.get("PYTHONUNBUFFERED") else -1, closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(SET_BY_IMPORTS | environment)

    sys.modules["numpy"].random.seed()
    sys.modules["runtime.console"]._began = time.monotonic()
    vars(sys.modules["warehouse.stopwatch"]._local).clear()

    is_module = words[0] in ("-m", "-c")
    first = (
        []
        if has_safe_path or environment.get("PYTHONSAFEPATH")
        else [folder if is_module else str(Path(words[0]).resolve().parent)]
    )
    sys.path[:0] = first + [each for each in environment.get("PYTHONPATH", "").split(os.pathsep) if each]
    sys.argv = words[is_module:]
    if words[0] == "-c":
        exec(words[1], {})
    elif is_module:
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(words[0], run_name="__main__")


if __name__ == "__main__":
    before, parent = dict(os.environ), os.getppid()
    while not select.select([0], [], [], 1)[0]:  # many sessions start no command, and need not pay for the imports
        if os.getppid() != parent:
            sys.exit()
    warm_up(sys.argv[2])
    SET_BY_IMPORTS = dict(os.environ.items() - before.items())
    sys.executable = f"{sys.argv[1]}/python"  # so the commands that a command starts are warm too
    multiprocessing.set_executable(sys.executable)
    become(*serve(socket.socket(fileno=0), parent))
