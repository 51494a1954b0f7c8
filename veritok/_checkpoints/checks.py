"""What `verify` and `audit` check of checkpoints: that the receipts name their datasets truly, and follow from them."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from veritok._checkpoints.history import Segment
from veritok._checkpoints.replay import Replayer
from veritok._util.text import plural
from veritok.errors import IntegrityError
from veritok.storage.artifacts import Artifact, manifests_of
from veritok.storage.manifests import CheckpointManifest, DatasetManifest, Link

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10
_GOING_ON = "that a resumed run went on from where its parent stopped, and did not read the same data again first"


@dataclass(frozen=True)
class DerivedReceipts:
    """What an audit can say once every receipt has given its hash."""

    checked: list[str]
    unchecked: list[str]
    caveats: list[str]
    datasets: list[str]
    gaps: list[str]
    """What the receipts leave open, so that the checkpoint can't pass."""


def false_claims(checkpoint: CheckpointManifest, datasets: Mapping[str, DatasetManifest]) -> Iterator[str]:
    """What its receipts say untruly of those datasets whose manifests could be read."""
    for receipt in checkpoint.receipts:
        dataset = datasets.get(receipt.dataset)
        if dataset and (receipt.tokenizer, receipt.chain) != (dataset.tokenizer, dataset.chain):
            yield f"the receipt of {receipt.who} names a tokenizer or chain root that isn't its dataset's"


def derive_receipts(checkpoint: Artifact) -> DerivedReceipts:
    """Hash the sequences of its receipts and its parents' again. Raises `IntegrityError` at the first fault."""
    _check_manifests(checkpoint)
    with closing(Replayer(checkpoint, cache_bytes=0)) as replayer:
        training, last_line = replayer.training, time.monotonic()
        segments = training.segments
        for number, segment in enumerate(_in_reading_order(segments)):
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info("audit     %d of %d receipts so far", number, len(segments))
            deque(replayer.sequences(segment), maxlen=0)
        found = DerivedReceipts([], training.gaps(replayer.end_of), [], list(training.datasets), replayer.gaps())
    if segments:
        found.checked.append(
            f"{plural(len(segments), 'receipt')} in {plural(len(training.checkpoints), 'checkpoint')}: "
            f"{plural(sum(training.datasets.values()), 'token')}, each derived again from its dataset"
        )
    if rereads := sum(segment.is_reread for segment in segments):
        found.checked.append(f"{plural(rereads, 'receipt')} sealed as a reread, whose sequences are counted again")
    if any(segment.goes_on and segment.tokens for segment in segments):
        found.caveats.append(_GOING_ON)
    return found


def _check_manifests(checkpoint: Artifact) -> None:
    broken: dict[Link, IntegrityError] = {}
    lineage = checkpoint.lineage([CheckpointManifest, DatasetManifest], broken)
    for link, error in broken.items():
        raise IntegrityError(f"{link.label}: {error}")
    datasets = manifests_of(lineage, DatasetManifest)
    for digest, manifest in manifests_of(lineage, CheckpointManifest).items():
        if manifest.digest() != digest:
            raise IntegrityError(f"checkpoint manifest ({digest}): it is not in canonical form")
        for claim in false_claims(manifest, datasets):
            raise IntegrityError(f"checkpoint manifest ({digest}): {claim}")


def _in_reading_order(segments: list[Segment]) -> list[Segment]:
    """Each share is followed through all its checkpoints, so that no window is decoded for each of them."""
    runs = {key: n for n, key in enumerate(dict.fromkeys(one.receipt.division_key() for one in segments))}
    return sorted(segments, key=lambda one: (runs[one.receipt.division_key()], one.receipt.share))
