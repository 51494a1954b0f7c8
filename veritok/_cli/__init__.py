"""The command line. Each command parses, calls the API and prints."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import NoReturn

from veritok._cli.commands import overview
from veritok._cli.terminal import log_to_stderr, tell
from veritok._util.memory import is_out_of_memory, memory_advice
from veritok._util.process import tune_process
from veritok.errors import UnreachableError, VeritokError


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. A command returns its own code, or None for 0."""
    end = arguments.index("--") if "--" in arguments else len(arguments)  # what follows is never an option
    debug = "--debug" in arguments[:end]
    log_to_stderr(debug)
    try:
        code = _call([*(word for word in arguments[:end] if word != "--debug"), *arguments[end:]])
    except KeyboardInterrupt as stop:
        return _fail("interrupted; run the command again to go on from here", 143 if stop.args else 130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if debug:
            tell(*traceback.format_exc().split("\n"))
        return _fail(*_verdict(error))
    return code if isinstance(code, int) else 0


def main() -> NoReturn:
    """The `veritok` program."""
    tune_process()
    signal.signal(signal.SIGTERM, _interrupt)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if code := run(sys.argv[1:]):
        _exit_soon(code)
    gc.freeze()  # spares the exit a last pass over every object
    sys.exit(code)


def _call(words: list[str]) -> object:
    if words in ([], ["--help"], ["-h"], ["help"]):
        print(overview())
        return 0
    from veritok._cli.common import parse

    return parse(words)()


def _interrupt(number: int, _: object) -> NoReturn:
    """A command that is told to stop cleans up as after Ctrl-C, as its temporary folder may hold unmasked text."""
    raise KeyboardInterrupt(number)


def _exit_soon(code: int) -> None:
    """Python would wait for a thread that is stuck on a stalled server. Every write is atomic, so there is no need."""
    sys.stdout.flush()
    timer = threading.Timer(2, os._exit, [code])
    timer.daemon = True
    timer.start()


def _verdict(error: Exception) -> tuple[str, int]:
    if is_out_of_memory(error) and not isinstance(error, UnreachableError):
        return f"memory ran out: {memory_advice()}", 3
    if isinstance(error, VeritokError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        return str(error), 2 if error.filename else 3
    return f"unexpected {type(error).__name__}: {error} (--debug shows where)", 1


def _fail(message: str, code: int) -> int:
    tell(f"{'NOT VERIFIED' if code == 4 else 'error'}: {message}")
    return code
