"""What is decided about each record: how a corpus-wide step amends that, and the rows that it gives in the end."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation import minhash
from veritok.storage.digests import Digest
from veritok.storage.leaves import REPEATS
from veritok.storage.manifests import Counts
from veritok.storage.parquet.tables import put_table
from veritok.storage.records import Count, Record
from veritok.storage.store import Store

KEY_BYTES = 16
EXCLUDED = "excluded"

VERDICTS = pa.schema(
    [
        ("id", pa.string()),
        ("title", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("text", pa.string()),
        ("unit", pa.int32()),
        ("is_validation", pa.bool_()),
        ("text_bytes", pa.int64()),
        ("identity", pa.int8()),
        ("id_key", pa.binary(KEY_BYTES)),
        ("text_key", pa.binary(KEY_BYTES)),
        ("signature", pa.binary(minhash.SIGNATURE_BYTES)),
    ]
)
"""A row for each of a batch's `RECORDS`. One without a reason is kept. `text` is null unless it was amended."""


class Judged(Record):
    """A batch's table of `VERDICTS`, and its totals."""

    verdicts: Digest
    counts: Counts
    validation_bytes: Count
    units: tuple[tuple[Count, Count, Count], ...]
    """The records in train, in validation and in the ledger, for each of its units up to the last that has any."""

    @property
    def candidates(self) -> int:
        return self.counts.documents + self.counts.dropped.get(EXCLUDED, 0)


def is_candidate(verdicts: pa.Table) -> pa.ChunkedArray:
    """Which records the search for duplicates looks at."""
    return pc.equal(verdicts["reason"], EXCLUDED).fill_null(True)


def put_verdicts(store: Store, groups: Iterable[pa.Table]) -> Judged:
    """Store a batch's verdicts, and count them."""
    table = pa.concat_tables([VERDICTS.empty_table(), *groups])
    places = np.where(table["reason"].is_valid().to_numpy(), 2, table["is_validation"].to_numpy())
    units, sizes = table["unit"].to_numpy(), table["text_bytes"].to_numpy()
    by_unit = np.bincount(3 * units + places, minlength=3 * (units.max(initial=0) + 1)).reshape(-1, 3)
    train, validation, _ = by_unit.sum(axis=0).tolist()
    dropped = {each["values"]: each["counts"] for each in table["reason"].drop_null().value_counts().to_pylist()}
    return Judged(
        verdicts=put_table(store, VERDICTS, [table]),
        counts=Counts(train=train, validation=validation, text_bytes=int(sizes[places < 2].sum()), dropped=dropped),
        validation_bytes=int(sizes[places == 1].sum()),
        units=by_unit.tolist(),
    )


def amend(verdicts: pa.Table, changes: pa.Table) -> pa.Table:
    """How a corpus-wide step drops or edits documents, and how an audit applies what the builder claims of one.

    `changes` has the number of each `row` once, and any of `id`, `reason`, `detail` and `text`. A null changes nothing.
    """
    order = np.full(len(verdicts), -1)
    order[changes["row"].to_numpy()] = np.arange(len(changes))
    spread = changes.drop_columns("row").take(pa.array(order, mask=order < 0))
    columns = {name: spread[name].cast(pa.string()) for name in spread.column_names}
    if "text" in columns:
        columns["text_bytes"] = pc.binary_length(columns["text"]).cast(pa.int64())
    for name, column in columns.items():
        verdicts = verdicts.set_column(verdicts.column_names.index(name), name, pc.coalesce(column, verdicts[name]))
    return verdicts


def corpus_rows(records: pa.Table, verdicts: pa.Table) -> pa.Table:
    """Records as the corpus has them, each with the id and the text that its verdict leaves it."""
    records = records.set_column(records.column_names.index("id"), "id", verdicts["id"])
    if verdicts["text"].null_count == len(verdicts):  # which spares a copy of all the text
        return records
    return records.set_column(
        records.column_names.index("text"), "text", pc.coalesce(verdicts["text"], records["text"])
    )


def ledger_rows(source: str, verdicts: pa.Table, urls: pa.ChunkedArray) -> pa.Table:
    """The ledger's rows for records with these verdicts and URLs."""
    shown = pc.if_else(pc.is_in(verdicts["reason"], pa.array(REPEATS)), urls, None)
    rows = verdicts.select(["id", "title", "reason", "detail"]).append_column("url", shown)
    rows = rows.filter(verdicts["reason"].is_valid())
    return rows.add_column(1, "source", pa.repeat(source, len(rows)))
