"""Which rows of which shards a reading takes, and the streams that it makes of them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import groupby, takewhile
from typing import Any

import numpy as np
import numpy.typing as npt

from veritok._reader.epoch import Epoch, Mix, shares_of
from veritok._reader.order import ReadingOrder, order_name
from veritok._reader.packing import PackedStream, Packer
from veritok._reader.shards import ShardFile, ShardRange
from veritok._reader.stream import TokenStream
from veritok.errors import InputError, IntegrityError, UnsupportedError
from veritok.storage.manifests import (
    SPLITS,
    CorpusManifest,
    DatasetManifest,
    Split,
    TokenShard,
    token_shards,
    with_starts,
)
from veritok.storage.manifests.receipts import SequenceSpec
from veritok.storage.store import Store

_KNOWN_LENGTHS = 64
_KNOWN_PACKERS = 256


class Planner:
    """Plans the epochs and exports of one dataset. It keeps what it had to read for that, so the next plan is quick."""

    def __init__(self, store: Store, digest: str, manifest: DatasetManifest) -> None:
        self._store, self._digest, self._manifest = store, digest, manifest
        self.shards = token_shards(store, manifest)
        self.lengths = lru_cache(_KNOWN_LENGTHS)(self._read_lengths)
        self._packer = lru_cache(_KNOWN_PACKERS)(partial(Packer, store, manifest))

    @cached_property
    def corpus(self) -> CorpusManifest:
        return self._store.get_record(self._manifest.corpus, CorpusManifest)

    @property
    def splits(self) -> tuple[Split, ...]:
        return tuple(split for split in SPLITS if getattr(self._manifest.counts, split))

    def checked(self, split: Split) -> Split:
        if split not in self.splits:
            hint = "; build it with corpus.validation above 0" if split == "validation" else ""
            raise InputError(f"the dataset has no {split!r} split, only {' and '.join(self.splits)}{hint}")
        return split

    def shards_of(self, split: Split) -> tuple[TokenShard, ...]:
        self.checked(split)
        return tuple(shard for shard in self.shards if shard.split == split)

    def with_conversations(self, mix: Mapping[str, float] | None) -> list[str]:
        """The names of such sources, in the mix if there is one."""
        sources = self.corpus.sources if self._manifest.has_masks else ()
        return [one.name for one in sources if one.has_conversations and (not mix or one.name in mix)]

    def epoch(self, spec: SequenceSpec) -> Epoch:
        if spec.order != (known := order_name(is_mixed=bool(spec.mix), is_packed=spec.pack)):
            raise UnsupportedError(f"the run read in the order {spec.order!r}, and this release knows only {known!r}")
        order = ReadingOrder(spec.seed, spec.epoch)
        if spec.mix:
            return Epoch(self.mix(spec.split, order, spec.mix, spec.tokens, spec), spec)
        if spec.pack and self._manifest.has_masks:
            return Epoch(self._by_kind(order, spec), spec)
        return Epoch(self.stream(spec.split, order), spec)

    def stream(self, split: Split, order: ReadingOrder) -> TokenStream:
        """What sequences are cut from, and exports are written from."""
        if order.source is None:
            ranges = tuple(map(ShardRange.whole, self.shards_of(split)))
        else:
            ranges = self._ranges_of(order.source, split)
        return TokenStream(self._store, self._manifest, ranges, order)

    def mix(
        self,
        split: Split,
        order: ReadingOrder,
        weights: Mapping[str, float],
        tokens: int | None,
        spec: SequenceSpec | None = None,
    ) -> Mix:
        """Conversations are packed if the `spec` of a run says so. An export has none."""
        shares = shares_of(weights)
        streams = {name: self.stream(split, replace(order, source=name, share=shares[name] / 2)) for name in shares}
        if spec and spec.pack:
            streams |= {name: self._packed(streams[name], spec) for name in self.with_conversations(weights)}
        return Mix(streams, shares, tokens)

    def _by_kind(self, order: ReadingOrder, spec: SequenceSpec) -> TokenStream | Mix:
        """The packed conversations and the plain text, in the shares that read each of them once."""
        ranges: dict[bool, tuple[ShardRange, ...]] = {True: (), False: ()}
        sources, first = (one for one in self.corpus.sources if getattr(one.counts, spec.split)), 0
        for has_conversations, neighbours in groupby(sources, lambda one: one.has_conversations):
            count = sum(getattr(one.counts, spec.split) for one in neighbours)
            ranges[has_conversations] += self._ranges(spec.split, first, count)
            first += count
        conversations, text = (TokenStream(self._store, self._manifest, ranges[kind], order) for kind in (True, False))
        if not conversations.ranges:
            return text
        streams = {"conversations": self._packed(conversations, spec), "text": text}
        if len(text) < spec.length:
            return streams["conversations"]
        counts = {name: len(stream) // spec.length for name, stream in streams.items()}
        return Mix(streams, shares_of(counts), sum(counts.values()) * spec.length)

    def _packed(self, stream: TokenStream, spec: SequenceSpec) -> PackedStream:
        packer = self._packer(stream.ranges, spec.length, spec.too_long)
        return PackedStream(self._store, self._manifest, packer, stream.order)

    def _ranges_of(self, name: str, split: Split) -> tuple[ShardRange, ...]:
        sizes = {source.name: getattr(source.counts, self.checked(split)) for source in self.corpus.sources}
        if name not in sizes:
            raise InputError(f"the dataset has no source {name!r}, only {', '.join(sizes)}")
        ranges = self._ranges(split, sum(sizes[earlier] for earlier in takewhile(name.__ne__, sizes)), sizes[name])
        if not any(one.tokens for one in ranges):
            raise InputError(f"the source {name} has no tokens in the {split} split: leave it out of the mix")
        return ranges

    def _ranges(self, split: Split, first: int, count: int) -> tuple[ShardRange, ...]:
        """Consecutive rows of a split. Only a shard in which they start or end must be opened."""
        ranges = []
        for start, shard in with_starts(self.shards_of(split)):
            rows = range(max(first - start, 0), min(first + count - start, shard.rows))
            if len(rows) == shard.rows:
                ranges.append(ShardRange.whole(shard))
            elif rows:
                tokens = int(self.lengths(shard)[rows.start : rows.stop].sum(dtype=np.int64))
                ranges.append(ShardRange(shard, rows.start, len(rows), tokens))
        if sum(one.rows for one in ranges) != count:
            raise IntegrityError(f"the shards of {self._digest} don't hold the documents that its sources count")
        return tuple(ranges)

    def _read_lengths(self, shard: TokenShard) -> npt.NDArray[Any]:
        lengths: npt.NDArray[Any] = ShardFile(self._store, shard, self._manifest).lengths
        return lengths
