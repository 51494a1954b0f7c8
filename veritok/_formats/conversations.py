"""Telling the records that hold messages, and bringing their many spellings to the one that a chat template reads."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from veritok._formats.faults import MAX_RECORD_BYTES, RecordFault
from veritok._formats.plain_text import decode
from veritok.storage.conversations import SYSTEM_ROLES, Conversation, Message
from veritok.storage.records import is_deeper

MAX_MESSAGES = 100_000
MAX_DEPTH = 64


def _spellings(*names: str) -> frozenset[str]:
    return frozenset(spelt for name in names for spelt in (name, name.capitalize(), name.upper()))


USUAL_FIELDS = _spellings("messages", "conversations", "conversation")
"""Where messages are found without a setting."""
SIDE_FIELDS = _spellings("system", "system_prompt", "tools")
_MEDIA_FIELDS = _spellings("image", "images", "audio", "audios", "video", "videos")
REFUSED_FIELDS = _MEDIA_FIELDS | _spellings("chosen", "rejected", "label", "kto_tag")
"""Beside a usual field, they may show that the messages are not all of the example."""
_PLAIN_FIELDS = _spellings("text", "content", "body", "code")
"""A string there is a document, even if it is a file of messages."""

_ROLES = {
    **{role: role for role in SYSTEM_ROLES},
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bing", "bard", "model", "function_call"], "assistant"),
    **dict.fromkeys(["tool", "observation", "function", "function_response", "ipython"], "tool"),
}
_KEYS = {"role": "role", "from": "role", "content": "content", "value": "content"}
_TRAINS = dict.fromkeys(["weight", "loss", "loss_weight", "loss_mask", "step_loss_mask", "train", "training"], True)
_TRAINS |= {"trainable": True, "mask": False, "masked": False}
"""Flags on a message, each with the value that says to train on it."""
_OTHER_KEYS = {"name", "tool_calls", "tool_call_id", "tool_plan", "tools", "functions", "function_calls", "refusal"}
_OTHER_KEYS |= {"reasoning_content", "reasoning", "thinking"}
"""Those that templates read. The rest is metadata, such as a time or an address, which would tell copies apart."""
_TEXT_PARTS = ("text", "input_text", "output_text")

_START = re.compile(r'\s*+(?:\{\s*+"messages":\s*+)?\[\s*+"?\{')
_SPEAKER = re.compile(rf"""["'](?:role|from)\\?["']\s*:\s*\\?["'](?:{"|".join(_ROLES)})\\?["']""", re.IGNORECASE)
_TOOLS = 'the field "tools"'
_TOO_DEEP = f"the conversation is nested deeper than the limit of {MAX_DEPTH} levels"


def holds_messages(value: Any, name: str = "") -> bool:
    """Whether a field's value is a list with a message in it, or that as JSON."""
    if isinstance(value, list):
        return any(map(_is_message, value))
    if name in _PLAIN_FIELDS or not isinstance(value, str | bytes):
        return False
    if isinstance(value, bytes):
        value = value.decode(errors="replace") if value.lstrip().startswith((b"[", b"{")) else ""
    return bool(_START.match(value) and _SPEAKER.search(value))


def _is_message(item: Any) -> bool:
    if isinstance(item, dict):
        return any(_KEYS.get(key.lower()) == "role" and _speaker(value) in _ROLES for key, value in item.items())
    return isinstance(item, str) and holds_messages(f"[{item}")


def _speaker(role: Any) -> str:
    return str(role).strip(" ").lower()


def read_conversation(values: Mapping[str, Any], fields: Mapping[str, Any], *, is_named: bool) -> Conversation:
    """The messages of some of a record's fields, one after another. If `is_named`, the recipe chose those."""
    lists = [_listed_messages(value, name) for name, value in values.items()]
    pairs = *fields.items(), *lists[0][1].items()
    side = {name.lower(): value for name, value in pairs if name in SIDE_FIELDS or name in REFUSED_FIELDS}
    if not USUAL_FIELDS.isdisjoint(values):
        _refuse_other_examples(side, is_named)
    listed = [item for own, _ in lists for item in own]
    if len(listed) > MAX_MESSAGES:
        raise RecordFault(f"the conversation is over the limit of {MAX_MESSAGES:,} messages")
    messages = [_message(item, f"message {number}") for number, item in enumerate(listed, 1)]
    roles = {message["role"] for message in messages}
    if "assistant" not in roles:
        raise RecordFault("the conversation has no message of the assistant")
    if len(roles) == 1:
        remedy = 'if its prompt is in another field, name both, as in text_field = ["prompt", "completion"]'
        raise RecordFault("the conversation has only messages of the assistant", remedy)
    for name in filter(side.get, ("system", "system_prompt")):
        if not (system := _content(side[name], f'the field "{name}"')):
            continue
        if messages[0]["role"] not in SYSTEM_ROLES:
            messages.insert(0, {"role": "system", "content": system})
        elif messages[0]["content"] != system:
            raise RecordFault(f'the field "{name}" and the first message give different system prompts')
    tools = None if side.get("tools") in ("", b"") else _parsed(side.get("tools"), _TOOLS)
    return _checked(Conversation(messages, None if tools is None else _objects(tools, _TOOLS)))


