"""Is this text in the dataset? Every shard is checked against its digest, and read to its end."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.filters.url import host_and_path, route_of
from veritok._curation.words import RUN_WORDS, run_hashes, word_hashes, words_of
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.templates import plain_markers
from veritok._verify.inspection import THREADS
from veritok._verify.rows import check_size
from veritok.configs.editions import HIDDEN_TAKEDOWNS, LEDGER_URLS
from veritok.configs.formats import WIKI_FORMATS
from veritok.errors import InputError, UnsupportedError
from veritok.storage.artifacts import Artifact, held_corpus
from veritok.storage.digests import digest_of
from veritok.storage.holdings import omitted_parts
from veritok.storage.leaves import REPEATS
from veritok.storage.manifests import (
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    corpus_shards,
    ledger_shards,
    token_shards,
)
from veritok.storage.opening import is_fetched_store, lacks_ledger, locate
from veritok.storage.parquet.tables import CORPUS, INDEX, LEDGER, TableFile, token_schema, with_column
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import Store, StoreLike

_BEFORE, _AFTER = 60, 180
_ROLE = "(?:system|developer|user|assistant|model|tool|ipython)"
_POSITION = re.compile(r"#[0-9]+")


@dataclass(frozen=True)
class Match:
    """A document that holds the text."""

    id: str
    split: str
    title: str
    url: str | None
    """None in a copy that has only tokens."""
    excerpt: str
    """The text around the first place that matches."""
    to_exclude: str | None
    """The line for `corpus.exclude` that takes it down. None if that needs the text, and the copy has only tokens."""
    instead_of: str | None = None
    """The id of the record from the URL, if that was dropped because this document has its text."""


@dataclass(frozen=True)
class Namesake:
    """A dropped record whose title has the words, or is that of a match. The ledger publishes that title."""

    id: str
    title: str
    reason: str


@dataclass(frozen=True)
class SearchResult:
    """The fields are the keys of `veritok search --json`."""

    digest: str
    documents: int
    """How many were searched."""
    total: int
    """How many match. `matches` holds the first `limit` of them."""
    matches: list[Match]
    dropped: list[Namesake]
    """The first `limit` of those that taking the matches down would leave in the ledger."""


def search(
    ref: RefOrFolder,
    text: str | None = None,
    store: StoreLike = None,
    *,
    url: str | None = None,
    limit: int = 1000,
) -> SearchResult:
    """Find the documents of a dataset or corpus that hold `text`, or the text of the page at `url`.

    Words are compared without case or punctuation. Of a text with more than 13 words, any 13 in a row are a match.
    The ledger's titles are searched too, as a record that a filter dropped may give the page away.
    """
    ref, store = unpack(ref, store)
    if (text is None) == (url is None):
        raise InputError("say what to search for, by either a text or a URL")
    if limit < 0:
        raise InputError(f"limit is how many matches to list, so it can't be {limit}")
    source, digest = locate(ref, store)
    artifact = Artifact.read(source, digest)
    corpus = artifact.require_corpus(f"{ref} is a tokenizer, which has no documents: name a dataset or a corpus")
    shards = corpus_shards(source, corpus)
    reader = _Texts(source)
    if artifact.dataset and not _has_text(source, artifact.dataset, shards):
        if text is None:
            raise UnsupportedError("this copy has only tokens, and URLs are kept with the text: search for some words")
        reader = _DecodedTexts(source, artifact.dataset)
    ledger = _Ledger(source, corpus)
    ancestors = {each: held_corpus(source, each) for each in corpus.ancestors if text is None}
    ledgers = [ledger, *(_Ledger(source, each.corpus) for each in ancestors.values() if each and each.corpus)]
    query = _Url(str(url), ledgers) if text is None else _Phrase(reader.as_stored(text))

    def scan(number: int) -> tuple[int, list[Match]]:
        count, found = 0, list[Match]()
        for group in reader.groups(number, shards[number]):
            places = query.places(group)
            count += len(places)
            for row in list(places)[: limit - len(found)]:
                found.append(_match(group.slice(row, 1).to_pylist()[0], shards[number].split, places[row], query))
        return count, found

    total, matches = 0, list[Match]()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for count, found in pool.map(scan, range(len(shards))):
            total, matches = total + count, [*matches, *found][:limit]
    finally:
        pool.shutdown(cancel_futures=True)
    gaps = [each.why_urls_are_unknown() for each in ledgers]
    if not all(ancestors.values()):
        gaps.append("the ledger of a parent corpus is not here, so search for the page's text")
    if text is None and not total and (gap := next(filter(None, gaps), None)):
        raise UnsupportedError(f"no document has this URL, but a duplicate that was dropped may have: {gap}")
    dropped = list(islice(_namesakes(ledger, query, matches, corpus.edition >= HIDDEN_TAKEDOWNS), limit))
    documents = sum(shard.rows for shard in shards)
    return SearchResult(digest, documents, total, _with_lines(matches, corpus, ledger), dropped)


def _has_text(store: Store, dataset: DatasetManifest, shards: tuple[CorpusShard, ...]) -> bool:
    if is_fetched_store(store):
        return False
    return all(store.has(shard.data) for shard in shards[:1]) or "text" not in omitted_parts(store, dataset.corpus)


class _Texts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def as_stored(self, text: str) -> str:
        return text

    def groups(self, number: int, shard: CorpusShard) -> Iterator[pa.Table]:
        """A shard's ids, titles, URLs and texts."""
        file = TableFile(self._store, shard.data, CORPUS)
        check_size(shard, file.group_rows, file.unpacked_bytes("text"), shard.text_bytes)
        return file.checked_groups()


