"""A corpus as a source: what its documents keep, where it can come from, and what audits, `copy` and `gc` do."""

import json
from contextlib import contextmanager

import pytest

import veritok
from tests import builds, support
from tests.web_servers import StaticServer
from veritok._audit.report import AuditError, NotVerifiedError
from veritok.errors import InputError
from veritok.flows.plan import make_plan
from veritok.flows.requests import make_request
from veritok.storage.store import Store

ALL = {"all": True, "workers": 1}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two sources, whose rows meet inside a shard. One id is shared, and one record has none."""
    folder = tmp_path_factory.mktemp("parent")
    pages = [{"id": n, "text": support.prose(1000 + n), "rank": n % 5, "meta": {"big": 1e20}} for n in range(60)]
    pages += [{"id": 1, "text": "\ufeffAnother text.", "title": "Secret title"}, {"text": "No id.", "rank": 4}]
    web = {"name": "web", "files": [str(support.write(folder / "web.jsonl", pages))], "keep": ["rank", "meta"]}
    wiki = {"files": [str(support.write(folder / "wiki.xml", support.export(support.pages(30))))], "license": "CC0-1.0"}
    recipe = builds.recipe(corpus={"validation": 0.3}) | {"source": [web, wiki]}
    return builds.build(recipe, folder / "store", name="parent")


@pytest.fixture
def parent(original, tmp_path):
    return original.copy_to(tmp_path / "theirs")


def derive(store, corpus, /, *, sections=None, until="corpus", name="child", **source):
    recipe = builds.recipe(**sections or {}) | {"source": {"corpus": str(corpus), "unit_size": "4KiB", **source}}
    return builds.build(recipe, store, until=until, name=name)


@contextmanager
def serving(folder):
    server = StaticServer(folder)
    try:
        yield server
    finally:
        server.stop()


def documents(built):
    train = built.splits["train"]
    return [{"metadata": None, **row, "is_train": number < train} for number, row in enumerate(built.rows)]


def test_documents_keep_their_ids_metadata_licence_and_split(parent):
    child = derive(parent.store, "parent", until=None)
    assert documents(child) == documents(parent)
    assert child.roots["text"] == parent.roots["text"]
    assert [(each["name"], each.get("license")) for each in child.manifest(child.corpus).recipe["source"]] == [
        ("web", None),
        ("testwiki", "CC0-1.0"),
    ]
    report = veritok.audit("child", parent.store, **ALL)
    assert [(each.digest, each.verdict) for each in report.parents] == [(parent.corpus, "passed")]
    assert parent.corpus in " ".join(veritok.audit("child", parent.store, sample=100, workers=1).unchecked)


def test_filters_see_the_parents_fields_and_a_name_chooses_a_source(parent):
    recipe = builds.recipe() | {"source": {"corpus": "parent", "name": "web", "keep": "rank"}}
    recipe["source"]["filters"] = [{"use": "field", "field": "rank", "min": 4}]
    child = builds.build(recipe, parent.store, until="corpus")
    wanted = [row for row in documents(parent) if json.loads(row["metadata"] or "{}").get("rank") == 4]
    assert documents(child) == [row | {"metadata": '{"rank":4}'} for row in wanted]
    assert child.dropped == {"field": parent.sources["web"] - len(wanted)}


def test_a_store_a_web_server_and_a_fetched_folder_give_one_digest(parent, tmp_path):
    veritok.copy("parent", tmp_path / "site", parent.store, without=["raw"])
    veritok.fetch(parent.corpus, tmp_path / "fetched", parent.store)
    with serving(tmp_path / "site") as server:
        served = derive(tmp_path / "a", parent.dataset, store=server.url)
    fetched, near = derive(tmp_path / "b", tmp_path / "fetched"), derive(parent.store, parent.corpus)
    assert served.corpus == fetched.corpus == near.corpus
    assert derive(tmp_path / "a", parent.corpus, store=server.url).corpus == near.corpus  # the server is gone
    again = support.run("show", "child", "--recipe", "--json", "--store", tmp_path / "b").json
    assert builds.build(again, tmp_path / "b", until="corpus").corpus == near.corpus


def test_a_full_audit_goes_through_to_the_raw_files_or_exits_4(parent, tmp_path):
    with serving(parent.store) as server:
        derive(mine := tmp_path / "mine", parent.corpus, store=server.url, share=0.5)
        asked = len(server.requests)
        outcome = support.run("audit", "child", "--all", "--workers", "1", "--store", mine)
        assert (outcome.code, len(server.requests)) == (4, asked)
        assert f"the parent corpus {parent.corpus} is not in this store" in outcome.out
        assert veritok.audit("child", mine, raw=server.url, **ALL).parents[0].ok
    veritok.copy("parent", mine, parent.store, without=["raw"])
    with pytest.raises(NotVerifiedError, match="leaves out the raw files"):
        veritok.audit("child", mine, **ALL)


def test_a_forged_parent_fails_its_childs_audit(parent):
    store, manifest = Store.open(parent.store), parent.manifest(parent.corpus)
    recipe = {**manifest.recipe, "corpus": {**manifest.recipe["corpus"], "min_chars": 20}}
    derive(parent.store, store.put_record(manifest.model_copy(update={"recipe": recipe})))
    with pytest.raises(AuditError) as caught:
        veritok.audit("child", parent.store, **ALL)
    assert [each.verdict for each in caught.value.report.parents] == ["failed"]


@pytest.mark.parametrize("lie", ["train_files", "ancestors", "license", "store"])
def test_a_child_that_lies_about_its_parent_fails_a_sampled_audit(parent, lie):
    manifest = (child := derive(parent.store, "parent")).manifest(child.corpus)
    (web, wiki), tables = manifest.sources, manifest.recipe["source"]
    if lie in ("license", "store"):
        update = {"recipe": {**manifest.recipe, "source": [tables[0], {**tables[1], lie: "elsewhere"}]}}
    else:
        claim = wiki.parent.model_copy(update={lie: None if lie == "train_files" else (parent.dataset,)})
        update = {"sources": (web, wiki.model_copy(update={"parent": claim}))}
    forged = Store.open(parent.store).put_record(manifest.model_copy(update=update))
    with pytest.raises(AuditError, match="parent"):
        veritok.audit(forged, parent.store, sample=1, workers=1)


def test_each_generation_takes_its_own_share_and_is_in_the_lineage(parent, tmp_path):
    child = derive(parent.store, "parent", share=0.5)
    grandchild = derive(parent.store, "child", share=0.5, name="grandchild")
    assert 0.3 < grandchild.documents / child.documents < 0.7
    report = veritok.audit("grandchild", parent.store, **ALL)
    assert [each.digest for each in report.parents] == [child.corpus, parent.corpus]
    veritok.fetch("grandchild", tmp_path / "out", parent.store)
    for text in (tmp_path / "out/README.md").read_text(), support.run("show", tmp_path / "out").out:
        assert 0 < text.index(child.corpus) < text.index(parent.corpus)


def test_a_trial_and_a_plan_read_each_sources_own_rows(parent):
    recipe = builds.recipe() | {"source": {"corpus": "parent"}}
    trial = builds.build(recipe, parent.store, limit=20, until="corpus", name="trial")
    assert (trial.sources, trial.partial) == ({"web": 20, "testwiki": 20}, True)
    assert veritok.audit("trial", parent.store, sample=100, workers=1).ok
    assert derive(parent.store, "trial").partial
    assert make_plan(make_request(recipe, parent.store)).estimate.documents == parent.documents


def test_validation_splits_only_a_parent_that_has_no_split(parent, project):
    with pytest.raises(InputError, match="keep their split"):
        derive(parent.store, "parent", sections={"corpus": {"validation": 0.5}})
    texts = support.jsonl({"id": n, "text": support.prose(n)} for n in range(40))
    project.build(texts)
    child = derive(project.store, "test", sections={"corpus": {"validation": 0.5}})
    assert documents(child) == documents(project.build(texts, {"validation": 0.5}))


@pytest.mark.slow
def test_a_namesake_in_the_parent_moves_no_document_to_another_split_or_share(project):
    def sides(records):
        project.build(support.jsonl(records))
        child = derive(project.store, "test", share=0.7, sections={"corpus": {"validation": 0.5}})
        return {row["text"]: row["is_train"] for row in documents(child) if row["text"].startswith("First")}

    first, second = ([{"id": n, "text": f"{word} {n}"} for n in range(40)] for word in ("First", "Second"))
    assert set(sides(first).values()) == {True, False}
    assert sides(first) == sides(first + second)


def test_source_files_stay_whole_in_a_child(project):
    files = {f"{name}.py": f'"""\n{support.prose(0, 30)}\n"""\n{name} = 1\n' for name in "ab"}
    project.build(files, format="code")
    child = derive(project.store, "test", sections={"corpus": {"paragraph_copies": 1}})
    assert child.column("text") == list(files.values())


def test_a_copy_takes_no_parent_and_no_title_of_what_the_child_took_down(parent, tmp_path):
    [secret] = (row["id"] for row in parent.rows if row["title"] == "Secret title")
    listed = support.write(tmp_path / "list.txt", secret)
    child = derive(parent.store, "parent", sections={"corpus": {"exclude": [str(listed)]}})
    assert secret in set(parent.column("id")) - set(child.column("id"))
    with pytest.raises(InputError, match=f"taken down.*parent corpus {parent.corpus}"):
        veritok.copy("child", tmp_path / "site", parent.store)

    veritok.copy("child", tmp_path / "site", parent.store, without=["raw"])
    theirs = veritok.show(parent.corpus, parent.store).manifests["corpus"].objects(Store.open(parent.store))
    private = {parent.corpus, *(one.digest for one in theirs if one.category in ("raw", "text", "ledger"))}
    own = {one.digest for one in child.manifest(child.corpus).objects(Store.open(child.store)) if one.category != "raw"}
    assert not any(map(Store.open(tmp_path / "site").has, private - own))
    assert veritok.audit("child", tmp_path / "site", raw=parent.store, **ALL).ok

    veritok.copy("child", tmp_path / "backup", parent.store, include=["raw"])
    assert veritok.audit("child", tmp_path / "backup", **ALL).parents[0].ok


def test_a_page_that_the_parent_dropped_as_a_copy_is_still_counted_found_and_taken_down(project, tmp_path):
    text = support.prose(0, 300)
    texts = [text, f"{text} More.", f"{text} More.", support.prose(1)]
    parent = project.build(
        support.jsonl({"id": n, "text": own, "url": f"https://s.example/{n}"} for n, own in enumerate(texts))
    )
    derive(project.store, "test", sections={"corpus": {"dedup": "near"}}, until=None)
    assert veritok.open_dataset("child", project.store).copies().tolist() == [3, 1]
    assert [match.id for match in veritok.search("child", store=project.store, url="s.example/2").matches] == ["data:0"]

    elsewhere = {"store": str(project.store), "until": None}
    derive(mine := tmp_path / "mine", parent.corpus, **elsewhere)
    assert support.run("search", "child", "--url", "s.example/2", "--store", mine).code == 4
    assert support.run("prove", "child", "--id", "data:0", "--store", mine).code == 0
    with pytest.raises(InputError, match="ledger of the parent"):
        veritok.open_dataset("child", mine).copies()

    exclude = {"corpus": {"exclude": [str(project.write("list.txt", "https://s.example/2"))]}}
    with pytest.raises(InputError, match="as a copy of data:1: add a line"):
        derive(mine, parent.corpus, sections=exclude, **elsewhere)
    project.write("list.txt", "https://s.example/2\ndata:1")
    assert derive(mine, parent.corpus, sections=exclude, **elsewhere).column("id") == ["data:0", "data:3"]


def test_a_sampled_audit_gives_the_parents_caveats(project):
    project.build(support.jsonl([{"text": support.prose(0)}]), filters=["pii"])
    derive(project.store, "test")
    caveats = veritok.audit("child", project.store, sample=1, workers=1).caveats
    assert "in the parent corpus, data goes through the filter pii" in caveats


def test_a_child_of_public_files_is_copied_unasked_with_its_parent(tmp_path):
    builds.build("demo", tmp_path / "store", until="corpus", name="parent")
    derive(tmp_path / "store", "parent")
    veritok.copy("child", tmp_path / "site", tmp_path / "store")
    assert veritok.audit("child", tmp_path / "site", **ALL).parents[0].ok


def test_gc_keeps_a_parent_as_long_as_its_child(parent):
    derive(parent.store, "parent")
    for name in "parent", "child":
        assert veritok.audit("child", parent.store, **ALL).ok
        assert support.run("ref", "rm", name, "--store", parent.store).code == 0
        assert support.run("gc", "--yes", "--store", parent.store).code == 0
        if name == "parent":
            assert veritok.audit("child", parent.store, **ALL).ok
    assert not Store.open(parent.store).has(parent.corpus)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ({"corpus": "sha256:" + "0" * 64}, 'add store = "…"'),
        ({"corpus": "https://example.org/store"}, "give it as the store"),
        ({"corpus": "parent", "name": "wiki"}, "web, testwiki"),
        ({"corpus": "parent", "license": "MIT"}, "keep their licence, CC0-1.0"),
        ({"corpus": "parent", "name": "web", "keep": ["score"]}, "web has rank, meta"),
        ({"corpus": "parent", "text_field": "title"}, "takes no text_field"),
        ({"corpus": "test"}, "would read the one before it"),
        ({"store": "somewhere"}, "give the corpus"),
        ([{"corpus": "parent"}, {"corpus": "parent", "name": "web"}], "two sources are called web"),
    ],
)
def test_what_cant_be_meant_is_refused(original, source, complaint):
    with pytest.raises(InputError, match=complaint):
        builds.build(builds.recipe() | {"source": source}, original.store)


def test_a_folder_without_the_text_and_a_glob_over_both_splits_are_refused(parent, tmp_path):
    veritok.fetch("parent", tmp_path / "tokens", parent.store)
    with pytest.raises(InputError, match="lacks the text"):
        derive(tmp_path / "mine", tmp_path / "tokens")
    veritok.fetch(parent.corpus, tmp_path / "text", parent.store)
    with pytest.raises(InputError, match="write corpus = "):
        builds.build(builds.recipe(tmp_path / "text/*/*.parquet"), tmp_path / "mine")


def test_a_takedown_of_an_id_that_the_parent_had_to_tag_is_refused(parent, tmp_path):
    exclude = {"corpus": {"exclude": [str(support.write(tmp_path / "list.txt", "web:1"))]}}
    with pytest.raises(InputError, match="takes nothing down"):
        derive(parent.store, "parent", sections=exclude)
