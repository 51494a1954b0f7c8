"""What is inside the pages of a published Parquet file: whatever passes reads alike in every library."""

import random
import struct
from itertools import groupby, pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from tests import parquet_forgery as f
from tests.parquet_forgery import I64, Parts, page, read_by_each, runs, written
from tests.storage.parquet_kit import ID, INPUT_IDS, N_TOKENS, TOKENS, check, edited, footer, numbers, sizes, with_pages
from veritok.errors import IntegrityError
from veritok.storage.parquet import layout as parquet
from veritok.storage.parquet.pages import _size_of_strings
from veritok.storage.parquet.tables import INDEX


def counts(definition=runs(1, 1), values=numbers(2, 1), header=(), v2=(), **options):  # noqa: B008
    """A page for `n_tokens`."""
    made = page(2, definition, values, **options)
    made.header.update(header)
    made.header.get(f.V2, {}).update(v2)
    return made


def compressed(**options):
    return zstandard.ZstdCompressor(**options).compress


def with_wide_window(values):
    return b"\x28\xb5\x2f\xfd\x80\x70" + numbers(len(values)) + bytes([len(values) << 3 | 1, 0, 0]) + values


SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18" + numbers(8) + bytes(8)


@pytest.mark.parametrize(
    ("column", "pages", "complaint"),
    [
        (N_TOKENS, [counts(header={1: 2})], "not a data page"),
        (N_TOKENS, [counts(header={f.V1: counts(version=1).header[f.V1]})], "not a data page"),
        (N_TOKENS, [page(1, runs(1), numbers(2)), page(1, runs(1), numbers(1), version=1)], "of the same version"),
        (N_TOKENS, [counts(header={7: {}})], "has the field dictionary_page_header"),
        (N_TOKENS, [counts(v2={8: {3: I64(0)}})], "page's Statistics has the field 3"),
        (N_TOKENS, [counts(v2={4: 9})], "gives its encoding as 9"),
        (N_TOKENS, [counts(version=1, header={f.V1: {1: 2, 2: 0, 3: 4, 4: 3, 5: {}}})], "definition_level_encoding"),
        (N_TOKENS, [page(0, b"", b""), counts()], "is empty"),
        (N_TOKENS, [counts(), counts()], "has 4 values for 2 rows"),
        (N_TOKENS, [counts(nulls=1)], "num_nulls"),
        (N_TOKENS, [counts(rows=1)], "num_rows"),
        (N_TOKENS, [counts(repetition=runs(0, 0))], "lengths that its header gives"),
        (N_TOKENS, [counts(v2={f.DEFINITION_BYTES: 99})], "lengths that its header gives"),
        (N_TOKENS, [counts(v2={f.IS_COMPRESSED: False})], "size that its header gives"),
        (N_TOKENS, [counts(header={f.PAGE_UNPACKED: 13})], "size that its header gives"),
        (N_TOKENS, [counts(pack=compressed(write_content_size=False))], "size that its header gives"),
        (N_TOKENS, [counts(pack=compressed(write_checksum=True))], "a checksum"),
        (N_TOKENS, [counts(pack=with_wide_window)], "too large a window"),
        (N_TOKENS, [counts(pack=lambda values: zstandard.compress(values) * 2)], "exactly one"),
        (N_TOKENS, [counts(pack=lambda values: zstandard.compress(values) + SKIPPABLE_FRAME)], "exactly one"),
        (N_TOKENS, [counts(pack=lambda values: SKIPPABLE_FRAME + zstandard.compress(values))], "not a zstd frame"),
        (N_TOKENS, [counts(pack=lambda values: zstandard.compress(values)[:-1])], "exactly one"),
        (N_TOKENS, [counts(pack=bytes)], "exactly one"),
        (N_TOKENS, [counts(runs(1))], "levels are not exactly"),
        (N_TOKENS, [counts(runs(1, 1, 1))], "levels are not exactly"),
        (N_TOKENS, [counts(runs(1, 3))], "levels are not exactly"),
        (N_TOKENS, [counts(b"\x06\x01")], "levels are not exactly"),  # a run of three
        (N_TOKENS, [counts(b"\x00\x01\x04\x01")], "levels are not exactly"),  # a run of none first
        (N_TOKENS, [counts(b"\x03\x07")], "levels are not exactly"),  # a one among the padding
        (N_TOKENS, [counts(b"\x05\x03\x00")], "levels are not exactly"),  # a whole group of padding
        (N_TOKENS, [counts(b"\x03")], "levels are not exactly"),
        (N_TOKENS, [counts(b"\x04")], "levels are not exactly"),
        (N_TOKENS, [counts(b"\x84\x00\x01")], "shortest form"),
        (N_TOKENS, [counts(b"", version=1, values=numbers(99, 1))], "reach past its end"),
        (N_TOKENS, [counts(values=numbers(2, 1, 9))], "don't fill it exactly"),
        (N_TOKENS, [counts(values=numbers(2), version=1)], "don't fill it exactly"),
        (ID, [counts(values=numbers(1) + b"a" + numbers(1) + b"bc")], "don't fill it exactly"),
        (ID, [counts(values=numbers(2**32 - 1) + b"a")], "don't fill it exactly"),
        (INPUT_IDS, [page(3, runs(3, 3, 3), numbers(1, 2**16 + 2, 3), runs(0, 1, 0), rows=2)], "too large for uint16"),
        (INPUT_IDS, [page(3, runs(3, 3, 3), numbers(1, 2, 3), runs(0, 0, 0), version=1)], "it has 3 rows"),
        (INPUT_IDS, [page(3, runs(3, 3, 3), numbers(1, 2, 3), runs(1, 0, 0), version=1)], "never started"),
        (INPUT_IDS, [page(3, runs(3, 1, 3), numbers(1, 3), runs(0, 1, 0), version=1)], "has ended"),
        (
            INPUT_IDS,
            [page(1, runs(1), b"", runs(0), version=1), page(2, runs(3, 3), numbers(2, 3), runs(1, 0), version=1)],
            "has ended",
        ),
        (
            INPUT_IDS,
            [page(1, runs(3), numbers(1), runs(0)), page(2, runs(3, 3), numbers(2, 3), runs(1, 0), rows=1)],
            "never started",
        ),
    ],
)
def test_a_page_that_holds_anything_else_is_refused(column, pages, complaint):
    check(with_pages(N_TOKENS, counts()))
    with pytest.raises(IntegrityError, match=complaint):
        check(with_pages(column, *pages))


