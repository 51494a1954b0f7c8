"""Random records that were dropped for one reason, and random documents that it cut, with their text."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok._audit.layout import UnitRows
from veritok._curation.filters.pii import Pii
from veritok._curation.filters.prose import SPACES
from veritok._curation.filters.scoring import Scoring
from veritok._report.derived import REACH, SCORE, Derivation, Judged, NotDerivedError, are_named
from veritok._report.documents import KeptDocuments, SampledDocument, cut_counts, draw
from veritok._util import ids
from veritok._util.text import plural
from veritok.errors import InputError
from veritok.storage.leaves import REPEATED_PARAGRAPHS, REPEATS
from veritok.storage.manifests import with_starts
from veritok.storage.opening import lacks_ledger
from veritok.storage.parquet.tables import TableFile
from veritok.tasks.curate.verdicts import EXCLUDED

_UNITS = 3
"""How many are derived for one sample, unless they hold too few rows."""
_LEDGER_SHARDS = 4
_FIRST_LOOK = 200
"""A unit's other records are searched for cuts only if so many have too few."""
_SEARCHED_BYTES, _SEARCHED_UNITS = 2**25, 200
_CORPUS_WIDE = (*REPEATS, REPEATED_PARAGRAPHS)
_WITHOUT_TEXT = ("namespace", "redirect")


