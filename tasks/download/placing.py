"""Where a transfer runs, and how many run at once.

A cluster's workers do them, in a lane for each host, and the driver only those that the workers can't. Without a
cluster they run on the driver's threads, which leaves the cores to extraction.
"""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import TypeVar

from pydantic import InstanceOf

from veritok._util.retry import TransientError
from veritok.errors import ForbiddenError, InputError, VeritokError
from veritok.storage.digests import PREFIX
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.download.origins import Origin, reporting_absence
from veritok.tasks.download.transport import (
    WIKIMEDIA_CONNECTIONS,
    as_path,
    connections_for,
    host_of,
    is_local,
    read_blocks,
    size_at,
)
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, Lane, Step, step

log = logging.getLogger(__name__)

DRIVER_CONNECTIONS = 8
"""To all hosts together, so that the driver keeps threads for its other work."""


class TransferJob(Job):
    """A job that reads source files where they are. Its step does the work through `unless_out_of_reach`."""

    origins: tuple[InstanceOf[Origin], ...]
    on_bytes: Callable[[int], None] | None = None
    """Only in the driver."""
    identities: tuple[int | None, ...] = ()
    """Of local files, as the driver sees them: 0 for one that it doesn't."""

    @property
    def lane(self) -> Lane:
        origin = self.origins[0]
        if self.on_bytes is None:
            limit = connections_for(origin)
            return Lane(host_of(origin.url) if limit else "download", limit)
        if len(self.origins) > 1:  # for small files, several threads would only take turns, at a cost
            return Lane("download", 1, in_driver=True)
        limit = WIKIMEDIA_CONNECTIONS if is_local(origin) else connections_for(origin) or DRIVER_CONNECTIONS
        return Lane("download", min(limit, DRIVER_CONNECTIONS), in_driver=True)

    def advance(self, amount: int) -> None:
        if self.on_bytes:
            self.on_bytes(amount)


class Transferred(Record):
    """The output of such a job."""

    size: int | None = None
    """The bytes that it stored or found stored. None if the worker can't read the files."""


R = TypeVar("R")
T = TypeVar("T", bound=TransferJob)
Done = TypeVar("Done", bound=Transferred)


class Transfers:
    """Starts the transfers of one build."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._is_reached: dict[str, bool] = {}

    def start(self, transfer: Step[T, Done], job: T) -> Future[Done]:
        scheduler, result = self.scheduler, Future[Done]()
        if not (scheduler.runner.is_cluster and self._workers_reach(job.origins[0])):
            return scheduler.submit(transfer, self._in_driver(job))

        def settle(is_from_worker: bool, done: Future[Done]) -> None:
            try:
                if (size := done.result().size) is None:
                    scheduler.submit(transfer, self._in_driver(job)).add_done_callback(partial(settle, False))
                else:
                    scheduler.runner.progress.advance("download", size * is_from_worker)
                    result.set_result(done.result())
            except BaseException as error:
                result.set_exception(error)

        for_worker = job.model_copy(update={"identities": tuple(map(_identity, job.origins))})
        scheduler.submit(transfer, for_worker).add_done_callback(partial(settle, True))
        return result

    def _in_driver(self, job: T) -> T:
        return job.model_copy(update={"on_bytes": partial(self.scheduler.advance, "download")})

    def _workers_reach(self, origin: Origin) -> bool:
        """Many clusters have no way out. To learn that again for each file would take minutes each time."""
        if is_local(origin) or origin.url.startswith(PREFIX):
            return True
        if (host := host_of(origin.url)) not in self._is_reached:
            job = TransferJob(origins=(origin,), label=host)
            jobs = job, self._in_driver(job), job  # the last, as the host may only have been down for a moment
            answers = (self.scheduler.run(reach_host, each).size is not None for each in jobs)
            self._is_reached[host] = next(answers) or not next(answers) or next(answers)
            if not self._is_reached[host]:
                log.warning(f"the workers can't connect to {host}, so its files come through this machine")
        return self._is_reached[host]


@step("download", retries=0, is_cached=False)
def reach_host(store: Store, job: TransferJob) -> Transferred:
    """Find out whether this machine can connect to a file's host. Any answer will do."""
    try:
        with reporting_absence(job.origins[0]):
            size_at(job.origins[0])
    except VeritokError as error:
        return Transferred(size=None if _never_reached(error) else 0)
    return Transferred(size=0)


def unless_out_of_reach(job: TransferJob, work: Callable[[], R]) -> R | None:
    """What `work` gives, or None on a worker that doesn't see the driver's files, or lacks its rights to them."""
    if job.on_bytes:
        return work()
    if 0 in job.identities or job.identities != tuple(map(_identity, job.origins)):
        return None
    try:
        return work()
    except VeritokError as error:
        # The store's failures and the data's look the same, and the driver would meet them too.
        if _may_be_the_workers(error) and not all(map(_can_read, job.origins)):
            return None
        raise


def _identity(origin: Origin) -> int | None:
    """A copy, even one that keeps its dates, has another inode and ctime. A device's number varies with the mount."""
    if not is_local(origin) and "::" in origin.url and as_path(origin.url.rpartition("::")[2]):
        return 0  # inside a local archive
    try:
        found = os.stat(str(as_path(origin.url))) if is_local(origin) else None
    except OSError:
        return 0
    return found and hash((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


def _can_read(origin: Origin) -> bool:
    try:
        if not origin.url.startswith(PREFIX):
            with reporting_absence(origin), closing(read_blocks(origin)) as blocks:
                next(blocks, None)
    except VeritokError:
        return False
    return True


def _may_be_the_workers(error: VeritokError) -> bool:
    return isinstance(error, ForbiddenError | InputError) or _never_reached(error)


def _never_reached(error: VeritokError) -> bool:
    return isinstance(error.__cause__, TransientError) and not error.__cause__.reached
