"""Packed conversations, from a real build to the audit of a checkpoint."""

from collections import defaultdict

import numpy as np
import pytest

import veritok
from tests.support import run, write
from tests.veritok.checkpoints.kit import forged_receipt, receipt_of
from tests.veritok.reader.kit import build_chats, pieces, plain

LENGTH = 64
OPTIONS = {"seed": 0, "pack": True, "too_long": "truncate"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return build_chats(tmp_path_factory.mktemp("chats")).store


@pytest.fixture
def dataset(store, monkeypatch):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 3000)
    return veritok.open_dataset("chats", store)


@pytest.fixture
def seal(store, tmp_path):
    write(tmp_path / "weights" / "model.bin", b"weights")
    return lambda receipts, **options: veritok.seal(tmp_path / "weights", receipts, name="tiny", store=store, **options)


def test_a_run_that_changes_its_ranks_is_replayed_and_passes_the_audit(dataset, store, seal):
    two = [receipt_of(dataset.sequences(LENGTH, rank=rank, world_size=2, **OPTIONS), 9) for rank in range(2)]
    rest = dataset.resume(two[0], world_size=1)
    sealed = seal([receipt_of(rest, None)], parent=seal(two))
    assert plain(veritok.replay(sealed)) == plain(rest)
    assert sealed.manifest.format == rest.provenance()["format"] == 3
    outcome = run("audit", sealed.digest, "--all", "--workers", 1, "--store", store)
    assert outcome.code == 0, outcome.out


def test_a_receipt_with_other_labels_fails_the_audit(dataset, store, seal):
    def unmasked(items):
        return [*items[:-1], items[-1] | {"labels": items[-1]["input_ids"]}]

    sealed = seal([forged_receipt(dataset.sequences(LENGTH, **OPTIONS), 5, unmasked)])
    outcome = run("audit", sealed.digest, "--sample", 1, "--workers", 1, "--store", store)
    assert outcome.code == 1
    assert "is not the hash of the dataset's sequences" in outcome.out + outcome.err


def test_a_bare_reading_is_replayed_and_traced(dataset, seal):
    sequences = dataset.sequences(LENGTH, bare_ids=True)
    sealed = seal([receipt_of(sequences, None)])
    assert np.array_equal(list(veritok.replay(sealed)), list(sequences))
    assert veritok.trace(sealed, id=dataset[0].id).places[0].position == 0


@pytest.mark.parametrize(
    "options", [{}, {"seed": None, "too_long": "skip"}, {"mix": {"chat": 4, "web": 1}, "tokens": 12_000}], ids=str
)
def test_a_trace_agrees_with_what_was_read(dataset, seal, options):
    sequences = dataset.sequences(LENGTH, **OPTIONS | options)
    sealed, places = seal([receipt_of(sequences, None)]), defaultdict(list)
    for position, item in enumerate(sequences):
        found, parts = veritok.trace(sealed, position=position).documents, pieces(item)
        if set(parts[-1][0]) == {dataset.manifest.eos_id} and found[-1].stop < LENGTH:
            parts.pop()
        traced = [dataset[one.id].input_ids[one.offset :][: one.stop - one.start].tolist() for one in found]
        assert traced == [ids for ids, _ in parts]
        assert traced == [item["input_ids"][one.start : one.stop].tolist() for one in found]
        for one in found:
            places[one.id].append(position)
    documents = list(dataset.documents("train"))[::3]
    for name, _, _ in documents:
        found = veritok.trace(sealed, id=name)
        assert [place.position for place in found.places] == sorted(set(places[name]))
        assert name.startswith("web") or found.times == len(places[name])
    assert {len(ids) > LENGTH for name, _, ids in documents if name.startswith("chat")} == {False, True}


def test_a_fetched_folder_and_a_server_give_the_same_in_both_splits(dataset, store, static_server, tmp_path):
    fetched = veritok.open_dataset(veritok.fetch("chats", tmp_path / "fetched", store).folder)
    served = veritok.open_dataset("chats", static_server(store).url, cache=tmp_path / "cache")
    for split in dataset.splits:
        read = [plain(one.sequences(LENGTH, split=split, **OPTIONS)) for one in (dataset, fetched, served)]
        assert read[0] == read[1] == read[2] != []


@pytest.mark.slow
def test_transformers_gives_a_packed_sequence_the_loss_of_its_conversations(dataset):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=dataset.manifest.vocab_size, initializer_range=1.0, **shape)
    model = transformers.LlamaForCausalLM(config)
    items = list(dataset.sequences(512, seed=0, pack=True, mix={"chat": 1}))

    def loss(**batch):
        tensors = {key: torch.tensor(np.array(rows)) for key, rows in batch.items()}
        return model(**tensors, use_cache=False, num_items_in_batch=1).loss.item()

    talks = [one for one in dataset.documents("train") if one.id.startswith("chat")]
    alone = [loss(input_ids=[t.input_ids], labels=[np.where(t.assistant_masks, t.input_ids, -100)]) for t in talks]
    assert loss(**{key: [item[key] for item in items] for key in items[0]}) == pytest.approx(sum(alone), rel=1e-5)
