"""The verdicts that need nothing but the record itself, and the keys by which duplicates are found later."""

import hashlib
from fnmatch import fnmatchcase
from typing import NamedTuple

import pyarrow as pa

from veritok.configs.recipe import CorpusSettings
from veritok.storage.digests import Digest
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.storage.tables import TableFile, put_table
from veritok.tasks.choice import is_chosen
from veritok.tasks.curate import minhash
from veritok.tasks.curate.evaluation import Evaluation, contaminating_file
from veritok.tasks.curate.words import word_hashes
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.step import Job, Step

KEY_BYTES = 16

VERDICTS = pa.schema(
    [
        ("id", pa.string()),
        ("title", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("is_validation", pa.bool_()),
        ("text_bytes", pa.int64()),
        ("id_key", pa.binary(KEY_BYTES)),
        ("text_key", pa.binary(KEY_BYTES)),
        ("signature", pa.binary(minhash.SIGNATURE_BYTES)),
    ]
)
"""A row for each record of a unit. One without a reason is kept, unless it turns out to be a duplicate."""


class Verdict(NamedTuple):
    id: str
    title: str
    reason: str | None = None
    detail: str = ""
    is_validation: bool = False
    text_bytes: int = 0
    id_key: bytes | None = None
    text_key: bytes | None = None
    signature: bytes | None = None


class Screen(Record):
    """The settings that judge one source's records. `settings.decontaminate` is empty: `evaluations` stands for it."""

    settings: CorpusSettings
    share: float
    evaluations: tuple[Evaluation, ...]

    def judge(self, store: Store, records: pa.Table) -> pa.Table:
        """`VERDICTS` for a table of `RECORDS`. The builder and the auditor both call this."""
        columns = (records[name].to_pylist() for name in ("id", "title", "text", "reason", "detail"))
        verdicts = [
            Verdict(id_, title, reason, detail) if reason else self._judge(store, id_, title, text)
            for id_, title, text, reason, detail in zip(*columns, strict=True)
        ]
        return pa.table(list(zip(*verdicts, strict=True)), schema=VERDICTS) if verdicts else VERDICTS.empty_table()

    def _judge(self, store: Store, id_: str, title: str, text: str) -> Verdict:
        if reason := self._filter(id_, title, text):
            return Verdict(id_, title, reason)
        signature = None
        if self.evaluations or self.settings.dedup == "near":
            words = word_hashes(text)
            if self.evaluations and (file := contaminating_file(store, self.evaluations, words)):
                return Verdict(id_, title, "contaminated", file)
            signature = minhash.signature(words) if self.settings.dedup == "near" else None
        data = text.encode()
        is_validation = is_chosen("validation", id_, self.settings.validation)
        return Verdict(id_, title, None, "", is_validation, len(data), _key(id_.encode()), _key(data), signature)

    def _filter(self, id_: str, title: str, text: str) -> str | None:
        settings = self.settings
        if not is_chosen("share", id_, self.share):
            return "share"
        if settings.include_titles and not _matches(title, settings.include_titles):
            return "title"
        if settings.exclude_titles and _matches(title, settings.exclude_titles):
            return "title"
        if len(text) < settings.min_chars:
            return "too_short"
        if settings.max_chars is not None and len(text) > settings.max_chars:
            return "too_long"
        return None


class ScreenJob(Job):
    records: Digest
    screen: Screen


class Screened(Record):
    verdicts: Digest
    candidates: Count


def screen_unit(store: Store, job: ScreenJob) -> Screened:
    groups = TableFile(store, job.records, RECORDS).groups(["id", "title", "text", "reason", "detail"])
    verdicts = pa.concat_tables([VERDICTS.empty_table(), *(job.screen.judge(store, group) for group in groups)])
    return Screened(verdicts=put_table(store, VERDICTS, [verdicts]), candidates=verdicts["reason"].null_count)


SCREEN = Step("screen", "curate", Screened, ("pyarrow",), screen_unit)


def _matches(title: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(title, pattern) for pattern in patterns)


def _key(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:KEY_BYTES]
