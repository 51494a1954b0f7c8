"""fastText in integers, against the library."""

import hashlib
import json
import lzma
import os
import random
import struct
import tracemalloc
from pathlib import Path

import pytest

from tests.fasttext_kit import library_scores, quality_model, text_like, train
from veritok._curation.fasttext import features, reading, words
from veritok._curation.filters import StoredFile, TextDocument
from veritok._curation.filters.fasttext import FastText
from veritok.errors import InputError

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


@pytest.mark.parametrize("kind", ["pairs", "single characters and runs of four words"])
def test_no_score_depends_on_how_the_work_is_cut_up(monkeypatch, kind):
    model = train(**KINDS[kind])
    expected = scorer(model, "hq")(TEXTS)
    small = {"_ROUND_BYTES": 9, "_CACHED_WORDS": 5, "_WEIGHTS_AT_ONCE": 70}
    for name, value in small.items():
        monkeypatch.setattr(features, name, value)
    for name, value in {"_WINDOW_BYTES": 31, "_FEW_WORDS": 1, "_LONG_WORD": 8}.items():
        monkeypatch.setattr(words, name, value)
    monkeypatch.setattr(reading, "_STIR", 0)  # every word is then in one slot
    assert scorer(model, "hq")(TEXTS) == expected


def handmade(loss=3, dim=3, words=(b"</s>", b"river", b"click"), counts=(5, 3, 2), weight=None, **header):
    """A model that owes nothing to the library's floats. Its weights are multiples of 1/1024 below 4."""
    values = {"version": 12, "word_ngrams": 2, "kind": 3, "buckets": 50, "shortest": 2, "longest": 3} | header
    version, word_ngrams, kind, buckets, shortest, longest = values.values()
    data = struct.pack("<3i16x6i12x", 793712314, version, dim, word_ngrams, loss, kind, buckets, shortest, longest)
    data += struct.pack("<3i8xq", len(words) + len(counts), len(words), len(counts), -1)
    data += b"".join(word + struct.pack("<xqb", 1, 0) for word in words)
    data += b"".join(b"__label__%d" % n + struct.pack("<xqb", count, 1) for n, count in enumerate(counts))
    for rows in len(words) + 50, len(counts):
        weights = [(n * 2654435761 % 8191 - 4095) / 1024 if weight is None else weight for n in range(rows * 3)]
        data += struct.pack(f"<xqq{rows * 3}f", rows, 3, *weights)
    return data


@pytest.mark.parametrize(
    ("loss", "digest"), [(1, "81f098730470d729"), (3, "fde2605005ae5cf8"), (4, "8fe6dd39932bee33")]
)
def test_scores_are_these_very_numbers_on_every_machine(loss, digest):
    scores = scorer(handmade(loss), "2")(ODD_TEXTS)
    assert scores == pytest.approx(library_scores(handmade(loss), "2", ODD_TEXTS), abs=2e-5)
    assert hashlib.sha256(json.dumps(scores).encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    "keys", [{"version": 11}, {"words": [b"river"], "longest": 0}, {"counts": [1]}, {"counts": [1], "loss": 1}]
)
def test_unusual_models(keys):
    expected = library_scores(handmade(**keys), "0", ODD_TEXTS)
    assert scorer(handmade(**keys), "__label__0")(ODD_TEXTS) == pytest.approx(expected, abs=2e-5)


def test_words_that_nearly_match_are_told_apart(monkeypatch):
    monkeypatch.setattr(reading, "_STIR", 0)
    known = [b"a" * size for size in (1, 7, 8, 9, 16, 17, 48, 49, 100, 40_000)]
    texts = [f"{text.decode()} a" for word in known for text in (word, word[:-1] + b"b", word + b"a")]
    texts.append(" ".join(f"{'a' * 33_000}{'é' * (n % 5)}{n}" for n in range(50)))
    model = handmade(words=[b"</s>", *known], longest=0)
    assert scorer(model, "0")(texts) == pytest.approx(library_scores(model, "0", texts), abs=2e-5)


def test_one_huge_weight_leaves_the_others_precise_enough():
    model = train(dim=100, lr=1.0, epoch=25)
    last_input_weight = len(model) - 2 * 100 * 4 - struct.calcsize("<xqqf")
    model = model[:last_input_weight] + struct.pack("<f", 4095) + model[last_input_weight + 4 :]
    assert reading.read_model(model).input.scale == reading.BITS - 12
    assert scorer(model, "hq")(TEXTS) == pytest.approx(library_scores(model, "hq", TEXTS), abs=1e-3)


