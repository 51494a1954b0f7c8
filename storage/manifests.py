"""The manifests of a tokenizer, a corpus and a dataset, and the lists that they name."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Generic, Literal, Self, TypeVar

from pydantic import JsonValue, StringConstraints

from veritok._util.models import added, uses_added
from veritok.errors import InputError, IntegrityError
from veritok.storage import merkle
from veritok.storage.digests import Digest, Hash, digest_of, hex_of
from veritok.storage.records import MAX_JSON_BYTES, Count, Record, check_format, parse_json

if TYPE_CHECKING:  # the plain libraries use these records, and must not load a store with them
    from veritok.storage.store import Store

Split = Literal["train", "validation"]
SPLITS: tuple[Split, ...] = ("train", "validation")

MAX_SHARD_ROWS = 250_000
"""Bounds a shard of tiny documents, and a shard of the ledger (which ends with the unit that reaches it)."""

SourceName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


class Tree(Record):
    """A Merkle tree's root, and its number of leaves."""

    root: Hash
    size: Count


class RawFile(Record):
    """An input, stored byte for byte as it came."""

    digest: Digest
    size: Count
    chunks: Digest
    """An object that holds the SHA-256 of each 1 MiB of the file, 32 bytes each."""


class SourceFile(RawFile):
    """One of a source's files."""

    limit: Count | None = None
    """In a trial, how many records are read from this file, which may then be only a prefix of the original."""


class Counts(Record):
    """The documents that were kept in each split, and the records that were dropped for each reason."""

    train: Count
    validation: Count
    text_bytes: Count
    dropped: dict[str, Count]

    @property
    def documents(self) -> int:
        return self.train + self.validation

    @property
    def records(self) -> int:
        return self.documents + sum(self.dropped.values())

    @classmethod
    def total(cls, parts: Sequence["Counts"]) -> Self:
        return cls(
            train=sum(part.train for part in parts),
            validation=sum(part.validation for part in parts),
            text_bytes=sum(part.text_bytes for part in parts),
            dropped=dict(sorted(sum((Counter(part.dropped) for part in parts), Counter[str]()).items())),
        )


class Source(Record):
    """What a corpus records of one source."""

    name: SourceName
    files: tuple[SourceFile, ...]
    counts: Counts
    edited: dict[str, Count] = added({})
    """By the name of each filter that changed any, how many documents it changed."""
    holes: Count = added(0)
    """From edition 2 on, in how many sentences of its pages a dropped template stood as a word."""
    lost_rows: Count = added(0)
    """How many rows of tables its Markdown lacks, because their cells could not be placed."""


class Unit(Record):
    """A range of one source file. A record (a page, line or row) belongs to the unit in which it starts."""

    start: Count
    stop: Count
    lines_before: Count = 0
    """Lines of this file that earlier units hold; counted for the formats that are made of lines."""
    records_before: Count = 0
    """Records of this source that earlier units hold; counted for the formats whose ids may be positions."""


class UnitEntry(Record):
    """A unit, and how many consecutive rows of each split and of the ledger came from it."""

    source: Count
    file: Count
    unit: Unit
    train: Count
    validation: Count
    dropped: Count

    @property
    def records(self) -> int:
        return self.train + self.validation + self.dropped


class UnitList(Record):
    """Every unit of a corpus, in source order."""

    kind: Literal["units"] = "units"
    format: Literal[1] = 1
    units: tuple[UnitEntry, ...]


class Shard(Record):
    """A Parquet file whose rows are consecutive leaves of a tree."""

    data: Digest
    rows: Count
    subtrees: tuple[Hash, ...]


class CorpusShard(Shard):
    """A shard of documents, all of one split."""

    split: Split
    text_bytes: Count
    index: Digest
    """A Parquet file with each row's id, title and size, so that finding a document doesn't read the text."""
    leaves: Digest
    """Each row's leaf hash, 32 bytes each, so that the tokens can be checked without the text."""


