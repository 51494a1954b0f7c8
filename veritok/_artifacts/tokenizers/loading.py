"""The tokenizer that a training script holds, and loading one by its digest."""

import functools
import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self, SupportsIndex, TypedDict, Unpack

from veritok._artifacts.cache import DiskCache
from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.sources import HUB_PREFIX
from veritok._util.arguments import whole_number
from veritok._util.files import cache_folder
from veritok.errors import InputError
from veritok.storage import refs
from veritok.storage.digests import parse_digest
from veritok.storage.opening import is_fetched, locate
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import StoreLike

Ids = Iterable[SupportsIndex] | SupportsIndex

Side = Literal["left", "right"]
Padding = Literal["longest", "max_length"] | bool
Rows = list[list[int]]


def load_tokenizer(
    ref: RefOrFolder, store: StoreLike = None, *, cache: str | os.PathLike[str] | None = None
) -> "Tokenizer":
    """The tokenizer that a REF or a fetched folder names, or that of the dataset or checkpoint that it names.

    Every byte is checked against the digest. `store` is a folder or an s3://, http:// or https:// URL. What is read
    is kept in the folder `cache` (by default `VERITOK_CACHE`, or else `~/.cache/veritok`), so a full digest loads
    offline from then on. A name is looked up every time, because it may have moved.
    """
    ref, store = unpack(ref, store)
    if _names_loose_files(ref):
        raise InputError(
            f"{ref} has no manifest to be checked against: give a REF or the top of a fetched folder, "
            "or store it first with `veritok.import_tokenizer`"
        )
    located = functools.cache(lambda: locate(ref, store))
    digest = (parse_digest(ref) if isinstance(ref, str) else None) or located()[1]
    return Tokenizer(TokenizerBundle.load(DiskCache(lambda: located()[0], cache_folder(cache)), digest))


def _names_loose_files(ref: str | os.PathLike[str]) -> bool:
    if isinstance(ref, str) and (refs.name_in(ref) or parse_digest(ref)):
        return False
    return os.fspath(ref).startswith(HUB_PREFIX) or (os.path.exists(ref) and not is_fetched(ref))


class EncodeOptions(TypedDict, total=False):
    """The keyword arguments of the `encode` methods; `Shape` has their defaults."""

    add_special_tokens: bool
    split_special_tokens: bool
    max_length: int | None
    truncation: bool
    truncation_side: Side
    padding: Padding
    padding_side: Side
    return_tensors: Literal["np", "pt"] | None


