"""URLs as users give them: for stores, sources and mirrors."""

import os
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, quote

from veritok._util.release import release
from veritok.errors import InputError

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)(?:://|::)", re.ASCII | re.IGNORECASE)
_QUERY = re.compile(r"\?(?=[^/?=]+=)")  # outside the web, any other question mark is a glob's
_URL_IN_TEXT = re.compile(r"[a-z][a-z0-9+.-]+://\S+", re.ASCII | re.IGNORECASE)
_USER = re.compile(r"://(?:[^/?#]*|[^/:@\[]+:(?!:|[0-9]+[/?#])[^@]*)@")  # a secret can hold a slash
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def scheme_of(url: str) -> str:
    """The URL's scheme in lower case, or "" for a path."""
    match = _SCHEME.match(url)
    return match[1].lower() if match else ""


def split_query(url: str) -> tuple[str, str]:
    """A URL without its options, and those options with their question mark. A path has none."""
    match scheme_of(url):
        case "":
            return url, ""
        case "http" | "https":
            found = re.search(r"[?#]", url)
        case _:
            found = _QUERY.search(url)
    return (url[: found.start()], url[found.start() :]) if found else (url, "")


def join(url: str, name: str) -> str:
    """The URL of something in a folder, with the folder's options."""
    place, query = split_query(url)
    return f"{place.rstrip('/')}/{name}{query}"


def redact(text: str) -> str:
    """A URL, or a message that quotes URLs, without the parts that can hold a secret."""
    if scheme_of(text):
        return split_query(_USER.sub("://", text))[0]
    return _URL_IN_TEXT.sub(lambda match: redact(match[0]), text)


def user_agent() -> str:
    """Wikimedia answers 403 to a library's default; it asks for a name, a version and a contact."""
    contact = quote(
        os.environ.get("VERITOK_CONTACT") or "verifiable data pipeline; no contact set", safe=" @:/;,+<>=?&"
    )
    return f"veritok/{release()} ({contact})"


def http_time(header: str) -> float | None:
    """The time that a header spells, if it does."""
    try:
        return parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after(headers: Mapping[str, str]) -> float:
    """The pause that a refusal asks for. `Retry-After` holds seconds or a date; the hub sends `RateLimit` instead."""
    header = headers.get("Retry-After", "")
    if header.isascii() and header.isdigit():
        return float(header)
    if reset := re.search(r"\br=0; ?t=([0-9]{1,9})", headers.get("RateLimit", "")):
        return float(reset[1])
    return max((http_time(header) or 0) - time.time(), 0)


def split_s3_url(url: str) -> tuple[str, dict[str, Any]]:
    """Split `s3://bucket/path?endpoint=URL&profile=NAME&region=NAME&anonymous=true` into a path and s3fs options."""
    place, query = split_query(url)
    path = place.partition("://")[2]
    given = parse_qsl(query[1:], keep_blank_values=True)
    if any(map(_USER.search, [place, *(value for _, value in given)])):
        raise InputError(f"{redact(url)} holds credentials: put them in the AWS environment or a profile instead")
    if not path.partition("/")[0]:
        raise InputError(f"{redact(url)} names no bucket: write s3://bucket/path")
    # The listing cache would hide what other writers add.
    options: dict[str, Any] = {"use_listings_cache": False}
    for key, value in given:
        match key:
            case "endpoint" | "profile" | "region" if not value:  # the default would be another service or account
                raise InputError(f"{redact(url)} has the option {key} without a value")
            case "endpoint":
                options["endpoint_url"] = value
            case "profile":
                options["profile"] = value
            case "region":
                options["client_kwargs"] = {"region_name": value}
            case "anonymous":
                if value.lower() not in _TRUTHS:
                    raise InputError(f"{redact(url)} has the option anonymous, which must be true or false")
                options["anon"] = _TRUTHS[value.lower()]
            case _:
                raise InputError(
                    f"{redact(url)} has the option {key!r}; an S3 URL takes endpoint, profile, region and anonymous"
                )
    return path.rstrip("/"), options
