import pickle
import shutil
from contextlib import chdir
from copy import deepcopy

import pytest

import veritok
from tests.support import flip_a_bit
from tests.veritok.trainers.kit import LENGTH, ancestry, arguments, claimed, epochs, tiny_model, watch
from veritok.errors import InputError, IntegrityError

pytestmark = pytest.mark.slow


def trainer_of(dataset, folder, model=None, sequences=None, seal=None, given=None, **options):
    model = model or tiny_model(dataset)
    sequences = dataset.sequences(LENGTH, seed=0) if sequences is None else sequences
    seal = {"name": "tiny"} | (seal or {})
    trainer = veritok.Trainer(model, arguments(folder, **options), train_dataset=sequences, seal=seal, **given or {})
    return trainer, watch(model)


def load(folder, **options):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder, **options)


def test_epochs_with_accumulation_and_evaluation_are_sealed_at_every_save(dataset, store, tmp_path):
    held_out = dataset.sequences(LENGTH, split="validation")
    given = {"eval_dataset": held_out, "compute_metrics": lambda found: {"rows": len(found.label_ids)}}
    options = {"gradient_accumulation_steps": 3, "save_steps": 4, "eval_strategy": "epoch", "num_train_epochs": 2}
    trainer, seen = trainer_of(dataset, tmp_path / "run", given=given, **options)
    trainer.train()
    assert seen == claimed(store, "tiny") == epochs(dataset, 0, 1)
    assert epochs(dataset, 0) != epochs(dataset, 1)
    assert (trainer.state.epoch, trainer.state.global_step) == (2, trainer.state.max_steps)
    evaluations = [(log["epoch"], log["eval_rows"]) for log in trainer.state.log_history if "eval_loss" in log]
    assert evaluations == [(1, len(held_out)), (2, len(held_out))]
    folders = sorted((tmp_path / "run").glob("checkpoint-*"), key=lambda path: int(path.name.partition("-")[2]))
    assert len(folders) > 2
    for digest, folder in zip(ancestry(store, "tiny"), folders, strict=True):
        assert veritok.verify(digest, store, files=folder).digest == digest


def test_the_defaults_shuffle_and_seal(dataset, store, tmp_path):
    model = tiny_model(dataset)
    trainer, seen = veritok.Trainer(model, arguments(tmp_path / "run"), None, dataset.sequences(LENGTH)), watch(model)
    trainer.train()
    assert seen == claimed(store, trainer.checkpoint.name) == epochs(dataset, 0, 1, 2, seed=42)


@pytest.mark.parametrize("length", [{"num_train_epochs": 1.5}, {"max_steps": 12}])
def test_a_resumed_run_ends_with_the_weights_of_one_that_never_stopped(dataset, store, tmp_path, length):
    options = {"gradient_accumulation_steps": 3, "save_steps": 2, **length}
    straight, everything = trainer_of(dataset, tmp_path / "straight", **options)
    straight.train()
    for step in 2, 8, straight.state.global_step:
        trainer, seen = trainer_of(dataset, tmp_path / str(step), **options)
        trainer.train(tmp_path / "straight" / f"checkpoint-{step}")
        assert trainer.state.global_step == straight.state.global_step
        assert trainer.model.lm_head.weight.equal(straight.model.lm_head.weight)
        assert seen == everything[len(everything) - len(seen) :]
        assert claimed(store, "tiny") == everything
    assert seen == []


def test_another_batch_size_reads_the_rest_once(dataset, store, tmp_path):
    trainer_of(dataset, tmp_path / "run", max_steps=3)[0].train()
    trainer, seen = trainer_of(dataset, tmp_path / "run", num_train_epochs=2, per_device_train_batch_size=7)
    trainer.train(resume_from_checkpoint=True)
    assert seen == epochs(dataset, 0, 1)[12:]
    assert claimed(store, "tiny") == epochs(dataset, 0, 1)
    assert trainer.state.global_step == trainer.state.max_steps


