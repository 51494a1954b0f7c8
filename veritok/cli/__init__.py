"""The command line. Each command parses, calls the API and prints."""

import logging
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from veritok.cli.common import printable
from veritok.errors import VeritokError
from veritok.storage import without_pandas

_HELP = """Turn Wikipedia dumps and your own text into a tokenizer and token shards that a stranger can check.

Try: veritok build demo && veritok verify demo

A REF is a name, a digest or a unique digest prefix. Add --debug to any command for tracebacks.

Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 unreachable, 4 not verified.
"""

# Each command is imported only when it is run: its name, where it lives, and its line in `veritok --help`.
_COMMANDS = (
    ("build", "build:build", "Build a recipe into a store."),
    ("ls", "catalog:ls", "List the names in a store."),
    ("show", "catalog:show", "Print an artifact's lineage, or a recipe that rebuilds it."),
    ("log", "catalog:log", "Print a name's history."),
    ("verify", "verify:verify", "Check that an artifact or a fetched folder is what its digest says."),
    ("audit", "audit:audit", "Run the steps again from the raw bytes, and compare."),
    ("prove", "proofs:prove", "Print a proof that one document is in a dataset."),
    ("check-proof", "proofs:check_proof", "Check a proof offline, against a digest."),
    ("keygen", "sign:keygen", "Make a key for signing."),
    ("sign", "sign:sign", "Attach signed provenance to an artifact."),
    ("tokenizer", "tokenizer:app", "Import, train, hash, compare and run tokenizers."),
    ("fetch", "fetch:fetch", "Check an artifact and write it as ordinary files."),
    ("export", "export:export", "Write a dataset in the format of Megatron or nanoGPT."),
    ("ref", "upkeep:ref", "Promote, roll back or drop a name."),
    ("copy", "upkeep:copy", "Mirror an artifact into another store."),
    ("gc", "upkeep:gc", "Free what no ref needs."),
    ("diff", "diff:diff", "Say what differs between two builds."),
    ("report", "report:report", "Describe a dataset in one HTML page."),
    ("refresh", "schedules:refresh", "Build a new dump, if there is one."),
    ("serve", "schedules:serve", "Refresh a recipe on a schedule."),
)


def make_app(invoked: str | None = None) -> App:
    app = App(
        name="veritok",
        help=_HELP,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for position, (name, place, summary) in enumerate(_COMMANDS):
        # A summary would replace the docstring, and its example, in the command's own --help.
        listed: dict[str, Any] = {} if name == invoked else {"help": summary}
        app.command(f"veritok.cli.{place}", name=name, sort_key=position, **listed)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. A command returns its own code, or None for 0."""
    end = arguments.index("--") if "--" in arguments else len(arguments)  # what follows is never an option
    debug = "--debug" in arguments[:end]
    _log_to_stderr(debug)
    try:
        words = [*(word for word in arguments[:end] if word != "--debug"), *arguments[end:]]
        app = make_app(words[0] if words else None)
        command, bound, _ = app.parse_args(words, exit_on_error=False, print_error=False)
        code = command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        return _fail(f"{error} (see --help)", 2)
    except KeyboardInterrupt:
        return _fail("interrupted; run the command again to go on from here", 130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if debug:
            raise
        if isinstance(error, VeritokError):
            return _fail(str(error), error.exit_code)
        if isinstance(error, OSError):
            return _fail(str(error), 2 if error.filename else 3)
        return _fail(f"unexpected {type(error).__name__}: {error} (--debug shows where)", 1)
    return code if isinstance(code, int) else 0


def main() -> NoReturn:
    without_pandas.ask()
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if code := run(sys.argv[1:]):
        _exit_soon(code)
    sys.exit(code)


def _exit_soon(code: int) -> None:
    """Python would wait for a thread that is stuck on a stalled server. Every write is atomic, so there is no need."""
    sys.stdout.flush()
    timer = threading.Timer(2, os._exit, [code])
    timer.daemon = True
    timer.start()


def _fail(message: str, code: int) -> int:
    print(f"{'NOT VERIFIED' if code == 4 else 'error'}: {printable(message)}", file=sys.stderr)
    return code


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up for each line, as progress bars replace it while they are shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def _log_to_stderr(debug: bool) -> None:
    logger = logging.getLogger("veritok")
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    if not any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        logger.addHandler(_StderrHandler())
