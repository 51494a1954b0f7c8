"""An audit's encoder must give exactly the ids that `tokenizers` gives for whole documents."""

import random
from collections import Counter
from functools import cache
from itertools import pairwise, product

import pytest

from tests.tokenizer_kit import HARD_TEXTS, PIECES, added, corpus, from_document, reference, rows, splitter, trained
from veritok._tokenizer import DocumentEncoder, TokenizerBundle, chunks
from veritok._tokenizer.canonical import serialize
from veritok._tokenizer.chunks import ChunkEncoder, Chunker
from veritok._tokenizer.pretokenizers import PATTERNS, byte_level, byte_level_alphabet, pre_tokenizer

DIGITS = {"type": "Digits", "individual_digits": True}
PREFIX = {"add_prefix_space": True}


def noise(seed, pieces=PIECES):
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randrange(60))) for _ in range(300)]


def splits(preset):
    return pre_tokenizer(PATTERNS[preset])["pretokenizers"][:-1]


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


@cache
def joining():
    """A model that merges any two bytes of the pieces, in a random order, so that a wrong cut shows in the ids."""
    alphabet = byte_level_alphabet()
    merges = list(product([alphabet[byte] for byte in sorted(set("".join(PIECES).encode()))], repeat=2))
    random.Random(1).shuffle(merges)
    vocab = {token: id_ for id_, token in enumerate([*alphabet, *map("".join, merges)])}
    return {"model": {"type": "BPE", "vocab": vocab, "merges": merges}}


