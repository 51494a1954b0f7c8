"""An epoch's sequences by their numbers: which source of a mix each comes from, and which fall to which share.

Only integer arithmetic decides either.
"""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from veritok._reader.order import MIX_ORDER, permutation
from veritok._reader.shards import Rows
from veritok._reader.stream import TokenStream
from veritok._util.arguments import whole_number
from veritok.errors import InputError
from veritok.storage.manifests.receipts import SequenceSpec

log = logging.getLogger(__name__)

Array = npt.NDArray[np.int64]

BLOCK = 64
"""So many sequences at a time are in the mix's shares. They are shuffled, or ranks could read a source in step."""
IGNORED = -100
"""The label for which PyTorch computes no loss."""
ROUND = 4096
"""An export takes so many tokens at a time from the sources in turn."""


class Packed(NamedTuple):
    """A sequence with its document boundaries."""

    input_ids: Array
    position_ids: Array
    """Counts up from 0 at the start of the sequence, and again at the start of each document in it."""


def checked_weights(mix: Mapping[str, Any]) -> dict[str, int | float]:
    """A caller's mix as plain numbers, in the order of the names."""
    if not isinstance(mix, Mapping) or not mix or not all(isinstance(name, str) for name in mix):
        raise InputError(
            f'mix gives the names of sources with their weights, like {{"wiki": 3, "web": 1}}, not {mix!r}'
        )
    for name, weight in mix.items():
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 < float(weight) < 2**53:
            raise InputError(
                f"the weight of {name} must be a number above 0, not {weight!r}; to read none of it, leave it out"
            )
    return {name: int(mix[name]) if int(mix[name]) == mix[name] else float(mix[name]) for name in sorted(mix)}


def checked_tokens(tokens: Any, mix: object) -> int | None:
    """A caller's length of an epoch, which may be written as 2e9."""
    if tokens is None:
        return None
    if mix is None:
        raise InputError("tokens is the length of an epoch of a mix: give a mix too, or leave it out")
    return whole_number("tokens", int(tokens) if isinstance(tokens, float) and tokens.is_integer() else tokens, 1)


def shares_of(weights: Mapping[str, float]) -> dict[str, Fraction]:
    """A weight counts as the decimal that it is written as, so 0.3 and 0.1 are 3 and 1."""
    exact = {name: Fraction(str(weights[name])) for name in sorted(weights)}
    total = sum(exact.values())
    return {name: weight / total for name, weight in exact.items()}


