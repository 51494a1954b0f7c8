"""The released stores are as the specification says. These tests follow its pages, and use no part of veritok."""

import hashlib
import json
import re
import runpy
import shutil
from itertools import accumulate, groupby
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = sorted(ROOT.glob("tests/fixtures/edition-*"))
NEWEST = ROOT / "tests/fixtures/edition-3"
checker = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/check_dataset.py")))

OPTIONAL = {"libraries", "has_metadata", "inputs", "excluded", "edited", "holes", "lost_rows", "cuts", "parent"}
FORMATS_WITHOUT_A_STEP = {"mediawiki", "jsonl", "parquet", "text", "lines"}
CORRECTED_FILTERS = {"pii", "url", "fineweb", "gopher_quality", "gopher_repetition"}


def builds_of(folder):
    return json.loads((folder / "expected.json").read_bytes())["builds"]


def opened(folder, name):
    store, build = checker.Store(folder / "store"), builds_of(folder)[name]
    return store, store.record(build["corpus"], "corpus"), store.record(build["dataset"], "dataset")


every_build = pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in FIXTURES for name in builds_of(folder)],
    ids=lambda v: Path(v).name,
)
newest_builds = pytest.mark.parametrize("name", builds_of(NEWEST))


@every_build
def test_the_checker_gives_the_chain_root(folder, name):
    build = builds_of(folder)[name]
    found = checker.check_store(checker.Store(folder / "store"), build["dataset"])
    assert found == f"chain root {build['roots']['chain']}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/fixtures/*/*-proof.json")), ids=lambda path: path.name)
def test_the_checker_takes_each_proof_and_no_other_id(path):
    proof = json.loads(path.read_bytes())
    [build] = (one for one in builds_of(path.parent).values() if one["roots"]["chain"] == proof["manifest"]["chain"])
    named = proof if "id" in proof else proof.get("document") or proof["dropped"]
    assert repr(named["id"]) in checker.check_proof(proof, build["dataset"])
    named["id"] += "0"
    with pytest.raises(SystemExit, match=r"doesn't lead to|is not that of"):
        checker.check_proof(proof, build["dataset"])


@pytest.mark.parametrize("name", ["cards", "web", "web-scored"])
def test_the_checker_misses_no_page_parent_or_exclusion(name, tmp_path):
    store, corpus, _ = opened(NEWEST, name)
    digest = {
        "cards": lambda: corpus["recipe"]["source"][0]["files"]["pages"][0]["digest"],
        "web": lambda: corpus["excluded"],
        "web-scored": lambda: corpus["sources"][0]["parent"]["shards"]["digest"],
    }[name]()
    copy = shutil.copytree(store.folder, tmp_path / "store", ignore=shutil.ignore_patterns(digest[7:], "cache"))
    with pytest.raises(SystemExit, match=f"{digest} is missing"):
        checker.check_store(checker.Store(copy), builds_of(NEWEST)[name]["dataset"])


@every_build
def test_steps_and_formats(folder, name):
    _, corpus, dataset = opened(folder, name)
    edition, sources = max(corpus["steps"].values()), corpus["recipe"]["source"]
    formats, uses = (
        {one["format"] for one in sources},
        {each["use"] for one in sources for each in one.get("filters", [])},
    )
    corrected = 3 if edition == 3 else 1
    steps = {"extract": edition, "curate": corrected}
    steps |= {f"extract.{format}": 1 for format in formats - FORMATS_WITHOUT_A_STEP}
    steps |= {"extract.archive": 1} if any("members" in one for one in sources) else {}
    steps |= {f"filter.{use}": corrected if use in CORRECTED_FILTERS else 1 for use in uses}
    assert corpus["steps"] == steps
    trained = {} if "from" in dataset["recipe"]["tokenizer"] else {"train": corrected}
    assert dataset["steps"] == steps | trained | {"tokenize": 1}
    has_optional = any(OPTIONAL & fields.keys() for fields in (corpus, *corpus["sources"]))
    assert (corpus["format"], dataset["format"]) == (max(corrected, 1 + has_optional), corrected)


