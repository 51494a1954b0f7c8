import json

import numpy as np
import pytest

import veritok
from tests.support import flip_a_bit, run, write
from tests.veritok.checkpoints.kit import LENGTH, receipt_of
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import digest_of
from veritok.storage.store import Store, object_key


def test_the_shell_seals_the_same_checkpoint_whatever_the_order_of_the_ranks(trainer, tmp_path):
    receipts = trainer.receipts(4, 2)
    sealed = trainer.seal(receipts, notes={"loss": np.float32(2.5), "flops": 1e18})
    assert sealed.manifest.files["optimizer/state.bin"].model_dump() == {"digest": digest_of(b"moments"), "size": 7}
    assert not Store.open(trainer.store).has(digest_of(b"weights"))
    files = [tmp_path / "1.json", tmp_path / "0.json"]
    for file, receipt, encoding in zip(files, receipts[::-1], ["utf-16", "utf-8-sig"], strict=True):
        file.write_text(json.dumps(receipt), encoding)
    notes = write(tmp_path / "notes.json", '{"flops": 1e18, "loss": 2.5}')
    done = trainer.run("seal", trainer.folder, "--receipt", *files, "--notes", notes, "--json")
    assert done.json["digest"] == sealed.digest
    assert veritok.verify(done.json["name"], trainer.store, files=trainer.folder).unchecked == ()
    assert "is not JSON" in trainer.run("seal", trainer.folder, "--receipt", trainer.folder / "model.bin").err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda folder: flip_a_bit(folder / "model.bin"), "model.bin: the file was changed"),
        (lambda folder: (folder / "optimizer/state.bin").unlink(), "optimizer/state.bin: the file is missing"),
        (lambda folder: write(folder / "adapter.bin", "x"), "adapter.bin: the file is no part"),
    ],
)
def test_verify_holds_a_folder_to_the_seal(trainer, change, named):
    trainer.seal(trainer.receipts(4))
    write(trainer.folder / "README.md", trainer.run("show", "tiny", "--card").out)
    assert trainer.run("verify", "tiny", "--files", trainer.folder).code == 0
    assert "2 files of the model, which the store doesn't hold" in trainer.run("verify", "tiny").out
    change(trainer.folder)
    done = trainer.run("verify", "tiny", "--files", trainer.folder)
    assert done.code == 1
    assert named in done.out


def test_verify_goes_down_through_parents_to_the_data(trainer):
    parent = trainer.seal(trainer.receipts(4))
    trainer.seal([], parent=parent)
    flip_a_bit(trainer.stories.shard_path(1))
    with pytest.raises(IntegrityError, match="token shard 1"):
        veritok.verify("tiny", trainer.store)
    (trainer.store / object_key(parent.digest)).unlink()
    with pytest.raises(IntegrityError, match=r"parent checkpoint.*is missing"):
        veritok.verify("tiny", trainer.store)


def test_a_signed_copy_with_its_files_serves_a_stranger(trainer, tmp_path, serve_folder):
    other = trainer.stories.rebuild("other", {"owls": trainer.stories.records["owls"]}).dataset
    parent = trainer.seal(trainer.receipts(4))
    receipt = receipt_of(veritok.open_dataset(other, trainer.store).sequences(LENGTH), 3)
    sealed = trainer.seal([receipt], parent=parent, store_files=True, new_tokenizer=True)
    keys = veritok.keygen(tmp_path / "key")
    veritok.sign("tiny", trainer.store, key=keys.private_key)
    assert veritok.copy("tiny", tmp_path / "public", trainer.store, without=["raw"]).omitted == ("raw",)
    url = serve_folder(tmp_path / "public")
    report = veritok.verify("tiny", url, key=keys.public_key)
    assert (report.kind, report.signed_by, len(report.unchecked)) == ("checkpoint", keys.key_id, 2)
    assert run("fetch", "tiny", tmp_path / "got", "--store", url).code == 0
    assert veritok.verify(sealed.digest, url, files=tmp_path / "got").ok
    assert veritok.audit("tiny", url).ok
    assert run("audit", "tiny", "--all", "--store", url).code == 4
    assert veritok.set_ref("again", "tiny", tmp_path / "public").moved
    flip_a_bit(tmp_path / "public" / object_key(digest_of(b"weights")))
    with pytest.raises(IntegrityError, match=r"file model\.bin"):
        veritok.verify("tiny", url)


@pytest.mark.slow
def test_a_run_reads_from_s3_and_seals_into_it(trainer, s3_store, tmp_path):
    veritok.copy("stories", s3_store, trainer.store, include=["raw"])
    receipt = receipt_of(veritok.open_dataset("stories", s3_store, cache=tmp_path / "cache").sequences(LENGTH), 4)
    trainer.seal([receipt], store=s3_store, store_files=True)
    assert veritok.verify("tiny", s3_store, complete=True).ok
    assert "192 tokens" in veritok.audit("tiny", s3_store).checked[0]


