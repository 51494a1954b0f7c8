"""How many tokens a second the reader delivers from a local store, with every shard checked.

    python benchmarks/reader.py                     # builds made-up text and conversations in a temporary store first
    python benchmarks/reader.py REF --store STORE   # a dataset of your own

Rates are by the CPU time of all threads, so they hold on a busy machine, and prefetching doesn't flatter them. The
ratio is to pyarrow decoding the same files with no check, shuffle or packing. The rates include planning.
Exits 1 if shuffled plain text comes at less than 30 million tokens a second, with a receipt or without.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import veritok
from veritok.storage.manifests import token_shards
from veritok.storage.store import Store, object_key

TARGET = 30e6
REPEATS = 3
LENGTH = 2048
SHUFFLED, WITH_RECEIPT = "sequences(2048, seed=0)", "  in batches of 8, with a receipt"
TEMPLATE = "{% for turn in messages %}<|{{ turn.role }}|>{{ turn.content }}<|end|>{% endfor %}"


def build_made_up(folder: Path, megabytes: int) -> list[str]:
    """Words with Zipf's frequencies: in documents whose lengths vary as articles' do, and then in conversations."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = np.array(["".join(random.choice(letters, size)) for size in random.integers(2, 10, 50_000)])

    def text(mean: float, sigma: float) -> str:
        return " ".join(words[(len(words) ** random.random(int(random.lognormal(mean, sigma)) + 10)).astype(int)])

    def article() -> dict[str, object]:
        return {"text": text(5.5, 1.2)}

    def conversation() -> dict[str, object]:
        return {"messages": [{"role": role, "content": text(4.3, 0.8)} for role in ("user", "assistant")]}

    def source(name: str, share: float, record: Callable[[], object]) -> dict[str, object]:
        with (folder / f"{name}.jsonl").open("w") as file:
            while file.tell() < share * megabytes * 10**6:
                print(json.dumps(record()), file=file)
        return {"name": name, "files": [file.name]}

    tokenizer = {"sample_bytes": "8MiB"}
    plain = {
        "name": "text",
        "source": [source("large", 0.9, article), source("small", 0.1, article)],
        "tokenizer": tokenizer,
    }
    chat = {
        "name": "chat",
        "source": source("chat", 0.5, conversation),
        "tokenizer": tokenizer | {"chat_template": TEMPLATE},
    }
    return [veritok.build(recipe, folder / "store").dataset for recipe in (plain, chat)]


def rate(work: Callable[[], int]) -> float:
    """The best of a few runs, in tokens a CPU second."""
    rates = []
    for _ in range(REPEATS):
        started = time.process_time()
        tokens = work()
        rates.append(tokens / (time.process_time() - started))
    return max(rates)


def measure(ref: str, store: Store) -> bool:
    """Print the rates, and say whether they reach the target."""
    dataset = veritok.open_dataset(ref, store)
    paths = [Path(store.backend.url, object_key(shard.data)) for shard in token_shards(store, dataset.manifest)]
    columns = ["input_ids"] + ["assistant_masks"] * dataset.manifest.has_masks
    print(dataset)

    def decode_only() -> int:
        tables = (pq.read_table(path, columns=columns, use_threads=False) for path in paths)
        return sum(len(chunk.values) for table in tables for chunk in table["input_ids"].chunks)

    def sequences(length: int, **options: object) -> Callable[[], int]:
        return lambda: sum(length for _ in veritok.open_dataset(ref, store).sequences(length, **options))

    def with_receipt(**options: object) -> int:
        read = veritok.open_dataset(ref, store).sequences(LENGTH, seed=0, **options)
        receipt = veritok.Receipt(read)
        for first in range(0, len(read) - 7, 8):
            items = [read[first + n] for n in range(8)]
            receipt.add(
                {key: np.stack([one[key] for one in items]) for key in items[0]} if options else np.stack(items)
            )
        return receipt.record()["position"] * LENGTH

    own, packed = veritok.show(ref, store).tokens_by_source, {"pack": True, "too_long": "skip"}
    of_conversations = {
        "sequences(2048, seed=0, pack=True)": sequences(LENGTH, seed=0, **packed),
        "  packed, in batches of 8, with a receipt": lambda: with_receipt(**packed),
    }
    of_text = {
        SHUFFLED: sequences(LENGTH, seed=0),
        "  with a mix in the sources' own shares": sequences(LENGTH, seed=0, mix=own),
        "  with a mix in equal shares": sequences(LENGTH, seed=0, mix=dict.fromkeys(own, 1)),
        WITH_RECEIPT: with_receipt,
        "sequences(2048)": sequences(LENGTH),
        "sequences(2048, seed=0, boundaries=True)": sequences(LENGTH, seed=0, boundaries=True),
        "sequences(256, seed=0)": sequences(256, seed=0),
        "documents()": lambda: sum(len(document.input_ids) for document in dataset.documents()),
    }
    cases = of_conversations if dataset.manifest.has_masks else of_text
    floor, rates = rate(decode_only), {name: rate(work) for name, work in cases.items()}
    for name, value in {"pyarrow alone": floor, **rates}.items():
        print(f"{name:<42} {value / 1e6:7.1f} M tokens/s  {value / floor:5.2f}x")
    return all(rates[name] >= TARGET for name in rates.keys() & {SHUFFLED, WITH_RECEIPT})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ref", nargs="?")
    parser.add_argument("--store", help="a local folder")
    parser.add_argument("--megabytes", type=int, default=100, help="of made-up text")
    arguments = parser.parse_args()
    if arguments.ref:
        return int(not measure(arguments.ref, Store.open(arguments.store)))
    with tempfile.TemporaryDirectory() as folder:
        digests = build_made_up(Path(folder), arguments.megabytes)
        reached = [measure(digest, Store.open(Path(folder, "store"))) for digest in digests]
        return int(not all(reached))


if __name__ == "__main__":
    sys.exit(main())
