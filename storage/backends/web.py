"""A store behind any static web server: read-only, and it can't list."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

from veritok._util.urls import join, redact
from veritok.errors import InputError
from veritok.storage.backends.base import Backend, Listed
from veritok.storage.backends.web_file import WebFile


class WebBackend(Backend):
    """Each key is a URL below the store's."""

    def __init__(self, url: str) -> None:
        self.url = url

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return WebFile(join(self.url, key)).blocks(start, stop)

    def size(self, key: str) -> int | None:
        return WebFile(join(self.url, key)).measure()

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
