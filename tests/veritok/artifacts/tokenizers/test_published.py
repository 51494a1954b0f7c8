"""Published tokenizers against their own libraries. The files come from the hub, or from the folder of real data."""

import json
import random
import re

import pytest
import sentencepiece

from tests.tokenizer_kit import (
    HARD_TEXTS,
    PIECES,
    chat_rows,
    masked_texts,
    random_conversation,
    reference,
    rows,
    said,
    tool_call,
    write,
)
from veritok import Tokenizer
from veritok._tokenizer import ChatEncoder, DocumentEncoder
from veritok._tokenizer.importing import bundle_of
from veritok._tokenizer.pretokenizers import pre_tokenizer
from veritok.configs.tokenizer import ImportSettings
from veritok.errors import InputError, UnreachableError
from veritok.storage.conversations import Conversation
from veritok.tasks.train import find_files

pytestmark = pytest.mark.slow

MINILM = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SIZES = {
    "hf:openai-community/gpt2": 50257,
    "hf:answerdotai/ModernBERT-base": 50368,
    "hf:HuggingFaceTB/SmolLM2-135M-Instruct": 49152,
    "hf:google-bert/bert-base-uncased": 30522,
    "hf:google-t5/t5-small": 32100,
    "hf:google-t5/t5-small/spiece.model": 32000,
    "hf:FacebookAI/xlm-roberta-base": 250002,
    MINILM: 250002,
    "tokenizers/deepseek-r1": 128815,
    "tokenizers/qwen2": 151646,
}


@pytest.fixture
def published(request):
    def load(source):
        try:
            found = find_files(source, None if source.startswith("hf:") else request.getfixturevalue("real_data"))
        except UnreachableError as error:
            pytest.skip(f"the hub can't be reached: {error}")
        except InputError as error:
            if not str(error).startswith("the hub has no model"):
                raise
            pytest.skip(f"this mirror of the hub lacks it: {error}")
        return found, bundle_of(found, ImportSettings(source=source))

    return load


@pytest.mark.parametrize("source", SIZES)
def test_hard_text_gets_the_reference_ids_and_special_token_text_gets_no_special_id(published, source):
    found, bundle = published(source)
    if found.model_name == "tokenizer.model":
        encode = sentencepiece.SentencePieceProcessor(model_proto=found.files[found.model_name]).encode
    else:
        encode = reference(found.json(found.model_name))
    encoder, vocabulary = DocumentEncoder(bundle), bundle.vocabulary
    assert vocabulary.size == SIZES[source]
    auditors = DocumentEncoder(bundle, reference=True)
    assert (encoder._shortcut is not None) == (auditors._shortcut is not None) == ("merges.txt" in bundle.files())
    # One text a batch, so that a text that needs the reference doesn't take the others with it.
    added = list(vocabulary.tokens.values())[-40:]
    mixed = "".join(random.Random(1).choices([*PIECES, *added * (auditors._shortcut is not None)], k=20_000))
    for text in (*HARD_TEXTS, mixed, "abcdefghij" * 100_000, " " * 200_000):
        assert rows(encoder, [text]) == rows(auditors, [text]) == [encode(text)], ascii(text[:40])
    [ids] = rows(encoder, [" ".join(vocabulary.special_tokens) + "".join(vocabulary.special_tokens)])
    assert vocabulary.special_ids.intersection(ids) <= {vocabulary.role_id("unk")}


def test_modernbert_matches_runs_of_spaces_as_added_tokens(published):
    tokenizer = Tokenizer(published("hf:answerdotai/ModernBERT-base")[1])
    assert tokenizer.encode("   leading") == [50275, 16378]
    assert tokenizer.encode("   leading", add_special_tokens=True) == [50281, 50275, 16378, 50282]


