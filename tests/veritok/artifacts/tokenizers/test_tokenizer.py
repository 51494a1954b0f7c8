import json
import pickle

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from tests.tokenizer_kit import (
    HARD_TEXTS,
    TYPES,
    added,
    bpe_document,
    corpus,
    from_document,
    read,
    sentencepiece_model,
    trained,
    write,
)
from veritok import Tokenizer, hash_tokenizer
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok.errors import InputError

SIDES = st.sampled_from(["left", "right"])


@pytest.fixture(scope="module")
def framed():
    """The same tokenizer in veritok and in the library; it puts `<s>` and `</s>` around a text."""
    document = json.loads(trained().model)
    document["post_processor"] = {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]}
    bundle = TokenizerBundle.create(TokenizersEngine.from_document(document), trained().manifest.roles)
    return Tokenizer(bundle), tokenizers.Tokenizer.from_str(json.dumps(document))


@given(st.lists(st.text("ab ", max_size=12), min_size=1, max_size=3), st.integers(3, 9), SIDES, SIDES, st.booleans())
def test_framing_truncation_and_padding_match_the_library(framed, texts, length, cut, pad, frame):
    ours, library = framed
    library.enable_truncation(length, direction=cut)
    library.enable_padding(direction=pad, pad_id=3, length=length)
    expected = library.encode_batch(texts, add_special_tokens=frame)
    options = {"truncation": True, "truncation_side": cut, "padding": "max_length", "padding_side": pad}
    assert ours(texts, max_length=length, add_special_tokens=frame, **options) == {
        "input_ids": [row.ids for row in expected],
        "attention_mask": [row.attention_mask for row in expected],
    }


def test_by_default_nothing_is_added(framed):
    ids = framed[0].encode("the")
    assert framed[0].encode("the", add_special_tokens=True) == [0, *ids, 1]
    assert not {0, 1}.intersection(ids)


def test_added_tokens_match_whole_and_special_decides_only_what_decode_skips(tmp_path):
    document = bpe_document()
    document["added_tokens"].append(added("   ", 400))
    tokenizer = Tokenizer(from_document(tmp_path, document))
    ids = tokenizer.encode("   the<|end|>")
    assert ids == [400, *tokenizer.encode("the"), 0]
    assert tokenizer.vocab_size == len(tokenizer) == 401
    assert tokenizer.decode(ids) == "   the<|end|>"
    assert tokenizer.decode(ids, skip_special_tokens=True) == "   the"
    assert 0 not in tokenizer.encode("<|end|>", split_special_tokens=True)


def test_a_sentencepiece_model_has_its_own_frame_and_none_for_unset_ids(tmp_path):
    tokenizer = Tokenizer(read(write(tmp_path, {"tokenizer.model": sentencepiece_model(bos_id=-1)})))
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.unk_id, tokenizer.pad_token_id) == (None, 2, 0, None)
    ids = tokenizer.encode("the and", add_special_tokens=True)
    assert tokenizer.decode(ids) == "the and</s>"
    assert tokenizer.decode(ids, skip_special_tokens=True) == "the and"
    with pytest.raises(InputError, match="no pad token"):
        tokenizer.encode_batch(["a", "b c"], padding=True)


@pytest.mark.parametrize("tensors", ["np", "pt"])
@pytest.mark.parametrize("kind", ["bpe", "sentencepiece-unigram"])
def test_arrays_and_tensors_go_out_and_come_back(kind, tensors):
    library = pytest.importorskip("torch") if tensors == "pt" else np
    tokenizer, texts = Tokenizer(trained(kind)), ["the", "", corpus()[0]]
    batch = tokenizer.encode_batch(texts, padding=True, return_tensors=tensors)
    assert (batch.dtype, tuple(batch.shape)) == (library.int64, (3, len(tokenizer.encode(texts[2]))))
    assert tokenizer.batch_decode(batch, skip_special_tokens=True) == texts
    assert tokenizer.decode(tokenizer.encode("the", return_tensors=tensors)) == "the"
    assert tuple(tokenizer.encode_batch([], return_tensors=tensors).shape) == (0, 0)


