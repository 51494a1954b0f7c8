"""The download stage. Files are fetched in the order in which they are needed."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import PlainValidator

from veritok._util.compact import CompactList
from veritok._util.text import format_size, plural
from veritok._util.threads import map_ahead
from veritok._util.urls import redact, scheme_of
from veritok.configs.editions import PACKED_FILES
from veritok.configs.recipe import FileSettings, Recipe, SourceSettings
from veritok.storage import packs
from veritok.storage.digests import PREFIX, digest_of
from veritok.storage.manifests import CorpusManifest, RawFile, SourceFile
from veritok.storage.raw import describe_raw
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.download import Origin, download, locate, locate_files, open_stream
from veritok.tasks.download.files import list_inputs
from veritok.tasks.download.origins import reporting_absence
from veritok.tasks.download.parents import Inheritance, locate_shards
from veritok.tasks.download.placing import TransferJob, Transferred, Transfers, unless_out_of_reach
from veritok.tasks.download.storing import find_stored, read_group, remembered
from veritok.tasks.download.transport import connections_for, is_local
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import step

_LOOKS_AT_ONCE = 32
_DRIVER_BYTES = 2**30
"""The most that a cluster's driver hashes of a source's local files, to see whether they are new."""


@dataclass(frozen=True)
class LocatedSource:
    """A source, and where its files are."""

    settings: SourceSettings
    """With `latest` made a date, and with the format `code` if its files' names tell that."""
    origins: tuple[Origin, ...]
    default_name: str
    """For when neither the recipe nor a dump names it."""
    inherited: Inheritance | None = None
    stands_for: float = 1
    """In a plan, how many of the source's files each of these stands for."""
    may_pack: bool = False

    def groups(self) -> Iterator[list[Origin]]:
        """The files as they are handed out: each alone, but for small ones that are local or in packs."""
        for _, run in groupby(self.origins, lambda origin: origin.packed is None):
            yield from packs.groups(run, _size_to_group_by)


class SideFile(NamedTuple):
    """A file of a recipe that is no source's."""

    role: Literal["evaluation", "exclusions", "filter"]
    entry: FileSettings
    origin: Origin


class Download(Record):
    """A file that has arrived in the store."""

    name: str
    url: str
    """Without credentials."""
    file: SourceFile
    is_new: bool
    is_named: bool
    is_public: bool

    @classmethod
    def of(cls, origin: Origin, file: RawFile, is_new: bool) -> Self:
        # A path may hold bytes that aren't text in this locale, and a run record is JSON.
        url = redact(origin.url).encode(errors="surrogateescape").decode(errors="backslashreplace")
        return cls(
            name=origin.name,
            url=url,
            file=file if isinstance(file, SourceFile) else SourceFile(**vars(file)),
            is_new=is_new,
            is_named=origin.is_named,
            is_public=origin.is_public,
        )

    @property
    def path(self) -> str:
        """What names its document, if it is one. A bare digest doesn't."""
        return "" if self.name == self.file.digest else self.name


@dataclass(frozen=True)
class SideFiles:
    """The files of a recipe that are no source's, in the store."""

    evaluation: list[tuple[FileSettings, Download]] = field(default_factory=list)
    exclusions: list[Download] = field(default_factory=list)
    filters: dict[tuple[str, str], Download] = field(default_factory=dict)
    """By the entry that a filter gives, and what messages call the file."""

    @classmethod
    def of(cls, located: Sequence[SideFile], downloads: Sequence[Download]) -> Self:
        pairs = list(zip(located, downloads, strict=True))
        return cls(
            [(file.entry, stored) for file, stored in pairs if file.role == "evaluation"],
            [stored for file, stored in pairs if file.role == "exclusions"],
            {(file.entry.path, stored.name): stored for file, stored in pairs if file.role == "filter"},
        )

    @property
    def all(self) -> list[Download]:
        return [*(stored for _, stored in self.evaluation), *self.filters.values(), *self.exclusions]


class _Compressed(Sequence[Download]):
    """A build holds the result of every download to its end, and as objects a million would take gigabytes."""

    def __init__(self, files: Sequence[Download]) -> None:
        self._data, self._length = zlib.compress(pickle.dumps(files), 1), len(files)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Download]:
        yield from pickle.loads(zlib.decompress(self._data))

    def __getitem__(self, index: Any) -> Any:
        return [*self][index]


class Downloaded(Transferred):
    """A job's files, in order."""

    files: Annotated[Sequence[Download], PlainValidator(_Compressed)] = ()

    @classmethod
    def of(cls, *files: Download) -> Self:
        return cls(files=files, size=sum(each.file.size for each in files))


