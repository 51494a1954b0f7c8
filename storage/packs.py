"""Packs: a source's tiny files, stored one after another as one object.

Which files share a pack follows from their order and sizes alone. So a corpus has the same packs wherever its files
came from, a pack holds no byte of another corpus's, and a file at the end of a source changes at most the last pack.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from veritok._util.batches import batches
from veritok.configs.editions import PACKED_FILES
from veritok.errors import ForbiddenError, InputError, IntegrityError, UnsupportedError
from veritok.storage import refs
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CorpusManifest, RawFile, SourceFile, read_manifest
from veritok.storage.raw import MAX_PACK_BYTES, hash_raw
from veritok.storage.store import Store

SMALL_BYTES = 2**20
TINY_BYTES = 2**16
MIN_FILES = 16

T = TypeVar("T")


def groups(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """A source's files in order: each alone, but for small ones. The tiny files of a group may share a pack."""
    for is_small, run in groupby(items, lambda item: size_of(item) < SMALL_BYTES):
        yield from batches(run, MAX_PACK_BYTES if is_small else 0, lambda item: max(size_of(item), TINY_BYTES))


def offsets(sizes: Sequence[int], may_pack: bool) -> list[int | None]:
    """Where each file of a group starts in its pack; None for one that is an object of its own."""
    found, filled = list[int | None](), 0
    for size in sizes:
        is_tiny = may_pack and size < TINY_BYTES
        found.append(filled if is_tiny else None)
        filled += size * is_tiny
    return found if len(found) - found.count(None) >= MIN_FILES else [None] * len(sizes)


def pack_of(group: Iterable[SourceFile]) -> str | None:
    """The pack that a group's files name."""
    return next((file.pack for file in group if file.pack), None)


def is_in_place(group: Sequence[SourceFile], may_pack: bool) -> bool:
    """Whether a group's files say that they are stored as they should be. Their pack may yet hold more."""
    pack, wanted = pack_of(group), offsets([file.size for file in group], may_pack)
    return all(
        (file.pack, file.offset) == (None, 0) if offset is None else pack and (file.pack, file.offset) == (pack, offset)
        for file, offset in zip(group, wanted, strict=True)
    )


def placed(group: Sequence[SourceFile], pack: str | None) -> list[SourceFile]:
    """A group's files as a manifest lists them, given their pack if they have one."""
    return [
        file.model_copy(update={"pack": None if offset is None else pack, "offset": offset or 0})
        for file, offset in zip(group, offsets([file.size for file in group], pack is not None), strict=True)
    ]


def describe_group(contents: Sequence[bytes], may_pack: bool) -> tuple[list[SourceFile], list[bytes]]:
    """The files of a group with these contents, and the objects that hold them. Nothing is stored."""
    starts = offsets([len(data) for data in contents], may_pack)
    tiny = b"".join([data for data, start in zip(contents, starts, strict=True) if start is not None])
    files, objects, pack = list[SourceFile](), [tiny] * (0 in starts), digest_of(tiny)
    for data, start in zip(contents, starts, strict=True):
        digest, size, hashes = hash_raw([data])
        own = None if start is None else pack
        files.append(SourceFile(digest=digest, size=size, chunks=digest_of(hashes), pack=own, offset=start or 0))
        objects += () if own else (data, hashes)
    return files, objects


def object_of(file: RawFile) -> str:
    """The digest of the object that holds a file's bytes."""
    return (isinstance(file, SourceFile) and file.pack) or file.digest


def find_packed(
    store: Store, digests: Collection[str], corpora: Iterable[CorpusManifest] | None = None
) -> Iterator[SourceFile]:
    """These files, wherever the store holds one in a pack. Manifests are the index: by default, all that refs reach."""
    for corpus in (_named_corpora(store) if corpora is None else corpora) if digests else ():
        found = []
        with suppress(IntegrityError):  # what can't be read holds nothing
            found = [file for file in packed_files(corpus) if file.digest in digests]
        sizes = store.sizes(map(object_of, found))
        yield from (file for file in found if sizes[object_of(file)] is not None)


def packed_files(corpus: CorpusManifest) -> Iterator[SourceFile]:
    """Those of a corpus's files that are in packs."""
    sources = corpus.sources if corpus.edition >= PACKED_FILES else ()
    return (file for source in sources for file in source.files if file.pack)


def _named_corpora(store: Store) -> Iterator[CorpusManifest]:
    """The newest of each name first."""
    waiting, seen = list[str | None](), set[str]()
    with suppress(InputError, ForbiddenError):  # not every store can be listed
        for name in refs.names(store):
            with suppress(IntegrityError):
                waiting += [entry.target for entry in refs.history(store, name)]
    while waiting:
        if (digest := waiting.pop()) and digest not in seen:
            seen.add(digest)
            with suppress(InputError, ForbiddenError, IntegrityError, UnsupportedError):
                manifest = read_manifest(store, digest)
                waiting += [link.digest for link in manifest.links()]
                if isinstance(manifest, CorpusManifest):
                    waiting += manifest.ancestors
                    yield manifest
