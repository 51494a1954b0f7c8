"""The verdict on a checkpoint, from those on its receipts and on each dataset that it read."""

from collections.abc import Callable
from typing import Literal

from veritok._audit.report import Audit, AuditError, Mismatch, NotVerifiedError
from veritok._checkpoints.checks import derive_receipts
from veritok._util.text import first_few
from veritok.errors import IntegrityError, UnsupportedError
from veritok.storage.artifacts import Artifact
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.store import Store

_CLAIM = "that the weights came from these sequences, and from no others: only training again with `replay` shows that"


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
        found = derive_receipts(Artifact(store, digest, manifest))
    except UnsupportedError as error:
        report.verdict, report.obstacle = "not verified", str(error)
        raise NotVerifiedError(report) from None
    except IntegrityError as error:
        report.verdict, report.mismatch = "failed", Mismatch(step="receipts", message=str(error))
        raise AuditError(report) from None
    report.checked, report.unchecked = found.checked, found.unchecked
    report.caveats += found.caveats
    for dataset in found.datasets:
        if not of_dataset:
            report.unchecked.append(f"that {dataset} came from its sources: add --sample N or --all")
            continue
        try:
            report.datasets.append(of_dataset(dataset))
        except (AuditError, NotVerifiedError) as error:
            report.datasets.append(error.report)
    report.rest_on(report.datasets)
    if found.gaps:
        report.verdict = "not verified"
        report.obstacle = f"the receipts don't say all that was read: {first_few(found.gaps, '; ')}"
        raise NotVerifiedError(report)
    return report
