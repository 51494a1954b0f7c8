"""Keeping documents by scores that were worked out elsewhere, as by a model that needs a GPU."""

import warnings
from functools import partial

import numpy as np
from pydantic import Field

from veritok._curation.filters import MAX_FILES, FilterFiles, Load, ScoreTable, TextDocument, Verdict
from veritok._curation.filters.scoring import Scorer, Scoring
from veritok._util import ids
from veritok._util.text import plural
from veritok.errors import InputError

_EXACT_IN_32_BITS = 2**24

warnings.filterwarnings("ignore", 'Field name "files" in "Scores" shadows')  # the property, which gives the same


class Scores(Scoring):
    """Keeps documents by their scores in a table. A document that the table lacks stops the build."""

    files: FilterFiles = Field(min_length=1, max_length=MAX_FILES)
    """Tables with the columns `id` and `score`, or globs or folders of them. They are stored and hashed as inputs."""

    def scorer(self, load: Load) -> Scorer:
        return partial(map, partial(_score, load.scores(*self.files)))

    def verdict(self, document: TextDocument, score: float) -> Verdict:
        """A table of 32-bit floats spells 0.7 as 0.699999988…, which is on a bound of 0.7 and not below it."""
        bounds = (bound for bound in (self.min, self.max) if bound is not None and abs(bound) < _EXACT_IN_32_BITS)
        return super().verdict(document, next((bound for bound in bounds if float(np.float32(bound)) == score), score))

    def caveat(self) -> str:
        return (
            f"its scores come from the builder, in {plural(len(self.files), 'table')}: nothing here shows how they "
            "were worked out, and they can choose any documents"
        )


def _score(table: ScoreTable, document: TextDocument) -> float:
    """An id gets its tag, or is hidden by `pii`, only after the filters. A table has it as it was published."""
    for id_ in ids.published_forms(document.id, document.content):
        if (score := table.get(id_)) is not None:
            return score
    raise InputError(f"it has no score: {_why_not(table, document.id)}")


def _why_not(table: ScoreTable, id_: str) -> str:
    source, _, own = id_.partition(":")
    first = table.first_from("")
    if table.get(own) is not None or ":" not in first:  # bare ids could be those of two sources
        return f"the table has ids such as {first[:200]!r}, which lack the source's name: put '{source}:' before each"
    if not table.first_from(f"{source}:").startswith(f"{source}:"):
        return f"no id in the table starts with '{source}:'; it has such as {first[:200]!r}"
    if ids.split(tagged := table.first_from(f"{id_}~"))[0] == id_:
        return f"the table has {tagged!r}, which is of another text with that id: score the text as it is here"
    return (
        "add it to the table, or check that files names every part. If the table is of a corpus, which lacks what its "
        'build dropped, read that corpus with corpus = "…" instead of its raw files'
    )
