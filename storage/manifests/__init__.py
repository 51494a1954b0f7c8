"""The four kinds of manifest. Each says which artifacts it links to, and which objects are its own."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from veritok._util.models import added, uses_added
from veritok.configs.editions import PAGED_LISTS
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import Digest, Hash, digest_of
from veritok.storage.manifests.parts import MAX_GENERATIONS as MAX_GENERATIONS
from veritok.storage.manifests.parts import MAX_SHARD_ROWS as MAX_SHARD_ROWS
from veritok.storage.manifests.parts import SPLITS as SPLITS
from veritok.storage.manifests.parts import CorpusShard as CorpusShard
from veritok.storage.manifests.parts import Counts as Counts
from veritok.storage.manifests.parts import Cuts as Cuts
from veritok.storage.manifests.parts import NamedFile as NamedFile
from veritok.storage.manifests.parts import Parent as Parent
from veritok.storage.manifests.parts import RawFile as RawFile
from veritok.storage.manifests.parts import RecipeFiles as RecipeFiles
from veritok.storage.manifests.parts import S as S
from veritok.storage.manifests.parts import SealedFile as SealedFile
from veritok.storage.manifests.parts import Shard as Shard
from veritok.storage.manifests.parts import ShardList as ShardList
from veritok.storage.manifests.parts import Source as Source
from veritok.storage.manifests.parts import SourceFile as SourceFile
from veritok.storage.manifests.parts import SourceName as SourceName
from veritok.storage.manifests.parts import Split as Split
from veritok.storage.manifests.parts import TemplateCounts as TemplateCounts
from veritok.storage.manifests.parts import TokenShard as TokenShard
from veritok.storage.manifests.parts import Tree as Tree
from veritok.storage.manifests.parts import Unit as Unit
from veritok.storage.manifests.parts import UnitEntry as UnitEntry
from veritok.storage.manifests.parts import UnitList as UnitList
from veritok.storage.manifests.parts import chain_root as chain_root
from veritok.storage.manifests.parts import shard_nodes as shard_nodes
from veritok.storage.manifests.parts import subtree_hashes as subtree_hashes
from veritok.storage.manifests.parts import tree_of as tree_of
from veritok.storage.manifests.parts import with_starts as with_starts
from veritok.storage.manifests.receipts import ReceiptRecord, Reread, checkpoint_format
from veritok.storage.pages import Paged, check_limits, is_long, pages_of
from veritok.storage.records import MAX_JSON_BYTES, Count, Record, check_format, parse_json

if TYPE_CHECKING:  # the plain libraries use these records, and must not load a store with them
    from veritok.storage.store import Store

MAX_FILES = 100_000

Category = Literal["manifest", "raw", "text", "index", "ledger", "tokenizer", "tokens", "weights"]
"""A `manifest` names further objects. A store may leave out `raw`, `text` and `weights`, which are bulky."""


class Link(NamedTuple):
    """From a manifest to that of an artifact which it was made from."""

    name: str
    """What the signed provenance calls it."""
    digest: str
    kind: type["Manifest"]
    label: str
    """What messages call it."""


class StoredObject(NamedTuple):
    """One object of an artifact, with what messages call it."""

    digest: str
    category: Category
    label: str


class _Manifest(Record):
    def digest(self) -> str:
        return digest_of(self.canonical())

    def links(self) -> Iterator[Link]:
        """The artifacts that this one was made from."""
        return iter(())

    def objects(self, store: "Store") -> Iterator[StoredObject]:
        """Its own objects, each after all that it names. Those of linked artifacts are not among them."""
        raise NotImplementedError

    def roots(self) -> dict[str, str]:
        return {}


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
    format: Literal[1, 3] = 1
    engine: str
    model: Digest
    roles: dict[str, str]
    chat_templates: dict[str, str] = added({})
    """The one for conversations, and perhaps another for those with tools. With either, the format is 3."""

    def objects(self, store: "Store") -> Iterator[StoredObject]:
        yield StoredObject(self.model, "tokenizer", "tokenizer model")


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

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        check_limits([source.files for source in self.sources if isinstance(source.files, Paged)])
        return self

    def objects(self, store: "Store") -> Iterator[StoredObject]:
        yield from self.raw_objects()
        for label, files in self.lists_of_files(store):
            yield from _pages(files, label)
        if self.edition >= PAGED_LISTS:  # an earlier edition's list names nothing, and can be large
            yield from _pages(store.get_record(self.units, UnitList).units, "list of units")
        yield StoredObject(self.units, "manifest", "list of units")
        yield StoredObject(self.templates, "index", "counts of dropped templates")
        if self.excluded:
            yield StoredObject(self.excluded, "index", "texts of the excluded documents")
        for number, shard in enumerate(text := store.get_record(self.shards, ShardList[CorpusShard]).shards):
            yield StoredObject(shard.data, "text", f"corpus shard {number}")
            yield StoredObject(shard.index, "index", f"index of corpus shard {number}")
            yield StoredObject(shard.leaves, "index", f"leaves of corpus shard {number}")
        yield from _pages(text, "list of corpus shards")
        yield StoredObject(self.shards, "manifest", "list of corpus shards")
        for number, ledger in enumerate(drops := store.get_record(self.ledger_shards, ShardList[Shard]).shards):
            yield StoredObject(ledger.data, "ledger", f"ledger shard {number}")
        yield from _pages(drops, "list of ledger shards")
        yield StoredObject(self.ledger_shards, "manifest", "list of ledger shards")

    def roots(self) -> dict[str, str]:
        return {"raw": self.raw.root, "text": self.text.root, "ledger": self.ledger.root}

    def raw_files(self) -> Iterator[tuple[str, RawFile]]:
        """All the files that the recipe names, each with what messages call it."""
        sources = [(source.name, source.files) for source in self.sources]
        for name, files in [*sources, ("the evaluation text", self.evaluation), ("the other inputs", self.inputs)]:
            for number, file in enumerate(files):
                yield f"file {number} of {name}", file
        for name, parent in ((source.name, source.parent) for source in self.sources if source.parent):
            yield f"manifest of the parent of {name}", parent.manifest
            yield f"list of shards of the parent of {name}", parent.shards
            for number, page in enumerate(parent.pages):
                yield f"page {number} of the list of shards of the parent of {name}", page

    def raw_objects(self) -> Iterator[StoredObject]:
        """The objects that hold those files, and their chunk lists."""
        last_pack = None
        for label, file in self.raw_files():
            if not (isinstance(file, SourceFile) and file.pack):
                yield StoredObject(file.digest, "raw", label)
                yield StoredObject(file.chunks, "index", f"chunk list of {label}")
            elif file.pack != last_pack:
                yield StoredObject(last_pack := file.pack, "raw", f"pack that starts with {label}")

    def lists_of_files(self, store: "Store") -> Iterator[tuple[str, Sequence[object]]]:
        """Those of the sources, and those of the recipe that are paged, each with what messages call it."""
        yield from ((f"list of files of {source.name}", source.files) for source in self.sources)
        for number, files in self.paged_in_recipe(store).items():
            yield f"recipe's list of files of source {number}", files

    def paged_in_recipe(self, store: "Store") -> dict[int, RecipeFiles]:
        """By a source's number, the `files` of its table, where those are paged. A recipe may have any shape."""
        tables, what, found = self.recipe.get("source"), "the recipe's list of files", {}
        for number, table in enumerate(tables if isinstance(tables, list) else ()):
            if isinstance(table, dict) and isinstance(files := table.get("files"), dict) and "pages" in files:
                found[number] = RecipeFiles.parse(json.dumps(files).encode(), what, store)
        try:
            check_limits(list(found.values()))
        except ValueError as error:
            raise IntegrityError(f"{what} is malformed: {error}") from None
        return found

    @property
    def has_conversations(self) -> bool:
        """Whether its shards have a `conversation` column."""
        return any(source.has_conversations for source in self.sources)

    @property
    def conversation_count(self) -> int:
        return sum(source.counts.documents for source in self.sources if source.has_conversations)

    @property
    def ancestors(self) -> list[str]:
        """The corpora that its documents came through, each once, the nearest first."""
        return list(dict.fromkeys(each for source in self.sources if source.parent for each in source.parent.lineage))

    def rows_of(self, source: Source, shards: Iterable[CorpusShard]) -> Iterator[range]:
        """For each of its shards, the rows there that are of one source. They are consecutive in each split."""
        earlier = self.sources[: self.sources.index(source)]
        firsts = {split: sum(getattr(each.counts, split) for each in earlier) for split in SPLITS}
        for shard in shards:
            first = firsts[shard.split]
            yield range(max(first, 0), min(first + getattr(source.counts, shard.split), shard.rows))
            firsts[shard.split] -= shard.rows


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
    has_masks: bool = added(False)
    """Whether its shards have an `assistant_masks` column, as they do if any source has conversations."""
    conversation_count: Count = added(0)
    """How many of its documents are conversations. They get no BOS or EOS but what their template writes."""
    vocab_size: Count
    counts: Counts
    token_count: Count
    unknown_count: Count
    raw: Tree
    text: Tree
    tokens: Tree
    ledger: Tree
    chain: Hash

    def links(self) -> Iterator[Link]:
        yield Link("corpus", self.corpus, CorpusManifest, "corpus manifest")
        yield Link("tokenizer", self.tokenizer, TokenizerManifest, "tokenizer manifest")

    def objects(self, store: "Store") -> Iterator[StoredObject]:
        for number, shard in enumerate(shards := store.get_record(self.shards, ShardList[TokenShard]).shards):
            yield StoredObject(shard.data, "tokens", f"token shard {number}")
        yield from _pages(shards, "list of token shards")
        yield StoredObject(self.shards, "manifest", "list of token shards")

    def roots(self) -> dict[str, str]:
        trees = {"raw": self.raw, "text": self.text, "ledger": self.ledger, "tokens": self.tokens}
        return {name: tree.root for name, tree in trees.items()} | {"chain": self.chain}

    @property
    def text_tokens(self) -> int:
        """The tokens that came from text: all but the BOS and EOS around plain text."""
        markers = (self.bos_id is not None) + (self.eos_id is not None)
        return self.token_count - markers * (self.counts.documents - self.conversation_count)

    @property
    def bytes_per_token(self) -> float:
        return self.counts.text_bytes / max(self.text_tokens, 1)

    @property
    def unknown_rate(self) -> float:
        return self.unknown_count / max(self.text_tokens, 1)


