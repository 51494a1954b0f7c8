"""Near-duplicates, by MinHash and locality-sensitive hashing.

A signature keeps one byte of each of 128 minima over a document's five-word runs. Two documents become candidates if
one of its bands is equal, and are near-duplicates if as large a share of its bytes agrees as the Jaccard similarity
that is asked for. For 0.75 that is sixteen bands of 8 bytes, and 96 bytes.
"""

import numpy as np
import numpy.typing as npt

from veritok._curation.words import Hashes, Indices, Words, mix, run_hashes

SIGNATURE_BYTES = 128

_RUN_WORDS = 5
_BAND_BYTES = {0.75: 8, 0.65: 6, 0.58: 5, 0: 4}
"""From each similarity up, a width at which four in five pairs of just that similarity share a band."""
_SEED = 0x76657269746F6B
_FACTORS = (mix(np.arange(_SEED, _SEED + SIGNATURE_BYTES, dtype=np.uint64)) | np.uint64(1)).reshape(-1, 4, 1)
_BATCH = 2**14
"""So many runs by four factors fit the processor's cache, in rows long enough for NumPy not to buffer them."""

Signatures = npt.NDArray[np.uint8]


def signatures(words: Words) -> list[bytes | None]:
    """Each text's signature. A text without words has none, and is like no other."""
    runs, texts = _runs(words)
    found = np.zeros((len(words.offsets) - 1, SIGNATURE_BYTES), np.uint8)
    minima = np.empty((SIGNATURE_BYTES, 0), np.uint64)
    for start in range(0, len(runs), _BATCH):
        own, earlier = texts[start : start + _BATCH], minima[:, -1:]
        firsts = np.flatnonzero(np.diff(own, prepend=-1))
        products = (factors * runs[start : start + _BATCH] for factors in _FACTORS)
        minima = np.concatenate([np.minimum.reduceat(each, firsts, axis=1) for each in products])
        if start and texts[start - 1] == own[0]:
            minima[:, :1] = np.minimum(minima[:, :1], earlier)
        found[own[firsts]] = mix(minima).T
    rows = found.view(f"V{SIGNATURE_BYTES}").ravel().tolist()
    return [row if count else None for row, count in zip(rows, np.diff(words.offsets).tolist(), strict=True)]


def _runs(words: Words) -> tuple[Hashes, Indices]:
    """The runs of all texts, and whose each is. A text that is too short for one is a run itself."""
    counts, hashes = np.diff(words.offsets), [words.runs(_RUN_WORDS)[0]]
    texts = [np.repeat(np.arange(len(counts)), np.maximum(counts - _RUN_WORDS + 1, 0))]
    for length in range(1, _RUN_WORDS):
        if len(short := np.flatnonzero(counts == length)):
            hashes.append(run_hashes(words.hashes, length)[words.offsets[short]])
            texts.append(short)
    return mix(np.concatenate(hashes)), np.concatenate(texts)


def combined(part: bytes, whole: bytes) -> bytes:
    """A signature that agrees with another such only where both of theirs do. A signature and itself give itself."""
    return bytes((2 * np.frombuffer(whole, np.uint8) - np.frombuffer(part, np.uint8)).data)


def bands_of(signatures: Signatures, similarity: float) -> Hashes:
    """A row for each band, with each signature's key in it."""
    width = next(width for least, width in _BAND_BYTES.items() if similarity >= least)
    if width == 8:
        return signatures.view("<u8").T
    count = SIGNATURE_BYTES // width
    keys = np.zeros((len(signatures), count, 8), np.uint8)
    keys[:, :, :width] = signatures[:, : count * width].reshape(-1, count, width)
    keys[:, :, -1] = np.arange(count)  # or such short keys would often be equal across bands
    return keys.view("<u8")[:, :, 0].T


def are_near(signatures: Signatures, these: Indices, those: Indices | int, similarity: float) -> npt.NDArray[np.bool_]:
    """For each pair of rows, whether enough of their signatures agree to make them near-duplicates."""
    agreeing: Indices = (signatures[these] == signatures[those]).sum(axis=1)
    return agreeing >= similarity * SIGNATURE_BYTES


def find_originals(signatures: Signatures, members: Indices, similarity: float) -> Indices:
    """For each document, the earlier one that is kept in its place, or itself. Only `members` take part."""
    originals = np.arange(len(signatures))
    bands = bands_of(signatures, similarity)
    suspects = _sharing_a_band(bands, members)
    buckets = np.empty((len(suspects), len(bands)), np.int32)
    for number, band in enumerate(bands):
        buckets[:, number] = np.unique(band[suspects], return_inverse=True)[1]
    # Comparing all pairs in a bucket would be quadratic, so a bucket remembers only the last document that it kept.
    last_kept = np.full((len(suspects), len(bands)), -1, np.int32)
    each_band = np.arange(len(bands))
    for document, own_buckets in zip(suspects, buckets, strict=True):
        rivals = last_kept[own_buckets, each_band].astype(np.int64)
        near = rivals[are_near(signatures, rivals, document, similarity) & (rivals >= 0)]
        if len(near):
            originals[document] = near.min()
        else:
            last_kept[own_buckets, each_band] = document
    return originals


def _sharing_a_band(bands: Hashes, members: Indices) -> Indices:
    shares = np.zeros(len(members), bool)
    for band in bands:
        keys = band[members]
        order = np.argsort(keys)
        equal = np.flatnonzero(np.diff(keys[order]) == 0)
        shares[order[equal]] = shares[order[equal + 1]] = True
    return members[shares]
