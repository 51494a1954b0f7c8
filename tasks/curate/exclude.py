"""Takedowns: finding the texts of the documents that `corpus.exclude` lists, so that their copies go too."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veritok._curation.exclusions import (
    ADVICE,
    ExclusionList,
    ListedTexts,
    entries,
    flaws,
    is_header,
    is_well_formed,
    text_row,
)
from veritok._curation.words import words_of
from veritok._util import ids
from veritok._util.text import decode, plural
from veritok.configs.editions import HIDDEN_TAKEDOWNS, SIGNS_COUNT, URL_ROUTES
from veritok.configs.recipe import Recipe
from veritok.errors import InputError
from veritok.storage.artifacts import held_corpus
from veritok.storage.digests import Digest
from veritok.storage.leaves import COPIES
from veritok.storage.manifests import ledger_shards
from veritok.storage.opening import is_fetched, lacks_ledger, open_folder
from veritok.storage.parquet.tables import LEDGER, TableFile, as_bytes, with_column
from veritok.storage.records import Count, Record
from veritok.storage.store import Store
from veritok.tasks.curate.signatures import signatures_of
from veritok.tasks.curate.verdicts import VERDICTS, Judged
from veritok.tasks.download.stage import Download
from veritok.tasks.extract.stage import ExtractedSource
from veritok.tasks.extract.steps import RECORDS
from veritok.tasks.guard import Guard
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, step

MAX_LIST_BYTES = 256 * 2**20

_SHOWN = 3


class Lists(Record):
    """The exclusion lists. In a recipe with only one source, their ids may lack its prefix."""

    files: tuple[Digest, ...]
    only_source: str | None
    edition: Count
    similarity: float
    """That of a near copy."""

    @classmethod
    def of(cls, files: Sequence[str], sources: Sequence[str], recipe: Recipe) -> "Lists":
        only, similarity = sources[0] if len(sources) == 1 else None, recipe.corpus.similarity
        return cls(files=tuple(files), only_source=only, edition=recipe.edition, similarity=similarity)


class Sighting(NamedTuple):
    """A record as it was extracted, or as the filters left it. A list may name either, and a copy may be of either."""

    id: str
    url: str
    title: str
    text: bytes
    conversation: bytes | None

    @classmethod
    def all_in(cls, records: pa.Table) -> list["Sighting"]:
        labels = (records[name].to_pylist() for name in ("id", "url", "title"))
        return list(map(cls, *labels, as_bytes(records["text"]), as_bytes(records["conversation"])))

    @property
    def hashes(self) -> list[bytes]:
        """That of its text, and that of its conversation, from which its tag is then made."""
        return [sha256(each).digest() for each in (self.text, self.conversation) if each is not None]


class Exclusions(Record):
    """All that the screen needs to know a listed document, or a copy of one."""

    lists: Lists
    texts: Digest
    """A row for each text of a listed document, sorted."""

    def detail(self, store: Store, record: Sequence[Sighting], signatures: Sequence[bytes | None]) -> str | None:
        """The ledger's detail for a record that is excluded: what it is listed by, or what kind of copy it is."""
        hashes = {digest for seen in record for digest in seen.hashes}
        texts = _read_texts(store, self.texts, self.lists.similarity)
        for listed_by, _ in _matches(_read_lists(store, self.lists), record, hashes):
            return listed_by
        if any(map(texts.has, [*hashes, _page_hash(record[0].id)])):
            return "copy"
        return "near copy" if any(map(texts.has_near, filter(None, signatures))) else None


class Records(Record):
    """Some batches of one source, each as its records before and after the filters."""

    batches: tuple[tuple[Digest, Digest], ...]
    has_pages: bool
    """Whether they are a wiki's, so that records with one id are one page whatever their texts."""


class ListedJob(Job):
    """Records to search for the documents that the lists name."""

    records: Records
    lists: Lists
    with_signatures: bool


class EditedCopiesJob(Job):
    """Records to search for copies of `texts` that a filter has edited."""

    records: Records
    texts: Digest
    with_signatures: bool
    lists: Lists


class FoundListed(Record):
    """The texts that were found, each a `text_row` in hex, and what each entry of the lists matched."""

    rows: tuple[str, ...]
    entries: tuple[tuple[Count, str], ...] = ()
    """An entry's number, with a document's tag where it must name only one, or else nothing."""
    resembling: tuple[Count, ...] = ()


