"""Builds on a real Slurm of one node, whose daemons listen on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dask.config
import httpx
import psutil
import pytest
import yaml

from tests import builds, support
from tests.docs.pages import example
from tests.processes import finish, result_of, start
from tests.servers import free_port, running, wait_until
from veritok.errors import InputError, UnreachableError
from veritok.flows.dask import Task
from veritok.flows.slurm import SlurmRunner
from veritok.storage.runs import read_runs
from veritok.storage.store import Store
from veritok.tasks.progress import Progress

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))),
        reason="needs root, and Slurm's programs",
    ),
]

PAGE = "docs/how-to/run-on-a-cluster.md"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=usual Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2
PartitionName=closed Nodes=node State=DOWN
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def queue():
    return slurm("squeue", "--noheader", "--format=%i")


@pytest.fixture(scope="module", autouse=True)
def daemons(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    ports, host = (free_port(), free_port()), socket.gethostname().partition(".")[0]
    config = support.write(folder / "slurm.conf", CONFIG.format(folder=folder, ports=ports, host=host))
    support.write(folder / "munge.key", secrets.token_bytes(64)).chmod(0o600)
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munged = ["munged", "--foreground", "--force", *(f"--{key}={folder}/munge.{end}" for key, end in files.items())]
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(config))
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))  # for the jobs in this file
        stack.enter_context(running(munged, folder))
        wait_until((folder / "munge.socket").exists, "munged")
        stack.enter_context(running(["slurmctld", "-D"], folder))
        stack.enter_context(running(["slurmd", "-D", "-N", "node"], folder))
        wait_until(lambda: "idle" in slurm("sinfo", "--noheader", "--format=%T"), "the node")
        yield
        slurm("scancel", "--user=root")
        wait_until(lambda: not queue(), "the jobs to end")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Gives a function that writes dask-jobqueue's config. Whatever the test does must leave no job and no key."""
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "dask"))
    monkeypatch.setenv("HOME", str(tmp_path))
    with ExitStack() as stack:

        def configure(**settings):
            given = yaml.safe_load(example(PAGE, "jobqueue:"))["jobqueue"]["slurm"]
            given |= {"cores": 1, "memory": "2GB", "queue": None, "interface": "lo", "local-directory": str(tmp_path)}
            given |= settings
            support.write(tmp_path / "dask/site.json", json.dumps({"jobqueue": {"slurm": given}}))
            stack.enter_context(dask.config.set({f"jobqueue.slurm.{key}": value for key, value in given.items()}))

        configure()
        yield configure
    wait_until(lambda: not queue() and not list(tmp_path.glob(".veritok-slurm-*")), "the queue to be cleared", 30)


def test_a_build_gives_the_digest_of_the_pool_and_a_cached_one_submits_nothing(site, tmp_path):
    folders = {"shared-temp-directory": str(tmp_path / "it's $shared"), "local-directory": str(tmp_path / "a b")}
    site(**folders, **{"log-directory": "~/my logs", "job-extra-directives": "--comment=x", "name": "my, build"})
    _, *words = example(PAGE, "--slurm").replace("crawl.toml", "demo").split()
    dataset = result_of(start(*words, "--store", tmp_path / "store", "--json"))["dataset"]
    assert dataset == builds.build("demo", tmp_path / "local").dataset
    assert read_runs(Store.open(tmp_path / "store"), dataset)[0].runner == "slurm"
    assert (any((tmp_path / "my logs").iterdir()), Path("~").exists()) == (True, False)
    site(queue="no-such-partition")
    assert builds.build("demo", tmp_path / "store", slurm=2).dataset == dataset


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cores": None}, "gives no cores.*jobqueue.yaml.*cores: 16"),
        ({"memory": "plenty"}, "can't use its config.*plenty"),
        ({"cores": 64}, "never start a job of this size"),
        ({"walltime": 14400}, "put it in quotes"),
        ({"queue": "no-such-partition"}, "sbatch failed: .*no-such-partition.*jobqueue.yaml"),
        ({"job-script-prologue": "echo no module named gcc >&2; exit 1"}, "FAILED. logged: no module named gcc"),
    ],
)
def test_settings_that_cannot_work_end_the_build_with_the_reason(site, tmp_path, settings, message):
    site(**settings)
    with pytest.raises(InputError, match=message):
        builds.build("demo", tmp_path / "store", slurm=2)


