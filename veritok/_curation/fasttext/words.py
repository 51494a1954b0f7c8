"""Words as places in some bytes, so that all of them can be hashed and compared at once."""

from collections.abc import Iterator
from mmap import mmap
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Bytes = bytes | mmap
Integers = NDArray[np.signedinteger[Any]]
Hashes = NDArray[np.uint32]

_FNV_START, _FNV_PRIME = 2166136261, 16777619
_FEW_WORDS = 48
_LONG_WORD = 48
_WINDOW_BYTES = 2**15
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)


class Words(NamedTuple):
    """At least seven bytes follow the last of them."""

    data: Bytes
    starts: Integers
    lengths: Integers

    @classmethod
    def split(cls, text: bytes) -> Self:
        """The words that `bytes.split` gives."""
        data = np.frombuffer(padded := b" %b        " % text, np.uint8)
        is_space = (data == 32) | (data - np.uint8(9) < 5)
        edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
        return cls(padded, edges[::2], edges[1::2] - edges[::2])

    @classmethod
    def bracketed(cls, words: list[bytes]) -> Self:
        """These words, each between `<` and `>`."""
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        return cls(b"<%b>       " % b"><".join(words), np.cumsum(lengths + 2) - lengths - 1, lengths)

    def word(self, number: int) -> bytes:
        return self.data[self.starts[number] : self.starts[number] + self.lengths[number]]

    def hashes(self) -> Hashes:
        """FNV-1a over signed bytes, as the library has it. All words take a step together, until few are left."""
        order = np.argsort(-self.lengths.clip(max=2**15 - 1).astype(np.int16), kind="stable")
        data, places, lengths = np.frombuffer(self.data, np.int8), self.starts[order], self.lengths[order]
        hashes = np.full(len(order), _FNV_START, np.uint32)
        steps = min(int(lengths[_FEW_WORDS]), 2**15 - 2) if len(order) > _FEW_WORDS else 0
        for step, left in enumerate(np.searchsorted(-lengths, -np.arange(steps)).tolist()):
            hashes[:left] ^= data[step:].take(places[:left]).astype(np.uint32)
            hashes[:left] *= np.uint32(_FNV_PRIME)
        for word in np.flatnonzero(lengths > steps).tolist():
            value = int(hashes[word])
            for byte in data[places[word] + steps : places[word] + lengths[word]].data:
                value = (value ^ byte) * _FNV_PRIME & 0xFFFFFFFF
            hashes[word] = value
        hashes[order] = hashes.copy()
        return hashes

    def equal(self, own: Integers, other: "Words", theirs: Integers) -> NDArray[np.bool_]:
        """Whether each of some of these words is the same as one of the other's. Eight bytes are compared at a time."""
        lengths, starts, other_starts = self.lengths.take(own), self.starts.take(own), other.starts.take(theirs)
        same: NDArray[np.bool_] = lengths == other.lengths.take(theirs)
        left = np.flatnonzero(same)
        for at in range(0, _LONG_WORD, 8):
            bits = _eights(self.data)[starts[left] + at] ^ _eights(other.data)[other_starts[left] + at]
            same[left[bits & _MASKS.take((rest := lengths[left] - at), mode="clip") != 0]] = False
            left = left[rest > 8]
        for pair in left.tolist():
            same[pair] = self.word(own[pair]) == other.word(theirs[pair])
        return same

    def char_ngrams(self, sizes: range) -> Iterator[tuple[Hashes, Integers]]:
        """The hash of each n-gram of `bracketed` words, and which word it is of."""
        bounds = np.append(self.starts - 1, end := int(self.starts[-1] + self.lengths[-1]) + 1)
        for first in range(0, end, _WINDOW_BYTES):
            window = self.data[first : min(first + _WINDOW_BYTES + 4 * sizes.stop, end)]
            data = np.frombuffer(window + bytes(4), np.int8)
            starts = np.flatnonzero(data[: len(window)] >= -64)  # of the characters
            widths, own = np.diff(starts, append=len(window)), int(np.searchsorted(starts, _WINDOW_BYTES))
            owners = np.repeat(np.arange(len(bounds) - 1), np.diff(np.searchsorted(starts + first, bounds)))
            steps = [_step(data[at:].take(starts), widths > at) for at in range(widths.max(initial=0))]
            hashes, is_whole = np.zeros((own, len(sizes)), np.uint32), np.zeros((own, len(sizes)), np.bool_)
            run = np.full(own, _FNV_START, np.uint32)
            for size in range(1, min(sizes.stop, len(starts) + 1)):
                run = run[: len(starts) - size + 1]
                last = slice(size - 1, size - 1 + len(run))
                for byte, factor in steps:
                    run ^= byte[last]
                    run *= factor[last]
                if size in sizes:
                    hashes[: len(run), size - sizes.start] = run
                    is_whole[: len(run), size - sizes.start] = owners[: len(run)] == owners[last]
            if 1 in sizes:  # a bracket alone doesn't count
                at = starts[:own] + first
                is_whole[:, 0] &= (at != bounds[owners[:own]]) & (at != bounds[owners[:own] + 1] - 1)
            chosen = np.flatnonzero(is_whole)
            yield hashes.take(chosen), owners.take(chosen // len(sizes))


def _step(signed: NDArray[np.int8], is_there: NDArray[np.bool_]) -> tuple[Hashes, Hashes]:
    """What FNV mixes in and multiplies by. Where a character has no such byte, these are 0 and 1."""
    return (signed * is_there).astype(np.uint32), is_there * np.uint32(_FNV_PRIME - 1) + np.uint32(1)


def _eights(data: Bytes) -> NDArray[np.uint64]:
    """The eight bytes from each place on."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
