"""The runner for an existing Dask cluster, whose workers share nothing with the driver but the store."""

import logging
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from platform import node
from typing import Any

from distributed import Client, KilledWorker, get_worker
from distributed.comm.core import CommClosedError

from veritok._util import retry
from veritok._util.workers import StoppedError, default_workers
from veritok.errors import InputError, UnreachableError
from veritok.storage.backends.folder import FolderBackend
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner, T
from veritok.tasks.step import Call, check_alike, installation

log = logging.getLogger(__name__)

WAIT_FOR_WORKERS_SECONDS = 600
_POLL_SECONDS = 5


class DaskRunner(Runner):
    """Runs each job on a worker of the cluster, once the workers are seen to have the driver's installation."""

    is_cluster = True

    def __init__(self, address: str, workers: int | None, progress: Progress) -> None:
        self._client, self._address = _connect(address), address
        self._closed = threading.Event()
        try:
            self._wait_for_a_worker()
            for worker, found in self._ask_workers(installation).items():
                check_alike(installation(), found, worker)
            workers = workers or max(sum(self._client.nthreads().values()), 1)
            threads = min(self._ask_workers(default_workers).values(), default=1)
        except BaseException:
            self._client.close()
            raise
        super().__init__("dask", workers, threads, progress)
        self._running: dict[Awaitable[Any], Future[Any]] = {}
        """For each of Dask's futures, ours. Whoever takes a pair out settles it."""
        threading.Thread(target=self._watch, name="veritok-cluster", daemon=True).start()

    def close(self) -> None:
        super().close()
        self._closed.set()
        self._abandon(StoppedError())
        self._client.close()

    def _send(self, job: Callable[[], T]) -> Future[T]:
        """If the worker dies, Dask gives the job to another."""
        try:
            sent = self._client.submit(_run_alike, installation(), job, pure=False)
        except Exception as error:
            raise self._explained(error) from None
        self._running[sent] = result = Future[T]()
        self._client.loop.add_callback(self._settle, sent)
        return result

    async def _settle(self, sent: Awaitable[Any]) -> None:
        """Dask's own executor would do this, but it fails or hangs if a worker dies while its result is fetched."""
        try:
            output = await sent
        except BaseException as error:
            if result := self._running.pop(sent, None):
                result.set_exception(self._explained(error))
        else:
            if result := self._running.pop(sent, None):
                result.set_result(output)

    def _abandon(self, error: BaseException) -> None:
        for sent in list(self._running):
            if result := self._running.pop(sent, None):
                result.set_exception(error)

    def _watch(self) -> None:
        """Dask would keep jobs waiting for ever, on a cluster that is gone or has no worker."""
        while not self._closed.wait(_POLL_SECONDS):
            try:
                if self._running:
                    self._wait_for_a_worker()
            except Exception as error:
                self._abandon(self._explained(error))

    def _explained(self, error: BaseException) -> BaseException:
        if self._closed.is_set():
            return StoppedError()
        if isinstance(error, KilledWorker):
            return UnreachableError("one unit ended several Dask workers in a row; give them more memory")
        if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
            return UnreachableError(f"lost the Dask cluster at {self._address}; run the command again")
        return error

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        if not self._client.nthreads():
            log.info(f"waiting for a worker to join the Dask cluster at {self._address}")
        while not self._client.nthreads() and not self._closed.wait(0.5):
            if time.monotonic() > deadline:
                raise UnreachableError(
                    f"the Dask cluster at {self._address} has had no worker for {WAIT_FOR_WORKERS_SECONDS} s"
                )

    def _ask_workers(self, question: Callable[[], Any]) -> dict[str, Any]:
        answers = self._client.run(question, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError):
                raise InputError(f"the worker {worker} is refused: install this release of veritok there ({answer})")
        # One that has just died needn't stop the build.
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, Exception)}


def _connect(address: str) -> Any:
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


def _run_alike(driver: dict[str, str], job: Callable[[], T]) -> T:
    """The checks come with every job, because a worker can join a cluster at any time."""
    check_alike(driver, installation(), f"on {node()}")
    if isinstance(job, Call) and isinstance(folder := job.store.backend, FolderBackend) and not folder.root.is_dir():
        raise InputError(f"the worker on {node()} can't see the store {job.store}: use S3, or a folder that all mount")
    if sys.version_info < (3, 12):
        _stop_profiler(get_worker())
    return job()


def _stop_profiler(worker: Any) -> None:
    """Python 3.11 can deadlock if Dask samples the stacks while a job's thread starts or ends."""
    if profiler := worker.periodic_callbacks.get("profile"):
        worker.loop.add_callback(profiler.stop)
