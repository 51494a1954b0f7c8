"""A conversation as a corpus stores it, and the text that stands for it in curation and in a search."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

Message = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    """What a chat template is given. Keys keep the order that they came in, as a template prints them in it."""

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
        """The value of the column `text`."""
        return "\n\n".join(filter(None, _strings([self.tools, self.messages])))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [value[key] for key in value if key != "role"] if isinstance(value, dict) else value:
            yield from _strings(item)
