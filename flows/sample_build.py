"""The stages, run on a sample of each source in a temporary store, with what each would take in the whole build."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryDirectory

from veritok import tasks
from veritok._util.text import plural
from veritok._util.workers import StoppedError, default_workers
from veritok.configs.recipe import Recipe
from veritok.errors import InputError
from veritok.flows.compute import Compute
from veritok.flows.pipeline import make_dataset
from veritok.storage.backends import open_backend
from veritok.storage.backends.layered import LayeredBackend
from veritok.storage.manifests import CorpusManifest
from veritok.storage.store import OBJECTS, Store
from veritok.tasks.download.stage import LocatedSource, SideFiles
from veritok.tasks.extract.sampling import SourceSample, sample_source
from veritok.tasks.guard import Guard
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.tokenize import load_encoder
from veritok.tasks.train import TrainJob, train

_TRAINED_FRACTION = 2 / 3
"""A tokenizer fits the text that it was trained on too well, and other text too badly if that was little."""
_MERGES_EXPONENT = 0.5
"""Learning merges takes time by the number of distinct words, which grows as about this power of the text."""


@contextmanager
def temporary_scheduler(real: Store | None = None) -> Iterator[Scheduler]:
    """It runs jobs in this process, and only collects its warnings. Its store reads from the real one."""
    with TemporaryDirectory(prefix="veritok-plan-") as folder, Compute(workers=1).start() as runner:
        backend = open_backend(folder)
        store = Store(LayeredBackend(backend, real.backend) if real else backend)
        scheduler = Scheduler(store, runner, logs_warnings=False)
        try:
            yield scheduler
        finally:
            scheduler.cancel(StoppedError())
            runner.submit(int).result()  # a job that is still running would make the folder again


class SampleBuild:
    """Give it a `temporary_scheduler`."""

    def __init__(self, scheduler: Scheduler, recipe: Recipe) -> None:
        self._scheduler, self._store, self._recipe = scheduler, scheduler.store, recipe
        self.samples: list[SourceSample] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self.stored: dict[str, float] = defaultdict(float)
        """Both by stage, scaled up to the whole build."""

    @property
    def is_whole(self) -> bool:
        """Whether the samples that were taken hold every record."""
        return all(sample.scale == 1 for sample in self.samples)

    def corpus(self, sources: Sequence[LocatedSource], side: SideFiles, budgets: Sequence[int]) -> str:
        """Extract and curate about so many bytes of each source."""
        for module in "curate.stage", "sample":  # so that no import is timed
            import_module(f"veritok.tasks.{module}")
        guard = Guard(self._scheduler, self._recipe)
        try:
            evaluations = tasks.read_side_files(guard, side)
            extractions = [self._extract(guard, *pair) for pair in zip(sources, budgets, strict=True)]
            extracted = tasks.finish_extraction(guard, extractions)
            text_bytes = [sum(batch.extracted.text_bytes for batch in source.batches) for source in extracted]
            with self._measuring("curate", self._scale_of(text_bytes)):
                return tasks.curate_corpus(guard, extracted, side, evaluations)
        except InputError as error:
            records = plural(sum(sample.records for sample in self.samples), "record")
            raise error if self.is_whole else InputError(f"in a sample of {records}: {error}") from None

    def dataset(self, corpus: str, imported: str | None) -> str:
        """Train on the sample's corpus, unless a tokenizer was imported, and encode it."""
        manifest = self._store.get_record(corpus, CorpusManifest)
        scale = self._scale_of([source.counts.text_bytes for source in manifest.sources])
        tokenizer = imported or self._train(corpus, manifest.counts.text_bytes, scale)
        load_encoder(self._store, tokenizer, False)  # a worker does that only once
        with self._measuring("tokenize", scale):
            return make_dataset(self._scheduler, self._recipe, corpus, tokenizer)

    def _extract(self, guard: Guard, source: LocatedSource, budget: int) -> "tasks.Extraction":
        started = time.process_time()
        self.samples.append(sample := sample_source(self._store, self._recipe, source, budget))
        self._note("extract", time.process_time() - started, sample.unpacked_bytes, sample.scale)
        self._scheduler.is_sample = not self.is_whole
        extraction = tasks.Extraction(guard, source)
        with self._measuring("extract", sample.scale):
            extraction.start_on(sample.files)
            extraction.wait()
        return extraction

    def _train(self, corpus: str, have: int, scale: float) -> str:
        job = TrainJob.of(self._store, self._recipe, corpus)
        settings = job.settings
        in_build = min(settings.sample_bytes, have * scale)
        here = min(settings.sample_bytes, int(have * _TRAINED_FRACTION) if scale > 1 else have)
        job = job.model_copy(update={"settings": settings.model_copy(update={"sample_bytes": here or 1})})
        started = time.process_time()
        tokenizer = train.run(self._store, job).manifest
        exponent = 1 if settings.type == "sentencepiece-unigram" else _MERGES_EXPONENT
        self.seconds["train"] += (time.process_time() - started) * (in_build / max(here, 1)) ** exponent
        return tokenizer

    def _scale_of(self, text_bytes: Sequence[int]) -> float:
        """For a stage that works on all sources together, given how much text each has."""
        whole = sum(size * sample.scale for size, sample in zip(text_bytes, self.samples, strict=True))
        return max(whole / max(sum(text_bytes), 1), 1)

    @contextmanager
    def _measuring(self, stage: str, scale: float) -> Iterator[None]:
        size, started = self._own_bytes(), time.process_time()
        yield
        self._note(stage, time.process_time() - started, self._own_bytes() - size, scale)

    def _own_bytes(self) -> int:
        backend = self._store.backend
        own = backend.upper if isinstance(backend, LayeredBackend) else backend
        return sum(listed.size for listed in own.list(OBJECTS))

    def _note(self, stage: str, seconds: float, size: int, scale: float) -> None:
        self.seconds[stage] += seconds * scale / min(default_workers(), max(scale, 1))
        self.stored[stage] += round(size * scale)
