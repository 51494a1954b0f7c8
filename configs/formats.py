"""The source formats that a recipe can name.

A new format is a module in `veritok/_formats` with a subclass of `Format`, and a line here. The class is imported only
when a file needs it.
"""

import re
from typing import NamedTuple

from veritok.configs.editions import BROWSER_PAGES


class FormatEntry(NamedTuple):
    """How a format is told, and where its reader is."""

    reader: str
    """As `module:Class`."""
    suffixes: tuple[str, ...] = ()
    start: bytes | None = None
    """A pattern for the first 4 KiB, once they are decompressed and, for a text format, in UTF-8.

    Without one, only its suffix tells. A format whose files are zip files needs one, or they are taken for archives.
    """
    is_binary: bool = False
    """Whether its bytes are read as they are, and not as text in some encoding."""
    libraries: tuple[str, ...] = ()
    """The pinned libraries that shape its text, which a manifest records."""

    def fits(self, start: bytes) -> bool:
        """Whether a file starts as the format's pattern says."""
        return bool(self.start and re.match(self.start, start, re.DOTALL))


_XML_PROLOG = rb"(?>(?:\s|<\?.{0,200}?\?>|<!--.{0,2000}?-->)*)"
_JSON_SUFFIXES = ("json", "jsonl", "ndjson")
_ARRAY_OR_INDENTED = rb'\s*(?:\[\s*[{"\]]|\{(?:[^\n]*[,\[{])?[ \t\r]*[\r\n]\s*")'
_WARC = rb"WARC/[01]\.[0-9]+\r?\n"
_ONLY_TEXT = rb"(?!.*WARC-Type: res).*WARC-(?:Type: conversion|Filename: [^\n]*\.wet\b)"

# Of the formats that have a file's suffix, or of all if none has it, the first whose pattern matches is taken. If no
# pattern does, it is the last with that suffix.
FORMATS = {
    "mediawiki": FormatEntry("mediawiki:MediaWiki", ("xml",), _XML_PROLOG + rb"<(?:mediawiki\b|!DOCTYPE|!ENTITY)"),
    "enterprise": FormatEntry("enterprise:Enterprise", libraries=("selectolax",)),
    "parquet": FormatEntry("columnar:Parquet", ("parquet",), rb"PAR1.*\0", is_binary=True),
    "arrow": FormatEntry("columnar:Arrow", ("arrow", "feather"), rb"ARROW1\0|\xff{4}...\0", is_binary=True),
    "wet": FormatEntry("wet:Wet", ("wet",), _WARC + _ONLY_TEXT, is_binary=True),
    "warc": FormatEntry("web_pages:Warc", ("warc",), _WARC, is_binary=True, libraries=("turbohtml",)),
    "json": FormatEntry("json_text:Json", _JSON_SUFFIXES, _ARRAY_OR_INDENTED),
    "jsonl": FormatEntry("json_text:JsonLines", _JSON_SUFFIXES, rb"\s*\{"),
    "csv": FormatEntry("delimited:Csv", ("csv", "tsv")),
    "unquoted_tsv": FormatEntry("delimited:UnquotedTsv"),
    "escaped_csv": FormatEntry("delimited:EscapedCsv"),
    "html": FormatEntry("web_pages:Html", ("html", "htm", "xhtml"), libraries=("turbohtml",)),
    "text": FormatEntry("plain_text:PlainText", ("txt", "text", "md")),
    "code": FormatEntry("plain_text:Code"),
    "lines": FormatEntry("plain_text:Lines"),
    "corpus": FormatEntry("corpus:CorpusShard", is_binary=True),
}

_BEFORE_BROWSER_PAGES = {
    "html": FORMATS["html"]._replace(reader="old_pages:OldHtml", libraries=("resiliparse",)),
    "warc": FORMATS["warc"]._replace(reader="old_pages:OldWarc", libraries=("resiliparse",)),
}

FORMAT_LIBRARIES = {name for entry in (*FORMATS.values(), *_BEFORE_BROWSER_PAGES.values()) for name in entry.libraries}
"""Those that any format names, in any edition."""

WIKI_FORMATS = ("mediawiki", "enterprise")
"""Those whose records are a wiki's pages, and whose text the shipped rules shape."""

ORIGINAL_FORMATS = ("mediawiki", "parquet", "jsonl", "text", "lines")
"""Those of release 0.1. A manifest names any other as a step, so that a release without it declines to audit."""

ALWAYS_CHOSEN = ("mediawiki", "parquet", "arrow", "wet", "warc", "json", "jsonl", "csv", "html", "text")
"""Those whose suffixes choose an archive's members by default, whichever format the source is in.

A manifest doesn't list the members, so this is frozen: a new format must not change what a stored archive gives.
"""

HTML_START = _XML_PROLOG + rb"(?i:<(?:!doctype html|html|head|body)\b)"


def entry_in(edition: int, name: str) -> FormatEntry:
    """A format as an edition reads it."""
    if edition < BROWSER_PAGES and name in _BEFORE_BROWSER_PAGES:
        return _BEFORE_BROWSER_PAGES[name]
    return FORMATS[name]