def contents_in(value: Any, name: str) -> list[str]:
    """What an evaluation item's messages say, apart from a system prompt. It needs no answer."""
    messages = map(_respelt, _listed_messages(value, name)[0])
    said = (each for each in messages if _speaker(each.get("role")) not in SYSTEM_ROLES and each.get("content"))
    return [_content(each["content"], "a message") for each in said]


def _refuse_other_examples(side: Mapping[str, Any], is_named: bool) -> None:
    for name in side:
        if name in _MEDIA_FIELDS and side[name]:
            raise RecordFault(f'the conversation comes with the field "{name}", and only text can be read')
    is_pair = side.get("chosen") and side.get("rejected")
    if not is_named and (is_pair or side.get("label") is False or side.get("kto_tag") is False):
        remedy = 'to train on the better answers alone, name their messages, as in text_field = "chosen"'
        raise RecordFault("the record is preference data, with an answer that is not to be learned", remedy)


def _listed_messages(value: Any, name: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """They come with the fields beside them, if the value is a whole record, as a corpus's `conversation` is."""
    what = f"the field {json.dumps(name, ensure_ascii=False)}"
    if isinstance(value, str | bytes) and value[:1].isalnum():
        raise RecordFault(f"{what} is not a list of messages", f'if it is plain text, set text_field = "{name}"')
    record = parsed if isinstance(parsed := _parsed(value, what), dict) else {"messages": parsed}
    return _objects(record.get("messages"), what), record


def _objects(value: Any, what: str) -> list[dict[str, Any]]:
    """Tables often hold the list, or each of its items, as a string of JSON."""
    listed = _parsed(value, what)
    if isinstance(listed, list):
        objects = [_parsed(item, what) for item in listed]
        if all(isinstance(item, dict) for item in objects):
            return objects
    raise RecordFault(f"{what} is not a list of objects")


def _parsed(value: Any, what: str) -> Any:
    if not isinstance(value, str | bytes):
        return value
    try:
        return json.loads(decode(value) if isinstance(value, bytes) else value)
    except RecursionError:
        raise RecordFault(_TOO_DEEP) from None
    except ValueError:
        raise RecordFault(f"{what} is a string that is not JSON", "write it with json.dumps, or as a list") from None


def _respelt(item: Mapping[str, Any]) -> Message:
    """A null stands for a key that the message lacks, as a table has no other way to say so."""
    return {_KEYS.get(key.lower(), key): value for key, value in item.items() if value is not None}


def _message(item: Mapping[str, Any], what: str) -> Message:
    rest = _respelt(item)
    if len(rest) < sum(value is not None for value in item.values()):
        raise RecordFault(f"{what} has two roles or two contents")
    speaker, content = _speaker(rest.pop("role", "")), rest.pop("content", None)
    if not (role := _ROLES.get(speaker)):
        remedy = "use system, user, assistant or tool" + f" in place of {speaker[:40]!r}" * bool(speaker)
        raise RecordFault(f"{what} has {'an unknown' if speaker else 'no'} role", remedy)
    for key in list(rest):
        if key in _MEDIA_FIELDS and rest[key]:
            raise RecordFault(f'{what} has the key "{key}", and only text can be read')
        if key.lower() in _TRAINS and rest.pop(key) != _TRAINS[key.lower()] and role == "assistant":
            remedy = "take the key out to train on it, or end the conversation before it"
            raise RecordFault(f'{what} is flagged by "{key}", and all that the assistant says is trained on', remedy)
    if "function_call" in rest:
        raise RecordFault(f'{what} has the key "function_call", which templates ignore', "write it as tool_calls")
    if speaker == "function_call":
        calls = _parsed(content, what)
        functions = _objects([calls] if isinstance(calls, dict) else calls, what)
        rest["tool_calls"], content = [{"type": "function", "function": each} for each in functions], None
    # A template takes the mere key for a call, and then leaves out the content.
    if calls := _parsed(rest.pop("tool_calls", None) or None, f"tool_calls in {what}"):
        rest["tool_calls"] = _objects(calls, f"tool_calls in {what}")
    if content is None and not (calls and role == "assistant"):
        raise RecordFault(f"{what} has no content")
    # The order of a table's keys is that of its schema, so it must not tell two messages apart.
    return {
        "role": role,
        "content": content if content is None else _content(content, what),
        **{key: rest[key] for key in sorted(_OTHER_KEYS & rest.keys())},
    }


def _content(value: Any, what: str) -> str:
    if isinstance(value, str | bytes):
        return decode(value) if isinstance(value, bytes) else value
    parts: Sequence[Any] = value if isinstance(value, list) else [None]
    texts: list[Any] = [
        part.get("text") if isinstance(part, dict) and (part.get("type") or "text") in _TEXT_PARTS else part
        for part in parts
    ]
    if not all(isinstance(text, str) for text in texts):
        raise RecordFault(f"{what} holds something other than text", "leave out images, audio and other objects")
    return "".join(texts)


def _checked(conversation: Conversation) -> Conversation:
    if is_deeper(vars(conversation), MAX_DEPTH):
        raise RecordFault(_TOO_DEEP)
    try:
        size = len(conversation.stored.encode())
    except UnicodeEncodeError:
        raise RecordFault("the conversation holds a lone surrogate") from None
    except (TypeError, ValueError):
        raise RecordFault("the conversation holds NaN, or another value that JSON lacks") from None
    if size > MAX_RECORD_BYTES:
        raise RecordFault(f"the conversation is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return conversation
