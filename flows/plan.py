"""A plan: what a build would download, reuse and make.

The cache is asked for the stages' keys. What it lacks is built from a sample, in a temporary store, and scaled up.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from veritok._util.urls import redact
from veritok.flows.cached import Cached, find_cached
from veritok.flows.latest import with_newest_dates
from veritok.flows.requests import BuildRequest
from veritok.flows.sample_build import SampleBuild, temporary_scheduler
from veritok.storage.cache import CACHE
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.parquet.tables import tokens_by_source
from veritok.storage.store import Store
from veritok.tasks.download import Origin
from veritok.tasks.download.crawl import spread
from veritok.tasks.download.lazy_file import size_of
from veritok.tasks.download.placing import Transfers
from veritok.tasks.download.stage import (
    LocatedSource,
    download_side_files,
    locate_side_files,
    locate_sources,
)
from veritok.tasks.download.storing import stored_digest
from veritok.tasks.download.transport import is_local
from veritok.tasks.extract.sampling import SourceSample
from veritok.tasks.progress import STAGES
from veritok.tasks.train import prepare_tokenizer

log = logging.getLogger(__name__)

SAMPLE_BYTES = 12 * 2**20

_ASKED_FILES = 32
_START_SECONDS = 2
_STORED_BYTES_A_SECOND = 100e6


@dataclass(frozen=True)
class PlannedFile:
    """An input, and whether it would have to be downloaded."""

    url: str
    size: int
    state: Literal["local", "stored", "download"]
    is_guess: bool = False
    """Whether the size and the state go by a few files of its crawl."""


@dataclass(frozen=True)
class SourceEstimate:
    """One source's figures, scaled up from its sample."""

    documents: int
    text_bytes: int
    tokens: int
    dropped: dict[str, int]
    sampled_records: int


@dataclass(frozen=True)
class Estimate:
    """The figures of the whole build."""

    documents: int
    text_bytes: int
    tokens: int
    store_bytes: int
    """What the store would grow by, before any `gc`."""
    minutes: float
    """On this machine, without the download."""
    sources: dict[str, SourceEstimate]


@dataclass(frozen=True)
class Plan:
    """The fields are the keys of `veritok plan --json`."""

    name: str
    files: list[PlannedFile]
    download_bytes: int
    cached: list[str]
    """The stages whose results the store holds."""
    reused_steps: int
    """How many steps a build would take from the store, at least."""
    is_exact: bool
    """Whether the documents, text and tokens were counted: the sample was all the data, or the build is cached."""
    estimate: Estimate


def make_plan(request: BuildRequest) -> Plan:
    """Nothing is written to the request's store."""
    recipe = with_newest_dates(request)
    located = locate_sources(recipe, log.warning, request.store)
    side_files = locate_side_files(recipe, log.warning, request.store)
    sources = list(map(_thinned, located))
    of_sources = [_planned_files(request.store, *pair) for pair in zip(located, sources, strict=True)]
    others = [_planned(request.store, file.origin) for file in side_files]
    files = [*(file for own in of_sources for file in own), *others]
    sizes = [sum(file.size for file in own) for own in of_sources]

    with temporary_scheduler(request.store) as scheduler:
        store, build, transfers = scheduler.store, SampleBuild(scheduler, recipe), Transfers(scheduler)
        imported = prepare_tokenizer(scheduler, recipe, to_encode=True)
        side = download_side_files(transfers, side_files)
        has_cache = any(request.store.backend.list(CACHE))  # without one, no file need be hashed
        cached = find_cached(transfers, recipe, sources, side, imported) if has_cache else Cached()
        if not (dataset := cached.dataset):
            log.info("building a sample")
            dataset = build.dataset(build.corpus(sources, side, _budgets(sizes)), imported)
        samples = build.samples or [SourceSample()] * len(sources)
        estimates = _scaled(store, dataset, samples)
    for warning in scheduler.warnings:
        log.warning(warning if build.is_whole else f"in the sample: {warning}")

    needed = [*zip(of_sources, (sample.needed for sample in samples), strict=True), (others, 1)]
    by_state = Counter[str]()
    for own, part in needed:
        for file in own:
            by_state[file.state] += round(part * file.size)
    estimate = _total(estimates, *_cost(build, cached, by_state))
    reused = cached.steps.total()
    return Plan(request.name, files, by_state["download"], cached.stages, reused, build.is_whole, estimate)


