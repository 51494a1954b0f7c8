"""Reading a file, or a whole store, from a web server that may be busy, stall, hang up, or ignore `Range`."""

import hashlib
import os
import re
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache

import httpx

from veritok._util import retry
from veritok._util.retry import TransientError
from veritok._util.urls import http_time, join, redact, retry_after, user_agent
from veritok.errors import ForbiddenError, InputError, UnreachableError
from veritok.storage.backends.base import AbsentError, Listed, ReadOnlyBackend

BUSY = (429, 503)
_PASSING = (*BUSY, 408, 425, 500, 502, 504)
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,18})-[0-9]+/([0-9]{1,18}|\*)")

_quiet_until: dict[str, float] = {}
"""By host: `Retry-After` speaks to the client, so it also holds back the requests for other files."""


class WebBackend(ReadOnlyBackend):
    """A store behind any static web server. Each key is a URL below the store's."""

    def __init__(self, url: str) -> None:
        self.url = url

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return WebFile(join(self.url, key)).blocks(start, stop)

    def size(self, key: str) -> int | None:
        return WebFile(join(self.url, key)).measure()

    def list(self, folder: str) -> Iterator[Listed]:
        raise self.refusal("listed")

    def refusal(self, action: str = "written to") -> InputError:
        return InputError(f"{redact(self.url)} is a web server, so it can't be {action}: use a folder or an s3:// URL")


class ChangedError(UnreachableError):
    """The file is no longer the one whose first bytes were read."""


