"""FineWeb-2's thresholds and stop words for each language, and the codes that name them.

A *name* is a language in one script, as FineWeb-2 spells it: `ell_Grek`. A *code* is a name, or a language in any of
its scripts: `el` or `ell`. `tools/make_language_table.py` writes the table.
"""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

ENGLISH = "en"
"""Both its code and its name. FineWeb-2 has no row for it, and the filters' own defaults are its thresholds."""

# FineWeb-2 splits these with a segmenter: Korean has spaces, but joins its stop words on.
_UNSPACED_SCRIPTS = ("_Hang", "_Hani", "_Jpan", "_Khmr", "_Laoo", "_Mymr", "_Thai", "_Tibt")
_SAMPLE_CHARS = 2000


@cache
def _table() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("thresholds.json").read_bytes()))


@cache
def _names_by_code() -> dict[str, tuple[str, ...]]:
    names: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for name in _table()["languages"]:
        names[name] = (name,)
        names[name.partition("_")[0]] += (name,)
    return {ENGLISH: (ENGLISH,), **{code: names[meant] for code, meant in _table()["codes"].items()}, **names}


def codes() -> list[str]:
    """All that have thresholds."""
    return list(_names_by_code())


def known_code(spelling: str) -> str | None:
    """A code in its usual letter case, if it has thresholds."""
    language, joint, script = spelling.partition("_")
    code = language.lower() + joint + script.capitalize()
    if code in (ENGLISH, "eng", "eng_Latn"):
        return ENGLISH
    return code if spelling.isascii() and code in _names_by_code() else None


def names_of(code: str) -> tuple[str, ...]:
    """A language's name in each script that it is written in."""
    return _names_by_code()[code]


def are_alike(one: str, other: str) -> bool:
    """Whether two codes stand for one language that has thresholds."""
    names = _names_by_code()
    return not set(names.get(one, ())).isdisjoint(names.get(other, ()))


def name_for(code: str, text: str) -> str:
    """Of a language's names, the one whose stop words make up most of a text's start."""
    if len(names := names_of(code)) == 1:
        return names[0]
    sample = text[:_SAMPLE_CHARS]
    return max(names, key=lambda name: sum(sample.count(word) * len(word) for word in figures(name)["stop_words"]))


@cache
def figures(name: str) -> dict[str, Any]:
    """By the keys of the filters. `min_score` is the least probability that GlotLID must give the language."""
    row = dict(zip(_table()["keys"], _table()["languages"][name], strict=True))
    return row | {"stop_words": tuple(row["stop_words"])}


def is_unspaced(name: str) -> bool:
    """Whether no spaces tell where the language's words end."""
    return name.endswith(_UNSPACED_SCRIPTS)