def check_lists(guard: Guard, files: Sequence[Download], sources: Sequence[str] = ()) -> None:
    """Refuse an exclusion list that is too large, is no list, or names positions."""
    for file in files:
        if file.file.size > MAX_LIST_BYTES:
            raise InputError(f"{file.name} is larger than the limit of {MAX_LIST_BYTES >> 20} MiB for corpus.exclude")
        for flaw in flaws(_text(guard.scheduler.store, file.file.digest, file.name), sources):
            guard.stop(f"{file.name} {flaw}")


def find_exclusions(
    scheduler: Scheduler, recipe: Recipe, lists: Lists, searched: dict[Records, str]
) -> tuple[Exclusions, Sequence[FoundListed]]:
    """Find the texts of the listed documents among some records, each group of which has a label."""
    is_near = recipe.corpus.dedup == "near"
    jobs = (ListedJob(records=each, lists=lists, with_signatures=is_near, label=searched[each]) for each in searched)
    found = scheduler.map(find_listed, jobs)
    texts = _put_rows(scheduler.store, found)
    edited = (each for each in searched if any(before != after for before, after in each.batches))
    more = (
        EditedCopiesJob(records=each, texts=texts, with_signatures=is_near, lists=lists, label=searched[each])
        for each in edited
    )
    texts = _put_rows(scheduler.store, [*found, *scheduler.map(find_edited_copies, more)])
    return Exclusions(lists=lists, texts=texts), found


def check_matches(
    guard: Guard, files: Sequence[Download], sources: Sequence[str], found: Sequence[FoundListed]
) -> None:
    """Stop at a line that names several documents, or that missed the one it was meant for."""
    tags, resembling = defaultdict(set), {number for batch in found for number in batch.resembling}
    for number, tag in (entry for batch in found for entry in batch.entries):
        tags[number].add(tag)
    first = 0
    for file in files:
        lines, idle = entries(_text(guard.scheduler.store, file.file.digest, file.name)), []
        for number, line in enumerate(lines, first):
            has_line = f"{file.name} has the line {line[:200]!r}, which"
            if len(tags.get(number, ())) > 1:
                guard.stop(f"{has_line} names {len(tags[number])} different documents: {ADVICE} for each")
            elif number in tags or is_header(line):
                continue
            elif number in resembling or not is_well_formed(line, sources):
                guard.stop(
                    f"{has_line} takes nothing down. A line is one id, URL or sha256: hash, exactly and with nothing "
                    f"beside it, or a comment that starts with #; {ADVICE}"
                )
            else:
                idle.append(line)
        if idle:
            shown = ", ".join(repr(line[:100]) for line in idle[:_SHOWN]) + ", …" * (len(idle) > _SHOWN)
            guard.scheduler.warn(f"{file.name}: no document matches {plural(len(idle), 'line')} of it: {shown}")
        first += len(lines)


def refuse_listed_cuts(store: Store, lists: Lists, texts: Mapping[str, str]) -> None:
    """Stop if a list names one of these texts, which are by id. Taking it down would change what others lose."""
    for id_, text in texts.items():
        if any(_read_lists(store, lists).matches(id_, "", [digest := sha256(text.encode()).digest()])):
            raise InputError(
                f"corpus.exclude has sha256:{digest.hex()}, the hash of a text after paragraphs were cut out of it, "
                f"which changes with the other documents: list its id instead, {id_}"
            )


def check_parents(store: Store, lists: Lists, sources: Sequence[ExtractedSource], judged: Sequence[Judged]) -> None:
    """Stop if a list names what a parent dropped as a copy, and the document that holds its text would stay."""
    holders = dict[str, str]()
    is_copy = pc.field("reason").isin(COPIES)
    for row in (row for ledger in _ancestors_ledgers(store, sources) for row in ledger.filter(is_copy).to_pylist()):
        if row["id"] in holders or any(_read_lists(store, lists).matches(row["id"], row["url"] or "", ())):
            holders[row["detail"]] = holders.get(row["id"], row["id"])
    for batch in judged if holders else ():
        verdicts = TableFile(store, batch.verdicts, VERDICTS).read(["id", "reason"])
        for id_ in verdicts.filter(pc.field("id").isin(list(holders)) & pc.field("reason").is_null())["id"].to_pylist():
            raise InputError(
                f"corpus.exclude names {holders[id_]}, which a parent corpus dropped as a copy of {id_}: "
                "add a line with that id, as it holds the text"
            )


