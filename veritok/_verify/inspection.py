"""One pass over an artifact's objects. It goes on past a fault, so that every bad object gets named."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import current_process
from typing import Any, Literal, NamedTuple, Self, TypeVar

import pyarrow as pa

from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.bundle import MAX_MODEL_BYTES
from veritok._util.workers import Pool, default_workers
from veritok._verify import claims, rows
from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError
from veritok.storage.digests import digest_of
from veritok.storage.graph import Part, raw_files
from veritok.storage.manifests import (
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    Manifest,
    RawFile,
    Shard,
    ShardList,
    TemplateCounts,
    TokenizerManifest,
    TokenShard,
    UnitList,
    with_starts,
)
from veritok.storage.parquet.tables import CORPUS, INDEX, LEDGER, TableFile, token_schema
from veritok.storage.raw import chunk_hashes, hash_raw, raw_tree
from veritok.storage.records import Record
from veritok.storage.store import Store

log = logging.getLogger(__name__)

THREADS = 4
"""Each holds one shard's file, so this bounds memory. Hashing and decompression run outside the interpreter's lock."""
ROWS_FOR_PROCESSES = 750_000

_SECONDS_BETWEEN_LINES = 10

T = TypeVar("T")
R = TypeVar("R", bound=Record)


@dataclass(frozen=True, order=True)
class Problem:
    """One fault, laid at the door of one object or file."""

    fault: Literal["missing", "damaged", "false"]
    """An object is absent; or its bytes don't hash to its name; or they do, and what they say is untrue."""
    what: str
    digest: str | None
    message: str

    @classmethod
    def of(cls, error: Exception, what: str, digest: str | None) -> Self:
        if isinstance(error, MissingObjectError):
            return cls("missing", what, digest, str(error))
        return cls("damaged" if isinstance(error, DamagedObjectError) else "false", what, digest, str(error))

    def __str__(self) -> str:
        is_named = not self.digest or self.digest in self.message
        return f"{self.what}{'' if is_named else f' ({self.digest})'}: {self.message}"


@dataclass(frozen=True)
class _Tokens:
    shards: dict[int, TokenShard]
    """By number."""
    schema: pa.Schema
    rules: rows.TokenRules | None
    unknown: list[int] = field(default_factory=list)
    """How many unknown tokens each shard that has passed holds."""


