"""Which candidates repeat an earlier one, and which need more than their id to be told apart. The first stays."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from veritok._curation import minhash
from veritok._curation.words import Hashes, Indices


class Fate(IntEnum):
    """In lower case, the names of all but the first are the ledger's reasons."""

    KEPT = 0
    REPEATED_ID = 1
    DUPLICATE = 2
    NEAR_DUPLICATE = 3


class Identity(IntEnum):
    """What makes a later record the same record again."""

    ID = 0
    """Its id alone: a wiki's page, and before edition 3 any record."""
    ID_AND_TEXT = 1
    NONE = 2
    """Nothing does, as it came without an id."""


@dataclass(frozen=True)
class Keys:
    """A row for each candidate, in source order. Signatures are None if the recipe doesn't use them."""

    ids: npt.NDArray[np.uint8]
    texts: npt.NDArray[np.uint8]
    signatures: npt.NDArray[np.uint8] | None
    has_signature: npt.NDArray[np.bool_]
    identities: npt.NDArray[np.int8]
    is_excluded: npt.NDArray[np.bool_]
    """Such a record has no fate. It counts among those with its id, so that a takedown changes no id."""
    drops_copies: bool
    similarity: float

    def columns(self) -> Iterator[tuple[Hashes, Indices]]:
        """Short keys, each with its row. Two candidates can bear on each other's fate only if they share one."""
        for keys in (self.ids, self.texts) if self.drops_copies else (self.ids,):
            yield keys.view("<u8")[:, 0], np.arange(len(keys))
        if self.signatures is not None:
            rows = np.flatnonzero(self.has_signature)
            for band in minhash.bands_of(self.signatures, self.similarity):
                yield band[rows], rows


def pairs_sharing_a_key(keys: Hashes, numbers: Hashes) -> Hashes:
    """Enough pairs of numbers to connect all that have the same key."""
    order = np.argsort(keys)
    equal = np.flatnonzero(np.diff(keys[order]) == 0)
    return np.column_stack([numbers[order[equal]], numbers[order[equal + 1]]])


def with_eldest(pairs: Hashes) -> Hashes:
    """Pairs that connect the same *families*: each member but the first with the first, in the members' order.

    `find_duplicates` gives a family the same fates alone as among all others.
    """
    members, links = np.unique(pairs, return_inverse=True)
    links, elders = links.reshape(-1, 2), np.arange(len(members))
    while len(links):
        links = np.sort(elders[links], axis=1)
        links = links[links[:, 0] != links[:, 1]]
        np.minimum.at(elders, links[:, 1], links[:, 0])
        while not np.array_equal(elders, above := elders[elders]):
            elders = above
    younger = np.flatnonzero(elders != np.arange(len(members)))
    return np.column_stack([members[younger], members[elders[younger]]])


class Fates(NamedTuple):
    """A row for each candidate."""

    fates: npt.NDArray[np.uint8]
    originals: Indices
    """For a duplicate or a near-duplicate, the candidate that was kept in its place."""
    shares_its_id: npt.NDArray[np.bool_]
    """Whether a record with another text has its id."""
    earlier_copies: Indices
    """For one that is kept, how many that are kept before it have the same id and text."""


def find_duplicates(keys: Keys) -> Fates:
    """What becomes of each candidate."""
    everyone, stays = np.arange(len(keys.ids)), ~keys.is_excluded
    # One key is reversed, so that they don't cancel out where a text is its own id.
    records = keys.ids ^ keys.texts[:, ::-1] * (keys.identities != Identity.ID)[:, None]
    namesakes = _first_alike(keys.ids, everyone)
    shares_its_id = np.isin(namesakes, namesakes[(records != records[namesakes]).any(axis=1)])
    firsts = _first_alike(records, np.flatnonzero(stays))
    is_repeated = (firsts != everyone) & (keys.identities != Identity.NONE)
    fates, originals = np.where(is_repeated, Fate.REPEATED_ID, Fate.KEPT).astype(np.uint8), everyone
    if keys.drops_copies:
        originals = _first_alike(keys.texts, np.flatnonzero(stays & ~is_repeated))
        fates[originals != everyone] = Fate.DUPLICATE
    if keys.signatures is not None:
        members = np.flatnonzero(stays & (fates == Fate.KEPT) & keys.has_signature)
        near = minhash.find_originals(keys.signatures, members, keys.similarity)
        # The exact copy of a near-duplicate is a near-duplicate too, so that the ledger names a kept document.
        fates[near[originals] != originals] = Fate.NEAR_DUPLICATE
        originals = near[originals]
    return Fates(fates, originals, shares_its_id, _ranks(firsts) * (fates == Fate.KEPT))


def earlier_alike(keys: npt.NDArray[np.uint8]) -> Indices:
    """How many earlier rows have each row's key."""
    return _ranks(_first_alike(keys, np.arange(len(keys))))


def _ranks(groups: Indices) -> Indices:
    """How many earlier rows are in each row's group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks


def _first_alike(keys: npt.NDArray[np.uint8], members: Indices) -> Indices:
    """For each of `members` the first of them with the same key; for any other row, itself."""
    high, low = keys.view("<u8").T
    order = members[np.lexsort((low[members], high[members]))]  # stable, so equal keys stay in source order
    begins = np.ones(len(order), bool)
    begins[1:] = (np.diff(high[order]) != 0) | (np.diff(low[order]) != 0)
    first = np.arange(len(keys))
    first[order] = order[begins][np.cumsum(begins) - 1]
    return first
