"""Finding e-mail addresses in any script, and telling them from code, where `@` multiplies or names a host."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from veritok._curation.filters.prose import MARKS
from veritok._curation.words import unspaced

_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
_UNSPACED = "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in unspaced())
_SPACED = f"[^{MARKS}{_UNSPACED}{_LATIN}0-9]"
_SIGN = "[0-9._%+-]"
_MAX_NAME_CHARS = 64
_LOOK_AHEAD_CHARS = 16

_AT = re.compile("@|＠|%40")
# Read backwards from the @. Where no space says where a name starts, a change of script does.
_NAME = re.compile(
    rf"{_SIGN}*+[{_LATIN}](?:[{_LATIN}]|{_SIGN}|'(?=[{_LATIN}]))*+"
    rf"|{_SIGN}*+{_SPACED}(?:{_SPACED}|{_SIGN})*+|{_SIGN}++|[{_UNSPACED}]{{1,16}}"
)
_HOST = re.compile(rf"(?:[^{MARKS}]|-){{1,63}}+(?:\.(?:[^{MARKS}]|-){{1,63}}+){{1,8}}")
# A word in another script, or with a capital, may follow an address without a space.
_ENDING = re.compile(rf"xn--[a-z0-9-]++|[A-Z]?[a-z]++|[A-Z]++|{_SPACED}++")
_FREE_MAIL = re.compile(r"(?:gmail|hotmail|outlook|yahoo)\.[a-z]{2,4}", re.ASCII | re.IGNORECASE)
# Read from the start of a match, with what follows it. In doubt it is an address.
_CODE = re.compile(
    r"""
      (?:git|hg)@(?:git(?:hub|lab)\.com|bitbucket\.org|[\w.-]++[:/]\S)      # a repository
    | [\w.+-]++@[\w.-]++:(?:~|[0-9]*/)                                      # a path on a host
    | (?![\w.+-]++@[\w.-]+\.(?:com|org|edu)\b)(?:
          (?:\w@[\w.]++|[\w.+-]++@\w\.[\w.]++)[(\[]                         # a call, with a name of one letter
        | [\w.+-]++@[\w.]+\.(?:to|int|run|show)\(
        | \w\w?@(?:self|this|cls)\.
        | [\w.+-]++@(?:self|this|cls)\.\w++(?:[(\[]|\.[a-z_]{3})
        | [\w.+-]++@[0-9]x\.(?:mov|zip)\b                                   # a file for a dense screen
    )
    """,
    re.ASCII | re.VERBOSE,
)


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Where each address starts and stops."""
    done = 0
    for at in _AT.finditer(text):
        name = _NAME.match(text[max(at.start() - _MAX_NAME_CHARS, done) : at.start()][::-1])
        if name and (stop := _end_of_host(text, at.end())):
            start = at.start() - len(name[0].rstrip("."))
            if start < at.start() and not _CODE.match(text, start, stop + _LOOK_AHEAD_CHARS):
                yield start, (done := stop)


def _end_of_host(text: str, start: int) -> int | None:
    """The end of the last label that is a top-level domain. A sentence may go on right after its full stop."""
    host = found[0] if (found := _HOST.match(text, start)) else ""
    while "." in host:
        host, _, label = host.rpartition(".")
        endings = [word[0]] if (word := _ENDING.match(label)) else [label[:size] for size in range(len(label), 1, -1)]
        for ending in endings:
            if ending in _domains() or ending.startswith("xn--"):
                return start + len(host) + 1 + len(ending)
    return misspelt.end() if (misspelt := _FREE_MAIL.match(text, start)) else None


@cache
def _domains() -> frozenset[str]:
    """In lower case, in capitals and with a first capital. The cases of these letters are alike in every Unicode."""
    lines = Path(__file__).with_name("domains.txt").read_text("utf-8").splitlines()
    names = [name for line in lines if not line.startswith("#") for name in line.split()]
    return frozenset(spelt for name in names for spelt in (name, name.upper(), name.capitalize()))
