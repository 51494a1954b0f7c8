import subprocess
import sys

import pytest

import veritok
from tests.docs.pages import example
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact
from veritok.storage.store import Store

# Other tests leave threads running, and a DataLoader forks.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def load(torch, sequences, **options):
    loader = torch.utils.data.DataLoader(sequences, **{"batch_size": 3, "num_workers": 2} | options)
    return [ids for batch in loader for ids in batch.tolist()]


def test_four_ranks_with_two_loader_workers_see_no_sequence_twice(torch, counting):
    seen = []
    for rank in range(4):
        sequences = counting.sequences(32, seed=0, rank=rank, world_size=4)
        loaded = load(torch, sequences)
        assert loaded == [ids.tolist() for ids in sequences]
        seen += [id_ for ids in loaded for id_ in ids]
    assert len(set(seen)) == len(seen) > counting.manifest.token_count - 4 * 32


def test_the_manuals_loop_resumes_after_what_it_took(torch, counting, monkeypatch):
    monkeypatch.setattr(veritok, "open_dataset", lambda _: counting)
    exec(example("docs/training.md", "DataLoader(sequences"), names := {})
    assert names["batch"].tolist() == [names["sequences"][place].tolist() for place in range(4)]
    assert len(names["rest"]) == (len(counting.sequences(129)) - 2 * 4) // 3


def test_a_run_resumes_with_another_batch_size_and_worker_count(torch, counting):
    sequences = counting.sequences(32, seed=0)
    whole = load(torch, sequences)
    assert load(torch, counting.resume(sequences.provenance(7 * 3)), batch_size=5, num_workers=1) == whole[21:]


def test_a_wrapper_that_makes_every_worker_read_everything_is_stopped(torch, counting):
    sequences = counting.sequences(32)

    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(sequences)

    class Mended(torch.utils.data.IterableDataset):
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            return iter(counting.sequences(32, worker=info.id, num_workers=info.num_workers))

    with pytest.raises(InputError, match=r"2 workers would iterate the same sequences.*worker=info\.id"):
        load(torch, Wrapper(), multiprocessing_context="fork")
    assert load(torch, Wrapper(), num_workers=1, multiprocessing_context="fork") == load(torch, sequences)
    firsts = [ids[0] for ids in load(torch, Mended(), multiprocessing_context="fork")]
    assert len(set(firsts)) == len(firsts) >= len(sequences) - 1


def test_boundaries_collate_into_tensors(torch, counting):
    batch = next(iter(torch.utils.data.DataLoader(counting.sequences(32, boundaries=True), batch_size=4)))
    assert batch.input_ids.shape == batch.position_ids.shape == (4, 32)
    assert batch.input_ids.dtype == torch.int64


def test_workers_may_fork_from_a_parent_that_is_reading_a_remote_store(torch, stories, serve_folder, tmp_path):
    sequences = veritok.open_dataset("stories", serve_folder(stories.store), cache=tmp_path).sequences(64)
    sequences[0]
    assert load(torch, sequences, timeout=120) == [ids.tolist() for ids in sequences]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_read_from_s3(torch, stories, s3_store, tmp_path, method):
    local, remote = Store.open(stories.store), Store.open(s3_store)
    for one in Artifact.read(local, stories.dataset).objects():
        remote.put(local.get(one.digest))
    sequences = veritok.open_dataset(stories.dataset, s3_store, cache=tmp_path).sequences(64, seed=0)
    expected = [ids.tolist() for ids in veritok.open_dataset("stories", local).sequences(64, seed=0)]
    assert load(torch, sequences, multiprocessing_context=method, timeout=300) == expected


def test_reading_imports_neither_torch_nor_prefect(stories):
    script = (
        "import sys, veritok; next(iter(veritok.open_dataset('stories', sys.argv[1]).sequences(8)));"
        "print(*sys.modules.keys() & {'torch', 'prefect', 'tokenizers'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, stories.store], text=True).strip() == ""
