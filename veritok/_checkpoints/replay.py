"""From a checkpoint's receipts back to the sequences that they stand for."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from veritok._checkpoints.history import Segment, TrainingHistory
from veritok._checkpoints.receipt import extended
from veritok._reader.dataset import CACHE_BYTES, Dataset, open_dataset
from veritok._reader.epoch import Epoch
from veritok._reader.sequences import hashed_form
from veritok._util.arguments import whole_number
from veritok.errors import InputError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.manifests.receipts import ReceiptRecord
from veritok.storage.opening import locate_in_store
from veritok.storage.refs import Ref, unpack
from veritok.storage.store import Store, StoreLike

_LARGEST_BATCH = 1024
"""Of one rank, in sequences."""


@dataclass(frozen=True)
class Checkpoint:
    """What `seal` made: its `digest`, and the `name` that points at it."""

    digest: str
    name: str
    manifest: CheckpointManifest = field(repr=False)
    store: Store = field(repr=False, compare=False)


class Replayer:
    """A checkpoint's training, with the datasets that it read."""

    def __init__(self, checkpoint: Artifact, cache_bytes: int = CACHE_BYTES) -> None:
        self.training, self._cache_bytes = TrainingHistory(checkpoint), cache_bytes
        self._datasets: dict[str, Dataset] = {}
        self._last: tuple[tuple[Any, ...], Epoch] | None = None

    @classmethod
    def open(cls, checkpoint: Ref, store: StoreLike) -> "Replayer":
        return cls(Artifact.read(*locate_in_store(*unpack(checkpoint, store), "checkpoint")))

    def dataset(self, digest: str) -> Dataset:
        if digest not in self._datasets:
            self._datasets[digest] = open_dataset(digest, self.training.store, cache_bytes=self._cache_bytes)
        return self._datasets[digest]

    def epoch(self, receipt: ReceiptRecord) -> Epoch:
        """The last one stays open, as the next rank's share often starts in the same window."""
        if not self._last or self._last[0] != receipt.division_key():
            self.close()
            self._last = receipt.division_key(), self.dataset(receipt.dataset)._epoch(receipt)
        return self._last[1]

    def numbers(self, segment: Segment, start: int | None = None) -> list[range]:
        """Which of the epoch's sequences a segment holds, or its receipt from another `start` on."""
        receipt, start = segment.receipt, segment.start if start is None else start
        try:
            return self.epoch(receipt).share(receipt, receipt.share, start, receipt.position)
        except InputError as error:
            raise IntegrityError(f"{segment} can't be true: {error}") from None

    def sequences(self, segment: Segment, *, boundaries: bool = False) -> Iterator[Any]:
        """After the last, raises `IntegrityError` unless they give the receipt's hash."""
        (start, known), receipt = segment.known_hash(), segment.receipt
        state, position = bytes.fromhex(known), start
        for numbers in self.numbers(segment, start):
            epoch = self.epoch(receipt)
            for number in numbers:
                item = epoch.item(number, numbers.stop, boundaries)
                state, position = extended(state, hashed_form(item)), position + 1
                if position > segment.start:
                    yield item
        if state.hex() != receipt.hash:
            raise IntegrityError(
                f"{segment} is not the hash of the dataset's sequences from position {start:,} "
                f"up to {receipt.position:,}: the loop was given a changed, skipped or extra sequence"
            )

    def gaps(self) -> list[str]:
        """As `TrainingHistory.gaps`, where an epoch may end early by a last batch that its loader dropped."""
        return self.training.gaps(self._least_end_of)

    def end_of(self, receipt: ReceiptRecord) -> int:
        """The position at which a receipt's epoch ends."""
        return receipt.start + sum(map(len, self.epoch(receipt).share(receipt, receipt.share, receipt.start)))

    def close(self) -> None:
        if self._last:
            self._last[1].close()

    def _least_end_of(self, receipt: ReceiptRecord) -> int:
        end = self.end_of(receipt)
        return receipt.position if end - receipt.position <= min(end // 10, _LARGEST_BATCH) else end


def replay(
    checkpoint: Ref, store: StoreLike = None, *, rank: int | None = None, boundaries: bool = False
) -> Iterator[Any]:
    """The sequences that were read since the checkpoint's parent, one receipt after another, as the reader gave them.

    `rank` takes only that rank's. At the end of each receipt, `IntegrityError` is raised unless its hash is theirs.
    """
    replayer = Replayer.open(checkpoint, store)
    segments = replayer.training.own_segments
    if rank is not None:
        segments = [one for one in segments if one.receipt.rank == whole_number("rank", rank, 0)]
        if not segments:
            raise InputError(f"{replayer.training.digest} has no receipt of rank {rank}")
    return _replayed(replayer, segments, boundaries)


def _replayed(replayer: Replayer, segments: list[Segment], boundaries: bool) -> Iterator[Any]:
    with closing(replayer):
        for segment in segments:
            yield from replayer.sequences(segment, boundaries=boundaries)
