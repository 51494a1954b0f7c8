"""Lists of documents to leave out, and recognising those documents and their copies."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from veritok._curation import minhash
from veritok._curation.filters.url import host_and_path, route_of
from veritok._util import ids

ADVICE = "`veritok search` prints the line to list"

_HASH = re.compile(r"sha256:([0-9a-f]{64})", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f]{64}", re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(?:!--|[!?]?[A-Za-z][A-Za-z0-9]*[\s>/])")
_POSITION = re.compile(r"#[0-9]+")
_HEADER = re.compile(r"(?:(?:doc|document|page)[ _]?)?(?:id|url|link|hash|sha256)s?", re.IGNORECASE)
_ID_OR_URL = re.compile(r"[\w.-]+:\S.*|[^ \t]+")
_CELL_END = re.compile(r"[\s,;|\"'<>\[\]]+")
_HASH_BYTES = 32
_ROW_BYTES = _HASH_BYTES + minhash.SIGNATURE_BYTES
_NO_SIGNATURE = bytes(minhash.SIGNATURE_BYTES)

_Key = tuple[str, str]


def entries(text: str) -> list[str]:
    """A list's lines, without empty ones, comments, and the quotes and empty cells that a spreadsheet adds."""
    return [line for line in _lines(text) if line and not line.startswith("#")]


def flaws(text: str, sources: Sequence[str]) -> Iterator[str]:
    """What shows, before any record is read, that a list won't take down what it was meant to."""
    if _MARKUP.match(text):
        yield "is a web page, and not a list: the server may have sent an error or a login page in its place"
    for line in _lines(text):
        source, _, own = line.rpartition(":")
        if _POSITION.fullmatch(own) and (not source or source in sources):
            yield f"has the line {line!r}, a position, which another record takes when one is added: {ADVICE}"


def is_well_formed(line: str, sources: Sequence[str]) -> bool:
    """Whether a line that matches nothing could be right for other data."""
    if line.lower().startswith(("sha256", "sha-256")):
        return _HASH.fullmatch(line) is not None
    if _HEX.fullmatch(line) or line.startswith(("{", "[")):
        return False
    return line.partition(":")[0] in sources or _ID_OR_URL.fullmatch(line) is not None


def is_header(line: str) -> bool:
    """Whether a line is the name that a spreadsheet gives its column."""
    return _HEADER.fullmatch(line) is not None


def _lines(text: str) -> Iterator[str]:
    return (line.strip(" \t,;").strip('"') for line in re.split(r"[\r\n]+", text))


class ExclusionList:
    """Ids, URLs and `sha256:` hashes of texts. With `only_source`, an id may lack that source's prefix."""

    def __init__(self, lines: Iterable[str], only_source: str | None, *, with_routes: bool) -> None:
        self._lines, self._only_source, self._with_routes = list(lines), only_source, with_routes
        self._numbers = _numbered(map(self._keys, self._lines))

    def matches(self, id_: str, url: str, hashes: Collection[bytes]) -> Iterator[tuple[str, int]]:
        """What a document is listed by, and the number of the entry."""
        for key in self._keys_of(id_, url, hashes):
            yield from ((key[0], number) for number in self._numbers.get(key, ()))

    def resembles(self, id_: str, url: str, title: str, hashes: Collection[bytes]) -> Iterator[int]:
        """The entries that would name a document but for their case, other cells or lack of a tag, or its title."""
        for kind, value in *self._keys_of(id_, url, hashes), ("id", ids.split(id_)[0]), ("title", title):
            yield from self._loosely.get((kind, value.lower()), ())

    def names_a_part(self, number: int) -> bool:
        """Whether an entry points into a page, and so may not mean every text that has that page's URL."""
        return "#" in self._lines[number] and "#" not in self._page(self._lines[number])

    @cached_property
    def _loosely(self) -> dict[_Key, list[int]]:
        def keys(line: str) -> set[_Key]:
            cells = {line, *filter(None, _CELL_END.split(line))}
            titles = {("title", title.replace("_", " ")) for title in (line, line.partition(":")[2]) if title}
            return {(kind, value.lower()) for kind, value in titles.union(*map(self._keys, cells))}

        return _numbered(map(keys, self._lines))

    def _keys(self, line: str) -> set[_Key]:
        if found := _HASH.fullmatch(line):
            return {("text", found[1].lower())}
        spelt = [line, *([f"{self._only_source}:{line}"] if self._only_source else [])]
        keys = {("id", id_) for full in spelt for id_ in (full, *ids.hidden_forms(full))}
        return keys | ({("url", self._page(line))} if "." in host_and_path(line)[0] else set())

    def _keys_of(self, id_: str, url: str, hashes: Collection[bytes]) -> Iterator[_Key]:
        yield from (("id", id_ + tag) for tag in ("", *map(ids.tag, hashes)))
        yield "url", self._page(url)
        yield from (("text", digest.hex()) for digest in hashes)

    def _page(self, url: str) -> str:
        return "".join(host_and_path(url)) + (route_of(url) if self._with_routes else "")


def _numbered(keys: Iterable[set[_Key]]) -> dict[_Key, list[int]]:
    numbers = defaultdict(list)
    for number, own in enumerate(keys):
        for key in own:
            numbers[key].append(number)
    return numbers


def text_row(digest: bytes, signature: bytes | None) -> bytes:
    """How a listed document's text is stored: its SHA-256 and its MinHash signature, which is zeros if it has none."""
    return digest + (signature or _NO_SIGNATURE)


def split_rows(rows: bytes) -> set[bytes]:
    """Each `text_row` of those that stand one after another."""
    return {rows[start : start + _ROW_BYTES] for start in range(0, len(rows), _ROW_BYTES)}


def hashes_in(rows: bytes) -> set[bytes]:
    """The SHA-256 of each text that these rows list."""
    return {row[:_HASH_BYTES] for row in split_rows(rows)}


class ListedTexts:
    """The texts of the listed documents, from their rows one after another."""

    def __init__(self, rows: bytes, similarity: float) -> None:
        self._similarity = similarity
        table = np.frombuffer(rows, np.uint8, len(rows) // _ROW_BYTES * _ROW_BYTES).reshape(-1, _ROW_BYTES)
        self._hashes = set(map(bytes, table[:, :_HASH_BYTES]))
        self._signatures = np.ascontiguousarray(table[:, _HASH_BYTES:])
        self._by_band: dict[tuple[int, int], list[int]] = defaultdict(list)
        for number, bands in enumerate(minhash.bands_of(self._signatures, similarity).T.tolist()):
            for band in enumerate(bands if self._signatures[number].any() else ()):
                self._by_band[band].append(number)

    def has(self, digest: bytes) -> bool:
        return digest in self._hashes

    def has_near(self, signature: bytes) -> bool:
        own = np.frombuffer(signature, np.uint8)[None]
        bands = enumerate(minhash.bands_of(own, self._similarity)[:, 0].tolist())
        rivals = sorted({number for band in bands for number in self._by_band.get(band, ())})
        both = np.vstack([own, self._signatures[rivals]])
        return bool(minhash.are_near(both, np.arange(1, len(both)), 0, self._similarity).any())
