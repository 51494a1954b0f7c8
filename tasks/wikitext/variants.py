"""The markup of wikis that are read in several scripts: `-{zh-hans:软件;zh-hant:軟體}-`."""

import re
from collections.abc import Sequence

_MAX_NESTING = 3
_INNERMOST = re.compile(rb"-\{((?>(?:[^-}]++|-(?!\{)|\}(?!-))*))\}-")
_FLAGS = re.compile(rb"([-A-Za-z; ]{0,40})\|")
_LABEL = re.compile(rb"(?:\A|;)(?:[^;:=]*+=>)?\s*+((?:zh|sr|kk|ku|uz|gan|wuu|crh|tg|iu|shi)(?:-[A-Za-z]++)?)\s*+:")
# These set a rule or a title for the page, and show nothing in place.
_SILENT_FLAGS = frozenset({b"H", b"T", b"-"})


def choose_variants(text: bytes, preferred: Sequence[bytes]) -> bytes:
    """Keep the first of the `preferred` variants that each span offers. A wiki with none has no such markup."""
    for _ in range(_MAX_NESTING if preferred else 0):
        text, count = _INNERMOST.subn(lambda span: _choose(span[1], preferred), text)
        if not count:
            break
    return text


def _choose(body: bytes, preferred: Sequence[bytes]) -> bytes:
    if flags := _FLAGS.match(body):
        names = set(flags[1].replace(b";", b" ").split())
        body = body[flags.end() :]
        if names & _SILENT_FLAGS:
            return b""
        if b"R" in names:
            return body
    plain, *labelled = _LABEL.split(body)
    if plain.strip() or not labelled:
        return body
    offered = {name.lower(): text for name, text in zip(labelled[::2], labelled[1::2], strict=True)}
    chosen: bytes = next((offered[name] for name in preferred if name in offered), labelled[1])
    return chosen.strip().removesuffix(b";")
