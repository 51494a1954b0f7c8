import json
import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import veritok
from tests.veritok.reader.kit import PADDING, counting_dataset, log_normal, pieces, plain
from veritok._reader.shards import ShardFile
from veritok.errors import InputError

LENGTH = 64


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 5000)


@pytest.fixture
def chats(stories):
    return counting_dataset(stories, chat=log_normal(400, 16, LENGTH))


@pytest.fixture
def both(stories):
    """Sources of each kind lie between those of the other, and share shards with them."""
    return counting_dataset(
        stories, chat=log_normal(120, 16, LENGTH), web=[1000, 0, 30], chat2=log_normal(90, 9, LENGTH), wiki=[45] * 70
    )


def whole(documents, length=LENGTH):
    return sorted(
        (one.input_ids[:length].tolist(), np.where(one.assistant_masks, one.input_ids, -100)[:length].tolist())
        for one in documents
    )


def unpadded(sequences):
    return [piece for item in sequences for piece in pieces(item) if piece[0][0] != PADDING]


def groups(sequences):
    return [frozenset(ids[0] for ids, _ in unpadded([item])) for item in sequences]


@pytest.mark.parametrize("seed", [None, 0])
def test_each_conversation_comes_once_and_whole_with_its_labels(chats, seed):
    items = list(chats.sequences(LENGTH, pack=True, seed=seed))
    assert sorted(unpadded(items)) == whole(chats)
    assert {(key, values.shape, values.dtype.name) for item in items for key, values in item.items()} == {
        (key, (LENGTH,), "int64") for key in ("input_ids", "labels", "position_ids")
    }
    padded = [pieces(item)[-1] for item in items if PADDING in item["input_ids"]]
    assert sum(len(ids) for ids, _ in padded) == len(items) * LENGTH - chats.manifest.token_count > 0
    assert {(id_, label) for piece in padded for id_, label in zip(*piece, strict=True)} == {(PADDING, -100)}


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("mean", "sigma"), [(1 / 10, 0.8), (1 / 4, 0.8), (1 / 4, 0.3)])
def test_short_conversations_fill_the_sequences(stories, monkeypatch, mean, sigma, seed):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 10**8)
    dataset = counting_dataset(stories, chat=log_normal(1500, 512 * mean, 512, sigma))
    assert dataset.manifest.token_count > 0.97 * 512 * len(dataset.sequences(512, pack=True, seed=seed))


def test_the_order_is_shuffled_and_each_epoch_packs_anew_though_no_two_lengths_are_equal(stories, monkeypatch):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 10**8)
    dataset = counting_dataset(stories, chat=range(10, 410))
    first, second = (dataset.sequences(800, pack=True, seed=0, epoch=epoch) for epoch in range(2))
    assert len(set(groups(first)) & set(groups(second))) < 3
    assert plain(first) == plain(dataset.sequences(800, pack=True, seed=0))
    lengths = [len(ids) for ids, _ in unpadded(first)]
    assert abs(np.corrcoef(lengths, range(len(lengths)))[0, 1]) < 0.2


def test_a_conversation_that_is_too_long_needs_a_choice(stories, caplog):
    dataset = counting_dataset(stories, 4, chat=[10, 64, 65, 20, 126, 128, 300, 129, 30])
    with pytest.raises(InputError, match=r'5 of 9 conversations .* 64 tokens.* chat:6, has 300.*"skip".*"truncate"'):
        dataset.sequences(LENGTH, pack=True)
    for choice, rows, said in ("skip", [0, 1, 3, 8], "Leaving out 5"), ("truncate", [0, 1, 2, 3, 4, 8], "out 3, as"):
        sequences = dataset.sequences(LENGTH, pack=True, seed=0, too_long=choice)
        assert sorted(unpadded(sequences)) == whole(dataset[row] for row in rows)
        assert veritok.Receipt(sequences).record()["too_long"] == choice
        assert plain(dataset.resume(sequences.provenance(1))) == plain(sequences)[1:]
        assert said in caplog.text
        with pytest.raises(InputError, match="All would be left out"):
            dataset.sequences(5, pack=True, too_long=choice)


@pytest.mark.parametrize("seed", [None, 0])
def test_a_window_may_be_left_out_whole(stories, seed):
    dataset = counting_dataset(stories, 1, chat=[9000, 10, 9000, 9000, 20, 9000])
    read = dataset.sequences(LENGTH, pack=True, seed=seed, too_long="skip")
    assert sorted(unpadded(read)) == whole([dataset[1], dataset[4]])


@pytest.mark.parametrize("mix", [None, {"chat": 3, "wiki": 1}])
def test_ranks_and_workers_share_an_epoch_and_resume_as_another_number(both, mix):
    options = {"pack": True, "seed": 1, "mix": mix}
    epoch = plain(both.sequences(LENGTH, **options))
    quarter, half = len(epoch) // 4, len(epoch) // 2
    share = both.sequences(LENGTH, rank=1, world_size=2, worker=0, num_workers=2, start=3, **options)
    assert plain(share) == epoch[2 * quarter + 3 : 3 * quarter]

    first = both.sequences(LENGTH, rank=0, world_size=2, **options)
    assert plain(islice(first, 5)) == epoch[:5]
    record, rest = json.loads(json.dumps(first.state_dict())), epoch[5:half] + epoch[half + 5 :]
    assert plain(both.resume(record, world_size=1)) == rest
    alone = both.sequences(LENGTH, **options)
    alone.load_state_dict(record)
    assert plain(pickle.loads(pickle.dumps(alone))) == rest


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_loaders_workers_give_the_same_batches(both, monkeypatch, method):
    loading = pytest.importorskip("torch.utils.data")
    monkeypatch.undo()  # a spawned worker has the real size of a window
    sequences = both.sequences(LENGTH, pack=True, seed=0)
    receipt, read = veritok.Receipt(sequences), []
    for batch in loading.DataLoader(sequences, 4, num_workers=1 + (method == "fork"), multiprocessing_context=method):
        receipt.add(batch)
        read += batch["position_ids"].tolist()
    assert read == [item["position_ids"] for item in plain(sequences)]
    assert receipt.record()["position"] == len(sequences)


