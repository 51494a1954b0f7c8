import json
import pickle
import tomllib

import pytest
import rfc8785

import veritok
from tests import builds, support
from tests.veritok.formats.samples import warc_record
from veritok._artifacts.diff import diff_builds
from veritok._verify.verify import VerificationError
from veritok.errors import InputError, IntegrityError
from veritok.flows.orchestration import stages
from veritok.storage import cache, merkle, pages, runs
from veritok.storage import manifests as m
from veritok.storage.artifacts import Artifact
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.opening import open_folder
from veritok.storage.shared_table import SharedTable
from veritok.storage.store import Store

FILES = 21
CRAWL = "CC-MAIN-2024-10"


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ITEMS", 4)
    monkeypatch.setattr(cache, "_MAX_LISTED", 4)
    monkeypatch.setattr(runs, "_INPUTS_IN_A_RECORD", 8)


@pytest.fixture
def project(tmp_path):
    made = builds.Project(tmp_path, shards={"size": 70}, tokenizer={"vocab_size": 280})
    for number in range(FILES):
        made.write(f"data/{number:02}é.md", f"Note {number} is about a village by a lake, and a river.")
    return made


@pytest.fixture
def built(project):
    return project.build(until=None)


def pages_in(built):
    objects = Artifact.read(Store.open(built.store), built.dataset).objects()
    return {one.label: one.digest for one in objects if one.label.startswith("page ")}


def test_paging_changes_no_root_and_every_page_is_canonical(built, project, tmp_path, monkeypatch):
    store, found = Store.open(built.store), pages_in(built)
    assert {label.partition(" of the ")[2] for label in found} == {
        *(f"list of {what}" for what in ("files of data", "units", "corpus shards", "token shards")),
        "recipe's list of files of source 0",
    }
    assert all(rfc8785.dumps(json.loads(data)) == data for data in map(store.get, found.values()))
    files = built.manifest(built.corpus).sources[0].files
    assert [files[number] for number in range(-FILES, 0)] == list(files) == list(files[:])
    assert project.passes_both_audits()

    monkeypatch.setattr(pages, "PAGE_ITEMS", FILES)
    whole = builds.build(built.recipe, tmp_path / "other")
    assert whole.roots == built.roots
    assert not pages_in(whole)


def test_a_paged_dataset_is_signed_copied_collected_fetched_proven_and_read(built, project, tmp_path):
    key, mirror = veritok.keygen(tmp_path / "key"), tmp_path / "mirror"
    veritok.sign("test", built.store, key=key.private_key)
    veritok.copy("test", mirror, built.store, include=["raw"])
    assert project.run("gc", "--yes").code == 0
    veritok.fetch("test", tmp_path / "fetched", mirror)

    assert all(veritok.verify("test", store, key=key.public_key).ok for store in (built.store, mirror))
    assert veritok.verify(tmp_path / "fetched", expect=built.dataset).ok
    assert project.run("prove", "test", "--id", "data:20é.md").code == 0
    assert project.run("report", "test", "--output", tmp_path / "report.html").code == 0
    assert "the latest of 1" in project.run("show", "test").out
    assert len(veritok.open_dataset(tmp_path / "fetched")) == FILES
    assert sum(len(run.origins) for run in runs.read_runs(Store.open(built.store), built.dataset)) == FILES


def test_the_shown_recipe_lists_every_file_and_builds_the_same(built, project):
    shown = tomllib.loads(project.run("show", "test", "--recipe").out)
    assert len(shown["source"][0]["files"]) == FILES
    assert builds.build(shown, built.store).dataset == built.dataset
    assert project.build(until=None).steps["run"] == 0


def test_a_diff_compares_the_files_and_not_their_pages(built, project, tmp_path):
    takedown = {"corpus": {"exclude": str(project.write("takedown.txt", "data:07é.md"))}}
    after = builds.build(built.recipe | takedown, built.store)
    diff = diff_builds(built.dataset, after.dataset, built.store)
    assert diff.first_step == "curate"
    assert {change.key for change in diff.recipe} == {"corpus.exclude", "source.0.files.7.name"}


