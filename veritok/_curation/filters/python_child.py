"""The program in which a user's function runs. It answers each item of a request with a complaint or a result."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

_FILE_NAME = "<the python filter>"

_module = ModuleType("veritok_filter")


def load(path: list[str], code: bytes) -> tuple[str | None, None]:
    """Run the user's file, with the imports that the build itself would find."""
    sys.path[:] = path
    sys.modules[_module.__name__] = _module  # dataclasses look for their module there
    try:
        exec(compile(code, _FILE_NAME, "exec", dont_inherit=True), vars(_module))
    except BaseException as error:
        return f"running its file raised {_describe(error)}", None
    return None, None


def check(function: str, _: None) -> tuple[str | None, None]:
    """Whether the file has the function."""
    return None if callable(getattr(_module, function, None)) else f"its file has no function {function!r}", None


def call(function: str, document: Any) -> tuple[str | None, str | None]:
    """What the function makes of one document."""
    try:
        text = getattr(_module, function)(document)
        if isinstance(text, str):
            return None, text.encode().decode()  # a plain string, and without half a surrogate pair
    except BaseException as error:
        return f"{function}() raised {_describe(error)}", None
    return (
        None if text is None else f"{function}() returned a {type(text).__name__}, not the text to keep or None",
        None,
    )


_REQUESTS: dict[str, Callable[..., tuple[str | None, str | None]]] = {"load": load, "check": check, "call": call}


def _describe(error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE_NAME]
    return f"{type(error).__name__}{f' in line {lines[-1]}' if lines else ''}: {error}"


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        while requests.peek(1):
            seconds, request, shared, items = pickle.load(requests)
            for item in items:
                # This watchdog needs neither the interpreter's lock nor a living parent, and prints where code hangs.
                faulthandler.dump_traceback_later(seconds, exit=True)
                complaint, answer = _REQUESTS[request](shared, item)
                faulthandler.cancel_dump_traceback_later()
                answers.write(pickle.dumps((complaint, answer)))
                answers.flush()  # at once, so that a crash is laid to the right document
                if complaint:
                    break


if __name__ == "__main__":
    _serve()
