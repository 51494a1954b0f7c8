"""Files that can only be read from their start: archives, and the sequential formats.

Their records are found in one pass and written a line each, so that units can share them out like any other lines. A
line is a JSON header, a tab, the record's data with its newlines escaped, and a full stop. The ranges of published
units count these bytes, so the form is frozen.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veritok._formats import archives, choosing
from veritok._formats.base import Archive, FileSlice, FileType, RawRecord, ReadOptions
from veritok._formats.compression import Meter
from veritok._formats.faults import FileFault, RecordFault, inside
from veritok._formats.segments import UnitBlock, filled_lines
from veritok._formats.sniffing import sniff_member, whole_file
from veritok._formats.splits import Splits
from veritok._formats.streams import File

_ESCAPE, _ESCAPED_ESCAPE, _ESCAPED_NEWLINE = b"\x10", b"\x10\x11", b"\x10\x12"


def all_records(
    file: File, file_type: FileType, options: ReadOptions, meter: Meter = iter, skipped: Counter[str] | None = None
) -> Iterator[RawRecord]:
    """Every record of a file in any format. `skipped` counts, by suffix, an archive's members that aren't read."""
    if file_type.archive:
        return _member_records(
            file, file_type, file_type.archive, options, meter, Counter() if skipped is None else skipped
        )
    return file_type.reader(options, file_type).records(_metered(whole_file(file, file_type), meter))


def as_line(record: RawRecord) -> bytes:
    """A record as a line of the stored sequence."""
    match record.data:
        case RecordFault() as fault:
            kind, data = "fault", _as_json([str(fault), fault.remedy])
        case bytes() as data:
            kind, data = "bytes", data.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(b"\n", _ESCAPED_NEWLINE)
        case fields:
            kind, data = "fields", _as_json(fields)
    return b"%b\t%b.\n" % (_as_json([kind, record.place, record.path]), data)


def stored_records(part: FileSlice) -> Iterator[RawRecord]:
    """The records of one unit of a stored sequence."""
    for _, line in filled_lines(part.unit_blocks, at_start=part.unit.start == 0):
        if line:
            header, _, data = line[:-1].partition(b"\t")
            kind, place, path = json.loads(header)
            if kind == "bytes":
                yield RawRecord(place, data.replace(_ESCAPED_NEWLINE, b"\n").replace(_ESCAPED_ESCAPE, _ESCAPE), path)
            else:
                yield RawRecord(place, RecordFault(*json.loads(data)) if kind == "fault" else json.loads(data), path)


def _member_records(
    file: File, file_type: FileType, archive: Archive, options: ReadOptions, meter: Meter, skipped: Counter[str]
) -> Iterator[RawRecord]:
    patterns, is_code = archive.sniff_options.members, file_type.format == "code"
    splits = Splits(patterns=patterns)
    for path, member in archives.members(file, file_type.compression, archive, meter):
        if (
            not is_code
            and choosing.is_about_the_rest(path, patterns)
            and choosing.formats_for(path) != [file_type.format]
        ):
            continue
        if member is None:
            skipped[choosing.suffix_of(path)] += 1
            continue
        if archive.sniff_options.is_guarded and not is_code:
            splits.add(path)
        if splits.mixed:
            raise FileFault(splits.refusal())
        own = sniff_member(member, path, archive)
        if own.format != file_type.format:
            remedy = choosing.reader_of_both(file_type.format, own.format)
            remedy = remedy or f'choose one kind, as with members = ["*.{choosing.suffix_of(path)}"]'
            raise FileFault(f"holds both {file_type.format} and {own.format} files: {remedy}")
        if (own.site and own.site.database) != (file_type.site and file_type.site.database):
            raise FileFault("holds dumps of several wikis: choose one with members")
        part = whole_file(member, own, path)
        with inside(path):
            for record in own.reader(options, own).records(
                part if own.compression == "none" else _metered(part, meter)
            ):
                yield record._replace(place=f"{path}, {record.place}")


def _metered(part: FileSlice, meter: Meter) -> FileSlice:
    return replace(part, unit_blocks=(UnitBlock(data, True) for data in meter(part.blocks())))


def _as_json(value: Any) -> bytes:
    # What isn't Unicode becomes an escaped surrogate, and is a fault only if the record's row needs that field.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_text)
    return text.encode(errors="backslashreplace")


def _as_text(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
