"""The words that the quality rules count.

The published thresholds were tuned on spaCy's tokens, where a punctuation mark counts as a word and a URL is one word.
`WORD` comes close to those, and is the definition. Nearly all that it finds is a run of letters and digits, or one
mark. So arrays find those in many texts at once, and the pattern reads only the *chunks*, or runs between spaces, in
which a mark might be part of a longer word.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.filters.prose import ABBREVIATIONS, ALNUM, LETTER, MARK_RANGES, SPACES, plain

_SPLITS_A_WORD = (
    rf"\.\.|[…©®°™\u2500-\u27bf\U0001f000-\U0001faff]|(?<=[0-9])[-+*^][0-9-]|(?<=[a-z])\.[A-Z]"
    rf"|(?<={LETTER}),{LETTER}|(?:--?|[–—~:<>=/]){LETTER}|['’](?:s|re|ve|ll|d|m|t)(?!{ALNUM})"
)
_PREFIXES = "@/.'’"
# A search starts again at each character, so no pattern here may read a long run, fail, and be tried inside that run.
WORD = re.compile(
    rf"(?:https?://|www\.)[^{SPACES}]{{0,2000}}(?:{ALNUM}|/)"
    rf"|(?:[A-Za-z]\.){{1,8}}(?!{ALNUM})|(?:{ABBREVIATIONS})\."
    rf"|(?:(?:[{_PREFIXES}]|(?<!{ALNUM})-)(?={ALNUM}))?{ALNUM}++"
    rf"(?:(?=[^{SPACES}])(?!{_SPLITS_A_WORD})[^{SPACES}]{{1,3}}?{ALNUM}++)*+"
    rf"|\.{{2,}}|-{{2,}}|[^{SPACES}]"
)
_PIECE = re.compile(
    "([々\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]{1,2}"  # Han
    "|[ぁ-ゖ]{1,2}|[ァ-ヺーｦ-ﾟ]{1,6}|[가-힣]{1,2}"
    "|[\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1050-\u109d\u1780-\u17d3]{1,4})"  # Thai to Khmer
    "|[\u200b\u0f0b]"  # a zero-width space, and the dot between Tibetan syllables
)

IS_SPACE, IS_MARK, HAS_DIGIT, HAS_LETTER = 0, 1, 2, 4
"""The kind of a character. That of a word has the bits of all its characters."""

_ENCODING, _CHAR_BYTES = "utf-32-le", 4
_MARGIN = "  "
"""So that the characters before any mark can be looked at."""

Kinds = npt.NDArray[np.uint8]
_Codes = npt.NDArray[np.uint32]
_Mask = npt.NDArray[np.bool_]
_Places = npt.NDArray[np.intp]


class Vocabulary:
    """The distinct words of some texts, by their numbers."""

    def __init__(self, words: pa.Array) -> None:
        self._words = words
        self._starts = np.frombuffer(words.buffers()[1], np.int64, len(words) + 1) // _CHAR_BYTES
        self._are_in: dict[tuple[str, ...], _Mask] = {}
        self.lengths = np.diff(self._starts)

    @cached_property
    def kinds(self) -> Kinds:
        codes = np.frombuffer(self._words.buffers()[2] or b"", "<u4", self._starts[-1])
        return np.bitwise_or.reduceat(_kinds().take(codes), self._starts[:-1])

    def are_in(self, listed: tuple[str, ...]) -> _Mask:
        if listed not in self._are_in:
            wanted = pa.array([word.encode(_ENCODING) for word in listed], self._words.type)
            self._are_in[listed] = pc.is_in(self._words, wanted).to_numpy(zero_copy_only=False)
        return self._are_in[listed]


class Split(NamedTuple):
    """A text's words, in order."""

    numbers: npt.NDArray[np.int32]
    vocabulary: Vocabulary

    def among(self, listed: tuple[str, ...]) -> list[int]:
        """The numbers of those that are in a list."""
        found: list[int] = self.numbers[self.vocabulary.are_in(listed).take(self.numbers)].tolist()
        return found


class Prose:
    """What the rules measure of a document's text. It keeps its words for the next set of rules."""

    def __init__(self, text: str) -> None:
        self.text = plain(text)
        self.words: dict[bool, Split] = {}


