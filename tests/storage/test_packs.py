import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import veritok
from tests import builds, support
from veritok._verify.verify import VerificationError
from veritok.errors import UnsupportedError
from veritok.flows.plan import make_plan
from veritok.flows.pool import PoolRunner
from veritok.flows.requests import make_request
from veritok.storage import packs
from veritok.storage.digests import digest_of
from veritok.storage.store import Store

FILES = 150


def text(number):
    return f"Note {number} is about a village by a lake.\n"


@pytest.fixture
def project(tmp_path):
    """Two groups of files. The first has an empty one, a repeated one, and one that is too large for a pack."""
    made = builds.Project(tmp_path, shards={}, tokenizer={"vocab_size": 280})
    for number in range(FILES):
        made.write(f"data/{number:03}.md", {3: "", 5: text(4), 20: text(20) * 2000}.get(number, text(number)))
    return made


@pytest.fixture
def built(project):
    return project.build()


def files_of(built):
    return built.manifest(built.corpus).sources[0].files


def packs_of(built):
    return list(dict.fromkeys(file.pack for file in files_of(built) if file.pack))


def holds(store, content):
    return any(content.encode() in path.read_bytes() for path in Path(store).glob("objects/*/*/*"))


def plan(recipe, store):
    return make_plan(make_request(recipe, store))


def shown_recipe(project):
    return tomllib.loads(project.run("show", "test", "--recipe").out)


def test_tiny_files_share_objects_and_the_roots_stay(project, tmp_path, monkeypatch):
    built = project.build(until=None)
    assert len(packs_of(built)) == 2
    assert [number for number, file in enumerate(files_of(built)) if not file.pack] == [20]
    assert len(list(built.store.glob("objects/*/*/*"))) < 30
    assert project.passes_both_audits()
    checker = Path(__file__).parents[2] / "examples/check_dataset.py"
    subprocess.run([sys.executable, checker, built.store, built.dataset], check=True)

    monkeypatch.setattr(packs, "MIN_FILES", FILES)
    loose = builds.build(built.recipe, tmp_path / "loose")
    assert (packs_of(loose), loose.roots) == ([], built.roots)


def test_the_digest_is_the_same_from_a_server_and_from_the_store(project, tmp_path, serve_folder):
    (project.folder / "data/003.md").unlink()  # from a server, an empty file is taken for a failure
    built = project.build()
    url, names = serve_folder(project.folder / "data"), sorted(path.name for path in project.folder.glob("data/*"))
    recipe = builds.recipe(*(f"{url}/{name}" for name in names), shards={})
    fetched = builds.build(recipe, tmp_path / "other", until="corpus", name="test")
    assert fetched.corpus == built.corpus
    assert support.run("gc", "--yes", "--store", fetched.store).code == 0
    assert builds.build(recipe, fetched.store, until="corpus").steps["run"] == 0

    veritok.copy("test", tmp_path / "mirror", built.store, include=["raw"])
    assert builds.build(shown_recipe(project), tmp_path / "mirror", until="corpus").corpus == built.corpus
    assert veritok.audit(built.corpus, serve_folder(tmp_path / "mirror"), all=True, workers=1).ok


@pytest.mark.parametrize(("kept", "edition"), [(slice(40), 3), (slice(7, None), 3), (slice(9), 3), (slice(40), 2)])
def test_some_files_of_a_pack_make_a_corpus_that_carries_no_others(built, project, tmp_path, kept, edition):
    recipe = shown_recipe(project) | {"edition": edition}
    recipe["source"][0]["files"] = recipe["source"][0]["files"][kept]
    part = builds.build(recipe, built.store, until="corpus", name="part")
    veritok.copy("part", tmp_path / "mirror", built.store, include=["raw"])
    assert veritok.verify("part", tmp_path / "mirror", complete=True).ok
    assert not holds(tmp_path / "mirror", text(0 if kept.start else 41))
    assert bool(packs_of(part)) == (edition == 3 and kept != slice(9))

    for entry in recipe["source"][0]["files"]:
        entry["path"] = str(project.folder / "data" / entry["name"])
    assert builds.build(recipe, tmp_path / "cold", until="corpus").corpus == part.corpus


