"""Which units a sampled audit draws.

Half of a unit's weight is its share of the raw bytes, and half its share of the rows. A builder can't hide a forgery
among tiny units, nor many planted rows in a small one. The seed is the auditor's, and is unknown until the audit runs.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence

from veritok.storage.manifests import Source, UnitEntry

_SHARES = (0.01, 0.05, 0.1, 0.25)


def weights(sources: Sequence[Source], units: Sequence[UnitEntry]) -> list[float]:
    """Each unit's weight in the draw."""
    # The units of a decoded file are ranges of its text, whose size is the builder's word; the file's size is not.
    spans = Counter[tuple[int, int]]()
    for entry in units:
        spans[entry.source, entry.file] += entry.unit.stop - entry.unit.start
    sizes = [
        sources[entry.source].files[entry.file].size
        * (entry.unit.stop - entry.unit.start + 1)
        / (spans[entry.source, entry.file] + 1)
        for entry in units
    ]
    rows = [entry.records for entry in units]
    all_sizes, all_rows = sum(sizes) or 1, sum(rows) or 1
    return [(size / all_sizes + count / all_rows) / 2 for size, count in zip(sizes, rows, strict=True)]


def draw(unit_weights: Sequence[float], count: int, seed: str) -> list[int]:
    """`count` different units, each drawn in turn by weight (the method of Efraimidis and Spirakis), in order."""

    def arrival(number: int) -> float:
        bits = hashlib.sha256(f"veritok.audit.v1:{seed}:{number}".encode(errors="surrogatepass")).digest()[:6]
        uniform = (int.from_bytes(bits, "big") + 1) / 2**48
        return -math.log(uniform) / unit_weights[number] if unit_weights[number] else math.inf

    return sorted(sorted(range(len(unit_weights)), key=arrival)[:count])


def chances(drawn: int, total: int) -> dict[str, float]:
    """If forged units hold a share of the weight, the least chance of drawing one of them."""
    return {
        f"{share:.0%}": 1.0 if drawn >= total else math.floor((1 - (1 - share) ** drawn) * 1e4 + 1e-6) / 1e4
        for share in _SHARES
    }
