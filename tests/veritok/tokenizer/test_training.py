import json
import os
import random
import subprocess
import sys

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

from tests import support
from tests.tokenizer_kit import HARD_TEXTS, TYPES, corpus, document_ids, trained
from veritok._tokenizer import check_settings, train, training_libraries, warn_if_smaller
from veritok._tokenizer.pretokenizers import LOSSLESS_PRESETS, PATTERNS
from veritok._tokenizer.trainers import TRAINERS
from veritok._tokenizer.trainers.base import training_lines
from veritok.configs.tokenizer import ImportSettings, TokenizerSettings, TrainSettings
from veritok.errors import InputError

LOSSLESS = ("bpe", "sentencepiece-bpe", "sentencepiece-unigram")

# Every word is as frequent as every other, so nearly every merge is a tie.
TRAIN_ON_TIES = """
import itertools, sys
from veritok.configs.tokenizer import TrainSettings
from veritok._tokenizer import train
words = ["".join(word) for word in itertools.product("abcdeféд", repeat=3)]
texts = [" ".join(words[i : i + 16]) for i in range(0, len(words), 16)] * 2
for kind in sys.argv[2:]:
    print(train(lambda: texts, TrainSettings(type=kind, vocab_size=330), threads=int(sys.argv[1])).digest)
"""


def test_every_type_repeats_over_processes_threads_and_folders_on_a_corpus_of_ties(tmp_path):
    outputs = set()
    for threads in "124":
        (tmp_path / threads).mkdir()
        environment = os.environ | {"PYTHONHASHSEED": threads, "LC_ALL": "C" if threads == "1" else "C.UTF-8"}
        command = [sys.executable, "-X", "utf8", "-c", TRAIN_ON_TIES, threads, *TYPES]
        outputs.add(subprocess.check_output(command, cwd=tmp_path / threads, env=environment, text=True))
    [output] = outputs
    assert len(set(output.split())) == len(TYPES)


@pytest.mark.parametrize(
    ("kind", "digest"),
    [
        ("bpe", "8dfa16aa08e36666"),
        ("wordpiece", "fa065ecba64bd67f"),
        ("sentencepiece-bpe", "14546363ad22383a"),
        ("sentencepiece-unigram", "514635fa0bf92544"),
    ],
)
def test_a_change_in_what_training_gives_needs_a_new_train_version(kind, digest):
    assert trained(kind).digest.startswith(f"sha256:{digest}")


def test_bpe_is_what_the_library_alone_learns_from_a_file(tmp_path):
    texts = [*corpus(), "a\r\nb \x0b c\u2028d  \n\n  e ", "trailing space \n" * 9]
    (tmp_path / "sample.txt").write_bytes("".join(text + "\n" for text in texts).encode())
    settings = TrainSettings(vocab_size=600)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=600,
        min_frequency=2,
        special_tokens=list(settings.special_tokens),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train([str(tmp_path / "sample.txt")], trainer)
    tokenizer.model.save(str(tmp_path))

    files = train(lambda: texts, settings).files()
    assert files["vocab.json"] == (tmp_path / "vocab.json").read_bytes()
    assert files["merges.txt"] == (tmp_path / "merges.txt").read_bytes()


@pytest.mark.parametrize(("edition", "length"), [(1, 16384), (2, 16384), (3, 1024)])
def test_only_a_long_run_is_broken_for_training(edition, length):
    prose, limit = "word " * 9000, "x" * length
    assert list(training_lines([prose, f"a {limit} b"], edition)) == [prose + "\n", f"a {limit} b\n"]
    lines = list(training_lines([f"a {limit * 2}y" + " " * (length + 1)], edition))
    assert lines == [f"a {limit}\n", f"{limit}\n", "y" + " " * length + "\n", " \n"]
    assert list(training_lines((line[:-1] for line in lines), edition)) == lines


@pytest.mark.parametrize("preset", LOSSLESS_PRESETS)
def test_no_mixture_of_white_space_makes_a_long_word(preset):
    every = "".join(map(chr, range(0x3100)))
    kept = pre_tokenizers.Split(Regex(r"\s"), "removed").pre_tokenize_str(every)
    blanks = "".join(sorted(set(every) - set("".join(piece for piece, _ in kept)) - {"\n"}))
    texts = ["a " + (blank + other) * 600 + "b" for blank in blanks for other in " \t"] + [blanks * 50]
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in PATTERNS[preset]]
    words = [
        word for line in training_lines(texts) for word, _ in pre_tokenizers.Sequence(splits).pre_tokenize_str(line)
    ]
    assert max(map(len, words)) in (1024, 1025)
    assert list(training_lines([" \xa0" * 9000], 2)) == [" \xa0" * 9000 + "\n"]


