"""One pass over an artifact and all that it links to. It goes on past a fault, so that every bad object gets named."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from multiprocessing import current_process
from typing import Any, NamedTuple, Protocol, TypeVar

from veritok._checkpoints.checks import false_claims
from veritok._tokenizer import TokenizerBundle, Vocabulary
from veritok._tokenizer.bundle import MAX_MODEL_BYTES
from veritok._util.workers import Pool, default_workers
from veritok._verify import claims, jobs, rows
from veritok._verify.jobs import Findings, Job, Problem, Tokens
from veritok.errors import ForbiddenError, IntegrityError
from veritok.storage.artifacts import Artifact, manifests_of
from veritok.storage.digests import digest_of
from veritok.storage.holdings import omitted_parts
from veritok.storage.manifests import (
    Category,
    CheckpointManifest,
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    Link,
    RawFile,
    S,
    Shard,
    ShardList,
    TemplateCounts,
    TokenizerManifest,
    TokenShard,
    UnitList,
    with_starts,
)
from veritok.storage.opening import held_categories, is_fetched_store
from veritok.storage.packs import groups
from veritok.storage.pages import Paged
from veritok.storage.raw import raw_tree
from veritok.storage.records import Record

log = logging.getLogger(__name__)

THREADS = 4
"""Each holds one shard's file, so this bounds memory. Hashing and decompression run outside the interpreter's lock."""
ROWS_FOR_PROCESSES = 750_000

_JOBS_AHEAD = 2048
_SECONDS_BETWEEN_LINES = 10
_LEFT_OUT: dict[Category, str] = {
    "raw": "raw files left out of this copy: {}; the raw root was checked from their chunk lists",
    "text": "corpus shards left out of this copy: {}; the text root was checked from their leaves",
    "ledger": "ledger shards left out of this copy: {}; the ledger root was checked from their list",
}
_UNKNOWN_STEPS = "the libraries that it lists, as it names a step or a version that this release doesn't know"

T = TypeVar("T")
R = TypeVar("R", bound=Record)

_Started = Iterator[tuple[Job[T], Future[tuple[Findings, T]]]]


class Runner(Protocol):
    """Whatever runs jobs that pickle and take no arguments."""

    def submit(self, job: Callable[[], T], /) -> Future[T]: ...


class _Dataset(NamedTuple):
    digest: str
    manifest: DatasetManifest
    tokens: list[Tokens]


def inspect(artifact: Artifact, runner: Runner | None, *, complete: bool, with_weights: bool) -> Findings:
    """Unless it must be `complete`, what a copy or a fetched folder leaves out on purpose is no fault.

    Without a runner, this makes one that suits the artifact's size.
    """
    broken: dict[Link, IntegrityError] = {}
    lineage = artifact.lineage(broken=broken)
    documents = sum(corpus.counts.documents for corpus in manifests_of(lineage, CorpusManifest).values())
    with nullcontext(runner) if runner else _runner_for(documents) as chosen:
        inspection = _Inspection(artifact, chosen, complete)
        inspection.check(lineage, with_weights)
    problems = {Problem.of(error, link.label, link.digest) for link, error in broken.items()}
    inspection.findings.update(Findings(problems=problems, objects={link.digest for link in broken}))
    return inspection.findings


class _Inspection:
    """Manifests and lists are read on the calling thread, and shards and files by the runner's jobs."""

    def __init__(self, artifact: Artifact, runner: Runner, complete: bool) -> None:
        self._artifact, self._store, self._runner, self._complete = artifact, artifact.store, runner, complete
        self.findings = Findings()
        self._last_line = time.monotonic()

    def check(self, lineage: list[Artifact], with_weights: bool) -> None:
        """Each artifact is checked once, and against those of its links whose manifests could be read."""
        for each in lineage:
            self._claims(each.digest, f"{each.kind} manifest", _of_spelling(each.manifest, each.digest))
        corpora, datasets = manifests_of(lineage, CorpusManifest), manifests_of(lineage, DatasetManifest)
        for digest, checkpoint in manifests_of(lineage, CheckpointManifest).items():
            self._claims(digest, "checkpoint manifest", false_claims(checkpoint, datasets))
            if with_weights and digest == self._artifact.digest:
                self._finish(self._start(jobs.model_file, checkpoint.files.items()))
        tokenizers = manifests_of(lineage, TokenizerManifest)
        vocabularies = {digest: self._tokenizer(tokenizer) for digest, tokenizer in tokenizers.items()}
        for digest, dataset in datasets.items():
            if tokenizer := tokenizers.get(dataset.tokenizer):
                self._claims(digest, "dataset manifest", claims.of_chat_templates(dataset, tokenizer))
        paired = [
            self._dataset(digest, dataset, vocabularies.get(dataset.tokenizer), corpora.get(dataset.corpus))
            for digest, dataset in datasets.items()
        ]
        for digest, corpus in corpora.items():
            self._corpus(digest, corpus, [one for one in paired if one and one.manifest.corpus == digest])
        self.findings.unchecked += [_UNKNOWN_STEPS for one in datasets.values() if not claims.has_known_steps(one)]

    def _tokenizer(self, manifest: TokenizerManifest) -> Vocabulary | None:
        with self.findings.reading(manifest.model, "tokenizer model"):
            bundle = TokenizerBundle(manifest, self._store.get(manifest.model, MAX_MODEL_BYTES))
            bundle.engine.load()
            for role in manifest.roles:
                rows.require(bundle.vocabulary.role_id(role) is not None, f"it has no token for the role {role!r}")
            return bundle.vocabulary
        return None

    def _dataset(
        self, digest: str, dataset: DatasetManifest, vocabulary: Vocabulary | None, corpus: CorpusManifest | None
    ) -> _Dataset | None:
        """Returns its token shards if they mirror those of its corpus, with which they are then checked."""
        claim, rules, text = partial(self._claims, digest, "dataset manifest"), None, None
        claim(claims.of_dataset(dataset))
        if vocabulary:
            claim(claims.of_dataset_and_tokenizer(dataset, vocabulary))
            rules = rows.TokenRules(dataset, vocabulary, rows.chat_sources(corpus) if corpus else ())
        if corpus:
            claim(claims.of_dataset_and_corpus(dataset, corpus))
            text = self._shards(corpus.shards, "list of corpus shards", ShardList[CorpusShard], corpus.edition)
        listed = self._shards(dataset.shards, "list of token shards", ShardList[TokenShard], dataset.edition)
        if listed is None:
            return None
        claim(claims.of_token_shards(dataset, listed))
        tokens = [Tokens(shard, dataset.id_type, dataset.has_masks, rules) for shard in listed]
        if text is not None and claim(claims.of_both_shard_lists(listed, text)):
            return _Dataset(digest, dataset, tokens)
        self._finish(self._start(jobs.token_shard, enumerate(tokens)))
        return None

    def _corpus(self, digest: str, corpus: CorpusManifest, datasets: list[_Dataset]) -> None:
        claim, optional = partial(self._claims, digest, "corpus manifest"), self._optional(digest)
        text = self._shards(corpus.shards, "list of corpus shards", ShardList[CorpusShard], corpus.edition)
        ledger = self._shards(corpus.ledger_shards, "list of ledger shards", ShardList[Shard], corpus.edition)
        corpus, has_files = self._with_files(digest, corpus)
        columns = corpus.has_metadata, rows.chat_sources(corpus)
        with_tokens = ((*placed, *columns, [one.tokens[placed[0]] for one in datasets]) for placed in _placed(text))
        files = self._start(jobs.raw_files, zip(_grouped(corpus)), optional)
        shards = self._start(jobs.corpus_shard, with_tokens, optional)
        drops = self._start(jobs.ledger_shard, _placed(ledger), optional)

        claim(claims.of_corpus(corpus))
        self._record(corpus.templates, "counts of dropped templates", TemplateCounts)
        if corpus.excluded:
            with self.findings.reading(corpus.excluded, "texts of the excluded documents"):
                self._store.get(corpus.excluded)
        units = None
        if listed := self._record(corpus.units, "list of units", UnitList):
            self._claims(corpus.units, "list of units", claims.of_list(listed.format, listed.units, corpus.edition))
            units = listed.units if self._can_read(listed.units, "list of units") else None
        if units is not None and has_files:
            claim(claims.of_units(corpus, units))
        if text is not None:
            claim(claims.of_corpus_shards(corpus, text))
        if ledger is not None:
            claim(claims.of_ledger_shards(corpus, ledger, units or ()))

        if all(self._finish(files)) and has_files:
            sources = (file for source in corpus.sources for file in source.files)
            claim(claims.agree("the raw root", corpus.raw, raw_tree(self._store, sources)))
        results = self._finish(shards)
        if tallies := _if_all_passed([tally for tally, _ in results]):
            claim(rows.of_text_tallies(corpus, tallies))
        if tallies := _if_all_passed(self._finish(drops)):
            claim(rows.of_ledger_tallies(corpus, tallies))
        for number, dataset in enumerate(datasets):
            if (unknown := _if_all_passed([counts[number] for _, counts in results])) is not None:
                untrue = claims.agree("the number of unknown tokens", dataset.manifest.unknown_count, sum(unknown))
                self._claims(dataset.digest, "dataset manifest", untrue)

    def _with_files(self, digest: str, corpus: CorpusManifest) -> tuple[CorpusManifest, bool]:
        """The manifest with each broken list of files left empty, and whether none is broken."""
        with self.findings.reading(digest, "corpus manifest"):
            in_recipe = corpus.paged_in_recipe(self._store)
            self._claims(digest, "corpus manifest", claims.of_lists_of_files(corpus, in_recipe))
            for number, files in in_recipe.items():
                self._can_read(files, f"recipe's list of files of source {number}")
        sources = tuple(
            one if self._can_read(one.files, f"list of files of {one.name}") else one.model_copy(update={"files": ()})
            for one in corpus.sources
        )
        return corpus.model_copy(update={"sources": sources}), sources == corpus.sources

    def _shards(self, digest: str, what: str, kind: type[ShardList[S]], edition: int) -> tuple[S, ...] | None:
        if not (listed := self._record(digest, what, kind)):
            return None
        self._claims(digest, what, claims.of_list(listed.format, listed.shards, edition))
        return tuple(listed.shards) if self._can_read(listed.shards, what) else None

    def _can_read(self, listed: Sequence[object], what: str) -> bool:
        """Check a list's pages, if it has any, and say whether all can be read."""
        if not isinstance(listed, Paged):
            return True
        read = 0
        for number, entry in enumerate(listed.pages):
            with self.findings.reading(entry.digest, label := f"page {number} of the {what}"):
                self._claims(entry.digest, label, _of_spelling(listed.page(number), entry.digest))
                read += 1
        return read == len(listed.pages)

    def _optional(self, corpus: str) -> Collection[Category]:
        if self._complete:
            return ()
        if is_fetched_store(self._store):
            return _LEFT_OUT.keys() - held_categories(self._artifact)
        with suppress(ForbiddenError):  # without the right to list, S3 answers 403 for a key that isn't there
            return omitted_parts(self._store, corpus)
        return ()

    def _start(
        self, check: Callable[..., T], arguments: Iterable[tuple[Any, ...]], optional: Collection[Category] = ()
    ) -> _Started[T]:
        """Only some jobs are started ahead of the results that are taken."""
        waiting = (Job(check, self._store, each, optional) for each in arguments)
        submitted = ((job, self._runner.submit(job)) for job in waiting)

        def in_turn(started: deque[tuple[Job[T], Future[tuple[Findings, T]]]]) -> _Started[T]:
            while started:
                started.extend(islice(submitted, 1))
                yield started.popleft()

        return in_turn(deque(islice(submitted, _JOBS_AHEAD)))

    def _finish(self, started: _Started[T]) -> list[T]:
        """Wait for some jobs, and make their findings this inspection's."""
        results, left_out = [], dict[str, Category]()
        for job, future in started:
            try:
                findings, result = future.result()
            except BrokenExecutor:  # which is no verdict on the object
                findings, result = job()
            self.findings.update(findings)
            left_out |= findings.left_out
            results.append(result)
            if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                log.info("verify    %d objects so far", len(self.findings.objects))
        counts = Counter(left_out.values())
        self.findings.unchecked += [_LEFT_OUT[category].format(count) for category, count in counts.items()]
        return results

    def _record(self, digest: str, what: str, kind: type[R]) -> R | None:
        with self.findings.reading(digest, what):
            record = self._store.get_record(digest, kind)
            self._claims(digest, what, _of_spelling(record, digest))
            return record
        return None

    def _claims(self, digest: str, what: str, untrue: Iterable[str]) -> bool:
        """Note the false claims of an object, and say whether there were none."""
        with self.findings.reading(digest, what):
            found = {Problem("false", what, digest, message) for message in untrue}
            self.findings.problems |= found
            return not found
        return False


