"""A sample of a source for a plan: records from all over its files, and how much of the files they stand for.

A wiki's first pages are far longer than its later ones, so a trial's prefix would not do. The records are stored a
line each, in the sequence that the stages can read whatever the format.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from veritok._formats import bz2_blocks
from veritok._formats.base import FileSlice, FileType, RawRecord, ReadOptions
from veritok._formats.faults import naming
from veritok._formats.records import FileReader, as_line
from veritok._formats.segments import UnitBlock
from veritok._formats.sniffing import sniff, whole_file
from veritok._formats.streams import blocks_of
from veritok.configs.recipe import Recipe
from veritok.storage.manifests import SourceFile, Unit
from veritok.storage.raw import put_raw
from veritok.storage.store import Store
from veritok.tasks.download.lazy_file import LazyFile, size_of
from veritok.tasks.download.stage import LocatedSource
from veritok.tasks.download.transport import as_path
from veritok.tasks.extract.files import BZ2_RATIO, CutOptions, InputFile, mark_own, put_sequence
from veritok.tasks.extract.jobs import CutFile
from veritok.tasks.extract.steps import Inspection

_WINDOW_BYTES = 2**20  # about a block of bz2, the least that can be read of it
_PLAIN_WINDOW_BYTES = 2**18
# What opening a file is worth in bytes of the sample, so that a source of many tiny files doesn't take long.
_LOCAL_FILE_BYTES, _REMOTE_FILE_BYTES = 2**12, 2**17


@dataclass
class SourceSample:
    """Its `files` take the place of the source's."""

    files: list[CutFile] = field(default_factory=list)
    records: int = 0
    scale: float = 1
    """How many records of the build each of its records stands for."""
    needed: float = 1
    """The fraction of the files that the build reads, which a limit makes smaller."""
    unpacked_bytes: int = 0
    """What the build would store of the sample to share it out among units."""


@dataclass
class _Taken:
    lines: list[bytes] = field(default_factory=list)
    covered: float = 0
    """The bytes of the file that hold them."""


def sample_source(store: Store, recipe: Recipe, located: LocatedSource, budget: int) -> SourceSample:
    """About `budget` bytes of records. Each file earns a part by its size, and is read unless the others overspent."""
    source, origins, options = located.settings, located.origins, CutOptions.of(located.settings, recipe)
    sizes = [size_of(store, origin) for origin in origins]
    total, covered, credit = sum(sizes), 0.0, 0.0
    kinds: dict[object, list[tuple[str, FileType, list[bytes]]]] = defaultdict(list)
    sample = SourceSample()
    for origin, size in zip(origins, sizes, strict=True):
        earned = budget * size / max(total, 1)
        if source.limit:  # the first files are the ones that count
            earned = 0 if kinds else budget
            if sample.records >= source.limit:
                break
        is_read = credit >= 0 or earned >= _WINDOW_BYTES
        credit += earned
        if not is_read:
            continue
        with LazyFile(store, origin) as file, naming(origin.name):
            file_type = sniff(file, origin.name, options.sniff)
            limit = source.limit and source.limit - sample.records
            taken = _Reader(file, size, file_type, options.fields, origin.name).take(
                max(earned, credit, _WINDOW_BYTES), limit
            )
        least = _LOCAL_FILE_BYTES if as_path(origin.url) else _REMOTE_FILE_BYTES
        credit -= max(sum(map(len, taken.lines)), least)
        covered += taken.covered
        sample.records += len(taken.lines)
        kinds[file_type.format, file_type.site and file_type.site.database].append(
            (origin.name, file_type, taken.lines)
        )
    for files in kinds.values():  # more than one kind is the build's to refuse
        name, file_type, _ = files[0]
        _store(store, options, sample, name, file_type, [line for _, _, lines in files for line in lines])
    whole = total * located.stands_for / covered if covered else 1
    sample.scale = min(whole, source.limit / sample.records) if source.limit and sample.records else whole
    sample.needed = sample.scale / whole
    return sample


