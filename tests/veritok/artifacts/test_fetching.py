import hashlib
import json
import os
import re

import pyarrow.parquet as pq
import pytest
import tokenizers

import veritok
from tests.support import flip_a_bit
from veritok._artifacts.fetching import check_folder
from veritok._artifacts.folders import file_names
from veritok._cli import run
from veritok._util.files import locked
from veritok.errors import InputError, IntegrityError


def contents(folder):
    return {name: (folder / name).read_bytes() for name in file_names(folder)}


def rows(folder, split):
    return [row for path in sorted((folder / split).iterdir()) for row in pq.read_table(path).to_pylist()]


def test_a_dataset_and_its_corpus_have_the_same_rows_and_the_ids_are_the_tokenizers(stories, fetched_stories, tmp_path):
    veritok.fetch(stories.corpus, tmp_path, stories.store)
    reference = tokenizers.Tokenizer.from_file(str(fetched_stories / "tokenizer/tokenizer.json"))
    for split in "train", "validation":
        for text, tokens in zip(rows(tmp_path, split), rows(fetched_stories, split), strict=True):
            ids = [*reference.encode(text["text"], add_special_tokens=False).ids, reference.token_to_id("</s>")]
            assert tokens == {"id": text["id"], "input_ids": ids, "n_tokens": len(ids)}
    assert len(rows(tmp_path, "train") + rows(tmp_path, "validation")) == 180


@pytest.fixture(scope="module")
def shortened(stories):
    return stories.rebuild("shortened", corpus__min_chars=100)


@pytest.mark.parametrize("words", [[], ["--corpus"]])
def test_the_ledger_is_fetched_as_parquet_and_verified(shortened, tmp_path, words):
    assert run(["fetch", "shortened", str(tmp_path), "--ledger", *words, "--store", str(shortened.store)]) == 0
    assert rows(tmp_path, "ledger") == shortened.ledger != []
    report = veritok.verify(tmp_path, expect=shortened.corpus if words else shortened.dataset)
    assert not any("ledger" in note for note in report.unchecked)
    flip_a_bit(tmp_path / "ledger/part-00000.parquet")
    with pytest.raises(IntegrityError, match="ledger/part-00000"):
        veritok.verify(tmp_path)


def test_a_ledger_comes_and_goes_with_each_fetch(shortened, tmp_path):
    for ledger in False, True, True, False:
        veritok.fetch("shortened", tmp_path, shortened.store, ledger=ledger)
        assert (tmp_path / "ledger").exists() == ledger
        assert any("ledger" in note for note in veritok.verify(tmp_path).unchecked) != ledger


def test_a_part_of_a_ledger_fails_the_check(shortened, tmp_path):
    veritok.fetch("shortened", tmp_path, shortened.store, ledger=True)
    (tmp_path / "ledger/part-00000.parquet").rename(tmp_path / "ledger/part-00001.parquet")
    check = check_folder(tmp_path)
    assert (check.missing, check.extra) == (("ledger/part-00000.parquet",), ("ledger/part-00001.parquet",))


@pytest.mark.parametrize(("option", "lacking"), [("corpus", "text"), ("ledger", "ledger")])
def test_what_is_not_there_to_fetch_is_named(stories, fetched_stories, tmp_path, option, lacking):
    with pytest.raises(InputError, match=f"fetched folder without the {lacking}"):
        veritok.fetch(str(fetched_stories), tmp_path, **{option: True})
    with pytest.raises(InputError, match="is a tokenizer"):
        veritok.fetch(stories.tokenizer, tmp_path, stories.store, **{option: True})


def test_the_manifest_file_hashes_to_the_digest(stories, fetched_stories):
    assert f"sha256:{hashlib.sha256((fetched_stories / 'manifest.json').read_bytes()).hexdigest()}" == stories.dataset


