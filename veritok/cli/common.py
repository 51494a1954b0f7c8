"""What all commands share: the common options, and printing. Results go to stdout; all else goes to stderr."""

import json
from dataclasses import asdict, is_dataclass
from typing import Annotated, Any

from cyclopts import Parameter

StoreOption = Annotated[
    str | None,
    Parameter(name="--store", help="A folder, s3:// or https:// URL. Default: $VERITOK_STORE, or ./veritok-store."),
]
JsonOption = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def print_json(value: Any) -> None:
    """Print plain data, dataclasses and pydantic records, nested in any way."""
    print(json.dumps(value, indent=2, default=_as_plain))


def say(text: str = "") -> None:
    """Print a result. Titles and names come from strangers, so control characters never reach the terminal."""
    print(printable(text))


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


def format_size(size: float) -> str:
    for unit in "B", "kB", "MB", "GB":
        if size < 999.5:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def _as_plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
