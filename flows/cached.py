"""What a build would find in the cache. This asks for the keys that the stages would, and runs no step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from veritok import tasks
from veritok.configs.recipe import Recipe
from veritok.storage.store import Store
from veritok.tasks.download.placing import Transfers
from veritok.tasks.download.stage import Download, LocatedSource, SideFiles, held
from veritok.tasks.download.storing import stored_digest
from veritok.tasks.download.transport import is_local
from veritok.tasks.extract.jobs import SourceJobs
from veritok.tasks.extract.steps import count, extract, inspect_files
from veritok.tasks.keys import ARTIFACTS, corpus_key, dataset_key
from veritok.tasks.train import TrainJob, train


@dataclass
class Cached:
    """The stages that need no work, and the dataset if none needs any."""

    stages: list[str] = field(default_factory=list)
    steps: Counter[str] = field(default_factory=Counter)
    """By stage, how many steps a build reuses at least. A step whose key rests on new work can't be asked for."""
    held_bytes: int = 0
    """Of the files that a build needn't store again."""
    extracted_bytes: int = 0
    """Of those that it needn't extract again."""
    dataset: str | None = None

    def add(self, *stages: str) -> None:
        """Note stages whose whole result is one entry of the cache."""
        self.stages += stages
        self.steps.update(stages)


def find_cached(
    transfers: Transfers, recipe: Recipe, sources: Sequence[LocatedSource], side: SideFiles, imported: str | None
) -> Cached:
    """Its store is a temporary one over the real one, as a trial's prefix has to be stored to be known."""
    store = transfers.scheduler.store
    groups = [list(_held_groups(transfers, recipe, source)) for source in sources]
    files = [[*chain(*own)] for own in groups]
    are_held = all(map(all, groups))
    known = [each for each in chain(*files, side.all) if not each.is_new]
    cached = Cached(steps=Counter(download=len(known)), held_bytes=sum(each.file.size for each in known))
    if are_held and not any(each.is_new for each in side.all):
        cached.stages.append("download")

    if not (corpus := are_held and ARTIFACTS.lookup(store, corpus_key(recipe, sources, files, side))):
        pairs = zip(sources, groups, strict=True)
        are_extracted = [_find_extracted(store, SourceJobs(recipe, source), own, cached) for source, own in pairs]
        if all(are_extracted):
            cached.stages.append("extract")
        return cached
    cached.add("extract", "curate")
    if not (tokenizer := imported):
        if not (trained := train.lookup(store, TrainJob.of(store, recipe, corpus.manifest))):
            return cached
        cached.add("train")
        tokenizer = trained.manifest
    if dataset := ARTIFACTS.lookup(store, dataset_key(recipe, corpus.manifest, tokenizer)):
        cached.add("tokenize")
        cached.dataset = dataset.manifest
    return cached


def _held_groups(transfers: Transfers, recipe: Recipe, source: LocatedSource) -> Iterator[list[Download]]:
    """The source's files as a build would get them. A group with a file that the store lacks is empty."""
    store = transfers.scheduler.store
    if source.stands_for > 1:  # the keys need every file
        yield []
    elif not source.settings.limit:
        yield from (held(store, origins, source.may_pack) for origins in source.groups())
    elif all(is_local(origin) or stored_digest(store, origin) for origin in source.origins):
        prefixes = (arrival.result().files[0] for arrival in tasks.read_prefixes(transfers, recipe, source))
        yield from ([] if prefix.is_new else [prefix] for prefix in prefixes)
    else:
        yield []


def _find_extracted(store: Store, jobs: SourceJobs, groups: Sequence[list[Download]], cached: Cached) -> bool:
    """Count a source's cached steps, and say whether all are. A file's numbering rests on those before it."""
    placed, is_whole = [], False
    for group in groups:
        if not (inspected := group and inspect_files.lookup(store, jobs.inspect_job(group))):
            break
        files = list(map(jobs.cut, group, inspected.files))
        counts = [[count.lookup(store, job) for job in file.to_count] for file in files]
        if not all(chain(*counts)):
            break
        cached.steps["extract"] += 1 + sum(map(len, counts))
        placed += [
            each for file, own in zip(files, counts, strict=True) for each in jobs.add(file, [*filter(None, own)])
        ]
    else:
        placed, is_whole = [*placed, *jobs.flush()], True
    missing = [each for each in placed if not extract.lookup(store, each.job)]
    cached.steps["extract"] += len(placed) - len(missing)
    done = {number for each in placed for number in each.files} - {number for each in missing for number in each.files}
    cached.extracted_bytes += sum(jobs.files[number].file.stored.size for number in done)
    return is_whole and not missing
