"""The parts of a document's id that veritok makes. Each starts with `~`, and depends on that record alone.

An id is its source's name, a colon, and the record's own id or one from `of_text`. A `tag` follows it only where
several texts have that id, and a number only where `dedup = "none"` keeps several copies of a record without an id.
"""

import re
from hashlib import sha256

MADE_FROM_TEXT = r"^[^:]*:~[0-9a-f]{20}$"
"""The pattern of an id whose record had none."""
TAG_AT_THE_END = r"~[0-9a-f]{16}$"

_NUMBERED = re.compile(r"([^:]*:~[0-9a-f]{20}(?:~[0-9a-f]{16})?)(~[0-9]{1,15})")
_TAGGED = re.compile(r"([^:]*:.+)(~[0-9a-f]{16})", re.DOTALL)
_SPELLS_NOTHING = re.compile(r"#?[0-9]+|~[0-9a-f]{20}|~[0-9a-f]{32}")


def of_text(text: str) -> str:
    """What stands for the id of a record that has none."""
    return "~" + sha256(text.encode()).hexdigest()[:20]


def tag(text_hash: bytes) -> str:
    """What tells a record from others with its id, given its text's SHA-256."""
    return "~" + text_hash[:8].hex()


def split(id_: str) -> tuple[str, str, str]:
    """An id as its record had it, its tag, and its number as a copy. The last two are often empty."""
    id_, number = parts.groups() if (parts := _NUMBERED.fullmatch(id_)) else (id_, "")
    own, text_tag = parts.groups() if (parts := _TAGGED.fullmatch(id_)) else (id_, "")
    return own, text_tag, number


def hidden(id_: str) -> str:
    """An id that can be worked out from this one, and spells nothing. A number or a hash stays as it is."""
    source, _, own = id_.partition(":")
    if _SPELLS_NOTHING.fullmatch(own):
        return id_
    return f"{source}:~{sha256(b'veritok.id.v1:' + id_.encode(errors='surrogatepass')).hexdigest()[:32]}"


def published_forms(id_: str, text: str) -> list[str]:
    """What a record's id may become after the filters: with its tag or without, and then the same if it is hidden."""
    text_tag = tag(sha256(text.encode()).digest())
    return [own + ending for own in (id_, hidden(id_)) for ending in (text_tag, "")]


def hidden_forms(id_: str) -> set[str]:
    """What the ledger may list a published id as, once its document has been excluded."""
    own, text_tag, _ = split(id_)
    return {hidden(id_), hidden(own) + text_tag}
