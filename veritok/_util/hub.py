"""Calling the Hugging Face hub's own client, which gives up early or at once when the hub says to wait."""

from collections.abc import Callable
from typing import TypeVar

from veritok._util import retry
from veritok._util.urls import retry_after

T = TypeVar("T")


def as_wait(error: BaseException) -> retry.TransientError | None:
    """What to raise for `retry`, if an error of the client comes of a 429. It wraps some of them."""
    for cause in error, error.__cause__:
        if (response := getattr(cause, "response", None)) is not None and response.status_code == 429:
            pause = retry_after(response.headers)
            return retry.TransientError("the hub answered 429 Too Many Requests", retry_after=pause, is_busy=True)
    return None


def patiently(call: Callable[[], T]) -> T:
    """Make a call again while the hub answers 429."""

    def attempt() -> T:
        try:
            return call()
        except Exception as error:
            if wait := as_wait(error):
                raise wait from None
            raise

    return retry.retrying(attempt)