class CheckpointManifest(_Manifest):
    """A model's files, bound to the receipts of what it read since its parent."""

    kind: Literal["checkpoint"] = "checkpoint"
    format: Literal[2, 3] = 2
    files: dict[str, SealedFile] = Field(min_length=1, max_length=MAX_FILES)
    """By their paths in the checkpoint's folder. A store holds their bytes only on request."""
    receipts: tuple[ReceiptRecord, ...]
    rereads: tuple[Reread, ...] = added(())
    parent: Digest | None
    notes: dict[str, JsonValue]
    """The trainer's own word, which nothing checks."""

    @field_validator("notes")
    @classmethod
    def _with_large_floats(cls, notes: dict[str, JsonValue]) -> Any:
        """Canonical JSON writes the float 1e18 in digits, and has no such integer."""
        return json.loads(
            json.dumps(notes), parse_int=lambda text: int(text) if abs(int(text)) < 2**53 else float(text)
        )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        for name in self.files:
            if {"", ".", ".."} & set(name.split("/")) or "\\" in name or "\0" in name or name[1:2] == ":":
                raise ValueError(f"{name[:200]!r} is not a path that stays inside a folder on every system")
        numbers = [reread.receipt for reread in self.rereads]
        if numbers != sorted(set(numbers)) or any(number >= len(self.receipts) for number in numbers):
            raise ValueError("the rereads must each name one of the receipts, in their order")
        for reread in self.rereads:
            if not (receipt := self.receipts[reread.receipt]).start <= reread.since <= receipt.position:
                raise ValueError(f"the receipt of {receipt.who} doesn't hold position {reread.since:,}")
        if self.format != checkpoint_format(self.receipts, self.rereads):
            raise ValueError("a checkpoint has format 3 if it has rereads or packed receipts, and otherwise format 2")
        return self

    def links(self) -> Iterator[Link]:
        if self.parent:
            yield Link("parent", self.parent, CheckpointManifest, "parent checkpoint")
        for dataset in dict.fromkeys(receipt.dataset for receipt in self.receipts):
            yield Link("dataset", dataset, DatasetManifest, "dataset of a receipt")

    def objects(self, store: "Store") -> Iterator[StoredObject]:
        for name, file in self.files.items():
            yield StoredObject(file.digest, "weights", f"file {name}")

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


