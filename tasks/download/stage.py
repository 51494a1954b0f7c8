"""The download stage. Only the driver downloads, a few files at a time, in the order in which they are needed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Self

from veritok._util.batches import batches
from veritok._util.urls import redact, scheme_of
from veritok.configs.recipe import FileSettings, Recipe, SourceSettings
from veritok.errors import InputError
from veritok.storage.manifests import RawFile, SourceFile
from veritok.tasks import download
from veritok.tasks.download import Located, Origin
from veritok.tasks.download.origins import Origins
from veritok.tasks.download.storing import MAX_CONNECTIONS, OnBytes, store_small
from veritok.tasks.scheduler import Scheduler, driver_step

if TYPE_CHECKING:
    from veritok._formats.base import FileType

_SMALL_BYTES = 2**20
_GROUP_BYTES, _GROUP_FILES = 2**23, 128
_STOPPED = "the build was stopped"


@dataclass(frozen=True)
class Download:
    """A file that has arrived in the store."""

    name: str
    url: str
    """Without credentials."""
    file: SourceFile
    is_named: bool = False
    is_public: bool = False
    entry: FileSettings | None = None
    """For an evaluation file, the recipe's entry that it came from."""
    file_type: "FileType | None" = None
    """For a plan's sample, what it is: its bytes don't tell."""

    @property
    def path(self) -> str:
        """What names its document, if it is one. A bare digest doesn't."""
        return "" if self.name == self.file.digest else self.name


@driver_step("download", retries=0)  # a transfer waits and resumes by itself
def download_file(scheduler: Scheduler, origin: Origin, on_bytes: OnBytes) -> tuple[RawFile, bool]:
    """Check a source file and put it in the store."""
    return download.download(scheduler.store, origin, on_bytes)


@driver_step("download", retries=0)
def store_files(scheduler: Scheduler, origins: list[Origin], on_bytes: OnBytes) -> list[tuple[RawFile, bool]]:
    """Check some small files of this machine, and put them in the store. One is too little work to be a task."""
    return store_small(scheduler.store, origins, on_bytes)


