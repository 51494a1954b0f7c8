"""Corpus documents to ids: the one encoder that builds and audits share.

`fastokens` encodes byte-level BPE many times faster than the reference. Its ids are used only while nothing suggests
that they differ from the reference's:

1. the tokenizer may split and normalize text only in ways that have been compared on every character, because the
   two libraries have different regex engines: `\\w` alone differs on over a thousand characters;
2. it must number every added token as the reference does, and agree on a set of hard texts;
3. every batch carries a small sample of its own text, which the reference encodes too;
4. a batch that raises goes to the reference, and after one difference so does everything else.
"""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import filterfalse
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veritok import _tokenizer
from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.canonical import Json, serialize
from veritok._tokenizer.chunks import ChunkEncoder
from veritok._tokenizer.engines.base import Engine, input_errors
from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok._tokenizer.pretokenizers import PATTERNS
from veritok.errors import InputError

FlatIds = tuple[NDArray[np.uint32], NDArray[np.int64]]

log = logging.getLogger(__name__)

# Texts on which tokenizers that look alike part ways.
CANARY = (
    "",
    "The quick brown fox isn't over the lazy dog's back; THEY'RE sure, we'LL see, it’ſ fine.",
    "   leading, inner   and trailing spaces   ",
    " ",
    "\n\nlines\r\n\r\n\tand\t\ttabs \n \n\x0b\x0c\r",
    "no\u00a0break\u2003em\u2028line\u2029para\u3000wide\u200bzero\ufeffmark\u0085next\u1680ogham",
    "\x00nul\x00 \x01\x08\x1b\x1c\x1d\x1e\x1f\x7f\x9f controls",
    "caf\u00e9 cafe\u0301 \u212b \u00c5 A\u030a \ufb01 \uff21\uff76 \u2460 \u1100\u1161\u11a8 \uac01 q\u0323\u0307",
    "0 12 345 6789 1234567890 3.14159 1,000,000 \u0661\u0662\u0663\u0664 \u00b2\u00bd \u2163 x2y",
    "日本語のテキスト、カタカナ。中文文本，测试！한국어 문장 ภาษาไทยไม่มีช่องว่าง",
    "हिन्दी क्\u200dष क्\u200cष தமிழ் বাংলা مَرْحَبًا שָׁלוֹם Ελληνικά ΟΔΟΣ Русский İıẞß",
    "👩\u200d👩\u200d👧\u200d👦 👍🏽 🇱🇻 ❤\ufe0f 1\ufe0f\u20e3 \U0001d518\U00010280 \U0010ffff\ufffd\ue000",
    "def f(x):\n    return {'a': [x**2, -1e-9]}  # https://example.org/a_b?c=d&e=%20\n",
    "<s></s><unk><pad><mask> <|endoftext|> [CLS] [SEP] [UNK] <0x41> ##ing Ġthe \u2581word \u2585 \ufdd0\ufdd1",
    " " * 300 + "x" + "\n" * 100 + "=" * 200 + "a" * 500 + "ab" * 200,
)

_COMPARED_PATTERNS = [{"Regex": pattern} for patterns in PATTERNS.values() for pattern in patterns]
_COMPARED_NORMALIZERS = (None, {"type": "NFC"}, {"type": "Sequence", "normalizers": []})
# The Mongolian vowel separator is whitespace to PCRE2 and not to Oniguruma.
_DISPUTED_CHARACTER = "\u180e"

_SAMPLE_TEXTS = 4
_SAMPLE_CHARS = 768


class DocumentEncoder:
    """Encodes text in which a special token's spelling is ordinary text. It adds no BOS or EOS.

    `reference=True` is for audits, and keeps to the tokenizer's reference library; the ids are the same either way.
    Threads may share one encoder.
    """

    def __init__(self, bundle: TokenizerBundle, *, reference: bool = False, threads: int = 1) -> None:
        self._engine = engine = bundle.engine
        self._bundle, self._reference, self._threads = bundle, reference, threads
        self._count_lost = cache(engine.count_lost)
        self._special_ids = sorted(engine.special_ids())
        self._shortcut = _open_by_chunks(engine, threads) if reference else FastEncoder.open(engine, threads)

    @cached_property
    def chat(self) -> "_tokenizer.ChatEncoder":
        """The same for conversations. Only this loads Jinja."""
        return _tokenizer.ChatEncoder(self._bundle, reference=self._reference)

    def encode(self, texts: list[str]) -> FlatIds:
        """All the ids as uint32, and int64 offsets: text `i` has `ids[offsets[i]:offsets[i + 1]]`."""
        result = self._shortcut.encode(texts) if self._shortcut else None
        # Merges can spell a special token, and only the reference path knows the rule for that.
        if result is None or np.isin(result[0], self._special_ids).any():
            return self._encode_with_reference(texts)
        return result

    def count_lost(self, text: str) -> int:
        """How many of a text's characters the tokenizer loses. Only words with a doubtful character are encoded."""
        characters = map(chr, np.flatnonzero(np.bincount(np.frombuffer(text.encode("utf-32-le"), "<u4"))))
        doubtful = {character for character in characters if self._count_lost(character * 3)}
        words = Counter(filterfalse(doubtful.isdisjoint, text.split(" ") if doubtful else ()))
        return sum(self._engine.count_lost(word) * times for word, times in words.items())

    def _encode_with_reference(self, texts: list[str]) -> FlatIds:
        with ThreadPoolExecutor(self._threads) as pool:
            rows = list(pool.map(lambda text: np.array(self._engine.encode_document(text), np.uint32), texts))
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
        return np.concatenate([np.empty(0, np.uint32), *rows]), offsets


