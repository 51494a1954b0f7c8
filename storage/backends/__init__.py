"""The places that can hold a store: a folder, an S3 bucket, or (to read) any static web server."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import lazy_loader  # type: ignore[import-untyped]

from veritok._util.release import NotInstalledError
from veritok._util.urls import redact, scheme_of
from veritok.errors import InputError
from veritok.storage.backends.base import AbsentError, Backend, FullError, Listed
from veritok.storage.backends.folder import FolderBackend

if TYPE_CHECKING:
    from veritok.storage.backends import s3, web

__all__ = ["AbsentError", "Backend", "FullError", "Listed", "open_backend", "s3", "web"]

# These two load on first use: their libraries are slow to import, and a local build needs neither.
__getattr__ = lazy_loader.attach(__name__, ["s3", "web"])[0]


def open_backend(url: str) -> Backend:
    """The back end for a path or a URL. Nothing is read yet."""
    match scheme_of(url):
        case "" | "file" as scheme:
            return FolderBackend(Path(unquote(url.partition("://")[2]) if scheme else url))
        case "s3":
            if not find_spec("s3fs"):
                raise NotInstalledError("S3 needs an extra: in your clone of veritok, run `pip install './client[s3]'`")
            from veritok.storage.backends.s3 import S3Backend

            return S3Backend(url)
        case "http" | "https":
            from veritok.storage.backends.web import WebBackend

            return WebBackend(url)
    raise InputError(f"a store is a folder, or an s3://, http:// or https:// URL, not {redact(url)}")
