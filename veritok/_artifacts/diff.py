"""Two builds side by side: their recipes, roots, documents and tokenizers, and the first step at which they part.

No text is read: documents are compared by their indexes and leaves, and shards with the same leaves in both are
skipped. Of the others, memory holds 41 bytes for each of B's documents, and one shard's worth of A's at a time.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue

from veritok._formats.base import ReadOptions, SniffOptions
from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.diff import TokenizerDiff, diff_bundles
from veritok._util.arguments import whole_number
from veritok.configs.formats import FORMAT_LIBRARIES
from veritok.errors import IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import (
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    Split,
    corpus_shards,
    ledger_shards,
    with_starts,
)
from veritok.storage.opening import locate
from veritok.storage.parquet.tables import INDEX, LEDGER, TableFile, as_bytes
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import Store, StoreLike

_KEY = np.dtype("S16")
"""Ids and leaves are compared by 128 bits of their SHA-256."""

Keys = npt.NDArray[np.bytes_]
Rows = npt.NDArray[np.intp]

Stage = Literal["download", "extract", "curate", "train", "import", "tokenize"]

_READ_BY_EXTRACTION = {"name", "limit", "files", *ReadOptions.model_fields, *SniffOptions.model_fields}
"""A source's keys. A reader is told nothing but these options, so any other key, present or future, is curation's."""
_HIDDEN_NAME = re.compile("~[0-9a-f]{32}")


class Corpus(NamedTuple):
    """A corpus, and the store that holds it."""

    store: Store
    manifest: CorpusManifest


@dataclass(frozen=True)
class Version:
    """A document as one corpus holds it."""

    title: str
    split: Split
    text_bytes: int


@dataclass(frozen=True)
class Example:
    """One document that differs, as each side has it."""

    id: str
    a: Version | None
    b: Version | None
    reason: str | None = None
    """Why the corpus that lacks the document dropped it, if its ledger is at hand and has a row for it."""


@dataclass(frozen=True)
class Examples:
    """The first few documents of each kind of change."""

    added: tuple[Example, ...]
    removed: tuple[Example, ...]
    changed: tuple[Example, ...]


@dataclass(frozen=True)
class DocumentDiff:
    """How the documents of corpus B differ from those of A."""

    added: int
    removed: int
    changed: int
    """Documents whose id is in both, and whose text, messages, title, URL, revision, timestamp or split differs."""
    unchanged: int
    examples: Examples


class _Side:
    """The shards of a corpus that the other corpus doesn't have. Rows are numbered through these alone."""

    def __init__(self, store: Store, shards: Sequence[CorpusShard], other: Sequence[CorpusShard]) -> None:
        shared = {shard.leaves for shard in other}
        self._store, self._shards = store, [shard for shard in shards if shard.leaves not in shared]
        self.size = sum(shard.rows for shard in self._shards)

    def hashes(self) -> Iterator[tuple[int, Keys, Keys]]:
        """For each shard: its first row, and the keys of its ids and of its leaves."""
        for start, shard in with_starts(self._shards):
            names, leaves = as_bytes(self._index(shard)["id"]), self._store.get(shard.leaves)
            if len(leaves) != 32 * shard.rows:
                raise IntegrityError(f"object {shard.leaves} doesn't hold a leaf for each row of its shard")
            ids = b"".join([hashlib.sha256(name or b"").digest() for name in names])
            yield start, np.frombuffer(ids, _KEY)[::2], np.frombuffer(leaves, _KEY)[::2]

    def describe(self, rows: Sequence[int]) -> list[tuple[str, Version]]:
        wanted, found = np.array(rows, np.intp), {}
        for start, shard in with_starts(self._shards):
            if len(here := wanted[(start <= wanted) & (wanted < start + shard.rows)]):
                for row, entry in zip(here.tolist(), self._index(shard).take(here - start).to_pylist(), strict=True):
                    found[row] = entry["id"], Version(entry["title"], shard.split, entry["text_bytes"])
        return [found[row] for row in rows]

    def _index(self, shard: CorpusShard) -> pa.Table:
        index = TableFile(self._store, shard.index, INDEX).read()
        if len(index) != shard.rows:
            raise IntegrityError(f"object {shard.index} doesn't hold an entry for each row of its shard")
        return index


