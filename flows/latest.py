"""Following `latest`: which dump is news, and whether a build may replace the ref's, which it may not if it shrank."""

import logging
from collections.abc import Iterator
from pathlib import Path

from veritok.configs.recipe import Recipe, SourceSettings
from veritok.errors import DamagedObjectError, InputError, IntegrityError, MissingObjectError
from veritok.flows.pipeline import Built
from veritok.flows.requests import BuildRequest
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CorpusManifest
from veritok.storage.refs import RefEntry
from veritok.storage.store import Store
from veritok.tasks.download.mirror import Mirror, are_twins, day_of

log = logging.getLogger(__name__)


class SupersededError(InputError):
    """The ref names a newer dump than the one that was built: a later run overtook this one, or the mirror lags."""


def follows_latest(source: SourceSettings) -> bool:
    """Whether the source is whichever dump of its wiki is the newest."""
    return bool(source.wiki) and not source.files and source.date == "latest"


def corpus_at(store: Store, entry: RefEntry | None) -> CorpusManifest | None:
    """The corpus that a ref's entry leads to, if it has one that can be read."""
    if entry is None or entry.target is None:
        return None
    try:
        return Artifact.read(store, entry.target).corpus
    except (DamagedObjectError, MissingObjectError) as error:  # a build is how such a ref is healed
        log.warning(f"{entry.name} can't be compared with the new build: {error}")
        return None


def dump_dates(corpus: CorpusManifest | None) -> dict[str, str]:
    """By the name of each source that has a date."""
    sources = corpus.recipe.get("source") if corpus else None
    tables = [source for source in sources if isinstance(source, dict)] if isinstance(sources, list) else []
    return {str(table.get("name")): str(table["date"]) for table in tables if "date" in table}


def source_name(source: SourceSettings) -> str:
    """The name of a source that is a wiki, before any of it has been read."""
    return source.name or str(source.wiki)


def dates_on_offer(source: SourceSettings, request: BuildRequest) -> Iterator[str]:
    """Newest first. A month that the ref has in one layout is no news in the other, so the ref's date stands for it."""
    held = held_dates(request).get(source_name(source), "")
    for dump in Mirror(source, Path(request.recipe.folder)).on_offer():
        yield held if source.layout == "auto" and are_twins(held, str(dump.date)) else str(dump.date)


def held_dates(request: BuildRequest) -> dict[str, str]:
    """The dates of the dumps that the request's ref names now, by source."""
    return dump_dates(corpus_at(request.store, refs.head(request.store, request.name)))


def with_dates(recipe: Recipe, dates: dict[str, str]) -> Recipe:
    """The recipe with `latest` made these dates, which go by the sources' names."""
    sources = tuple(
        source.model_copy(update={"date": dates[source_name(source)]}) if follows_latest(source) else source
        for source in recipe.source
    )
    return recipe.model_copy(update={"source": sources})


def with_newest_dates(request: BuildRequest) -> Recipe:
    """The recipe with each `latest` made the newest date that its mirror offers."""
    following = filter(follows_latest, request.recipe.source)
    return with_dates(request.recipe, {source_name(each): next(dates_on_offer(each, request)) for each in following})


def check_move(request: BuildRequest, built: Built, last: RefEntry | None) -> None:
    """Refuse to move a ref to an older dump, or to a source that shrank by more than `max_shrink`."""
    if request.max_shrink is None and not any(map(follows_latest, request.recipe.source)):
        return
    if old := corpus_at(request.store, last):
        new = request.store.get_record(built.corpus, CorpusManifest)
        if complaint := _older_dump(request, old, new):
            raise SupersededError(_refusal(request, built, complaint))
        if complaint := _shrunken_source(request, old, new):
            raise IntegrityError(_refusal(request, built, complaint))


def _older_dump(request: BuildRequest, old: CorpusManifest, new: CorpusManifest) -> str | None:
    """A date that the recipe spells out is meant, whatever the ref has."""
    before, after = dump_dates(old), dump_dates(new)
    for settings, source in zip(request.recipe.source, new.sources, strict=True):
        name = source.name
        if follows_latest(settings) and name in before and day_of(after[name]) < day_of(before[name]):
            return f"it has the {name} dump of {before[name]}, which is newer than this build's of {after[name]}"
    return None


def _shrunken_source(request: BuildRequest, old: CorpusManifest, new: CorpusManifest) -> str | None:
    before = {source.name: source.counts.documents for source in old.sources}
    for source in new.sources:
        had, has = before.get(source.name, 0), source.counts.documents
        if request.max_shrink is not None and had and (had - has) / had > request.max_shrink:
            return (
                f"{source.name} shrank from {had:,} to {has:,} documents, by {(had - has) / had:.1%}, "
                f"and the limit is {request.max_shrink:.1%}"
            )
    return None


def _refusal(request: BuildRequest, built: Built, complaint: str) -> str:
    return f"{request.name} was not moved: {complaint}. To move it anyway: veritok ref set {request.name} {built.last}"
