import hashlib
import os
import pickle
import shutil
from pathlib import Path

import pytest

import veritok
from tests.support import flip_a_bit
from veritok._artifacts import card
from veritok._artifacts.fetching import check_folder
from veritok.errors import InputError, IntegrityError, UnsupportedError
from veritok.storage.artifacts import Artifact
from veritok.storage.opening import held_categories, locate, open_folder


@pytest.fixture
def folder(fetched_stories, tmp_path):
    return shutil.copytree(fetched_stories, tmp_path / "stories")


def test_a_folder_is_a_store_of_exactly_the_parts_that_it_is_said_to_hold(stories, fetched_stories):
    store, digest = pickle.loads(pickle.dumps(open_folder(fetched_stories)))
    assert digest == stories.dataset
    held = held_categories(Artifact.read(store, digest))
    assert all(store.has(one.digest) == (one.category in held) for one in Artifact.read(store, digest).objects())
    with pytest.raises(InputError, match="can only be read"):
        store.put(b"new")


def test_a_check_names_changed_missing_and_extra_files(stories, folder):
    assert check_folder(folder, stories.dataset).ok
    for name in "train/part-00000.parquet", "tokenizer/vocab.json", "README.md", "manifest.json":
        flip_a_bit(folder / name)
    (folder / "validation/part-00001.parquet").unlink()
    shutil.copy(folder / "train/part-00001.parquet", folder / "train/part-00099.parquet")
    check = check_folder(folder, stories.dataset)
    assert check.changed == ("README.md", "manifest.json", "tokenizer/vocab.json", "train/part-00000.parquet")
    assert (check.missing, check.extra) == (("validation/part-00001.parquet",), ("train/part-00099.parquet",))


def test_shards_that_swap_names_are_both_changed(folder):
    first, second = folder / "train/part-00000.parquet", folder / "train/part-00001.parquet"
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)
    assert len(check_folder(folder).changed) == 2


def test_a_pipe_in_a_shards_place_is_reported_and_not_read(folder):
    (folder / "train/part-00000.parquet").unlink()
    os.mkfifo(folder / "train/part-00000.parquet")
    assert check_folder(folder).changed == ("train/part-00000.parquet",)


def test_a_folder_of_another_artifact_fails_the_check(stories, folder):
    with pytest.raises(IntegrityError, match=f"holds {stories.dataset}, not {stories.tokenizer}"):
        check_folder(folder, stories.tokenizer)
    with pytest.raises(InputError, match="in full"):
        check_folder(folder, "")


def test_an_edited_manifest_is_noticed_without_an_expected_digest(folder):
    flip_a_bit(folder / "manifest.json")
    with pytest.raises(IntegrityError, match=r"manifest\.json was changed"):
        open_folder(folder)


def test_any_other_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a folder that `veritok fetch` wrote"):
        open_folder(tmp_path)
    with pytest.raises(InputError, match="there is no folder"):
        open_folder(tmp_path / "absent")


def test_a_ref_wins_over_a_folder_of_the_same_name(stories, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert str(locate("stories", stories.store)[0]) == str(stories.store)
    assert str(locate("./stories", stories.store)[0]) == str(folder)
    assert str(locate("stories", "an-empty-store")[0]) == str(folder)


def test_a_folder_given_as_the_store_must_hold_the_digest(stories, fetched_stories):
    assert locate(stories.dataset, fetched_stories)[1] == stories.dataset
    with pytest.raises(IntegrityError, match="holds"):
        locate("sha256:" + "0" * 64, fetched_stories)


@pytest.fixture
def later_release(monkeypatch):
    monkeypatch.setattr(card, "WORDING", card.WORDING + 1)
    monkeypatch.setattr(card, "_summary", lambda manifest: "Other words.")


def test_a_release_that_rewords_the_card_says_that_it_cant_check_an_old_one(stories, folder, later_release):
    with pytest.raises(UnsupportedError, match=r"the prose of README\.md") as error:
        veritok.verify(folder, expect=stories.dataset)
    assert not error.value.report.problems


def test_the_cards_header_is_checked_whatever_its_wording(folder, later_release):
    path = folder / "README.md"
    path.write_bytes(path.read_bytes().replace(b"path: train/", b"path: validation/"))
    assert check_folder(folder).changed == ("README.md",)


def test_the_cards_wording_changes_only_with_its_number(tmp_path):
    store = Path(__file__).parents[2] / "fixtures/edition-1/store"
    text = (veritok.fetch("trial", tmp_path, store).folder / "README.md").read_bytes()
    assert (card.WORDING, hashlib.sha256(text).hexdigest()[:16]) == (2, "ede281e7b7117139")


def test_what_a_file_manager_leaves_is_named_and_fails_nothing(stories, folder):
    names = [".DS_Store", "tokenizer/desktop.ini", "train/Thumbs.db"]
    for name, data in zip(names, [b"\0\0\0\1Bud1", b"", b"\xd0\xcf\x11\xe0"], strict=True):
        (folder / name).write_bytes(data)
    notes = veritok.verify(folder, expect=stories.dataset).unchecked
    assert [note.partition(",")[0] for note in notes if "file manager" in note] == names


@pytest.mark.parametrize("name", ["train/Thumbs.db", "train/._part-00000.parquet", "train/.DS_Store/part.parquet"])
def test_rows_under_a_file_managers_name_are_extra(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    shutil.copy(folder / "train/part-00000.parquet", folder / name)
    assert check_folder(folder).extra == (name,)
