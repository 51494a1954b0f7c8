"""The order in which a split is read. It follows from the shard list, the seed and the epoch, and nothing else.

Shards are dealt into *windows* that fit in memory, and the documents of a window are shuffled together. Only integer
arithmetic and SHA-256 are used, because NumPy's generators may give other numbers in another release.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Final, Protocol, TypeVar

import numpy as np
import numpy.typing as npt

ORDER: Final = "veritok.order.v1"
"""Names these rules and the constants below. Checkpoints hold it, so any change to them needs a new name."""
MIX_ORDER: Final = "veritok.mix.v1"
"""The same for a mix, with the rules in `epoch.py`."""
PACK_ORDER: Final = "veritok.pack.v1"
"""The same for packed sequences, mixed or not, with the rules in `packing.py`."""

WINDOW_TOKENS = 100_000_000
_TOKENS_A_ROW = 16
"""What a document's bookkeeping weighs, so that a window of tiny documents takes no more memory than any other."""


class _Sized(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def tokens(self) -> int: ...


S = TypeVar("S", bound=_Sized)


@dataclass(frozen=True)
class ReadingOrder:
    """All that decides the order in which an epoch's documents come."""

    seed: int | None = None
    """None keeps the source order."""
    epoch: int = 0
    source: str | None = None
    """In a mix, each source has an order of its own, and another for each `repeat` of it."""
    repeat: int = 0
    share: Fraction = Fraction(1)
    """Of a full window. A mix has one open for each source, each rounded up to whole shards, so they share a half."""

    def windows(self, shards: Sequence[S], *, is_packed: bool = False) -> list[tuple[S, ...]]:
        """Each run of consecutive shards is dealt out one to a window, so every window draws on the whole split."""
        if (self.seed is None and not is_packed) or not shards:
            return [(shard,) for shard in shards]
        weight = sum(shard.tokens + _TOKENS_A_ROW * shard.rows for shard in shards)
        count = max(1, min(len(shards), -(-weight // (WINDOW_TOKENS * self.share))))
        if self.seed is None:  # each window ends in a sequence that is not full, so small shards are joined
            return [tuple(shards[n * len(shards) // count : (n + 1) * len(shards) // count]) for n in range(count)]
        windows: list[list[S]] = [[] for _ in range(count)]
        for first in range(0, len(shards), count):
            places = self._permutation(f"shards:{first}", count).tolist()
            for shard, place in zip(shards[first : first + count], places, strict=False):
                windows[place].append(shard)
        return [tuple(window) for window in windows]

    def documents(self, window: int, count: int) -> npt.NDArray[np.intp]:
        """The rows of a window's shards, numbered consecutively, in the order in which they are read."""
        return self._permutation(f"documents:{window}", count)

    def sequences(self, window: int, count: int) -> npt.NDArray[np.intp]:
        """The same for the sequences that a window of conversations is packed into."""
        return self._permutation(f"sequences:{window}", count)

    def _permutation(self, purpose: str, count: int) -> npt.NDArray[np.intp]:
        if self.seed is None:
            return np.arange(count)
        if self.source is None:
            return permutation(f"{ORDER}:{self.seed}:{self.epoch}:{purpose}", count)
        return permutation(f"{MIX_ORDER}:{self.seed}:{self.epoch}:{self.source}:{self.repeat}:{purpose}", count)


def order_name(*, is_mixed: bool, is_packed: bool = False) -> str:
    """What a record of such a reading has as its `order`."""
    return PACK_ORDER if is_packed else MIX_ORDER if is_mixed else ORDER


def permutation(label: str, count: int) -> npt.NDArray[np.intp]:
    """Sorts by the outputs of SplitMix64, no two of which are equal."""
    state = hashlib.sha256(label.encode()).digest()
    keys = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys += np.uint64(int.from_bytes(state[:8], "little"))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return np.argsort(keys)