@pytest.mark.parametrize("kind", ["bpe", "sentencepiece-bpe"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.decode([5, 500]), "the id 500 is not in the vocabulary"),
        (lambda t: t.decode([-100]), "the id -100 is not"),
        (lambda t: t.decode(np.ones((2, 2), int)), "use batch_decode"),
        (lambda t: t.decode([1.5]), "sequence of integers"),
        (lambda t: t.encode("a\ud800"), "lone surrogate at 1"),
        (lambda t: t.decode(b"abc"), "takes ids, not bytes"),
        (lambda t: t.encode("a", max_len=4), "no option max_len; the options are"),
        (lambda t: t.encode("a", truncation=True, max_length=2.0), "must be a whole number"),
        (lambda t: t.encode(b"a"), "not bytes"),
        (lambda t: t.encode_batch("abc"), "for one text, use encode"),
        (lambda t: t.encode("a", max_length=4), "goes together with"),
        (lambda t: t.encode("a", truncation=True), "goes together with"),
        (lambda t: t.encode("a b c", padding="max_length", max_length=1), "set truncation=True"),
        (lambda t: t.encode("a", padding_side="middle"), "padding_side is 'middle'"),
        (lambda t: t.encode_batch(["a", "a b c"], return_tensors="np"), "set padding=True"),
    ],
)
def test_misuse_is_an_error_and_not_a_silent_guess(kind, call, message):
    with pytest.raises(InputError, match=message):
        call(Tokenizer(trained(kind)))


def test_truncation_never_cuts_the_frame(framed):
    assert framed[0].encode("the", add_special_tokens=True, truncation=True, truncation_side="left", max_length=2) == [
        0,
        1,
    ]
    with pytest.raises(InputError, match="no room"):
        framed[0].encode("the", add_special_tokens=True, truncation=True, max_length=1)


def test_it_can_be_sent_to_a_data_loader_worker():
    tokenizer = Tokenizer(trained())
    assert pickle.loads(pickle.dumps(tokenizer)).encode(corpus()[0]) == tokenizer.encode(corpus()[0])


@pytest.mark.slow
@pytest.mark.parametrize("kind", TYPES)
def test_a_fetched_folder_gives_the_same_ids_in_transformers_and_the_same_digest_once_saved(tmp_path, kind):
    transformers = pytest.importorskip("transformers")
    ours = Tokenizer(trained(kind))
    theirs = transformers.AutoTokenizer.from_pretrained(write(tmp_path / "fetched", trained(kind).files()))
    for text in (*HARD_TEXTS, *corpus(), "a</s> b<mask>"):
        for frame in (False, True):
            assert theirs(text, add_special_tokens=frame)["input_ids"] == ours.encode(text, add_special_tokens=frame)
    assert (len(theirs), theirs.eos_token_id, theirs.pad_token_id) == (ours.vocab_size, ours.eos_id, ours.pad_id)
    theirs.save_pretrained(tmp_path / "checkpoint")
    assert hash_tokenizer(tmp_path / "checkpoint", expect=ours.digest).digest == ours.digest


def test_one_text_and_one_id_have_the_shapes_that_transformers_gives_them():
    tokenizer = Tokenizer(trained())
    ids = tokenizer.encode("the the")
    assert tokenizer("the the") == {"input_ids": ids, "attention_mask": [1] * len(ids)}
    assert tokenizer("the the", return_tensors="np")["input_ids"].tolist() == [ids]
    assert tokenizer.decode(ids[-1]) == tokenizer.decode(np.array(ids)[-1]) == " the"


def test_an_id_may_be_any_kind_of_integer(framed):
    class Scalar:  # as an element of a tensor is
        def __index__(self):
            return 1

    assert framed[0].id_to_token(Scalar()) == framed[0].id_to_token(np.uint16(1)) == "</s>"


@pytest.mark.parametrize("option", ["add_special_tokens", "split_special_tokens"])
def test_a_switch_given_as_a_word_is_not_read_as_true(framed, option):
    with pytest.raises(InputError, match=f"{option} is 'false'"):
        framed[0].encode("a", **{option: "false"})
