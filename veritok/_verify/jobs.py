"""The checks that read a shard or a file. Each is a job that pickles, and gives back its findings with its result."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import pyarrow as pa

from veritok._verify import rows
from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError
from veritok.storage.manifests import Category, CorpusShard, RawFile, SealedFile, Shard, SourceFile, TokenShard
from veritok.storage.parquet.tables import CORPUS, INDEX, LEDGER, TableFile, token_schema
from veritok.storage.raw import MAX_PACK_BYTES, chunk_hashes, hash_raw, implied_hashes, unpack
from veritok.storage.store import Store

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Problem:
    """One fault, laid at the door of one object or file."""

    fault: Literal["missing", "damaged", "false"]
    """An object is absent; or its bytes don't hash to its name; or they do, and what they say is untrue."""
    what: str
    digest: str | None
    message: str

    @classmethod
    def of(cls, error: Exception, what: str, digest: str | None) -> Self:
        if isinstance(error, MissingObjectError):
            return cls("missing", what, digest, str(error))
        return cls("damaged" if isinstance(error, DamagedObjectError) else "false", what, digest, str(error))

    def __str__(self) -> str:
        is_named = not self.digest or self.digest in self.message
        return f"{self.what}{'' if is_named else f' ({self.digest})'}: {self.message}"


@dataclass
class Findings:
    """What some checks have found."""

    optional: Collection[Category] = ()
    """Objects of these categories are checked if they are there, and otherwise noted as left out."""
    problems: set[Problem] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    left_out: dict[str, Category] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)

    @contextmanager
    def reading(self, digest: str, what: str, category: Category = "manifest") -> Iterator[None]:
        """Lay a failed check at this object's door and go on. Failing to reach the store is no verdict, and stops."""
        self.objects.add(digest)
        try:
            yield
        except (IntegrityError, InputError) as error:
            if isinstance(error, MissingObjectError) and category in self.optional:
                self.left_out[digest] = category
            else:
                self.problems.add(Problem.of(error, what, digest))

    def update(self, other: "Findings") -> None:
        self.problems |= other.problems
        self.objects |= other.objects
        self.left_out |= other.left_out
        self.unchecked += other.unchecked


@dataclass(frozen=True)
class Job(Generic[T]):
    """One of the checks below, with its own arguments."""

    check: Callable[..., T]
    store: Store
    arguments: tuple[Any, ...]
    optional: Collection[Category] = ()

    def __call__(self) -> tuple[Findings, T]:
        findings = Findings(self.optional)
        return findings, self.check(self.store, findings, *self.arguments)


class Tokens(NamedTuple):
    """A token shard, with what its dataset says of all of them."""

    shard: TokenShard
    id_type: str
    has_masks: bool
    rules: rows.TokenRules | None
    """None if the tokenizer is at fault."""


def raw_files(store: Store, findings: Findings, files: Sequence[tuple[str, RawFile]]) -> bool:
    """A file, or some small ones, each with what messages call it. Returns whether all chunk lists can be read."""
    packs, are_listed = defaultdict[str, list[tuple[str, SourceFile]]](list), True
    for what, file in files:
        if isinstance(file, SourceFile) and file.pack:
            packs[file.pack].append((what, file))
            are_listed &= implied_hashes(file) is not None
        else:
            are_listed &= _raw_file(store, findings, what, file)
    for pack, own in packs.items():
        with findings.reading(pack, f"pack that starts with {own[0][0]}", "raw"):
            data = store.get(pack, MAX_PACK_BYTES)
            for _, file in own:
                unpack(data, file)
            rows.require(len(data) == max(file.offset + file.size for _, file in own), "it holds more than its files")
    return are_listed


def _raw_file(store: Store, findings: Findings, what: str, file: RawFile) -> bool:
    listed = None
    with findings.reading(file.chunks, f"chunk list of {what}"):
        listed = b"".join(chunk_hashes(store, file))
    with findings.reading(file.digest, what, "raw"):
        _, size, hashes = hash_raw(store.stream(file.digest))
        rows.require(size == file.size, f"it has {size} bytes, and is listed with {file.size}")
        rows.require(listed in (None, hashes), "its chunks don't hash to its chunk list")
    return listed is not None


def model_file(store: Store, findings: Findings, name: str, file: SealedFile) -> None:
    """One of a checkpoint's stored files."""
    with findings.reading(file.digest, f"file {name}"):
        size = sum(map(len, store.stream(file.digest)))
        rows.require(size == file.size, f"it has {size} bytes, and is listed with {file.size}")


def ledger_shard(store: Store, findings: Findings, number: int, start: int, shard: Shard) -> rows.Tally | None:
    """Returns its tally, if it passes."""
    with findings.reading(shard.data, f"ledger shard {number}", "ledger"):
        file = TableFile(store, shard.data, LEDGER)
        rows.check_size(shard, file.group_rows)
        return rows.check_ledger(shard, start, file.checked_groups())
    return None


def corpus_shard(
    store: Store,
    findings: Findings,
    number: int,
    start: int,
    shard: CorpusShard,
    has_metadata: bool,
    chats: Sequence[str],
    tokens: Sequence[Tokens],
) -> tuple[rows.Tally | None, list[int | None]]:
    """The token shards of the same number are checked here too, as they rest on the same index and leaves.

    `chats` are the sources that have conversations. Returns the tally of the index, if it passes, and the result of
    each token shard.
    """
    leaves = index = tally = None
    with findings.reading(shard.leaves, f"leaves of corpus shard {number}"):
        leaves = rows.read_leaves(shard, start, store.get(shard.leaves))
    with findings.reading(shard.index, f"index of corpus shard {number}"):
        file = TableFile(store, shard.index, INDEX)
        rows.check_size(shard, file.group_rows)
        entries = file.rows(0, shard.rows)
        index, tally = entries, rows.check_index(shard, entries)
    with findings.reading(shard.data, f"corpus shard {number}", "text"):
        file = TableFile(store, shard.data, CORPUS)
        rows.check_size(shard, file.group_rows, file.unpacked_bytes("text"), shard.text_bytes)
        rows.check_text(shard, start, file.checked_groups(), has_metadata, chats, index, leaves)
        del file  # so that a job holds one file at a time
    return tally, [token_shard(store, findings, number, each, start, index, leaves) for each in tokens]


def token_shard(
    store: Store,
    findings: Findings,
    number: int,
    tokens: Tokens,
    start: int = 0,
    index: pa.Table | None = None,
    leaves: list[bytes] | None = None,
) -> int | None:
    """Returns how many unknown tokens it holds, if its rows pass.

    If what its rows rest on is at fault, only its digest, footer and page headers are checked.
    """
    shard = tokens.shard
    with findings.reading(shard.data, f"token shard {number}"):
        file = TableFile(store, shard.data, token_schema(tokens.id_type, tokens.has_masks))
        if tokens.rules and leaves is not None and index is not None:
            rows.check_size(shard, file.group_rows, file.unpacked_bytes("input_ids"), 4 * shard.tokens)
            rows.check_size(shard, file.group_rows, file.unpacked_bytes("assistant_masks"), 4 * shard.tokens)
            return tokens.rules.check(shard, start, file.checked_groups(), index, leaves)
    return None
