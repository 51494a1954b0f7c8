"""What of a benchmark's items keeps a document out, and finding it in documents.

A run of words from an item does. So does a whole field or item that is shorter than a run, down to `MIN_WORDS`: below
that, too many innocent pages say the same.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from veritok._curation.filters.prose import has_letter
from veritok._curation.words import Hashes, Indices, Words, count_unspaced, lengthened, run_hashes, words_of
from veritok._util.batches import batches

MIN_WORDS = 6
MIN_UNSPACED_CHARACTERS = 10

_STOCK_ITEMS = 3
"""A short field that so many items share, such as "Which of the following is true?", gives none of them away."""
_BATCH_ITEMS = 1000
_LABEL = re.compile(r"\(?[A-Ja-j][.)]?")
_LABELS = [
    [""] * 10,
    *map(list, ["ABCDEFGHIJ", "АБВГДЕЖЗИК", "ΑΒΓΔΕΖΗΘΙΚ"]),
    *map(str.split, ["1 2 3 4 5 6 7 8 9 10", "i ii iii iv v vi vii viii ix x"]),
]
_HEADINGS = ["Choices", "Options"]

Item = Sequence[Any]
"""The values of an item's fields, each a text, a number, a list or an object."""

_Short = tuple[int, int]
"""A text that is matched whole: its hash, and that of its first `MIN_WORDS`."""


class PassageIndex(NamedTuple):
    """Sorted hashes."""

    runs: Hashes
    short: Hashes
    """Of the texts that are matched whole."""
    starts: Hashes
    """Of the first `MIN_WORDS` of each of those."""


def index_items(items: Iterable[Item], run_length: int, *, runs_only: bool) -> tuple[PassageIndex, int, int]:
    """The index, the number of items, and how many of them keep nothing out."""
    runs, wholes, count = [np.empty(0, np.uint64)], set[_Short](), 0
    places = defaultdict[_Short, set[tuple[str, int]]](set)  # where each short field stands, among distinct items
    fields_of_short_items: list[list[_Short]] = []
    for batch in batches(items, _BATCH_ITEMS, lambda _: 1):
        count += len(batch)
        spellings = [[_joined(item)] if runs_only else [_joined(item), *_with_labels(item)] for item in batch]
        words = words_of([text for texts in spellings for text in texts])
        runs.append(np.unique(words.runs(run_length)[0]))
        each = iter(np.split(words.hashes, words.offsets[1:-1]))
        for item, texts in zip(batch, spellings, strict=True):
            hashes = [next(each) for _ in texts]
            fields = [] if runs_only else list(_short_fields(item, run_length))
            for place, field in enumerate(fields):
                places[field].add((texts[0], place))
            plain = min(len(texts) - 1, 1)  # labels and the answer's letter don't make an item long enough
            if not runs_only and _is_enough(texts[plain], hashes[plain]):
                wholes.update(_short(own) for own in hashes if MIN_WORDS <= len(own) < run_length)
            elif len(hashes[0]) < run_length:
                fields_of_short_items.append(fields)

    telling = {field for field, where in places.items() if len(where) < _STOCK_ITEMS}
    short, starts = map(np.unique, np.array(list(wholes | telling), np.uint64).reshape(-1, 2).T)
    index = PassageIndex(np.unique(np.concatenate(runs)), short, starts)
    return index, count, sum(map(telling.isdisjoint, fields_of_short_items))


class SortedRuns:
    """The runs of some documents. A search for sorted values stays in the processor's cache."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._by_length: dict[int, tuple[Hashes, Indices]] = {}

    def texts_with(self, index: PassageIndex, run_length: int) -> set[int]:
        """The numbers of the documents that hold anything in the index."""
        words = self._words
        found = [self._among(index.runs, run_length)[1]]
        runs, firsts = self._among(index.starts, MIN_WORDS)
        for length in range(MIN_WORDS, run_length):
            if not len(runs):
                break
            found.append(firsts[_is_in(runs, index.short)])
            goes_on = firsts + length < words.offsets[words.text_of(firsts) + 1]
            firsts = firsts[goes_on]
            runs = lengthened(runs[goes_on], words.hashes[firsts + length])
        return set(words.text_of(np.concatenate(found)).tolist())

    def _among(self, known: Hashes, length: int) -> tuple[Hashes, Indices]:
        """The runs that are known, and the first word of each."""
        if not len(known):
            return known, np.empty(0, np.int64)
        if length not in self._by_length:
            runs, firsts = self._words.runs(length)
            order = np.argsort(runs)
            self._by_length[length] = runs[order], firsts[order]
        runs, firsts = self._by_length[length]
        is_known = _is_in(runs, known)
        return runs[is_known], firsts[is_known]


def _is_in(values: Hashes, known: Hashes) -> Any:
    return known[known.searchsorted(values) % len(known)] == values


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif value is not None:
        yield str(value)


def _joined(item: Item) -> str:
    return "\n\n".join(_texts_in(item))


def _with_labels(item: Item) -> list[str]:
    """A question with its choices as pages write it: without labels first, and then with each kind.

    The choices are the first list after the question, or else its further fields.
    """
    place = next((n for n, value in enumerate(item) if n and isinstance(value, list | dict)), None)
    question, rest = (item[:1], item[1:]) if place is None else (item[:place], item[place])
    choices = [text for text in _texts_in(rest) if not _LABEL.fullmatch(text)]
    if not 2 <= len(choices) <= len(_LABELS[0]):
        return []
    forms = [*(("", labels) for labels in _LABELS), *((heading, _LABELS[1]) for heading in _HEADINGS)]
    return [_joined([question, heading, *zip(labels, choices, strict=False)]) for heading, labels in forms]


def _short_fields(item: Item, run_length: int) -> Iterator[_Short]:
    """One choice of a list says too little of the question that it belongs to."""
    texts = [value for value in item if isinstance(value, str)]
    words = words_of(texts)
    for text, own in zip(texts, np.split(words.hashes, words.offsets[1:-1]), strict=False):
        if len(own) < run_length and _is_enough(text, own):
            yield _short(own)


def _is_enough(text: str, words: Hashes) -> bool:
    if len(words) < MIN_WORDS or not has_letter(text):
        return False
    characters = count_unspaced(text)
    return Fraction(len(words) - characters, MIN_WORDS) + Fraction(characters, MIN_UNSPACED_CHARACTERS) >= 1


def _short(words: Hashes) -> _Short:
    return int(run_hashes(words, len(words))[0]), int(run_hashes(words[:MIN_WORDS], MIN_WORDS)[0])
