"""Where units run: on a pool of this machine's processes, unless a Dask cluster is named."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Self

from veritok._util.memory import memory_advice
from veritok._util.workers import MAX_ATTEMPTS, Pool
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


class PoolRunner(Runner):
    """Runs each job on this machine's pool."""

    name = "pool"

    def __init__(self, workers: int | None = None) -> None:
        self._pool = Pool(workers)
        self.workers = self.threads = self._pool.workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def warm_up(self) -> None:
        for _ in range(self.workers if self.workers > 1 else 0):
            self._pool.submit(_import_steps)

    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        try:
            return self._pool.submit(partial(execute, step, store, job)).result()
        except BrokenExecutor:
            raise UnreachableError(
                f"a worker process died {MAX_ATTEMPTS} times during {step.name} {job.label}. If memory ran out, "
                f"{memory_advice(step.stage)}"
            ) from None


def _import_steps() -> None:
    for step in "extract.steps", "curate.pack", "tokenize":
        import_module(f"veritok.tasks.{step}")