def test_short_strings_fill_a_page_only_if_their_lengths_lead_to_its_end():
    choose = random.Random(0).choice
    for _ in range(3000):
        strings = [choose([b"a", b"bcd", b"e" * 256, b"e" * 300, b"", b"\0", b"\1\0\0\0f"]) for _ in range(3)]
        values, count = bytearray(b"".join(numbers(len(each)) + each for each in strings)), choose([2, 3, 3, 4])
        values[choose(range(12))] ^= choose([0, 0, 1, 4])
        end = 0
        for _ in range(count):
            end += 4 + int.from_bytes(values[end : end + 4], "little")
        assert (_size_of_strings(memoryview(values), count) == len(values)) == (end == len(values))


def test_a_frame_that_copies_from_beyond_its_window_is_refused():
    text = random.Random(0).randbytes(4000).hex() * 2

    def with_narrow_window(values):
        packer = zstandard.ZstdCompressor(compression_params=zstandard.ZstdCompressionParameters(window_log=13))
        stream, pieces = packer.compressobj(), (values[at : at + 500] for at in range(0, len(values), 500))
        frame = b"".join(stream.compress(piece) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for piece in pieces)
        return b"\x28\xb5\x2f\xfd\x80\x00" + numbers(len(values)) + frame[6:] + stream.flush()

    parts = with_pages(ID, counts(values=numbers(len(text)) + text.encode() + numbers(0), pack=with_narrow_window))
    parts.meta(ID)[f.SIZE_STATISTICS][1] = f.I64(len(text))
    assert pq.read_table(pa.BufferReader(bytes(parts)))["id"].to_pylist() == [text, ""]
    with pytest.raises(IntegrityError, match="zstd frame"):
        check(parts)


