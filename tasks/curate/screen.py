"""The verdicts that need nothing but the record itself, and the keys by which duplicates are found later."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase, translate
from hashlib import sha256
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.duplicates import Identity
from veritok._curation.words import words_of
from veritok._util import ids
from veritok.configs.editions import HIDDEN_TAKEDOWNS, IDS_BY_TEXT, SIGNS_COUNT
from veritok.configs.formats import WIKI_FORMATS
from veritok.configs.recipe import CorpusSettings, Recipe
from veritok.storage.digests import Digest
from veritok.storage.parquet.tables import TableFile, as_bytes
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.choice import are_chosen
from veritok.tasks.curate.evaluation import Evaluation, contaminating_files
from veritok.tasks.curate.exclude import Exclusions, Sighting, signature_of
from veritok.tasks.curate.signatures import signatures_of
from veritok.tasks.curate.verdicts import EXCLUDED, KEY_BYTES, VERDICTS, Judged, put_verdicts
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.step import Job, step

_WITHOUT_TITLE = (EXCLUDED, "namespace", "redirect")
"""A talk page, a category or a redirect may spell the title of a page that was taken down."""
_NOT_THE_SCREENS = {"decontaminate", "exclude", "similarity", "paragraph_copies"}


class Screen(Record):
    """The settings that judge one source's records. `evaluations` and `exclusions` stand for their files."""

    settings: CorpusSettings
    edition: Count
    share: float
    generation: Count
    """How many corpora its documents have come through. Each chooses its `share` afresh."""
    has_own_ids: bool
    """Whether an id alone tells a document, as that of a wiki's page does, or one that a corpus gave."""
    evaluations: tuple[Evaluation, ...]
    exclusions: Exclusions | None

    @classmethod
    def of(
        cls, recipe: Recipe, source: ExtractedSource, evaluations: tuple[Evaluation, ...], exclusions: Exclusions | None
    ) -> Self:
        return cls(
            settings=CorpusSettings(**recipe.corpus.model_dump(exclude=_NOT_THE_SCREENS)),
            edition=recipe.edition,
            share=source.settings.share,
            generation=len(source.inherited.parent.lineage) if source.inherited else 0,
            has_own_ids=source.settings.format in (*WIKI_FORMATS, "corpus"),
            evaluations=evaluations,
            exclusions=exclusions,
        )

    def judge(self, store: Store, extracted: pa.Table, records: pa.Table, held_out: bool | None) -> pa.Table:
        """`VERDICTS` for `RECORDS`, given before and after the filters, and their split if a parent has decided it."""
        names, texts = as_bytes(records["id"]), as_bytes(records["text"])
        # A parent's tags and numbers depend on its other records, which must not move a document.
        untagged = [ids.split(name.decode())[0].encode() for name in names] if self.generation else names
        reasons, details = self._filter(records, untagged)
        signatures = pa.nulls(len(names))
        if self.evaluations or self.exclusions or self.settings.dedup == "near":
            reasons, details, signatures = reasons.to_pylist(), details.to_pylist(), [None] * len(names)
        if self.evaluations or self.settings.dedup == "near":
            left = ["" if reason else text.decode() for reason, text in zip(reasons, texts, strict=True)]
            with_signs = self.settings.dedup == "near" and self.edition >= SIGNS_COUNT
            words = words_of(left, with_signs=with_signs)
            if self.settings.dedup == "near":
                signatures = signatures_of(words, as_bytes(records["conversation"]))
            if with_signs and self.evaluations:  # benchmarks are matched without signs
                words = words_of(left)
            for row, file in contaminating_files(store, self.evaluations, words).items():
                reasons[row], details[row], signatures[row] = "contaminated", file, None
        labels = records["id"], records["title"]
        if self.exclusions:  # a takedown outranks every other reason, so that the ledger shows it was honoured
            for row, detail in self._takedowns(store, self.exclusions, extracted, records, signatures):
                reasons[row], details[row] = EXCLUDED, detail
            if self.edition >= HIDDEN_TAKEDOWNS:
                labels = _hidden_labels(records, reasons)
        is_validation = are_chosen("validation", untagged, self.settings.validation if held_out is None else held_out)
        sizes = pc.binary_length(records["text"])
        is_plain = records["conversation"].null_count == len(records)
        contents = texts if is_plain else as_bytes(pc.coalesce(records["conversation"], records["text"]))
        keys = self._identities(records), _keys(names), _keys(contents), signatures
        columns = *labels, reasons, details, pa.nulls(len(names)), records["unit"], is_validation, sizes, *keys
        return pa.table(list(columns), schema=VERDICTS)

    def _takedowns(
        self,
        store: Store,
        exclusions: Exclusions,
        extracted: pa.Table,
        records: pa.Table,
        signatures: list[bytes | None],
    ) -> Iterator[tuple[int, str]]:
        """Each excluded row, with its detail. A copy that is dropped anyway would still put its title in the ledger."""
        is_near = self.settings.dedup == "near"
        for row, (before, after) in enumerate(zip(Sighting.all_in(extracted), Sighting.all_in(records), strict=True)):
            record, own = [after], [signatures[row]]
            if self.edition >= HIDDEN_TAKEDOWNS and (before != after or not signatures[row]):
                record, own = [before, after], [signature_of(before, is_near, self.edition), *own]
            if detail := exclusions.detail(store, record, own):
                yield row, detail

    def _identities(self, records: pa.Table) -> pa.Array:
        if self.has_own_ids or self.edition < IDS_BY_TEXT:
            return pa.array(np.full(len(records), Identity.ID, np.int8))
        has_none = pc.match_substring_regex(records["id"], ids.MADE_FROM_TEXT).to_numpy()
        return pa.array(np.where(has_none, Identity.NONE, Identity.ID_AND_TEXT).astype(np.int8))

    def _filter(self, records: pa.Table, names: list[bytes]) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """Each record's reason and detail: those that it came with, or else the first of these that applies."""
        settings, chars = self.settings, pc.utf8_length(records["text"]).to_numpy()
        salted = [b"%d/%b" % (self.generation, name) for name in names] if self.generation else names
        faults = {"share": ~are_chosen("share", salted, self.share)}
        if settings.include_titles or settings.exclude_titles:
            faults["title"] = np.array([not self._is_wanted(title) for title in records["title"].to_pylist()], bool)
        faults["too_short"] = chars < settings.min_chars
        if settings.max_chars is not None:
            faults["too_long"] = chars > settings.max_chars
        first = pc.case_when(pc.make_struct(*faults.values(), field_names=list(faults)), *faults)
        return pc.coalesce(records["reason"], first), pc.if_else(records["reason"].is_null(), "", records["detail"])

    def _is_wanted(self, title: str) -> bool:
        included, excluded = self.settings.include_titles, self.settings.exclude_titles
        return (not included or _matches(title, included)) and not _matches(title, excluded)


