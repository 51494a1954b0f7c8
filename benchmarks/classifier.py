"""Score web pages with fastText models, with veritok and with the library, and print the ratio of their CPU times.

    python benchmarks/classifier.py DOCUMENTS.jsonl.xz [MODEL ...] [--repeat 5]

Besides the given models, three are trained on the pages. One has word pairs, like DCLM's. Two have character n-grams,
like GlotLID, with its number of labels and with two. veritok starts each pass knowing no word. Loading is timed apart.
"""

import argparse
import json
import lzma
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fasttext

from veritok._curation.filters import StoredFile, TextDocument
from veritok._curation.filters.fasttext import FastText

CHARACTERS = {"dim": 256, "minn": 2, "maxn": 5, "bucket": 200_000, "epoch": 2}
TRAINED = {
    "word pairs, 2 labels": (2, {"dim": 100, "wordNgrams": 2, "bucket": 500_000}),
    "character n-grams, 2,102 labels": (2102, CHARACTERS),
    "character n-grams, 2 labels": (2, CHARACTERS),
}


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return function(), time.process_time() - started


def one_pass(model: Path, texts: list[str]) -> tuple[float, ...]:
    """The seconds that each side takes to load and to score, and the largest difference in a score."""
    library, their_load = timed(partial(fasttext.load_model, str(model)))
    label, documents = library.labels[0], [TextDocument("", "", "", text) for text in texts]
    _, theirs = timed(lambda: [library.predict(text.replace("\n", " ")) for text in texts])
    expected = [dict(zip(*library.predict(text.replace("\n", " "), k=-1), strict=True)).get(label, 0) for text in texts]

    each, file = (
        FastText(use="fasttext", model="-", label=label, min=0.5),
        StoredFile("-", None, None, model.read_bytes),
    )
    scorer, our_load = timed(partial(each.scorer, lambda parse, _: parse(file)))
    batches = [documents[start : start + each.batch_size] for start in range(0, len(texts), each.batch_size)]
    scores, ours = timed(lambda: [score for batch in batches for score in scorer(batch)])
    return their_load, our_load, theirs, ours, max(abs(a - b) for a, b in zip(scores, expected, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("documents", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--repeat", type=int, default=5)
    args = parser.parse_args()
    texts = [json.loads(line)["text"] for line in lzma.decompress(args.documents.read_bytes()).splitlines()]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6

    print(f"| {megabytes:.1f} MB | library, MB/s | veritok, MB/s | times as fast | largest difference | load, s |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        examples = Path(scratch, "examples.txt")
        lines = [line for text in texts for line in text.splitlines()]
        for name, (labels, settings) in TRAINED.items():
            labelled = (f"__label__{at * labels // len(lines)} {line}\n" for at, line in enumerate(lines))
            examples.write_text("".join(labelled), encoding="utf-8")
            trained = fasttext.train_supervised(str(examples), lr=1.0, thread=1, verbose=0, **settings)
            trained.save_model(f"{scratch}/{name}")
        for model in *args.models, *(Path(scratch, name) for name in TRAINED):
            passes = [one_pass(model, texts) for _ in range(args.repeat)]
            their_load, our_load, theirs, ours, difference = map(statistics.median, zip(*passes, strict=True))
            speeds = f"{megabytes / theirs:.1f} | {megabytes / ours:.1f} | {theirs / ours:.2f}"
            print(f"| {model.name} | {speeds} | {difference:.0e} | {our_load:.2f} against {their_load:.2f} |")


if __name__ == "__main__":
    main()
