"""Reusing a whole corpus or dataset.

The cache is asked for these before it is asked for units. A hit costs no look-up a unit, and needs none of the
intermediate objects that `gc` frees.
"""

from collections.abc import Callable

from pydantic import JsonValue

from veritok._util.wording import plural
from veritok.configs.recipe import Recipe
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.tasks.download.stage import Downloads
from veritok.tasks.progress import describe_counts, describe_downloads, describe_tokens
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Artifact, Job, Memo


class _Inputs(Job):
    inputs: JsonValue


class _Made(Artifact):
    warnings: tuple[str, ...]
    """What making it warned of, which is as true of a rebuild."""


_WHOLE = Memo[_Inputs, _Made]("artifact", _Made)


def reuse_corpus(scheduler: Scheduler, downloads: Downloads, make: Callable[[], str]) -> str:
    """The corpus that these files and settings gave before, or else the one that `make` writes."""
    # The key needs every file's digest, and waiting for a transfer would keep extraction from overlapping it.
    if not (downloads.are_at_hand and (digest := _lookup(scheduler, _corpus_inputs(downloads)))):
        return _remember(scheduler, make, lambda: _corpus_inputs(downloads))
    counts = scheduler.store.get_record(digest, CorpusManifest).counts
    scheduler.finish("download", describe_downloads(download.file for download in downloads.results()))
    scheduler.finish("extract", plural(counts.records, "record"), reused=True)
    scheduler.finish("curate", describe_counts(counts), reused=True)
    return digest


def reuse_dataset(
    scheduler: Scheduler, recipe: Recipe, corpus: str, tokenizer: str, reference: bool, make: Callable[[], str]
) -> str:
    """The dataset that this corpus and tokenizer gave before, or else the one that `make` writes."""
    sections = recipe.model_dump(mode="json", include={"edition", "tokenizer", "shards"})
    inputs = _Inputs(inputs=["dataset", corpus, tokenizer, sections, reference])
    if not (digest := _lookup(scheduler, inputs)):
        return _remember(scheduler, make, lambda: inputs)
    scheduler.finish("tokenize", describe_tokens(scheduler.store.get_record(digest, DatasetManifest)), reused=True)
    return digest


def _lookup(scheduler: Scheduler, inputs: _Inputs) -> str | None:
    if not (found := _WHOLE.lookup(scheduler.store, inputs)):
        return None
    for warning in found.warnings:
        scheduler.warn(warning)
    return found.manifest


def _remember(scheduler: Scheduler, make: Callable[[], str], inputs: Callable[[], _Inputs]) -> str:
    scheduler.runner.warm_up()
    earlier = len(scheduler.warnings)
    digest = make()
    _WHOLE.remember(scheduler.store, inputs(), _Made(manifest=digest, warnings=tuple(scheduler.warnings[earlier:])))
    return digest


def _corpus_inputs(downloads: Downloads) -> _Inputs:
    recipe = downloads.recipe
    # A name stands beside each digest because a file's suffix can decide its format.
    sources = [
        {
            **source.model_dump(mode="json", exclude={"mirror", "layout"}),
            "files": [
                [future.result().name, future.result().is_named, future.result().file.digest] for future in futures
            ],
        }
        for source, futures in downloads.sources
    ]
    others = [[future.result().name, future.result().file.digest] for future in downloads.others]
    corpus = recipe.corpus.model_dump(mode="json")
    inputs = ["corpus", recipe.edition, recipe.is_old_rerun, sources, corpus, others, recipe.shards.size]
    return _Inputs.model_validate({"inputs": inputs})
