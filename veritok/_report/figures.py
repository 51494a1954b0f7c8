"""The numbers behind the page's charts and samples. Few shards are read, so the cost doesn't grow with the data."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from veritok._reader.shards import ShardFile
from veritok._report.filtering import MASK
from veritok._tokenizer.bundle import TokenizerBundle
from veritok.errors import IntegrityError
from veritok.storage.manifests import CorpusManifest, DatasetManifest, TokenShard, corpus_shards, token_shards
from veritok.storage.parquet.tables import INDEX, TableFile
from veritok.storage.store import Store

_STARTS = np.concatenate([[0], 2.0 ** (np.arange(1, 32 * 32) / 32 - 2)])
"""32 bins to each doubling, from a quarter to 2**30; the first holds all that is less."""
_MOST_BARS = 18

MEASURED_TOKENS = 100_000_000
SAMPLES = 4
SAMPLE_TOKENS = 160


@dataclass(frozen=True)
class Bar:
    """One bar of a chart."""

    label: str
    count: int
    share: float
    """Of the longest bar in its chart."""


def bars(counts: Mapping[str, int], most: int) -> list[Bar]:
    """The `most` largest counts, in descending order."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]
    return [Bar(label, count, count / max(ranked[0][1], 1)) for label, count in ranked]


class Histogram:
    """Counts values in fine bins on a logarithmic scale as they come, so that none need be kept."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(_STARTS), np.int64)

    def __len__(self) -> int:
        return int(self._counts.sum())

    def add(self, values: npt.NDArray[Any]) -> None:
        bins = _STARTS.searchsorted(values, side="right") - 1
        self._counts += np.bincount(bins.clip(0), minlength=len(_STARTS))

    def bars(self) -> list[Bar]:
        """Bins are joined in pairs until few enough span the values. Each bar is labelled with its lower end."""
        counts, starts = self._counts, _STARTS
        if not counts.any():
            return []
        while np.ptp(filled := np.flatnonzero(counts)) >= _MOST_BARS:
            counts, starts = counts[::2] + counts[1::2], starts[::2]
        span = range(filled[0], filled[-1] + 1)
        return [Bar(_label(starts[n]), int(counts[n]), float(counts[n] / counts.max())) for n in span]


def _label(value: float) -> str:
    unit, size = ("M", 2**20) if value >= 2**20 else ("K", 2**10) if value >= 2**10 else ("", 1)
    return f"{float(f'{value / size:.3g}'):g}{unit}"


@dataclass(frozen=True)
class ShownToken:
    """A token, or the several that spell one character between them."""

    text: str
    ids: tuple[int, ...]
    special: bool = False


@dataclass(frozen=True)
class ShownDocument:
    """The start of a document, token by token."""

    id: str
    title: str
    tokens: int
    pieces: tuple[ShownToken, ...]
    cut: bool


@dataclass
class TokenFacts:
    """The figures that are measured on token shards."""

    documents: int = 0
    """How many were measured."""
    lengths: Histogram = field(default_factory=Histogram)
    ratios: Histogram = field(default_factory=Histogram)
    samples: list[ShownDocument] = field(default_factory=list)
    _bytes: Counter[str] = field(default_factory=Counter)
    _tokens: Counter[str] = field(default_factory=Counter)

    def bytes_per_token(self, source: str) -> float | None:
        return self._bytes[source] / self._tokens[source] if self._tokens[source] else None

    def measure(self, index: pa.Table, file: ShardFile, markers: int) -> None:
        sizes, tokens = index["text_bytes"].to_numpy(), file.lengths - markers
        self.documents += len(sizes)
        self.lengths.add(file.lengths)
        self.ratios.add(sizes[tokens > 0] / tokens[tokens > 0])
        sources = pc.list_element(pc.split_pattern(index["id"], ":", max_splits=1), 0)
        for source in sources.unique().to_pylist():
            rows = pc.equal(sources, source).to_numpy()
            self._bytes[source] += int(sizes[rows].sum())
            self._tokens[source] += int(tokens[rows].sum())


def token_facts(store: Store, dataset: DatasetManifest, corpus: CorpusManifest) -> TokenFacts:
    """Measure some shards, spread over the dataset, and take the documents to show."""
    shards, text_shards = token_shards(store, dataset), corpus_shards(store, corpus)
    if [shard.rows for shard in shards] != [shard.rows for shard in text_shards]:
        raise IntegrityError("the dataset's shards don't have the same rows as its corpus's")
    bundle, facts = TokenizerBundle.load(store, dataset.tokenizer), TokenFacts()
    starts = np.cumsum([0, *(shard.rows for shard in shards)])
    sampled = list(_sample_rows(corpus))
    for number in sorted({*_spread(shards), *(starts.searchsorted(sampled, side="right") - 1).tolist()}):
        file = ShardFile(store, shards[number], dataset)
        index = TableFile(store, text_shards[number].index, INDEX).read()
        if len(index) != shards[number].rows:
            raise IntegrityError(f"object {text_shards[number].index} doesn't hold an entry for each row of its shard")
        facts.measure(index, file, markers=(dataset.bos_id is not None) + (dataset.eos_id is not None))
        rows = [row - int(starts[number]) for row in sampled if starts[number] <= row < starts[number + 1]]
        facts.samples += [_sample(bundle, index, file, row) for row in rows]
    return facts


def _spread(shards: tuple[TokenShard, ...]) -> range:
    """Every n-th shard, for about `MEASURED_TOKENS` in all."""
    step = max(1, -(-sum(shard.tokens for shard in shards) // MEASURED_TOKENS))
    return range(0, len(shards), step)


def _sample_rows(corpus: CorpusManifest) -> Iterator[int]:
    """Rows at even distances in each source's part of the training split, or else of the validation split."""
    counts = [source.counts.train if corpus.counts.train else source.counts.validation for source in corpus.sources]
    each = -(-SAMPLES // max(len(counts), 1))
    for start, stop in pairwise(np.cumsum([0, *counts]).tolist()):
        taken = min(each, stop - start)
        yield from (start + (2 * number + 1) * (stop - start) // (2 * taken) for number in range(taken))


def _sample(bundle: TokenizerBundle, index: pa.Table, file: ShardFile, row: int) -> ShownDocument:
    _, ids = file.document(row)
    pieces = list(_pieces(bundle, ids[:SAMPLE_TOKENS].tolist()))
    # Tokens can't be masked, so a sample ends before its first address, even one that the last token cuts short.
    text = bundle.engine.decode(ids[: 2 * SAMPLE_TOKENS].tolist(), skip_special_tokens=True)
    pairs = enumerate(zip(text, MASK.mask_label(text), strict=False))
    clean = next((place for place, (one, other) in pairs if one != other), math.inf)
    ends = accumulate(0 if piece.special else len(piece.text) for piece in pieces)
    shown = tuple(piece for piece, end in zip(pieces, ends, strict=True) if end <= clean)
    id_, title = (MASK.mask_label(index[name][row].as_py()) for name in ("id", "title"))
    return ShownDocument(id_, title, len(ids), shown, len(ids) > SAMPLE_TOKENS or len(shown) < len(pieces))


def _pieces(bundle: TokenizerBundle, ids: list[int]) -> Iterator[ShownToken]:
    """A token's text is what it adds to the decoded text before it: alone, it may lose a space or be half a letter."""
    shown, first = "", 0
    for stop, id_ in enumerate(ids, 1):
        if id_ in bundle.vocabulary.special_ids:
            yield ShownToken(bundle.vocabulary.tokens[id_], (id_,), special=True)
            shown, first = bundle.engine.decode(ids[:stop], skip_special_tokens=True), stop
            continue
        text = bundle.engine.decode(ids[:stop], skip_special_tokens=True)
        if text.endswith("\ufffd") and stop - first < 8:
            continue
        own = tuple(ids[first:stop])
        yield ShownToken(text[len(shown) :] if text.startswith(shown) else bundle.vocabulary.tokens[id_], own)
        shown, first = text, stop
