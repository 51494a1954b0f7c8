"""A file's bytes as a stream of blocks: read, decompressed, held to a limit, and made a file again."""

import bz2
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any

import zstandard
from pydantic import TypeAdapter, ValidationError

from veritok._formats.base import Compression, File
from veritok._formats.faults import ZEROS, FileFault, OverLimit, zeroed
from veritok._util.models import ByteSize
from veritok._util.ranged import RangedFile
from veritok.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK_BYTES = 2**16
"""Files are read in these steps. A trial's prefix is a multiple of it, however a network cut the file up."""

_MEMORY_BYTES = 2**24

Meter = Callable[[Iterable[bytes]], Iterator[bytes]]
"""Passes blocks on, and raises once too many bytes have gone through it."""

MIN_UNPACKED_BYTES = 2**30
MAX_RATIO = 250
LIMIT_VARIABLE = "VERITOK_MAX_UNPACKED"

# Input is fed in sips and bz2's output is capped, so that a small file can't expand to fill the memory at once.
_SIP_BYTES = 4096
_OUTPUT_BYTES = 2**18

_DECODERS: dict[Compression, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "gzip": lambda: zlib.decompressobj(wbits=31),
    "xz": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
    "zstd": lambda: zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj(),
}


def blocks_of(file: File, start: int = 0) -> Iterator[bytes]:
    """A file's bytes, read as they are consumed. Others may use the file in between."""
    while True:
        file.seek(start)
        if not (block := file.read(BLOCK_BYTES)):
            return
        start += len(block)
        yield block


def as_stream(blocks: Iterable[bytes]) -> io.BufferedReader:
    """Blocks as a file that is read once from its start, for a library that wants one."""
    return io.BufferedReader(_BlockStream(blocks), BLOCK_BYTES)


class _BlockStream(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._held = self._held or memoryview(next(self._blocks, b""))
        view = memoryview(buffer).cast("B")
        size = min(len(view), len(self._held))
        view[:size], self._held = self._held[:size], self._held[size:]
        return size


class SeekableStream(RangedFile):
    """Blocks as a file that can seek. It takes no more of them than it needs, and keeps them in a temporary file."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        super().__init__(BLOCK_BYTES)
        self._blocks = filter(None, blocks)
        self._kept = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (closed with this file)
        self.taken = 0
        """How many bytes it has taken so far."""

    def size(self) -> int:
        self._take(2**63)
        return self.taken

    def known_size(self) -> int:
        return self.taken

    def fetch(self, start: int, stop: int) -> bytes:
        self._take(stop)
        self._kept.seek(start)
        return self._kept.read(stop - start)

    def close(self) -> None:
        self._kept.close()
        super().close()

    def _take(self, size: int) -> None:
        self._kept.seek(self.taken)
        while self.taken < size and (block := next(self._blocks, None)):
            self.taken += self._kept.write(block)


def detect(head: bytes) -> Compression:
    """The compression of a file that starts with these ten bytes."""
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bz2"
    if head.startswith(b"\x1f\x8b"):
        return "gzip"
    if head.startswith(b"\xfd7zXZ\x00"):
        return "xz"
    if head.startswith(b"\x28\xb5\x2f\xfd") or head[1:4] == b"\x2a\x4d\x18":  # the latter: a skippable frame
        return "zstd"
    return "none"


def decompress(
    blocks: Iterable[bytes], compression: Compression, *, is_guarded: bool = False, may_end_in_zeros: bool = False
) -> Iterator[bytes]:
    """Decode a file of one or more streams, taking input only as output is asked for.

    The libraries' own file classes won't do: they pass over a damaged later stream, or a cut zstd frame, in silence.
    """
    if compression == "none":
        yield from blocks
        return
    decoder, position, zeros = None, 0, 0
    for block in blocks:
        for start in range(0, len(block), _SIP_BYTES):
            sip = block[start : start + _SIP_BYTES]
            position += len(sip)
            while sip:
                if not decoder:  # a few zeros may pad the space between streams, but more may once have been one
                    zeros += len(sip) - len(sip := sip.lstrip(b"\0"))
                    if is_guarded and zeros >= len(ZEROS) and (sip or not may_end_in_zeros):
                        raise zeroed(f"from byte {position - len(sip) - zeros:,} on")
                    if not sip:
                        break
                    decoder, zeros = _DECODERS[compression](), 0
                yield from _feed(decoder, sip, compression)
                sip, decoder = (decoder.unused_data, None) if decoder.eof else (b"", decoder)
    if decoder:
        raise FileFault(f"is cut short: its {compression} data ends midway; download or copy it again")


def _feed(decoder: Any, data: bytes, compression: Compression) -> Iterator[bytes]:
    try:
        if compression == "bz2":
            yield decoder.decompress(data, _OUTPUT_BYTES)
            while not decoder.eof and not decoder.needs_input:
                yield decoder.decompress(b"", _OUTPUT_BYTES)
        else:
            yield decoder.decompress(data)
    except (OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError):
        raise FileFault(f"is corrupt: its {compression} data doesn't decode; download or copy it again") from None


def unpack_limit(size: int) -> int:
    """How far a file of this size may unpack. Text shrinks about 5 times, and a wiki's history 30 to 100 times."""
    return max(MIN_UNPACKED_BYTES, MAX_RATIO * size, _parse_size(os.environ.get(LIMIT_VARIABLE) or "1"))


@cache
def _parse_size(text: str) -> int:
    try:
        size: int = TypeAdapter(ByteSize).validate_python(text)
    except ValidationError:
        raise InputError(f'{LIMIT_VARIABLE} must be a size such as "20GiB", not {text[:40]!r}') from None
    return size


def over_limit() -> OverLimit:
    """The fault of a file that unpacks too far."""
    return OverLimit(
        f"unpacks to more than the limit of {MIN_UNPACKED_BYTES >> 30} GiB or {MAX_RATIO} times its size: "
        f"if you trust it, set {LIMIT_VARIABLE} to a larger size, such as 100GiB"
    )


def meter_for(limit: Callable[[], int]) -> Meter:
    """One budget for all the streams that are given to it. The limit is asked for anew, as a download's size grows."""
    total = 0

    def meter(blocks: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal total
        for block in blocks:
            if (total := total + len(block)) > limit():
                raise over_limit()
            yield block

    return meter


def meter_of(file: File) -> Meter:
    """One budget for all that is unpacked from a file, by as much of its size as is known at the time."""
    known_size = file.known_size if isinstance(file, RangedFile) else file.tell
    return meter_for(lambda: unpack_limit(known_size()))


def peek(blocks: Iterable[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """The start of a stream, and the whole stream still to read."""
    rest, head = iter(blocks), b""
    while not enough(head) and (block := next(rest, None)) is not None:
        head += block
    return head, chain([head], rest)
