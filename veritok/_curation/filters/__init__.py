"""Filters, which keep, edit or drop one document at a time. A new one is a module here and a line in `FILTERS`.

A verdict must be the same on every machine. So a filter takes its character classes from `prose`, never from `str`'s
methods or `re`'s Unicode mode, and compares only quotients of integers, which every processor rounds alike.
"""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny
from pydantic_core import PydanticCustomError

from veritok._util.models import Settings, added

FILTERS = {
    "c4": "c4:C4",
    "field": "field:FieldFilter",
    "fineweb": "fineweb:FineWeb",
    "gopher_quality": "gopher_quality:GopherQuality",
    "gopher_repetition": "gopher_repetition:GopherRepetition",
    "language": "language:LanguageFilter",
    "pii": "pii:Pii",
    "python": "python:PythonFilter",
    "url": "url:UrlFilter",
}
"""By the name that `use` gives, the module and the class. Each is imported when a recipe first names it."""

_LIST_FILE = re.compile(r"[^?]+\.(txt|csv|tsv|list|lst|jsonl?|toml|ya?ml|dat|conf|hosts)(\.gz)?", re.IGNORECASE)
_LIST_WORD = re.compile("list|block|hosts|domains|sites|urls")

Ratio = Annotated[float, Field(ge=0, le=1e6, strict=True)]
Amount = Annotated[int, Field(ge=0, lt=2**53, strict=True)]


@dataclass
class TextDocument(Mapping[str, Any]):
    """What a filter judges. A user's own function may read it by attribute, or as a dictionary."""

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


class Drop(NamedTuple):
    """A filter's verdict that a document goes."""

    rule: str
    """The ledger's detail: the key of the rule that failed, or the value that was refused."""


Judge = Callable[[TextDocument], str | Drop]


class Filter(Settings):
    """One entry of a source's `filters`. Its fields are the entry's keys, and the manifest records them all."""

    model_config = ConfigDict(defer_build=False)  # a worker dumps filters that it has only unpickled

    libraries: ClassVar[tuple[str, ...]] = ()
    """The pinned libraries that its verdicts depend on."""
    lists: ClassVar[tuple[str, ...]] = ()
    """Its keys that list words or sites, where a user may think that a file's name will do."""

    use: str

    @property
    def code(self) -> str | None:
        """Its `file`, if it runs one."""
        return None

    @property
    def files(self) -> tuple[str, ...]:
        """Its input files, as the recipe names them. Each is stored and hashed like a source's."""
        return (self.code,) if self.code else ()

    def with_files(self, digests: Mapping[str, str]) -> "Filter":
        """The filter as a manifest records it, with each of its `files` replaced by its digest."""
        return self.model_copy(update={"file": digests[self.code]}) if self.code else self

    def mistakes(self, folder: str) -> Iterator[str]:
        """Values that are well formed, and would quietly do nothing. `folder` is the recipe's."""
        for key, entry in [(name, item) for name in self.lists for item in getattr(self, name)]:
            is_file = any(os.path.isfile(Path(folder, start, os.path.expanduser(entry))) for start in "./")
            is_alone = len(getattr(self, key)) == 1
            if is_file or (_is_no_site(entry) if self.use == "url" else is_alone and _LIST_FILE.fullmatch(entry)):
                yield (
                    f"the filter {self.use} would take {entry!r} for an entry of {key}, and not read it as a file: "
                    f'list the entries in the recipe, as in {key} = ["…", "…"]'
                )

    @property
    def label_mask(self) -> Callable[[str], str] | None:
        """What it does to titles, URLs and kept fields, if anything. That is done to dropped records too."""
        return None

    def in_version(self, version: int) -> "Filter":
        """The filter as it was in an edition that corrected it, or in the first."""
        return self

    def judge(self, document: TextDocument) -> str | Drop:
        """The text to keep, edited or not, or why the document goes."""
        raise NotImplementedError

    def start(self, read: Callable[[str], bytes]) -> Judge:
        """What judges the documents. `read` gives the bytes of `code`, which is a digest by then."""
        return self.judge

    def fields(self) -> tuple[str, ...]:
        """The fields of a record that it needs in `metadata`, whether the source keeps them or not."""
        return ()


class EnglishRules(Filter):
    """A set of rules that were made for English, and drop most good text in another language."""

    language: Literal["en"] | None = added(None)
    """`"en"` applies the rules even if most of the source is in another language."""


def _is_no_site(entry: str) -> bool:
    """`news.example/feed.json` is a page to block, and `news.example/blocklist.txt` a list of such."""
    host, _, path = entry.lower().partition("/")
    if "." not in host:
        return host == "~" or bool(_LIST_FILE.fullmatch(path) or _LIST_WORD.search(host + path))
    return bool(_LIST_FILE.fullmatch(entry) and (not path or _LIST_WORD.search(path)))


def filter_class(name: str) -> type[Filter]:
    """The class of a registered filter, imported now if it hasn't been."""
    found: type[Filter] = resolve_name(f"{__name__}.{FILTERS[name]}")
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
