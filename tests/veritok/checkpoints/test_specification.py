"""The reading order of docs/spec/checkpoints.md, written from that page alone in plain Python."""

import hashlib
import math
from fractions import Fraction
from itertools import count, groupby, islice
from pathlib import Path

import numpy as np
import pytest

from tests.veritok.reader.kit import PADDING, counting_dataset, log_normal, plain
from veritok._checkpoints.receipt import extended
from veritok._reader.packing import pack
from veritok._reader.sequences import hashed_form
from veritok.storage.manifests import token_shards
from veritok.storage.manifests.receipts import FIRST_HASH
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


def shuffled(rows, prefix, purpose):
    return [rows[n] for n in permutation(f"{prefix}:{purpose}", len(rows))] if prefix else rows


def windows(shards, prefix, divisor):
    """The rows of each, as they are listed. Without a seed there is no prefix."""
    n = len(shards)
    w = min(math.ceil(Fraction(sum(len(row) + 16 for shard in shards for row in shard)) / divisor), n)
    for k in range(w):
        own = [one for i, one in enumerate(shards) if permutation(f"{prefix}:shards:{i - i % w}", w)[i % w] == k]
        rows = [row for shard in (own if prefix else shards[k * n // w : (k + 1) * n // w]) for row in shard]
        yield shuffled(rows, prefix, f"documents:{k}")


def stream(shards, prefix, divisor):
    return (token for rows in windows(shards, prefix, divisor) for row in rows for token in row)


def endless(shards, name, share):
    for repeat in count():
        yield from stream(shards, f"veritok.mix.v1:7:2:{name}:{repeat}", share * WINDOW / 2)


def mixed(streams, shares, total, seed=7):
    """Of two sources."""
    one, other = shares

    def counts(t):
        first = math.floor(t * shares[one] + Fraction(1, 2))
        return {one: first, other: t - first}

    for b, start in enumerate(range(0, total, 64)):
        listed = [name for name in shares for _ in range(counts(start)[name], counts(min(start + 64, total))[name])]
        for entry in permutation(f"veritok.mix.v1:{seed}:2:block:{b}", len(listed)):
            yield list(islice(streams[listed[entry]], LENGTH))


def filled(rows, length):
    spare = sorted(map(len, rows))[len(rows) // 10]
    while rows:
        sequence = [rows.pop(0)]
        while fitting := [row for row in rows if len(row) <= length - sum(map(len, sequence))]:
            is_roomy = length - sum(map(len, sequence)) - len(rows[0]) >= spare
            sequence.append(rows[0] if is_roomy else max(fitting, key=len))
            rows.remove(sequence[-1])
        yield sequence


def packed(shards, first_prefix, prefix, divisor, too_long):
    """A token is its id, its mask, and whether a document starts with it."""
    for k, rows in enumerate(windows(shards, first_prefix, divisor)):
        left = [
            row[:LENGTH]
            for row in rows
            if len(row) <= LENGTH or (too_long == "truncate" and any(mask for _, mask, _ in row[1:LENGTH]))
        ]
        for sequence in shuffled(list(filled(left, LENGTH)), prefix, f"sequences:{k}"):
            tokens = [token for row in sequence for token in row]
            yield from tokens + [(PADDING, 0, not n) for n in range(LENGTH - len(tokens))]


def labelled(tokens):
    item = {"input_ids": [], "labels": [], "position_ids": []}
    for place, (id_, mask, is_first) in enumerate(tokens):
        position = 0 if is_first or not place else item["position_ids"][-1] + 1
        for key, value in zip(item, (id_, id_ if mask and position else -100, position), strict=True):
            item[key].append(value)
    return item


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
        epoch = list(mixed({name: endless(shards(name), name, shares[name]) for name in mix}, shares, total))
    assert [ids.tolist() for ids in dataset.sequences(LENGTH, seed=7, epoch=2, mix=mix)] == epoch

    rest = epoch[9 : total // 2] + epoch[total // 2 + 9 :]
    record = dataset.sequences(LENGTH, seed=7, epoch=2, mix=mix, rank=0, world_size=2).provenance(9)
    resumed = dataset.resume(record, rank=1, world_size=3)
    assert [ids.tolist() for ids in resumed] == rest[len(rest) // 3 :][: len(rest) // 3]


@pytest.mark.parametrize(("seed", "too_long"), [(7, "truncate"), (None, "skip")])
@pytest.mark.parametrize("mix", [None, {"chat": 3, "web": 1}])
def test_packing_does_what_the_page_says(stories, monkeypatch, mix, seed, too_long):
    monkeypatch.setattr("veritok._reader.order.WINDOW_TOKENS", WINDOW)
    sources = {"chat": log_normal(330, 16, 200), "web": log_normal(130, 70, 900), "chat2": log_normal(70, 9, 200)}
    dataset = counting_dataset(stories, 50, **sources)
    documents = list(dataset)

    def shards(source):
        for start in range(0, len(documents), 50):
            for is_own, run in groupby(documents[start : start + 50], lambda one: one.id.startswith(source)):
                if is_own:
                    yield [
                        [(int(id_), one.assistant_masks[n], not n) for n, id_ in enumerate(one.input_ids)]
                        for one in run
                    ]

    def tokens(source, prefixes, divisor):
        own = list(shards(source))
        for prefix in prefixes if seed else [None] * len(prefixes):
            is_text = source.startswith("web")
            yield from (
                stream(own, prefix, divisor)
                if is_text
                else packed(own, seed and prefixes[0], prefix, divisor, too_long)
            )

    if mix:
        shares, total = {name: Fraction(mix[name], 4) for name in mix}, 500
        prefixes = {name: [f"veritok.mix.v1:7:2:{name}:{repeat}" for repeat in range(5)] for name in mix}
        streams = {name: tokens(f"{name}:", prefixes[name], shares[name] * WINDOW / 2) for name in mix}
    else:
        once = {kind: list(tokens(kind, ["veritok.order.v1:7:2"], WINDOW)) for kind in ("chat", "web")}
        total = sum(len(own) // LENGTH for own in once.values())
        shares = {kind: Fraction(len(own) // LENGTH, total) for kind, own in once.items()}
        streams = {kind: iter(own) for kind, own in once.items()}
    options = {"seed": seed, "epoch": 2, "mix": mix, "tokens": mix and total * LENGTH, "too_long": too_long}
    assert plain(dataset.sequences(LENGTH, pack=True, **options)) == list(
        map(labelled, mixed(streams, shares, total, seed))
    )


def test_the_vectors_of_packing():
    page = (Path(__file__).parents[3] / "docs/spec/checkpoints.md").read_text(encoding="utf-8")
    state, numbers = hashlib.sha256(b"veritok.receipt.v1").digest(), [1, 2, 3, 2**32 - 100, 2, 3]
    state = hashlib.sha256(state + b"".join(number.to_bytes(4, "little") for number in numbers)).digest()
    item = {"input_ids": np.array([1, 2, 3]), "labels": np.array([-100, 2, 3])}
    assert extended(bytes.fromhex(FIRST_HASH), hashed_form(item)) == state
    assert f"`[-100, 2, 3]` | `{state.hex()}` |" in page

    sizes = [4, 3, 5, 2, 6, 9, 1, 3, 4, 7, 2]
    sequences = [[row[0] for row in one] for one in filled([[n] * size for n, size in enumerate(sizes)], 10)]
    places = pack(np.array(sizes), 10)
    assert [[row for row in np.argsort(places) if places[row] // 10 == n] for n in range(len(sequences))] == sequences
    spelt = ", then ".join(" ".join(map(str, one)) for one in sequences)
    assert f"{' '.join(map(str, sizes))} | {spelt} |" in page
