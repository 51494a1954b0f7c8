"""Finding a wiki's dump on a server that is laid out like Wikimedia's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from veritok._util import retry
from veritok._util.text import decode
from veritok._util.urls import join, redact
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError, UnreachableError
from veritok.storage.backends import AbsentError
from veritok.tasks.download.origins import Located, Origin
from veritok.tasks.download.transport import as_path, file_system, is_web, read_small

MAX_LISTING_BYTES = 32 * 2**20

_JOB = "articlesmultistreamdump"  # its `…recombine` twin repeats the same pages in one file
_DATE_FIELDS = ("[0-9]{4}", "[0-9]{2}", "[0-9]{2}")
_PART = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]*")
_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")


class _ListedFile(BaseModel):
    model_config = ConfigDict(defer_build=True)
    size: int | None = Field(None, ge=0)
    sha1: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")


class _DumpJob(BaseModel):
    model_config = ConfigDict(defer_build=True)
    status: str
    files: dict[str, _ListedFile] = {}


class _DumpStatus(BaseModel):
    model_config = ConfigDict(defer_build=True)
    jobs: dict[str, object]


def _classic_parts(folder: str) -> list[Origin]:
    url = join(folder, "dumpstatus.json")
    try:
        jobs = _DumpStatus.model_validate_json(_read_listing(url)).jobs
        job = _DumpJob.model_validate(jobs.get(_JOB, {"status": "waiting"}))
    except ValidationError as error:
        raise malformed(url, error.errors()[0]["msg"]) from None
    files = {name: file for name, file in job.files.items() if "-index" not in name}
    if job.status != "done" or not all(file.sha1 for file in files.values()):  # checksums are listed after `done`
        return []
    return [Origin(join(folder, name), name, file.size, sha1=file.sha1, is_listed=True) for name, file in files.items()]


def _content_parts(folder: str) -> list[Origin]:
    folder = join(folder, "xml/bzip2")
    url = join(folder, "SHA256SUMS")
    listing, parts = _read_listing(url), []
    if listing and not listing.endswith(("\n", ".bz2")):
        raise malformed(url, "it stops in the middle of a line")
    for number, line in enumerate(listing.splitlines(), 1):
        if match := _CHECKSUM_LINE.fullmatch(line.strip()):
            parts.append(Origin(join(folder, match[2]), match[2], sha256=match[1].lower(), is_listed=True))
        elif line.strip():
            raise malformed(url, f"line {number} is not a checksum and a name")
    return [part for part in parts if part.name.endswith(".bz2")]


@dataclass(frozen=True)
class _DumpLayout:
    name: str
    prefix: str
    separator: str
    parts: Callable[[str], list[Origin]]
    """The files in a dump's folder. While the dump is being made, this gives none or finds no listing."""

    def spell(self, day: str) -> str:
        return self.separator.join((day[:4], day[4:6], day[6:]))


_LAYOUTS = (
    _DumpLayout("classic", "", "", _classic_parts),
    _DumpLayout("content", "other/mediawiki_content_current/", "-", _content_parts),
)


def day_of(date: str) -> str:
    """A date in the one spelling that compares across layouts: 20240801."""
    return date.replace("-", "")


def are_twins(date: str, other: str) -> bool:
    """Whether these are the two layouts' dumps of one month."""
    return ("-" in date) != ("-" in other) and day_of(date)[:6] == day_of(other)[:6]


def mirror_of(source: SourceSettings, folder: Path) -> tuple[str, bool]:
    """Where a source's mirror is, and whether its files are public. One that wants a password is someone's own."""
    url = str(folder / path) if (path := as_path(source.mirror)) else source.mirror
    return url, redact(url) == url


class Mirror:
    """One wiki's dumps on one mirror."""

    def __init__(self, source: SourceSettings, folder: Path) -> None:
        self._url, self._is_public = mirror_of(source, folder)
        self._source = source
        self._layouts = [layout for layout in _LAYOUTS if source.layout in ("auto", layout.name)]

    def locate(self) -> Located:
        """The dump of the source's date, with its parts in page order."""
        date = self._source.date
        if date == "latest":
            return next(self.on_offer())
        # Where both layouts have the day, its spelling says which is meant.
        for layout in sorted(self._layouts, key=lambda layout: layout.spell(day_of(date)) != date):
            if found := self._dump(layout, day_of(date)):
                return found
        offered = ", ".join(str(dump.date) for dump in self._finished()) or "none"
        raise InputError(
            f"{redact(self._url)} has no finished dump of {self._source.wiki} for {date}: it has expired, is still "
            f"being made, or never existed. Dates on offer: {offered}"
        )

    def on_offer(self) -> Iterator[Located]:
        """The finished dumps, newest first, of which there must be one. On a tie the classic, being smaller, leads."""
        dumps = self._finished()
        if (newest := next(dumps, None)) is None:
            raise InputError(
                f"{redact(self._url)} has no finished dump of {self._source.wiki}; check the mirror, and that "
                "the wiki is given by its database name, such as simplewiki or dewiki"
            )
        return chain([newest], dumps)

    def _finished(self) -> Iterator[Located]:
        listed = [(day, layout) for layout in self._layouts for day in self._days(layout)]
        for day, layout in sorted(listed, key=lambda pair: pair[0], reverse=True):
            if dump := self._dump(layout, day):
                yield dump

    def _days(self, layout: _DumpLayout) -> set[str]:
        try:
            names = _list_folder(self._folder(layout))
        except AbsentError:
            return set()
        return {day_of(name) for name in names if re.fullmatch(layout.separator.join(_DATE_FIELDS), name)}

    def _dump(self, layout: _DumpLayout, day: str) -> Located | None:
        folder = join(self._folder(layout), layout.spell(day))
        try:
            parts = layout.parts(folder)
        except AbsentError:
            return None
        if not parts:
            return None
        if not all(_PART.fullmatch(part.name) for part in parts):
            raise malformed(folder, "it lists a part whose name isn't a plain file name")
        parts = [replace(part, is_public=self._is_public) for part in parts]
        return Located(layout.spell(day), tuple(sorted(parts, key=_page_order)))

    def _folder(self, layout: _DumpLayout) -> str:
        return join(self._url, f"{layout.prefix}{self._source.wiki}")


def _page_order(part: Origin) -> tuple[list[int], str]:
    """As strings, part 10 would come before part 2."""
    return [int(number) for number in re.findall(r"[0-9]{1,18}", part.name)], part.name


def _list_folder(url: str) -> list[str]:
    if is_web(url):
        names = re.findall(r"""href\s*=\s*["']?([^"'\s>]+)""", _read_listing(join(url, "")), re.IGNORECASE)
    else:
        names = retry.retrying(lambda: _list_through_fsspec(url))
    return [name.rstrip("/").rpartition("/")[2] for name in names]


def _list_through_fsspec(url: str) -> list[str]:
    with file_system(url) as (system, path):
        return list(system.ls(path, detail=False))


def _read_listing(url: str) -> str:
    return decode(read_small(url, MAX_LISTING_BYTES), errors="replace")


def malformed(url: str, reason: str) -> UnreachableError:
    """The error for a listing that isn't as its kind should be."""
    return UnreachableError(f"can't use the listing at {redact(url)} ({reason}); try later, or try another mirror")
