"""Reading a stored policy together with the robot that it was trained on."""

from pathlib import Path

from environments.quadruped import Quadruped
from models.actor import Actor
from models.errors import InputError
from runtime import codec
from runtime.experiment import Experiment
from runtime.ledger import read_records
from runtime.references import locate, read_actor
from trotline import pipeline_files


def stored_robot_policy(reference: str, results: Path) -> tuple[Experiment, Actor, Quadruped, str | None]:
    """The robot is as last fitted, or else the first. Last comes the user's pipeline file, if one was imported."""
    file = locate(reference, results)
    if file.resolve().parent.parent.name != "models":
        raise InputError(f"{reference} is no policy of an experiment. Name one as EXP, EXP:best or EXP:NODE:UPDATE.")
    folder = file.resolve().parents[2]
    experiment = Experiment.existing(folder.parent, folder.name)
    header, records = read_records(experiment)
    robots = [record.name for record in records if record.function == "quadruped" and record.state == "finished"]
    if not robots:
        raise InputError(f"the experiment {experiment.name} trained no robot, and this command is for robots.")
    pipeline = header["pipeline"] if Path(header["pipeline"]).is_file() else None
    if pipeline:
        pipeline_files.load(pipeline)
    fits = [record.name for record in records if record.function == "fit_simulator" and record.state == "finished"]
    stored = codec.load(experiment.models(fits[-1] if fits else robots[0]) / "result.npz")
    return experiment, read_actor(file), stored["env"] if fits else stored, pipeline
