"""Checking that a paragraph which a unit lost has enough copies in the published text before it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, InstanceOf

from veritok._audit.layout import Layout, UnitRows
from veritok._audit.report import Mismatch
from veritok._curation.paragraphs import BLANKS, paragraphs
from veritok._util.batches import batches
from veritok.storage.digests import Digest
from veritok.storage.manifests import with_starts
from veritok.storage.parquet.tables import CORPUS, TableFile
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.paragraphs import changes
from veritok.tasks.curate.verdicts import amend
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step


class Cut(Record):
    """The builder's word that earlier units hold so many copies of a paragraph. One unit alone can't tell."""

    paragraph: str
    copies: Count
    unit: Count
    document: str


def with_cuts(
    unit: int, records: pa.Table, verdicts: pa.Table, published: UnitRows, copies: int, min_chars: int
) -> tuple[pa.Table, list[Cut]]:
    """The verdicts that keep each paragraph as often as the published rows do, within the recipe's limit."""
    shown = (text for rows in (published.train, published.validation) for text in rows["text"].to_pylist() if text)
    kept, seen = Counter(paragraph for text in shown for _, paragraph in paragraphs(text)), Counter[str]()
    texts = {row: records["text"][row].as_py() for row in np.flatnonzero(verdicts["reason"].is_null()).tolist()}
    lines, cuts = defaultdict[int, set[int]](set), []
    for row, text in texts.items():
        for line, paragraph in paragraphs(text):
            seen[paragraph] += 1
            if seen[paragraph] > min(kept[paragraph], copies):
                lines[row].add(line)
            if seen[paragraph] == kept[paragraph] + 1 <= copies:
                document = verdicts["id"][row].as_py()
                cuts.append(Cut(paragraph=paragraph, copies=copies - kept[paragraph], unit=unit, document=document))
    return amend(verdicts, changes(texts, lines, min_chars)), cuts


class CopiesJob(Job):
    """A published shard, and the paragraphs to look for in it."""

    published: InstanceOf[Store] = Field(exclude=True)
    shard: Digest
    wanted: Digest
    """The paragraphs, with blank lines between them."""
    most: Count
    """How many copies of one are enough."""
    uncut: tuple[str, ...]
    """The sources whose documents have no paragraphs."""


class Copies(Record):
    """The first few copies of each paragraph in a shard: the paragraph's number, and the row."""

    places: tuple[tuple[Count, Count], ...]


@step("curate")
def find_copies(store: Store, job: CopiesJob) -> Copies:
    """Find some paragraphs in a shard of the published text."""
    wanted = {paragraph: number for number, paragraph in enumerate(store.get(job.wanted).decode().split("\n\n"))}
    among = pa.array([paragraph.partition("\n")[0] for paragraph in wanted])
    seen, places, first = Counter[str](), [], 0
    for group in TableFile(job.published, job.shard, CORPUS).checked_groups():
        lines = pc.split_pattern(group["text"].combine_chunks(), "\n")
        is_wanted = pc.is_in(pc.utf8_rtrim(lines.flatten(), BLANKS), among)
        for row in pc.list_parent_indices(lines).filter(is_wanted).unique().to_pylist():
            text = "" if group["source"][row].as_py() in job.uncut else group["text"][row].as_py()
            for _, paragraph in paragraphs(text):
                if paragraph in wanted and seen[paragraph] < job.most:
                    seen[paragraph] += 1
                    places.append((wanted[paragraph], first + row))
        first += len(group)
    return Copies(places=tuple(places))


def false_cuts(
    scheduler: Scheduler, published: Store, layout: Layout, cuts: Sequence[Cut], uncut: tuple[str, ...]
) -> Iterator[Mismatch]:
    """The cuts that the corpus doesn't bear out. Shards are read in source order, and only until all cuts are."""
    shards = sorted((layout.unit_of_document(start), start, shard.data) for start, shard in with_starts(layout.text))
    lacking = {cut: cut.copies for cut in cuts}
    for wave in batches(shards, scheduler.runner.workers, lambda _: 1):
        if not (open_ := [cut for cut, count in lacking.items() if count > 0 and cut.unit > wave[0][0]]):
            break
        by_paragraph = defaultdict(list)
        for cut in open_:
            by_paragraph[cut.paragraph].append(cut)
        wanted, most = scheduler.store.put("\n\n".join(by_paragraph).encode()), max(cut.copies for cut in open_)
        jobs = (
            CopiesJob(
                published=published, shard=shard, wanted=wanted, most=most, uncut=uncut, label=f"from row {start}"
            )
            for _, start, shard in wave
        )
        claims = list(by_paragraph.values())
        for (_, start, _), found in zip(wave, scheduler.map(find_copies, jobs), strict=True):
            for number, row in found.places:
                for cut in claims[number]:
                    lacking[cut] -= layout.unit_of_document(start + row) < cut.unit
    for cut in (cut for cut, count in lacking.items() if count > 0):
        message = f"a paragraph was cut, though the corpus has too few copies of it before: {cut.paragraph[:200]!r}"
        yield Mismatch(step="curate", unit=cut.unit, document=cut.document, message=message)
