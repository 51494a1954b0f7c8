"""From a file to its records, whatever its format, compression, encoding and archive.

The records of an archive or of a sequential format can only be found in one pass from the start. They are then stored
a line each, so that units can share them out like any other lines. A line is a JSON header, a tab, the record's data
with its newlines escaped, and a full stop. The ranges of published units count these bytes, so the form is frozen.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veritok._formats import archives, choosing
from veritok._formats.base import Archive, File, FileSlice, FileType, RawRecord, ReadOptions, Row, SniffOptions
from veritok._formats.faults import FileFault, RecordFault, inside
from veritok._formats.segments import UnitBlock, filled_lines
from veritok._formats.sniffing import sniff, sniff_member, whole_file
from veritok._formats.streams import Meter, meter_of

_ESCAPE, _ESCAPED_ESCAPE, _ESCAPED_NEWLINE = b"\x10", b"\x10\x11", b"\x10\x12"


class FileReader:
    """Reads a whole file, lazily and within the limit on unpacking. Anything wrong with it is a `FileFault`.

    Args:
        file: The file as it is stored.
        file_type: What it is; or, if that is yet to be told from the file, what the recipe says about it.
        options: What shapes its records.
        name: Its relative path, which gives its suffix, and the id of a file that is one document.
    """

    def __init__(
        self, file: File, file_type: FileType | SniffOptions, options: ReadOptions | None = None, name: str = ""
    ) -> None:
        self.file_type = file_type if isinstance(file_type, FileType) else sniff(file, name, file_type)
        self.format = self.file_type.reader(options or ReadOptions(), self.file_type)
        self.skipped: Counter[str] = Counter()
        """By suffix, the members of an archive that have been passed over."""
        self._file, self._name = file, name

    def rows(self) -> Iterator[Row]:
        """A document, or a row of the ledger, for each record."""
        return self.format.rows(self.records())

    def records(self) -> Iterator[RawRecord]:
        """The records as they are found, before any text is made of them."""
        archive = self.file_type.archive
        return self._member_records(archive) if archive else self.format.records(self.whole())

    def whole(self) -> FileSlice:
        """All of a file that is no archive, as its format takes it."""
        return _metered(whole_file(self._file, self.file_type, self._name), meter_of(self._file))

    def _member_records(self, archive: Archive) -> Iterator[RawRecord]:
        patterns, format_ = archive.sniff_options.members, self.file_type.format
        splits, meter, is_code = choosing.Splits(patterns=patterns), meter_of(self._file), format_ == "code"
        for path, member in archives.members(self._file, self.file_type.compression, archive, meter):
            if not is_code and choosing.is_about_the_rest(path, patterns) and choosing.formats_for(path) != [format_]:
                continue
            if member is None:
                self.skipped[choosing.suffix_of(path)] += 1
                continue
            if archive.sniff_options.is_guarded and not is_code:
                splits.add(path)
            if splits.mixed:
                raise FileFault(splits.refusal())
            member_type = sniff_member(member, path, archive)
            _check_alike(self.file_type, member_type, path)
            part = whole_file(member, member_type, path)
            if member_type.compression != "none":  # the archive's own bytes have been counted
                part = _metered(part, meter)
            with inside(path):
                for record in member_type.reader(self.format.options, member_type).records(part):
                    yield record._replace(place=f"{path}, {record.place}")


def _check_alike(archive: FileType, member: FileType, path: str) -> None:
    if member.format != archive.format:
        remedy = choosing.reader_of_both(archive.format, member.format)
        remedy = remedy or f'choose one kind, as with members = ["*.{choosing.suffix_of(path)}"]'
        raise FileFault(f"holds both {archive.format} and {member.format} files: {remedy}")
    if (member.site and member.site.database) != (archive.site and archive.site.database):
        raise FileFault("holds dumps of several wikis: choose one with members")


def _metered(part: FileSlice, meter: Meter) -> FileSlice:
    return replace(part, unit_blocks=(UnitBlock(data, True) for data in meter(part.blocks())))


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


def _as_json(value: Any) -> bytes:
    # What isn't Unicode becomes an escaped surrogate, and is a fault only if the record's row needs that field.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_text)
    return text.encode(errors="backslashreplace")


def _as_text(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
