"""Nodes that need no learner: `--set case=NAME` picks what the one node does."""

import sys
import time
from pathlib import Path

import nodes
import warehouse
from warehouse import Entry


def fail(worker, only):
    if only in (None, worker.index):
        raise RuntimeError("the job broke")


def chatter(worker, seconds):
    for _ in range(10 * seconds):
        time.sleep(0.1)
        warehouse.send({"noise": Entry("set", 0)})
    warehouse.send({"answer": Entry("set", 42)})


def leave(worker):
    pass


def square(number):
    return number**2


@nodes.node
def work(case: str, log: str = ""):
    here = nodes.context()
    match case:
        case "trainer_raises":
            raise RuntimeError("the node broke")
        case "unstorable":
            return sys.stdout
        case "lambda":
            return here.map(lambda number: number, [1])
        case "squares":
            return {"squares": here.map(square, range(5)), "nothing": here.map(square, [])}
        case "read":
            return {"text": Path(log).read_text(), "squares": here.map(square, [2])}
        case "one_worker_raises":
            here.start_job(fail, only=1)
        case "all_workers_raise":
            here.start_job(fail, only=None)
        case "chatter":
            here.start_job(chatter, seconds=8)
        case "deadlock":
            here.start_job(leave)
    return warehouse.send({"answer": Entry("get")})["answer"].value


def pipeline(case: str = "squares", log: str = ""):
    return work(case, log)
