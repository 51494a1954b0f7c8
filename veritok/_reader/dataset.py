"""A dataset as a trainer sees it: documents, and sequences packed from them."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise
from typing import Any, Literal, NamedTuple, SupportsIndex, TypedDict, Unpack, overload
from zlib import crc32

import numpy as np
import numpy.typing as npt

from veritok._artifacts.cache import CachedBackend
from veritok._artifacts.tokenizers.loading import Tokenizer
from veritok._reader.copies import Copies
from veritok._reader.epoch import Array, Epoch, Packed, checked_tokens, checked_weights
from veritok._reader.loops import check_worker
from veritok._reader.order import order_name
from veritok._reader.planning import Planner
from veritok._reader.sequences import Provenance, Sequences, parse_record
from veritok._reader.shards import MASKS, Prefetcher, ShardFile, open_table
from veritok._tokenizer import TokenizerBundle
from veritok._util.arguments import whole_number
from veritok._util.files import cache_folder
from veritok._util.text import first_few
from veritok._util.urls import scheme_of
from veritok.errors import InputError
from veritok.storage.manifests import (
    CorpusManifest,
    DatasetManifest,
    Split,
    TokenShard,
    corpus_shards,
    read_manifest,
    with_starts,
)
from veritok.storage.manifests.receipts import ReceiptRecord, SequenceSpec, TooLong
from veritok.storage.opening import locate
from veritok.storage.parquet.tables import INDEX, as_bytes
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import Store, StoreLike

CACHE_BYTES = 8 * 2**30
_OPEN_SHARDS = 4


class _Unpacked(NamedTuple):
    id: str
    split: Split
    input_ids: Array


class Document(_Unpacked):
    """One document's token ids. It unpacks as `id, split, input_ids`."""

    assistant_masks: Array | None = None
    """In a dataset with conversations, 1 for each token that is trained on, and 0 for the others."""


class _SequenceOptions(TypedDict, total=False):
    split: Split
    seed: int | None
    epoch: int
    rank: int | None
    world_size: int | None
    worker: int | None
    num_workers: int
    start: int
    mix: Mapping[str, float] | None
    tokens: int | None


def open_dataset(
    ref: RefOrFolder,
    store: StoreLike = None,
    *,
    cache: str | os.PathLike[str] | None = None,
    cache_bytes: int = CACHE_BYTES,
) -> "Dataset":
    """The dataset that `ref` names in `store`, or the one in the fetched folder at the path `ref`.

    Each shard is checked against its digest before any of it is used. What comes from S3 or the web is kept below the
    folder `cache` (by default `VERITOK_CACHE`, or else `~/.cache/veritok`), up to `cache_bytes`; 0 keeps nothing.
    """
    ref, store = unpack(ref, store)
    limit = whole_number("cache_bytes", cache_bytes, 0)
    source, digest = locate(ref, store, may_be_absent=True)
    if scheme_of(source.backend.url):
        source = Store(CachedBackend(source.backend, cache_folder(cache) / "shards", limit))
    return Dataset(source, digest)


