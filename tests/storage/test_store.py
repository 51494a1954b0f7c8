import hashlib
import io
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError
from veritok.storage.digests import digest_of
from veritok.storage.manifests import TemplateCounts
from veritok.storage.raw import CHUNK_BYTES, RawReader, put_raw, raw_tree, rechunk
from veritok.storage.store import Store, object_key

RAW = random.Random(0).randbytes(2 * CHUNK_BYTES + 1000)


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path)


def test_an_object_is_a_file_named_by_its_hash(store, tmp_path):
    name = hashlib.sha256(b"hello").hexdigest()
    assert store.put(b"hello") == f"sha256:{name}"
    assert (tmp_path / "objects/sha256" / name[:2] / name).read_bytes() == b"hello"
    assert pickle.loads(pickle.dumps(store)).get(f"sha256:{name}") == b"hello"


@pytest.mark.parametrize("read", [Store.get, lambda store, digest: list(store.stream(digest))])
def test_damage_and_absence_are_told_apart(read, store, tmp_path):
    (tmp_path / object_key(digest := store.put(b"hello"))).write_bytes(b"jello")
    with pytest.raises(DamagedObjectError, match=digest):
        read(store, digest)
    with pytest.raises(MissingObjectError):
        read(store, digest_of(b"other"))


def test_an_object_over_its_limit_is_refused(store):
    assert store.get(store.put(b"hello"), limit=5) == b"hello"
    with pytest.raises(IntegrityError, match="larger than the limit"):
        store.get(store.put(b"hello"), limit=4)


def test_a_stream_under_the_wrong_digest_is_not_stored(store):
    with pytest.raises(IntegrityError, match="changed while it was being stored"):
        store.put_stream(digest_of(b"hello"), [b"hel", b"p"])
    assert not store.has(digest_of(b"hello"))


def test_nothing_but_a_digest_becomes_a_path():
    with pytest.raises(ValueError, match="not a digest"):
        object_key("sha256:../" + "0" * 61)


@given(st.lists(st.binary(max_size=12)), st.integers(1, 8))
def test_rechunking_keeps_the_bytes_and_evens_the_blocks(blocks, size):
    data = b"".join(blocks)
    assert list(rechunk(blocks, size)) == [data[start : start + size] for start in range(0, len(data), size)]


def test_a_raw_file_reads_like_any_file(store):
    file, is_new = put_raw(store, lambda: rechunk([RAW], 77_777))
    assert (file.digest, is_new, put_raw(store, lambda: [RAW])) == (digest_of(RAW), True, (file, False))
    reader = RawReader(store, file)
    for start, size in (0, 10), (CHUNK_BYTES - 5, CHUNK_BYTES + 10), (len(RAW) - 3, 10), (len(RAW) + 1, 10):
        assert reader.read_at(start, size) == RAW[start : start + size]
    assert (reader.seek(-4, io.SEEK_END), reader.read()) == (len(RAW) - 4, RAW[-4:])
    assert b"".join(reader.blocks(5)) == RAW[5:]


def test_a_damaged_chunk_fails_only_the_reads_that_need_it(store, tmp_path):
    file, _ = put_raw(store, lambda: [RAW])
    (tmp_path / object_key(file.digest)).write_bytes(RAW[:-1])
    assert RawReader(store, file).read_at(CHUNK_BYTES, 10) == RAW[CHUNK_BYTES:][:10]
    with pytest.raises(DamagedObjectError, match=f"between bytes {2 * CHUNK_BYTES}"):
        RawReader(store, file).read_at(2 * CHUNK_BYTES, 1)
    with pytest.raises(IntegrityError, match="doesn't fit"):
        RawReader(store, file.model_copy(update={"size": 5}))


def test_the_raw_root_covers_where_one_file_ends_and_the_next_begins(store):
    def root(*files):
        return raw_tree(store, [put_raw(store, lambda data=data: [data])[0] for data in files])

    assert root(RAW).size == root(RAW[:CHUNK_BYTES], RAW[CHUNK_BYTES:]).size == 3
    assert root(RAW) != root(RAW[:CHUNK_BYTES], RAW[CHUNK_BYTES:])


def test_a_record_too_large_to_read_is_not_written(store, monkeypatch):
    record = TemplateCounts(sources={"wiki": {"cite": 1}})
    monkeypatch.setattr("veritok.storage.store.MAX_JSON_BYTES", len(record.canonical()) - 1)
    with pytest.raises(InputError, match="build with edition 3"):
        store.put_record(record)
    assert not store.has_all([digest_of(record.canonical())])