def test_a_paged_share_of_a_crawl_is_a_parent_and_is_taken_up_by_a_stage(crawl_mirror, tmp_path):
    crawl_mirror.publish(CRAWL, [warc_record("conversion", support.prose(n).encode(), n) for n in range(6)])
    source = {"crawl": CRAWL, "mirror": crawl_mirror.url, "crawl_files": 5}
    parent = builds.build({"source": source}, tmp_path / "store", until="corpus")
    assert builds.build({"source": {"corpus": parent.corpus}}, parent.store, until="corpus").documents == 5
    assert stages._corpus(Store.open(parent.store), parent.corpus).recipe.source[0].crawl == CRAWL


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_bad_page_is_named_and_a_rebuild_heals_it(built, project, fault):
    for label, digest in pages_in(built).items():
        if label.startswith("page 1 "):
            path = support.object_path(built.store, digest)
            path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[::-1])
            with pytest.raises(VerificationError) as caught:
                veritok.verify("test", built.store, repair=True)
            assert [(each.fault, each.what) for each in caught.value.report.problems] == [(fault, label)]
            assert project.build(until=None).dataset == built.dataset
    assert veritok.verify("test", built.store).ok


def test_a_child_carries_the_pages_of_its_parents_shards(built, tmp_path):
    recipe = {"source": {"corpus": built.corpus, "store": str(built.store)}, "corpus": {"min_chars": 2}}
    child = builds.build(recipe, tmp_path / "child", until="corpus")
    assert child.documents == FILES
    assert veritok.audit(child.corpus, child.store, sample=100, workers=1).ok


def test_a_list_has_one_paging(built, monkeypatch):
    store, corpus = Store.open(built.store), built.manifest(built.corpus)
    shards = m.corpus_shards(store, corpus)
    paged = store.get_record(corpus.shards, m.ShardList[m.CorpusShard]).shards
    swapped = paged.model_copy(update={"pages": paged.pages[::-1]})
    resized = paged.model_copy(update={"pages": tuple(page.model_copy(update={"size": 1}) for page in paged.pages)})
    short = paged.model_copy(update={"length": 4})
    complaints = {"is paged": shards, "should have": swapped, "listed with 1": resized, "don't take": short}
    for complaint, listed in complaints.items():
        forged = store.put_record(m.ShardList[m.CorpusShard].model_construct(format=3, shards=listed))
        with pytest.raises(VerificationError) as caught:
            veritok.verify(store.put_record(corpus.model_copy(update={"shards": forged})), store)
        assert complaint in str(caught.value.report.problems)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ITEMS", FILES - 1), ("MAX_PAGED_BYTES", 1000)])
def test_a_list_over_the_limits_is_neither_read_nor_written(built, monkeypatch, limit, value):
    monkeypatch.setattr(pages, limit, value)
    with pytest.raises(IntegrityError, match="than the limit"):
        built.manifest(built.corpus)
    with pytest.raises(InputError, match="no reader would take it"):
        m.RecipeFiles.put(Store.open(built.store), [built.corpus] * FILES)


def test_an_old_edition_pages_nothing_and_is_refused_at_the_start_if_it_cannot_fit(project, monkeypatch):
    monkeypatch.setattr("veritok.tasks.capacity.MAX_JSON_BYTES", 250 * FILES)
    assert "put `edition = 3`" in project.refusal(edition=2)
    assert not list(project.store.glob("objects/*/*/*"))

    monkeypatch.setattr("veritok.tasks.capacity.MAX_JSON_BYTES", 300 * FILES)
    assert not pages_in(project.build(edition=2, until=None))


def test_a_store_goes_to_a_worker_without_its_long_tables(built, tmp_path, monkeypatch):
    monkeypatch.setattr("veritok.storage.opening.PAGE_ITEMS", 4)
    veritok.fetch("test", tmp_path / "fetched", built.store)
    sent = pickle.dumps(open_folder(tmp_path / "fetched")[0])
    assert b"part-" not in sent
    assert pickle.loads(sent).has(m.token_shards(Store.open(built.store), built.manifest(built.dataset))[-1].data)

    table = SharedTable({str(number): number for number in range(1000)})
    table.share(Store.open(tmp_path / "scratch"))
    assert len(sent := pickle.dumps(table)) < 1000
    assert pickle.loads(sent) == table


def test_the_sizes_of_many_objects_in_a_bucket_come_from_listings(tmp_path, monkeypatch):
    store = Store.open(tmp_path)
    sizes = {store.put(bytes(size)): size for size in range(40)} | {"sha256:" + "0" * 64: None}
    store.put(b"another")
    monkeypatch.setattr("veritok.storage.store._MANY", 20)
    monkeypatch.setattr(FolderBackend, "path", lambda *_: None)
    monkeypatch.setattr(FolderBackend, "size", lambda *_: pytest.fail("an object was asked for by itself"))
    assert store.sizes(sizes) == sizes


def test_runs_of_any_length_join_to_the_same_root():
    leaves = [merkle.hash_leaf(bytes([number])) for number in range(45)]
    for step in range(1, 20):
        parts = (merkle.subtrees(leaves[start : start + step], start) for start in range(0, 45, step))
        assert merkle.joined(node for part in parts for node in part.items()) == merkle.subtrees(leaves)
