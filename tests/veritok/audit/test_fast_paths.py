"""A fault in anything that only makes a build quicker must not pass an audit, which runs here with the same fault."""

import bz2
import random

import fastokens
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import veritok
from tests import builds, support
from veritok._audit.report import AuditError
from veritok._tokenizer import chunks
from veritok._tokenizer.trainers import merges, words

RARE = "quixotic"


@pytest.fixture
def build(tmp_path):
    """Builds some documents, of which the last ends in a rare word, far from any sample that a build checks."""
    rng = random.Random(1)
    texts = [f"{support.prose(n, 200)} {rng.randrange(9999)} (tide)" for n in range(9)]
    texts[-1] += f" {RARE}"
    file = support.write(tmp_path / "a.jsonl.bz2", bz2.compress(support.jsonl({"text": text} for text in texts)))
    return lambda store="store", **keys: builds.build(
        builds.recipe(file, tokenizer={"vocab_size": 600, **keys}), tmp_path / store
    )


def failing_step(built, **how):
    with pytest.raises(AuditError) as caught:
        veritok.audit(built.dataset, built.store, workers=1, **how)
    return caught.value.report.mismatch.step


def plant(monkeypatch, owner, name, fault):
    """`fault` is given the true result and the arguments, and returns the false one."""
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: fault(real(*arguments), *arguments))


def cut_before_e(cuts, text):
    return cuts | (text[1:] == ord("e"))


@pytest.mark.parametrize("how", [{"all": True}, {"sample": 999}])
def test_a_fault_of_fastokens_in_one_word_fails_both_audits(build, monkeypatch, how):
    real = fastokens.Tokenizer

    class Faulty:
        def __init__(self, model):
            self.inner = real.from_json_str(model)
            self.token_to_id = self.inner.token_to_id

        def encode_batch_flat(self, texts, **options):
            return self.inner.encode_batch_flat([text.replace(RARE, RARE.upper()) for text in texts], **options)

    monkeypatch.setattr(fastokens, "Tokenizer", type("Tokenizer", (), {"from_json_str": Faulty}))
    assert failing_step(build(), **how) == "tokenize"


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (words, "_cuts", cut_before_e),
        (words, "_shapes", lambda shapes, text: np.where(text == ord("("), np.uint8(ord("a")), shapes)),
        (words, "_tally", lambda tally, texts: tally[20:]),
        (words, "_summed", lambda counted, *_: counted._replace(counts=counted.counts + 1)),
        (merges._Text, "_places_of", lambda places, *_: places[1:] if len(places) > 1 else places),
    ],
    ids=["cuts", "shapes", "tally", "sums", "merges"],
)
def test_a_fault_in_the_fast_trainer_fails_a_full_audit(build, monkeypatch, owner, name, fault):
    plant(monkeypatch, owner, name, fault)
    assert failing_step(build(), all=True) == "train"


@pytest.mark.parametrize("kernel", ["value_counts", "dictionary_encode"])
def test_so_does_a_fault_in_arrows_counting(build, monkeypatch, kernel):
    real = pc.call_function

    def faulty(name, arguments, *rest, **options):
        if name == kernel and arguments[0].type == pa.large_string():
            arguments = [pc.replace_substring(arguments[0], "tide", "edit")]
        return real(name, arguments, *rest, **options)

    monkeypatch.setattr(pc, "call_function", faulty)
    assert failing_step(build(), all=True) == "train"


def test_a_wrong_cut_fails_a_full_audit_even_if_the_audit_would_make_it_too(build, monkeypatch):
    plant(monkeypatch, words, "_cuts", cut_before_e)
    monkeypatch.setattr(chunks, "_CANDIDATES", [(chr(point), "e") for point in range(0x80)] + chunks._CANDIDATES)
    assert failing_step(build(), all=True) == "train"


@pytest.mark.parametrize("pre_tokenizer", ["gpt2", [r"\w+"]], ids=["fastokens", "the reference"])
def test_a_build_shares_no_cut_with_an_audit(build, monkeypatch, pre_tokenizer):
    monkeypatch.setattr(chunks.Chunker, "cut", None)
    assert build(pre_tokenizer=pre_tokenizer).dataset


def test_a_fault_of_mibz2_reaches_neither_a_build_nor_its_audit(build, monkeypatch):
    honest, calls = build("honest"), []

    def faulty(stream, threads):
        calls.append(stream)
        return bz2.decompress(stream).replace(RARE.encode(), RARE.upper().encode())

    monkeypatch.setattr("mibz2.decompress", faulty)
    assert build().dataset == honest.dataset
    assert veritok.audit(honest.dataset, honest.store, all=True, workers=1).ok
    assert calls
