"""One share of an epoch's sequences, and the record from which a run resumes."""

import json
import mmap
import operator
import os
import sys
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, Generic, Literal, NamedTuple, Self, SupportsIndex, TypeVar, cast

import numpy as np

from veritok._reader.epoch import Array, Epoch
from veritok._util.arguments import whole_number
from veritok._util.models import uses_added
from veritok.errors import InputError, IntegrityError
from veritok.storage.manifests.receipts import MAX_RESUMES, Division, ReceiptRecord, SequenceSpec
from veritok.storage.records import Count, Record


class Packed(NamedTuple):
    """A sequence with its document boundaries."""

    input_ids: Array
    position_ids: Array
    """Counts up from 0 at the start of the sequence, and again at the start of each document in it."""


class Provenance(SequenceSpec):
    """A reading, and how far it has come."""

    kind: Literal["reading"] = "reading"
    position: Count | None
    """How many sequences each share has delivered in this epoch."""

    @classmethod
    def of(cls, receipt: ReceiptRecord) -> Self:
        return cls(**receipt.model_dump(include=cls.model_fields.keys() - {"kind", "format"}))

    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"format": 2 if uses_added(self) else 1}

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
Item = TypeVar("Item", bound=Array | Packed)


def parse_record(kind: type[R], record: Mapping[str, Any], what: str, expected: str) -> R:
    """A record that came back from a trainer's own files, where its numbers may have become NumPy's."""
    try:
        return kind.parse(json.dumps(dict(record), default=operator.index).encode(), what)
    except (IntegrityError, TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from None


class Sequences(Generic[Item]):
    """One share of a split's sequences, from a start onwards. Iterate it, or give it to a PyTorch `DataLoader`.

    It has a length and can be indexed, so a `DataLoader` deals its batches to any number of workers and returns them
    in this same order. Read it in ascending order, from one thread: a jump to another window decodes that window.
    """

    def __init__(self, epoch: Epoch, run: Provenance, share: int, *, boundaries: bool) -> None:
        shares = run.world_size * run.num_workers
        if epoch.count < shares and not run.earlier:
            each = f" in each of {shares:,} shares" if shares > 1 else ""
            raise InputError(
                f"the {'mix' if run.mix else f'{run.split} split'} has {epoch.tokens:,} tokens, "
                f"too few for a sequence of {run.length:,}{each}: ask for shorter sequences"
            )
        self._epoch, self._share, self._boundaries = epoch, share, boundaries
        self._process = self._iterated_in = os.getpid()
        self._taken: int | None = None
        self._move_to(run)

    def __getstate__(self) -> dict[str, Any]:
        self._was_read[0] = True  # a copy is for a loader's worker, whose reading can't be seen from here
        return self.__dict__ | {"_was_read": bytearray(1)}

    def __repr__(self) -> str:
        return f"Sequences({len(self):,} of {self._run.length:,} tokens from {self._run.dataset})"

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: SupportsIndex) -> Item:
        if not -len(self) <= (place := operator.index(index)) < len(self):
            raise IndexError(f"there are {len(self):,} sequences, and no number {index}")
        place %= len(self)
        self._check_skipped(place)
        self._is_indexed = True
        run = bisect_right(self._firsts, place) - 1
        return self._item(self._numbers[run][place - self._firsts[run]], self._numbers[run].stop)

    def __iter__(self) -> Iterator[Item]:
        self._check_workers()
        self._check_skipped(0)
        self._iterated_in = os.getpid()
        try:
            for first, numbers in zip(self._firsts, self._numbers, strict=False):
                for taken, number in enumerate(numbers, first + 1):
                    item = self._item(number, numbers.stop)
                    self._taken, self._is_indexed = taken, False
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
        Without either, the record's `position` is None, and it can't be resumed.
        """
        taken = self._taken if taken is None else whole_number("taken", taken, 0, len(self) + 1)
        return self._run.plain() | {"position": None if taken is None else self._start + taken}

    def state_dict(self) -> dict[str, Any]:
        """The state that `load_state_dict` takes, as torchdata's `StatefulDataLoader` asks for it.

        After iteration it is the record from `provenance`. A loader counts for itself, from where these sequences
        start, so behind one the state has that `start` and no position.
        """
        only_workers_read = self._was_read[0] and self._taken is None and self._process == os.getpid()
        if self._is_indexed or only_workers_read:
            return self._run.plain() | {"position": None, "start": self._start}
        # A loader's worker inherits the count of a look at the data, which must not shift it.
        return self.provenance((self._taken or 0) if self._iterated_in == os.getpid() else 0)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict` of sequences that were made with the same arguments, on any rank."""
        expected = "load_state_dict takes a record from `Sequences.state_dict`"
        if not isinstance(state, Mapping):
            raise InputError(f"{expected}, not {type(state).__name__}")
        saved = parse_record(Provenance, {key: state[key] for key in state if key != "start"}, "the state", expected)
        keys = ["dataset", "split", "length", "seed", "epoch", "mix", "tokens", "order"]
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

    def _move_to(self, run: Provenance) -> None:
        self._numbers = self._epoch.share(run, self._share, run.position or 0)
        self._firsts = [0, *accumulate(map(len, self._numbers))]
        self._run, self._start = run, run.position or 0
        self._taken = None
        self._was_read = mmap.mmap(-1, 1)  # a flag that forked workers share
        self._is_indexed = False
        self._is_skipped_into = False  # by a loader, which alone knows how far
        self._awaits_skip = False
        self._receipt: ReceiptRecord | None = None  # this share's, if the run was resumed from it

    def _item(self, number: int, horizon: int) -> Item:
        self._was_read[0] = True
        firsts: list[int] | None = [] if self._boundaries else None
        ids = self._epoch.read(number, horizon, firsts)
        return cast(Item, ids if firsts is None else packed(ids, firsts))

    def _check_skipped(self, place: int) -> None:
        if self._awaits_skip and not place:
            raise InputError(
                "the sequences would be read from their start again: their state was saved behind a DataLoader, and "
                "has no position. In place of `sequences.state_dict()`, save `receipt.record()` or "
                "`sequences.provenance(taken)` and go on with `dataset.resume(record)`, or save the state of a "
                "StatefulDataLoader"
            )
        self._awaits_skip = False

    def _check_workers(self) -> None:
        loading = sys.modules.get("torch.utils.data")
        worker = loading.get_worker_info() if loading else None
        if worker and worker.num_workers > self._run.num_workers and self._process != os.getpid():
            raise InputError(
                f"each of the DataLoader's {worker.num_workers} workers would iterate the same sequences. Give them to "
                "it unwrapped, as `DataLoader(sequences, …)`, or make them in the worker, with "
                "`dataset.sequences(…, worker=info.id, num_workers=info.num_workers)` for `info = get_worker_info()`"
            )


def packed(ids: Array, firsts: list[int]) -> Packed:
    """A sequence in which documents start at these offsets."""
    latest = np.zeros(len(ids), np.int64)
    latest[firsts] = firsts
    return Packed(ids, np.arange(len(ids)) - np.maximum.accumulate(latest))