class ScreenJob(Job):
    """A few batches of one source, and the rules to judge them by."""

    batches: tuple[tuple[Digest, Digest], ...]
    """Each one's records, before and after the filters. One is too little work to be worth a job."""
    held_out: tuple[bool | None, ...]
    screen: Screen


class Screened(Record):
    """The verdicts on a job's batches, in order."""

    batches: tuple[Judged, ...]
    patterns: tuple[Count, ...]
    """The numbers of the title patterns, `include_titles` first, that match any of their records."""
    near_patterns: tuple[Count, ...]
    """Those that would, in another case or with their brackets and underscores read as people mean them."""


@step("curate")
def screen_units(store: Store, job: ScreenJob) -> Screened:
    """Judge each record of a few batches alone, and work out the keys of those that pass."""
    settings = job.screen.settings
    idle = dict(enumerate((*settings.include_titles, *settings.exclude_titles)))
    patterns, near = set(idle), set[int]()

    def judged(before: str, after: str, held_out: bool | None) -> Iterator[pa.Table]:
        extracted = TableFile(store, before, RECORDS) if job.screen.exclusions and before != after else None
        groups = TableFile(store, after, RECORDS).groups([*Sighting._fields, "reason", "detail", "unit"])
        for place, group in enumerate(groups):
            for number, pattern in list(idle.items()):
                titles = group["title"].to_pylist()
                if any(fnmatchcase(title, pattern) for title in titles):
                    del idle[number]
                elif any(map(re.compile(translate(_loose(pattern).replace("[", "[[]"))).match, map(_loose, titles))):
                    near.add(number)
            yield job.screen.judge(
                store, extracted.group(place, Sighting._fields) if extracted else group, group, held_out
            )

    batches = tuple(
        put_verdicts(store, judged(*records, held_out))
        for records, held_out in zip(job.batches, job.held_out, strict=True)
    )
    return Screened(batches=batches, patterns=tuple(sorted(patterns - idle.keys())), near_patterns=tuple(sorted(near)))


def _hidden_labels(records: pa.Table, reasons: list[str | None]) -> tuple[list[str], list[str]]:
    """The ids and titles that a corpus with takedowns shows."""
    names, titles = (zip(records[column].to_pylist(), reasons, strict=True) for column in ("id", "title"))
    return (
        [ids.hidden(name) if reason == EXCLUDED else name for name, reason in names],
        ["" if reason in _WITHOUT_TITLE else title for title, reason in titles],
    )


def _loose(title: str) -> str:
    return title.replace("_", " ").lower()


def _keys(values: list[bytes]) -> pa.Array:
    hashes = np.frombuffer(b"".join([sha256(value).digest() for value in values]), np.uint8).reshape(-1, 32)
    return pa.Array.from_buffers(pa.binary(KEY_BYTES), len(values), [None, pa.py_buffer(hashes[:, :KEY_BYTES].copy())])


def _matches(title: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(title, pattern) for pattern in patterns)
