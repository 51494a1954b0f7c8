"""Whether a new checkpoint goes on from its parent: with the same tokenizer, and with sequences that are new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from operator import eq
from typing import Any

from veritok._checkpoints.receipt import ReceiptOrigin, origin_of
from veritok._checkpoints.replay import Rereading
from veritok._util.wording import plural
from veritok.errors import InputError
from veritok.storage.checkpoints import CheckpointManifest, ReceiptStretch, Reread, TrainingHistory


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


def with_rereads(rereading: Rereading, *, is_meant: bool) -> CheckpointManifest:
    """The new checkpoint's manifest, with a reread for each receipt that needs one. Refuses them unless `is_meant`."""
    training = rereading.training
    own = training.own_stretches
    origins = _origins(own)
    # The last record of an epoch that ended with the parent often comes along with those of the next.
    finished = {one for one in own if not one.tokens and training.is_unclear(one) and _went_on(one, origins[one])}
    own = [stretch for stretch in own if stretch not in finished] or own
    overlaps, rereads = _same_beginnings(rereading, own) | _overlaps(rereading, own), []
    for number, stretch in enumerate(own):
        origin, since = origins[stretch], stretch.start
        may_have_restarted = not _went_on(stretch, origin) if origin else is_meant
        if stretch.before and (training.is_unclear(stretch) or (stretch.goes_on and may_have_restarted)):
            overlaps[stretch] = stretch.before
            began = origin.position if origin and origin.position < stretch.receipt.position else 0
            since = max(stretch.receipt.start, began)
        if stretch in overlaps:
            rereads.append(Reread(receipt=number, since=since))
    if rereads and not is_meant:
        first = own[rereads[0].receipt]
        raise InputError(_refusal(first, overlaps[first], origins[first], len(rereads) - 1))
    receipts = tuple(stretch.receipt for stretch in own)
    return training.manifest.model_copy(
        update={"format": 3 if rereads else 2, "receipts": receipts, "rereads": tuple(rereads)}
    )


def note_sealed(digest: str, manifest: CheckpointManifest) -> None:
    """A `Receipt` that gave these records goes on from this checkpoint, however far back it began."""
    for origin in filter(None, map(origin_of, manifest.receipts)):
        origin.sealed.add(digest)


def _origins(stretches: Sequence[ReceiptStretch]) -> dict[ReceiptStretch, ReceiptOrigin | None]:
    """Ranks that stopped together began together, so this process's speaks for those of the others."""
    own = {one: origin_of(one.receipt) for one in stretches}
    shared = {(one.receipt.division_key(), one.receipt.position): origin for one, origin in own.items() if origin}
    return {
        one: origin or shared.get((one.receipt.division_key(), one.receipt.position)) for one, origin in own.items()
    }


def _went_on(stretch: ReceiptStretch, origin: ReceiptOrigin | None) -> bool:
    """Whether this process knows that the reading took up where the same receipt was last sealed, or after that."""
    if not (origin and stretch.before and stretch.goes_on):
        return False
    return origin.position >= stretch.start or stretch.before.checkpoint in origin.sealed


def _overlaps(rereading: Rereading, own: Sequence[ReceiptStretch]) -> dict[ReceiptStretch, ReceiptStretch]:
    """For each new stretch that shares a sequence with an earlier one, such a one.

    What an epoch held before its last reread is left out, as that reread has already said that it comes again.
    """
    epochs: dict[tuple[Any, ...], list[ReceiptStretch]] = defaultdict(list)
    for stretch in rereading.training.stretches:
        epochs[stretch.receipt.epoch_key(), stretch.restarts].append(stretch)
    touched = (epochs[key] for key in dict.fromkeys((one.receipt.epoch_key(), one.restarts) for one in own))
    return {later: earlier for epoch in touched if len(epoch) > 1 for earlier, later in _pairs(rereading, epoch)}


def _same_beginnings(rereading: Rereading, own: Sequence[ReceiptStretch]) -> dict[ReceiptStretch, ReceiptStretch]:
    """Each new reading that begins with the very tokens that an ancestor's of its seed and epoch began with.

    Another length or a rebuilt dataset numbers the sequences anew, so only the tokens can tell.
    """
    firsts: dict[tuple[Any, ...], ReceiptStretch] = {}
    for stretch in rereading.training.stretches:
        if stretch.tokens and not stretch.start and not stretch.receipt.share:
            firsts.setdefault(stretch.receipt.epoch_key(), stretch)

    @cache
    def first_ids(stretch: ReceiptStretch) -> Any:
        return rereading.epoch(stretch.receipt).read(0, 1, None).tolist()

    return {
        later: earlier
        for later in own
        if firsts.get(later.receipt.epoch_key()) is later
        for earlier in firsts.values()
        if earlier.checkpoint != later.checkpoint
        and (later.receipt.seed, later.receipt.epoch) == (earlier.receipt.seed, earlier.receipt.epoch)
        and all(map(eq, first_ids(earlier), first_ids(later)))
    }


def _pairs(rereading: Rereading, epoch: Sequence[ReceiptStretch]) -> Iterator[tuple[ReceiptStretch, ReceiptStretch]]:
    """Every two stretches of an epoch that share a sequence, however it was divided, the earlier one first."""
    runs = sorted((run.start, run.stop, n) for n, stretch in enumerate(epoch) for run in rereading.numbers(stretch))
    unfinished: list[tuple[int, int]] = []
    for start, stop, number in runs:
        unfinished = [(end, other) for end, other in unfinished if end > start]
        yield from ((epoch[min(number, other)], epoch[max(number, other)]) for _, other in unfinished)
        unfinished.append((stop, number))


def _refusal(later: ReceiptStretch, earlier: ReceiptStretch, origin: ReceiptOrigin | None, others: int) -> str:
    message = (
        f"some sequences were read twice: {_described(later)}, overlaps {_described(earlier)}"
        + (f" (and so for {plural(others, 'other receipt')})" if others else "")
        + ". Resume the loader with `dataset.resume(record)`, or give `sequences` the next epoch or another seed. "
        "If the second reading is meant, seal with reread=True or --reread, which counts it"
    )
    if later.checkpoint == earlier.checkpoint or not later.tokens:
        return f"{message}. If nothing was read twice, give only the last record of each receipt that has grown"
    if later.before is earlier and origin and earlier.receipt.position in origin.recorded:
        return f"{message}. If this very run made the parent, and another process sealed it, seal this one there too"
    return message


def _described(stretch: ReceiptStretch) -> str:
    receipt = stretch.receipt
    return f"{stretch}, with positions {receipt.start:,} to {receipt.position - 1:,}"
