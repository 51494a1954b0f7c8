"""Records that are made of fields, of which the recipe says which are the text, the id, the title and the URL."""

import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from veritok._formats.base import FileSlice, Format, RawRecord, Row
from veritok._formats.faults import MAX_RECORD_BYTES, RecordFault
from veritok._formats.plain_text import decode
from veritok.configs.editions import CONVERSATIONS
from veritok.storage.conversations import Conversation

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
        options, fields = self.options, self.parse(record.data)
        if options.version >= CONVERSATIONS and isinstance(fields.get("messages"), list):
            conversation = Conversation(fields["messages"], fields.get("tools"))
            own_id = _as_label(self.field(fields, options.id_field), "id")
            return self.carrying(Row(own_id, text=conversation.text, conversation=conversation.stored), fields)
        texts = [text for name in options.text_fields if (text := self.field(fields, name)) is not None]
        if options.text_fields and not texts:
            names = " or ".join(json.dumps(name, ensure_ascii=False) for name in options.text_fields)
            if options.text_fields[0] in fields:
                raise RecordFault(f"no {names} field", "its value is null: mend it")
            raise RecordFault(f"no {names} field", f"set text_field (this record has {_list_keys(fields)})")
        own_id = _as_label(self.field(fields, options.id_field), "id")
        if len(own_id) > MAX_ID_CHARS:
            raise RecordFault(f"the id is over the limit of {MAX_ID_CHARS} characters")
        title = _as_label(self.field(fields, options.title_field), "title")
        url = _as_label(self.field(fields, options.url_field), "url")
        whole = "\n\n".join(filter(None, [_as_text(text, "the text") for text in texts]))
        return self.carrying(Row(own_id, title, url, whole), fields)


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
