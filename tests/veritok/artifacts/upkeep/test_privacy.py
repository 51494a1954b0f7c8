"""What a copy takes along unasked, and what it never does."""

import json
import platform
import shlex
import shutil
from pathlib import Path

import pytest

import veritok
from tests import builds, support
from tests.veritok.checkpoints.kit import receipt_of
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.runs import RunRecord, add_run, read_runs
from veritok.storage.store import Store

FIXTURES = Path(__file__).parents[3] / "fixtures"
HOST = "build-7.corp.example"
DUMP = support.multistream(support.pages(20))


@pytest.fixture
def own(tmp_path, monkeypatch):
    """An empty store, on a machine with a name that is easy to find."""
    monkeypatch.setattr(platform, "_uname_cache", platform.uname()._replace(node=HOST))
    return Store.open(tmp_path / "own")


@pytest.fixture
def public(tmp_path):
    return tmp_path / "public"


def build_dump(store, mirror, source=(), **sections):
    mirror.publish("testwiki", "20240801", [DUMP])
    source = {"wiki": "testwiki", "mirror": mirror.url, **dict(source)}
    return builds.build(builds.recipe(source=source, **sections), store)


def build_file(store, folder, **options):
    return builds.build(builds.recipe(support.write(folder / "dump.xml.bz2", DUMP)), store, **options)


def raw_files(store, digest):
    return [one.digest for one in Artifact.read(store, digest).objects() if one.category == "raw"]


def spelt_in(folder, *secrets):
    data = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert data
    return [secret for secret in secrets if str(secret).encode() in data]


def test_shipped_files_and_dumps_go_unasked_and_on_from_the_copy(own, mirror, public, tmp_path):
    for built in builds.build("demo", own), build_dump(own, mirror):
        for ref in built.corpus, built.dataset:
            veritok.copy(ref, public, own)
            veritok.copy(ref, tmp_path / "further", public)
            assert veritok.verify(ref, tmp_path / "further", complete=True).ok


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("pii", "the addresses that `pii` masked"),
        ("python", "the code of a python filter"),
        ("exclude", "the text that was taken down"),
        ("decontaminate", "1 evaluation file"),
        ("password", "1 file of testwiki"),
    ],
)
def test_a_dump_with_something_private_is_not_copied_unasked(own, mirror, public, tmp_path, case, said):
    code = support.write(tmp_path / "steps.py", "def clean(document):\n    return document.text\n")
    listed = support.write(tmp_path / "list.txt", "testwiki:3\n")
    exam = support.write(tmp_path / "exam.jsonl", json.dumps({"text": support.prose(2)}))
    settings = {
        "pii": {"source": {"filters": ["pii"]}},
        "python": {"source": {"filters": [{"use": "python", "file": str(code)}]}},
        "exclude": {"corpus": {"exclude": [str(listed)]}},
        "decontaminate": {"corpus": {"decontaminate": [str(exam)]}},
        "password": {"source": {"mirror": mirror.url.replace("://", "://me:secret@")}},
    }
    built = build_dump(own, mirror, **settings[case])
    refused = support.run("copy", "test", public, "--store", own)
    assert (refused.code, public.exists()) == (2, False)
    assert [text for text in (said, "--with raw", "--without raw") if text not in refused.err] == []
    assert support.run("copy", "test", public, "--with", "raw", "--store", own).code == 0
    assert Store.open(public).has_all(raw_files(own, built.dataset))


def test_files_of_this_machine_or_of_any_url_need_a_choice(own, public, tmp_path, serve_folder):
    build_file(own, tmp_path / "files")
    builds.build(builds.recipe(f"{serve_folder(tmp_path / 'files')}/dump.xml.bz2"), own, name="served")
    for name in "test", "served":
        refused = support.run("copy", name, public, "--without", "text", "--store", own)
        assert (refused.code, "archive member" in refused.err, public.exists()) == (2, True, False)
    assert support.run("copy", "test", public, "--with", "raw", "--without", "raw", "--store", own).code == 2


def test_a_checkpoints_datasets_need_the_choice_too(own, public, tmp_path):
    built = build_file(own, tmp_path)
    receipt = receipt_of(veritok.open_dataset("test", own).sequences(8), 2)
    veritok.seal(support.write(tmp_path / "model.bin", "weights"), [receipt], name="model", store=own)
    assert (support.run("copy", "model", public, "--store", own).code, public.exists()) == (2, False)
    veritok.copy("model", public, own, without=["raw"])
    assert not any(map(Store.open(public).has, raw_files(own, built.dataset)))
    assert veritok.copy("model", tmp_path / "further", public).omitted == ("raw",)


@pytest.mark.parametrize(
    ("origin", "code"),
    [
        ("https://dumps.wikimedia.org/testwiki/dump.bz2", 0),
        ("https://data.commoncrawl.org/crawl-data/dump.bz2", 0),
        ("https://dumps.wikimedia.org.corp.example/dump.bz2", 2),
        ("hf://datasets/org/notes/dump.bz2", 2),
    ],
)
def test_an_older_run_record_is_judged_by_its_origins(own, public, tmp_path, origin, code):
    built = build_file(own, tmp_path)
    add_run(own, built.dataset, RunRecord(origins=dict.fromkeys(raw_files(own, built.dataset), origin)))
    assert support.run("copy", "test", public, "--store", own).code == code
    veritok.copy("test", public, own, without=["raw"])
    assert spelt_in(public, origin, tmp_path) == [origin] * (code == 0)


