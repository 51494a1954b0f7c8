"""fastText in integers, against the library."""

import random

import pytest

from tests.fasttext_kit import library_scores, quality_model, text_like, train
from veritok._curation.filters import StoredFile, TextDocument
from veritok._curation.filters.fasttext import FastText

ODD_TEXTS = [
    "",
    " \n ",
    "a",
    "river\nclick\r\nfree\tstudy\vdeal\fthe\0energy",
    "river\u00a0click\u2003free\x1cstudy\x85deal",
    "river study </s> click buy casino",
    "</s> click",
    "river</s> </s>click buy </s>",
    "river __label__cc study __label__unknown energy x__label__cc",
    "<river> > < <> 😀 é研😀a 𝒳研究研究νερό",
    "研究無料νερό" * 300,
]
TEXTS = [*ODD_TEXTS, *(f"{text_like('hq', n, n % 7)} rivers {text_like('cc', n, n % 5)}" for n in range(60))]


def scorer(model, label):
    load = lambda parse, name: parse(StoredFile(name, None, None, lambda: model))  # noqa: E731
    score = FastText(use="fasttext", model="model.bin", label=label, min=0.5).scorer(load)
    return lambda texts: list(score([TextDocument("s:1", "", "", text) for text in texts]))


def many_labels(count):
    chance = random.Random(0)
    labels = [*range(count), *(int(count * chance.random() ** 3) for _ in range(600))]
    return [(f"l{n}", f"w{n} {text_like(('hq', 'cc')[n % 2], seed, 6)}") for seed, n in enumerate(labels)]


KINDS = {
    "words": {"wordNgrams": 1},
    "pairs": {},
    "characters": {"wordNgrams": 1, "minn": 2, "maxn": 4},
    "single characters and runs of four words": {"wordNgrams": 4, "minn": 1, "maxn": 3, "lr": 1.0},
    "hs": {"loss": "hs"},
    "ns": {"loss": "ns"},
    "ova": {"loss": "ova"},
    "quantized": {"bucket": 300, "quantize": {"dsub": 4}},
    "pruned, with norms": {"minn": 2, "maxn": 3, "quantize": {"cutoff": 300, "qnorm": True, "dsub": 3}},
}


@pytest.mark.parametrize("kind", KINDS)
def test_scores_are_the_library_s(kind):
    model = train(**KINDS[kind])
    expected = library_scores(model, "hq", TEXTS)
    assert max(expected) - min(expected) > 0.5
    assert scorer(model, "hq")(TEXTS) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("loss", ["hs", "softmax"])
def test_many_labels_with_a_quantized_output(loss):
    quantize = {"qout": True, "qnorm": True, "cutoff": 400}
    model = train(many_labels(260), loss=loss, dim=6, epoch=30, quantize=quantize)
    texts = [*TEXTS, *(f"w{n} the" for n in range(260))]
    for label in "l0", "l3", "l259":
        assert scorer(model, label)(texts) == pytest.approx(library_scores(model, label, texts), abs=5e-5)


def test_a_text_scores_alike_alone_and_among_others():
    score = scorer(quality_model(), "hq")
    assert [score([text])[0] for text in TEXTS] == score(TEXTS)
