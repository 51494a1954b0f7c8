"""What manifests and lists must say about themselves and each other. Each rule yields the claims that are false.

- Each root follows from its shards' subtrees, and the chain root from the four roots and the tokenizer.
- Train shards come before validation shards, and token shards mirror corpus shards one to one.
- Counts add up: over sources, over shards and over units.
- A file's units start at 0 and leave no gap.
- A list is paged just if it is long, and a file is packed just if it is one of many tiny ones.
- No shard is larger than a builder makes one.
- A dataset repeats its corpus's roots, counts and `shards.size`, and its tokenizer's size.
- A dataset whose recipe imports a tokenizer has that one.
- A dataset has masks if its corpus has conversations, and then its tokenizer has a chat template.
- A dataset gives a version for just the libraries that its tokenizer and recipe use.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, groupby, pairwise, zip_longest

from pydantic import JsonValue

from veritok._tokenizer import Vocabulary
from veritok._tokenizer.templates import DEFAULT, TEMPLATE_LIBRARIES
from veritok._tokenizer.trainers import TRAINERS
from veritok.configs.editions import PACKED_FILES, SHORT_RUNS
from veritok.storage import manifests
from veritok.storage.manifests import (
    SPLITS,
    CorpusManifest,
    CorpusShard,
    DatasetManifest,
    Shard,
    SourceFile,
    TokenizerManifest,
    TokenShard,
    UnitEntry,
    chain_root,
    tree_of,
    with_starts,
)
from veritok.storage.packs import groups, is_in_place
from veritok.storage.pages import Paged, is_long
from veritok.storage.raw import implied_hashes

KNOWN_STEPS = {("train", 1), ("train", SHORT_RUNS), ("tokenize", 1)}
"""The steps, by name and version, whose libraries `expected_libraries` knows."""

_VERSION = re.compile(r"[0-9]+(\.[0-9]+)+((a|b|rc)[0-9]+)?(\.post[0-9]+)?(\.dev[0-9]+)?(\+[0-9A-Za-z.]+)?")
_MAX_VERSION_CHARS = 64


def agree(what: str, claimed: object, found: object) -> Iterator[str]:
    """The complaint, if what is claimed is not what was found."""
    if claimed != found:
        yield f"{what} is given as {str(claimed)[:300]}, but is {str(found)[:300]}"


def of_corpus(corpus: CorpusManifest) -> Iterator[str]:
    """The sources' counts add up to the corpus's, and to the sizes of its trees."""
    counts = [source.counts for source in corpus.sources]
    for field in "train", "validation", "text_bytes":
        total = sum(getattr(count, field) for count in counts)
        yield from agree(f"the sum of {field} over the sources", getattr(corpus.counts, field), total)
    dropped = sum((Counter(count.dropped) for count in counts), Counter[str]())
    yield from agree("the sum of drops over the sources", corpus.counts.dropped, dict(dropped))
    yield from agree("the size of the text tree", corpus.text.size, corpus.counts.documents)
    yield from agree("the size of the ledger tree", corpus.ledger.size, dropped.total())
    if len({source.name for source in corpus.sources}) != len(corpus.sources):
        yield "two sources have the same name"
    if not corpus.partial and any(file.limit is not None for source in corpus.sources for file in source.files):
        yield "a file was read up to a limit, but the corpus is not marked as partial"
    for source in corpus.sources:
        may_pack = corpus.edition >= PACKED_FILES and not source.parent
        for group in groups(source.files, lambda file: file.size):
            if not is_in_place(group, may_pack and group[0].limit is None) or not all(map(_has_its_chunks, group)):
                yield f"the files of {source.name} are not packed as their order and sizes say"
                break


def _has_its_chunks(file: SourceFile) -> bool:
    """A packed file's chunk list is not stored, so it must be the one that follows from its digest."""
    return not file.pack or implied_hashes(file) is not None


def of_list(format_: int, items: Sequence[object], edition: int) -> Iterator[str]:
    """A list of units or shards has one spelling."""
    yield from agree("whether it is paged", isinstance(items, Paged), is_paged := is_long(len(items), edition))
    yield from agree("its format", format_, 3 if is_paged else 1)


