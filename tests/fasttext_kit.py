"""Small fastText models, trained by the library itself, and the scores that it gives."""

import random
import tempfile
from functools import cache
from pathlib import Path

import fasttext

WORDS = {
    "hq": "the river theory of energy was measured in a study and history shows café science naïve 研究 νερό".split(),  # noqa: SIM905
    "cc": "the click buy now of cheap deal was free in a casino and winner login cookies subscribe 無料 δώρο".split(),  # noqa: SIM905
}


def text_like(label, seed, words=40):
    """A text that the default model gives to `label`, which is "hq" or "cc"."""
    return " ".join(random.Random(f"{label}{seed}").choices(WORDS[label], k=words))


def train(examples=None, quantize=None, **settings):
    """The bytes of a model of (label, text) pairs. By default it is like DCLM's: "hq" or "cc", with word pairs."""
    examples = examples or [(label, text_like(label, seed, 12)) for seed in range(100) for label in WORDS]
    defaults = {"dim": 10, "wordNgrams": 2, "bucket": 2000, "epoch": 10, "lr": 0.5, "thread": 1, "verbose": 0}
    with tempfile.TemporaryDirectory() as folder:
        lines, saved = Path(folder, "examples.txt"), Path(folder, "model")
        lines.write_text("".join(f"__label__{label} {one_line(text)}\n" for label, text in examples), encoding="utf-8")
        model = fasttext.train_supervised(str(lines), **{**defaults, **settings})
        if quantize is not None:
            model.quantize(**quantize)
        model.save_model(str(saved))
        return saved.read_bytes()


@cache
def quality_model():
    """The default model, trained once."""
    return train()


def one_line(text):
    return text.replace("\n", " ")


def library_scores(model, label, texts):
    """What the library gives, for a model's bytes."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(model)
        loaded = fasttext.load_model(file.name)
    found = (dict(zip(*loaded.predict(one_line(text), k=-1), strict=True)) for text in texts)
    return [float(scores.get(f"__label__{label}", 0)) for scores in found]
