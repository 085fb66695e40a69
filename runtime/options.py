"""What the command line asks of a run."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    experiment: str
    pipeline: str = "sim2real"  # a name, or a file
    seed: int = 0
    results: Path = Path("results")
    assignments: tuple[str, ...] = ()  # each KEY=VALUE
    init: str | None = None  # a stored policy, from which new actors start
    redo_from: str | None = None
    time_limit: float | None = None  # seconds, like the next two
    checkpoint_interval: float = 30.0
    stall_timeout: float = 300.0
    threads: int = 1  # of TensorFlow. Results depend on it, so the default is the same on every machine
    device: str = "auto"  # or "cpu" or "cuda"
    learners: int = 1  # the trainer among them
    inference_servers: int = 0
    wandb: str | None = None  # a project