@pytest.mark.parametrize("is_cluster", [False, True])
def test_a_packed_file_serves_by_its_digest_in_a_trial_a_plan_and_an_exam(built, project, monkeypatch, is_cluster):
    monkeypatch.setattr(PoolRunner, "is_cluster", is_cluster)
    recipe = shown_recipe(project)
    assert builds.build(recipe, built.store, until="corpus", limit=3).documents == 3
    assert plan(recipe | {"tokenizer": {"vocab_size": 280}}, built.store).download_bytes == 0
    exam = {"path": digest_of(text(9).encode()), "format": "text", "run_length": 9}
    clean = project.build(corpus={"decontaminate": [exam]})
    assert [id_ for id_, reason, _ in clean.drops if reason == "contaminated"] == ["data:009.md"]
    assert veritok.verify(clean.corpus, built.store).ok


def test_a_file_at_the_end_changes_only_the_last_pack(project):
    built = project.build(until=None)
    assert "download" in plan(built.recipe, built.store).cached
    project.write("data/999.md", text(999))
    assert "download" not in plan(built.recipe, built.store).cached
    assert [pack in packs_of(built) for pack in packs_of(project.build())] == [True, False]


def test_a_file_that_was_removed_leaves_the_store_with_its_last_corpus(built, project):
    (project.folder / "data/007.md").unlink()
    project.build()
    assert holds(built.store, text(7))
    assert project.run("gc", "--keep", "1", "--yes").code == 0
    assert not holds(built.store, text(7))
    assert veritok.verify("test", built.store).ok


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_bad_pack_is_named_and_a_rebuild_heals_it(built, project, fault):
    path = support.object_path(built.store, pack := packs_of(built)[1])
    path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(VerificationError) as caught:
        veritok.verify("test", built.store)
    assert [(each.fault, each.digest) for each in caught.value.report.problems] == [(fault, pack)]
    assert project.build().corpus == built.corpus
    assert veritok.verify("test", built.store).ok


def test_a_build_on_a_cluster_puts_back_a_lost_chunk_list(built, project, monkeypatch):
    monkeypatch.setattr(PoolRunner, "is_cluster", True)
    support.object_path(built.store, files_of(built)[20].chunks).unlink()
    project.build()
    assert veritok.verify("test", built.store).ok


def test_a_copy_without_raw_is_audited_from_the_folder_or_from_other_packs(built, project, tmp_path):
    mirror, other = tmp_path / "mirror", tmp_path / "other"
    veritok.copy("test", mirror, built.store, without=["raw"])
    assert not any(map(Store.open(mirror).has, packs_of(built)))
    assert veritok.verify("test", mirror).ok

    project.write("data/-first.md", text(-1))
    assert set(packs_of(builds.build(built.recipe, other, until="corpus"))).isdisjoint(packs_of(built))
    for place, workers in (built.store, 1), (other, 1), (project.folder, 2):
        assert veritok.audit("test", mirror, all=True, raw=place, workers=workers).ok
    assert veritok.copy("test", other, built.store, name="again", without=["raw"]).raw_held_by == (
        "again",
        "test-corpus",
    )

    shutil.move(project.folder / "data/140.md", tmp_path)
    with pytest.raises(UnsupportedError, match=r"lacks 1 file: sha256:\w+ \(file 140 of data\)"):
        veritok.audit("test", mirror, sample=1, raw=project.folder, workers=1)


def test_a_pack_holds_just_its_files_in_their_order(built):
    store, corpus, last = Store.open(built.store), built.manifest(built.corpus), packs_of(built)[1]
    honest = store.get(last)
    forgeries = {
        "more than its files": (honest + b"secret", 0),
        "doesn't have the file": (honest.upper(), 0),
        "not packed as": (b"secret" + honest, 6),
    }
    for complaint, (data, shift) in forgeries.items():
        moved = (
            file.model_copy(
                update={"pack": store.put(data), "offset": file.offset + shift} if file.pack == last else {}
            )
            for file in files_of(built)
        )
        source = corpus.sources[0].model_copy(update={"files": tuple(moved)})
        with pytest.raises(VerificationError, match=complaint):
            veritok.verify(store.put_record(corpus.model_copy(update={"sources": (source,)})), store)