def test_the_largest_weights_overflow_nothing():
    assert scorer(handmade(weight=4095.9), "0")(["river " * 50_000]) == pytest.approx([1 / 3], abs=2e-5)
    assert scorer(handmade(loss=4, weight=-4095.9), "0")(["river"]) == [1]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (b"", "an empty file"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\x1f\x8b\x08", "unpack it"),
        (b"2000000 300\nthe 0.1", "word vectors"),
        (handmade(kind=2), "word vectors, and has no labels"),
        (handmade(version=13), "version 13"),
        (handmade(loss=9), "no known kind"),
        (handmade(dim=-3), "sizes don't add up"),
        (handmade(dim=2**31 - 1), "its dimension is 2,147,483,647, which is over the limit"),
        (handmade(buckets=0), "no bucket"),
        (handmade(buckets=2**31 - 1), "doesn't have the size"),
        (handmade(longest=10**9), "over the limit of 32"),
        (handmade(shortest=-1), "negative"),
        (handmade(words=[b"a"] * 100), "many of its words are the same"),
        (handmade(counts=[10**15, 1], loss=1), "count is out of range"),
        (handmade(weight=float("nan")), "infinite or not a number"),
        (handmade(weight=float("-inf")), "infinite or not a number"),
        (handmade(weight=4096), "a weight of 4,096 or more"),
        (handmade() + b"\0", "goes on after"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_is_refused_with_its_cause(model, message):
    with pytest.raises(ValueError, match=message):
        reading.read_model(model)


@pytest.mark.parametrize("kind", ["hs", "pruned, with norms"])
def test_any_damage_is_refused_or_still_gives_probabilities(kind):
    model, chance, outcomes = train(**KINDS[kind]), random.Random(0), set()
    for trial in range(300):
        at = chance.randrange(chance.choice([100, 4000, len(model)]))
        value = struct.pack("<i", chance.choice([-1, 0, 1, 7, 2**31 - 1, -(2**31), 2**20]))
        try:
            score = scorer(model[:at] + value + model[at + 4 :] if trial % 10 else model[:at], "hq")
        except (ValueError, InputError) as error:
            assert str(error).startswith(("it", "the model is", "model.bin has no label"))  # noqa: PT017
            outcomes.add("refused")
        else:
            assert trial % 10
            assert all(0 <= each <= 1 for each in score(ODD_TEXTS[:-1]))
            outcomes.add("scored")
    assert outcomes == {"refused", "scored"}


@pytest.mark.parametrize("separator", ["", " "])
@pytest.mark.slow
def test_a_huge_word_or_text_takes_little_memory(separator, monkeypatch):
    monkeypatch.setattr(features, "_CACHED_WORDS", 1000)
    score, text = (
        scorer(handmade(word_ngrams=1), "0"),
        separator.join(map(str, range(10**9, 10**9 + (300_000 if separator else 30_000)))),
    )
    tracemalloc.start()
    try:
        score([text])
        assert tracemalloc.get_traced_memory()[1] < 5 * len(text) + 8 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("keys", "languages"),
    [
        ({"label": "el", "min": 0.65}, ()),
        ({"label": "__label__ell_Grek", "min": 0.3}, ("ell_Grek",)),
        ({"label": "ell_Grek", "max": 0.1}, ()),
        ({"label": "ell_Grek", "min": 0.0, "save_as": "greek"}, ()),
        *(({"label": label, "min": 0.5}, ()) for label in ("hq", "cc", "pos", "bad", "no", "cs", "hr", "it")),
    ],
)
def test_only_a_code_with_its_script_is_taken_for_a_language(keys, languages):
    assert FastText(use="fasttext", model="m", **keys).kept_languages == languages


def test_lid_176_on_real_pages(real_data):
    if not (path := Path(os.environ.get("VERITOK_TEST_LID", "-"))).is_file():
        pytest.skip("VERITOK_TEST_LID does not name fastText's lid.176.ftz")
    lines = lzma.decompress((real_data / "web/documents.jsonl.xz").read_bytes()).splitlines()
    model, texts = path.read_bytes(), [json.loads(line)["text"] for line in lines]
    assert scorer(model, "en")(texts) == pytest.approx(library_scores(model, "en", texts), abs=1e-4)