class _RowsById:
    """A side's rows by id, and which of them have been asked for."""

    def __init__(self, side: _Side) -> None:
        self._ids, self.leaves = np.empty(side.size, _KEY), np.empty(side.size, _KEY)
        for start, ids, leaves in side.hashes():
            self._ids[start : start + len(ids)], self.leaves[start : start + len(ids)] = ids, leaves
        self._order = np.argsort(self._ids)
        self.seen = np.zeros(side.size, bool)

    def match(self, ids: Keys) -> tuple[Rows, Rows]:
        """The places in `ids` of those that are here, and their rows here."""
        ascending, places = np.argsort(ids), np.empty(len(ids), np.intp)
        # Searches made in order touch the same memory as the one before, so they miss the cache less.
        places[ascending] = self._ids.searchsorted(ids[ascending], sorter=self._order)
        inside = np.flatnonzero(places < len(self._ids))
        rows = self._order[places[inside]]
        equal = self._ids[rows] == ids[inside]
        self.seen[rows[equal]] = True
        return inside[equal], rows[equal]


def diff_documents(a: Corpus, b: Corpus, examples: int) -> DocumentDiff:
    """Counts are exact; of each kind, the first `examples` are named."""
    shards_a, shards_b = corpus_shards(*a), corpus_shards(*b)
    old, new = _Side(a.store, shards_a, shards_b), _Side(b.store, shards_b, shards_a)
    table = _RowsById(new)
    removed = changed = 0
    gone: list[int] = []
    before: list[int] = []
    after: list[int] = []
    for start, ids, leaves in old.hashes():
        ours, theirs = table.match(ids)
        differs = leaves[ours] != table.leaves[theirs]
        removed += len(ids) - len(ours)
        changed += int(differs.sum())
        gone += (np.delete(np.arange(len(ids)), ours) + start)[: examples - len(gone)].tolist()
        before += (ours[differs] + start)[: examples - len(before)].tolist()
        after += theirs[differs][: examples - len(after)].tolist()
    added = np.flatnonzero(~table.seen)
    del table
    pairs = zip(old.describe(before), new.describe(after), strict=True)
    named = Examples(
        added=_with_reasons(a, [Example(id_, None, now) for id_, now in new.describe(added[:examples].tolist())]),
        removed=_with_reasons(b, [Example(id_, was, None) for id_, was in old.describe(gone)]),
        changed=tuple(Example(id_, was, now) for (id_, was), (_, now) in pairs),
    )
    return DocumentDiff(len(added), removed, changed, a.manifest.counts.documents - removed - changed, named)


def _with_reasons(corpus: Corpus, examples: list[Example]) -> tuple[Example, ...]:
    reasons: dict[str, str] = {}
    wanted = pa.array([example.id for example in examples], pa.string())
    for shard in ledger_shards(*corpus):
        if len(reasons) == len(wanted) or not corpus.store.has(shard.data):  # a fetched folder may have no ledger
            break
        ledger = TableFile(corpus.store, shard.data, LEDGER).read(["id", "reason"])
        rows = ledger.filter(pc.is_in(ledger["id"], wanted)).to_pylist()
        reasons = {row["id"]: row["reason"] for row in reversed(rows)} | reasons
    return tuple(replace(example, reason=reasons.get(example.id)) for example in examples)


@dataclass(frozen=True)
class Change:
    """A value that differs. None stands for a key that one side doesn't have."""

    key: str
    a: JsonValue
    b: JsonValue


@dataclass(frozen=True)
class BuildDiff:
    """The fields are the keys of `veritok diff --json`. A corpus is compared with a dataset as far as it goes."""

    a: str
    b: str
    identical: bool
    first_step: Stage | None
    """None if the content is the same, though it may be laid out in other files."""
    recipe: tuple[Change, ...]
    versions: tuple[Change, ...]
    """Of steps, libraries and rule tables."""
    roots: dict[str, bool]
    """Whether each link of the chain is the same in both."""
    counts: tuple[Change, ...]
    documents: DocumentDiff
    tokenizer: TokenizerDiff | None


