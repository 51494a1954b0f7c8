"""The members of tar and zip files."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import IO, Literal, cast

from veritok._formats import choosing, repositories, tars
from veritok._formats.base import Archive
from veritok._formats.compression import Compression, Meter, decompress, meter_for, unpack_limit
from veritok._formats.faults import FileFault
from veritok._formats.streams import BLOCK_BYTES, File, SeekableStream, blocks_of

MAX_PATH_CHARS = 2048

_OFFICE_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_DAMAGE = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LOOK_BYTES, _LOOK_FILES = 2**23, 10_000


def kind_of(start: bytes, compression: Compression) -> Literal["tar", "zip"] | None:
    """The kind of archive that a file is, by the start of what is inside its compression."""
    if start[257:].startswith((b"ustar\0", b"ustar  \0")):
        return "tar"
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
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
    patterns, is_code = archive.sniff_options.members, archive.sniff_options.format == "code"
    with closing(_entries(file, compression, archive, meter)) as entries:
        for path, _, open_ in entries:
            is_chosen = (
                repositories.is_source_file(path) if is_code and not patterns else choosing.is_chosen(path, patterns)
            )
            try:
                content = open_() if is_chosen else None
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


def _entries(
    file: File, compression: Compression, archive: Archive, meter: Meter | None
) -> Generator[tars.Entry, None, None]:
    is_guarded = archive.sniff_options.is_guarded
    if meter is None:  # for a first look, at a file whose size may not be known yet
        meter = meter_for(lambda: unpack_limit(file.tell())) if is_guarded else iter
    # Zeros may pad a compressed tar file: its own end shows that nothing is missing there.
    blocks = meter(decompress(blocks_of(file), compression, may_end_in_zeros=True, is_guarded=is_guarded))
    entries = _in_zip(file) if archive.kind == "zip" else tars.entries(blocks, is_guarded=is_guarded)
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


def _in_zip(file: File) -> Iterator[tars.Entry]:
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
