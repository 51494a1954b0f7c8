"""A conversation as a corpus stores it, and the text that stands for it in curation and in a search."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

Message = dict[str, Any]
Edit = Callable[[str], str]

SYSTEM_ROLES = ("system", "developer")

_LABELS = {
    *("type", "function", "name", "arguments", "id"),
    *("description", "parameters", "properties", "required", "object", "string"),
}
"""What every tool and every call says."""
_JSON = re.compile(r'[ \t\r\n]*+"?[{[]')
_LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ESCAPE_LEVELS = 4
"""How deep JSON in a string of JSON is followed."""


@dataclass(frozen=True)
class Conversation:
    """What a chat template is given. Tools and their calls keep the order of their keys, as a template prints it."""

    messages: list[Message]
    tools: list[Any] | None = None

    @classmethod
    def parse(cls, stored: str) -> Self:
        return cls(**json.loads(stored))

    @property
    def stored(self) -> str:
        """The value of the column `conversation`."""
        value = {"messages": self.messages} | ({} if self.tools is None else {"tools": self.tools})
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)

    @property
    def text(self) -> str:
        """The value of the column `text`. The contents come first, so that nothing parts a question from its answer."""
        contents, others = list[str](), list[Any]()
        for message in self.messages:
            for key, value in message.items():
                if key == "content" and isinstance(value, str):
                    contents.append(_unescaped(value) if message.get("role") == "tool" else value)
                elif key != "role":
                    others.append(value)
        lines = (" ".join(_words(value)) for value in [*others, *(self.tools or ())])
        return "\n\n".join(filter(None, [*contents, *lines]))

    @property
    def dialogue(self) -> "Conversation":
        """It without the system prompt and the tools, which many conversations share."""
        return Conversation([message for message in self.messages if message.get("role") not in SYSTEM_ROLES])

    def edited(self, edit: Edit) -> "Conversation":
        """It with every string edited, keys too. What was JSON in a string still is."""
        return Conversation(_edited(self.messages, edit), _edited(self.tools, edit))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [part for pair in value.items() for part in pair] if isinstance(value, dict) else value:
            yield from _words(item)
    elif isinstance(value, str):
        yield from [_unescaped(value)] if value and value not in _LABELS else ()
    elif value is not None:
        yield json.dumps(value)


def _decoded(literal: str) -> str | None:
    """What a string of JSON spells, if it is one."""
    try:
        return str(json.loads(literal))
    except ValueError:
        return None


def _unescaped(text: str, levels: int = _ESCAPE_LEVELS) -> str:
    """If it starts as JSON does, each of its strings as a person would type it."""
    if not (levels and "\\" in text and _JSON.match(text)):
        return text

    def plain(literal: re.Match[str]) -> str:
        return literal[0] if (own := _decoded(literal[0])) is None else f'"{_unescaped(own, levels - 1)}"'

    return _without_surrogates(_LITERAL.sub(plain, text))


def _edited(value: Any, edit: Edit, levels: int = _ESCAPE_LEVELS) -> Any:
    if isinstance(value, dict):
        edited: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            new = edit(key)
            while new != key and (new in edited or new in value):  # two addresses are masked alike
                new += f" {number}"
            edited[new] = _edited(item, edit)
        return edited
    if isinstance(value, list):
        return [_edited(item, edit) for item in value]
    if not isinstance(value, str):
        return value
    # An escape may hide what is to be edited, or be cut in two by the edit, so such a string is edited as it is meant.
    pieces, done = list[str](), 0
    for literal in _LITERAL.finditer(value) if levels and "\\" in value else ():
        if "\\" in literal[0] and (own := _decoded(literal[0])) is not None:
            new = _edited(own, edit, levels - 1)
            spelt = literal[0] if new == own else json.dumps(new, ensure_ascii="\\u" in literal[0])
            pieces += edit(value[done : literal.start()]), _without_surrogates(spelt)
            done = literal.end()
    return "".join([*pieces, edit(value[done:])])


def _without_surrogates(text: str) -> str:
    """Half of a pair becomes its escape again."""
    return text.encode(errors="backslashreplace").decode()
