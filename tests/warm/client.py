"""`client.py FOLDER ARGUMENTS...` behaves as `python ARGUMENTS...`. It imports little, so that it starts quickly."""

import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)
MODULES = (["-m", "trotline"], ["-m", "environments.robots.urdf.bounded"])


def open_files():
    """The descriptors that this process has inherited, such as a rank's socket to mpiexec."""
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                yield descriptor


def main(folder, *arguments):
    arguments = arguments[arguments[0] == "-B" :]  # multiprocessing passes it on under PYTHONDONTWRITEBYTECODE
    words = list(arguments[arguments[0] == "-P" :])
    is_script = words[0].endswith("/start_training.py")
    if not is_script and words[:2] not in MODULES and words[-1] != "--multiprocessing-fork":
        os.execv(sys.executable, [sys.executable, *arguments])
    may_learn = os.environ.get("PMI_RANK", "0") != "1" or "--learners" in words
    is_trainer = may_learn and (is_script or words[2:3] == ["train"])

    signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
    files, server = list(open_files()), socket.socket(socket.AF_UNIX)
    server.connect(f"{folder}/{'trainer' if is_trainer else 'other'}")
    socket.send_fds(server, [b"."], files)
    server.sendall(marshal.dumps((words, arguments[0] == "-P", os.getcwd(), dict(os.environ), files)))  # noqa: PTH109
    answers = server.makefile()
    pid = int(answers.readline())

    def pass_on(number, _):
        with suppress(ProcessLookupError):
            os.kill(pid, number)

    for number in PASSED_ON:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PASSED_ON)
    if (status := int(answers.readline())) < 0:
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
