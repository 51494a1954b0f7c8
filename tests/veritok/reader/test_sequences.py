import json
import pickle
from itertools import islice, pairwise, product

import numpy as np
import pytest

import veritok
from tests.support import flip_a_bit
from veritok._reader.order import ReadingOrder
from veritok.errors import InputError, IntegrityError, UnsupportedError
from veritok.storage.manifests import TokenShard


def lists(sequences):
    return [ids.tolist() for ids in sequences]


def flat(sequences):
    return [id_ for ids in lists(sequences) for id_ in ids]


@pytest.mark.parametrize("length", [1, 64, 3000])
def test_without_a_seed_sequences_are_the_documents_end_to_end(counting, length):
    sequences = list(counting.sequences(length))
    assert {(ids.shape, ids.dtype) for ids in sequences} == {((length,), np.dtype(np.int64))}
    assert flat(sequences) == list(range(counting.manifest.token_count // length * length))


def test_a_split_holds_only_its_own_documents(stories):
    dataset = veritok.open_dataset("stories", stories.store)
    for split in "train", "validation":
        assert flat(dataset.sequences(1, split=split)) == flat(row.input_ids for row in dataset.documents(split))


def test_a_shuffle_keeps_every_document_once_and_whole(counting):
    shuffled = flat(counting.sequences(1, seed=5))
    assert sorted(shuffled) == list(range(counting.manifest.token_count)) != shuffled
    firsts = {document.input_ids[0] for document in counting if len(document.input_ids)}
    assert all(after == before + 1 or after in firsts for before, after in pairwise(shuffled))
    assert flat(counting.sequences(50, seed=5)) == shuffled[: len(shuffled) // 50 * 50]


def test_long_and_short_documents_are_placed_alike(counting, monkeypatch):
    by_index = flat(counting.sequences(64, seed=0))
    monkeypatch.setattr("veritok._reader.stream._SHORT_DOCUMENT", 0)
    assert flat(counting.sequences(64, seed=0)) == by_index


def test_the_order_depends_on_the_seed_and_the_epoch_alone(counting):
    orders = [flat(counting.sequences(64, seed=seed, epoch=epoch)) for seed, epoch in product([0, 1], [0, 1])]
    assert len(set(map(tuple, orders))) == 4
    assert flat(pickle.loads(pickle.dumps(counting.sequences(64, seed=1, epoch=1)))) == orders[-1]


def made_up_shards(count):
    return [
        TokenShard(split="train", data=f"sha256:{n:064}", rows=n, subtrees=(), tokens=15_000_000) for n in range(count)
    ]


def test_the_order_never_changes_under_its_name():
    """Checkpoints rely on these. If they must change, so must `ORDER`."""
    assert ReadingOrder(0).documents(0, 8).tolist() == [0, 5, 1, 2, 7, 6, 3, 4]
    assert [[shard.rows for shard in window] for window in ReadingOrder(0).windows(made_up_shards(14))] == [
        [1, 5, 7, 9, 13],
        [2, 4, 6, 10, 12],
        [0, 3, 8, 11],
    ]


def test_every_window_draws_on_every_source_of_some_size():
    shards = made_up_shards(300)
    windows = ReadingOrder(3).windows(shards)
    assert sorted(shard.rows for window in windows for shard in window) == list(range(300))
    assert all({shard.rows // 100 for shard in window} == {0, 1, 2} for window in windows)
    assert max(map(len, windows)) == 7


@pytest.mark.parametrize("seed", [None, 0])
def test_four_ranks_of_two_workers_get_equal_shares_and_no_token_twice(counting, seed):
    shares = [
        flat(counting.sequences(32, seed=seed, rank=rank, world_size=4, worker=worker, num_workers=2))
        for rank, worker in product(range(4), range(2))
    ]
    seen = [id_ for share in shares for id_ in share]
    assert len({len(share) for share in shares}) == 1
    assert len(set(seen)) == len(seen) > counting.manifest.token_count - 8 * 32


def test_every_start_gives_the_rest_of_the_same_order(counting):
    whole = lists(counting.sequences(300, seed=2, rank=1, world_size=2))
    for start in range(len(whole) + 1):
        assert lists(counting.sequences(300, seed=2, rank=1, world_size=2, start=start)) == whole[start:]


def test_one_ranks_record_resumes_every_rank_again_and_again(counting):
    first = counting.sequences(32, seed=7, epoch=2, rank=0, world_size=2)
    list(islice(first, 10))
    second = counting.resume(json.loads(json.dumps(first.provenance())), rank=0)
    list(islice(second, 5))
    record = second.provenance()
    assert record.items() >= (counting.provenance() | {"seed": 7, "order": "veritok.order.v1", "position": 15}).items()
    other = lists(counting.sequences(32, seed=7, epoch=2, rank=1, world_size=2))
    assert lists(counting.resume(record, rank=1)) == other[15:]


def test_a_resumed_run_fetches_nothing_that_came_before_nor_another_ranks_shards(stories, counting, static_server):
    server = static_server(stories.store)
    remote = veritok.open_dataset(counting.digest, server.url, cache_bytes=0)
    for options in {"start": len(remote.sequences(32)) - 5}, {"rank": 0, "world_size": 8}:
        server.requests.clear()
        assert lists(remote.sequences(32, seed=0, **options)) == lists(counting.sequences(32, seed=0, **options))
        assert len(server.gets()) == 3


@pytest.mark.parametrize("length", [5, 64, 5000])
def test_positions_restart_at_each_document_and_each_sequence(counting, length):
    firsts = {document.input_ids[0] for document in counting if len(document.input_ids)}
    packed = list(counting.sequences(length, seed=1, boundaries=True))
    assert lists(item.input_ids for item in packed) == lists(counting.sequences(length, seed=1))
    for ids, positions in packed:
        expected = [0]
        for id_ in ids[1:]:
            expected.append(0 if id_ in firsts else expected[-1] + 1)
        assert positions.tolist() == expected


def test_changing_a_sequence_changes_no_other_read(counting):
    sequences = counting.sequences(8)
    sequences[0][:] = -1
    assert sequences[0].tolist() == list(range(8))


def test_reading_out_of_order_is_right_and_warns_once(counting, caplog):
    sequences, expected = counting.sequences(32, seed=0), lists(counting.sequences(32, seed=0))
    assert all(sequences[index].tolist() == expected[index] for index in [-1, 0] * 10)
    assert caplog.text.count("out of order") == 1


def test_no_token_of_a_damaged_shard_is_delivered(stories, counting, counting_lengths, tmp_path):
    damaged = stories.copy_to(tmp_path / "store")
    flip_a_bit(damaged.shard_path(1, counting.digest))
    delivered = []
    with pytest.raises(IntegrityError, match="is damaged"):
        delivered.extend(veritok.open_dataset(counting.digest, damaged.store).sequences(1))
    assert len(delivered) == sum(counting_lengths[0])


@pytest.mark.parametrize(
    "lie",
    [
        {"claim": lambda shard: shard.model_copy(update={"tokens": 11})},
        {"claim": lambda shard: shard.model_copy(update={"rows": 5})},
        {"n_tokens": [4, 3, 2, 1]},
    ],
)
def test_counts_that_dont_match_the_rows_are_refused(stories, lie):
    dataset = veritok.open_dataset(stories.with_tokens([[1, 2, 3, 4]], **lie), stories.store)
    with pytest.raises(IntegrityError, match="shard sha256:"):
        list(dataset.sequences(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 0}, "length must be a whole number of at least 1"),
        ({"length": 2.0}, "length must be a whole number"),
        ({"length": 10**6}, "too few for a sequence"),
        ({"rank": 4, "world_size": 4}, "rank must be a whole number from 0 to 3"),
        ({"rank": "1", "world_size": 4}, "not '1'"),
        ({"worker": 1}, "worker must be"),
        ({"seed": True}, "seed must be"),
        ({"start": 10**6}, "a share has only"),
        ({"split": "validation"}, "corpus.validation"),
        ({"split": "test"}, "no 'test' split"),
    ],
)
def test_a_bad_argument_is_refused_at_once(counting, options, message):
    with pytest.raises(InputError, match=message):
        counting.sequences(**{"length": 8} | options)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"dataset": "sha256:" + "0" * 64}, InputError, "open the dataset by that digest"),
        ({"order": "veritok.order.v9"}, UnsupportedError, "knows only"),
        ({"position": None}, InputError, "no position"),
        ({"world_size": 2}, InputError, "say which rank"),
        ({"length": "long"}, InputError, "malformed at length"),
    ],
)
def test_a_record_that_cant_be_resumed_exactly_is_refused(counting, change, error, message):
    with pytest.raises(error, match=message):
        counting.resume(counting.sequences(8).provenance(3) | change)


def test_a_record_whose_numbers_came_back_as_numpy_integers_resumes(counting):
    sequences = counting.sequences(8, seed=1)
    record = sequences.provenance(3) | {"position": np.int64(3), "seed": np.uint64(1)}
    assert counting.resume(record)[0].tolist() == sequences[3].tolist()


def test_an_index_past_the_end_says_how_many_there_are(counting):
    sequences = counting.sequences(64)
    with pytest.raises(IndexError, match=f"there are {len(sequences)} sequences"):
        sequences[len(sequences)]
