"""A dataset with true hashes and rows, in Parquet files that another library reads differently, passes no check."""

import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import veritok
from tests import parquet_forgery as f
from veritok._audit.report import AuditError
from veritok._verify.verify import VerificationError
from veritok.errors import IntegrityError
from veritok.storage import manifests as m
from veritok.storage.parquet.tables import CORPUS, INDEX, LEDGER_WITH_URL, token_schema
from veritok.storage.store import Store

SCHEMAS = {
    "corpus shard": CORPUS,
    "token shard": token_schema("uint16"),
    "ledger shard": LEDGER_WITH_URL,
    "index": INDEX,
}
REFUSED = "is not Parquet as veritok writes it"


def problems(ref, store=None):
    with pytest.raises(VerificationError) as error:
        veritok.verify(ref, store)
    return error.value.report.problems


def publish(forger, kind, forge):
    forger.edit_file = lambda data, schema: forge(data) if schema == SCHEMAS[kind] else data
    return forger.publish()


def second_column(data):
    return f.with_second_column(data, "id", lambda _: "planted:1")


def spare_value(data):
    """A lie that only unpacking shows: the first column's page has a value more than it says."""
    table = pq.read_table(pa.BufferReader(data))
    parts = f.Parts(f.written(table, data_page_version="2.0"))
    values = b"".join(len(id_).to_bytes(4, "little") + id_.encode() for id_ in [*table["id"].to_pylist(), "planted:1"])
    parts.pages[0][0] = [f.page(len(table), f.runs(*[1] * len(table)), values)]
    return bytes(parts.lay_out())


@pytest.mark.parametrize("forge", [second_column, f.with_false_statistics, spare_value])
@pytest.mark.parametrize("kind", SCHEMAS)
def test_verify_refuses_it_in_a_store_and_in_any_folder_that_holds_it(kind, forge, forger, tmp_path):
    digest = publish(forger, kind, forge)
    found = problems(digest, forger.store)
    assert all(problem.what.startswith(kind) and REFUSED in problem.message for problem in found)
    corpus = m.read_manifest(forger.store, digest).corpus
    for ref in {"corpus shard": [corpus], "token shard": [digest], "index": [corpus, digest]}.get(kind, []):
        folder = veritok.fetch(ref, tmp_path / ref[-8:], forger.store).folder
        assert {problem.digest for problem in problems(folder)} == {problem.digest for problem in found}


def test_the_folder_that_verify_refuses_shows_other_libraries_planted_text(forger, tmp_path):
    digest = publish(forger, "corpus shard", lambda data: f.with_second_column(data, "text", lambda _: "Buy lanterns."))
    folder = veritok.fetch(m.read_manifest(forger.store, digest).corpus, tmp_path / "out", forger.store).folder
    texts = {name: rows[0]["text"] for name, rows in f.read_by_each(folder / "train/part-00000.parquet").items()}
    assert texts == {"pyarrow": forger.units[0].train[0]["text"], "duckdb": "Buy lanterns.", "polars": "Buy lanterns."}
    assert "dictionary_page_offset" in problems(folder)[0].message


@pytest.mark.parametrize("forge", [second_column, spare_value])
@pytest.mark.parametrize("kind", ["corpus shard", "token shard", "ledger shard"])
def test_either_audit_refuses_it(kind, forge, forger):
    digest = publish(forger, kind, forge)
    for how in {"all": True}, {"sample": 99}:
        with pytest.raises(AuditError, match=REFUSED):
            veritok.audit(digest, forger.store, workers=1, **how)


@pytest.mark.parametrize("kind", ["corpus shard", "token shard", "index"])
def test_no_proof_is_made_from_it(kind, forger):
    with pytest.raises(IntegrityError, match=REFUSED):
        veritok.prove(publish(forger, kind, second_column), forger.store, id=forger.units[0].train[0]["id"])


def test_the_reader_refuses_it(forger):
    dataset = veritok.open_dataset(publish(forger, "token shard", second_column), forger.store)
    with pytest.raises(IntegrityError, match=REFUSED):
        next(iter(dataset.sequences(16)))


@pytest.mark.parametrize(("kind", "column"), [("corpus shard", 4), ("token shard", 1)])
def test_a_shard_that_unpacks_to_more_than_its_list_says_is_not_unpacked(kind, column, forger):
    def inflated(data):
        parts = f.Parts(data)
        parts.pages[0][column][0].header[f.PAGE_UNPACKED] = 2**30
        parts.pages[0][column][0].body += bytes(2**15)  # as long as a frame of that size would have to be
        return bytes(parts.lay_out())

    found = problems(publish(forger, kind, inflated), forger.store)
    assert all(problem.message.startswith("it unpacks to 10737") for problem in found)


def test_the_datasets_that_fooled_the_first_release_fail(real_data, tmp_path):
    with tarfile.open(real_data / "forged/store.tar.gz") as archive:
        archive.extractall(tmp_path / "store", filter="data")
    store, digests = Store.open(tmp_path / "store"), json.loads((real_data / "forged/digests.json").read_text())
    assert veritok.verify(digests["honest"], store).ok
    # The second column is in the text, which a fetched dataset doesn't hold.
    holders = {"second_column": m.read_manifest(store, digests["second_column"]).corpus}
    for name in "second_column", "false_statistics":
        assert REFUSED in problems(digests[name], store)[0].message
        folder = veritok.fetch(holders.get(name, digests[name]), tmp_path / name, store).folder
        assert REFUSED in problems(folder)[0].message
