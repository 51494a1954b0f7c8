import hashlib
import json

import pytest

import veritok
from tests.tokenizer_kit import TYPES, bpe_document, from_document, trained, write
from veritok.errors import InputError, IntegrityError
from veritok.storage import refs


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("kind", TYPES)
def test_hash_gives_what_import_does(tmp_path, store, kind):
    folder = write(tmp_path / "mine", trained(kind).files())
    imported = veritok.import_tokenizer(folder, store)
    hashed = veritok.hash_tokenizer(folder, expect=imported.digest)
    assert hashed.digest == refs.resolve(store, "tokenizer-mine") == trained(kind).digest
    assert hashed.vocab_size == imported.vocab_size == trained(kind).vocabulary.size
    assert hashed.merges_hash == imported.merges_hash == (sha256(folder / "merges.txt") if kind == "bpe" else None)


def test_a_bare_pair_is_reported_by_the_hashes_of_the_users_own_files(tmp_path, store):
    vocab = json.dumps(bpe_document()["model"]["vocab"], indent=4).encode()
    write(tmp_path, {"my-vocab.json": vocab, "my-merges.txt": "Ġ t\r\n".encode()})
    summary = veritok.import_tokenizer(tmp_path / "my-vocab.json", store, name="bare", pre_tokenizer="gpt2")
    assert (summary.vocab_hash, summary.merges_hash) == (
        sha256(tmp_path / "my-vocab.json"),
        sha256(tmp_path / "my-merges.txt"),
    )
    assert veritok.load_tokenizer("bare", store).digest == summary.digest


def test_expect_fails_on_another_tokenizer(tmp_path):
    write(tmp_path, trained().files())
    with pytest.raises(IntegrityError, match=f"holds the tokenizer {trained().digest}, not"):
        veritok.hash_tokenizer(tmp_path, expect=trained("wordpiece").digest)
    with pytest.raises(InputError, match="in full"):
        veritok.hash_tokenizer(tmp_path, expect="")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"merges.txt": b"t h\n"}, "merges.txt differs"),
        ({"vocab.json": {"a": 0}}, "vocab.json differs"),
        ({"added_tokens.json": {"<new>": 500}}, "with '<new>', differs"),
        ({"special_tokens_map.json": {"eos_token": "<s>"}}, "special_tokens_map.json differs"),
    ],
)
def test_expect_fails_where_other_files_contradict_tokenizer_json(tmp_path, files, message, caplog):
    write(tmp_path, trained().files() | files)
    assert veritok.hash_tokenizer(tmp_path).digest == trained().digest
    assert message in caplog.text
    with pytest.raises(IntegrityError, match=message):
        veritok.hash_tokenizer(tmp_path, expect=trained().digest)


@pytest.mark.parametrize("blank", [" ", "\n", "\r"])
def test_a_fetched_folder_keeps_its_digest_where_merges_txt_cannot_spell_a_token(tmp_path, blank):
    model = {"vocab": {"<unk>": 0, blank: 1, blank * 2: 2}, "merges": [[blank, blank]], "unk_token": "<unk>"}
    bundle = from_document(tmp_path / "given", {"model": model})
    fetched = write(tmp_path / "fetched", bundle.files())
    assert veritok.hash_tokenizer(fetched, expect=bundle.digest).digest == bundle.digest


def test_an_unknown_option_is_named(tmp_path):
    with pytest.raises(InputError, match="eos_tokn"):
        veritok.hash_tokenizer(tmp_path, eos_tokn="</s>")
