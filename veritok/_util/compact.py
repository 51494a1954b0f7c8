"""A list for the records that a build keeps of every unit, which as objects would fill the driver's memory."""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, overload

T = TypeVar("T")

PAGE_ITEMS = 256


class CompactList(Sequence[T]):
    """It holds each full page pickled and compressed, in about a twentieth of the memory.

    So what is read may be a copy, and reading in order is far quicker than jumping about.
    """

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._pages: list[bytes] = []
        self._rest: list[T] = []
        self._open: tuple[int, list[T]] = -1, []
        self.extend(items)

    def append(self, item: T) -> None:
        self._rest.append(item)
        if len(self._rest) == PAGE_ITEMS:
            self._pages.append(zlib.compress(pickle.dumps(self._rest), 1))
            self._rest = []

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._pages) * PAGE_ITEMS + len(self._rest)

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._pages) + 1):
            yield from self._page(number)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        page, place = divmod(range(len(self))[index], PAGE_ITEMS)
        return self._page(page)[place]

    def _page(self, number: int) -> list[T]:
        if number == len(self._pages):
            return self._rest
        if (page := self._open)[0] != number:
            page = self._open = number, pickle.loads(zlib.decompress(self._pages[number]))
        return page[1]