@pytest.mark.parametrize(("edition", "letters"), [(2, {"x", "y"}), (3, {"x"})])
def test_wordpiece_learns_only_from_words_that_it_can_encode(edition, letters):
    bundle = train(lambda: [f"{'x' * 100} {'y' * 101}"], TrainSettings(type="wordpiece"), edition=edition)
    assert {"x", "y"} & set(bundle.vocabulary.tokens.values()) == letters


def ids_of_one_word(kind, length):
    word = "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=length))
    return len(document_ids(train(lambda: ["a few words", word], TrainSettings(type=kind)), word))


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.slow
def test_one_long_word_is_trained_on_and_encoded_in_little_time_and_memory(kind):
    length = 5_000_000 if kind == "wordpiece" else 200_000
    assert 0 < support.capped(ids_of_one_word, kind, length) < length


@pytest.mark.parametrize("kind", TYPES)
def test_special_tokens_come_first_and_take_their_usual_roles(kind):
    vocabulary = trained(kind).vocabulary
    assert [vocabulary.role_id(role) for role in ("bos", "eos", "unk", "pad", "mask")] == [0, 1, 2, 3, 4]
    assert vocabulary.special_tokens == ("<s>", "</s>", "<unk>", "<pad>", "<mask>")
    assert vocabulary.size == vocabulary.max_id + 1 <= 500


@pytest.mark.parametrize("kind", TYPES)
def test_roles_can_be_chosen_and_shared(kind):
    bundle = trained(kind, special_tokens=("<x,y>", "<end>", "[UNK]"), eos_token="<end>", pad_token="<end>")
    assert bundle.manifest.roles == {"eos": "<end>", "pad": "<end>", "unk": "[UNK]"}
    assert bundle.vocabulary.special_tokens == ("<x,y>", "<end>", "[UNK]")


@pytest.mark.parametrize("kind", LOSSLESS)
@given(text=st.sampled_from(HARD_TEXTS) | st.text() | st.text(" \u2581\ufdd0\ufdd1a<s>/"))
def test_any_text_decodes_to_itself(kind, text):
    engine = trained(kind).engine
    assert engine.decode(engine.encode_document(text), skip_special_tokens=True) == text


@pytest.mark.parametrize("kind", LOSSLESS[1:])
def test_plain_sentencepiece_round_trips_a_trained_model(kind):
    processor = sentencepiece.SentencePieceProcessor(model_proto=trained(kind).model)
    assert processor.decode(processor.encode(HARD_TEXTS)) == HARD_TEXTS


@pytest.mark.parametrize("kind", LOSSLESS[1:])
def test_sentencepiece_learns_from_the_lines_that_it_would_skip(kind):
    long_line = " ".join(f"zyxxy{end}" for end in "abcdefgh" * 100)
    texts = ["short line", long_line, "𐌰𐌱" * 3000, " ".join(f"qwqwq{end}" for end in "abcdefgh") + "\u2585"]
    tokens = train(lambda: texts, TrainSettings(type=kind, vocab_size=330)).vocabulary.tokens.values()
    assert all(any(part in token for token in tokens) for part in ("zyx", "𐌰", "qwq"))


@pytest.mark.parametrize("kind", TYPES)
def test_special_token_text_in_the_corpus_is_not_learnt_as_the_token(kind):
    texts = [*corpus(), *["<s> </s> <unk> a<mask>b"] * 50]
    bundle = train(lambda: texts, TrainSettings(type=kind, vocab_size=500))
    assert not bundle.vocabulary.special_ids.intersection(document_ids(bundle, texts[-1]))


def test_the_marks_preset_keeps_vowel_signs_with_their_letters():
    texts = ["हिन्दी भाषा"] * 20
    lengths = {
        preset: len(document_ids(train(lambda: texts, TrainSettings(vocab_size=300, pre_tokenizer=preset)), "हिन्दी"))
        for preset in ("gpt2", "marks")
    }
    assert lengths == {"gpt2": 6, "marks": 1}


@pytest.mark.parametrize(("choice", "pieces"), [("deepseek", ["198", "4"]), ((r"\d", r" ?\p{L}+"), list("1984"))])
def test_other_pre_tokenizers_decide_where_merges_stop(choice, pieces):
    bundle = trained(pre_tokenizer=choice)
    assert [bundle.vocabulary.tokens[id_] for id_ in document_ids(bundle, "1984")] == pieces


@pytest.mark.parametrize("kind", ["bpe", "wordpiece"])
def test_added_tokens_match_in_documents_and_count_towards_the_size(kind):
    bundle = trained(kind, added_tokens=("<think>", "two words"))
    assert document_ids(bundle, "<think>two words") == [5, 6]
    assert bundle.vocabulary.size == 500
    assert bundle.engine.decode([1, 5], skip_special_tokens=True) == "<think>"


