"""A build's training and an audit's must each give exactly what `tokenizers` gives when it is fed the lines."""

import json
import lzma
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.pre_tokenizers import ByteLevel
from tokenizers.trainers import BpeTrainer

from tests.tokenizer_kit import HARD_TEXTS, PIECES, corpus, splitter
from veritok._tokenizer import train
from veritok._tokenizer.chunks import spelt_out
from veritok._tokenizer.pretokenizers import PATTERNS, byte_level_alphabet
from veritok._tokenizer.trainers import words
from veritok._tokenizer.trainers.base import training_lines, with_short_runs
from veritok._tokenizer.trainers.merges import learn_merges
from veritok.configs.editions import NEWEST
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import UnreachableError


def assert_counts_are_the_librarys(preset, texts):
    library, lines = splitter(preset), list(training_lines(texts))
    expected = Counter(word for line in lines for word, _ in library.pre_tokenize_str(line))
    text, offsets, counts = words.count_words((with_short_runs(text, NEWEST) for text in texts), library)
    spelt = "".join(map(byte_level_alphabet().__getitem__, text))
    assert {
        spelt[start:stop]: count for (start, stop), count in zip(pairwise(offsets), counts, strict=True)
    } == expected
    with_pairs = {word: count for word, count in expected.items() if len(word) > 1}
    assert Counter("".join(spelt_out(lines, library, 1)).split()) == with_pairs


def assert_trains_as_the_library(texts, threads=1, **options):
    chosen = TrainSettings(**options)
    trainer = BpeTrainer(
        vocab_size=chosen.vocab_size,
        min_frequency=chosen.min_frequency,
        special_tokens=[*chosen.special_tokens, *chosen.added_tokens],
        initial_alphabet=ByteLevel.alphabet(),
        show_progress=False,
    )
    library = Tokenizer(BPE())
    library.pre_tokenizer = splitter(chosen.pre_tokenizer)
    library.train_from_iterator(training_lines(texts), trainer)
    built, audited = (train(lambda: texts, chosen, threads=threads, reference=each) for each in (False, True))
    assert built == audited
    assert built.engine.document["model"] == json.loads(library.to_str())["model"]


@pytest.mark.parametrize("preset", PATTERNS)
def test_words_are_counted_as_the_pre_tokenizer_splits_whole_lines(preset):
    assert_counts_are_the_librarys(preset, ["".join(random.Random(1).choices(PIECES, k=100_000))])


@pytest.mark.parametrize("preset", PATTERNS)
def test_no_cut_changes_the_words_around_any_blank_or_ascii_character(preset):
    blanks = [chr(point) for point in range(0x80, 0x10000) if chr(point).isspace()] + ["\u180e", "\u200b", "\ufeff"]
    probe = "a{0} b 1{0}  2 !{0} {0}a{0}a 1{0}1 's{0}s {0}{0} x'{0} x'{0}e x'{0}l x'l{0} x'r{0}x "
    assert_counts_are_the_librarys(preset, [probe.format(c) for c in (*map(chr, range(0x80)), *blanks)])


@pytest.mark.parametrize("batch", [1, 100])
def test_counts_add_up_over_batches(monkeypatch, batch):
    monkeypatch.setattr(words, "_BATCH_CHARS", batch)
    monkeypatch.setattr("veritok._tokenizer.chunks._BATCH_CHARS", batch)
    assert_counts_are_the_librarys("gpt2", corpus())


def test_merging_in_parts_gives_the_same_tokenizer(monkeypatch):
    monkeypatch.setattr("veritok._tokenizer.trainers.merges._MANY_PLACES", 8)
    assert_trains_as_the_library([*corpus(), "".join(random.Random(2).choices("のはにを語本", k=3000))], vocab_size=600)


@settings(max_examples=100)
@given(
    counts=st.sampled_from(["ab", "abc", "abcdefé "]).flatmap(
        lambda letters: st.dictionaries(st.text(letters, min_size=1, max_size=24), st.integers(1, 4), min_size=1)
    ),
    added_tokens=st.lists(st.text("abc", min_size=1, max_size=3), unique=True, max_size=4),
    vocab_size=st.integers(265, 340),
    min_frequency=st.integers(1, 3),
)
@example(counts={"abc": 2, "ab": 1, "ad": 2}, added_tokens=["ab"], vocab_size=300, min_frequency=1)
def test_merges_are_the_librarys_among_ties_runs_and_reserved_tokens(counts, **options):
    assert_trains_as_the_library(["x", *Counter(counts).elements()], **options)


@pytest.mark.parametrize("preset", [*PATTERNS, (r"^.|.$", r"\s+\p{L}+")])
def test_hard_texts_train_as_in_the_library(preset):
    texts = [*corpus(), *HARD_TEXTS, *["a\r\nb \x0b c\u2028d  \n\n\n  e ", "", "\n", "space \n \n"] * 9]
    assert_trains_as_the_library(texts, vocab_size=2000, min_frequency=1, pre_tokenizer=preset)


@pytest.mark.parametrize("text", ["a", "\0", "\x85", "😀", "a" * 16_385 + " " * 999 + "ab" * 999], ids=lambda t: t[:2])
def test_lone_characters_and_long_runs_train_as_in_the_library(text):
    assert_trains_as_the_library(["", text], vocab_size=1000, min_frequency=1)


def test_counts_as_high_as_the_largest_sample_allows_stay_exact():
    text, counts = np.frombuffer(b"ab" + b"aaa" + b"cd" + b"bc", np.uint8), np.array([2**30 - 1, 2**30, 2**30, 1])
    vocab = {letter: id_ for id_, letter in enumerate(byte_level_alphabet())}
    merges = learn_merges(words.Counted(text, np.array([0, 2, 5, 7, 9]), counts), vocab, 300, min_frequency=2**30 - 1)
    assert merges == [["a", "a"], ["c", "d"], ["aa", "a"], ["a", "b"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dump", "preset"), [("enwiki-2022", "llama3"), ("elwiki-2023", "gpt2"), ("jawiki-2023", "deepseek")]
)
def test_real_text_trains_as_in_the_library(real_data, dump, preset):
    with lzma.open(real_data / "reference" / f"{dump}-excerpt.jsonl.xz") as file:
        texts = [" ".join(json.loads(line)["sentences"]) for line in file.readlines(2**20)]
    assert_trains_as_the_library(texts, vocab_size=8000, pre_tokenizer=preset)


def test_a_sample_that_cant_fit_the_container_is_refused_before_merging(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("100000\n")
    monkeypatch.setattr("veritok._util.memory._CONTAINER_LIMITS", [tmp_path / "memory.max"])
    settings = TrainSettings(vocab_size=300)
    assert train(lambda: ["tide " * 5000], settings).vocabulary.id_of("\u0120tide")
    with pytest.raises(UnreachableError, match=r"100\.0 kB is the most.*sample_bytes"):
        train(lambda: [f"{'tide' * 250}{letter}" for letter in "abcdefgh"], settings)


def test_words_counted_side_by_side_give_the_same_tokenizer(monkeypatch):
    monkeypatch.setattr(words, "_BATCH_CHARS", 50)
    monkeypatch.setattr("veritok._tokenizer.chunks._BATCH_CHARS", 50)
    assert_trains_as_the_library([f"tide {n} turns {n * n:x}" for n in range(300)], threads=3, vocab_size=400)
