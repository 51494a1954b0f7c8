"""What the rows of a shard must be, given what its list says. A rule raises `IntegrityError` at the first fault.

A file passes `check_size` first. Its row groups then arrive one at a time, so that memory holds one shard's hashes and
never its text.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veritok._tokenizer import Vocabulary
from veritok._verify.claims import agree
from veritok._verify.proofs import is_text_of
from veritok.errors import IntegrityError
from veritok.storage.leaves import split_hashes
from veritok.storage.manifests import CorpusManifest, CorpusShard, DatasetManifest, Shard, TokenShard, subtree_hashes
from veritok.storage.parquet.tables import flat_ids, ledger_leaves, text_leaves, token_leaves


@dataclass
class Tally:
    """What some consecutive rows add to their sources' counts."""

    runs: list[tuple[str, int]] = field(default_factory=list)
    """Each source with how many rows in a row it has."""
    text_bytes: Counter[str] = field(default_factory=Counter)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)


def require(holds: object, complaint: str) -> None:
    """Raise the complaint as an `IntegrityError` unless the rule holds."""
    if not holds:
        raise IntegrityError(complaint)


def check_size(shard: Shard, group_rows: Sequence[int], unpacked: int = 0, listed: int = 0) -> None:
    """Refuse a file that is larger than its list says, before any of it is unpacked.

    `unpacked` and `listed` are the bytes of its text or ids, by its page headers and by its list. The first include
    lengths and levels, so this only bounds them: the rows give the exact figure.
    """
    require(sum(group_rows) == shard.rows, f"it has {sum(group_rows)} rows, and is listed with {shard.rows}")
    require(unpacked <= 2 * listed + 64 * shard.rows, f"it unpacks to {unpacked} bytes, and is listed with {listed}")


def check_leaves(shard: Shard, start: int, leaves: list[bytes]) -> None:
    """The leaves, of which the first has the index `start`, give the shard's subtrees."""
    require(subtree_hashes(leaves, start) == shard.subtrees, "its rows don't hash to the subtrees that are listed")


def read_leaves(shard: CorpusShard, start: int, data: bytes) -> list[bytes]:
    """A corpus shard's stored leaves, once they have been checked against its subtrees."""
    require(len(data) == 32 * shard.rows, f"it doesn't hold {shard.rows} hashes")
    leaves = split_hashes(data)
    check_leaves(shard, start, leaves)
    return leaves


def check_index(shard: CorpusShard, index: pa.Table) -> Tally:
    """An index has no nulls, and its sizes add up to the shard's."""
    _require_values(index, ("id", "title", "text_bytes"))
    tally, sizes, first = Tally(runs=_runs(_sources_of(index))), index["text_bytes"].to_numpy(), 0
    for source, rows in tally.runs:
        tally.text_bytes[source] += int(sizes[first : first + rows].sum())
        first += rows
    require(tally.text_bytes.total() == shard.text_bytes, "its sizes don't add up to the text_bytes that are listed")
    return tally


def check_text(
    shard: CorpusShard,
    start: int,
    groups: Iterable[pa.Table],
    has_metadata: bool,
    chats: Sequence[str],
    index: pa.Table | None,
    stored: list[bytes] | None,
) -> None:
    """`index` and the `stored` leaves are given if they have passed their own checks."""
    leaves: list[bytes] = []
    for group in groups:
        _require_values(group, ("id", "source", "title", "url", "text"))
        require(group["source"].equals(_sources_of(group)), "an id doesn't start with its row's source")
        require(("metadata" in group.column_names) == has_metadata, "its columns don't agree with has_metadata")
        _check_conversations(group, chats)
        if index is not None:
            own = (group["id"], group["title"], pc.binary_length(group["text"]).cast(pa.int64()))
            listed = index.slice(len(leaves), group.num_rows).columns
            require(all(map(pa.ChunkedArray.equals, own, listed)), "its ids, titles or sizes differ from its index")
        leaves += text_leaves(group, shard.split)
    if leaves != stored:
        check_leaves(shard, start, leaves)


def chat_sources(corpus: CorpusManifest) -> tuple[str, ...]:
    """The names of the sources whose documents are conversations."""
    return tuple(source.name for source in corpus.sources if source.has_conversations)


def _check_conversations(group: pa.Table, chats: Sequence[str]) -> None:
    has_column = "conversation" in group.column_names
    require(has_column == bool(chats), "it must have the column conversation just if a source has conversations")
    if has_column:
        is_chat = group["conversation"].is_valid().to_numpy()
        require(
            np.array_equal(is_chat, _is_of(group, chats)), "a row is not of the kind that its source is said to hold"
        )
        for row in group.select(["id", "text", "conversation"]).filter(is_chat).to_pylist():
            require(
                is_text_of(row["conversation"], row["text"]), f"the text of {row['id']!r} is not its conversation's"
            )


def check_ledger(shard: Shard, start: int, groups: Iterable[pa.Table]) -> Tally:
    """A ledger shard's rows have reasons and ids that start with their sources, and give its subtrees."""
    leaves: list[bytes] = []
    tally = Tally()
    for group in groups:
        _require_values(group, ("id", "source", "reason"))
        require(group["source"].equals(_sources_of(group)), "an id doesn't start with its row's source")
        tally.runs += _runs(group["source"])
        tally.reasons.update(zip(group["source"].to_pylist(), group["reason"].to_pylist(), strict=True))
        leaves += ledger_leaves(group)
    check_leaves(shard, start, leaves)
    return tally


