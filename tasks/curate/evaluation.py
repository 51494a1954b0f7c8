"""Decontamination: the passages of a user's evaluation files, to be kept out of the corpus."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, islice
from typing import Any

import numpy as np

from veritok._curation.passages import MIN_WORDS, Item, PassageIndex, SortedRuns, index_items
from veritok._curation.words import RUN_WORDS, Words
from veritok._formats.base import FileType, ReadOptions, SniffOptions
from veritok._formats.conversations import contents_in, holds_messages
from veritok._formats.faults import FileFault, RecordFault, naming
from veritok._formats.fields import FieldFormat
from veritok._formats.records import FileReader
from veritok._formats.sniffing import sniff
from veritok.configs.editions import CONVERSATIONS, FIRST, GUARDS, SHORT_PASSAGES
from veritok.configs.recipe import EvaluationSettings, FileSettings
from veritok.errors import InputError
from veritok.storage.digests import Digest
from veritok.storage.manifests import RawFile
from veritok.storage.raw import RawReader
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.download.stage import Download, SideFiles
from veritok.tasks.guard import Guard
from veritok.tasks.step import Job, step


class EvaluationJob(Job):
    """An evaluation file, and how its passages are read."""

    file: RawFile
    file_type: FileType
    fields: tuple[str, ...]
    run_length: Count
    edition: Count


class Evaluation(Record):
    """The index of one evaluation file."""

    file: Digest
    run_length: Count
    hashes: Digest
    """The arrays of its `PassageIndex` one after another, as little-endian uint64."""
    cuts: tuple[Count, ...]
    """Where each but the last ends."""
    passages: Count
    too_short: Count
    """Those that keep nothing out, as they have fewer words than `shortest`."""
    shortest: Count


def index_evaluations(guard: Guard, side: SideFiles) -> list[tuple[EvaluationSettings, Evaluation]]:
    """Read every evaluation file. Each index comes with the file's entry, resolved as a manifest holds it."""
    scheduler, edition = guard.scheduler, guard.recipe.edition
    files = [file for _, file in side.evaluation]
    entries = [_resolve(scheduler.store, entry, file, edition) for entry, file in side.evaluation]
    jobs = (
        evaluation_job(scheduler.store, file.file, entry, file.name, edition)
        for entry, file in zip(entries, files, strict=True)
    )
    indexes = scheduler.map(index_evaluation, jobs)
    for file, index in zip(files, indexes, strict=True):
        if index.too_short:
            scheduler.warn(
                f"{file.name}: {index.too_short:,} of {index.passages:,} passages have fewer than "
                f"{index.shortest} words, and keep nothing out"
            )
    return list(zip(entries, indexes, strict=True))


def evaluation_job(
    store: Store, file: RawFile, resolved: EvaluationSettings, label: str, edition: int
) -> EvaluationJob:
    """Only its content and its recorded settings say how a file is read, so that an audit reads it alike."""
    with naming(label):
        file_type = _file_type(store, file, resolved, "", edition)
        if resolved.fields and "text_field" not in file_type.reader.settings:
            raise FileFault(f"is read as {file_type.format}, which has no fields: set format, or leave fields out")
    length = resolved.run_length or RUN_WORDS
    raw = RawFile(digest=file.digest, size=file.size, chunks=file.chunks)
    return EvaluationJob(
        file=raw, file_type=file_type, fields=resolved.fields or (), run_length=length, edition=edition, label=label
    )


@step("curate")
def index_evaluation(store: Store, job: EvaluationJob) -> Evaluation:
    """Hash the passages of one evaluation file."""
    runs_only = job.edition < SHORT_PASSAGES
    with naming(job.label):
        index, passages, too_short = index_items(_items(store, job), job.run_length, runs_only=runs_only)
    shortest = job.run_length if runs_only else min(job.run_length, MIN_WORDS)
    if passages == too_short:
        raise InputError(f"{job.label} has no passage of {shortest} words or more, so it would keep nothing out")
    return Evaluation(
        file=job.file.digest,
        run_length=job.run_length,
        hashes=store.put(np.concatenate(index).astype("<u8").tobytes()),
        cuts=tuple(accumulate(map(len, index[:-1]))),
        passages=passages,
        too_short=too_short,
        shortest=shortest,
    )


