"""Running a source's filters over its extracted units. It is a step of its own, so a new threshold extracts nothing."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from veritok._curation.filters import AnyFilter, Drop, EnglishRules, Filter, Judge, TextDocument
from veritok._curation.filters.language import UNKNOWN, detect
from veritok._util import ids
from veritok.configs.editions import version_in
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError
from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.records import Count, Record, canonical_json
from veritok.storage.runs import library_versions
from veritok.storage.store import Store
from veritok.tasks.extract.settings import filters_in, libraries_of, read_options, what_ran
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.guard import Guard
from veritok.tasks.step import Job, step

_FIRST_DETECTED, _THEN_EVERY = 64, 13
"""Of the documents that a job gives to rules made for English, those whose language is looked at."""
_NOTABLE_SHARE = 0.2


class FilterCounts(Record):
    """What one filter did."""

    seen: Count = 0
    dropped: Count = 0
    edited: Count = 0
    without_url: Count = 0
    languages: dict[str, Count] = {}
    """About how many of the documents that it saw are in each, if it is made for English."""


class FilterChain:
    """A source's filters, in order. The builder and the auditor both call this."""

    def __init__(self, store: Store, filters: Sequence[Filter], edition: int) -> None:
        self._filters = filters_in(edition, filters)
        self._judges = [_started(each, store) for each in self._filters]
        self._counts = [Counter[str]() for _ in filters]
        self._languages = [Counter[str]() for _ in filters]

    def apply(self, records: pa.Table) -> pa.Table:
        """The same rows, with each text as edited, and with a reason for each document that is dropped."""
        if not self._filters:
            return records
        rows = records.to_pydict()
        for row in (row for row, reason in enumerate(rows["reason"]) if not reason):
            labels = {name: rows[name][row] for name in ("id", "title", "url", "text")}
            metadata = json.loads(rows["metadata"][row] or "{}") | json.loads(rows["fields"][row] or "{}")
            document = TextDocument(**labels, metadata=metadata)
            if dropped := self._judge(document):
                rows["reason"][row], rows["detail"][row], rows["text"][row] = *dropped, ""
            else:
                rows["text"][row] = document.text
        for mask in filter(None, (each.label_mask for each in self._filters)):
            _mask_labels(rows, mask)
        return pa.table(rows, schema=records.schema)

    def counts(self) -> tuple[FilterCounts, ...]:
        pairs = zip(self._counts, self._languages, strict=True)
        return tuple(FilterCounts(**counts, languages=languages) for counts, languages in pairs)

    def _judge(self, document: TextDocument) -> tuple[str, str] | None:
        for each, judge, counts, languages in zip(
            self._filters, self._judges, self._counts, self._languages, strict=True
        ):
            counts["seen"] += 1
            counts["without_url"] += not document.url
            stands_for = 1 if counts["seen"] <= _FIRST_DETECTED else _THEN_EVERY
            if isinstance(each, EnglishRules) and not each.language and counts["seen"] % stands_for == 0:
                languages[detect(document.text[:1000], guess=False)[0]] += stands_for
            try:
                verdict = judge(document)
            except InputError as error:
                which = f"{document.id}{f' ({label[:200]})' if (label := document.url or document.title) else ''}"
                raise type(error)(f"the filter {each.use} stopped at the document {which}: {error}") from error
            if isinstance(verdict, Drop):
                counts["dropped"] += 1
                return each.use, verdict.rule
            counts["edited"] += verdict != document.text
            document.text = verdict
        return None


def _started(each: Filter, store: Store) -> Judge:
    try:
        return each.start(store.get)
    except InputError as error:
        raise type(error)(f"the filter {each.use} can't start: {error}") from error


def _mask_labels(rows: dict[str, list[Any]], mask: Callable[[str], str]) -> None:
    """Masked ids would collide, so an id that holds an address is hidden instead."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): masked(item) for key, item in value.items()}
        return list(map(masked, value)) if isinstance(value, list) else mask(value) if isinstance(value, str) else value

    rows["id"] = [id_ if mask(own := id_.partition(":")[2]) == own else ids.hidden(id_) for id_ in rows["id"]]
    for name in "title", "url", "detail":
        rows[name] = [value and mask(value) for value in rows[name]]
    kept = (fields and masked(json.loads(fields, parse_int=float)) for fields in rows["metadata"])
    rows["metadata"] = [None if fields is None else canonical_json(fields).decode() for fields in kept]


class FilterJob(Job):
    """A few units of one source, and that source's filters."""

    units: tuple[Digest, ...]
    filters: tuple[AnyFilter, ...]
    edition: Count


class Filtered(Record):
    """The units' records after the filters, and what each filter did."""

    units: tuple[Digest, ...]
    counts: tuple[FilterCounts, ...]


@step("curate")
def filter_units(store: Store, job: FilterJob) -> Filtered:
    """Pass the documents of a few units through their source's filters."""
    chain = FilterChain(store, job.filters, job.edition)
    units = (
        put_table(store, RECORDS, map(chain.apply, TableFile(store, unit, RECORDS).groups())) for unit in job.units
    )
    return Filtered(units=tuple(units), counts=chain.counts())


def what_shaped(sources: Sequence[SourceSettings], edition: int) -> dict[str, Any]:
    """A corpus manifest's `steps`, `rules` and `libraries`, for sources whose settings are resolved."""
    all_options = [read_options(source, edition) for source in sources]
    ran = what_ran(all_options, edition)
    filters = [each for source in sources for each in source.filters]
    libraries = library_versions(libraries_of(all_options).union(*(each.libraries for each in filters)))
    steps = {name: version_in(edition, name) for name in (f"filter.{each.use}" for each in filters)}
    return {**ran, "steps": {**ran["steps"], **steps}, "libraries": libraries}


def edits(filters: Sequence[Filter], outputs: Sequence[Filtered]) -> dict[str, int]:
    """How many documents each filter changed, by its name."""
    total: Counter[str] = Counter()
    for output in outputs:
        for each, counts in zip(filters, output.counts, strict=True):
            total[each.use] += counts.edited
    return dict(+total)


def check_filters(guard: Guard, source: SourceSettings, outputs: Sequence[Filtered]) -> None:
    """Stop at a sign that a filter doesn't suit its source, such as that it dropped every document."""
    is_language_told = False
    for number, each in enumerate(source.filters):
        counts = [output.counts[number] for output in outputs]
        languages = sum((Counter(count.languages) for count in counts), Counter[str]())
        others = Counter({code: count for code, count in languages.items() if code not in ("en", UNKNOWN)})
        if (share := others.total() / max(languages.total(), 1)) > _NOTABLE_SHARE and not is_language_told:
            is_language_told = True
            (guard.stop if share > 0.5 else guard.scheduler.warn)(
                f"{source.name}: the rules of {each.use} are made for English, but about {share:.0%} of the documents "
                f"are in other languages ({', '.join(code for code, _ in others.most_common(3))}), and would be lost: "
                'take the filter out, put { use = "language", keep = ["en"] } before it, or give it language = "en" '
                "to apply its rules anyway"
            )
        if not (seen := sum(count.seen for count in counts)):
            continue
        if each.use == "url" and seen == sum(count.without_url for count in counts):
            guard.stop_for_absence(
                f"{source.name}: the filter url saw no document with a URL: name the records' field in url_field, "
                "or take the filter out"
            )
        elif seen == sum(count.dropped for count in counts):
            needs = "".join(f"; check the name of the field {name!r}, and its values" for name in each.fields())
            guard.stop_for_absence(f"{source.name}: the filter {each.use} dropped every document that it saw{needs}")
