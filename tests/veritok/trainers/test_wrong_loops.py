"""Each loop that once trained on the wrong data now stops before its first step, and names the line to change."""

import pytest

import veritok
from tests.veritok.trainers.kit import LENGTH, arguments, tiny_model, watch
from veritok.errors import InputError

loading = pytest.importorskip("torch.utils.data")

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def first_batch(data, **options):
    return next(iter(loading.DataLoader(data, **{"batch_size": 4} | options)))


def prepared(sequences, rank, **options):
    """What `accelerator.prepare` makes of a loader in one of two processes."""
    from accelerate.data_loader import prepare_data_loader

    return prepare_data_loader(loading.DataLoader(sequences, **options), num_processes=2, process_index=rank)


def plain_trainer(dataset, folder, sequences, collator=None, **options):
    from transformers import Trainer

    def collate(rows):
        batch = loading.default_collate(rows)
        return {"input_ids": batch, "labels": batch}

    model = tiny_model(dataset)
    return Trainer(model, arguments(folder, **options), collator or collate, sequences), watch(model)


class Iterable(loading.IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return iter(self.make())


def test_trainer_with_its_defaults(dataset, tmp_path):
    trainer, seen = plain_trainer(dataset, tmp_path, dataset.sequences(LENGTH, seed=0))
    with pytest.raises(InputError, match=r"Trainer would shuffle.*`veritok.Trainer\("):
        trainer.train()
    assert seen == []


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_loader_that_shuffles(dataset, batch_size):
    class Wrapper:
        def __len__(self):
            return len(sequences)

        def __getitem__(self, index):
            return sequences[index]

    sequences = dataset.sequences(LENGTH)
    for loop in (
        lambda: first_batch(sequences, batch_size=batch_size, shuffle=True),
        lambda: first_batch(Wrapper(), batch_size=batch_size, shuffle=True, num_workers=1),
        lambda: first_batch(sequences, sampler=loading.DistributedSampler(sequences, 2, 0)),
        lambda: loading.random_split(sequences, [0.9, 0.1]),
    ):
        with pytest.raises(InputError, match="neither shuffle=True nor a sampler"):
            loop()


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_and_prepare(dataset, rank, workers):
    loader = prepared(dataset.sequences(LENGTH, rank=rank, world_size=2), rank, num_workers=workers)
    with pytest.raises(InputError, match=r"divide this rank's share again.*`loader = veritok.Loader\("):
        next(iter(loader))


@pytest.mark.parametrize("rank", [0, 1])
def test_prepare_without_a_rank(dataset, rank, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match=r"no receipt can state.*`loader = veritok.Loader\("):
        next(iter(prepared(dataset.sequences(LENGTH), rank, batch_size=4)))


def test_prepare_in_one_process_is_right(dataset, store, tmp_path):
    from accelerate import Accelerator

    sequences = dataset.sequences(LENGTH, seed=0)
    receipt = veritok.Receipt(sequences)
    for batch in Accelerator(cpu=True).prepare(loading.DataLoader(sequences, batch_size=4)):
        receipt.add(batch)
    (tmp_path / "weights").write_text("1")
    assert receipt.record()["position"] == len(sequences)
    assert veritok.audit(veritok.seal(tmp_path / "weights", receipt, store=store).digest, store).ok


def test_resume_with_resume_from_checkpoint(dataset, tmp_path):
    options = {"train_sampling_strategy": "sequential", "max_steps": 4, "save_steps": 2}
    sequences = dataset.sequences(LENGTH, seed=0)
    plain_trainer(dataset, tmp_path, sequences, **options)[0].train()
    resumed = dataset.resume(sequences.provenance(8))
    trainer, seen = plain_trainer(dataset, tmp_path, resumed, **options)
    with pytest.raises(InputError, match=r"resumed at position 8.*leave out `dataset.resume`"):
        trainer.train(str(tmp_path / "checkpoint-2"))
    assert seen == []
    with pytest.raises(InputError, match=r"skip twice.*in place of `dataset.resume"):
        veritok.Trainer(tiny_model(dataset), arguments(tmp_path), train_dataset=resumed).train()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_receipt_in_the_collator(dataset, tmp_path, workers):
    sequences = dataset.sequences(LENGTH, seed=0)
    receipt = veritok.Receipt(sequences)
    options = {"train_sampling_strategy": "sequential", "dataloader_num_workers": workers}
    trainer, seen = plain_trainer(dataset, tmp_path, sequences, receipt.add, **options)
    with pytest.raises(InputError, match=r"read ahead.*move `receipt.add\(batch\)` into the training loop"):
        trainer.train()
    assert (seen, receipt.record()["position"]) == ([], 0)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_look_at_the_data_and_then_a_loader(dataset, workers, is_wrapped):
    sequences = dataset.sequences(LENGTH, seed=0)
    next(iter(sequences))
    assert sequences.provenance()["position"] == 1
    first_batch(Iterable(lambda: sequences) if is_wrapped else sequences, num_workers=workers // (1 + is_wrapped))
    if is_wrapped and not workers:  # this loader iterates in this process, and reads nothing ahead
        assert sequences.provenance()["position"] == 4
        return
    with pytest.raises(InputError, match=r"write `sequences.provenance\(taken\)`"):
        sequences.provenance()
    assert sequences.state_dict()["position"] is None
    assert sequences.provenance(4)["position"] == 4


def test_a_world_size_without_a_rank(dataset):
    with pytest.raises(InputError, match="has 4 ranks: say which rank this is, with rank="):
        dataset.sequences(LENGTH, world_size=4)


@pytest.mark.parametrize("variable", ["WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"])
def test_neither_under_a_launcher(dataset, monkeypatch, variable):
    record = dataset.sequences(LENGTH).provenance(3)
    monkeypatch.setenv(variable, "4")
    for sequences in dataset.sequences(LENGTH), dataset.resume(record):
        for read in iter, loading.DataLoader:
            with pytest.raises(InputError, match=r"one of 4 processes.*rank= and world_size="):
                next(iter(read(sequences)))
    for options in {"world_size": 1}, {"rank": 3, "world_size": 4}, {"split": "validation"}:
        assert len(next(iter(dataset.sequences(LENGTH, **options)))) == LENGTH


def test_workers_for_both_the_sequences_and_the_loader(dataset):
    with pytest.raises(InputError, match="num_workers is given to the DataLoader alone"):
        dataset.sequences(LENGTH, num_workers=2)
    with pytest.raises(InputError, match="give num_workers= to the DataLoader alone"):
        first_batch(dataset.sequences(LENGTH, worker=0, num_workers=2), num_workers=2)


@pytest.mark.parametrize("what", ["sequences", "documents"])
def test_an_iterable_dataset_with_two_workers(dataset, what):
    def read(**share):
        if what == "sequences":
            return (tuple(ids.tolist()) for ids in dataset.sequences(LENGTH, **share))
        return (document.id for document in dataset.documents(**share))

    def own_share():
        return read(worker=loading.get_worker_info().id, num_workers=2)

    def load(make):
        return list(loading.DataLoader(Iterable(make), batch_size=None, num_workers=2, collate_fn=lambda one: one))

    def by_index():
        sequences = dataset.sequences(LENGTH)
        return (sequences[index] for index in range(len(sequences)))

    for make in read, lambda: read(worker=0, num_workers=2), *[by_index] * (what == "sequences"):
        with pytest.raises(InputError, match=rf"iterate the same {what}.*`dataset.{what}\(…, worker=info.id"):
            load(make)
    loaded, whole = load(own_share), list(read())
    assert len(set(loaded)) == len(loaded) >= len(whole) - (what == "sequences")
    assert set(loaded) <= set(whole)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_receipt_stops_what_nothing_else_can_see(dataset, workers):
    sequences = dataset.sequences(LENGTH, seed=0)
    receipt = veritok.Receipt(sequences)
    batches = iter(loading.DataLoader(sequences, batch_sampler=[[0, 1], [2, 4], [2, 3]], num_workers=workers))
    receipt.add(next(batches))
    with pytest.raises(InputError, match="doesn't hold the sequence at position 3 of rank 0"):
        receipt.add(next(batches))
    right = next(batches)
    with pytest.raises(InputError, match="at position 2"):
        receipt.add(right.roll(1, 1))
    receipt.add(right)
    assert receipt.record()["position"] == 4