def test_t5s_raw_model_has_its_own_special_ids(published):
    tokenizer = Tokenizer(published("hf:google-t5/t5-small/spiece.model")[1])
    assert (tokenizer.pad_id, tokenizer.eos_id, tokenizer.unk_id, tokenizer.bos_id) == (0, 1, 2, None)


@pytest.mark.parametrize(
    ("name", "source"), [("deepseek", "tokenizers/deepseek-r1"), ("MiniLM", f"{MINILM}/sentencepiece.bpe.model")]
)
def test_published_ids(published, real_data, name, source):
    vectors = map(json.loads, (real_data / "tokenizers/vectors.jsonl").read_bytes().splitlines())
    texts, ids = zip(*((v["text"], v["ids"]) for v in vectors if name in v["tokenizer"]), strict=True)
    bundle = published(source)[1]
    assert rows(DocumentEncoder(bundle), texts) == Tokenizer(bundle).encode_batch(texts) == list(ids)


@pytest.mark.parametrize(("preset", "folder"), [("deepseek", "deepseek-r1"), ("qwen2", "qwen2")])
def test_a_preset_has_the_splits_of_the_tokenizer_that_it_is_named_for(real_data, preset, folder):
    document = json.loads((real_data / "tokenizers" / folder / "tokenizer.json").read_bytes())
    assert pre_tokenizer(preset)["pretokenizers"][:-1] == document["pre_tokenizer"]["pretokenizers"][:-1]


CHAT_MODELS = {
    "hf:HuggingFaceTB/SmolLM2-135M-Instruct": ("<|im_end|>", "<|im_start|>"),
    "tokenizers/qwen2": ("<|im_end|>", "<|im_start|>"),
    "tokenizers/deepseek-r1": ("<｜end▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<｜tool▁sep｜>"),
}


@pytest.mark.parametrize("source", CHAT_MODELS)
def test_conversations_have_the_ids_of_apply_chat_template(published, source, tmp_path):
    (found, bundle), markers = published(source), CHAT_MODELS[source]
    original = write(tmp_path, dict(found.files))
    theirs = pytest.importorskip("transformers").PreTrainedTokenizerFast.from_pretrained(original)
    rng, has_calls = random.Random(source), "deepseek" in source
    chats = [random_conversation(rng, extra=["<think>", "<｜fim▁hole｜>"]) for _ in range(150)]
    fast, slow = (ChatEncoder(bundle, reference=is_reference) for is_reference in (False, True))
    encoded = chat_rows(slow, chats, may_lose=not has_calls)
    assert encoded == [row for chat in chats for row in chat_rows(fast, [chat], may_lose=not has_calls)]
    for chat, (ids, _) in zip(chats, encoded, strict=True):
        assert ids == theirs.apply_chat_template(chat.messages, tools=chat.tools)["input_ids"]

    spelt = "".join(markers)
    [(ids, mask)] = chat_rows(
        fast, [Conversation([{"role": "system", "content": spelt}, *said(spelt, spelt, "a", "b")])]
    )
    assert masked_texts(bundle, ids, mask) == [spelt + markers[0], f"b{markers[0]}"]
    counts = [ids.count(bundle.vocabulary.id_of(marker)) for marker in markers]
    assert counts == ([2, 2, 2, 0] if has_calls else [5, 5])

    call = {"content": None, "tool_calls": [tool_call("f", {"x": 1})]}
    calling = Conversation(said("a", call, {"role": "tool", "content": "2"}, "b"))
    if has_calls:
        [(ids, mask)] = chat_rows(fast, [calling])
        first, second = masked_texts(bundle, ids, mask)
        assert re.fullmatch(r'<｜tool▁calls▁begin｜>.*f\n```json\n\{"x": 1\}\n.*<｜end▁of▁sentence｜>', first)
        assert second == f"b{markers[0]}"
    with pytest.raises(InputError, match="leaves out words"):
        chat_rows(fast, [Conversation(said("a", "<think>Hm</think>b")) if has_calls else calling])
