"""Looking an id up in a corpus: which rows it names, and what the ledger says became of its record."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veritok._util import ids
from veritok.storage.manifests import CorpusManifest, ledger_shards
from veritok.storage.parquet.tables import LEDGER, TableFile
from veritok.storage.store import Store

_COPIES = ("duplicate", "near_duplicate")
"""The reasons whose detail is the id of the document that was kept."""
_SAME_ID = ("repeated_id", "superseded")
"""The reasons that leave the id to another record. If that was dropped too, its row says what became of the id."""


class LedgerFate(NamedTuple):
    """Why a record was dropped."""

    reason: str
    kept: str | None
    """For a duplicate, the id of the document that holds its text."""


def fates_of(store: Store, corpus: CorpusManifest, name: str) -> dict[str, LedgerFate]:
    """What the ledger says of each id that this one names. Ask only about an id that no document has."""
    files = (TableFile(store, shard.data, LEDGER) for shard in ledger_shards(store, corpus))
    groups = (group for file in files for group in file.groups(["id", "reason", "detail"]))
    rows = [row for group in groups for row in group.filter(is_named(group["id"], name)).to_pylist()]
    rows.sort(key=lambda row: weight_of(row["reason"]))
    return {row["id"]: LedgerFate(row["reason"], row["detail"] if row["reason"] in _COPIES else None) for row in rows}


def weight_of(reason: str) -> int:
    """Of several rows with one id, the weightiest says what became of its text."""
    return (reason in _COPIES) - (reason in _SAME_ID)


def is_named(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Which ids are this one: as it is or hidden, and with or without a tag."""
    spellings = pa.array([each.encode(errors="surrogatepass") for each in {name, *ids.hidden_forms(name)}], pa.binary())
    untagged = pc.replace_substring_regex(column, ids.TAG_AT_THE_END, "")
    return pc.or_(*(pc.is_in(each.cast(pa.binary()), spellings) for each in (column, untagged)))
