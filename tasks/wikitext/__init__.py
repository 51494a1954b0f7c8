"""Wikitext to the plain text that a reader sees."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

__all__ = ["Cleaner", "rules_digest"]

_HIDDEN = re.compile(r"<!--.*?-->|<ref[^<>]*/>|<ref[^<>]*>.*?</ref>", re.DOTALL)
_BRACES = re.compile(r"(\{\{|\}\}|\{\||\|\}(?!\}))")
_LINK = re.compile(r"\[\[(?:[^\[\]|:]*\|)?([^\[\]:]*)\]\]")
_REST = re.compile(r"\[\[[^\[\]]*\]\]|<[^<>]*>|''+|^[*#:;= ]+|=+$", re.MULTILINE)


class Cleaner:
    """Drops templates, tables and references, and unwraps links."""

    def __init__(self, language: str, namespaces: Mapping[int, str], templates: Mapping[str, str]) -> None:
        self.unknown_templates: Counter[str] = Counter()

    def clean(self, wikitext: str, title: str) -> str:
        kept, depth = [], 0
        for piece in _BRACES.split(_HIDDEN.sub("", wikitext)):
            if piece in ("{{", "{|"):
                depth += 1
            elif piece in ("}}", "|}"):
                depth = max(depth - 1, 0)
            elif not depth:
                kept.append(piece)
        text = _REST.sub("", _LINK.sub(r"\1", "".join(kept)))
        return "\n".join(filter(None, (line.strip(" \t") for line in text.split("\n"))))


def rules_digest(language: str) -> str:
    """The hex SHA-256 of the shipped rules."""
    tables = sorted((Path(__file__).parent / "rules").glob("*.toml"))
    return hashlib.sha256(b"".join(table.read_bytes().replace(b"\r\n", b"\n") for table in tables)).hexdigest()
