"""From a checkpoint's receipts back to the sequences that they stand for."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from veritok._artifacts.opening import locate_in_store
from veritok._checkpoints.receipt import extended
from veritok._reader.dataset import CACHE_BYTES, Dataset, open_dataset
from veritok._reader.epoch import Epoch
from veritok._reader.sequences import packed
from veritok._util.arguments import whole_number
from veritok.errors import InputError, IntegrityError
from veritok.storage.checkpoints import CheckpointManifest, ReceiptStretch, TrainingHistory
from veritok.storage.receipts import ReceiptRecord
from veritok.storage.store import Store, StoreLike

_LARGEST_BATCH = 1024
"""Of one rank, in sequences."""


@dataclass(frozen=True)
class Checkpoint:
    """What `seal` made."""

    digest: str
    name: str
    manifest: CheckpointManifest = field(repr=False)
    store: Store = field(repr=False, compare=False)


class Rereading:
    """A checkpoint's training, with the datasets that it read."""

    def __init__(self, store: Store, training: TrainingHistory, cache_bytes: int = CACHE_BYTES) -> None:
        self.training, self._store, self._cache_bytes = training, store, cache_bytes
        self._datasets: dict[str, Dataset] = {}
        self._last: tuple[tuple[Any, ...], Epoch] | None = None

    @classmethod
    def open(cls, checkpoint: Checkpoint | str, store: StoreLike) -> "Rereading":
        if isinstance(checkpoint, Checkpoint):
            store, checkpoint = store or checkpoint.store, checkpoint.digest
        source, digest = locate_in_store(checkpoint, store, "checkpoint")
        return cls(source, TrainingHistory(source, digest))

    def dataset(self, digest: str) -> Dataset:
        if digest not in self._datasets:
            self._datasets[digest] = open_dataset(digest, self._store, cache_bytes=self._cache_bytes)
        return self._datasets[digest]

    def epoch(self, receipt: ReceiptRecord) -> Epoch:
        """The last one stays open, as the next rank's share often starts in the same window."""
        if not self._last or self._last[0] != receipt.division_key():
            self.close()
            self._last = receipt.division_key(), self.dataset(receipt.dataset)._epoch(receipt)
        return self._last[1]

    def numbers(self, stretch: ReceiptStretch, start: int | None = None) -> list[range]:
        """Which of the epoch's sequences a stretch holds, or its receipt from another `start` on."""
        receipt, start = stretch.receipt, stretch.start if start is None else start
        try:
            return self.epoch(receipt).share(receipt, receipt.share, start, receipt.position)
        except InputError as error:
            raise IntegrityError(f"{stretch} can't be true: {error}") from None

    def sequences(self, stretch: ReceiptStretch, *, boundaries: bool = False) -> Iterator[Any]:
        """After the last, raises `IntegrityError` unless they give the receipt's hash."""
        (start, known), receipt = stretch.known_hash(), stretch.receipt
        state, position = bytes.fromhex(known), start
        for numbers in self.numbers(stretch, start):
            epoch = self.epoch(receipt)
            for number in numbers:
                firsts: list[int] | None = [] if boundaries else None
                ids = epoch.read(number, numbers.stop, firsts)
                state, position = extended(state, ids), position + 1
                if position > stretch.start:
                    yield ids if firsts is None else packed(ids, firsts)
        if state.hex() != receipt.hash:
            raise IntegrityError(
                f"{stretch} is not the hash of the dataset's sequences from position {start:,} "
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
    checkpoint: Checkpoint | str, store: StoreLike = None, *, rank: int | None = None, boundaries: bool = False
) -> Iterator[Any]:
    """The sequences that were read since the checkpoint's parent, one receipt after another, as the reader gave them.

    `rank` takes only that rank's. At the end of each receipt, `IntegrityError` is raised unless its hash is theirs.
    """
    rereading = Rereading.open(checkpoint, store)
    stretches = rereading.training.own_stretches
    if rank is not None:
        stretches = [one for one in stretches if one.receipt.rank == whole_number("rank", rank, 0)]
        if not stretches:
            raise InputError(f"{rereading.training.digest} has no receipt of rank {rank}")
    return _replayed(rereading, stretches, boundaries)


def _replayed(rereading: Rereading, stretches: list[ReceiptStretch], boundaries: bool) -> Iterator[Any]:
    with closing(rereading):
        for stretch in stretches:
            yield from rereading.sequences(stretch, boundaries=boundaries)
