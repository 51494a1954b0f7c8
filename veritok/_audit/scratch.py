"""The store that an audit works in. It holds only the auditor's own results, and the published store is only read."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePath

from veritok._util.urls import join, scheme_of, split_query
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.backends import open_backend
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.digests import hex_of
from veritok.storage.leases import Lease, shared_lease
from veritok.storage.shared_table import SharedTable
from veritok.storage.store import Store, object_key


@contextmanager
def scratch_store(
    parent: str | None,
    published: Store,
    inputs: frozenset[str],
    resumes: str | None = None,
    loans: SharedTable | None = None,
) -> Iterator[Store]:
    """A store below `parent` (a folder or an S3 URL; by default the temporary folder), deleted afterwards.

    The `inputs` of the published store appear in it too. One that `resumes` the audit of a digest stays until there is
    a verdict, unless the builder could have filled it. It also takes the `loans` of the published store to the workers.
    """
    place = parent or tempfile.gettempdir()
    if not parent or _is_within(place, published):
        resumes = None
    name = f"veritok-audit-{hex_of(resumes) if resumes else secrets.token_hex(8)}"
    if not scheme_of(place):
        Path(place, name).expanduser().mkdir(mode=0o777 if parent else 0o700, parents=True, exist_ok=True)
    upper, borrowed = open_backend(join(place, name)), SharedTable((object_key(one), 1) for one in sorted(inputs))
    own = Store(LayeredBackend(upper, published.backend, borrowed))
    is_over = not resumes
    try:
        with shared_lease(own, "an audit") if resumes else nullcontext():
            for table in filter(None, [borrowed, loans]):
                table.share(Store(upper))
            yield own
        is_over = True
    except (IntegrityError, UnsupportedError):
        is_over = True
        raise
    finally:
        if is_over and not (resumes and Lease(own, "shared").rivals()):  # another audit of it may be under way
            _delete(place, name)


def _is_within(place: str, store: Store) -> bool:
    inner, outer = (
        split_query(url)[0] if scheme_of(url) else Path(url).expanduser().resolve()
        for url in (place, store.backend.url)
    )
    return PurePath(inner).is_relative_to(outer)


def _delete(place: str, name: str) -> None:
    backend = open_backend(place)
    if isinstance(backend, FolderBackend):
        shutil.rmtree(backend.root / name, ignore_errors=True)
    for listed in list(backend.list(name)):
        backend.delete(listed.key)
