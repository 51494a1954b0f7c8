import os

import pytest

import veritok
from tests import support
from tests.veritok.checkpoints.kit import receipt_of
from veritok.errors import IntegrityError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.leases import shared_lease
from veritok.storage.runs import read_runs
from veritok.storage.store import Store, object_key


def objects(store):
    return {listed.key for listed in store.backend.list("objects")}


def objects_of(store, *builds):
    return {object_key(one.digest) for build in builds for one in Artifact.read(store, build.dataset).objects()}


def test_nothing_is_deleted_without_yes(store, versions):
    before = objects(store)
    shown = support.run("gc", "--keep", 1, "--store", store, "--json").json
    assert "Would release the data of test@1, test@2" in support.run("gc", "--keep", 1, "--store", store).out
    assert objects(store) == before
    assert support.run("gc", "--keep", 1, "--yes", "--store", store, "--json").json == {**shown, "deleted": True}
    assert objects(store) == objects_of(store, versions[2])
    assert len(before) - len(objects(store)) == shown["objects"]


def test_by_default_every_entry_keeps_its_data(store, versions):
    assert veritok.gc(store, delete=True).objects
    assert objects(store) == objects_of(store, *versions)


def test_released_entries_stay_in_the_history_and_do_not_stop_the_next_gc(store, versions):
    assert veritok.gc(store, keep=2, delete=True).released == ("test@1",)
    assert veritok.gc(store, delete=True).bytes == 0
    assert objects(store) == objects_of(store, *versions[1:])
    assert len(refs.history(store, "test")) == 3


def test_keep_can_be_held_to_one_ref_and_a_removed_ref_keeps_nothing(store, versions):
    for entry in "test@1", "test@3":
        veritok.set_ref("other", entry, store)
    veritok.gc(store, keep=1, names=["test"], delete=True)
    assert objects(store) == objects_of(store, versions[0], versions[2])
    veritok.remove_ref("other", store)
    veritok.gc(store, delete=True)
    assert objects(store) == objects_of(store, versions[2])


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_manifest_that_cannot_be_read_stops_all_deletion(store, versions, harm):
    key = object_key(versions[1].corpus)
    store.backend.delete(key) if harm == "missing" else store.backend.write(key, [b"{}"])
    before = objects(store)
    with pytest.raises(IntegrityError, match=rf"nothing was deleted.*test@2.*{harm}"):
        veritok.gc(store, keep=2, delete=True)
    assert objects(store) == before


def test_gc_refuses_while_a_build_is_live(store):
    before = objects(store)
    with shared_lease(store, "a build of test"):
        outcome = support.run("gc", "--yes", "--store", store)
    assert (outcome.code, "in use by a build of test" in outcome.err) == (3, True)
    assert objects(store) == before


def test_an_imported_tokenizer_keeps_its_files_here_and_in_a_copy(store, versions, tmp_path):
    veritok.fetch(versions[0].tokenizer, tmp_path / "files", store)
    digest = veritok.import_tokenizer(tmp_path / "files", store, name="mine").digest
    files = [file for run in read_runs(store, digest) for file in run.files.values()]
    veritok.gc(store, keep=1, delete=True)
    veritok.copy("mine", tmp_path / "copy", store, include=["raw"])
    assert files
    assert store.has_all(files)
    assert Store.open(tmp_path / "copy").has_all(files)


@pytest.mark.parametrize("arguments", [["--keep", 0], ["--keep", 1, "--ref", "tset"]])
def test_a_mistyped_request_deletes_nothing(store, arguments):
    before = objects(store)
    assert support.run("gc", "--yes", "--store", store, *arguments).code == 2
    assert objects(store) == before


def test_gc_on_s3(store, versions, s3_store):
    for entry in "test@1", "test@2":
        veritok.copy(entry, s3_store, store, include=["raw"])
    veritok.gc(s3_store, keep=1, delete=True)
    assert objects(Store.open(s3_store)) == objects_of(store, versions[1])


def test_files_of_others_in_the_stores_folder_are_left_alone(store):
    """A store can be the top of a bucket or of a project, where these folders have other uses too."""
    keys = "cache/notes.txt", "cache/ab/page.json", "tmp/film.part", "leases/flat.json", "refs/index.html", "objects/a"
    keys += (f"weights/{'a' * 64}",)
    for key in keys:
        os.utime(support.write(store.backend.root / key, "mine"), (0, 0))
    assert veritok.gc(store, keep=1, delete=True).objects
    assert [key for key in keys if not store.backend.exists(key)] == []


def test_unfinished_downloads_are_deleted(store):
    part = support.write(store.backend.root / f"tmp/{'a' * 64}.part", "half")
    assert (veritok.gc(store, delete=True).scratch_files, part.exists()) == (1, False)


@pytest.mark.parametrize("status", [400, 403])
def test_a_store_that_refuses_is_no_reason_to_let_a_ref_go(store, s3_proxy, status):
    veritok.copy("test", s3_proxy.store, store, include=["raw"])
    s3_proxy.fail("/objects/", status=status)
    outcome = support.run("gc", "--yes", "--store", s3_proxy.store)
    assert (outcome.code, f"answered {status}" in outcome.err, "ref rm" in outcome.err) == (3, True, False)


def test_data_that_a_checkpoint_holds_is_not_said_to_be_released_until_it_goes(store, versions, tmp_path):
    receipt = receipt_of(veritok.open_dataset("test@1", store).sequences(8), 2)
    veritok.seal(support.write(tmp_path / "model.bin", "weights"), [receipt], name="model", store=store)
    shown = support.run("gc", "--keep", 1, "--store", store).out
    assert "Would release the data of test@2\nThe data of test@1 stays, held by model@1\n" in shown
    held = [{"entry": "test@1", "what": "data", "by": ["model@1"]}]
    for released in ["test@2"], []:
        done = support.run("gc", "--keep", 1, "--yes", "--store", store, "--json").json
        assert (done["released"], done["held"]) == (released, held)
    veritok.remove_ref("model", store)
    last = veritok.gc(store, delete=True)
    assert (last.released, last.held, store.has(versions[0].dataset)) == (("model@1", "test@1"), (), False)


def test_a_text_that_another_name_holds_is_not_said_to_be_released(store, versions):
    veritok.set_ref("text", versions[0].corpus, store)
    veritok.set_ref("live", "test@2", store)
    garbage = veritok.gc(store, keep=1)
    assert garbage.released == ()
    assert list(map(str, garbage.held)) == [
        "The text of test@1 stays, held by text@1",
        "The data of test@2 stays, held by live@1",
    ]
