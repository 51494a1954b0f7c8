"""What leaves veritok: lines for people to read, and folders for other tools."""

import errno
import hashlib
import json
import pickle
import shutil

import numpy as np
import pytest

import veritok
from tests import builds, support
from tests.support import flip_a_bit, run
from tests.tokenizer_kit import trained
from veritok._artifacts import fetching
from veritok.errors import IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.opening import open_folder
from veritok.storage.store import Store

FORGED = "a\nOK: data:other\u202e"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A store whose ids, titles, text and licence all try to forge a line."""
    folder = tmp_path_factory.mktemp("odd")
    rows = [{"id": f"{FORGED}{n}", "title": FORGED, "text": f"{FORGED} tide {n} " * 30 * (n < 2)} for n in range(3)]
    support.write(folder / "data.jsonl", rows)
    source = {"name": "data", "files": [str(folder / "data.jsonl")], "format": "jsonl", "license": FORGED}
    recipe = {"name": "odd", "source": [source], "tokenizer": {"vocab_size": 270}}
    return builds.build(recipe, folder / "store")


def test_users_text_forges_no_line_and_reorders_none(odd, stories, tmp_path):
    store, digest = odd.store, odd.dataset
    outcomes = []
    for number, flags in (0, []), (2, ["--dropped"]):
        outcomes.append(run("prove", "odd", "--id", f"data:{FORGED}{number}", "--store", store))
        support.write(tmp_path / "proof.json", outcomes[-1].out)
        outcomes.append(run("check-proof", tmp_path / "proof.json", "--dataset", digest, *flags))
        assert outcomes[-1].code == 0
        assert r"a\nOK: data:other\u202e" in outcomes[-1].out
    other = veritok.fetch("stories", tmp_path / "other", stories.store).folder
    for command in ["show", "odd", "--recipe"], ["diff", other, "odd"], ["verify", FORGED]:
        outcomes.append(run(*command, "--store", store))
    card = veritok.fetch("odd", tmp_path / "out", store).folder / "README.md"
    page = veritok.write_report("odd", tmp_path / "page.html", store).path
    for text in (*(outcome.out + outcome.err for outcome in outcomes), card.read_text(), page.read_text()):
        assert "\u202e" not in text
        assert "\nOK: data:other" not in text


def test_the_card_of_the_first_release_still_verifies(odd, tmp_path):
    veritok.fetch("odd", tmp_path, odd.store)
    card = fetching._card(Artifact.read(*open_folder(tmp_path)), first_release=True)
    assert b"license_name" not in card
    (tmp_path / "README.md").write_bytes(card)
    assert veritok.verify(tmp_path, expect=odd.dataset).ok


@pytest.mark.parametrize(
    ("stated", "header"),
    [
        ("ODC-By-1.0", 'license: ["odc-by"]\nconfigs'),
        ("GFDL-1.3-or-later", 'license: ["gfdl"]\nconfigs'),
        ("OGL-UK-3.0", 'license: ["other"]\nlicense_name: "ogl-uk-3.0"\n'),
    ],
)
def test_the_card_has_one_of_the_hubs_licence_ids(stories, tmp_path, stated, header):
    corpus = stories.rebuild("licensed", until="corpus", license=stated).corpus
    assert header in (veritok.fetch(corpus, tmp_path, stories.store).folder / "README.md").read_text()


def test_a_copy_from_the_hub_verifies_but_hides_no_rows(stories, fetched_stories, tmp_path):
    folder = shutil.copytree(fetched_stories, tmp_path / "copy")
    for name in ".gitattributes", ".git/HEAD", ".cache/huggingface/download/README.md.metadata":
        support.write(folder / name, "x")
    assert veritok.verify(folder, expect=stories.dataset).ok
    shutil.copy(folder / "train/part-00000.parquet", folder / ".git/more.parquet")
    with pytest.raises(IntegrityError, match=r"more\.parquet"):
        veritok.verify(folder, expect=stories.dataset)


def test_a_sentencepiece_folder_says_which_transformers_loads_it(tmp_path):
    digest = trained("sentencepiece-bpe").save(Store.open(tmp_path / "store"))
    folder = veritok.fetch(digest, tmp_path / "out", tmp_path / "store").folder
    assert "transformers 5" in (folder / "LOADING.txt").read_text()
    assert veritok.verify(folder, expect=digest).ok


@pytest.fixture
def exported(stories, tmp_path):
    veritok.export_dataset("stories", tmp_path, stories.store, format="bin", seed=1)
    return tmp_path


def test_nanogpt_finds_the_vocabulary_and_can_spell_with_it(stories, exported):
    meta = pickle.loads((exported / "meta.pkl").read_bytes())
    tokenizer = veritok.open_dataset("stories", stories.store).tokenizer
    ids = np.fromfile(exported / "train.bin", np.uint16)[:200].tolist()
    assert meta["vocab_size"] == tokenizer.max_id + 1
    printed = "".join(meta["itos"][id_] for id_ in ids)  # a character that spans tokens can't come out whole
    assert printed.encode("ascii", "ignore") == tokenizer.decode(ids).encode("ascii", "ignore")
    assert tokenizer.decode([meta["stoi"][character] for character in "\nA fox"]) == "\nA fox"
    assert veritok.hash_tokenizer(exported).digest == stories.tokenizer


@pytest.mark.parametrize("name", ["train.bin", "meta.pkl", "tokenizer/tokenizer.json"])
def test_verify_names_a_changed_file_of_an_export(exported, name):
    alone = run("verify", exported)
    assert (alone.code, "own claim" in alone.out) == (4, True)
    flip_a_bit(exported / name)
    with pytest.raises(IntegrityError, match=name):
        veritok.verify(exported)


def test_an_export_with_a_forged_record_fails_against_its_dataset(stories, exported):
    assert veritok.verify(exported, stories.store, expect=stories.dataset).unchecked == ()
    record = json.loads((exported / "export.json").read_text())
    (exported / "val.bin").write_bytes(b"")
    record["splits"]["validation"]["files"]["val.bin"] = f"sha256:{hashlib.sha256().hexdigest()}"
    (exported / "export.json").write_text(json.dumps(record))
    for expect in stories.dataset, None:
        with pytest.raises(IntegrityError, match="is not what an export"):
            veritok.verify(exported, stories.store, expect=expect)


@pytest.mark.parametrize("command", ["fetch stories out", "export stories out --format bin", "report stories -o out"])
def test_a_full_disk_is_exit_3_and_leaves_nothing(stories, tmp_path, monkeypatch, command):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", full)
    outcome = run(*command.split(), "--store", stories.store)
    assert (outcome.code, "No space left" in outcome.err, list(tmp_path.iterdir())) == (3, True, [])
