"""A build: run the pipeline under a lease, and then publish what it made."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from veritok import storage
from veritok.configs.loading import RecipeLike
from veritok.configs.recipe import Recipe
from veritok.errors import DamagedObjectError, MissingObjectError
from veritok.flows import orchestration
from veritok.flows.compute import Compute
from veritok.flows.latest import check_move, with_newest_dates
from veritok.flows.pipeline import Built, Until, run_pipeline
from veritok.flows.requests import BuildRequest, Caller, make_request
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.leases import shared_lease
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.store import Store, StoreLike
from veritok.tasks.progress import STAGES, Progress
from veritok.tasks.publish import PublishJob, publish_artifact, record_run
from veritok.tasks.scheduler import Healing, Runner, Scheduler

if TYPE_CHECKING:
    from veritok.storage.signing import KeyLike

log = logging.getLogger(__name__)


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

    store: ClassVar[str | None] = None
    """The URL of the store that has it. That is no field, as `build --json` doesn't print it."""

    @property
    def digest(self) -> str:
        """That of the dataset, or of the last artifact that `until` let the build make."""
        return self.dataset or self.tokenizer or self.corpus

    @classmethod
    def of(cls, built: Built, name: str, store: Store) -> Self:
        """Read the figures from the manifests that were just written. The work is filled in once it is over."""
        corpus = store.get_record(built.corpus, CorpusManifest)
        dataset = store.get_record(built.dataset, DatasetManifest) if built.dataset else None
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
            steps={},
            stages={},
            holes=sum(source.holes for source in corpus.sources),
            lost_rows=sum(source.lost_rows for source in corpus.sources),
            tokens_by_source=_tokens_by_source(store, dataset, corpus) if dataset else None,
        )


def _tokens_by_source(store: Store, dataset: DatasetManifest, corpus: CorpusManifest) -> dict[str, int]:
    if len(corpus.sources) == 1:  # which spares a rebuild the import of pyarrow
        return {corpus.sources[0].name: dataset.token_count}
    return storage.tables.tokens_by_source(store, dataset, corpus)


def _work_of(scheduler: Scheduler) -> dict[str, Any]:
    """A result's `steps` and `stages`."""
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


def build(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    until: Until = None,
    name: str | None = None,
    edition: int | None = None,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
    prefect: bool | None = None,
    key: "KeyLike | None" = None,
    run_code: bool = False,
    progress: Progress | None = None,
) -> BuildResult:
    """Build a recipe into a store, and move a ref to the result.

    Args:
        recipe: A TOML file, a shipped recipe's name, a data file, or a recipe's tables as a dictionary.
        store: A folder or an s3:// URL. By default `VERITOK_STORE`, or else `./veritok-store`.
        overrides: Values for dotted keys of the recipe, such as `{"tokenizer.vocab_size": 8000}`.
        limit: Read only this many pages or records of each source.
        until: Stop after the `"corpus"` or the `"tokenizer"`.
        name: The ref to move. By default the recipe's name, with `-trial` added if there are overrides or a limit,
            and `-corpus` or `-tokenizer` if the build stops early.
        edition: Which corrections apply, in place of the recipe's own `edition`.
        workers: How many units run at once. By default, one a core.
        dask: The address of a Dask scheduler to run the units on, in place of this machine's cores.
        slurm: How many Slurm jobs to run the units in. dask-jobqueue's config says what one job asks for.
        prefect: Whether to run as a Prefect flow. By default it does if a Prefect API is configured.
        key: Sign the result, before the ref moves, with this private key: a path, or the bytes of the file.
        run_code: Allow a python filter whose file comes from the store or a URL.
        progress: Is told how far the build has come.
    """
    request = make_request(
        recipe,
        store,
        overrides=overrides,
        limit=limit,
        until=until,
        name=name,
        edition=edition,
        key=key,
        run_code=run_code,
    )
    compute = Compute(workers, dask, slurm, prefect)
    with compute.start(progress) as runner:
        if not compute.is_flow():
            return run_build(request, runner)[0]
        runner.warm_up()  # while Prefect is being imported
        shown = {**request.parameters, **compute.parameters, "until": until, "run_code": run_code}
        result: BuildResult = orchestration.deployed.build(**shown, caller=Caller(request, runner))
        return result


def run_build(request: BuildRequest, runner: Runner, dated: Recipe | None = None) -> tuple[BuildResult, bool]:
    """The result, and whether the ref moved. `dated` is the recipe with `latest` made a date, by a refresh."""
    store, name = request.store, request.name
    with shared_lease(store, f"a build of {name}") as lease:
        if refs.head(store, name) is None:  # a first build has work to do; a later one often has none
            runner.warm_up()
        healing = Healing(store, runner)
        while True:
            with healing as scheduler:
                built = run_pipeline(scheduler, dated or with_newest_dates(request), request.until)
                result = BuildResult.of(built, name, store)
                break
        previous = _other_tokenizer(store, name, built)
        record_run(scheduler, built.last, built.files)
        check = partial(check_move, request, built)
        job = PublishJob(digest=built.last, name=name, lease=lease, key=request.key, check=check)
        moved = publish_artifact(scheduler, job)
    if previous:
        log.warning(
            f"{request.name} has another tokenizer now, so token ids differ from those of its last build. "
            f'To keep the old ids, make from = "{previous}" the only key under [tokenizer], and build again'
        )
    result = replace(result, **_work_of(scheduler), previous_tokenizer=previous)
    vars(result)["store"] = store.backend.url
    return result, moved


def _other_tokenizer(store: Store, name: str, built: Built) -> str | None:
    """The tokenizer that a name leads to, unless it is this build's."""
    last, had = refs.head(store, name), None
    if last and last.target and built.tokenizer:
        with suppress(DamagedObjectError, MissingObjectError):  # a build is how such a ref is healed
            had = Artifact.read(store, last.target).digest_of("tokenizer")
    return None if had == built.tokenizer else had