class GroupJob(TransferJob):
    """Some small local files."""

    may_pack: bool


def locate_sources(
    recipe: Recipe, warn: Callable[[str], None], store: Store, corpora: Sequence[CorpusManifest] | None = None
) -> list[LocatedSource]:
    """List each source's files. `corpora` say what the packs of a store without refs hold."""
    sources = []
    for number, source in enumerate(recipe.source, 1):
        if source.corpus:
            inherited, origins = locate_shards(source, Path(recipe.folder), store)
            sources.append(LocatedSource(source, origins, str(source.name), inherited))
            continue
        found = locate(source, Path(recipe.folder), recipe.edition, warn)
        told = {"date": found.date or source.date, "format": "code" if found.is_code else source.format}
        default_name = source.crawl or ("data" if len(recipe.source) == 1 else f"data{number}")
        origins = _with_packs(store, found.origins, corpora)
        may_pack = recipe.edition >= PACKED_FILES and not source.limit
        sources.append(LocatedSource(source.model_copy(update=told), origins, default_name, may_pack=may_pack))
    return sources


def locate_side_files(recipe: Recipe, warn: Callable[[str], None], store: Store) -> list[SideFile]:
    """List the evaluation files, the exclusion lists and the filters' inputs."""
    folder, corpus = Path(recipe.folder), recipe.corpus
    files = [
        SideFile("evaluation", entry, origin)
        for entry in corpus.decontaminate
        for origin in locate_files([entry], folder, warn=warn)
    ]
    files += (
        SideFile("exclusions", entry, origin) for entry in corpus.exclude for origin in locate_files([entry], folder)
    )
    found = {path: list_inputs(path, folder, warn) for path in recipe.filter_files}
    names = {path: [origin.name for origin in origins] for path, origins in found.items()}
    for each in (each for source in recipe.source for each in source.filters):
        each.check_matches(names)
    files += (SideFile("filter", FileSettings(path=path), origin) for path in found for origin in found[path])
    origins = _with_packs(store, [file.origin for file in files])
    return [file._replace(origin=origin) for file, origin in zip(files, origins, strict=True)]


def download_side_files(transfers: Transfers, located: Sequence[SideFile]) -> SideFiles:
    """Get them all into the store."""
    origins = [file.origin for file in located]
    must_unpack = any(origin.packed for origin in origins)
    futures = [] if must_unpack else _if_all_held(transfers, [[origin] for origin in origins], may_pack=False)
    futures = futures or [_start_download(transfers, origin) for origin in origins]
    return SideFiles.of(located, _files_of(transfers.scheduler, futures))


def download_source(transfers: Transfers, source: LocatedSource) -> list[Future[Downloaded]]:
    """Start on each of a source's `groups`."""
    if arrivals := _if_all_held(transfers, list(source.groups()), source.may_pack):
        return arrivals
    for origins in source.groups():
        if origins[0].packed:
            arrivals.append(_arrived(held(transfers.scheduler.store, origins, source.may_pack)))
        elif len(origins) > 1:
            transfers.scheduler.expect("download", sum(origin.size or 0 for origin in origins))
            arrivals.append(transfers.start(store_files, GroupJob(origins=tuple(origins), may_pack=source.may_pack)))
        else:
            arrivals.append(_start_download(transfers, origins[0]))
    return arrivals


def _if_all_held(transfers: Transfers, groups: Sequence[Sequence[Origin]], may_pack: bool) -> list[Future[Downloaded]]:
    """So that a cluster needn't start workers only to learn that nothing is new."""
    store, origins = transfers.scheduler.store, [*chain(*groups)]
    if not transfers.scheduler.runner.is_cluster or sum(o.size or 0 for o in origins if is_local(o)) > _DRIVER_BYTES:
        return []

    def find(group: Sequence[Origin]) -> list[Download]:
        if is_local(group[0]) or group[0].packed:
            return held(store, group, may_pack)
        with reporting_absence(group[0]):
            return [Download.of(group[0], file, is_new=False)] if (file := remembered(store, group[0])) else []

    threads = min((connections_for(origin) or _LOOKS_AT_ONCE for origin in origins), default=1)
    # From the end, which is what a build that was interrupted lacks.
    found = list(takewhile(bool, map_ahead(find, reversed(groups), min(threads, _LOOKS_AT_ONCE))))
    return list(map(_arrived, reversed(found))) if len(found) == len(groups) else []