@contextmanager
def _runner_for(documents: int) -> Iterator[Runner]:
    """Processes, if there are rows enough to pay for their start: hashing a short row holds the interpreter's lock."""
    is_worth_it = documents >= ROWS_FOR_PROCESSES and not current_process().daemon
    if is_worth_it and (count := min(default_workers(), THREADS)) > 1:
        with Pool(count) as processes:
            for _ in range(count):  # they import the checks while the tokenizer is being checked
                processes.submit(Findings)
            yield processes
        return
    threads = ThreadPoolExecutor(THREADS)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)


def _grouped(corpus: CorpusManifest) -> Iterator[list[tuple[str, RawFile]]]:
    """Its raw files, in groups that split no pack."""
    files = corpus.raw_files()
    for own in *(islice(files, len(source.files)) for source in corpus.sources), files:
        yield from groups(own, lambda each: each[1].size)


def _placed(shards: tuple[S, ...] | None) -> list[tuple[int, int, S]]:
    """Each shard, after its number and the index of its first row."""
    return [(number, *placed) for number, placed in enumerate(with_starts(shards or ()))]


def _of_spelling(record: Record, digest: str) -> Iterator[str]:
    if digest_of(record.canonical()) != digest:
        yield "it is not in canonical form"


def _if_all_passed(results: list[T | None]) -> list[T] | None:
    """A sum means nothing unless every part passed."""
    passed = [result for result in results if result is not None]
    return passed if len(passed) == len(results) else None
