"""A store behind any static web server: read-only, and it can't list."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import httpx

from veritok.errors import ForbiddenError, InputError, UnreachableError
from veritok.storage.backends.base import BLOCK_BYTES, AbsentError, Backend, Listed
from veritok.storage.urls import redact, user_agent


class WebBackend(Backend):
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        headers = {"User-Agent": user_agent(), "Accept-Encoding": "identity"}
        self._client = httpx.Client(headers=headers, follow_redirects=True, timeout=60)

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if stop is not None and stop <= start:
            return
        headers = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
        with self._request("GET", key, headers) as response:
            if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            # A server that ignores Range sends the whole body.
            position = start if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
            for block in response.iter_bytes(BLOCK_BYTES):
                yield block[max(start - position, 0) : None if stop is None else stop - position]
                position += len(block)
                if stop is not None and position >= stop:
                    return

    def exists(self, key: str) -> bool:
        try:
            with self._request("HEAD", key, {}):
                return True
        except AbsentError:
            return False

    def write(self, key: str, blocks: Iterable[bytes]) -> NoReturn:
        self._refuse("written to")

    def create(self, key: str, data: bytes) -> NoReturn:
        self._refuse("written to")

    def delete(self, key: str) -> NoReturn:
        self._refuse("written to")

    def list(self, folder: str) -> Iterator[Listed]:
        self._refuse("listed")

    def _refuse(self, action: str) -> NoReturn:
        raise InputError(f"{redact(self.url)} is a web server, so it can't be {action}: use a folder or an s3:// URL")

    @contextmanager
    def _request(self, method: str, key: str, headers: dict[str, str]) -> Iterator[httpx.Response]:
        place = f"{redact(self.url)}/{key}"
        try:
            with self._client.stream(method, f"{self.url}/{key}", headers=headers) as response:
                status = response.status_code
                if status in (404, 410):
                    raise AbsentError(key)
                if status not in (200, 206, 416):
                    kind = ForbiddenError if status in (401, 403) else UnreachableError
                    raise kind(f"can't read {place}: the server answered {status} {response.reason_phrase}")
                yield response
        except httpx.HTTPError as error:
            raise UnreachableError(f"can't read {place}: {error or type(error).__name__}") from error
