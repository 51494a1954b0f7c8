"""A result stands wherever a REF does. None of these calls names the store, and the default one doesn't exist."""

import inspect
import json
import pickle
from dataclasses import asdict
from itertools import islice

import pytest

import veritok
from tests import builds, support
from veritok.errors import InputError, NotFoundError
from veritok.flows.refresh import RefreshResult


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A build whose name has moved on since, a trial in another store, and a checkpoint."""
    folder = tmp_path_factory.mktemp("results")
    text = support.write(folder / "text.jsonl", [{"id": n, "text": support.prose(n, 30)} for n in range(12)])
    recipe = builds.recipe(text)
    result = veritok.build(recipe, folder / "store", name="mine", workers=1)
    veritok.build(recipe, folder / "store", name="mine", limit=3, until="corpus", workers=1)
    trial = veritok.build(recipe, folder / "other", limit=5, until="corpus", workers=1)
    sequences = veritok.open_dataset(result).sequences(8)
    receipt = veritok.Receipt(sequences)
    receipt.add(list(islice(sequences, 2)))
    weights = support.write(folder / "weights", b"1")
    return result, trial, veritok.seal(weights, receipt, name="model", store=folder / "store", store_files=True)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VERITOK_STORE", raising=False)


CALLS = {
    "audit": lambda ref: veritok.audit(ref, sample=1, workers=1).digest,
    "copy": lambda ref: veritok.copy(ref, "copy", include=["raw"]).digest,
    "fetch": lambda ref: veritok.fetch(ref, "fetched").digest,
    "set_ref": lambda ref: veritok.set_ref("chosen", ref).target,
    "show": lambda ref: veritok.show(ref).digest,
    "sign": lambda ref: veritok.sign(ref, key=veritok.keygen("key").private_key).digest,
    "verify": lambda ref: veritok.verify(ref, expect=ref).digest,
    "write_report": lambda ref: veritok.write_report(ref).digest,
}
CALLS_ON_DATA = {
    "check_proof": lambda ref: veritok.check_proof(veritok.prove(ref, id="data:11"), ref).manifest.digest(),
    "diff_builds": lambda ref: veritok.diff_builds(ref, ref).b,
    "export_dataset": lambda ref: veritok.export_dataset(ref, "export", format="megatron").dataset,
    "open_dataset": lambda ref: veritok.open_dataset(ref).digest,
    "prove": lambda ref: veritok.prove(ref, id="data:11").manifest.digest(),
    "sample": lambda ref: veritok.sample(ref).digest,
    "search": lambda ref: veritok.search(ref, "a").digest,
}


@pytest.mark.parametrize("function", CALLS | CALLS_ON_DATA)
def test_a_builds_result_stands_for_its_dataset(made, function):
    assert (CALLS | CALLS_ON_DATA)[function](made[0]) == made[0].dataset


@pytest.mark.parametrize("function", CALLS)
def test_a_checkpoint_stands_for_itself(made, function):
    assert CALLS[function](made[2]) == made[2].digest


def test_no_function_that_takes_a_ref_is_left_out():
    functions = filter(inspect.isfunction, (getattr(veritok, name) for name in veritok.__all__))
    taking = {each.__name__ for each in functions if "ref" in inspect.signature(each).parameters}
    assert taking <= {*CALLS, *CALLS_ON_DATA, "load_tokenizer"}


def test_tokenizers_come_from_results(made):
    result, trial, checkpoint = made
    assert veritok.load_tokenizer(result).digest == veritok.load_tokenizer(checkpoint).digest == result.tokenizer
    assert veritok.import_tokenizer(result).digest == result.tokenizer
    assert veritok.hash_tokenizer(veritok.fetch(result, "files").folder / "tokenizer", expect=result)
    trained = veritok.train_tokenizer(trial, vocab_size=280, workers=1)
    assert veritok.show(trained, trial.store).kind == "tokenizer"


def test_a_refresh_stands_for_its_build(made):
    assert veritok.show(RefreshResult("mine", "moved", {}, made[0])).digest == made[0].dataset
    with pytest.raises(InputError, match="a result that has one"):
        veritok.show(RefreshResult("mine", "waiting", {}, None))


def test_each_result_brings_its_own_store_unless_one_is_given(made):
    result, trial, _ = made
    difference = veritok.diff_builds(result, trial)
    assert (difference.a, difference.b) == (result.dataset, trial.corpus)
    with pytest.raises(NotFoundError):
        veritok.show(result, trial.store)


def test_a_result_is_signed_and_copied_under_its_name(made):
    keys = veritok.keygen("key")
    veritok.sign(made[0], key=keys.private_key)
    veritok.copy(made[0], "public", without=["raw"])
    assert veritok.verify("mine", "public", key=keys.public_key).digest == made[0].dataset


def test_a_builds_result_stays_plain_data_and_keeps_its_store_in_a_pickle(made):
    assert json.loads(json.dumps(asdict(made[0])))["dataset"] == made[0].dataset
    assert veritok.show(pickle.loads(pickle.dumps(made[0]))).digest == made[0].dataset


@pytest.mark.parametrize("wrong", [None, 7, {"digest": "sha256:00"}])
def test_anything_else_is_refused(wrong):
    with pytest.raises(InputError, match="given by its name, its digest, or a result"):
        veritok.verify(wrong)
