"""What each filter dropped and edited, with examples by which its thresholds can be judged."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veritok._artifacts.catalog import Lineage
from veritok._curation.filters import TextDocument
from veritok._curation.filters.pii import Pii
from veritok._formats.compression import meter_for, unpack_limit
from veritok._formats.sequence import all_records
from veritok.configs.loading import UnknownSettingError, load_recipe
from veritok.configs.recipe import Recipe, SourceSettings
from veritok.errors import InputError, MissingObjectError
from veritok.storage.manifests import CorpusManifest, Source, ledger_shards, with_starts
from veritok.storage.parquet.tables import LEDGER, TableFile
from veritok.storage.raw import RawReader
from veritok.storage.store import Store
from veritok.tasks.extract.settings import read_options
from veritok.tasks.extract.views import file_type_of

_RULES = 8
_EXAMPLES = 2
_RECORDS_READ = 500
_EXCERPT_CHARS = 200


class Rule(NamedTuple):
    """One of a filter's rules, with what it dropped."""

    name: str
    share: float
    """Of what its filter dropped, in the part of the ledger that was read."""
    examples: list[tuple[str, str]]
    """Each one's title, URL or id, and the start of its text if that is at hand."""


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


def filter_facts(store: Store, lineage: Lineage, corpus: CorpusManifest) -> Iterator[FilterFacts]:
    """Each source's filters, in the order in which they ran. No code of the builder's is run."""
    try:
        recipe = load_recipe(lineage.recipe())
    except UnknownSettingError:  # a later release's; the funnel still gives each filter's count
        return
    first_row = 0
    for settings, source in zip(recipe.source, corpus.sources, strict=False):
        if settings.filters:
            ledger = _ledger_from(store, corpus, first_row)
            ledger = ledger.filter(pc.equal(ledger["source"], source.name))
            # A raw record with a dropped one's id may hold a text that was taken down.
            records = {} if recipe.corpus.exclude else _first_records(store, settings, source, recipe)
            for name in dict.fromkeys(each.use for each in settings.filters):
                dropped = source.counts.dropped.get(name, 0)
                share, edited = dropped / max(source.counts.records, 1), source.edited.get(name, 0)
                rules = _rules(ledger.filter(pc.equal(ledger["reason"], name)), records)
                yield FilterFacts(source.name, name, dropped, share, edited, rules)
        first_row += sum(source.counts.dropped.values())


def _ledger_from(store: Store, corpus: CorpusManifest, row: int) -> pa.Table:
    """The shard that holds this row. A fetched folder has no ledger."""
    for start, shard in with_starts(ledger_shards(store, corpus)):
        if row < start + shard.rows and store.has(shard.data):
            return TableFile(store, shard.data, LEDGER).read()
    return LEDGER.empty_table()


def _first_records(store: Store, settings: SourceSettings, source: Source, recipe: Recipe) -> dict[str, TextDocument]:
    """Only the raw files still hold a dropped text, and a copy may lack them."""
    records: dict[str, TextDocument] = {}
    for file in source.files[:1]:
        with suppress(MissingObjectError, InputError):
            raw, options = RawReader(store, file), read_options(settings, recipe.edition)
            file_type = file_type_of(raw, "", settings, recipe)
            found = all_records(raw, file_type, options, meter_for(lambda: unpack_limit(source.files[0].size)))
            for row in islice(file_type.reader(options, file_type).rows(found), _RECORDS_READ):
                records.setdefault(row.id, TextDocument(row.id, row.title, row.url, row.text[: 2 * _EXCERPT_CHARS]))
    return records


def _rules(dropped: pa.Table, records: dict[str, TextDocument]) -> list[Rule]:
    counts = sorted(dropped["detail"].value_counts().to_pylist(), key=lambda count: -count["counts"])
    rules = []
    for count in counts[:_RULES]:
        rows = dropped.filter(pc.equal(dropped["detail"], count["values"]))[:_EXAMPLES].to_pylist()
        examples = [_example(records.get(row["id"], TextDocument(row["id"], row["title"], "", ""))) for row in rows]
        rules.append(Rule(count["values"], count["counts"] / len(dropped), examples))
    return rules


def _example(document: TextDocument) -> tuple[str, str]:
    """The page is made to be passed on, so it gives no addresses away."""
    mask = Pii(use="pii").mask_label
    return mask(document.title or document.url or document.id), " ".join(mask(document.text).split())[:_EXCERPT_CHARS]
