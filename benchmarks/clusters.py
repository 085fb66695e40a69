"""Try Trotline under Open MPI, across two hosts and under Slurm, all on this machine.

    apt-get install openmpi-bin iproute2 slurm-wlm munge libpmix-dev
    python benchmarks/clusters.py launchers    # one training under each launcher and across hosts: equal weights?
    python benchmarks/clusters.py resume       # a robot whose workers are on both hosts, stopped and resumed
    python benchmarks/clusters.py slurm        # scripts/train.sbatch through each way that a job can end
    python benchmarks/clusters.py sweep        # one sweep unbroken, killed half way, and as an array: equal tables?

It needs root. The hosts and Slurm's daemons live in network namespaces that are made here and removed after.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
TRAIN = [sys.executable, str(ROOT / "start_training.py")]
MPICH = [str(Path(sys.executable).with_name("mpiexec"))]
OPEN_MPI = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
OPEN_MPI_LIBRARY = ["env", "MPI4PY_LIBMPI=libmpi.so.40"]
LINK, ADDRESSES = "trot0", ("10.77.0.1", "10.77.0.2")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout.strip()


def wait_until(condition: Callable[[], object], seconds: float = 180.0) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds:g} s")
        time.sleep(0.3)


@dataclass(frozen=True)
class Hosts:
    """Two network namespaces, joined by one link and to nothing else."""

    namespaces: tuple[str, str]
    remote_shell: Path

    def on_first(self, *command: str) -> list[str]:
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', ADDRESSES[0]]
        return ["ip", "netns", "exec", self.namespaces[0], *named, *command]

    def mpich(self) -> list[str]:
        """A launcher that puts two ranks on the first host, and two on the second."""
        # Left to choose, the transport sees one kernel under both hosts, and goes round the link.
        variables = ["UCX_TLS=tcp,self", f"UCX_NET_DEVICES={LINK}", "FI_PROVIDER=tcp", f"FI_TCP_IFACE={LINK}"]
        hosts = ",".join(f"{address}:2" for address in ADDRESSES)
        shell = ["-launcher", "rsh", "-launcher-exec", str(self.remote_shell)]
        return self.on_first("env", *variables, *MPICH, "-iface", LINK, "-hosts", hosts, *shell)

    def open_mpi(self) -> list[str]:
        settings = {"plm_rsh_agent": self.remote_shell, "pml": "ob1", "btl": "self,vader,tcp"}
        settings |= {"btl_tcp_if_include": LINK, "oob_tcp_if_include": LINK}
        words = [word for key, value in settings.items() for word in ("--mca", key, str(value))]
        hosts = ",".join(f"{address}:2" for address in ADDRESSES)
        return self.on_first(*OPEN_MPI_LIBRARY, *OPEN_MPI, "-x", "MPI4PY_LIBMPI", "--host", hosts, *words)

    def bytes_from_second(self) -> int:
        return int(output_of(*self.on_first("cat", f"/sys/class/net/{LINK}/statistics/rx_bytes")))


@contextmanager
def two_hosts(folder: Path, hidden: Path) -> Iterator[Hosts]:
    """The second host has a name and shared memory of its own, and finds `hidden` empty and read-only."""
    stem = f"trotline-{uuid.uuid4().hex[:8]}"
    first, second = f"{stem}-a", f"{stem}-b"
    hidden.mkdir(exist_ok=True)
    arrive = (
        f"hostname {ADDRESSES[1]} && mount -t tmpfs none /dev/shm"
        f' && mount -t tmpfs -o ro none {shlex.quote(str(hidden))} && eval "$*"'
    )
    shell = folder / "remote-shell"
    shell.write_text(
        f'#!/bin/sh\nshift\nexec ip netns exec {second} unshare --uts --mount sh -c {shlex.quote(arrive)} sh "$@"\n'
    )
    shell.chmod(0o755)
    with ExitStack() as stack:
        for name in (first, second):
            output_of("ip", "netns", "add", name)
            stack.callback(_remove_namespace, name)
        output_of("ip", "-n", first, "link", "add", LINK, "type", "veth", "peer", "name", LINK, "netns", second)
        for name, address in zip((first, second), ADDRESSES, strict=True):
            output_of("ip", "-n", name, "address", "add", f"{address}/24", "dev", LINK)
            for device in ("lo", LINK):
                output_of("ip", "-n", name, "link", "set", device, "up")
        # UCX passes over a link until the kernel reports it as up, which can take a second.
        wait_until(lambda: all("state UP" in output_of("ip", "-n", n, "link", "show", LINK) for n in (first, second)))
        yield Hosts((first, second), shell)


def _remove_namespace(name: str) -> None:
    for pid in output_of("ip", "netns", "pids", name).split():
        with suppress(psutil.Error):
            psutil.Process(int(pid)).kill()
    output_of("ip", "netns", "delete", name)


def compare_launchers(folder: Path) -> None:
    results, digests = folder / "results", set()
    with two_hosts(folder, hidden=results) as hosts:
        launchers = {
            "mpich": MPICH,
            "open_mpi": OPEN_MPI_LIBRARY + OPEN_MPI,
            "mpich_two_hosts": hosts.mpich(),
            "open_mpi_two_hosts": hosts.open_mpi(),
        }
        for name, launcher in launchers.items():
            before = hosts.bytes_from_second()
            output_of(*launcher, "-n", "4", *TRAIN, name, "--pipeline=gym", "--set=steps=20000", f"--results={results}")
            nodes = json.loads((results / name / "summary.json").read_text())["nodes"]
            digest = next(node["weights_sha256"] for node in nodes if node["name"] == "train_ppo")
            digests.add(digest)
            crossed = hosts.bytes_from_second() - before
            print(f"{name:20}weights {digest[:16]}  {crossed / 1e6:.2f} MB from the second host", flush=True)
            assert crossed > 200_000 or "two_hosts" not in name, "the messages went round the link"
    assert len(digests) == 1, "the weights differ"


def resume_across_hosts(folder: Path) -> None:
    """The fifth rank is on the first host again, so every gradient crosses the link."""
    results = folder / "results"
    with two_hosts(folder, hidden=results) as hosts:
        command = [*hosts.mpich(), "-n", "5", *TRAIN, "exp", "--pipeline=walk", f"--results={results}"]
        command += ["--set=steps=1000000", "--checkpoint-interval=1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
            wait_until(lambda: any(results.glob("exp/models/train_ppo/checkpoint-*")))
            (results / "exp/inbox").mkdir(exist_ok=True)
            (results / "exp/inbox/stop").touch()
        assert job.returncode == 0
        output = output_of(*command)
        assert "resuming at" in output
        summary = json.loads((results / "exp/summary.json").read_text())
        assert {rank["host"] for rank in summary["ranks"] if rank["seconds"].get("update")} == set(ADDRESSES)
        print(next(line for line in output.splitlines() if "resuming at" in line), summary["result"], sep="\n")
        print(f"{hosts.bytes_from_second() / 1e6:.0f} MB from the second host")


SLURM_CONF = """
ClusterName=trial
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost CPUs=3 RealMemory=16000
PartitionName=usual Nodes=localhost Default=YES PriorityTier=1
PartitionName=graced Nodes=localhost PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes=localhost PriorityTier=2
"""

# Training is held to a crawl until the file `go` exists, so that each interruption finds it under way.
SLOW_PIPELINE = """
import pathlib, time
import gymnasium.envs.classic_control, nodes

