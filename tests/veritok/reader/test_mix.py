import json
import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import veritok
from tests.support import run
from veritok._reader.order import ReadingOrder
from veritok.errors import InputError

MIX = {"foxes": 1, "owls": 3}


@pytest.fixture
def dataset(stories):
    return veritok.open_dataset("stories", stories.store)


def flat(arrays):
    return np.concatenate(list(arrays)).tolist()


def source_tokens(dataset, source, split="train"):
    return flat(one.input_ids for one in dataset.documents(split) if one.id.startswith(f"{source}:"))


def documents_in(ids, dataset):
    """The ids of the whole documents in a stream of tokens."""
    names = {tuple(one.input_ids.tolist()): one.id for one in dataset}
    ends = np.flatnonzero(np.array(ids) == dataset.manifest.eos_id) + 1
    return [names[tuple(part.tolist())] for part in np.split(np.array(ids), ends)[:-1]]


@pytest.mark.parametrize("split", ["train", "validation"])
@pytest.mark.parametrize("source", ["foxes", "owls"])
def test_one_key_reads_just_that_source(dataset, source, split):
    assert flat(dataset.sequences(1, split=split, mix={source: 1})) == source_tokens(dataset, source, split)


def test_no_shard_of_another_source_is_fetched(stories, dataset, static_server):
    server = static_server(stories.store)
    list(veritok.open_dataset(dataset.digest, server.url, cache_bytes=0).sequences(16, seed=0, mix={"owls": 1}))
    assert stories.shard_path(0).name not in str(server.gets())
    assert len(server.gets()) > 3


@pytest.mark.parametrize("small", [0, 10**6])
@pytest.mark.parametrize("window", [3000, 10**8])
def test_a_small_source_repeats_whole_in_a_new_order_each_time(dataset, monkeypatch, caplog, window, small):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", window)
    monkeypatch.setattr("veritok._reader.stream._SMALL_SOURCE", small)
    own = source_tokens(dataset, "owls")
    sequences = dataset.sequences(len(own) // 7, seed=1, mix={"owls": 1}, tokens=4 * len(own))
    read, once = documents_in(flat(sequences), dataset), documents_in(own, dataset)
    repeats = [read[n * len(once) :][: len(once)] for n in range(3)]
    assert all(sorted(repeat) == sorted(once) for repeat in repeats)
    assert len({tuple(repeat) for repeat in repeats}) == 3
    assert sequences.repeats == {"owls": pytest.approx(4, abs=0.01)}
    assert "reads owls 4.00 times" in caplog.text


def sources_of(sequences, dataset):
    """Without a seed, a source is read in a circle, and long sequences are found in one source only."""
    foxes = np.array(source_tokens(dataset, "foxes") * 2).astype("<u4").tobytes()
    return np.array([ids.astype("<u4").tobytes() in foxes for ids in sequences])


def test_the_mix_holds_in_every_stretch_of_every_rank_and_in_every_step(dataset):
    ranks = [dataset.sequences(48, mix=MIX, tokens=48 * 4 * 640, rank=rank, world_size=4) for rank in range(4)]
    is_fox = np.array([sources_of(sequences, dataset) for sequences in ranks])
    assert is_fox.sum(axis=1).tolist() == [160] * 4
    stretches = np.lib.stride_tricks.sliding_window_view(is_fox, 400, axis=1).mean(axis=2)
    assert abs(stretches - 0.25).max() < 0.025
    assert is_fox.all(axis=0).mean() < 0.02


def test_an_epoch_is_as_long_as_the_named_sources(dataset):
    assert len(dataset.sequences(10, mix=MIX)) == len(dataset.sequences(10))
    assert len(dataset.sequences(10, mix=MIX, tokens=1e3, rank=0, world_size=3)) == 33


def test_only_the_shares_matter_and_the_record_has_them(dataset):
    sequences = dataset.sequences(32, seed=3, mix=MIX)
    whole = flat(sequences)
    assert flat(dataset.sequences(32, seed=3, mix={"owls": 0.3, "foxes": np.float64(0.1)})) == whole
    assert flat(pickle.loads(pickle.dumps(sequences))) == whole != flat(dataset.sequences(32, seed=3, epoch=1, mix=MIX))
    record = json.loads(json.dumps(sequences.provenance(70)))
    assert (record["mix"], record["order"], record["format"]) == (MIX, "veritok.mix.v1", 2)
    assert flat(dataset.resume(record)) == whole[70 * 32 :]


def test_the_mix_never_changes_under_its_name(dataset):
    """The vector in docs/spec/checkpoints.md. Checkpoints rely on it."""
    epoch = dataset.sequences(8, seed=0, mix={"foxes": 1, "owls": 3}, tokens=80)._epoch
    assert [epoch.locate(number) for number in range(10)] == [
        (1, 0),
        (0, 0),
        (1, 1),
        (1, 2),
        (1, 3),
        (1, 4),
        (0, 1),
        (1, 5),
        (0, 2),
        (1, 6),
    ]
    assert ReadingOrder(0, source="wiki", repeat=1).documents(0, 8).tolist() == [7, 1, 2, 3, 5, 0, 4, 6]


def test_positions_restart_at_the_documents_of_a_mix(dataset):
    for ids, positions in islice(dataset.sequences(300, seed=0, mix=MIX, boundaries=True), 40):
        assert (positions[1:] == 0).tolist() == (ids[:-1] == dataset.manifest.eos_id).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": {"wolves": 1}}, "no source 'wolves', only foxes, owls"),
        ({"mix": {}}, "names of sources"),
        ({"mix": "owls"}, "names of sources"),
        *(({"mix": {"owls": bad}}, "above 0") for bad in (0, -1, "3", True, float("nan"), float("inf"))),
        ({"tokens": 100}, "give a mix"),
        ({"mix": MIX, "tokens": 0}, "tokens must be"),
        ({"mix": MIX, "tokens": 7}, "too few"),
    ],
)
def test_a_bad_mix_is_refused(dataset, options, message):
    with pytest.raises(InputError, match=message):
        dataset.sequences(8, **options)


def test_an_export_has_the_mix_in_whole_documents_and_can_be_derived_again(stories, dataset, tmp_path):
    options = ["--format", "megatron", "--seed", "0", "--tokens", "100000", "--store", stories.store]
    assert run("export", "stories", tmp_path / "out", "--mix", "foxes=1,owls=3", *options).code == 0
    read = documents_in(np.fromfile(tmp_path / "out/train.bin", "<u2"), dataset)
    sizes = {one.id: len(one.input_ids) for one in dataset}
    for part, tolerance in (read, 0.005), (read[: len(read) // 3], 0.04):
        tokens = Counter()
        for name in part:
            tokens[name.partition(":")[0]] += sizes[name]
        assert tokens["owls"] / tokens.total() == pytest.approx(0.75, abs=tolerance)
    owls = [name for name in read if name.startswith("owls")]
    assert owls[:100] == documents_in(flat(dataset.sequences(50, seed=0, mix={"owls": 1}, tokens=50000)), dataset)[:100]
    record = json.loads((tmp_path / "out/export.json").read_text())
    assert (record["mix"], record["splits"]["train"]["tokens"]) == (MIX, sum(sizes[name] for name in read))
    assert run("verify", tmp_path / "out", "--expect", dataset.digest, "--store", stories.store).code == 0
    assert "SOURCE=WEIGHT" in run("export", "stories", tmp_path / "bad", "--mix", "owls", *options).err
