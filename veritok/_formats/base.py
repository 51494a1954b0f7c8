"""The interface of a source format: what a reader is told, and what it gives back."""

import io
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import IO, Any, ClassVar, Literal, NamedTuple

import rfc8785

from veritok._formats.faults import MAX_RECORD_BYTES, FileFault, RecordFault
from veritok._formats.segments import UnitBlock
from veritok._util import ids
from veritok.configs.editions import IDS_BY_TEXT, NEWEST
from veritok.configs.formats import entry_in
from veritok.storage.digests import Hash
from veritok.storage.manifests import Unit
from veritok.storage.records import Count, Record

File = IO[bytes] | io.RawIOBase
Compression = Literal["none", "bz2", "gzip", "xz", "zstd"]


class ReadOptions(Record):
    """The settings of a source that shape its records. A field named as a recipe's key gets that key's value."""

    source: str = "-"
    """Its name, which starts each id."""
    format: str = ""
    version: int = 1
    """The last edition that corrected how this source is read."""
    members: tuple[str, ...] | None = None
    on_error: Literal["stop", "drop"] = "stop"
    language: str = ""
    rules: Hash | None = None
    """The hash of the shipped template rules for that language, so that the cache notices when they change."""
    templates: dict[str, str] = {}
    markup: Literal["plain", "markdown"] = "plain"
    holes: Literal["keep", "drop"] = "keep"
    drop_sections: tuple[str, ...] | None = None
    text_field: str | tuple[str, ...] = "text"
    id_field: str = "id"
    title_field: str = "title"
    url_field: str = "url"
    keep: tuple[str, ...] = ()
    """The fields that become a row's `metadata`."""
    fields: tuple[str, ...] = ()
    """The fields that become a row's `fields`: those that filters look at, whether or not they are kept."""

    @property
    def text_fields(self) -> tuple[str, ...]:
        """`text_field`, as a list even if it names one."""
        return (self.text_field,) if isinstance(self.text_field, str) else self.text_field

    @property
    def named_fields(self) -> tuple[str, ...]:
        """Every field that is read, the text's first."""
        names = *self.text_fields, self.id_field, self.title_field, self.url_field, *self.keep, *self.fields
        return tuple(dict.fromkeys(filter(None, names)))


class Site(Record):
    """What the start of a dump says about its wiki."""

    database: str
    language: str
    article_path: str
    namespaces: dict[int, str]
    first_page: int | None
    is_wikimedia: bool = False


class SniffOptions(Record):
    """What a recipe says about its files. Whatever it leaves open is told from each file."""

    format: str | None = None
    encoding: str | None = None
    members: tuple[str, ...] | None = None
    may_be_pages: bool = False
    """Whether JSON Lines may be an HTML dump. A recipe that names a field for the text reads them as they are."""
    may_be_code: bool = False
    """Whether an archive may turn out to be a repository."""
    edition: int = NEWEST
    is_guarded: bool = False
    """Whether it is refused for what early releases let pass, such as damage. Not so for a corpus that they stored."""


class Archive(Record):
    """A tar or zip file. Its members all have one format, but each has its own compression and encoding."""

    kind: Literal["tar", "zip"]
    sniff_options: SniffOptions

    def with_options(self, **changes: Any) -> "Archive":
        """The same archive, with its members chosen or told in another way."""
        return Archive(kind=self.kind, sniff_options=self.sniff_options.model_copy(update=changes))


class FileType(Record):
    """What a file is."""

    format: str
    compression: Compression
    encoding: str = "utf-8"
    """Empty for a web page whose bytes are left to its parser."""
    lone_returns: bool = False
    """Whether lines end in a carriage return alone."""
    site: Site | None = None
    archive: Archive | None = None
    edition: int = NEWEST
    is_guarded: bool = False
    """Both as in `SniffOptions`."""

    @property
    def reader(self) -> type["Format"]:
        """The class that reads its records."""
        return format_named(self.format, self.edition)

    @property
    def is_sequence(self) -> bool:
        """Whether its records can only be found in one pass from its start."""
        return self.archive is not None or self.reader.cut == "sequential"

    @property
    def can_seek(self) -> bool:
        """Whether its text can be read from any byte on."""
        return self.compression in ("none", "bz2") and self.encoding == "utf-8" and not self.lone_returns

    @property
    def is_one_record(self) -> bool:
        """Whether the file is a single document."""
        return self.archive is None and self.reader.cut == "whole"


