"""Where each unit's rows are in the shards, and reading them from there."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import pyarrow as pa

from veritok._tokenizer.bundle import Framing
from veritok.errors import IntegrityError
from veritok.storage import manifests as m
from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import CORPUS, LEDGER, TableFile, corpus_schema, token_schema, with_column
from veritok.storage.records import Count, Record
from veritok.storage.store import Store

Opener = Callable[[str, pa.Schema], TableFile]

COLUMNS = corpus_schema(True, True).names
"""Those in which documents are compared."""


class Slice(Record):
    """Some rows of one shard."""

    data: Digest
    rows: Count
    start: Count
    stop: Count


class UnitSlices(Record):
    """Where one unit's rows are."""

    train: tuple[Slice, ...]
    validation: tuple[Slice, ...]
    ledger: tuple[Slice, ...]
    tokens: tuple[Slice, ...]
    """Of the train rows, and then of the validation rows."""


@dataclass(frozen=True)
class UnitRows:
    """What became of a unit's records."""

    train: pa.Table
    validation: pa.Table
    ledger: pa.Table

    @classmethod
    def read(cls, open_: Opener, place: UnitSlices) -> Self:
        train, validation = (
            with_column(with_column(_read(open_, own, CORPUS), "metadata"), "conversation").select(COLUMNS)
            for own in (place.train, place.validation)
        )
        return cls(train, validation, read_ledger(open_, place))


def read_ledger(open_: Opener, place: UnitSlices) -> pa.Table:
    """A unit's rows of the ledger."""
    return with_column(_read(open_, place.ledger, LEDGER), "url")


def read_tokens(open_: Opener, place: UnitSlices, framing: Framing | m.DatasetManifest) -> pa.Table:
    """A unit's token rows, the train split's first."""
    return _read(open_, place.tokens, token_schema(framing.id_type, framing.has_masks))


class Layout:
    """The lists of a corpus or dataset. Its answers hold only once the lists have passed the rules in `claims`."""

    def __init__(self, store: Store, corpus: m.CorpusManifest, dataset: m.DatasetManifest | None) -> None:
        self.units = tuple(store.get_record(corpus.units, m.UnitList).units)
        self.text = m.corpus_shards(store, corpus)
        self.ledger = m.ledger_shards(store, corpus)
        self.tokens = m.token_shards(store, dataset) if dataset else ()
        # Each unit's first index in the tree, and after the last unit, the end.
        self._train = list(accumulate((entry.train for entry in self.units), initial=0))
        self._validation = list(accumulate((entry.validation for entry in self.units), initial=self._train[-1]))
        self._dropped = list(accumulate((entry.dropped for entry in self.units), initial=0))

    def place(self, unit: int) -> UnitSlices:
        train, validation = self._train[unit : unit + 2], self._validation[unit : unit + 2]
        return UnitSlices(
            train=_slices(self.text, *train),
            validation=_slices(self.text, *validation),
            ledger=_slices(self.ledger, *self._dropped[unit : unit + 2]),
            tokens=_slices(self.tokens, *train) + _slices(self.tokens, *validation),
        )

    def unit_of_document(self, index: int) -> int:
        return bisect_right(self._train if index < self._train[-1] else self._validation, index) - 1

    def unit_of_drop(self, index: int) -> int:
        return bisect_right(self._dropped, index) - 1


def _slices(shards: Sequence[m.Shard], start: int, stop: int) -> tuple[Slice, ...]:
    return tuple(
        Slice(data=shard.data, rows=shard.rows, start=max(start - first, 0), stop=min(stop - first, shard.rows))
        for first, shard in m.with_starts(shards)
        if max(start, first) < min(stop, first + shard.rows)
    )


def _read(open_: Opener, slices: Sequence[Slice], schema: pa.Schema) -> pa.Table:
    tables = [schema.empty_table()]
    for part in slices:
        file = open_(part.data, schema)
        if sum(file.group_rows) != part.rows:  # rows past the listed end would belong to no unit
            raise IntegrityError(f"shard {part.data} has {sum(file.group_rows)} rows, and is listed with {part.rows}")
        tables.append(file.rows(part.start, part.stop))
    return pa.concat_tables(tables, promote_options="default")
