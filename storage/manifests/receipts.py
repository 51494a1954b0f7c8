"""What decides the sequences of a run, and a rank's record of those that it was given."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from veritok._util.models import added
from veritok.storage.digests import Digest, Hash
from veritok.storage.records import Count, Record

FIRST_HASH = hashlib.sha256(b"veritok.receipt.v1").hexdigest()
"""The hash of a receipt that holds no sequence yet."""

MAX_SHARES = 2**20
MAX_RESUMES = 10_000
MAX_LENGTH = 2**27


def _read_seed(value: Any) -> Any:
    is_digits = isinstance(value, str) and len(value) <= 20 and value.isascii() and value.isdigit()
    return int(value) if is_digits else value


Seed = Annotated[
    int,
    Field(ge=0, lt=2**64),
    BeforeValidator(_read_seed),
    # Canonical JSON has no integers from 2⁵³ on.
    PlainSerializer(lambda seed: seed if seed < 2**53 else str(seed), when_used="json"),
]
Weight = Annotated[int, Field(gt=0, lt=2**53)] | Annotated[float, Field(gt=0, lt=2**53)]
Positive = Annotated[int, Field(ge=1, lt=2**53)]
TooLong = Literal["skip", "truncate"] | None


class Division(Record):
    """How an epoch was shared out, up to the position at which it was shared out anew."""

    world_size: Positive
    num_workers: Positive
    position: Count

    @property
    def shares(self) -> int:
        return self.world_size * self.num_workers


class SequenceSpec(Record):
    """What decides the sequences of a run. It names no rank or worker, so one record serves them all."""

    kind: str
    format: Literal[1, 2, 3] = 1
    """It is 3 with `pack`, so that a release which knows no labels declines the record."""
    dataset: Digest
    tokenizer: Digest
    chain: Hash
    split: Literal["train", "validation"]
    length: Positive
    order: str
    seed: Seed | None
    epoch: Count
    world_size: Positive
    num_workers: Positive
    mix: dict[str, Weight] | None = added(None)
    tokens: Positive | None = added(None)
    pack: bool = added(False)
    """Whether the sequences hold whole conversations, and come with labels."""
    too_long: TooLong = added(None)
    """What becomes of a conversation that is longer than a packed sequence."""
    earlier: list[Division] = added([], max_length=MAX_RESUMES)
    """The numbers of ranks that this epoch had before it was resumed on another, oldest first."""

    @model_validator(mode="after")
    def _is_one_reading(self) -> Self:
        if self.too_long and not self.pack:
            raise ValueError("too_long comes only with pack")
        return self

    @property
    def shares(self) -> int:
        return self.world_size * self.num_workers

    @property
    def first_position(self) -> int:
        """Where this number of ranks took over. Positions count on from those before."""
        return self.earlier[-1].position if self.earlier else 0

    def epoch_key(self) -> tuple[Any, ...]:
        """Equal for the readings that share out the same sequences. The epoch's number comes last."""
        mix = self.mix and tuple(sorted(self.mix.items()))
        packing = self.pack, self.too_long
        return self.dataset, self.split, self.length, self.order, self.seed, mix, self.tokens, packing, self.epoch

    def division_key(self) -> tuple[Any, ...]:
        """Equal for the readings that also share them out in the same way."""
        return self.epoch_key(), tuple(self.earlier), self.world_size, self.num_workers


class ReceiptRecord(SequenceSpec):
    """That one share's loop was given the sequences from `start` up to `position`, whose ids give `hash`."""

    kind: Literal["receipt"] = "receipt"
    format: Literal[2, 3] = 2
    rank: Count
    worker: Count
    start: Count
    position: Count
    hash: Hash

    @model_validator(mode="before")
    @classmethod
    def _with_format(cls, fields: Any) -> Any:
        return {"format": 3} | fields if isinstance(fields, dict) and fields.get("pack") else fields

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.format == 3) != self.pack:
            raise ValueError("a receipt has format 3 if it has pack, and otherwise format 2")
        if self.rank >= self.world_size or self.worker >= self.num_workers:
            raise ValueError(f"{self.who} is not one of {self.world_size} ranks with {self.num_workers} workers each")
        positions = [*(division.position for division in self.earlier), self.start, self.position]
        if positions != sorted(positions):
            raise ValueError(f"the positions of {self.who} run backwards")
        if max([self.shares, *(one.shares for one in self.earlier)]) > MAX_SHARES:
            raise ValueError(f"a run may have up to {MAX_SHARES:,} ranks and workers")
        if self.length > MAX_LENGTH:
            raise ValueError(f"a sequence may have up to {MAX_LENGTH:,} tokens")
        return self

    @property
    def share(self) -> int:
        return self.rank * self.num_workers + self.worker

    @property
    def who(self) -> str:
        return f"rank {self.rank}" + (f", worker {self.worker}" if self.num_workers > 1 or self.worker else "")

    def receipt_key(self) -> tuple[Any, ...]:
        """Equal for a receipt and for the same one later on."""
        return self.division_key(), self.share, self.start


class Reread(Record):
    """The trainer's word that a receipt holds sequences that were read before."""

    receipt: Count
    """Its place among the checkpoint's receipts."""
    since: Count
    """The position from which the checkpoint counts it."""


def checkpoint_format(receipts: Sequence[ReceiptRecord], rereads: Sequence[Reread] = ()) -> Literal[2, 3]:
    """An earlier release looks only at the format of the whole, and would take a new key in a receipt for damage."""
    return 3 if rereads or any(receipt.pack for receipt in receipts) else 2
