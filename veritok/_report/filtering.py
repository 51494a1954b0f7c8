"""What each filter dropped and edited, with examples from the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.filters.pii import Pii
from veritok._report.documents import SampledDocument
from veritok.configs.recipe import Recipe
from veritok.storage.manifests import CorpusManifest, ledger_shards, with_starts
from veritok.storage.parquet.tables import LEDGER, TableFile
from veritok.storage.store import Store

MASK = Pii(use="pii")
"""The page is made to be passed on, so it gives no addresses away."""

_QUOTED_CHARS = 4000
_RULES = 8
_EXAMPLES = 2


class Rule(NamedTuple):
    """One of a filter's rules, with what it dropped."""

    name: str
    share: float
    """Of what its filter dropped, in the part of the ledger that was read."""
    examples: list[str]
    """Each one's title, or else its id."""


@dataclass(frozen=True)
class FilterFacts:
    """What one filter did to one source."""

    source: str
    name: str
    dropped: int
    share: float
    """Of the source's records."""
    edited: int
    rules: list[Rule]


def without_addresses(document: SampledDocument) -> SampledDocument:
    """As much of a document as the page may quote."""
    return replace(document, text=document.text and document.text[:_QUOTED_CHARS]).masked(MASK)


def filter_facts(store: Store, recipe: Recipe, corpus: CorpusManifest) -> Iterator[FilterFacts]:
    """Each source's filters, in the order in which they ran. No code of the builder's is run."""
    first_row = 0
    for settings, source in zip(recipe.source, corpus.sources, strict=False):
        if settings.filters:
            ledger = _ledger_from(store, corpus, first_row)
            ledger = ledger.filter(pc.equal(ledger["source"], source.name))
            for name in dict.fromkeys(each.use for each in settings.filters):
                dropped = source.counts.dropped.get(name, 0)
                share, edited = dropped / max(source.counts.records, 1), source.edited.get(name, 0)
                rules = _rules(ledger.filter(pc.equal(ledger["reason"], name)))
                yield FilterFacts(source.name, name, dropped, share, edited, rules)
        first_row += sum(source.counts.dropped.values())


def _ledger_from(store: Store, corpus: CorpusManifest, row: int) -> pa.Table:
    """The shard that holds this row. A fetched folder may have no ledger."""
    for start, shard in with_starts(ledger_shards(store, corpus)):
        if row < start + shard.rows and store.has(shard.data):
            return TableFile(store, shard.data, LEDGER).read()
    return LEDGER.empty_table()


def _rules(dropped: pa.Table) -> list[Rule]:
    counts = sorted(dropped["detail"].value_counts().to_pylist(), key=lambda count: -count["counts"])
    rules = []
    for count in counts[:_RULES]:
        rows = dropped.filter(pc.equal(dropped["detail"], count["values"]))[:_EXAMPLES].to_pylist()
        examples = [MASK.mask_label(row["title"] or row["id"]) for row in rows]
        rules.append(Rule(MASK.mask_label(count["values"]), count["counts"] / len(dropped), examples))
    return rules
