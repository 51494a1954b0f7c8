"""Checks of the arguments that several public functions take."""

import operator
import os
from pathlib import Path
from typing import SupportsIndex

from veritok._util.urls import redact, scheme_of
from veritok.errors import InputError


def whole_number(name: str, value: SupportsIndex, least: int, beyond: int = 2**53) -> int:
    """A plain `int` from any integer, NumPy's included."""
    number = None if isinstance(value, bool) or not isinstance(value, SupportsIndex) else operator.index(value)
    if number is None or not least <= number < beyond:
        bounds = f"of at least {least}" if beyond == 2**53 else f"from {least} to {beyond - 1}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
    return number


def output_path(path: str | os.PathLike[str]) -> Path:
    """Where to write. `Path` alone would take "" for the working directory, and a URL for a folder called `s3:`."""
    text = os.fspath(path)
    if not text:
        raise InputError("the path to write to is empty")
    if scheme_of(text):
        raise InputError(f"{redact(text)} is a URL: give a path on this machine")
    return Path(text).expanduser().absolute()
