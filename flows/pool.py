"""The runner for this machine's cores."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module

from veritok._util.workers import Pool
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner, T


class PoolRunner(Runner):
    """Runs each job on a pool of processes. A single worker is this process itself."""

    def __init__(self, workers: int | None, progress: Progress) -> None:
        self._pool = Pool(workers)
        self._is_cold = self._pool.workers > 1
        super().__init__("pool", self._pool.workers, self._pool.workers, progress)

    def warm_up(self) -> None:
        for _ in range(self.workers * self._is_cold):
            self._pool.submit(_import_steps)
        self._is_cold = False

    def close(self) -> None:
        super().close()
        self._pool.close()

    def _send(self, job: Callable[[], T]) -> Future[T]:
        return self._pool.submit(job)


def _import_steps() -> None:
    for step in "extract.steps", "curate.pack", "tokenize":
        import_module(f"veritok.tasks.{step}")
    if "pandas" not in sys.modules:
        # pyarrow imports pandas wherever it is installed. No step needs it, and it would double a worker's start.
        sys.modules["pandas"] = None  # type: ignore[assignment]
        with suppress(AttributeError):  # at its first array, pyarrow may take that for the module, and then gives up
            import_module("pyarrow").array([])
    gc.freeze()  # loky collects after a worker's first job, and would go through all that was imported
