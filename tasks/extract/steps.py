"""The steps that run once a unit."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from veritok._formats.base import Counted, FileSlice, ReadOptions, Row
from veritok._formats.faults import naming
from veritok._formats.sequence import stored_records
from veritok._util.batches import batches
from veritok.storage.digests import Digest
from veritok.storage.manifests import Unit
from veritok.storage.parquet.tables import CORPUS_WITH_METADATA, put_table
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.extract.views import View, open_slice
from veritok.tasks.step import Job, step

RECORDS = pa.schema([*CORPUS_WITH_METADATA, *((name, pa.string()) for name in ("fields", "reason", "detail"))])
"""Every record of a unit: the corpus's columns, and for a record that is no document, why.

`metadata` holds the fields in `keep`, and `fields` those in `ReadOptions.fields`, which filters look at and no
shard gets. Each is null if its list is empty, and otherwise one flat object of canonical JSON. Its keys are the names
as listed, dots included, and a field that is missing or null is left out. Every value from a CSV file is a string.
"""

REVISIONS = pa.schema([RECORDS.field("id"), RECORDS.field("revision")])
"""Each record's revision, or 0. It is apart from the records, so that comparing revisions reads no text."""

_GROUP_CHARS = 2**20
_ROW_CHARS = 100  # what a row weighs besides its text, so that a group of tiny pages stays small too
_MAX_TEMPLATE_NAMES = 1000


class UnitJob(Job):
    """One unit of a file."""

    view: View
    unit: Unit
    pieces: tuple[Digest, ...] = ()
    """Of an unpacked view, from this unit's on."""

    def part(self, store: Store) -> FileSlice:
        return open_slice(store, self.view, self.unit, self.pieces)


@step("extract")
def count(store: Store, job: UnitJob) -> Counted:
    """Count a unit's lines and records, so that the units after it know their line numbers and positions."""
    file_type = job.view.file_type
    with naming(job.label):
        if file_type.is_sequence:
            return Counted(records=sum(1 for _ in stored_records(job.part(store))))
        return file_type.reader(ReadOptions(source="-"), file_type).count(job.part(store))


class ExtractJob(UnitJob):
    """A unit, and how its records are read."""

    options: ReadOptions
    more: tuple[UnitJob, ...] = ()
    """The units after it, if each is a whole small file. Alone, such a file is too little work for a job."""


class Extracted(Record):
    """A unit's table of `RECORDS`, and what reading it counted."""

    records: Digest
    text_bytes: Count
    unknown_templates: dict[str, Count]
    fields: tuple[str, ...]
    """The named fields that at least one record had."""
    holes: Count
    lost_rows: Count
    revisions: Digest | None
    """A table of `REVISIONS`, if the format has several of a page."""


class UnitReader:
    """The records of one unit. The builder and the auditor both read them through this."""

    def __init__(self, store: Store, job: ExtractJob) -> None:
        self._store, self._job = store, job
        self.format = job.view.file_type.reader(job.options, job.view.file_type)
        self.text_bytes = 0
        self.revisions: list[pa.Table] = []

    def rows(self) -> Iterator[Row]:
        for job in self._job, *self._job.more:
            with naming(job.label):
                part = job.part(self._store)
                records = stored_records(part) if job.view.file_type.is_sequence else self.format.records(part)
                yield from self.format.rows(records, job.unit.records_before)

    def tables(self) -> Iterator[pa.Table]:
        """The rows in groups of about a megabyte, with the columns of `RECORDS`."""
        for group in batches(self.rows(), _GROUP_CHARS, _weight):
            columns = dict(zip(Row._fields, zip(*group, strict=True), strict=True))
            table = pa.table({**columns, "source": [self._job.options.source] * len(group)}, schema=RECORDS)
            self.text_bytes += table["text"].nbytes
            if self.format.has_revisions:
                self.revisions.append(pa.table([table["id"], table["revision"].fill_null(0)], schema=REVISIONS))
            yield table


@step("extract")
def extract(store: Store, job: ExtractJob) -> Extracted:
    """Read the records of one unit."""
    reader = UnitReader(store, job)
    records = put_table(store, RECORDS, reader.tables())
    return Extracted(
        records=records,
        text_bytes=reader.text_bytes,
        unknown_templates=most_common(reader.format.unknown_templates),
        fields=tuple(sorted(reader.format.seen)),
        holes=reader.format.holes,
        lost_rows=reader.format.lost_rows,
        revisions=put_table(store, REVISIONS, reader.revisions) if reader.format.has_revisions else None,
    )


def most_common(templates: Counter[str]) -> dict[str, int]:
    """As many of the commonest names as a manifest keeps. Ties go by name."""
    return dict(sorted(templates.items(), key=lambda item: (-item[1], item[0]))[:_MAX_TEMPLATE_NAMES])


def _weight(row: Row) -> int:
    return len(row.text) + len(row.metadata or "") + _ROW_CHARS
