"""What a reader is told, and what it gives back."""

from typing import Literal, NamedTuple

from veritok.storage.digests import Hash
from veritok.storage.records import Record


class Reading(Record):
    """The settings of a source that shape its records."""

    source: str
    on_error: Literal["stop", "drop"]
    language: str
    rules: Hash | None
    """The hash of the shipped template rules for that language, so that the cache notices when they change."""
    templates: dict[str, str]
    text_field: str
    id_field: str
    title_field: str
    url_field: str


class Row(NamedTuple):
    """A page, line or table row: a document, or with a `reason`, a record that is none."""

    id: str
    title: str = ""
    url: str = ""
    text: str = ""
    revision: int | None = None
    timestamp: str | None = None
    reason: str | None = None
    detail: str = ""
