"""The `tokenizer` commands, and tokenizers as a build uses them."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sentencepiece import SentencePieceProcessor

import veritok
from tests.tokenizer_kit import TYPES, bpe_document, corpus, reference, sentencepiece_model, trained, write
from veritok._cli import run
from veritok.errors import InputError


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """A folder with the corpus as `text.txt` and `text.jsonl`, and the default store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VERITOK_STORE", raising=False)
    lines = {"text.txt": corpus(), "text.jsonl": [json.dumps({"text": text}) for text in corpus()]}
    write(tmp_path, {name: "".join(f"{line}\n" for line in texts).encode() for name, texts in lines.items()})


@pytest.fixture
def cli(capsys):
    """Run a command. Gives its JSON if it was asked for, its stdout if not, and its stderr if it should fail."""

    def call(*arguments, code=0):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == code, err
        return err if code else json.loads(out) if "--json" in arguments else out

    return call


@pytest.fixture
def build(cli):
    def call(sections, code=0):
        Path("mine.toml").write_text(
            f'[source]\nfiles = ["text.jsonl"]\nname = "made-up"\n{sections}', encoding="utf-8"
        )
        return cli("build", "mine.toml", "--workers", "1", "--json", code=code)

    return call


@pytest.mark.parametrize("kind", TYPES)
def test_a_builds_tokenizer_is_the_same_when_loaded_fetched_or_trained_alone(cli, build, kind):
    built = build(f'[tokenizer]\ntype = "{kind}"\nvocab_size = 400\nsample_bytes = 9000')
    assert veritok.load_tokenizer("mine").digest == built["tokenizer"]
    cli("fetch", built["tokenizer"], "fetched")
    cli("tokenizer", "hash", "fetched", "--expect", built["tokenizer"])

    train = ("tokenizer", "train", "--type", kind, "--vocab-size", "400", "--json")
    assert (
        cli(*train, "mine", "--sample-bytes", "9kB", "--write-sample", "sample.txt")["tokenizer"] == built["tokenizer"]
    )
    assert cli(*train, "sample.txt")["tokenizer"] == built["tokenizer"]
    assert 8000 < Path("sample.txt").stat().st_size < Path("text.txt").stat().st_size


@pytest.mark.parametrize(("far", "id_type"), [(65535, pa.uint16()), (65536, pa.uint32())])
def test_the_largest_id_decides_the_integer_type(cli, build, far, id_type):
    document = bpe_document()
    document["model"]["vocab"]["Ġthe"] = far
    write(Path("given"), {"tokenizer.json": document})
    cli("fetch", build('[tokenizer]\nfrom = "given"\neos_token = "<|end|>"')["dataset"], "fetched")
    column = pq.read_table("fetched/train")["input_ids"]
    assert column.type.value_type == id_type
    assert column.to_pylist() == [[*reference(document)(text), 0] for text in corpus()]
    assert any(far in row for row in column.to_pylist())


def test_a_missing_eos_stops_a_build_and_lists_the_candidates(build):
    write(Path("given"), {"tokenizer.json": bpe_document()})
    assert "<|end|>" in build('[tokenizer]\nfrom = "given"', code=2)


def test_a_collapse_to_unknowns_stops_a_build_unless_it_is_allowed(build):
    model = {"type": "WordLevel", "vocab": {"<unk>": 0, "the": 1}, "unk_token": "<unk>"}
    write(Path("given"), {"tokenizer.json": {"model": model, "pre_tokenizer": {"type": "Whitespace"}}})
    sections = '[tokenizer]\nfrom = "given"\n[shards]\neos = false\n'
    assert "max_unknown" in build(sections, code=2)
    assert build(sections + "max_unknown = 1.0")["unknown_rate"] > 0.9


def test_train_makes_several_sizes_with_a_ref_each(cli):
    result = cli("tokenizer", "train", "text.txt", "--vocab-size", "400", "500", "--name", "small", "--json")
    assert [(t["name"], t["tokenizer_vocab_size"]) for t in result["tokenizers"]] == [
        ("small-400", 400),
        ("small-500", 500),
    ]
    assert veritok.load_tokenizer("small-500").digest == trained().digest
    assert veritok.train_tokenizer(Path("text.txt"), vocab_size=500).digest == trained().digest


