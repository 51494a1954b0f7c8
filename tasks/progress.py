"""How a build reports on itself while it runs."""

from veritok._util.text import plural
from veritok.storage.manifests import Counts, DatasetManifest

STAGES = ("download", "extract", "curate", "train", "tokenize", "publish")


class Progress:
    """Ignores all that it is told; bars, log lines and Prefect's artifacts override it. Any thread may call it."""

    def expect(self, stage: str, amount: int) -> None:
        """The stage has `amount` more bytes to get through. The first call starts it; 0 says the size is unknown."""

    def advance(self, stage: str, amount: int) -> None:
        """The stage got through `amount` more bytes."""

    def finish(self, stage: str, summary: str) -> None:
        """The stage is over."""


def describe_counts(counts: Counts) -> str:
    """The summary of the curate stage, with the commonest reason first."""
    dropped = sorted(counts.dropped.items(), key=lambda item: -item[1])
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in dropped)
    return f"{counts.documents:,} of {plural(counts.records, 'record')} kept" + (reasons and f"; dropped: {reasons}")


def describe_tokens(dataset: DatasetManifest) -> str:
    """The summary of the tokenize stage."""
    unknown = f", {dataset.unknown_rate:.2%} unknown" if dataset.unknown_count else ""
    return f"{plural(dataset.token_count, 'token')}, {dataset.bytes_per_token:.2f} bytes a token{unknown}"
