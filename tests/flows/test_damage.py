"""Whatever is damaged in a store, the next build ends at the true digest or fails clearly."""

import gzip
import random
import re
import shutil
from collections import defaultdict
from types import SimpleNamespace

import pytest

import veritok
from tests import builds, support
from tests.support import jsonl
from veritok.errors import VeritokError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.store import Store, object_key

CHANGE = {"corpus.min_chars": 2}
"""Changes no row, but makes the build look below the finished corpus in the cache."""


def another_digit(data, rng):
    """The subtlest damage: JSON stays valid, and a hash stays a hash."""
    places = [found.start() for found in re.finditer(rb"[0-9]", data)] or [len(data) // 2]
    place = rng.choice(places)
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


DAMAGE = {
    "digit": another_digit,
    "cut": lambda data, rng: data[: rng.randrange(len(data))],
    "gone": lambda data, rng: None,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    notes = gzip.compress(jsonl({"text": support.prose(n % 5, 30)} for n in range(6)))
    sources = [
        {"files": str(support.write(folder / "dump.xml", support.export(support.pages(3, first=6))))},
        {"files": str(support.write(folder / "notes.jsonl.gz", notes))},
    ]
    corpus = {"decontaminate": str(support.write(folder / "exam.txt", support.prose(1, 30)))}
    recipe = {"source": sources, "corpus": corpus, "tokenizer": {"vocab_size": 270}}
    first = builds.build(recipe, folder / "store")
    true = builds.build(recipe, folder / "clean", overrides=CHANGE)
    return SimpleNamespace(store=folder / "store", recipe=recipe, first=first, true=true)


def files_by_kind(built):
    named = {
        object_key(link.digest): link.label
        for link in Artifact.read(Store.open(built.store), built.first.dataset).objects()
    }
    kinds = defaultdict(list)
    for path in sorted(path for path in built.store.rglob("*") if path.is_file()):
        key = path.relative_to(built.store).as_posix()
        is_singular = key.startswith("cache") or (key.startswith("objects") and key not in named)
        kinds[key if is_singular else re.sub(r"[0-9a-f]{64}|[0-9]+", "", named.get(key, key))].append(key)
    return kinds


def damage(path, how, rng):
    data = DAMAGE[how](path.read_bytes(), rng)
    path.unlink() if data is None else path.write_bytes(data)


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.slow
def test_no_damage_moves_a_ref_to_another_digest(how, built, tmp_path):
    rng = random.Random(how)
    for number, keys in enumerate(files_by_kind(built).values()):
        store, key = shutil.copytree(built.store, tmp_path / str(number)), rng.choice(keys)
        damage(store / key, how, rng)
        try:
            result = builds.build(built.recipe, store, overrides=CHANGE, name="dataset")
        except VeritokError:
            assert key.startswith("refs/"), f"{key} could have been made again"
            assert not (store / "refs/dataset/00000002.json").exists()
        else:
            assert refs.resolve(Store.open(store), "dataset") == result.dataset == built.true.dataset, key
            assert how == "digit" or key.startswith("refs/") or veritok.verify(result.dataset, store).ok, key


def test_a_changed_subtree_in_the_cache_is_a_miss(built, tmp_path):
    store = shutil.copytree(built.store, tmp_path / "store")
    entries = [path for path in store.glob("cache/*/*") if b'"subtrees":["' in path.read_bytes()]
    assert entries
    for path in entries:
        path.write_bytes(re.sub(rb'(?<="subtrees":\[").', lambda d: b"0" if d[0] != b"0" else b"1", path.read_bytes()))
    assert builds.build(built.recipe, store, overrides=CHANGE).roots == built.true.roots


def test_an_entry_under_another_key_is_a_miss(built, tmp_path):
    store = shutil.copytree(built.store, tmp_path / "store")
    one, other = (path for path in store.glob("cache/*/*") if b'"unknown_templates"' in path.read_bytes())
    shutil.copy(one, other)
    assert builds.build(built.recipe, store, overrides=CHANGE).roots == built.true.roots


def test_a_rebuild_with_nothing_changed_mends_a_shard_of_the_wrong_size(built, tmp_path):
    store = shutil.copytree(built.store, tmp_path / "store")
    for link in Artifact.read(Store.open(store), built.first.dataset).objects():
        if link.category in ("text", "tokens", "ledger", "raw"):
            damage(store / object_key(link.digest), "cut", random.Random(0))
    assert builds.build(built.recipe, store).dataset == built.first.dataset
    assert veritok.verify("dataset", store).ok
