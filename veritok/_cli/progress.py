"""Progress on stderr: bars on a terminal, plain lines anywhere else."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from veritok._cli.terminal import tell
from veritok._util.text import format_size
from veritok.tasks.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Bars on a terminal, and plain lines anywhere else."""
    if not sys.stderr.isatty():
        with _ProgressLines().ticking() as lines:
            yield lines
        return
    import rich.console
    import rich.progress as bars

    class IfSized(bars.ProgressColumn):
        """Blank for a stage such as training, which can't tell how far it has come."""

        def __init__(self, column: bars.ProgressColumn) -> None:
            super().__init__()
            self._column = column

        def render(self, task: bars.Task) -> rich.console.RenderableType:
            return self._column(task) if task.total or task.completed else ""

    columns = (
        bars.TextColumn("{task.description:<9}"),
        bars.BarColumn(),
        IfSized(bars.DownloadColumn()),
        IfSized(bars.TransferSpeedColumn()),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(
        *columns, console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as live:
        yield _Bars(live)


class _ProgressLines(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._expected: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._started: dict[str, float] = {}
        self._finished: set[str] = set()
        self._last_line = time.monotonic()

    @contextmanager
    def ticking(self) -> Iterator[Self]:
        """Print a line about the stages under way whenever there has been none for a while."""
        over = threading.Event()

        def tick() -> None:
            while not over.wait(1):
                with self._lock:
                    if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
                        for stage in [stage for stage in self._started if stage not in self._finished]:
                            self._print(stage, self._state(stage))

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield self
        finally:
            over.set()

    def expect(self, stage: str, amount: int) -> None:
        with self._lock:
            self._started.setdefault(stage, time.monotonic())
            self._expected[stage] += amount

    def advance(self, stage: str, amount: int) -> None:
        with self._lock:
            self._done[stage] += amount

    def finish(self, stage: str, summary: str) -> None:
        with self._lock:
            self._finished.add(stage)
            self._print(stage, summary)

    def _state(self, stage: str) -> str:
        seconds, done, expected = time.monotonic() - self._started[stage], self._done[stage], self._expected[stage]
        if not done:
            return f"at work for {seconds:.0f} s"
        rate = done / max(seconds, 1e-3)
        left = f" of {format_size(expected)}, {(expected - done) / rate:.0f} s left" if expected > done else ""
        return f"{format_size(done)}{left}, {format_size(rate)}/s"

    def _print(self, stage: str, text: str) -> None:
        self._last_line = time.monotonic()
        tell(f"{stage:<9} {text}")


class _Bars(_ProgressLines):
    """A bar for each stage under way, which gives way to the stage's summary line."""

    def __init__(self, live: "rich.progress.Progress") -> None:
        super().__init__()
        self._live = live
        self._bars: dict[str, rich.progress.TaskID] = {}

    def expect(self, stage: str, amount: int) -> None:
        super().expect(stage, amount)
        with self._lock:
            if stage not in self._bars:
                self._bars[stage] = self._live.add_task(stage, total=None)
            self._live.update(self._bars[stage], total=self._expected[stage] or None)

    def advance(self, stage: str, amount: int) -> None:
        self._live.advance(self._bars[stage], amount)

    def finish(self, stage: str, summary: str) -> None:
        if stage in self._bars:
            self._live.update(self._bars[stage], visible=False, refresh=True)
        super().finish(stage, summary)
