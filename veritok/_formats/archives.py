"""The members of tar and zip files. A tar file is read with the checks that `tarfile` lacks."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import IO, Any, Literal, cast

from veritok._formats import choosing, repositories
from veritok._formats.base import Archive, Compression, File, SniffOptions
from veritok._formats.faults import FileFault, OverLimit
from veritok._formats.streams import (
    BLOCK_BYTES,
    LIMIT_VARIABLE,
    Meter,
    SeekableStream,
    as_stream,
    blocks_of,
    decompress,
    meter_for,
    unpack_limit,
)
from veritok.configs.formats import ALWAYS_CHOSEN, FORMATS

MAX_PATH_CHARS = 2048

_OFFICE_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_DAMAGE = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LOOK_BYTES, _LOOK_FILES = 2**23, 10_000

_Entry = tuple[str, int, Callable[[], IO[bytes] | None]]
"""A member's path and size, and a way to open it, which gives nothing for a link or the like."""

MAX_HEADERS = 16
"""Before one member. A writer needs up to four: for a long name, for a long link, and pax's two kinds."""

_MAX_GLOBAL_KEYS = 100  # each member gets a copy
_END_BYTES = 2 * tarfile.BLOCKSIZE
_RECORD_BYTES = (*(blocks * tarfile.BLOCKSIZE for blocks in (10, 20, 126)), *(2**power for power in range(9, 21)))
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"([0-9]{1,20}) [^=]+=")
_LONG_NUMBER = re.compile(rb"(?<![0-9])[0-9]{256}")


def kind_of(start: bytes, compression: Compression) -> Literal["tar", "zip"] | None:
    """The kind of archive that a file is, by the start of what is inside its compression."""
    if start[257:].startswith((b"ustar\0", b"ustar  \0")):
        return "tar"
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None
    if any(entry.is_binary and entry.fits(start) for entry in FORMATS.values()):  # its files are zip files
        return None
    if compression != "none":
        raise FileFault(f"is compressed twice: unpack the outer {compression} layer first")
    return "zip"


def members(
    file: File, compression: Compression, archive: Archive, meter: Meter | None = None
) -> Generator[tuple[str, File | None], None, None]:
    """The path of each file that isn't clutter, with its content if it is chosen. That lasts until the next.

    A zip file's members come sorted by path, and a tar file's as it has them. Nothing is written under those paths.
    """
    with closing(_entries(file, compression, archive, meter)) as entries:
        for path, _, open_ in entries:
            try:
                content = open_() if _is_chosen(path, archive.sniff_options) else None
            except _DAMAGE as error:
                raise _damaged(archive, error) from None
            if content:
                blocks = _read(content, archive)
                with content, SeekableStream(meter(blocks) if meter and archive.kind == "zip" else blocks) as member:
                    yield path, member
            else:
                yield path, None


def first_files(file: File, compression: Compression, archive: Archive) -> Iterator[tuple[str, int]]:
    """The members' paths and sizes. A tar file can only be listed by reading it, so not far into its data."""
    data_bytes = 0
    for number, (path, size, _) in enumerate(_entries(file, compression, archive, None)):
        yield path, size
        data_bytes += size if choosing.is_chosen(path, archive.sniff_options.members) else 0
        if archive.kind == "tar" and (data_bytes > _LOOK_BYTES or number > _LOOK_FILES):
            return


def _is_chosen(path: str, options: SniffOptions) -> bool:
    if options.format == "code" and not options.members:
        return repositories.is_source_file(path)
    if options.format and not options.members and (formats := choosing.formats_for(path)):
        return not {options.format, *ALWAYS_CHOSEN}.isdisjoint(formats)
    return choosing.is_chosen(path, options.members)


def _entries(
    file: File, compression: Compression, archive: Archive, meter: Meter | None
) -> Generator[_Entry, None, None]:
    is_guarded = archive.sniff_options.is_guarded
    if meter is None:  # for a first look, at a file whose size may not be known yet
        meter = meter_for(lambda: unpack_limit(file.tell())) if is_guarded else iter
    # Zeros may pad a compressed tar file: its own end shows that nothing is missing there.
    blocks = meter(decompress(blocks_of(file), compression, may_end_in_zeros=True, is_guarded=is_guarded))
    entries = _in_zip(file) if archive.kind == "zip" else _in_tar(blocks, is_guarded=is_guarded)
    try:
        for path, size, open_ in entries:
            path = re.sub(r"\A(?:\.?/)+", "", path)
            if is_guarded and "\0" in path:
                raise ValueError("a member's name holds null bytes")
            if choosing.is_clutter(path):
                continue
            if len(path) > MAX_PATH_CHARS:
                raise FileFault(f"has a member whose path is over the limit of {MAX_PATH_CHARS} characters")
            yield path, size, open_
    except _DAMAGE as error:
        raise _damaged(archive, error) from None


def _in_zip(file: File) -> Iterator[_Entry]:
    with zipfile.ZipFile(cast(IO[bytes], file)) as opened:
        if _OFFICE_MEMBERS & set(opened.namelist()):
            raise FileFault("is a workbook or a word processor's document: save it as CSV or as plain text")
        for name, info in sorted(((_zip_name(info), info) for info in opened.infolist()), key=lambda pair: pair[0]):
            if info.flag_bits & _ENCRYPTED:
                raise FileFault("is a zip file with a password: unpack it, and give the folder")
            is_link = info.external_attr >> 28 == 0xA
            if not name.endswith("/"):
                yield name, info.file_size, (lambda: None) if is_link else partial(opened.open, info)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so. Windows's own tools have written backslashes."""
    stored = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")
    return stored.replace(b"\\", b"/").decode(errors="backslashreplace")


def _read(content: IO[bytes], archive: Archive) -> Iterator[bytes]:
    try:
        yield from iter(partial(content.read, BLOCK_BYTES), b"")
    except _DAMAGE as error:
        raise _damaged(archive, error) from None


def _damaged(archive: Archive, error: Exception) -> FileFault:
    return FileFault(f"is a cut or corrupt {archive.kind} file ({error}): download or copy it again")


def _in_tar(blocks: Iterable[bytes], *, is_guarded: bool) -> Iterator[_Entry]:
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