def split_once(texts: Sequence[Prose], is_unspaced: bool) -> list[Split]:
    """The words of each text. Those that no rules have asked about yet are split together."""
    if new := [each for each in texts if is_unspaced not in each.words]:
        found = split([spaced(each.text) if is_unspaced else each.text for each in new])
        for each, words in zip(new, found, strict=True):
            each.words[is_unspaced] = words
    return [each.words[is_unspaced] for each in texts]


def spaced(text: str) -> str:
    """Cut scripts without spaces into pieces about as long as their words, which is near enough for counting."""
    return " ".join(filter(None, _PIECE.split(text)))


def split(texts: Sequence[str]) -> list[Split]:
    """What `WORD` finds in each text."""
    codes = np.frombuffer(" ".join([_MARGIN, *texts, ""]).encode(_ENCODING), "<u4")
    kinds = _kinds().take(codes)
    is_filled = kinds != IS_SPACE
    edges = np.flatnonzero(_edges(codes, kinds, is_filled))
    is_word = is_filled.take(edges[:-1])
    buffers = np.packbits(is_word, bitorder="little"), edges * _CHAR_BYTES, codes  # the gaps between words are null
    found = pa.Array.from_buffers(pa.large_binary(), len(is_word), [*map(pa.py_buffer, buffers)]).dictionary_encode()
    numbers, vocabulary = found.indices.drop_null().to_numpy(), Vocabulary(found.dictionary)
    bounds = edges.searchsorted(list(accumulate((len(text) + 1 for text in texts), initial=len(_MARGIN) + 1)))
    counts = accumulate((np.count_nonzero(is_word[start:stop]) for start, stop in pairwise(bounds)), initial=0)
    return [Split(numbers[start:stop], vocabulary) for start, stop in pairwise(counts)]


def _edges(codes: _Codes, kinds: Kinds, is_filled: _Mask) -> _Mask:
    """Whether a word starts at each place, or a space stands there."""
    is_alnum, edges = kinds >= HAS_DIGIT, np.ones(len(kinds), bool)
    edges[1:] = ~(is_alnum[1:] & is_alnum[:-1])
    doubtful = _chunks_around(_doubtful_marks(codes, kinds), np.flatnonzero(~is_filled))
    lengths = np.fromiter(map(len, WORD.findall(codes[doubtful].tobytes().decode(_ENCODING))), np.intp)
    in_words = doubtful[is_filled[doubtful]]
    edges[in_words] = False
    edges[in_words[lengths.cumsum() - lengths]] = True
    return edges


def _doubtful_marks(codes: _Codes, kinds: Kinds) -> _Places:
    """Each chunk in which `WORD` would join a mark to something has one of these."""
    marks = np.flatnonzero(kinds == IS_MARK)
    own, before, after = codes[marks], kinds[marks - 1], kinds[marks + 1]
    is_dot, is_dash = own == ord("."), own == ord("-")
    may_join = (after >= HAS_DIGIT) & ((before != IS_SPACE) | is_dash | np.isin(own, [*map(ord, _PREFIXES)]))
    is_doubled = (is_dot | is_dash) & (codes[marks + 1] == own)
    ends_a_plain_word = (kinds[marks - 2] == HAS_LETTER) & (np.minimum(codes[marks - 2], codes[marks - 3]) >= ord("a"))
    may_abbreviate = is_dot & (before == HAS_LETTER) & ~(ends_a_plain_word & (kinds[marks - 3] == HAS_LETTER))
    return marks.compress(may_join | is_doubled | may_abbreviate | (own == ord("/")))


def _chunks_around(places: _Places, spaces: _Places) -> _Places:
    """All the places of the chunks that hold these, each with the space after it."""
    chunks = spaces.searchsorted(places)
    chunks = chunks[np.diff(chunks, prepend=0) > 0]
    sizes = spaces[chunks] - spaces[chunks - 1]
    return np.asarray(np.arange(sizes.sum()) + np.repeat(spaces[chunks] + 1 - sizes.cumsum(), sizes))


@cache
def _kinds() -> Kinds:
    kinds = np.full(0x110000, HAS_LETTER, np.uint8)
    for first, last in MARK_RANGES:
        kinds[first : last + 1] = IS_MARK
    kinds[ord("0") : ord("9") + 1] = HAS_DIGIT
    kinds[[*map(ord, SPACES)]] = IS_SPACE
    return kinds
