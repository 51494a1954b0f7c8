"""A shard of a parent corpus. A source reads the rows of its own name, and they keep all that they have."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veritok._formats.base import FileSlice, FileType, Format, RawRecord, ReadOptions, Row
from veritok._formats.columnar import Parquet
from veritok._formats.conversations import read_conversation
from veritok._formats.faults import RecordFault
from veritok._formats.sniffing import WHOLE_FILE

_COLUMNS = ("source", "revision", "timestamp", "metadata", "conversation")


class CorpusShard(Format):
    """The shard may hold other sources' rows too, which are no records of this one."""

    cut = "row_groups"
    is_numbered = False

    def __init__(self, options: ReadOptions, file_type: FileType) -> None:
        super().__init__(options, file_type)
        self._table = Parquet(ReadOptions(version=options.version, fields=_COLUMNS), file_type)

    def records(self, part: FileSlice) -> Iterator[RawRecord]:
        if part.limit:
            rows = enumerate(self._table.records(replace(part, unit=WHOLE_FILE, limit=None)))
            first = next((number for number, record in rows if self._is_own(record)), 0)
            part = replace(part, limit=first + part.limit)
        return filter(self._is_own, self._table.records(part))

    def row(self, record: RawRecord) -> Row:
        try:
            fields: dict[str, Any] = {
                name: value.decode() if isinstance(value, bytes) else value for name, value in record.data.items()
            }
            source, _, own = fields["id"].partition(":")
            row = Row(own, **{name: fields[name] for name in ("title", "url", "text", "revision", "timestamp")})
            if stored := fields.pop("conversation", None):
                conversation = read_conversation({"conversation": stored}, {}, is_named=True)
                row = row._replace(text=conversation.text, conversation=conversation.stored)
            # Canonical JSON spells a large float as an integer, and has no large integer.
            metadata = dict(json.loads(fields.get("metadata") or "{}", parse_int=float))
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            source = own = ""
        if source != self.options.source or not own or not all(isinstance(value, str) for value in row[:4]):
            raise RecordFault("the row is not one of a corpus", "run `veritok verify` on the parent")
        return self.carrying(row, fields | metadata)

    def _is_own(self, record: RawRecord) -> bool:
        return bool(record.data.get("source") == self.options.source.encode())
