"""docs/format.md, the checker that follows it, and the stores of every released format all agree with the code."""

import json
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

import veritok
from tests import support, tiny_wiki
from veritok.storage import leaves, merkle
from veritok.storage import manifests as m
from veritok.storage.artifacts import Artifact
from veritok.storage.conversations import Conversation
from veritok.storage.parquet import tables
from veritok.storage.raw import put_raw, raw_tree
from veritok.storage.store import Store

ROOT = Path(__file__).parents[1]
CHECKER = ROOT / "examples/check_dataset.py"
SPECIFICATION = (ROOT / "docs/format.md").read_text(encoding="utf-8")
checker = SimpleNamespace(**runpy.run_path(str(CHECKER)))


def test_the_code_gives_the_test_vectors(tmp_path):
    vectors = json.loads(re.search(r"```json\n(.*?)```", SPECIFICATION, re.DOTALL)[1])
    text, tokens = [], []
    for document in vectors["documents"]:
        text += tables.text_leaves(pa.Table.from_pylist([document["row"]], tables.CORPUS), document["split"])
        ids = document["input_ids"]
        tokens.append(leaves.token_leaf(text[-1], struct.pack(f"<{len(ids)}I", *ids)))
        assert (text[-1].hex(), tokens[-1].hex()) == (document["text_leaf"], document["token_leaf"])
    ledger = tables.ledger_leaves(pa.Table.from_pylist([vectors["dropped"]], tables.LEDGER))
    store = Store.open(tmp_path)
    trees = {"raw": raw_tree(store, [put_raw(store, lambda: [vectors["raw_file"].encode()])[0]])}
    for name, hashes in {"text": text, "tokens": tokens, "ledger": ledger}.items():
        trees[name] = m.Tree(root=merkle.root(merkle.subtrees(hashes), len(hashes)).hex(), size=len(hashes))
    assert {name: tree.model_dump() for name, tree in trees.items()} == {name: vectors[name] for name in trees}
    assert m.chain_root(tokenizer=vectors["tokenizer"], **trees) == vectors["chain"]
    path = merkle.inclusion_path({(n, n + 1): leaf for n, leaf in enumerate(text)}, 1, 3)
    assert [node.hex() for node in path] == vectors["text_path_of_index_1"]
    assert [list(m.subtree_hashes(text[start : start + 2], start)) for start in (0, 2)] == vectors["subtrees"]
    kept = vectors["first_row_with_metadata"]
    row = vectors["documents"][0]["row"] | {"metadata": kept["metadata"]}
    [leaf] = tables.text_leaves(pa.Table.from_pylist([row], tables.corpus_schema(True, False)), "train")
    assert leaf.hex() == checker.text_leaf("train", row).hex() == kept["text_leaf"]
    chat = vectors["conversation"]
    [leaf] = tables.text_leaves(pa.Table.from_pylist([chat["row"]], tables.corpus_schema(True, True)), "train")
    assert leaf.hex() == checker.text_leaf("train", chat["row"]).hex() == chat["text_leaf"]
    [both] = tables.token_leaves(pa.Table.from_pylist([chat], tables.token_schema("uint16", True)), [leaf])
    assert (
        both.hex() == checker.token_leaf(leaf, chat["input_ids"], chat["assistant_masks"]).hex() == chat["token_leaf"]
    )
    stored, its_text = vectors["tool_call"]["conversation"], vectors["tool_call"]["text"]
    assert Conversation.parse(stored).stored == stored
    assert Conversation.parse(stored).text == checker.text_of(json.loads(stored)) == its_text
    assert list(merkle.subtree_spans(5, 16)) == [(5, 6), (6, 8), (8, 16)]


@pytest.mark.parametrize(
    "record",
    [
        m.TokenizerManifest,
        m.CorpusManifest,
        m.DatasetManifest,
        m.Source,
        m.SourceFile,
        m.CorpusShard,
        m.UnitEntry,
        m.Unit,
        m.TokenShard,
        m.Parent,
        m.Counts,
        m.Cuts,
    ],
)
def test_every_field_is_specified(record):
    assert not [name for name in record.model_fields if not re.search(rf"[`{{ .]{name}[`,}}]", SPECIFICATION)]


def test_the_checker_runs_where_veritok_cant_be_imported(honest):
    program = f"import runpy, sys; sys.modules['veritok'] = None; runpy.run_path({str(CHECKER)!r}, run_name='__main__')"
    command = [sys.executable, "-c", program, honest.store, honest.dataset]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"OK: chain root {honest.roots['chain']}\n"


def test_the_checker_refuses_any_damaged_object_and_a_false_root(forger, honest, store):
    for one in list(Artifact.read(forger.store, honest.dataset).objects()):
        support.flip_a_bit(support.object_path(store, one.digest))
        with pytest.raises(SystemExit, match=f"{one.digest} is damaged"):
            checker.check_store(checker.Store(store), honest.dataset)
        support.flip_a_bit(support.object_path(store, one.digest))
    forger.units[0].train[0]["text"] = "Copper is poison."
    forger.dataset_fields["text"] = forger.corpus_fields["text"] = forger.dataset.text
    with pytest.raises(SystemExit, match="don't give the text root"):
        checker.check_store(checker.Store(store), forger.publish())


@pytest.mark.parametrize("page", [1, tiny_wiki.REDIRECT, 23, tiny_wiki.DUPLICATE, 59])
def test_the_checker_checks_proofs(page, honest):
    proof = json.loads(veritok.prove("tiny", honest.store, id=f"tinywiki:{page}").to_json())
    assert f"'tinywiki:{page}'" in checker.check_proof(proof, honest.dataset)
    (proof.get("document") or proof["dropped"])["title"] += "!"
    with pytest.raises(SystemExit, match="doesn't lead to the"):
        checker.check_proof(proof, honest.dataset)


@given(st.dictionaries(st.text(), st.floats(0, 1) | st.text() | st.none() | st.lists(st.integers(0, 2**53 - 1))))
@example({"a": 1e-6, "b": 1e-7, "c": 1.5e-5})
def test_the_checker_writes_canonical_json(value):
    assert checker.canonical(value).encode() == rfc8785.dumps(value)


PIECES = st.lists(st.sampled_from(['"', "\\", "{", "[", " ", "\n", "n", "\\ud800", "\\u00e9", "name"])).map("".join)
STRINGS = st.recursive(PIECES, lambda inner: inner.map(lambda text: json.dumps([text])), max_leaves=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(-1e30, 1e30) | STRINGS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(PIECES, inner, max_size=2),
    max_leaves=4,
)


@given(st.sampled_from(["user", "tool"]), STRINGS, VALUES)
@example("tool", json.dumps([json.dumps([json.dumps([json.dumps([json.dumps(["é\ud800"])])])])]), {"name": "type"})
def test_the_checker_gives_a_conversations_text(role, content, value):
    conversation = Conversation([{"role": role, "content": content}, {"content": value, "name": value}], [value])
    assert checker.text_of(json.loads(conversation.stored)) == conversation.text
