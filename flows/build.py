"""A build: run the pipeline under a lease, and then publish what it made."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from veritok import storage
from veritok._wikitext import has_rules
from veritok.configs.recipe import Recipe
from veritok.errors import DamagedObjectError, IntegrityError, MissingObjectError
from veritok.flows.latest import check_move, with_newest_dates
from veritok.flows.pipeline import Built, run_pipeline
from veritok.flows.requests import BuildRequest
from veritok.storage import refs
from veritok.storage.checkpoints import read_artifact
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import CorpusManifest, DatasetManifest, TokenizerManifest
from veritok.storage.store import Store
from veritok.tasks.progress import STAGES, Progress
from veritok.tasks.publish import publish, record_run
from veritok.tasks.scheduler import Runner, Scheduler

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class BuildResult:
    """The fields are the keys of `veritok build --json`. What `until` left out is None."""

    name: str
    dataset: str | None
    corpus: str
    tokenizer: str | None
    roots: dict[str, str | None]
    partial: bool
    documents: int
    splits: dict[str, int]
    sources: dict[str, int]
    dropped: dict[str, int]
    text_bytes: int
    tokens: int | None
    vocab_size: int | None
    bytes_per_token: float | None
    unknown_rate: float | None
    steps: dict[str, int]
    stages: dict[str, dict[str, float]]
    holes: int = 0
    """Sentences in which a dropped template stood as a word. Edition 1 does not count them."""
    lost_rows: int = 0
    """Rows of tables that Markdown lacks, because their cells could not be placed."""
    tokens_by_source: dict[str, int] | None = None
    previous_tokenizer: str | None = None
    """The tokenizer that the name had, if this build gave it another. `tokenizer.from` can keep that one's ids."""

    @classmethod
    def of(cls, built: Built, name: str, scheduler: Scheduler) -> Self:
        """Read the figures from the manifests that were just written."""
        corpus = scheduler.store.get_record(built.corpus, CorpusManifest)
        dataset = scheduler.store.get_record(built.dataset, DatasetManifest) if built.dataset else None
        return cls(
            name=name,
            dataset=built.dataset,
            corpus=built.corpus,
            tokenizer=built.tokenizer,
            roots={
                "raw": corpus.raw.root,
                "text": corpus.text.root,
                "tokens": dataset.tokens.root if dataset else None,
                "ledger": corpus.ledger.root,
                "chain": dataset.chain if dataset else None,
            },
            partial=corpus.partial,
            documents=corpus.counts.documents,
            splits={"train": corpus.counts.train, "validation": corpus.counts.validation},
            sources={source.name: source.counts.documents for source in corpus.sources},
            dropped=corpus.counts.dropped,
            text_bytes=corpus.counts.text_bytes,
            tokens=dataset.token_count if dataset else None,
            vocab_size=dataset.vocab_size if dataset else None,
            bytes_per_token=round(dataset.bytes_per_token, 4) if dataset else None,
            unknown_rate=dataset.unknown_rate if dataset else None,
            **_work_of(scheduler),
            holes=sum(source.holes for source in corpus.sources),
            lost_rows=sum(source.lost_rows for source in corpus.sources),
            tokens_by_source=_tokens_by_source(scheduler.store, dataset, corpus) if dataset else None,
        )


def _tokens_by_source(store: Store, dataset: DatasetManifest, corpus: CorpusManifest) -> dict[str, int]:
    if len(corpus.sources) == 1:  # which spares a rebuild the import of pyarrow
        return {corpus.sources[0].name: dataset.token_count}
    return storage.tables.tokens_by_source(store, dataset, corpus)


def _work_of(scheduler: Scheduler) -> dict[str, Any]:
    """A result's `steps` and `stages`, so far."""
    tallies = {stage: scheduler.tallies[stage] for stage in STAGES if stage in scheduler.tallies}
    return {
        "steps": {
            "run": sum(tally.run for tally in tallies.values()),
            "reused": sum(tally.reused for tally in tallies.values()),
        },
        "stages": {
            stage: {"run": tally.run, "reused": tally.reused, "seconds": round(tally.seconds, 3)}
            for stage, tally in tallies.items()
        },
    }


def run_build(
    request: BuildRequest, runner: Runner, progress: Progress, dated: Recipe | None = None
) -> tuple[BuildResult, bool]:
    """The result, and whether the ref moved. `dated` is the recipe with `latest` made a date, by a refresh."""
    store = request.store

    def pipeline(scheduler: Scheduler) -> tuple[Built, BuildResult]:
        built = run_pipeline(dated or with_newest_dates(request), scheduler, request.until)
        return built, BuildResult.of(built, request.name, scheduler)

    warn_of_unknown_languages(request.recipe)
    with shared_lease(store, f"a build of {request.name}") as lease:
        if refs.head(store, request.name) is None:  # a first build has work to do; a later one often has none
            runner.warm_up()
        scheduler, (built, result) = run_past_damage(store, runner, progress, pipeline)
        previous = _other_tokenizer(store, request.name, built)
        record_run(scheduler, built.last, built.origins)
        moved = publish(scheduler, built.last, request.name, lease, request.key, partial(check_move, request, built))
    if previous:
        log.warning(
            f"{request.name} has another tokenizer now, so token ids differ from those of its last build. "
            f'To keep the old ids, make from = "{previous}" the only key under [tokenizer], and build again'
        )
    return replace(result, **_work_of(scheduler), previous_tokenizer=previous), moved


def _other_tokenizer(store: Store, name: str, built: Built) -> str | None:
    """The tokenizer that a name leads to, unless it is this build's."""
    last, had = refs.head(store, name), None
    if last and last.target and built.tokenizer:
        with suppress(DamagedObjectError, MissingObjectError):  # a build is how such a ref is healed
            match manifest := read_artifact(store, last.target):
                case DatasetManifest():
                    had = manifest.tokenizer
                case TokenizerManifest():
                    had = last.target
    return None if had == built.tokenizer else had


def run_past_damage(
    store: Store,
    runner: Runner,
    progress: Progress,
    stages: Callable[[Scheduler], T],
    kind: type[Scheduler] = Scheduler,
) -> tuple[Scheduler, T]:
    """Run stages, and again whenever an object turns out damaged: set aside, it makes the step that wrote it a miss."""
    faults: dict[str, IntegrityError] = {}
    while True:
        try:
            with kind(store, runner, progress) as scheduler:
                return scheduler, stages(scheduler)
        except (DamagedObjectError, MissingObjectError) as error:
            if not error.digest or error.digest in faults:
                raise faults.get(str(error.digest), error) from None
            faults[error.digest] = error
            if store.set_aside_if_damaged(error.digest):
                log.warning(f"{error}; it was moved to damaged/, and is made again if that is possible")


def warn_of_unknown_languages(recipe: Recipe) -> None:
    """Warn of each `language` that has no template rules, as it may be misspelt."""
    for source in recipe.source:
        if source.language and not has_rules(source.language, recipe.edition):
            log.warning(
                f"there are no template rules for the language {source.language!r}, so only the common ones apply; "
                'a language is a code such as "en"'
            )
