"""The numbers behind the page's charts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

_POWERS = 2.0 ** np.arange(32)


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    share: float
    """Of the longest bar in its chart."""


def bars(counts: Mapping[str, int], most: int) -> list[Bar]:
    """The `most` largest counts, in descending order."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]
    return [Bar(label, count, count / max(ranked[0][1], 1)) for label, count in ranked]


@dataclass
class Histogram:
    """Counts values as they come, so that none need be kept. The last bin has no upper end."""

    starts: npt.NDArray[np.float64] = field(default_factory=lambda: np.concatenate([[0], _POWERS]))
    _counts: npt.NDArray[np.int64] = field(init=False)

    def __post_init__(self) -> None:
        self._counts = np.zeros(len(self.starts), np.int64)

    def add(self, values: npt.NDArray[Any]) -> None:
        bins = self.starts.searchsorted(values, side="right") - 1
        self._counts += np.bincount(bins.clip(0), minlength=len(self.starts))

    def bars(self) -> list[Bar]:
        """From the first bin that holds anything to the last, each labelled with its lower end."""
        filled = np.flatnonzero(self._counts)
        span = range(filled[0], filled[-1] + 1) if len(filled) else ()
        return [Bar(self._label(n), int(self._counts[n]), float(self._counts[n] / self._counts.max())) for n in span]

    def _label(self, number: int) -> str:
        value = self.starts[number]
        unit, size = ("M", 2**20) if value >= 2**20 else ("K", 2**10) if value >= 2**10 else ("", 1)
        return f"{value / size:g}{unit}{'+' if number == len(self.starts) - 1 else ''}"
