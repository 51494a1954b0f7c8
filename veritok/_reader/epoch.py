"""An epoch's sequences by their numbers, and which numbers fall to which share."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from veritok._reader.mix import BLOCK, Mix
from veritok._reader.stream import TokenStream
from veritok.errors import InputError
from veritok.storage.manifests.receipts import SequenceSpec

Array = npt.NDArray[np.int64]


class Epoch:
    """Every sequence of a reading, before they are shared out. Each is a piece of one stream."""

    def __init__(self, tokens: TokenStream | Mix, spec: SequenceSpec) -> None:
        self.mix = tokens if isinstance(tokens, Mix) else None
        self.streams = tokens.streams if isinstance(tokens, Mix) else [tokens]
        self.tokens = tokens.tokens if isinstance(tokens, Mix) else len(tokens)
        self.length, self.count = spec.length, self.tokens // spec.length
        self._seed, self._number = spec.seed, spec.epoch
        self._block: tuple[int, list[tuple[int, int]]] = (-1, [])
        self._horizon: tuple[int, list[int]] = (-1, [])

    def locate(self, number: int) -> tuple[int, int]:
        """Which stream a sequence is cut from, and its number among that stream's."""
        if not self.mix:
            return 0, number
        block, place = divmod(number, BLOCK)
        if self._block[0] != block:
            self._block = block, self.mix.block(block, self.count, self._seed, self._number)
        return self._block[1][place]

    def number_of(self, source: int, piece: int) -> int:
        """The inverse of `locate`."""
        if not (mix := self.mix):
            return piece
        first = BLOCK * (bisect_right(range(0, self.count, BLOCK), piece, key=lambda n: mix.counts(n)[source]) - 1)
        return next(number for number in range(first, first + BLOCK) if self.locate(number) == (source, piece))

    def taken(self, number: int, *, at_least: bool) -> list[int]:
        """A bound, from above or from below, on how many of the sequences before `number` each stream gives."""
        if not self.mix:
            return [number]
        return self.mix.counts(min(number + -number % BLOCK, self.count) if at_least else number - number % BLOCK)

    def read(self, number: int, horizon: int, firsts: list[int] | None = None) -> Array:
        """As `TokenStream.read`, with both places counted in sequences."""
        if self._horizon[0] != horizon:
            self._horizon = horizon, [count * self.length for count in self.taken(horizon, at_least=True)]
        source, piece = self.locate(number)
        start = piece * self.length
        return self.streams[source].read(start, start + self.length, self._horizon[1][source], firsts)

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
        size = count // (spec.world_size * spec.num_workers)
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