class TokenRules:
    """Ids are in the vocabulary, and a mask has a 0 or a 1 for each.

    BOS and EOS frame a plain text, in which no other special id occurs but the unknown token's. Its mask is all ones.
    """

    def __init__(self, dataset: DatasetManifest, vocabulary: Vocabulary, chats: Sequence[str]) -> None:
        self._chats, self._counts_in_chat = chats, vocabulary.counts_unknown_in_chat
        self._bos, self._eos, self._unknown = dataset.bos_id, dataset.eos_id, vocabulary.role_id("unk")
        self._is_known = np.zeros(vocabulary.max_id + 2, bool)  # the last stands for all larger ids
        self._is_known[list(vocabulary.tokens)] = True
        self._is_from_text = self._is_known.copy()
        self._is_from_text[list(vocabulary.special_ids - {self._unknown})] = False

    def check(
        self, shard: TokenShard, start: int, groups: Iterable[pa.Table], index: pa.Table, text: Sequence[bytes]
    ) -> int:
        """Check a shard against its corpus shard's index and leaves, and count its unknown tokens."""
        leaves: list[bytes] = []
        tokens = unknown = 0
        for group in groups:
            first, rows = len(leaves), group.num_rows
            require(group["id"].equals(index["id"].slice(first, rows)), "its ids are not those of its corpus shard")
            leaves += token_leaves(group, text[first : first + rows])
            tokens += pc.sum(group["n_tokens"]).as_py() or 0
            if "assistant_masks" in group.column_names:
                is_chat = _is_of(group, self._chats)
                unknown += self._check_chats(group, is_chat)
                group = group.filter(~is_chat)
            unknown += self._check_ids(group)
        check_leaves(shard, start, leaves)
        require(tokens == shard.tokens, f"it has {tokens} tokens, and is listed with {shard.tokens}")
        return unknown

    def _check_chats(self, group: pa.Table, is_chat: NDArray[np.bool_]) -> int:
        (ids, offsets), (masks, _) = _lists(group, "input_ids"), _lists(group, "assistant_masks")
        in_chat = np.repeat(is_chat, np.diff(offsets))
        require((masks <= 1).all(), "a mask holds something other than 0 and 1")
        require(masks[~in_chat].all(), "the mask of a plain text is not all ones")
        require(self._is_known.take(ids, mode="clip").all(), "a document holds an id outside the vocabulary")
        return int(np.count_nonzero(ids[in_chat] == self._unknown)) if self._counts_in_chat else 0

    def _check_ids(self, group: pa.Table) -> int:
        ids, offsets = _lists(group, "input_ids")
        lengths = np.diff(offsets)
        require((lengths >= (self._bos is not None) + (self._eos is not None)).all(), "a row lacks its BOS or EOS")
        is_text = np.ones(len(ids), bool)
        for id_, places in (self._bos, offsets[:-1]), (self._eos, offsets[1:] - 1):
            if id_ is not None:
                require((ids[places] == id_).all(), "a row lacks its BOS or EOS")
                is_text[places] = False
        body = ids[is_text]
        is_allowed = self._is_from_text.take(body, mode="clip")
        require(is_allowed.all(), "a document holds a special id, or one outside the vocabulary")
        return 0 if self._unknown is None else int(np.count_nonzero(body == self._unknown))


def of_text_tallies(corpus: CorpusManifest, tallies: Sequence[Tally]) -> Iterator[str]:
    """The false claims about each source's documents, given the tallies of all corpus shards."""
    train = [(source.name, source.counts.train) for source in corpus.sources]
    validation = [(source.name, source.counts.validation) for source in corpus.sources]
    found = _joined(run for tally in tallies for run in tally.runs)
    yield from agree("the order and number of documents by source", _joined(train + validation), found)
    for source in corpus.sources:
        size = sum(tally.text_bytes[source.name] for tally in tallies)
        yield from agree(f"the size of the text of {source.name}", source.counts.text_bytes, size)


def of_ledger_tallies(corpus: CorpusManifest, tallies: Sequence[Tally]) -> Iterator[str]:
    """The false claims about each source's drops, given the tallies of all ledger shards."""
    claimed = [(source.name, sum(source.counts.dropped.values())) for source in corpus.sources]
    found = _joined(run for tally in tallies for run in tally.runs)
    yield from agree("the order and number of ledger rows by source", _joined(claimed), found)
    reasons = sum((tally.reasons for tally in tallies), Counter[tuple[str, str]]())
    for source in corpus.sources:
        own = {reason: rows for (name, reason), rows in sorted(reasons.items()) if name == source.name}
        yield from agree(f"the count of drops from {source.name}", source.counts.dropped, own)


def _lists(group: pa.Table, name: str) -> tuple[NDArray[np.unsignedinteger], NDArray[np.int32]]:
    values, offsets = flat_ids(group, name)
    require(np.array_equal(np.diff(offsets), group["n_tokens"].to_numpy()), f"n_tokens is not the length of {name}")
    return values, offsets


def _is_of(group: pa.Table, sources: Sequence[str]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(_sources_of(group), pa.array(sources, pa.string())))


def _require_values(table: pa.Table, columns: Iterable[str]) -> None:
    for name in columns:
        require(not table[name].null_count, f"its column {name} holds nulls")


def _sources_of(table: pa.Table) -> pa.ChunkedArray:
    """What each row's id has before its first colon."""
    return pc.list_element(pc.split_pattern(table["id"], ":", max_splits=1), 0)


def _runs(column: pa.ChunkedArray) -> list[tuple[str, int]]:
    runs = pc.run_end_encode(column.combine_chunks())
    return list(zip(runs.values.to_pylist(), np.diff(runs.run_ends.to_numpy(), prepend=0).tolist(), strict=True))


def _joined(runs: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    filled = (run for run in runs if run[1])
    return [(name, sum(rows for _, rows in same)) for name, same in groupby(filled, lambda run: run[0])]