def test_train_takes_tokens_and_patterns_as_they_are_typed(cli):
    flags = ["--special-tokens", "[PAD]", "[EOS]", "--pattern", "[A-Z]+", "--pattern", "[0-9]", "--vocab-size", "500"]
    expected = trained(special_tokens=("[PAD]", "[EOS]"), pre_tokenizer=("[A-Z]+", "[0-9]"))
    assert cli("tokenizer", "train", "text.txt", *flags, "--json")["tokenizer"] == expected.digest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "no text was given"),
        (["train", "text.txt", "gone.txt"], "gone.txt is not a file"),
        (["train", "latin1.txt"], "line 2 of latin1.txt is not UTF-8"),
        (["train", "text.txt", "--vocab-size", "0"], "vocab_size"),
        (["train", "text.txt", "--sample-bytes", "1kB"], "more than sample_bytes"),
        (["train", "text.txt", "--write-sample", "text.txt"], "one of the files to train on"),
        (["train", "text.txt", "--pattern", "a", "--pre-tokenizer", "gpt2"], "not both"),
        (["compare", "--text", "text.txt"], "at least one tokenizer"),
        (["decode", "any", "1", "two"], "ids must be integers"),
        (["hash", "gone"], "no such file or folder"),
        (["hash", "org/model"], "is written hf:org/model"),
        (["encode", "", "text"], "at least 1 character"),
        (["encode", "gone", "text"], "no file or folder gone"),
        (["train", "text.txt", "--special-tokens", "<s>,</s>"], "would be one token"),
        (["train", "text.jsonl"], "is not plain text"),
        (["train", "words " * 1000], "is not a file"),
        (["train", "text.txt", "--write-sample", "memory://sample.txt"], "is a URL"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(cli, arguments, message):
    Path("latin1.txt").write_bytes(b"fine\ncaf\xe9\n")
    [line] = cli("tokenizer", *arguments, code=2).splitlines()
    assert message in line
    assert not [path for path in Path("veritok-store").rglob("*") if path.is_file()]


def test_hash_needs_no_store_and_exits_1_on_a_mismatch(cli):
    files = trained().files()
    write(Path("folder"), files)
    result = cli("tokenizer", "hash", "folder", "--json")
    assert (result["tokenizer"], result["tokenizer_vocab_size"]) == (trained().digest, 500)
    assert result["tokenizer_vocab_hash"] == hashlib.sha256(files["vocab.json"]).hexdigest()
    assert result["tokenizer_merges_hash"] in cli("tokenizer", "hash", "folder")
    assert trained().digest in cli("tokenizer", "hash", "folder", "--expect", trained("wordpiece").digest, code=1)
    assert not Path("veritok-store").exists()


def test_a_bare_pair_is_imported_with_flags_and_then_encodes_and_decodes(cli):
    write(Path("pair"), {name: trained().files()[name] for name in ("vocab.json", "merges.txt")})
    cli("tokenizer", "import", "pair", "--pre-tokenizer", "gpt2", "--eos-token", "</s>", "--name", "bare")
    result = cli("tokenizer", "encode", "bare", "- the</s>", "--json")
    assert result["pieces"] == ["-", "Ġthe", "</s>"]
    assert cli("tokenizer", "encode", "bare", "</s>").split() == ["1", "'</s>'"]
    assert cli("tokenizer", "decode", "bare", result["ids"]) == "- the</s>\n"
    assert cli("tokenizer", "decode", "bare", *result["ids"], "--skip-special-tokens", "--json") == {"text": "- the"}


def test_diff_prints_the_parts_and_a_text(cli):
    write(Path("a"), trained().files())
    write(Path("b"), trained(vocab_size=499).files())
    assert "They are identical" in cli("tokenizer", "diff", "a", "a")
    printed = cli("tokenizer", "diff", "a", "b")
    assert all(part in printed for part in ("tokens: 1 differs", "merges: 1 differs", "encodes differently"))
    assert cli("tokenizer", "diff", "a", "b", "--json")["identical"] is False


def test_compare_scores_each_source(cli):
    write(Path("bpe"), trained().files())
    write(Path(), {"sp.model": sentencepiece_model(), "greek.txt": "αβγ".encode()})
    bpe, pieces = cli("tokenizer", "compare", "bpe", "sp.model", "--text", "text.txt", "greek.txt", "--json")[
        "tokenizers"
    ]
    encode, text = reference(json.loads(trained().model)), Path("text.txt").read_bytes()
    ids = encode(text.decode())
    assert bpe["bytes_per_token_by_source"] == {"text.txt": len(text) / len(ids), "greek.txt": 1.0}
    assert bpe["unused_ids"] == 500 - 5 - len({*ids, *encode("αβγ")})
    rows = SentencePieceProcessor(model_proto=sentencepiece_model()).encode([text.decode(), "αβγ"])
    assert pieces["unknown_rate"] == sum(row.count(0) for row in rows) / sum(map(len, rows)) > 0 == bpe["unknown_rate"]
    assert "greek.txt" in cli("tokenizer", "compare", "bpe", "--text", "greek.txt")


def test_compare_on_a_corpus_uses_only_its_validation_split(cli, build):
    cli("fetch", build("[corpus]\nvalidation = 0.3\n[tokenizer]\nvocab_size = 400")["dataset"], "fetched")
    [score] = cli("tokenizer", "compare", "mine", "--text", "mine", "--json")["tokenizers"]
    assert score["tokens"] == sum(count - 1 for count in pq.read_table("fetched/validation")["n_tokens"].to_pylist())
    assert list(score["bytes_per_token_by_source"]) == ["made-up"]


def test_a_tokenizer_never_takes_a_datasets_name(cli, build):
    built = build("[tokenizer]\nvocab_size = 400")
    write(Path("given"), trained().files())
    for command in ("train", "mine"), ("import", "given"):
        assert "mine names a dataset" in cli("tokenizer", *command, "--name", "mine", code=2)
    assert veritok.open_dataset("mine").digest == built["dataset"]


def test_a_store_that_cannot_be_written_is_refused_before_training(cli, serve_folder, tmp_path):
    train = ("tokenizer", "train", "text.txt", "--write-sample", "sample.txt")
    assert "can't be written" in cli(*train, "--store", serve_folder(tmp_path), code=2)
    assert not Path("sample.txt").exists()


def test_a_word_that_is_a_ref_and_a_folder_means_the_ref(cli):
    write(Path("given"), trained().files())
    cli("tokenizer", "import", "given", "--name", "given")
    write(Path("given"), trained(vocab_size=499).files())
    result = cli("tokenizer", "diff", "given", "./given", "--json")
    assert (result["a"], result["b"]) == (trained().digest, trained(vocab_size=499).digest)


def test_fetched_folders_serve_as_tokenizers_and_as_text(cli, build):
    built = build("[tokenizer]\nvocab_size = 400")
    cli("fetch", built["dataset"], "tokens")
    cli("fetch", built["corpus"], "words")
    cli("tokenizer", "hash", "tokens", "--expect", built["tokenizer"])
    assert cli("tokenizer", "encode", "./tokens", "the", "--json")["tokenizer"] == built["tokenizer"]
    assert cli("tokenizer", "train", "./words", "--vocab-size", "400", "--json")["tokenizer"] == built["tokenizer"]
    assert built["corpus"] in cli("tokenizer", "train", "./tokens", code=2)


def test_text_after_two_dashes_is_text_and_ids_may_be_piped(cli, monkeypatch):
    write(Path("given"), trained().files())
    ids = cli("tokenizer", "encode", "given", "--json", "--", "--debug")["ids"]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{ids}\n"))
    assert cli("tokenizer", "decode", "given") == "--debug\n"


def test_training_takes_numpy_integers_and_suggests_the_nearest_key():
    assert veritok.train_tokenizer("text.txt", vocab_size=np.int64(500), workers=np.int8(1)).digest == trained().digest
    for key in "vocabsize", "vocab_sizes":
        with pytest.raises(InputError, match="did you mean vocab_size"):
            veritok.train_tokenizer("text.txt", **{key: [400, 500]})
