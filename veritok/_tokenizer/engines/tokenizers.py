"""Models that the `tokenizers` library runs."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from veritok._tokenizer.canonical import STAGES, Json, canonical_form, model_tokens, parse_object, serialize
from veritok._tokenizer.engines.base import Engine, Vocabulary, input_errors
from veritok.errors import InputError, IntegrityError

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from tokenizers.pre_tokenizers import PreTokenizer

_NO_SUCH_TOKEN = "\0no such token\0"
_NO_SUCH_ID = 2**32 - 1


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
        [ids] = self.encode_plainly([text])
        if self._spells_special_token(text, ids):
            [ids] = _encode(self._struck, [text])
        return ids

    def encode_plainly(self, texts: Sequence[str]) -> list[list[int]]:
        """As `encode_document` for each text, except where the model itself gives a special token's id."""
        return _encode(self._plain, texts)

    @property
    def splitter(self) -> "PreTokenizer":
        splitter: PreTokenizer = self._plain.pre_tokenizer
        return splitter

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The library's ids, and the characters that each stands for."""
        with input_errors("`tokenizers` can't encode the text"):
            [encoding] = self._matching.encode_batch([text], add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def respelt(self, spellings: Mapping[str, str]) -> Self:
        """A copy in which these added tokens have other spellings, so that their own are text. None is special."""
        model = self.document["model"]
        if model["type"] == "Unigram":
            model = model | {"vocab": [[spellings.get(piece, piece), score] for piece, score in model["vocab"]]}
        else:
            vocab = {spellings.get(token, token): id_ for token, id_ in model["vocab"].items()}
            unknown = spellings.get(model["unk_token"], model["unk_token"])
            model = _strike_out(model, set(spellings)) | {"vocab": vocab, "unk_token": unknown}
        added = [
            token | {"content": spellings.get(token["content"], token["content"]), "special": False}
            for token in self.document["added_tokens"]
        ]
        return type(self)(serialize(self.document | {"model": model, "added_tokens": added, "post_processor": None}))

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