@dataclass(frozen=True)
class Shape:
    """How ids are framed, cut, padded and returned."""

    add_special_tokens: bool = False
    split_special_tokens: bool = False
    max_length: int | None = None
    truncation: bool = False
    truncation_side: Side = "right"
    padding: Padding = False
    padding_side: Side = "right"
    return_tensors: Literal["np", "pt"] | None = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[object, ...]] = {
            "add_special_tokens": (False, True),
            "split_special_tokens": (False, True),
            "truncation": (False, True),
            "truncation_side": ("left", "right"),
            "padding": (False, True, "longest", "max_length"),
            "padding_side": ("left", "right"),
            "return_tensors": (None, "np", "pt"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} is {getattr(self, name)!r}; it must be one of {allowed}")
        if (self.truncation or self.padding == "max_length") != (self.max_length is not None):
            raise InputError('max_length goes together with truncation=True or padding="max_length"')
        if self.max_length is not None:
            whole_number("max_length", self.max_length, 0)

    @classmethod
    def of(cls, options: EncodeOptions) -> Self:
        known = EncodeOptions.__annotations__
        if unknown := sorted(options.keys() - known):
            raise InputError(f"there is no option {unknown[0]}; the options are {', '.join(known)}")
        return cls(**options)

    def fit(self, ids: list[int], before: list[int], after: list[int]) -> list[int]:
        """`ids` inside their frame. Truncation takes from the text, never from the frame."""
        if self.truncation and self.max_length is not None:
            room = int(self.max_length) - len(before) - len(after)
            if room < 0:
                raise InputError(f"max_length {self.max_length} has no room for the special tokens that are added")
            ids = ids[:room] if self.truncation_side == "right" else ids[max(0, len(ids) - room) :]
        return [*before, *ids, *after]

    def pad(self, rows: Rows, filler: int | None) -> Rows:
        if not self.padding:
            return rows
        if filler is None:
            raise InputError("the tokenizer has no pad token; import it again with pad_token set")
        longest = max(map(len, rows), default=0)
        width = self.max_length if self.padding == "max_length" and self.max_length is not None else longest
        if longest > width:
            raise InputError(f"a text has {longest} ids, more than max_length {width}; set truncation=True to cut it")
        fills = ([filler] * (width - len(row)) for row in rows)
        return [
            row + fill if self.padding_side == "right" else fill + row for row, fill in zip(rows, fills, strict=True)
        ]

    def convert(self, rows: Rows) -> Any:
        """The rows as they are, or as a two-dimensional int64 array or tensor."""
        if self.return_tensors is None:
            return rows
        if len({len(row) for row in rows}) > 1:
            raise InputError("texts of different lengths don't make a tensor; set padding=True")
        import numpy as np  # only tensors need it

        array = np.array(rows, dtype=np.int64).reshape(len(rows), len(rows[0]) if rows else 0)
        if self.return_tensors == "np":
            return array
        try:
            import torch
        except ImportError as error:
            raise InputError('return_tensors="pt" needs PyTorch: pip install torch') from error
        return torch.from_numpy(array)


class Tokenizer:
    """A tokenizer with a digest. It can't be changed, so it can be shared by threads and sent to other processes.

    The `encode` methods take these keyword arguments. By default they add, cut and pad nothing.

    - `add_special_tokens`: put around the text what the tokenizer itself prescribes, such as `[CLS]` and `[SEP]`.
    - `split_special_tokens`: read a special token's spelling as ordinary text, as a build does.
    - `truncation` with `max_length`, and `truncation_side`: "right" or "left".
    - `padding`: True for the longest in the batch, or "max_length"; and `padding_side`.
    - `return_tensors`: "np" or "pt" for an int64 array or tensor in place of lists.
    """

    def __init__(self, bundle: TokenizerBundle) -> None:
        self._bundle = bundle

    def __repr__(self) -> str:
        return f"Tokenizer({self.digest})"

    def __len__(self) -> int:
        return self.vocab_size

    @property
    def digest(self) -> str:
        """The SHA-256 of its manifest, which fixes every id."""
        return self._bundle.digest

    @property
    def vocab_size(self) -> int:
        """How many tokens there are, added ones included."""
        return self._bundle.vocabulary.size

    @property
    def max_id(self) -> int:
        """The largest id. An embedding needs `max_id + 1` rows, which is more than `vocab_size` if ids have gaps."""
        return self._bundle.vocabulary.max_id

    @property
    def bos_id(self) -> int | None:
        """The id that begins a text, if there is one."""
        return self._bundle.vocabulary.role_id("bos")

    @property
    def eos_id(self) -> int | None:
        """The id that ends a text, if there is one."""
        return self._bundle.vocabulary.role_id("eos")

    @property
    def unk_id(self) -> int | None:
        """The id for what the vocabulary can't spell, if there is one."""
        return self._bundle.vocabulary.role_id("unk")

    @property
    def pad_id(self) -> int | None:
        """The id that fills a batch, if there is one."""
        return self._bundle.vocabulary.role_id("pad")

    # The names that code written for `transformers` asks for.
    bos_token_id, eos_token_id, unk_token_id, pad_token_id = bos_id, eos_id, unk_id, pad_id

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as the vocabulary spells it, or None."""
        return self._bundle.vocabulary.id_of(token)

    def id_to_token(self, id_: SupportsIndex) -> str | None:
        """The vocabulary's spelling of an id, or None."""
        return self._bundle.vocabulary.tokens.get(operator.index(id_))  # a tensor would be looked up by identity

    def encode(self, text: str, **options: Unpack[EncodeOptions]) -> Any:
        """The ids of one text: a list, or one-dimensional with `return_tensors`."""
        return self.encode_batch([text], **options)[0]

    def encode_batch(self, texts: Iterable[str], **options: Unpack[EncodeOptions]) -> Any:
        """The ids of each text: lists, or two-dimensional with `return_tensors`."""
        shape = Shape.of(options)
        return shape.convert(self._padded(self._rows(texts, shape), shape))

    def __call__(self, texts: str | Iterable[str], **options: Unpack[EncodeOptions]) -> dict[str, Any]:
        """`input_ids`, and an `attention_mask` that is 0 where they are padding.

        As in `transformers`, one string gives flat lists, but with `return_tensors` a batch of one.
        """
        shape = Shape.of(options)
        rows = self._rows([texts] if isinstance(texts, str) else texts, shape)
        mask = shape.pad([[1] * len(row) for row in rows], 0)
        batch = {"input_ids": self._padded(rows, shape), "attention_mask": mask}
        flat = isinstance(texts, str) and shape.return_tensors is None
        return {key: value[0] if flat else shape.convert(value) for key, value in batch.items()}

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """The text of one id, or of a list, array or tensor of them."""
        values = _integers(ids)
        # `tokenizers` would leave an unknown id out without a word.
        if unknown := [id_ for id_ in values if self.id_to_token(id_) is None]:
            raise InputError(f"the id {unknown[0]} is not in the vocabulary, whose largest id is {self.max_id}")
        return self._bundle.engine.decode(values, skip_special_tokens=skip_special_tokens)

    def batch_decode(self, rows: Iterable[Ids], *, skip_special_tokens: bool = False) -> list[str]:
        """The text of each row."""
        return [self.decode(row, skip_special_tokens=skip_special_tokens) for row in rows]

    def _rows(self, texts: Iterable[str], shape: Shape) -> Rows:
        engine, checked = self._bundle.engine, _checked(texts)
        rows = list(map(engine.encode_document, checked)) if shape.split_special_tokens else engine.encode(checked)
        before, after = engine.frame(self._bundle.vocabulary) if shape.add_special_tokens else ([], [])
        return [shape.fit(row, before, after) for row in rows]

    def _padded(self, rows: Rows, shape: Shape) -> Rows:
        return shape.pad(rows, self.pad_id) if shape.padding else rows


def _integers(ids: Ids) -> list[int]:
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(values, str | bytes):
        raise InputError(f"decode takes ids, not {type(values).__name__}")
    try:
        return [operator.index(id_) for id_ in (values if isinstance(values, Iterable) else [values])]
    except TypeError as error:
        raise InputError("decode takes one sequence of integers; for several, use batch_decode") from error


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise InputError("encode_batch takes a list of texts; for one text, use encode")
    checked = list(texts)
    for text in checked:
        if not isinstance(text, str):
            raise InputError(f"only strings can be encoded, not {type(text).__name__}")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode: it has a lone surrogate at {error.start}") from error
    return checked
