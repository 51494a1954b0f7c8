import json
from itertools import islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import veritok
from veritok.errors import DamagedObjectError, InputError
from veritok.storage.backends.folder import FolderBackend

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning", "ignore:.*set_vital")


def firsts(sequences):
    return [int(ids[0]) for ids in sequences]


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 14)), min_size=1, max_size=5), st.integers(1, 7))
def test_any_changes_of_ranks_repeat_nothing_and_lose_less_than_one_a_rank(counting, stages, last):
    whole = counting.sequences(100, seed=4)
    record, seen = whole.provenance(0), []
    for world_size, steps in [*stages, (last, None)]:
        ranks = [counting.resume(record, rank=rank, world_size=world_size) for rank in range(world_size)]
        read = [firsts(islice(sequences, steps)) for sequences in ranks]
        assert len(set(map(len, read))) == 1
        seen += [first for share in read for first in share]
        record = json.loads(json.dumps(ranks[-1].provenance(len(read[0]))))
    assert len(set(seen)) == len(seen) > len(whole) - last
    assert set(seen) <= set(firsts(whole))


def test_positions_count_on_and_an_index_agrees_with_iteration(counting):
    record = counting.sequences(32, seed=0, rank=0, world_size=3).provenance(10)
    resumed = counting.resume(record, rank=1, world_size=2)
    assert firsts(resumed[n] for n in range(len(resumed))) == firsts(resumed)
    assert resumed.provenance(4)["position"] == 14
    assert counting.resume(record, rank=1, world_size=3).provenance(0) == record


def test_a_state_goes_on_after_iteration(counting):
    first, second = counting.sequences(32, seed=0), counting.sequences(32, seed=0)
    head = firsts(islice(first, 9))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert head + firsts(second) == firsts(counting.sequences(32, seed=0))
    with pytest.raises(InputError, match="saved with seed=0, and these sequences have 1"):
        counting.sequences(32, seed=1).load_state_dict(first.state_dict())


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("first", [1, 5])
def test_a_stateful_loader_goes_on_twice(counting, caplog, workers, first):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    seen, state = [], {}
    for batches in first, 3, None:
        sequences = counting.sequences(32, seed=0, rank=1, world_size=2)
        next(iter(sequences))  # a look at the data must not shift the loader
        loader = stateful.StatefulDataLoader(sequences, batch_size=4, num_workers=workers)
        loader.load_state_dict(state)
        seen += [first for batch in islice(loader, batches) for first in firsts(batch)]
        state = loader.state_dict()
    assert (seen, caplog.text) == (firsts(sequences), "")


@pytest.mark.parametrize("method", [None, "fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_a_state_that_a_plain_loader_leaves_without_its_position_is_not_read_from_the_start(counting, method):
    loading = pytest.importorskip("torch.utils.data")
    first, second = counting.sequences(32), counting.sequences(32)
    list(islice(loading.DataLoader(first, num_workers=int(bool(method)), multiprocessing_context=method), 3))
    second.load_state_dict(first.state_dict())
    for reader in second, loading.DataLoader(second):
        with pytest.raises(InputError, match=r"from their start again.*dataset\.resume\(record\)"):
            next(iter(reader))


def test_a_state_from_before_the_first_sequence_goes_on_from_the_start(counting, caplog):
    first, second = counting.sequences(32), counting.sequences(32)
    second.load_state_dict(first.state_dict())
    assert (firsts(second), caplog.text) == (firsts(first), "")


def test_a_loaders_state_is_refused_where_its_count_would_mean_other_sequences(counting):
    sequences = counting.sequences(32, start=3)
    sequences[0]
    with pytest.raises(InputError, match="start=3"):
        counting.sequences(32).load_state_dict(sequences.state_dict())
    with pytest.raises(InputError, match="only the loader has the position"):
        counting.resume(sequences.state_dict())


@pytest.mark.parametrize("spoilt", [1, 2])
def test_a_shard_that_arrives_damaged_is_fetched_once_more(stories, monkeypatch, spoilt):
    dataset = veritok.open_dataset("stories", stories.store)
    expected, name, fetches = firsts(dataset.sequences(32)), stories.shard_path(1).name, []
    sound = FolderBackend.read

    def read(self, key, *span):
        fetches.extend([key] * key.endswith(name))
        return (
            sound(self, key, *span)[:-1] if key.endswith(name) and len(fetches) <= spoilt else sound(self, key, *span)
        )

    monkeypatch.setattr(FolderBackend, "read", read)
    if spoilt == 1:
        assert firsts(dataset.sequences(32)) == expected
    else:
        with pytest.raises(DamagedObjectError):
            list(dataset.sequences(32))
    assert len(fetches) == 2
