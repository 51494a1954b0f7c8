"""A first look at a file: its records' fields, and which of them are the text, the id, the title and the URL."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

from veritok._formats.base import File, FileType, ReadOptions
from veritok._formats.conversations import USUAL_FIELDS, holds_messages
from veritok._formats.faults import FileFault, RecordFault, not_utf8
from veritok._formats.fields import MAX_ID_CHARS, FieldFormat
from veritok._formats.records import FileReader
from veritok._formats.sniffing import whole_file

MAX_RECORDS = 1000
MAX_FIELDS = 500
CRAWL_FORMATS = ("wet", "warc")
WEB_FORMATS = (*CRAWL_FORMATS, "html")

_MAX_BYTES = 2**22
_MAX_DEPTH = 3
_MAX_PAGES = 100

# In order of preference. Case, and marks between words, don't count.
_TEXTS = (
    "text",
    "question+answer",
    "question+answers",
    "instruction+input+output",
    "instruction+context+response",
    "instruction+output",
    "instruction+response",
    "prompt+completion",
    "prompt+response",
    "problem+solution",
    "input+output",
    *"content body rawcontent fulltext maintext plaintext markdown article document contents".split(),  # noqa: SIM905
)
_LABELS = {
    "id": ("id", "docid", "documentid", "uuid", "guid", "uid"),
    "title": ("title", "headline", "subject"),
    "url": ("url", "uri", "link", "sourceurl", "permalink"),
}
_LIKELY = (*(name for names in _TEXTS for name in names.split("+")), "id", "title", "url")
_PROSE = re.compile(r"\S\s+\S|[^\0-\x7f]")
_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")

Fields = dict[str, Any]


@dataclass(frozen=True)
class Survey:
    """A file's first records, with nested fields under dotted names. A format without fields has none."""

    file_type: FileType
    records: Sequence[Fields] = ()
    broken: int = 0
    text: tuple[str, ...] = ()
    is_guess: bool = False
    """Whether the text is just the longest field, as no field has a usual name."""
    pages: Sequence[str] = ()
    """In a format for web pages, the texts of the first."""
    name: str = ""
    has_conversations: bool = False
    """Whether the fields in `text` hold messages."""


def survey(file: File, file_type: FileType) -> Survey:
    """Raises `FileFault` if the records have fields and none of them is text."""
    if file_type.format in WEB_FORMATS:
        rows = islice(FileReader(file, file_type, ReadOptions(on_error="drop")).rows(), _MAX_PAGES)
        return Survey(file_type, pages=[row.text for row in rows if row.text])
    if not issubclass(file_type.reader, FieldFormat):
        return Survey(file_type)
    found = list(islice(_records(file, file_type, file_type.reader(ReadOptions(), file_type)), MAX_RECORDS))
    faults = [each for each in found if isinstance(each, RecordFault)]
    if any(str(fault) == str(not_utf8()) for fault in faults):
        raise FileFault("is not valid UTF-8: set encoding")
    if not (records := [each for each in found if isinstance(each, dict)]):
        if faults:
            raise FileFault(f"has no record that can be read: {faults[0]}")
        return Survey(file_type)
    values = _by_name(records)
    if lists := _message_fields(values):
        named = "text" if lists[0] in USUAL_FIELDS and "text" not in values else lists
        rows = islice(FileReader(file, file_type, ReadOptions(text_field=named, on_error="drop")).rows(), len(found))
        broken = sum(row.reason is not None for row in rows)
        # If all are, the trial that follows says what is wrong.
        return Survey(file_type, records, broken * (broken < len(found)), lists, has_conversations=True)
    texts = {name: own for name, own in values.items() if all(isinstance(value, str) for value in own) and any(own)}
    for names in _TEXTS:
        if all(named := tuple(_named(texts, name) for name in names.split("+"))):
            return Survey(file_type, records, len(faults), named)
    prose = {name: size for name, own in values.items() if (size := _prose_chars(own))}
    if not (longest := max(prose, key=prose.__getitem__, default="")):
        raise FileFault(f"has no field that holds text; its fields are {[name[:40] for name in values][:20]}")
    if longest not in texts:
        raise FileFault(f"has most of its text in {longest[:40]!r}, which is not always a string: make it one")
    if file_type.format == "csv" and _looks_like_data(values, longest):
        raise FileFault("seems to have no header: put the names of its columns on its first line")
    return Survey(file_type, records, len(faults), (longest,), is_guess=True)


