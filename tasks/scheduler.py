"""Between the stages and a runner: the cache, progress, and the tally of what was run and what was reused."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar

from veritok.storage.store import Store
from veritok.tasks.progress import Progress
from veritok.tasks.step import J, Out, Step

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_SPARE_THREADS = 8
"""Threads beyond one a worker. They look jobs up in the cache, which on S3 is mostly waiting."""


@dataclass(frozen=True)
class DriverStep(Generic[P, T]):
    """A step that runs in the driver and is never cached: one that downloads, writes a manifest or moves a ref."""

    name: str
    stage: str
    run: Callable[Concatenate["Scheduler", P], T]
    retries: int

    def __call__(self, scheduler: "Scheduler", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return scheduler.runner.run_in_driver(self, scheduler, *args, **kwargs)


def driver_step(
    stage: str, *, retries: int = 2
) -> Callable[[Callable[Concatenate["Scheduler", P], T]], DriverStep[P, T]]:
    """Make a function a step that is called like any function. Under Prefect it is a task of the same name."""
    return lambda run: DriverStep(run.__name__, stage, run, retries)


class Runner(ABC):
    """Where steps run."""

    name: str
    """As a run record gives it."""
    workers: int
    """How many jobs can run at once."""
    threads: int
    """How many threads one job may use while no other is running."""

    @abstractmethod
    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        """Call `tasks.step.execute` on a worker, and wait for it. Many threads call this at once."""

    def run_in_driver(self, step: DriverStep[P, T], scheduler: "Scheduler", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return step.run(scheduler, *args, **kwargs)

    @abstractmethod
    def warm_up(self) -> None:
        """Start whatever the first job would have to wait for, and return at once."""

    @abstractmethod
    def close(self) -> None:
        """Abandon the jobs that are running, and take no more."""


@dataclass
class StageTally:
    """A stage's steps, and its time from its first step to its end. Stages overlap, so times don't add up."""

    run: int = 0
    reused: int = 0
    seconds: float = 0.0
    started: float = field(default_factory=time.perf_counter)


class Scheduler:
    """Runs the steps of one build or audit. Leaving its `with` block starts no more of them."""

    def __init__(self, store: Store, runner: Runner, progress: Progress | None = None) -> None:
        self.store = store
        self.runner = runner
        self.progress = progress or Progress()
        self.tallies: dict[str, StageTally] = {}
        self.warnings: list[str] = []
        self.is_sample = False
        """Whether the stages are given only some of the records, for a plan."""
        self._started = time.perf_counter()
        self._threads = ThreadPoolExecutor(runner.workers + _SPARE_THREADS, thread_name_prefix="veritok-job")
        self._lock = threading.Lock()
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def submit(self, step: Step[J, Out], job: J) -> Future[Out]:
        """Start a job, or raise the error of an earlier one: there is no use in going on."""
        if self._failure:
            raise self._failure
        self.expect(step.stage, job.weight)
        return self._threads.submit(copy_context().run, self._complete, step, job)

    def map(self, step: Step[J, Out], jobs: Iterable[J]) -> list[Out]:
        return self.gather([self.submit(step, job) for job in jobs])

    def run(self, step: Step[J, Out], job: J) -> Out:
        return self.submit(step, job).result()

    def gather(self, futures: list[Future[T]]) -> list[T]:
        """The results in order, or the first error as soon as there is one."""
        wait(futures, return_when=FIRST_EXCEPTION)
        if self._failure:
            raise self._failure
        return [future.result() for future in futures]

    def threads_for(self, weight: int, total: int) -> int:
        """A job's share of the cores, so that a stage of a few large jobs still keeps all of them busy."""
        return min(self.runner.threads, max(round(self.runner.workers * weight / max(total, 1) + 0.4), 1))

    def expect(self, stage: str, amount: int) -> None:
        self._tally(stage)
        self.progress.expect(stage, amount)

    def count(self, stage: str, *, run: int = 0, reused: int = 0) -> None:
        tally = self._tally(stage)
        with self._lock:
            tally.run += run
            tally.reused += reused

    def warn(self, message: str) -> None:
        """Warn of something in the data or the recipe. A rebuild that reuses the result repeats it."""
        self.warnings.append(message)
        log.warning(message)

    def finish(self, stage: str, summary: str, *, reused: bool = False) -> None:
        """End a stage. With `reused`, its whole result came from the cache."""
        self.count(stage, reused=reused)
        tally = self._tally(stage)
        tally.seconds = time.perf_counter() - tally.started
        note = "reused" if tally.reused and not tally.run else f"{tally.seconds:.1f} s"
        self.progress.finish(stage, f"{summary} ({note})")

    def cancel(self) -> None:
        """Start no more jobs. Those that are running end when the runner is closed."""
        self._failure = self._failure or RuntimeError("the build was stopped")
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _tally(self, stage: str) -> StageTally:
        with self._lock:
            return self.tallies.setdefault(stage, StageTally())

    def _complete(self, step: Step[J, Out], job: J) -> Out:
        try:
            if self._failure:
                raise self._failure
            output = step.lookup(self.store, job)
            self.count(step.stage, run=output is None, reused=output is not None)
            if output is None:
                output = self.runner.run(step, self.store, job)
        except BaseException as error:
            self._failure = self._failure or error
            raise
        self.progress.advance(step.stage, job.weight)
        return output