class Inspection:
    """Manifests are read on the calling thread, and shards and raw files on the pool, one to a thread."""

    def __init__(self, store: Store, pool: Executor, optional: Collection[Part]) -> None:
        """Objects of the `optional` parts are checked if they are there, and otherwise noted as left out."""
        self._store, self._pool, self._optional = store, pool, optional
        self.problems: set[Problem] = set()
        self.objects: set[str] = set()
        self.left_out: dict[str, Part] = {}
        self._last_line = time.monotonic()

    def artifact(self, digest: str, manifest: Manifest) -> None:
        self.objects.add(digest)
        self._claims(digest, f"{manifest.kind} manifest", _of_spelling(manifest, digest))
        match manifest:
            case TokenizerManifest():
                self._tokenizer(manifest)
            case CorpusManifest():
                with _workers_for(manifest.counts.documents) as workers:
                    self._corpus(digest, manifest, self._corpus_shards(manifest), workers)
            case DatasetManifest():
                with _workers_for(manifest.counts.documents) as workers:
                    self._dataset(digest, manifest, workers)

    def _tokenizer(self, manifest: TokenizerManifest) -> TokenizerBundle | None:
        with self._reading(manifest.model, "tokenizer model"):
            bundle = TokenizerBundle(manifest, self._store.get(manifest.model, MAX_MODEL_BYTES))
            bundle.engine.load()
            for role in manifest.roles:
                rows.require(bundle.vocabulary.role_id(role) is not None, f"it has no token for the role {role!r}")
            return bundle
        return None

    def _dataset(self, digest: str, dataset: DatasetManifest, workers: Any) -> None:
        claim = partial(self._claims, digest, "dataset manifest")
        claim(claims.of_dataset(dataset))
        tokenizer = self._record(dataset.tokenizer, "tokenizer manifest", TokenizerManifest)
        rules = None
        if bundle := tokenizer and self._tokenizer(tokenizer):
            claim(claims.of_dataset_and_tokenizer(dataset, bundle.vocabulary))
            rules = rows.TokenRules(dataset, bundle.vocabulary)
        corpus = self._record(dataset.corpus, "corpus manifest", CorpusManifest)
        text = self._corpus_shards(corpus) if corpus else None
        tokens = None
        if listed := self._record(dataset.shards, "list of token shards", ShardList[TokenShard]):
            claim(claims.of_token_shards(dataset, listed.shards))
            tokens = _Tokens(dict(enumerate(listed.shards)), token_schema(dataset.id_type), rules)
            if text is None or not claim(claims.of_both_shard_lists(listed.shards, text)):
                _results([self._pool.submit(self._token_shard, tokens, n) for n in range(len(listed.shards))])
                tokens = None
        if corpus:
            claim(claims.of_dataset_and_corpus(dataset, corpus))
            self._corpus(dataset.corpus, corpus, text, workers, tokens)
        if tokens and len(tokens.unknown) == len(tokens.shards):
            claim(claims.agree("the number of unknown tokens", dataset.unknown_count, sum(tokens.unknown)))

    def _corpus_shards(self, corpus: CorpusManifest) -> tuple[CorpusShard, ...] | None:
        listed = self._record(corpus.shards, "list of corpus shards", ShardList[CorpusShard])
        return listed.shards if listed else None

    def _corpus(
        self,
        digest: str,
        corpus: CorpusManifest,
        shards: tuple[CorpusShard, ...] | None,
        workers: Any,
        tokens: _Tokens | None = None,
    ) -> None:
        claim = partial(self._claims, digest, "corpus manifest")
        files = [self._pool.submit(self._raw_file, what, file) for what, file in raw_files(corpus)]
        ledger = self._record(corpus.ledger_shards, "list of ledger shards", ShardList[Shard])
        drops = self._start(self._ledger_shard, ledger.shards if ledger else ())
        check = partial(self._corpus_shard_apart, workers) if workers else self._corpus_shard
        tallies = _results(self._start(partial(check, tokens), shards or ()))

        claim(claims.of_corpus(corpus))
        self._record(corpus.templates, "counts of dropped templates", TemplateCounts)
        if corpus.excluded:
            with self._reading(corpus.excluded, "texts of the excluded documents"):
                self._store.get(corpus.excluded)
        if units := self._record(corpus.units, "list of units", UnitList):
            claim(claims.of_units(corpus, units.units))
        if shards is not None:
            claim(claims.of_corpus_shards(corpus, shards))
        if ledger:
            claim(claims.of_ledger_shards(corpus, ledger.shards, units.units if units else ()))
        if tallies:
            claim(rows.of_text_tallies(corpus, tallies))
        if tallies := _results(drops):
            claim(rows.of_ledger_tallies(corpus, tallies))
        if _results(files) is not None:
            sources = (file for source in corpus.sources for file in source.files)
            claim(claims.agree("the raw root", corpus.raw, raw_tree(self._store, sources)))

    def _start(self, check: Callable[..., T], shards: Iterable[Shard]) -> list[Future[T]]:
        return [self._pool.submit(check, number, *placed) for number, placed in enumerate(with_starts(shards))]

    def _raw_file(self, what: str, file: RawFile) -> RawFile | None:
        """The file, if its chunk list can be read."""
        listed = None
        with self._reading(file.chunks, f"chunk list of {what}"):
            listed = b"".join(chunk_hashes(self._store, file))
        with self._reading(file.digest, what, "raw"):
            _, size, hashes = hash_raw(self._store.stream(file.digest))
            rows.require(size == file.size, f"it has {size} bytes, and is listed with {file.size}")
            rows.require(listed in (None, hashes), "its chunks don't hash to its chunk list")
        return None if listed is None else file

    def _corpus_shard(self, tokens: _Tokens | None, number: int, start: int, shard: CorpusShard) -> rows.Tally | None:
        """The token shard of the same number is checked here too, as it rests on the same index and leaves."""
        leaves = self._leaves(number, start, shard)
        index, tally = self._index(number, shard)
        with self._reading(shard.data, f"corpus shard {number}", "text"):
            file = TableFile(self._store, shard.data, CORPUS)
            rows.check_size(shard, file.group_rows, file.unpacked_bytes("text"), shard.text_bytes)
            rows.check_text(shard, start, file.checked_groups(), index, leaves)
        if tokens:
            self._token_shard(tokens, number, start, index, leaves)
        return tally

    def _corpus_shard_apart(
        self, workers: Any, tokens: _Tokens | None, number: int, start: int, shard: CorpusShard
    ) -> rows.Tally | None:
        """The same in a worker process, whose findings become this inspection's."""
        own = tokens and replace(tokens, shards={number: tokens.shards[number]}, unknown=[])
        self._note(shard.data, f"corpus shard {number}")
        try:
            job = workers.submit(partial(_inspect_shard, self._store, set(self._optional), own, number, start, shard))
            found: _Findings = job.result()
        except BrokenExecutor:  # no verdict on the shard
            return self._corpus_shard(tokens, number, start, shard)
        self.problems.update(found.problems)
        self.objects.update(found.objects)
        self.left_out.update(found.left_out)
        if tokens:
            tokens.unknown.extend(found.unknown)
        return found.tally

    def _leaves(self, number: int, start: int, shard: CorpusShard) -> list[bytes] | None:
        with self._reading(shard.leaves, f"leaves of corpus shard {number}"):
            return rows.read_leaves(shard, start, self._store.get(shard.leaves))
        return None

    def _index(self, number: int, shard: CorpusShard) -> tuple[pa.Table | None, rows.Tally | None]:
        with self._reading(shard.index, f"index of corpus shard {number}"):
            file = TableFile(self._store, shard.index, INDEX)
            rows.check_size(shard, file.group_rows)
            index = file.rows(0, shard.rows)
            return index, rows.check_index(shard, index)
        return None, None

    def _ledger_shard(self, number: int, start: int, shard: Shard) -> rows.Tally | None:
        with self._reading(shard.data, f"ledger shard {number}", "ledger"):
            file = TableFile(self._store, shard.data, LEDGER)
            rows.check_size(shard, file.group_rows)
            return rows.check_ledger(shard, start, file.checked_groups())
        return None

    def _token_shard(
        self,
        tokens: _Tokens,
        number: int,
        start: int = 0,
        index: pa.Table | None = None,
        leaves: list[bytes] | None = None,
    ) -> None:
        """If what its rows rest on is at fault, only its digest, footer and page headers are checked."""
        shard = tokens.shards[number]
        with self._reading(shard.data, f"token shard {number}"):
            file = TableFile(self._store, shard.data, tokens.schema)
            if tokens.rules and leaves is not None and index is not None:
                rows.check_size(shard, file.group_rows, file.unpacked_bytes("input_ids"), 4 * shard.tokens)
                tokens.unknown.append(tokens.rules.check(shard, start, file.checked_groups(), index, leaves))

    def _record(self, digest: str, what: str, kind: type[R]) -> R | None:
        with self._reading(digest, what):
            record = self._store.get_record(digest, kind)
            self._claims(digest, what, _of_spelling(record, digest))
            return record
        return None

    def _claims(self, digest: str, what: str, untrue: Iterable[str]) -> bool:
        """Note the false claims of an object, and say whether there were none."""
        with self._reading(digest, what):
            found = {Problem("false", what, digest, message) for message in untrue}
            self.problems.update(found)
            return not found
        return False

    def _note(self, digest: str, what: str) -> None:
        self.objects.add(digest)
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log.info("verify    %d objects so far; now %s", len(self.objects), what)

    @contextmanager
    def _reading(self, digest: str, what: str, part: Part = "manifest") -> Iterator[None]:
        """Lay a failed check at this object's door and go on. Failing to reach the store is no verdict, and stops."""
        self._note(digest, what)
        try:
            yield
        except (IntegrityError, InputError) as error:
            if isinstance(error, MissingObjectError) and part in self._optional:
                self.left_out[digest] = part
            else:
                self.problems.add(Problem.of(error, what, digest))


