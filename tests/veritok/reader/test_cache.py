from concurrent.futures import ThreadPoolExecutor

import pytest

import veritok
from tests.servers import wait_until
from tests.support import flip_a_bit
from veritok.storage.store import object_key


@pytest.fixture
def server(stories, static_server):
    return static_server(stories.store)


@pytest.fixture
def read(stories, server, tmp_path):
    """Reads everything over HTTP, checks it, and returns the number of requests that this took."""
    expected = [ids.tolist() for ids in veritok.open_dataset("stories", stories.store).sequences(64, seed=0)]

    def read(**options):
        before = len(server.requests)
        dataset = veritok.open_dataset(stories.dataset, server.url, **{"cache": tmp_path} | options)
        assert [ids.tolist() for ids in dataset.sequences(64, seed=0)] == expected
        return len(server.requests) - before

    return read


def cached_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_second_pass_needs_no_server(read):
    assert read() > 8
    assert read() == 0


def test_a_damaged_copy_is_fetched_again(stories, read, tmp_path):
    read()
    flip_a_bit(tmp_path / "shards" / stories.shard_path(0).relative_to(stories.store))
    assert (read(), read()) == (1, 0)


def test_the_cache_keeps_to_its_limit_by_dropping_the_oldest(stories, read, tmp_path):
    limit = 3 * stories.shard_path(0).stat().st_size
    read(cache_bytes=limit)
    assert limit / 3 < cached_bytes(tmp_path) <= limit
    assert not (tmp_path / "shards" / object_key(stories.dataset)).exists()


def test_nothing_is_cached_with_no_room_or_from_a_local_store(stories, read, tmp_path):
    read(cache_bytes=0)
    list(veritok.open_dataset("stories", stories.store, cache=tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cant_be_written_costs_one_warning(read, tmp_path, caplog):
    (tmp_path / "file").touch()
    read(cache=tmp_path / "file")
    assert caplog.text.count("not cached") == 1


def test_readers_at_the_same_time_download_each_shard_once(stories, server, read):
    server.delay = 0.02
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: read(), range(3)))
    paths = [request.path for request in server.gets()]
    assert len(paths) == len(set(paths))


def test_the_next_shard_and_no_more_is_fetched_ahead(stories, server):
    sequences = veritok.open_dataset("stories", server.url, cache_bytes=0).sequences(8)
    sequences[0]
    wait_until(lambda: server.gets(stories.shard_path(1).name), "the second shard to be asked for")
    assert not server.gets(stories.shard_path(2).name)
