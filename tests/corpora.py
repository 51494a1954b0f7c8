"""Corpora built from a few bytes, for the tests of sources and curation."""

import bz2
import gzip
import io
import itertools
import json
import lzma
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import veritok
from tests import support
from veritok.errors import InputError

COMPRESSORS = {
    "none": bytes,
    "bz2": bz2.compress,
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
}


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else table, sink, **options)
    return sink.getvalue()


@dataclass
class Corpus:
    result: object
    rows: list
    ledger: list

    def column(self, name):
        return [row[name] for row in self.rows]

    @property
    def dropped(self):
        return [(row["id"], row["reason"], row["detail"]) for row in self.ledger]


class Corpora:
    """Builds files, given as bytes or as a dictionary from name to bytes, into one store."""

    def __init__(self, folder):
        self.folder, self.store = folder, folder / "store"
        self._numbers = itertools.count()

    def write(self, files):
        folder = self.folder / f"input{next(self._numbers)}"
        named = files if isinstance(files, dict) else {"input": files}
        return [str(support.write(folder / name, data)) for name, data in named.items()]

    def build(self, files, corpus=None, edition=1, **source):
        recipe = support.recipe(*self.write(files), source=source, corpus=corpus or {}, shards={}, edition=edition)
        result = support.build(recipe, self.store, until="corpus")
        return Corpus(
            result, support.corpus_rows(self.store, result.corpus), support.ledger_rows(self.store, result.corpus)
        )

    def refusal(self, files, corpus=None, **source):
        """The one line that a build is refused with."""
        with pytest.raises(InputError) as caught:
            self.build(files, corpus, **source)
        assert "\n" not in str(caught.value)
        return str(caught.value)


@pytest.fixture
def corpora(tmp_path):
    return Corpora(tmp_path)


class Project:
    """A user's folder, in which a recipe that names no edition is built again and again under the name `test`."""

    def __init__(self, folder):
        self.folder, self.store = folder / "project", folder / "store"

    def write(self, name, content):
        """A list is written as JSON Lines."""
        return support.write(self.folder / name, jsonl(content) if isinstance(content, list) else content)

    def recipe(self, files="data/*", corpus=None, *, edition=None, **source):
        recipe = support.recipe(files, source=source, corpus=corpus or {}, folder=str(self.folder))
        return recipe | ({"edition": edition} if edition else {})

    def build(self, *arguments, until="corpus", **keys):
        result = support.build(self.recipe(*arguments, **keys), self.store, name="test", until=until)
        rows, ledger = (read(self.store, result.corpus) for read in (support.corpus_rows, support.ledger_rows))
        return Corpus(result, rows, ledger)

    def refusal(self, *arguments, **keys):
        with pytest.raises(InputError) as caught:
            self.build(*arguments, **keys)
        return str(caught.value)

    def run(self, *words):
        return support.run(*words, "--store", self.store)

    def passes_both_audits(self):
        ways = {"all": True}, {"sample": 10_000}
        return all(veritok.audit("test", self.store, workers=1, run_code=True, **way).ok for way in ways)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