class Removed:
    """What one reason did to some sources, which go by their numbers. `notes` gathers what the reader should know."""

    def __init__(self, derivation: Derivation, sources: Sequence[int], reason: str, chance: Random) -> None:
        self._derivation, self._reason, self._chance = derivation, reason, chance
        self._sources = {number: derivation.corpus.sources[number] for number in sources}
        self._units = derivation.layout.units
        self.notes: list[str] = []

    def sample(self, count: int) -> list[SampledDocument]:
        """Where a step both drops and cuts, half are of each kind."""
        dropped = sum(source.counts.dropped.get(self._reason, 0) for source in self._sources.values())
        cut: list[SampledDocument] = []
        try:
            cut = self.cut(max(count // 2, count - dropped))
        except NotDerivedError as error:
            if not dropped:
                raise InputError(f"what {self._reason} cut can't be shown, as {error}") from None
            self.notes.append(f"What it cut can't be shown, as {error}.")
        return self.dropped(count - len(cut)) + cut if dropped else cut

    def dropped(self, count: int) -> list[SampledDocument]:
        """Rows of the ledger, each with its text if that can be had."""
        derivation, found = self._derivation, list[SampledDocument]()
        if lacks_ledger(store := derivation.artifact.store):
            raise InputError(f"{store} is a fetched folder without the ledger: give its store, or fetch with --ledger")
        if self._reason == EXCLUDED:
            self.notes.append("The text of an excluded record is never shown.")
        for unit, rows in self._draw_rows(count).items():
            ledger, source = derivation.dropped_in(unit).to_pylist(), self._units[unit].source
            texts: dict[int, Any] = {}
            try:
                if self._reason not in (EXCLUDED, *_WITHOUT_TEXT):
                    texts = self._texts(unit, ledger, rows)
            except NotDerivedError as error:
                self.notes.append(f"These are the ledger's rows without their text, as {error}.")
            found += [self._protected(source, SampledDocument(**ledger[row] | texts.get(row, {}))) for row in rows]
        return found

    def cut(self, count: int) -> list[SampledDocument]:
        """Nothing lists the documents that were cut, so a few units are searched for them."""
        totals = {number: cut_counts(source).get(self._reason, 0) for number, source in self._sources.items()}
        if not (count := min(count, sum(totals.values()))):
            return []
        if self._reason == "pii":
            raise NotDerivedError("those addresses are masked to protect their owners")
        # Those with many cuts tend to come first (the method of Efraimidis and Spirakis).
        arrivals = {
            unit: self._chance.expovariate(total * self._units[unit].records / self._sources[number].counts.records)
            for number, total in totals.items()
            for unit in (self._in_reach(number) if total else ())
        }
        found, searched = list[SampledDocument](), list[int]()
        for unit in sorted(arrivals, key=arrivals.__getitem__)[:_SEARCHED_UNITS]:
            records = self._derivation.records(unit)
            order = np.array(self._chance.sample(range(len(records)), len(records)), np.int64)
            for rows in order[:_FIRST_LOOK], order[_FIRST_LOOK:]:
                if len(found) < count and len(rows):
                    own = list(self._cuts(unit, records, rows))
                    found += self._chance.sample(own, min(len(own), count - len(found)))
            searched.append(records["text"].nbytes)
            if len(found) >= count or (sum(searched) >= _SEARCHED_BYTES and len(searched) >= _UNITS):
                break
        if len(found) < count and len(searched) < len(arrivals):
            self.notes.append(f"The {plural(len(searched), 'unit')} searched had no more cuts: try another seed.")
        return found

    def _in_reach(self, source: int) -> list[int]:
        if self._derivation.is_out_of_reach(source):
            name = self._sources[source].name
            self.notes.append(f"The files of {name} can't seek, so the draw prefers their first {REACH >> 20} MiB.")
        return self._derivation.units_in_reach(source)

    def _draw_rows(self, count: int) -> dict[int, list[int]]:
        """By unit, the places of some rows among that unit's own in the ledger."""
        sources = [number for number, source in self._sources.items() if self._reason in source.counts.dropped]
        rows: dict[int, list[int]] = {}
        with suppress(NotDerivedError):
            rows = self._rows_in([unit for source in sources for unit in self._in_reach(source)], count)
        rows = rows or self._rows_in([n for n, entry in enumerate(self._units) if entry.source in sources], count)
        drawn = draw(self._chance, list(rows.values()), count, _UNITS)
        return {unit: own for unit, own in zip(rows, drawn, strict=True) if own}

    def _rows_in(self, units: list[int], count: int) -> dict[int, list[int]]:
        """Those with the reason, in a few random shards of the ledger, or in as many as it takes to find `count`."""
        starts, is_wanted = np.cumsum([0, *(entry.dropped for entry in self._units)]), np.zeros(len(self._units), bool)
        is_wanted[units] = True
        shards, found, read = list(with_starts(self._derivation.layout.ledger)), dict[int, list[int]](), 0
        for start, shard in self._chance.sample(shards, len(shards)):
            first, last = starts.searchsorted([start, start + shard.rows - 1], side="right") - 1
            if is_wanted[first : last + 1].any():
                reasons = self._derivation.ledger(shard.data)["reason"]
                rows = np.flatnonzero(pc.equal(reasons, self._reason).fill_null(False)) + start
                own = np.split(rows, rows.searchsorted(starts[first + 1 : last + 1]))
                for unit, part in enumerate(own, first):
                    if is_wanted[unit] and len(part):
                        found[unit] = (part - starts[unit]).tolist()
                if (read := read + 1) >= _LEDGER_SHARDS and sum(map(len, found.values())) >= count:
                    break
        return found

    def _texts(self, unit: int, ledger: list[dict[str, Any]], rows: list[int]) -> dict[int, dict[str, Any]]:
        """What the raw files add to these of a unit's rows. Several records may have one id, and their order tells."""
        records = self._derivation.records(unit)
        records = records.filter(are_named(records, [ledger[row]["id"] for row in rows]))
        alike, found = defaultdict(list), {}
        for record, score in self._as_dropped(unit, records) if len(records) else ():
            for name in set(ids.published_forms(record.id, record.conversation or record.text)):
                alike[name].append({"url": record.url, "text": record.text, "score": score} if record.text else {})
        reasons, later, wanted = (
            _CORPUS_WIDE if self._reason in _CORPUS_WIDE else [self._reason],
            Counter[str](),
            {*rows},
        )
        for row, entry in reversed(list(enumerate(ledger))):
            if entry["reason"] in reasons:
                later[name := entry["id"]] += 1
                if row in wanted and len(alike[name]) >= later[name]:
                    found[row] = alike[name][-later[name]]
        return found

    def _as_dropped(self, unit: int, records: pa.Table) -> list[tuple[Judged, float | None]]:
        """Those that the reason drops, or may drop, as they were then. Each has its score, if that was why."""
        derivation, reason = self._derivation, self._reason
        filters = derivation.filters(self._units[unit].source)
        if all(each.use != reason for each in filters):
            judged = derivation.judge([unit], records, filters, decontaminates=reason == "contaminated")
            return [(each, None) for each in judged if each.verdict == (None if reason in _CORPUS_WIDE else reason)]
        found = {}
        for place, each in enumerate(filters):
            if each.use == reason:
                after = derivation.judge([unit], records, filters[: place + 1])
                scoring = [each.unbounded(SCORE)] if isinstance(each, Scoring) else []
                for row, before in enumerate(derivation.judge([unit], records, [*filters[:place], *scoring])):
                    if after[row].reason and not before.reason:
                        found[row] = before, json.loads(before.metadata or "{}")[SCORE] if scoring else None
        return [found[row] for row in sorted(found)]

    def _cuts(self, unit: int, records: pa.Table, rows: Any) -> Iterator[SampledDocument]:
        source = self._units[unit].source
        pairs = self._paragraph_cuts if self._reason == REPEATED_PARAGRAPHS else self._filter_cuts
        for before, after in pairs(unit, records.take(rows)):
            cut, added = _lines_only_in(before.text, after.text), _lines_only_in(after.text, before.text)
            if cut or added:  # and not only white space
                own = SampledDocument(after.id, self._sources[source].name, after.title, after.url, after.text)
                yield self._protected(source, replace(own, reason=self._reason, cut=cut, added=added))

    def _filter_cuts(self, unit: int, records: pa.Table) -> Iterator[tuple[Judged, Judged]]:
        filters = self._derivation.filters(self._units[unit].source)
        for place in (place for place, each in enumerate(filters) if each.use == self._reason):
            after, before = (self._derivation.judge([unit], records, filters[:stop]) for stop in (place + 1, place))
            yield from (pair for pair in zip(before, after, strict=True) if not pair[1].reason)

    def _paragraph_cuts(self, unit: int, records: pa.Table) -> Iterator[tuple[Judged, Judged]]:
        derivation = self._derivation
        if not KeptDocuments(derivation.artifact, derivation.corpus).has_text:
            raise NotDerivedError("this copy leaves out the text")
        judged = derivation.judge([unit], records, derivation.filters(self._units[unit].source))
        place = derivation.layout.place(unit).model_copy(update={"ledger": ()})
        rows = UnitRows.read(lambda data, schema: TableFile(derivation.artifact.store, data, schema), place)
        kept = {row["id"]: row["text"] for table in (rows.train, rows.validation) for row in table.to_pylist()}
        for record in judged:
            for name in sorted(kept.keys() & ids.published_forms(record.id, record.text)) if not record.verdict else ():
                if not _lines_only_in(text := kept.pop(name), record.text):  # or else it is a namesake's
                    yield record, record._replace(id=name, text=text)

    def _protected(self, source: int, document: SampledDocument) -> SampledDocument:
        """A record that was dropped on its way to `pii` still has its addresses."""
        with suppress(NotDerivedError):
            for each in self._derivation.filters(source):
                document = document.masked(each) if isinstance(each, Pii) else document
        return document


def _lines_only_in(text: str, other: str) -> tuple[str, ...]:
    """Of a line that the text has more often than the other, its last copies."""
    left, lines = Counter(line.strip(SPACES) for line in other.split("\n")), []
    for line in filter(None, (line.strip(SPACES) for line in text.split("\n"))):
        left[line] -= 1
        if left[line] < 0:
            lines.append(line)
    return tuple(lines)