@dataclass(frozen=True)
class FileSlice:
    """The part of a file that is to be read: one unit of it, or all."""

    file: File
    """The file as it is stored, for a format that seeks."""
    unit_blocks: Iterable[UnitBlock]
    """Its decompressed bytes from the unit's start on, in UTF-8 unless the format is binary. They are read lazily."""
    unit: Unit
    path: str = ""
    """The file's relative path, where that names the document."""
    limit: int | None = None

    def blocks(self) -> Iterator[bytes]:
        """The bytes alone, for a format that is only ever given a whole file."""
        return (block.data for block in self.unit_blocks)


class RawRecord(NamedTuple):
    """A page, line or table row as it was found."""

    place: str
    """Where it is, for an error message: `line 7`."""
    data: Any
    """Bytes or a dictionary of fields; or the `RecordFault` that kept it from being either."""
    path: str = ""
    """The relative path of the file, if the record is all of it. That is then its id."""


class Row(NamedTuple):
    """What a record becomes: a document, or with a `reason`, a row of the ledger."""

    id: str = ""
    """A format gives the record's own id, or none. `Format.rows` adds the source's name, and makes one for none."""
    title: str = ""
    url: str = ""
    text: str = ""
    revision: int | None = None
    timestamp: str | None = None
    metadata: str | None = None
    fields: str | None = None
    reason: str | None = None
    detail: str = ""
    conversation: str | None = None
    """If it is one, its `Conversation.stored`. Then `text` is its `Conversation.text`."""


Kind = Literal["text", "conversation", "both"]
"""What a record holds. One that has both is read as its text."""


class Counted(Record):
    """How many lines and records a unit holds, so that the units after it know their line numbers and positions."""

    lines: Count = 0
    records: Count