def of_lists_of_files(corpus: CorpusManifest, in_recipe: Container[int]) -> Iterator[str]:
    """They are all paged or none is. `in_recipe` has the number of each source whose files the recipe pages."""
    is_paged = is_long(sum(len(source.files) for source in corpus.sources), corpus.edition)
    for number, source in enumerate(corpus.sources):
        what = f"whether the files of {source.name} are paged"
        yield from agree(what, isinstance(source.files, Paged), is_paged)
        yield from agree(f"{what} in the recipe", number in in_recipe, is_paged and not source.parent)


def of_corpus_shards(corpus: CorpusManifest, shards: tuple[CorpusShard, ...]) -> Iterator[str]:
    """The shards give the text root and the counts, are in order, and keep to their size."""
    yield from agree("the text root", corpus.text, tree_of(shards))
    yield from agree("the size of the text", corpus.counts.text_bytes, sum(shard.text_bytes for shard in shards))
    for split in SPLITS:
        rows = sum(shard.rows for shard in shards if shard.split == split)
        yield from agree(f"the number of {split} documents", getattr(corpus.counts, split), rows)
    if any(SPLITS.index(one.split) > SPLITS.index(next_.split) for one, next_ in pairwise(shards)):
        yield "a validation shard comes before a train shard"
    yield from _of_shard_sizes(_setting(corpus, "shards", "size"), shards)


def _of_shard_sizes(size: JsonValue, shards: Sequence[CorpusShard]) -> Iterator[str]:
    if type(size) is not int or size < 1:
        yield "the recipe's shards.size is not a number of bytes"
        return
    for number, shard in enumerate(shards):
        if shard.text_bytes > size and shard.rows > 1:  # a document is never cut, so it may be over the size alone
            yield f"corpus shard {number} has {shard.text_bytes:,} bytes of text, and shards.size is {size:,}"
        if shard.rows > manifests.MAX_SHARD_ROWS:
            yield f"corpus shard {number} has {shard.rows:,} rows, and the limit is {manifests.MAX_SHARD_ROWS:,}"


def of_ledger_shards(
    corpus: CorpusManifest, shards: tuple[Shard, ...], units: Sequence[UnitEntry] = ()
) -> Iterator[str]:
    """A shard of the ledger ends with the unit that fills it, so judging its size takes the `units`."""
    yield from agree("the ledger root", corpus.ledger, tree_of(shards))
    unit_starts = list(accumulate((entry.dropped for entry in units), initial=0))
    for number, (start, shard) in enumerate(with_starts(shards)):
        last_unit_start = unit_starts[max(bisect_left(unit_starts, start + shard.rows) - 1, 0)]
        if last_unit_start - start >= manifests.MAX_SHARD_ROWS:
            yield f"ledger shard {number} goes on past the unit that takes it to {manifests.MAX_SHARD_ROWS:,} rows"


def of_units(corpus: CorpusManifest, units: Sequence[UnitEntry]) -> Iterator[str]:
    """Where a file's last unit must stop depends on what kind of file it is, so that is left to an audit."""
    files = ((number, file) for number, source in enumerate(corpus.sources) for file in range(len(source.files)))
    rows = [Counter[str]() for _ in corpus.sources]
    for wanted, found in zip_longest(files, groupby(units, lambda entry: (entry.source, entry.file))):
        if not found or found[0] != wanted:
            yield "the units don't cover each source file once, in order"
            return
        (number, file), own = wanted, list(found[1])
        ranges = [entry.unit for entry in own]
        stops = [0, *(unit.stop for unit in ranges[:-1])]
        if [unit.start for unit in ranges] != stops or any(unit.stop < unit.start for unit in ranges):
            yield f"the units of file {file} of {corpus.sources[number].name} leave a gap or overlap"
        for entry in own:
            rows[number].update(train=entry.train, validation=entry.validation, dropped=entry.dropped)
    for source, counted in zip(corpus.sources, rows, strict=True):
        claimed = (source.counts.train, source.counts.validation, sum(source.counts.dropped.values()))
        what = f"the number of train, validation and ledger rows in the units of {source.name}"
        yield from agree(what, claimed, (counted["train"], counted["validation"], counted["dropped"]))


def of_dataset(dataset: DatasetManifest) -> Iterator[str]:
    """The chain root follows from the other roots, each document has a token row, and `from` is its tokenizer."""
    chain = chain_root(dataset.raw, dataset.text, dataset.tokenizer, dataset.tokens, dataset.ledger)
    yield from agree("the chain root", dataset.chain, chain)
    yield from agree("the size of the tokens tree", dataset.tokens.size, dataset.text.size)
    if (imported := _setting(dataset, "tokenizer", "from")) is not None:
        yield from agree("the tokenizer that its recipe imports", imported, dataset.tokenizer)