class TokenShard(Shard):
    """The ids of the corpus shard that has the same number."""

    split: Split
    tokens: Count


S = TypeVar("S", bound=Shard)


class ShardList(Record, Generic[S]):
    """The shards of one tree, in order. It is an object of its own, so that manifests stay small."""

    kind: Literal["shards"] = "shards"
    format: Literal[1] = 1
    shards: tuple[S, ...]


class TemplateCounts(Record):
    """The templates most often dropped for want of a rule, by source and name."""

    kind: Literal["templates"] = "templates"
    format: Literal[1] = 1
    sources: dict[str, dict[str, Count]]


class _Manifest(Record):
    def digest(self) -> str:
        return digest_of(self.canonical())


class _ManifestWithSteps(_Manifest):
    steps: dict[str, Count]
    """The version of each step that ran."""

    @property
    def edition(self) -> int:
        """The oldest edition that has those steps."""
        return max(self.steps.values(), default=1)

    def in_oldest_format(self) -> Self:
        """The manifest as a build writes it, so that every release that can read it will."""
        return self.model_copy(update={"format": 3 if self.edition >= 3 else 2 if uses_added(self) else 1})


class TokenizerManifest(_Manifest):
    """A model, the library that runs it, and which token plays which role."""

    kind: Literal["tokenizer"] = "tokenizer"
    format: Literal[1] = 1
    engine: str
    model: Digest
    roles: dict[str, str]


class CorpusManifest(_ManifestWithSteps):
    """The chain from the raw files to the text and the ledger."""

    kind: Literal["corpus"] = "corpus"
    format: Literal[1, 2, 3] = 1
    recipe: dict[str, JsonValue]
    """The resolved `source` and `corpus` sections, and `shards.size`."""
    rules: dict[str, Hash]
    """By language, the hash of the shipped template rules that shaped the text."""
    libraries: dict[str, str] = added({})
    """The versions of the pinned libraries that shaped the text."""
    has_metadata: bool = added(False)
    """Whether its shards have a `metadata` column."""
    partial: bool
    sources: tuple[Source, ...]
    evaluation: tuple[RawFile, ...]
    inputs: tuple[RawFile, ...] = added(())
    """The other files that the recipe names: its filters' code, and then its exclusion lists."""
    excluded: Digest | None = added(None)
    """The hashes and signatures of the texts that the exclusion lists name, by which their copies were found."""
    counts: Counts
    raw: Tree
    text: Tree
    ledger: Tree
    units: Digest
    shards: Digest
    ledger_shards: Digest
    templates: Digest


class DatasetManifest(_ManifestWithSteps):
    """Every proof carries this manifest, so nothing in it grows with the data."""

    kind: Literal["dataset"] = "dataset"
    format: Literal[1, 2, 3] = 1
    recipe: dict[str, JsonValue]
    """The resolved `tokenizer` and `shards` sections; the corpus manifest holds the others."""
    libraries: dict[str, str]
    partial: bool
    corpus: Digest
    tokenizer: Digest
    shards: Digest
    id_type: Literal["uint16", "uint32"]
    bos_id: Count | None
    eos_id: Count | None
    vocab_size: Count
    counts: Counts
    token_count: Count
    unknown_count: Count
    raw: Tree
    text: Tree
    tokens: Tree
    ledger: Tree
    chain: Hash

    @property
    def text_tokens(self) -> int:
        """The tokens that came from text: all but BOS and EOS."""
        markers = (self.bos_id is not None) + (self.eos_id is not None)
        return self.token_count - markers * self.counts.documents

    @property
    def bytes_per_token(self) -> float:
        return self.counts.text_bytes / max(self.text_tokens, 1)

    @property
    def unknown_rate(self) -> float:
        return self.unknown_count / max(self.text_tokens, 1)


Manifest = TokenizerManifest | CorpusManifest | DatasetManifest
_KINDS: dict[str, type[Manifest]] = {
    "tokenizer": TokenizerManifest,
    "corpus": CorpusManifest,
    "dataset": DatasetManifest,
}