def assert_encodes_as_the_library(folder, changes, texts, *, by_chunks=True):
    bundle = from_document(folder, joining() | changes)
    encoder = DocumentEncoder(bundle, reference=True)
    assert isinstance(encoder._shortcut, ChunkEncoder) == by_chunks
    texts = [*texts, "a " * (sum(map(len, texts)) // 8)]  # or they might have too few spaces for chunks
    assert rows(encoder, texts) == list(map(reference(bundle.engine.document), texts))


@pytest.mark.parametrize("normalizer", [None, {"type": "NFC"}])
@pytest.mark.parametrize(
    "stage",
    [
        *map(pre_tokenizer, PATTERNS),
        byte_level() | PREFIX,
        sequence(DIGITS, byte_level()),
        sequence(DIGITS | {"individual_digits": False}, byte_level() | PREFIX),
        sequence(*splits("llama3"), byte_level(use_regex=False) | PREFIX),
    ],
)
def test_any_text_gets_the_ids_of_the_whole_document(tmp_path, stage, normalizer):
    changes = {"pre_tokenizer": stage, "normalizer": normalizer}
    assert_encodes_as_the_library(tmp_path, changes, [*noise(1), *HARD_TEXTS])


@pytest.mark.parametrize("stage", [byte_level(), byte_level() | PREFIX, pre_tokenizer("deepseek")])
@pytest.mark.parametrize(
    ("ordinary", "special"),
    [(["<a>", "   "], []), (["a z", "é 語"], []), (["K.", "a\u226e"], []), (["  "], ["<a  z>"])],
    ids=["plain", "with spaces", "made by NFC", "hidden by a special one"],
)
def test_no_cut_falls_inside_an_added_token(tmp_path, stage, ordinary, special):
    contents, first = [*ordinary, *special], len(joining()["model"]["vocab"])
    tokens = [added(each, id_, special=each in special, normalized=True) for id_, each in enumerate(contents, first)]
    texts = noise(2, [*PIECES, *contents * 3, "e\u0301 語", "\u212a.", "a<\u0338"])
    changes = {"pre_tokenizer": stage, "normalizer": {"type": "NFC"}, "added_tokens": tokens}
    assert_encodes_as_the_library(tmp_path, changes, texts)


@pytest.mark.parametrize(
    "changes",
    [
        {"pre_tokenizer": pre_tokenizer((r"\S+ \S+ \S+|\S+|\s",))},
        {"pre_tokenizer": sequence(byte_level(use_regex=False), *splits("llama3"))},
        {"pre_tokenizer": pre_tokenizer((PATTERNS["deepseek"][2], *PATTERNS["llama3"]))},
        {"pre_tokenizer": byte_level(), "normalizer": {"type": "Strip", "strip_left": True, "strip_right": True}},
        {"pre_tokenizer": byte_level(), "added_tokens": [added("<a>", 9999, rstrip=True)]},
    ],
    ids=["own pattern", "pattern after the bytes", "parts of presets", "normalizer", "token that strips"],
)
def test_other_tokenizers_get_whole_documents(tmp_path, changes):
    assert_encodes_as_the_library(tmp_path, changes, noise(3, [*PIECES, "<a>"]), by_chunks=False)


def test_a_stored_pattern_cant_pass_for_a_preset_by_a_key_that_the_library_ignores(tmp_path):
    honest = from_document(tmp_path, joining() | {"pre_tokenizer": byte_level()})
    stage = pre_tokenizer((r"\S+ \S+ \S+|\S+|\s",), as_bytes=False) | {"pretokenizers": [byte_level()]}
    forged = TokenizerBundle(honest.manifest, serialize(honest.engine.document | {"pre_tokenizer": stage}))
    assert rows(DocumentEncoder(forged, reference=True), noise(4)) == forged.engine.encode_plainly(noise(4))


def test_the_library_sees_a_chunk_once_until_the_table_is_full(monkeypatch):
    encoder, seen = DocumentEncoder(bundle := trained(), reference=True), []
    plainly = bundle.engine.encode_plainly
    expected = plainly(corpus())
    monkeypatch.setattr(bundle.engine, "encode_plainly", lambda texts: seen.extend(texts) or plainly(texts))
    assert rows(encoder, corpus()) == rows(encoder, corpus()) == expected
    assert len(seen) == len(set(seen)) < sum(map(len, expected)) / 5
    monkeypatch.setattr(chunks, "_MAX_KNOWN_BYTES", 10)
    assert rows(encoder, corpus()) == expected
    assert len(seen) == 2 * len(set(seen))


def test_text_without_spaces_is_encoded_whole():
    assert ChunkEncoder(trained().engine, 1).encode(["灯台守はランプを灯した。" * 9, "a b"]) is None


def test_words_are_spelt_out_as_often_as_they_occur_however_the_lines_are_parted(monkeypatch):
    monkeypatch.setattr(chunks, "_BATCH_CHARS", 99)
    monkeypatch.setattr(chunks, "_MAX_TALLIED_BYTES", 999)
    lines, words = [f"{text}\n" for text in noise(5)], Chunker(splitter("gpt2")).words
    expected = Counter(word for line in lines for word in words(line) if len(word) > 1)
    assert Counter("".join(chunks.spelt_out(lines, splitter("gpt2"), 2)).split(" ")[:-1]) == expected


def test_two_characters_that_the_library_keeps_together_are_never_cut():
    found, _ = Chunker(splitter((r"\w+|\s\S*|\S",))).cut(["b2b_é a.b\u3000 c"])
    assert found.to_pylist() == ["b2b_é", " a", ".b\u3000", " c"]


@pytest.mark.slow
@pytest.mark.parametrize("preset", PATTERNS)
def test_no_cut_changes_the_words_around_any_character(preset):
    chunker, plain = Chunker(splitter(preset)), list(map(chr, range(0x80)))
    # The other planes are unassigned or for private use.
    points = (*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200))
    texts = [f"a{c} {c} \n" for c in map(chr, points)]
    texts += [f"'{a}{b}l {a}{a}{b}{b}\n" for a in plain for b in plain]
    found, offsets = chunker.cut(texts)
    words = cache(chunker.words)
    for text, (start, stop) in zip(texts, pairwise(offsets), strict=True):
        assert [word for chunk in found[start:stop].to_pylist() for word in words(chunk)] == chunker.words(text)
