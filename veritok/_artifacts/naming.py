"""Moving refs by hand."""

from dataclasses import dataclass

from veritok.errors import MissingObjectError
from veritok.storage import refs
from veritok.storage.backends import FullError
from veritok.storage.checkpoints import CheckpointManifest, TrainingHistory, read_artifact
from veritok.storage.gc import make_room
from veritok.storage.graph import reachable
from veritok.storage.leases import shared_lease
from veritok.storage.omissions import lacking_parts
from veritok.storage.store import Store, StoreLike


@dataclass(frozen=True)
class RefMove:
    """What a name points at now, and what it did before."""

    name: str
    target: str | None
    previous: str | None
    moved: bool


def set_ref(name: str, ref: str, store: StoreLike = None) -> RefMove:
    """Point `name` at what `ref` names, such as `simplewiki@3` to roll back. The store must hold all of it."""
    opened = Store.open(store)
    refs.check_name(name)
    digest = refs.find(opened, ref)
    with shared_lease(opened, f"ref set {name}") as lease:
        if not _is_whole(opened, digest):
            raise MissingObjectError(
                f"{name} was not moved: {opened} doesn't hold all of {ref}. `veritok gc` may have freed it; "
                f"`veritok verify {ref}` names what is missing"
            )
        lease.confirm()
        return _move(opened, name, digest)


def remove_ref(name: str, store: StoreLike = None) -> RefMove:
    """Drop a name. Its history stays, and so does its data until the next `gc`."""
    opened = Store.open(store)
    if refs.head(opened, name) is None:
        raise refs.unknown_name(opened, name)
    try:
        return _move(opened, name, None)
    except FullError:
        make_room(opened, name)
        return _move(opened, name, None)


def _is_whole(store: Store, digest: str) -> bool:
    try:
        if isinstance(read_artifact(store, digest), CheckpointManifest):
            return all(_is_whole(store, dataset) for dataset in TrainingHistory(store, digest).datasets)
        lacking = lacking_parts(store, digest)
        return store.has_all(link.digest for link in reachable(store, digest) if link.part not in lacking)
    except MissingObjectError:
        return False


def _move(store: Store, name: str, target: str | None) -> RefMove:
    succeeded: list[refs.RefEntry | None] = []
    if not refs.set_ref(store, name, target, succeeded.append):
        return RefMove(name, target, target, moved=False)
    return RefMove(name, target, succeeded[-1].target if succeeded[-1] else None, moved=True)
