"""Running a source's filters over its records. It is a step of its own, so a new threshold extracts nothing."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from veritok._curation.filters import (
    FILTERS,
    AnyFilter,
    ConversationDocument,
    Drop,
    Filter,
    Keep,
    StoredFile,
    Tally,
    TextDocument,
    Verdict,
)
from veritok._curation.filters.scoring import Scorer, Scoring
from veritok._util import ids
from veritok.configs.editions import version_in
from veritok.configs.recipe import SourceSettings
from veritok.errors import InputError
from veritok.storage.conversations import Conversation
from veritok.storage.digests import Digest
from veritok.storage.mapping import mapped
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.records import Count, Record, canonical_json
from veritok.storage.runs import library_versions
from veritok.storage.store import Store
from veritok.tasks.curate.score_tables import ScoreIndex
from veritok.tasks.extract.settings import filters_in, libraries_of, read_options, what_ran
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.guard import Guard
from veritok.tasks.step import Job, Memo, step

_Passing = Iterator[tuple[int, TextDocument]]
"""The documents that are still kept, each with its row."""


class _Scored(Job):
    batch: Digest
    by: tuple[str, ...]


class _Scores(Record):
    batch: Digest
    """Named here too, so that `gc` frees both together."""
    by_text: dict[str, float]


_SCORES = Memo[_Scored, _Scores]("scores", _Scores)
"""What a classifier made of a batch's texts. No threshold is in the key, nor any other filter."""


class FilterChain:
    """A source's filters, in order. If it `is_lazy`, a model is loaded only once a score has to be worked out."""

    def __init__(self, store: Store, filters: Sequence[Filter], edition: int, *, is_lazy: bool = False) -> None:
        self._store = store
        self.links = [_Link(store, each, is_lazy) for each in filters_in(edition, filters)]

    def apply(self, records: pa.Table) -> pa.Table:
        """The same rows, with each text and `metadata` as edited, and with a reason for each that is dropped."""
        if not self.links:
            return records
        rows = records.to_pydict()
        # Documents go as far as they can before later ones start, so only a few hold what filters derive from them.
        passing = _documents(rows)
        for link in self.links:
            passing = link.survivors(passing, rows)
        for row, document in passing:
            rows["text"][row] = document.text
            if isinstance(document, ConversationDocument):
                rows["conversation"][row] = document.conversation
        for mask in filter(None, (link.filter.label_mask for link in self.links)):
            _mask_labels(rows, mask)
        return pa.table(rows, schema=records.schema)

    @contextmanager
    def remembering(self, batch: str) -> Iterator[None]:
        """Take scores from the cache while this batch is filtered, and add the new ones to it."""
        known: dict[tuple[str, ...], dict[str, float]] = {}
        for link in self.links:
            if link.score_key and link.score_key not in known:
                found = _SCORES.lookup(self._store, _Scored(batch=batch, by=link.score_key))
                known[link.score_key] = found.by_text if found else {}
            link.known = known.get(link.score_key)
        before = {key: len(scores) for key, scores in known.items()}
        yield
        for key, scores in known.items():
            if len(scores) > before[key]:
                _SCORES.remember(self._store, _Scored(batch=batch, by=key), _Scores(batch=batch, by_text=scores))


