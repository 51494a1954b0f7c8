"""Telling what a source file is, and turning its bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import tee

from veritok._formats import archives, choosing, repositories
from veritok._formats.base import Archive, Compression, File, FileSlice, FileType, SniffOptions
from veritok._formats.faults import FileFault, empty, inside
from veritok._formats.segments import UnitBlock, without_zeros
from veritok._formats.streams import blocks_of, decompress, detect, peek
from veritok._util.text import encoding_of
from veritok.configs.editions import BROWSER_PAGES
from veritok.configs.formats import FORMATS, HTML_START
from veritok.configs.recipe import canonical_encoding
from veritok.storage.manifests import Unit

WHOLE_FILE = Unit(start=0, stop=2**53 - 1)

_HEAD_BYTES = 4096
_LINE_BYTES = 2**20

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_DECLARED_ENCODING = re.compile(rb"<\?xml [^>]*encoding=[\"']([A-Za-z0-9_.-]+)")
_META_CHARSET = re.compile(rb"<meta\s[^>]*?charset\s*=\s*[\"']?([A-Za-z0-9_.-]+)", re.IGNORECASE)
_DUMP_INDEX = re.compile(rb"([0-9]{3,}):[0-9]+:[^\n]+\n\1:[0-9]+:")
_CRAWL_LISTING = re.compile(rb"[^\s\"<]{0,200}?crawl-data/(CC-MAIN-[0-9-]{7})/segments/[^/\s]+/(w[ae]t|warc)/")
_JSON_ARRAY = re.compile(rb"\s*\[\s*[{\"]")
_MANIFEST = re.compile(rb'\{"[^\n]*"format":[0-9]+,(?:"id_type":"uint..",)?"kind":"(corpus|dataset|tokenizer)"')
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"

# Asked only about a file that no format reads, so that the refusal can name the cause.
_OTHER_FILES = {
    rb"7z\xbc\xaf\x27\x1c": "is a 7z archive: unpack it with `7z x FILE`, and give the folder",
    rb"Rar!\x1a\x07": "is a RAR archive: unpack it with `unrar x FILE`, and give the folder",
    rb"\x04\x22\x4d\x18": "is compressed with lz4: unpack it with `lz4 -d FILE`",
    rb"\x5d\0\0": "is compressed with lzma, the forerunner of xz: unpack it with `xz -d FILE`",
    rb"LZIP": "is compressed with lzip: unpack it with `lzip -d FILE`",
    rb"\x1f\x9d": "is compressed with compress: unpack it with `gzip -d FILE`",
    rb"%PDF-": "is a PDF: extract its text first, as with `pdftotext FILE`",
    rb"\xd0\xcf\x11\xe0": "is an old Excel or Word file: save it as CSV or as plain text",
    rb"SQLite format 3\0": "is an SQLite database: export the table as CSV or JSON Lines",
    rb"Obj\x01|ORC[\0-\x1f]": "is an Avro or ORC file: convert it to Parquet",
    rb"\x80[\x02-\x05]|\x93NUMPY": "is a Python pickle or a NumPy array: save the records as JSON Lines or Parquet",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "is an image, not text",
}


def sniff(file: File, name: str, options: SniffOptions, otherwise: str | None = None) -> FileType:
    """The type of a file, from its first bytes. Of its name, only the suffix counts, where the content can't tell."""
    file_type = _sniff(file, name, options, otherwise)
    return file_type.model_copy(update={"edition": options.edition, "is_guarded": options.is_guarded})


