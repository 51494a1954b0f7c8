"""From a file to its rows in one call, also in a format that has only a class and a line in the table."""

import gzip
import io
import sys
import zipfile
from types import SimpleNamespace

import pytest

from veritok._formats import streams
from veritok._formats.base import Format, RawRecord, ReadOptions, Row, SniffOptions, format_named
from veritok._formats.faults import OverLimit
from veritok._formats.plain_text import whole_document
from veritok._formats.records import FileReader
from veritok.configs.formats import FORMATS, FormatEntry

LINES = b'{"id": "a", "text": "One."}\n{"id": "b", "text": "Two."}\n'


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def read(data, name, **options):
    reader = FileReader(io.BytesIO(data), SniffOptions(**options), ReadOptions(source="s"), name)
    return [(row.id, row.text) for row in reader.rows()]


class Hexadecimal(Format):
    cut = "whole"

    def records(self, part):
        yield RawRecord("the file", whole_document(part), part.path)

    def row(self, record):
        return Row(text=record.data.hex())


@pytest.fixture
def add_format(monkeypatch):
    monkeypatch.setitem(sys.modules, "veritok._formats.new", SimpleNamespace(Hexadecimal=Hexadecimal))
    yield lambda **entry: monkeypatch.setitem(FORMATS, "new", FormatEntry("new:Hexadecimal", ("new",), **entry))
    format_named.cache_clear()


@pytest.mark.parametrize(
    "data",
    [LINES, gzip.compress(LINES), LINES.decode().encode("utf-16"), zipped({"a.jsonl.gz": gzip.compress(LINES)})],
    ids=["plain", "gzip", "utf-16", "zip"],
)
def test_any_wrapping_gives_the_same_rows(data):
    assert read(data, "") == [("s:a", "One."), ("s:b", "Two.")]


def test_a_file_that_is_one_document_is_named_by_its_path():
    assert read(b"One.\n", "notes/a.md") == [("s:notes/a.md", "One.")]


def test_a_file_is_held_to_the_limit_on_unpacking(monkeypatch):
    monkeypatch.setattr(streams, "MIN_UNPACKED_BYTES", 2**10)
    monkeypatch.setattr(streams, "MAX_RATIO", 10)
    with pytest.raises(OverLimit):
        read(gzip.compress(LINES * 1000), "")


def test_a_binary_format_without_a_pattern_is_told_by_its_suffix(add_format):
    add_format(is_binary=True)
    assert read(b"\0\0\0\xff", "a.new") == [("s:a.new", "000000ff")]


def test_a_format_whose_files_are_zip_files_is_not_taken_for_an_archive(add_format):
    add_format(start=rb"PK\x03\x04.{26}mimetype", is_binary=True)
    book = zipped({"mimetype": "book", "a.txt": "One."})
    assert read(book, "a.new") == read(zipped({"a.new": book}), "books.zip") == [("s:a.new", book.hex())]


def test_a_new_suffix_does_not_change_what_a_stored_archive_gives(add_format):
    archive = zipped({"a.new": "x", "b.md": "One."})
    stored = read(archive, "")
    add_format()
    assert read(archive, "", format="text") == stored == [("s:b.md", "One.")]


def test_a_format_that_is_cut_by_ranges_must_say_how_a_trial_ends():
    with pytest.raises(TypeError, match="needs `first`"):
        type("Ranged", (Hexadecimal,), {"cut": "ranges"})
