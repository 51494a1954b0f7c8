"""What is worked out for many texts at once, in arrays, is held to plain Python on one text at a time."""

import random
from collections import Counter
from itertools import chain

import numpy as np
import pytest

from veritok._curation import minhash, words
from veritok._curation.filters import Drop, TextDocument, filter_class, splitting
from veritok._curation.filters.gopher_repetition import GopherRepetition

PARTS = [
    *"aAsté1 9.. \n-'’@/,:=(\"…™😀川\0\xa0\t",
    *("the", "Mr", "Mrs", "vs", "Inc", "re", "www.", "http://", "U.S", "12", "--", "word", " and "),
]
MASK = 2**64 - 1


def some_texts(seed, parts, longest, joint=""):
    chance = random.Random(seed)
    return [joint.join(chance.choices(parts, k=chance.randrange(longest))) for _ in range(chance.randrange(1, 60))]


@pytest.mark.parametrize("seed", range(40))
def test_the_arrays_find_the_words_that_the_pattern_does(seed):
    texts = some_texts(seed, PARTS, 200)
    expected, found = [splitting.WORD.findall(text) for text in texts], splitting.split(texts)
    assert [own.vocabulary.lengths[own.numbers].tolist() for own in found] == [[*map(len, own)] for own in expected]
    pairs = set(zip(np.concatenate([own.numbers for own in found]).tolist(), chain(*expected), strict=True))
    assert len(pairs) == len(dict(pairs)) == len({word for _, word in pairs})
    assert [len(own.among(("the", "."))) for own in found] == [own.count("the") + own.count(".") for own in expected]


def test_texts_without_words_have_none():
    assert [(own.numbers.size, own.vocabulary.kinds.size) for own in splitting.split(["", " \n"])] == [(0, 0)] * 2


def broken_run_rule(rules, text):
    own = text.split()
    for length in range(2, min(10, len(own)) + 1):
        runs = [tuple(own[start : start + length]) for start in range(len(own) - length + 1)]
        if length <= 4:
            [(commonest, count)] = Counter(runs).most_common(1)
            rule, characters = f"max_top_{length}_gram", count * len(" ".join(commonest))
        else:
            rule, characters, seen, start = f"max_repeated_{length}_grams", 0, set(), 0
            while start < len(runs):
                is_copy = runs[start] in seen
                seen.add(runs[start])
                characters += len("".join(runs[start])) * is_copy
                start += length if is_copy else 1
        if characters / len(text) > getattr(rules, rule):
            return Drop(rule)
    return text


def test_repeated_runs_are_counted_in_each_text_alone():
    rules_seen = set()
    for seed in range(60):
        chance = random.Random(seed)
        limits = {key: chance.choice([0.1, 0.3, 9.0, 9.0, 9.0, 9.0]) for key in GopherRepetition.tuned if "gram" in key}
        rules = GopherRepetition(use="gopher_repetition", **limits)
        texts = [f"{text} end" for text in some_texts(seed, ["a", "bb", "c c dddd a", "e f g h i j k"], 30, " ")]
        verdicts = rules.start(None)([TextDocument("", "", "", text) for text in texts])
        assert verdicts == [broken_run_rule(rules, text) for text in texts]
        rules_seen |= {verdict.rule if isinstance(verdict, Drop) else "kept" for verdict in verdicts}
    assert rules_seen == {*limits, "kept"}


def test_the_rule_sets_split_a_text_once_unless_it_is_edited(monkeypatch):
    split, seen = splitting.split, []
    monkeypatch.setattr(splitting, "split", lambda texts: seen.extend(texts) or split(texts))
    document = TextDocument("", "", "", "One text.")
    for text in document.text, "Another.":
        document.text = text
        for name in "gopher_repetition", "gopher_quality", "fineweb":
            filter_class(name)(use=name).judge(document)
    assert seen == ["One text.", "Another."]
    assert list(document) == ["id", "title", "url", "text", "metadata"]


def mixed(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def plain_hash(word):
    return mixed(sum(mixed(place << 32 | ord(letter)) for place, letter in enumerate(word)) & MASK)


@pytest.mark.parametrize("seed", range(10))
def test_a_words_hash_is_that_of_its_folded_letters_after_its_sign(seed):
    spellings = {
        "Maße ": "masse",
        "a\xad\xadt, ": "at",
        "川": "川",
        "\xadﬁ1 ": "fi1",
        "$ 5 ": "$5",
        "+% a ": "+ %a",
    }
    chance = random.Random(seed)
    texts = [chance.choices(list(spellings), k=chance.randrange(9)) for _ in range(20)]
    expected = [plain_hash(word) for text in texts for part in text for word in spellings[part].split()]
    assert words.words_of(["".join(text) for text in texts], with_signs=True).hashes.tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_signature_has_a_byte_of_each_minimum_wherever_a_batch_ends(seed, monkeypatch):
    monkeypatch.setattr(minhash, "_BATCH", 7)
    texts = some_texts(seed, "abcdefg", 20, " ")

    def signature(text):
        own = words.word_hashes(text)
        runs = [mixed(run) for run in words.run_hashes(own, min(len(own), 5)).tolist()]
        return bytes(mixed(min(run * int(factor) & MASK for run in runs)) % 256 for factor in minhash._FACTORS.flat)

    assert minhash.signatures(words.words_of(texts)) == [signature(text) if text else None for text in texts]
