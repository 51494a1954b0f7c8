"""Text as the quality rules see it: its words, lines and sentences, without Markdown's marks.

The published thresholds were tuned on spaCy's tokens, where a punctuation mark counts as a word and a URL is one word.
One regular expression comes close to those. A script without spaces is cut into pieces that are about as long as its
words, which needs no dictionary and is near enough for counting.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse

from veritok._curation.words import separators

SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
SENTENCE_ENDS = ".!?。．！？｡।॥؟۔։።፧။។‼‽⁇⁈⁉"

# Ranges beyond the first plane are searched one at a time, so only the emoji are taken from there.
MARKS = "".join(f"\\u{first:04x}-\\u{last:04x}" for first, last in separators() if last <= 0xFFFF)
MARKS += "'‘’`´\\U0001f000-\\U0001faff"
_LETTER, _ALNUM = f"[^{MARKS}0-9]", f"[^{MARKS}]"
_SPLITS_A_WORD = (
    rf"\.\.|[…©®°™\u2500-\u27bf\U0001f000-\U0001faff]|(?<=[0-9])[-+*^][0-9-]|(?<=[a-z])\.[A-Z]"
    rf"|(?<={_LETTER}),{_LETTER}|(?:--?|[–—~:<>=/]){_LETTER}|['’](?:s|re|ve|ll|d|m|t)(?!{_ALNUM})"
)
# A search starts again at each character, so no pattern here may read a long run, fail, and be tried inside that run.
_WORD = re.compile(
    r"(?<![ \n])"
    r"[ \n]*+([A-Za-z0-9]++(?=,?[ \n])"  # most words, and the space before them, take this short way
    rf"|(?:https?://|www\.)[^{SPACES}]{{0,2000}}(?:{_ALNUM}|/)"
    rf"|(?:[A-Za-z]\.){{1,8}}(?!{_ALNUM})|(?:Mrs?|Ms|Dr|St|Inc|Ltd|Co|Jr|vs)\."
    rf"|(?:(?:[@/.'’]|(?<!{_ALNUM})-)(?={_ALNUM}))?{_ALNUM}++"
    rf"(?:(?=[^{SPACES}])(?!{_SPLITS_A_WORD})[^{SPACES}]{{1,3}}?{_ALNUM}++)*+"
    rf"|\.{{2,}}|-{{2,}}|[^{SPACES}])"
)
_PIECE = re.compile(
    "([々\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]{1,2}"  # Han
    "|[ぁ-ゖ]{1,2}|[ァ-ヺーｦ-ﾟ]{1,6}|[가-힣]{1,2}"
    "|[\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1050-\u109d\u1780-\u17d3]{1,4})"  # Thai to Khmer
    "|[\u200b\u0f0b]"  # a zero-width space, and the dot between Tibetan syllables
)
_NAMING_MARK = re.compile(f"[{MARKS}]+")
_HAS_LETTER = re.compile(_LETTER)
_STOPS_AND_BREAK = re.compile(rf"[{SENTENCE_ENDS}][{SENTENCE_ENDS}\"'”’)\]]*+([{SPACES}]++(?=[\"'“‘(]*+{_ALNUM}))?")
_ABBREVIATION = re.compile(rf"(?<!{_ALNUM})(?:[A-Za-z]|Mrs?|Ms|Dr|St|Inc|Ltd|Co|Jr|vs)\.(?=[{SPACES}])")

_IS_MARKDOWN = re.compile(r"\n(?:#{1,6} [^ \n]|```|\|? ?:?-{3,}:? ?\|)")
_CODE_OR_TABLE = re.compile(r"^(?:(```++|~~~++).*\n(?:(?!\1).*\n)*+.*|\|.*|[-*_=]{3,} *)$\n?", re.MULTILINE)
_LINE_MARKS = re.compile(r"^(?: *+(?:#{1,6} |[-*+] |[0-9]{1,9}[.)] |> ?))++", re.MULTILINE)
_INLINE_MARKS = re.compile(r"!?\[([^\[\]\n]*+)\]\([^()\n]*+\)|\*+|__+|`+|\\(?=[!-/:-@\[-`{-~])")


@lru_cache(maxsize=1)  # the next filter usually asks for the same
def words(text: str, is_unspaced: bool = False) -> list[str]:
    """A text's words. The last result is kept, as several filters ask about one document in turn."""
    return _WORD.findall(" ".join(filter(None, _PIECE.split(text))) if is_unspaced else text)


def is_mark(word: str) -> bool:
    """Whether a word is only punctuation."""
    return _NAMING_MARK.fullmatch(word) is not None


def without_letters(words: Iterable[str]) -> Iterator[str]:
    """Those of the words that have no letter in them."""
    return filterfalse(_HAS_LETTER.search, words)


def lines(text: str) -> list[str]:
    """A text's lines. A last newline starts none, and an empty text is one line."""
    *most, last = (text.removesuffix("\n") + ".").splitlines()  # what ends a line is the same in every Python
    return [*most, last[:-1]]


def count_sentences(line: str) -> int:
    """One more than the line's sentence breaks, less those after an abbreviation."""
    breaks = sum(map(bool, _STOPS_AND_BREAK.findall(line)))
    return 1 + max(breaks - len(_ABBREVIATION.findall(line)), 0)


def repeats(items: Sequence[str]) -> tuple[int, int]:
    """How many items repeat an earlier one, and how many characters they hold."""
    distinct = set(items)
    return len(items) - len(distinct), sum(map(len, items)) - sum(map(len, distinct))


def is_markdown(text: str) -> bool:
    """A heading, a code fence or a table gives it away. Without any of them its marks are few."""
    return _IS_MARKDOWN.search("\n" + text) is not None


@lru_cache(maxsize=1)
def plain(text: str) -> str:
    """What the rules measure. Markdown loses its marks, and its code and tables, which are not prose."""
    return unmarked(without_code_and_tables(text)) if is_markdown(text) else text


def without_code_and_tables(markdown: str) -> str:
    """Markdown without the blocks that are not prose."""
    return _CODE_OR_TABLE.sub("", markdown)


def unmarked(markdown: str) -> str:
    """Markdown without the marks at the start of its lines and around its words."""
    return _INLINE_MARKS.sub(r"\1", _LINE_MARKS.sub("", markdown))
