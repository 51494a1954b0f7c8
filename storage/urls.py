"""URLs as users give them: for stores, sources and mirrors."""

import os
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl

from veritok.errors import InputError

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)(?:://|::)", re.ASCII | re.IGNORECASE)
_S3_QUERY = re.compile(r"\?(?=[a-z_]+=)", re.ASCII | re.IGNORECASE)  # any other question mark is a glob's


def scheme_of(url: str) -> str:
    """The URL's scheme in lower case, or "" for a path."""
    match = _SCHEME.match(url)
    return match[1].lower() if match else ""


def redact(url: str) -> str:
    """The URL without the parts that can hold a secret, for messages and run records."""
    if not scheme_of(url):
        return url
    return re.sub(r"://[^/]*@", "://", re.split(r"\?(?=[^/]*=)", url)[0])


def user_agent() -> str:
    """Wikimedia answers 403 to a library's default; it asks for a name, a version and a contact."""
    contact = os.environ.get("VERITOK_CONTACT", "verifiable data pipeline; no contact set")
    return f"veritok/{version('veritok')} ({contact})"


def split_s3_url(url: str) -> tuple[str, dict[str, Any]]:
    """Split `s3://bucket/path?endpoint=URL&profile=NAME&region=NAME&anonymous=true` into a path and s3fs options."""
    path, *query = _S3_QUERY.split(url.partition("://")[2], maxsplit=1)
    if "@" in path.partition("/")[0]:
        raise InputError(f"{redact(url)} holds credentials: put them in the AWS environment or a profile instead")
    # The listing cache would hide what other writers add.
    options: dict[str, Any] = {"use_listings_cache": False}
    for key, value in parse_qsl("".join(query)):
        match key:
            case "endpoint":
                options["endpoint_url"] = value
            case "profile":
                options["profile"] = value
            case "region":
                options["client_kwargs"] = {"region_name": value}
            case "anonymous":
                options["anon"] = value == "true"
            case _:
                raise InputError(
                    f"{redact(url)} has the option {key!r}; an S3 URL takes endpoint, profile, region and anonymous"
                )
    return path.rstrip("/"), options