class WebFile:
    """One URL. A broken transfer goes on from the byte at which it stopped."""

    def __init__(
        self,
        url: str,
        size: int | None = None,
        *,
        steady: bool = False,
        busy: tuple[int, ...] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """With `steady`, every answer must be about the same version of the file. Use it where no checksum follows.

        After a status in `busy` the server is waited for much longer than a store's: mirrors ration their connections.
        """
        self.url = url
        self.size = size
        self.version: str | None = None
        """What the server says identifies the content, if it says anything."""
        self.stamp: str | None = None
        """The same, if it can be relied on in a later run. It is that of the first answer."""
        self._steady, self._busy, self._headers = steady, busy, headers or {}
        self._has_answered = False

    def blocks(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """A range of the file, cut short at its end. Raises `AbsentError` if the server has no such file."""
        yielded = hashlib.sha256()

        def read_from(position: int) -> Iterator[bytes]:
            # If the server names no version, only the bytes themselves can show that it is still the same file.
            if self._lacks_version and self._hash(start, position) != yielded.digest():
                raise self._changed()
            for block in self._attempt(position, stop):
                if self._lacks_version:
                    yielded.update(block)
                yield block

        return retry.resuming(read_from, start)

    def measure(self) -> int | None:
        """The size that the server gives, or 0 if it gives none; None if it has no such file."""

        def ask() -> int:
            with self._request("HEAD", {}) as response:
                return int(response.headers.get("Content-Length", 0))

        try:
            return retry.retrying(ask)
        except AbsentError:
            return None

    def look(self) -> None:
        """Learn the `stamp`. A signed URL is good only for GET, and some servers know nothing else."""
        try:
            with self._request("HEAD", {}):
                return
        except (AbsentError, UnreachableError):
            with suppress(AbsentError, UnreachableError), closing(self.blocks(0, 1)) as blocks:
                next(blocks, None)

    @property
    def _lacks_version(self) -> bool:
        return self._steady and self.version is None

    def _hash(self, start: int, stop: int) -> bytes:
        hasher = hashlib.sha256()
        for block in self._attempt(start, stop):
            hasher.update(block)
        return hasher.digest()

    def _attempt(self, start: int, stop: int | None) -> Iterator[bytes]:
        if stop is not None and stop <= start:
            return
        wanted = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
        with self._request("GET", wanted) as response:
            self._check_version(response)
            if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            position, size = self._extent(response, start)
            # Some servers label a .gz file as an encoding of its content. Its checksum is that of the file.
            for block in response.iter_raw() if response.url.path.endswith(".gz") else response.iter_bytes():
                if stop is not None and position >= stop:
                    return
                if part := block[max(start - position, 0) : None if stop is None else stop - position]:
                    yield part
                position += len(block)
        if size is not None and position < (size if stop is None else min(size, stop)):
            raise TransientError(self._failure(f"the answer ended at byte {position} of {size}"))

    def _extent(self, response: httpx.Response, start: int) -> tuple[int, int | None]:
        """Where in the file the body starts, and the size of the whole file if the body alone doesn't show it."""
        if response.status_code != httpx.codes.PARTIAL_CONTENT:  # Range was ignored, or not sent
            return 0, None if "Content-Length" in response.headers else self.size
        match = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        if not match or int(match[1]) > start:
            raise UnreachableError(self._failure("the server sent another range than was asked for"))
        return int(match[1]), self.size if match[2] == "*" else int(match[2])

    def _check_version(self, response: httpx.Response) -> None:
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        if self._steady and self.version not in (None, version):
            raise self._changed()
        self.version = version

    @contextmanager
    def _request(self, method: str, headers: dict[str, str]) -> Iterator[httpx.Response]:
        try:
            host = httpx.URL(self.url).netloc.decode()
            time.sleep(max(_quiet_until.get(host, 0) - time.monotonic(), 0))
            headers = {"User-Agent": user_agent(), "Accept-Encoding": "identity", **self._headers, **headers}
            with _client().stream(method, self.url, headers=headers, timeout=retry.timeout()) as response:
                self._check_status(response, host)
                if not self._has_answered:
                    self.stamp, self._has_answered = _stamp_of(response), True
                yield response
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
            raise InputError(f"{redact(self.url)} is not a valid URL") from None
        except httpx.TimeoutException as error:
            silence = f"the server was silent for {retry.timeout():g} s"
            raise TransientError(self._failure(silence), reached=not isinstance(error, httpx.ConnectTimeout)) from None
        except httpx.TransportError as error:
            reason = str(error) or "the connection broke"
            raise TransientError(self._failure(reason), reached=not isinstance(error, httpx.ConnectError)) from None
        except httpx.HTTPError as error:
            raise UnreachableError(self._failure(str(error))) from None

    def _check_status(self, response: httpx.Response, host: str) -> None:
        status = response.status_code
        if status in (200, 206, 416):
            return
        if status in (404, 410):
            raise AbsentError(redact(self.url))
        failure = self._failure(f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip())
        if status not in (*_PASSING, *self._busy):
            raise (ForbiddenError if status in (401, 403) else UnreachableError)(failure)
        wait = retry_after(response.headers)
        if wait > retry.MAX_WAIT_SECONDS:
            failure += f" and asked for a pause of {wait:.0f} s"
        elif wait:
            _quiet_until[host] = time.monotonic() + wait
        raise TransientError(failure, retry_after=wait, is_busy=status in self._busy)

    def _changed(self) -> ChangedError:
        return ChangedError(self._failure("it changed while it was being read; run the command again"))

    def _failure(self, reason: str) -> str:
        return f"can't read {redact(self.url)}: {reason}"


def _stamp_of(response: httpx.Response) -> str | None:
    """The size with the ETag or the date. They hold only for one path, and a redirect may lead to another."""
    headers, url = response.headers, response.url
    size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    tag, date = headers.get("ETag", ""), int(http_time(headers.get("Last-Modified", "")) or 0)
    # A weak tag may stand for other bytes, and nginx's is only the date.
    if tag and not tag.startswith(("W/", f'"{date:x}-')):
        # Without a length or chunks, an answer that was cut short would pass for the file from then on.
        return f"{url.path} {tag} {size}" if size or "Transfer-Encoding" in headers else None
    # A date counts whole seconds, so a file could change again within this one. Some servers date all files 1970.
    is_past = 1 < date <= (http_time(headers.get("Date", "")) or time.time()) - 1
    is_chosen_by_query = response.history and url.query
    return (
        f"{url.host}{url.path} {tag} {size} {date}" if size.isdigit() and is_past and not is_chosen_by_query else None
    )


@cache
def _client() -> httpx.Client:
    """It drops `Authorization` when a redirect leads to another host."""
    return httpx.Client(follow_redirects=True)


# A forked child, such as a DataLoader's worker, would share its parent's connections, and a lock that may be held.
os.register_at_fork(after_in_child=_client.cache_clear)
