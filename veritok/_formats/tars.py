"""Tar files, read with the checks that `tarfile` lacks."""

import re
import tarfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

from veritok._formats.compression import LIMIT_VARIABLE, unpack_limit
from veritok._formats.faults import FileFault, OverLimit
from veritok._formats.streams import BLOCK_BYTES, as_stream

Entry = tuple[str, int, Callable[[], IO[bytes] | None]]
"""A member's path and size, and a way to open it, which gives nothing for a link or the like."""

MAX_HEADERS = 16
"""Before one member. A writer needs up to four: for a long name, for a long link, and pax's two kinds."""

_MAX_GLOBAL_KEYS = 100  # each member gets a copy
_END_BYTES = 2 * tarfile.BLOCKSIZE
_RECORD_BYTES = (*(blocks * tarfile.BLOCKSIZE for blocks in (10, 20, 126)), *(2**power for power in range(9, 21)))
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"([0-9]{1,20}) [^=]+=")
_LONG_NUMBER = re.compile(rb"(?<![0-9])[0-9]{256}")


def entries(blocks: Iterable[bytes], *, is_guarded: bool) -> Iterator[Entry]:
    """Each can be opened until the next is asked for."""
    with tarfile.open(
        fileobj=as_stream(blocks), mode="r|", tarinfo=_StrictHeader, encoding="utf-8", errors="backslashreplace"
    ) as opened:
        while info := opened.next():
            opened.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if not info.isdir():
                is_plain = info.isreg() and not info.issparse()
                yield info.name, info.size, partial(opened.extractfile, info) if is_plain else lambda: None
        # Reading on to the end checks the compression's checksum, and finds an archive that was appended to this one.
        if any(block.strip(b"\0") for block in iter(partial(opened.fileobj.read, BLOCK_BYTES), b"")):
            raise FileFault(
                f"goes on after the end of its tar archive at byte {opened.offset:,}: "
                "it is damaged there, or is several archives, each of which must be a file of its own"
            )
        if is_guarded and not _is_padding(opened.offset, opened.fileobj.tell()):
            raise FileFault(
                f"is damaged: from byte {opened.offset:,} on it has more null bytes than pad a tar file; "
                "download or copy it again"
            )


def _is_padding(start: int, size: int) -> bool:
    """A writer ends the archive with two empty blocks, and fills up its last record, which is mostly 10 KiB long."""
    record = max((each for each in _RECORD_BYTES if size % each == 0), default=tarfile.BLOCKSIZE)
    return size - start < _END_BYTES + record


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the end of the archive, and says nothing."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> "_StrictHeader":
        stream = archive.fileobj  # this is called again for the header after a long name or a pax header
        archive.fileobj = stream if isinstance(stream, _Headers) else _Headers(stream)
        try:
            archive.fileobj.start_another()
            if len(archive.pax_headers) > _MAX_GLOBAL_KEYS:
                raise OverLimit(f"has global pax headers with more than the limit of {_MAX_GLOBAL_KEYS} keys")
            return super().fromtarfile(archive)
        except (tarfile.HeaderError, IndexError) as error:  # the latter: a sparse file's map is cut short
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None
        finally:
            archive.fileobj = stream


class _Headers:
    """The stream while one member's headers are read, which `tarfile` holds in memory whatever their size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._start = stream, stream.tell()
        self._limit = unpack_limit(0) >> 10
        self._count, self._header = 0, b""

    def start_another(self) -> None:
        self._count, self._header = self._count + 1, b""
        if self._count > MAX_HEADERS:
            raise OverLimit(f"has a member at byte {self._start:,} with more than the limit of {MAX_HEADERS} headers")

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._start + self._limit - self.tell():
            raise OverLimit(
                f"has a member at byte {self._start:,} whose headers are over the limit of {self._limit >> 20} MiB: "
                f"pack it again, or if you trust it, set {LIMIT_VARIABLE} to a thousand times their size"
            )
        data = self._stream.read(size)
        if self._header[156:157] in _PAX_TYPES:
            _check_pax(data)
        self._header = self._header or data
        return data


def _check_pax(data: bytes) -> None:
    """Many releases of Python take quadratic time or memory for records that overlap, and for long runs of digits."""
    at = 0
    while record := _PAX_RECORD.match(data, at):
        at += int(record[1])
        if at <= record.end() or data[at - 1 : at] != b"\n":
            raise tarfile.ReadError("a pax record doesn't have the length that it gives")
    if data[at:].strip(b"\0") or _LONG_NUMBER.search(data):
        raise tarfile.ReadError("a pax header holds something other than records, or a number of over 255 digits")