@step("curate")
def find_listed(store: Store, job: ListedJob) -> FoundListed:
    """Find the documents that the exclusion lists name, and note their texts."""
    listed, has_pages = _read_lists(store, job.lists), job.records.has_pages
    rows, matched, resembling = set[bytes](), set[tuple[int, str]](), set[int]()
    for before, after in _records(store, job.records):
        with_text = [seen for seen in {before, after} if seen.text]
        hashes = {digest for seen in with_text for digest in seen.hashes}
        resembling.update(listed.resembles(before.id, before.url, before.title, hashes))
        if matches := list(_matches(listed, (before, after), hashes)):
            tag = ids.tag(sha256(before.id.encode() if has_pages else before.text).digest())
            for_all = {n for by, n in matches if by == "text" or (by == "url" and not listed.names_a_part(n))}
            matched |= {(number, "" if number in for_all else tag) for _, number in matches}
            for seen in with_text:
                rows.add(text_row(seen.hashes[0], signature_of(seen, job.with_signatures, job.lists.edition)))
            if has_pages and job.lists.edition >= HIDDEN_TAKEDOWNS:  # its other revisions have its title
                rows.add(text_row(_page_hash(before.id), None))
    return FoundListed(rows=_in_hex(rows), entries=tuple(sorted(matched)), resembling=tuple(sorted(resembling)))


@step("curate")
def find_edited_copies(store: Store, job: EditedCopiesJob) -> FoundListed:
    """Find the records that were copies of a listed document until a filter edited them, and note their new texts."""
    texts, rows = _read_texts(store, job.texts, job.lists.similarity), set()
    for before, after in _records(store, job.records):
        if after.text and after.text != before.text and not texts.has(digest := after.hashes[0]):
            signature = signature_of(before, job.with_signatures, job.lists.edition)
            if texts.has(before.hashes[0]) or (signature and texts.has_near(signature)):
                rows.add(text_row(digest, None))
    return FoundListed(rows=_in_hex(rows))


def signature_of(seen: Sighting, is_wanted: bool, edition: int) -> bytes | None:
    """One record's MinHash signature, if it has one and near copies count."""
    if not is_wanted:
        return None
    return signatures_of(words_of([seen.text.decode()], with_signs=edition >= SIGNS_COUNT), [seen.conversation])[0]


def _ancestors_ledgers(store: Store, sources: Sequence[ExtractedSource]) -> Iterator[pa.Table]:
    """As far as the build's store or the recipe's has them, the eldest corpus's first."""
    derived = ((source.inherited.parent.lineage, source.settings.store) for source in sources if source.inherited)
    for digest, place in {digest: place for lineage, place in derived for digest in reversed(lineage)}.items():
        parent = held_corpus(store, digest)
        if place and not parent:
            parent = held_corpus(open_folder(place)[0] if is_fetched(place) else Store.open(place), digest)
        if parent and parent.corpus and not lacks_ledger(parent.store):
            for shard in ledger_shards(parent.store, parent.corpus):
                yield with_column(TableFile(parent.store, shard.data, LEDGER).read(), "url")


def _matches(listed: ExclusionList, record: Sequence[Sighting], hashes: set[bytes]) -> Iterator[tuple[str, int]]:
    for id_, url in dict.fromkeys((seen.id, seen.url) for seen in record):
        yield from listed.matches(id_, url, hashes)


def _page_hash(id_: str) -> bytes:
    """No text has this hash, as no text holds a byte that UTF-8 lacks."""
    return sha256(b"\xff" + id_.encode()).digest()


def _in_hex(rows: set[bytes]) -> tuple[str, ...]:
    return tuple(sorted(row.hex() for row in rows))


def _put_rows(store: Store, found: Sequence[FoundListed]) -> str:
    return store.put(bytes.fromhex("".join(sorted({row for batch in found for row in batch.rows}))))


def _records(store: Store, records: Records) -> Iterator[tuple[Sighting, Sighting]]:
    for before, after in records.batches:
        if before == after:
            yield from ((seen, seen) for seen in _sightings(store, before))
        else:
            yield from zip(_sightings(store, before), _sightings(store, after), strict=True)


def _sightings(store: Store, records: str) -> Iterator[Sighting]:
    for group in TableFile(store, records, RECORDS).groups(Sighting._fields):
        yield from Sighting.all_in(group)


def _text(store: Store, digest: str, name: str) -> str:
    try:
        return decode(store.get(digest, MAX_LIST_BYTES))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not a list of ids, URLs or hashes in UTF-8: save it as such") from None


@lru_cache(maxsize=1)
def _read_lists(store: Store, lists: Lists) -> ExclusionList:
    lines = (line for file in lists.files for line in entries(_text(store, file, file)))
    return ExclusionList(lines, lists.only_source, with_routes=lists.edition >= URL_ROUTES)


@lru_cache(maxsize=1)
def _read_texts(store: Store, digest: str, similarity: float) -> ListedTexts:
    return ListedTexts(store.get(digest), similarity)
