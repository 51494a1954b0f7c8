"""Looking an id up in a corpus's ledger: why its record was dropped, and which document holds its text."""

import re
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veritok.storage.manifests import CorpusManifest, ledger_shards
from veritok.storage.store import Store
from veritok.storage.tables import LEDGER, TableFile

_COPIES = ("duplicate", "near_duplicate")
"""The reasons whose detail is the id of the document that was kept."""
_SAME_ID = ("repeated_id", "superseded")
"""The reasons that leave the id to another record. If that was dropped too, its row says what became of the id."""
_TAG = re.compile(r"(~[0-9a-f]{16})?")


class LedgerFate(NamedTuple):
    """Why a record was dropped."""

    reason: str
    kept: str | None
    """For a duplicate, the id of the document that holds its text."""


def fates_of(store: Store, corpus: CorpusManifest, name: str) -> dict[str, LedgerFate]:
    """What the ledger says of this id, and of each tagged form of it. Ask only about an id that no document has."""
    files = (TableFile(store, shard.data, LEDGER) for shard in ledger_shards(store, corpus))
    rows = [row for file in files for group in file.groups(["id", "reason", "detail"]) for row in named(group, name)]
    rows.sort(key=lambda row: (row["reason"] in _COPIES, row["reason"] not in _SAME_ID))  # the last row of an id counts
    return {row["id"]: LedgerFate(row["reason"], row["detail"] if row["reason"] in _COPIES else None) for row in rows}


def named(table: pa.Table, name: str) -> list[dict[str, Any]]:
    """The rows with this id, or with this id and the tag that tells apart records that share it."""
    ids, wanted = table["id"].cast(pa.binary()), name.encode(errors="surrogatepass")
    rows = table.filter(pc.or_(pc.equal(ids, wanted), pc.starts_with(ids, wanted + b"~"))).to_pylist()
    return [row for row in rows if _TAG.fullmatch(row["id"], len(name))]
