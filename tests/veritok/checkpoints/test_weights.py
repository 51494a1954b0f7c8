"""Weights that a store keeps, never had, has freed or has lost."""

import shutil

import pytest

import veritok
from tests.support import run, write
from veritok.errors import UnsupportedError
from veritok.storage.digests import digest_of
from veritok.storage.store import object_key


def lose(store, *contents):
    for data in contents:
        (store / object_key(digest_of(data))).unlink()


def codes(store, ref, target):
    """Those of `verify` and of `copy`."""
    commands = ["verify", ref], ["copy", ref, target, "--without", "raw"]
    return tuple(run(*words, "--store", store).code for words in commands)


def go_on(trainer, weights, **options):
    """Seal a child with other weights, and the same optimizer state."""
    write(trainer.folder / "model.bin", weights)
    return trainer.seal(trainer.receipts(2, seed=len(weights)), parent="tiny", **options)


def test_weights_that_are_neither_stored_nor_given_are_not_verified_or_signed(trainer, tmp_path):
    trainer.seal(trainer.receipts(4))
    with pytest.raises(UnsupportedError, match="give --files") as error:
        veritok.verify("tiny", trainer.store)
    assert (error.value.report.ok, error.value.report.problems) == (False, ())
    sign = "sign", "tiny", "--key", veritok.keygen(tmp_path / "key").private_key
    assert trainer.run(*sign).code == 4
    assert trainer.run(*sign, "--files", write(tmp_path / "other" / "model.bin", "other").parent).code == 1
    assert not (trainer.store / "signatures").exists()
    assert trainer.run(*sign, "--files", trainer.folder).code == 0


def test_stored_weights_that_are_gone_fail_here_and_in_a_copy(trainer, tmp_path):
    trainer.seal(trainer.receipts(4), store_files=True)
    assert codes(trainer.store, "tiny", tmp_path / "public") == (0, 0)
    for store in trainer.store, tmp_path / "public":
        lose(store, b"weights", b"moments")
        assert codes(store, "tiny", tmp_path / "further") == (1, 1)
        assert run("verify", "tiny", "--files", trainer.folder, "--store", store).code == 1
        assert run("fetch", "tiny", tmp_path / "got", "--store", store).code == 1
    assert not (tmp_path / "further").exists()


def test_a_copy_fails_too_if_the_parents_stored_weights_are_gone(trainer, tmp_path):
    trainer.seal(trainer.receipts(4), store_files=True)
    go_on(trainer, b"better", store_files=True)
    lose(trainer.store, b"weights")
    assert codes(trainer.store, "tiny", tmp_path / "public") == (0, 1)


def test_without_a_marker_one_stored_file_shows_that_the_others_are_gone(trainer, tmp_path):
    trainer.seal(trainer.receipts(4), store_files=True)
    shutil.rmtree(trainer.store / "weights", ignore_errors=True)
    assert codes(trainer.store, "tiny", tmp_path / "public") == (0, 0)
    lose(trainer.store, b"weights")
    assert codes(trainer.store, "tiny", tmp_path / "other") == (1, 1)


def test_a_file_that_is_stored_for_another_artifact_shows_nothing(trainer, tmp_path):
    veritok.fetch(trainer.stories.tokenizer, trainer.folder / "tokenizer", trainer.store)
    trainer.seal(trainer.receipts(4))
    assert codes(trainer.store, "tiny", tmp_path / "first") == (4, 0)
    go_on(trainer, b"better", store_files=True)
    assert codes(trainer.store, "tiny@1", tmp_path / "second") == (4, 0)


def test_weights_that_gc_has_freed_are_not_lost(trainer, tmp_path):
    first = trainer.seal(trainer.receipts(4), store_files=True)
    for weights in b"better", b"the best":
        go_on(trainer, weights, store_files=True)
    garbage = veritok.gc(trainer.store, keep=1, delete=True)
    assert (garbage.released, [held.entry for held in garbage.held]) == (("tiny@1",), ["tiny@2"])
    assert codes(trainer.store, first.digest, tmp_path / "public") == (4, 0)
    lose(trainer.store, b"better")
    assert trainer.run("verify", "tiny@2").code == 1
