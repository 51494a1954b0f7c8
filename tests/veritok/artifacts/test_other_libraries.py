"""A fetched folder in the real libraries that the documentation names."""

import pytest

import veritok


@pytest.fixture
def expected(stories):
    documents = veritok.open_dataset("stories", stories.store).documents("train")
    return [(document.id, document.input_ids.tolist()) for document in documents]


def test_datasets_loads_both_splits_of_a_dataset_and_a_corpus(
    stories, fetched_stories, expected, tmp_path, monkeypatch
):
    for name in "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY":
        monkeypatch.setenv(name, "1")
    datasets = pytest.importorskip("datasets")
    # Another test may have imported these already, and they read the environment only then.
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    tokens = datasets.load_dataset(str(fetched_stories), cache_dir=tmp_path / "cache")
    assert [(row["id"], row["input_ids"]) for row in tokens["train"]] == expected
    veritok.fetch(stories.corpus, tmp_path / "corpus", stories.store)
    text = datasets.load_dataset(str(tmp_path / "corpus"), cache_dir=tmp_path / "cache")
    assert list(text["validation"]["id"]) == list(tokens["validation"]["id"])
    assert text["train"].num_rows + text["validation"].num_rows == 180


def test_duckdb_reads_the_shards(fetched_stories, expected):
    duckdb = pytest.importorskip("duckdb")
    assert duckdb.sql(f"select id, input_ids from '{fetched_stories}/train/*.parquet'").fetchall() == expected


def test_polars_reads_the_shards(fetched_stories, expected):
    polars = pytest.importorskip("polars")
    assert polars.read_parquet(f"{fetched_stories}/train/*.parquet").select("id", "input_ids").rows() == expected
