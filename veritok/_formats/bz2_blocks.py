"""Reading a bz2 file from the middle, whether it is one stream or many.

A bz2 block decodes on its own. It starts with a 48-bit marker at any bit offset, and so does the end of a stream. A
block is read by finding its marker and the next, and wrapping the bits between them as a stream of one block.
"""

import bz2
import re
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import mibz2
import numpy as np

from veritok._formats.faults import ZEROS, FileFault, zeroed
from veritok._formats.segments import UnitBlock

_BLOCK = 0x314159265359
_END = 0x177245385090
_MARKER_BITS = 48
_CRC_BITS = 32

_MAX_BLOCK_BYTES = 2 * 2**20  # twice what an encoder makes of 900 kB of noise
_SCAN_BYTES = 2**17
# Of the block after its last, a unit needs only the start.
_OWN_PIECE_BYTES = 2**21
_LATER_PIECE_BYTES = 2**14

_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_PADDING = re.compile(rb"\0*")
_NEXT_STREAM = re.compile(rb"\0*BZh[1-9]")

Read = Callable[[int, int], bytes]
"""Returns a number of bytes (the second argument) from an offset (the first); fewer at the end of the file."""


class _Marker(NamedTuple):
    bit: int
    starts_block: bool


def _places() -> dict[bytes, list[tuple[int, int, int]]]:
    """For each pair of bytes that a marker can hold: which marker, at what shift, and how many bytes into it."""
    places = defaultdict(list)
    for magic, shift, place in product((_BLOCK, _END), range(8), range(1, 5)):
        places[(magic << 8 - shift).to_bytes(7)[place : place + 2]].append((magic, shift, place))
    return places


_PLACES = _places()
_IS_IN_A_MARKER = np.isin(np.arange(2**16), np.frombuffer(b"".join(_PLACES), "<u2"))


def read_blocks(read: Read, size: int, start: int, stop: int, *, is_guarded: bool = False) -> Iterator[UnitBlock]:
    """Decode from the first block that starts at or after byte `start`. Those that start before `stop` are own."""
    markers = _Markers(read, size, start)
    is_first = start > 0
    while marker := markers.at(0):
        is_own = marker.bit // 8 < stop
        try:
            if marker.starts_block:
                pieces, spanned = _open_block(read, markers, _OWN_PIECE_BYTES if is_own else _LATER_PIECE_BYTES)
            else:
                _check_gap(read, markers, is_guarded)
                pieces, spanned = iter(()), 1
        except FileFault:
            if not (is_first and _is_inside_block(read, size, marker)):
                raise
            pieces, spanned = iter(()), 1
        yield from (UnitBlock(data, is_own) for data in pieces)
        markers.drop(spanned)
        is_first = False


def next_marker(read: Read, size: int, start: int) -> int:
    """The byte in which the first block or end of a stream starts, from `start` on; or else the file's size."""
    return marker.bit // 8 if (marker := _Markers(read, size, start).at(0)) else size


class _Markers:
    """The markers from an offset on, found as they are asked for."""

    def __init__(self, read: Read, size: int, start: int) -> None:
        self._read, self.size, self._scanned = read, size, start
        self._found: deque[_Marker] = deque()

    def at(self, index: int) -> _Marker | None:
        give_up = self._scanned + _MAX_BLOCK_BYTES
        while len(self._found) <= index and self._scanned < self.size:
            if self._scanned > give_up:
                raise _corrupt(give_up - _MAX_BLOCK_BYTES)
            self._found += _scan(self._read(self._scanned, _SCAN_BYTES + 6), self._scanned)
            self._scanned += _SCAN_BYTES
        return self._found[index] if index < len(self._found) else None

    def drop(self, count: int) -> None:
        for _ in range(count):
            self._found.popleft()


