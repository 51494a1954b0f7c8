"""Auditing a copy without raw files, with `--raw`."""

import json
import shutil
from types import SimpleNamespace

import pytest

import veritok
from tests import builds, support, tiny_wiki
from tests.veritok.checkpoints.kit import receipt_of
from veritok.storage.digests import digest_of
from veritok.storage.manifests import read_manifest
from veritok.storage.store import Store


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A copy of a dataset with an evaluation file, and of a model that read it."""
    folder = tmp_path_factory.mktemp("withheld")
    dump = support.write(folder / "files" / "dump.xml", tiny_wiki.wiki())
    exam = support.write(folder / "files" / "exam.jsonl", json.dumps({"text": tiny_wiki.prose(5)}))
    builds.build(tiny_wiki.recipe({"files": [str(dump)]}, decontaminate=[str(exam)]), folder / "own")
    receipt = receipt_of(veritok.open_dataset("tiny", folder / "own").sequences(8), 2)
    veritok.seal(support.write(folder / "model.bin", "weights"), [receipt], name="model", store=folder / "own")
    for name in "tiny", "model":
        veritok.copy(name, folder / "public", folder / "own", without=["raw"])
    return SimpleNamespace(own=folder / "own", files=folder / "files", store=folder / "public")


def audit(store, *words, ref="tiny", workers=1):
    return support.run("audit", ref, *words, "--workers", workers, "--store", store)


@pytest.mark.parametrize("ref", ["tiny", "model"])
@pytest.mark.parametrize("how", [["--all"], ["--sample", 3]])
def test_raw_files_come_from_a_store_or_from_a_folder_under_any_names(published, tmp_path, serve_folder, ref, how):
    for number, path in enumerate(published.files.iterdir()):
        support.write(tmp_path / f"below/{number}", path.read_bytes())
        support.write(tmp_path / f"as-long-{number}", path.read_bytes()[::-1])
    (tmp_path / "below" / "up").symlink_to(tmp_path)
    before = support.snapshot(published.store)
    without = audit(published.store, *how, ref=ref)
    assert (without.code, "--raw" in without.out) == (4, True)
    for place in tmp_path, serve_folder(published.own):
        assert audit(published.store, *how, "--raw", place, ref=ref).code == 0
    assert support.snapshot(published.store) == before


@pytest.mark.slow
@pytest.mark.parametrize("how", [["--all"], ["--sample", 3]])
def test_several_workers_find_them_too(published, how):
    assert audit(published.store, *how, "--raw", published.files, workers=2).code == 0


@pytest.mark.parametrize("place", ["files", "own"])
def test_a_file_that_is_not_there_as_it_was_is_named_and_fails_nothing(published, tmp_path, place):
    folder, digest = shutil.copytree(getattr(published, place), tmp_path / "raw"), digest_of(tiny_wiki.wiki())
    support.flip_a_bit(folder / "dump.xml" if place == "files" else support.object_path(folder, digest))
    done = audit(published.store, "--all", "--raw", folder)
    assert (done.code, f"lacks 1 file: {digest}" in done.out) == (4, True)


def test_a_trials_file_is_found_at_the_start_of_the_original(tmp_path):
    lines = (json.dumps({"id": n, "text": support.prose(n % 50) * 20}) for n in range(300))
    original = support.write(tmp_path / "files" / "notes.jsonl", "\n".join(lines))
    built = builds.build(builds.recipe(original), tmp_path / "own", limit=3, name="tiny")
    assert read_manifest(Store.open(tmp_path / "own"), built.corpus).sources[0].files[0].size < original.stat().st_size
    veritok.copy("tiny", tmp_path / "public", tmp_path / "own", without=["raw"])
    assert veritok.audit("tiny", tmp_path / "public", all=True, raw=original.parent, workers=1).ok


def test_a_place_that_is_no_folder_is_a_bad_request(published):
    for place in published.files / "absent", published.files / "dump.xml":
        done = audit(published.store, "--all", "--raw", place)
        assert (done.code, "--raw takes a store or a folder" in done.err) == (2, True)