class _DecodedTexts(_Texts):
    def __init__(self, store: Store, dataset: DatasetManifest) -> None:
        super().__init__(store)
        self._schema, self._shards = token_schema(dataset.id_type, dataset.has_masks), token_shards(store, dataset)
        bundle = TokenizerBundle.load(store, dataset.tokenizer)
        self._engine, self._between_turns = bundle.engine, None
        if dataset.has_masks:  # a passage may go on in the next message, so a marker and its role count as a space
            own = plain_markers("".join(bundle.manifest.chat_templates.values()))
            markers = "|".join(map(re.escape, sorted({*own, *bundle.vocabulary.special_tokens}, key=len, reverse=True)))
            self._between_turns = re.compile(rf"(?:{markers or '(?!)'})(?:{_ROLE}(?=[\n<]))?")

    def as_stored(self, text: str) -> str:
        """A tokenizer may drop accents or unknown characters, and must drop them from the query too."""
        return self._decode(self._engine.encode_document(text))

    def groups(self, number: int, shard: CorpusShard) -> Iterator[pa.Table]:
        tokens, first = self._shards[number], 0
        file, index = TableFile(self._store, tokens.data, self._schema), TableFile(self._store, shard.index, INDEX)
        check_size(shard, file.group_rows, file.unpacked_bytes("input_ids"), 4 * tokens.tokens)
        check_size(shard, index.group_rows)
        titles = index.read(["title"])["title"]
        for group in file.checked_groups():
            texts = pa.array(map(self._decode, group["input_ids"].to_pylist()), pa.string())
            yield pa.table({"id": group["id"], "title": titles.slice(first, len(group)), "text": texts})
            first += len(group)

    def _decode(self, ids: list[int]) -> str:
        text = self._engine.decode(ids, skip_special_tokens=not self._between_turns)
        return self._between_turns.sub(" ", text) if self._between_turns else text


class _Phrase:
    def __init__(self, text: str) -> None:
        words = word_hashes(text.encode(errors="replace").decode())
        if not len(words):
            raise InputError("the text to search for has no words, or none that this dataset's tokenizer can spell")
        self._length = min(len(words), RUN_WORDS)
        self._runs = np.unique(run_hashes(words, self._length))

    def places(self, documents: pa.Table) -> dict[int, int]:
        """By each row that matches, where in its text the first match starts."""
        words = words_of(documents["text"].to_pylist())
        runs, firsts = words.runs(self._length)
        hits = firsts[self._runs[self._runs.searchsorted(runs) % len(self._runs)] == runs]
        rows, first_hits = np.unique(words.text_of(hits), return_index=True)
        return dict(zip(rows.tolist(), words.places[hits[first_hits]].tolist(), strict=True))


class _Ledger:
    """As much of a corpus's ledger as the store holds."""

    def __init__(self, store: Store, corpus: CorpusManifest) -> None:
        self._store, self._corpus = store, corpus
        self._shards = ledger_shards(store, corpus)
        self._is_withheld = lacks_ledger(store)

    def rows(self, condition: pc.Expression) -> Iterator[dict[str, Any]]:
        for group in self.groups(condition):
            yield from group.to_pylist()

    def groups(self, condition: pc.Expression) -> Iterator[pa.Table]:
        for shard in () if self._is_withheld else self._shards:
            file = TableFile(self._store, shard.data, LEDGER)
            check_size(shard, file.group_rows)
            for group in file.checked_groups():
                yield with_column(group, "url").filter(condition)

    def why_urls_are_unknown(self) -> str | None:
        if self._corpus.counts.dropped.keys().isdisjoint(REPEATS):
            return None
        if self._corpus.edition < LEDGER_URLS:
            return f"the ledger of edition {self._corpus.edition} has no URLs, so search for the page's text"
        if self._is_withheld:
            return "this fetched folder has no ledger, so search for the page's text, or fetch it with --ledger"
        return None


