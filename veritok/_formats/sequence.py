# SHIM: the whole module, for `veritok._formats.records`.
from collections import Counter
from collections.abc import Iterator

from veritok._formats.base import FileType, RawRecord, ReadOptions
from veritok._formats.records import FileReader
from veritok._formats.records import as_line as as_line
from veritok._formats.records import stored_records as stored_records
from veritok._formats.streams import File


def all_records(
    file: File, file_type: FileType, options: ReadOptions, meter: object = None, skipped: Counter[str] | None = None
) -> Iterator[RawRecord]:
    """SHIM: `FileReader(file, file_type, options).records()`."""
    reader = FileReader(file, file_type, options)
    reader.skipped = reader.skipped if skipped is None else skipped
    return reader.records()
