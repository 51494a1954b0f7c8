"""How many copies each kept document had, which follows from the ledger.

A duplicate's row names the document that was kept. A repeated id's row counts for the first record with that id, or if
that was itself a duplicate, for the document that it names. A document from a parent corpus brings its count along.
"""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._reader.shards import open_table
from veritok.errors import InputError
from veritok.storage.artifacts import held_corpus
from veritok.storage.leaves import COPIES
from veritok.storage.manifests import CorpusManifest, ledger_shards
from veritok.storage.opening import lacks_ledger
from veritok.storage.parquet.tables import LEDGER, as_bytes
from veritok.storage.store import Store

Keys = npt.NDArray[np.bytes_]
Numbers = npt.NDArray[np.uint32]


class NoLedgerError(InputError):
    """The ledger of a corpus, or of one that it was derived from, is not at hand."""


class _Tally(NamedTuple):
    """A number for each of some ids, in 20 bytes."""

    keys: Keys
    numbers: Numbers

    @classmethod
    def of(cls, keys: Keys, numbers: Numbers) -> "_Tally":
        distinct, places = np.unique(keys, return_inverse=True)
        return cls(distinct, np.bincount(places, numbers, len(distinct)).astype(np.uint32))

    @classmethod
    def total(cls, parts: Sequence["_Tally"]) -> "_Tally":
        nothing = cls(_keys([]), np.zeros(0, np.uint32))
        return cls.of(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def look_up(self, ids: pa.ChunkedArray) -> Numbers:
        if not len(self.keys):
            return np.zeros(len(ids), np.uint32)
        places = self.keys.searchsorted(keys := _keys(as_bytes(ids))) % len(self.keys)
        return np.where(self.keys[places] == keys, self.numbers[places], 0).astype(np.uint32)


class Copies:
    """The counts of a corpus's documents, or of `only` those with some ids. The ledger is read a shard at a time."""

    def __init__(self, store: Store, corpus: CorpusManifest, only: Collection[str] | None = None) -> None:
        self._store, self._corpus = store, corpus
        parents = {source.name: source.parent.manifest.digest for source in corpus.sources if source.parent}
        counted = {digest: _of_parent(store, digest) for digest in set(parents.values())}
        self._parents = {name: counted[digest] for name, digest in parents.items()}
        self._repeated = _Tally.total(
            [
                _Tally.of(_keys(as_bytes(rows["id"])), np.ones(len(rows), np.uint32))
                for rows in self._rows(["repeated_id"])
            ]
        )
        parts = []
        for rows in self._rows(COPIES):
            own = rows if only is None else rows.filter(pc.is_in(rows["detail"], pa.array(only, pa.string())))
            parts.append(_Tally.of(_keys(as_bytes(own["detail"])), self._before_duplicates(own["id"])))
        self._duplicates = _Tally.total(parts)

    def of(self, ids: pa.ChunkedArray | Sequence[str]) -> Numbers:
        """For each of these kept documents, its copies and itself."""
        column = ids if isinstance(ids, pa.ChunkedArray) else pa.chunked_array([ids], pa.string())
        return self._before_duplicates(column) + self._duplicates.look_up(column)

    def _before_duplicates(self, ids: pa.ChunkedArray) -> Numbers:
        counts = self._repeated.look_up(ids) + np.uint32(1)
        for name, parent in self._parents.items():
            is_own = pc.starts_with(ids, f"{name}:").fill_null(False)
            counts[np.flatnonzero(is_own)] = parent.of(ids.filter(is_own))
        return counts

    def _rows(self, reasons: Sequence[str]) -> Iterator[pa.Table]:
        if self._corpus.counts.dropped.keys().isdisjoint(reasons):
            return
        if lacks_ledger(self._store):
            raise NoLedgerError(
                f"copies are counted from the ledger, which {self._store} lacks: fetch it with --ledger"
            )
        for shard in ledger_shards(self._store, self._corpus):
            rows = open_table(self._store, shard.data, LEDGER).read(["id", "reason", "detail"])
            yield rows.filter(pc.is_in(rows["reason"], pa.array(reasons)))


def _of_parent(store: Store, digest: str) -> Copies:
    if not (parent := held_corpus(store, digest)):
        raise NoLedgerError(
            f"copies are also counted from the ledger of the parent corpus {digest}, which {store} lacks: "
            "use a store that has both, as after `veritok copy` of the parent"
        )
    return Copies(store, parent.require_corpus(""))


def _keys(ids: Sequence[bytes | None]) -> Keys:
    return np.frombuffer(b"".join([sha256(id_ or b"").digest()[:16] for id_ in ids]), "S16")
