"""Between the stages and a runner: the cache, progress, and the tally of what was run and what was reused."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar

from veritok._util.compact import CompactList
from veritok._util.memory import memory_advice
from veritok._util.workers import MAX_ATTEMPTS, StoppedError
from veritok.errors import DamagedObjectError, IntegrityError, MissingObjectError, UnreachableError
from veritok.storage.store import Store
from veritok.tasks.progress import Progress
from veritok.tasks.step import Call, J, Lane, Out, Reused, Step

log = logging.getLogger(__name__)

T = TypeVar("T")

_SPARE_JOBS = 8
"""Jobs in hand beyond one a worker, so that none waits for a look-up in the cache, which on S3 is a round trip."""
_DRIVER_THREADS = 32
"""For those look-ups, and for the steps that run in the driver."""
_JOBS_AHEAD = 4096
_WATCH_SECONDS = 0.25


class Runner(ABC):
    """Where jobs run, and who is told how far they have come. Leaving its `with` block closes it."""

    is_cluster = False
    """Whether its workers may be on other machines."""

    def __init__(self, name: str, workers: int, threads: int, progress: Progress) -> None:
        self.name = name
        """As a run record gives it."""
        self._workers = workers
        self._threads = threads
        self.progress = progress
        self._driver = ThreadPoolExecutor(_DRIVER_THREADS, thread_name_prefix="veritok-driver")

    @property
    def workers(self) -> int:
        """How many jobs can run at once. On a cluster that changes, and is 1 while there is no worker."""
        return self._workers

    @property
    def threads(self) -> int:
        """How many threads one job may use while no other is running."""
        return self._threads

    @property
    def room(self) -> int:
        """How many jobs to hand it at once. The scheduler asks again and again, so this must not wait for anything."""
        return self.workers + _SPARE_JOBS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def has_workers_look_up(self, step: Step[Any, Any]) -> bool:
        """Whether a job goes to a worker even if it is cached. One driver can't make a cluster's round trips."""
        return self.is_cluster

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Start a job, and return at once. No thread of the driver waits for a worker."""
        is_in_driver = isinstance(job, Call) and job.lane.in_driver
        return self.in_driver(job) if is_in_driver else self._send(job)

    def in_driver(self, job: Callable[[], T]) -> Future[T]:
        """Start a job on a thread of this process."""
        try:
            return self._driver.submit(copy_context().run, job)
        except RuntimeError:
            raise StoppedError from None

    def warm_up(self) -> None:  # noqa: B027 (a cluster's workers are running already)
        """Start whatever the first job would have to wait for, and return at once."""

    def close(self) -> None:
        """Abandon the jobs that are running, and take no more."""
        self._driver.shutdown(wait=False)

    @abstractmethod
    def _send(self, job: Callable[[], T]) -> Future[T]:
        """Start a job on a worker."""


@dataclass
class StageTally:
    """A stage's steps, and its time from its first step to its end. Stages overlap, so times don't add up."""

    run: int = 0
    reused: int = 0
    seconds: float = 0.0
    started: float = field(default_factory=time.perf_counter)


@dataclass
class _Queue:
    """A runner is given only a few jobs ahead, as a dead worker or an error would otherwise touch them all."""

    limit: int | None
    under_way: int = 0
    waiting: deque[tuple[Call[Any, Any], Future[Any]]] = field(default_factory=deque)