@dataclass(frozen=True)
class _Build:
    store: Store
    digest: str
    corpus: CorpusManifest
    dataset: DatasetManifest | None

    @classmethod
    def open(cls, ref: str | os.PathLike[str], location: StoreLike) -> Self:
        artifact = Artifact.read(*locate(ref, location))
        corpus = artifact.require_corpus(f"{ref} is a tokenizer, which has no documents: use `veritok tokenizer diff`")
        return cls(artifact.store, artifact.digest, corpus, artifact.dataset)

    def facts(self, with_tokens: bool) -> dict[str, dict[str, JsonValue]]:
        corpus = self.corpus
        facts: dict[str, dict[str, JsonValue]] = {
            "recipe": dict(corpus.recipe),
            "versions": corpus.model_dump(include={"steps", "rules"}) | {"libraries": {**corpus.libraries}},
            "roots": dict(corpus.roots()),
            "counts": corpus.counts.model_dump(),
        }
        if corpus.paged_in_recipe(self.store):
            facts["recipe"]["source"] = Artifact(self.store, self.digest, corpus).recipe()["source"]
        if with_tokens and (dataset := self.dataset):
            facts["recipe"] |= dataset.recipe
            facts["versions"] |= {"steps": {**dataset.steps}, "libraries": {**corpus.libraries, **dataset.libraries}}
            facts["roots"] |= {"tokenizer": dataset.tokenizer, "tokens": dataset.tokens.root}
            facts["counts"] |= {"tokens": dataset.token_count, "vocab_size": dataset.vocab_size}
        return facts


def diff_builds(a: RefOrFolder, b: RefOrFolder, store: StoreLike = None, *, examples: int = 10) -> BuildDiff:
    """Compare two datasets or corpora, each a REF or a fetched folder, and name some `examples` of each change."""
    examples = whole_number("examples", examples, 0)
    old, new = _Build.open(*unpack(a, store)), _Build.open(*unpack(b, store))
    with_tokens = bool(old.dataset and new.dataset)
    ours, theirs = old.facts(with_tokens), new.facts(with_tokens)
    recipe, versions, counts = (tuple(_changes(ours[part], theirs[part])) for part in ("recipe", "versions", "counts"))
    roots = {name: root == theirs["roots"][name] for name, root in ours["roots"].items()}
    return BuildDiff(
        a=old.digest,
        b=new.digest,
        identical=old.digest == new.digest,
        first_step=_first_step(roots, recipe + versions, new),
        recipe=recipe,
        versions=versions,
        roots=roots,
        counts=counts,
        documents=diff_documents(Corpus(old.store, old.corpus), Corpus(new.store, new.corpus), examples),
        tokenizer=_diff_tokenizers(old, new) if not roots.get("tokenizer", True) else None,
    )


def _diff_tokenizers(old: _Build, new: _Build) -> TokenizerDiff:
    return diff_bundles(TokenizerBundle.load(old.store, old.digest), TokenizerBundle.load(new.store, new.digest))


def _first_step(same: dict[str, bool], changes: tuple[Change, ...], new: _Build) -> Stage | None:
    if not same["raw"]:
        return "download"
    if not (same["text"] and same["ledger"]):
        # No root lies between these two steps, so they are told apart by what each was given.
        return "extract" if any(map(_shapes_extraction, changes)) else "curate"
    if not same.get("tokenizer", True):
        return "train" if new.dataset and "train" in new.dataset.steps else "import"
    return None if same.get("tokens", True) else "tokenize"


def _shapes_extraction(change: Change) -> bool:
    match change.key.split("."):
        case ["source", _, "files", _, "name"]:  # an exclusion hides the name of the file that it takes down
            return not any(_HIDDEN_NAME.fullmatch(str(name)) for name in (change.a, change.b))
        case ["source", _, key, *_]:
            return key in _READ_BY_EXTRACTION
        case ["libraries", name]:
            return name in FORMAT_LIBRARIES
        case ["source" | "rules", *_] | ["steps", "extract", *_]:
            return True
    return False


def _changes(a: JsonValue, b: JsonValue, path: tuple[str, ...] = ()) -> Iterator[Change]:
    """Tables are compared key by key, and lists of tables by position."""
    if a == b:
        return
    ours, theirs = _as_table(a), _as_table(b)
    if ours is None or theirs is None:
        yield Change(".".join(path), a, b)
        return
    for key in dict.fromkeys([*ours, *theirs]):
        yield from _changes(ours.get(key), theirs.get(key), (*path, key))


def _as_table(value: JsonValue) -> dict[str, JsonValue] | None:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return {str(number): item for number, item in enumerate(value)}
    return value if isinstance(value, dict) else None
