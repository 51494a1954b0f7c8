"""Whether a source's raw files are those that its publisher offers, on a mirror of the auditor's choice."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from veritok._audit.report import Audit, Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._util.urls import redact
from veritok.configs.recipe import COMMON_CRAWL, WIKIMEDIA, SourceSettings
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import PREFIX
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import RawReader
from veritok.storage.store import Store
from veritok.tasks.download import Origin, locate
from veritok.tasks.download.origins import checked, reporting_absence
from veritok.tasks.download.placing import DRIVER_CONNECTIONS
from veritok.tasks.download.transport import read_blocks


def unconfirmed(source: SourceSettings) -> str:
    """The caveat that a source has until a mirror confirms it."""
    return f"the raw files of {source.name} are the builder's own copies, not confirmed upstream"


def check_upstream(subject: Subject, mirror: str | None, report: Audit) -> str | None:
    """Take each confirmed source off the report's caveats, and say why any others couldn't be looked up.

    Without a `mirror`, each is looked up at its publisher's. Raises `MismatchFound` for a file that differs.
    """
    reasons = []
    for settings, source in zip(subject.recipe.source, subject.corpus.sources, strict=True):
        if settings.corpus:  # a full audit goes on to look its parent up
            if report.mode != "all":
                reasons.append(f"{source.name} is from a corpus, which takes --all to confirm upstream")
            continue
        if not (settings.crawl or (settings.wiki and settings.date != "latest")):
            reasons.append(f"{source.name} was not confirmed upstream: its recipe names no wiki and date, nor a crawl")
            continue
        # The two layouts hold different files for one day, and the date's spelling says which was built from.
        layout = "content" if "-" in settings.date else "classic"
        place = mirror or (COMMON_CRAWL if settings.crawl else WIKIMEDIA)  # never one that the manifest names
        own = settings.model_copy(update={"mirror": place, "layout": layout, "files": ()})
        try:
            origins = locate(own, Path.cwd()).origins
        except InputError as error:
            reasons.append(f"{source.name} was not confirmed upstream: {error}")
            continue
        what = f"the crawl {settings.crawl}" if settings.crawl else f"the dump of {settings.wiki} for {settings.date}"
        dump = f"{'the chosen part of ' * bool(settings.crawl_files)}{what} on {redact(place)}"
        # A limit that was never reached is no reason for any of the dump to be missing.
        is_cut = settings.limit is not None and source.counts.records >= settings.limit
        for flaw in _flaws(subject.store, source.files, origins, is_cut):
            raise MismatchFound(Mismatch(step="download", message=f"{source.name} is not {dump}: {flaw}"))
        report.checked.append(f"that {source.name} is {'the start of ' if is_cut else ''}{dump}")
        report.caveats.remove(unconfirmed(settings))
    return "; ".join(reasons) or None


def _flaws(store: Store, files: Sequence[SourceFile], origins: tuple[Origin, ...], is_cut: bool) -> Iterator[str]:
    if len(files) > len(origins) or (len(files) < len(origins) and not is_cut):
        yield f"it has {len(files)} files, and the mirror lists {len(origins)}"
    pool = ThreadPoolExecutor(DRIVER_CONNECTIONS)
    try:
        are_cut = (is_cut and number == len(files) - 1 for number in count())
        yield from filter(None, pool.map(partial(_flaw, store), count(), files, origins, are_cut))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _flaw(store: Store, number: int, file: SourceFile, origin: Origin, is_cut: bool) -> str | None:
    # Through the chunk list, since that, and not the file's digest, is what a sampled unit is checked against.
    stored = RawReader(store, file).blocks()
    if is_cut or not origin.has_checksum:  # none is published for a prefix or for a crawl's file, so it is fetched
        with reporting_absence(origin), closing(read_blocks(origin)) as blocks:
            is_same = _hash(stored, file.size) == _hash(blocks, file.size + (not is_cut))
        return None if is_same else f"file {number} is not {'the start of ' * is_cut}{origin.name}"
    try:
        _hash(checked(replace(origin, url=f"file {number}"), stored), file.size + 1)
    except IntegrityError as error:
        return f"as {origin.name}, {error}"
    return None


def _hash(blocks: Iterable[bytes], limit: int) -> str:
    hasher = hashlib.sha256()
    for block in blocks:
        hasher.update(block[:limit])
        if (limit := limit - len(block)) <= 0:
            break
    return PREFIX + hasher.hexdigest()
