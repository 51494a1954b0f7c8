import pytest

import veritok
from tests import support
from veritok import keygen, sign
from veritok.errors import IntegrityError, UnreachableError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.runs import read_runs
from veritok.storage.store import Store, object_key

RAW = ["raw"]


def digests(store, part):
    return [one.digest for one in Artifact.read(store, refs.resolve(store, "test")).objects() if one.category == part]


def test_a_copy_from_the_web_to_s3_carries_signatures_and_run_records(
    store, versions, serve_folder, s3_store, tmp_path
):
    pair = keygen(tmp_path / "key")
    sign("test", store, key=pair.private_key)
    first, again = (veritok.copy("test", s3_store, serve_folder(store.backend.root), include=RAW) for _ in range(2))
    assert (again.copied, again.present) == (0, first.copied)
    assert support.run("verify", "test", "--key", pair.public_key, "--store", s3_store).code == 0
    mirror = Store.open(s3_store)
    assert read_runs(mirror, versions[2].dataset) == [run.published() for run in read_runs(store, versions[2].dataset)]
    assert len(refs.history(mirror, "test")) == 1


def test_a_damaged_object_is_not_copied_and_no_ref_names_the_rest(store, tmp_path):
    damaged, mirror = digests(store, "tokens")[0], Store.open(tmp_path / "mirror")
    store.backend.write(object_key(damaged), [b"other bytes"])
    with pytest.raises(IntegrityError, match=damaged):
        veritok.copy("test", mirror, store, include=RAW)
    assert not mirror.has(damaged)
    assert not refs.names(mirror)


@pytest.mark.usefixtures("no_waiting")
def test_a_copy_that_broke_off_sends_only_the_rest(store, versions, static_server, tmp_path):
    server = static_server(store.backend.root)
    server.fail(object_key(max(digests(store, "text"))), status=503, times=float("inf"))
    with pytest.raises(UnreachableError):
        veritok.copy("test", tmp_path / "mirror", server.url, include=RAW)
    server.faults.clear()
    assert veritok.copy("test", tmp_path / "mirror", server.url, include=RAW).present
    assert support.run("verify", "test", "--store", tmp_path / "mirror").code == 0


def test_a_light_copy_says_what_it_lacks_and_can_be_copied_named_and_filled_in(store, tmp_path):
    light = Store.open(tmp_path / "light")
    done = support.run("copy", "test", light, "--without", "raw", "--without", "text", "--store", store, "--json")
    assert done.json["omitted"] == ["raw", "text"]
    assert not any(map(light.has, digests(store, "raw") + digests(store, "text")))
    checked = support.run("verify", "test", "--store", light)
    assert (checked.code, "not checked" in (checked.out + checked.err).lower()) == (0, True)
    for words in (
        ("prove", "test", "--id", veritok.open_dataset("test", store)[0].id),
        ("fetch", "test", tmp_path / "text", "--corpus"),
    ):
        refused = support.run(*words, "--store", light)
        assert (refused.code, "leaves out the text" in refused.err) == (2, True)
    assert veritok.copy("test", tmp_path / "lighter", light).omitted == ("raw", "text")
    assert veritok.set_ref("live", "test", light).moved
    assert veritok.gc(light, delete=True).objects == 0

    veritok.copy("test", light, store, include=RAW)
    assert veritok.copy("test", light, store, without=["raw"]).omitted == ()
    light.backend.delete(object_key(digests(store, "raw")[0]))
    assert support.run("verify", "test", "--store", light).code == 1


def test_a_copy_by_digest_gets_a_ref_too(store, versions, tmp_path):
    done = veritok.copy(versions[0].corpus, tmp_path / "mirror", store, include=RAW)
    assert refs.resolve(Store.open(tmp_path / "mirror"), done.name) == versions[0].corpus


def test_imported_files_that_gc_has_freed_do_not_stop_a_copy(store, versions, tmp_path):
    """The run record of the first import outlives its files, and the tokenizer comes back without them."""
    other = Store.open(tmp_path / "other")
    veritok.fetch(versions[0].tokenizer, tmp_path / "files", store)
    digest = veritok.import_tokenizer(tmp_path / "files", other, name="mine").digest
    veritok.remove_ref("mine", other)
    veritok.gc(other, delete=True)
    veritok.copy(versions[0].tokenizer, other, store, name="mine")
    assert veritok.copy("mine", tmp_path / "mirror", other, include=RAW).digest == digest
    assert support.run("verify", "mine", "--store", tmp_path / "mirror").code == 0


def test_a_mistyped_digest_is_bad_input(store, tmp_path):
    outcome = support.run("copy", "0" * 64, tmp_path / "mirror", "--store", store)
    assert (outcome.code, "holds nothing with the digest" in outcome.err) == (2, True)