def _sniff(file: File, name: str, options: SniffOptions, otherwise: str | None) -> FileType:
    compression, start, blocks = _open(file)
    if kind := archives.kind_of(start, compression):
        return _sniff_archive(file, compression, Archive(kind=kind, sniff_options=options))
    named = [options.format] if options.format else choosing.formats_for(name)
    # A document may be empty, and the ledger then says so. Even nothing takes some bytes once it is compressed.
    is_document = named in (["text"], ["code"], ["html"])
    lacks_compression = compression == "none" and choosing.is_compressed(name)
    if options.is_guarded and not start and (lacks_compression or not is_document):
        raise empty()
    may_be_a_listing = options.is_guarded and options.format in (None, "wet", "warc") and not otherwise
    if may_be_a_listing and (listed := _CRAWL_LISTING.match(start[:1024].replace(b"\0", b""))):  # in any UTF
        crawl, format_ = listed[1].decode(), "warc" if listed[2] == b"warc" else "wet"
        raise FileFault(
            f'is the list of a crawl\'s files: in place of files, write crawl = "{crawl}" and format = "{format_}", '
            f"or run `veritok init {crawl} --format {format_}`"
        )
    if binary := _binary_format(start, options.format, named or [otherwise or ""]):
        file_type = FileType(format=binary, compression=compression)
        if compression != "none" and file_type.reader.cut == "row_groups":
            raise FileFault(f"is a {binary.title()} file inside {compression}: unpack it first")
        return file_type

    is_page = named == ["html"]
    if is_page and options.edition >= BROWSER_PAGES and not options.encoding and encoding_of(start) == "utf-8":
        encoding = ""
    else:
        encoding = _encoding(start, options.encoding, _META_CHARSET if is_page else None)
    try:
        text = _preview(start, encoding or "latin-1")
        format_ = _format(text, options.format, named, otherwise)
    except FileFault as fault:
        raise next((FileFault(why) for magic, why in _OTHER_FILES.items() if re.match(magic, start)), fault) from None
    file_type = FileType(format=format_, compression=compression, encoding=encoding)
    if encoding and file_type.format not in ("mediawiki", "code"):  # these are not read by lines
        if b"\n" not in text:  # the first line may just be long
            start, blocks = peek(blocks, lambda head: len(head) >= _LINE_BYTES)
            text = _preview(start[:_LINE_BYTES], encoding)
        file_type = file_type.model_copy(update={"lone_returns": b"\r" in text[:-1] and b"\n" not in text})
    if file_type.format == "jsonl" and options.may_be_pages and not options.format and b'"identifier"' in text:
        from veritok._formats.enterprise import is_dump  # it loads the HTML parser

        blocks, start_again = tee(blocks)
        if is_dump(as_utf8(start_again, file_type)):
            file_type = file_type.model_copy(update={"format": "enterprise"})
    return file_type.model_copy(update={"site": file_type.reader.site(as_utf8(blocks, file_type))})


def archive_of(file: File, options: SniffOptions) -> tuple[Compression, Archive | None]:
    """A file's compression, and the archive that it is, if it is one. No member is looked at."""
    compression, start, _ = _open(file)
    kind = archives.kind_of(start, compression)
    return compression, Archive(kind=kind, sniff_options=options) if kind else None


def as_utf8(blocks: Iterable[bytes], file_type: FileType) -> Iterator[bytes]:
    """A file's decompressed bytes in UTF-8, with newlines that a reader of lines can split at."""
    if file_type.encoding not in ("utf-8", ""):
        blocks = _transcode(blocks, file_type.encoding)
    return (block.replace(b"\r", b"\n") for block in blocks) if file_type.lone_returns else iter(blocks)


def whole_file(file: File, file_type: FileType, path: str = "", limit: int | None = None) -> FileSlice:
    """All of a file, to be read from its start."""
    text = as_utf8(decompress(blocks_of(file), file_type.compression, is_guarded=file_type.is_guarded), file_type)
    blocks: Iterable[UnitBlock] = (UnitBlock(data, True) for data in text)
    if file_type.is_guarded and not FORMATS[file_type.format].is_binary:
        blocks = without_zeros(blocks, 0)
    return FileSlice(file, blocks, WHOLE_FILE, path, limit)


def _open(file: File) -> tuple[Compression, bytes, Iterator[bytes]]:
    """A file's compression, the start of what is inside that, and all of it."""
    magic, blocks = peek(blocks_of(file), lambda head: len(head) >= 10)
    compression = detect(magic)
    start, blocks = peek(decompress(blocks, compression), lambda head: len(head) >= _HEAD_BYTES)
    if compression != "none" and detect(start) != "none":
        raise FileFault(f"is compressed twice: unpack the outer {compression} layer first")
    return compression, start[:_HEAD_BYTES], blocks


def _sniff_archive(file: File, compression: Compression, archive: Archive) -> FileType:
    """An archive has the format of its first member, or of a README if there is no other."""
    found, options = None, archive.sniff_options
    files = archives.first_files(file, compression, archive)
    if options.may_be_code and repositories.is_repository(files, options.members):
        archive = archive.with_options(format="code")
    with closing(archives.members(file, compression, archive)) as members:
        for path, member in members:
            if member is not None:
                if not choosing.is_about_the_rest(path, options.members):
                    found = sniff_member(member, path, archive)
                    break
                found = sniff_member(member, path, archive.with_options(is_guarded=False))  # it may never be read
    if found is None:
        raise FileFault(choosing.nothing_to_read(options.members))
    return FileType(format=found.format, compression=compression, site=found.site, archive=archive)