class FastEncoder:
    """Encodes with `fastokens`, for as long as that agrees with the reference library."""

    def __init__(self, engine: TokenizersEngine) -> None:
        from fastokens import Tokenizer

        self._engine = engine
        self._trusted = True
        document = engine.document
        model = serialize(document | {"post_processor": None}) if document["post_processor"] else engine.model
        with input_errors("it can't load the tokenizer"):
            self._fast = Tokenizer.from_json_str(model.decode())

    @classmethod
    def open(cls, engine: Engine, threads: int) -> Self | None:
        """A fast encoder, if the model is byte-level BPE and passes the first check."""
        if not isinstance(engine, TokenizersEngine) or not _is_byte_level_bpe(engine.document):
            return None
        # The library reads this when it first needs its pool, which may be long after this call.
        os.environ["FASTOKENS_BPE_THREADS"] = str(threads)
        try:
            if stage := _uncompared_stage(engine.document):
                raise InputError(f"the two have not been compared on {stage}")
            encoder = cls(engine)
            encoder._check_against_reference()
        except InputError as error:
            log.info("encoding with `tokenizers`, which is slower, and not `fastokens`: %s", error)
            return None
        return encoder

    def encode(self, texts: Sequence[str]) -> FlatIds | None:
        """The ids and offsets of a batch, or None if the reference has to encode it."""
        if not self._trusted or any(_DISPUTED_CHARACTER in text for text in texts):
            return None
        sample = _sample(texts)
        try:
            ids, offsets = self._encode([*texts, *sample])
        except InputError as error:
            log.info("one batch goes to `tokenizers` and not `fastokens`: %s", error)
            return None
        if self._first_difference(sample, ids, offsets[len(texts) :]) is not None:
            log.warning("`fastokens` differs from `tokenizers` on this corpus, so only `tokenizers` is used now")
            self._trusted = False
            return None
        return ids[: offsets[len(texts)]], offsets[: len(texts) + 1]

    def _check_against_reference(self) -> None:
        added = self._engine.document["added_tokens"]
        for token in added:
            if self._fast.token_to_id(token["content"]) != token["id"]:
                raise InputError(f"it gives the added token {token['content']!r} another id")
        texts = [*CANARY, *("{0}a{0}b {0} \n{0}{0}  c".format(token["content"]) for token in added)]
        if (text := self._first_difference(texts, *self._encode(texts))) is not None:
            raise InputError(f"it encodes {text[:40]!r} differently")

    def _encode(self, texts: list[str]) -> FlatIds:
        with input_errors("it failed"):
            ids, offsets = self._fast.encode_batch_flat(texts, add_special_tokens=False, split_special_tokens=True)
        return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)

    def _first_difference(self, texts: list[str], ids: NDArray[np.uint32], at: NDArray[np.int64]) -> str | None:
        for index, text in enumerate(texts):
            if ids[at[index] : at[index + 1]].tolist() != self._engine.encode_document(text):
                return text
        return None


def _open_by_chunks(engine: Engine, threads: int) -> ChunkEncoder | None:
    """Chunks suit what `fastokens` may run, if it splits as one whole preset does, or as SmolLM2 does."""
    if not isinstance(engine, TokenizersEngine) or not _is_byte_level_bpe(engine.document):
        return None
    *splits, last = _steps(engine.document)
    if _uncompared_stage(engine.document) or last["type"] != "ByteLevel":
        return None
    if last.get("use_regex", True):
        is_suited = [step["type"] for step in splits] in ([], ["Digits"])
    else:
        is_suited = tuple(step["type"] == "Split" and step["pattern"]["Regex"] for step in splits) in PATTERNS.values()
    return ChunkEncoder(engine, threads) if is_suited else None


def _is_byte_level_bpe(document: Json) -> bool:
    return document["model"]["type"] == "BPE" and any(step.get("type") == "ByteLevel" for step in _steps(document))


def _uncompared_stage(document: Json) -> str | None:
    if document["normalizer"] not in _COMPARED_NORMALIZERS:
        return "this normalizer"
    for step in _steps(document):
        split = (step.get("type"), step.get("behavior"), step.get("invert")) == ("Split", "Isolated", False)
        if step.get("type") not in ("ByteLevel", "Digits") and not (split and step["pattern"] in _COMPARED_PATTERNS):
            return "this pre-tokenizer"
    for token in document["added_tokens"]:
        if not token["special"] and (token["single_word"] or token["lstrip"] or token["rstrip"]):
            return "added tokens that look at the characters beside them"
    return None


def _steps(document: Json) -> list[Json]:
    stage = document["pre_tokenizer"] or {}
    return list(stage.get("pretokenizers", [])) if stage.get("type") == "Sequence" else [stage]


def _sample(texts: Sequence[str]) -> list[str]:
    """The openings of a few texts, spread over the batch."""
    step = max(1, -(-len(texts) // _SAMPLE_TEXTS))
    return [text[:_SAMPLE_CHARS] for text in texts[::step]]
