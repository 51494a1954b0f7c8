"""A checkpoint's manifest, and what the receipts of it and its parents add up to."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from veritok._util.models import added
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import Digest
from veritok.storage.manifests import Manifest, parse_manifest
from veritok.storage.receipts import FIRST_HASH, ReceiptRecord
from veritok.storage.records import MAX_JSON_BYTES, Count, Record, parse_json
from veritok.storage.store import Store

MAX_FILES = 100_000
MAX_PARENTS = 100_000


class SealedFile(Record):
    """One of a model's files."""

    digest: Digest
    size: Count


class Reread(Record):
    """The trainer's word that a receipt holds sequences that were read before."""

    receipt: Count
    """Its place among the checkpoint's receipts."""
    since: Count
    """The position from which the checkpoint counts it."""


class CheckpointManifest(Record):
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
        if (self.format == 3) != bool(self.rereads):
            raise ValueError("a checkpoint has format 3 if it has rereads, and otherwise format 2")
        return self

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


def read_artifact(store: Store, digest: str) -> Manifest | CheckpointManifest:
    """As `read_manifest`, for work that takes a checkpoint too."""
    data, what = store.get(digest, MAX_JSON_BYTES), f"object {digest}"
    if data.startswith(b"{") and parse_json(data, what).get("kind") == "checkpoint":
        return CheckpointManifest.parse(data, what)
    return parse_manifest(data, digest)


def with_parents(store: Store, digest: str, manifest: CheckpointManifest) -> Iterator[tuple[str, CheckpointManifest]]:
    """A checkpoint, then its parent, and so on."""
    for _ in range(MAX_PARENTS + 1):
        yield digest, manifest
        if manifest.parent is None:
            return
        digest, manifest = manifest.parent, store.get_record(manifest.parent, CheckpointManifest)
    raise IntegrityError(f"a checkpoint has more than the limit of {MAX_PARENTS:,} parents")


@dataclass(frozen=True, eq=False)
class ReceiptStretch:
    """The part of a receipt that was read to make one checkpoint: from the position `start` on."""

    checkpoint: str
    receipt: ReceiptRecord
    start: int
    before: "ReceiptStretch | None" = field(repr=False)
    """The same receipt, as it was last sealed."""
    is_reread: bool
    restarts: int
    """How many checkpoints, up to this one, have a reread in its epoch."""

    def __str__(self) -> str:
        return f"the receipt of {self.receipt.who} for epoch {self.receipt.epoch} in {self.checkpoint}"

    @property
    def tokens(self) -> int:
        return (self.receipt.position - self.start) * self.receipt.length

    @property
    def goes_on(self) -> bool:
        """Whether it is counted from where the same receipt ended before."""
        return self.before is not None and self.receipt.start < self.before.receipt.position == self.start

    def known_hash(self) -> tuple[int, str]:
        """A position up to `start`, and what the receipt's hash was there."""
        if self.before and self.goes_on:
            return self.start, self.before.receipt.hash
        return self.receipt.start, FIRST_HASH


