"""The members of tar and zip files, and which files of an archive or a folder are read."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import IO, Literal, cast

from veritok._formats.base import Archive
from veritok._formats.compression import Compression, Meter, decompress
from veritok._formats.faults import FileFault
from veritok._formats.streams import BLOCK_BYTES, File, SeekableStream, as_stream, blocks_of
from veritok._util.wording import plural
from veritok.configs.formats import FORMATS

MAX_PATH_CHARS = 2048

_FLAGS = re.ASCII | re.IGNORECASE
_SUFFIX = re.compile(r"\.([a-z0-9]+)(?:-p[0-9pr]+)?(?:\.(?:bz2|gz|xz|zstd?))?\Z", _FLAGS)
_CLUTTER = re.compile(
    r"(?:\A|/)(?:\.|~\$|(?:__MACOSX|__pycache__|@eaDir)/"
    r"|(?:Thumbs\.db|desktop\.ini|cache-[0-9a-f]{16}(?:_[0-9]+_of_[0-9]+)?\.arrow)\Z)",
    _FLAGS,
)
_ABOUT_THE_REST = re.compile(
    r"(?:\A|/)(?:(?:readme|licen[cs]e|copying|notice)\.(?:md|txt)|(?:dataset_(?:dict|infos?)|state)\.json)\Z", _FLAGS
)
_SPLIT = re.compile(r"(?:\A|[-/_.])(train|test|validation|valid|val|dev)(?=[-/_.])")
_SAVED_SPLIT = re.compile(r"(?:\A|/)([^/]+)/data-[0-9]+-of-[0-9]+\.arrow\Z")
_TABLES = {"arrow", "csv", "jsonl", "parquet"}
_ARCHIVE_SUFFIXES = ("tar", "tgz", "zip")
_DOCUMENT_SUFFIXES = {
    *("adoc", "markdown", "mdx", "org", "qmd", "rmd", "rst", "tex", "eml", "mbox", "mht", "mhtml"),
    *("doc", "docx", "epub", "odp", "ods", "odt", "pdf", "ppt", "pptx", "rtf", "xls", "xlsx"),
}
_OFFICE_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_DAMAGE = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800

_Opener = Callable[[], IO[bytes] | None]


def suffix_of(name: str) -> str:
    """A file's suffix in lower case, apart from that of its compression and a dump's page range."""
    return match[1].lower() if (match := _SUFFIX.search(name)) else ""


def formats_for(name: str) -> list[str]:
    """The formats that a file of this name may be in."""
    suffix = suffix_of(name)
    return [format_ for format_, entry in FORMATS.items() if suffix in entry.suffixes]


def is_clutter(path: str) -> bool:
    """Whether a file is hidden, or one that an operating system, an editor or `datasets` leaves behind."""
    return _CLUTTER.search(path) is not None


def is_chosen(path: str, patterns: tuple[str, ...] | None) -> bool:
    """Whether a member is read: if it matches the recipe's `members`, or without them, has the suffix of a format."""
    if patterns:
        return any(fnmatchcase(path, pattern) for pattern in patterns)
    return bool(formats_for(path)) or suffix_of(path) in _ARCHIVE_SUFFIXES


def is_about_the_rest(path: str, patterns: tuple[str, ...] | None) -> bool:
    """Whether a member is a README or the like. Beside data in another format, it isn't read."""
    return not patterns and _ABOUT_THE_REST.search(path) is not None


def split_of(path: str) -> str:
    """The split of a dataset that a table's path names, if it names one."""
    match = _TABLES.intersection(formats_for(path)) and (_SAVED_SPLIT.search(path) or _SPLIT.search(path))
    return match[1] if match else ""


def mixed_splits(splits: set[str]) -> str | None:
    """What to say of a folder or an archive that would put a dataset's test set into the corpus, if it would."""
    if "train" not in splits or not splits - {"", "train"}:
        return None
    return f'holds the splits {", ".join(sorted(splits - {""}))}: choose one, as with members = ["*train*"]'


def nothing_to_read(patterns: tuple[str, ...] | None) -> str:
    """What to say of an archive or a folder from which no file was chosen."""
    if patterns:
        return f"has no file that matches members = {list(patterns)}"
    return 'has no file with the suffix of a format: choose its files, as with members = ["*.rst"] and format = "text"'


