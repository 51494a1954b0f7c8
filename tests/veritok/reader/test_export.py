import hashlib
import json
import os
import struct

import numpy as np
import pytest

import veritok
from tests import support
from tests.support import flip_a_bit
from tests.veritok.reader.kit import build_chats
from veritok._cli import run
from veritok.errors import InputError, IntegrityError


@pytest.mark.parametrize("wide", [False, True])
def test_megatron_files_are_the_bytes_that_datatrove_writes(stories, tmp_path, wide):
    megatron = pytest.importorskip("datatrove.pipeline.tokens.megatron_tokenizer", reason="datatrove is not installed")
    digest = stories.with_tokens([[5, 0, 9, 2], [1, 30]], first_id=70_000) if wide else stories.dataset
    record = veritok.export_dataset(digest, tmp_path / "ours", stories.store, format="megatron")
    assert set(record.splits) == ({"train"} if wide else {"train", "validation"})
    for split in record.splits:
        writer = megatron.MegatronTokenizedFile(str(tmp_path / "theirs"), split, token_size=4 if wide else 2)
        for document in veritok.open_dataset(digest, stories.store).documents(split):
            writer.write(document.input_ids.tolist())
        writer.close()
        for name in f"{split}.bin", f"{split}.idx":
            assert (tmp_path / "ours" / name).read_bytes() == (tmp_path / "theirs" / name).read_bytes()


def test_a_shuffled_megatron_index_points_at_whole_documents(stories, tmp_path, monkeypatch):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", 8000)
    veritok.export_dataset("stories", tmp_path, stories.store, format="megatron", seed=1)
    index, ids = (tmp_path / "train.idx").read_bytes(), np.fromfile(tmp_path / "train.bin", "<u2")
    (count,) = struct.unpack_from("<Q", index, 18)
    lengths, offsets = np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", count, 34 + 4 * count)
    exported = [ids[offset // 2 :][:length].tolist() for offset, length in zip(offsets, lengths, strict=True)]
    documents = [row.input_ids.tolist() for row in veritok.open_dataset("stories", stories.store).documents("train")]
    assert exported != documents
    assert sorted(exported) == sorted(documents)


@pytest.mark.parametrize("seed", [None, 4])
def test_flat_ids_come_in_the_readers_order(stories, fetched_stories, tmp_path, seed):
    veritok.export_dataset(fetched_stories, tmp_path, format="bin", seed=seed)
    dataset = veritok.open_dataset("stories", stories.store)
    for split, name in ("train", "train.bin"), ("validation", "val.bin"):
        expected = np.concatenate(list(dataset.sequences(1, split=split, seed=seed)))
        assert np.array_equal(np.memmap(tmp_path / name, np.uint16, mode="r"), expected)


def test_the_record_names_the_source_and_hashes_each_file(stories, tmp_path, capsys):
    arguments = ["export", "stories", str(tmp_path), "--store", str(stories.store), "--json"]
    assert run([*arguments, "--format", "megatron", "--seed", "3"]) == 0
    record = json.loads((tmp_path / "export.json").read_text())
    assert record == json.loads(capsys.readouterr().out)
    assert (record["dataset"], record["tokenizer"], record["seed"]) == (stories.dataset, stories.tokenizer, 3)
    files = {name: digest for split in record["splits"].values() for name, digest in split["files"].items()}
    assert sorted(files) == ["train.bin", "train.idx", "validation.bin", "validation.idx"]
    assert all(files[name] == f"sha256:{hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()}" for name in files)


def test_ids_are_never_wrapped(stories, tmp_path):
    digest = stories.with_tokens([[4]], first_id=2**31)
    with pytest.raises(InputError, match="no room for ids"):
        veritok.export_dataset(digest, tmp_path, stories.store, format="megatron")
    assert veritok.export_dataset(digest, tmp_path, stories.store, format="bin").dtype == "uint32"
    assert np.fromfile(tmp_path / "train.bin", "<u4").tolist() == list(range(2**31, 2**31 + 4))


def test_an_earlier_export_is_replaced_whole(stories, tmp_path):
    for format in "megatron", "bin":
        veritok.export_dataset("stories", tmp_path, stories.store, format=format)
    assert sorted(os.listdir(tmp_path)) == ["export.json", "meta.pkl", "tokenizer", "train.bin", "val.bin"]


@pytest.mark.parametrize("name", ["train.bin", "export.json"])
def test_someone_elses_file_of_the_same_name_is_not_replaced(stories, tmp_path, name):
    (tmp_path / name).write_text('{"text": "mine"}')
    with pytest.raises(InputError, match=f"holds {name}"):
        veritok.export_dataset("stories", tmp_path, stories.store, format="bin")
    assert (tmp_path / name).read_text() == '{"text": "mine"}'


def test_a_damaged_shard_leaves_nothing_behind(stories, tmp_path):
    damaged = stories.copy_to(tmp_path / "store")
    flip_a_bit(damaged.shard_path(-1))
    with pytest.raises(IntegrityError):
        veritok.export_dataset("stories", tmp_path / "out", damaged.store, format="bin")
    assert os.listdir(tmp_path) == ["store"]


def test_a_flat_export_warns_if_nanogpt_would_miss_its_validation_file(stories, tmp_path, caplog):
    veritok.export_dataset("stories", tmp_path, stories.store, format="bin")
    assert "no val.bin" not in caplog.text
    veritok.export_dataset(stories.with_tokens([[3, 4]]), tmp_path, stories.store, format="bin")
    assert "no val.bin" in caplog.text


def test_conversations_are_exported_only_as_bare_ids(tmp_path):
    store, folder = build_chats(tmp_path).store, tmp_path / "export"
    words = "export", "chats", folder, "--format", "bin", "--store", store
    refused = support.run(*words)
    assert (refused.code, folder.exists()) == (2, False)
    assert "conversations in chat, and" in refused.err
    assert "--bare-ids" in refused.err
    for options in ["--mix", "web=1"], ["--bare-ids"]:
        assert support.run(*words, *options).code == 0
        assert support.run("verify", folder, "--store", store).code == 0
    documents = veritok.open_dataset("chats", store).documents("train")
    assert np.array_equal(np.fromfile(folder / "train.bin", "<u2"), np.concatenate([ids for _, _, ids in documents]))
