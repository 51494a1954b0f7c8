"""The runner for Slurm: a Dask scheduler in the driver, and batch jobs that are its workers.

dask-jobqueue starts the scheduler, and writes the job script from the site's settings. The queue is kept here, as that
library neither replaces a job that has ended nor tells why it did.
"""

import logging
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.config
from distributed import SchedulerPlugin, Security

from veritok._util.text import slug
from veritok.errors import InputError, UnreachableError
from veritok.flows.dask import WAIT_FOR_WORKERS_SECONDS, DaskRunner, Task
from veritok.tasks.progress import Progress

with patch("signal.signal"):  # its import would make Ctrl-C exit with 0, and fail outside the main thread
    from dask_jobqueue import SLURMCluster

log = logging.getLogger(__name__)

_MAX_FAILURES = 3
"""Of jobs at their start, in a row; and of workers under one unit."""
_MAX_TIMEOUTS = 5
"""Of one unit, which then can't be done within a job, and would use up an allocation."""
_SUBMISSIONS_AT_ONCE = 50
_LONGEST_PAUSE_SECONDS = 30
"""Between looks at the queue while nothing happens. The controller serves a whole site."""

_TAKEN_AWAY = ("CANCELLED", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL")
_BROKEN = ("FAILED", "OUT_OF_MEMORY")
_ENDED = (*_TAKEN_AWAY, *_BROKEN, "COMPLETED", "DEADLINE", "TIMEOUT", "GONE")
_NEVER_STARTS = re.compile(r"PartitionConfig|PartitionTimeLimit|BadConstraints|\w*Max\w*PerJob\w*")

_EXAMPLE = (
    "The settings go in ~/.config/dask/jobqueue.yaml, for example: "
    "jobqueue: {slurm: {cores: 16, memory: 64GB, walltime: '04:00:00', queue: PARTITION, account: ACCOUNT}}"
)

_JANITOR = """
trap '' HUP INT TERM
read -r _
for pause in 1 5 30 0; do scancel --user="$(id -u)" --name="$1" && break; sleep $pause; done
rm -rf -- "$2"
"""
"""Its input ends when the driver closes it or dies, so the queue is cleared even after a hang-up or SIGKILL."""


class SlurmRunner(DaskRunner):
    """Keeps so many jobs in the queue, from the first unit that isn't cached until it is closed."""

    def __init__(self, jobs: int, workers: int | None, progress: Progress) -> None:
        with ExitStack() as stack:
            self._queue = _Queue(jobs, stack)
            super().__init__(self._queue.cluster, workers, progress)
            self._stack = stack.pop_all()
        self.name, self._threads = "slurm", int(_setting("cores"))

    def close(self) -> None:
        with self._stack:
            super().close()

    def _see_to_workers(self) -> None:
        if self._tasks:
            self._queue.refill()

    def _reason_to_give_up(self, task: Task) -> str | None:
        """The scheduler hands back a task whose worker is lost, as it can't tell a crash from the end of a job."""
        if sum(self._queue.state_of(worker) == "TIMEOUT" for worker in task.lost_workers) >= _MAX_TIMEOUTS:
            return f"met its job's time limit {_MAX_TIMEOUTS} times; raise the walltime in dask-jobqueue's config"
        crashes = sum(map(self._queue.has_crashed, task.lost_workers))
        return super()._reason_to_give_up(task) if crashes >= _MAX_FAILURES else None


class _Queue(SchedulerPlugin):
    """A build's Slurm jobs. They share a name that no others have, and each worker is named after its job."""

    def __init__(self, wanted: int, stack: ExitStack) -> None:
        """Closing the stack ends the scheduler and the jobs."""
        if missing := [name for name in ("cores", "memory") if not _setting(name)]:
            raise InputError(f"dask-jobqueue's config gives no {' and no '.join(missing)} for a Slurm job. {_EXAMPLE}")
        if isinstance(minutes := _setting("walltime"), int) and minutes >= 600:
            raise InputError(
                f"the walltime in dask-jobqueue's config reads as {minutes} minutes, as YAML makes a number of a time "
                "such as 4:00:00: put it in quotes"
            )
        if missing := [name for name in ("sbatch", "squeue", "scancel") if not shutil.which(name)]:
            raise InputError(f"{missing[0]} is not on the PATH: run this on a machine that can submit Slurm jobs")
        self._wanted = wanted
        self._states: dict[str, str] = {}
        self._joined: set[str] = set()
        self._latest: dict[str, str] = {}
        """For each worker's name, the last process that had it."""
        self._failures = 0
        self._failure = self._said = ""
        self._pause = self._look_at = self._answered_at = 0.0

        shared = _folder("shared-temp-directory", Path.home())  # nearly every site's nodes mount that
        folder = Path(tempfile.mkdtemp(prefix=".veritok-slurm-", dir=shared))
        self._name = f"{slug(str(_setting('name')))}-{folder.name.rpartition('-')[2]}"
        keys = folder / "tls.pem"
        self._janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, "veritok-janitor", self._name, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            start_new_session=True,
        )
        stack.enter_context(self._janitor)
        self._logs = _folder("log-directory", folder)
        # `_submit` says where the logs go. dask-jobqueue quotes no path, and takes a ~ in this one for a name.
        stack.enter_context(dask.config.set({"jobqueue.slurm.log-directory": None}))
        self.cluster = stack.enter_context(_start_scheduler(self._name, keys))
        self.cluster.scheduler.add_plugin(self)
        self._script = self.cluster.job_script().replace(str(keys), shlex.quote(str(keys)))

    def add_worker(self, scheduler: Any, worker: str) -> None:
        joined = scheduler.workers[worker]
        self._latest[joined.name] = joined.server_id
        if (job := _job_of(joined)) not in self._joined:
            self._joined.add(job)
            self._failures = 0

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self._pause = self._look_at = 0

    def state_of(self, worker: Any) -> str | None:
        return self._states.get(_job_of(worker))

    def has_crashed(self, worker: Any) -> bool:
        """Whether a lost worker is known to have died by itself: its job started another, or failed with it."""
        return self._latest.get(worker.name) != worker.server_id or self.state_of(worker) in _BROKEN

    def refill(self) -> None:
        """Replace the jobs that have ended. Raises if there is no hope of a worker."""
        if time.monotonic() < self._look_at:
            return
        self._pause = min(self._pause * 1.3 + 0.3, _LONGEST_PAUSE_SECONDS)
        self._look_at = time.monotonic() + self._pause
        try:
            live = self._look()
            if self._failures >= _MAX_FAILURES:
                if not live:
                    raise InputError(self._failure)
                self._say(f"{self._failure}; going on with the other jobs", logging.WARNING)
            else:
                for _ in range(min(self._wanted - live, _SUBMISSIONS_AT_ONCE)):
                    self._submit()
            self._answered_at = time.monotonic()
        except subprocess.CalledProcessError as error:
            refusal = f"{error.cmd[0]} failed: {' '.join(error.stderr.split())}"
            if not self._states:
                raise InputError(f"{refusal}. {_EXAMPLE}") from None
            # A controller restarts, or a user's quota of jobs is full.
            if (error.cmd[0] == "sbatch" and self._live()) or self.cluster.scheduler.workers:
                self._answered_at = time.monotonic()
            elif time.monotonic() - self._answered_at > WAIT_FOR_WORKERS_SECONDS:
                raise UnreachableError(f"{refusal}; run the command again when Slurm takes jobs") from None
            self._say(f"{refusal}; trying again later", logging.WARNING)

    def _live(self) -> list[str]:
        return [job for job, state in self._states.items() if state not in _ENDED]

    def _look(self) -> int:
        """Learn what has become of the jobs, and count those that are left."""
        if not self._states:
            return 0
        options = "--noheader", "--all", "--states=all", f"--user={os.getuid()}", f"--name={self._name}"
        lines = self._run("squeue", *options, "--format=%i %T %r").splitlines()
        listed = {row[0]: row[1:] for line in lines if len(row := line.split(maxsplit=2)) == 3 and row[0].isdigit()}
        for job in dict.fromkeys([*self._live(), *listed]):
            state, _ = listed.get(job, ("GONE", ""))
            if state in _ENDED and self._states.get(job) not in _ENDED:
                self._note_end(job, state)
            self._states[job] = state
        live = self._live()
        if live and all(self._states[job] == "PENDING" for job in live):
            if all(_NEVER_STARTS.fullmatch(listed[job][1]) for job in live):
                raise InputError(
                    f"Slurm will never start a job of this size in its queue ({listed[live[0]][1]}): lower the cores, "
                    "memory or walltime in dask-jobqueue's config, or choose another queue"
                )
            self._say(f"waiting for Slurm to start a job named {self._name} (reason: {listed[live[0]][1]})")
        return len(live)

    def _note_end(self, job: str, state: str) -> None:
        if job in self._joined:
            self._failures = 0
        if job in self._joined or state in _TAKEN_AWAY:
            log.info(f"the Slurm job {job} has ended ({state}), and is replaced")
        else:
            self._failures += 1
            self._failure = f"Slurm jobs keep ending before their workers join: {job} ({state}) {self._said_by(job)}"

    def _said_by(self, job: str) -> str:
        try:
            with open(self._logs / f"{self._name}-{job}.log", errors="replace") as file:
                lines = deque((line.strip()[:300] for line in file if line.strip() and " - INFO - " not in line), 3)
        except OSError:
            return f"left no log in {self._logs}: set shared-temp-directory to a folder that the nodes can write to"
        unreached = f"no error: if the nodes can't reach {self.cluster.scheduler_address}, set interface"
        return f"logged: {' / '.join(lines)}" if lines else f"logged {unreached} in dask-jobqueue's config"

    def _submit(self) -> None:
        output = f"{str(self._logs).replace('%', '%%')}/{self._name}-%j.log"
        options = "--parsable", f"--job-name={self._name}", f"--output={output}", f"--error={output}"
        answer = self._run("sbatch", *options, script=self._script)
        self._states[answer.split()[-1].partition(";")[0]] = "PENDING"
        self._pause = self._look_at = 0

    def _run(self, *command: str, script: str = "") -> str:
        """The command holds the janitor's input open, so that no job enters the queue after it was cleared."""
        assert self._janitor.stdin
        return subprocess.run(
            command,
            input=script,
            capture_output=True,
            check=True,
            errors="replace",
            env=_environment(),
            pass_fds=[self._janitor.stdin.fileno()],
            start_new_session=True,
        ).stdout

    def _say(self, message: str, level: int = logging.INFO) -> None:
        if message != self._said:
            log.log(level, message)
        self._said = message


