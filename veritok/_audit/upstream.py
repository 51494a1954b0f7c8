"""Whether a source's raw files are those that its publisher offers, on a mirror of the auditor's choice."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from veritok._audit.report import Audit, Mismatch, MismatchFound
from veritok._audit.subject import Subject
from veritok._util.urls import redact
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import PREFIX
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import RawReader
from veritok.storage.store import Store
from veritok.tasks.download import Mirror, Origin
from veritok.tasks.download.origins import checked, reporting_absence
from veritok.tasks.download.transport import read_blocks


def unconfirmed(source: SourceSettings) -> str:
    """The caveat that a source has until a mirror confirms it."""
    return f"the raw files of {source.name} are the builder's own copies, not confirmed upstream"


def check_upstream(subject: Subject, mirror: str, report: Audit) -> str | None:
    """Take each confirmed source off the report's caveats, and say why any others couldn't be looked up.

    Raises `MismatchFound` for a file that differs.
    """
    reasons = []
    for settings, source in zip(subject.recipe.source, subject.corpus.sources, strict=True):
        if settings.corpus:  # a full audit goes on to look its parent up
            if report.mode != "all":
                reasons.append(f"{source.name} is from a corpus, which takes --all to confirm upstream")
            continue
        if not settings.wiki or settings.date == "latest":
            reasons.append(f"{source.name} was not confirmed upstream: its recipe names no wiki and date to look up")
            continue
        # The two layouts hold different files for one day, and the date's spelling says which was built from.
        own = settings.model_copy(update={"mirror": mirror, "layout": "content" if "-" in settings.date else "classic"})
        try:
            origins = Mirror(own, Path.cwd()).locate().origins
        except InputError as error:
            reasons.append(f"{source.name} was not confirmed upstream: {error}")
            continue
        dump = f"the dump of {settings.wiki} for {settings.date} on {redact(mirror)}"
        # A limit that was never reached is no reason for any of the dump to be missing.
        is_cut = settings.limit is not None and source.counts.records >= settings.limit
        for flaw in _flaws(subject.store, source.files, origins, is_cut):
            raise MismatchFound(Mismatch(step="download", message=f"{source.name} is not {dump}: {flaw}"))
        report.checked.append(f"that {source.name} is {'the start of ' if is_cut else ''}{dump}")
        report.caveats.remove(unconfirmed(settings))
    return "; ".join(reasons) or None


def _flaws(store: Store, files: Sequence[SourceFile], origins: tuple[Origin, ...], is_cut: bool) -> Iterator[str]:
    if len(files) > len(origins) or (len(files) < len(origins) and not is_cut):
        yield f"it has {len(files)} files, and the dump has {len(origins)}"
    for number, (file, origin) in enumerate(zip(files, origins, strict=False)):
        # Through the chunk list, since that, and not the file's digest, is what a sampled unit is checked against.
        stored = RawReader(store, file).blocks()
        if is_cut and number == len(files) - 1:
            if _hash(stored, file.size) != _hash_of_start(origin, file.size):
                yield f"file {number} is not the start of {origin.name}"
            continue
        try:
            _hash(checked(replace(origin, url=f"file {number}"), stored), file.size + 1)
        except IntegrityError as error:
            yield f"as {origin.name}, {error}"


def _hash_of_start(origin: Origin, size: int) -> str:
    """No checksum is published for a prefix, so it is fetched."""
    with reporting_absence(origin), closing(read_blocks(origin)) as blocks:
        return _hash(blocks, size)


def _hash(blocks: Iterable[bytes], limit: int) -> str:
    hasher = hashlib.sha256()
    for block in blocks:
        hasher.update(block[:limit])
        if (limit := limit - len(block)) <= 0:
            break
    return PREFIX + hasher.hexdigest()
