"""What all commands share: parsing, the common options, and printing. Results go to stdout; all else to stderr."""

import json
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial
from typing import Annotated, Any

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError
from rich.cells import cell_len

from veritok._cli.commands import COMMANDS
from veritok._util.release import release
from veritok._util.text import printable
from veritok.errors import InputError

_SHARED_OPTIONS = ("--store", "--json")

StoreOption = Annotated[
    str | None,
    Parameter(
        name="--store", help="A folder, s3:// or (to read) https://. Default: $VERITOK_STORE, or ./veritok-store."
    ),
]
JsonOption = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
EditionOption = Annotated[
    int | None,
    Parameter(name="--edition", help="Which corrections apply. Default: the recipe's; for a data file, the newest."),
]
KeyOption = Annotated[str | None, Parameter(name="--key", help="Sign the result with this private key file.")]
RunCodeOption = Annotated[
    bool,
    Parameter(
        name="--run-code", help="Run a python filter whose file is in the store or at a URL, with all your rights."
    ),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """Where a command's work runs. The fields are arguments of the public function that it calls."""

    workers: Annotated[int | None, Parameter(help="How many units run at once. Default: one a core.")] = None
    dask: Annotated[str | None, Parameter(help="Run the units on the Dask scheduler at this address.")] = None
    slurm: Annotated[
        int | None, Parameter(help="Run the units in this many Slurm jobs, set up by dask-jobqueue's config.")
    ] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions(WorkerOptions):
    """The same, for a command that needs no Prefect server."""

    prefect: Annotated[
        bool | None,
        Parameter(
            negative="--no-prefect", help="Run as a Prefect flow, or don't. Default: do if a Prefect API is configured."
        ),
    ] = None


def parse(words: list[str]) -> Callable[[], object]:
    """The command that the words name, with its arguments bound."""
    if (option := words[0].partition("=")[0]) in _SHARED_OPTIONS:
        raise InputError(f"{option} goes after the command, as in: veritok ls {option}{' URL' * (option == '--store')}")
    try:
        command, bound, _ = make_app(words[0]).parse_args(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        see = " ".join(["veritok", *(error.command_chain or ()), "--help"])
        raise InputError(f"{_explain(error, words)} (see {see})") from None
    return partial(command, *bound.args, **bound.kwargs)


def make_app(invoked: str | None = None) -> App:
    """The parser. A command's module is imported only when that command is parsed."""
    app = App(
        name="veritok",
        version=release,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=_default_worth_showing),
        result_action="return_value",
    )
    for name, function, summary in COMMANDS:
        # A summary would replace the docstring, and its example, in the command's own --help.
        listed: dict[str, Any] = {} if name == invoked else {"help": summary}
        app.command(f"veritok._cli.{function}", name=name, **listed)
    return app


def _explain(error: CycloptsError, words: list[str]) -> str:
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        return f"unexpected argument {error.unused_tokens[0]!r}; a value with spaces, or a glob, needs quotes"
    missing = error.argument if isinstance(error, MissingArgumentError) else None
    if missing and not error.unused_tokens and not set(missing.names) & set(words):
        return f"{missing.name} is missing"
    return str(error)


def _default_worth_showing(default: object) -> str | None:
    return None if default is None or default is False or default == () else str(default)


def print_json(value: Any) -> None:
    """Print plain data, dataclasses and pydantic records, nested in any way."""
    print(json.dumps(value, indent=2, default=_as_plain))


def say(*lines: str) -> None:
    """Print a result. Each argument is exactly one line, so no title or id can pass for a line of veritok's own."""
    print(*map(printable, lines), sep="\n")


def say_table(rows: Sequence[Sequence[str]], *, numbers: bool = False) -> None:
    """Print rows in aligned columns, never wrapped. With `numbers`, all but the first are aligned to the right."""
    cells = [list(map(printable, row)) for row in rows]
    # Only rich's measure of wide characters is used: its `Table` takes a tenth of `ls`'s time to load.
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell if numbers else cell + gap for cell, gap in zip(row[1:], gaps[1:], strict=True))
        say("  ".join([row[0] + gaps[0], *rest]).rstrip())


def _as_plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def quieten_prefect() -> None:
    """Prefect would print a line for every task and a traceback for every error. Its UI still gets them all."""
    if not logging.getLogger("veritok").isEnabledFor(logging.DEBUG):
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
