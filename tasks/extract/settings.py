"""A source's settings, completed from its first file."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import JsonValue

from veritok._curation.filters import Filter
from veritok._formats.base import FileType, ReadOptions, format_named
from veritok._wikitext import rules_digest
from veritok.configs.editions import FIRST, FORMATS_SINCE, KEYS_SINCE, default_in, version_in
from veritok.configs.formats import ORIGINAL_FORMATS, WIKI_FORMATS, entry_in
from veritok.configs.recipe import SourceSettings

_WIKIMEDIA_LICENSE = "CC-BY-SA-4.0"
_FIELD_SETTINGS = {"text_field", "id_field", "title_field", "url_field"}
_FORMAT_SETTINGS = {*_FIELD_SETTINGS, "language", "templates", *KEYS_SINCE}
"""The keys that are recorded only for a format that names them."""


def resolve_source(source: SourceSettings, file_type: FileType, fallback_name: str) -> SourceSettings:
    """The source with its name, format, language and licence filled in."""
    site = file_type.site
    database = re.sub(r"[^A-Za-z0-9._-]+", "-", site.database).strip("._-")[:64] if site else ""
    language = re.sub(r"[^A-Za-z0-9-]", "", site.language)[:32] if site else ""
    return source.model_copy(
        update={
            "name": source.name or source.wiki or database or fallback_name,
            "format": file_type.format,
            "language": language if source.language is None else source.language,
            "license": source.license or (_WIKIMEDIA_LICENSE if site and site.is_wikimedia else None),
        }
    )


def recorded(resolved: SourceSettings, files: Sequence[tuple[str, str]], edition: int) -> dict[str, JsonValue]:
    """A source as a manifest holds it, given each file's digest and the path that names its document, if one does."""
    unused = {"mirror", "layout", "store", "files"} | ({"date"} if resolved.date == "latest" else set())
    unused |= _FORMAT_SETTINGS - set(format_named(str(resolved.format), edition).settings)
    unused |= {"holes"} if resolved.holes == default_in(edition, "holes") else set()
    listed: list[JsonValue] = [{"path": digest, "name": path} if path else digest for digest, path in files]
    table = resolved.model_dump(mode="json", exclude=unused, exclude_none=True)
    return table if resolved.corpus else {**table, "files": listed}


def fields_of(source: SourceSettings) -> ReadOptions:
    """Only which fields are read from a source's records, and of a corpus, which rows."""
    needed = tuple(sorted({name for each in source.filters for name in each.fields()}))
    return ReadOptions(
        source=str(source.name) if source.corpus else "-",
        fields=needed,
        **source.model_dump(include={*_FIELD_SETTINGS, "keep"}, exclude_none=True),
    )


def read_options(resolved: SourceSettings, edition: int) -> ReadOptions:
    """All that a format's reader is told about a resolved source."""
    shared = resolved.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
    shared.setdefault("holes", default_in(edition, "holes"))
    format_ = str(resolved.format)
    version = max(version_in(edition, "extract", f"extract.{format_}"), FORMATS_SINCE.get(format_, FIRST))
    rules = rules_digest(resolved.language or "", version) if format_ in WIKI_FORMATS else None
    return ReadOptions(
        **shared, fields=fields_of(resolved).fields, source=resolved.name or "", version=version, rules=rules
    )


def filters_in(edition: int, filters: Sequence[Filter]) -> list[Filter]:
    """A source's filters as an edition runs them."""
    own = [each.in_version(version_in(edition, f"filter.{each.use}")) for each in filters]
    return [each.after(own[:number]) for number, each in enumerate(own)]


def libraries_of(all_options: Sequence[ReadOptions]) -> set[str]:
    """The pinned libraries that shaped these sources' text."""
    return {library for options in all_options for library in entry_in(options.version, options.format).libraries}


def what_ran(all_options: Sequence[ReadOptions], edition: int) -> dict[str, Any]:
    """A corpus manifest's `steps` and `rules`. A format or an archive that release 0.1 lacks is a step of its own."""
    added = {f"extract.{options.format}": 1 for options in all_options if options.format not in ORIGINAL_FORMATS}
    if any(options.members is not None for options in all_options):
        added["extract.archive"] = 1
    extract = max(options.version for options in all_options)
    return {
        "steps": {"extract": extract, "curate": version_in(edition, "curate"), **added},
        "rules": {options.language: options.rules for options in all_options if options.rules},
    }
