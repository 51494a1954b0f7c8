"""Units that each read alone must share out a file's records exactly, and damage must never pass unseen."""

import bz2
import json
import random
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import support
from tests.support import COMPRESSORS, jsonl, parquet
from veritok._formats import bz2_blocks
from veritok._formats.base import ReadOptions, SniffOptions
from veritok._formats.bz2_blocks import read_blocks
from veritok._formats.faults import FileFault
from veritok._formats.segments import UnitBlock, segments
from veritok.errors import InputError
from veritok.storage.manifests import SourceFile
from veritok.storage.raw import put_raw
from veritok.storage.store import Store
from veritok.tasks.extract.files import CutOptions, InputFile
from veritok.tasks.extract.jobs import CutFile
from veritok.tasks.extract.steps import ExtractJob, InspectJob, RecordReader, inspect_files

PAGES = [support.page(n, f"Café {n} 昆布 <page> " + support.prose(n, 12 * (n % 4))) for n in range(1, 9)]
EXPORT = support.export(PAGES)
RECORDS = [{"id": n, "text": f"Café {n}\n" + support.prose(n, 12 * (n % 4))} for n in range(1, 9)]
IDS = [f"s:{n}" for n in range(1, 9)]

BLOCK_MARKER, END_MARKER = 0x314159265359, 0x177245385090


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store.open(tmp_path_factory.mktemp("store"))


def cut_file(store, data, unit_size):
    raw, _ = put_raw(store, lambda: [data])
    stored = SourceFile(**raw.model_dump())
    options = CutOptions(sniff=SniffOptions(), unit_size=unit_size, fields=ReadOptions(source="-"))
    [found] = inspect_files.run(store, InspectJob(files=[(stored, "file")], options=options)).files
    return CutFile("file", InputFile.of(stored, found.file_type, options), found)


def read_by_units(store, data, unit_size):
    cut = cut_file(store, data, unit_size)
    readers = (RecordReader(store, ExtractJob.of([unit], ReadOptions(source="s"))) for unit in cut.units)
    return [SimpleNamespace(**row) for reader in readers for table in reader.tables() for row in table.to_pylist()]


def cut_at(data, places):
    return [data[start:stop] for start, stop in pairwise([0, *sorted(p % (len(data) + 1) for p in places), len(data)])]


def one_stream(parts):
    """One bz2 stream with a block for each part, which no encoder makes from so little text."""
    bits, crc = "", 0
    for part in filter(None, parts):
        stream = "".join(f"{byte:08b}" for byte in bz2.compress(part, 1))
        bits += stream[32 : stream.rindex(f"{END_MARKER:048b}")]
        crc = (crc << 1 & 0xFFFFFFFF | crc >> 31) ^ int(stream[80:112], 2)
    bits += f"{END_MARKER:048b}{crc:032b}"
    data = b"BZh1" + (int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8))
    assert bz2.decompress(data) == b"".join(parts)
    return data


def many_streams(parts):
    return b"".join(bz2.compress(part, 1) + bz2.compress(b"") * (len(part) % 3) for part in parts)


PACKINGS = {
    "plain": b"".join,
    "one bz2 stream": one_stream,
    "bz2 streams, some empty": many_streams,
    "gzip members": lambda parts: b"".join(map(COMPRESSORS["gzip"], parts)),
}


def test_a_sequence_is_counted_as_it_is_unpacked_wherever_a_unit_ends(store):
    data = json.dumps([{"text": "x" * (n % 5)} for n in range(1, 9)]).encode()
    for unit_size in range(20, 70):
        cut = cut_file(store, data, unit_size)
        assert not cut.to_count
        assert cut.counts == [unit.count(store) for unit in cut.units]


@given(st.lists(st.sampled_from([b"<page>", b"<pa", b"ge>", b"<", b"x"]), max_size=20), st.data())
def test_segments_are_shared_out_exactly_however_pieces_fall(atoms, data):
    text = b"".join(atoms)
    pieces = cut_at(text, data.draw(st.lists(st.integers(0, 120), max_size=12)))
    bounds = [0, *sorted(data.draw(st.lists(st.integers(0, len(pieces)), max_size=5))), len(pieces)]
    found = []
    for unit, (start, stop) in enumerate(pairwise(bounds)):
        seen = [UnitBlock(piece, number < stop) for number, piece in enumerate(pieces) if number >= start]
        found += segments(seen, b"<page>", with_head=unit == 0)
    assert [segment.data for segment in found] == text.split(b"<page>")
    assert [segment.is_last for segment in found] == [False] * (len(found) - 1) + [True]


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("text", [EXPORT, jsonl(RECORDS).replace(b"}\n", b"}\r\n\n")], ids=["export", "lines"])
@given(places=st.lists(st.integers(0, 10_000), max_size=8), unit_size=st.integers(150, 3000))
def test_units_share_out_the_records_for_any_size_and_blocks(store, packing, text, places, unit_size):
    rows = read_by_units(store, PACKINGS[packing](cut_at(text, places)), unit_size)
    assert [row.id for row in rows] == IDS
    assert rows == read_by_units(store, text, 2**20)


