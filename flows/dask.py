"""The runner for an existing Dask cluster, whose workers share nothing with the driver but the store."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from platform import node
from typing import Any

from distributed import Client, KilledWorker, get_worker
from distributed.comm.core import CommClosedError

from veritok._util import retry
from veritok._util.workers import default_workers
from veritok.errors import InputError, UnreachableError
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.store import Store
from veritok.tasks.scheduler import Runner
from veritok.tasks.step import J, Out, Step, check_alike, execute, installation

log = logging.getLogger(__name__)

WAIT_FOR_WORKERS_SECONDS = 600
_POLL_SECONDS = 5


class DaskRunner(Runner):
    """Runs each job on a worker of the cluster, once the workers are seen to have the driver's installation."""

    name = "dask"

    def __init__(self, client: Any, address: str, workers: int | None) -> None:
        self._client = client
        self._address = address
        self._is_closed = False
        self._wait_for_a_worker()
        for worker, found in self._ask_workers(installation).items():
            check_alike(installation(), found, worker)
        self.workers = workers or max(sum(client.nthreads().values()), 1)
        self.threads: int = min(self._ask_workers(default_workers).values(), default=1)

    def warm_up(self) -> None:
        """The workers are running already."""

    def close(self) -> None:
        self._is_closed = True
        self._client.close()

    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        """If the worker dies, Dask gives the job to another."""
        try:
            future = self._client.submit(_execute_alike, installation(), step, store, job, pure=False)
            while True:
                try:
                    output: Out = future.result(timeout=_POLL_SECONDS)
                    return output
                except TimeoutError:
                    if future.status == "error":  # the job's own
                        raise
                    self._wait_for_a_worker()
        except KilledWorker:
            raise UnreachableError("one unit ended several Dask workers in a row; give them more memory") from None
        except Exception as error:
            if self._is_closed:
                raise RuntimeError("the build was stopped") from None
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise UnreachableError(f"lost the Dask cluster at {self._address}; run the command again") from error
            raise

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        if not self._client.nthreads():
            log.info(f"waiting for a worker to join the Dask cluster at {self._address}")
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise UnreachableError(
                    f"the Dask cluster at {self._address} has had no worker for {WAIT_FOR_WORKERS_SECONDS} s"
                )
            time.sleep(0.5)

    def _ask_workers(self, question: Callable[[], Any]) -> dict[str, Any]:
        answers = self._client.run(question, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError):
                raise InputError(f"the worker {worker} is refused: install this release of veritok there ({answer})")
        # One that has just died needn't stop the build.
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, Exception)}


def _execute_alike(driver: dict[str, str], step: Step[J, Out], store: Store, job: J) -> Out:
    """The checks come with every job, because a worker can join a cluster at any time."""
    check_alike(driver, installation(), f"on {node()}")
    if isinstance(store.backend, FolderBackend) and not store.backend.root.is_dir():
        raise InputError(f"the worker on {node()} can't see the store {store}: use S3, or a folder that all mount")
    if sys.version_info < (3, 12):
        _stop_profiler(get_worker())
    return execute(step, store, job)


def _stop_profiler(worker: Any) -> None:
    """Python 3.11 can deadlock if Dask samples the stacks while a job's thread starts or ends."""
    if profiler := worker.periodic_callbacks.get("profile"):
        worker.loop.add_callback(profiler.stop)


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """Dask logs a lost scheduler with a traceback, and `run` reports it anyway."""
    return record.levelno < logging.ERROR or log.isEnabledFor(logging.DEBUG)


@contextmanager
def connect(address: str, workers: int | None) -> Iterator[DaskRunner]:
    """A runner for the Dask scheduler at `address`, for as long as the block lasts."""
    logging.getLogger("distributed.client").addFilter(_is_worth_showing)
    try:
        client: Any = Client(address, timeout=retry.timeout(), set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise UnreachableError(f"no Dask scheduler answers at {address}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{address} is not a Dask scheduler's address, such as tcp://host:8786: {error}") from None
    try:
        yield DaskRunner(client, address, workers)
    finally:
        client.close()
