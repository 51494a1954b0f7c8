"""Finding the first difference between published rows and re-derived ones, and putting it into words."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from veritok._audit.layout import UnitRows
from veritok._audit.report import Mismatch

_CONTEXT_CHARS = 60
_CONTEXT_IDS = 6
_LISTS = {"input_ids": "token ids differ", "assistant_masks": "mask differs"}

Row = dict[str, Any]


def compare_rows(unit: int, published: UnitRows, derived: UnitRows) -> Mismatch | None:
    """The first difference in a unit's documents, or else in its rows of the ledger."""
    for part in "train", "validation", "ledger":
        for theirs, ours in _differing(getattr(published, part), getattr(derived, part)):
            if theirs and ours and theirs["id"] == ours["id"]:
                return _changed(unit, theirs, ours)
            return _misplaced(unit, [row["id"] for row in (theirs, ours) if row], published, derived)
    return None


def compare_tokens(unit: int, published: pa.Table, derived: pa.Table) -> Mismatch | None:
    """The first document whose token row differs."""
    for theirs, ours in _differing(published, derived):
        document = (ours or theirs or {})["id"]
        column = next((name for name in _LISTS if theirs and ours and theirs.get(name) != ours.get(name)), None)
        if not (theirs and ours and column):
            return Mismatch(step="tokenize", unit=unit, document=document, message="its token row is not its own")
        position, *shown = excerpts(theirs.get(column) or [], ours.get(column) or [], _CONTEXT_IDS)
        message = f"its {_LISTS[column]} from position {position}"
        return Mismatch(
            step="tokenize", unit=unit, document=document, message=message, published=shown[0], derived=shown[1]
        )
    return None


def excerpts(theirs: Sequence[Any], ours: Sequence[Any], context: int = _CONTEXT_CHARS) -> tuple[int, str, str]:
    """Where two sequences first differ, and each of them around that place."""
    position = next(
        (n for n, (a, b) in enumerate(zip(theirs, ours, strict=False)) if a != b), min(len(theirs), len(ours))
    )
    start, stop = max(position - context, 0), position + context

    def show(values: Sequence[Any]) -> str:
        return f"{'…' * (start > 0)}{values[start:stop]!r}{'…' * (stop < len(values))}"

    return position, show(theirs), show(ours)


def _differing(published: pa.Table, derived: pa.Table) -> Iterator[tuple[Row | None, Row | None]]:
    if not published.equals(derived):
        yield from ((a, b) for a, b in zip_longest(_rows(published), _rows(derived)) if a != b)


def _rows(table: pa.Table) -> Iterator[Row]:
    return (row for batch in table.to_batches(64) for row in batch.to_pylist())


def _changed(unit: int, theirs: Row, ours: Row) -> Mismatch:
    column = next(name for name in ours if theirs[name] != ours[name])
    message, shown = f"its {column} differs", [repr(theirs[column])[:200], repr(ours[column])[:200]]
    if column in ("text", "conversation") and None not in (theirs[column], ours[column]):
        position, *shown = excerpts(theirs[column], ours[column])
        message += f" from character {position}"
    step = "curate" if column in ("reason", "detail") else "extract"
    return Mismatch(step=step, unit=unit, document=ours["id"], message=message, published=shown[0], derived=shown[1])


def _misplaced(unit: int, ids: list[str], published: UnitRows, derived: UnitRows) -> Mismatch:
    """Two different records stand at one position. The one at fault is the one whose fate differs."""
    for id_ in ids:
        theirs, ours = _fates(published, id_), _fates(derived, id_)
        if theirs != ours:
            step, message = "curate", "it is not where the recipe puts it"
            if len(theirs) > len(ours):
                step, message = "extract", "it is published, but the unit's raw bytes don't hold it"
            elif len(theirs) < len(ours):
                step, message = "extract", "it is in the unit's raw bytes, but neither kept nor in the ledger"
            shown = [" and ".join(fates) or "absent" for fates in (theirs, ours)]
            return Mismatch(step=step, unit=unit, document=id_, message=message, published=shown[0], derived=shown[1])
    message = "the rows are not in source order"
    return Mismatch(step="curate", unit=unit, document=ids[0], message=message, published=ids[0], derived=ids[-1])


def _fates(rows: UnitRows, id_: str) -> list[str]:
    kept = [
        f"in {split}"
        for split in ("train", "validation")
        for one in getattr(rows, split)["id"].to_pylist()
        if one == id_
    ]
    return kept + [f"dropped as {row['reason']}" for row in _rows(rows.ledger) if row["id"] == id_]
