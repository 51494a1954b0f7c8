"""Checking the ledger's word that a record repeats an earlier one or has a newer revision, by deriving that one too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veritok._audit.layout import Layout
from veritok._audit.report import Mismatch
from veritok._audit.units import Candidate, Claim, claimed_newest
from veritok._curation import minhash
from veritok._curation.duplicates import Identity
from veritok.storage.leaves import COPIES, REPEATED_PARAGRAPHS
from veritok.storage.manifests import with_starts
from veritok.storage.parquet.tables import INDEX, LEDGER, TableFile
from veritok.storage.store import Store
from veritok.tasks.curate.revisions import SUPERSEDED

_DROPPED_LATE = (*COPIES, REPEATED_PARAGRAPHS)


def original_id(claim: Claim) -> str:
    """The id of the record that is said to come first."""
    return claim.candidate.id if claim.reason == "repeated_id" else claim.detail


def locate_originals(store: Store, layout: Layout, claims: Sequence[Claim]) -> tuple[dict[int, list[str]], set[str]]:
    """The ids to look for in each unit, and those of them that the search for duplicates kept."""
    wanted = {original_id(claim) for claim in claims}
    units: dict[str, int] = {}
    for start, shard in with_starts(layout.text):
        if len(units) < len(wanted):
            ids = TableFile(store, shard.index, INDEX).read(["id"])["id"]
            units = _units_of(wanted, ids, start, layout.unit_of_document) | units
    kept = set(units)
    # The first record with an id that repeats may itself have been dropped for its text, and any for its paragraphs.
    for start, ledger in with_starts(layout.ledger):
        if len(units) < len(wanted):
            rows = TableFile(store, ledger.data, LEDGER).read(["id", "reason"])
            ids = pc.if_else(pc.is_in(rows["reason"], pa.array(_DROPPED_LATE)), rows["id"], None)
            units = _units_of(wanted, ids, start, layout.unit_of_drop) | units
            kept |= wanted.intersection(ids.filter(pc.equal(rows["reason"], REPEATED_PARAGRAPHS)).to_pylist())
    by_unit = defaultdict(list)
    for id_, unit in units.items():
        if unit < len(layout.units):
            by_unit[unit].append(id_)
    return by_unit, kept


def newest_revisions(store: Store, layout: Layout, ids: Set[str]) -> dict[str, int]:
    """Which revision the ledger calls the newest, for those of these pages that it lists as superseded."""
    wanted = pc.field("id").isin(pa.array(list(ids), pa.string()))
    ledgers = (TableFile(store, ledger.data, LEDGER).read().filter(wanted) for ledger in layout.ledger)
    return {id_: revision for rows in ledgers for id_, revision in claimed_newest(rows).items()}


def locate_newest(store: Store, layout: Layout, ids: set[str]) -> set[int]:
    """The units to look for these pages in: wherever one is kept, or is in the ledger for some other reason."""
    units = set[int]()
    for start, shard in with_starts(layout.text):
        kept = TableFile(store, shard.index, INDEX).read(["id"])["id"]
        units.update(_units_of(ids, kept, start, layout.unit_of_document).values())
    for start, ledger in with_starts(layout.ledger):
        rows = TableFile(store, ledger.data, LEDGER).read(["id", "reason"])
        others = pc.if_else(pc.not_equal(rows["reason"], SUPERSEDED), rows["id"], None)
        units.update(_units_of(ids, others, start, layout.unit_of_drop).values())
    return {unit for unit in units if unit < len(layout.units)}


def false_claims(
    claims: Sequence[Claim], originals: dict[str, Candidate], kept: set[str], similarity: float
) -> Iterator[Mismatch]:
    """The duplicates in the ledger that their originals don't bear out."""
    for claim in sorted(claims, key=lambda claim: (claim.candidate.unit, claim.candidate.row)):
        if flaw := _flaw(claim, originals.get(original_id(claim)), kept, similarity):
            message = f"the ledger drops it as {claim.reason} of {original_id(claim)}, but {flaw}"
            yield Mismatch(step="curate", unit=claim.candidate.unit, document=claim.candidate.id, message=message)


def _flaw(claim: Claim, original: Candidate | None, kept: set[str], similarity: float) -> str | None:
    copy = claim.candidate
    if original is None or (original.unit, original.row) >= (copy.unit, copy.row):
        return "the raw bytes hold no such document before it"
    if claim.reason != "repeated_id" and original.id not in kept:
        return "that document was not kept"
    if claim.reason == "repeated_id" and copy.identity == Identity.NONE:
        return "it came without an id"
    is_same_text = claim.reason == "duplicate" or (claim.reason == "repeated_id" and copy.identity != Identity.ID)
    if is_same_text and original.text_key != copy.text_key:
        return "their texts differ"
    if claim.reason == "near_duplicate" and not _are_near(original.signature, copy.signature, similarity):
        return "their texts are not alike"
    return None


def _are_near(one: str | None, other: str | None, similarity: float) -> bool:
    if not (one and other):
        return False
    signatures = np.frombuffer(bytes.fromhex(one + other), np.uint8).reshape(2, -1)
    return bool(minhash.are_near(signatures, np.array([0]), np.array([1]), similarity)[0])


def _units_of(wanted: Set[str], ids: pa.ChunkedArray, start: int, unit_of: Callable[[int], int]) -> dict[str, int]:
    """The unit of the first row with each wanted id, among some that begin at the row `start`."""
    rows = np.flatnonzero(pc.is_in(ids, pa.array(list(wanted), pa.string())).to_numpy()).tolist()
    return {ids[row].as_py(): unit_of(start + row) for row in reversed(rows)}
