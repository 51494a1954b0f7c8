"""Keeping documents by what a fastText classifier makes of them."""

import difflib
import re
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from veritok._curation.fasttext.features import LABEL_PREFIX, Features
from veritok._curation.fasttext.losses import Label
from veritok._curation.fasttext.reading import read_model
from veritok._curation.filters import FilterFile, Load, StoredFile, TextDocument
from veritok._curation.filters.scoring import Scorer, Scoring
from veritok.errors import InputError

_LISTED_LABELS = 30
_LANGUAGE = re.compile(
    "[a-z]{3}_[A-Z][a-z]{3}|af|ar|az|ba|bg|bn|bo|br|bs|ca|ce|cs|cy|da|de|dv|el|en|eo|es|et|eu|fa|fi|fr|fy|ga|gd|gl|gn"
    "|gu|gv|he|hr|ht|hu|hy|id|is|ja|jv|ka|kk|km|kn|ko|ku|kw|ky|la|lb|li|lt|lv|mg|mk|mn|mr|ms|my|ne|nl|nn|oc|pa|pl|ps|pt"
    "|qu|rm|ro|ru|sa|sd|si|sk|sl|so|sq|sr|su|sv|sw|ta|te|tg|th|tk|tl|tr|tt|ug|uk|ur|uz|vi|vo|wa|yi|yo|zh"
)
"""GlotLID's labels, and lid.176's of two letters. Left out are those that could as well name a grade or a topic, such
as `hi`, `lo`, `no`, `it` and `ml`."""


class FastText(Scoring):
    """Keeps documents by the probability that a fastText classifier gives one of its labels."""

    batch_size: ClassVar[int] = 256

    model: FilterFile
    """A `.bin` or `.ftz` file, which is stored and hashed as an input."""
    label: str = Field(min_length=1, max_length=200)
    """The label whose probability is the score, with or without `__label__`."""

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