def test_a_copy_without_raw_files_says_how_to_remove_those_from_before(own, public, tmp_path):
    raw = raw_files(own, build_file(own, tmp_path).dataset)
    for name in "test", "older":
        veritok.copy("test", public, own, name=name, include=["raw"])
    words = "copy", "test", public, "--without", "raw", "--store", own
    done = support.run(*words, "--json").json
    assert (done["raw_left"], done["raw_held_by"]) == (raw, ["older", "test"])
    for step in support.run(*words).out.splitlines():
        if step.startswith("  veritok "):
            assert support.run(*shlex.split(step)[1:]).code == 0
    assert support.run(*words, "--json").json["raw_left"] == []
    assert not any(map(Store.open(public).has, raw))
    assert veritok.verify("test", public).ok


@pytest.mark.parametrize("masks", [False, True])
def test_a_copy_after_a_takedown_or_masking_says_how_to_remove_the_text_from_before(own, public, tmp_path, masks):
    words = "copy", "test", public, "--without", "raw", "--store", own
    earlier = build_file(own, tmp_path)
    assert support.run(*words, "--json").json["before_takedown"] == []
    listed = {"exclude": str(support.write(tmp_path / "removed.txt", "testwiki:2"))}
    change = {"source": {"filters": ["pii"]}} if masks else {"corpus": listed}
    builds.build(builds.recipe(tmp_path / "dump.xml.bz2", **change), own)
    assert support.run(*words, "--json").json["before_takedown"] == ["test@1"]
    assert support.run(*shlex.split(support.run(*words).out.splitlines()[-1])[1:]).code == 0
    assert not Store.open(public).has(earlier.corpus)
    assert support.run(*words, "--json").json["before_takedown"] == []


def test_python_is_warned_too_and_takes_one_word_for_a_list(own, public, tmp_path, caplog):
    earlier = build_file(own, tmp_path)
    veritok.copy(earlier, public, without="raw")
    assert "may still have" not in caplog.text
    masked = builds.build(builds.recipe(tmp_path / "dump.xml.bz2", source={"filters": ["pii"]}), own)
    veritok.copy(masked, public, without="raw")
    assert "test@1 may still have" in caplog.text
    veritok.gc(public, keep=1, names="test", delete=True)
    assert not Store.open(public).has(earlier.corpus)


def test_a_store_is_not_copied_into_itself(own, tmp_path):
    build_file(own, tmp_path)
    assert support.run("copy", "test", own, "--without", "raw", "--store", own).code == 2


@pytest.mark.parametrize("choice", ["--with", "--without"])
def test_no_copy_names_the_host_a_path_or_a_private_url(own, mirror, public, tmp_path, serve_folder, choice):
    page = f"<html><body><p>{support.prose(50)}</p></body></html>"
    site = serve_folder(support.write(tmp_path / "site" / "page.html", page).parent)
    mirror.publish("testwiki", "20240801", [DUMP])
    sources = [
        {"wiki": "testwiki", "mirror": mirror.url},
        {"name": "folder", "files": [str(support.write(tmp_path / "texts" / "a.txt", support.prose(51)).parent)]},
        {"name": "served", "files": [f"{site}/page.html"]},
        {"name": "shipped", "files": ["builtin://demo.xml"]},
    ]
    key = veritok.keygen(tmp_path / "key").private_key
    built = builds.build({**builds.recipe(), "source": sources}, own, key=key)
    secrets = [HOST, tmp_path, "127.0.0.1", Path(veritok.__file__).parents[1]]
    assert spelt_in(own.backend.root, *secrets) == secrets

    for _ in range(2):
        assert support.run("copy", "test", public, choice, "raw", "--store", own).code == 0
    assert len(read_runs(Store.open(public), built.dataset)) == 1
    veritok.copy("test", own, public, include=["raw"])
    assert len(read_runs(own, built.dataset)) == 1
    veritok.fetch("test", public / "fetched", own)
    veritok.fetch(built.corpus, public / "corpus", own)
    veritok.export_dataset("test", public / "export", own, format="bin")
    veritok.write_report("test", public / "report.html", own)
    assert spelt_in(public, *secrets) == []


def test_a_copy_that_is_killed_leaves_no_host_in_its_lease(own, public, tmp_path, monkeypatch):
    builds.build("demo", own)
    set_ref = refs.set_ref

    def keep_what_is_there(*arguments):
        shutil.copytree(public / "leases", tmp_path / "left")
        return set_ref(*arguments)

    monkeypatch.setattr(refs, "set_ref", keep_what_is_there)
    veritok.copy("demo", public, own)
    assert spelt_in(tmp_path / "left", HOST, "copy of demo") == ["copy of demo"]


def test_an_imported_tokenizers_other_files_go_only_into_a_backup(own, public, tmp_path):
    veritok.fetch(builds.build("demo", own).tokenizer, tmp_path / "files", own)
    config = tmp_path / "files" / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"name_or_path": "/home/mira/run-3"}))
    veritok.import_tokenizer(tmp_path / "files", own, name="mine")
    veritok.copy("mine", public, own)
    assert spelt_in(public, "/home/mira", tmp_path, HOST) == []
    veritok.copy("mine", public, own, include=["raw"])
    assert spelt_in(public, "/home/mira", tmp_path, HOST) == ["/home/mira"]


def test_an_older_edition_that_spells_what_it_removed_is_only_backed_up(public, tmp_path):
    store = shutil.copytree(FIXTURES / "edition-2" / "store", tmp_path / "store")
    refused = support.run("copy", "notes", public, "--without", "raw", "--store", store)
    assert (refused.code, "--edition 3" in refused.err, public.exists()) == (2, True, False)
    assert veritok.copy("wikis", public, store, without=["raw"]).omitted == ("raw",)
    assert veritok.copy("notes", public, store, include=["raw"]).omitted == ()
