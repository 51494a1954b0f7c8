"""Which files of a folder or an archive are read. Only their paths count."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from veritok._util.wording import plural
from veritok.configs.formats import FORMATS

ARCHIVE_SUFFIXES = ("tar", "tgz", "zip")

_FLAGS = re.ASCII | re.IGNORECASE
_SUFFIX = re.compile(r"\.([a-z0-9]+)(?:-p[0-9pr]+)?(?:\.(?:bz2|gz|xz|zstd?))?\Z", _FLAGS)
_COMPRESSED = re.compile(r"\.(?:bz2|gz|xz|zstd?)\Z", _FLAGS)
_CLUTTER = re.compile(
    r"(?:\A|/)(?:\.|~\$|(?:__MACOSX|__pycache__|@eaDir)/"
    r"|(?:Thumbs\.db|desktop\.ini|cache-[0-9a-f]{16}(?:_[0-9]+_of_[0-9]+)?\.arrow)\Z)",
    _FLAGS,
)
_ABOUT_THE_REST = re.compile(
    r"(?:\A|/)(?:(?:readme|licen[cs]e|copying|notice)\.(?:md|txt)|(?:dataset_(?:dict|infos?)|state)\.json)\Z", _FLAGS
)
_DOCUMENT_SUFFIXES = {
    *("adoc", "markdown", "mdx", "org", "qmd", "rmd", "rst", "tex", "eml", "mbox", "mht", "mhtml"),
    *("doc", "docx", "epub", "odp", "ods", "odt", "pdf", "ppt", "pptx", "rtf", "xls", "xlsx"),
}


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
    return bool(formats_for(path)) or suffix_of(path) in ARCHIVE_SUFFIXES


def is_about_the_rest(path: str, patterns: tuple[str, ...] | None) -> bool:
    """Whether a member is a README or the like. Beside data in another format, it isn't read."""
    return not patterns and _ABOUT_THE_REST.search(path) is not None


def is_compressed(name: str) -> bool:
    """Whether a file's name says that it is."""
    return _COMPRESSED.search(name) is not None


def nothing_to_read(patterns: tuple[str, ...] | None) -> str:
    """What to say of an archive or a folder from which no file was chosen."""
    if patterns:
        return f"has no file that matches members = {list(patterns)}"
    return 'has no file with the suffix of a format: choose its files, as with members = ["*.rst"] and format = "text"'


def reader_of_both(one: str, other: str) -> str | None:
    """What to say of files in two formats, if the reader of one takes the other too."""
    wider = next((pair[0] for pair in (("json", "jsonl"), ("warc", "wet")) if set(pair) == {one, other}), None)
    return wider and f'format = "{wider}" reads both'


def describe_skipped(by_suffix: Mapping[str, int], *, is_code: bool = False) -> str:
    """What to say of the files of an archive or a folder that weren't chosen."""
    kinds = ", ".join(f".{suffix}" if suffix else "no suffix" for suffix in sorted(by_suffix)[:8])
    why = "that a repository's text leaves out" if is_code else "in no known format"
    return f"passed over {plural(sum(by_suffix.values()), 'file')} {why} ({kinds}); members can choose them"


def unread_documents(by_suffix: Mapping[str, int]) -> str | None:
    """What to say if some of those files are likely to hold text that the user wants."""
    if not (unread := sorted(_DOCUMENT_SUFFIXES & by_suffix.keys())):
        return None
    files, kinds = plural(sum(by_suffix[suffix] for suffix in unread), "document"), ", .".join(unread)
    return (
        f"holds {files} in no known format (.{kinds}): convert them, or say which files to read, "
        'as with members = ["*.md"]; format = "text" reads any plain text'
    )
