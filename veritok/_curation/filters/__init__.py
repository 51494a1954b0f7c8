"""Filters, which keep, edit or drop documents. A new one is a module here and a line in `FILTERS`.

A verdict must be the same on every machine. So a filter takes its character classes from `prose`, never from `str`'s
methods or `re`'s Unicode mode, and compares only quotients of integers, which every processor rounds alike.
"""

import difflib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain
from mmap import mmap
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NewType, Protocol, Self, TypeVar, cast, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SerializeAsAny
from pydantic_core import PydanticCustomError

from veritok._util.models import FROM_PATH, LISTED, Settings, path_without_escapes
from veritok._util.urls import redact
from veritok.errors import InputError


class FilterEntry(NamedTuple):
    """Where a filter is. Its module is imported only when a recipe names it."""

    place: str
    """As `module:Class`."""
    libraries: tuple[str, ...] = ()
    """The pinned libraries that its verdicts depend on, which a manifest records."""


FILTERS = {
    "c4": FilterEntry(".c4:C4"),
    "fasttext": FilterEntry(".fasttext:FastText"),
    "field": FilterEntry(".field:FieldFilter"),
    "fineweb": FilterEntry(".fineweb:FineWeb"),
    "gopher_quality": FilterEntry(".gopher_quality:GopherQuality"),
    "gopher_repetition": FilterEntry(".gopher_repetition:GopherRepetition"),
    "language": FilterEntry(".language:LanguageFilter", libraries=("pycld2",)),
    "pii": FilterEntry(".pii:Pii"),
    "python": FilterEntry(".python:PythonFilter"),
    "scores": FilterEntry(".scores:Scores"),
    "url": FilterEntry(".url:UrlFilter"),
}
"""By the name that `use` gives."""

FILTER_LIBRARIES = {name for entry in FILTERS.values() for name in entry.libraries}

MAX_FILES = 2**16
"""For one key of a filter, once its globs and folders are listed."""

LIST_FILE = re.compile(r"[^?]+\.(txt|csv|tsv|list|lst|jsonl?|toml|ya?ml|dat|conf|hosts)(\.gz)?", re.IGNORECASE)

T = TypeVar("T")
_FileName = NewType("_FileName", str)

FilterFile = Annotated[
    _FileName,
    Field(min_length=1),
    FROM_PATH,
    AfterValidator(path_without_escapes),
]
"""The type of a key that names a file. That is all it takes to have the file stored, hashed and audited."""
FilterFiles = Annotated[tuple[FilterFile, ...], LISTED]
"""The same for several files, where an entry may also be a glob or a folder."""
Ratio = Annotated[float, Field(ge=0, le=1e6, strict=True)]
Amount = Annotated[int, Field(ge=0, lt=2**53, strict=True)]


@dataclass
class TextDocument(Mapping[str, Any]):
    """What a filter judges. A user's own function may read it by attribute, or as a dictionary."""

    __slots__ = ("__dict__", "__weakref__", "_derived", "_derived_from")  # what is derived is none of its keys

    id: str
    title: str
    url: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def derived(self, make: Callable[[str], T]) -> T:
        """What `make` gives for its text. The filters share that, until one of them edits the text."""
        if getattr(self, "_derived_from", None) is not self.text:
            self._derived_from, self._derived = self.text, dict[object, object]()
        made = self._derived
        if make not in made:
            made[make] = make(self.text)
        return cast(T, made[make])

    @property
    def content(self) -> str:
        """What tells it from another document."""
        return self.text


@dataclass(kw_only=True)
class ConversationDocument(TextDocument):
    """Its text is made from its messages, so only a filter with a `string_edit` can change it."""

    messages: list[dict[str, Any]]
    conversation: str
    """As it is stored."""

    @property
    def content(self) -> str:
        return self.conversation


class Drop(NamedTuple):
    """A filter's verdict that a document goes."""

    rule: str
    """The ledger's detail: the key of the rule that failed, or the value that was refused."""


class Keep(NamedTuple):
    """A filter's verdict that a document stays, and gains fields."""

    text: str
    fields: Mapping[str, Any]
    """JSON values, under names that the filter's `adds` lists."""


Verdict = str | Keep | Drop
"""A bare string is the text to keep, edited or not."""