def parse_manifest(data: bytes, digest: str) -> Manifest:
    """The manifest in `data`, whichever its kind."""
    what = f"object {digest}"
    if not data.startswith(b"{"):
        raise InputError(f"{what} is not a dataset, corpus or tokenizer")
    document = parse_json(data, what)
    check_format(document, what)
    if document.get("kind") == "checkpoint":
        raise InputError(f"{digest} is a checkpoint: name one of its datasets, which `veritok show` lists")
    kind = _KINDS.get(str(document.get("kind")))
    if kind is None:
        raise InputError(f"{what} is not a dataset, corpus or tokenizer")
    return kind.parse(data, what)


def read_manifest(store: "Store", digest: str) -> Manifest:
    """The manifest of a tokenizer, a corpus or a dataset, whichever has this digest."""
    return parse_manifest(store.get(digest, MAX_JSON_BYTES), digest)


def corpus_shards(store: "Store", corpus: CorpusManifest) -> tuple[CorpusShard, ...]:
    """The shards of the text, the train split's first."""
    return store.get_record(corpus.shards, ShardList[CorpusShard]).shards


def ledger_shards(store: "Store", corpus: CorpusManifest) -> tuple[Shard, ...]:
    """The shards of the ledger, in source order."""
    return store.get_record(corpus.ledger_shards, ShardList[Shard]).shards


def token_shards(store: "Store", dataset: DatasetManifest) -> tuple[TokenShard, ...]:
    """The shards of the tokens, one for each corpus shard."""
    return store.get_record(dataset.shards, ShardList[TokenShard]).shards


def with_starts(shards: Iterable[S]) -> Iterator[tuple[int, S]]:
    """Each shard with the index that its first row has in the tree."""
    start = 0
    for shard in shards:
        yield start, shard
        start += shard.rows


def subtree_hashes(leaves: list[bytes], start: int) -> tuple[str, ...]:
    """A shard's `subtrees`, from the leaf hashes of its rows."""
    return tuple(node.hex() for node in merkle.subtrees(leaves, start).values())


def shard_nodes(shards: Iterable[Shard]) -> dict[merkle.Span, bytes]:
    """The nodes that a list of shards claims, which together cover their tree."""
    nodes: dict[merkle.Span, bytes] = {}
    for start, shard in with_starts(shards):
        spans = list(merkle.subtree_spans(start, start + shard.rows))
        if len(spans) != len(shard.subtrees):
            raise IntegrityError(f"shard {shard.data} is listed with the wrong number of subtrees")
        nodes.update(zip(spans, map(bytes.fromhex, shard.subtrees), strict=True))
    return nodes


def tree_of(shards: tuple[Shard, ...]) -> Tree:
    """The tree that the shards' subtrees add up to. No row is read."""
    size = sum(shard.rows for shard in shards)
    return Tree(root=merkle.root(shard_nodes(shards), size).hex(), size=size)


def roots_of(manifest: Record) -> dict[str, str]:
    """A manifest's roots by name. A tokenizer and a checkpoint have none."""
    if not isinstance(manifest, CorpusManifest | DatasetManifest):
        return {}
    roots = {"raw": manifest.raw.root, "text": manifest.text.root, "ledger": manifest.ledger.root}
    if isinstance(manifest, DatasetManifest):
        roots |= {"tokens": manifest.tokens.root, "chain": manifest.chain}
    return roots


def chain_root(raw: Tree, text: Tree, tokenizer: str, tokens: Tree, ledger: Tree) -> str:
    """One hash over all that a dataset's content is, and nothing of how it is laid out in files."""
    trees = (bytes.fromhex(tree.root) + tree.size.to_bytes(8, "little") for tree in (raw, text, tokens, ledger))
    return hashlib.sha256(b"veritok.chain.v1" + b"".join(trees) + bytes.fromhex(hex_of(tokenizer))).hexdigest()
