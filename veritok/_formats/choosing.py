"""Which files of a folder or an archive are read, and which split each belongs to. Only their paths count."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from veritok._util.text import plural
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

_TRAINING = {"train", "training"}
_SPLIT_WORD = re.compile(
    r"(?<![^-/._ 0-9])(?:train(?:ing)?|test(?:ing)?|eval(?:uation)?|val(?:id(?:ation)?)?|dev)(?![^-/._ 0-9])",
    re.ASCII | re.IGNORECASE,
)
_OWN_NAME = re.compile(r"(?:\A|/)([^/]+?)(?:/data)?-[0-9]+-of-[0-9]+[^/]*\.(?:arrow|parquet)\Z")
_TABLES = {"arrow", "csv", "jsonl", "parquet"}
_PAGE_SUFFIXES = {"md", "markdown", "mdx", "rst", "html", "htm", "xhtml"}
_ORDINARY_WORDS = {"training", "testing", "evaluation"}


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


def split_of(path: str) -> str:
    """The split that a path names, if it names one, by the words that the Hugging Face hub looks for."""
    if word := _word_in(path):
        return word[0].lower()
    return own[1] if (own := _OWN_NAME.search(path)) else ""


class Splits:
    """The splits among some files. Those that a recipe asks for by patterns of their own are meant to be mixed."""

    def __init__(self, paths: Iterable[str] = (), patterns: tuple[str, ...] | None = None) -> None:
        self._patterns = patterns or ("*",)
        self._by_dataset: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.mixed: set[str] = set()
        """Those of each dataset that has a training split and another."""
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        for splits in self._splits_beside(path):
            splits.add(split_of(path))
            if _are_mixed(splits):
                self.mixed |= splits

    def is_held_out(self, path: str) -> bool:
        """Whether a file is of another split than the training split that is beside it."""
        return split_of(path) not in _TRAINING and any(map(_are_mixed, self._splits_beside(path)))

    def refusal(self, remedy: str = 'choose one, as with members = ["*train*"]') -> str:
        """What to say if they are mixed."""
        return f"holds the splits {', '.join(sorted(self.mixed))}: {remedy}, or name each one that you want"

    def _splits_beside(self, path: str) -> Iterator[set[str]]:
        for dataset in _datasets_of(path):
            yield from (self._by_dataset[each, dataset] for each in self._patterns if is_chosen(path, (each,)))


def _are_mixed(splits: set[str]) -> bool:
    return not splits.isdisjoint(_TRAINING) and not splits <= _TRAINING


def _word_in(path: str) -> re.Match[str] | None:
    """In the innermost name that has one, as a folder above may be `training-data`. `train_eval` is held out."""
    words = reversed(list(_SPLIT_WORD.finditer(path)))
    return max(
        words, key=lambda word: (path.count("/", 0, word.start()), word[0].lower() not in _TRAINING), default=None
    )


def _datasets_of(path: str) -> Iterator[str]:
    """All tables are one dataset. Other files may be notes such as `train times.txt` and `test results.txt`.

    So those belong together only if their paths differ in just the word and in numbers, or in a folder called by it,
    or if they are text files of one folder and named as programs name them, without a space: `train_pos.txt`.
    """
    if _TABLES.intersection(formats_for(path)):
        yield from [""] if split_of(path) else []
    elif (word := _word_in(path)) and suffix_of(path) not in _PAGE_SUFFIXES:
        before, after = path[: word.start()], path[word.end() :]
        yield re.sub("[-._ 0-9]+", "", f"{before}*{after}")
        if word[0].lower() in _ORDINARY_WORDS:
            return
        folder, _, name = path.rpartition("/")
        if after.startswith("/"):
            yield f"{before}*/"
        elif "/" not in after and " " not in name and formats_for(name) == ["text"]:
            yield f"{folder}/"