def _store(
    store: Store, options: CutOptions, sample: SourceSample, name: str, file_type: FileType, lines: list[bytes]
) -> None:
    raw, _ = put_raw(store, lambda: lines)
    like_its_files = InputFile.of(SourceFile(**dict(raw)), file_type, options)
    file = like_its_files.model_copy(update={"sequence_fields": options.fields})
    unpacked = put_sequence(store, lines, options.unit_size)
    sample.files.append(CutFile(name, file, Inspection(file_type=file_type, unpacked=unpacked)))
    if like_its_files.is_unpacked:
        sample.unpacked_bytes += sum(filter(None, store.sizes(unpacked.pieces).values()))


class _Reader:
    def __init__(self, file: LazyFile, size: int, file_type: FileType, fields: ReadOptions, path: str) -> None:
        self._file, self._size, self._file_type, self._path = file, size, file_type, path
        self._options = fields
        self._format = file_type.reader(self._options, file_type)

    def take(self, budget: float, limit: int | None) -> _Taken:
        file_type, part = self._file_type, whole_file(self._file, self._file_type, self._path)
        if file_type.is_one_record:
            return _Taken(list(map(as_line, self._format.records(part))), self._size)
        if not file_type.is_sequence and file_type.reader.cut == "row_groups":
            return self._from_row_groups(part, budget, limit)
        ratio = BZ2_RATIO if file_type.compression == "bz2" else 1
        if limit or file_type.is_sequence or not file_type.can_seek or self._size * ratio <= budget:
            return self._from_start(budget, limit)
        window = _WINDOW_BYTES if file_type.compression == "bz2" else _PLAIN_WINDOW_BYTES
        count, span, taken = round(budget / window), window // ratio, _Taken()
        for number in range(count):
            start = max((2 * number + 1) * self._size // (2 * count) - span // 2, 0)
            self._add_window(taken, part, start, min(start + span, self._size))
        return taken if taken.lines else self._from_start(budget, limit)

    def _add_window(self, taken: _Taken, whole: FileSlice, start: int, stop: int) -> None:
        read, size = self._file.read_at, self._size
        unit_blocks: Iterator[UnitBlock]
        if self._file_type.compression == "bz2":
            start, stop = (bz2_blocks.next_marker(read, size, at) for at in (start, stop))
            unit_blocks = bz2_blocks.read_blocks(read, size, start, stop)
        else:
            unit_blocks = mark_own(blocks_of(self._file, start), stop - start)
        records = self._format.records(replace(whole, unit_blocks=unit_blocks, unit=Unit(start=start, stop=stop)))
        taken.lines += (as_line(each._replace(place=f"a record after byte {start:,}")) for each in records)
        taken.covered += stop - start

    def _from_row_groups(self, whole: FileSlice, budget: float, limit: int | None) -> _Taken:
        count, lines = 1 if limit else round(budget / _WINDOW_BYTES), list[bytes]()
        for number in range(count):
            unit = Unit(start=number * self._size // count, stop=(number + 1) * self._size // count)
            room = budget * (number + 1) / count - sum(map(len, lines))
            lines += _up_to(room, self._format.records(replace(whole, unit=unit, limit=limit)))
        rows = self._format.count(whole).records
        return _Taken(lines, self._size * len(lines) / rows if rows else self._size)

    def _from_start(self, budget: float, limit: int | None) -> _Taken:
        file, file_type = self._file, self._file_type
        file.taken = 0
        records = FileReader(file, file_type, self._options).records()
        lines = list(map(as_line, islice(records, 1)))
        # A zip file's directory is read first, and holds no record.
        directory = file.taken if file_type.archive and file_type.archive.kind == "zip" else 0
        lines += _up_to(budget, islice(records, limit and limit - 1))
        # What has been read holds more records than were taken, so the rest of those are counted.
        position, seen = file.taken, len(lines)
        for _ in records:
            if file.taken > position:
                fraction = (position - directory) / max(self._size - directory, 1)
                return _Taken(lines, self._size * min(fraction, 1) * len(lines) / seen or 1)
            seen += 1
        return _Taken(lines, self._size * len(lines) / seen if seen else self._size)


def _up_to(budget: float, records: Iterator[RawRecord]) -> Iterator[bytes]:
    while budget > 0 and (record := next(records, None)):
        yield (line := as_line(record))
        budget -= len(line)
