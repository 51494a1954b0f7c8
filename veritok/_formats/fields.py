"""Records that are made of fields, of which the recipe says which are the text, the id, the title and the URL."""

import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from veritok._formats import conversations
from veritok._formats.base import FileSlice, Format, RawRecord, Row
from veritok._formats.faults import MAX_RECORD_BYTES, RecordFault
from veritok._formats.plain_text import decode
from veritok.configs.editions import CONVERSATIONS

MAX_ID_CHARS = 2048


class FieldFormat(Format):
    """The base of formats whose records have fields. A record's data is a dictionary, unless `parse` says otherwise."""

    settings = ("text_field", "id_field", "title_field", "url_field")

    def parse(self, data: Any) -> Mapping[str, Any]:
        """A record's fields."""
        fields: Mapping[str, Any] = data
        return fields

    def columns(self, part: FileSlice, likely: Sequence[str]) -> Sequence[str]:
        """The names that a table gives its fields, if it gives them once for all. One may be among `likely`."""
        return ()

    def row(self, record: RawRecord) -> Row:
        options, fields, conversation = self.options, self.parse(record.data), None
        lists = self.message_fields(fields)
        if lists and options.text_field == "text" and fields.get("text") and "text" not in lists:
            self.firsts.setdefault("both", record.place)
            self.beside_text = next(iter(lists))
        elif lists:
            if len(lists) > len(options.text_fields):
                raise RecordFault("several fields hold messages", f"set text_field to one of {list(lists)}")
            parent = self.field(fields, next(iter(lists)).rpartition(".")[0])  # a logged request has its tools there
            beside = {**fields, **parent} if isinstance(parent, dict) else fields
            conversation = conversations.read_conversation(lists, beside, is_named=options.text_field != "text")
        texts = [conversation.text] if conversation else self._text_values(fields)
        own_id = self._label(fields, options.id_field, "id")
        if len(own_id) > MAX_ID_CHARS:
            raise RecordFault(f"the id is over the limit of {MAX_ID_CHARS} characters")
        title, url = self._label(fields, options.title_field, "title"), self._label(fields, options.url_field, "url")
        whole = "\n\n".join(filter(None, [_as_text(text, "the text") for text in texts]))
        row = Row(own_id, title, url, whole)
        return self.carrying(row._replace(conversation=conversation.stored) if conversation else row, fields)

    def message_fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a record's fields that hold its messages, or ought to, with their values."""
        field = self.options.text_field
        text = fields.get(field) if type(field) is str else None
        # Most records are plain documents, and their first letter tells.
        is_prose = isinstance(text, (str, bytes)) and text[:1].isalnum()
        if is_prose and (field != "text" or conversations.USUAL_FIELDS.isdisjoint(fields)):
            return {}
        if self.file_type.edition < CONVERSATIONS:
            return {}
        if field != "text":
            named = {name: own for name in self.options.text_fields if (own := self.field(fields, name)) is not None}
            return named if all(map(_is_for_messages, named, named.values())) else {}
        if conversations.holds_messages(text, "text"):
            return {"text": text}
        usual = {name: fields[name] for name in sorted(conversations.USUAL_FIELDS.intersection(fields))}
        found = {name: value for name, value in usual.items() if conversations.holds_messages(value)}
        return found or dict(list(usual.items())[: text is None])

    def conversation_columns(self, names: Sequence[str]) -> list[str]:
        """The columns of a table that no setting names, and that count only in a row with `message_fields`."""
        options, wanted = self.options, frozenset[str]()
        if self.file_type.edition < CONVERSATIONS or not options.text_fields:
            return []
        if not conversations.USUAL_FIELDS.isdisjoint(names if options.text_field == "text" else options.text_fields):
            wanted = conversations.USUAL_FIELDS | conversations.REFUSED_FIELDS
        named = columns_for(names, options.named_fields)
        return [name for name in names if name in wanted | conversations.SIDE_FIELDS and name not in named]

    def _label(self, fields: Mapping[str, Any], name: str, what: str) -> str:
        return _as_label(self.field(fields, name), what) if name in fields or "." in name else ""

    def _text_values(self, fields: Mapping[str, Any]) -> list[Any]:
        names = self.options.text_fields
        if (texts := [text for name in names if (text := self.field(fields, name)) is not None]) or not names:
            return texts
        missing = f"no {' or '.join(json.dumps(name, ensure_ascii=False) for name in names)} field"
        if names[0] in fields:
            raise RecordFault(missing, "its value is null: mend it")
        raise RecordFault(missing, f"set text_field (this record has {_list_keys(fields)})")


def _is_for_messages(name: str, value: Any) -> bool:
    is_usual_list = name in conversations.USUAL_FIELDS and not isinstance(value, str | bytes)
    return is_usual_list or conversations.holds_messages(value, name)


def columns_for(columns: Sequence[str], fields: Sequence[str]) -> list[str]:
    """Those of a table's columns that are one of these fields, or hold one."""
    return [name for name in columns if any(name in (field, field.partition(".")[0]) for field in fields)]


def _list_keys(fields: Mapping[str, Any]) -> str:
    return ", ".join([repr(key[:40]) for key, value in fields.items() if value is not None][:12]) or "no fields"


def _as_label(value: Any, what: str) -> str:
    """An id, title or URL, which may be missing or a number. Spreadsheets and pandas write 7 as 7.0."""
    if value is None:
        return ""
    if isinstance(value, (str, bytes)):
        return _as_text(value, f"the {what}")
    if type(value) in (int, Decimal, UUID):
        return str(value)
    remedy = f'set {what}_field to another field or to ""'
    if isinstance(value, float) and abs(value) >= 2**53:
        raise RecordFault(f"the {what} is a floating-point number that has lost digits", remedy)
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    raise RecordFault(f"the {what} is not a string or a number", remedy)


def _as_text(value: Any, what: str) -> str:
    text = decode(value) if isinstance(value, bytes) else value
    if not isinstance(text, str):
        raise RecordFault(f"{what} is not a string")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise RecordFault(f"{what} holds a lone surrogate") from None
    if size > MAX_RECORD_BYTES:
        raise RecordFault(f"{what} is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return text
