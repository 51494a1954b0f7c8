"""Hashing the sequences that a training loop is given."""

import hashlib
import os
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from veritok._reader.epoch import Packed
from veritok._reader.loops import check_in_loop
from veritok._reader.sequences import Provenance, Sequences, parse_record
from veritok.errors import InputError
from veritok.storage.manifests.receipts import FIRST_HASH, ReceiptRecord

_EXPECTED = "a receipt takes token ids: one sequence or a batch of them, as an array, a tensor or lists"


def extended(state: bytes, sequence: bytes) -> bytes:
    """A receipt's hash after one more sequence. It is all the state there is, so a resumed run can go on from it."""
    return hashlib.sha256(state + sequence).digest()


class ReceiptOrigin:
    """Where a `Receipt` of this process took up its reading, and what has become of its records since.

    A loader that started again and read further gives the same record as one that never stopped. Whatever told them
    apart in the record would make it differ between two runs of the same training. So only the process knows.
    """

    def __init__(self, position: int) -> None:
        self.position = position
        self.recorded = array("Q")
        """The positions at which it gave a record. A loop may ask for one at every step."""
        self.sealed: set[str] = set()
        """The checkpoints that this process made from those records."""


_ORIGINS: dict[tuple[Any, ...], list[ReceiptOrigin]] = defaultdict(list)
"""By the process and the receipt. A forked process inherits them, but not what its siblings have sealed."""


def origin_of(record: ReceiptRecord) -> ReceiptOrigin | None:
    """That of the last `Receipt` to give this record, if one in this process did."""
    origins = _ORIGINS.get((os.getpid(), record.receipt_key()), [])
    return next((origin for origin in reversed(origins) if record.position in origin.recorded), None)


class Receipt:
    """One rank's running hash of the sequences that its loop was given. `seal` takes the records of all ranks.

    It starts where the sequences do. To go on from a record of this rank instead, give that as `record`, or resume the
    dataset from it.
    """

    def __init__(self, sequences: Sequences[Any], record: Mapping[str, Any] | None = None) -> None:
        if not isinstance(sequences, Sequences):
            raise InputError(f"a receipt takes what `Dataset.sequences` returns, not a {type(sequences).__name__}")
        self._sequences, self._added = sequences, 0
        sequences._receipt_in = os.getpid()
        self._hash, self._end = b"", 0
        self._given = None
        if record is not None:
            self._given = parse_record(ReceiptRecord, record, "the receipt", "a receipt goes on from a `record()`")
        self._begin()

    def add(self, batch: Any) -> None:
        """Take in the next sequences, before they are shifted or masked, and refuse any others.

        Arrays, tensors and lists give the same hash. With `pack`, give the dictionary, as the labels are hashed too.
        """
        check_in_loop()
        if not self._added:
            self._begin()  # the sequences may have loaded a state since
            if self._sequences._is_skipped_into and not self._given:
                raise InputError("the loader was resumed, so its receipt must be too: use Receipt(sequences, record)")
        rows, first = _rows(batch, "input_ids", self._before.length), self._before.position + self._added
        if self._before.pack:
            rows = _with_labels(rows, batch)
        if first + len(rows) > self._end:
            raise InputError(f"the epoch ends at position {self._end:,}: make new sequences and a receipt for the next")
        state = self._hash
        for position, row in enumerate(rows, first):
            if (sequence := row.tobytes()) != self._sequences._hashed_at(position):
                raise InputError(
                    f"the batch doesn't hold the sequence at position {position:,} of {self._before.who}, so the "
                    "loop shuffles, skips, repeats or changes them. Add every batch once, as the loader gave it. "
                    "Give the DataLoader no sampler, and in place of `accelerator.prepare(loader)` use `veritok.Loader`"
                )
            state = extended(state, sequence)
        self._hash, self._added = state, self._added + len(rows)

    def record(self) -> dict[str, Any]:
        """The receipt so far, as plain values that JSON can hold. `Dataset.resume` takes it too."""
        if not self._added:
            self._begin()
        position = self._before.position + self._added
        if not self._origin.recorded:
            _ORIGINS[os.getpid(), self._before.receipt_key()].append(self._origin)
        self._origin.recorded.append(position)
        return self._before.model_dump(mode="json") | {"position": position, "hash": self._hash.hex()}

    def _begin(self) -> None:
        sequences = self._sequences
        rank, worker = divmod(sequences._share, sequences._run.num_workers)
        place = {"rank": rank, "worker": worker, "start": sequences._start, "position": sequences._start}
        reading = sequences._run.model_dump(exclude={"kind", "format"})
        own = parse_record(
            ReceiptRecord, reading | place | {"hash": FIRST_HASH}, "the receipt", "no receipt is possible"
        )
        self._before = self._given or sequences._receipt or own
        self._origin = ReceiptOrigin(self._before.position)
        self._hash, self._end = bytes.fromhex(self._before.hash), sequences._start + sequences._size
        theirs, ours = Provenance.of(self._before), Provenance.of(own)
        if theirs.division_key() != ours.division_key() or self._before.share != own.share:
            raise InputError(
                f"the record is of {self._before.who} of {theirs.world_size} in epoch {theirs.epoch}, and not of these "
                "sequences: with another rank, number of ranks, order or epoch, start a new receipt"
            )
        if self._before.position < sequences._start:
            raise InputError(
                f"the record ends at position {self._before.position:,}, and the sequences start at {own.start:,}"
            )


def _with_labels(ids: npt.NDArray[np.uint32], batch: Any) -> npt.NDArray[np.uint32]:
    items = batch if isinstance(batch, list | tuple) else [batch]
    if not all(isinstance(item, Mapping) and item.get("labels") is not None for item in items):
        raise InputError("a receipt of packed sequences covers their labels: add the whole dictionary, not its ids")
    if (labels := _rows(batch, "labels", ids.shape[1])).shape != ids.shape:
        raise InputError(f"the batch has {len(ids):,} rows of ids, and {len(labels):,} of labels")
    return np.hstack([ids, labels])


def _rows(batch: Any, key: str, length: int) -> npt.NDArray[np.uint32]:
    try:
        parts = [np.asarray(part) for part in _parts(batch, key)]
        ids = parts[0] if len(parts) == 1 else np.stack(parts) if parts else np.empty((0, length), int)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{_EXPECTED}: {error}") from None
    if ids.dtype.kind not in "iu" or not ids.ndim:
        raise InputError(f"{_EXPECTED}, not {ids.dtype} values of the shape {ids.shape}")
    if ids.shape[-1] != length:
        raise InputError(
            f"the batch has the shape {ids.shape}, and a sequence has {length:,} ids: add it before it is shifted"
        )
    if key == "input_ids" and ids.size and not 0 <= int(ids.min()) <= int(ids.max()) < 2**32:
        raise InputError("the batch holds a number that is no token id: add it before any label is masked")
    return ids.astype("<u4").reshape(-1, length)


def _parts(batch: Any, key: str) -> Iterator[Any]:
    """What NumPy can read. A tensor is known by its method, so that torch is never imported."""
    if isinstance(batch, Packed | Mapping):
        yield from _parts(batch.input_ids if isinstance(batch, Packed) else batch[key], key)
    elif isinstance(batch, list | tuple) and not (batch and isinstance(batch[0], int | np.integer)):
        for item in batch:
            yield from _parts(item, key)
    else:
        yield batch.cpu() if hasattr(batch, "cpu") else batch
