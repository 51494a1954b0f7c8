"""Writing a corpus's manifest, with a recipe that makes it again from the store alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from pydantic import InstanceOf, JsonValue

from veritok._util import ids
from veritok.configs.editions import HIDDEN_TAKEDOWNS
from veritok.configs.recipe import EvaluationSettings, Recipe
from veritok.storage import manifests as m
from veritok.storage.digests import Digest
from veritok.storage.pages import Paged, is_long
from veritok.storage.parquet.tables import TableFile
from veritok.storage.raw import raw_tree
from veritok.storage.store import Store
from veritok.tasks.curate.filter import what_shaped
from veritok.tasks.curate.verdicts import EXCLUDED, VERDICTS, Judged
from veritok.tasks.download.stage import Download, SideFiles
from veritok.tasks.extract.settings import recorded
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.extract.steps import most_common
from veritok.tasks.step import Job, Written, step


class CuratedSource(NamedTuple):
    """A source, the final verdicts on each of its batches, how many documents each filter changed, and the cuts."""

    source: ExtractedSource
    judged: Sequence[Judged]
    edited: dict[str, int]
    cuts: m.Cuts = m.Cuts()


class CorpusJob(Job):
    """All that a corpus's manifest names."""

    recipe: InstanceOf[Recipe]
    sources: tuple[InstanceOf[CuratedSource], ...]
    side: InstanceOf[SideFiles]
    decontaminate: tuple[InstanceOf[EvaluationSettings], ...]
    excluded: Digest | None
    shards: tuple[m.CorpusShard, ...]
    ledger: tuple[m.Shard, ...]


@step("curate", in_driver=1)
def write_corpus(store: Store, job: CorpusJob) -> Written:
    """Write the corpus's manifest."""
    recipe, side, sources = job.recipe, job.side, [each.source for each in job.sources]
    of_filters = {download.file.digest: download for download in side.filters.values()}
    is_paged = is_long(sum(len(source.files) for source in sources), recipe.edition)
    manifest = m.CorpusManifest(
        recipe=_resolved_recipe(store, job, is_paged),
        **what_shaped([source.settings for source in sources], recipe.edition),
        has_metadata=recipe.has_metadata,
        partial=any(source.settings.limit or (source.inherited and source.inherited.is_partial) for source in sources),
        sources=tuple(
            m.Source(
                name=source.name,
                files=_stored_files(store, source, is_paged),
                counts=m.Counts.total(batch.counts for batch in judged),
                edited=edited,
                holes=sum(batch.extracted.holes for batch in source.batches),
                lost_rows=sum(batch.extracted.lost_rows for batch in source.batches),
                cuts=cuts,
                parent=_stored_parent(store, source),
                has_conversations=source.has_conversations,
            )
            for source, judged, edited, cuts in job.sources
        ),
        evaluation=_raw_files(download for _, download in side.evaluation),
        inputs=_raw_files([*of_filters.values(), *side.exclusions]),
        excluded=job.excluded,
        counts=m.Counts.total(batch.counts for each in job.sources for batch in each.judged),
        raw=raw_tree(store, (file.stored for source in sources for file in source.files)),
        text=m.tree_of(job.shards),
        ledger=m.tree_of(job.ledger),
        units=_put_units(store, job),
        shards=m.put_shards(store, m.CorpusShard, job.shards, recipe.edition),
        ledger_shards=m.put_shards(store, m.Shard, job.ledger, recipe.edition),
        templates=store.put_record(m.TemplateCounts(sources={source.name: _templates(source) for source in sources})),
    )
    return Written(manifest=store.put_record(manifest.in_oldest_format()))


def _stored_files(
    store: Store, source: ExtractedSource, is_paged: bool
) -> Paged[m.SourceFile] | tuple[m.SourceFile, ...]:
    files = (file.stored for file in source.files)
    return Paged[m.SourceFile].put(store, files) if is_paged else tuple(files)


def _put_units(store: Store, job: CorpusJob) -> str:
    units = (entry for number, each in enumerate(job.sources) for entry in _entries(number, each))
    if is_long(sum(len(batch.units) for each in job.sources for batch in each.source.batches), job.recipe.edition):
        return store.put_record(m.UnitList(format=3, units=Paged[m.UnitEntry].put(store, units)))
    return store.put_record(m.UnitList(units=tuple(units)))


def _stored_parent(store: Store, source: ExtractedSource) -> m.Parent | None:
    if not source.inherited:
        return None
    store.put_all(source.inherited.objects)
    return source.inherited.parent


def _raw_files(downloads: Iterable[Download]) -> tuple[m.RawFile, ...]:
    return tuple(m.RawFile(**download.file.model_dump(exclude={"limit"})) for download in downloads)


def _entries(number: int, curated: CuratedSource) -> Iterator[m.UnitEntry]:
    for batch, judged in zip(curated.source.batches, curated.judged, strict=True):
        counts = chain(judged.units, repeat((0, 0, 0)))
        for (file, unit), (train, validation, dropped) in zip(batch.units, counts, strict=False):
            yield m.UnitEntry(source=number, file=file, unit=unit, train=train, validation=validation, dropped=dropped)


def _templates(source: ExtractedSource) -> dict[str, int]:
    total: Counter[str] = Counter()
    for batch in source.batches:
        total.update(batch.extracted.unknown_templates)
    return most_common(total)


def _resolved_recipe(store: Store, job: CorpusJob, is_paged: bool) -> dict[str, JsonValue]:
    """It says nothing of where the files came from. An evaluation file that needs no setting is its digest alone."""
    corpus = job.recipe.corpus.model_dump(mode="json", exclude_none=True)
    if job.side.exclusions:
        corpus["exclude"] = [download.file.digest for download in job.side.exclusions]
    tables = (entry.model_dump(mode="json", exclude_none=True) for entry in job.decontaminate)
    return {
        "source": [_recorded(store, each, job.recipe.edition, is_paged) for each in job.sources],
        "corpus": {**corpus, "decontaminate": [table if len(table) > 1 else table["path"] for table in tables]},
        "shards": {"size": job.recipe.shards.size},
    }


def _recorded(store: Store, curated: CuratedSource, edition: int, is_paged: bool) -> JsonValue:
    """A source as the manifest holds it. The path of a file that is one document is its title, and its id."""
    source, judged = curated.source, curated.judged
    paths = [file.path for file in source.files]
    for batch, each in zip(source.batches, judged, strict=True):
        if edition >= HIDDEN_TAKEDOWNS and EXCLUDED in each.counts.dropped and paths[batch.units[0][0]]:
            for row in TableFile(store, each.verdicts, VERDICTS).read(["unit", "reason"]).to_pylist():
                if row["reason"] == EXCLUDED:
                    file, _ = batch.units[row["unit"]]
                    paths[file] = ids.hidden(f"{source.name}:{paths[file]}").partition(":")[2]
    files = ((file.stored.digest, path) for file, path in zip(source.files, paths, strict=True))
    if not is_paged or source.settings.corpus:
        return recorded(source.settings, list(files), edition)
    paged = m.RecipeFiles.put(store, (m.NamedFile(path=file, name=path) if path else file for file, path in files))
    return recorded(source.settings, [], edition) | {"files": paged.model_dump(mode="json")}
