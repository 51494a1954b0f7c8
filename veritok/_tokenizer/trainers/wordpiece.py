"""WordPiece, as cased BERT has it: text is split at spaces, punctuation and Chinese characters, and spaces are lost."""

from veritok._tokenizer.canonical import Json, serialize
from veritok._tokenizer.engines.base import Engine
from veritok._tokenizer.engines.tokenizers import load_library
from veritok._tokenizer.trainers.base import Trainer, Training, finish, learn, require_room, unknown_token
from veritok.configs.editions import SHORT_RUNS
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError

_PREFIX = "##"
_MAX_WORD_CHARS = 100
"""A longer word is the unknown token whatever the vocabulary, so merging its letters would only waste time and ids."""
_WITHOUT_LONG_WORDS: Json = {
    "type": "Split",
    "pattern": {"Regex": rf"\A.{{{_MAX_WORD_CHARS + 1},}}"},
    "behavior": "Removed",
    "invert": False,
}


def _untrained(settings: TrainSettings) -> Json:
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": False, "lowercase": False}
    return {
        "normalizer": {"type": "BertNormalizer"} | flags,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": _PREFIX, "cleanup": False},
        "model": {
            "type": "WordPiece",
            "vocab": {},
            "unk_token": unknown_token(settings),
            "continuing_subword_prefix": _PREFIX,
            "max_input_chars_per_word": _MAX_WORD_CHARS,
        },
    }


def _check(settings: TrainSettings) -> None:
    require_room(settings, 1, "character")
    splitter = load_library(serialize(_untrained(settings))).pre_tokenizer
    for token in settings.special_tokens:
        if len(splitter.pre_tokenize_str(token.removeprefix(_PREFIX))) == 1:
            raise InputError(
                f"the special token {token!r} could also be learnt from ordinary text, which would then yield its id; "
                'spell it with punctuation, like "[EOS]"'
            )


def _train(training: Training) -> Engine:
    from tokenizers.trainers import WordPieceTrainer

    settings = training.settings
    document = learner = _untrained(settings)
    if training.edition >= SHORT_RUNS:
        steps = [document["pre_tokenizer"], _WITHOUT_LONG_WORDS]
        learner = document | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
    # Told to learn nothing, the trainer returns the alphabet: each character, and `##c` for those inside words.
    alphabet = learn(learner, WordPieceTrainer(vocab_size=0, show_progress=False), training)["vocab"]
    require_room(settings, len(alphabet), "forms of the text's characters")
    # The library would number the `##c` tokens in hash order, and ids break ties between merges. Reserving them
    # in sorted order is what makes the result repeatable.
    inner = sorted(token for token in alphabet if len(token) > 1)
    trainer = WordPieceTrainer(
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        special_tokens=[*settings.special_tokens, *settings.added_tokens, *inner],
        show_progress=False,
    )
    return finish(document, learn(learner, trainer, training), training)


WORDPIECE = Trainer(_train, _check, libraries=("tokenizers",), options=("min_frequency", "added_tokens"))
