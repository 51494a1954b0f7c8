"""Keeping or dropping documents by the site that they come from."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, ClassVar, Self
from urllib.parse import unquote

from pydantic import AfterValidator, model_validator

from veritok._curation.filters import (
    LIST_FILE,
    MAX_FILES,
    Drop,
    Filter,
    FilterFiles,
    Finding,
    Judge,
    Load,
    StoredFile,
    Tally,
    TextDocument,
)
from veritok._curation.words import lower
from veritok._util.models import LISTED, added
from veritok._util.text import encoding_of
from veritok.errors import InputError

MAX_LIST_CHARS = 512 * 2**20
"""For all of a filter's `block_files` together, once they are unpacked."""

_MAX_LINE_CHARS = 2**16
_MAX_LABEL_CHARS = 63
_PUNYCODE_SINCE = 3
_BUCKETS = 2**17
_LIST_WORD = re.compile("list|block|hosts|domains|sites|urls")
_PLAIN_LINE = re.compile(r"(?:(?:0\.0\.0\.0|127\.0\.0\.1)[ \t]++(?=.*\.))?(?!www\.)([a-z0-9_-][a-z0-9_.-]*+)(?<!\.)\n")
_COMMENT = re.compile(r"(?:^|[ \t])#.*")
_HOSTS_LINE = re.compile(r"(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9A-Fa-f]*:[0-9A-Fa-f:]+(?:%[a-z0-9]+)?)[ \t]+(.+)")
# Public lists hold many names that DNS would refuse. These signs are those of another kind of file.
_NOT_IN_A_HOST = re.compile(r"""[\0- *,;|^!<>"{}\\\ufffd]""")
_PARTS = re.compile(
    r"(?:[A-Za-z][A-Za-z0-9+.-]*:(?=//))?/*(?:[^/?#]*@)?([^/?#]*?)\.?(?::[0-9]*)?([/?][^#]*)?(?:#.*)?", re.S
)


def host_and_path(url: str) -> tuple[str, str]:
    """One spelling for the URLs of a page: without the scheme, user, port, `www.`, fragment and last slash.

    The path keeps its query, and its case.
    """
    parts = _PARTS.fullmatch(url.strip(" \t"))
    assert parts
    return parts[1].encode().lower().decode().removeprefix("www."), unquote(parts[2] or "").rstrip("/")


def route_of(url: str) -> str:
    """A fragment such as `#/post/1` or `#!post/1`, by which an app names a page, and not a place in one."""
    fragment = unquote(url.strip(" \t").partition("#")[2])
    route = fragment.lstrip("/!").rstrip("/")
    return f"#/{route}" if route and fragment.startswith(("/", "!")) else ""


def _site(text: str) -> str:
    if route_of(text):
        raise ValueError("a site ends before the #, so this would stand for all of its pages: use corpus.exclude")
    host, path = host_and_path(text.removeprefix("*").removeprefix("."))
    if not host or re.search(r"[*, ]", host):
        raise ValueError('expected one site, such as "spam.example" or "forum.example/off-topic"')
    return host + path


Sites = Annotated[tuple[Annotated[str, AfterValidator(_site)], ...], LISTED]


class UrlFilter(Filter):
    """Keeps or drops documents by their site. A site includes its subdomains, and a path the pages below it."""

    lists: ClassVar[tuple[str, ...]] = ("block", "allow")

    block: Sites = ()
    """Sites to drop, such as `"forum.example/off-topic"`."""
    block_files: FilterFiles = added((), max_length=MAX_FILES)
    """Text files with a site to drop on each line, or globs or folders of them. They are stored as inputs."""
    allow: Sites = ()
    """The only sites to keep. A document without a URL is then dropped."""
    _knows_punycode: bool = True

    @model_validator(mode="after")
    def _lists_sites(self) -> Self:
        if not (self.block or self.block_files or self.allow):
            raise ValueError('give block = ["spam.example"], block_files or allow')
        return self

    def in_version(self, version: int) -> Filter:
        own = self.model_copy()
        own._knows_punycode = version >= _PUNYCODE_SINCE
        return own

    def start(self, load: Load) -> Judge:
        spell: Callable[[str], str] = _in_ascii if self._knows_punycode else str
        blocked, allowed = set(map(spell, self.block)), set(map(spell, self.allow))
        listed = load(_BlockList, *self.block_files) if self.block_files else None

        def judge(document: TextDocument) -> str | Drop:
            sites = list(_sites_of(document.url))
            own = sites if sites[0].isascii() else list(map(spell, sites))
            if not blocked.isdisjoint(own):
                return Drop("block")
            if listed and any(_in_ascii(site) in listed for site in [*sites, sites[0] + route_of(document.url)]):
                return Drop("block_files")
            return Drop("allow") if allowed and allowed.isdisjoint(own) else document.text

        return partial(map, judge)

    def _looks_like_a_file(self, key: str, entry: str) -> bool:
        """`news.example/feed.json` is a page to block, and `news.example/blocklist.txt` a list of such."""
        host, _, path = entry.lower().partition("/")
        if "." not in host:
            return host == "~" or bool(LIST_FILE.fullmatch(path) or _LIST_WORD.search(host + path))
        return bool(LIST_FILE.fullmatch(entry) and (not path or _LIST_WORD.search(path)))

    def _instead_of_a_file(self, key: str) -> str:
        if key == "block":
            return 'name the file in block_files = ["…"]'
        return f"{super()._instead_of_a_file(key)}; only sites to drop can come from a file, in block_files"

    def observe(self, document: TextDocument, tally: Tally) -> None:
        tally.notes["with a URL"] += bool(document.url)

    def findings(self, tally: Tally) -> Iterator[Finding]:
        if tally.notes["with a URL"]:
            yield from super().findings(tally)
        else:
            advice = "name the records' field in url_field, or take the filter out"
            yield Finding("absence", f"the filter url saw no document with a URL: {advice}")