def test_a_fetched_tokenizer_hashes_to_its_digest_again(stories, tmp_path, capsys):
    fetched = veritok.fetch(stories.tokenizer, tmp_path / "new" / "folder", stories.store)
    assert fetched.files == ("manifest.json", "merges.txt", "tokenizer.json", "tokenizer_config.json", "vocab.json")
    assert run(["tokenizer", "hash", str(fetched.folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tokenizer"] == stories.tokenizer


def test_the_card_states_each_sources_licence(fetched_stories):
    card = (fetched_stories / "README.md").read_text()
    assert 'license: ["cc0-1.0"]' in card
    assert re.search(r"\| foxes \| 120 \| [0-9,]+ \| CC0-1.0 \|", card)


def test_a_licence_stays_text_in_the_card(stories, tmp_path):
    stories.rebuild("odd-licence", until="corpus", license="a|b\n---\n<img src=x> [c](d)")
    veritok.fetch("odd-licence", tmp_path, stories.store)
    card = (tmp_path / "README.md").read_text()
    assert 'license: ["other"]' in card
    assert r"| owls | 60 | a\|b --- \<img src=x\> \[c\](d) |" in card


def test_a_damaged_shard_leaves_nothing_behind(stories, tmp_path):
    damaged = stories.copy_to(tmp_path / "store")
    flip_a_bit(damaged.shard_path(-1))
    with pytest.raises(IntegrityError, match="is damaged"):
        veritok.fetch("stories", tmp_path / "out", damaged.store)
    assert os.listdir(tmp_path) == ["store"]


def test_a_failed_fetch_leaves_the_earlier_one_whole(stories, tmp_path):
    damaged = stories.copy_to(tmp_path / "store")
    damaged.shard_path(2).unlink()
    veritok.fetch(stories.corpus, tmp_path / "out", damaged.store)
    before = contents(tmp_path / "out")
    with pytest.raises(IntegrityError, match="is missing"):
        veritok.fetch("stories", tmp_path / "out", damaged.store)
    assert contents(tmp_path / "out") == before


def test_fetching_over_an_earlier_fetch_leaves_no_stale_shard(stories, tmp_path):
    larger = stories.rebuild("one-shard", shards__size="1MiB", corpus__validation=0.0)
    veritok.fetch("stories", tmp_path, stories.store)
    veritok.fetch("one-shard", tmp_path, stories.store)
    assert os.listdir(tmp_path / "train") == ["part-00000.parquet"]
    assert not (tmp_path / "validation").exists()
    assert check_folder(tmp_path, larger.dataset).ok


def test_fetching_again_mends_a_folder_and_downloads_only_what_is_damaged(stories, static_server, tmp_path):
    veritok.fetch("stories", tmp_path, stories.store)
    flip_a_bit(tmp_path / "train/part-00001.parquet")
    server = static_server(stories.store)
    veritok.fetch("stories", tmp_path, server.url)
    assert check_folder(tmp_path, stories.dataset).ok
    assert [len(server.gets(stories.shard_path(number).name)) for number in range(3)] == [0, 1, 0]


@pytest.mark.parametrize(("earlier_fetch", "name"), [(False, "README.md"), (False, "a.txt"), (True, "train/notes.txt")])
def test_a_users_files_are_never_replaced(stories, tmp_path, earlier_fetch, name):
    if earlier_fetch:
        veritok.fetch("stories", tmp_path, stories.store)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"holds {name}, which `fetch` didn't write"):
        veritok.fetch("stories", tmp_path, stories.store)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("earlier_fetch", [False, True])
def test_what_a_file_manager_leaves_doesnt_stop_a_fetch(stories, tmp_path, earlier_fetch):
    if earlier_fetch:
        veritok.fetch(stories.corpus, tmp_path, stories.store)
    (tmp_path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    veritok.fetch("stories", tmp_path, stories.store)
    assert check_folder(tmp_path, stories.dataset).ok


@pytest.mark.parametrize(("target", "message"), [("file", "is a file"), ("file/below", "can't write")])
def test_a_file_in_the_way_is_a_clear_error(stories, tmp_path, target, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        veritok.fetch("stories", tmp_path / target, stories.store)


def test_the_working_directory_can_be_fetched_into(stories, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    veritok.fetch("stories", ".", stories.store)
    assert "manifest.json" in os.listdir(".")


def test_a_second_fetch_waits_its_turn_and_clears_what_a_killed_one_left(stories, tmp_path):
    staging = tmp_path / ".out.veritok-partial"
    staging.mkdir()
    (staging / "half").touch()
    with locked(staging / "lock", wait=False), pytest.raises(InputError, match="another process is writing"):
        veritok.fetch("stories", tmp_path / "out", stories.store)
    assert (staging / "half").exists()
    veritok.fetch("stories", tmp_path / "out", stories.store)
    assert os.listdir(tmp_path) == ["out"]
    assert check_folder(tmp_path / "out").ok


def test_the_command_prints_what_it_wrote(stories, tmp_path, capsys):
    assert run(["fetch", "stories", str(tmp_path), "--store", str(stories.store), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["kind"], printed["digest"]) == ("dataset", stories.dataset)
    assert "validation/part-00000.parquet" in printed["files"]
    assert run(["fetch", "nothing", str(tmp_path), "--store", str(stories.store)]) == 2
