"""The pool of this machine's worker processes, on which builds, audits and `verify` run their jobs.

The processes are loky's, which, unlike the standard library's, don't run the caller's script again. They leave Ctrl-C
to their driver, and end with it.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextvars import copy_context
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

from veritok._util.process import tune_process

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_ATTEMPTS = 5

_ENVIRONMENT = {
    # Left alone, the library starts a thread for every core in every worker.
    "TOKENIZERS_PARALLELISM": "false",
    # glibc would hand each freed megabyte back to the kernel, which then clears it again for the next block.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    # Arrow then reuses that memory, and keeps no heap of its own beside it.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # loky restarts a worker that has grown by 300 MB, and warns of a leak. Training alone takes more.
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**30),
}


class StoppedError(RuntimeError):
    """What a job ends with when its pool or its scheduler was closed first."""

    def __init__(self, message: str = "the run was stopped") -> None:
        super().__init__(message)


def default_workers() -> int:
    """The cores that this process may use, given its CPU affinity and a container's limit."""
    import loky

    return int(loky.cpu_count())


class Pool:
    """The processes start with the first job. A single worker is a thread of this process."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or default_workers()
        self._lock = threading.Lock()
        self._processes: Any = None
        self._is_closed = False
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="veritok-worker")
        """The single worker, or else what hands out the jobs and their results. On loky's own thread, a caller's
        callback could neither end the processes nor raise: the traceback would keep their semaphores alive."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """The job must pickle, and be safe to run twice: a dead worker breaks all the jobs in hand, and they run again.

        The future has a `BrokenExecutor` if that happened `MAX_ATTEMPTS` times.
        """
        result = Future[T]()
        self._queue(job, result, MAX_ATTEMPTS)
        return result

    def close(self) -> None:
        """Abandon the jobs that are running, and take no more."""
        self._is_closed = True
        with self._lock:
            self._end_processes()
        self._thread.shutdown(wait=False)

    def _queue(self, job: Callable[[], T], result: Future[T], attempts: int, broken: Any = None) -> None:
        try:
            self._thread.submit(copy_context().run, self._attempt, job, result, attempts, broken)
        except RuntimeError:
            result.set_exception(StoppedError())

    def _attempt(self, job: Callable[[], T], result: Future[T], attempts: int, broken: Any) -> None:
        processes = None

        def settle(error: BaseException | None, output: Any = None) -> None:
            if error is None:
                result.set_result(output)
            elif isinstance(error, BrokenExecutor) and attempts > 1:
                self._queue(job, result, attempts - 1, processes)
            else:
                result.set_exception(StoppedError() if self._is_closed else error)

        def collect(sent: Future[T]) -> None:
            settle(error := sent.exception(), None if error else sent.result())

        try:
            with self._lock:
                if self._is_closed:
                    raise StoppedError
                if self.workers > 1:
                    processes = self._processes_other_than(broken)
                    _send(processes, job).add_done_callback(lambda sent: self._thread.submit(collect, sent))
                    return
            settle(None, job())
        except BaseException as error:
            settle(error)

    def _processes_other_than(self, broken: Any) -> Any:
        import loky

        if broken is not None and broken is self._processes:
            log.warning("a worker process died; starting new ones")
            self._end_processes()
        if self._processes is None:
            self._processes = loky.ProcessPoolExecutor(
                self.workers, initializer=_follow, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
        return self._processes

    def _end_processes(self) -> None:
        processes, self._processes = self._processes, None
        if processes is not None:
            processes.shutdown(kill_workers=True)


def _send(processes: Any, job: Callable[[], T]) -> Future[T]:
    """This may start workers. They inherit the blocked Ctrl-C, which would kill them noisily as they import."""
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        sent: Future[T] = processes.submit(job)
        return sent
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(driver: int) -> None:
    """End this worker when its driver is gone, however it went. Ctrl-C reaches all, and is the driver's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_process()

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