def _cost(build: SampleBuild, cached: Cached, by_state: Counter[str]) -> tuple[float, float]:
    """The bytes that a build would store, and its seconds, given how many bytes of its files are in each state."""
    if cached.dataset:
        return 0, 0
    lacking = 0 if "download" in cached.stages else max(by_state.total() - cached.held_bytes, 0)
    new_bytes = min(by_state["download"] + by_state["local"], lacking)
    to_run = {stage: 1.0 for stage in STAGES if stage not in cached.stages}
    if "extract" in to_run:
        to_run["extract"] = max(1 - cached.extracted_bytes / max(by_state.total(), 1), 0)
    stored = sum(build.stored[stage] * part for stage, part in to_run.items())
    seconds = sum(build.seconds[stage] * part for stage, part in to_run.items())
    return new_bytes + stored, _START_SECONDS + new_bytes / _STORED_BYTES_A_SECOND + seconds


def _thinned(source: LocatedSource) -> LocatedSource:
    """A crawl's listing gives no sizes, and its files are alike. So only a few are asked about."""
    origins = source.origins
    if len(origins) <= _ASKED_FILES or not origins[0].is_crawl:
        return source
    asked = origins[:_ASKED_FILES] if source.settings.limit else tuple(spread(origins, _ASKED_FILES))
    return replace(source, origins=asked, stands_for=len(origins) / _ASKED_FILES)


def _planned_files(store: Store, source: LocatedSource, thinned: LocatedSource) -> list[PlannedFile]:
    asked = [_planned(store, origin) for origin in thinned.origins]
    if thinned is source:
        return asked
    return [
        replace(asked[number * len(asked) // len(source.origins)], url=redact(origin.url), is_guess=True)
        for number, origin in enumerate(source.origins)
    ]


def _planned(store: Store, origin: Origin) -> PlannedFile:
    state: Literal["local", "stored", "download"]
    state = "local" if is_local(origin) else "stored" if stored_digest(store, origin) else "download"
    return PlannedFile(redact(origin.url), size_of(store, origin), state)


def _budgets(sizes: Sequence[int]) -> list[int]:
    """Each source's part of the sample: an even one, or more if the source is large."""
    return [round(SAMPLE_BYTES * max(size / max(sum(sizes), 1), 1 / len(sizes))) for size in sizes]


def _total(sources: dict[str, SourceEstimate], store_bytes: float, seconds: float) -> Estimate:
    return Estimate(
        documents=sum(source.documents for source in sources.values()),
        text_bytes=sum(source.text_bytes for source in sources.values()),
        tokens=sum(source.tokens for source in sources.values()),
        store_bytes=round(store_bytes),
        minutes=round(seconds / 60, 2),
        sources=sources,
    )


def _scaled(store: Store, dataset: str, samples: Sequence[SourceSample]) -> dict[str, SourceEstimate]:
    manifest = store.get_record(dataset, DatasetManifest)
    corpus = store.get_record(manifest.corpus, CorpusManifest)
    tokens = tokens_by_source(store, manifest, corpus)
    return {
        source.name: SourceEstimate(
            documents=round(source.counts.documents * sample.scale),
            text_bytes=round(source.counts.text_bytes * sample.scale),
            tokens=round(tokens.get(source.name, 0) * sample.scale),
            dropped={reason: round(count * sample.scale) for reason, count in source.counts.dropped.items()},
            sampled_records=sample.records,
        )
        for source, sample in zip(corpus.sources, samples, strict=True)
    }
