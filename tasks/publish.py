"""The last stage: note how an artifact was made, sign it, and move the ref."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import TYPE_CHECKING

from veritok import storage
from veritok.errors import DamagedObjectError
from veritok.storage import refs
from veritok.storage.digests import short
from veritok.storage.graph import reachable
from veritok.storage.leases import Lease
from veritok.storage.omissions import corpus_of
from veritok.storage.runs import RunRecord, add_run, read_runs, run_journal
from veritok.storage.store import Store
from veritok.tasks.download.origins import Origins
from veritok.tasks.scheduler import Scheduler, driver_step

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_THREADS = 4


def record_run(scheduler: Scheduler, digest: str, origins: Origins | None = None) -> None:
    """Add a run record, unless this run made nothing and the artifact has one that says as much."""
    store, runner, origins = scheduler.store, scheduler.runner, origins or Origins()
    record = RunRecord(
        format=3 if origins.public else 1,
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
        if not storage.signing.is_signed(store, digest, name, key):
            _rehash(store, digest)
            storage.signing.sign_artifact(store, digest, name, key)
    lease.confirm()
    moved = refs.set_ref(store, name, digest, check)
    scheduler.finish("publish", f"{name} {'is now' if moved else 'is still'} {short(digest)}")
    return moved


def _rehash(store: Store, digest: str) -> None:
    """What a build takes from the cache it doesn't read, and a signature must not vouch for damaged bytes."""
    objects = sorted({link.digest for link in reachable(store, digest)})
    with ThreadPoolExecutor(_THREADS) as pool:
        damaged = list(compress(objects, pool.map(store.set_aside_if_damaged, objects)))
    if damaged:
        raise DamagedObjectError(
            f"nothing was signed, as the object {damaged[0]} is damaged. All such objects were moved to damaged/: "
            "run the build again to make them anew",
            damaged[0],
        )