def of_dataset_and_corpus(dataset: DatasetManifest, corpus: CorpusManifest) -> Iterator[str]:
    """A dataset repeats its corpus truly."""
    for field in "raw", "text", "ledger", "counts", "partial", "conversation_count":
        yield from agree(f"the corpus's {field!r}", getattr(dataset, field), getattr(corpus, field))
    yield from agree("whether it has masks, as conversations need", dataset.has_masks, corpus.has_conversations)
    sizes = (repr(_setting(manifest, "shards", "size")) for manifest in (dataset, corpus))  # True equals 1
    yield from agree("the corpus's shards.size", *sizes)


def of_dataset_and_tokenizer(dataset: DatasetManifest, vocabulary: Vocabulary) -> Iterator[str]:
    """A dataset's id type, markers and libraries fit its tokenizer."""
    yield from agree("the size of the vocabulary", dataset.vocab_size, vocabulary.size)
    if dataset.id_type == "uint16" and vocabulary.max_id >= 2**16:
        yield f"the ids are stored as uint16, which can't hold the id {vocabulary.max_id}"
    for name, id_ in ("bos_id", dataset.bos_id), ("eos_id", dataset.eos_id):
        if id_ is not None and id_ not in vocabulary.tokens:
            yield f"{name} is {id_}, which is not in the vocabulary"
    if has_known_steps(dataset):
        yield from _of_libraries(dataset.libraries, expected_libraries(dataset, vocabulary))


def of_chat_templates(dataset: DatasetManifest, tokenizer: TokenizerManifest) -> Iterator[str]:
    """Conversations need a template, and a trained tokenizer has that of its recipe."""
    if dataset.has_masks and not tokenizer.chat_templates:
        yield "it has conversations, and its tokenizer has no chat template"
    if _setting(dataset, "tokenizer", "from") is None:
        given = _setting(dataset, "tokenizer", "chat_template")
        yield from agree("the tokenizer's chat template", {DEFAULT: given} if given else {}, tokenizer.chat_templates)


def has_known_steps(dataset: DatasetManifest) -> bool:
    """Whether `libraries` can be judged: the steps of a later release may use more of them."""
    return {step for step in dataset.steps.items() if step[0] in ("train", "tokenize")} <= KNOWN_STEPS


def expected_libraries(dataset: DatasetManifest, vocabulary: Vocabulary) -> set[str]:
    """The names that a builder records in `libraries`."""
    trainer = TRAINERS.get(str(_setting(dataset, "tokenizer", "type")))
    return {*vocabulary.libraries, *(trainer.libraries if trainer else ()), *TEMPLATE_LIBRARIES * dataset.has_masks}


def _of_libraries(libraries: dict[str, str], expected: set[str]) -> Iterator[str]:
    yield from agree("the list of libraries that shaped it", sorted(libraries), sorted(expected))
    for name in sorted(expected & libraries.keys()):
        if len(version := libraries[name]) > _MAX_VERSION_CHARS or not _VERSION.fullmatch(version):
            yield f"the version of {name} is given as {version[:_MAX_VERSION_CHARS]!r}, which is no version number"


def of_token_shards(dataset: DatasetManifest, shards: tuple[TokenShard, ...]) -> Iterator[str]:
    """The shards give the tokens root and the number of tokens."""
    yield from agree("the tokens root", dataset.tokens, tree_of(shards))
    yield from agree("the number of tokens", dataset.token_count, sum(shard.tokens for shard in shards))


def of_both_shard_lists(tokens: Sequence[TokenShard], text: Sequence[CorpusShard]) -> Iterator[str]:
    """Token shards mirror corpus shards one to one."""
    if [(shard.split, shard.rows) for shard in tokens] != [(shard.split, shard.rows) for shard in text]:
        yield "the token shards don't have the same splits and sizes as the corpus shards"


def _setting(manifest: CorpusManifest | DatasetManifest, section: str, key: str) -> JsonValue:
    """A value of a recipe, which a stranger wrote and may have any shape."""
    table = manifest.recipe.get(section)
    return table.get(key) if isinstance(table, dict) else None