class _Link:
    """One filter at work."""

    def __init__(self, store: Store, each: Filter, is_lazy: bool) -> None:
        self.filter, self.tally, load = each, Tally(), _Load(store, each.name_of)
        self.score_key = each.score_key if isinstance(each, Scoring) else ()
        self.known: dict[str, float] | None = None
        """The scores that it needn't work out, by the hashes of their texts."""
        try:
            if isinstance(each, Scoring) and self.score_key:
                self._judge = each.judging(partial(self._scores, scorer := cache(partial(each.scorer, load))))
                if not is_lazy:
                    scorer()
            else:
                self._judge = each.start(load)
        except InputError as error:
            raise type(error)(f"the filter {each.use} can't start: {error}") from error

    def survivors(self, passing: _Passing, rows: dict[str, list[Any]]) -> _Passing:
        """The documents that it keeps. Its reasons for the others, and the fields that it adds, go into `rows`."""
        size = self.filter.batch_size
        while batch := dict(islice(passing, size)):
            verdicts = self._verdicts([*batch.values()])
            for number, (row, document) in enumerate(batch.items()):
                verdict = verdicts[number]
                if isinstance(verdict, Drop):
                    self.tally.dropped += 1
                    rows["reason"][row], rows["detail"][row], rows["text"][row] = self.filter.use, verdict.rule, ""
                    rows["conversation"][row] = None
                    continue
                if isinstance(verdict, Keep):
                    verdict, fields = verdict
                    assert fields.keys() <= set(self.filter.adds()), f"{self.filter.use} adds an undeclared field"
                    document.metadata.update(fields)
                    rows["metadata"][row] = canonical_json({**_parsed(rows["metadata"][row]), **fields}).decode()
                if isinstance(document, ConversationDocument):
                    self._edit(document, verdict)
                elif verdict != document.text:
                    self.tally.edited += 1
                    document.text = verdict
                yield row, document

    def _edit(self, document: ConversationDocument, text: str) -> None:
        if edit := self.filter.string_edit:
            new = Conversation.parse(document.conversation).edited(edit)
            if (stored := new.stored) != document.conversation:
                self.tally.edited += 1
                document.text, document.messages, document.conversation = new.text, new.messages, stored
        elif text != document.text:
            raise InputError(
                f"the filter {self.filter.use} changed the text of the conversation {document.id}, which is made from "
                "its messages: return the text as it is to keep a conversation, or None to drop it"
            )

    def _scores(self, scorer: Callable[[], Scorer], documents: Sequence[TextDocument]) -> list[float]:
        known = {} if self.known is None else self.known
        hashes = [sha256(document.text.encode()).hexdigest()[:32] for document in documents]
        if new := {key: document for key, document in zip(hashes, documents, strict=True) if key not in known}:
            known.update(zip(new, scorer()([*new.values()]), strict=True))
        return [known[key] for key in hashes]

    def _verdicts(self, documents: list[TextDocument]) -> list[Verdict]:
        for document in documents:
            self.tally.seen += 1
            self.filter.observe(document, self.tally)
        verdicts: list[Verdict] = []
        try:
            verdicts.extend(self._judge(documents))  # after an error, it holds the verdicts that came before
        except InputError as error:
            document = documents[len(verdicts)]
            which = f"{document.id}{f' ({label[:200]})' if (label := document.url or document.title) else ''}"
            raise type(error)(f"the filter {self.filter.use} stopped at the document {which}: {error}") from error
        return verdicts


class _Load(NamedTuple):
    store: Store
    name_of: Callable[[str], str]

    def __call__(self, parse: Callable[..., Any], *files: str) -> Any:
        return _loaded(self.store, parse, tuple((self.name_of(digest), digest) for digest in files))

    def scores(self, *files: str) -> ScoreIndex:
        return _indexed(self.store, tuple((self.name_of(digest), digest) for digest in files))


@lru_cache(maxsize=8)
def _indexed(store: Store, files: tuple[tuple[str, str], ...]) -> ScoreIndex:
    return ScoreIndex(store, {digest: _stored(store, name, digest) for name, digest in files})


@lru_cache(maxsize=8)
def _loaded(store: Store, parse: Callable[..., Any], files: tuple[tuple[str, str], ...]) -> Any:
    """A list or a model takes far longer to load than a job takes, and a worker opens its store only once."""
    try:
        return parse(*(_stored(store, name, digest) for name, digest in files))
    except ValueError as error:  # as from bytes that aren't text, or text that isn't JSON
        raise InputError(f"{' or '.join(name for name, _ in files)} can't be read: {error}") from error


def _stored(store: Store, name: str, digest: str) -> StoredFile:
    return StoredFile(name, partial(store.get, digest), partial(store.stream, digest), partial(mapped, store, digest))


