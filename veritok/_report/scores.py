"""Each score's distribution, and some paragraphs that were cut. Both are derived from a few units of each source."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from veritok._curation.filters import Filter
from veritok._curation.filters.scoring import Scoring
from veritok._report.derived import SCORE, Derivation, NotDerivedError
from veritok._report.documents import KeptDocuments, SampledDocument
from veritok._report.filtering import without_addresses
from veritok._report.removed import Removed
from veritok.configs.recipe import Recipe
from veritok.storage.leaves import REPEATED_PARAGRAPHS
from veritok.storage.manifests import Cuts

_DOCUMENTS = 2000
_TEXT_BYTES = 6 * 2**20
"""The most that a chart rests on, in documents and in their text."""
_FEWEST_UNITS, _MOST_UNITS, _RAW_BYTES = 3, 200, 2**24
_SHARDS = 2
_BARS = 48
_EXAMPLES = 3
_LEAST_CHANCE = 1e-5
"""fastText adds this to every probability, so it tells nothing smaller apart."""
_CHANCE_TICKS = (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_NO_CODE = "the recipe's own Python code comes first, which a report never runs"

Floats = npt.NDArray[np.float64]


class ScoreBar(NamedTuple):
    """The documents whose scores lie in one range."""

    start: float
    kept: int
    dropped: int
    height: float
    """The square root of its share of the tallest, so that a crowd at one end doesn't flatten the rest."""
    from_here: float
    """The share of all documents that this bar and the later ones have."""


class Mark(NamedTuple):
    """A label on the axis, at a fraction of its length."""

    label: str
    place: float


class Examples(NamedTuple):
    """Some documents under a heading, each with its score."""

    title: str
    are_kept: bool
    documents: list[SampledDocument]


@dataclass(frozen=True)
class ScoreChart:
    """The scores that one filter gave some of a source's documents."""

    source: str
    name: str
    obstacle: str | None = None
    """Why they couldn't be derived. Any that the chart has are then those in the kept documents' metadata."""
    is_from_start: bool = False
    """Whether they are all from the start of files that can't seek."""
    documents: int = 0
    kept: int = 0
    is_stretched: bool = False
    """Whether they are probabilities, on a logit scale."""
    bars: Sequence[ScoreBar] = ()
    ticks: Sequence[Mark] = ()
    bounds: Sequence[Mark] = ()
    examples: Sequence[Examples] = ()


@dataclass(frozen=True)
class ParagraphFacts:
    """What cutting repeated paragraphs did to one source."""

    source: str
    cuts: Cuts
    dropped: int
    examples: list[SampledDocument]
    obstacle: str | None


def score_charts(derivation: Derivation, recipe: Recipe) -> Iterator[ScoreChart]:
    """One for each filter that scores, in the order in which they ran."""
    for number, (settings, source) in enumerate(zip(recipe.source, derivation.corpus.sources, strict=False)):
        spread = None
        # Code may be there to take something private out, so the text that it hasn't seen stays off the page.
        is_quoted = not any(each.code for each in settings.filters)
        for place, each in enumerate(settings.filters):
            if isinstance(each, Scoring) and source.counts.records:
                chart = ScoreChart(source.name, f"{each.use}: {each.measure}")
                try:
                    if any(earlier.code for earlier in settings.filters[:place]):
                        raise NotDerivedError(_NO_CODE)
                    spread = spread or _spread(derivation, number)
                    scored = list(_derived(derivation, *spread, [*settings.filters[:place], each.unbounded(SCORE)]))
                    chart = replace(chart, is_from_start=derivation.is_out_of_reach(number))
                except NotDerivedError as error:
                    chart, scored = replace(chart, obstacle=str(error)), list(_saved(derivation, source.name, each))
                yield _drawn(chart, each, scored, is_quoted or bool(chart.obstacle)) if scored else chart


def paragraph_facts(derivation: Derivation, recipe: Recipe) -> Iterator[ParagraphFacts]:
    """One for each source that lost any paragraph."""
    for number, (settings, source) in enumerate(zip(recipe.source, derivation.corpus.sources, strict=False)):
        dropped, examples, obstacle = source.counts.dropped.get(REPEATED_PARAGRAPHS, 0), [], None
        try:
            if source.cuts.documents and any(each.code for each in settings.filters):
                raise NotDerivedError(_NO_CODE)
            examples = Removed(derivation, [number], REPEATED_PARAGRAPHS, Random(0)).cut(_EXAMPLES)
        except NotDerivedError as error:
            obstacle = str(error)
        if source.cuts.documents or dropped:
            yield ParagraphFacts(source.name, source.cuts, dropped, list(map(without_addresses, examples)), obstacle)


def _spread(derivation: Derivation, source: int) -> tuple[list[int], pa.Table]:
    """Some units at even distances among a source's records, and some random records of those."""
    numbers, chance = derivation.units_in_reach(source), Random(0)
    entries = [derivation.layout.units[number] for number in numbers]
    size = sum(entry.unit.stop - entry.unit.start for entry in entries) / len(entries)
    count = min(max(round(_RAW_BYTES / max(size, 1)), _FEWEST_UNITS), _MOST_UNITS)
    if count < len(numbers):
        ends = np.cumsum([entry.records for entry in entries])
        numbers = [numbers[n] for n in np.unique(ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count))]
    share, tables = min(_DOCUMENTS / sum(derivation.layout.units[number].records for number in numbers), 1), []
    for records in map(derivation.records, numbers):
        tables.append(_some(chance, records, share))
    records = pa.concat_tables(tables)
    return numbers, _some(chance, records, _TEXT_BYTES / max(records["text"].nbytes, 1))


