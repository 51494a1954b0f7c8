"""Lists that grow with the data. A long one is stored as pages, which are read only when its items are wanted."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

from pydantic import Field, PrivateAttr, model_validator

from veritok._util.batches import batches
from veritok._util.threads import map_ahead
from veritok.configs.editions import PAGED_LISTS
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import Digest
from veritok.storage.records import MAX_JSON_BYTES, Count, Record

if TYPE_CHECKING:
    from veritok.storage.store import Store

PAGE_ITEMS = 1024
MAX_ITEMS = 2**24
MAX_PAGED_BYTES = 4 * 2**30
"""Both are limits on a list. The files of all of a corpus's sources count as one list."""

_THREADS = 8

T = TypeVar("T")


class Page(Record, Generic[T]):
    """Some consecutive items of a list."""

    kind: Literal["page"] = "page"
    format: Literal[3] = 3
    items: tuple[T, ...]

    def canonical(self) -> bytes:
        """With no fractions and only ASCII keys, the standard library spells as RFC 8785 does, many times faster."""
        fields = self.model_dump(mode="json")
        return json.dumps(fields, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()


class PageEntry(Record):
    """A page, as its list names it."""

    digest: Digest
    size: Count = Field(le=MAX_JSON_BYTES)


class Paged(Record, Generic[T], Sequence[T]):
    """What a record holds in place of a long list. It reads like that list, from the store that the record came from.

    Looking an item up keeps its page in memory, and going through the items keeps none.
    """

    length: Count
    pages: tuple[PageEntry, ...]
    _store: "Store" = PrivateAttr()
    _kept: dict[int, tuple[T, ...]] = PrivateAttr(default_factory=dict)

    def model_post_init(self, store: Any) -> None:
        self._store = store

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if len(self.pages) != -(-self.length // PAGE_ITEMS):
            raise ValueError(f"{self.length:,} items don't take {len(self.pages):,} pages")
        check_limits([self])
        return self

    @classmethod
    def put(cls, store: "Store", items: Iterable[T]) -> Self:
        """Store a list's pages. Only a few are in memory at a time."""

        def put_page(own: list[T]) -> tuple[int, PageEntry]:
            data = cls._page_type()(items=tuple(own)).canonical()
            return len(own), PageEntry(digest=store.put(data), size=len(data))

        written = list(map_ahead(put_page, batches(items, PAGE_ITEMS, lambda _: 1), _THREADS))
        fields = {"length": sum(count for count, _ in written), "pages": tuple(entry for _, entry in written)}
        try:
            return cls.model_validate(fields, context=store)
        except ValueError:
            raise InputError(
                f"a list of this build has over {MAX_ITEMS:,} items or {MAX_PAGED_BYTES >> 30} GiB, so no reader would "
                "take it: raise source.unit_size and shards.size, or put small files into archives"
            ) from None

    def page(self, number: int) -> Page[T]:
        """One page, which must be as this list says."""
        entry, count = self.pages[number], min(self.length - number * PAGE_ITEMS, PAGE_ITEMS)
        data = self._store.get(entry.digest, MAX_JSON_BYTES)
        if len(data) != entry.size:
            raise IntegrityError(f"the page {entry.digest} has {len(data):,} bytes, and is listed with {entry.size:,}")
        page = self._page_type().parse(data, f"object {entry.digest}")
        if len(page.items) != count:
            raise IntegrityError(f"the page {entry.digest} has {len(page.items):,} items, and should have {count:,}")
        return page

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]  # a model would go through its fields
        return chain.from_iterable(map_ahead(self._items, range(len(self.pages)), _THREADS))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(places := range(self.length)[index], range):
            return tuple(self[place] for place in places)
        number, place = divmod(places, PAGE_ITEMS)
        return self._kept.setdefault(number, self._items(number))[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Paged) and (self.length, self.pages) == (other.length, other.pages)

    def __hash__(self) -> int:
        return hash(self.pages)

    def _items(self, number: int) -> tuple[T, ...]:
        return self._kept.get(number) or self.page(number).items

    @classmethod
    def _page_type(cls) -> type[Page[T]]:
        return Page[cls.__pydantic_generic_metadata__["args"]]  # type: ignore[name-defined]


def is_long(length: int, edition: int) -> bool:
    """Whether a list of this length is paged."""
    return edition >= PAGED_LISTS and length > PAGE_ITEMS


def pages_of(items: object) -> tuple[PageEntry, ...]:
    """A list's pages, if it has any."""
    return items.pages if isinstance(items, Paged) else ()


def check_limits(lists: Sequence[Paged[Any]]) -> None:
    """Raise `ValueError` if these lists together are too large. No page is read."""
    if sum(each.length for each in lists) > MAX_ITEMS:
        raise ValueError(f"its pages hold more than the limit of {MAX_ITEMS:,} items")
    if sum(page.size for each in lists for page in each.pages) > MAX_PAGED_BYTES:
        raise ValueError(f"its pages are larger than the limit of {MAX_PAGED_BYTES >> 30} GiB")
