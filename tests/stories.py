"""A small built dataset of made-up stories, for the tests of everything that uses a dataset."""

import random

import numpy as np
import pyarrow as pa
import pytest

import veritok
from tests.builds import Built, build
from tests.support import write
from veritok.storage import manifests as m
from veritok.storage.parquet.tables import put_table, token_schema
from veritok.storage.store import Store, object_key

WORDS = "the a fox owl river crossed saw under bridge at dawn and slept naïve 川 を 渡る 🦊 quietly twice".split()  # noqa: SIM905


def story_rows(count, seed=0):
    chance = random.Random(seed)
    texts = (" ".join(chance.choices(WORDS, k=chance.randint(8, 90))) for _ in range(count))
    return [{"id": f"s{n}", "title": f"Story {n}", "text": f"{n}. {text}"} for n, text in enumerate(texts)]


RECORDS = {"foxes": story_rows(120), "owls": story_rows(60, seed=1)}


def _build(store, records, name, *, until=None, license="CC0-1.0", **overrides):
    sources = [
        {"name": source, "files": [str(write(store.parent / f"{name}-{source}.jsonl", rows))], "license": license}
        for source, rows in records.items()
    ]
    sections = {"corpus": {"validation": 0.1}, "tokenizer": {"vocab_size": 290}, "shards": {"size": "4KiB"}}
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return build({"source": sources, **sections}, store, overrides=changes, name=name, until=until)


class Stories(Built):
    records = RECORDS

    def rebuild(self, name, records=None, **options):
        """Build other rows, given by source, or other settings. A `__` in a keyword is a dot in the recipe's key."""
        return _build(self.store, records or RECORDS, name, **options)

    def shard_path(self, number, digest=None):
        shards = m.token_shards(Store.open(self.store), self.manifest(digest or self.dataset))
        return self.store / object_key(shards[number].data)

    def with_tokens(self, lengths, first_id=0, claim=lambda shard: shard, n_tokens=None):
        """A dataset whose ids count upwards, so that each says where it came from.

        `lengths` has each shard's document lengths. Its roots are not recomputed, as no reader needs them.
        """
        store, schema, shards = Store.open(self.store), token_schema("uint32"), []
        for sizes in lengths:
            offsets = np.cumsum([0, *sizes])
            ids = pa.array(np.arange(first_id, first_id + offsets[-1]), pa.uint32())
            rows = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), ids, schema.field("input_ids").type)
            names = [f"n:{len(shards)}.{row}" for row in range(len(sizes))]
            table = pa.table([names, rows, n_tokens or sizes], schema=schema)
            data = put_table(store, schema, [table[:3], table[3:]])
            shards.append(claim(m.TokenShard(split="train", data=data, rows=len(sizes), subtrees=(), tokens=len(ids))))
            first_id += len(ids)
        update = {
            "shards": store.put_record(m.ShardList[m.TokenShard](shards=shards)),
            "id_type": "uint32",
            "counts": m.Counts(train=sum(map(len, lengths)), validation=0, text_bytes=0, dropped={}),
            "token_count": sum(map(sum, lengths)),
        }
        return store.put_record(self.manifest(self.dataset).model_copy(update=update))


@pytest.fixture(scope="session")
def fresh_stories(tmp_path_factory):
    """Two sources in two splits and about a dozen shards, under the ref `stories`. Not to be changed."""
    return Stories(**vars(_build(tmp_path_factory.mktemp("fresh") / "store", RECORDS, "stories")))


@pytest.fixture(scope="session")
def stories(fresh_stories, tmp_path_factory):
    """The same in a store that tests share, and may add to."""
    return fresh_stories.copy_to(tmp_path_factory.mktemp("stories") / "store")


@pytest.fixture(scope="session")
def fetched_stories(stories, tmp_path_factory):
    """Not to be changed."""
    return veritok.fetch("stories", tmp_path_factory.mktemp("fetched") / "stories", stories.store).folder
