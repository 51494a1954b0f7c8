"""The chain, written once for every runner, for builders and auditors alike: raw data → text → tokenizer → tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from veritok import tasks
from veritok._util.text import plural
from veritok.configs.recipe import Recipe
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.tasks import keys
from veritok.tasks.capacity import check_capacity
from veritok.tasks.download import stage as downloads
from veritok.tasks.download.placing import Transfers
from veritok.tasks.download.stage import Download
from veritok.tasks.guard import Guard
from veritok.tasks.progress import describe_counts, describe_tokens
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.train import has_chat_template, prepare_tokenizer, refuse_conversations, train_tokenizer

Until = Literal["corpus", "tokenizer"] | None


@dataclass(frozen=True)
class Built:
    """The digests of what was made. It is all in the store, but no ref names it yet."""

    files: list[Sequence[Download]]
    """Those of each source, and then the others."""
    corpus: str
    tokenizer: str | None = None
    dataset: str | None = None

    @property
    def last(self) -> str:
        return self.dataset or self.tokenizer or self.corpus


def run_pipeline(
    scheduler: Scheduler, recipe: Recipe, until: Until = None, *, audited: CorpusManifest | None = None
) -> Built:
    """An `audited` corpus says what the packs hold, and then only the reference libraries train and encode."""
    is_audit = audited is not None
    # What is wrong with the tokenizer is found before hours go into the corpus.
    imported = None if until == "corpus" else prepare_tokenizer(scheduler, recipe, to_encode=until is None)
    is_plain_only = until is None and not has_chat_template(scheduler.store, recipe, imported)
    files, corpus = make_corpus(scheduler, recipe, audited, is_plain_only)
    if until == "corpus":
        return Built(files, corpus)
    tokenizer = imported or train_tokenizer(scheduler, recipe, corpus, reference=is_audit)
    if until == "tokenizer":
        return Built(files, corpus, tokenizer)
    return Built(files, corpus, tokenizer, make_dataset(scheduler, recipe, corpus, tokenizer, is_audit))


def make_corpus(
    scheduler: Scheduler, recipe: Recipe, audited: CorpusManifest | None = None, is_plain_only: bool = False
) -> tuple[list[Sequence[Download]], str]:
    """Download, extract and curate, unless the cache has this very corpus. Returns all its files, and its digest."""
    store, guard, transfers = scheduler.store, Guard(scheduler, recipe), Transfers(scheduler)
    scheduler.expect("download", 0)
    sources = downloads.locate_sources(recipe, scheduler.warn, store, [audited] if audited else None)
    check_capacity(recipe, sources)
    side = downloads.download_side_files(transfers, downloads.locate_side_files(recipe, scheduler.warn, store))
    arrivals = [
        tasks.read_prefixes(transfers, recipe, source)
        if source.settings.limit
        else downloads.download_source(transfers, source)
        for source in sources
    ]

    # The key needs every file's digest. After a new file there is no use in it, and extraction can overlap the rest.
    if are_held := downloads.are_all_held(scheduler, arrivals):
        files = downloads.finish_downloads(scheduler, arrivals, side, bool(audited))
        if corpus := keys.recall(scheduler, keys.corpus_key(recipe, sources, files, side)):
            manifest = store.get_record(corpus, CorpusManifest)
            refuse_conversations(manifest.sources if is_plain_only else ())
            scheduler.finish("extract", plural(manifest.counts.records, "record"), reused=True)
            scheduler.finish("curate", describe_counts(manifest.counts), reused=True)
            return [*files, side.all], corpus

    scheduler.runner.warm_up()
    earlier_warnings = len(scheduler.warnings)
    evaluations = tasks.read_side_files(guard, side) if side.all else []
    extractions = [tasks.Extraction(guard, source) for source in sources]
    for extraction, own in zip(extractions, arrivals, strict=True):
        extraction.start(own)
    curate_corpus = tasks.curate_corpus  # imported now, while the workers have something to do
    if not are_held:
        files = downloads.finish_downloads(scheduler, arrivals, side, bool(audited))
    extracted = tasks.finish_extraction(guard, extractions)
    refuse_conversations(extracted if is_plain_only else ())
    extracted = [tasks.repacked(scheduler, each, own.may_pack) for each, own in zip(extracted, sources, strict=True)]
    corpus = curate_corpus(guard, extracted, side, evaluations)
    keys.remember(scheduler, keys.corpus_key(recipe, sources, files, side), corpus, earlier_warnings)
    return [*files, side.all], corpus


def make_dataset(scheduler: Scheduler, recipe: Recipe, corpus: str, tokenizer: str, reference: bool = False) -> str:
    """Tokenize, unless the cache has this very dataset. Returns its digest."""
    key = keys.dataset_key(recipe, corpus, tokenizer, reference)
    if dataset := keys.recall(scheduler, key):
        scheduler.finish("tokenize", describe_tokens(scheduler.store.get_record(dataset, DatasetManifest)), reused=True)
        return dataset

    scheduler.runner.warm_up()
    earlier_warnings = len(scheduler.warnings)
    dataset = tasks.tokenize_corpus(scheduler, recipe, corpus, tokenizer, reference)
    keys.remember(scheduler, key, dataset, earlier_warnings)
    return dataset
