"""Published tokenizers against their own libraries. The files come from the hub, or from the folder of real data."""

import json

import pytest
import sentencepiece

from tests.tokenizer_kit import HARD_TEXTS, reference, rows
from veritok import Tokenizer
from veritok._tokenizer import DocumentEncoder
from veritok._tokenizer.importing import bundle_of
from veritok._tokenizer.pretokenizers import pre_tokenizer
from veritok.configs.tokenizer import ImportSettings
from veritok.errors import InputError, UnreachableError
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
    assert (encoder._fast is not None) == ("merges.txt" in bundle.files())
    # One text a batch, so that a text that needs the reference doesn't take the others with it.
    for text in (*HARD_TEXTS, "abcdefghij" * 100_000, " " * 200_000):
        assert rows(encoder, [text]) == [encode(text)], ascii(text[:40])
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