def _some(chance: Random, records: pa.Table, share: float) -> pa.Table:
    return records.filter(np.array([chance.random() < share for _ in range(len(records))], bool))


def _derived(
    derivation: Derivation, units: list[int], records: pa.Table, filters: list[Filter]
) -> Iterator[SampledDocument]:
    for each in derivation.judge(units, records, filters) if len(records) else ():
        if not each.reason:
            score = json.loads(str(each.metadata))[SCORE]
            yield SampledDocument(each.id, "", each.title, each.url, each.text, score=score)


def _saved(derivation: Derivation, source: str, scoring: Scoring) -> Iterator[SampledDocument]:
    kept = KeptDocuments(derivation.artifact, derivation.corpus)
    for part in kept.draw(Random(0), source, _DOCUMENTS, _SHARDS).items() if scoring.save_as and kept.has_text else ():
        for each in kept.read(*part):
            if isinstance(score := (each.metadata or {}).get(str(scoring.save_as)), int | float):
                yield replace(each, score=score)


def _drawn(chart: ScoreChart, scoring: Scoring, scored: list[SampledDocument], is_quoted: bool) -> ScoreChart:
    scored.sort(key=lambda each: each.score or 0)
    scores = np.array([each.score for each in scored], float)
    bounds = {name: bound for name, bound in (("min", scoring.min), ("max", scoring.max)) if bound is not None}
    first = int(scores.searchsorted(bounds.get("min", -math.inf), "left"))
    stop = int(scores.searchsorted(bounds.get("max", math.inf), "right"))
    axis = _Axis(np.array([scores[0], scores[-1], *bounds.values()]))
    places = np.minimum(axis.place(scores) * _BARS, _BARS - 1).astype(int)
    counts, kept = np.bincount(places, minlength=_BARS), np.bincount(places[first:stop], minlength=_BARS)
    columns = (
        axis.starts(),
        kept,
        counts - kept,
        np.sqrt(counts / counts.max()),
        counts[::-1].cumsum()[::-1] / len(scores),
    )

    groups = [("The lowest", True, scored[:_EXAMPLES]), ("The highest", True, scored[::-1][:_EXAMPLES])] * (not bounds)
    if "min" in bounds:
        groups += [("Just below min", False, scored[:first][::-1]), ("Just above min", True, scored[first:stop])]
    if "max" in bounds:
        groups += [("Just below max", True, scored[first:stop][::-1]), ("Just above max", False, scored[stop:])]

    def shown(document: SampledDocument) -> SampledDocument:
        return without_addresses(document if is_quoted else replace(document, text=None))

    return replace(
        chart,
        documents=len(scores),
        kept=stop - first,
        is_stretched=axis.is_stretched,
        bars=list(map(ScoreBar, *(column.tolist() for column in columns))),
        ticks=[Mark(f"{tick:g}", float(axis.place(tick))) for tick in axis.ticks()],
        bounds=[Mark(f"{name} = {bound:g}", float(axis.place(bound))) for name, bound in bounds.items()],
        examples=[
            Examples(title, are_kept, list(map(shown, own[:_EXAMPLES]))) for title, are_kept, own in groups if own
        ],
    )


class _Axis:
    """It spans some values. Probabilities crowd near 0 and 1, so for them both ends are stretched."""

    def __init__(self, values: Floats) -> None:
        self.is_stretched = bool(values.min() >= 0 and values.max() <= 1 + 2 * _LEAST_CHANCE)
        low, high = self._scaled(values).min(), self._scaled(values).max()
        margin = max((high - low) / _BARS or 1, abs(high) / 2**30)  # a smaller one would be rounded away
        self._low, self._high = low - margin, high + margin

    def place(self, values: Floats | float) -> Any:
        return (self._scaled(values) - self._low) / (self._high - self._low)

    def starts(self) -> Floats:
        starts = np.linspace(self._low, self._high, _BARS, endpoint=False)
        return 1 / (1 + np.exp(-starts)) if self.is_stretched else starts

    def ticks(self) -> list[float]:
        if self.is_stretched:
            ticks = [tick for tick in _CHANCE_TICKS if 0 < self.place(tick) < 1]
            return ticks if len(ticks) > 2 else [float(f"{start:.4g}") for start in self.starts()[4::10]]
        power = 10 ** math.floor(math.log10((span := self._high - self._low) / 4))
        step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 9)
        return [number * step for number in range(math.ceil(self._low / step), math.floor(self._high / step) + 1)]

    def _scaled(self, values: Floats | float) -> Any:
        if not self.is_stretched:
            return np.clip(values, -1e300, 1e300)  # so that no span overflows
        chances = np.clip(values, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        return np.log(chances / (1 - chances))
