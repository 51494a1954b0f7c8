"""Keeping only the newest revision of a page that a dump holds several times.

This comes before any filter or verdict: if the newest revision is dropped, an older one must not take its place.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.extract.steps import RECORDS, REVISIONS
from veritok.tasks.step import Job, step

SUPERSEDED = "superseded"
"""The ledger's reason. Its detail is the page's newest revision."""

_READERS = 8


class SupersedeJob(Job):
    """A unit's records, and the newest revision of each page that it holds an older one of."""

    records: Digest
    newest: dict[str, Count]


class Superseded(Record):
    """The same records, with a reason for each older revision."""

    records: Digest


@step("curate")
def supersede(store: Store, job: SupersedeJob) -> Superseded:
    """Mark the records of one unit of which the source has a newer revision."""
    groups = TableFile(store, job.records, RECORDS).groups()
    return Superseded(records=put_table(store, RECORDS, (_marked(group, job.newest) for group in groups)))


def _marked(records: pa.Table, newest: Mapping[str, int]) -> pa.Table:
    """The same rows, with a reason for each that is older than `newest` has it."""
    rows = records.to_pydict()
    for row, (id_, revision) in enumerate(zip(rows["id"], rows["revision"], strict=True)):
        if (revision or 0) < newest.get(id_, 0):
            rows["reason"][row], rows["detail"][row], rows["text"][row] = SUPERSEDED, str(newest[id_]), ""
    return pa.table(rows, schema=records.schema)


def find_newest(store: Store, lists: Sequence[str]) -> list[dict[str, int]]:
    """Given the `REVISIONS` of a source's units, the pages that each holds at an older revision, with their newest."""
    with ThreadPoolExecutor(_READERS) as pool:
        tables = list(pool.map(lambda digest: TableFile(store, digest, REVISIONS).read(), lists))
    units = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    pages = pa.concat_tables(tables).append_column("unit", pa.array(units))
    spans = pages.group_by("id").aggregate([("revision", "min"), ("revision", "max")])
    repeated = pages.join(spans.filter(pc.field("revision_min") < pc.field("revision_max")), "id", join_type="inner")
    older = [dict[str, int]() for _ in lists]
    for page in repeated.filter(pc.field("revision") < pc.field("revision_max")).to_pylist():
        older[page["unit"]][page["id"]] = page["revision_max"]
    return older