Judge = Callable[[Sequence[TextDocument]], Iterable[Verdict]]
"""Gives a batch's verdicts in order. An `InputError` is laid to the first document that has none yet."""


class StoredFile(NamedTuple):
    """One of a filter's files, as a worker gets it."""

    name: str
    """For messages."""
    read: Callable[[], bytes]
    """All of its bytes, checked."""
    stream: Callable[[], Iterator[bytes]]
    """The same in blocks. The check comes after the last, so read to the end."""
    map: Callable[[], bytes | mmap]
    """All of its bytes, checked, in memory that the workers of a machine share."""


class ScoreTable(Protocol):
    """Scores by id, of which there may be more than memory holds."""

    def get(self, id_: str) -> float | None: ...

    def first_from(self, id_: str) -> str:
        """The first id that sorts at this one or after it, or an empty string."""


class Load(Protocol):
    """Gives what `parse` makes of a `StoredFile` for each of these files.

    A worker keeps the result for its later jobs, provided that `parse` is a module's own function or class.
    """

    def __call__(self, parse: Callable[..., T], *files: str) -> T: ...

    def scores(self, *files: str) -> ScoreTable:
        """The rows of these tables of `id` and `score`, in any format."""


@dataclass
class Tally:
    """What one filter did to some of a source's documents."""

    seen: int = 0
    dropped: int = 0
    edited: int = 0
    notes: Counter[str] = field(default_factory=Counter)
    """What the filter itself counts, in `observe`."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})


class Finding(NamedTuple):
    """A sign that a filter doesn't suit its source."""

    kind: Literal["error", "warning", "absence"]
    """An absence is an error that the records which a trial has not read could overturn."""
    message: str
    topic: str = ""
    """Of a source's findings on one topic, only the first counts."""