@given(group_rows=st.integers(1, 9), unit_size=st.integers(150, 3000), dictionary=st.booleans())
def test_units_share_out_parquet_rows(store, group_rows, unit_size, dictionary):
    rows = read_by_units(store, parquet(RECORDS, row_group_size=group_rows, use_dictionary=dictionary), unit_size)
    assert [(row.id, row.text) for row in rows] == [(f"s:{record['id']}", record["text"]) for record in RECORDS]


DAMAGEABLE = {
    "one bz2 stream": one_stream(cut_at(EXPORT, [900, 2000, 3100])),
    "bz2 streams": many_streams(cut_at(EXPORT, [900, 2000, 3100])),
    **{name: COMPRESSORS[name](EXPORT) for name in ("gzip", "xz", "zstd")},
    "parquet": parquet(RECORDS, row_group_size=3, write_page_checksum=True),
}


@pytest.mark.parametrize("saved_as", [*DAMAGEABLE, "plain"])
def test_a_file_cut_anywhere_is_refused(store, saved_as):
    data = DAMAGEABLE.get(saved_as, EXPORT.rstrip())
    for size in [*range(0, len(data), 53), *range(len(data) - 12, len(data))]:
        with pytest.raises(InputError):
            read_by_units(store, data[:size], 2000)


@pytest.mark.parametrize("saved_as", DAMAGEABLE)
def test_a_flipped_bit_is_refused_or_changes_no_text(store, saved_as):
    data, expected = DAMAGEABLE[saved_as], [row.text for row in read_by_units(store, DAMAGEABLE[saved_as], 2000)]
    refused = 0
    for place in range(0, len(data), 17):
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        try:
            assert [row.text for row in read_by_units(store, bytes(damaged), 2000)] == expected, place
        except InputError:
            refused += 1
    assert refused > 20


def spelling(marker):
    """Bytes whose bz2 block holds `marker` by chance: a block lists the bytes that it uses as a bitmap."""
    alphabet = [0x20 + bit for bit in range(48) if marker >> 47 - bit & 1]
    return bytes(random.Random(marker).sample(alphabet, len(alphabet)))


def decode_in_two(data, middle):
    def read(start, size):
        return data[start : start + size]

    units = (bz2_blocks.read_blocks(read, len(data), *bounds) for bounds in [(0, middle), (middle, len(data))])
    return b"".join(piece.data for unit in units for piece in unit if piece.is_own)


@pytest.mark.parametrize("marker", [BLOCK_MARKER, END_MARKER])
@pytest.mark.parametrize("pack", [one_stream, many_streams])
def test_a_marker_that_data_spells_by_chance_misleads_no_unit(marker, pack):
    parts = [spelling(marker), b"between", spelling(marker), spelling(marker)]
    assert "".join(f"{byte:08b}" for byte in bz2.compress(parts[0])).count(f"{marker:048b}") == 2
    data = pack(parts)
    for middle in range(1, len(data)):
        assert decode_in_two(data, middle) == b"".join(parts), middle


@given(
    noise=st.binary(max_size=40),
    markers=st.lists(st.tuples(st.sampled_from([BLOCK_MARKER, END_MARKER]), st.integers(0, 40)), max_size=4),
    start=st.integers(0, 30),
)
def test_a_marker_is_found_at_any_bit(noise, markers, start):
    bits = "".join(f"{byte:08b}" for byte in noise) + "".join("1" * gap + f"{marker:048b}" for marker, gap in markers)
    bits += "0" * (-len(bits) % 8)
    data = int(bits or "0", 2).to_bytes(len(bits) // 8)
    places = [at // 8 for marker in (BLOCK_MARKER, END_MARKER) if (at := bits.find(f"{marker:048b}", 8 * start)) >= 0]
    found = bz2_blocks.next_marker(lambda at, size: data[at : at + size], len(data), start)
    assert found == min(places, default=len(data))


def test_a_stream_that_lost_its_marker_is_not_passed_over():
    first, second = bz2.compress(b"one"), bz2.compress(b"two")
    with pytest.raises(FileFault, match="corrupt"):
        decode_in_two(first + second.replace(b"1AY&SY", b"1AY&SZ") + first, len(first))


def test_real_blocks_and_zero_padding_are_read():
    text = random.Random(0).randbytes(250_000) + b"a" * 600_000
    data = bz2.compress(text, 1) + bytes(100)
    assert decode_in_two(data, 120_000) == text


@pytest.mark.parametrize("is_wrong", [False, True])
def test_the_fast_bz2_decoder_is_used_only_while_its_text_has_the_blocks_crc(is_wrong, monkeypatch):
    text = support.prose(1, 30_000).encode()
    packed = bz2.compress(text, 1)
    if is_wrong:
        monkeypatch.setattr("mibz2.decompress", lambda stream, threads: bz2.decompress(stream).swapcase())
    else:
        monkeypatch.delattr("bz2.BZ2Decompressor")
    pieces = read_blocks(lambda start, size: packed[start : start + size], len(packed), 0, len(packed))
    assert b"".join(piece.data for piece in pieces) == text