def test_a_config_that_is_not_yaml_is_bad_input(site, tmp_path):
    support.write(tmp_path / "dask/broken.yaml", "jobqueue:\n  slurm:\n cores: [")
    outcome = finish(start("build", "demo", "--store", tmp_path / "store", "--slurm", 1))
    assert (outcome.code, "broken.yaml" in outcome.err) == (2, True)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_build_that_is_stopped_leaves_no_job(site, tmp_path, stop, code):
    site(queue="closed")
    build = start("build", "demo", "--store", tmp_path / "store", "--slurm", 3)
    wait_until(lambda: len(queue()) == 3, "the jobs")
    os.killpg(build.pid, stop)
    assert finish(build).code == code
    assert stop == signal.SIGKILL or not queue()


def stay(folder):
    """Lasts until it is told to end."""
    (folder / os.environ["SLURM_JOB_ID"]).touch()
    wait_until((folder / "end").exists, "the end")
    return os.environ["SLURM_JOB_ID"]


def test_jobs_wait_long_and_are_replaced_however_they_are_taken_away(site, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("veritok.flows.dask.WAIT_FOR_WORKERS_SECONDS", 0)
    monkeypatch.setattr("veritok.flows.slurm.WAIT_FOR_WORKERS_SECONDS", 0)
    monkeypatch.setattr("veritok.flows.slurm._MAX_FAILURES", 1)
    caplog.set_level("INFO", "veritok")
    site(queue="closed")
    (folder := tmp_path / "started").mkdir()
    ended = []

    def next_job():
        new = wait_until(lambda: unit.done() or {file.name for file in folder.iterdir()} - {*ended}, "a new job")
        assert not unit.done(), unit.result()
        ended.extend(new)
        return ended[-1]

    with SlurmRunner(1, None, Progress()) as runner:
        unit = runner.submit(partial(stay, folder))
        wait_until(lambda: "waiting for Slurm to start a job" in caplog.text, "the wait to be told")
        slurm("scontrol", "update", "PartitionName=closed", "State=UP")
        try:
            slurm("scontrol", "update", f"JobId={next_job()}", "EndTime=now")
            next_job()
            slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
            slurm("scancel", next_job())
            last = next_job()
        finally:
            slurm("scontrol", "update", "PartitionName=closed", "State=DOWN")
        (folder / "end").touch()
        assert unit.result(60) == last
    assert all(f"has ended ({state})" in caplog.text for state in ("TIMEOUT", "PREEMPTED", "CANCELLED"))


def listening(process):
    return [link.laddr for link in process.net_connections() if link.status == psutil.CONN_LISTEN]


@pytest.mark.parametrize(("state", "gives_up"), [("PREEMPTED", False), ("TIMEOUT", True)])
def test_only_a_unit_that_is_too_long_for_any_job_is_given_up(site, state, gives_up):
    site()
    with SlurmRunner(1, None, Progress()) as runner:
        task = Task("train", "train bpe", b"")
        for job in map(str, range(5)):
            assert runner._reason_to_give_up(task) is None
            task.lost_workers.append(SimpleNamespace(name=job, server_id=job))
            runner._queue._states[job], runner._queue._latest[job] = state, job
        assert ("raise the walltime" in str(runner._reason_to_give_up(task))) == gives_up


def test_the_scheduler_needs_the_builds_keys_and_a_unit_that_crashes_is_given_up(site, tmp_path, monkeypatch):
    monkeypatch.setattr("veritok.flows.slurm._MAX_FAILURES", 1)
    site(**{"scheduler-options": {"dashboard_address": "127.0.0.1:8787", "protocol": "tcp"}})
    before = listening(psutil.Process())
    with SlurmRunner(1, None, Progress()) as runner:
        [folder] = tmp_path.glob(".veritok-slurm-*")
        assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0]
        port = int(runner._address.removeprefix("tls://127.0.0.1:"))
        [pages] = {address.port for address in listening(psutil.Process()) if address not in before} - {port}
        for page in "status", "json/identity.json", "info/main/workers.html", "metrics":
            assert httpx.get(f"http://127.0.0.1:{pages}/{page}").status_code == 404
        keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
        with keyless.wrap_socket(socket.create_connection(("127.0.0.1", port))) as link, suppress(OSError):
            assert link.recv(1) == b""  # with a key, Dask speaks first

        with pytest.raises(UnreachableError, match="ended several Dask workers"):
            runner.submit(partial(os._exit, 1)).result(120)
