import copy
import json
from pathlib import Path

import pytest

import veritok
from tests import tiny_wiki
from veritok.errors import InputError, IntegrityError, NotFoundError, UnsupportedError
from veritok.storage.artifacts import Artifact
from veritok.storage.store import Store


@pytest.fixture(scope="module")
def proof(honest):
    return json.loads(veritok.prove("tiny", honest.store, id="tinywiki:23").to_json())


@pytest.fixture(scope="module")
def drop_proof(honest):
    return json.loads(veritok.prove("tiny", honest.store, id=f"tinywiki:{tiny_wiki.REDIRECT}").to_json())


def altered(value):
    """Every way to change one value inside a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for change in altered(value[key]):
                changed = copy.copy(value)
                changed[key] = change
                yield changed
        if isinstance(value, list) and value:
            yield from (value[:-1], value + value[-1:])
    elif isinstance(value, str):
        yield {"train": "validation", "validation": "train"}.get(value, value[:-1] + "01"[value.endswith("0")])
    else:
        yield 0 if value is None else not value if isinstance(value, bool) else value + 1


def test_every_record_has_a_proof_that_holds(honest):
    tokenizer = veritok.load_tokenizer("tiny", honest.store)
    kept = 0
    for number in set(range(1, tiny_wiki.PAGES + 1)) - {tiny_wiki.REPEATED}:
        made = veritok.prove("tiny", honest.store, title=f"Page {number}")
        if made.kind == "drop-proof" and "duplicate" in made.dropped.reason:
            with pytest.raises(IntegrityError, match=f"text is in the dataset as {made.dropped.detail}"):
                veritok.check_proof(made.to_json(), honest.dataset, dropped=True)
            continue
        assert veritok.check_proof(made.to_json(), honest.dataset, dropped=made.kind == "drop-proof") == made
        if made.kind == "document-proof":
            assert tokenizer.decode(list(made.input_ids[:-1])) == made.document.text == tiny_wiki.prose(number)
            kept += 1
    assert kept == honest.documents


def test_any_altered_value_fails(proof, drop_proof, honest):
    for original, dropped in (proof, False), (drop_proof, True):
        assert veritok.check_proof(json.dumps(original, indent=3, sort_keys=True), honest.dataset, dropped=dropped)
        for forged in altered(original):
            with pytest.raises((IntegrityError, UnsupportedError)):
                veritok.check_proof(json.dumps(forged), honest.dataset, dropped=dropped)


def test_a_sound_proof_of_a_forged_dataset_fails_against_the_true_digest(forger, honest):
    (row := forger.units[0].train[0])["text"] = "Copper is poison."
    made = veritok.prove(forger.publish(), forger.store, id=row["id"])
    with pytest.raises(IntegrityError, match="manifest in the proof"):
        veritok.check_proof(made, honest.dataset)


def test_a_proof_is_the_document_and_a_few_kilobytes(proof):
    assert len(json.dumps({**proof, "document": None, "input_ids": None})) < 4000


def test_making_a_proof_reads_one_shard_of_text_and_one_of_tokens(honest, static_server):
    server = static_server(honest.store)
    veritok.prove("tiny", server.url, title="Page 23")
    read = [
        one.category
        for one in Artifact.read(Store.open(honest.store), honest.dataset).objects()
        if server.gets(one.digest[-64:])
    ]
    assert [read.count(part) for part in ("text", "tokens", "raw", "ledger")] == [1, 1, 0, 0]


def test_the_commands_make_and_check_a_proof(command, honest, tmp_path):
    (tmp_path / "proof.json").write_text(command("prove", "tiny", "--title", "Page 23").out)
    result = command("check-proof", tmp_path / "proof.json", "--dataset", honest.dataset, "--json")
    assert (result.code, json.loads(result.out)["id"]) == (0, "tinywiki:23")
    assert command("check-proof", tmp_path / "proof.json", "--dataset", honest.corpus).code == 1
    assert command("check-proof", tmp_path / "proof.json", "--dataset", "tiny").code == 2
    assert command("check-proof", tmp_path / "nothing.json", "--dataset", honest.dataset).code == 2


def test_a_dropped_page_gives_its_reason_and_never_passes_for_a_document(command, honest, tmp_path):
    result = command("prove", "tiny", "--id", f"tinywiki:{tiny_wiki.REDIRECT}")
    assert (result.code, "dropped: redirect" in result.err) == (1, True)
    (tmp_path / "proof.json").write_text(result.out)
    check = ("check-proof", tmp_path / "proof.json", "--dataset", honest.dataset)
    assert (command(*check).code, command(*check, "--dropped").code) == (1, 0)


def test_a_request_that_names_no_one_document_is_refused(honest, forger):
    with pytest.raises(NotFoundError, match="as in tinywiki:12"):
        veritok.prove("tiny", honest.store, id="23")
    with pytest.raises(InputError, match="either its id or its title"):
        veritok.prove("tiny", honest.store)
    with pytest.raises(InputError, match="against a dataset"):
        veritok.prove(honest.corpus, honest.store, id="tinywiki:23")
    forger.units[0].train[0]["title"] = forger.units[3].train[0]["title"] = "Twin"
    with pytest.raises(InputError, match="several records"):
        veritok.prove(forger.publish(), forger.store, title="Twin")


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda text: text[1:], "not valid JSON"),
        (lambda text: "[]", "not a JSON object"),
        (lambda text: "[" * 10**6, "nested deeper"),
        (lambda text: text + " " * 2**26, "larger than the limit"),
        (lambda text: text.replace('"text": "', '"text": "Planted.", "text": "', 1), "duplicate key 'text'"),
        (lambda text: text.replace('"index": ', '"size": 1, "index": ', 1), "malformed at size"),
        (lambda text: text.replace('"input_ids": [', '"input_ids": [4294967296, ', 1), "malformed at input_ids.0"),
        (lambda text: text.replace('"title": "', '"title": "\\ud800', 1), "malformed"),
        (lambda text: text.replace('"corpus": "sha256:', '"corpus": "../', 1), "malformed at manifest.corpus"),
    ],
)
def test_a_malformed_proof_is_refused(edit, complaint, proof, honest):
    with pytest.raises(IntegrityError, match=complaint):
        veritok.check_proof(edit(json.dumps(proof)), honest.dataset)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_proof_may_be_saved_with_a_byte_order_mark(encoding, proof, honest):
    assert veritok.check_proof(json.dumps(proof).encode(encoding), honest.dataset).index == proof["index"]


@pytest.mark.parametrize(("given", "complaint"), [("\n", "empty"), ("proof.json", "path"), (Path("proof"), "path")])
def test_what_is_no_proof_at_all_is_not_called_a_forgery(given, complaint, honest):
    with pytest.raises(InputError, match=complaint):
        veritok.check_proof(given, honest.dataset)


def test_a_chain_root_is_told_from_a_digest(proof, honest):
    chain = proof["manifest"]["chain"]
    with pytest.raises(InputError, match="is a chain root"):
        veritok.check_proof(json.dumps(proof), chain)
    with pytest.raises(InputError, match="is a chain root"):
        veritok.verify(honest.dataset, honest.store, expect=chain)


def test_a_forger_cannot_pass_the_trusted_digest_off_as_a_chain_root(proof, honest):
    forged = {**proof, "manifest": {**proof["manifest"], "chain": honest.dataset.removeprefix("sha256:")}}
    with pytest.raises(IntegrityError, match="the manifest in the proof is that of"):
        veritok.check_proof(json.dumps(forged), honest.dataset)
