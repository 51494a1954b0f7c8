"""Finding a crawl's files on a server, in a folder or in a bucket that is laid out like Common Crawl's."""

import logging
import math
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from gzip import GzipFile
from io import BytesIO
from pathlib import Path
from typing import TypeVar

from veritok._util.text import decode
from veritok._util.urls import join, redact
from veritok.configs.recipe import SourceSettings
from veritok.errors import ForbiddenError, InputError
from veritok.storage.backends import AbsentError
from veritok.tasks.download.mirror import MAX_LISTING_BYTES, malformed, mirror_of
from veritok.tasks.download.origins import Located, Origin
from veritok.tasks.download.transport import is_web, read_small

log = logging.getLogger(__name__)

MAX_FILES = 500_000
"""A snapshot has up to 100,000."""

_MAX_UNPACKED_BYTES = 2 * MAX_LISTING_BYTES
_PATH = re.compile(r"(?=.{1,512}\Z)(?:\w[\w.-]*/)*\w[\w.-]*", re.ASCII)  # no part starts with a dot, so none is `..`

T = TypeVar("T")


def locate_crawl(source: SourceSettings, folder: Path) -> Located:
    """The files that `crawl_files` chooses, in the listing's order."""
    mirror, is_public = mirror_of(source, folder)
    url = join(mirror, f"crawl-data/{source.crawl}/{source.format}.paths.gz")
    try:
        paths = _paths_in(_fetch_listing(url), url)
    except AbsentError:
        raise InputError(
            f"{redact(mirror)} has no crawl {source.crawl}, as there is no {redact(url)}: check the name against the "
            "list of crawls on commoncrawl.org, and that the mirror is the place that holds crawl-data"
        ) from None
    if isinstance(share := source.crawl_files, str):
        paths = spread(paths, math.ceil(len(paths) * Fraction(share.removesuffix("%")) / 100))
    else:
        paths = paths[:share]
    origins = (
        Origin(join(mirror, path), path.rpartition("/")[2], is_listed=True, is_public=is_public, is_crawl=True)
        for path in paths
    )
    return Located(None, tuple(origins))


def spread(items: Sequence[T], count: int) -> list[T]:
    """So many of the items, in order and from all over. A larger count holds a smaller one's.

    Positions that are sorted by their binary digits, read backwards, halve the gaps in turn: 0, 4, 2, 6, 1, 5, 3, 7.
    """
    ranked = sorted(range(len(items)), key=lambda position: f"{position:032b}"[::-1])
    return [items[position] for position in sorted(ranked[:count])]


def _fetch_listing(url: str) -> bytes:
    if is_web(url):
        with suppress(ForbiddenError):
            return read_small(url, MAX_LISTING_BYTES)
        log.warning(
            f"{redact(url)} was refused. A crawl's mirror does that when it is busy, so veritok will wait for it. "
            "Some also refuse a crawl that they lack: if this lasts, check the name and the mirror"
        )
    return read_small(url, MAX_LISTING_BYTES, is_crawl=True)


def _paths_in(data: bytes, url: str) -> list[str]:
    try:
        data = GzipFile(fileobj=BytesIO(data)).read(_MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise malformed(url, "it is not a whole gzip file") from None
    if len(data) > _MAX_UNPACKED_BYTES or data.count(b"\n") > MAX_FILES:
        raise malformed(url, f"it passes the limit of {MAX_FILES:,} files or {_MAX_UNPACKED_BYTES >> 20} MiB")
    paths: dict[str, None] = {}
    for number, line in enumerate(decode(data, errors="replace").split("\n"), 1):
        if path := line.strip():
            if not _PATH.fullmatch(path):
                raise malformed(url, f"line {number} is not a plain path from the mirror's root")
            if path in paths:
                raise malformed(url, f"line {number} repeats an earlier one")
            paths[path] = None
    if not paths:
        raise malformed(url, "it is empty")
    return list(paths)
