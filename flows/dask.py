"""The runner for a Dask cluster, whose workers come and go, and share nothing with the driver but the store."""

import hashlib
import logging
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from functools import cache
from platform import node
from secrets import token_hex
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, get_worker
from distributed.comm.core import CommClosedError

from veritok._util import retry
from veritok._util.workers import StoppedError, default_workers
from veritok.errors import InputError, UnreachableError
from veritok.storage.backends.folder import FolderBackend
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner, T
from veritok.tasks.step import Call, Step, check_alike, installation

log = logging.getLogger(__name__)

WAIT_FOR_WORKERS_SECONDS = 600
_POLL_SECONDS = 1
_BACKLOG = 256
"""An adaptive cluster grows by the jobs that wait on its scheduler. With twice its size more, it triples each time."""
_THREADS_IF_UNKNOWN = 4


@dataclass(eq=False)
class Task:
    """A job on its way through the cluster."""

    kind: str
    """Dask keeps the usual duration of each kind, from which an adaptive cluster takes its size."""
    title: str
    pickled: bytes
    result: Future[Any] = field(default_factory=Future)
    lost_workers: list[Any] = field(default_factory=list)


class DaskRunner(Runner):
    """Runs each job on a worker that has the driver's installation. It talks to the scheduler only."""

    is_cluster = True

    def __init__(self, cluster: Any, workers: int | None, progress: Progress) -> None:
        """`cluster` is an address, or one of Dask's cluster objects."""
        super().__init__("dask", 1, 0, progress)
        self._client = _connect(cluster)
        self._address = getattr(cluster, "scheduler_address", cluster)
        self._limit = workers or sys.maxsize
        self._size = 0
        self._tasks: set[Task] = set()
        """Those without a result. Whoever takes one out settles it."""
        self._unsent: deque[Task] = deque()
        self._under_way = 0
        self._closed = threading.Event()
        self._staffed_at = time.monotonic()
        self._measure()
        threading.Thread(target=self._watch, name="veritok-cluster", daemon=True).start()

    @property
    def workers(self) -> int:
        return min(max(self._size, 1), self._limit)

    @property
    def threads(self) -> int:
        """The cores of the smallest worker that has answered."""
        return self._threads or _THREADS_IF_UNKNOWN

    @property
    def room(self) -> int:
        return 2 * self.workers + _BACKLOG

    def has_workers_look_up(self, step: Step[Any, Any]) -> bool:
        """Not while there is none, so that a build which is all cached starts none."""
        return self._size > 0

    def close(self) -> None:
        super().close()
        self._closed.set()
        self._abandon(StoppedError())
        self._client.close()

    def _send(self, job: Callable[[], T]) -> Future[T]:
        kind, title = (job.step.name, str(job)) if isinstance(job, Call) else ("veritok", "one unit")
        self._tasks.add(task := Task(kind, title, pickle.dumps(_Checked(job))))
        self._unsent.append(task)
        try:
            if self._closed.is_set():
                raise StoppedError
            self._client.loop.add_callback(self._flush)
        except Exception as error:
            self._abandon(self._explained(error))
        return task.result

    def _flush(self) -> None:
        """On the client's loop. What has gathered goes as one graph, which costs the scheduler far less than many."""
        tasks = [self._unsent.popleft() for _ in range(min(len(self._unsent), self._limit - self._under_way))]
        if not tasks:
            return
        self._under_way += len(tasks)
        keys = [f"{task.kind}-{token_hex(16)}" for task in tasks]
        try:
            futures = self._client.map(pickle.loads, [task.pickled for task in tasks], key=keys, pure=False)
        except Exception as error:
            self._abandon(self._explained(error))
            return
        for task, sent in zip(tasks, futures, strict=True):
            self._client.loop.add_callback(self._settle, task, sent)

    async def _settle(self, task: Task, sent: Awaitable[Any]) -> None:
        """Dask's own executor would do this, but it fails or hangs if a worker dies while its result is fetched."""
        try:
            cores, output = await sent
        except KilledWorker as death:
            task.lost_workers.append(death.last_worker)
            if not (reason := self._reason_to_give_up(task)):
                self._unsent.appendleft(task)
            elif self._take(task):
                task.result.set_exception(UnreachableError(f"{task.title} {reason}"))
        except BaseException as error:
            if self._take(task):
                task.result.set_exception(self._explained(error))
        else:
            self._threads = min(self._threads or cores, cores)
            if self._take(task):
                task.result.set_result(output)
        self._under_way -= 1
        self._client.loop.add_callback(self._flush)

    def _reason_to_give_up(self, task: Task) -> str | None:
        """For a task that has lost its worker. Dask has given it to several already."""
        return "ended several Dask workers in a row; give them more memory"

    def _take(self, task: Task) -> bool:
        try:
            self._tasks.remove(task)
        except KeyError:
            return False
        return True

    def _abandon(self, error: BaseException) -> None:
        for task in filter(self._take, self._tasks.copy()):
            task.result.set_exception(error)

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self._measure()
                self._see_to_workers()
            except Exception as error:
                self._abandon(self._explained(error))

    def _measure(self) -> None:
        """The answer is as short for thousands of workers as for one."""
        self._size = self._client.scheduler_info(n_workers=0)["total_threads"]
        if self._client.status == "closed":
            raise CommClosedError

    def _see_to_workers(self) -> None:
        """Dask would keep jobs waiting for ever on a cluster that has no worker."""
        waited = time.monotonic() - self._staffed_at
        if self._size or not self._tasks:
            self._staffed_at = time.monotonic()
        elif waited > WAIT_FOR_WORKERS_SECONDS:
            raise UnreachableError(
                f"the Dask cluster at {self._address} has had no worker for {WAIT_FOR_WORKERS_SECONDS} s"
            )
        elif waited < 2 * _POLL_SECONDS:
            log.info(f"waiting for a worker to join the Dask cluster at {self._address}")

    def _explained(self, error: BaseException) -> BaseException:
        if self._closed.is_set():
            return StoppedError()
        if isinstance(error, _UnlikeError):
            try:
                check_alike(installation(), *error.args)
            except InputError as refusal:
                return refusal
        if isinstance(error, ImportError | AttributeError) and "veritok" in str(error):
            return InputError(f"a Dask worker is refused: install this release of veritok there ({error})")
        if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
            return UnreachableError(f"lost the Dask cluster at {self._address}; run the command again")
        return error