def label_field(records: Sequence[Fields], role: str, text: Sequence[str]) -> str:
    """The field that is the records' id, title or URL, or "". An id is one only if no two records share it."""
    values = {name: own for name, own in _by_name(records).items() if name not in text}
    for name in filter(None, (_named(values, name) for name in _LABELS[role])):
        own = [value for value in values[name] if value != ""]
        is_plain = all(type(value) in (str, int) or (type(value) is float and abs(value) < 2**53) for value in own)
        if is_plain and own and (role != "id" or len({str(value)[:MAX_ID_CHARS] for value in own}) == len(own)):
            return name
    return ""


def field_names(records: Sequence[Fields]) -> list[str]:
    """Those that a recipe could keep, in the order in which they first occur."""
    return [name for name, own in _by_name(records).items() if not any(isinstance(value, bytes) for value in own)]


def _message_fields(values: Mapping[str, list[Any]]) -> tuple[str, ...]:
    found = [name for name, own in values.items() if any(holds_messages(value, name) for value in own)]
    if usual := [name for name in found if name in USUAL_FIELDS]:
        return (usual[0],)
    if set(found) == {"prompt", "completion"}:
        return "prompt", "completion"
    if len(found) > 1:
        raise FileFault(f"has messages in several fields, {found[:20]}: write a recipe whose text_field chooses")
    return tuple(found)


def _records(file: File, file_type: FileType, parser: FieldFormat) -> Iterator[Fields | RecordFault]:
    names = parser.columns(whole_file(file, file_type), _LIKELY)[:MAX_FIELDS]
    columns = tuple(name for name, count in Counter(names).items() if name and count == 1)
    size = 0
    for record in FileReader(file, file_type, ReadOptions(text_field=columns or "text")).records():
        try:
            if isinstance(record.data, RecordFault):
                raise record.data
            yield (fields := dict(islice(_flat(parser.parse(record.data)), MAX_FIELDS)))
            size += sum(len(value) for value in fields.values() if isinstance(value, str | bytes))
        except RecordFault as fault:
            yield fault
        if size > _MAX_BYTES:
            return


def _flat(fields: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if value is None or not name or re.search("[\ud800-\udfff]", name) or (above and "." in name):
            continue  # no recipe could name it
        if isinstance(value, dict) and len(above) < _MAX_DEPTH and "." not in name:
            yield from _flat(value, (*above, name))
        else:
            yield ".".join((*above, name)), _decoded(value)


def _decoded(value: Any) -> Any:
    """A table's strings come as bytes, as do its images."""
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        return value


def _by_name(records: Sequence[Fields]) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for record in records:
        for name, value in record.items():
            values[name].append(value)
    return values


def _named(names: Mapping[str, object], usual: str) -> str:
    """The field that has a usual name: in that very spelling, or else the least nested."""
    found = [name for name in names if re.sub(r"[-_ ]", "", name.rpartition(".")[2]).lower() == usual]
    return min(found, key=lambda name: (name != usual, name.count(".")), default="")


def _prose_chars(value: Any) -> int:
    """How much of a value is text in words, however it is nested."""
    if isinstance(value, list | dict):
        return sum(map(_prose_chars, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) and _PROSE.search(value) else 0


def _looks_like_data(values: Mapping[str, list[Any]], text: str) -> bool:
    """Whether a table's header is like the rows below it. A form's export has long questions for names."""
    is_long = len(text) > max(20, fmean(map(len, values[text])) / 3) and not text.endswith("?")
    return is_long or any(_NUMBER.fullmatch(name) or name in own for name, own in values.items())