def _documents(rows: dict[str, list[Any]]) -> _Passing:
    columns = (rows[name] for name in ("reason", "metadata", "fields", "id", "title", "url", "text", "conversation"))
    for row, (reason, kept, needed, id_, title, url, text, stored) in enumerate(zip(*columns, strict=True)):
        if not reason:
            metadata = (json.loads(kept) if kept else {}) | (json.loads(needed) if needed else {})
            if stored is None:
                yield row, TextDocument(id_, title, url, text, metadata)
            else:
                messages = Conversation.parse(stored).messages
                yield row, ConversationDocument(id_, title, url, text, metadata, messages=messages, conversation=stored)


def _parsed(metadata: str | None) -> Any:
    """Canonical JSON spells a large float as an integer, and refuses to write such an integer."""
    return json.loads(metadata or "{}", parse_int=float)


def _mask_labels(rows: dict[str, list[Any]], mask: Callable[[str], str]) -> None:
    """Masked ids would collide, so an id that holds an address is hidden instead."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): masked(item) for key, item in value.items()}
        return list(map(masked, value)) if isinstance(value, list) else mask(value) if isinstance(value, str) else value

    rows["id"] = [id_ if mask(own := id_.partition(":")[2]) == own else ids.hidden(id_) for id_ in rows["id"]]
    for name in "title", "url", "detail":
        rows[name] = [value and mask(value) for value in rows[name]]
    kept = (fields and masked(_parsed(fields)) for fields in rows["metadata"])
    rows["metadata"] = [None if fields is None else canonical_json(fields).decode() for fields in kept]


class FilterJob(Job):
    """A few batches of one source, and that source's filters."""

    batches: tuple[Digest, ...]
    filters: tuple[AnyFilter, ...]
    edition: Count


class Filtered(Record):
    """The batches' records after the filters, and what each filter did."""

    batches: tuple[Digest, ...]
    tallies: tuple[Tally, ...]


@step("curate")
def filter_units(store: Store, job: FilterJob) -> Filtered:
    """Pass the documents of a few batches through their source's filters."""
    chain, batches = FilterChain(store, job.filters, job.edition, is_lazy=bool(job.batches)), []
    for batch in job.batches:
        with chain.remembering(batch):
            batches.append(put_table(store, RECORDS, map(chain.apply, TableFile(store, batch, RECORDS).groups())))
    return Filtered(batches=tuple(batches), tallies=tuple(link.tally for link in chain.links))


def loading_job(filters: Sequence[Filter], edition: int) -> FilterJob:
    """It only loads the filters' files, to see that they can be. A new threshold is no reason to do that again."""
    own = (each.unbounded("score") if isinstance(each, Scoring) else each for each in filters)
    return FilterJob(batches=(), filters=tuple(own), edition=edition)


def what_shaped(sources: Sequence[SourceSettings], edition: int) -> dict[str, Any]:
    """A corpus manifest's `steps`, `rules` and `libraries`, for sources whose settings are resolved."""
    all_options = [read_options(source, edition) for source in sources]
    ran = what_ran(all_options, edition)
    filters = [each for source in sources for each in source.filters]
    libraries = library_versions(libraries_of(all_options).union(*(FILTERS[each.use].libraries for each in filters)))
    steps = {name: version_in(edition, name) for name in (f"filter.{each.use}" for each in filters)}
    return {**ran, "steps": {**ran["steps"], **steps}, "libraries": libraries}


def edits(filters: Sequence[Filter], tallies: Sequence[Tally]) -> dict[str, int]:
    """How many documents each filter changed, by its name."""
    total: Counter[str] = Counter()
    for each, tally in zip(filters, tallies, strict=True):
        total[each.use] += tally.edited
    return dict(+total)


def check_filters(guard: Guard, source: SourceSettings, tallies: Sequence[Tally]) -> None:
    """Stop at a sign that a filter doesn't suit its source, such as that it dropped every document."""
    tell = {"error": guard.stop, "warning": guard.scheduler.warn, "absence": guard.stop_for_absence}
    topics = set()
    for each, tally in zip(source.filters, tallies, strict=True):
        for kind, message, topic in each.findings(tally) if tally.seen else ():
            if not topic or topic not in topics:
                topics.add(topic)
                tell[kind](f"{source.name}: {message}")
