"""Training. A type of tokenizer is one module in this package and one entry in `TRAINERS`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.templates import given_templates, plain_markers
from veritok._tokenizer.trainers.base import Trainer, Training, roles_of
from veritok._tokenizer.trainers.bpe import BPE
from veritok._tokenizer.trainers.sentencepiece import SENTENCEPIECE_BPE, SENTENCEPIECE_UNIGRAM
from veritok._tokenizer.trainers.wordpiece import WORDPIECE
from veritok.configs.editions import NEWEST
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError

log = logging.getLogger(__name__)

TRAINERS: dict[str, Trainer] = {
    "bpe": BPE,
    "wordpiece": WORDPIECE,
    "sentencepiece-bpe": SENTENCEPIECE_BPE,
    "sentencepiece-unigram": SENTENCEPIECE_UNIGRAM,
}

# The libraries count pairs and index text with 32-bit signed integers.
_MAX_SAMPLE_BYTES = 2**31


def check_settings(settings: TrainSettings) -> None:
    """Raise `InputError` for settings that can't work, whatever the text."""
    trainer, settings = _trainer(settings), _with_markers(settings)
    if given_templates(settings.chat_template) and "sentencepiece" in trainer.libraries:
        raise InputError(f"chat_template does not apply to the type {settings.type}: for conversations, train a bpe")
    if settings.sample_bytes > _MAX_SAMPLE_BYTES:
        raise InputError("sample_bytes can be 2GiB at most: beyond that, the trainers' 32-bit counts may overflow")
    for option in ("pre_tokenizer", "added_tokens"):
        if _is_unused(option, settings):
            raise InputError(f"{option} does not apply to the type {settings.type}")
    for token, count in Counter([*settings.special_tokens, *settings.added_tokens]).items():
        if count > 1:
            raise InputError(f"the token {token!r} is listed {count} times in special_tokens and added_tokens")
    for role, token in roles_of(settings).items():
        if token not in settings.special_tokens:
            raise InputError(f"{role}_token is {token!r}, which is not one of special_tokens")
    trainer.check(settings)


def training_libraries(settings: TrainSettings) -> tuple[str, ...]:
    """The distributions whose versions shape the result."""
    return _trainer(settings).libraries


def train(
    texts: Callable[[], Iterable[str]],
    settings: TrainSettings,
    *,
    edition: int = NEWEST,
    threads: int = 1,
    reference: bool = False,
) -> TokenizerBundle:
    """Train on the documents that each call of `texts` yields. `threads` and `reference` change only the speed."""
    check_settings(settings)
    if not any(text.strip(" \t\r\n") for text in texts()):
        raise InputError("there is no text to train a tokenizer on")
    if _is_unused("min_frequency", settings):
        log.warning("min_frequency has no effect on the type %s", settings.type)
    engine = _trainer(settings).train(Training(texts, settings := _with_markers(settings), edition, threads, reference))
    roles = dict.fromkeys(engine.own_roles(), "") | roles_of(settings)
    return TokenizerBundle.create(engine, roles, given_templates(settings.chat_template))


def warn_if_smaller(bundle: TokenizerBundle, settings: TrainSettings) -> None:
    """Apart from `train`, which may run on a worker whose log nobody reads, or not run at all if it is cached."""
    if (size := bundle.vocabulary.size) < settings.vocab_size:
        log.warning("the text yields only %d tokens, fewer than vocab_size %d", size, settings.vocab_size)


def _with_markers(settings: TrainSettings) -> TrainSettings:
    """A marker that the chat template writes would otherwise be cut into pieces, which any message could spell."""
    listed = {*settings.special_tokens, *settings.added_tokens}
    markers = [marker for marker in plain_markers(settings.chat_template or "") if marker not in listed]
    return settings.model_copy(update={"special_tokens": (*settings.special_tokens, *markers)})


def _trainer(settings: TrainSettings) -> Trainer:
    if settings.type == "unigram":
        raise InputError(
            "the type unigram is refused, because `tokenizers` trains it differently on every run; "
            "use sentencepiece-unigram"
        )
    if settings.type not in TRAINERS:
        raise InputError(f"unknown tokenizer type {settings.type!r}; the types are {', '.join(TRAINERS)}")
    return TRAINERS[settings.type]


def _is_unused(option: str, settings: TrainSettings) -> bool:
    """Whether an option has been changed from its default though the type doesn't read it."""
    changed = bool(getattr(settings, option) != TrainSettings.model_fields[option].default)
    return changed and option not in _trainer(settings).options