def contaminating_files(store: Store, evaluations: tuple[Evaluation, ...], words: Words) -> dict[int, str]:
    """By the number of each text that holds a passage of an evaluation file, the digest of the first such file."""
    runs, found = SortedRuns(words), dict[int, str]()
    for evaluation, index in zip(evaluations, _load_indexes(store, evaluations), strict=True):
        found = dict.fromkeys(runs.texts_with(index, evaluation.run_length), evaluation.file) | found
    return found


def _resolve(store: Store, listed: FileSettings, download: Download, edition: int) -> EvaluationSettings:
    """A file's entry by its digest, with the format if its suffix decided that. In edition 1 a bare path's doesn't."""
    given = listed.model_dump(exclude={"path", "sha256", "name"}, exclude_none=True)
    entry = EvaluationSettings(path=download.file.digest, **given)
    if not given and edition == FIRST:
        return entry
    with naming(download.name):
        by_name = _file_type(store, download.file, entry, download.name, edition)
    with suppress(FileFault):
        if by_name.format == _file_type(store, download.file, entry, "", edition).format:
            return entry
    return entry.model_copy(update={"format": by_name.format})


def _file_type(store: Store, file: RawFile, entry: EvaluationSettings, name: str, edition: int) -> FileType:
    sniff_options = SniffOptions(
        format=entry.format, encoding=entry.encoding, edition=edition, is_guarded=edition >= GUARDS
    )
    return sniff(RawReader(store, file), name, sniff_options, otherwise="text")


def _items(store: Store, job: EvaluationJob) -> Iterator[Item]:
    # A broken record comes back as a row, because the reader's own message names settings that only a source has.
    options = ReadOptions(on_error="drop", id_field="", title_field="", url_field="")
    if fields := job.fields or _message_fields(FileReader(RawReader(store, job.file), job.file_type, options)):
        options = options.model_copy(update={"text_field": (), "fields": fields})
    reader = FileReader(RawReader(store, job.file), job.file_type, options)
    for number, row in enumerate(reader.rows(), 1):
        if row.reason == "malformed":
            raise FileFault(
                f', record {number}: {row.detail}; mend it, or name its fields, as in fields = ["question"]'
            )
        values = json.loads(row.fields or "{}")
        if job.file_type.format == "text":  # it may have a question on each line
            yield row.text.split("\n")
            continue
        try:
            yield [part for name in fields for part in _parts(values.get(name), name, job.edition)] or [row.text]
        except RecordFault as fault:
            raise FileFault(f", record {number}: {fault}; {fault.remedy}") from None
    if absent := [name for name in job.fields if name not in reader.format.seen]:
        raise FileFault(f"has no record with the field {absent[0]!r} that fields names")


def _message_fields(reader: FileReader) -> tuple[str, ...]:
    """The field in which a file's first record has messages, if it has one."""
    if isinstance(reader.format, FieldFormat):
        for record in islice(reader.records(), 1):
            with suppress(RecordFault):
                fields = {} if isinstance(record.data, RecordFault) else reader.format.parse(record.data)
                return tuple(name for name, own in reader.format.message_fields(fields).items() if holds_messages(own))
    return ()


def _parts(value: Any, name: str, edition: int) -> list[Any]:
    """A system prompt that an evaluation shares with the corpus gives no item away, and a role would part its words."""
    return contents_in(value, name) if edition >= CONVERSATIONS and holds_messages(value, name) else [value]


@lru_cache(maxsize=1)
def _load_indexes(store: Store, evaluations: tuple[Evaluation, ...]) -> list[PassageIndex]:
    return [PassageIndex(*np.split(np.frombuffer(store.get(each.hashes), "<u8"), each.cuts)) for each in evaluations]
