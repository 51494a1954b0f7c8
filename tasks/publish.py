"""The last stage: note how an artifact was made, sign it, and move the ref."""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import Any

from pydantic import InstanceOf

from veritok import storage
from veritok._util.threads import map_ahead
from veritok.errors import DamagedObjectError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import Digest, short
from veritok.storage.leases import Lease
from veritok.storage.records import Record
from veritok.storage.runs import RunRecord, add_run, library_versions, read_runs, run_journal
from veritok.storage.store import Store
from veritok.tasks.download.stage import Download
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import LIBRARIES, Job, step

_THREADS = 4


def record_run(scheduler: Scheduler, digest: str, files: Sequence[Sequence[Download]] = ()) -> None:
    """Add a run record, unless this run made nothing and the artifact has one that says as much."""
    store, runner = scheduler.store, scheduler.runner
    origins, public_files = dict[str, str](), set[str]()
    for each in chain(*files):
        if each.is_public:
            public_files.add(each.file.digest)
        if each.is_public or each.file.digest not in public_files:
            origins[each.file.digest] = each.url
    record = RunRecord(
        format=3 if public_files else 1,
        libraries=library_versions(LIBRARIES),
        runner=runner.name,
        workers=runner.workers,
        seconds=round(scheduler.seconds, 3),
        origins=origins,
        public=tuple(sorted(public_files)),
    )
    if any(tally.run for tally in scheduler.tallies.values()) or not run_journal(store, digest).length():
        add_run(store, digest, record)
    # Which files are public holds for the corpus, whether it is copied alone or with any dataset that is made of it.
    if (public := record.public_inputs) and (corpus := Artifact.read(store, digest).digest_of("corpus")):
        known = (run.public_inputs for run in read_runs(store, corpus))
        if public.difference(*known):
            add_run(store, corpus, record)


class PublishJob(Job):
    """An artifact, and the ref to point at it."""

    digest: Digest
    name: str
    lease: InstanceOf[Lease]
    key: Any = None
    """The Ed25519 private key to sign with, whose library is loaded only if there is one."""
    check: Callable[[refs.RefEntry | None], None] = lambda _: None
    """Is given the ref's last entry, again after each race that is lost, and raises to refuse the move."""


class Published(Record):
    """Whether the ref moved."""

    moved: bool


def publish_artifact(scheduler: Scheduler, job: PublishJob) -> bool:
    """Returns whether the ref moved."""
    moved = scheduler.run(publish, job).moved
    scheduler.finish("publish", f"{job.name} {'is now' if moved else 'is still'} {short(job.digest)}")
    return moved


@step("publish", in_driver=1)
def publish(store: Store, job: PublishJob) -> Published:
    """Sign an artifact and point a ref at it. The ref moves last, so it never names anything that isn't signed yet."""
    if job.key:
        job.check(refs.head(store, job.name))  # what is refused the name isn't signed under it
        if not storage.signing.is_signed(store, job.digest, job.name, job.key):
            _rehash(store, job.digest)
            storage.signing.sign_artifact(store, job.digest, job.name, job.key)
    job.lease.confirm()
    return Published(moved=refs.set_ref(store, job.name, job.digest, job.check))


def _rehash(store: Store, digest: str) -> None:
    """What a build takes from the cache it doesn't read, and a signature must not vouch for damaged bytes."""
    objects = sorted({one.digest for one in Artifact.read(store, digest).objects()})
    if damaged := list(compress(objects, map_ahead(store.set_aside_if_damaged, objects, _THREADS))):
        raise DamagedObjectError(
            f"nothing was signed, as the object {damaged[0]} is damaged. All such objects were moved to damaged/: "
            "run the build again to make them anew",
            damaged[0],
        )