class Scheduler:
    """Runs the steps of one build or audit. After the first that fails, it starts no more."""

    def __init__(self, store: Store, runner: Runner, *, logs_warnings: bool = True) -> None:
        self.store = store
        self.runner = runner
        self.tallies: dict[str, StageTally] = {}
        self.warnings: list[str] = []
        self.is_sample = False
        """Whether the stages are given only some of the records, for a plan."""
        self._logs_warnings = logs_warnings
        self._started = time.perf_counter()
        self._lock = threading.Lock()
        self._queues: dict[Lane, _Queue] = {}
        self._is_watching = False
        self._context = copy_context()
        self._failure: BaseException | None = None
        self._failed = Future[Any]()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def submit(self, step: Step[J, Out], job: J) -> Future[Out]:
        """Start a job, or raise the error of an earlier one: there is no use in going on."""
        self.expect(step.stage, job.weight)
        call, future = Call(step, self.store, job), Future[Out]()
        with self._lock:
            if self._failure:
                raise self._failure
            queue = self._queues.setdefault(call.lane, _Queue(call.lane.limit))
            queue.waiting.append((call, future))
            if self.runner.is_cluster and not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="veritok-scheduler", daemon=True).start()
        self._admit(queue)
        return future

    @property
    def jobs_ahead(self) -> int:
        """How many jobs a stage should submit before it takes in their results, as each takes some kilobytes."""
        return _JOBS_AHEAD + 4 * self.runner.workers

    def stream(self, step: Step[J, Out], jobs: Iterable[J]) -> Iterator[Out]:
        """Start some jobs now, and the rest as the results are taken, which come in order."""
        remaining = iter(jobs)

        def start() -> deque[Future[Out]]:
            """The heaviest jobs start first, so that the workers finish together."""
            heaviest_first = sorted(enumerate(islice(remaining, self.jobs_ahead)), key=lambda pair: -pair[1].weight)
            futures = {number: self.submit(step, job) for number, job in heaviest_first}
            return deque(futures[number] for number in range(len(futures)))

        def results(due: deque[Future[Out]]) -> Iterator[Out]:
            while due:
                following = start()
                while due:
                    yield self.result(due.popleft())
                due = following

        return results(start())

    def map(self, step: Step[J, Out], jobs: Iterable[J]) -> Sequence[Out]:
        return CompactList(self.stream(step, jobs))

    def run(self, step: Step[J, Out], job: J) -> Out:
        return self.result(self.submit(step, job))

    def gather(self, futures: Iterable[Future[T]]) -> list[T]:
        return [self.result(future) for future in futures]

    def result(self, future: Future[T]) -> T:
        self.wait_for_any([future])
        return future.result()

    def wait_for_any(self, futures: Sequence[Future[Any]]) -> None:
        """Wait until one of these jobs has ended, and raise the first error of any job as soon as there is one."""
        if not any(future.done() for future in futures):
            wait([*futures, self._failed], return_when=FIRST_COMPLETED)
        if self._failure:
            raise self._failure

    def threads_for(self, weight: int, total: int) -> int:
        """A job's share of the cores, so that a stage of a few large jobs still keeps all of them busy."""
        return min(self.runner.threads, max(round(self.runner.workers * weight / max(total, 1) + 0.4), 1))

    def expect(self, stage: str, amount: int) -> None:
        self._tally(stage)
        self.runner.progress.expect(stage, amount)

    def advance(self, stage: str, amount: int) -> None:
        """For a job in the driver to call as it goes. That is the only way to stop one in a long transfer."""
        if self._failure:
            raise StoppedError
        self.runner.progress.advance(stage, amount)

    def count(self, stage: str, *, run: int = 0, reused: int = 0) -> None:
        tally = self._tally(stage)
        with self._lock:
            tally.run += run
            tally.reused += reused

    def warn(self, message: str) -> None:
        """Warn of something in the data or the recipe. A rebuild that reuses the result repeats it."""
        self.warnings.append(message)
        if self._logs_warnings:
            log.warning(message)

    def finish(self, stage: str, summary: str, *, reused: bool = False, note: str | None = None) -> None:
        """End a stage. With `reused`, its whole result came from the cache. A `note` takes the place of its time."""
        self.count(stage, reused=reused)
        tally = self._tally(stage)
        tally.seconds = time.perf_counter() - tally.started
        note = note or ("reused" if tally.reused and not tally.run else f"{tally.seconds:.1f} s")
        self.runner.progress.finish(stage, f"{summary} ({note})")

    def cancel(self, error: BaseException) -> None:
        """Start no more jobs. Those that are running end when the runner is closed."""
        with self._lock:
            if not self._failure:
                self._failure = error
                self._failed.set_result(None)
            abandoned = [queue.waiting.popleft() for queue in self._queues.values() for _ in range(len(queue.waiting))]
        for _, future in abandoned:
            future.set_exception(self._failure)

    def _tally(self, stage: str) -> StageTally:
        with self._lock:
            return self.tallies.setdefault(stage, StageTally())

    def _watch(self) -> None:
        """Workers that join a cluster get jobs now, and not only when another job ends."""
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if not (queues := [queue for queue in self._queues.values() if queue.waiting]):
                    self._is_watching = False
                    return
            for queue in queues:
                self._admit(queue)

    def _admit(self, queue: _Queue, freed: int = 0) -> None:
        with self._lock:
            room = (queue.limit or self.runner.room) - queue.under_way + freed
            admitted = [queue.waiting.popleft() for _ in range(min(len(queue.waiting), room))]
            queue.under_way += len(admitted) - freed
        for call, future in admitted:
            future.add_done_callback(lambda _: self._admit(queue, freed=1))
            try:
                self._context.copy().run(self.runner.in_driver, partial(self._start, call, future))
            except StoppedError as error:
                self._fail(future, error)

    def _start(self, call: Call[J, Out], future: Future[Out]) -> None:
        try:
            if self._failure:
                raise self._failure
            output = None
            if call.step.is_cached and self.runner.has_workers_look_up(call.step):
                call = replace(call, looks_up=True)
            elif call.step.is_cached:
                output = call.step.lookup(self.store, call.job)
                self.count(call.step.stage, run=output is None, reused=output is not None)
            if output is None:
                self.runner.submit(call).add_done_callback(partial(self._settle, call, future))
            else:
                self._succeed(call, future, output)
        except BaseException as error:
            self._fail(future, error)

    def _settle(self, call: Call[J, Out], future: Future[Out], ran: Future[Out | Reused[Out]]) -> None:
        try:
            is_reused = isinstance(output := ran.result(), Reused)
            if call.looks_up:
                self.count(call.step.stage, run=not is_reused, reused=is_reused)
            self._succeed(call, future, output.output if isinstance(output, Reused) else output)
        except BrokenExecutor:
            died = f"a worker process died {MAX_ATTEMPTS} times during {call}"
            self._fail(future, UnreachableError(f"{died}. If memory ran out, {memory_advice(call.step.stage)}"))
        except BaseException as error:
            self._fail(future, error)

    def _succeed(self, call: Call[J, Out], future: Future[Out], output: Out) -> None:
        self.runner.progress.advance(call.step.stage, call.job.weight)
        future.set_result(output)

    def _fail(self, future: Future[Any], error: BaseException) -> None:
        self.cancel(error)
        future.set_exception(self._failure)


class Healing:
    """Gives a scheduler for each attempt at some stages, and swallows an error that another attempt can mend.

    A damaged object is set aside, which makes the step that wrote it a miss. So: `while True: with healing as ...`.
    """

    def __init__(self, store: Store, runner: Runner) -> None:
        self._store, self._runner = store, runner
        self._faults: dict[str, IntegrityError] = {}

    def __enter__(self) -> Scheduler:
        self._scheduler = Scheduler(self._store, self._runner)
        return self._scheduler

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if error:
            self._scheduler.cancel(StoppedError())
        if not isinstance(error, DamagedObjectError | MissingObjectError) or not error.digest:
            return False
        if error.digest in self._faults:
            raise self._faults[error.digest] from None
        self._faults[error.digest] = error
        if self._store.set_aside_if_damaged(error.digest):
            log.warning(f"{error}; it was moved to damaged/, and is made again if that is possible")
        return True
