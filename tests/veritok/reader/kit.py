"""Datasets of conversations: a built one, and those whose lengths a test chooses."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

import veritok
from tests.builds import build
from tests.stories import story_rows
from tests.support import write
from tests.tokenizer_kit import CHAT_TOKENIZER
from veritok.storage import manifests as m
from veritok.storage.parquet.tables import put_table, token_schema
from veritok.storage.store import Store

PADDING = 0


def build_chats(folder):
    """Under the ref `chats`, with the conversations `chat` and the plain text `web`, in two splits."""
    texts = [row["text"][: 10 + 7 * number % 150] for number, row in enumerate(story_rows(160))]
    talks = [
        {"id": f"c{n}", "messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]}
        for n, (asked, said) in enumerate(zip(texts[::2], texts[1::2], strict=True))
    ]
    files = {"chat": talks, "web": story_rows(30, seed=1)}
    sources = [{"name": name, "files": [str(write(folder / f"{name}.jsonl", rows))]} for name, rows in files.items()]
    sections = {"corpus": {"validation": 0.1}, "tokenizer": CHAT_TOKENIZER, "shards": {"size": "4KiB"}}
    return build({"name": "chats", "source": sources, **sections}, folder / "store")


def log_normal(count, mean, longest, sigma=0.8):
    lengths = np.random.default_rng(count).lognormal(np.log(mean) - sigma**2 / 2, sigma, count)
    return np.clip(lengths, 4, longest).astype(int).tolist()


def counting_dataset(stories, shard_rows=50, **sources):
    """Its ids count up from 1, so each says where it came from. No root is recomputed, as no reader needs one.

    Each source is the lengths of its documents. Those named `chat…` are conversations, whose second half is the mask.
    """
    store, schema, manifest = Store.open(stories.store), token_schema("uint32", True), stories.manifest(stories.dataset)
    rows, first, shards = [], 1, []
    for name, lengths in sources.items():
        for number, size in enumerate(lengths):
            mask = np.arange(size) >= (size // 2 if name.startswith("chat") else 0)
            rows.append((f"{name}:{number}", np.arange(first, first + size, dtype="u4"), size, mask.astype("u1")))
            first += size
    for start in range(0, len(rows), shard_rows):
        table = pa.table(list(map(list, zip(*rows[start : start + shard_rows], strict=True))), schema=schema)
        data, tokens = put_table(store, schema, [table[:3], table[3:]]), sum(table["n_tokens"].to_pylist())
        shards.append(m.TokenShard(split="train", data=data, rows=len(table), subtrees=(), tokens=tokens))

    def counts(number):
        return m.Counts(train=number, validation=0, text_bytes=0, dropped={})

    corpus = stories.manifest(stories.corpus)
    listed = tuple(
        corpus.sources[0].model_copy(
            update={"name": name, "counts": counts(len(lengths)), "has_conversations": name.startswith("chat")}
        )
        for name, lengths in sources.items()
    )
    update = {
        "corpus": store.put_record(corpus.model_copy(update={"sources": listed})),
        "shards": store.put_record(m.ShardList[m.TokenShard](shards=shards)),
        "id_type": "uint32",
        "has_masks": True,
        "eos_id": PADDING,
        "counts": counts(len(rows)),
        "token_count": first - 1,
    }
    return veritok.open_dataset(store.put_record(manifest.model_copy(update=update)), stories.store)


def plain(sequences):
    return [{key: values.tolist() for key, values in item.items()} for item in sequences]


def pieces(item):
    """The ids and the labels of each part of a sequence, as its positions divide it."""
    bounds = [*np.flatnonzero(item["position_ids"] == 0), len(item["input_ids"])]
    assert item["position_ids"].tolist() == [n for start, stop in pairwise(bounds) for n in range(stop - start)]
    return [(item["input_ids"][a:b].tolist(), item["labels"][a:b].tolist()) for a, b in pairwise(bounds)]
