"""A source file as units see it.

A unit is a range of the published file where that can seek. Any other file (gzip, xz, zstd, UTF-16, a trial's prefix,
an archive, a sequential format) is unpacked once into stored pieces, and its units are ranges of those, so that they
still run side by side. An audit unpacks it again for itself.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import zstandard

from veritok._formats import bz2_blocks, sequence
from veritok._formats.base import FileSlice, FileType, ReadOptions, SniffOptions
from veritok._formats.compression import meter_for, unpack_limit
from veritok._formats.faults import MAX_RECORD_BYTES, naming
from veritok._formats.segments import UnitBlock, without_zeros
from veritok._formats.sniffing import sniff, whole_file
from veritok._formats.streams import File
from veritok.configs.formats import FORMATS
from veritok.configs.recipe import Recipe, SourceSettings
from veritok.storage.digests import Digest
from veritok.storage.manifests import SourceFile, Unit
from veritok.storage.raw import RawReader, rechunk
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.extract.settings import fields_of
from veritok.tasks.step import Job, step

BZ2_RATIO = 4
"""Roughly how much bz2 shrinks a dump. Its units are that much shorter, to hold about as much text as others."""
_BZ2_BLOCK_BYTES = 2**23  # what a unit may decode beyond its share of the limit, as it takes whole blocks


class View(Record):
    """A stored file, and all that decides how it is cut into units."""

    file: SourceFile
    file_type: FileType
    unit_size: Count
    path: str = ""
    """The file's relative path, where that names the document."""
    fields: ReadOptions | None = None
    """For a sequence, which fields are stored."""

    @property
    def is_unpacked(self) -> bool:
        """Whether its units are ranges of what `unpack` stores, not of the file."""
        file_type = self.file_type
        if file_type.is_sequence or file_type.reader.cut != "ranges":
            return file_type.is_sequence
        return not file_type.can_seek or self.file.limit is not None

    def units(self, unpacked_size: int | None = None) -> list[Unit]:
        """The ranges that tile it. They follow from sizes alone, so no pass over the file is needed to find them."""
        size = self.file.size if unpacked_size is None else unpacked_size
        span = self.unit_size
        if self.file_type.is_one_record:
            span = max(size, 1)
        elif self.file_type.compression == "bz2" and not self.is_unpacked:
            span //= BZ2_RATIO
        return [Unit(start=start, stop=min(start + span, size)) for start in range(0, max(size, 1), span)]


def file_type_of(file: File, name: str, source: SourceSettings, recipe: Recipe) -> FileType:
    """What one of a source's files is."""
    sniff_options = source.model_dump(include={"format", "encoding", "members"})
    sniff_options |= {"edition": recipe.edition, "is_guarded": not recipe.is_old_rerun}
    sniff_options |= {"may_be_code": source.may_be_code(recipe.edition)}
    return sniff(file, name, SniffOptions(**sniff_options, may_be_pages=source.text_field == "text"))


def view_of(file: SourceFile, file_type: FileType, source: SourceSettings, path: str = "") -> View:
    """How one of a source's files is cut. The builder and the auditor both ask this."""
    fields = fields_of(source) if file_type.is_sequence else None
    return View(
        file=file,
        file_type=file_type,
        unit_size=source.unit_size,
        path=path if file_type.is_one_record else "",
        fields=fields,
    )


