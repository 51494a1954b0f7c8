import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import fastokens
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.pre_tokenizers import ByteLevel

from tests.tokenizer_kit import (
    HARD_TEXTS,
    TYPES,
    added,
    bpe_document,
    corpus,
    document_ids,
    from_document,
    reference,
    rows,
    trained,
    unigram_document,
)
from veritok._tokenizer import DocumentEncoder
from veritok._tokenizer.pretokenizers import PATTERNS, pre_tokenizer
from veritok.errors import InputError


@pytest.fixture
def fast(monkeypatch):
    """The real `fastokens`, except that it counts its calls, and misbehaves on texts that hold `wrong` or `raises`."""
    real = fastokens.Tokenizer

    class Spy:
        calls, wrong, raises, added_token_shift = 0, None, None, 0

        @classmethod
        def from_json_str(cls, text):
            spy = cls()
            spy.inner = real.from_json_str(text)
            return spy

        def token_to_id(self, token):
            return self.inner.token_to_id(token) + Spy.added_token_shift

        def encode_batch_flat(self, texts, **options):
            Spy.calls += 1
            if Spy.raises and any(Spy.raises in text for text in texts):
                raise ValueError("out of stack")
            return self.inner.encode_batch_flat(
                [t.replace(Spy.wrong, "?") if Spy.wrong else t for t in texts], **options
            )

    monkeypatch.setattr(fastokens, "Tokenizer", Spy)
    return Spy


@cache
def shared_encoder():
    return DocumentEncoder(trained())


def expected(bundle, texts):
    return list(map(reference(json.loads(bundle.model)), texts))


@pytest.mark.parametrize("preset", PATTERNS)
def test_the_fast_path_is_taken_and_gives_the_reference_ids(preset, fast, monkeypatch):
    bundle = trained(pre_tokenizer=preset, added_tokens=("   ", "<think>"))
    encoder = DocumentEncoder(bundle)
    monkeypatch.setattr(encoder, "_encode_with_reference", None)
    texts = [text.replace("\u180e", "") for text in (*HARD_TEXTS, *corpus(), "a<think>    </s>")]
    assert rows(encoder, texts) == expected(bundle, texts)


@given(st.lists(st.text() | st.sampled_from(HARD_TEXTS[:-2]), max_size=5))
def test_any_batch_gives_the_reference_ids(texts):
    assert rows(shared_encoder(), texts) == expected(trained(), texts)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("texts", [[], [""], ["", "a", ""]])
@pytest.mark.parametrize("use_reference", [False, True])
def test_the_result_is_flat_ids_and_offsets(kind, texts, use_reference):
    ids, offsets = DocumentEncoder(trained(kind), reference=use_reference).encode(texts)
    assert (ids.dtype, offsets.dtype) == (np.uint32, np.int64)
    assert (len(offsets), offsets[0], offsets[-1]) == (len(texts) + 1, 0, len(ids))


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("use_reference", [False, True])
def test_threads_can_share_an_encoder(kind, use_reference):
    encoder = DocumentEncoder(trained(kind), reference=use_reference, threads=2)
    batches = [corpus()[start::6] for start in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda batch: rows(encoder, batch), batches))
    assert results == [list(map(trained(kind).engine.encode_document, batch)) for batch in batches]


def test_the_reference_encoder_never_calls_fastokens(fast):
    assert rows(DocumentEncoder(trained(), reference=True), corpus()) == expected(trained(), corpus())
    assert fast.calls == 0


@pytest.mark.parametrize("fault", [{"wrong": "\x00"}, {"raises": "\x00"}, {"added_token_shift": 1}])
def test_a_fast_encoder_that_fails_the_first_check_is_never_used(fast, fault):
    for name, value in fault.items():
        setattr(fast, name, value)
    encoder = DocumentEncoder(trained())
    fast.calls = 0
    assert rows(encoder, HARD_TEXTS[:6]) == expected(trained(), HARD_TEXTS[:6])
    assert fast.calls == 0


def test_a_difference_in_a_sample_ends_the_fast_path(fast, caplog):
    fast.wrong = "poison"
    encoder = DocumentEncoder(trained())
    assert rows(encoder, ["some poison"]) == expected(trained(), ["some poison"])
    assert "differs from `tokenizers`" in caplog.text
    fast.calls = 0
    assert rows(encoder, ["clean"]) == expected(trained(), ["clean"])
    assert fast.calls == 0


def test_an_exception_sends_only_that_batch_to_the_reference(fast):
    fast.raises = "poison"
    encoder = DocumentEncoder(trained())
    fast.calls = 0
    for text in ("some poison", "clean"):
        assert rows(encoder, [text]) == expected(trained(), [text])
    assert fast.calls == 2


