"""What every engine can do, and what it says about its tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from veritok.errors import InputError, VeritokError

ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer's tokens, added ones included."""

    tokens: Mapping[int, str] = field(repr=False)
    special_ids: frozenset[int]
    roles: Mapping[str, str]
    libraries: tuple[str, ...]
    """The distributions whose versions shape the ids."""
    has_unknown: bool = True
    """Whether the model itself gives an unknown token. The role may be filled even if it doesn't."""

    @property
    def counts_unknown_in_chat(self) -> bool:
        """False where the unknown token in a conversation would rather be a marker that its template wrote."""
        return self.has_unknown and self.roles.get("unk") not in (self.roles.get("bos"), self.roles.get("eos"))

    @property
    def size(self) -> int:
        return len(self.tokens)

    @cached_property
    def max_id(self) -> int:
        """The largest id. It is more than `size - 1` if the ids have gaps."""
        return max(self.tokens)

    @property
    def special_tokens(self) -> tuple[str, ...]:
        return tuple(self.tokens[id_] for id_ in sorted(self.special_ids))

    def id_of(self, token: str) -> int | None:
        return self._ids.get(token)

    def role_id(self, role: str) -> int | None:
        return self.id_of(self.roles[role]) if role in self.roles else None

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in self.tokens.items()}


class Engine(ABC):
    """One model, run by its reference library. It does no work until it is asked, and may be shared by threads."""

    name: ClassVar[str]
    """What manifests call the engine; also the distribution that holds its library."""
    file_name: ClassVar[str]
    """What the model is called in a fetched folder."""

    def __init__(self, model: bytes) -> None:
        self.model = model

    @abstractmethod
    def load(self) -> None:
        """Load the model now, or raise `InputError` with the reason why it can't be used."""

    @abstractmethod
    def tokens(self) -> dict[int, str]:
        """Every token, by id."""

    @abstractmethod
    def special_ids(self) -> frozenset[int]:
        """The ids that stand for no text."""

    @abstractmethod
    def own_roles(self) -> dict[str, str]:
        """The roles that the model itself assigns."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The library's ids for each text, with nothing put around them."""

    @abstractmethod
    def encode_document(self, text: str) -> list[int]:
        """The ids of a text in which the spelling of a special token is ordinary text."""

    @abstractmethod
    def count_lost(self, text: str) -> int:
        """How many of a text's characters become the unknown token, or nothing for want of one."""

    @property
    def has_unknown(self) -> bool:
        return "unk" in self.own_roles()

    @property
    def can_lose(self) -> bool:
        """False if it is plain that `count_lost` is always 0."""
        return True

    @abstractmethod
    def frame(self, vocabulary: Vocabulary) -> tuple[list[int], list[int]]:
        """The ids that `add_special_tokens` puts before and after a text."""

    @abstractmethod
    def decode(self, ids: list[int], *, skip_special_tokens: bool) -> str:
        """The text of ids that are all in the vocabulary."""

    @abstractmethod
    def parts(self) -> dict[str, object]:
        """What decides the ids apart from the tokens, by name, for telling two models apart."""

    @abstractmethod
    def transformers_config(self, vocabulary: Vocabulary) -> dict[str, object]:
        """What `tokenizer_config.json` must say, roles aside, for `transformers` to give the same ids."""

    def extra_files(self) -> dict[str, bytes]:
        """What else a fetched folder holds: other spellings of the model, or a note."""
        return {}


@contextmanager
def input_errors(what: str) -> Iterator[None]:
    """Report a library's failure as an `InputError`. They raise bare `Exception`s, and a Rust panic is not one."""
    try:
        yield
    except (VeritokError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{what}: {' '.join(str(error).split())}") from error
