"""The splits of a dataset, told by the words that the Hugging Face hub looks for in its files' paths."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from veritok._formats.choosing import formats_for, is_chosen, suffix_of

_TRAINING = {"train", "training"}
_WORD = re.compile(
    r"(?<![^-/._ 0-9])(?:train(?:ing)?|test(?:ing)?|eval(?:uation)?|val(?:id(?:ation)?)?|dev)(?![^-/._ 0-9])",
    re.ASCII | re.IGNORECASE,
)
_OWN_NAME = re.compile(r"(?:\A|/)([^/]+?)(?:/data)?-[0-9]+-of-[0-9]+[^/]*\.(?:arrow|parquet)\Z")
_TABLES = {"arrow", "csv", "jsonl", "parquet"}
_DOCUMENTS = {"md", "markdown", "mdx", "rst", "html", "htm", "xhtml"}
_ORDINARY_WORDS = {"training", "testing", "evaluation"}


def split_of(path: str) -> str:
    """The split that a path names, if it names one."""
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
    words = reversed(list(_WORD.finditer(path)))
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
    elif (word := _word_in(path)) and suffix_of(path) not in _DOCUMENTS:
        before, after = path[: word.start()], path[word.end() :]
        yield re.sub("[-._ 0-9]+", "", f"{before}*{after}")
        if word[0].lower() in _ORDINARY_WORDS:
            return
        folder, _, name = path.rpartition("/")
        if after.startswith("/"):
            yield f"{before}*/"
        elif "/" not in after and " " not in name and formats_for(name) == ["text"]:
            yield f"{folder}/"
