"""One recipe with every kind of source and every filter, on the pool and on a Dask cluster."""

import gzip
import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from tests import support
from tests.builds import Built
from tests.processes import finish, result_of, start
from tests.veritok.formats import samples

pytestmark = pytest.mark.slow

RULES = """
  { use = "language", keep = ["en"] },
  { use = "gopher_repetition" }, { use = "gopher_quality", min_words = 50 }, { use = "c4" }, { use = "fineweb" },
  { use = "pii" },
  { use = "python", file = "steps.py", function = "clean" },
"""
RECIPE = f"""
edition = 2

[[source]]
name = "wiki"
files = ["builtin://demo.xml"]

[[source]]
name = "wet"
files = ["crawl/*.wet.gz"]
unit_size = "64KiB"
filters = [{{ use = "url", block = ["site.example/2"] }}, {RULES}]

[[source]]
name = "warc"
files = ["crawl/*.warc.gz"]
filters = [{{ use = "url", block = ["site.example/2"] }}, {RULES}]

[[source]]
name = "table"
files = ["table.csv"]
keep = ["score", "meta.date"]
filters = [{{ use = "field", field = "score", min = 3 }}, {RULES}]

[[source]]
name = "notes"
files = ["notes"]
filters = [{RULES}]

[corpus]
dedup = "near"
validation = 0.1

[tokenizer]
vocab_size = 600

[shards]
size = "16KiB"
"""
STEPS = """
def clean(document):
    return None if document.metadata.get("score") == "9" else document.text.replace("Skerrin", "the island")
"""
WORDS = (
    "the of and to with that have from harbour keeper winter boats stone morning village carried before narrow island "
    "weather walked garden letter bridge evening children market across small river together without because their"
)
GERMAN = "Der Leuchtturmwärter stieg jeden Abend die schmale Treppe hinauf und zündete die große Lampe an."


def english(seed, last="Write to ann@mail.test.org about the next boat to Skerrin."):
    rng = random.Random(seed)
    return "\n".join([*(" ".join(rng.sample(WORDS.split(), 14)).capitalize() + "." for _ in range(8)), last])


def write_sources(folder):
    """The real crawls join the invented ones where they are at hand."""
    for name, write in ("own.wet.gz", samples.wet), ("own.warc.gz", samples.warc):
        pages = [english(f"{name}{number}") for number in range(3)]
        support.write(folder / "crawl" / name, gzip.compress(write([text.replace("\n", " ") for text in pages])))
    if real := os.environ.get("VERITOK_TEST_DATA"):
        for path in Path(real, "web").glob("*.gz"):
            support.write(folder / "crawl" / path.name, path.read_bytes())
    rows = {
        "kept": (3, english(1)),
        "field": (2, english(2)),
        "language": (4, GERMAN),
        "gopher_repetition": (4, english(3) + "\nBuy now." * 9),
        "gopher_quality": (4, english(4)[:200]),
        "c4": (4, english(5, "Lorem ipsum stands in for the text.")),
        "fineweb": (4, english(6, "We saw them.\nIt was so.\nIt was so.")),
        "python": (9, english(7)),
        "duplicate": (4, english(1).replace("ann@", "bob@")),
    }
    records = [{"id": id_, "score": n, "meta.date": "2024-05-06", "Text": text} for id_, (n, text) in rows.items()]
    support.write(folder / "table.csv", samples.delimited(records, delimiter=";").encode("utf-8-sig"))
    for name in "a.md", "more/b.md":
        support.write(folder / "notes" / name, f"# Notes\n\n{english(name)}\n\n|Day|Boats|\n|---|---|\n|1|4|\n")
    support.write(folder / "steps.py", STEPS)
    return support.write(folder / "mix.toml", RECIPE), set(rows) - {"kept"}


def test_every_kind_of_source_and_filter_gives_one_digest_and_passes_a_full_audit(tmp_path):
    distributed = pytest.importorskip("distributed")
    (recipe, reasons), pool, other = write_sources(tmp_path / "data"), tmp_path / "pool", tmp_path / "dask"
    built = Built.from_outcome(finish(start("build", recipe, "--store", pool, "--workers", 2, "--json")), pool)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        dask = "--store", other, "--dask", cluster.scheduler_address, "--json"
        assert result_of(start("build", recipe, *dask))["dataset"] == built.dataset
        (recipe.parent / "steps.py").unlink()  # from here on, only the stores have it
        assert result_of(start("audit", "mix", "--all", "--run-code", "--scratch", tmp_path / "scratch", *dask))["ok"]
    assert finish(start("audit", "mix", "--all", "--store", pool)).code == 4
    for amount in ["--all"], ["--sample", 99]:
        assert result_of(start("audit", "mix", *amount, "--run-code", "--store", pool, "--workers", 1, "--json"))["ok"]

    ledger, rows = built.ledger, built.rows
    assert {row["id"]: row["reason"] for row in ledger if row["source"] == "table"} == {
        f"table:{reason}": reason for reason in reasons
    }
    assert Counter(row["source"] for row in ledger if row["reason"] == "url") == {"wet": 1, "warc": 1}
    own = {
        row["id"]: row for row in rows if row["text"].endswith("email@example.com about the next boat to the island.")
    }
    assert Counter(row["source"] for row in own.values()) == {"wet": 2, "warc": 2, "table": 1, "notes": 2}
    assert json.loads(own["table:kept"]["metadata"]) == {"meta.date": "2024-05-06", "score": "3"}
    assert all(built.tokens_by_source[name] for name in ("wiki", "wet", "warc", "table", "notes"))
