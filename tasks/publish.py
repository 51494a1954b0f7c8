"""The last stage: note how an artifact was made, sign it, and move the ref."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from veritok import storage
from veritok.storage import refs
from veritok.storage.digests import short
from veritok.storage.leases import Lease
from veritok.storage.omissions import corpus_of
from veritok.storage.runs import RunRecord, add_run, read_runs, run_journal
from veritok.tasks.download.origins import Origins
from veritok.tasks.scheduler import Scheduler, driver_step

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def record_run(scheduler: Scheduler, digest: str, origins: Origins | None = None) -> None:
    """Add a run record, unless this run made nothing and the artifact has one that says as much."""
    store, runner, origins = scheduler.store, scheduler.runner, origins or Origins()
    record = RunRecord(
        runner=runner.name,
        workers=runner.workers,
        seconds=round(scheduler.seconds, 3),
        origins=origins.urls,
        public=tuple(sorted(origins.public)),
    )
    if any(tally.run for tally in scheduler.tallies.values()) or not run_journal(store, digest).length():
        add_run(store, digest, record)
    # Which files are public holds for the corpus, whether it is copied alone or with any dataset that is made of it.
    if (public := record.public_inputs) and (corpus := corpus_of(store, digest)):
        known = (run.public_inputs for run in read_runs(store, corpus))
        if public.difference(*known):
            add_run(store, corpus, record)


@driver_step("publish")
def publish(
    scheduler: Scheduler,
    digest: str,
    name: str,
    lease: Lease,
    key: "Ed25519PrivateKey | None",
    check: Callable[[refs.RefEntry | None], None] = lambda _: None,
) -> bool:
    """Sign an artifact and point a ref at it. The ref moves last, so it never names anything that isn't signed yet.

    `check` is given the ref's last entry, and raises to refuse the move. Returns whether the ref moved.
    """
    store = scheduler.store
    scheduler.expect("publish", 0)
    if key:
        check(refs.head(store, name))  # what is refused the name isn't signed under it
        storage.signing.sign_artifact(store, digest, name, key)
    lease.confirm()
    moved = refs.set_ref(store, name, digest, check)
    scheduler.finish("publish", f"{name} {'is now' if moved else 'is still'} {short(digest)}")
    return moved
