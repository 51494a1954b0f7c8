"""Whether a new checkpoint goes on from its parent: with the same tokenizer, and with sequences that are new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from operator import eq
from typing import Any

import numpy as np

from veritok._checkpoints.history import Segment, TrainingHistory
from veritok._checkpoints.receipt import ReceiptOrigin, origin_of
from veritok._checkpoints.replay import Replayer
from veritok._util.text import plural
from veritok.errors import InputError
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.manifests.receipts import Reread, checkpoint_format


def check_tokenizer(training: TrainingHistory) -> None:
    """Refuse a tokenizer that the nearest ancestor with receipts didn't read with, or a second one in a first run."""
    *ancestors, own = (manifest.receipts for manifest in training.checkpoints.values())
    known = [receipt.tokenizer for receipt in next(filter(None, reversed(ancestors)), own[:1])]
    if other := next((receipt for receipt in own if receipt.tokenizer not in known), None):
        raise InputError(
            f"the dataset {other.dataset} has the tokenizer {other.tokenizer}, and the model was trained with "
            f"{known[-1]} before, so the same ids stand for other text. Build the dataset with that tokenizer, as "
            "`tokenizer.from`. If the change is meant, seal with new_tokenizer=True or --new-tokenizer"
        )


def with_rereads(replayer: Replayer, *, is_meant: bool) -> CheckpointManifest:
    """The new checkpoint's manifest, with a reread for each receipt that needs one. Refuses them unless `is_meant`."""
    training = replayer.training
    own = training.own_segments
    origins = _origins(own)
    # The last record of an epoch that ended with the parent often comes along with those of the next.
    finished = {one for one in own if not one.tokens and training.is_unclear(one) and _went_on(one, origins[one])}
    own = [segment for segment in own if segment not in finished] or own
    overlaps, rereads = _same_beginnings(replayer, own) | _overlaps(replayer, own), []
    for number, segment in enumerate(own):
        origin, since = origins[segment], segment.start
        may_have_restarted = not _went_on(segment, origin) if origin else is_meant
        if segment.before and (training.is_unclear(segment) or (segment.goes_on and may_have_restarted)):
            overlaps[segment] = segment.before
            began = origin.position if origin and origin.position < segment.receipt.position else 0
            since = max(segment.receipt.start, began)
        if segment in overlaps:
            rereads.append(Reread(receipt=number, since=since))
    if rereads and not is_meant:
        first = own[rereads[0].receipt]
        raise InputError(_refusal(first, overlaps[first], origins[first], len(rereads) - 1))
    receipts = tuple(segment.receipt for segment in own)
    return training.manifest.model_copy(
        update={"format": checkpoint_format(receipts, rereads), "receipts": receipts, "rereads": tuple(rereads)}
    )


def note_sealed(digest: str, manifest: CheckpointManifest) -> None:
    """A `Receipt` that gave these records goes on from this checkpoint, however far back it began."""
    for origin in filter(None, map(origin_of, manifest.receipts)):
        origin.sealed.add(digest)


def _origins(segments: Sequence[Segment]) -> dict[Segment, ReceiptOrigin | None]:
    """Ranks that stopped together began together, so this process's speaks for those of the others."""
    own = {one: origin_of(one.receipt) for one in segments}
    shared = {(one.receipt.division_key(), one.receipt.position): origin for one, origin in own.items() if origin}
    return {
        one: origin or shared.get((one.receipt.division_key(), one.receipt.position)) for one, origin in own.items()
    }


def _went_on(segment: Segment, origin: ReceiptOrigin | None) -> bool:
    """Whether this process knows that the reading took up where the same receipt was last sealed, or after that."""
    if not (origin and segment.before and segment.goes_on):
        return False
    return origin.position >= segment.start or segment.before.checkpoint in origin.sealed


def _overlaps(replayer: Replayer, own: Sequence[Segment]) -> dict[Segment, Segment]:
    """For each new segment that shares a sequence with an earlier one, such a one.

    What an epoch held before its last reread is left out, as that reread has already said that it comes again.
    """
    epochs: dict[tuple[Any, ...], list[Segment]] = defaultdict(list)
    for segment in replayer.training.segments:
        epochs[segment.receipt.epoch_key(), segment.restarts].append(segment)
    touched = (epochs[key] for key in dict.fromkeys((one.receipt.epoch_key(), one.restarts) for one in own))
    return {later: earlier for epoch in touched if len(epoch) > 1 for earlier, later in _pairs(replayer, epoch)}


def _same_beginnings(replayer: Replayer, own: Sequence[Segment]) -> dict[Segment, Segment]:
    """Each new reading that begins with the very tokens that an ancestor's of its seed and epoch began with.

    Another length or a rebuilt dataset numbers the sequences anew, so only the tokens can tell.
    """
    firsts: dict[tuple[Any, ...], Segment] = {}
    for segment in replayer.training.segments:
        if segment.tokens and not segment.start and not segment.receipt.share:
            firsts.setdefault(segment.receipt.epoch_key(), segment)

    @cache
    def first_ids(segment: Segment) -> Any:
        item = replayer.epoch(segment.receipt).item(0, 1)
        return np.asarray(item["input_ids"] if isinstance(item, dict) else item).tolist()

    return {
        later: earlier
        for later in own
        if firsts.get(later.receipt.epoch_key()) is later
        for earlier in firsts.values()
        if earlier.checkpoint != later.checkpoint
        and (later.receipt.seed, later.receipt.epoch) == (earlier.receipt.seed, earlier.receipt.epoch)
        and all(map(eq, first_ids(earlier), first_ids(later)))
    }


def _pairs(replayer: Replayer, epoch: Sequence[Segment]) -> Iterator[tuple[Segment, Segment]]:
    """Every two segments of an epoch that share a sequence, however it was divided, the earlier one first."""
    runs = sorted((run.start, run.stop, n) for n, segment in enumerate(epoch) for run in replayer.numbers(segment))
    unfinished: list[tuple[int, int]] = []
    for start, stop, number in runs:
        unfinished = [(end, other) for end, other in unfinished if end > start]
        yield from ((epoch[min(number, other)], epoch[max(number, other)]) for _, other in unfinished)
        unfinished.append((stop, number))


def _refusal(later: Segment, earlier: Segment, origin: ReceiptOrigin | None, others: int) -> str:
    message = (
        f"some sequences were read twice: {_described(later)}, overlaps {_described(earlier)}"
        + (f" (and so for {plural(others, 'other receipt')})" if others else "")
        + ". Give `sequences` the next epoch or another seed, or resume a loader of your own with "
        "`dataset.resume(record)`. "
        "If the second reading is meant, seal with reread=True or --reread, which counts it"
    )
    if later.checkpoint == earlier.checkpoint or not later.tokens:
        return f"{message}. If nothing was read twice, give only the last record of each receipt that has grown"
    if later.before is earlier and origin and earlier.receipt.position in origin.recorded:
        return f"{message}. If this very run made the parent, and another process sealed it, seal this one there too"
    return message


def _described(segment: Segment) -> str:
    receipt = segment.receipt
    return f"{segment}, with positions {receipt.start:,} to {receipt.position - 1:,}"
