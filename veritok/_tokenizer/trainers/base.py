"""What a type of tokenizer provides in order to be trained, and what the types share."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from veritok._tokenizer.canonical import Json, added_token, serialize
from veritok._tokenizer.engines.base import Engine
from veritok._tokenizer.engines.tokenizers import TokenizersEngine, load_library
from veritok.configs.editions import NEWEST, SHORT_RUNS
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError

if TYPE_CHECKING:
    from tokenizers.trainers import Trainer as LibraryTrainer

# The spellings by which a special token takes a role unless the settings say otherwise; the first one found wins.
_USUAL_SPELLINGS = {
    "bos": ("<s>", "<bos>", "[BOS]", "<|bos|>", "<|begin_of_text|>", "<|startoftext|>"),
    "eos": ("</s>", "<eos>", "[EOS]", "<|eos|>", "<|end_of_text|>", "<|endoftext|>"),
    "unk": ("<unk>", "[UNK]", "<|unk|>"),
    "pad": ("<pad>", "[PAD]", "<|pad|>", "<|padding|>"),
    "cls": ("<cls>", "[CLS]"),
    "sep": ("<sep>", "[SEP]"),
    "mask": ("<mask>", "[MASK]", "<|mask|>"),
}

# Merging takes time that grows with the square of a word's length: a word of a megabyte would take many minutes.
_MAX_RUN, _FIRST_MAX_RUN = 2**10, 2**14
# What `\s` matches in a pre-tokenizer's pattern, but for the newline. Any mixture of these is one word.
_BLANKS, _FIRST_BLANKS = " \t\v\f\r\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000", " \t"


@dataclass(frozen=True)
class Training:
    """One training run. Its result may depend on `texts`, `settings` and `edition`, and on nothing else."""

    texts: Callable[[], Iterable[str]]
    settings: TrainSettings
    edition: int
    threads: int
    reference: bool
    """For an audit: the library splits the words and makes the merges, and nothing of a fast trainer is used."""

    def lines(self) -> Iterator[str]:
        return training_lines(self.texts(), self.edition)


@dataclass(frozen=True)
class Trainer:
    """A type of tokenizer."""

    train: Callable[[Training], Engine]
    check: Callable[[TrainSettings], None]
    """Raises `InputError` for settings that can't work, whatever the text."""
    libraries: tuple[str, ...]
    """The distributions whose versions shape the result."""
    options: tuple[str, ...] = ()
    """Which of the settings that only some types have apply to this one."""


def training_lines(texts: Iterable[str], edition: int = NEWEST) -> Iterator[str]:
    """The text as `tokenizers` reads a file: cut at U+000A only, and each line with its newline.

    The one change is a line break after every `_MAX_RUN` characters of an unbroken run.
    """
    return (line + "\n" for text in texts for line in with_short_runs(text, edition).split("\n"))


def with_short_runs(text: str, edition: int) -> str:
    """A document with the line breaks that `training_lines` adds."""
    limit, blanks = (_MAX_RUN, _BLANKS) if edition >= SHORT_RUNS else (_FIRST_MAX_RUN, _FIRST_BLANKS)
    # A longer run would fill one of these windows, so most documents need no closer look.
    windows = [text[start : start + limit // 2] for start in range(0, len(text) - limit // 2, limit // 2)]
    if any(map(str.isspace, windows)):
        text = _with_breaks(text, f"[{blanks}]", limit)
    return text if all(" " in window for window in windows) else _with_breaks(text, "[^ \t\n]", limit)


def _with_breaks(text: str, kind: str, limit: int) -> str:
    """A line break after every `limit` characters in each run of this kind of character."""
    return re.sub(
        f"{kind}(?<!{kind}{kind}){kind}{{{limit},}}",
        lambda run: "\n".join(run[0][start : start + limit] for start in range(0, len(run[0]), limit)),
        text,
    )


def roles_of(settings: TrainSettings) -> dict[str, str]:
    """Which special token plays which role."""
    usual = {
        role: next((token for token in spellings if token in settings.special_tokens), "")
        for role, spellings in _USUAL_SPELLINGS.items()
    }
    return {role: token for role, token in (usual | settings.chosen_roles()).items() if token}


def unknown_token(settings: TrainSettings) -> str:
    """The unknown token, for a type that can't do without one."""
    if token := roles_of(settings).get("unk"):
        return token
    raise InputError(f'{settings.type} needs an unknown token: add "<unk>" to special_tokens, or set unk_token')


def require_room(settings: TrainSettings, alphabet: int, description: str) -> None:
    """Refuse a vocabulary that is full before anything is learnt."""
    reserved = len(settings.special_tokens) + len(settings.added_tokens)
    if settings.vocab_size < alphabet + reserved:
        raise InputError(
            f"vocab_size {settings.vocab_size} is too small for the alphabet: {alphabet} {description} and "
            f"{reserved} special or added tokens need at least {alphabet + reserved}"
        )


def learn(document: Json, trainer: "LibraryTrainer", training: Training, lines: Iterable[str] | None = None) -> Json:
    """The model that `trainer` learns for an untrained tokenizer.json, by default from the training's lines."""
    tokenizer = load_library(serialize(document))
    with _environment(
        TOKENIZERS_PARALLELISM=str(training.threads > 1).lower(), RAYON_NUM_THREADS=str(training.threads)
    ):
        tokenizer.train_from_iterator(_then_on_one_thread(training.lines() if lines is None else lines), trainer)
    model: Json = json.loads(tokenizer.to_str())["model"]
    return model


def _then_on_one_thread(items: Iterable[str]) -> Iterator[str]:
    """Counting words gains from threads, but most merges touch too few words to be worth sharing out."""
    yield from items
    os.environ["TOKENIZERS_PARALLELISM"] = "false"


def finish(document: Json, model: Json, training: Training) -> TokenizersEngine:
    """The trained tokenizer. Of the tokens that the trainer was told to reserve, only the user's are added tokens."""
    added = [added_token(token, special=True) for token in training.settings.special_tokens]
    added += [added_token(token, special=False) for token in training.settings.added_tokens]
    return TokenizersEngine.from_document(document | {"model": model, "added_tokens": added})


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set environment variables for a while: the Rust libraries take their thread counts from nowhere else."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
