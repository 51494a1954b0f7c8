"""Making a proof. It searches the shards' small indexes, and then reads one corpus shard and one token shard."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic

import pyarrow as pa
import pyarrow.compute as pc

from veritok._reader.copies import Copies
from veritok._util import ids
from veritok._verify.proofs import DocumentProof, Dropped, DropProof, Proof, ProvenDocument, check_paths
from veritok.configs.editions import HIDDEN_TAKEDOWNS
from veritok.errors import InputError, IntegrityError, NotFoundError
from veritok.storage import merkle
from veritok.storage.artifacts import Artifact
from veritok.storage.holdings import require_text
from veritok.storage.leaves import split_hashes
from veritok.storage.manifests import (
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    S,
    Shard,
    corpus_shards,
    ledger_shards,
    read_manifest,
    shard_nodes,
    token_shards,
    with_starts,
)
from veritok.storage.opening import locate_in_store
from veritok.storage.parquet.tables import (
    CORPUS,
    INDEX,
    LEDGER,
    TableFile,
    is_named,
    ledger_leaves,
    token_leaves,
    token_schema,
    weight_of,
)
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import Store, StoreLike


@dataclass(frozen=True)
class _Hit(Generic[S]):
    id: str
    reason: str
    number: int
    shard: S
    start: int
    row: int

    @property
    def index(self) -> int:
        return self.start + self.row


def prove(ref: Ref, store: StoreLike = None, *, id: str | None = None, title: str | None = None) -> Proof:
    """A proof that the document with this id or title is in a dataset, or else that its ledger lists it as dropped.

    Its `to_json()` is the text to hand on.
    """
    ref, store = unpack(ref, store)
    if (id is None) == (title is None):
        raise InputError("say which document to prove, by either its id or its title")
    column, value = ("id", id) if id is not None else ("title", str(title))
    opened, digest = locate_in_store(ref, store, "text beside its tokens")
    dataset = read_manifest(opened, digest)
    if not isinstance(dataset, DatasetManifest):
        raise InputError(f"{ref} is a {dataset.kind}, and proofs are made against a dataset")
    corpus = opened.get_record(dataset.corpus, CorpusManifest)

    shards = corpus_shards(opened, corpus)
    if kept := _one_record(_hits(shards, lambda shard: TableFile(opened, shard.index, INDEX), column, value), value):
        require_text(Artifact(opened, digest, dataset))
        return check_paths(_document_proof(opened, dataset, shards, kept[0]), digest)
    ledger = ledger_shards(opened, corpus)
    if dropped := _one_record(_hits(ledger, lambda shard: TableFile(opened, shard.data, LEDGER), column, value), value):
        hit = max(dropped, key=lambda hit: weight_of(hit.reason))
        return check_paths(_drop_proof(opened, dataset, ledger, hit, id), digest)
    hint = f"; an id starts with its source, as in {corpus.sources[0].name}:12" if id and ":" not in id else ""
    if title and corpus.excluded and corpus.edition >= HIDDEN_TAKEDOWNS:
        hint = " by that title; after a takedown, excluded pages, redirects and other namespaces are found by id alone"
    raise NotFoundError(f"{ref} has no document with the {column} {value!r}, and dropped none{hint}")


def copies_of(proof: DocumentProof, store: StoreLike = None) -> int:
    """How many copies the ledger counts of a proven document, itself included."""
    opened, names = Store.open(store), [proof.document.id]
    return int(Copies(opened, opened.get_record(proof.manifest.corpus, CorpusManifest), names).of(names)[0])


def _one_record(hits: Iterator[_Hit[S]], value: str) -> list[_Hit[S]]:
    """The rows of the one record that is meant, if there is any."""
    by_id: dict[str, list[_Hit[S]]] = {}
    for hit in hits:
        by_id.setdefault(hit.id, []).append(hit)
        if len(by_id) > 1:
            raise InputError(f"{value!r} names several records, such as {' and '.join(by_id)}: give one's whole id")
    return next(iter(by_id.values()), [])


def _hits(shards: Sequence[S], open_: Callable[[S], TableFile], column: str, value: str) -> Iterator[_Hit[S]]:
    title = value.encode(errors="surrogatepass")
    for number, (start, shard) in enumerate(with_starts(shards)):
        table = open_(shard).read()
        is_hit = is_named(table["id"], value) if column == "id" else pc.equal(table["title"].cast(pa.binary()), title)
        for row in pc.indices_nonzero(is_hit.combine_chunks()).to_pylist():
            found = table.slice(row, 1).to_pylist()[0]
            yield _Hit(found["id"], found.get("reason", ""), number, shard, start, row)


def _document_proof(
    store: Store, dataset: DatasetManifest, shards: Sequence[CorpusShard], hit: _Hit[CorpusShard]
) -> DocumentProof:
    text = split_hashes(store.get(hit.shard.leaves))
    encoded = token_shards(store, dataset)
    if [shard.rows for shard in encoded] != [shard.rows for shard in shards] or len(text) != hit.shard.rows:
        raise _inconsistent(hit.shard)
    file = TableFile(store, encoded[hit.number].data, token_schema(dataset.id_type, dataset.has_masks))
    if sum(file.group_rows) != len(text):
        raise _inconsistent(encoded[hit.number])
    tokens: list[bytes] = []
    for group in file.groups():
        tokens += token_leaves(group, text[len(tokens) : len(tokens) + group.num_rows])
    document = ProvenDocument(**TableFile(store, hit.shard.data, CORPUS).rows(hit.row, hit.row + 1).to_pylist()[0])
    [row] = file.rows(hit.row, hit.row + 1).to_pylist()
    return DocumentProof(
        format=3 if dataset.has_masks else 1 if document.metadata is None else 2,
        index=hit.index,
        split=hit.shard.split,
        document=document,
        input_ids=row["input_ids"],
        assistant_masks=row.get("assistant_masks"),
        text_path=_path(shards, hit, text),
        tokens_path=_path(encoded, hit, tokens),
        manifest=dataset,
    )


def _drop_proof(
    store: Store, dataset: DatasetManifest, shards: Sequence[Shard], hit: _Hit[Shard], asked: str | None
) -> DropProof:
    table = TableFile(store, hit.shard.data, LEDGER).read()
    if table.num_rows != hit.shard.rows:
        raise _inconsistent(hit.shard)
    row = Dropped(**table.slice(hit.row, 1).to_pylist()[0])
    spelt = asked if asked and row.id != asked and row.id in ids.hidden_forms(asked) else None
    return DropProof(
        format=1 if row.url is None and spelt is None else 3,
        id=spelt,
        index=hit.index,
        dropped=row,
        ledger_path=_path(shards, hit, ledger_leaves(table)),
        manifest=dataset,
    )


def _path(shards: Sequence[Shard], hit: _Hit[S], leaves: Sequence[bytes]) -> tuple[str, ...]:
    nodes = dict(shard_nodes(shards)) | {(index, index + 1): leaf for index, leaf in enumerate(leaves, hit.start)}
    return tuple(node.hex() for node in merkle.inclusion_path(nodes, hit.index, sum(shard.rows for shard in shards)))


def _inconsistent(shard: Shard) -> IntegrityError:
    return IntegrityError(f"shard {shard.data} doesn't have the rows that are listed; `veritok verify` says more")
