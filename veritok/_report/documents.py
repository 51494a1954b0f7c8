"""Drawing rows at random from a few files, and reading the kept documents that were drawn."""

import json
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from random import Random
from typing import Any

import numpy as np

from veritok._curation.filters.pii import Pii
from veritok._reader import Dataset
from veritok._reader.shards import open_table
from veritok._verify.rows import check_size
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact
from veritok.storage.holdings import omitted_parts
from veritok.storage.leaves import REPEATED_PARAGRAPHS
from veritok.storage.manifests import CorpusManifest, Source, Split, corpus_shards
from veritok.storage.opening import is_fetched_store
from veritok.storage.parquet.tables import CORPUS, INDEX

_TEXTS = ("id", "title", "url", "text", "detail")


@dataclass(frozen=True)
class SampledDocument:
    """A document that was kept or cut, or a record that was dropped."""

    id: str
    source: str
    title: str
    url: str | None = None
    text: str | None = None
    """What is left after a cut, or what the step that dropped it saw. None if that can't be shown."""
    metadata: dict[str, Any] | None = None
    split: Split | None = None
    copies: int | None = None
    """How many copies a kept document had, itself included."""
    reason: str | None = None
    detail: str | None = None
    """The ledger's. It is None for a document that was only cut."""
    score: float | None = None
    """What the filter that dropped it gave it."""
    cut: tuple[str, ...] = ()
    """The lines that it lost."""
    added: tuple[str, ...] = ()
    """The lines that a filter wrote in their place."""
    conversation: dict[str, Any] | None = None
    """The `messages` and any `tools` of a conversation that was kept."""

    def masked(self, pii: Pii) -> "SampledDocument":
        """The same without addresses."""

        def mask(text: str) -> str:
            return "\n".join(map(pii.mask_label, text.split("\n")))

        texts: dict[str, Any] = {name: value and mask(value) for name, value in vars(self).items() if name in _TEXTS}
        texts |= {"cut": tuple(map(mask, self.cut)), "added": tuple(map(mask, self.added))}
        return replace(self, **texts, metadata=None, conversation=None)


def cut_counts(source: Source) -> dict[str, int]:
    """By each step that changed any of a source's documents, how many it changed."""
    return source.edited | ({REPEATED_PARAGRAPHS: source.cuts.documents} if source.cuts.documents else {})


def draw(chance: Random, groups: Sequence[Sequence[int]], count: int, most: int) -> list[list[int]]:
    """Of each group, the rows that were drawn, in order. Every row has about the same chance.

    A group is a file to read, so the rows come from at most `most` of them, unless those hold too few.
    """
    starts = list(accumulate(map(len, groups), initial=0))
    places = chance.sample(range(starts[-1]), count := min(count, starts[-1]))
    # Groups are chosen by their sizes, and then take turns. One that runs out makes way for the next.
    chosen = (bisect_right(starts, place) - 1 for place in places)
    turns, taken = deque(islice(chosen, most if sum(map(bool, groups)) > most else None)), [0] * len(groups)
    while count:
        if taken[number := turns.popleft()] < len(groups[number]):
            taken[number], count = taken[number] + 1, count - 1
            turns.append(number)
        else:
            turns.extend(islice(chosen, 1))
    return [sorted(chance.sample(group, own)) if own else [] for group, own in zip(groups, taken, strict=True)]


class KeptDocuments:
    """The documents of a corpus or dataset, by the numbers of their shards and of their rows in those."""

    def __init__(self, artifact: Artifact, corpus: CorpusManifest) -> None:
        self._artifact, self._corpus = artifact, corpus
        self.shards = corpus_shards(store := artifact.store, corpus)
        if is_fetched_store(store):
            self.has_text = not artifact.dataset
        else:
            self.has_text = "text" not in omitted_parts(store, str(artifact.digest_of("corpus")))

    def draw(self, chance: Random, source: str | None, count: int, most: int) -> dict[int, list[int]]:
        """Some rows of a source or of all, by shard, from at most `most` shards."""
        own = next((each for each in self._corpus.sources if each.name == source), None)
        groups = list(self._corpus.rows_of(own, self.shards)) if own else [range(shard.rows) for shard in self.shards]
        return {number: rows for number, rows in enumerate(draw(chance, groups, count, most)) if rows}

    def read(self, number: int, rows: list[int]) -> Iterator[SampledDocument]:
        """Without the text, a dataset's are decoded from its tokens."""
        shard, store = self.shards[number], self._artifact.store
        if not self.has_text:
            yield from self._decoded(number, rows)
            return
        file = open_table(store, shard.data, CORPUS)
        check_size(shard, file.group_rows, file.unpacked_bytes("text"), shard.text_bytes)
        for table in file.where(np.isin(np.arange(shard.rows), rows), file.schema.names):
            for row in table.to_pylist():
                parsed = {name: json.loads(row[name]) for name in ("metadata", "conversation") if row.get(name)}
                labels = row["id"], row["source"], row["title"], row["url"]
                yield SampledDocument(*labels, text=row["text"], split=shard.split, **parsed)

    def _decoded(self, number: int, rows: list[int]) -> Iterator[SampledDocument]:
        store = self._artifact.store
        if not self._artifact.dataset:
            raise InputError(f"{store} is a copy that leaves out the text: name a dataset, or a store that has it")
        dataset, first = Dataset(store, self._artifact.digest), sum(shard.rows for shard in self.shards[:number])
        titles = open_table(store, self.shards[number].index, INDEX).read(["title"])["title"]
        for row in rows:
            id_, split, tokens = dataset[first + row]
            text = dataset.tokenizer.decode(tokens.tolist(), skip_special_tokens=not self._artifact.dataset.has_masks)
            yield SampledDocument(id_, id_.partition(":")[0], titles[row].as_py(), text=text, split=split)