def _arrived(files: Sequence[Download]) -> Future[Downloaded]:
    (arrival := Future[Downloaded]()).set_result(Downloaded.of(*files))
    return arrival


def _start_download(transfers: Transfers, origin: Origin) -> Future[Downloaded]:
    transfers.scheduler.expect("download", origin.size or 0)
    return transfers.start(download_file, TransferJob(origins=(origin,), label=origin.name))


def are_all_held(scheduler: Scheduler, arrivals: Sequence[Sequence[Future[Downloaded]]]) -> bool:
    """Whether the store had every file already. This waits no longer than for the first that it lacked."""
    return not any(file.is_new for arrival in chain(*arrivals) for file in scheduler.result(arrival).files)


def held(store: Store, origins: Sequence[Origin], may_pack: bool) -> list[Download]:
    """What one of a source's `groups` would give, or nothing unless the store holds it all. Nothing is fetched."""
    files: Sequence[RawFile]
    if not is_local(first := origins[0]):
        with reporting_absence(first):
            files = [file for origin in origins if (file := find_stored(store, origin))]
    elif len(origins) > 1:
        files, objects = read_group(origins, may_pack)
        files = files if _has_sizes(store, {digest_of(data): len(data) for data in objects}) else []
    else:
        with open_stream(store, first) as blocks:
            raw, hashes = describe_raw(blocks)
        files = [raw] if _has_sizes(store, {raw.digest: raw.size, raw.chunks: len(hashes)}) else []
    return [Download.of(origin, file, is_new=False) for origin, file in zip(origins, files, strict=False)]


def _has_sizes(store: Store, sizes: dict[str, int]) -> bool:
    return store.sizes(sizes) == sizes


def finish_downloads(
    scheduler: Scheduler, arrivals: Sequence[Sequence[Future[Downloaded]]], side: SideFiles, is_audit: bool
) -> list[Sequence[Download]]:
    """Wait for each source's files, and end the stage. A file that the store held counts as a reused step."""
    of_sources = [_files_of(scheduler, own) for own in arrivals]
    files = new = size = 0
    for each in chain(*of_sources, side.all):
        files, new, size = files + 1, new + each.is_new, size + each.file.size
    scheduler.count("download", run=new, reused=files - new)
    # In an audit, "reused" would read as if the cache were trusted.
    note = "read from the store and rehashed" if is_audit else None
    scheduler.finish("download", f"{plural(files, 'file')}, {format_size(size)}", note=note)
    return of_sources


@step("download", retries=0, is_cached=False)  # a transfer waits and resumes by itself
def download_file(store: Store, job: TransferJob) -> Downloaded:
    """Check a source file and put it in the store."""
    [origin] = job.origins
    stored = unless_out_of_reach(job, lambda: download(store, origin, job.advance))
    return Downloaded.of(Download.of(origin, *stored)) if stored else Downloaded()


@step("download", retries=0, is_cached=False)
def store_files(store: Store, job: GroupJob) -> Downloaded:
    """Check some small local files, and put them in the store. One is too little work to be a task."""
    if not (group := unless_out_of_reach(job, lambda: read_group(job.origins, job.may_pack))):
        return Downloaded()
    files, objects = group
    job.advance(sum(file.size for file in files))
    new, pairs = store.put_all(objects), zip(job.origins, files, strict=True)
    return Downloaded.of(*(Download.of(origin, file, packs.object_of(file) in new) for origin, file in pairs))


def _files_of(scheduler: Scheduler, futures: Sequence[Future[Downloaded]]) -> Sequence[Download]:
    return CompactList(file for group in scheduler.gather(futures) for file in group.files)


def _size_to_group_by(origin: Origin) -> int:
    is_near = origin.packed or not (scheme_of(origin.url) or origin.is_listed)
    return origin.size if is_near and origin.size is not None else packs.SMALL_BYTES


def _with_packs(
    store: Store, origins: Sequence[Origin], corpora: Sequence[CorpusManifest] | None = None
) -> tuple[Origin, ...]:
    """A file that is named by its digest, and is no object of the store, may be in one of its packs."""
    sizes = store.sizes(origin.url for origin in origins if origin.url.startswith(PREFIX))
    wanted, found = {digest for digest, size in sizes.items() if size is None}, dict[str, SourceFile]()
    for file in packs.find_packed(store, wanted, corpora):
        found.setdefault(file.digest, file)
        if len(found) == len(wanted):
            break
    return tuple(replace(one, size=own.size, packed=own) if (own := found.get(one.url)) else one for one in origins)