class Unpacked(Record):
    """A file that can't seek, decoded into pieces that can be read side by side."""

    size: Count
    pieces: tuple[Digest, ...]
    """The bytes of each unit, compressed with zstd."""
    records: Count
    """How many records a trial's limit let through."""
    skipped: dict[str, Count]
    """By suffix, how many members of an archive weren't read."""

    def pieces_for(self, unit: Unit, view: View) -> tuple[str, ...]:
        """A unit's own piece, and as many after it as its last record can need."""
        first = unit.start // view.unit_size
        return self.pieces[first : first + MAX_RECORD_BYTES // view.unit_size + 3]


class UnpackJob(Job):
    """A file to unpack."""

    view: View


@step("extract")
def unpack(store: Store, job: UnpackJob) -> Unpacked:
    """Decode a file that can't seek into stored pieces."""
    view = job.view
    with naming(job.label):
        return unpack_file(store, RawReader(store, view.file), view, lambda: view.file.size)


def unpack_file(store: Store, file: File, view: View, file_size: Callable[[], int]) -> Unpacked:
    """With a limit, `file` is read no further than those records need."""
    file_type, limit, meter = view.file_type, view.file.limit, meter_for(lambda: unpack_limit(file_size()))
    skipped = Counter[str]()
    parts: Iterable[tuple[bytes, bool]]
    if view.fields:
        found = sequence.all_records(file, file_type, view.fields, meter, skipped)
        # Metered again, since a format may have compression of its own.
        lines = meter_for(lambda: unpack_limit(file_size()))(map(sequence.as_line, islice(found, limit)))
        parts = ((line, True) for line in lines)
    elif limit:
        unit_blocks = (UnitBlock(data, True) for data in meter(whole_file(file, file_type).blocks()))
        parts = file_type.reader(ReadOptions(source="-"), file_type).first(unit_blocks, limit)
    else:
        parts = ((data, False) for data in meter(whole_file(file, file_type).blocks()))
    return unpack_lines(store, view, parts).model_copy(update={"skipped": dict(skipped)})


def unpack_lines(store: Store, view: View, parts: Iterable[tuple[bytes, bool]]) -> Unpacked:
    """Store decoded bytes as pieces. Each part comes with whether it is a record."""
    size = records = 0

    def counted() -> Iterator[bytes]:
        nonlocal size, records
        for data, is_record in parts:
            size += len(data)
            records += is_record
            yield data

    pieces = tuple(store.put(zstandard.compress(piece, 1)) for piece in rechunk(counted(), view.unit_size))
    return Unpacked(size=size, pieces=pieces, records=records, skipped={})


def open_slice(store: Store, view: View, unit: Unit, pieces: tuple[str, ...]) -> FileSlice:
    """A unit and all that follows it, read only as far as it is consumed. `pieces` are those of an unpacked view."""
    raw, size, file_type = RawReader(store, view.file), view.file.size, view.file_type
    unit_blocks: Iterable[UnitBlock]
    if view.is_unpacked:
        unit_blocks = (UnitBlock(zstandard.decompress(store.get(piece)), not n) for n, piece in enumerate(pieces))
        return FileSlice(raw, unit_blocks, unit, limit=view.file.limit)
    if file_type.is_one_record:
        return whole_file(raw, file_type, view.path)
    if file_type.compression == "bz2":
        share = unpack_limit(size) * (unit.stop - unit.start) // size + _BZ2_BLOCK_BYTES
        blocks = bz2_blocks.read_blocks(raw.read_at, size, unit.start, unit.stop, is_guarded=file_type.is_guarded)
        unit_blocks = _within(share, blocks)
    else:
        unit_blocks = cut(raw.blocks(unit.start), unit.stop - unit.start)
    if file_type.is_guarded and not FORMATS[file_type.format].is_binary:
        unit_blocks = without_zeros(unit_blocks, unit.start if file_type.compression == "none" else None)
    return FileSlice(raw, unit_blocks, unit, limit=view.file.limit)


def _within(limit: int, unit_blocks: Iterable[UnitBlock]) -> Iterator[UnitBlock]:
    meter = meter_for(lambda: limit)
    return (UnitBlock(next(meter([data])), True) if is_own else UnitBlock(data, False) for data, is_own in unit_blocks)


def cut(blocks: Iterable[bytes], own_bytes: int) -> Iterator[UnitBlock]:
    """Blocks as a unit's stretches, of which the first so many bytes are its own."""
    for block in blocks:
        if own := block[:own_bytes]:
            yield UnitBlock(own, True)
        if rest := block[own_bytes:]:
            yield UnitBlock(rest, False)
        own_bytes -= len(own)
