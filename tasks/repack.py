"""Putting a source's tiny files into the packs that its manifest will name.

Local files are stored so from the start. Others arrive one by one, or lie in the packs of another corpus.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from veritok._util.compact import CompactList
from veritok.storage import packs
from veritok.storage.digests import Digest, digest_of
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import RawReader
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step


class RepackJob(Job):
    """One of a source's groups of files, as they are stored now."""

    files: tuple[SourceFile, ...]
    may_pack: bool


class Repacked(Record):
    """The objects that hold a group's files."""

    pack: Digest | None
    objects: tuple[Digest, ...]


@step("curate")
def repack_files(store: Store, job: RepackJob) -> Repacked:
    """Store a group of small files as their corpus has them."""
    files, objects = packs.describe_group([RawReader(store, file).read() for file in job.files], job.may_pack)
    store.put_all(objects)
    return Repacked(pack=packs.pack_of(files), objects=tuple(map(digest_of, objects)))


def repacked(scheduler: Scheduler, source: ExtractedSource, may_pack: bool) -> ExtractedSource:
    """The source with each of its files where the manifest must have it."""
    astray = _astray(scheduler.store, source, may_pack)
    if not astray:
        return source
    jobs = (RepackJob(files=tuple(own), may_pack=may_pack) for n, own in enumerate(_groups(source)) if n in astray)
    done = scheduler.stream(repack_files, jobs)
    groups = (packs.placed(own, next(done).pack) if n in astray else own for n, own in enumerate(_groups(source)))
    pairs = zip(source.files, chain.from_iterable(groups), strict=True)
    return replace(source, files=CompactList(file.model_copy(update={"stored": stored}) for file, stored in pairs))


def _astray(store: Store, source: ExtractedSource, may_pack: bool) -> set[int]:
    """The numbers of the groups to store again. Another corpus's pack may start with the same files, and go on."""
    astray, filled = set[int](), dict[int, tuple[str, int]]()
    for number, group in enumerate(_groups(source)):
        if not packs.is_in_place(group, may_pack):
            astray.add(number)
        elif pack := packs.pack_of(group):
            filled[number] = pack, sum(file.size for file in group if file.pack)
    sizes = store.sizes(pack for pack, _ in filled.values())
    return astray | {number for number, (pack, size) in filled.items() if sizes[pack] != size}


def _groups(source: ExtractedSource) -> Iterator[list[SourceFile]]:
    return packs.groups((file.stored for file in source.files), lambda file: file.size)