class Format(ABC):
    """A reader of one format. One is made for each unit.

    `records` only finds the records, and should be quick, as it may have to run through a whole file on one worker.
    The work of making text belongs in `row`, which always runs on all workers at once.
    """

    cut: ClassVar[Literal["ranges", "row_groups", "whole", "sequential"]]
    """How a file is shared out among units.

    - `ranges`: `records` can start at any byte of the text, since a delimiter marks each record. It needs `first`,
      which `LineFormat` has.
    - `row_groups`: it seeks in the file to whatever belongs to the unit.
    - `whole`: the file is one record.
    - `sequential`: it is given the whole file once, and the records are stored so that units can share them out.
    """
    settings: ClassVar[tuple[str, ...]] = ()
    """The recipe's keys that count for this format, of those that don't for all."""
    is_numbered: ClassVar[bool] = True
    """Whether units are counted before they are read, for line numbers and the ids of records without a text."""
    has_revisions: ClassVar[bool] = False
    """Whether several records may be revisions of one page, of which only the newest counts."""

    def __init_subclass__(cls) -> None:
        if getattr(cls, "cut", None) == "ranges" and cls.first is Format.first:
            raise TypeError(f"{cls.__name__} is cut by ranges, so it needs `first`; a sequential format doesn't")

    def __init__(self, options: ReadOptions, file_type: FileType) -> None:
        self.options, self.file_type = options, file_type
        self.seen: set[str] = set()
        """The named fields that some record had."""
        self.firsts: dict[Kind, str] = {}
        """The place of the first record of each kind."""
        self.beside_text = ""
        """The field with the messages of a record that has both."""
        self.unknown_templates: Counter[str] = Counter()
        self.holes = self.lost_rows = 0
        """Sentences that a dropped template broke, and rows of tables that were left out."""

    @abstractmethod
    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        """The records that start in the part's unit. Raises `FileFault` if the file can't be read on."""

    @abstractmethod
    def row(self, record: RawRecord) -> Row:
        """What a record becomes. Raises `RecordFault` if it is broken."""

    @classmethod
    def site(cls, blocks: Iterable[bytes]) -> Site | None:
        """The wiki that a file is a dump of, from as much of its text as that takes."""
        return None

    def count(self, part: FileSlice) -> Counted:
        """The unit's records, and its lines if the format is made of them."""
        return Counted(records=sum(1 for _ in self.records(part)))

    def first(self, blocks: Iterable[UnitBlock], limit: int) -> Iterator[tuple[bytes, bool]]:
        """For a format cut by ranges: the file ended after `limit` records, in parts, each with whether it is one."""
        raise NotImplementedError

    def rows(self, records: Iterable[RawRecord], records_before: int = 0) -> Iterator[Row]:
        """A row for each record, with its full id. A broken record stops the reading unless the recipe drops it."""
        options = self.options
        source, carries = options.source, bool(options.keep or options.fields)
        is_by_text = options.version >= IDS_BY_TEXT
        for position, record in enumerate(records, records_before + 1):
            try:
                if isinstance(record.data, RecordFault):
                    raise record.data
                row = self.row(record)
            except RecordFault as fault:
                if options.on_error == "stop":
                    raise FileFault(
                        f", {record.place}: {fault}; {fault.remedy}, "
                        'or set on_error = "drop" to put such records in the ledger'
                    ) from None
                row = Row(reason="malformed", detail=str(fault))
            if carries and row.metadata is None and row.fields is None:
                row = self.carrying(row, {})
            kind: Kind = "conversation" if row.conversation else "text"
            if kind not in self.firsts and not row.reason:
                self.firsts[kind] = record.place
            content = row.conversation or row.text
            own = row.id or record.path or (is_by_text and content and ids.of_text(content))
            # The mark keeps record 3 apart from a record whose own id is 3.
            yield Row._make((f"{source}:{own or f'#{position}'}", *row[1:]))

    def field(self, fields: Mapping[str, Any], name: str) -> Any:
        """A field's value, or None. A name with dots reaches into nested fields, unless a field has that very name."""
        value: Any = fields.get(name) if name else None
        if "." in name and name not in fields:
            value = fields
            for key in name.split("."):
                value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            self.seen.add(name)
        return value

    def carrying(self, row: Row, fields: Mapping[str, Any]) -> Row:
        """The row with those of a record's fields that the recipe keeps or filters by."""
        if not (self.options.keep or self.options.fields):
            return row
        metadata, carried = (self._as_json(fields, names) for names in (self.options.keep, self.options.fields))
        return row._replace(metadata=metadata, fields=carried)

    def _as_json(self, fields: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
        if not names:
            return None
        try:
            values = {name: value for name in names if (value := _plain(self.field(fields, name))) is not None}
            data = rfc8785.dumps(values)
        except (UnicodeError, rfc8785.CanonicalizationError):
            raise RecordFault("a field that is kept or filtered by is not valid Unicode") from None
        if len(data) > MAX_RECORD_BYTES:
            raise RecordFault(f"the kept fields are over the limit of {MAX_RECORD_BYTES >> 20} MiB")
        return data.decode()


@cache
def format_named(name: str, edition: int) -> type[Format]:
    """The class of a registered format, imported now if it hasn't been."""
    module, _, attribute = entry_in(edition, name).reader.partition(":")
    reader: type[Format] = getattr(import_module(f"veritok._formats.{module}"), attribute)
    return reader


def _plain(value: Any) -> Any:
    """A value in the types of canonical JSON. An integer that a double can't hold keeps its digits, as a string."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) < 2**53 else str(value)
        case float():
            return value if math.isfinite(value) else None
        case bytes():
            return value.decode()
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return str(value)
