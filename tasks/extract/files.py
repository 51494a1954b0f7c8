"""A source file as units see it: how it is cut, and the records that one unit holds.

A unit is a range of the published file where that can seek. Any other file (gzip, xz, zstd, UTF-16, a trial's prefix,
an archive, a sequential format) is unpacked once into stored pieces, and its units are ranges of those, so that they
still run side by side. An audit unpacks it again for itself.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self

import zstandard

from veritok._formats import bz2_blocks
from veritok._formats.base import Counted, File, FileSlice, FileType, Format, RawRecord, ReadOptions, SniffOptions
from veritok._formats.faults import MAX_RECORD_BYTES
from veritok._formats.records import FileReader, as_line, stored_records
from veritok._formats.segments import UnitBlock, without_zeros
from veritok._formats.sniffing import whole_file
from veritok._formats.streams import meter_for, meter_of, unpack_limit
from veritok.configs.formats import FORMATS
from veritok.configs.recipe import Recipe, SourceSettings
from veritok.storage.digests import Digest
from veritok.storage.manifests import SourceFile, Unit
from veritok.storage.raw import RawReader, rechunk
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.extract.settings import fields_of
from veritok.tasks.step import Job

BZ2_RATIO = 4
"""Roughly how much bz2 shrinks a dump. Its units are that much shorter, to hold about as much text as others."""
_BZ2_BLOCK_BYTES = 2**23  # what a unit may decode beyond its share of the limit, as it takes whole blocks


class CutOptions(Record):
    """The settings of a source that decide how its files are cut into units."""

    sniff: SniffOptions
    unit_size: Count
    fields: ReadOptions
    """Which fields are stored, of a file that is unpacked into a sequence of records."""

    @classmethod
    def of(cls, source: SourceSettings, recipe: Recipe) -> Self:
        sniff = SniffOptions(
            **source.model_dump(include={"format", "encoding", "members"}),
            edition=recipe.edition,
            is_guarded=not recipe.is_old_rerun,
            may_be_code=source.may_be_code(recipe.edition),
            may_be_pages=source.text_field == "text",
        )
        return cls(sniff=sniff, unit_size=source.unit_size, fields=fields_of(source))


class Unpacked(Record):
    """A file that can't seek, decoded into pieces that can be read side by side."""

    size: Count
    pieces: tuple[Digest, ...]
    """The bytes of each unit, compressed with zstd."""
    records: Count
    """How many records a trial's limit let through."""
    counts: tuple[Count, ...] = ()
    """Of a sequence of records, how many each unit has."""
    skipped: dict[str, Count] = {}
    """By suffix, how many members of an archive weren't read."""


