"""Every step as a Prefect task of its own name.

A task is a coroutine in the driver, which hands its job to the pool or the cluster. That keeps Prefect's import and its
cost a task out of the workers, which needn't reach its API. Steps pass digests, so the edges of the graph are known: a
task run comes after the runs that wrote the objects that its job names.
"""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import Context, copy_context
from itertools import islice
from typing import Any

from prefect import State, Task, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.context import AsyncClientContext, TaskRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote
from prefect.utilities.urls import url_for

from veritok._util.urls import redact
from veritok._util.workers import StoppedError
from veritok.errors import ForbiddenError, UnreachableError
from veritok.flows.orchestration.artifacts import ProgressArtifacts
from veritok.flows.orchestration.server import logging_to_prefect
from veritok.tasks.progress import STAGES, Progress
from veritok.tasks.scheduler import Runner, T
from veritok.tasks.step import Call, Step, digests_in

log = logging.getLogger(__name__)

RETRY_DELAYS = [10.0, 60.0]
"""Seconds. Each request in a step has outlasted short faults already; these are for a store that was down."""

MAX_TASK_RUNS = 2000
"""Of one step. Prefect records about a hundred a second, and a crawl has over a million jobs."""

_MAX_EDGES = 16  # from one run: the steps that find duplicates each feed hundreds
_SECONDS_TO_FAIL = 5


@contextmanager
def as_task_runs(runner: Runner) -> Iterator[Runner]:
    """Inside a flow run: the same runner, which also reports to Prefect."""
    if url := url_for("flow-run", obj_id=flow_run.id):  # the temporary server has no UI
        log.info(f"Prefect flow run: {redact(url)}")
    with logging_to_prefect(), ProgressArtifacts(runner.progress) as shown, TaskRunRunner(runner, shown) as tasks:
        yield tasks


class TaskRunRunner(Runner):
    """Wraps another runner, and makes each step that it is given a task run. All share one thread and one client."""

    def __init__(self, inner: Runner, progress: Progress) -> None:
        super().__init__(f"prefect+{inner.name}", inner.workers, inner.threads, progress)
        self._inner, self.is_cluster = inner, inner.is_cluster
        self._limited_tags = set(filter(_has_limit, ("veritok", *STAGES)))
        self._tasks: dict[str, Task[..., Any]] = {}
        self._task_runs = Counter[str]()
        self._writers: dict[str, State[Any]] = {}
        self._running: set[asyncio.Task[Any]] = set()
        self._closed = asyncio.Event()
        started = Future[tuple[asyncio.AbstractEventLoop, Context]]()
        self._thread = threading.Thread(
            target=copy_context().run, args=(asyncio.run, self._serve(started)), daemon=True
        )
        self._thread.start()
        self._loop, self._context = started.result()

    @property
    def workers(self) -> int:
        return self._inner.workers

    @property
    def threads(self) -> int:
        return self._inner.threads

    @property
    def room(self) -> int:
        return self._inner.room

    def has_workers_look_up(self, step: Step[Any, Any]) -> bool:
        return not self._is_task_run(step) and self._inner.has_workers_look_up(step)  # a cached job is no task run

    def submit(self, job: Callable[[], T]) -> Future[T]:
        if not isinstance(job, Call) or not self._is_task_run(job.step):
            return self._send(job)
        if self._closed.is_set():
            raise StoppedError
        self._task_runs[job.step.name] += 1
        return self._context.copy().run(asyncio.run_coroutine_threadsafe, self._run(job), self._loop)

    def warm_up(self) -> None:
        self._inner.warm_up()

    def close(self) -> None:
        super().close()
        self._inner.close()
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()

    def _send(self, job: Callable[[], T]) -> Future[T]:
        return self._inner.submit(job)

    def _is_task_run(self, step: Step[Any, Any]) -> bool:
        """A limit on a tag holds only for task runs, so under one, every job is."""
        return self._task_runs[step.name] < MAX_TASK_RUNS or bool(self._limited_tags & {"veritok", step.stage})

    async def _serve(self, started: Future[tuple[asyncio.AbstractEventLoop, Context]]) -> None:
        """A task run that outlived its flow would show as running for ever, so they get a moment to fail."""
        try:
            async with AsyncClientContext.get_or_create():
                started.set_result((asyncio.get_running_loop(), copy_context()))
                await self._closed.wait()
                if self._running:
                    await asyncio.wait(self._running, timeout=_SECONDS_TO_FAIL)
        except Exception as error:
            if not started.done():
                started.set_exception(error)

    async def _run(self, call: Call[Any, Any]) -> Any:
        inputs = set(digests_in(call.job))
        writers = {id(state): state for digest in inputs if (state := self._writers.get(digest))}
        # Prefect neither copies nor inspects what is quoted.
        run = asyncio.create_task(self._task(call.step)(quote(call), wait_for=[*writers.values()], return_state=True))
        self._running.add(run)
        run.add_done_callback(self._running.discard)
        state = await run
        output = await state.aresult()
        edge = state.model_copy(update={"data": call.step.name})  # Prefect would walk the whole output for each edge
        written = (digest for digest in digests_in(output) if digest not in inputs)
        self._writers.update(dict.fromkeys(islice(written, _MAX_EDGES), edge))
        return output

    def _task(self, step: Step[Any, Any]) -> Any:
        if step.name not in self._tasks:
            tags = {"veritok", step.stage}

            @task(
                name=step.name,
                description=step.run.__doc__,
                tags=tags & self._limited_tags,
                task_run_name="{call}",
                retries=step.retries,
                retry_delay_seconds=RETRY_DELAYS,
                retry_condition_fn=_may_pass,
                cache_policy=NO_CACHE,  # the cache lives in the store, where a rerun on any machine finds it
                persist_result=False,
            )
            async def run(call: Call[Any, Any]) -> Any:
                _add_tags(tags)
                # A cancelled task must not cancel the future that a worker will settle.
                return await asyncio.shield(asyncio.wrap_future(self._send(call)))

            run.task_key = f"veritok.{step.name}"
            self._tasks[step.name] = run
        return self._tasks[step.name]


def _has_limit(tag: str) -> bool:
    with get_client(sync_client=True) as client:
        try:
            client.read_global_concurrency_limit_by_name(f"tag:{tag}")
        except ObjectNotFound:
            return False
    return True


def _add_tags(tags: set[str]) -> None:
    """Tag the task run that has started. The server learns of it with the run's next state.

    A run that starts with a tag first asks for a slot, though no limit exists. A server on SQLite often answers that
    with 503, as it is recording the same run, and Prefect then waits two seconds or more while the workers idle.
    """
    if context := TaskRunContext.get():
        context.task_run.tags = sorted({*context.task_run.tags, *tags})


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    """Bad data stays bad, and refused access stays refused."""
    return isinstance(state.data, UnreachableError) and not isinstance(state.data, ForbiddenError)
