"""The chain, written once for every runner, for builders and auditors alike: raw data → text → tokenizer → tokens."""

from dataclasses import dataclass
from typing import Literal

from veritok import tasks
from veritok.configs.recipe import Recipe
from veritok.tasks.download.origins import Origins
from veritok.tasks.download.stage import Downloads
from veritok.tasks.reuse import reuse_corpus, reuse_dataset
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.train import prepare_tokenizer, train_tokenizer

Until = Literal["corpus", "tokenizer"] | None


@dataclass(frozen=True)
class Built:
    """The digests of what was made. It is all in the store, but no ref names it yet."""

    corpus: str
    tokenizer: str | None
    dataset: str | None
    origins: Origins

    @property
    def last(self) -> str:
        return self.dataset or self.tokenizer or self.corpus


def run_pipeline(recipe: Recipe, scheduler: Scheduler, until: Until = None, *, reference: bool = False) -> Built:
    """With `reference`, only the reference libraries train and encode, as an audit demands."""
    # What is wrong with the tokenizer is found before hours go into the corpus.
    imported = None if until == "corpus" else prepare_tokenizer(scheduler, recipe, to_encode=until is None)

    with Downloads(scheduler, recipe) as downloads:
        corpus = make_corpus(scheduler, downloads)
        origins = downloads.origins()
    if until == "corpus":
        return Built(corpus, None, None, origins)

    tokenizer = imported or train_tokenizer(scheduler, recipe, corpus, reference)
    if until == "tokenizer":
        return Built(corpus, tokenizer, None, origins)

    return Built(corpus, tokenizer, make_dataset(scheduler, recipe, corpus, tokenizer, reference), origins)


def make_corpus(scheduler: Scheduler, downloads: Downloads) -> str:
    """Extract and curate, unless the cache has this very corpus. Returns its digest."""

    def make() -> str:
        sources = tasks.extract_sources(scheduler, downloads)  # each file as soon as it has arrived
        return tasks.curate_corpus(scheduler, downloads, sources)

    return reuse_corpus(scheduler, downloads, make)


def make_dataset(scheduler: Scheduler, recipe: Recipe, corpus: str, tokenizer: str, reference: bool = False) -> str:
    """Tokenize, unless the cache has this very dataset. Returns its digest."""
    inputs = scheduler, recipe, corpus, tokenizer, reference
    return reuse_dataset(*inputs, make=lambda: tasks.tokenize_corpus(*inputs))