class _Findings(NamedTuple):
    tally: rows.Tally | None
    unknown: list[int]
    problems: set[Problem]
    objects: set[str]
    left_out: dict[str, Part]


def _inspect_shard(
    store: Store, optional: set[Part], tokens: _Tokens | None, number: int, start: int, shard: CorpusShard
) -> _Findings:
    own = Inspection(store, Executor(), optional)
    tally = own._corpus_shard(tokens, number, start, shard)
    return _Findings(tally, tokens.unknown if tokens else [], own.problems, own.objects, own.left_out)


@contextmanager
def _workers_for(documents: int) -> Iterator[Any]:
    """Processes, if there are rows enough to pay for their start: hashing a short row holds the interpreter's lock."""
    is_worth_it = documents >= ROWS_FOR_PROCESSES and not current_process().daemon
    if not is_worth_it or (count := min(default_workers(), THREADS)) < 2:
        yield None
        return
    with Pool(count) as workers:
        for _ in range(count):  # they import this module while the tokenizer is being checked
            workers.submit(partial(_results, ()))
        yield workers


def _of_spelling(record: Record, digest: str) -> Iterator[str]:
    if digest_of(record.canonical()) != digest:
        yield "it is not in canonical form"


def _results(futures: Sequence[Future[T | None]]) -> list[T] | None:
    """Wait for all. A sum means nothing unless every part passed."""
    results = [future.result() for future in futures]
    passed = [result for result in results if result is not None]
    return passed if len(passed) == len(results) else None
