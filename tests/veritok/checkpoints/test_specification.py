"""The reading order of docs/spec/checkpoints.md, written from that page alone in plain Python."""

import hashlib
import math
from fractions import Fraction
from itertools import count, islice

import pytest

from veritok.storage.manifests import token_shards
from veritok.storage.store import Store

WINDOW = 6000
LENGTH = 40


def permutation(label, n):
    def key(i):
        z = (
            int.from_bytes(hashlib.sha256(label.encode()).digest()[:8], "little") + (i + 1) * 0x9E3779B97F4A7C15
        ) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    return sorted(range(n), key=key)


def stream(shards, prefix, divisor):
    w = min(math.ceil(Fraction(sum(len(row) + 16 for shard in shards for row in shard)) / divisor), len(shards))
    windows = [[] for _ in range(w)]
    for number, shard in enumerate(shards):
        windows[permutation(f"{prefix}:shards:{number - number % w}", w)[number % w]] += shard
    for k, rows in enumerate(windows):
        for row in permutation(f"{prefix}:documents:{k}", len(rows)):
            yield from rows[row]


def endless(shards, name, share):
    for repeat in count():
        yield from stream(shards, f"veritok.mix.v1:7:2:{name}:{repeat}", share * WINDOW / 2)


def mixed(sources, shares, total):
    def counts(t):
        first = math.floor(t * shares["foxes"] + Fraction(1, 2))
        return {"foxes": first, "owls": t - first}

    streams = {name: endless(sources[name], name, share) for name, share in shares.items()}
    for b, start in enumerate(range(0, total, 64)):
        listed = [name for name in shares for _ in range(counts(start)[name], counts(min(start + 64, total))[name])]
        for entry in permutation(f"veritok.mix.v1:7:2:block:{b}", len(listed)):
            yield list(islice(streams[listed[entry]], LENGTH))


@pytest.mark.parametrize("mix", [None, {"owls": 0.7, "foxes": 0.3}])
def test_the_reader_does_what_the_page_says(trainer, monkeypatch, mix):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", WINDOW)
    dataset = trainer.dataset
    rows, listed = (
        iter(trainer.stories.token_rows),
        token_shards(Store.open(trainer.store), dataset.manifest),
    )
    train = [list(islice(rows, shard.rows)) for shard in listed if shard.split == "train"]

    def shards(source):
        own = ([row["input_ids"] for row in shard if row["id"].startswith(source)] for shard in train)
        return [shard for shard in own if shard]

    tokens = list(stream(shards(""), "veritok.order.v1:7:2", WINDOW))
    total = len(tokens) // LENGTH
    epoch = [tokens[n * LENGTH :][:LENGTH] for n in range(total)]
    if mix:
        shares = {name: Fraction(str(mix[name])) for name in sorted(mix)}
        epoch = list(mixed({name: shards(name) for name in mix}, shares, total))
    assert [ids.tolist() for ids in dataset.sequences(LENGTH, seed=7, epoch=2, mix=mix)] == epoch

    rest = epoch[9 : total // 2] + epoch[total // 2 + 9 :]
    record = dataset.sequences(LENGTH, seed=7, epoch=2, mix=mix, rank=0, world_size=2).provenance(9)
    resumed = dataset.resume(record, rank=1, world_size=3)
    assert [ids.tolist() for ids in resumed] == rest[len(rest) // 3 :][: len(rest) // 3]
