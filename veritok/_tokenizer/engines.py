"""The libraries that run tokenizers, `tokenizers` and `sentencepiece`, behind one interface.

Each is imported when a model first needs it, so that a build which reuses everything loads neither.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Self

from veritok._tokenizer.canonical import STAGES, Json, canonical_form, model_tokens, parse_object, serialize
from veritok._tokenizer.vocabulary import Vocabulary
from veritok.errors import InputError, IntegrityError, UnsupportedError, VeritokError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")

LOADING_NOTE = "LOADING.txt"
_HOW_TO_LOAD_SENTENCEPIECE = b"""\
This SentencePiece tokenizer loads with AutoTokenizer in transformers 5 or later.
Version 4 has no class that runs the model unconverted, so there use one of these, which give the same ids:

    sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
    veritok.load_tokenizer(DIGEST)
"""

_NO_SUCH_TOKEN = "\0no such token\0"
_NO_SUCH_ID = 2**32 - 1

_OWN_ROLES = ("bos", "eos", "unk", "pad")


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


class TokenizersEngine(Engine):
    """A model in the canonical form of `tokenizer.json`."""

    name = "tokenizers"
    file_name = "tokenizer.json"

    @classmethod
    def from_document(cls, document: Json) -> Self:
        """The engine for a parsed `tokenizer.json` in any spelling."""
        canonical, model = canonical_form(document)
        engine = cls(model)
        vars(engine)["document"] = canonical  # parsing it again takes a good part of an import's time
        return engine

    @cached_property
    def document(self) -> Json:
        document = parse_object(self.model, self.file_name)
        if not document.keys() >= {"model", "added_tokens", *STAGES}:
            raise _not_canonical()
        return document

    def load(self) -> None:
        for token in self.document["added_tokens"]:
            if self._plain.token_to_id(token["content"]) != token["id"]:
                raise InputError(f"`tokenizers` does not give the added token {token['content']!r} its id")
        if self._plain.get_vocab_size() == 0:
            raise InputError("the tokenizer's vocabulary is empty")

    def tokens(self) -> dict[int, str]:
        with input_errors("the tokenizer's vocabulary is malformed"):
            added = {token["id"]: token["content"] for token in self.document["added_tokens"]}
            return {id_: token for token, id_ in model_tokens(self.document["model"])} | added

    def special_ids(self) -> frozenset[int]:
        return frozenset(self._special)

    def own_roles(self) -> dict[str, str]:
        return {} if self._unknown is None else {"unk": self._unknown[0]}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return _encode(self._matching, texts)

    def encode_document(self, text: str) -> list[int]:
        [ids] = _encode(self._plain, [text])
        if self._spells_special_token(text, ids):
            [ids] = _encode(self._struck, [text])
        return ids

    def count_lost(self, text: str) -> int:
        tokenizer, unknown = self._with_unknown
        with input_errors("`tokenizers` can't encode the text"):
            encoding = tokenizer.encode(text, add_special_tokens=False)
        spans = (span for id_, span in zip(encoding.ids, encoding.offsets, strict=True) if id_ == unknown)
        return len({place for span in spans for place in range(*span)})

    @cached_property
    def can_lose(self) -> bool:
        from tokenizers.pre_tokenizers import ByteLevel

        model = self.document["model"]
        if model["type"] != "BPE":
            return self._unknown is not None
        is_byte_level = '"ByteLevel"' in json.dumps(self.document["pre_tokenizer"])
        return not (is_byte_level and all(byte in model["vocab"] for byte in ByteLevel.alphabet()))

    def frame(self, vocabulary: Vocabulary) -> tuple[list[int], list[int]]:
        # The post-processor is run on a stand-in for the text, so that every kind of it works alike.
        stand_in = self._matching.encode("", add_special_tokens=False)
        stand_in.pad(1, pad_id=_NO_SUCH_ID)
        ids = self._matching.post_process(stand_in).ids
        if ids.count(_NO_SUCH_ID) != 1:
            raise InputError("add_special_tokens can't be used: the post-processor drops or repeats the text")
        at = ids.index(_NO_SUCH_ID)
        return ids[:at], ids[at + 1 :]

    def decode(self, ids: list[int], *, skip_special_tokens: bool) -> str:
        with input_errors("`tokenizers` can't decode the ids"):
            return self._matching.decode(ids, skip_special_tokens=skip_special_tokens)

    def parts(self) -> dict[str, object]:
        model = self.document["model"]
        return {
            "model": {key: value for key, value in model.items() if key not in ("vocab", "merges")},
            "merges": [" ".join(pair) for pair in model.get("merges", [])],
            "scores": dict(model["vocab"]) if model["type"] == "Unigram" else {},
            "added_tokens": {token["content"]: token for token in self.document["added_tokens"]},
        } | {stage: self.document[stage] for stage in STAGES}

    def transformers_config(self, vocabulary: Vocabulary) -> dict[str, object]:
        # The generic class runs tokenizer.json as it is. A model's own class would rebuild parts of it.
        return {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}

    def extra_files(self) -> dict[str, bytes]:
        """`vocab.json` and `merges.txt` for BPE, byte for byte as `tokenizers` writes them."""
        model = self.document["model"]
        if model["type"] != "BPE":
            return {}
        by_id = dict(sorted(model["vocab"].items(), key=lambda item: item[1]))
        return {
            "vocab.json": json.dumps(by_id, separators=(",", ":"), ensure_ascii=False).encode(),
            "merges.txt": merges_file(model["merges"]),
        }

    @cached_property
    def _matching(self) -> "Tokenizer":
        return load_library(self.model)

    @cached_property
    def _plain(self) -> "Tokenizer":
        tokenizer = load_library(self.model)
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _struck(self) -> "Tokenizer":
        """`_plain`, over a model from which the special tokens have been struck out."""
        model = _strike_out(self.document["model"], set(self._special.values()))
        tokenizer = load_library(self.model)
        # Swapped in afterwards, because the added tokens take their ids from the model that they are loaded with.
        tokenizer.model = load_library(serialize({"model": model})).model
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _with_unknown(self) -> tuple["Tokenizer", int | None]:
        """A BPE model without an unknown token leaves characters out in silence, so it is lent one."""
        model = self.document["model"]
        if self._unknown or model["type"] != "BPE":
            return self._plain, self._unknown[1] if self._unknown else None
        lent = {"unk_token": _NO_SUCH_TOKEN, "vocab": model["vocab"] | {_NO_SUCH_TOKEN: _NO_SUCH_ID}}
        tokenizer = load_library(self.model)
        tokenizer.model = load_library(serialize({"model": model | lent})).model
        return tokenizer, _NO_SUCH_ID

    @cached_property
    def _special(self) -> dict[int, str]:
        return {token["id"]: token["content"] for token in self.document["added_tokens"] if token["special"]}

    @cached_property
    def _unknown(self) -> tuple[str, int] | None:
        """The model's unknown token and its id."""
        model = self.document["model"]
        if model.get("unk_id") is not None:
            return model["vocab"][model["unk_id"]][0], model["unk_id"]
        token = model.get("unk_token")
        return (token, model["vocab"][token]) if token is not None and token in model["vocab"] else None

    def _spells_special_token(self, text: str, ids: list[int]) -> bool:
        """Whether the model itself read part of the text as a special token, which the library's flag allows."""
        found = self._special.keys() & ids
        if self._unknown is not None and self._unknown[0] not in text:
            found.discard(self._unknown[1])
        return bool(found)