class Downloads:
    """All the files of a recipe, on their way into the store for as long as the `with` block lasts."""

    def __init__(self, scheduler: Scheduler, recipe: Recipe, located: Sequence[Located] = ()) -> None:
        """`located` are the sources' files, if they have been looked up already."""
        self._scheduler = scheduler
        self._located = located
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, thread_name_prefix="veritok-download")
        self._disk_thread = ThreadPoolExecutor(1, thread_name_prefix="veritok-store")
        """For groups of small files. Several threads would only take turns, at a cost."""
        self._is_cancelled = False
        self.recipe = recipe
        self.are_at_hand = True
        """Whether waiting for all of them costs no network transfer."""
        self.sources: list[tuple[SourceSettings, list[Future[Download]]]] = []
        """Each source, with `latest` made a date, and with the format `code` if its files' names tell that."""
        self.evaluation: list[Future[Download]] = []
        self.code: dict[str, Future[Download]] = {}
        """By the `file` that a filter gives."""
        self.exclusions: list[Future[Download]] = []

    def __enter__(self) -> Self:
        try:
            self._start_all()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._is_cancelled = True
        for threads in self._threads, self._disk_thread:
            threads.shutdown(wait=False, cancel_futures=True)

    def _start_all(self) -> None:
        recipe, folder = self.recipe, Path(self.recipe.folder)
        self._scheduler.expect("download", 0)
        located = self._located or [
            download.locate(source, folder, recipe.edition, self._scheduler.warn) for source in recipe.source
        ]
        self.evaluation = [
            self._start(origin, entry)
            for entry in recipe.corpus.decontaminate
            for origin in download.locate_files([entry], folder, warn=self._scheduler.warn)
        ]
        self.exclusions = list(map(self._start, download.locate_files(recipe.corpus.exclude, folder)))
        for file in recipe.filter_files:
            origin, *others = download.locate_files([FileSettings(path=file)], folder)
            if others:
                raise InputError(f"a filter's input is one file, and {redact(file)} matches {len(others) + 1}")
            self.code[file] = self._start(origin)
        for source, found in zip(recipe.source, located, strict=True):
            told = source.model_copy(
                update={"date": found.date or source.date, "format": "code" if found.is_code else source.format}
            )
            self.sources.append((told, self._start_source(told, found.origins)))

    def _start_source(self, source: SourceSettings, origins: tuple[Origin, ...]) -> list[Future[Download]]:
        return self._read_prefixes(source, origins) if source.limit else list(self._start_each(origins))

    @property
    def others(self) -> list[Future[Download]]:
        """The files that are no source's."""
        return [*self.evaluation, *self.code.values(), *self.exclusions]

    def results(self) -> list[Download]:
        futures = [future for _, futures in self.sources for future in futures]
        return self._scheduler.gather([*futures, *self.others])

    def origins(self) -> Origins:
        files = self.results()
        urls = {each.file.digest: each.url for each in sorted(files, key=lambda each: each.is_public)}
        return Origins(urls, frozenset(each.file.digest for each in files if each.is_public))

    def _start(self, origin: Origin, entry: FileSettings | None = None) -> Future[Download]:
        self.are_at_hand &= download.is_at_hand(self._scheduler.store, origin)
        self._scheduler.expect("download", origin.size or 0)
        return self._threads.submit(copy_context().run, self._download, origin, entry)

    def _start_each(self, origins: tuple[Origin, ...]) -> Iterator[Future[Download]]:
        for is_small, run in groupby(origins, _is_small):
            for group in batches(run, _GROUP_BYTES if is_small else 0, _share_of_a_group):
                yield from self._start_group(group) if len(group) > 1 else map(self._start, group)

    def _start_group(self, origins: list[Origin]) -> list[Future[Download]]:
        futures = [Future[Download]() for _ in origins]

        def hand_out(stored: Future[list[tuple[RawFile, bool]]]) -> None:
            error = RuntimeError(_STOPPED) if stored.cancelled() else stored.exception()
            for number, future in enumerate(futures):
                if error:
                    future.set_exception(error)
                else:
                    raw, is_new = stored.result()[number]
                    future.set_result(self._done(origins[number], SourceFile(**dict(raw)), is_new))

        self._scheduler.expect("download", sum(origin.size or 0 for origin in origins))
        store_all = partial(store_files, self._scheduler, origins, self._advance)
        self._disk_thread.submit(copy_context().run, store_all).add_done_callback(hand_out)
        return futures

    def _download(self, origin: Origin, entry: FileSettings | None) -> Download:
        raw, is_new = download_file(self._scheduler, origin, self._advance)
        return replace(self._done(origin, SourceFile(**raw.model_dump()), is_new), entry=entry)

    def _advance(self, amount: int) -> None:
        if self._is_cancelled:  # the only way to stop a thread in the middle of a long transfer
            raise RuntimeError(_STOPPED)
        self._scheduler.progress.advance("download", amount)

    def _read_prefixes(self, source: SourceSettings, origins: tuple[Origin, ...]) -> list[Future[Download]]:
        """A trial's files, one by one: how much of each is needed depends on those before it."""
        from veritok.tasks.extract.prefix import read_prefix

        store, futures, wanted = self._scheduler.store, [], source.limit or 0
        for origin in origins:
            with download.open_stream(store, origin) as blocks:
                prefix = read_prefix(store, blocks, origin.name, source, self.recipe, wanted)
            futures.append(self._threads.submit(partial(self._done, origin, prefix.file, prefix.is_new)))
            wanted -= prefix.records
            if not wanted:
                break
        return futures

    def _done(self, origin: Origin, file: SourceFile, is_new: bool) -> Download:
        self._scheduler.count("download", run=is_new, reused=not is_new)
        # A path may hold bytes that aren't text in this locale, and a run record is JSON.
        url = redact(origin.url).encode(errors="surrogateescape").decode(errors="backslashreplace")
        return Download(origin.name, url, file, origin.is_named, origin.is_public)


def _share_of_a_group(origin: Origin) -> int:
    return max(origin.size or 0, _GROUP_BYTES // _GROUP_FILES)


def _is_small(origin: Origin) -> bool:
    """Whether it is a small file of this machine."""
    return origin.size is not None and origin.size < _SMALL_BYTES and not scheme_of(origin.url) and not origin.is_listed
