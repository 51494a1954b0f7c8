"""Conversations to ids and masks.

The library must read a template's markers as tokens and a message's as text, in one pass, since what it does beside a
token depends on the whole text. So it runs a copy of the tokenizer in which each marker has another spelling and the
same id, and the template's own markers are respelt to match.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.canonical import serialize
from veritok._tokenizer.chat import OTHER_TEMPLATE, ChatTemplate, Written
from veritok._tokenizer.encoding import FastEncoder
from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok._tokenizer.templates import DEFAULT, FOR_TOOLS
from veritok._util.text import printable
from veritok.errors import InputError
from veritok.storage.conversations import Conversation
from veritok.storage.digests import hex_of

Ids = NDArray[np.uint32]
Places = NDArray[np.int64]
"""A row for each span: where it starts and stops."""

_BATCH_CHARS = 2**20
_QUOTED_CHARS = 60
"""By which a conversation without an id of its own can be found in its file."""
_ADDITIONS = ("unk_token", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix")


class _Respelt(NamedTuple):
    document: str
    text: str
    said: Places
    marker_ids: list[int]
    markers: Places


class ChatEncoder:
    """`reference=True` keeps to `tokenizers`; the result is the same either way. Threads may share one encoder."""

    def __init__(self, bundle: TokenizerBundle, *, reference: bool = False) -> None:
        if not isinstance(engine := bundle.engine, TokenizersEngine):
            raise InputError(
                "conversations can't be encoded with a SentencePiece model, as programs differ on the spaces around "
                "its markers: import the model's tokenizer.json, or train a tokenizer of the type bpe"
            )
        self._bundle, self._engine, self._reference, self._lock = bundle, engine, reference, Lock()
        added = {token["content"]: token for token in engine.document["added_tokens"]}
        is_special = {content: token["special"] for content, token in added.items()}
        sources = bundle.manifest.chat_templates
        self._templates = {
            name: ChatTemplate(text, bundle.manifest.roles, is_special) for name, text in sources.items()
        }
        self._ids = {marker: added[marker]["id"] for each in self._templates.values() for marker in each.markers}
        self._spellings = {marker: f"<{hex_of(bundle.digest)[:12]}:{id_}>" for marker, id_ in self._ids.items()}
        self._ids.pop(engine.own_roles().get("unk", ""), None)  # text gives that one too
        self._is_marker = np.zeros(bundle.vocabulary.max_id + 1, bool)
        self._is_marker[list(self._ids.values())] = True

    def encode(
        self, documents: Iterable[tuple[str, str]], *, may_lose: bool = False
    ) -> Iterator[tuple[Ids, NDArray[np.bool_]]]:
        """The ids and the mask of each stored conversation, which comes after its document's id."""
        batch: list[_Respelt] = []
        size = 0
        for document, stored in documents:
            batch.append(self._respell(document, self._write(document, stored, may_lose)))
            if (size := size + len(batch[-1].text)) > _BATCH_CHARS:
                yield from self._encode(batch)
                batch, size = [], 0
        yield from self._encode(batch)

    def _write(self, document: str, stored: str, may_lose: bool) -> Written:
        conversation = Conversation.parse(stored)
        name = FOR_TOOLS if conversation.tools is not None and FOR_TOOLS in self._templates else DEFAULT
        try:
            if name not in self._templates:
                raise InputError(f"the tokenizer has no default chat template: {OTHER_TEMPLATE}")
            with self._lock:
                return self._templates[name].write(conversation, len(stored), may_lose=may_lose)
        except InputError as error:
            start = printable(conversation.dialogue.text[:_QUOTED_CHARS].partition("\n")[0])
            raise InputError(f'the conversation {document} can\'t be encoded: {error}. It starts "{start}"') from None

    def _respell(self, document: str, written: Written) -> _Respelt:
        text, ids, markers, pieces = written.text, [], [], list[str]()
        said, moved = np.array(written.said, np.int64).reshape(-1, 2), [0]
        done = 0
        for start, stop in written.markers:
            spelling = self._spellings[marker := text[start:stop]]
            pieces += text[done:start], spelling
            if marker in self._ids:
                ids.append(self._ids[marker])
                markers.append((start + moved[-1], start + moved[-1] + len(spelling)))
            moved.append(moved[-1] + len(spelling) - len(marker))
            done = stop
        said += np.array(moved)[np.searchsorted([stop for _, stop in written.markers], said, side="right")]
        return _Respelt(
            document, "".join([*pieces, text[done:]]), said, ids, np.array(markers, np.int64).reshape(-1, 2)
        )

    def _encode(self, batch: list[_Respelt]) -> Iterator[tuple[Ids, NDArray[np.bool_]]]:
        fast = self._fast.encode([each.text for each in batch]) if batch and self._fast else None
        rows = [fast[0][start:stop] for start, stop in pairwise(fast[1])] if fast else [None] * len(batch)
        for each, ids in zip(batch, rows, strict=True):
            if ids is None or (mask := self._mask_by_bytes(each, ids)) is None:
                ids, mask = self._encode_with_reference(each)
            yield ids, mask

    def _encode_with_reference(self, each: _Respelt) -> tuple[Ids, NDArray[np.bool_]]:
        listed, offsets = self._copy.encode_with_offsets(each.text)
        ids, places = np.array(listed, np.uint32), np.array(offsets, np.int64).reshape(-1, 2)
        if ids[is_marker := self._is_marker[ids]].tolist() != each.marker_ids:
            raise InputError(
                f"the conversation {each.document} can't be encoded: the tokenizer doesn't read each marker where the "
                f"chat template writes it, because of the flags of its added tokens: {OTHER_TEMPLATE} that suits it"
            )
        places[is_marker] = each.markers  # without the space that such a token may take in
        return ids, _overlapping(places[:, 0], places[:, 1], each.said)

    def _mask_by_bytes(self, each: _Respelt, ids: Ids) -> NDArray[np.bool_] | None:
        """`fastokens` gives no offsets. They follow from the tokens' lengths, if the tokens spell the very text."""
        text, said, lengths = each.text, each.said, self._bytes[ids]
        if not text.isascii():
            if self._copy.document["normalizer"] and not unicodedata.is_normalized("NFC", text):
                return None
            said = np.cumsum([len(text[a:b].encode()) for a, b in pairwise([0, *said.flat])], dtype=np.int64)
        stops = np.cumsum(lengths)
        if lengths.sum() != len(text.encode()) or ids[self._is_marker[ids]].tolist() != each.marker_ids:
            return None
        return _overlapping(stops - lengths, stops, said.reshape(-1, 2))

    @cached_property
    def _copy(self) -> TokenizersEngine:
        return self._engine.respelt(self._spellings)

    @cached_property
    def _fast(self) -> FastEncoder | None:
        """Only where tokens can't spell more than the text, so that their total length shows any loss."""
        model, stage = self._engine.document["model"], serialize({"stage": self._engine.document["pre_tokenizer"]})
        adds = any(map(model.get, _ADDITIONS)) or b'"add_prefix_space":true' in stage
        return None if self._reference or adds else FastEncoder.open(self._copy, 1)

    @cached_property
    def _bytes(self) -> NDArray[np.int64]:
        """The length of each token's text. A byte-level model spells a byte as one character."""
        lengths, tokens = np.zeros(len(self._is_marker), np.int64), self._copy.tokens()
        lengths[list(tokens)] = list(map(len, tokens.values()))
        for token in self._copy.document["added_tokens"]:
            lengths[token["id"]] = len(token["content"].encode())
        return lengths


def _overlapping(starts: NDArray[np.int64], stops: NDArray[np.int64], spans: Places) -> NDArray[np.bool_]:
    """Which tokens have a part in one of the spans, as `transformers` decides it."""
    mask = np.zeros(len(starts), bool)
    for first, last in zip(stops.searchsorted(spans[:, 0], "right"), starts.searchsorted(spans[:, 1]), strict=True):
        mask[first:last] = True
    return mask