def test_wordpiece_leaves_its_alphabet_out_of_the_added_tokens():
    assert len(json.loads(trained("wordpiece").model)["added_tokens"]) == 5


@pytest.mark.parametrize("kind", TYPES)
def test_too_little_text_gives_a_smaller_vocabulary_and_a_warning(kind, caplog):
    settings = TrainSettings(type=kind, vocab_size=5000)
    bundle = train(lambda: ["a few words, a few words"], settings)
    warn_if_smaller(bundle, settings)
    size = bundle.vocabulary.size
    assert size < 400
    assert f"yields only {size} tokens, fewer than vocab_size 5000" in caplog.text


@pytest.mark.parametrize("kind", TYPES[1:])
def test_an_alphabet_that_overfills_the_vocabulary_is_an_error(kind):
    texts = [" ".join(map(chr, range(0x4E00, 0x5000)))] * 3
    with pytest.raises(InputError, match="vocab_size 300 is too small for the alphabet"):
        train(lambda: texts, TrainSettings(type=kind, vocab_size=300))


@pytest.mark.parametrize("kind", TYPES)
def test_an_error_while_reading_the_text_stops_training_and_keeps_its_class(kind):
    def texts():
        yield from corpus()
        raise PermissionError("the second shard")

    with pytest.raises(PermissionError, match="the second shard"):
        train(texts, TrainSettings(type=kind, vocab_size=400))


def test_no_text_is_an_error():
    with pytest.raises(InputError, match="no text"):
        train(lambda: ["", " \n"], TrainSettings())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "bytes"}, "the types are bpe, wordpiece"),
        ({"type": "unigram"}, "differently on every run"),
        ({"vocab_size": 260}, "too small for the alphabet.*at least 261"),
        ({"type": "sentencepiece-bpe", "vocab_size": 100}, "too small for the alphabet"),
        ({"special_tokens": ["EOS"]}, "could also be learnt"),
        ({"special_tokens": ["<|>"]}, "could also be learnt"),
        ({"pre_tokenizer": [r"\S+"]}, "'<s>' could also be learnt"),
        ({"type": "wordpiece", "special_tokens": ["<unk>", "EOS"]}, "could also be learnt"),
        ({"type": "sentencepiece-bpe", "special_tokens": ["<unk>", "EOS"]}, "could also be learnt"),
        ({"type": "wordpiece", "special_tokens": ["</s>"]}, "needs an unknown token"),
        ({"special_tokens": ["<s>", "<s>"]}, "listed 2 times"),
        ({"added_tokens": ["café"]}, "would not decode to itself"),
        ({"eos_token": "<end>"}, "not one of special_tokens"),
        ({"pre_tokenizer": "gpt3"}, "must be one of gpt2"),
        ({"pre_tokenizer": "whitespace"}, "for training it must be one of"),
        ({"pre_tokenizer": []}, "list of patterns"),
        ({"pre_tokenizer": ["("]}, "pre_tokenizer.*parenthesis"),
        ({"type": "wordpiece", "pre_tokenizer": "marks"}, "does not apply"),
        ({"type": "sentencepiece-bpe", "added_tokens": ["<a>"]}, "does not apply"),
        ({"sample_bytes": "3GiB"}, "2GiB at most"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_text_is_read(settings, message):
    with pytest.raises(InputError, match=message):
        check_settings(TrainSettings(**settings))


@pytest.mark.parametrize("option", ["limit_alphabet", "end_of_word_suffix", "dropout", "num_threads"])
def test_unrepeatable_options_are_refused_with_the_reason(option):
    with pytest.raises(ValidationError, match=f"{option} is refused, because training with it can't be repeated"):
        TrainSettings(**{option: 1})


@pytest.mark.parametrize("settings", [{"vocab_size": 0}, {"min_frequency": 0}, {"from": "x", "vocab_size": 500}])
def test_bad_sections_are_refused(settings):
    with pytest.raises(ValidationError):
        TypeAdapter(TokenizerSettings).validate_python(settings)


def test_a_section_with_from_is_an_import():
    adapter = TypeAdapter(TokenizerSettings)
    assert adapter.validate_python({"from": "a/path"}) == ImportSettings(source="a/path")
    assert adapter.validate_python({}) == TrainSettings()


def test_the_new_type_in_the_docs_works_with_one_registry_entry(monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs/architecture.md").read_text(encoding="utf-8")
    module = {}
    exec(page.partition("### A type of tokenizer")[2].split("```")[1].removeprefix("python"), module)
    monkeypatch.setitem(TRAINERS, "words", module["WORDS"])
    settings = TrainSettings(type="words", vocab_size=100)
    bundle = train(corpus, settings)
    assert [bundle.vocabulary.tokens[id_] for id_ in document_ids(bundle, "the zebra")] == ["the", "<unk>"]
    assert training_libraries(settings) == ("tokenizers",)
