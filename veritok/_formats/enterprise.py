"""Wikimedia Enterprise's HTML dumps: a JSON object on each line, with a page as Wikipedia rendered it."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

from veritok._formats.base import FileType, RawRecord, ReadOptions, Row, Site
from veritok._formats.faults import MAX_RECORD_BYTES, RecordFault
from veritok._formats.json_text import parse_object
from veritok._formats.mediawiki import page_url, site_at
from veritok._formats.plain_text import LineFormat
from veritok._formats.streams import peek
from veritok._wikitext.rendered import HtmlCleaner

T = TypeVar("T", str, int)

_OF_A_PAGE = frozenset({"article_body", "is_part_of"})
_FILLED_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([^\n]++)")
# Parsoid repeats in the page's own head what the oldest records lack.
_HEAD_CHARS = 8192
_REVISION = re.compile(r'<html [^<>]*?about="[^"]*/revision/([0-9]{1,15})"')
_REDIRECT = re.compile(r'<link [^<>]*?rel="mw:PageProp/redirect"')


class Enterprise(LineFormat):
    """A page is a record. Its templates have been run, so its text needs no rules for them."""

    settings = ("language", "markup", "drop_sections")
    has_revisions = True

    def __init__(self, options: ReadOptions, file_type: FileType) -> None:
        super().__init__(options, file_type)
        assert file_type.site
        self._site = file_type.site

    @classmethod
    def site(cls, blocks: Iterable[bytes]) -> Site:
        fields = _first_record(blocks)
        try:
            url, database = _value(fields, "url", str), _value(fields, "is_part_of.identifier", str)
            language = _value(fields, "in_language.identifier", str)
        except RecordFault:  # reading the record reports it, with its line
            url = database = language = None
        site = site_at(url or "", database or "", language or "")
        if not site.language and site.is_wikimedia:
            return site.model_copy(update={"language": site.article_path.partition("//")[2].partition(".")[0]})
        return site

    def row(self, record: RawRecord) -> Row:
        fields, site = parse_object(record.data), self._site
        page_id, title = _value(fields, "identifier", int), _value(fields, "name", str)
        if page_id is None or title is None:
            raise RecordFault("not a page of an HTML dump, as it lacks an identifier or a name")
        if (_value(fields, "is_part_of.identifier", str) or site.database) != site.database:
            raise RecordFault("a page of another wiki than the first", "give each wiki a [[source]] of its own")
        html = _value(fields, "article_body.html", str)
        if html is None and (fields.get("article_body") or fields.get("sections")):
            raise RecordFault("a page without article_body.html", "get the dump that has the pages' HTML")
        head = (html or "")[:_HEAD_CHARS]
        revision = _value(fields, "version.identifier", int)
        if revision is None and (match := _REVISION.search(head)):
            revision = int(match[1])
        row = self.carrying(Row(str(page_id), title, revision=revision), fields)
        if namespace := _value(fields, "namespace.identifier", int):
            return row._replace(reason="namespace", detail=str(namespace))
        if _REDIRECT.search(head):
            return row._replace(reason="redirect")
        if not html or _value(fields, "event.type", str) == "delete":
            return row._replace(reason="no_text")
        text = self._cleaner.clean(html, title)
        self.lost_rows = self._cleaner.lost_rows
        return row._replace(url=page_url(site, title), text=text, timestamp=_value(fields, "date_modified", str))

    @cached_property
    def _cleaner(self) -> HtmlCleaner:
        options = self.options
        return HtmlCleaner(
            options.language, options.version, markup=options.markup, drop_sections=options.drop_sections
        )


def is_dump(blocks: Iterable[bytes]) -> bool:
    """Whether JSON Lines start with a page of such a dump. Records that have a `text` are documents as they are."""
    fields = _first_record(blocks)
    return "text" not in fields and {"name", "identifier"} <= fields.keys() and not _OF_A_PAGE.isdisjoint(fields)


def _first_record(blocks: Iterable[bytes]) -> dict[str, Any]:
    head, _ = peek(blocks, lambda head: b"\n" in head.lstrip() or len(head) > MAX_RECORD_BYTES)
    try:
        return parse_object(line[1]) if (line := _FILLED_LINE.match(head)) else {}
    except RecordFault:
        return {}


def _value(fields: dict[str, Any], name: str, kind: type[T]) -> T | None:
    """A field by its dotted name, or None if the record lacks it."""
    value: Any = fields
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return None
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**53):
        raise RecordFault(f"its {name} is not {'a whole number' if kind is int else 'a string'}")
    try:
        str(value).encode()
    except UnicodeError:
        raise RecordFault(f"its {name} is not valid Unicode") from None
    return value