def test_plain_text_is_cut_as_ever(counting):
    for item, cut in zip(
        counting.sequences(LENGTH, pack=True, seed=0), counting.sequences(LENGTH, boundaries=True, seed=0), strict=True
    ):
        assert np.array_equal([item["input_ids"], item["position_ids"]], cut)
        assert np.array_equal(item["labels"], np.where(cut.position_ids, cut.input_ids, -100))


@pytest.mark.parametrize("seed", [None, 0])
def test_without_a_mix_both_kinds_are_read_once_and_take_turns(both, seed):
    sequences = both.sequences(LENGTH, pack=True, seed=seed)
    text = {id_ for one in both if not one.id.startswith("chat") for id_ in one.input_ids.tolist()}
    kinds = {True: [], False: []}
    for item in sequences:
        kinds[item["input_ids"][0] in text].append(item)
    assert sorted(unpadded(kinds[False])) == whole(one for one in both if one.id.startswith("chat"))
    assert len({id_ for item in kinds[True] for id_ in item["input_ids"]} & text) == len(text) - len(text) % LENGTH
    assert len(kinds[True]) == len(text) // LENGTH
    assert all(labels == [-100, *ids[1:]] for ids, labels in unpadded(kinds[True]))
    assert 5 < sum(item["input_ids"][0] in text for item in islice(sequences, 20)) < 17
    assert sequences.repeats == {}


def test_a_mix_repeats_conversations_whole_and_in_another_order(both, monkeypatch):
    monkeypatch.undo()  # small windows would depend on the source's share
    once = len(both.sequences(LENGTH, pack=True, seed=0, mix={"chat2": 1}))
    sequences = both.sequences(LENGTH, pack=True, seed=0, mix={"chat2": 1, "wiki": 1}, tokens=6 * once * LENGTH)
    assert sequences.repeats["chat2"] == 3
    own = [one for one in both if one.id.startswith("chat2")]
    items = [item for item in sequences if item["input_ids"][0] <= own[-1].input_ids[-1]]
    assert sorted(unpadded(items)) == whole(own * 3)
    assert groups(items[:once]) != groups(items[once : 2 * once])


def test_planning_opens_each_shard_of_conversations_once_and_none_of_plain_text(stories, monkeypatch):
    dataset, opened = counting_dataset(stories, 10, web=[100] * 50, chat=[20] * 20), Counter()
    original = ShardFile.__init__
    monkeypatch.setattr(ShardFile, "__init__", lambda *given: opened.update([given[2]]) or original(*given))
    for epoch in range(3):
        dataset.sequences(LENGTH, pack=True, seed=0, epoch=epoch)
    assert opened == Counter(dataset._shards[5:])


def test_bare_ids_must_be_asked_for(both):
    with pytest.raises(InputError, match=r"conversations in chat, chat2, .*pack=True.*bare_ids=True"):
        both.sequences(LENGTH)
    with pytest.raises(InputError, match="conversations in chat2, which"):
        both.sequences(LENGTH, mix={"web": 1, "chat2": 1}, boundaries=True)
    assert len(both.sequences(LENGTH, mix={"wiki": 1})) == 45 * 70 // LENGTH
    bare = both.sequences(LENGTH, bare_ids=True)
    assert np.concatenate(list(bare)).tolist() == list(range(1, len(bare) * LENGTH + 1))
    assert np.array_equal(both.resume(bare.provenance(2))[0], bare[2])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"pack": True, "boundaries": True}, "leave out boundaries"),
        ({"pack": True, "bare_ids": True}, "leave one of them out"),
        ({"too_long": "skip"}, "add pack=True"),
        ({"pack": True, "too_long": "drop"}, '"skip" or "truncate", not'),
    ],
)
def test_options_that_make_no_sense_together(chats, options, said):
    with pytest.raises(InputError, match=said):
        chats.sequences(LENGTH, **options)


def test_only_a_packed_receipt_has_the_new_format_and_keys(counting):
    cut, packed = (veritok.Receipt(counting.sequences(LENGTH, pack=pack)).record() for pack in (False, True))
    assert packed == cut | {"format": 3, "pack": True, "order": "veritok.pack.v1"}
    assert (cut["format"], "pack" in cut) == (2, False)
    with pytest.raises(InputError, match="format 3 if it has pack"):
        counting.resume(packed | {"format": 2})


def test_a_document_shows_its_mask(both, counting):
    for document in both[1], list(both)[1], pickle.loads(pickle.dumps(both[1])):
        _, _, ids = document
        assert document.assistant_masks.tolist() == [int(n >= len(ids) // 2) for n in range(len(ids))]
    assert counting[0].assistant_masks is None
