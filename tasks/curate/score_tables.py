"""Tables of scores from elsewhere. They are sorted once into an SQLite file, where every worker looks ids up."""

import math
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from veritok._curation.filters import StoredFile
from veritok._curation.filters.field import number_in
from veritok._formats.base import File, ReadOptions, SniffOptions
from veritok._formats.faults import FileFault, RecordFault, naming
from veritok._formats.fields import MAX_ID_CHARS, FieldFormat
from veritok._formats.records import FileReader
from veritok._formats.sniffing import sniff
from veritok._formats.streams import blocks_of
from veritok._util.files import cache_folder, locked, writing
from veritok.errors import InputError, UnreachableError
from veritok.storage.digests import Digest, digest_of_file
from veritok.storage.mapping import local_file
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks.step import Job, Memo

_COLUMNS = ("id", "score")
_SORT = """
    CREATE TABLE scores (id TEXT PRIMARY KEY, score REAL, other REAL) WITHOUT ROWID;
    INSERT INTO scores SELECT id, min(score), nullif(max(score), min(score)) FROM unsorted GROUP BY id;
"""


class _Tables(Job):
    files: tuple[Digest, ...]


class _Sorted(Record):
    index: Digest


_SORTED = Memo[_Tables, _Sorted]("sort_scores", _Sorted)


class ScoreIndex:
    """The scores of some tables, given by their digests. The store's cache has the index, if it was made before."""

    def __init__(self, store: Store, tables: Mapping[str, StoredFile]) -> None:
        job = _Tables(files=tuple(tables))
        with ExitStack() as stack:
            if not (found := _SORTED.lookup(store, job)):
                with suppress(OSError):  # the workers of a sampled audit all come here at once
                    stack.enter_context(locked(cache_folder() / "locks" / f"{job.files[0][-12:]}.lock", wait=True))
                if not (found := _SORTED.lookup(store, job)):
                    _SORTED.remember(store, job, found := _sort(store, [*tables.values()]))
        place = f"{local_file(store, found.index).absolute().as_uri()}?immutable=1"
        self._index = sqlite3.connect(place, uri=True, check_same_thread=False)

    def __del__(self) -> None:
        with suppress(AttributeError):
            self._index.close()

    def get(self, id_: str) -> float | None:
        rows = self._index.execute("SELECT score FROM scores WHERE id = ?", (id_,)).fetchall()
        return float(rows[0][0]) if rows else None

    def first_from(self, id_: str) -> str:
        rows = self._index.execute("SELECT id FROM scores WHERE id >= ? ORDER BY id LIMIT 1", (id_,)).fetchall()
        return str(rows[0][0]) if rows else ""


def _sort(store: Store, tables: Sequence[StoredFile]) -> _Sorted:
    names = tables[0].name + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
    with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory(prefix="veritok-scores-") as folder:
        try:
            with closing(sqlite3.connect(path := Path(folder, "index"))) as index:
                index.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = FILE")
                index.execute("CREATE TEMP TABLE unsorted (id TEXT, score REAL)")
                for table in tables:
                    index.executemany("INSERT INTO unsorted VALUES (?, ?)", _rows(table))
                index.executescript(_SORT)
                if not index.execute("SELECT 1 FROM scores LIMIT 1").fetchall():
                    raise InputError(f"there is no score in {names}")
                for id_, one, other in index.execute("SELECT * FROM scores WHERE other IS NOT NULL LIMIT 1"):
                    raise InputError(f"{id_[:200]!r} has two scores, {one} and {other}, in {names}: keep one")
        except sqlite3.OperationalError as error:
            raise UnreachableError(f"can't sort {names} ({error}): set TMPDIR to a folder with more room") from None
        with path.open("rb") as file:
            digest = digest_of_file(file)
            store.put_stream(digest, blocks_of(file))
    return _Sorted(index=digest)


def _rows(table: StoredFile) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryFile() as file, naming(table.name):
        file.writelines(table.stream())
        if not file.tell():  # a part with no row, or a marker such as Spark's _SUCCESS
            return
        reader = _reader(file)
        assert isinstance(reader.format, FieldFormat)
        for place, data, _ in reader.records():
            try:
                if isinstance(data, RecordFault):
                    raise data
                fields = reader.format.parse(data)
                yield _id(_field(fields, "id")), _score(_field(fields, "score"))
            except RecordFault as fault:
                raise FileFault(f", {place}: {fault}") from None


def _reader(file: File) -> FileReader:
    """Only its content says what a table is, since an audit doesn't know its name."""
    file_type = sniff(file, "", SniffOptions(is_guarded=True), otherwise="csv")
    if file_type.archive or not issubclass(file_type.reader, FieldFormat):
        what = "an archive: unpack it, and name its folder" if file_type.archive else f"{file_type.format}, not a table"
        raise FileFault(f"is {what}")
    probe = FileReader(file, file_type)
    assert isinstance(probe.format, FieldFormat)
    names = dict.fromkeys(probe.format.columns(probe.whole(), _COLUMNS) or _COLUMNS)
    try:
        columns = tuple(_spelling(names, column) for column in _COLUMNS)
    except RecordFault as fault:
        raise FileFault(f"has {fault}") from None
    options = ReadOptions(text_field=columns, id_field="", title_field="", url_field="")
    return FileReader(file, file_type, options)


def _spelling(fields: Mapping[str, Any], name: str) -> str:
    found = [name] if name in fields else [key for key in fields if key.isascii() and key.lower() == name]
    if len(found) != 1:
        listed = ", ".join(repr(key[:40]) for key in list(fields)[:20]) or "none"
        raise RecordFault(f"no column {name!r}: a table of scores needs id and score, and this has {listed}")
    return found[0]


def _field(fields: Mapping[str, Any], name: str) -> Any:
    return fields[name if name in fields else _spelling(fields, name)]


def _id(value: Any) -> str:
    """A number is no published id. It is let through, so that the first document can say what is missing."""
    if isinstance(value, dict | list):
        raise RecordFault('it holds whole columns: save a record for each row, as with pandas\' orient="records"')
    if not isinstance(value, str | bytes | int) or value in ("", b""):
        raise RecordFault(f"the id is {value!r:.80}, and should be text such as 'web:17'")
    try:
        text = (value if isinstance(value, bytes) else str(value).encode()).decode()
    except UnicodeError:
        raise RecordFault("the id is not valid Unicode") from None
    if len(text) > 4 * MAX_ID_CHARS:
        raise RecordFault(f"the id is over the limit of {4 * MAX_ID_CHARS} characters")
    return text


def _score(value: Any) -> float:
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    score = number_in(float(value) if isinstance(value, Decimal) else value)
    with suppress(OverflowError):
        if score is not None and math.isfinite(score):
            return float(score)
    raise RecordFault(f"the score is {value!r:.80}, not a finite number, or not clearly one")
