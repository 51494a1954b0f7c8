"""What `show` says of an artifact: what it was made from, how it was run, and the recipe that rebuilds it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import tomli_w

from veritok import storage
from veritok._checkpoints.history import TrainingHistory, TrainingSummary
from veritok._util.text import UNPRINTABLE
from veritok.configs.recipe import Recipe
from veritok.errors import ForbiddenError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import parse_digest
from veritok.storage.manifests import Manifest
from veritok.storage.opening import locate
from veritok.storage.refs import Ref, unpack
from veritok.storage.runs import RunRecord, read_runs, signature_journal
from veritok.storage.store import StoreLike

T = TypeVar("T")


@dataclass(frozen=True)
class Description:
    """An artifact, those that it was made from, and how it was run."""

    digest: str
    kind: str
    dataset: str | None
    corpus: str | None
    tokenizer: str | None
    roots: dict[str, str]
    manifests: dict[str, Manifest]
    runs: list[RunRecord]
    """The builder's word, which no digest covers."""
    signatures: int
    """How many the store holds; only `verify` with a key says whether one is valid."""
    training: TrainingSummary | None = None
    """Of a checkpoint. `dataset`, `corpus` and `tokenizer` are then set only if it read just one dataset."""
    tokens_by_source: dict[str, int] | None = None
    """None for anything but a dataset, and if a shard that it takes can't be read."""


def show(ref: Ref, store: StoreLike = None) -> Description:
    """An artifact's lineage and run records."""
    ref, store = unpack(ref, store)
    source, digest = locate(ref, store)
    artifact = Artifact.read(source, digest)
    shown, training = [artifact], None
    if artifact.kind == "checkpoint":
        training = TrainingHistory(artifact).summary()
        shown += [Artifact.read(source, dataset) for dataset in training.datasets if len(training.datasets) == 1]
    if dataset := next((each for each in shown if each.dataset), None):
        shown += map(dataset.follow, dataset.manifest.links())
    digests = {each.kind: each.digest for each in shown}
    return Description(
        digest=digest,
        kind=artifact.kind,
        dataset=digests.get("dataset"),
        corpus=digests.get("corpus"),
        tokenizer=digests.get("tokenizer"),
        roots=artifact.manifest.roots(),
        manifests={each.kind: each.manifest for each in shown},
        runs=_unless_forbidden(lambda: read_runs(source, digest), []),
        signatures=_unless_forbidden(signature_journal(source, digest).length, 0),
        training=training,
        tokens_by_source=_tokens_by_source(dataset) if dataset else None,
    )


def _tokens_by_source(artifact: Artifact) -> dict[str, int] | None:
    dataset, corpus = artifact.dataset, artifact.corpus
    assert dataset
    assert corpus
    if len(corpus.sources) == 1:  # the usual case, answered without loading pyarrow
        return {corpus.sources[0].name: dataset.token_count}
    try:
        return storage.tables.tokens_by_source(artifact.store, dataset, corpus)
    except IntegrityError:
        return None


def _unless_forbidden(read: Callable[[], T], otherwise: T) -> T:
    """Without the right to list, S3 answers 403 for a journal that isn't there."""
    try:
        return read()
    except ForbiddenError:
        return otherwise


def rebuilding_recipe(ref: str, store: StoreLike = None) -> dict[str, Any]:
    """The resolved recipe of a corpus or dataset. Built in the same store, it gives the same digest."""
    tables = in_order(Artifact.read(*locate(ref, store)).recipe())
    for file in _filter_files(tables.get("source")):
        if not isinstance(file, str) or parse_digest(file) != file:
            # A build runs a .py file on this machine without asking, and a fetch may have put one there.
            raise IntegrityError(f"the recipe of {ref} names the code {file!r:.200} by a path, as no build records it")
    return tables


def _filter_files(value: Any, in_filters: bool = False) -> Iterator[Any]:
    """The tables are walked as they are, since those of a later release can't be loaded."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from [item] if in_filters and key == "file" else _filter_files(item, in_filters or key == "filters")


def in_order(tables: dict[str, Any]) -> dict[str, Any]:
    """A recipe's tables in the order in which recipes are written."""
    order = list(Recipe.model_fields)
    return dict(sorted(tables.items(), key=lambda item: order.index(item[0]) if item[0] in order else -1))


def as_toml(tables: dict[str, Any]) -> str:
    """A recipe's tables as text that is safe to print."""
    # TOML lets the controls beyond ASCII stand as they are, and a terminal would obey them.
    return tomli_w.dumps(tables).translate({code: f"\\u{code:04x}" for code in UNPRINTABLE if code > 0x7F})