def byte_pairs(pattern):
    """A tokenizer in which four probes merge with any non-ASCII byte after them, so that every split shows."""
    alphabet = sorted(ByteLevel.alphabet())
    merges = [[probe, byte] for probe in "a1!ĉ" for byte in alphabet if not byte.isascii()]
    vocab = {token: id_ for id_, token in enumerate(alphabet + ["".join(pair) for pair in merges])}
    return {"pre_tokenizer": pre_tokenizer(pattern), "model": {"type": "BPE", "vocab": vocab, "merges": merges}}


@pytest.mark.parametrize(("pattern", "text"), [((r"\w+",), "a\u0903"), ("marks", "!\u180e")])
def test_text_that_the_regex_engines_split_differently_goes_to_the_reference(tmp_path, pattern, text):
    document = byte_pairs(pattern)
    text = "x" * 1000 + " " + text  # past the sample
    assert fastokens.Tokenizer.from_json_str(json.dumps(document)).encode(text).ids != reference(document)(text)
    assert document_ids(from_document(tmp_path, document), text) == reference(document)(text)


@pytest.mark.slow
@pytest.mark.parametrize("preset", [*PATTERNS, "nfc", "digits"])
def test_the_libraries_agree_on_every_character_wherever_the_fast_path_is_allowed(tmp_path, preset):
    document = byte_pairs(preset if preset in PATTERNS else "gpt2")
    probe = "a{0} 1{0} !{0}\t{0}{0}"
    if preset == "nfc":
        document["normalizer"], probe = {"type": "NFC"}, "a\u0301{0} a{0}\u0334 {0}{0}"
    if preset == "digits":
        steps = [{"type": "Digits", "individual_digits": True}, document["pre_tokenizer"]]
        document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    # The other planes are unassigned or for private use.
    points = [point for point in (*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)) if point != 0x180E]
    texts = ["\n".join(probe.format(chr(p)) for p in points[at : at + 256]) for at in range(0, len(points), 256)]
    encoder = DocumentEncoder(from_document(tmp_path, document))
    encoder._encode_with_reference = None
    assert rows(encoder, texts) == list(map(reference(document), texts))


@pytest.mark.parametrize("text", ["a</s>b", "<pad>", "<unk>", "s <pad></s>"])
def test_special_token_text_stays_text_on_unigram_where_the_library_lets_it_through(tmp_path, text):
    document = unigram_document()
    assert {0, 1, 2}.intersection(reference(document)(text))
    bundle = from_document(tmp_path, document)
    ids = document_ids(bundle, text)
    assert not {0, 1, 2}.intersection(ids)
    assert bundle.engine.decode(ids, skip_special_tokens=True) == text


def test_unknowns_and_added_tokens_keep_their_ids_beside_special_token_text(tmp_path):
    document = unigram_document()
    document["added_tokens"] += [added("<extra>", 15, special=True), added("plain", 16)]
    ids = document_ids(from_document(tmp_path, document), "</s>plain語")
    assert ids == [3, 4, 6, 13, 5, 16, 3, 2]


@pytest.mark.parametrize("use_reference", [False, True])
def test_a_special_token_that_merges_can_spell_stays_text(tmp_path, use_reference):
    document = bpe_document()
    id_ = document["model"]["vocab"]["Ġthe"]
    document["added_tokens"].append(added("Ġthe", id_, special=True))
    bundle = from_document(tmp_path, document)
    text = "x" * 1000 + " the"
    assert id_ in reference(document)(text)
    ids = document_ids(bundle, text, reference=use_reference)
    assert bundle.engine.decode(ids, skip_special_tokens=True) == text


def test_a_special_token_that_is_one_letter_is_an_error_and_not_a_lost_letter(tmp_path):
    document = bpe_document()
    document["added_tokens"].append(added("~", document["model"]["vocab"]["~"], special=True))
    with pytest.raises(InputError, match="'~' is a letter of the alphabet"):
        document_ids(from_document(tmp_path, document), "a~b")


def test_an_added_token_after_a_gap_in_the_ids_has_the_reference_id(tmp_path):
    document = bpe_document()
    document["model"]["vocab"]["far"] = 65536
    document["added_tokens"].append(added("<gap>", 65537))
    bundle = from_document(tmp_path, document)
    assert document_ids(bundle, "a<gap>") == reference(document)("a<gap>")
    assert (bundle.vocabulary.size, bundle.vocabulary.max_id) == (402, 65536)


def test_a_prefix_space_for_the_first_word_only_follows_the_reference(tmp_path):
    document = unigram_document()
    document["pre_tokenizer"]["prepend_scheme"] = "first"
    document["added_tokens"].append(added("plain", 15))
    assert document_ids(from_document(tmp_path, document), "abplainab") == reference(document)("abplainab")