def test_a_run_that_is_killed_while_it_seals_keeps_a_checkpoint_to_resume_from(dataset, store, tmp_path, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    options = {"save_steps": 2, "save_total_limit": 1}
    trainer_of(dataset, tmp_path / "run", max_steps=2, **options)[0].train()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("veritok._checkpoints.stubs.put_checkpoint", killed)
        trainer_of(dataset, tmp_path / "run", max_steps=6, **options)[0].train(True)
    trainer, seen = trainer_of(dataset, tmp_path / "run", max_steps=6, **options)
    with pytest.raises(InputError, match="checkpoint-4 was not sealed"):
        trainer.train(tmp_path / "run" / "checkpoint-4")
    trainer.train(True)
    assert (seen, claimed(store, "tiny")) == (epochs(dataset, 0)[8:24], epochs(dataset, 0)[:24])
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["checkpoint-6"]


def test_a_resume_needs_the_same_files_and_the_same_reading(dataset, tmp_path):
    trainer_of(dataset, tmp_path / "run", max_steps=1)[0].train()
    with pytest.raises(InputError, match="read with seed=0, and these sequences have 1"):
        trainer_of(dataset, tmp_path / "run", sequences=dataset.sequences(LENGTH, seed=1))[0].train(True)
    tiny_model(dataset).half().save_pretrained(tmp_path / "run" / "checkpoint-1")
    with pytest.raises(InputError, match=r"model.safetensors came or changed"):
        trainer_of(dataset, tmp_path / "run")[0].train(True)
    with pytest.raises(InputError, match="holds no sealed checkpoint"):
        trainer_of(dataset, tmp_path / "other")[0].train(True)


@pytest.mark.parametrize("save_strategy", ["no", "steps"])
def test_the_parent_is_the_model_that_was_loaded_or_trained_before(dataset, store, tmp_path, save_strategy):
    def go_on(model, **options):
        sequences = dataset.sequences(LENGTH, seed=1)
        trainer_of(dataset, tmp_path / "second", model, sequences, max_steps=1, **options)[0].train()
        return claimed(store, "tiny")

    first, _ = trainer_of(dataset, tmp_path / "first", max_steps=2, save_strategy=save_strategy)
    first.train()
    first.save_model(tmp_path / "model")
    (tmp_path / "model" / "README.md").write_text("A card.")
    assert veritok.verify("tiny", store, files=tmp_path / "model").digest == first.checkpoint.digest
    (tmp_path / "model" / "tokenizer.json").write_text("{}")
    (tmp_path / "model" / "training_args.bin").unlink()
    before, after = epochs(dataset, 0)[:8], epochs(dataset, 0, seed=1)[:4]
    assert go_on(load(shutil.copytree(tmp_path / "model", tmp_path / "moved")).bfloat16()) == before + after
    assert ancestry(store, "tiny")[0] == first.checkpoint.digest
    assert go_on(load(tmp_path, subfolder="model", config=tmp_path / "model").half().float()) == before + after
    assert go_on(deepcopy(first.model)) == go_on(first.model) == before + after
    assert go_on(type(first.model)(load(tmp_path / "model").config)) == after
    assert go_on(load(tmp_path / "model"), seal={"parent": None}) == after


def test_a_model_with_some_of_a_folders_weights_must_name_its_parent(dataset, tmp_path):
    trainer_of(dataset, tmp_path / "run", max_steps=1)[0].train()
    model = load(tmp_path / "run" / "checkpoint-1")
    model.lm_head.weight.data.normal_()
    with pytest.raises(InputError, match="only some of the weights"):
        trainer_of(dataset, tmp_path / "run", model)[0].train()


def test_stages_that_name_one_parent_follow_each_other_until_the_weights_are_set_back(dataset, store, tmp_path):
    def stage(seed, parent="base", **options):
        sequences = dataset.sequences(LENGTH, seed=seed)
        trainer_of(dataset, tmp_path / "run", model, sequences, {"parent": parent}, max_steps=1, **options)[0].train()

    trainer_of(dataset, tmp_path / "base", seal={"name": "base"}, max_steps=1)[0].train()
    model, firsts = tiny_model(dataset), [epochs(dataset, 0, seed=seed)[:4] for seed in range(4)]
    start = deepcopy(model.state_dict())
    stage(1, save_strategy="no")
    with pytest.raises(InputError, match="would disown that"):
        stage(2, None)
    stage(2)
    assert claimed(store, "tiny") == firsts[0] + firsts[1] + firsts[2]
    model.load_state_dict(start)
    stage(3)
    assert claimed(store, "tiny") == firsts[0] + firsts[3]
    assert b"veritok" not in pickle.dumps(vars(model)["_veritok_lineage"])


@pytest.mark.parametrize("event", ["on_step_begin", "on_substep_end", "on_pre_optimizer_step"])
def test_a_save_in_the_middle_of_a_step_claims_only_what_the_weights_have(dataset, store, tmp_path, event):
    from transformers import TrainerCallback
    from transformers.trainer_jit_checkpoint import CheckpointManager

    def on_sigterm(self, args, state, control, **_):
        if state.global_step == 2:
            CheckpointManager(trainer).execute_jit_checkpoint()
            raise KeyboardInterrupt

    options = {"gradient_accumulation_steps": 2, "max_steps": 3}
    given = {"callbacks": [type("Preempted", (TrainerCallback,), {event: on_sigterm})]}
    trainer, _ = trainer_of(dataset, tmp_path / "run", given=given, **options)
    next(iter(trainer.get_train_dataloader()))
    with pytest.raises(KeyboardInterrupt):
        trainer.train()
    assert claimed(store, "tiny") == epochs(dataset, 0)[:16]
    assert veritok.verify("tiny", store, files=tmp_path / "run" / "checkpoint-2").ok
    trainer, seen = trainer_of(dataset, tmp_path / "run", **options)
    trainer.train(True)
    assert (seen, claimed(store, "tiny")) == (epochs(dataset, 0)[16:24], epochs(dataset, 0)[:24])


def test_the_best_model_is_sealed_with_what_it_read(dataset, store, tmp_path):
    given = {"eval_dataset": dataset.sequences(LENGTH, split="validation")}
    options = {"eval_strategy": "steps", "eval_steps": 2, "save_steps": 2, "load_best_model_at_end": True}
    trainer, _ = trainer_of(dataset, tmp_path / "run", given=given, max_steps=6, greater_is_better=True, **options)
    trainer.train()
    trainer.save_model(tmp_path / "model")
    assert trainer.state.best_global_step < 6
    assert claimed(store, "tiny") == epochs(dataset, 0)[: 4 * trainer.state.best_global_step]


def test_what_a_seal_would_refuse_stops_the_first_batch(fresh_stories, dataset, store, tmp_path):
    first, _ = trainer_of(dataset, tmp_path / "first", max_steps=2)
    first.train()
    type(fresh_stories)(**vars(fresh_stories) | {"store": store}).rebuild("other", tokenizer__vocab_size=280)
    for message, options in [
        ("read twice", {}),
        ("stand for other text", {"sequences": veritok.open_dataset("other", store).sequences(LENGTH, seed=1)}),
        ("stories names a dataset", {"seal": {"name": "stories"}}),
        ("doesn't hold the dataset", {"seal": {"store": tmp_path / "empty", "parent": None}}),
        ("takes a dictionary with any of name", {"seal": {"nmae": "tiny"}}),
        ("divided twice", {"sequences": dataset.sequences(LENGTH, rank=0, world_size=2)}),
        ("give that as eval_dataset", {"sequences": dataset.sequences(LENGTH, split="validation")}),
    ]:
        trainer, seen = trainer_of(dataset, tmp_path / "second", load(tmp_path / "first" / "checkpoint-2"), **options)
        with pytest.raises(InputError, match=message):
            trainer.train()
        assert seen == []
    trainer_of(dataset, tmp_path / "again", first.model, seal={"reread": True}, max_steps=4, save_steps=1)[0].train()
    assert claimed(store, "tiny") == epochs(dataset, 0)[:8] + epochs(dataset, 0)[:16]


def test_a_collator_works_on_plain_text_after_the_receipt(dataset, store, tmp_path):
    def reversing(examples):
        from transformers import default_data_collator

        return {key: value.flip(1) for key, value in default_data_collator(examples).items()}

    trainer, seen = trainer_of(dataset, tmp_path / "run", given={"data_collator": reversing}, max_steps=1)
    trainer.train()
    assert [ids[::-1] for ids in seen] == claimed(store, "tiny") == epochs(dataset, 0)[:4]


def test_a_tokenizer_that_is_not_the_datasets_is_refused(dataset, store, tmp_path):
    from transformers import AutoTokenizer

    veritok.build("demo", store, until="tokenizer", name="other", workers=1)
    ours, other = (
        AutoTokenizer.from_pretrained(veritok.fetch(ref, tmp_path / name, store).folder)
        for name, ref in (("ours", dataset.tokenizer), ("other", "other"))
    )
    ours.add_tokens(["<new>"])
    trainer_of(dataset, tmp_path / "run", given={"processing_class": ours}, max_steps=1)[0].train()
    trainer, seen = trainer_of(dataset, tmp_path / "run", given={"processing_class": other}, max_steps=1)
    with pytest.raises(InputError, match="another tokenizer than the dataset's"):
        trainer.train()
    assert seen == []


def test_a_saved_model_is_verified_by_its_folder_and_keeps_its_digest_when_a_finished_run_is_repeated(
    dataset, store, tmp_path
):
    folder, keys, digests = tmp_path / "model", veritok.keygen(tmp_path / "key"), set()
    for resumes in False, True:
        trainer = trainer_of(dataset, tmp_path / "run", max_steps=2)[0]
        trainer.train(resumes)
        trainer.save_model(folder)
        digests.add(trainer.checkpoint.digest)
        (folder / "README.md").write_text(f"This is {trainer.checkpoint.digest}.")
    report = veritok.verify(folder, store)
    assert digests == {report.digest}
    assert "own claim" in report.unchecked[-1]
    with pytest.raises(IntegrityError, match="has no signature"):
        veritok.verify(folder, store, key=keys.public_key)
    veritok.sign(trainer.checkpoint, key=keys.private_key, files=folder)
    assert veritok.verify(str(folder), store, key=keys.public_key).signed_by
    with chdir(tmp_path):
        for word in "tiny", dataset.digest:  # a folder never takes the place of a REF that is spelt like it
            shutil.copytree(folder, word)
            with pytest.raises(InputError, match="both a REF and a model's folder"):
                veritok.verify(word, store)
        assert veritok.verify("tiny", store, files="tiny").ok
    flip_a_bit(folder / "model.safetensors")
    with pytest.raises(IntegrityError, match=r"model\.safetensors"):
        veritok.verify(folder, store, key=keys.public_key)
