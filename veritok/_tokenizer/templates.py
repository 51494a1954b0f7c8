"""A chat template as text: where a tokenizer's files keep it, and its one spelling. Nothing here needs Jinja."""

import re
from collections.abc import Mapping
from os.path import commonprefix
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from veritok._tokenizer.canonical import parse_object
from veritok._util.files import read_file
from veritok._util.text import decode
from veritok.errors import InputError

if TYPE_CHECKING:
    from veritok.configs.tokenizer import CommonSettings

MAX_TEMPLATE_CHARS = 2**17
TEMPLATE_LIBRARIES = ("jinja2",)
"""The distributions whose versions shape the text of a conversation."""
DEFAULT, FOR_TOOLS = "default", "tool_use"
"""The names of the two templates that `transformers` picks by itself. Others are left out."""

_FILES = {DEFAULT: "chat_template.jinja", FOR_TOOLS: f"additional_chat_templates/{FOR_TOOLS}.jinja"}
TEMPLATE_FILES = (*_FILES.values(), "chat_template.json")

_PLAIN_MARKER = re.compile(r"<[|｜][A-Za-z0-9_▁]+[|｜]>|<(?:start|end)_of_[a-z]+>")

S = TypeVar("S", bound="CommonSettings")


def is_path(setting: str | None) -> bool:
    """Whether the key `chat_template` names a file. Otherwise it is the template itself, or empty."""
    return bool(setting) and not re.search(r"\{[{%]", str(setting))


def with_template_text(settings: S, base: Path) -> S:
    """The settings with the template itself, in place of the path of its file."""
    if not is_path(settings.chat_template):
        return settings
    path = base / Path(str(settings.chat_template)).expanduser()
    text = _decoded(read_file(path, 8 * MAX_TEMPLATE_CHARS), str(path))
    if path.suffix == ".json" or not text or is_path(text):
        raise InputError(f"chat_template names {path}, which is not a Jinja template such as chat_template.jinja")
    return settings.model_copy(update={"chat_template": text})


def given_templates(text: str | None) -> dict[str, str]:
    """The templates that the key `chat_template` gives, once it is no path."""
    return _canonical({DEFAULT: text})


def templates_in(files: Mapping[str, bytes]) -> dict[str, str]:
    """The templates among a tokenizer's files, by name. As in `transformers`, a file of their own wins."""
    if own := {name: _decoded(files[file], file) for name, file in _FILES.items() if file in files}:
        return _canonical(own)
    for file in "tokenizer_config.json", "chat_template.json":
        if file in files and (found := parse_object(files[file], file).get("chat_template")):
            if isinstance(found, list):
                found = {str(each.get("name")): each.get("template") for each in found if isinstance(each, dict)}
            return _canonical(found if isinstance(found, dict) else {DEFAULT: found})
    return {}


def as_setting(templates: Mapping[str, str]) -> object:
    """What `tokenizer_config.json` holds for them."""
    if templates.keys() == {DEFAULT}:
        return templates[DEFAULT]
    return [{"name": name, "template": text} for name, text in sorted(templates.items())]


def plain_markers(text: str) -> list[str]:
    """What a template spells that can only be meant as a special token, in its order."""
    return list(dict.fromkeys(_PLAIN_MARKER.findall(text)))


def shared_start(one: str, other: str) -> str:
    """As much as two texts have in common at their start."""
    return commonprefix([one, other])  # noqa: RUF071


def _canonical(found: Mapping[str, object]) -> dict[str, str]:
    templates = {}
    for name in filter(found.get, (DEFAULT, FOR_TOOLS)):
        if not isinstance(text := found[name], str) or re.search("[\ud800-\udfff]", text):
            raise InputError('the chat template is not text; chat_template = "" leaves it out')
        if len(text) > MAX_TEMPLATE_CHARS:
            raise InputError(
                f"the chat template is longer than the limit of {MAX_TEMPLATE_CHARS:,} characters; "
                'chat_template = "" leaves it out'
            )
        # Jinja reads all line ends alike, and drops the one that an editor adds.
        templates[name] = re.sub(r"(?<=[^\n])\n\Z", "", re.sub(r"\r\n?", "\n", text))
    return templates


def _decoded(data: bytes, name: str) -> str:
    try:
        return decode(data)
    except UnicodeError:
        raise InputError(f"{name} is not valid UTF-8; save it as UTF-8") from None