def test_gc_keeps_the_data_and_the_parents_and_frees_released_weights(trainer):
    parent = trainer.seal(trainer.receipts(4), store_files=True)
    for weights in "better", "best":
        write(trainer.folder / "model.bin", weights)
        trainer.seal([], parent="tiny", store_files=True)
    for name in {one.name for one in veritok.ls(trainer.store)} - {"tiny"}:  # other tests add to the shared store
        veritok.remove_ref(name, trainer.store)
    veritok.gc(trainer.store, delete=True)
    assert veritok.verify("tiny@1", trainer.store, complete=True).ok
    veritok.gc(trainer.store, keep=1, delete=True)
    assert all(veritok.verify(ref, trainer.store, complete=True).ok for ref in ("tiny", "tiny@2"))
    assert "only the hashes" in trainer.run("fetch", parent.digest, trainer.folder.with_name("old")).err
    veritok.remove_ref("tiny", trainer.store)
    assert veritok.gc(trainer.store, delete=True).kept_objects == 0


def test_the_commands_that_describe_know_a_checkpoint(trainer, tmp_path):
    mix = {"foxes": 1, "owls": 3}
    parent = trainer.seal(earlier := trainer.receipts(4, 2, mix=mix))
    write(trainer.folder / "<i>.bin", "x")
    sealed = trainer.seal(trainer.grown(earlier, 6), parent="tiny", notes={"<b>": "<script>"})
    found = trainer.run("show", "tiny", "--json").json
    assert (found["kind"], found["dataset"]) == ("checkpoint", trainer.dataset.digest)
    assert found["training"]["checkpoints"] == {parent.digest: 8 * LENGTH, sealed.digest: 12 * LENGTH}
    assert parent.digest in trainer.run("show", "tiny").out
    assert [entry.target for entry in veritok.log("tiny", trainer.store)] == [parent.digest, sealed.digest]
    assert {one.name: one.kind for one in veritok.ls(trainer.store)}["tiny"] == "checkpoint"
    card = trainer.run("show", "tiny", "--card").out
    page = veritok.write_report("tiny", tmp_path / "page.html", trainer.store).path.read_text()
    for text in card, page:
        assert all(part in text for part in (parent.digest, "foxes 25.0%, owls 75.0%", "960", "veritok audit"))
        assert not any(part in text for part in ("<script>", "<b>", "<i>", str(tmp_path)))


@pytest.mark.parametrize(
    "words", [("prove", "tiny", "--id", "a:b"), ("diff", "tiny", "stories"), ("show", "tiny", "--recipe")]
)
def test_a_command_for_datasets_says_that_it_was_given_a_checkpoint(trainer, words):
    trainer.seal([])
    done = trainer.run(*words)
    assert done.code == 2
    assert "is a checkpoint" in done.err


def test_what_cannot_be_sealed_is_refused_and_moves_no_name(trainer, tmp_path):
    (good,) = trainer.receipts(2)
    for receipts, options, message in [
        ([good, good], {}, "give only the last record"),
        ([trainer.sequences().provenance(2)], {}, "from `provenance`"),
        ([good | {"rank": 1}], {}, "not one of 1 ranks"),
        (["receipt.json"], {}, "not 'receipt.json'"),
        ([good], {"parent": "stories"}, "is a dataset"),
        ([good], {"name": "stories"}, "names a dataset"),
        ([good], {"notes": {"loss": float("nan")}}, "what JSON can hold"),
        ([good], {"notes": {"seed": 2**60}}, "what JSON can hold"),
        ([good], {"notes": {"model": object()}}, "what JSON can hold"),
        ([good], {"store": tmp_path / "elsewhere"}, "veritok copy"),
        ([good], {"store": trainer.folder / "store"}, "holds the store"),
    ]:
        with pytest.raises(InputError, match=message):
            trainer.seal(receipts, **options)
    (tmp_path / "empty").mkdir()
    (trainer.folder / "link").symlink_to(tmp_path / "empty")
    for path, message in ("empty", "holds 0 files"), ("absent", "no folder"), ("weights", "link is not a file"):
        with pytest.raises(InputError, match=message):
            veritok.seal(tmp_path / path, [good], name="tiny", store=trainer.store)
    assert "tiny" not in [one.name for one in veritok.ls(trainer.store)]
    assert veritok.show("stories", trainer.store).kind == "dataset"


@pytest.mark.parametrize("name", ["../out", "/out", "a/../../out", "..\\out", "C:out"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(trainer, tmp_path, name):
    manifest = trainer.seal([], store_files=True).manifest
    forged = manifest.model_copy(update={"files": {name: manifest.files["model.bin"]}})
    with pytest.raises(IntegrityError, match="stays inside a folder"):
        veritok.fetch(Store.open(trainer.store).put_record(forged), tmp_path / "a" / "b", trainer.store)
    assert not (tmp_path / "a").exists()
