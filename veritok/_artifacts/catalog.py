"""What a store holds: its refs, their histories, and each artifact's lineage. This describes; `verify` checks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import tomli_w

from veritok import _artifacts as folders
from veritok import storage
from veritok._util.text import UNPRINTABLE
from veritok.configs.recipe import Recipe
from veritok.errors import ForbiddenError, InputError, IntegrityError, UnsupportedError
from veritok.storage import refs
from veritok.storage.checkpoints import CheckpointManifest, TrainingHistory, read_artifact
from veritok.storage.digests import parse_digest
from veritok.storage.manifests import (
    CorpusManifest,
    DatasetManifest,
    Manifest,
    TokenizerManifest,
    read_manifest,
    roots_of,
)
from veritok.storage.runs import RunRecord, read_runs, signature_journal
from veritok.storage.store import Store, StoreLike

T = TypeVar("T")


@dataclass(frozen=True)
class Listing:
    """A name in a store, and what it names now."""

    name: str
    digest: str | None = None
    time: str | None = None
    kind: str | None = None
    documents: int | None = None
    tokens: int | None = None
    partial: bool = False
    problem: str | None = None
    """Why the rest couldn't be read. One bad ref doesn't hide the others."""


@dataclass(frozen=True)
class Lineage:
    """An artifact's manifest, and those of the artifacts that it was made from."""

    digest: str
    dataset: DatasetManifest | None
    corpus: CorpusManifest | None
    tokenizer: TokenizerManifest | None

    @classmethod
    def read(cls, store: Store, digest: str) -> "Lineage":
        match manifest := read_manifest(store, digest):
            case DatasetManifest():
                corpus = store.get_record(manifest.corpus, CorpusManifest)
                return cls(digest, manifest, corpus, store.get_record(manifest.tokenizer, TokenizerManifest))
            case CorpusManifest():
                return cls(digest, None, manifest, None)
            case TokenizerManifest():
                return cls(digest, None, None, manifest)

    def recipe(self) -> dict[str, Any]:
        """The tables of a recipe that rebuilds it from the store's own copies of its inputs."""
        if not self.corpus:
            raise InputError(
                f"{self.digest} is a tokenizer, whose digest says nothing of where it came from: "
                "ask for the recipe of a dataset that uses it"
            )
        tables = {"edition": self.corpus.edition, **_without_nulls(self.corpus.recipe)}
        for name, table in _without_nulls(self.dataset.recipe if self.dataset else {}).items():
            is_shared = isinstance(tables.get(name), dict) and isinstance(table, dict)
            tables[name] = tables[name] | table if is_shared else table
        order = list(Recipe.model_fields)
        return dict(sorted(tables.items(), key=lambda item: order.index(item[0]) if item[0] in order else -1))


@dataclass(frozen=True)
class TrainingSummary:
    """What the receipts of a checkpoint and its parents claim."""

    checkpoints: dict[str, int]
    """Oldest first, each with the tokens that were read since the one before."""
    datasets: dict[str, int]
    """Each with the tokens that were read of it."""
    gaps: list[str]

    @classmethod
    def of(cls, training: TrainingHistory) -> "TrainingSummary":
        tokens = dict.fromkeys(training.checkpoints, 0)
        for stretch in training.stretches:
            tokens[stretch.checkpoint] += stretch.tokens
        return cls(tokens, training.datasets, training.gaps())


@dataclass(frozen=True)
class Description:
    """An artifact, those that it was made from, and how it was run."""

    digest: str
    kind: str
    dataset: str | None
    corpus: str | None
    tokenizer: str | None
    roots: dict[str, str]
    manifests: dict[str, Manifest | CheckpointManifest]
    runs: list[RunRecord]
    """The builder's word, which no digest covers."""
    signatures: int
    """How many the store holds; only `verify` with a key says whether one is valid."""
    training: TrainingSummary | None = None
    """Of a checkpoint. `dataset`, `corpus` and `tokenizer` are then set only if it read just one dataset."""
    tokens_by_source: dict[str, int] | None = None
    """None for anything but a dataset, and if a shard that it takes can't be read."""


@dataclass(frozen=True)
class LogEntry:
    """One move of a name. `target` is None where the name was removed."""

    number: int
    time: str
    target: str | None
    hash: str
    previous: str | None


def ls(store: StoreLike = None) -> list[Listing]:
    """Each name in a store, with what it names now."""
    opened = Store.open(store)
    return [listing for name in refs.names(opened) if (listing := _listing(opened, name))]