def reader_of_both(one: str, other: str) -> str | None:
    """What to say of files in two formats, if the reader of one takes the other too."""
    wider = next((pair[0] for pair in (("json", "jsonl"), ("warc", "wet")) if set(pair) == {one, other}), None)
    return wider and f'format = "{wider}" reads both'


def describe_skipped(by_suffix: Mapping[str, int]) -> str:
    """What to say of the files of an archive or a folder that weren't chosen."""
    kinds = ", ".join(f".{suffix}" if suffix else "no suffix" for suffix in sorted(by_suffix)[:8])
    return (
        f"passed over {plural(sum(by_suffix.values()), 'file')} in no known format ({kinds}); members can choose them"
    )


def unread_documents(by_suffix: Mapping[str, int]) -> str | None:
    """What to say if some of those files are likely to hold text that the user wants."""
    if not (unread := sorted(_DOCUMENT_SUFFIXES & by_suffix.keys())):
        return None
    files, kinds = plural(sum(by_suffix[suffix] for suffix in unread), "document"), ", .".join(unread)
    return (
        f"holds {files} in no known format (.{kinds}): convert them, or say which files to read, "
        'as with members = ["*.md"]; format = "text" reads any plain text'
    )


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
    file: File, compression: Compression, archive: Archive, meter: Meter = iter
) -> Generator[tuple[str, File | None], None, None]:
    """The path of each file that isn't clutter, with its content if it is chosen. That lasts until the next.

    A zip file's members come sorted by path, and a tar file's as it has them. Nothing is written under those paths.
    """
    try:
        for path, open_ in _in_zip(file) if archive.kind == "zip" else _in_tar(file, compression, meter):
            path = re.sub(r"\A(?:\.?/)+", "", path)
            if is_clutter(path):
                continue
            if len(path) > MAX_PATH_CHARS:
                raise FileFault(f"has a member whose path is over the limit of {MAX_PATH_CHARS} characters")
            if is_chosen(path, archive.stated.members) and (content := open_()):
                blocks = _read(content, archive)
                with content, SeekableStream(meter(blocks) if archive.kind == "zip" else blocks) as member:
                    yield path, member
            else:
                yield path, None
    except _DAMAGE as error:
        raise _damaged(archive, error) from None


def _in_zip(file: File) -> Iterator[tuple[str, _Opener]]:
    with zipfile.ZipFile(cast(IO[bytes], file)) as opened:
        if _OFFICE_MEMBERS & set(opened.namelist()):
            raise FileFault("is a workbook or a word processor's document: save it as CSV or as plain text")
        for name, info in sorted(((_zip_name(info), info) for info in opened.infolist()), key=lambda pair: pair[0]):
            if info.flag_bits & _ENCRYPTED:
                raise FileFault("is a zip file with a password: unpack it, and give the folder")
            is_link = info.external_attr >> 28 == 0xA
            if not name.endswith("/"):
                yield name, (lambda: None) if is_link else partial(opened.open, info)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so. Windows's own tools have written backslashes."""
    stored = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")
    return stored.replace(b"\\", b"/").decode(errors="backslashreplace")


def _in_tar(file: File, compression: Compression, meter: Meter) -> Iterator[tuple[str, _Opener]]:
    stream = as_stream(meter(decompress(blocks_of(file), compression)))
    with tarfile.open(
        fileobj=stream, mode="r|", tarinfo=_StrictHeader, encoding="utf-8", errors="backslashreplace"
    ) as opened:
        while info := opened.next():
            opened.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if not info.isdir():
                is_plain = info.isreg() and not info.issparse()
                yield info.name, partial(opened.extractfile, info) if is_plain else lambda: None
        # Reading on to the end checks the compression's checksum, and finds an archive that was appended to this one.
        rest = iter(partial(opened.fileobj.read, BLOCK_BYTES), b"")
        if deque((block for block in rest if block.strip(b"\0")), maxlen=1):
            raise FileFault("goes on after the end of its tar archive: give each archive as a file of its own")


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the end of the archive, and says nothing."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_StrictHeader":
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None


def _read(content: IO[bytes], archive: Archive) -> Iterator[bytes]:
    try:
        yield from iter(partial(content.read, BLOCK_BYTES), b"")
    except _DAMAGE as error:
        raise _damaged(archive, error) from None


def _damaged(archive: Archive, error: Exception) -> FileFault:
    return FileFault(f"is a cut or corrupt {archive.kind} file ({error}): download or copy it again")