Manifest = TokenizerManifest | CorpusManifest | DatasetManifest | CheckpointManifest
_KINDS: dict[str, type[Manifest]] = {
    "tokenizer": TokenizerManifest,
    "corpus": CorpusManifest,
    "dataset": DatasetManifest,
    "checkpoint": CheckpointManifest,
}


def parse_manifest(data: bytes, digest: str, store: "Store | None" = None) -> Manifest:
    """The manifest in `data`, whichever its kind. The `store` has its pages."""
    what = f"object {digest}"
    document = parse_json(data, what) if data.startswith(b"{") else {}
    check_format(document, what)
    if (kind := _KINDS.get(str(document.get("kind")))) is None:
        raise InputError(f"{what} is not a dataset, corpus or tokenizer")
    return kind.parse(data, what, store)


def read_manifest(store: "Store", digest: str) -> Manifest:
    """The manifest with this digest, whichever its kind."""
    return parse_manifest(store.get(digest, MAX_JSON_BYTES), digest, store)


def corpus_shards(store: "Store", corpus: CorpusManifest) -> tuple[CorpusShard, ...]:
    """The shards of the text, the train split's first."""
    return tuple(store.get_record(corpus.shards, ShardList[CorpusShard]).shards)


def ledger_shards(store: "Store", corpus: CorpusManifest) -> tuple[Shard, ...]:
    """The shards of the ledger, in source order."""
    return tuple(store.get_record(corpus.ledger_shards, ShardList[Shard]).shards)


def token_shards(store: "Store", dataset: DatasetManifest) -> tuple[TokenShard, ...]:
    """The shards of the tokens, one for each corpus shard."""
    return tuple(store.get_record(dataset.shards, ShardList[TokenShard]).shards)


def put_shards(store: "Store", kind: type[S], shards: Sequence[S], edition: int) -> str:
    """Store a list of shards as this edition does."""
    listed, paged = ShardList[kind], Paged[kind]  # type: ignore[valid-type]
    if is_long(len(shards), edition):
        return store.put_record(listed(format=3, shards=paged.put(store, shards)))
    return store.put_record(listed(shards=tuple(shards)))


def _pages(items: Sequence[object], label: str) -> Iterator[StoredObject]:
    for number, page in enumerate(pages_of(items)):
        yield StoredObject(page.digest, "manifest", f"page {number} of the {label}")