def _connect(address: Any) -> Any:
    logging.getLogger("distributed.client").addFilter(_is_worth_showing)
    try:
        return Client(address, timeout=retry.timeout(), set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise UnreachableError(f"no Dask scheduler answers at {address}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{address} is not a Dask scheduler's address, such as tcp://host:8786: {error}") from None


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """Dask logs a lost scheduler with a traceback, and the runner reports it anyway."""
    return record.levelno < logging.ERROR or log.isEnabledFor(logging.DEBUG)


class _UnlikeError(Exception):
    """A worker's installation, and its name."""


@dataclass
class _Checked:
    """Unpickling it runs the job. So the scheduler sees only bytes, and a worker without veritok can say so."""

    job: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_if_alike, (_fingerprint(), cloudpickle.dumps(self.job))


@cache
def _fingerprint() -> bytes:
    return hashlib.sha256(repr(sorted(installation().items())).encode()).digest()


_cores = cache(default_workers)


def _run_if_alike(driver: bytes, pickled: bytes) -> tuple[int, Any]:
    """The checks come with every job, because a worker can join a cluster at any time."""
    if driver != _fingerprint():
        raise _UnlikeError(installation(), f"on {node()}")
    job = pickle.loads(pickled)
    if isinstance(job, Call) and isinstance(folder := job.store.backend, FolderBackend) and not folder.root.is_dir():
        raise InputError(f"the worker on {node()} can't see the store {job.store}: use S3, or a folder that all mount")
    if sys.version_info < (3, 12):
        _stop_profiler(get_worker())
    return _cores(), job()


def _stop_profiler(worker: Any) -> None:
    """Python 3.11 can deadlock if Dask samples the stacks while a job's thread starts or ends."""
    if (profiler := worker.periodic_callbacks.get("profile")) and profiler.is_running():
        worker.loop.add_callback(profiler.stop)
