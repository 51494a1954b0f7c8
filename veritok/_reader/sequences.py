"""One share of an epoch's sequences, and the record from which a run resumes."""

import json
import logging
import mmap
import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, SupportsIndex, TypeVar, cast

from veritok._reader import loops
from veritok._reader.epoch import Array, Packed
from veritok._util.arguments import whole_number
from veritok._util.models import uses_added
from veritok.errors import InputError, IntegrityError
from veritok.storage.manifests.receipts import MAX_RESUMES, Division, ReceiptRecord, SequenceSpec
from veritok.storage.records import Count, Record

if TYPE_CHECKING:
    from veritok._reader.dataset import Dataset

log = logging.getLogger(__name__)

READING_KEYS = ("dataset", "split", "length", "seed", "mix", "tokens", "pack", "too_long")
"""What a run must have had too, if these sequences are to go on from it."""

_KEPT_TOKENS = 2**24
_TOKENS_AN_ENTRY = 32


class Provenance(SequenceSpec):
    """A reading, and how far it has come."""

    kind: Literal["reading"] = "reading"
    position: Count | None
    """How many sequences each share has delivered in this epoch."""

    @classmethod
    def of(cls, receipt: ReceiptRecord) -> Self:
        return cls(**receipt.model_dump(include=cls.model_fields.keys() - {"kind", "format"}))

    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"format": 3 if self.pack else 2 if uses_added(self) else 1}

    def divided(self, world_size: int, num_workers: int) -> Self:
        """The same place in the epoch, with the rest of it shared out among so many."""
        if (world_size, num_workers) == (self.world_size, self.num_workers):
            return self
        earlier = list(self.earlier)
        if self.position and self.position != self.first_position:
            earlier.append(Division(world_size=self.world_size, num_workers=self.num_workers, position=self.position))
        if len(earlier) > MAX_RESUMES:
            raise InputError(f"the number of ranks may change up to {MAX_RESUMES:,} times in an epoch")
        return self.model_copy(update={"world_size": world_size, "num_workers": num_workers, "earlier": earlier})


R = TypeVar("R", bound=Record)
Item = TypeVar("Item", bound=Array | Packed | dict[str, Array])


