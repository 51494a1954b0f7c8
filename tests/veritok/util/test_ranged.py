"""Every seekable file over ranges reads as a plain file does."""

import io
import random

import pytest

from veritok._formats.streams import BLOCK_BYTES, SeekableStream
from veritok.storage.raw import CHUNK_BYTES, RawReader, put_raw, rechunk
from veritok.storage.store import Store
from veritok.tasks.download.lazy_file import LazyFile
from veritok.tasks.download.origins import Origin

DATA = random.Random(0).randbytes(6 * CHUNK_BYTES + 1000)


@pytest.fixture(params=["stored", "lazy", "stream"])
def file(request, tmp_path):
    if request.param == "stored":
        store = Store.open(tmp_path)
        return RawReader(store, put_raw(store, lambda: [DATA])[0])
    if request.param == "lazy":
        (tmp_path / "data").write_bytes(DATA)
        return LazyFile(None, Origin(str(tmp_path / "data"), "data", size=len(DATA)))
    return SeekableStream(rechunk([DATA], 77_777))


def test_any_range_is_read_in_any_order(file):
    choose = random.Random(1).randrange
    with file:
        for start, size in ((choose(len(DATA) + 10), choose(2 ** choose(1, 22))) for _ in range(100)):
            assert file.read_at(start, size) == DATA[start : start + size]
        assert (file.seek(-4, io.SEEK_END), file.seek(1, io.SEEK_CUR)) == (len(DATA) - 4, len(DATA) - 3)
        assert (file.read(), file.read()) == (DATA[-3:], b"")
        assert b"".join(file.blocks(5)) == DATA[5:]


def test_there_is_no_position_before_the_start(file):
    with file, pytest.raises(OSError, match="before the start"):
        file.seek(-1)


def test_a_stream_takes_no_more_blocks_than_a_read_needs():
    """What it has taken is a trial's prefix, which is hashed."""
    with SeekableStream(rechunk([DATA], BLOCK_BYTES)) as stream:
        for size, blocks in (1, 1), (BLOCK_BYTES, 1), (BLOCK_BYTES + 1, 2):
            stream.read_at(0, size)
            assert stream.taken == stream.known_size() == blocks * BLOCK_BYTES
