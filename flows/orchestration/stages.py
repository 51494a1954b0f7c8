"""The stages as flows, for users to put together in a flow of their own.

Each returns a digest. No ref names it until `publish`, so until then `veritok gc` may free it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from veritok._verify.verify import verify
from veritok.configs.loading import RecipeLike, load_recipe
from veritok.configs.recipe import Recipe
from veritok.errors import InputError, MissingObjectError
from veritok.flows.compute import Compute
from veritok.flows.orchestration.server import flow
from veritok.flows.orchestration.task_runs import as_task_runs
from veritok.flows.pipeline import make_corpus, make_dataset
from veritok.flows.requests import check_recipe
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.leases import shared_lease
from veritok.storage.refs import Ref, unpack
from veritok.storage.signing import KeyLike, load_private_key, sign_artifact
from veritok.storage.store import Store, StoreLike
from veritok.tasks.download.parents import with_parents
from veritok.tasks.publish import PublishJob, publish_artifact, record_run
from veritok.tasks.scheduler import Healing, Scheduler
from veritok.tasks.train import prepare_tokenizer, train_tokenizer


class StageResult(str):
    """A digest that remembers the recipe that made it, so that the next stage goes on as `veritok build` would."""

    recipe: Recipe
    corpus: str

    @classmethod
    def of(cls, digest: str, recipe: Recipe, corpus: str) -> Self:
        result = cls(digest)
        result.recipe, result.corpus = recipe, corpus
        return result

    @property
    def digest(self) -> str:
        """The digest as a plain string."""
        return str(self)


@flow("veritok-preprocess", validate_parameters=False)
def preprocess(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
    run_code: bool = False,
) -> StageResult:
    """Download, extract and curate a recipe's sources, and return the corpus. The arguments are those of `build`."""
    loaded, opened = load_recipe(recipe, overrides), Store.open(store)
    check_recipe(loaded, opened, run_code)
    loaded = with_parents(loaded, opened)
    with _running(opened, Compute(workers, dask, slurm)) as healing:
        while True:
            with healing as scheduler:
                files, corpus = make_corpus(scheduler, loaded)
                record_run(scheduler, corpus, files)
                return StageResult.of(corpus, loaded, corpus)


@flow("veritok-train", validate_parameters=False)
def train(
    corpus: Ref,
    settings: Mapping[str, Any] | None = None,
    store: StoreLike = None,
    *,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
) -> StageResult:
    """Train a tokenizer on a corpus, and return it.

    Args:
        corpus: The result of `preprocess`, or a REF.
        settings: Keys of a recipe's `[tokenizer]` section. They replace those in the recipe that `preprocess` got.
    """
    corpus, store = unpack(corpus, store)
    opened = Store.open(store)
    source = _corpus(opened, corpus)
    recipe = load_recipe(source.recipe, {"tokenizer": settings or {}})
    with _running(opened, Compute(workers, dask, slurm)) as healing:
        while True:
            with healing as scheduler:
                imported = prepare_tokenizer(scheduler, recipe, to_encode=False)
                tokenizer = imported or train_tokenizer(scheduler, recipe, source.corpus)
                record_run(scheduler, tokenizer)
                return StageResult.of(tokenizer, recipe, source.corpus)


@flow("veritok-tokenize", validate_parameters=False)
def tokenize(
    corpus: Ref,
    tokenizer: Ref,
    store: StoreLike = None,
    *,
    shards: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
) -> StageResult:
    """Encode a corpus, and return the dataset.

    Args:
        corpus: The result of `preprocess`, or a REF.
        tokenizer: The result of `train`, a REF, or anything else that `tokenizer.from` takes. Unless it comes from
            `train` on this corpus, the dataset records it as imported.
        shards: Keys of a recipe's `[shards]` section, other than `size`.
    """
    (corpus, store), (tokenizer, _) = unpack(corpus, store), unpack(tokenizer)
    opened = Store.open(store)
    source = _corpus(opened, corpus)
    if "size" in (shards or {}):
        raise InputError("shards.size is fixed with the corpus: set it in the recipe that preprocess is given")
    recipe = load_recipe(source.recipe, {"shards": shards or {}, "tokenizer.from": str(tokenizer)})
    claimed = recipe
    if isinstance(tokenizer, StageResult) and tokenizer.corpus == source.corpus:
        claimed = recipe.model_copy(update={"tokenizer": tokenizer.recipe.tokenizer})
    with _running(opened, Compute(workers, dask, slurm)) as healing:
        while True:
            with healing as scheduler:
                found = str(prepare_tokenizer(scheduler, recipe, to_encode=True))
                dataset = make_dataset(scheduler, claimed, source.corpus, found)
                record_run(scheduler, dataset)
                return StageResult.of(dataset, claimed, source.corpus)


@flow("veritok-publish", validate_parameters=False)
def publish(artifact: Ref, name: str, store: StoreLike = None, *, key: KeyLike | None = None) -> str:
    """Point the ref `name` at a stage's result or a REF, and return its digest.

    With a `key`, it is verified and signed first.
    """
    artifact, store = unpack(artifact, store)
    opened, secret = Store.open(store), None if key is None else load_private_key(key)
    digest = refs.find(opened, str(artifact))
    with shared_lease(opened, f"publishing {refs.check_name(name)}") as lease:
        if not opened.has_all(one.digest for one in Artifact.read(opened, digest).objects()):
            raise MissingObjectError(f"{opened} no longer holds all of {artifact}: run the stages again")
        if secret:
            verify(digest, opened)
            sign_artifact(opened, digest, name, secret)
        with Compute(workers=1).start() as runner, as_task_runs(runner) as tasks:
            publish_artifact(Scheduler(opened, tasks), PublishJob(digest=digest, name=name, lease=lease))
    return digest


def _corpus(store: Store, given: str) -> StageResult:
    if isinstance(given, StageResult):
        return given
    artifact = Artifact.read(store, refs.find(store, given))
    if not artifact.corpus:
        raise InputError(f"{given} is a {artifact.kind}, and a corpus is needed here")
    digest = str(artifact.digest_of("corpus"))
    return StageResult.of(digest, load_recipe(Artifact.read(store, digest).recipe(is_abridged=True)), digest)


@contextmanager
def _running(store: Store, compute: Compute) -> Iterator[Healing]:
    with shared_lease(store, "a stage of a build"), compute.start() as runner, as_task_runs(runner) as tasks:
        yield Healing(store, tasks)
