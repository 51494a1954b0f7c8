"""The tokenize stage: a token shard for each corpus shard, and the manifest that names the whole chain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import InstanceOf, JsonValue

from veritok._tokenizer import DocumentEncoder, TokenizerBundle, Vocabulary, training_libraries
from veritok._tokenizer.bundle import Framing
from veritok.configs.editions import LOST_CHARACTERS, version_in
from veritok.configs.recipe import Recipe
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError, IntegrityError
from veritok.storage import manifests as m
from veritok.storage.digests import Digest
from veritok.storage.leaves import split_hashes
from veritok.storage.manifests import CorpusShard, TokenShard, subtree_hashes
from veritok.storage.parquet.tables import CORPUS, TableFile, flat_ids, put_table, token_leaves, token_schema
from veritok.storage.records import Count, Record
from veritok.storage.runs import library_versions
from veritok.storage.store import Store
from veritok.tasks.progress import describe_tokens
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, Written, step

_NOTABLE_RATE = 0.01
_ADVICE = "choose a tokenizer that covers this text (`veritok tokenizer compare` helps)"


def tokenize_corpus(scheduler: Scheduler, recipe: Recipe, corpus_digest: str, tokenizer: str, reference: bool) -> str:
    """Write the token shards, and return the digest of the dataset's manifest."""
    store = scheduler.store
    corpus, bundle = store.get_record(corpus_digest, m.CorpusManifest), TokenizerBundle.load(store, tokenizer)
    framing = Framing.of(bundle.vocabulary, recipe.shards)
    jobs = (
        TokenizeJob(
            shard=shard,
            first_leaf=start,
            tokenizer=tokenizer,
            framing=framing,
            reference=reference,
            counts_losses=recipe.edition >= LOST_CHARACTERS and bundle.engine.can_lose,
            label=f"shard {number}",
            weight=shard.text_bytes,
            threads=scheduler.threads_for(shard.text_bytes, corpus.counts.text_bytes),
        )
        for number, (start, shard) in enumerate(m.with_starts(m.corpus_shards(store, corpus)))
    )
    outputs = tuple(scheduler.map(tokenize, jobs))
    job = DatasetJob(recipe=recipe, corpus=corpus_digest, tokenizer=bundle, outputs=outputs)
    digest = scheduler.run(write_dataset, job).manifest
    dataset = store.get_record(digest, m.DatasetManifest)
    if dataset.unknown_rate >= _NOTABLE_RATE and recipe.shards.max_unknown is None:  # an old edition's limit is high
        scheduler.warn(f"{dataset.unknown_rate:.1%} of the tokens are the unknown token; {_ADVICE}")
    scheduler.finish("tokenize", describe_tokens(dataset))
    return digest


def tokenize_table(documents: pa.Table, encoder: DocumentEncoder, framing: Framing) -> pa.Table:
    """The token rows for corpus rows. The builder and the auditor both call this."""
    ids, offsets = encoder.encode(documents["text"].to_pylist())
    if len(ids) and ids.max() > np.iinfo(framing.id_type).max:
        raise IntegrityError(f"the tokenizer gave the id {ids.max()}, which doesn't fit {framing.id_type}")
    ids = ids.astype(framing.id_type)
    for marker, places in (framing.bos_id, slice(None, -1)), (framing.eos_id, slice(1, None)):
        if marker is not None:
            ids = np.insert(ids, offsets[places], marker)
            offsets = offsets + np.arange(len(offsets))
    schema = token_schema(framing.id_type)
    rows = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(ids), schema.field("input_ids").type)
    return pa.table([documents["id"], rows, pa.array(np.diff(offsets), pa.int32())], schema=schema)


class TokenizeJob(Job):
    """One corpus shard, and how to encode it."""

    shard: CorpusShard
    first_leaf: Count
    tokenizer: Digest
    framing: Framing
    reference: bool = False
    counts_losses: bool = False


class Tokenized(Record):
    """A token shard, and how many of its tokens are the unknown token."""

    shard: TokenShard
    unknown: Count
    characters: dict[str, Count] = {}
    """By source, if losses are counted."""
    lost: dict[str, Count] = {}
    """Those of them for which the tokenizer has no token."""


@step("tokenize")
def tokenize(store: Store, job: TokenizeJob) -> Tokenized:
    """Encode a corpus shard into a token shard with the same rows."""
    encoder, unknown_id = load_encoder(store, job.tokenizer, job.reference)
    documents = TableFile(store, job.shard.data, CORPUS)
    text_leaves = split_hashes(store.get(job.shard.leaves))
    starts = np.cumsum([0, *documents.group_rows])
    leaves: list[bytes] = []
    tokens = unknown = 0

    def encode(number: int) -> tuple[pa.Table, list[bytes]]:
        table = tokenize_table(documents.group(number, ["id", "text"]), encoder, job.framing)
        return table, token_leaves(table, text_leaves[starts[number] : starts[number + 1]])

    def groups(pool: ThreadPoolExecutor) -> Iterator[pa.Table]:
        nonlocal tokens, unknown
        each = pool.map if job.threads > 1 else map  # a pool's one thread would run ahead of this one, and hold more
        for table, group_leaves in each(encode, range(len(documents.group_rows))):
            ids, _ = flat_ids(table)
            leaves.extend(group_leaves)
            tokens += len(ids)
            if unknown_id is not None:  # GPT-2's unknown token is also its EOS
                markers = (job.framing.bos_id, job.framing.eos_id).count(unknown_id) * len(table)
                unknown += int(np.count_nonzero(ids == unknown_id)) - markers
            yield table

    with ThreadPoolExecutor(job.threads) as pool:
        data = put_table(store, token_schema(job.framing.id_type), groups(pool))
    subtrees = subtree_hashes(leaves, job.first_leaf)
    shard = TokenShard(split=job.shard.split, data=data, rows=len(leaves), subtrees=subtrees, tokens=tokens)
    characters, lost = _count_losses(documents, encoder) if job.counts_losses else ({}, {})
    return Tokenized(shard=shard, unknown=unknown, characters=characters, lost=lost)