def sniff_member(member: File, path: str, archive: Archive) -> FileType:
    """The type of a file in an archive."""
    with inside(path):
        if archives.kind_of(_open(member)[1], "none"):
            raise FileFault("is an archive inside an archive: unpack the outer one")
        return sniff(member, path, archive.sniff_options)


def _binary_format(start: bytes, stated: str | None, named: list[str]) -> str | None:
    if stated and FORMATS[stated].is_binary:
        return stated
    if b"\0" not in start and named in (["text"], ["lines"], ["code"]):
        return None
    binary = {name: entry for name, entry in FORMATS.items() if entry.is_binary}
    by_start = [name for name, entry in binary.items() if entry.fits(start)]
    by_suffix = [name for name in named if name in binary and not binary[name].start]
    return next(iter(by_start + by_suffix), None)


def _encoding(start: bytes, stated: str | None, declaration: re.Pattern[bytes] | None) -> str:
    """A byte-order mark decides, or else the recipe, or else what XML or HTML says of itself."""
    found = encoding_of(start)
    declared = _DECLARED_ENCODING.match(start) or (declaration and declaration.search(start))
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    name = stated or (declared[1].decode() if declared and b"16" not in declared[1] else found)
    try:
        encoding = canonical_encoding(found if found in _MARKED else name)
    except ValueError:
        raise FileFault(f"is said to be in {name!r}, which is not a known encoding") from None
    # In HTML, these two names have always meant Windows's encoding.
    return "cp1252" if declaration and not stated and encoding in ("iso8859-1", "ascii") else encoding


def _transcode(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes through as invalid UTF-8, so that it is reported with its line like any other.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass" if encoding.startswith("utf") else "strict")
    line = 1
    if encoding in _MARKED:  # the decoder drops the mark, which counts in the ranges of published units
        yield codecs.BOM_UTF8
    try:
        for block in blocks:
            text = decoder.decode(block)
            line += text.count("\n")
            yield text.encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
    except UnicodeError:
        raise FileFault(
            f"is not valid {encoding} from line {line} on: it is cut short, or in another encoding"
        ) from None


def _preview(start: bytes, encoding: str) -> bytes:
    """The start of a file in UTF-8, good enough to tell its type by."""
    try:
        text = codecs.getincrementaldecoder(encoding)("replace").decode(start)
    except UnicodeError:
        raise FileFault(f'has no byte-order mark: set encoding = "{encoding}-le" or "{encoding}-be"') from None
    if text.count("\0") > 1 + len(text) // 256:
        raise FileFault(f"holds null bytes, so it is not text in {encoding}: if it is text, set encoding")
    if encoding.startswith("utf-16") and "\u0a00" in text:  # no character, but a newline with its bytes swapped
        raise FileFault(f"is not text in {encoding}: set encoding to the other byte order")
    return text.removeprefix("\ufeff").encode(errors="replace")


def _format(text: bytes, stated: str | None, named: list[str], otherwise: str | None) -> str:
    if stated in ("text", "lines", "html", "code") or named == ["html"]:
        return named[0]
    if re.match(HTML_START, text, re.DOTALL):
        raise FileFault(
            "is an HTML page, probably a server's error page saved under the file's name: download it again, "
            'or set format = "html" if the page is the document'
        )
    if stated in (None, "mediawiki") and FORMATS["mediawiki"].fits(text):
        return "mediawiki"
    if _DUMP_INDEX.match(text):
        raise FileFault("is the index of a multistream dump, which veritok doesn't need: give the dump itself")
    if "jsonl" in named and "json" not in named and _JSON_ARRAY.match(text):
        raise FileFault('is a JSON array, not JSON Lines: set format = "json"')
    if not stated and (manifest := _MANIFEST.match(text)):
        raise FileFault(
            f"is the manifest of a {manifest[1].decode()}, not a source file: "
            "`veritok show REF --recipe` prints the files that it was built from"
        )
    if text.startswith(_LFS_POINTER) and named != ["text"]:
        raise FileFault("is a Git LFS pointer, not the file itself: fetch that with `git lfs pull`")
    if named == ["mediawiki"] or not (named or text):
        raise FileFault("is not a MediaWiki export: it doesn't start with <mediawiki>" if text else "is empty")
    textual = [name for name in named or FORMATS if not FORMATS[name].is_binary]
    if found := next((name for name in textual if FORMATS[name].fits(text)), None):
        return found
    if fallback := textual[-1] if named and textual else otherwise:
        return fallback
    if named:
        raise FileFault(f"doesn't start as a {named[-1]} file does: it is damaged, or has the wrong suffix")
    raise FileFault(
        "is in no format that its start or its suffix tells; "
        'if it is plain text, set format = "text" or "lines", and for a table, format = "csv"'
    )
