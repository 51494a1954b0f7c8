"""The one way in which tests build: `build` gives a `Built`, and a `Project` writes the files and the recipe first."""

import itertools
import shutil
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pytest

import veritok
from tests import support
from veritok.errors import InputError
from veritok.flows.build import BuildResult
from veritok.storage import manifests
from veritok.storage.parquet import tables
from veritok.storage.store import Store


@dataclass(frozen=True, kw_only=True)
class Built(BuildResult):
    """A build's result, which reads its rows back from the store when they are asked for."""

    store: object = field(compare=False)
    recipe: object = field(default=None, compare=False)

    @classmethod
    def from_outcome(cls, outcome, store):
        """What `veritok build --json` printed."""
        assert outcome.code == 0, outcome.err
        return cls(**outcome.json, store=store)

    def copy_to(self, folder):
        """The same in a store of its own, which a test may damage."""
        return replace(self, store=Path(shutil.copytree(self.store, folder)))

    def manifest(self, digest):
        return manifests.read_manifest(Store.open(self.store), digest)

    @cached_property
    def rows(self):
        return self._read(manifests.corpus_shards, self.corpus, tables.CORPUS)

    @cached_property
    def ledger(self):
        return self._read(manifests.ledger_shards, self.corpus, tables.LEDGER)

    @cached_property
    def token_rows(self):
        dataset = self.manifest(self.dataset)
        schema = tables.token_schema(dataset.id_type, dataset.has_masks)
        return self._read(manifests.token_shards, self.dataset, schema)

    @property
    def drops(self):
        return [(row["id"], row["reason"], row["detail"]) for row in self.ledger]

    def column(self, name):
        return [row[name] for row in self.rows]

    def _read(self, list_shards, digest, schema):
        store = Store.open(self.store)
        files = (tables.TableFile(store, shard.data, schema) for shard in list_shards(store, self.manifest(digest)))
        return [row for file in files for row in file.read().to_pylist()]


def recipe(*files, source=None, **sections):
    """A recipe's tables with a tiny tokenizer, and units and shards small enough that there are several."""
    return {
        "name": "test",
        "source": {"files": [str(file) for file in files], "unit_size": "16KiB", **(source or {})},
        "tokenizer": {"vocab_size": 400},
        "shards": {"size": "16KiB"},
        **sections,
    }


def build(recipe, store, **options):
    """Build in this process, which is quickest for small inputs."""
    return Built(**asdict(veritok.build(recipe, store, **{"workers": 1, **options})), store=store, recipe=recipe)


class Project:
    """A user's folder, whose files are built again and again under the name `test`.

    Where a method takes `files`, that is a path or a pattern in the folder, or what `add` takes.
    """

    def __init__(self, folder, **sections):
        self.folder, self.store, self._sections = folder / "project", folder / "store", sections
        self._numbers = itertools.count()

    def write(self, name, content):
        return support.write(self.folder / name, content)

    def add(self, files):
        """Write bytes, or a dictionary from name to content, to a new folder, and give the paths."""
        folder, named = f"input{next(self._numbers)}", files if isinstance(files, dict) else {"input": files}
        return [str(self.write(f"{folder}/{name}", content)) for name, content in named.items()]

    def recipe(self, files="data/*", corpus=None, *, edition=None, **source):
        paths = self.add(files) if isinstance(files, bytes | dict) else [files]
        sections = self._sections | ({"edition": edition} if edition else {})
        return recipe(*paths, source=source, corpus=corpus or {}, folder=str(self.folder), **sections)

    def build(self, *arguments, until="corpus", **keys):
        return build(self.recipe(*arguments, **keys), self.store, name="test", until=until)

    def refusal(self, *arguments, **keys):
        """The one line that a build is refused with."""
        with pytest.raises(InputError) as caught:
            self.build(*arguments, **keys)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    def run(self, *words):
        return support.run(*words, "--store", self.store)

    def passes_both_audits(self):
        ways = {"all": True}, {"sample": 10_000}
        return all(veritok.audit("test", self.store, workers=1, run_code=True, **way).ok for way in ways)


@pytest.fixture
def project(tmp_path):
    """Its recipes name no edition."""
    return Project(tmp_path)


@pytest.fixture
def corpora(tmp_path):
    """A project that keeps to edition 1 unless a test names another, with shards of the default size."""
    return Project(tmp_path, edition=1, shards={})