class Mix:
    """The streams of some sources, in the order of their names, and how much of each an epoch of `tokens` takes."""

    def __init__(self, streams: dict[str, TokenStream], shares: dict[str, Fraction], tokens: int | None) -> None:
        self.names, self.streams = list(streams), list(streams.values())
        self.tokens = tokens or sum(map(len, self.streams))
        scale = math.lcm(*(share.denominator for share in shares.values()))
        self._weights = [int(shares[name] * scale) for name in self.names]

    def counts(self, total: int) -> list[int]:
        """How many of the first `total` are from each source. No count falls as `total` grows."""
        counts, rest = [], sum(self._weights)
        for weight in self._weights:
            counts.append((2 * total * weight + rest) // (2 * rest))
            total, rest = total - counts[-1], rest - weight
        return counts

    def block(self, number: int, total: int, seed: int | None, epoch: int) -> list[tuple[int, int]]:
        """For each sequence of a block, in an epoch of `total`: its source, and its number in that source's stream."""
        taken, after = self.counts(number * BLOCK), self.counts(min((number + 1) * BLOCK, total))
        sources = [source for source, span in enumerate(zip(taken, after, strict=True)) for _ in range(*span)]
        places = []
        for index in permutation(f"{MIX_ORDER}:{seed}:{epoch}:block:{number}", len(sources)).tolist():
            source = sources[index]
            places.append((source, taken[source]))
            taken[source] += 1
        return places

    def repeats(self, length: int = 1) -> dict[str, float]:
        """How many times an epoch of sequences of this length reads each source."""
        counts = self.counts(self.tokens // length)
        return {
            name: n * length / len(stream) for name, n, stream in zip(self.names, counts, self.streams, strict=True)
        }

    def warn_of_repeats(self, split: str, length: int = 1) -> None:
        often = [f"{name} {times:,.2f} times" for name, times in self.repeats(length).items() if round(times, 2) > 1]
        if often:
            log.warning("an epoch of this mix of the %s split reads %s", split, ", ".join(often))

    def documents(self) -> Iterator[Rows]:
        """An epoch in whole documents, so each source may pass its share by less than one of them."""
        marks = map(self.counts, (min(mark, self.tokens) for mark in range(0, self.tokens + ROUND, ROUND)))
        horizons = self.counts(self.tokens)
        try:
            for starts, stops in pairwise(marks):
                for stream, start, stop, horizon in zip(self.streams, starts, stops, horizons, strict=True):
                    yield from stream.documents(start, stop, horizon)
        finally:
            for stream in self.streams:
                stream.close()


class Epoch:
    """Every sequence of a reading, before they are shared out. Each is a piece of one stream."""

    def __init__(self, tokens: TokenStream | Mix, spec: SequenceSpec) -> None:
        self._turns = tokens if isinstance(tokens, Mix) else None
        self.mix = self._turns if spec.mix else None
        """The caller's. Without one, conversations and plain text still take turns."""
        self.streams = tokens.streams if isinstance(tokens, Mix) else [tokens]
        self.tokens = tokens.tokens if isinstance(tokens, Mix) else len(tokens)
        self.length, self.count = spec.length, self.tokens // spec.length
        self._seed, self._number, self._is_packed = spec.seed, spec.epoch, spec.pack
        self._block: tuple[int, list[tuple[int, int]]] = (-1, [])
        self._horizon: tuple[int, list[int]] = (-1, [])

    def locate(self, number: int) -> tuple[int, int]:
        """Which stream a sequence is cut from, and its number among that stream's."""
        if not self._turns:
            return 0, number
        block, place = divmod(number, BLOCK)
        if self._block[0] != block:
            self._block = block, self._turns.block(block, self.count, self._seed, self._number)
        return self._block[1][place]

    def number_of(self, source: int, piece: int) -> int:
        """The inverse of `locate`."""
        if not (mix := self._turns):
            return piece
        first = BLOCK * (bisect_right(range(0, self.count, BLOCK), piece, key=lambda n: mix.counts(n)[source]) - 1)
        return next(number for number in range(first, first + BLOCK) if self.locate(number) == (source, piece))

    def taken(self, number: int, *, at_least: bool) -> list[int]:
        """A bound, from above or from below, on how many of the sequences before `number` each stream gives."""
        if not self._turns:
            return [number]
        return self._turns.counts(min(number + -number % BLOCK, self.count) if at_least else number - number % BLOCK)

    def read(self, number: int, horizon: int, firsts: list[int] | None = None) -> Array:
        """As `TokenStream.read`, with both places counted in sequences."""
        if self._horizon[0] != horizon:
            self._horizon = horizon, [count * self.length for count in self.taken(horizon, at_least=True)]
        source, piece = self.locate(number)
        start = piece * self.length
        return self.streams[source].read(start, start + self.length, self._horizon[1][source], firsts)

    def item(self, number: int, horizon: int, boundaries: bool = False) -> Array | Packed | dict[str, Array]:
        """A sequence as a loop is given it."""
        if not (boundaries or self._is_packed):
            return self.read(number, horizon)
        firsts = [0]
        ids = self.read(number, horizon, firsts)
        bounds = np.array([*firsts, len(ids)])
        starts = bounds[:-1]
        positions = np.arange(len(ids)) - starts.repeat(bounds[1:] - starts)
        if not self._is_packed:
            return Packed(ids, positions)
        labels = ids.copy()
        labels[ids < 0] = IGNORED  # as `PackedStream` marks a token outside the mask
        labels[starts] = IGNORED  # these would be predicted from another document
        return {"input_ids": np.maximum(ids, ~ids), "labels": labels, "position_ids": positions}

    def close(self) -> None:
        for stream in self.streams:
            stream.close()

    def share(self, spec: SequenceSpec, share: int, start: int, stop: int | None = None) -> list[range]:
        """The numbers that a share reads from one position up to another, or to its end.

        Shares are consecutive and of equal size. When the number of ranks changes, all that is unread, with the
        remainder that fell to no share, is closed up in order and divided in the same way.
        """
        count, steps, position = self.count, [], 0
        for division in spec.earlier:
            size, read = count // division.shares, division.position - position
            if not 0 <= read <= size:
                raise InputError(f"the run can't have been at position {division.position:,} when its ranks changed")
            steps.append((division.shares, size - read, read))
            count, position = count - division.shares * read, division.position
        size = count // spec.shares
        end = position + size
        stop = end if stop is None else stop
        if not position <= start <= stop <= end:
            name, value = ("start", start) if stop == end else ("position", stop)
            raise InputError(
                f"{name} is {value:,}, but a share has only {size:,} sequences an epoch"
                + (f", from position {position:,} on" if position else "")
            )
        numbers = [range(share * size + start - position, share * size + stop - position)]
        for step in reversed(steps):
            numbers = [opened for closed in numbers for opened in _opened(closed, *step)]
        return [one for one in numbers if one]


def _opened(closed: range, shares: int, unread: int, read: int) -> Iterator[range]:
    """Undo one closing up: each of the `shares` had `read` numbers, and then `unread` ones."""
    start = closed.start
    while start < closed.stop:
        share = min(start // unread, shares - 1) if unread else shares - 1
        stop = closed.stop if share == shares - 1 else min(closed.stop, (share + 1) * unread)
        yield range(start + (share + 1) * read, stop + (share + 1) * read)
        start = stop
