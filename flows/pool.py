"""The runner for one machine: a pool of worker processes."""

import os
import threading
import time
from typing import Any, Self

from veritok.storage.store import Store
from veritok.tasks.step import J, Out, Step, execute


def default_workers() -> int:
    """The cores that this process may use, given its CPU affinity and a container's limit."""
    import loky

    return int(loky.cpu_count())


class PoolRunner:
    """The processes start with the first job. A single worker is this process itself.

    The pool is loky's, whose workers, unlike the standard library's, don't run the caller's script again.
    """

    def __init__(self, workers: int | None = None) -> None:
        self.workers = self.threads = workers or default_workers()
        self._lock = threading.Lock()
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        with self._lock:
            if self.workers == 1:
                return execute(step, store, job)
            if self._pool is None:
                import loky

                self._pool = loky.ProcessPoolExecutor(self.workers, initializer=_follow, initargs=(os.getpid(),))
        output: Out = self._pool.submit(execute, step, store, job).result()
        return output


def _follow(driver: int) -> None:
    """End this worker when its driver is gone, however it went."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
