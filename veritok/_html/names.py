"""What an element's names say about it. The words are in `names.toml`."""

import re
import tomllib
from functools import lru_cache, reduce
from operator import or_
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))

# The parts that an element can play on a page. It may have several, so each is a bit.
CONTENT, BYLINE, CAPTION, NOTE, FOREIGN, FURNITURE, LINKS = (1 << bit for bit in range(7))
BOILERPLATE = FOREIGN | FURNITURE | LINKS
ROLES = {
    "content": CONTENT,
    "byline": BYLINE,
    "caption": CAPTION,
    "note": NOTE,
    "foreign": FOREIGN,
    "furniture": FURNITURE,
    "links": LINKS,
}

CLASSES: dict[str, list[str]] = _TABLES["classes"]
NOTICE_WORDS = frozenset(word.encode() for word in _TABLES["text"]["notice"])

_LISTED = {word.encode(): ROLES[role] for role, words in _TABLES["roles"].items() for word in words}
_STEM = re.compile(b"|".join(word[1:] for word in _LISTED if word.startswith(b"*")))
_LETTERS = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256)).lower()
# Blogs list a post's topics and its layout among its classes, as in `tag-cookies` and `has-sidebar`.
_NO_ROLE = ("tag-", "category-", "format-", "has-", "with-", "no-")


@lru_cache(maxsize=2**14)
def roles_in(name: str) -> int:
    """The roles that the words of a tag, a class or an id stand for."""
    roles = 0
    if not name.startswith(_NO_ROLE):
        for word in name.encode().translate(_LETTERS).split():
            roles |= _roles_of(word)
    return roles


@lru_cache(maxsize=2**14)
def _roles_of(word: bytes) -> int:
    return reduce(or_, (_LISTED[b"*" + stem] for stem in _STEM.findall(word)), _LISTED.get(word, 0))
