"""Byte-level BPE. All 256 bytes are in the alphabet, so it has no unknowns and every text decodes to itself."""

from veritok._tokenizer.canonical import Json, serialize
from veritok._tokenizer.engines.base import Engine
from veritok._tokenizer.engines.tokenizers import load_library
from veritok._tokenizer.pretokenizers import LOSSLESS_PRESETS, byte_level, byte_level_alphabet, pre_tokenizer
from veritok._tokenizer.trainers.base import Trainer, Training, finish, learn, require_room, with_short_runs
from veritok._util.memory import memory_limit
from veritok._util.text import format_size
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError, UnreachableError

_BYTES_A_PLACE = 16
"""The least that the merge trainer's arrays take for each byte of the distinct words."""
_AT_SPACES: Json = {"type": "CharDelimiterSplit", "delimiter": " "}


def _untrained(settings: TrainSettings) -> Json:
    return {
        "pre_tokenizer": pre_tokenizer(settings.pre_tokenizer),
        "decoder": byte_level(),
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }


def _check(settings: TrainSettings) -> None:
    require_room(settings, 256, "bytes")
    if isinstance(settings.pre_tokenizer, str) and settings.pre_tokenizer not in LOSSLESS_PRESETS:
        raise InputError(
            f"pre_tokenizer is {settings.pre_tokenizer!r}; "
            f"for training it must be one of {', '.join(LOSSLESS_PRESETS)}, or a list of patterns"
        )
    tokenizer = load_library(serialize(_untrained(settings)))
    for token in (*settings.special_tokens, *settings.added_tokens):
        if tokenizer.decoder.decode([token]) != token:
            raise InputError(
                f"the token {token!r} can't be added: byte-level BPE uses its characters to stand for other bytes, "
                "so it would not decode to itself"
            )
    for token in settings.special_tokens:
        if [piece for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(token)] == [token]:
            raise _learnable(token)


def _train(training: Training) -> Engine:
    settings = training.settings
    document = _untrained(settings)
    is_preset = isinstance(settings.pre_tokenizer, str)
    model = (
        _learn_from_counts(document, training)
        if is_preset and not training.reference
        else _learn_by_library(document, training)
    )
    # `_check` saw each token alone; inside other text, a user's pattern may split it differently.
    if learnt := {left + right for left, right in model["merges"]}.intersection(settings.special_tokens):
        raise _learnable(min(learnt))
    return finish(document, model, training)


def _learn_by_library(document: Json, training: Training) -> Json:
    from tokenizers.pre_tokenizers import ByteLevel
    from tokenizers.trainers import BpeTrainer

    from veritok._tokenizer.chunks import has_short_chunks, spelt_out

    settings = training.settings
    trainer = BpeTrainer(
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        special_tokens=[*settings.special_tokens, *settings.added_tokens],
        initial_alphabet=ByteLevel.alphabet(),
        show_progress=False,
    )
    # A user's own patterns could join across any cut.
    if not isinstance(settings.pre_tokenizer, str) or not has_short_chunks(training.texts()):
        return learn(document, trainer, training)
    words = spelt_out(training.lines(), load_library(serialize(document)).pre_tokenizer, training.threads)
    return learn(document | {"pre_tokenizer": _AT_SPACES}, trainer, training, words)


def _learn_from_counts(document: Json, training: Training) -> Json:
    """The same model several times sooner: the library's time goes into splitting the same words again and again."""
    from veritok._tokenizer.trainers.merges import learn_merges
    from veritok._tokenizer.trainers.words import count_words

    settings = training.settings
    texts = (with_short_runs(text, training.edition) for text in training.texts())
    words = count_words(texts, load_library(serialize(document)).pre_tokenizer, training.threads)
    _require_memory(len(words.text) + len(words.counts), settings)
    tokens = dict.fromkeys([*settings.special_tokens, *settings.added_tokens, *sorted(byte_level_alphabet())])
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    merges = learn_merges(words, vocab, settings.vocab_size, settings.min_frequency)
    return {"type": "BPE", "vocab": vocab, "merges": merges}


def _require_memory(places: int, settings: TrainSettings) -> None:
    """Being killed half-way would say nothing of the cause."""
    needed, limit = places * _BYTES_A_PLACE, memory_limit()
    if limit is not None and needed > limit:
        raise UnreachableError(
            f"the sample's distinct words take {format_size(places)}, and merging them needs at least "
            f"{format_size(needed)} of memory, where {format_size(limit)} is the most that this process can have: "
            f"lower tokenizer.sample_bytes, which is {format_size(settings.sample_bytes)}"
        )


def _learnable(token: str) -> InputError:
    return InputError(
        f"the special token {token!r} could also be learnt from ordinary text, which would then yield its id; "
        'spell it so that the pre-tokenizer splits it, like "<eos>"'
    )


BPE = Trainer(_train, _check, libraries=("tokenizers",), options=("min_frequency", "pre_tokenizer", "added_tokens"))
