"""What the filters share that give each document a number, and keep it by that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from veritok._curation.filters import Drop, Filter, Finding, Judge, Keep, Load, Tally, TextDocument, Verdict

Score = Annotated[float, Field(strict=True)]
Scorer = Callable[[Sequence[TextDocument]], Iterable[float]]
"""Gives a batch's scores in order."""


class Scoring(Filter):
    """A filter that keeps documents by a score. Without bounds it drops nothing, and only saves the score."""

    min: Score | None = None
    """Drop a document with a lower score."""
    max: Score | None = None
    """Drop a document with a higher score."""
    save_as: str | None = Field(None, min_length=1, max_length=200)
    """The field of `metadata` that gets the score."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if (self.min, self.max, self.save_as) == (None, None, None):
            raise ValueError("give min, max or save_as")
        if self.min is not None and self.max is not None and self.max < self.min:
            raise ValueError("max is below min, so no document could be kept")
        return self

    @property
    def measure(self) -> str:
        """What the score is of. The ledger's detail is this, and then `min` or `max`."""
        return self.save_as or "score"

    @property
    def score_key(self) -> tuple[str, ...]:
        """All that decides a score besides the text, if scores are worth remembering from one build to the next."""
        return ()

    def unbounded(self, save_as: str) -> Self:
        """The filter as one that drops nothing, and only saves each score."""
        return self.model_copy(update={"min": None, "max": None, "save_as": save_as})

    def scorer(self, load: Load) -> Scorer:
        """What scores one job's documents."""
        raise NotImplementedError

    def start(self, load: Load) -> Judge:
        return self.judging(self.scorer(load))

    def judging(self, scorer: Scorer) -> Judge:
        return lambda documents: map(self.verdict, documents, scorer(documents))

    def adds(self) -> tuple[str, ...]:
        return (self.save_as,) if self.save_as else ()

    def findings(self, tally: Tally) -> Iterator[Finding]:
        if tally.dropped == tally.seen:
            bounds = " and ".join(
                f"{key} = {bound:g}" for key, bound in self if key in ("min", "max") and bound is not None
            )
            why = f"none has a value of {self.measure!r} within {bounds}"
            yield Finding("absence", f"the filter {self.use} dropped every document that it saw: {why}")

    def verdict(self, document: TextDocument, score: float) -> Verdict:
        if self.min is not None and score < self.min:
            return Drop(f"{self.measure} min")
        if self.max is not None and score > self.max:
            return Drop(f"{self.measure} max")
        return Keep(document.text, {self.save_as: score}) if self.save_as else document.text