class Filter(Settings):
    """One entry of a source's `filters`. Its fields are the entry's keys, and the manifest records them all.

    A simple filter writes `judge`. One that has files, or takes many documents at once, writes `start` instead.
    """

    model_config = ConfigDict(defer_build=False)  # a worker dumps filters that it has only unpickled

    batch_size: ClassVar[int] = 1
    """The most documents that its `Judge` gets at once. No verdict may depend on the others in the batch."""
    lists: ClassVar[tuple[str, ...]] = ()
    """Its keys that list words or sites, where a user may think that a file's name will do."""

    use: str
    _names: dict[str, str] = {}
    """What the recipe called each file, by its digest. No manifest or cache key holds a private attribute."""

    def judge(self, document: TextDocument) -> Verdict:
        """The text to keep, edited or not, or why the document goes."""
        raise NotImplementedError

    def start(self, load: Load) -> Judge:
        """What judges one job's documents. Each of its files is a digest by then."""
        return partial(map, self.judge)

    def fields(self) -> tuple[str, ...]:
        """The fields of a record that it needs in `metadata`, whether the source keeps them or not."""
        return ()

    def adds(self) -> tuple[str, ...]:
        """The fields that it may add to `metadata`, for later filters and for the corpus."""
        return ()

    def in_version(self, version: int) -> "Filter":
        """The filter as it was in an edition that corrected it, or in the first."""
        return self

    def after(self, earlier: Sequence["Filter"]) -> "Filter":
        """The filter as it runs behind these, from which it may take a default."""
        return self

    @property
    def kept_languages(self) -> tuple[str, ...]:
        """The languages that it keeps, as the recipe spells them, if it chooses by language."""
        return ()

    def caveat(self) -> str | None:
        """What an audit takes on the builder's word because of it, if that is more than its settings."""
        return None

    @property
    def label_mask(self) -> Callable[[str], str] | None:
        """What it does to titles, URLs and kept fields, if anything. That is done to dropped records too."""
        return None

    @property
    def string_edit(self) -> Callable[[str], str] | None:
        """What it does to each string of a conversation, if it can edit one."""
        return None

    @property
    def code(self) -> str | None:
        """The one of its files that it runs, if it runs one."""
        return None

    @property
    def files(self) -> tuple[str, ...]:
        """The values of its `FilterFile` keys."""
        values = self._file_keys().values()
        return tuple(file for value in values for file in ([value] if isinstance(value, str) else value))

    def check_matches(self, found: Mapping[str, Sequence[str]]) -> None:
        """Refuse too many files for a key, given the names of those that each of its `files` stands for."""
        for key, value in self._file_keys().items():
            if isinstance(value, str) and len(names := found[value]) > 1:
                raise InputError(
                    f"the {key} of the filter {self.use} is one file, and {redact(value)} matches {len(names):,}, "
                    f"such as {names[0]} and {names[-1]}"
                )
            if not isinstance(value, str) and sum(len(found[entry]) for entry in value) > MAX_FILES:
                raise InputError(f"the {key} of the filter {self.use} are over the limit of {MAX_FILES:,}: join some")

    def with_files(self, found: Mapping[str, Sequence[tuple[str, str]]]) -> Self:
        """The filter as a manifest records it, given the name and digest of all that each of its `files` stands for."""
        digests = {entry: [digest for _, digest in found[entry]] for entry in self.files}
        stored = self.model_copy(
            update={
                key: digests[value][0] if isinstance(value, str) else tuple(chain(*(digests[one] for one in value)))
                for key, value in self._file_keys().items()
            }
        )
        stored._names = {digest: redact(name) for entry in self.files for name, digest in found[entry]}
        return stored

    def name_of(self, digest: str) -> str:
        """What to call one of its files in a message."""
        return self._names.get(digest, digest)

    def _file_keys(self) -> dict[str, str | tuple[str, ...]]:
        keys = type(self).model_fields
        return {key: value for key, value in self if value and _names_files(keys[key].annotation)}

    def mistakes(self, folder: str, earlier: Sequence["Filter"]) -> Iterator[str]:
        """Values that are well formed, and would quietly do nothing or harm. `folder` is the recipe's."""
        for key, entry in [(name, item) for name in self.lists for item in getattr(self, name)]:
            is_file = any(os.path.isfile(Path(folder, start, os.path.expanduser(entry))) for start in "./")
            if is_file or self._looks_like_a_file(key, entry):
                yield (
                    f"the filter {self.use} would take {entry!r} for an entry of {key}, and not read it as a file: "
                    f"{self._instead_of_a_file(key)}"
                )

    def _looks_like_a_file(self, key: str, entry: str) -> bool:
        return len(getattr(self, key)) == 1 and bool(LIST_FILE.fullmatch(entry))

    def _instead_of_a_file(self, key: str) -> str:
        return f'list the entries in the recipe, as in {key} = ["…", "…"]'

    def observe(self, document: TextDocument, tally: Tally) -> None:
        """Count in `tally.notes` what `findings` needs to know of a document that is about to be judged."""

    def findings(self, tally: Tally) -> Iterator[Finding]:
        """What is amiss, given all that it did to a source. It saw at least one document."""
        if tally.dropped == tally.seen:
            needs = "".join(f"; check the name of the field {name!r}, and its values" for name in self.fields())
            yield Finding("absence", f"the filter {self.use} dropped every document that it saw{needs}")


def _names_files(annotation: object) -> bool:
    return annotation is _FileName or any(map(_names_files, get_args(annotation)))


def filter_class(name: str) -> type[Filter]:
    """The class of a registered filter, imported now if it hasn't been."""
    module, _, attribute = FILTERS[name].place.partition(":")
    found: type[Filter] = getattr(import_module(module, __name__), attribute)
    return found


def _from_table(table: object) -> Filter:
    if isinstance(table, Filter):
        return table
    table = {"use": table} if isinstance(table, str) else table
    if not isinstance(table, dict) or not isinstance(table.get("use"), str):
        raise ValueError('expected a table that names a filter, such as { use = "c4" }')
    if table["use"] not in FILTERS:
        raise _unknown("there is no filter", table["use"], list(FILTERS))
    kind = filter_class(table["use"])
    for key in table.keys() - kind.model_fields.keys():
        raise _unknown(f"the filter {table['use']} has no key", str(key), list(kind.model_fields))
    return kind.model_validate(table)


def _unknown(complaint: str, name: str, known: list[str]) -> PydanticCustomError:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    advice = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(known)}"
    return PydanticCustomError("unknown_filter", "{message}", {"message": f"{complaint} {name[:80]!r}; {advice}"})


AnyFilter = Annotated[SerializeAsAny[Filter], BeforeValidator(_from_table)]