def _scan(data: bytes, offset: int) -> list[_Marker]:
    """At any shift a marker fills five whole bytes, so two of them start at a multiple of four. Only those are read."""
    pairs = np.frombuffer(data, "<u2", len(data) // 2)[::2]
    found = []
    for index in np.flatnonzero(_IS_IN_A_MARKER.take(pairs)).tolist():
        for magic, shift, place in _PLACES[data[4 * index : 4 * index + 2]]:
            at = 4 * index - place
            window = int.from_bytes(data[at : at + 7].ljust(7, b"\0"))
            if 0 <= at < _SCAN_BYTES and window >> 8 - shift & (1 << _MARKER_BITS) - 1 == magic:
                found.append(_Marker((offset + at) * 8 + shift, magic == _BLOCK))
    return sorted(found)


def _open_block(read: Read, markers: _Markers, piece_bytes: int) -> tuple[Iterator[bytes], int]:
    """Start decoding the block at the first marker. Also returns how many markers lie in it, its own included."""
    first = markers.at(0)
    assert first is not None
    # Compressed data spells a marker by chance in about one English dump in a thousand: hence the second try.
    for spanned in 1, 2:
        following = markers.at(spanned)
        if following is None:
            raise _cut_short(markers.size) if spanned == 1 else _corrupt(first.bit // 8)
        stream = _as_stream(read, first.bit, following.bit)
        if text := _decode_quickly(stream):
            return (text[start : start + piece_bytes] for start in range(0, len(text), piece_bytes)), spanned
        decoder = bz2.BZ2Decompressor()
        try:
            piece = decoder.decompress(stream, piece_bytes)
        except OSError:
            continue
        if piece:
            return _drain(decoder, piece, piece_bytes, first.bit // 8), spanned
    raise _corrupt(first.bit // 8)


def _decode_quickly(stream: bytes) -> bytes | None:
    """`mibz2` is many times faster than libbzip2, and young. So its text must have the CRC that is computed here."""
    try:
        text: bytes = mibz2.decompress(stream, threads=1)
    except mibz2.DecodeError:
        return None
    # bz2's CRC is zlib's with the bits of every byte, and of the result, in the other order.
    crc = zlib.crc32(text.translate(_BITS_REVERSED)).to_bytes(4, "little").translate(_BITS_REVERSED)
    return text if crc == stream[10:14] else None


def _drain(decoder: bz2.BZ2Decompressor, piece: bytes, piece_bytes: int, offset: int) -> Iterator[bytes]:
    yield piece
    try:
        while not decoder.eof and not decoder.needs_input:
            yield decoder.decompress(b"", piece_bytes)
    except OSError:
        raise _corrupt(offset) from None
    if not decoder.eof or decoder.unused_data:
        raise _corrupt(offset)


def _as_stream(read: Read, start_bit: int, stop_bit: int) -> bytes:
    (start, shift), (whole, rest) = divmod(start_bit, 8), divmod(stop_bit - start_bit, 8)
    data = np.frombuffer(read(start, -(-stop_bit // 8) - start).ljust(whole + 2, b"\0"), np.uint8)
    block = (data[:-1] << shift | data[1:] >> 8 - shift).tobytes()
    crc = int.from_bytes(block[6:10])  # a lone block's is also its stream's
    end = (block[whole] >> 8 - rest << _MARKER_BITS | _END) << _CRC_BITS | crc
    return b"BZh9" + block[:whole] + (end << -rest % 8).to_bytes(10 + bool(rest))


def _check_gap(read: Read, markers: _Markers, is_guarded: bool) -> None:
    """Between the end of a stream and the next marker there may be a header and nothing else, or a block was lost."""
    end, following = markers.at(0), markers.at(1)
    assert end is not None
    start = -(-(end.bit + _MARKER_BITS + _CRC_BITS) // 8)
    stop = following.bit // 8 if following else markers.size
    expected = _NEXT_STREAM if following else _PADDING
    if start > stop or not expected.fullmatch(gap := read(start, stop - start)):
        raise _corrupt(start) if following else _cut_short(markers.size)
    if is_guarded and gap.startswith(ZEROS):
        raise zeroed(f"from byte {start:,} on")


def _is_inside_block(read: Read, size: int, marker: _Marker) -> bool:
    """Whether a marker is only a chance pattern in the block that starts at the marker before it."""
    earlier = _Markers(read, size, max(marker.bit // 8 - _MAX_BLOCK_BYTES, 0))
    while earlier.at(1) and marker not in (earlier.at(0), earlier.at(1)):
        earlier.drop(1)
    before = earlier.at(0)
    if before is None or before == marker or not before.starts_block:
        return False
    return _open_block(read, earlier, _LATER_PIECE_BYTES)[1] == 2


def _corrupt(offset: int) -> FileFault:
    return FileFault(f"is corrupt: the bz2 data near byte {offset:,} doesn't decode; download or copy it again")


def _cut_short(size: int) -> FileFault:
    return FileFault(f"is cut short: its bz2 data ends midway, at byte {size:,}; download or copy it again")
