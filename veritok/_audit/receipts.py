"""Auditing a checkpoint: every receipt of it and of its parents is derived again from its dataset."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Literal

from veritok._audit.report import Audit, AuditError, Mismatch, NotVerifiedError
from veritok._checkpoints.inspection import CheckpointInspection
from veritok._checkpoints.replay import Rereading
from veritok._util.wording import first_few, plural
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.checkpoints import CheckpointManifest, ReceiptStretch, TrainingHistory
from veritok.storage.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10
_CLAIM = "that the weights came from these sequences, and from no others: only training again with `replay` shows that"
_GOING_ON = "that a receipt which has grown since a parent went on from there, and was not read again from its start"


def audit_checkpoint(
    store: Store,
    digest: str,
    manifest: CheckpointManifest,
    mode: Literal["sample", "all", "receipts"],
    of_dataset: Callable[[str], Audit] | None,
) -> Audit:
    """Without `of_dataset`, the datasets are taken as they are."""
    report = Audit(digest, manifest.kind, mode, roots={}, caveats=[_CLAIM])
    try:
        datasets, gaps = _audit_receipts(store, digest, manifest, report)
    except UnsupportedError as error:
        report.verdict, report.obstacle = "not verified", str(error)
        raise NotVerifiedError(report) from None
    except IntegrityError as error:
        report.verdict, report.mismatch = "failed", Mismatch(step="receipts", message=str(error))
        raise AuditError(report) from None
    for dataset in datasets:
        if not of_dataset:
            report.unchecked.append(f"that {dataset} came from its sources: add --sample N or --all")
            continue
        try:
            report.datasets.append(of_dataset(dataset))
        except (AuditError, NotVerifiedError) as error:
            report.datasets.append(error.report)
    # A dataset that can't be judged must not hide one that fails.
    for verdict, kind in ("failed", AuditError), ("not verified", NotVerifiedError):
        if worst := next((one for one in report.datasets if one.verdict == verdict), None):
            report.verdict, report.mismatch, report.obstacle = worst.verdict, worst.mismatch, worst.obstacle
            raise kind(report)
    if gaps:
        report.verdict = "not verified"
        report.obstacle = f"the receipts don't say all that was read: {first_few(gaps, '; ')}"
        raise NotVerifiedError(report)
    return report


def _audit_receipts(
    store: Store, digest: str, manifest: CheckpointManifest, report: Audit
) -> tuple[list[str], list[str]]:
    """Returns the datasets that were read, and the gaps in the receipts."""
    inspection = CheckpointInspection(store)
    inspection.lineage(digest, manifest)
    if inspection.problems:
        raise IntegrityError(str(inspection.problems[0]))
    training, last_line = TrainingHistory(store, digest), time.monotonic()
    with closing(Rereading(store, training, cache_bytes=0)) as rereading:
        for number, stretch in enumerate(_in_reading_order(training.stretches)):
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info("audit     %d of %d receipts so far", number, len(training.stretches))
            deque(rereading.sequences(stretch), maxlen=0)
        report.unchecked += training.gaps(rereading.end_of)
        gaps = rereading.gaps()
    if training.stretches:
        report.checked.append(
            f"{plural(len(training.stretches), 'receipt')} in {plural(len(training.checkpoints), 'checkpoint')}: "
            f"{plural(sum(training.datasets.values()), 'token')}, each derived again from its dataset"
        )
    if rereads := sum(stretch.is_reread for stretch in training.stretches):
        report.checked.append(f"{plural(rereads, 'receipt')} sealed as a reread, whose sequences are counted again")
    if any(stretch.goes_on and stretch.tokens for stretch in training.stretches):
        report.caveats.append(_GOING_ON)
    return list(training.datasets), gaps


def _in_reading_order(stretches: list[ReceiptStretch]) -> list[ReceiptStretch]:
    """Each share is followed through all its checkpoints, so that no window is decoded for each of them."""
    runs = {key: n for n, key in enumerate(dict.fromkeys(one.receipt.division_key() for one in stretches))}
    return sorted(stretches, key=lambda one: (runs[one.receipt.division_key()], one.receipt.share))