def show(ref: str, store: StoreLike = None) -> Description:
    """An artifact's lineage and run records."""
    source, digest = folders.locate(ref, store)
    held: list[Manifest | CheckpointManifest] = []
    below, training = [digest], None
    if isinstance(sealed := read_artifact(source, digest), CheckpointManifest):
        training = TrainingSummary.of(TrainingHistory(source, digest))
        held, below = [sealed], list(training.datasets)
    digests: dict[str, str] = {}
    lineage = Lineage(digest, None, None, None)
    if len(below) == 1:
        lineage = Lineage.read(source, below[0])
        made = [manifest for manifest in (lineage.dataset, lineage.corpus, lineage.tokenizer) if manifest]
        held, digests = [*held, *made], {made[0].kind: lineage.digest}
        if lineage.dataset:
            digests |= {"corpus": lineage.dataset.corpus, "tokenizer": lineage.dataset.tokenizer}
    return Description(
        digest=digest,
        kind=held[0].kind,
        dataset=digests.get("dataset"),
        corpus=digests.get("corpus"),
        tokenizer=digests.get("tokenizer"),
        roots=roots_of(held[0]),
        manifests={manifest.kind: manifest for manifest in held},
        runs=_unless_forbidden(lambda: read_runs(source, digest), []),
        signatures=_unless_forbidden(signature_journal(source, digest).length, 0),
        training=training,
        tokens_by_source=_tokens_by_source(source, lineage),
    )


def rebuilding_recipe(ref: str, store: StoreLike = None) -> dict[str, Any]:
    """The resolved recipe of a corpus or dataset. Built in the same store, it gives the same digest."""
    tables = Lineage.read(*folders.locate(ref, store)).recipe()
    for file in _filter_files(tables.get("source")):
        if not isinstance(file, str) or parse_digest(file) != file:
            # A build runs a .py file on this machine without asking, and a fetch may have put one there.
            raise IntegrityError(f"the recipe of {ref} names the code {file!r:.200} by a path, as no build records it")
    return tables


def _filter_files(value: Any, in_filters: bool = False) -> Iterator[Any]:
    """The tables are walked as they are, since those of a later release can't be loaded."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from [item] if in_filters and key == "file" else _filter_files(item, in_filters or key == "filters")


def as_toml(tables: dict[str, Any]) -> str:
    """A recipe's tables as text that is safe to print."""
    # TOML lets the controls beyond ASCII stand as they are, and a terminal would obey them.
    return tomli_w.dumps(tables).translate({code: f"\\u{code:04x}" for code in UNPRINTABLE if code > 0x7F})


def log(name: str, store: StoreLike = None, *, seen: str | None = None) -> list[LogEntry]:
    """A name's history, oldest first, after checking its links.

    Links can't show that the newest entries were cut off or rewritten. The hash of an entry `seen` earlier can.
    """
    if seen is not None and not re.fullmatch(r"[0-9a-f]{64}", seen):
        raise InputError(f"give an entry's hash in full, as the 64 hex digits that `log` prints, not {seen[:100]!r}")
    opened = Store.open(store)
    entries = [
        LogEntry(entry.number, entry.time, entry.target, str(refs.entry_hash(entry)), entry.previous)
        for entry in refs.history(opened, name)
    ]
    if seen is not None and seen not in (entry.hash for entry in entries):
        raise IntegrityError(
            f"no entry of {name} has the hash {seen}: if one ever had, the history was rolled back or rewritten"
        )
    if not entries:
        raise refs.unknown_name(opened, name)
    return entries


def _tokens_by_source(store: Store, lineage: Lineage) -> dict[str, int] | None:
    if not (lineage.dataset and lineage.corpus):
        return None
    if len(lineage.corpus.sources) == 1:  # the usual case, answered without loading pyarrow
        return {lineage.corpus.sources[0].name: lineage.dataset.token_count}
    try:
        return storage.tables.tokens_by_source(store, lineage.dataset, lineage.corpus)
    except IntegrityError:
        return None


def _listing(store: Store, name: str) -> Listing | None:
    try:
        entry = refs.head(store, name)
        if not entry or not entry.target:
            return None
        manifest = read_artifact(store, entry.target)
    except (IntegrityError, InputError, UnsupportedError) as error:
        return Listing(name, problem=str(error))
    if isinstance(manifest, TokenizerManifest | CheckpointManifest):
        return Listing(name, entry.target, entry.time, manifest.kind)
    tokens = manifest.token_count if isinstance(manifest, DatasetManifest) else None
    return Listing(name, entry.target, entry.time, manifest.kind, manifest.counts.documents, tokens, manifest.partial)


def _unless_forbidden(read: Callable[[], T], otherwise: T) -> T:
    """Without the right to list, S3 answers 403 for a journal that isn't there."""
    try:
        return read()
    except ForbiddenError:
        return otherwise


def _without_nulls(value: Any) -> Any:
    """TOML has no null, and in a recipe an absent key means the same."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value
