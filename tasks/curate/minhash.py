"""Near-duplicates, by MinHash and locality-sensitive hashing.

A signature keeps one byte of each of 128 minima over a document's five-word runs. Two documents become candidates if
one of its sixteen 8-byte bands is equal, and are near-duplicates if 96 bytes agree: a Jaccard similarity of about
0.75. A pair at 0.9 is found 99.9 times in 100, and a pair at 0.5 about once in a billion.
"""

import numpy as np
import numpy.typing as npt

from veritok.tasks.curate.words import Hashes, mix, run_hashes

SIGNATURE_BYTES = 128

_RUN_WORDS = 5
_MIN_AGREEING = 96
_SEED = 0x76657269746F6B
_FACTORS = (mix(np.arange(_SEED, _SEED + SIGNATURE_BYTES, dtype=np.uint64)) | np.uint64(1))[:, None]
_BATCH = 1024

Signatures = npt.NDArray[np.uint8]
Indices = npt.NDArray[np.int64]


def signature(words: Hashes) -> bytes | None:
    """None for a text without words, which is like no other."""
    if not len(words):
        return None
    runs = mix(run_hashes(words, min(_RUN_WORDS, len(words))))
    minima = [(_FACTORS * runs[start : start + _BATCH]).min(axis=1) for start in range(0, len(runs), _BATCH)]
    return mix(np.minimum.reduce(minima)).astype(np.uint8).tobytes()


def are_near(signatures: Signatures, these: Indices, those: Indices) -> npt.NDArray[np.bool_]:
    near = np.zeros(len(these), bool)
    for start in range(0, len(these), 64 * _BATCH):
        batch = slice(start, start + 64 * _BATCH)
        near[batch] = (signatures[these[batch]] == signatures[those[batch]]).sum(axis=1) >= _MIN_AGREEING
    return near


def find_originals(signatures: Signatures, members: Indices) -> Indices:
    """For each document, the earlier one that is kept in its place, or itself. Only `members` take part."""
    everyone = np.arange(len(signatures))
    earliest = everyone.copy()
    for band in signatures.view("<u8").T:
        order = members[np.argsort(band[members], kind="stable")]
        keys = band[order]
        later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        # Comparing all pairs in a bucket would be quadratic: each is compared with the first and the one before it.
        for other in np.searchsorted(keys, keys[later]), later - 1:
            near = are_near(signatures, order[later], order[other])
            np.minimum.at(earliest, order[later[near]], order[other[near]])
    # In order, so that a match that was dropped already points at its own original, which must be near as well.
    originals = everyone
    for document in np.flatnonzero(earliest != everyone):
        original = originals[earliest[document]]
        if (signatures[document] == signatures[original]).sum() >= _MIN_AGREEING:
            originals[document] = original
    return originals
