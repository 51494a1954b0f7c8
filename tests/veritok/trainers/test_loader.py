import gc
import subprocess
import sys
import weakref

import pytest

import veritok
from tests.veritok.trainers.kit import LENGTH, ancestry, claimed, epochs, tiny_model, watch
from veritok.errors import InputError


class Loop:
    """An Accelerate script."""

    def __init__(self, dataset, accumulation=2):
        import torch
        from accelerate import Accelerator

        self.dataset, self.accelerator = dataset, Accelerator(cpu=True, gradient_accumulation_steps=accumulation)
        model = tiny_model(dataset)
        self.seen = watch(model)
        self.model, self.optimizer = self.accelerator.prepare(model, torch.optim.AdamW(model.parameters()))

    def loader(self, **options):
        sequences = self.dataset.sequences(LENGTH, seed=0, **options)
        return veritok.Loader(sequences, self.model, self.accelerator, batch_size=4, seal={"name": "tiny"})

    def step(self, batch):
        with self.accelerator.accumulate(self.model):
            self.accelerator.backward(self.model(**batch).loss)
            self.optimizer.step()
            self.optimizer.zero_grad()

    def train(self, loader, batches):
        for count, batch in enumerate(loader, 1):
            self.step(batch)
            if count == batches:
                break

    def save(self, loader, folder):
        self.accelerator.save_state(folder)
        return loader.seal(folder, notes={"folder": folder.name})


def test_each_pass_is_an_epoch_and_load_state_resumes_the_loader(dataset, store, tmp_path):
    first = Loop(dataset)
    loader = first.loader()
    next(iter(loader))
    next(iter(loader))
    first.step(next(iter(loader)))
    first.step(next(iter(loader)))
    first.train(loader, 2)
    parent = first.save(loader, tmp_path / "a")
    assert first.seen == epochs(dataset, 0)[:16]

    second = Loop(dataset)
    loader, held_out = second.loader(), second.loader(split="validation")
    second.accelerator.load_state(tmp_path / "a")
    for epoch in range(loader.epoch, 3):
        batches, before = len(loader), len(second.seen)
        second.train(loader, None)
        assert (loader.epoch, -(-(len(second.seen) - before) // 4)) == (epoch + 1, batches)
        assert sum(len(batch["labels"]) for batch in held_out) == len(dataset.sequences(LENGTH, split="validation"))
    last = second.save(loader, tmp_path / "b")
    assert first.seen + second.seen == claimed(store, "tiny") == epochs(dataset, 0, 1, 2)
    assert ancestry(store, "tiny") == [parent.digest, last.digest]

    second.model.save_pretrained(tmp_path / "model")
    assert loader.seal(tmp_path / "model").manifest.receipts == last.manifest.receipts
    assert claimed(store, "tiny") == epochs(dataset, 0, 1, 2)


def test_weights_may_be_sealed_before_the_first_step(dataset, store, tmp_path):
    loop = Loop(dataset)
    loader = loop.loader()
    loop.save(loader, tmp_path / "a")
    loop.accelerator.load_state(tmp_path / "a")
    loop.train(loader, 2)
    loop.save(loader, tmp_path / "b")
    assert (len(ancestry(store, "tiny")), claimed(store, "tiny")) == (2, loop.seen)


def test_a_model_that_was_trained_can_be_freed(dataset):
    loop = Loop(dataset)
    loop.train(loop.loader(), 2)
    model = weakref.ref(loop.model)
    del loop
    gc.collect()
    assert model() is None


def test_a_seal_between_two_steps_is_refused(dataset, tmp_path):
    loop = Loop(dataset)
    loop.train(loader := loop.loader(), 3)
    with pytest.raises(InputError, match=r"only `if accelerator\.sync_gradients`"):
        loop.save(loader, tmp_path / "a")


def test_what_is_no_training_is_refused(dataset):
    import torch

    loop = Loop(dataset)
    with torch.no_grad(), pytest.raises(InputError, match="would count as trained on"):
        next(iter(loop.loader()))
    with pytest.raises(AttributeError, match="resumes by itself"):
        loop.accelerator.skip_first_batches(loop.loader(), 2)


@pytest.mark.parametrize("batches", [2, None])
def test_a_state_that_the_loader_never_saw_is_refused(dataset, tmp_path, batches):
    first = Loop(dataset)
    first.train(loader := first.loader(), batches)
    first.save(loader, tmp_path / "a")
    first.accelerator.save_state(tmp_path / "unsealed")
    with pytest.raises(InputError, match="unsealed was not sealed"):
        first.accelerator.load_state(tmp_path / "unsealed")
    second = Loop(dataset)
    second.accelerator.load_state(tmp_path / "a")
    with pytest.raises(InputError, match=r"make the loader before `accelerator\.load_state`"):
        next(iter(second.loader()))


def test_processes_that_accelerate_has_not_joined_are_refused(dataset, monkeypatch):
    loop = Loop(dataset)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match=r"Accelerate runs each alone.*`Accelerator\(cpu=True\)`"):
        loop.loader()
    assert len(loop.loader(world_size=1))


@pytest.mark.parametrize("options", [{"boundaries": True}, {"pack": True}])
def test_documents_in_one_sequence_do_not_attend_to_each_other(dataset, options):
    import torch

    loop = Loop(dataset)
    batch = next(iter(loop.loader(**options)))
    ids, starts = batch["input_ids"][0], (batch["position_ids"][0] == 0).nonzero().flatten().tolist()
    alone = loop.model.eval()(input_ids=ids[None, starts[-1] :]).logits[0]
    assert starts[-1] > 0
    assert torch.allclose(loop.model(**batch).logits[0, starts[-1] :], alone, atol=1e-5)
    assert batch["labels"][0, starts[-1]] == -100


def test_the_libraries_are_imported_only_on_use_and_named_if_missing():
    script = (
        "import sys, inspect, veritok; sys.modules['accelerate'] = sys.modules['torch'] = None;"
        "inspect.getmembers(veritok); print('listed'); veritok.Loader"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "listed\n"
    assert "veritok.Loader needs torch and accelerate: install torch" in done.stderr
