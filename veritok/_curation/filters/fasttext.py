"""Keeping documents by what a fastText classifier makes of them."""

import difflib
import re
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field, field_validator

from veritok._curation.fasttext.features import LABEL_PREFIX, Features
from veritok._curation.fasttext.losses import Label
from veritok._curation.fasttext.reading import read_model
from veritok._curation.filters import FilterFile, Load, StoredFile, TextDocument
from veritok._curation.filters.scoring import Scorer, Scoring
from veritok.errors import InputError

_LISTED_LABELS = 30
_LANGUAGE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")
"""GlotLID's labels. One of two letters, such as `cs` or `hr`, could as well name a topic."""


class FastText(Scoring):
    """Keeps documents by the probability that a fastText classifier gives one of its labels."""

    batch_size: ClassVar[int] = 256

    model: FilterFile
    """A `.bin` or `.ftz` file, which is stored and hashed as an input."""
    label: str = Field(min_length=1, max_length=200)
    """The label whose probability is the score, with or without `__label__`."""

    @field_validator("min", "max")
    @classmethod
    def _is_probability(cls, bound: float | None) -> float | None:
        if bound is not None and not 0 <= bound <= 1:
            raise ValueError("expected a probability, from 0 to 1")
        return bound

    @property
    def measure(self) -> str:
        return self.save_as or self.label.removeprefix(LABEL_PREFIX)

    @property
    def kept_languages(self) -> tuple[str, ...]:
        label = self.label.removeprefix(LABEL_PREFIX)
        return (label,) if self.min and _LANGUAGE.fullmatch(label) else ()

    @property
    def score_key(self) -> tuple[str, ...]:
        return self.use, self.model, self.label

    def scorer(self, load: Load) -> Scorer:
        model = load(_Model, self.model)
        label = model.label(self.label)

        def score(documents: Sequence[TextDocument]) -> list[float]:
            vectors, have_rows = model.features.means([document.text for document in documents])
            return [each if has else 0.0 for each, has in zip(label.probabilities(vectors), have_rows, strict=True)]

        return score


class _Model:
    def __init__(self, file: StoredFile) -> None:
        self._name, self._file = file.name, read_model(file.map())
        self._labels: dict[str, Label] = {}
        self.features = Features(self._file)

    def label(self, name: str) -> Label:
        if name not in self._labels:
            self._labels[name] = Label(self._file, self._number_of(name))
        return self._labels[name]

    def _number_of(self, name: str) -> int:
        labels = self._file.vocabulary.labels
        for spelling in name, LABEL_PREFIX + name:
            if spelling in labels:
                return labels.index(spelling)
        short, name = [label.removeprefix(LABEL_PREFIX)[:80] for label in labels], name.removeprefix(LABEL_PREFIX)
        alike = [label for label in short if label.lower().startswith(name.lower())]
        nearest = alike or difflib.get_close_matches(name, short[:10_000], n=3)
        listed = list(dict.fromkeys([*nearest, *short]))[:_LISTED_LABELS]
        more = f" and {len(short) - len(listed):,} more" if len(short) > _LISTED_LABELS else ""
        raise InputError(f"{self._name} has no label {name!r}; it has {', '.join(map(repr, listed))}{more}")
