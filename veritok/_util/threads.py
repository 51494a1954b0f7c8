"""Overlapping round trips and other work that releases the interpreter, without much of it in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from veritok._util.batches import batches

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int, each: int = 1) -> Iterator[R]:
    """Like `map`, on threads that take `each` items at a time and keep only a little ahead of the caller."""
    started = deque[Future[list[R]]]()
    pool = ThreadPoolExecutor(threads)
    try:
        for batch in batches(items, each, lambda _: 1):
            started.append(pool.submit(list, map(function, batch)))
            if len(started) > 2 * threads:
                yield from started.popleft().result()
        while started:
            yield from started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each of which a thread makes while the caller uses the one before."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, items, None)
        while (item := following.result()) is not None:
            following = pool.submit(next, items, None)
            yield item