class Dataset:
    """All documents, those of `train` first: iterate them, or take one by its index or its id."""

    def __init__(self, store: Store, digest: str) -> None:
        manifest = read_manifest(store, digest)
        if not isinstance(manifest, DatasetManifest):
            raise InputError(f"{digest} is a {manifest.kind}, which has no tokens: name a dataset")
        self.digest, self.manifest = digest, manifest
        self._store, self._planner = store, Planner(store, digest, manifest)
        self._shards = self._planner.shards
        self._starts = [0, *accumulate(shard.rows for shard in self._shards)]
        self._file = lru_cache(_OPEN_SHARDS)(self._open_shard)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._store, self.digest)

    def __repr__(self) -> str:
        return f"Dataset({self.digest}: {len(self):,} documents, {self.manifest.token_count:,} tokens)"

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Document]:
        return self.documents()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._find(name) is not None

    def __getitem__(self, key: SupportsIndex | str) -> Document:
        if isinstance(key, str):
            if (document := self._find(key)) is None:
                raise KeyError(f"the dataset has no document {key!r}; an id looks like {self[0].id!r}")
            return document
        if not -len(self) <= (row := operator.index(key)) < len(self):
            raise IndexError(f"the dataset has {len(self):,} documents, and no number {row:,}")
        row %= len(self)
        shard = bisect_right(self._starts, row) - 1
        file, row = self._file(shard), row - self._starts[shard]
        name, ids = file.document(row)
        document = Document(name, self._shards[shard].split, ids.astype(np.int64))
        if self.manifest.has_masks:
            document.assistant_masks = file.document(row, MASKS)[1].astype(np.int64)
        return document

    @property
    def splits(self) -> tuple[Split, ...]:
        """Those that have documents."""
        return self._planner.splits

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that made the ids."""
        return Tokenizer(TokenizerBundle.load(self._store, self.manifest.tokenizer))

    def documents(
        self, split: Split | None = None, *, worker: int | None = None, num_workers: int = 1
    ) -> Iterator[Document]:
        """The documents of one split, or of all, in source order. Each `worker` of `num_workers` gets a share."""
        worker = _one_of("worker", worker, whole_number("num_workers", num_workers, 1))
        shards = self._shards if split is None else self._planner.shards_of(split)
        return islice(self._documents(shards, worker, num_workers), worker, None, num_workers)

    def copies(self) -> npt.NDArray[np.uint32]:
        """How many copies each document had before duplicates were dropped, itself included, in the dataset's order.

        This reads the whole ledger, and no text or tokens. A fetched folder needs `fetch --ledger`.
        """
        copies, counts = Copies(self._store, self._planner.corpus), np.empty(len(self), np.uint32)
        for start, shard in with_starts(corpus_shards(self._store, self._planner.corpus)):
            names = open_table(self._store, shard.index, INDEX).read(["id"])["id"]
            counts[start : start + shard.rows] = copies.of(names)
        return counts

    @overload
    def sequences(
        self,
        length: int,
        *,
        boundaries: Literal[False] = False,
        pack: Literal[False] = False,
        bare_ids: bool = False,
        **options: Unpack[_SequenceOptions],
    ) -> Sequences[Array]: ...

    @overload
    def sequences(
        self, length: int, *, boundaries: Literal[True], bare_ids: bool = False, **options: Unpack[_SequenceOptions]
    ) -> Sequences[Packed]: ...

    @overload
    def sequences(
        self, length: int, *, pack: Literal[True], too_long: TooLong = None, **options: Unpack[_SequenceOptions]
    ) -> Sequences[dict[str, Array]]: ...

    def sequences(
        self,
        length: int,
        *,
        split: Split = "train",
        seed: int | None = None,
        epoch: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        worker: int | None = None,
        num_workers: int = 1,
        start: int = 0,
        mix: Mapping[str, float] | None = None,
        tokens: int | None = None,
        boundaries: bool = False,
        pack: bool = False,
        too_long: TooLong = None,
        bare_ids: bool = False,
    ) -> Sequences[Any]:
        """One epoch of a split: its documents end to end, cut into int64 arrays of `length` ids.

        - `seed` shuffles the documents, differently in each `epoch`. Without one they come in source order.
        - Each `rank` of `world_size` gets a share of equal size that no other gets; the remainder is dropped. In one
          of several processes, they can't be read without these.
        - `worker` of `num_workers` divides a rank's share further. A `DataLoader` needs neither.
        - `start` skips so many of the share's sequences without reading them.
        - `mix` reads only the sources that it names, with these shares of the tokens. One that runs out is repeated.
        - `tokens` is the length of an epoch of the mix, over all ranks. By default it is that of its sources together.
        - `boundaries` makes each sequence a `Packed`, which says where its documents start.
        - `pack` keeps conversations whole, and makes each sequence a dictionary of `input_ids`, `labels` and
          `position_ids`. A label is the id at its place, or -100 outside the mask, on padding and at position 0.
        - `too_long` says whether to "skip" or "truncate" a conversation that is longer than a packed sequence. One
          that truncating leaves without a label is skipped.
        - `bare_ids` reads conversations as if they were plain text, without their masks.
        """
        weights = None if mix is None else checked_weights(mix)
        self._check_packing(weights, pack, too_long, bare_ids)
        run = Provenance(
            dataset=self.digest,
            tokenizer=self.manifest.tokenizer,
            chain=self.manifest.chain,
            split=self._planner.checked(split),
            length=whole_number("length", length, 2 if pack else 1),
            order=order_name(is_mixed=bool(mix), is_packed=pack),
            seed=None if seed is None else whole_number("seed", seed, 0, 2**64),
            epoch=whole_number("epoch", epoch, 0),
            world_size=1 if world_size is None else whole_number("world_size", world_size, 1),
            num_workers=whole_number("num_workers", num_workers, 1),
            mix=weights,
            tokens=checked_tokens(tokens, mix),
            pack=bool(pack),
            too_long=too_long,
            position=whole_number("start", start, 0),
        )
        return self._share(run, rank, worker, boundaries, has_rank=world_size is not None)._announced()

    def resume(
        self,
        provenance: Mapping[str, Any],
        *,
        rank: int | None = None,
        world_size: int | None = None,
        worker: int | None = None,
        boundaries: bool = False,
    ) -> Sequences[Any]:
        """The rest of the epoch that a record from `Sequences.provenance` or `Receipt.record` describes.

        With another `world_size`, all that no rank has read is shared out anew. Every rank must have been at the
        record's position.
        """
        run, receipt = self._resumable(provenance)
        if world_size is not None:
            run = run.divided(whole_number("world_size", world_size, 1), run.num_workers)
        sequences = self._share(run, rank, worker, boundaries, has_rank=world_size is not None or run.world_size > 1)
        if receipt and (receipt.division_key(), receipt.share) == (run.division_key(), sequences._share):
            sequences._receipt = receipt
        return sequences

    def provenance(self) -> dict[str, str]:
        """What names this data. The record from `Sequences.provenance` adds the order and the position."""
        return {"dataset": self.digest, "tokenizer": self.manifest.tokenizer, "chain": self.manifest.chain}

    def _check_packing(self, mix: Mapping[str, float] | None, pack: bool, too_long: TooLong, bare_ids: bool) -> None:
        if too_long not in (None, "skip", "truncate"):
            raise InputError(f'too_long is "skip" or "truncate", not {too_long!r}')
        if too_long and not pack:
            raise InputError("too_long is for packed conversations: add pack=True, or leave it out")
        if pack and bare_ids:
            raise InputError("pack=True gives labels, and bare_ids=True gives none: leave one of them out")
        if not (pack or bare_ids) and (names := self._planner.with_conversations(mix)):
            raise InputError(
                f"there are conversations in {first_few(names, ', ')}, which would be cut apart and lose their masks: "
                "write `dataset.sequences(length, pack=True)`. To read their ids as plain text, say bare_ids=True"
            )

    def _epoch(self, spec: SequenceSpec) -> Epoch:
        return self._planner.epoch(spec)

    def _share(
        self, run: Provenance, rank: int | None, worker: int | None, boundaries: bool, *, has_rank: bool
    ) -> Sequences[Any]:
        if boundaries and run.pack:
            raise InputError("packed sequences come with their position_ids: leave out boundaries=True")
        share = _one_of("rank", rank, run.world_size) * run.num_workers + _one_of("worker", worker, run.num_workers)
        return Sequences(self, run, share, boundaries=boundaries, has_rank=has_rank)

    def _resumable(self, record: Mapping[str, Any]) -> tuple[Provenance, ReceiptRecord | None]:
        expected = "resume takes a record from `Sequences.provenance` or `Receipt.record`"
        receipt = None
        if isinstance(record, Mapping) and record.get("kind") == "receipt":
            run = Provenance.of(receipt := parse_record(ReceiptRecord, record, "the receipt", expected))
        elif isinstance(record, Mapping) and "start" in record:
            raise InputError(
                f"{expected}. This is the state of a loader's dataset, and only the loader has the position"
            )
        else:
            run = parse_record(Provenance, record, "the provenance record", expected)
        if run.dataset != self.digest:
            raise InputError(f"the run read {run.dataset}, and this is {self.digest}: open the dataset by that digest")
        if run.position is None:
            raise InputError(
                "the record has no position: behind a DataLoader, or before the first sequence, "
                "give `provenance` the number taken"
            )
        return run.model_copy(update=self.provenance()), receipt

    def _documents(self, shards: tuple[TokenShard, ...], worker: int, num_workers: int) -> Iterator[Document]:
        check_worker("documents", worker, num_workers)
        with closing(Prefetcher(self._store, self.manifest)) as prefetcher:
            for number, shard in enumerate(shards):
                (file,) = prefetcher.take([shard])
                prefetcher.expect(shards[number + 1 : number + 2])
                for group in file.groups():
                    ids, offsets = file.decode(group)
                    masks = file.decode(group, MASKS).ids if self.manifest.has_masks else None
                    for name, (start, stop) in zip(file.names(group), pairwise(offsets.tolist()), strict=True):
                        document = Document(name, shard.split, ids[start:stop].astype(np.int64))
                        if masks is not None:
                            document.assistant_masks = masks[start:stop].astype(np.int64)
                        yield document

    def _open_shard(self, shard: int) -> ShardFile:
        return ShardFile(self._store, self._shards[shard], self.manifest)

    def _find(self, name: str) -> Document | None:
        row = self._row_of(name)
        return None if row is None else self[row]

    def _row_of(self, name: str) -> int | None:
        return next((row for row in self._ids.candidates(name) if self[row].id == name), None)

    @cached_property
    def _ids(self) -> "_IdTable":
        return _IdTable(self._store, self._planner.corpus)


def _one_of(name: str, value: int | None, count: int) -> int:
    if value is None and count > 1:
        advice = ". A DataLoader's num_workers is given to the DataLoader alone" if name == "worker" else ""
        raise InputError(
            f"the run has {count} {name}s: say which {name} this is, with {name}=, or all would read the same{advice}"
        )
    return whole_number(name, 0 if value is None else value, 0, count)


class _IdTable:
    """A document's row from its id, at 12 bytes a document. Ids can share a hash, so the caller confirms each row."""

    def __init__(self, store: Store, corpus: CorpusManifest) -> None:
        files = (open_table(store, shard.index, INDEX) for shard in corpus_shards(store, corpus))
        names = (name or b"" for file in files for group in file.groups(["id"]) for name in as_bytes(group["id"]))
        hashes = np.fromiter(map(crc32, names), np.uint32)
        self._rows = np.argsort(hashes, kind="stable")
        self._hashes = hashes[self._rows]

    def candidates(self, name: str) -> list[int]:
        wanted = np.uint32(crc32(name.encode(errors="surrogatepass")))
        first, last = self._hashes.searchsorted(wanted, "left"), self._hashes.searchsorted(wanted, "right")
        return [int(row) for row in self._rows[first:last]]
