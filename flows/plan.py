"""A plan: what a build would download, reuse and make.

The stages run twice, in a store whose writes stay in memory. The first time they stop at the first piece of work,
which shows what is cached. The second time they run on a sample, whose figures are then scaled up.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Literal

from veritok._util.urls import redact
from veritok._util.wording import plural
from veritok._util.workers import default_workers
from veritok.configs.recipe import FileSettings, Recipe, SourceSettings
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError
from veritok.flows.build import warn_of_unknown_languages
from veritok.flows.latest import with_newest_dates
from veritok.flows.pipeline import make_corpus, make_dataset
from veritok.flows.requests import BuildRequest
from veritok.storage.backends.overlay import OverlayBackend
from veritok.storage.cache import CACHE
from veritok.storage.manifests import CorpusManifest, DatasetManifest
from veritok.storage.parquet.tables import tokens_by_source
from veritok.storage.store import OBJECTS, Store
from veritok.tasks import download
from veritok.tasks.download import Located, Origin
from veritok.tasks.download.lazy_file import size_of
from veritok.tasks.download.stage import Download, Downloads
from veritok.tasks.download.storing import is_local, stored_digest
from veritok.tasks.extract.sampling import SourceSample, sample_source
from veritok.tasks.progress import STAGES, Progress
from veritok.tasks.scheduler import Runner, Scheduler
from veritok.tasks.step import J, Out, Step, execute, objects_under
from veritok.tasks.train import TrainJob, prepare_tokenizer, train, train_tokenizer

log = logging.getLogger(__name__)

SAMPLE_BYTES = 12 * 2**20

_START_SECONDS = 2
_STORED_BYTES_A_SECOND = 100e6
_TRAINED_FRACTION = 2 / 3
"""A tokenizer fits the text that it was trained on too well, and other text too badly if that was little."""
_MERGES_EXPONENT = 0.5
"""Learning merges takes time by the number of distinct words, which grows as about this power of the text."""


@dataclass(frozen=True)
class PlannedFile:
    """An input, and whether it would have to be downloaded."""

    url: str
    size: int
    state: Literal["local", "stored", "download"]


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
    is_exact: bool
    """Whether the documents, text and tokens were counted: the sample was all the data, or the build is cached."""
    estimate: Estimate


def make_plan(request: BuildRequest) -> Plan:
    """Nothing is written to the request's store."""
    recipe, folder = with_newest_dates(request), Path(request.recipe.folder)
    warn_of_unknown_languages(recipe)
    located = [download.locate(source, folder, recipe.edition, log.warning) for source in recipe.source]
    store = request.store
    of_sources = [[_planned(store, origin) for origin in found.origins] for found in located]
    entries = [
        *recipe.corpus.decontaminate,
        *recipe.corpus.exclude,
        *(FileSettings(path=f) for f in recipe.filter_files),
    ]
    others = [_planned(store, origin) for origin in download.locate_files(entries, folder)]
    files = [*(file for files in of_sources for file in files), *others]

    can_be_cached = all(file.state != "download" for file in files) and any(store.backend.list(CACHE))
    cached, counted = _find_cached(store, recipe, located) if can_be_cached else ([], None)
    if counted:
        return Plan(request.name, files, 0, cached, True, counted)

    log.info("building a sample")
    trial = Trial(store, recipe, located, _budgets([sum(file.size for file in files) for files in of_sources]))
    sources = trial.estimate_sources()
    for warning in trial.scheduler.warnings:
        log.warning(warning if trial.is_whole else f"in the sample: {warning}")
    needed = [*zip(of_sources, (sample.needed for sample in trial.samples), strict=True), (others, 1)]

    def size_if(*states: str) -> int:
        return round(sum(part * file.size for files, part in needed for file in files if file.state in states))

    new_bytes = 0 if "download" in cached else size_if("download", "local")
    to_run = [stage for stage in STAGES if stage not in cached]
    seconds = _START_SECONDS + new_bytes / _STORED_BYTES_A_SECOND + sum(trial.seconds[stage] for stage in to_run)
    estimate = _total(sources, new_bytes + sum(trial.stored[stage] for stage in to_run), seconds)
    return Plan(request.name, files, size_if("download"), cached, trial.is_whole, estimate)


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


def _scaled(store: Store, dataset: str, samples: Sequence[SourceSample] | None) -> dict[str, SourceEstimate]:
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
        for source, sample in zip(corpus.sources, samples or [SourceSample()] * len(corpus.sources), strict=True)
    }


class _QuietScheduler(Scheduler):
    def warn(self, message: str) -> None:
        self.warnings.append(message)


class _OwnRunner(Runner):
    """Only this process has what was written to an overlay."""

    name = "plan"
    workers = threads = 1

    def warm_up(self) -> None:
        pass

    def close(self) -> None:
        pass


class _NotCached(Exception):
    pass


class _IdleRunner(_OwnRunner):
    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        raise _NotCached


class _WithoutNewObjects(OverlayBackend):
    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        if key.startswith(OBJECTS) and not self.exists(key):
            raise _NotCached


class _Finished(Progress):
    def __init__(self) -> None:
        self.stages: list[str] = []

    def finish(self, stage: str, summary: str) -> None:
        self.stages += [] if stage in self.stages else [stage]


