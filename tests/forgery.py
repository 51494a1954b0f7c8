"""A dishonest builder. It edits a dataset's rows and computes every hash again, so that `verify` passes."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from veritok._audit.layout import Layout, UnitRows
from veritok._tokenizer import DocumentEncoder, TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok.storage import manifests as m
from veritok.storage.leaves import REPEATS
from veritok.storage.parquet import tables
from veritok.storage.store import Store
from veritok.tasks.tokenize import tokenize_table


@dataclass
class ForgedUnit:
    entry: m.UnitEntry
    train: list
    validation: list
    ledger: list

    def drop(self, row, reason, detail=""):
        self.train.remove(row)
        labels = ("id", "source", "title", *(["url"] if reason in REPEATS else []))
        self.ledger.append({**{name: row[name] for name in labels}, "reason": reason, "detail": detail})
        self.ledger.sort(key=page_number)

    def counts(self):
        size = sum(len(row["text"].encode()) for row in self.train + self.validation)
        dropped = Counter(row["reason"] for row in self.ledger)
        return m.Counts(train=len(self.train), validation=len(self.validation), text_bytes=size, dropped=dropped)


def page_number(row):
    return int(row["id"].partition(":")[2].lstrip("#"))


class Forger:
    """Edit `units`, `tokenizer`, `edit_ids`, `edit_file`, `shard_size` or the manifests' fields, and then `publish`."""

    def __init__(self, store, digest):
        self.store = Store.open(store)
        self.dataset = self.store.get_record(digest, m.DatasetManifest)
        self.corpus = self.store.get_record(self.dataset.corpus, m.CorpusManifest)
        self.tokenizer = TokenizerBundle.load(self.store, digest)
        self.edit_ids = lambda row: None
        self.edit_file = lambda data, schema: data
        self.shard_size = self.corpus.recipe["shards"]["size"]
        self.corpus_fields, self.dataset_fields = {}, {}
        layout = Layout(self.store, self.corpus, self.dataset)
        self.units = []
        for number, entry in enumerate(layout.units):
            rows = UnitRows.read(partial(tables.TableFile, self.store), layout.place(number))
            self.units.append(
                ForgedUnit(entry, *(part.to_pylist() for part in (rows.train, rows.validation, rows.ledger)))
            )

    def publish(self):
        text, tokens = self._shards()
        corpus = self._corpus(text)
        tree, tokenizer = m.tree_of(tokens), self.tokenizer.save(self.store)
        fields = {
            **{name: getattr(corpus, name) for name in ("text", "ledger", "counts")},
            "corpus": self.store.put_record(corpus),
            "tokenizer": tokenizer,
            "vocab_size": self.tokenizer.vocabulary.size,
            "shards": self.store.put_record(m.ShardList[m.TokenShard](shards=tokens)),
            "tokens": tree,
            "token_count": sum(shard.tokens for shard in tokens),
            "chain": m.chain_root(corpus.raw, corpus.text, tokenizer, tree, corpus.ledger),
        }
        return self.store.put_record(self.dataset.model_copy(update=fields | self.dataset_fields))

    def _corpus(self, shards):
        schema = tables.LEDGER_WITH_URL if self.corpus.edition >= 3 else tables.LEDGER
        rows = pa.Table.from_pylist([row for unit in self.units for row in unit.ledger], schema)
        subtrees = m.subtree_hashes(tables.ledger_leaves(rows), 0)
        ledger = (m.Shard(data=self._put(rows), rows=len(rows), subtrees=subtrees),)
        entries = [
            unit.entry.model_copy(
                update={"train": len(unit.train), "validation": len(unit.validation), "dropped": len(unit.ledger)}
            )
            for unit in self.units
        ]
        sources = [
            source.model_copy(
                update={"counts": m.Counts.total([u.counts() for u in self.units if u.entry.source == number])}
            )
            for number, source in enumerate(self.corpus.sources)
        ]
        fields = {
            "sources": tuple(sources),
            "counts": m.Counts.total([source.counts for source in sources]),
            "text": m.tree_of(shards),
            "ledger": m.tree_of(ledger),
            "units": self.store.put_record(m.UnitList(units=tuple(entries))),
            "shards": self.store.put_record(m.ShardList[m.CorpusShard](shards=shards)),
            "ledger_shards": self.store.put_record(m.ShardList[m.Shard](shards=ledger)),
        }
        return self.corpus.model_copy(update=fields | self.corpus_fields)

    def _shards(self):
        text, tokens, start = [], [], 0
        for split in m.SPLITS:
            rows = [row for unit in self.units for row in getattr(unit, split)]
            for shard in self._fill(rows):
                table = pa.Table.from_pylist(
                    shard, tables.corpus_schema(self.corpus.has_metadata, self.corpus.has_conversations)
                )
                leaves = tables.text_leaves(table, split)
                text.append(self._corpus_shard(table, split, leaves, start))
                tokens.append(self._token_shard(table, split, leaves, start))
                start += len(table)
        return tuple(text), tuple(tokens)

    def _fill(self, rows):
        """Each shard as full as it can be, where a builder leaves some room."""
        shards, room = [], -1
        for row in rows:
            if (size := len(row["text"].encode())) > room:
                shards.append([])
                room = self.shard_size
            shards[-1].append(row)
            room -= size
        return shards

    def _corpus_shard(self, table, split, leaves, start):
        sizes = [len(text.encode()) for text in table["text"].to_pylist()]
        return m.CorpusShard(
            data=self._put(table),
            rows=len(table),
            subtrees=m.subtree_hashes(leaves, start),
            split=split,
            text_bytes=sum(sizes),
            index=self._put(pa.table([table["id"], table["title"], sizes], schema=tables.INDEX)),
            leaves=self.store.put(b"".join(leaves)),
        )

    def _token_shard(self, table, split, leaves, start):
        framing = Framing(**self.dataset.model_dump(include=set(Framing.model_fields)))
        honest = tokenize_table(table, DocumentEncoder(self.tokenizer, reference=True), framing)
        rows = honest.to_pylist()
        for row in rows:
            self.edit_ids(row)
        forged = pa.Table.from_pylist(rows, honest.schema)
        subtrees = m.subtree_hashes(tables.token_leaves(forged, leaves), start)
        count = sum(len(row["input_ids"]) for row in rows)
        return m.TokenShard(data=self._put(forged), rows=len(rows), subtrees=subtrees, split=split, tokens=count)

    def _put(self, table):
        honest = self.store.get(tables.put_table(self.store, table.schema, [table]))
        return self.store.put(self.edit_file(honest, table.schema))