def merges_file(merges: list[list[str]]) -> bytes:
    """The bytes of a `merges.txt`."""
    return ("#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in merges)).encode()


def load_library(model: bytes) -> "Tokenizer":
    """A model loaded by `tokenizers`. One that truncates, pads or has dropout is refused."""
    from tokenizers import Tokenizer

    with input_errors("`tokenizers` can't read the tokenizer"):
        tokenizer = Tokenizer.from_str(model.decode())
    # Anyone can write to a store and name a file that veritok would never have stored.
    if tokenizer.truncation or tokenizer.padding or getattr(tokenizer.model, "dropout", None):
        raise _not_canonical()
    return tokenizer


def _not_canonical() -> IntegrityError:
    return IntegrityError("the stored tokenizer.json is not in canonical form, so veritok did not write it")


def _encode(tokenizer: "Tokenizer", texts: Sequence[str]) -> list[list[int]]:
    with input_errors("`tokenizers` can't encode the text"):
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]


def _strike_out(model: Json, tokens: set[str]) -> Json:
    """A model that can't read any text as one of `tokens`, with every other id unchanged."""
    if model["type"] == "Unigram":
        # An id is a position here, and the lowest score sets the price of an unknown, so the entries stay.
        return model | {"vocab": [["" if piece in tokens else piece, score] for piece, score in model["vocab"]]}
    tokens = tokens - {model.get("unk_token")}
    struck = model | {"vocab": {token: id_ for token, id_ in model["vocab"].items() if token not in tokens}}
    if model["type"] != "BPE":
        return struck
    if letters := sorted(token for token in tokens if len(token) == 1 and token in model["vocab"]):
        raise InputError(f"the special token {letters[0]!r} is a letter of the alphabet, so text can't do without it")
    prefix = len(model["continuing_subword_prefix"] or "")
    return struck | {"merges": [[a, b] for a, b in model["merges"] if tokens.isdisjoint((a, b, a + b[prefix:]))]}


