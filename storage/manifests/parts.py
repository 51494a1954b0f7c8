"""What manifests are made of: files, counts, units and shards, and the trees that the shards add up to."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import Field, StringConstraints

from veritok._util.models import added
from veritok.errors import IntegrityError
from veritok.storage import merkle
from veritok.storage.digests import Digest, Hash, hex_of
from veritok.storage.pages import Paged
from veritok.storage.records import Count, Record

Split = Literal["train", "validation"]
SPLITS: tuple[Split, ...] = ("train", "validation")

MAX_SHARD_ROWS = 250_000
"""Bounds a shard of tiny documents, and a shard of the ledger (which ends with the unit that reaches it)."""
MAX_GENERATIONS = 64
"""How many corpora a source's documents may have come through."""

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
    pack: Digest | None = added(None)
    """The object that holds it with other tiny files, from `offset` on. Then its chunk list is not stored."""
    offset: Count = added(0)


class NamedFile(Record):
    """In a resolved recipe, a file whose path gives its document's id."""

    path: Digest
    name: str


RecipeFiles = Paged[Digest | NamedFile]


class SealedFile(Record):
    """One of a model's files."""

    digest: Digest
    size: Count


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
    def total(cls, parts: Iterable["Counts"]) -> Self:
        kept, dropped = Counter(train=0, validation=0, text_bytes=0), Counter[str]()
        for part in parts:
            kept.update(train=part.train, validation=part.validation, text_bytes=part.text_bytes)
            dropped.update(part.dropped)
        return cls(**kept, dropped=dict(sorted((+dropped).items())))


class Cuts(Record):
    """The repeated paragraphs that were cut out of documents which stayed."""

    documents: Count = 0
    paragraphs: Count = 0
    text_bytes: Count = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})


class Parent(Record):
    """The corpus whose shards are a source's files. Its manifest counts as raw too, as it may name documents."""

    manifest: RawFile
    shards: RawFile
    """Its list of shards."""
    pages: tuple[RawFile, ...] = added(())
    """Those of that list."""
    ancestors: tuple[Digest, ...] = Field(max_length=MAX_GENERATIONS - 1)
    """The corpora that the documents came through before it, the nearest first."""
    format: str
    """That of the files which the documents were first read from."""
    train_files: Count | None
    """How many of the source's files are train shards. None if the parent has no validation split to keep."""

    @property
    def lineage(self) -> tuple[str, ...]:
        return self.manifest.digest, *self.ancestors

    @property
    def keeps_split(self) -> bool:
        return self.train_files is not None


class Source(Record):
    """What a corpus records of one source."""

    name: SourceName
    files: Paged[SourceFile] | tuple[SourceFile, ...]
    counts: Counts
    edited: dict[str, Count] = added({})
    """By the name of each filter that changed any, how many documents it changed."""
    holes: Count = added(0)
    """From edition 2 on, in how many sentences of its pages a dropped template stood as a word."""
    lost_rows: Count = added(0)
    """How many rows of tables its Markdown lacks, because their cells could not be placed."""
    cuts: Cuts = added(Cuts())
    parent: Parent | None = added(None)
    has_conversations: bool = added(False)
    """Whether its documents are conversations. Then all of them are."""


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
    format: Literal[1, 3] = 1
    """3 if it is paged."""
    units: Paged[UnitEntry] | tuple[UnitEntry, ...]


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
    format: Literal[1, 3] = 1
    """3 if it is paged."""
    shards: Paged[S] | tuple[S, ...]


class TemplateCounts(Record):
    """The templates most often dropped for want of a rule, by source and name."""

    kind: Literal["templates"] = "templates"
    format: Literal[1] = 1
    sources: dict[str, dict[str, Count]]


def with_starts(shards: Iterable[S]) -> Iterator[tuple[int, S]]:
    """Each shard with the index that its first row has in the tree."""
    start = 0
    for shard in shards:
        yield start, shard
        start += shard.rows


def subtree_hashes(leaves: list[bytes], start: int) -> tuple[str, ...]:
    """A shard's `subtrees`, from the leaf hashes of its rows."""
    return tuple(node.hex() for node in merkle.subtrees(leaves, start).values())


def shard_nodes(shards: Iterable[Shard]) -> Iterator[tuple[merkle.Span, bytes]]:
    """The nodes that a list of shards claims, which together cover their tree."""
    for start, shard in with_starts(shards):
        spans = list(merkle.subtree_spans(start, start + shard.rows))
        if len(spans) != len(shard.subtrees):
            raise IntegrityError(f"shard {shard.data} is listed with the wrong number of subtrees")
        yield from zip(spans, map(bytes.fromhex, shard.subtrees), strict=True)


def tree_of(shards: Sequence[Shard]) -> Tree:
    """The tree that the shards' subtrees add up to. No row is read."""
    size = sum(shard.rows for shard in shards)
    return Tree(root=merkle.root(merkle.joined(shard_nodes(shards)), size).hex(), size=size)


def chain_root(raw: Tree, text: Tree, tokenizer: str, tokens: Tree, ledger: Tree) -> str:
    """One hash over all that a dataset's content is, and nothing of how it is laid out in files."""
    trees = (bytes.fromhex(tree.root) + tree.size.to_bytes(8, "little") for tree in (raw, text, tokens, ledger))
    return hashlib.sha256(b"veritok.chain.v1" + b"".join(trees) + bytes.fromhex(hex_of(tokenizer))).hexdigest()
