"""The two spellings of a SHA-256: a digest (`sha256:<hex>`) names an object; a hash (bare hex) names nothing stored."""

import hashlib
import re
from io import BufferedReader
from typing import Annotated

from pydantic import StringConstraints

from veritok.errors import InputError

PREFIX = "sha256:"

Digest = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]

_FULL = re.compile(r"(?:sha256:)?([0-9a-f]{64})", re.ASCII | re.IGNORECASE)


def digest_of(data: bytes) -> str:
    """The name that these bytes have in a store."""
    return PREFIX + hashlib.sha256(data).hexdigest()


def digest_of_file(file: BufferedReader) -> str:
    """The same for what is left to read of a file."""
    return PREFIX + hashlib.file_digest(file, "sha256").hexdigest()


def parse_digest(text: str) -> str | None:
    """The digest that `text` spells out in full, with or without its prefix; otherwise None."""
    match = _FULL.fullmatch(text)
    return PREFIX + match[1].lower() if match else None


def expected_digest(text: str) -> str:
    """The digest that a user holds a check to. A prefix or a name would leave the choice to whoever is checked."""
    if digest := parse_digest(text):
        return digest
    raise InputError(f"the expected digest must be given in full, as sha256: and 64 hex digits, not {text[:100]!r}")


def hex_of(digest: str) -> str:
    """The digest without its prefix. It becomes part of paths, so anything else is refused."""
    if parse_digest(digest) != digest:
        raise ValueError(f"not a digest: {digest!r}")
    return digest.removeprefix(PREFIX)


def short(digest: str) -> str:
    """The first twelve hex digits, which are enough to name an artifact in one store."""
    return digest.removeprefix(PREFIX)[:12]