class InputFile(Record):
    """A stored file, and all that decides how it is cut into units."""

    stored: SourceFile
    file_type: FileType
    unit_size: Count
    path: str = ""
    """The file's relative path, where that names the document."""
    sequence_fields: ReadOptions | None = None
    """If its units are ranges of a sequence of its records, which fields that holds."""

    @classmethod
    def of(cls, stored: SourceFile, file_type: FileType, options: CutOptions, path: str = "") -> Self:
        return cls(
            stored=stored,
            file_type=file_type,
            unit_size=options.unit_size,
            path=path if file_type.is_one_record else "",
            sequence_fields=options.fields if file_type.is_sequence else None,
        )

    @property
    def is_one_record(self) -> bool:
        return self.file_type.is_one_record and not self.sequence_fields

    @property
    def is_unpacked(self) -> bool:
        """Whether its units are ranges of what `unpack` stores, not of the file."""
        if self.sequence_fields or self.file_type.reader.cut != "ranges":
            return self.sequence_fields is not None
        return not self.file_type.can_seek or self.stored.limit is not None

    def units(self, unpacked_size: int | None = None) -> list[Unit]:
        """The ranges that tile it. They follow from sizes alone, so no pass over the file is needed to find them."""
        size = self.stored.size if unpacked_size is None else unpacked_size
        span = self.unit_size
        if self.is_one_record:
            span = max(size, 1)
        elif self.file_type.compression == "bz2" and not self.is_unpacked:
            span //= BZ2_RATIO
        return [Unit(start=start, stop=min(start + span, size)) for start in range(0, max(size, 1), span)]

    def job_for(self, unit: Unit, unpacked: Unpacked | None, label: str) -> "UnitJob":
        """A unit gets its own piece, and as many after it as its last record can need."""
        first = unit.start // self.unit_size
        pieces = unpacked.pieces[first : first + MAX_RECORD_BYTES // self.unit_size + 3] if unpacked else ()
        return UnitJob(file=self, unit=unit, pieces=pieces, label=label)

    def unpack(self, store: Store, file: File) -> Unpacked:
        """Decode it into stored pieces. With a limit, `file` is read no further than those records need."""
        reader, limit = FileReader(file, self.file_type, self.sequence_fields), self.stored.limit
        if self.sequence_fields:
            # Metered again, since a format may have compression of its own.
            lines = meter_of(file)(map(as_line, islice(reader.records(), limit)))
            return put_sequence(store, lines, self.unit_size).model_copy(update={"skipped": dict(reader.skipped)})
        if limit:
            return _put_pieces(store, reader.format.first(reader.whole().unit_blocks, limit), self.unit_size)
        return _put_pieces(store, ((data, False) for data in reader.whole().blocks()), self.unit_size)


class UnitJob(Job):
    """One unit of a file."""

    file: InputFile
    unit: Unit
    pieces: tuple[Digest, ...] = ()
    """Of an unpacked file, from this unit's on."""

    @property
    def title(self) -> str:
        return f"{self.label} from byte {self.unit.start:,}"

    def records(self, store: Store, reader: Format) -> Iterator[RawRecord]:
        """The records that start in the unit, whatever kind of file holds them."""
        own = self._open(store)
        return stored_records(own) if self.file.sequence_fields else reader.records(own)

    def count(self, store: Store) -> Counted:
        reader = self.file.file_type.reader(ReadOptions(), self.file.file_type)
        if self.file.sequence_fields:
            return Counted(records=sum(1 for _ in self.records(store, reader)))
        return reader.count(self._open(store))

    def _open(self, store: Store) -> FileSlice:
        """The unit and all that follows it, read only as far as it is consumed."""
        stored, file_type, unit = self.file.stored, self.file.file_type, self.unit
        raw = RawReader(store, stored)
        blocks: Iterable[UnitBlock]
        if self.file.is_unpacked:
            unpack = zstandard.ZstdDecompressor().read_to_iter  # in steps, as little of the next piece is needed
            pieces = (unpack(store.get(piece)) for piece in self.pieces)
            blocks = (UnitBlock(data, not n) for n, piece in enumerate(pieces) for data in piece)
            return FileSlice(raw, blocks, unit, limit=stored.limit)
        if self.file.is_one_record:
            return whole_file(raw, file_type, self.file.path)
        if file_type.compression == "bz2":
            share = unpack_limit(stored.size) * (unit.stop - unit.start) // stored.size + _BZ2_BLOCK_BYTES
            is_guarded = file_type.is_guarded
            blocks = bz2_blocks.read_blocks(raw.read_at, stored.size, unit.start, unit.stop, is_guarded=is_guarded)
            blocks = _within(share, blocks)
        else:
            blocks = mark_own(raw.blocks(unit.start), unit.stop - unit.start)
        if file_type.is_guarded and not FORMATS[file_type.format].is_binary:
            blocks = without_zeros(blocks, unit.start if file_type.compression == "none" else None)
        return FileSlice(raw, blocks, unit, limit=stored.limit)


def put_sequence(store: Store, lines: Iterable[bytes], unit_size: int) -> Unpacked:
    """Store records as pieces, and count them on the way. A line belongs to the unit that has the newline before it."""
    counts = Counter[int]()

    def counted() -> Iterator[tuple[bytes, bool]]:
        start = 0
        for line in lines:
            counts[max(start - 1, 0) // unit_size] += 1
            start += len(line)
            yield line, True

    unpacked = _put_pieces(store, counted(), unit_size)
    return unpacked.model_copy(update={"counts": tuple(counts[unit] for unit in range(len(unpacked.pieces)))})


def _put_pieces(store: Store, parts: Iterable[tuple[bytes, bool]], unit_size: int) -> Unpacked:
    """Store decoded bytes as pieces. Each part comes with whether it is a record."""
    size = records = 0

    def counted() -> Iterator[bytes]:
        nonlocal size, records
        for data, is_record in parts:
            size += len(data)
            records += is_record
            yield data

    pieces = tuple(store.put(zstandard.compress(piece, 1)) for piece in rechunk(counted(), unit_size))
    return Unpacked(size=size, pieces=pieces, records=records)


def mark_own(blocks: Iterable[bytes], own_bytes: int) -> Iterator[UnitBlock]:
    """Blocks as a unit gets them, of which the first so many bytes are its own."""
    for block in blocks:
        if own := block[:own_bytes]:
            yield UnitBlock(own, True)
        if rest := block[own_bytes:]:
            yield UnitBlock(rest, False)
        own_bytes -= len(own)


def _within(limit: int, blocks: Iterable[UnitBlock]) -> Iterator[UnitBlock]:
    meter = meter_for(lambda: limit)
    return (UnitBlock(next(meter([data])), True) if is_own else UnitBlock(data, False) for data, is_own in blocks)