class Slow(gymnasium.envs.classic_control.CartPoleEnv):
    def step(self, action):
        if not pathlib.Path(__file__).with_name("go").exists():
            time.sleep(0.005)
        return super().step(action)

gymnasium.register("Slow-v0", Slow, max_episode_steps=200)

@nodes.node
def idle(crash: bool):
    while not crash:
        nodes.context().show("idle")
        time.sleep(0.2)
    raise RuntimeError("a crash")

def pipeline(learn: bool = False, crash: bool = False):
    if not learn:
        return idle(crash)
    env = nodes.gym_env("slow:Slow-v0")
    nodes.train_ppo(nodes.simple_actor(env), env, steps=40_000, rollout_per_epoch=8, rollout_len=32, eval_interval=0)
"""


@contextmanager
def one_node_slurm(folder: Path) -> Iterator[Callable[..., str]]:
    """Yields a function that runs a command on the cluster, from `folder`."""
    folder.chmod(0o755)  # munge insists that everyone can reach its socket
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # unused, but v2 would want systemd
    output_of("mungekey", f"--keyfile={folder}/munge.key")
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munged = ["munged", "--foreground", *(f"--{option}={folder}/munge.{end}" for option, end in files.items())]
    with two_hosts(folder, folder / "unused") as hosts, (folder / "daemons.log").open("w") as log:
        inside = ["ip", "netns", "exec", hosts.namespaces[0], "env", "-C", str(folder)]
        inside += [f"SLURM_CONF={folder}/slurm.conf", f"PYTHON={sys.executable}"]
        subprocess.Popen([*inside, *munged], stdout=log, stderr=log)
        wait_until((folder / "munge.socket").exists, 10)
        for daemon in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]):
            subprocess.Popen([*inside, *daemon], stdout=log, stderr=log)
        try:
            wait_until(lambda: "idle" in output_of(*inside, "sinfo"), 30)
            yield lambda *command: output_of(*inside, *command)
        except BaseException:
            for path in [folder / "daemons.log", *folder.glob("*.out")]:
                print(path.name, path.read_text()[-2000:], sep="\n")
            raise


class SlurmJob:
    def __init__(self, run: Callable[..., str], folder: Path, name: str, *arguments: str, option: str = "") -> None:
        self._run, self._folder, self.name = run, folder, name
        options = ["--parsable", "--ntasks=3", "--time=30", f"--output={name}.out", *filter(None, [option])]
        self.id = run("sbatch", *options, ROOT / "scripts/train.sbatch", name, "--pipeline=slow.py", *arguments)

    def field(self, name: str) -> str:
        return self._run("squeue", "--noheader", "--states=all", f"--jobs={self.id}", f"--Format={name}")

    def log(self) -> str:
        path = self._folder / f"{self.name}.out"
        return path.read_text() if path.exists() else ""

    def wait_for(self, text: str, times: int = 1) -> None:
        wait_until(lambda: self.log().count(text) >= times)

    def expect(self, state: str, restarts: int) -> None:
        wait_until(lambda: self.field("State") in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"))
        found = self.field("State"), int(self.field("RestartCnt"))
        story = [line for line in self.log().splitlines() if any(w in line for w in (" at ", " by ", "sbatch:"))]
        print(f"{self.name}: {found[0]} after {found[1]} requeues", *story, sep="\n    ", flush=True)
        assert found == (state, restarts)


def try_slurm(folder: Path) -> None:
    (folder / "slow.py").write_text(SLOW_PIPELINE)
    with one_node_slurm(folder) as run:
        print(run("sinfo", "--version"), flush=True)
        SlurmJob(run, folder, "bad_input", "--set=lern=true").expect("FAILED", 0)

        job = SlurmJob(run, folder, "stopped")
        job.wait_for("idle")
        run(sys.executable, "-m", "trotline", "stop", job.name)
        job.expect("COMPLETED", 0)

        job = SlurmJob(run, folder, "cancelled")
        job.wait_for("idle")
        run("scancel", job.id)
        job.expect("CANCELLED", 0)

        job = SlurmJob(run, folder, "interrupted", "--set=learn=true")
        job.wait_for("steps/s")
        run("sbatch", "--partition=urgent", "--ntasks=3", "--wrap=true")
        job.wait_for("resuming at")
        run("scontrol", "update", f"JobId={job.id}", "TimeLimit=2")  # which brings the warning signal forward
        job.wait_for("saved at", times=2)
        wait_until(lambda: job.field("RestartCnt") == "2")
        run("scontrol", "update", f"JobId={job.id}", "TimeLimit=30")
        (folder / "go").touch()
        job.expect("COMPLETED", 2)
        assert job.log().count("resuming at") == 2

        SlurmJob(run, folder, "crashing", "--set=crash=true").expect("FAILED", 2)

        variants = {
            "grace_time": "--partition=graced",
            "open_mpi": "--export=ALL,LAUNCHER=srun --mpi=pmix,MPI4PY_LIBMPI=libmpi.so.40",
        }
        for name, option in variants.items():
            job = SlurmJob(run, folder, name, option=option)
            job.wait_for("idle: idle")
            run("sbatch", "--partition=urgent", "--ntasks=3", "--wrap=true")
            job.wait_for("stopped by SIG")
            job.wait_for("idle: idle", times=job.log().count("idle: idle") + 1)
            run(sys.executable, "-m", "trotline", "stop", job.name)
            job.expect("COMPLETED", 1)


def try_sweep(folder: Path) -> None:
    """3 seeds of 2 settings, of the simulated A1."""

    def sweep(name: str, *options: str) -> list[str]:
        arguments = ["--pipeline=walk", "--set=steps=400000", "--vary=train_ppo.gamma=0.5,0.95", "--seeds=3", *options]
        return [sys.executable, "-m", "trotline", "sweep", name, f"--results={folder}/results", *arguments]

    def table(name: str) -> str:
        return (folder / "results" / name / "table.csv").read_text()

    os.environ["TROTLINE_REPORT"] = "0"
    subprocess.run(sweep("unbroken"), check=True)
    job = subprocess.Popen(sweep("killed", "--checkpoint-interval=1"), start_new_session=True)
    wait_until(lambda: len({path.parent for path in folder.glob("results/killed/*/models/*/checkpoint*")}) > 3, 900)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    subprocess.run(sweep("killed"), check=True)
    assert table("killed") == table("unbroken") and any(folder.glob("results/killed/*/replaced"))

    (folder / "slow.py").write_text(SLOW_PIPELINE)
    with one_node_slurm(folder) as run:
        run(*sweep("array", "--slurm"))
        run("sbatch", "results/array/sweep.sbatch")
        wait_until(lambda: not run("squeue", "--noheader"), 900)
        assert table("array") == table("unbroken")

        # On several ranks, through the warning of a time limit.
        run(*sweep("slow")[:6], "--pipeline=slow.py", "--set=learn=true", "--seeds=1", "-n3", "--slurm")
        task, log = run("sbatch", "--parsable", "results/slow/sweep.sbatch"), folder / "results/slow/seed=0.log"
        wait_until(lambda: log.exists() and "steps/s" in log.read_text())
        run("scancel", "--batch", "--signal=USR1", task)
        wait_until(lambda: "resuming at" in log.read_text())
        (folder / "go").touch()
        wait_until(lambda: not run("squeue", "--noheader"))
        assert "finished" in (folder / "results/slow/runs.csv").read_text()
    print("The three tables are the same, and a task that was warned went on.")


if __name__ == "__main__":
    trials = {"launchers": compare_launchers, "resume": resume_across_hosts, "slurm": try_slurm, "sweep": try_sweep}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=trials)
    trial = trials[parser.parse_args().trial]
    if os.geteuid() != 0:
        parser.error("making network namespaces needs root.")
    with tempfile.TemporaryDirectory(prefix="trotline-") as scratch:
        trial(Path(scratch))
