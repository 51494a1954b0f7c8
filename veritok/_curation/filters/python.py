"""A step of the user's own: a function in a Python file, which the store holds as one of the corpus's inputs.

It runs in a process of its own, so that it can't end the build, write into its output, or hold it up for ever.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from veritok._curation.filters import Drop, Filter, InputFile, Judge, Load, StoredFile, TextDocument
from veritok.errors import InputError

SECONDS_VARIABLE = "VERITOK_FILTER_SECONDS"

_DEFAULT_SECONDS = 60
_LOADING_FACTOR = 10  # the file may download a model
_CLOCK_SLACK = 0.9  # the child starts on a document a moment before its last answer is read
_CHILD = Path(__file__).with_name("python_child.py")


class FilterDiedError(InputError):
    """A user's function crashed, exited or ran out of time. On another machine it might not."""


class PythonFilter(Filter):
    """Runs a function of your own on each document."""

    batch_size: ClassVar[int] = 256

    file: InputFile
    """A `.py` file, which is stored and hashed as an input."""
    function: str = "clean"
    """It takes a document, and returns the text to keep or `None`."""

    @property
    def code(self) -> str:
        return self.file

    def start(self, load: Load) -> Judge:
        child, seconds = load(_Child, self.file), _time_limit()
        list(child.ask("check", self.function, [None], seconds))

        def judge(documents: Sequence[TextDocument]) -> Iterator[str | Drop]:
            for text in child.ask("call", self.function, documents, seconds):
                yield Drop(self.function) if text is None else text

        return judge


class _Child:
    """The process that has run one file. It is started again if it has died, and ends when its pipe is closed."""

    def __init__(self, file: StoredFile) -> None:
        self._code = file.read()
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, request: str, function: str, items: Sequence[object], seconds: float) -> Iterator[Any]:
        """An answer for each item, within `seconds` of the one before. Nothing else is answered until the last."""
        with self._lock:
            try:
                if self._process is None:
                    command = [sys.executable, "-P", str(_CHILD)]
                    self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                    atexit.register(self.close)
                    list(self._exchange("its file", seconds * _LOADING_FACTOR, "load", sys.path, [self._code]))
                yield from self._exchange(f"{function}()", seconds, request, function, items)
            except BaseException:  # whatever is still in the pipes would be taken for the next answer
                self.close()
                raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError, subprocess.TimeoutExpired):
                process.communicate(timeout=1)  # time to flush the files that the function writes
            process.kill()
            process.wait()

    def _exchange(
        self, who: str, seconds: float, request: str, shared: object, items: Sequence[object]
    ) -> Iterator[Any]:
        process, started = self._process, time.monotonic()
        assert process
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(pickle.dumps((seconds, request, shared, items)))
            process.stdin.flush()
            for _ in items:
                complaint, answer = pickle.load(process.stdout)
                if complaint:
                    raise InputError(complaint)
                yield answer
                started = time.monotonic()
        except (EOFError, OSError, pickle.UnpicklingError):
            status = process.wait()
            if time.monotonic() - started >= seconds * _CLOCK_SLACK:
                fate = f"took over {seconds:g} seconds; if it needs longer, set {SECONDS_VARIABLE}"
            else:
                fate = f"crashed with signal {-status}" if status < 0 else f"ended its process with status {status}"
            raise FilterDiedError(f"{who} {fate}") from None


def _time_limit() -> float:
    given = os.environ.get(SECONDS_VARIABLE) or _DEFAULT_SECONDS
    with suppress(ValueError):
        if 0 < float(given) < 1e6:
            return float(given)
    raise InputError(f"{SECONDS_VARIABLE} is a number of seconds, above 0 and below a million, not {given!r}")
