"""Keeping or dropping documents by the site that they come from."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, Self
from urllib.parse import unquote

from pydantic import AfterValidator, model_validator

from veritok._curation.filters import Drop, Filter, Judge, TextDocument
from veritok._util.models import LISTED

_PARTS = re.compile(
    r"(?:[A-Za-z][A-Za-z0-9+.-]*:(?=//))?/*(?:[^/?#]*@)?([^/?#]*?)\.?(?::[0-9]*)?([/?][^#]*)?(?:#.*)?", re.S
)


def host_and_path(url: str) -> tuple[str, str]:
    """One spelling for the URLs of a page: without the scheme, user, port, `www.`, fragment and last slash.

    The path keeps its query, and its case.
    """
    parts = _PARTS.fullmatch(url.strip(" \t"))
    assert parts
    return parts[1].encode().lower().decode().removeprefix("www."), unquote(parts[2] or "").rstrip("/")


def route_of(url: str) -> str:
    """A fragment such as `#/post/1` or `#!post/1`, by which an app names a page, and not a place in one."""
    fragment = unquote(url.strip(" \t").partition("#")[2])
    route = fragment.lstrip("/!").rstrip("/")
    return f"#/{route}" if route and fragment.startswith(("/", "!")) else ""


def _site(text: str) -> str:
    if route_of(text):
        raise ValueError("a site ends before the #, so this would stand for all of its pages: use corpus.exclude")
    host, path = host_and_path(text.removeprefix("*").removeprefix("."))
    if not host or re.search(r"[*, ]", host):
        raise ValueError('expected one site, such as "spam.example" or "forum.example/off-topic"')
    return host + path


Sites = Annotated[tuple[Annotated[str, AfterValidator(_site)], ...], LISTED]


class UrlFilter(Filter):
    """Keeps or drops documents by their site. A site includes its subdomains, and a path the pages below it."""

    lists: ClassVar[tuple[str, ...]] = ("block", "allow")

    block: Sites = ()
    """Sites to drop, such as `"forum.example/off-topic"`."""
    allow: Sites = ()
    """The only sites to keep. A document without a URL is then dropped."""

    @model_validator(mode="after")
    def _lists_sites(self) -> Self:
        if not self.block and not self.allow:
            raise ValueError('give block = ["spam.example"], or allow')
        return self

    def start(self, read: Callable[[str], bytes]) -> Judge:
        blocked, allowed = set(self.block), set(self.allow)

        def judge(document: TextDocument) -> str | Drop:
            sites = list(_sites_of(document.url))
            if not blocked.isdisjoint(sites):
                return Drop("block")
            return Drop("allow") if allowed and allowed.isdisjoint(sites) else document.text

        return judge


def _sites_of(url: str) -> Iterator[str]:
    host, path = host_and_path(url)
    labels, folders = host.rsplit(".", 16), path.partition("?")[0].split("/", 16)
    for first in range(len(labels)):
        site = ".".join(labels[first:])
        yield site + path  # with its query
        for last in range(1, len(folders) + 1):
            yield site + "/".join(folders[:last])