def parse_record(kind: type[R], record: Mapping[str, Any], what: str, expected: str) -> R:
    """A record that came back from a trainer's own files, where its numbers may have become NumPy's."""
    try:
        return kind.parse(json.dumps(dict(record), default=operator.index).encode(), what)
    except (IntegrityError, TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from None


def hashed_form(item: Array | Packed | Mapping[str, Any]) -> bytes:
    """What a receipt hashes of a sequence: its ids, and then its labels if it has any. A label of -100 wraps round."""
    if isinstance(item, Mapping):
        return hashed_form(item["input_ids"]) + hashed_form(item["labels"])
    return (item.input_ids if isinstance(item, Packed) else item).astype("<u4").tobytes()


class Sequences(Generic[Item]):
    """One share of a split's sequences, from a start onwards. Iterate it, or give it to a PyTorch `DataLoader`.

    It has a length and can be indexed, so a `DataLoader` deals its batches to any number of workers and returns them
    in this same order. Read it in ascending order, from one thread: a jump to another window decodes that window.
    """

    def __init__(self, dataset: "Dataset", run: Provenance, share: int, *, boundaries: bool, has_rank: bool) -> None:
        epoch, shares = dataset._epoch(run), run.shares
        if epoch.count < shares and not run.earlier:
            each = f" in each of {shares:,} shares" if shares > 1 else ""
            raise InputError(
                f"the {'mix' if run.mix else f'{run.split} split'} has {epoch.tokens:,} tokens, "
                f"too few for a sequence of {run.length:,}{each}: ask for shorter sequences"
            )
        self._dataset, self._epoch, self._share, self._boundaries = dataset, epoch, share, boundaries
        self._has_rank, self._may_be_read = has_rank, has_rank or run.split != "train"
        self._process = self._iterated_in = os.getpid()
        self._receipt_in: int | None = None  # the process that has a receipt of them
        self._taken: int | None = None
        self._move_to(run)

    def __getstate__(self) -> dict[str, Any]:
        self._is_uncounted[0] = True  # a copy is for a loader's worker, whose reading can't be seen from here
        return self.__dict__ | {"_is_uncounted": bytearray(1), "_kept": {}}

    def __repr__(self) -> str:
        return f"Sequences({len(self):,} of {self._run.length:,} tokens from {self._run.dataset})"

    def __len__(self) -> int:
        loops.check_loader(self._run, self._start, self._has_rank)
        return self._size

    def __getitem__(self, index: SupportsIndex) -> Item:
        if not -self._size <= (place := operator.index(index)) < self._size:
            raise IndexError(f"there are {self._size:,} sequences, and no number {index}")
        place %= self._size
        if not place:
            loops.check_first_index(self._share, self._run.shares)
        self._check_reading(place)
        self._is_indexed = self._is_uncounted[0] = True
        return self._deliver(place)

    def __iter__(self) -> Iterator[Item]:
        loops.check_worker("sequences", self._share, self._run.shares)
        size = len(self)
        self._check_reading(0)
        self._iterated_in = os.getpid()
        try:
            for place in range(size):
                item = self._deliver(place)
                self._taken, self._is_indexed = place + 1, False
                self._is_uncounted[0] = self._iterated_in != self._process
                yield item
        finally:
            self._epoch.close()

    @property
    def repeats(self) -> dict[str, float]:
        """How many times an epoch of the mix reads each source, over all ranks. Without a mix, it is empty."""
        return self._epoch.mix.repeats(self._run.length) if self._epoch.mix else {}

    def provenance(self, taken: int | None = None) -> dict[str, Any]:
        """A small record of plain values to save in a checkpoint, from which `Dataset.resume` goes on.

        `taken` is how many of these sequences have been trained on; by default, as many as iteration has delivered.
        Behind a `DataLoader`, which reads ahead in other processes, only the caller knows: add up the batches' sizes.
        Before any reading, the record's `position` is None, and it can't be resumed.
        """
        if taken is None and self._is_uncounted[0]:
            raise InputError(
                "the sequences were last read by a DataLoader or by index, so only the loop knows how far it has "
                "come: write `sequences.provenance(taken)` with the number trained on, or save `receipt.record()`"
            )
        taken = self._taken if taken is None else whole_number("taken", taken, 0, self._size + 1)
        return self._run.plain() | {"position": None if taken is None else self._start + taken}

    def state_dict(self) -> dict[str, Any]:
        """The state that `load_state_dict` takes, as torchdata's `StatefulDataLoader` asks for it.

        After iteration it is the record from `provenance`. A loader counts for itself, from where these sequences
        start, so behind one the state has that `start` and no position.
        """
        if self._is_indexed or (self._is_uncounted[0] and self._process == os.getpid()):
            return self._run.plain() | {"position": None, "start": self._start}
        # A loader's worker inherits the count of a look at the data, which must not shift it.
        return self.provenance((self._taken or 0) if self._iterated_in == os.getpid() else 0)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict` of sequences that were made with the same arguments, on any rank."""
        expected = "load_state_dict takes a record from `Sequences.state_dict`"
        if not isinstance(state, Mapping):
            raise InputError(f"{expected}, not {type(state).__name__}")
        saved = parse_record(Provenance, {key: state[key] for key in state if key != "start"}, "the state", expected)
        keys = [*READING_KEYS, "epoch", "order"]
        if saved.position is None:
            if "start" not in state:
                raise InputError(f"{expected}, and this one has no position")
            keys += ["world_size", "num_workers", "earlier", "start"]
        theirs, ours = saved.model_dump() | {"start": state.get("start")}, self._run.plain() | {"start": self._start}
        if key := next((key for key in keys if theirs.get(key) != ours.get(key)), None):
            raise InputError(
                f"the state was saved with {key}={theirs.get(key)!r}, and these sequences have {ours.get(key)!r}: "
                "make them as they were then, or give `Dataset.resume` a record from `provenance`"
            )
        if saved.position is None:
            self._is_indexed = self._is_skipped_into = self._awaits_skip = True
        else:
            self._move_to(saved.divided(self._run.world_size, self._run.num_workers))

    def _announced(self) -> Self:
        """The first share says what an epoch repeats or leaves out."""
        if not self._share:
            if self._epoch.mix:
                self._epoch.mix.warn_of_repeats(self._run.split, self._run.length)
            for omission in filter(None, (stream.omission for stream in self._epoch.streams)):
                log.warning("%s", omission)
        return self

    def _move_to(self, run: Provenance) -> None:
        self._numbers = self._epoch.share(run, self._share, run.position or 0)
        self._firsts = [0, *accumulate(map(len, self._numbers))]
        self._run, self._start, self._size = run, run.position or 0, self._firsts[-1]
        self._taken = None
        self._kept: dict[int, bytes] = {}  # by place: delivered, and not yet asked for by the receipt
        self._is_uncounted = mmap.mmap(-1, 1)  # whether `_taken` is out of date; forked workers share this flag
        self._is_indexed = False
        self._is_skipped_into = False  # by a loader, which alone knows how far
        self._awaits_skip = False
        self._receipt: ReceiptRecord | None = None  # this share's, if the run was resumed from it

    def _item(self, place: int) -> Item:
        run = bisect_right(self._firsts, place) - 1
        numbers = self._numbers[run]
        return cast(Item, self._epoch.item(numbers[place - self._firsts[run]], numbers.stop, self._boundaries))

    def _deliver(self, place: int) -> Item:
        """What a receipt will be compared with is kept meanwhile, as reading it again could decode a window again."""
        item = self._item(place)
        if self._receipt_in == os.getpid() and len(self._kept) * (self._run.length + _TOKENS_AN_ENTRY) < _KEPT_TOKENS:
            self._kept[place] = hashed_form(item)
        return item

    def _hashed_at(self, position: int) -> bytes:
        place = position - self._start
        return self._kept.pop(place, None) or hashed_form(self._item(place))

    def _check_reading(self, place: int) -> None:
        if not self._may_be_read:
            loops.check_alone()
            self._may_be_read = True
        if self._awaits_skip and not place:
            raise InputError(
                "the sequences would be read from their start again: their state was saved behind a DataLoader, and "
                "has no position. In place of `sequences.state_dict()`, save `receipt.record()` or "
                "`sequences.provenance(taken)` and go on with `dataset.resume(record)`, or save the state of a "
                "StatefulDataLoader"
            )
        self._awaits_skip = False
