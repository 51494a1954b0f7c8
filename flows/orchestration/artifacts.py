"""What a run shows in Prefect's UI besides its tasks: a bar for each stage, and its result as a table."""

import logging
import re
import threading
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Self

from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact

from veritok._util.text import format_size
from veritok.flows.build import BuildResult
from veritok.tasks.progress import Progress

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_UPDATES = 5


@dataclass
class _StageBar:
    expected: int = 0
    done: int = 0
    summary: str | None = None

    def state(self, stage: str) -> tuple[float, str]:
        if self.summary is not None:
            return 100.0, f"{stage}: {self.summary}"
        if not self.expected:
            return 0.0, stage
        amounts = f"{format_size(self.done)} of {format_size(self.expected)}"
        return min(100 * self.done / self.expected, 99.0), f"{stage}: {amounts}"


class ProgressArtifacts(Progress):
    """Passes everything on to another `Progress` too. A thread of its own calls the API, so no work waits for it."""

    def __init__(self, other: Progress) -> None:
        self._other = other
        self._lock = threading.Lock()
        self._bars: dict[str, _StageBar] = {}
        self._shown: dict[str, tuple[Any, tuple[float, str]]] = {}
        self._over = threading.Event()
        self._thread = threading.Thread(target=copy_context().run, args=(self._show_until_over,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def expect(self, stage: str, amount: int) -> None:
        with self._lock:
            self._bars.setdefault(stage, _StageBar()).expected += amount
        self._other.expect(stage, amount)

    def advance(self, stage: str, amount: int) -> None:
        with self._lock:
            self._bars.setdefault(stage, _StageBar()).done += amount
        self._other.advance(stage, amount)

    def finish(self, stage: str, summary: str) -> None:
        with self._lock:
            self._bars.setdefault(stage, _StageBar()).summary = summary
        self._other.finish(stage, summary)

    def _show_until_over(self) -> None:
        is_over = False
        while not is_over:
            is_over = self._over.wait(_SECONDS_BETWEEN_UPDATES)
            with self._lock:
                states = {stage: bar.state(stage) for stage, bar in self._bars.items()}
            try:
                for stage, state in states.items():
                    self._show(stage, state)
            except Exception as error:
                log.debug(f"can't show the progress: {error}")

    def _show(self, stage: str, state: tuple[float, str]) -> None:
        artifact, shown = self._shown.get(stage, (None, None))
        if artifact is None:
            artifact = create_progress_artifact(state[0], description=state[1])
        elif state != shown:
            update_progress_artifact(artifact, *state)
        self._shown[stage] = artifact, state


def publish_summary(result: BuildResult) -> None:
    """Runs that move one ref share a key, so that Prefect shows their results as one history."""
    key = "veritok-" + re.sub(r"[^a-z0-9]+", "-", result.name.lower())
    create_markdown_artifact(_markdown(result), key=key, description=f"The chain and the counts of `{result.name}`")


def _markdown(result: BuildResult) -> str:
    """All names in it are checked ones, which hold no backtick or bar."""
    roots = result.roots
    chain = {
        "raw root": roots["raw"],
        "text root": roots["text"],
        "ledger root": roots["ledger"],
        "tokenizer": result.tokenizer,
        "tokens root": roots["tokens"],
        "chain root": roots["chain"],
        "corpus": result.corpus,
        "dataset": result.dataset,
    }
    counts = {
        "documents": result.documents,
        **{f"documents from `{name}`": count for name, count in result.sources.items()},
        **{f"documents in {split}": count for split, count in result.splits.items()},
        **{f"dropped: {reason}": count for reason, count in result.dropped.items()},
        "bytes of text": result.text_bytes,
        "tokens": result.tokens,
        "vocabulary size": result.vocab_size,
        **{f"steps {outcome}": count for outcome, count in result.steps.items()},
    }
    return "\n".join(
        [
            f"# `{result.name}`{' (partial)' if result.partial else ''}",
            "\n| Chain | Hash |\n|---|---|",
            *(f"| {name} | `{value}` |" for name, value in chain.items() if value),
            "\n| Count | Number |\n|---|--:|",
            *(f"| {name} | {value:,} |" for name, value in counts.items() if value is not None),
        ]
    )
