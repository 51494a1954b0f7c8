"""How long veritok waits for a server, and how it carries on with a transfer that broke."""

import logging
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

from veritok.errors import InputError, UnreachableError

if TYPE_CHECKING:
    from tenacity import RetryCallState

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 3600
"""The longest `Retry-After` that is sat out. A server that asks for more is reported as unreachable."""

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60
_RETRIES = 6  # 16 s
_RETRIES_IF_BUSY = 67  # an hour, in which another build from this address can finish a part
_RETRIES_IF_NEVER_REACHED = 2  # an address that doesn't even take the connection is more likely mistyped than busy
_LONGEST_WAIT_IF_PATIENT = 10  # so that work goes on soon after a store is back

_may_be_patient = ContextVar("may_be_patient", default=True)

T = TypeVar("T")


class TransientError(UnreachableError):
    """A failure that another attempt may not meet: a reset, a stall, a busy server."""

    def __init__(self, message: str, *, retry_after: float = 0, reached: bool = True, is_busy: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.reached = reached
        self.is_busy = is_busy
        """Whether a mirror said that it has no room for this request now."""


def timeout() -> float:
    """The seconds of silence after which a server counts as stalled."""
    return max(_setting("VERITOK_TIMEOUT", 30), 0.01)


def retrying(attempt: Callable[[], T], patience: float = 0) -> T:
    """Call `attempt`, and again after each transient failure. A known server gets `patience` seconds to come back."""
    # It brings asyncio, and a build of local files makes no request.
    from tenacity import Retrying, retry_if_exception_type, wait_exponential

    failures: list[TransientError] = []
    patience *= _may_be_patient.get()
    backoff = wait_exponential(_FIRST_WAIT_SECONDS, _LONGEST_WAIT_IF_PATIENT if patience else _LONGEST_WAIT_SECONDS)
    return Retrying(
        retry=retry_if_exception_type(TransientError),
        after=lambda state: failures.append(_failure(state)),
        stop=lambda state: (
            len(failures) > _retries_after(failures, patience) or 0 < patience < (state.seconds_since_start or 0)
        ),
        wait=lambda state: max(failures[-1].retry_after, backoff(state)),
        before_sleep=_announce,
        retry_error_callback=_give_up,
    )(attempt)


@contextmanager
def briefly() -> Iterator[None]:
    """For requests that can be done without, such as tidying up after a failure: they get no patience."""
    token = _may_be_patient.set(False)
    try:
        yield
    finally:
        _may_be_patient.reset(token)


def resuming(read_from: Callable[[int], Iterable[bytes]], start: int = 0) -> Generator[bytes, None, None]:
    """Yield what `read_from(start)` does, going on from the next byte after a failure. Any gain resets the count."""
    breaks: list[TransientError] = []

    def begin() -> tuple[bytes | None, Iterator[bytes]]:
        if breaks:  # it counts as the first failure
            raise breaks.pop()
        blocks = iter(read_from(start))
        return next(blocks, None), blocks

    while True:
        block, rest = retrying(begin)
        try:
            while block is not None:
                start += len(block)
                yield block
                block = next(rest, None)
            return
        except TransientError as error:
            breaks.append(error)


def _retries_after(failures: list[TransientError], patience: float) -> int:
    if failures[-1].retry_after > MAX_WAIT_SECONDS:
        return 0
    if patience:
        return int(_setting("VERITOK_RETRIES", _RETRIES + patience / _LONGEST_WAIT_IF_PATIENT))
    allowed = int(_setting("VERITOK_RETRIES", _RETRIES_IF_BUSY if any(f.is_busy for f in failures) else _RETRIES))
    return allowed if any(failure.reached for failure in failures) else min(allowed, _RETRIES_IF_NEVER_REACHED)


def _failure(state: "RetryCallState") -> TransientError:
    return cast(TransientError, state.outcome and state.outcome.exception())


def _announce(state: "RetryCallState") -> None:
    seconds = state.upcoming_sleep
    log.log(logging.INFO if seconds >= 1 else logging.DEBUG, "%s; trying again in %.0f s", _failure(state), seconds)


def _give_up(state: "RetryCallState") -> NoReturn:
    raise UnreachableError(f"{_failure(state)} (attempts: {state.attempt_number})") from _failure(state)


def _setting(name: str, default: float) -> float:
    text = os.environ.get(name)
    try:
        value = float(text) if text else default
    except ValueError:
        value = -1
    if value < 0 or not math.isfinite(value):
        raise InputError(f"{name} must be a number of at least 0, not {text!r}")
    return value