@pytest.mark.parametrize(
    ("header", "v2", "groups", "complaint"),
    [
        ({f.PAGE_UNPACKED: 2**31 - 1}, {}, 1, "row group 0 unpacks to more than the limit of 2 GiB"),
        ({}, {f.PAGE_VALUES: 2**29}, 1, "row group 0 unpacks to more than the limit of 2 GiB"),
        ({f.PAGE_UNPACKED: 2**30}, {}, 8, "it unpacks to more than the limit of 8 GiB"),
    ],
)
def test_a_bomb_is_refused_by_its_headers_alone(header, v2, groups, complaint):
    parts = Parts(written(pa.concat_tables([TOKENS] * groups), row_group_size=2, data_page_version="2.0"))
    for columns in parts.pages:
        columns[INPUT_IDS][0].header |= header
        columns[INPUT_IDS][0].header[f.V2] |= v2
    with pytest.raises(IntegrityError, match=complaint):
        parquet.read_layout(bytes(parts.lay_out()), TOKENS.schema)


def test_a_small_file_cannot_promise_more_than_its_bytes_hold():
    count = 2**28
    repetition = runs(0, 0) + f.varint(count - 2 << 1) + b"\1"
    nulls = page(count, f.varint(count << 1) + b"\2", b"", repetition, rows=2, nulls=count)
    with pytest.raises(IntegrityError, match="more values than its pages have room for"):
        parquet.read_layout(bytes(with_pages(INPUT_IDS, nulls)), TOKENS.schema)
    nulls.header[f.PAGE_UNPACKED] = 4 * count
    with pytest.raises(IntegrityError, match="too short for the size that its header gives"):
        parquet.read_layout(bytes(with_pages(INPUT_IDS, nulls)), TOKENS.schema)


REVISIONS = pa.table([["a", "b"], ["", ""], [None, 7]], schema=INDEX)


def with_hidden_null():
    parts = Parts(written(REVISIONS, data_page_version="2.0"))
    parts.pages[0][2] = [page(2, runs(0, 1), struct.pack("<2q", 7, 666))]
    return parts.lay_out()


@pytest.mark.parametrize(
    ("forge", "honest", "id", "fooled"),
    [
        (
            lambda: f.with_second_column(written(TOKENS), "input_ids", lambda ids: ids[::-1]),
            TOKENS,
            None,
            {"duckdb", "polars"},
        ),
        (lambda: f.with_false_statistics(written(TOKENS)), TOKENS, "a", {"pyarrow", "duckdb", "polars"}),
        (lambda: edited(footer, {f.FILE_ROWS: I64(0)}), TOKENS, None, {"polars"}),
        (with_hidden_null, REVISIONS, None, {"polars"}),
        (
            lambda: with_pages(INPUT_IDS, page(4, runs(1, 3, 3, 3), numbers(1, 2, 3), runs(0, 1, 1, 0), version=1)),
            TOKENS,
            None,
            {"duckdb"},
        ),
    ],
    ids=["second column", "false statistics", "no rows", "no nulls", "an empty list that goes on"],
)
def test_a_file_that_really_reads_differently_is_refused(forge, honest, id, fooled, tmp_path):
    path = tmp_path / "forged.parquet"
    path.write_bytes(bytes(forge()))
    assert pq.ParquetFile(path).read_row_group(0).equals(honest), "the rows that are hashed are the honest ones"
    expected = [row for row in honest.to_pylist() if id in (None, row["id"])]
    found = read_by_each(path, id)
    assert {name for name, rows in found.items() if isinstance(rows, list) and rows != expected} == fooled
    with pytest.raises(IntegrityError):
        check(path.read_bytes(), honest.schema)