def _find_cached(real: Store, recipe: Recipe, located: Sequence[Located]) -> tuple[list[str], Estimate | None]:
    """The stages that need no work; and if none needs any, the dataset's own figures."""
    store, finished = Store(_WithoutNewObjects(real.backend)), _Finished()
    with suppress(_NotCached), _QuietScheduler(store, _IdleRunner(), finished) as scheduler:
        with Downloads(scheduler, recipe, located) as downloads:
            downloads.results()
            finished.finish("download", "")
            corpus = make_corpus(scheduler, downloads)
        imported = prepare_tokenizer(scheduler, recipe, to_encode=True)
        dataset = make_dataset(scheduler, recipe, corpus, imported or train_tokenizer(scheduler, recipe, corpus))
        return finished.stages, _total(_scaled(store, dataset, None), 0, 0)
    return finished.stages, None


class Trial(_OwnRunner):
    """The stages, run on a sample of each source. It notes what each stage would take in the whole build."""

    def __init__(self, real: Store, recipe: Recipe, located: Sequence[Located], budgets: Sequence[int]) -> None:
        self._store = Store(OverlayBackend(real.backend))
        self.recipe, self.located, self._budgets = recipe, located, iter(budgets)
        self._lock = Lock()
        self._text_scale = 1.0
        self.scheduler = _QuietScheduler(self._store, self)
        self.samples: list[SourceSample] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self.stored: dict[str, float] = defaultdict(float)

    @property
    def is_whole(self) -> bool:
        """Whether the samples that were taken hold every record."""
        return all(sample.scale == 1 for sample in self.samples)

    def corpus(self) -> tuple[str, CorpusManifest]:
        """The sample's corpus, and its digest."""
        for module in "extract.steps", "curate.corpus", "tokenize", "sample":  # so that no import is timed
            import_module(f"veritok.tasks.{module}")
        with _Samples(self) as downloads:
            try:
                digest = make_corpus(self.scheduler, downloads)
            except InputError as error:
                records = plural(sum(sample.records for sample in self.samples), "record")
                raise error if self.is_whole else InputError(f"in a sample of {records}: {error}") from None
        return digest, self._store.get_record(digest, CorpusManifest)

    def estimate_sources(self) -> dict[str, SourceEstimate]:
        """Run all the stages."""
        with self.scheduler as scheduler:
            imported = prepare_tokenizer(scheduler, self.recipe, to_encode=True)
            digest, corpus = self.corpus()
            pairs = zip(corpus.sources, self.samples, strict=True)
            text_bytes = sum(source.counts.text_bytes * sample.scale for source, sample in pairs)
            self._text_scale = text_bytes / max(corpus.counts.text_bytes, 1)
            dataset = make_dataset(scheduler, self.recipe, digest, imported or self._train(digest, corpus))
        return _scaled(self._store, dataset, self.samples)

    def sample(self, source: SourceSettings, origins: Sequence[Origin]) -> list[Download]:
        started = time.process_time()
        self.samples.append(sample := sample_source(self._store, self.recipe, source, origins, next(self._budgets)))
        self.scheduler.is_sample = not self.is_whole
        self._note("extract", time.process_time() - started, sample.unpacked_bytes, sample.scale)
        return sample.downloads

    def run(self, step: Step[J, Out], store: Store, job: J) -> Out:
        with self._lock:
            if step.stage == "tokenize":  # the first call loads the encoder
                step(store, job)
            started = time.process_time()
            output = execute(step, store, job)
            seconds = time.process_time() - started
            size = sum(filter(None, store.sizes(objects_under(store, output)).values()))
            self._note(step.stage, seconds, size, self._scale_of(step.stage, job.label))
        return output

    def _train(self, digest: str, corpus: CorpusManifest) -> str:
        settings, have = self.recipe.tokenizer, corpus.counts.text_bytes
        assert isinstance(settings, TrainSettings)
        in_build = min(settings.sample_bytes, have * self._text_scale)
        here = min(settings.sample_bytes, int(have * _TRAINED_FRACTION) if self._text_scale > 1 else have)
        job = TrainJob(
            corpus=digest, text=corpus.text, settings=settings.model_copy(update={"sample_bytes": here or 1})
        )
        started = time.process_time()
        tokenizer = train(self._store, job).manifest
        exponent = 1 if settings.type == "sentencepiece-unigram" else _MERGES_EXPONENT
        self.seconds["train"] += (time.process_time() - started) * (in_build / max(here, 1)) ** exponent
        return tokenizer

    def _scale_of(self, stage: str, label: str) -> float:
        """A job that reads one source has a file of it in its label. A shard holds them all."""
        if stage == "tokenize":
            return self._text_scale
        own = (sample.scale for sample in self.samples for each in sample.downloads if each.name in label)
        return next(own, sum(sample.scale for sample in self.samples) / len(self.samples))

    def _note(self, stage: str, seconds: float, size: int, scale: float) -> None:
        self.seconds[stage] += seconds * scale / min(default_workers(), max(scale, 1))
        self.stored[stage] += round(size * scale)


class _Samples(Downloads):
    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.scheduler, trial.recipe, trial.located)
        self._trial = trial

    def _start_source(self, source: SourceSettings, origins: tuple[Origin, ...]) -> list[Future[Download]]:
        return [self._threads.submit(lambda ready: ready, each) for each in self._trial.sample(source, origins)]
