"""Models that the `sentencepiece` library runs."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from veritok._tokenizer.engines.base import Engine, Vocabulary, input_errors
from veritok._util.release import require
from veritok.errors import InputError, UnsupportedError

LOADING_NOTE = "LOADING.txt"
_HOW_TO_LOAD_SENTENCEPIECE = b"""\
This SentencePiece tokenizer loads with AutoTokenizer in transformers 5 or later.
Version 4 has no class that runs the model unconverted, so there use one of these, which give the same ids:

    sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
    veritok.load_tokenizer(DIGEST)
"""

_OWN_ROLES = ("bos", "eos", "unk", "pad")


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
        require("sentencepiece")
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor()
        with input_errors("`sentencepiece` can't read the model"):
            processor.load_from_serialized_proto(self.model)
        return processor

    @cached_property
    def _proto(self) -> Any:
        require("sentencepiece")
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