def _in_ascii(site: str) -> str:
    """With its host as DNS spells it. Python's own `idna` codec follows the interpreter's tables of letter case."""
    if site.isascii():
        return site
    host = re.split("[/?#]", site, maxsplit=1)[0]
    labels = (
        label if label.isascii() or len(label) > _MAX_LABEL_CHARS else "xn--" + lower(label).encode("punycode").decode()
        for label in host.split(".")
    )
    return ".".join(labels) + site[len(host) :]


def _sites_of(url: str) -> Iterator[str]:
    host, path = host_and_path(url)
    labels, folders = host.rsplit(".", 16), path.partition("?")[0].split("/", 16)
    for first in range(len(labels)):
        site = ".".join(labels[first:])
        yield site + path  # with its query
        for last in range(1, len(folders) + 1):
            yield site + "/".join(folders[:last])


class _BlockList:
    """The sites in some files. A `set` of millions would take five times the memory.

    A site's hash picks a bucket, in which sites stand between bytes that UTF-8 never uses. So a match is exact.
    """

    def __init__(self, *files: StoredFile) -> None:
        self._buckets = [bytearray(b"\xff") for _ in range(_BUCKETS)]
        for site in _listed_sites(files):
            self._buckets[hash(site) % _BUCKETS] += site.encode() + b"\xff"
        if max(map(len, self._buckets)) == 1:
            raise InputError(f"there is no site in {' or '.join(file.name for file in files[:3])}")

    def __contains__(self, site: str) -> bool:
        return b"\xff%b\xff" % site.encode() in self._buckets[hash(site) % _BUCKETS]


def _listed_sites(files: tuple[StoredFile, ...]) -> Iterator[str]:
    size = 0
    for file in files:
        for number, line in enumerate(_lines(file), 1):
            if (size := size + len(line)) > MAX_LIST_CHARS:
                raise InputError(f"{file.name} takes block_files over the limit of {MAX_LIST_CHARS >> 20} MiB in all")
            if plain := _PLAIN_LINE.fullmatch(line):  # most lines take this short way
                yield plain[1]
                continue
            try:
                yield from _sites_on(line)
            except ValueError:
                raise InputError(
                    f'{file.name}, line {number}: expected a site, such as "spam.example" or "0.0.0.0 spam.example", '
                    f"not {line.strip()[:80]!r}; correct the line, or put # before it"
                ) from None


def _lines(file: StoredFile) -> Iterator[str]:
    data = file.read()
    stream = gzip.GzipFile(fileobj=io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)
    try:
        encoding = encoding_of(stream.read(4))
        stream.seek(0)
        # A comment may be in any encoding, and `host_and_path` makes the same of a path's stray bytes.
        with io.TextIOWrapper(stream, encoding, errors="replace") as text:
            yield from iter(partial(text.readline, _MAX_LINE_CHARS), "")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file.name} is cut short or damaged ({error}): download it again") from None


def _sites_on(line: str) -> Iterator[str]:
    """Raises `ValueError` unless the line is blank, a comment, one site, or an address and its names."""
    if len(line) == _MAX_LINE_CHARS or "\0" in line or line.startswith("/"):
        raise ValueError
    text = _COMMENT.sub("", line.lstrip("\ufeff")).strip(" \t\n")  # files that were joined keep their byte-order marks
    hosts = _HOSTS_LINE.fullmatch(text)
    for entry in filter(None, re.split("[ \t]", hosts[1]) if hosts else [text]):
        host, path = host_and_path(entry.removeprefix("*").removeprefix("."))
        if not host or _NOT_IN_A_HOST.search(host):
            raise ValueError
        # `0.0.0.0 info` and `www.info` each name one machine, and would be taken for a whole top-level domain.
        if "." in host or path or not (hosts or b"www." in entry.encode().lower()):
            yield _in_ascii(host + path + route_of(entry))