class SentencePieceEngine(Engine):
    """A raw SentencePiece model, run as it is: converting one changes its ids, or loses them all."""

    name = "sentencepiece"
    file_name = "tokenizer.model"

    def load(self) -> None:
        spec = self._proto.trainer_spec
        size = self._processor.get_piece_size()
        for role in _OWN_ROLES:
            declared, used = getattr(spec, f"{role}_id"), getattr(self._processor, f"{role}_id")()
            # The library looks a role up by its piece and ignores the declared id; other readers do the opposite.
            if not spec.HasField(f"{role}_id") or declared == used or declared == -1:
                continue
            if not 0 <= declared < size:
                raise InputError(f"the SentencePiece model's {role}_id is {declared}, outside its {size} pieces")
            raise InputError(
                f"the SentencePiece model is inconsistent: its {role}_id is {declared}, but its {role}_piece "
                f"{getattr(spec, f'{role}_piece')!r} " + (f"has the id {used}" if used >= 0 else "is no control piece")
            )

    def tokens(self) -> dict[int, str]:
        with input_errors("`sentencepiece` can't list the model's pieces"):
            return dict(enumerate(self._processor.id_to_piece(list(range(self._processor.get_piece_size())))))

    def special_ids(self) -> frozenset[int]:
        return self._special

    def own_roles(self) -> dict[str, str]:
        ids = {role: getattr(self._processor, f"{role}_id")() for role in _OWN_ROLES}
        return {role: self._processor.id_to_piece(id_) for role, id_ in ids.items() if id_ >= 0}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.encode_document(text) for text in texts]

    def encode_document(self, text: str) -> list[int]:
        with input_errors("`sentencepiece` can't encode the text"):
            return list(self._processor.encode(text))

    def count_lost(self, text: str) -> int:
        pieces = zip(self.encode_document(text), self._processor.encode(text, out_type=str), strict=True)
        return min(sum(len(piece) for id_, piece in pieces if id_ == self._processor.unk_id()), len(text))

    def frame(self, vocabulary: Vocabulary) -> tuple[list[int], list[int]]:
        bos, eos = vocabulary.role_id("bos"), vocabulary.role_id("eos")
        return [] if bos is None else [bos], [] if eos is None else [eos]

    def decode(self, ids: list[int], *, skip_special_tokens: bool) -> str:
        if skip_special_tokens:
            return self._decode([id_ for id_ in ids if id_ not in self._special])
        # The library drops control pieces, so they are spelled out here, between the runs that it decodes.
        return "".join(
            "".join(self._processor.id_to_piece(list(run))) if control else self._decode(list(run))
            for control, run in groupby(ids, self._processor.is_control)
        )

    def parts(self) -> dict[str, object]:
        proto = self._proto
        kinds = proto.SentencePiece.Type
        return {
            "model": {field.name: str(value) for field, value in proto.trainer_spec.ListFields()},
            "scores": {piece.piece: piece.score for piece in proto.pieces},
            "added_tokens": {p.piece: kinds.Name(p.type) for p in proto.pieces if p.type != kinds.Value("NORMAL")},
            "normalizer": _describe(proto.normalizer_spec),
            "decoder": _describe(proto.denormalizer_spec),
        }

    def transformers_config(self, vocabulary: Vocabulary) -> dict[str, object]:
        before, after = self.frame(vocabulary)
        return {
            # Unlike a model's own class, this one runs `sentencepiece` and doesn't convert the model.
            "tokenizer_class": "SentencePieceBackend",
            "clean_up_tokenization_spaces": False,
            "split_special_tokens": True,
            "special_tokens_pattern": "_".join(["bos"] * len(before) + ["eos"] * len(after)) or "none",
        }

    def extra_files(self) -> dict[str, bytes]:
        return {LOADING_NOTE: _HOW_TO_LOAD_SENTENCEPIECE}

    def _decode(self, ids: list[int]) -> str:
        with input_errors("`sentencepiece` can't decode the ids"):
            return str(self._processor.decode(ids)) if ids else ""

    @cached_property
    def _processor(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor()
        with input_errors("`sentencepiece` can't read the model"):
            processor.load_from_serialized_proto(self.model)
        return processor

    @cached_property
    def _proto(self) -> Any:
        try:
            from sentencepiece.sentencepiece_model_pb2 import ModelProto
        except Exception as error:  # its generated code asks for a protobuf that it doesn't declare
            raise UnsupportedError(
                f"`sentencepiece` can't use this protobuf: pip install -U protobuf ({error})"
            ) from None

        with input_errors("`sentencepiece` can't read the model"):
            return ModelProto.FromString(self.model)

    @cached_property
    def _special(self) -> frozenset[int]:
        controls = self._processor.is_control(list(range(self._processor.get_piece_size())))
        return frozenset(id_ for id_, control in enumerate(controls) if control) | {self._processor.unk_id()}


def _describe(spec: Any) -> dict[str, object]:
    flags = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")
    rules = hashlib.sha256(spec.precompiled_charsmap).hexdigest()
    return {"name": spec.name, "rules": rules} | {flag: getattr(spec, flag) for flag in flags}


_ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (TokenizersEngine, SentencePieceEngine)}


def open_engine(name: str, model: bytes) -> Engine:
    """The engine that a manifest names, for this model."""
    if name not in _ENGINES:
        raise UnsupportedError(f"the tokenizer runs on {name!r}, an engine that this release of veritok doesn't have")
    return _ENGINES[name](model)