def assert_reads_alike(path, data):
    path.write_bytes(data)
    rows = pq.ParquetFile(path).read().to_pylist()
    assert list(read_by_each(path).values()) == [rows] * 3
    id_ = rows[-1]["id"]
    assert list(read_by_each(path, id_).values()) == [[row for row in rows if row["id"] == id_]] * 3
    return rows


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_file_with_any_one_byte_changed_is_refused_or_reads_alike(version, tmp_path):
    sound, chance, passed = written(TOKENS, data_page_version=version), random.Random(0), 0
    for position in range(len(sound)):
        data = bytearray(sound)
        data[position] ^= 1 << chance.randrange(7)  # ASCII stays UTF-8, which pyarrow checks later
        try:
            check(data)
        except IntegrityError:
            continue
        assert_reads_alike(tmp_path / "file", data)
        passed += 1
    assert 0 < passed < 30, "only values and the writer's version can change"


def any_runs(levels, bits, chance):
    """Levels cut into runs at random."""
    data = b""
    while levels:
        if chance.random() < 0.5:
            taken = chance.randint(1, len(list(next(groupby(levels))[1])))
            data += f.varint(taken << 1) + bytes(levels[:1])
        else:
            groups = chance.randint(1, -(-len(levels) // 8))
            taken = 8 * groups
            packed = sum(level << bits * n for n, level in enumerate(levels[:taken]))
            data += f.varint(groups << 1 | 1) + packed.to_bytes(groups * bits, "little")
        levels = levels[taken:]
    return data


def any_pages(values, version, chance):
    """A column of `TOKENS` cut into pages at random."""
    is_list, entries = any(isinstance(value, list) for value in values), []
    for value in values:
        if is_list and value:
            entries += [(int(n > 0), 3, numbers(id_)) for n, id_ in enumerate(value)]
        elif is_list or value is None:
            entries.append((0, int(value is not None), b""))
        else:
            entries.append((0, 1, numbers(len(value)) + value.encode() if isinstance(value, str) else numbers(value)))
    places = [n for n in range(1, len(entries)) if version == 1 or not entries[n][0]]
    for start, stop in pairwise([0, *sorted(chance.sample(places, min(len(places), chance.randrange(6)))), None]):
        repetition, definition, data = zip(*entries[start:stop], strict=True)
        options = {"rows": repetition.count(0), "nulls": data.count(b""), "version": version}
        is_packed = version == 1 or (any(data) and chance.random() < 0.5)
        made = page(
            len(data),
            any_runs(definition, 1 + is_list, chance),
            b"".join(data),
            any_runs(repetition, 1, chance) if is_list else b"",
            pack=zstandard.compress if is_packed else bytes,
            **options,
        )
        made.header.get(f.V2, {})[f.IS_COMPRESSED] = is_packed
        yield made


@pytest.mark.parametrize("seed", range(16))
def test_pages_and_runs_may_be_cut_anywhere_and_read_alike(seed, tmp_path):
    chance, version = random.Random(seed), 1 + seed % 2
    rows = [
        {
            "id": f"n:{chance.randrange(9)}",
            "input_ids": chance.choices(range(2**16), k=chance.choice([0, 1, 2, 9, 100])),
            "n_tokens": chance.choice([None, n]),
        }
        for n in range(chance.choice([1, 3, 40, 600]))
    ]
    table = pa.Table.from_pylist(rows, TOKENS.schema)
    parts = Parts(written(table))
    parts.pages[0] = [list(any_pages(column.to_pylist(), version, chance)) for column in table.columns]
    sizes(INPUT_IDS)(parts)[2] = [I64(len(rows)), I64(parts.meta(INPUT_IDS)[f.VALUES] - len(rows))]  # some miscount
    check(parts.lay_out())
    assert assert_reads_alike(tmp_path / "file", bytes(parts)) == rows
