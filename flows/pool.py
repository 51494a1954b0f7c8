"""Where units run: on a pool of this machine's processes, unless a Dask cluster is named."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from importlib import import_module
from typing import Any, Self

from veritok._util.memory import memory_advice
from veritok._util.workers import default_workers, new_pool, submit
from veritok.errors import InputError, UnreachableError
from veritok.storage.store import Store
from veritok.tasks.scheduler import Runner
from veritok.tasks.step import J, Out, Step, execute


@contextmanager
def open_runner(workers: int | None = None, dask: str | None = None) -> Iterator[Runner]:
    """The runner to give a `Scheduler`: the Dask cluster at the address `dask`, or else a pool on this machine.

    Anything that runs steps can use this, an audit as well as a build. It needs no Prefect server. On leaving, jobs
    that are still running are abandoned. Dask's workers must be able to open the scheduler's store by its URL.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    if not dask:
        with PoolRunner(workers) as pool:
            yield pool
        return
    try:
        from veritok.flows.dask import connect
    except ModuleNotFoundError as error:
        raise InputError(
            f"Dask is not installed: in your clone of veritok, run `pip install '.[dask]'` ({error})"
        ) from None
    with connect(dask, workers) as cluster:
        yield cluster


log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5


class PoolRunner(Runner):
    """The processes start with the first job. A single worker is this process itself."""

    name = "pool"

    def __init__(self, workers: int | None = None) -> None:
        self.workers = self.threads = workers or default_workers()
        self._lock = threading.Lock()
        self._pool: Any = None
        self._is_closed = False
        # Always the same thread, as allocators keep what each thread has freed.
        self._own_thread = ThreadPoolExecutor(1, thread_name_prefix="veritok-worker")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._own_thread.shutdown(wait=False)
        with self._lock:
            pool = self._pool
        self._discard(pool)

    def warm_up(self) -> None:
        if self.workers > 1 and self._pool is None:
            for _ in range(self.workers):
                submit(self._current(), _import_steps)

    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        if self.workers == 1:
            return self._own_thread.submit(copy_context().run, self._run_here, step, store, job).result()
        # A dead worker breaks its whole pool, so the jobs beside it are tried again too.
        for _ in range(MAX_ATTEMPTS):
            pool = self._current()
            try:
                output: Out = submit(pool, execute, step, store, job).result()
                return output
            except RuntimeError as error:
                if not isinstance(error, BrokenExecutor) and pool is self._pool:
                    raise
                if self._discard(pool):
                    log.warning("a worker process died; starting new ones")
        raise UnreachableError(
            f"a worker process died {MAX_ATTEMPTS} times during {step.name} {job.label}. If memory ran out, "
            f"{memory_advice(step.stage)}"
        )

    def _run_here(self, step: Step[J, Out], store: Store, job: J) -> Out:
        self._check_open()
        return execute(step, store, job)

    def _current(self) -> Any:
        with self._lock:
            self._check_open()
            if self._pool is None:
                self._pool = new_pool(self.workers)
            return self._pool

    def _discard(self, pool: Any) -> bool:
        """End a pool, and say whether this call was the one that did."""
        with self._lock:
            if pool is None or pool is not self._pool:
                return False
            self._pool = None
            pool.shutdown(kill_workers=True)
            return True

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the build was stopped")


def _import_steps() -> None:
    for step in "extract.steps", "curate.pack", "tokenize":
        import_module(f"veritok.tasks.{step}")
