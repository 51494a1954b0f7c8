"""The steps from a stored file to a table of its records. The builder and the auditor both run them."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from veritok._formats.base import Counted, FileType, Kind, ReadOptions, Row
from veritok._formats.faults import naming
from veritok._formats.plain_text import LineFormat
from veritok._formats.sniffing import sniff
from veritok.storage.digests import Digest
from veritok.storage.manifests import SourceFile
from veritok.storage.parquet.tables import corpus_schema, put_table
from veritok.storage.raw import RawReader
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.extract.files import CutOptions, InputFile, UnitJob, Unpacked
from veritok.tasks.step import Job, step

RECORDS = pa.schema(
    [
        *corpus_schema(True, True),
        *((name, pa.string()) for name in ("fields", "reason", "detail")),
        ("unit", pa.int32()),
    ]
)
"""Every record of a job: the corpus's columns, for a record that is no document why, and which of its units has it.

`metadata` holds the fields in `ReadOptions.keep`, and `fields` those that filters look at and no shard gets. Each is
null if its list is empty, and otherwise one flat object of canonical JSON. Its keys are the names as listed, dots
included, and a field that is missing or null is left out. Every value from a CSV file is a string.
"""

REVISIONS = pa.schema([RECORDS.field("id"), RECORDS.field("revision")])
"""Each record's revision, or 0. It is apart from the records, so that comparing revisions reads no text."""

_GROUP_CHARS = 2**20
_ROW_CHARS = 100  # what a row weighs besides its text, so that a group of tiny pages stays small too
_SMALL_BYTES = 2**16
_MAX_TEMPLATE_NAMES = 1000


class InspectJob(Job):
    """A file, or some small ones, each with its name."""

    files: tuple[tuple[SourceFile, str], ...]
    options: CutOptions


class Inspection(Record):
    """What it takes a look at a file to know of its units."""

    file_type: FileType
    unpacked: Unpacked | None = None
    counted: Counted | None = None
    """Of a file that is one record or a few lines, which is too little to count in a job of its own."""


class Inspections(Record):
    """One for each of a job's files."""

    files: tuple[Inspection, ...]


@step("extract")
def inspect_files(store: Store, job: InspectJob) -> Inspections:
    """Tell what kind of file each is, and unpack those that can't seek."""
    found: list[Inspection] = []
    for stored, name in job.files:
        inspection = _inspect(store, stored, name, job.options)
        found.append(found[-1] if found and inspection == found[-1] else inspection)  # one object is pickled once
    return Inspections(files=tuple(found))


def _inspect(store: Store, stored: SourceFile, name: str, options: CutOptions) -> Inspection:
    raw = RawReader(store, stored)
    with naming(name):
        file_type = sniff(raw, name, options.sniff)
        file = InputFile.of(stored, file_type, options)
        if file.is_unpacked:
            return Inspection(file_type=file_type, unpacked=file.unpack(store, raw))
        if file.is_one_record:
            return Inspection(file_type=file_type, counted=Counted(records=1))
        is_lines = issubclass(file_type.reader, LineFormat) and not file_type.reader.has_revisions
        if is_lines and file_type.compression == "none" and stored.size < min(_SMALL_BYTES, options.unit_size + 1):
            return Inspection(file_type=file_type, counted=file.job_for(file.units()[0], None, name).count(store))
    return Inspection(file_type=file_type)


@step("extract")
def count(store: Store, job: UnitJob) -> Counted:
    """Count a unit's lines and records, so that the units after it know their line numbers and positions."""
    with naming(job.label):
        return job.count(store)


class ExtractJob(Job):
    """A unit, or several that are each a whole tiny file, and how their records are read."""

    units: tuple[UnitJob, ...]
    options: ReadOptions

    @classmethod
    def of(cls, units: list[UnitJob], options: ReadOptions) -> "ExtractJob":
        weight = sum(job.unit.stop - job.unit.start for job in units)
        return cls(units=tuple(units), options=options, label=units[0].title, weight=weight)


class Extracted(Record):
    """A job's table of `RECORDS`, and what reading it counted."""

    records: Digest
    text_bytes: Count
    unknown_templates: dict[str, Count] = {}
    fields: tuple[str, ...] = ()
    """The named fields that at least one record had."""
    firsts: dict[Kind, tuple[Count, str]] = {}
    """Where the first record of each kind is: its unit among the job's, and its place."""
    beside_text: str = ""
    holes: Count = 0
    lost_rows: Count = 0
    revisions: Digest | None = None
    """A table of `REVISIONS`, if the format has several of a page."""


class RecordReader:
    """The records of one job."""

    def __init__(self, store: Store, job: ExtractJob) -> None:
        self._store, self._job = store, job
        file_type = job.units[0].file.file_type
        self.format = file_type.reader(job.options, file_type)
        self.text_bytes = 0
        self.firsts: dict[Kind, tuple[int, str]] = {}
        self.revisions: list[pa.Table] = []

    def tables(self) -> Iterator[pa.Table]:
        """In groups of about a megabyte, with the columns of `RECORDS`."""
        rows, units, chars = list[Row](), list[int](), 0
        for number, job in enumerate(self._job.units):
            with naming(job.label):
                for row in self.format.rows(job.records(self._store, self.format), job.unit.records_before):
                    rows.append(row)
                    units.append(number)
                    chars += len(row.conversation or row.text) + len(row.metadata or "") + _ROW_CHARS
                    if chars >= _GROUP_CHARS:
                        yield self._table(rows, units)
                        rows, units, chars = [], [], 0
            self.firsts = {kind: (number, place) for kind, place in self.format.firsts.items()} | self.firsts
        if rows:
            yield self._table(rows, units)

    def _table(self, rows: list[Row], units: list[int]) -> pa.Table:
        columns = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
        table = pa.table({**columns, "source": [self._job.options.source] * len(rows), "unit": units}, schema=RECORDS)
        self.text_bytes += table["text"].nbytes
        if self.format.has_revisions:
            self.revisions.append(pa.table([table["id"], table["revision"].fill_null(0)], schema=REVISIONS))
        return table


@step("extract")
def extract(store: Store, job: ExtractJob) -> Extracted:
    """Read the records of one unit, or of some tiny files."""
    reader = RecordReader(store, job)
    records = put_table(store, RECORDS, reader.tables())
    return Extracted(
        records=records,
        text_bytes=reader.text_bytes,
        unknown_templates=most_common(reader.format.unknown_templates),
        fields=tuple(sorted(reader.format.seen)),
        firsts=reader.firsts,
        beside_text=reader.format.beside_text,
        holes=reader.format.holes,
        lost_rows=reader.format.lost_rows,
        revisions=put_table(store, REVISIONS, reader.revisions) if reader.format.has_revisions else None,
    )


def most_common(templates: Counter[str]) -> dict[str, int]:
    """As many of the commonest names as a manifest keeps. Ties go by name."""
    return dict(sorted(templates.items(), key=lambda item: (-item[1], item[0]))[:_MAX_TEMPLATE_NAMES])