class _Url:
    def __init__(self, url: str, ledgers: list[_Ledger]) -> None:
        self._page, self._route = host_and_path(url), route_of(url)
        if not self._page[0]:
            raise InputError(f"{url!r} is not a URL")
        rows = list[dict[str, Any]]()
        for ledger in reversed(ledgers):
            # What a parent kept, or the first record with a repeated id, may itself have been dropped as a duplicate.
            kept = [row["detail"] or row["id"] for row in rows]
            rows += (own := [row for row in ledger.rows(pc.field("url").is_valid()) if self.is_of(row["url"])])
            if kept := kept + [row["id"] for row in own if row["reason"] == "repeated_id"]:
                rows += ledger.rows(pc.field("id").isin(kept) & pc.field("reason").isin(REPEATS))
        self.kept_instead = {row["detail"] or row["id"]: row["id"] for row in rows}
        """By each document that was kept in place of a record from the URL, that record's id."""

    def is_of(self, url: str) -> bool:
        return host_and_path(url) == self._page and route_of(url) == self._route

    def places(self, documents: pa.Table) -> dict[int, int]:
        pairs = enumerate(zip(documents["id"].to_pylist(), documents["url"].to_pylist(), strict=True))
        return {row: 0 for row, (id_, url) in pairs if id_ in self.kept_instead or self.is_of(url)}


def _match(document: dict[str, str], split: str, place: int, query: _Phrase | _Url) -> Match:
    """Its line is the hash of its text, until `_with_lines` has looked for a better one."""
    text, url, start, stop = document["text"], document.get("url"), max(place - _BEFORE, 0), place + _AFTER
    excerpt = "…" * (start > 0) + " ".join(text[start:stop].split()) + "…" * (stop < len(text))
    line = None if url is None else digest_of(text.encode())  # tokens may not decode to the very text
    instead_of = query.kept_instead[document["id"]] if isinstance(query, _Url) and not query.is_of(str(url)) else None
    return Match(document["id"], split, document["title"], url, excerpt, line, instead_of)


def _namesakes(ledger: _Ledger, query: _Phrase | _Url, matches: list[Match], hides: bool) -> Iterator[Namesake]:
    """Where a takedown hides titles, it hides those of a match's copies, redirects and other namespaces too."""
    ids, titles = (pa.array({getattr(match, key) for match in matches}, pa.string()) for key in ("id", "title"))
    is_hidden = pc.field("reason").isin(["excluded", "redirect", "namespace"]) | pc.field("detail").isin(ids)
    has_title = pc.field("title") != ""
    for group in ledger.groups(has_title & ~is_hidden if hides else has_title):
        rows = set(np.flatnonzero(pc.is_in(group["title"], titles)).tolist())
        if isinstance(query, _Phrase):
            rows.update(query.places(pa.table({"text": group["title"]})))
        for row in group.take(pa.array(sorted(rows), pa.int64())).to_pylist():
            yield Namesake(row["id"], row["title"], row["reason"])


def _with_lines(matches: list[Match], corpus: CorpusManifest, ledger: _Ledger) -> list[Match]:
    """An id outlasts an edit of the text, so it is the line to list unless another record has it, or may come to."""
    if not matches:
        return matches
    tables = corpus.recipe.get("source")
    sources = [table for table in tables if isinstance(table, dict)] if isinstance(tables, list) else []
    wikis = {str(table.get("name")) for table in sources if table.get("format") in WIKI_FORMATS}
    cut = {source.name for source in corpus.sources if source.cuts.documents}  # the hash of such a text doesn't last
    edited = {source.name for source in corpus.sources if source.edited}  # a new filter would change such a text's hash
    shared = {row["id"] for row in ledger.rows(pc.field("id").isin([match.id for match in matches]))}

    def with_line(match: Match) -> Match:
        source, _, own = match.id.partition(":")
        may_be_renumbered = own.isdecimal() and match.to_exclude and source not in edited
        is_unsafe = match.id in shared or _POSITION.fullmatch(own) or may_be_renumbered or own != own.strip(' \t,;"')
        return match if is_unsafe and source not in wikis | cut else replace(match, to_exclude=match.id)

    return list(map(with_line, matches))
