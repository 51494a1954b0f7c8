"""What the receipts of a checkpoint and its parents add up to, and what they leave open."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from veritok.errors import InputError
from veritok.storage.artifacts import Artifact, manifests_of
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.manifests.receipts import FIRST_HASH, ReceiptRecord


@dataclass(frozen=True, eq=False)
class Segment:
    """The part of a receipt that was read to make one checkpoint: from the position `start` on."""

    checkpoint: str
    receipt: ReceiptRecord
    start: int
    before: "Segment | None" = field(repr=False)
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


@dataclass(frozen=True)
class TrainingSummary:
    """What the receipts of a checkpoint and its parents claim."""

    checkpoints: dict[str, int]
    """Oldest first, each with the tokens that were read since the one before."""
    datasets: dict[str, int]
    """Each with the tokens that were read of it."""
    gaps: list[str]


class TrainingHistory:
    """A checkpoint and its parents, oldest first."""

    def __init__(self, checkpoint: Artifact) -> None:
        self.store, self.digest, manifest = checkpoint.store, checkpoint.digest, checkpoint.manifest
        if not isinstance(manifest, CheckpointManifest):
            raise InputError(f"{self.digest} is a {manifest.kind}: name a checkpoint, which `veritok seal` makes")
        self.manifest = manifest
        self.checkpoints = manifests_of(checkpoint.lineage(only=[CheckpointManifest]), CheckpointManifest)

    @cached_property
    def segments(self) -> list[Segment]:
        """A receipt may have been sealed before, when it was shorter. What it held then is counted once."""
        latest: dict[tuple[Any, ...], Segment] = {}
        segments, restarts = [], Counter[tuple[Any, ...]]()
        for digest, manifest in self.checkpoints.items():
            since = {reread.receipt: reread.since for reread in manifest.rereads}
            restarts.update({manifest.receipts[number].epoch_key() for number in since})
            for number, receipt in enumerate(manifest.receipts):
                before, start = latest.get(key := receipt.receipt_key()), receipt.start
                if before and before.receipt.position <= receipt.position:
                    start = before.receipt.position
                latest[key] = Segment(
                    digest, receipt, since.get(number, start), before, number in since, restarts[receipt.epoch_key()]
                )
                segments.append(latest[key])
        return segments

    @property
    def own_segments(self) -> list[Segment]:
        """What was read since the parent."""
        return [segment for segment in self.segments if segment.checkpoint == self.digest]

    @cached_property
    def datasets(self) -> dict[str, int]:
        """How many tokens were read of each, in the order of their first receipts."""
        tokens: dict[str, int] = defaultdict(int)
        for segment in self.segments:
            tokens[segment.receipt.dataset] += segment.tokens
        return dict(tokens)

    def summary(self) -> TrainingSummary:
        tokens = dict.fromkeys(self.checkpoints, 0)
        for segment in self.segments:
            tokens[segment.checkpoint] += segment.tokens
        return TrainingSummary(tokens, self.datasets, self.gaps())

    def is_unclear(self, segment: Segment) -> bool:
        """Whether a receipt comes again without having grown, and no reread says how much of it was read again."""
        before, receipt = segment.before, segment.receipt
        if not before or segment.is_reread or receipt.position == receipt.start:
            return False
        if before.checkpoint == segment.checkpoint or before.receipt.position > receipt.position:
            return True
        return not segment.tokens and not self._is_sealed_again(segment.checkpoint)

    def gaps(self, end_of: Callable[[ReceiptRecord], int] | None = None) -> list[str]:
        """What the receipts leave open: each rank and segment that they imply and lack, and each that is unclear.

        `end_of` gives the position at which a receipt's epoch ends. With it, all epochs but the last must be whole.
        """
        if not self.segments:
            return ["it has no receipt, and so says nothing of what was read"]
        runs: dict[tuple[Any, ...], dict[int, list[Segment]]] = defaultdict(lambda: defaultdict(list))
        for segment in self.segments:
            runs[segment.receipt.epoch_key()[:-1]][segment.receipt.epoch].append(segment)
        gaps = list(self._checkpoint_gaps())
        for (dataset, *_), epochs in runs.items():
            for first, stop in _holes([(epoch, epoch + 1) for epoch in epochs], 0, max(epochs)):
                gaps.append(f"there is no receipt for {_span('epoch', first, stop)} of {dataset}")
            for epoch, segments in epochs.items():
                last = max(segments, key=lambda one: (one.restarts, len(one.receipt.earlier), one.receipt.position))
                end = end_of(last.receipt) if end_of and epoch < max(epochs) else 0
                found = [*_epoch_gaps(segments, last, end), *_reread_gaps(segments)]
                gaps += [f"{gap} in epoch {epoch} of {dataset}" for gap in found]
        return gaps

    def _checkpoint_gaps(self) -> Iterator[str]:
        for digest, manifest in self.checkpoints.items():
            is_start = manifest.parent is None and digest != self.digest  # weights may be sealed before the first step
            if not manifest.receipts:
                yield f"the checkpoint {digest} has no receipt, and so says nothing of what was read to make it"
            elif not is_start and all(receipt.position == receipt.start for receipt in manifest.receipts):
                yield f"the receipts of {digest} hold no sequence, and so say nothing of what was read to make it"
        for segment in filter(self.is_unclear, self.segments):
            yield f"{segment} was sealed before, and doesn't say how much of it was read again"

    def _is_sealed_again(self, digest: str) -> bool:
        manifest = self.checkpoints[digest]
        return manifest.parent is not None and manifest.files == self.checkpoints[manifest.parent].files


def _reread_gaps(segments: Sequence[Segment]) -> Iterator[str]:
    """After a reread, what a share had read the first time can't stand in for its receipt."""
    present: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
    for segment in segments:
        if segment.restarts:
            receipt = segment.receipt
            present[segment.checkpoint, receipt.division_key()].append((receipt.share, receipt.share + 1))
    for (checkpoint, (*_, ranks, workers)), shares in present.items():
        for first, stop in _holes(shares, 0, ranks * workers):
            yield f"{checkpoint} has no receipt of {_shares(first, stop, workers)} (of {ranks:,})"


def _epoch_gaps(segments: Sequence[Segment], last: Segment, end: int) -> Iterator[str]:
    """Each division of the epoch must be covered on every share: as far as any has come, and up to the next."""
    covered: dict[tuple[Any, ...], dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    stops: dict[tuple[Any, ...], int] = defaultdict(int)
    for segment in segments:
        receipt = segment.receipt
        key = receipt.division_key()[1:]
        covered[key][receipt.share].append((segment.start, receipt.position))
        stops[key] = max(stops[key], receipt.position, end if segment is last else 0)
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
