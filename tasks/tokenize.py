"""The tokenize stage: a token shard for each corpus shard, and the manifest that names the whole chain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import InstanceOf, JsonValue

from veritok._tokenizer import DocumentEncoder, TokenizerBundle, Vocabulary, training_libraries
from veritok._tokenizer.bundle import Framing
from veritok._tokenizer.templates import DEFAULT, TEMPLATE_LIBRARIES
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
from veritok.tasks.step import Job, Memo, Written, step
from veritok.tasks.train import refuse_conversations

Array = NDArray[np.integer[Any]]

_NOTABLE_RATE = 0.01
_MAX_ADDED_IDS = 2**26
"""How many more ids than bytes the conversations of one table may have, which bounds memory."""
_ADVICE = "choose a tokenizer that covers this text (`veritok tokenizer compare` helps)"


def tokenize_corpus(scheduler: Scheduler, recipe: Recipe, corpus_digest: str, tokenizer: str, reference: bool) -> str:
    """Write the token shards, and return the digest of the dataset's manifest."""
    store = scheduler.store
    corpus, bundle = store.get_record(corpus_digest, m.CorpusManifest), TokenizerBundle.load(store, tokenizer)
    refuse_conversations(() if bundle.manifest.chat_templates else corpus.sources)
    framing = Framing.of(bundle.vocabulary, recipe.shards, corpus.has_conversations)
    jobs = (
        TokenizeJob(
            shard=shard,
            first_leaf=start,
            tokenizer=tokenizer,
            framing=framing,
            reference=reference,
            counts_losses=recipe.edition >= LOST_CHARACTERS and bundle.engine.can_lose,
            may_lose=recipe.shards.lossy_template,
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


def tokenize_table(documents: pa.Table, encoder: DocumentEncoder, framing: Framing, may_lose: bool = False) -> pa.Table:
    """The token rows for corpus rows. The builder and the auditor both call this."""
    if not framing.has_masks:
        return _token_rows(documents, framing, *_framed_ids(documents, encoder, framing))
    is_plain = documents["conversation"].is_null().to_numpy()
    plain, chats = documents.filter(is_plain), documents.filter(~is_plain)
    ids, offsets = _framed_ids(plain, encoder, framing)
    parts = [_token_rows(plain, framing, ids, offsets, np.ones(len(ids), np.uint8))]
    if len(chats):
        parts.append(_token_rows(chats, framing, *_chat_ids(chats, encoder, may_lose)))
    return pa.concat_tables(parts).take(np.argsort(np.argsort(~is_plain, kind="stable")))


def _framed_ids(documents: pa.Table, encoder: DocumentEncoder, framing: Framing) -> tuple[Array, Array]:
    ids, offsets = encoder.encode(documents["text"].to_pylist())
    if len(ids) and ids.max() > np.iinfo(framing.id_type).max:
        raise IntegrityError(f"the tokenizer gave the id {ids.max()}, which doesn't fit {framing.id_type}")
    ids = ids.astype(framing.id_type)
    for marker, places in (framing.bos_id, slice(None, -1)), (framing.eos_id, slice(1, None)):
        if marker is not None:
            ids = np.insert(ids, offsets[places], marker)
            offsets = offsets + np.arange(len(offsets))
    return ids, offsets


def _chat_ids(documents: pa.Table, encoder: DocumentEncoder, may_lose: bool) -> tuple[Array, Array, Array]:
    names, conversations = documents["id"].to_pylist(), documents["conversation"].to_pylist()
    rows, offsets, limit = [], [0], documents["conversation"].nbytes + _MAX_ADDED_IDS
    for row in encoder.chat.encode(zip(names, conversations, strict=True), may_lose=may_lose):
        rows.append(row)
        offsets.append(offsets[-1] + len(row[0]))
        if offsets[-1] > limit:
            raise InputError(
                f"the chat template adds more than the limit of {_MAX_ADDED_IDS:,} tokens to the conversations from "
                f"{names[0]} to {names[len(rows) - 1]}: lower shards.size"
            )
    ids, masks = map(np.concatenate, zip(*rows, strict=True))
    return ids, np.array(offsets), masks.view(np.uint8)


def _token_rows(
    documents: pa.Table, framing: Framing, ids: Array, offsets: Array, masks: Array | None = None
) -> pa.Table:
    schema, places = token_schema(framing.id_type, framing.has_masks), pa.array(offsets, pa.int32())
    columns = {"id": documents["id"], "n_tokens": pa.array(np.diff(offsets), pa.int32())}
    for name, values in ("input_ids", ids), ("assistant_masks", masks):
        if values is not None:
            kind = schema.field(name).type
            columns[name] = pa.ListArray.from_arrays(places, pa.array(values, kind.value_type), kind)
    return pa.table(columns, schema=schema)


class TokenizeJob(Job):
    """One corpus shard, and how to encode it."""

    shard: CorpusShard
    first_leaf: Count
    tokenizer: Digest
    framing: Framing
    reference: bool = False
    counts_losses: bool = False
    may_lose: bool = False
    """Whether a chat template may leave out what an assistant says."""


class Tokenized(Record):
    """A token shard, and how many of its tokens are the unknown token."""

    shard: TokenShard
    unknown: Count
    characters: dict[str, Count] = {}
    """By source, if losses are counted."""
    lost: dict[str, Count] = {}
    """Those of them for which the tokenizer has no token."""


_ENCODED = Memo[TokenizeJob, Tokenized]("encoded", Tokenized)
"""By a job without its shard's place in the tree. Every new train document moves all the validation shards."""


@step("tokenize")
def tokenize(store: Store, job: TokenizeJob) -> Tokenized:
    """Encode a corpus shard into a token shard with the same rows."""
    anywhere = job.model_copy(update={"first_leaf": 0, "shard": job.shard.model_copy(update={"subtrees": ()})})
    if not (known := _ENCODED.lookup(store, anywhere)):
        _ENCODED.remember(store, anywhere, output := _encode(store, job))
        return output
    text_leaves, leaves = split_hashes(store.get(job.shard.leaves)), list[bytes]()
    for group in TableFile(store, known.shard.data, token_schema(job.framing.id_type, job.framing.has_masks)).groups():
        leaves += token_leaves(group, text_leaves[len(leaves) : len(leaves) + len(group)])
    moved = known.shard.model_copy(update={"subtrees": subtree_hashes(leaves, job.first_leaf)})
    return known.model_copy(update={"shard": moved})


def _encode(store: Store, job: TokenizeJob) -> Tokenized:
    encoder, vocabulary = load_encoder(store, job.tokenizer, job.reference)
    documents = TableFile(store, job.shard.data, CORPUS)
    text_leaves = split_hashes(store.get(job.shard.leaves))
    starts = np.cumsum([0, *documents.group_rows])
    leaves: list[bytes] = []
    tokens = unknown = 0

    def encode(number: int) -> tuple[pa.Table, list[bytes], int]:
        group = documents.group(number, ["id", "text", *["conversation"] * job.framing.has_masks])
        table = tokenize_table(group, encoder, job.framing, job.may_lose)
        own_leaves = token_leaves(table, text_leaves[starts[number] : starts[number + 1]])
        return table, own_leaves, _count_unknown(group, table, vocabulary, job.framing)

    def groups(pool: ThreadPoolExecutor) -> Iterator[pa.Table]:
        nonlocal tokens, unknown
        each = pool.map if job.threads > 1 else map  # a pool's one thread would run ahead of this one, and hold more
        for table, group_leaves, group_unknown in each(encode, range(len(documents.group_rows))):
            leaves.extend(group_leaves)
            tokens += pc.sum(table["n_tokens"]).as_py() or 0
            unknown += group_unknown
            yield table

    with ThreadPoolExecutor(job.threads) as pool:
        data = put_table(store, token_schema(job.framing.id_type, job.framing.has_masks), groups(pool))
    subtrees = subtree_hashes(leaves, job.first_leaf)
    shard = TokenShard(split=job.shard.split, data=data, rows=len(leaves), subtrees=subtrees, tokens=tokens)
    characters, lost = _count_losses(documents, encoder) if job.counts_losses else ({}, {})
    return Tokenized(shard=shard, unknown=unknown, characters=characters, lost=lost)


def _count_unknown(documents: pa.Table, tokens: pa.Table, vocabulary: Vocabulary, framing: Framing) -> int:
    if (unknown := vocabulary.role_id("unk")) is None:
        return 0
    plain = tokens.filter(documents["conversation"].is_null()) if framing.has_masks else tokens
    ids, _ = flat_ids(tokens if vocabulary.counts_unknown_in_chat else plain)
    markers = (framing.bos_id, framing.eos_id).count(unknown) * len(plain)  # GPT-2's unknown token is also its EOS
    return int(np.count_nonzero(ids == unknown)) - markers


def _count_losses(documents: TableFile, encoder: DocumentEncoder) -> tuple[dict[str, int], dict[str, int]]:
    characters, lost = Counter[str](), Counter[str]()
    for group in documents.groups(["source", "text"]):
        for source in group["source"].unique().to_pylist():
            text = "".join(group["text"].filter(pc.equal(group["source"], source)).to_pylist())
            characters[source] += len(text)
            lost[source] += encoder.count_lost(text)
    return characters, lost


@lru_cache(maxsize=1)
def load_encoder(store: Store, digest: str, reference: bool) -> tuple[DocumentEncoder, Vocabulary]:
    """A worker's encoder, and its tokens."""
    bundle = TokenizerBundle.load(store, digest)
    return DocumentEncoder(bundle, reference=reference), bundle.vocabulary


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
    corpus = store.get_record(job.corpus, m.CorpusManifest)
    framing = Framing.of(vocabulary, recipe.shards, corpus.has_conversations)
    libraries = {*vocabulary.libraries, *TEMPLATE_LIBRARIES * framing.has_masks}
    shards = tuple(output.shard for output in outputs)
    tokens = m.tree_of(shards)
    trained = recipe.tokenizer if isinstance(recipe.tokenizer, TrainSettings) else None
    ran = {name: version_in(recipe.edition, name) for name in (["train", "tokenize"] if trained else ["tokenize"])}
    manifest = m.DatasetManifest(
        recipe=_resolved_recipe(recipe, tokenizer, framing),
        steps={**corpus.steps, **ran},
        libraries=library_versions({*libraries, *(training_libraries(trained) if trained else ())}),
        partial=corpus.partial,
        corpus=job.corpus,
        tokenizer=tokenizer.digest,
        shards=m.put_shards(store, m.TokenShard, shards, corpus.edition),
        **framing.model_dump(),
        conversation_count=corpus.conversation_count,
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
    trained = recipe.tokenizer.model_dump(mode="json", exclude_none=True, exclude={"chat_template"})
    if template := tokenizer.manifest.chat_templates.get(DEFAULT):  # and never the path of the builder's file
        trained["chat_template"] = template
    settings: JsonValue = trained if is_trained else {"from": tokenizer.digest}
    bos, eos = (_spelling(tokenizer.vocabulary, marker) for marker in (framing.bos_id, framing.eos_id))
    shards = recipe.shards.model_dump(mode="json") | {"bos": bos, "eos": eos, "max_unknown": recipe.max_unknown}
    return {"tokenizer": settings, "shards": shards}


def _spelling(vocabulary: Vocabulary, marker: int | None) -> str | bool:
    return False if marker is None else vocabulary.tokens[marker]
