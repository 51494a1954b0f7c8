"""The cache's keys for a whole corpus and a whole dataset.

The cache is asked for these before it is asked for units. A hit costs no look-up a unit, and needs none of the
intermediate objects that `gc` frees.
"""

import hashlib
import json
from collections.abc import Sequence

from pydantic import JsonValue

from veritok.configs.recipe import Recipe
from veritok.tasks.download.stage import Download, LocatedSource, SideFiles
from veritok.tasks.extract.settings import filters_in
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, Memo, Written


class Key(Job):
    """All that decides an artifact."""

    inputs: JsonValue


class Made(Written):
    """An artifact, and what making it warned of, which is as true of a rebuild."""

    warnings: tuple[str, ...]


ARTIFACTS = Memo[Key, Made]("artifact", Made)


def corpus_key(
    recipe: Recipe, sources: Sequence[LocatedSource], files: Sequence[Sequence[Download]], side: SideFiles
) -> Key:
    """`files` are those of each source. A name stands beside each digest because a suffix can decide a format."""
    tables = [
        {
            **source.settings.model_dump(mode="json", exclude={"mirror", "layout", "store", "files"}),
            "names_text_field": source.settings.names_text_field,
            "filters": [each.model_dump(mode="json") for each in filters_in(recipe.edition, source.settings.filters)],
            "files": _hash_of(own),
        }
        for source, own in zip(sources, files, strict=True)
    ]
    others = [[each.name, each.file.digest] for each in side.all]
    corpus = recipe.corpus.model_dump(mode="json")
    inputs = ["corpus", recipe.edition, recipe.is_old_rerun, tables, corpus, others, recipe.shards.size]
    return Key.model_validate({"inputs": inputs})


def _hash_of(files: Sequence[Download]) -> str:
    hasher = hashlib.sha256()
    for each in files:
        hasher.update(json.dumps([each.name, each.is_named, each.file.digest]).encode())
    return hasher.hexdigest()


def dataset_key(recipe: Recipe, corpus: str, tokenizer: str, reference: bool = False) -> Key:
    """`reference` is in it, so that an audit never takes what a fast library encoded."""
    sections = recipe.model_dump(mode="json", include={"edition", "tokenizer", "shards"})
    return Key(inputs=["dataset", corpus, tokenizer, sections, reference])


def recall(scheduler: Scheduler, key: Key) -> str | None:
    """The artifact that the cache has under a key, whose warnings are given again."""
    found = ARTIFACTS.lookup(scheduler.store, key)
    for warning in found.warnings if found else ():
        scheduler.warn(warning)
    return found.manifest if found else None


def remember(scheduler: Scheduler, key: Key, digest: str, earlier_warnings: int) -> None:
    """Keep an artifact under its key, with the scheduler's warnings but for the first so many."""
    ARTIFACTS.remember(
        scheduler.store, key, Made(manifest=digest, warnings=tuple(scheduler.warnings[earlier_warnings:]))
    )
