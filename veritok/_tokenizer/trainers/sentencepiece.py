"""SentencePiece's BPE and Unigram, set up so that training repeats, skips no text, and loses none."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from veritok._tokenizer.engines.base import Engine, input_errors
from veritok._tokenizer.engines.sentencepiece import SentencePieceEngine
from veritok._tokenizer.trainers.base import Trainer, Training, require_room, roles_of, unknown_token
from veritok._util.release import require
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError

# The library skips, in silence, any input over 4,192 bytes or with U+2585 in it. A character is at most 4 bytes.
_LINE_BREAKS = re.compile("[\n\u2585]")
_MAX_CHARS = 1000

# The library writes a space as U+2581, so a real U+2581 would decode as a space. The model's own normalizer escapes
# it with two noncharacters and its denormalizer undoes that, so plain `sentencepiece` round-trips every text.
_ESCAPES = (("\u2581", "\ufdd0\ufdd1"), ("\ufdd0", "\ufdd0\ufdd0"))
_KEEP_SPACES: dict[str, Any] = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}

_ERRORS_ONLY = 2
_OPTIONS: dict[str, Any] = {
    "byte_fallback": True,
    "allow_whitespace_only_pieces": True,
    # More threads change Unigram's pieces, and the library's own sampling ignores its seed.
    "num_threads": 1,
    "input_sentence_size": 0,
    "shuffle_input_sentence": False,
    "hard_vocab_limit": False,
    "minloglevel": _ERRORS_ONLY,
}


def _check(settings: TrainSettings) -> None:
    require("sentencepiece")
    unknown_token(settings)
    require_room(settings, 256, "bytes")
    for token in settings.special_tokens:
        if len(token) == 1 or token.isalpha():
            raise InputError(
                f"the special token {token!r} could also be learnt from ordinary text; "
                'spell it with punctuation, like "<eos>"'
            )


def _sentences(training: Training) -> Iterator[str]:
    """All the text, in stretches that the library accepts. Long lines are cut before a space where there is one."""
    for whole_line in training.lines():
        for line in _LINE_BREAKS.split(whole_line):
            start = 0
            while len(line) - start > _MAX_CHARS:
                space = line.rfind(" ", start + 1, start + _MAX_CHARS)
                end = space if space > 0 else start + _MAX_CHARS
                yield line[start:end]
                start = end
            if start < len(line):
                yield line[start:]


def _special_pieces(settings: TrainSettings) -> dict[str, Any]:
    """Options that give each special token the id of its place in `special_tokens`."""
    roles = roles_of(settings)
    options: dict[str, Any] = {}
    placed: list[str] = []
    for role in ("unk", "eos", "bos", "pad"):
        token = roles.get(role)
        options[f"{role}_id"] = -1
        if token is not None and token not in placed:
            options |= {f"{role}_id": settings.special_tokens.index(token), f"{role}_piece": token}
            placed.append(token)
    # `user_defined_symbols` would be matched in text; control symbols never are.
    return options | {"control_symbols": [token for token in settings.special_tokens if token not in placed]}


@contextmanager
def _alphabet_errors(settings: TrainSettings) -> Iterator[None]:
    """The size of the alphabet is known only to the library, which gives it in an error message."""
    try:
        yield
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. [0-9]+ vs ([0-9]+)", str(error)):
            require_room(settings, int(needed[1]) - len(settings.special_tokens), "bytes and common characters")
        raise


def _train(model_type: str, training: Training) -> Engine:
    from sentencepiece import SentencePieceNormalizer, SentencePieceTrainer, set_min_log_level
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    set_min_log_level(_ERRORS_ONLY)
    escape = SentencePieceNormalizer(norm_map=_ESCAPES, escape_whitespaces=True, **_KEEP_SPACES)
    unescape = SentencePieceNormalizer(norm_map=[(b, a) for a, b in _ESCAPES], escape_whitespaces=False, **_KEEP_SPACES)
    # Read first: the library would turn an error of the store's into one of its own.
    sentences = list(_sentences(training))
    written = io.BytesIO()
    with input_errors("SentencePiece can't train on this text"), _alphabet_errors(training.settings):
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=written,
            model_type=model_type,
            vocab_size=training.settings.vocab_size,
            normalizer=escape,
            **_special_pieces(training.settings),
            **_OPTIONS,
        )
    model = ModelProto.FromString(written.getvalue())
    model.denormalizer_spec.ParseFromString(unescape.serialized_normalizer_spec())
    return SentencePieceEngine(model.SerializeToString(deterministic=True))


SENTENCEPIECE_BPE = Trainer(partial(_train, "bpe"), _check, libraries=("sentencepiece",))
SENTENCEPIECE_UNIGRAM = Trainer(partial(_train, "unigram"), _check, libraries=("sentencepiece",))