def _start_scheduler(name: str, keys: Path) -> Any:
    """Others share a login node, and whoever can talk to Dask can run code. So all of it needs this build's keys."""
    with suppress(ValueError, OSError):  # each worker takes three connections, and a login shell often allows 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    no_pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    site = {key: value for key, value in (_setting("scheduler-options") or {}).items() if key != "protocol"}
    arguments = [
        '--name "$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}"',
        "--no-dashboard --dashboard-address 127.0.0.1:0",
        "--memory-limit 0",  # Slurm limits the job as a whole, and Dask would pause a worker that trains for ever
    ]
    try:
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            return SLURMCluster(
                job_name=name,
                security=_credentials(keys),
                python=_setting("python") or shlex.quote(sys.executable),
                local_directory=(scratch := _setting("local-directory")) and f'"{os.path.expanduser(scratch)}"',
                job_extra_directives=_lines("job-extra-directives", "job-extra"),
                processes=_setting("processes") or _setting("cores"),  # the steps hold Python's lock
                scheduler_options={**site, **no_pages, "allowed_failures": 0},
                worker_extra_args=[*arguments, *_lines("worker-extra-args", "extra")],
                # A job whose working folder the node lacks starts in /tmp, from where nothing may be imported.
                job_script_prologue=["export PYTHONSAFEPATH=1", *_lines("job-script-prologue", "env-extra")],
                silence_logs=logging.DEBUG if log.isEnabledFor(logging.DEBUG) else logging.CRITICAL,
            )
    except (ValueError, TypeError, RuntimeError, ArithmeticError) as error:
        raise InputError(f"dask-jobqueue can't use its config: {' '.join(str(error).split())}. {_EXAMPLE}") from None


def _credentials(path: Path) -> Any:
    """dask-jobqueue would write the workers' files itself, and complain at exit that the janitor has removed them."""
    made: Any = Security.temporary()  # type: ignore[no-untyped-call]
    made.tls_worker_key = made.tls_worker_cert = made.tls_ca_file = str(path)
    path.touch(0o600)
    path.write_text(made.tls_client_key + made.tls_client_cert)
    return made


def _folder(setting: str, default: Path) -> Path:
    path = Path(os.path.expandvars(_setting(setting) or default)).expanduser().absolute()
    with suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    if not (path.is_dir() and os.access(path, os.W_OK)):
        raise InputError(f"can't write to {path}: set dask-jobqueue's {setting} to a folder that all nodes see")
    return path


def _setting(name: str) -> Any:
    return dask.config.get(f"jobqueue.slurm.{name}", None)


def _lines(name: str, old_name: str) -> list[str]:
    given = _setting(name) or _setting(old_name) or []
    return [given] if isinstance(given, str) else given


def _environment() -> dict[str, str]:
    """A user's defaults for these two commands could hide the build's jobs from them."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}


def _job_of(worker: Any) -> str:
    return str(worker.name).partition(".")[0]