def _count_losses(documents: TableFile, encoder: DocumentEncoder) -> tuple[dict[str, int], dict[str, int]]:
    characters, lost = Counter[str](), Counter[str]()
    for group in documents.groups(["source", "text"]):
        for source in group["source"].unique().to_pylist():
            text = "".join(group["text"].filter(pc.equal(group["source"], source)).to_pylist())
            characters[source] += len(text)
            lost[source] += encoder.count_lost(text)
    return characters, lost


@lru_cache(maxsize=1)
def load_encoder(store: Store, digest: str, reference: bool) -> tuple[DocumentEncoder, int | None]:
    """A worker's encoder, and the id of its unknown token."""
    bundle = TokenizerBundle.load(store, digest)
    return DocumentEncoder(bundle, reference=reference), bundle.vocabulary.role_id("unk")


class DatasetJob(Job):
    """All that a dataset's manifest names."""

    recipe: InstanceOf[Recipe]
    corpus: Digest
    tokenizer: InstanceOf[TokenizerBundle]
    outputs: tuple[Tokenized, ...]


@step("tokenize", in_driver=1)
def write_dataset(store: Store, job: DatasetJob) -> Written:
    """Write the dataset's manifest."""
    recipe, tokenizer, outputs, vocabulary = job.recipe, job.tokenizer, job.outputs, job.tokenizer.vocabulary
    corpus, framing = store.get_record(job.corpus, m.CorpusManifest), Framing.of(vocabulary, recipe.shards)
    shards = tuple(output.shard for output in outputs)
    tokens = m.tree_of(shards)
    trained = recipe.tokenizer if isinstance(recipe.tokenizer, TrainSettings) else None
    ran = {name: version_in(recipe.edition, name) for name in (["train", "tokenize"] if trained else ["tokenize"])}
    manifest = m.DatasetManifest(
        recipe=_resolved_recipe(recipe, tokenizer, framing),
        steps={**corpus.steps, **ran},
        libraries=library_versions({*vocabulary.libraries, *(training_libraries(trained) if trained else ())}),
        partial=corpus.partial,
        corpus=job.corpus,
        tokenizer=tokenizer.digest,
        shards=store.put_record(m.ShardList[m.TokenShard](shards=shards)),
        **framing.model_dump(),
        vocab_size=vocabulary.size,
        counts=corpus.counts,
        token_count=sum(shard.tokens for shard in shards),
        unknown_count=sum(output.unknown for output in outputs),
        raw=corpus.raw,
        text=corpus.text,
        tokens=tokens,
        ledger=corpus.ledger,
        chain=m.chain_root(corpus.raw, corpus.text, tokenizer.digest, tokens, corpus.ledger),
    )
    _check_losses(manifest, outputs, recipe.max_unknown)
    return Written(manifest=store.put_record(manifest.in_oldest_format()))


def _check_losses(dataset: m.DatasetManifest, outputs: Sequence[Tokenized], limit: float) -> None:
    """One unknown token can stand for a whole page, and a small source can be lost whole in a large mix."""
    shares = {"the tokens are the unknown token": dataset.unknown_rate}
    characters = sum((Counter(output.characters) for output in outputs), Counter[str]())
    for source, lost in sum((Counter(output.lost) for output in outputs), Counter[str]()).items():
        shares[f"the characters of {source} have no token, and would be lost"] = lost / characters[source]
    for what, share in shares.items():
        if share > limit:
            raise InputError(
                f"{share:.2%} of {what}, and the limit is {limit:.2%}: {_ADVICE}, or raise shards.max_unknown"
            )


def _resolved_recipe(recipe: Recipe, tokenizer: TokenizerBundle, framing: Framing) -> dict[str, JsonValue]:
    is_trained = isinstance(recipe.tokenizer, TrainSettings)
    trained = recipe.tokenizer.model_dump(mode="json", exclude_none=True)
    settings: JsonValue = trained if is_trained else {"from": tokenizer.digest}
    bos, eos = (_spelling(tokenizer.vocabulary, marker) for marker in (framing.bos_id, framing.eos_id))
    shards = recipe.shards.model_dump(mode="json") | {"bos": bos, "eos": eos, "max_unknown": recipe.max_unknown}
    return {"tokenizer": settings, "shards": shards}


def _spelling(vocabulary: Vocabulary, marker: int | None) -> str | bool:
    return False if marker is None else vocabulary.tokens[marker]