class TrainingHistory:
    """A checkpoint and its parents, oldest first. Give the `manifest` of one that isn't stored yet."""

    def __init__(self, store: Store, digest: str, manifest: CheckpointManifest | None = None) -> None:
        found = manifest or read_artifact(store, digest)
        if not isinstance(found, CheckpointManifest):
            raise InputError(f"{digest} is a {found.kind}: name a checkpoint, which `veritok seal` makes")
        self.digest, self.manifest = digest, found
        self.checkpoints = dict(reversed(list(with_parents(store, digest, found))))

    @cached_property
    def stretches(self) -> list[ReceiptStretch]:
        """A receipt may have been sealed before, when it was shorter. What it held then is counted once."""
        latest: dict[tuple[Any, ...], ReceiptStretch] = {}
        stretches, restarts = [], Counter[tuple[Any, ...]]()
        for digest, manifest in self.checkpoints.items():
            since = {reread.receipt: reread.since for reread in manifest.rereads}
            restarts.update({manifest.receipts[number].epoch_key() for number in since})
            for number, receipt in enumerate(manifest.receipts):
                before, start = latest.get(key := receipt.stretch_key()), receipt.start
                if before and before.receipt.position <= receipt.position:
                    start = before.receipt.position
                latest[key] = ReceiptStretch(
                    digest, receipt, since.get(number, start), before, number in since, restarts[receipt.epoch_key()]
                )
                stretches.append(latest[key])
        return stretches

    @property
    def own_stretches(self) -> list[ReceiptStretch]:
        """What was read since the parent."""
        return [stretch for stretch in self.stretches if stretch.checkpoint == self.digest]

    @cached_property
    def datasets(self) -> dict[str, int]:
        """How many tokens were read of each, in the order of their first receipts."""
        tokens: dict[str, int] = defaultdict(int)
        for stretch in self.stretches:
            tokens[stretch.receipt.dataset] += stretch.tokens
        return dict(tokens)

    def is_unclear(self, stretch: ReceiptStretch) -> bool:
        """Whether a receipt comes again without having grown, and no reread says how much of it was read again."""
        before, receipt = stretch.before, stretch.receipt
        if not before or stretch.is_reread or receipt.position == receipt.start:
            return False
        if before.checkpoint == stretch.checkpoint or before.receipt.position > receipt.position:
            return True
        return not stretch.tokens and not self._is_sealed_again(stretch.checkpoint)

    def gaps(self, end_of: Callable[[ReceiptRecord], int] | None = None) -> list[str]:
        """What the receipts leave open: each rank and stretch that they imply and lack, and each that is unclear.

        `end_of` gives the position at which a receipt's epoch ends. With it, all epochs but the last must be whole.
        """
        if not self.stretches:
            return ["it has no receipt, and so says nothing of what was read"]
        runs: dict[tuple[Any, ...], dict[int, list[ReceiptStretch]]] = defaultdict(lambda: defaultdict(list))
        for stretch in self.stretches:
            runs[stretch.receipt.epoch_key()[:-1]][stretch.receipt.epoch].append(stretch)
        gaps = list(self._checkpoint_gaps())
        for (dataset, *_), epochs in runs.items():
            for first, stop in _holes([(epoch, epoch + 1) for epoch in epochs], 0, max(epochs)):
                gaps.append(f"there is no receipt for {_span('epoch', first, stop)} of {dataset}")
            for epoch, stretches in epochs.items():
                last = max(stretches, key=lambda one: (one.restarts, len(one.receipt.earlier), one.receipt.position))
                end = end_of(last.receipt) if end_of and epoch < max(epochs) else 0
                found = [*_epoch_gaps(stretches, last, end), *_reread_gaps(stretches)]
                gaps += [f"{gap} in epoch {epoch} of {dataset}" for gap in found]
        return gaps

    def _checkpoint_gaps(self) -> Iterator[str]:
        for digest, manifest in self.checkpoints.items():
            is_start = manifest.parent is None and digest != self.digest  # weights may be sealed before the first step
            if not manifest.receipts:
                yield f"the checkpoint {digest} has no receipt, and so says nothing of what was read to make it"
            elif not is_start and all(receipt.position == receipt.start for receipt in manifest.receipts):
                yield f"the receipts of {digest} hold no sequence, and so say nothing of what was read to make it"
        for stretch in filter(self.is_unclear, self.stretches):
            yield f"{stretch} was sealed before, and doesn't say how much of it was read again"

    def _is_sealed_again(self, digest: str) -> bool:
        manifest = self.checkpoints[digest]
        return manifest.parent is not None and manifest.files == self.checkpoints[manifest.parent].files


def _reread_gaps(stretches: Sequence[ReceiptStretch]) -> Iterator[str]:
    """After a reread, what a share had read the first time can't stand in for its receipt."""
    present: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
    for stretch in stretches:
        if stretch.restarts:
            receipt = stretch.receipt
            present[stretch.checkpoint, receipt.division_key()].append((receipt.share, receipt.share + 1))
    for (checkpoint, (*_, ranks, workers)), shares in present.items():
        for first, stop in _holes(shares, 0, ranks * workers):
            yield f"{checkpoint} has no receipt of {_shares(first, stop, workers)} (of {ranks:,})"


def _epoch_gaps(stretches: Sequence[ReceiptStretch], last: ReceiptStretch, end: int) -> Iterator[str]:
    """Each division of the epoch must be covered on every share: as far as any has come, and up to the next."""
    covered: dict[tuple[Any, ...], dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    stops: dict[tuple[Any, ...], int] = defaultdict(int)
    for stretch in stretches:
        receipt = stretch.receipt
        key = receipt.division_key()[1:]
        covered[key][receipt.share].append((stretch.start, receipt.position))
        stops[key] = max(stops[key], receipt.position, end if stretch is last else 0)
    for earlier, _, _ in list(stops):
        for number, division in enumerate(earlier):
            key = earlier[:number], division.world_size, division.num_workers
            stops[key] = max(stops[key], division.position)
    for key in sorted(stops, key=lambda key: len(key[0])):
        (earlier, ranks, workers), shares = key, covered[key]
        whole = earlier[-1].position if earlier else 0, stops[key]
        lacking: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        if whole[0] < whole[1]:
            lacking[whole] += _holes([(share, share + 1) for share in shares], 0, ranks * workers)
        for share, spans in shares.items():
            for hole in _holes(spans, *whole):
                lacking[hole].append((share, share + 1))
        for hole, spans in sorted(lacking.items()):
            for first, stop in _joined(spans):
                who = _shares(first, stop, workers)
                yield f"there is no receipt of {who} (of {ranks:,}) for {_span('position', *hole)}"


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], stop)
        else:
            joined.append((start, stop))
    return joined


def _holes(spans: Iterable[tuple[int, int]], start: int, stop: int) -> list[tuple[int, int]]:
    return [(a[1], b[0]) for a, b in pairwise(_joined([(start, start), *spans, (stop, stop)]))]


def _span(noun: str, first: int, stop: int) -> str:
    return f"{noun} {first:,}" if stop == first + 1 else f"{noun}s {first:,} to {stop - 1:,}"


def _shares(first: int, stop: int, workers: int) -> str:
    if not (first % workers or stop % workers):
        return _span("rank", first // workers, stop // workers)
    return " to ".join(f"rank {n // workers}, worker {n % workers}" for n in sorted({first, stop - 1}))