@every_build
def test_leaves_and_subtrees(folder, name):
    store, corpus, _ = opened(folder, name)
    leaves, start = [checker.text_leaf(*row) for row in store.rows(corpus["shards"])], 0
    for shard in store.items(store.record(corpus["shards"], "shards")["shards"]):
        stop, subtrees = start + shard["rows"], []
        assert store.get(shard["leaves"]) == b"".join(leaves[start:stop])
        while start < stop:
            size = max(2**n for n in range(20) if 2**n <= stop - start and start % 2**n == 0)
            subtrees.append(checker.root(leaves[start : (start := start + size)]).hex())
        assert shard["subtrees"] == subtrees


@newest_builds
def test_pages_and_packs(name):
    store, corpus, _ = opened(NEWEST, name)
    lists = [store.items(source["files"]) for source in corpus["sources"]]
    for source, files in zip(corpus["sources"], lists, strict=True):
        assert isinstance(source["files"], dict) == (sum(map(len, lists)) > 1024) == (name == "cards")
        assert len(files) <= 128  # so they are one group
        packed = [file for file in files if "pack" in file]
        assert packed == (files if len(files) >= 16 else [])
        offsets = [*accumulate((file["size"] for file in packed), initial=0)]
        assert [file.get("offset", 0) for file in packed] == offsets[:-1]
        assert all(len(store.get(file["pack"])) == offsets[-1] for file in packed)
    units = store.record(corpus["units"], "units")
    assert (units["format"] == 3) == isinstance(units["units"], dict) == (len(store.items(units["units"])) > 1024)


@newest_builds
def test_where_shards_end(name):
    store, corpus, _ = opened(NEWEST, name)
    size, rows = corpus["recipe"]["shards"]["size"], []
    gap = size - size // 16
    for _, documents in groupby(store.rows(corpus["shards"]), lambda row: row[0]):
        rows, end = [*rows, 0], 0
        for _, row in documents:
            start, end = end, end + len(row["text"].encode()) - (-gap // 250_000)
            is_last = start // gap != end // gap
            rows += [0] * (is_last and end - start // gap * gap > size)
            rows[-1] += 1
            rows += [0] * is_last
    listed = store.items(store.record(corpus["shards"], "shards")["shards"])
    assert [shard["rows"] for shard in listed] == [count for count in rows if count]


def is_chosen(purpose, id_, share):
    untagged = re.sub("~[0-9a-f]{16}$", "", id_)
    return int.from_bytes(hashlib.sha256(f"veritok.{purpose}.v1:{untagged}".encode()).digest()[:8]) < share * 2**64


def test_a_documents_split_and_a_derived_ones_share():
    store, parent, _ = opened(NEWEST, "web")
    splits = {row["id"]: split for split, row in store.rows(parent["shards"])}
    assert splits == {id_: "validation" if is_chosen("validation", id_, 0.2) else "train" for id_ in splits}
    _, child, _ = opened(NEWEST, "web-scored")
    assert all(splits[row["id"]] == split for split, row in store.rows(child["shards"]))
    reasons = {row["id"]: row["reason"] for _, row in store.rows(child["ledger_shards"])}
    for id_ in splits:
        assert reasons.get(id_) in ("scores", None if is_chosen("share", f"1/{id_}", 0.9) else "share")


def test_a_derived_sources_files_are_its_parents_shards():
    store, parent, _ = opened(NEWEST, "web")
    shards, rows = store.record(parent["shards"], "shards")["shards"], store.rows(parent["shards"])
    names = [{next(rows)[1]["source"] for _ in range(shard["rows"])} for shard in shards]
    for source in opened(NEWEST, "web-scored")[1]["sources"]:
        own = [shard for shard, held in zip(shards, names, strict=True) if source["name"] in held]
        assert [file["digest"] for file in source["files"]] == [shard["data"] for shard in own]
        assert source["parent"]["train_files"] == sum(shard["split"] == "train" for shard in own)
        assert source["parent"]["manifest"]["digest"] == builds_of(NEWEST)["web"]["corpus"]
