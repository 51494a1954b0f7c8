"""Keeping pyarrow from importing pandas in veritok's own processes.

Wherever pandas is installed, pyarrow imports it with its first array, to see whether it was handed a Series. That
costs each process half a second and 40 MB. It tries only once, so it can be shown that there is none. That would be
wrong in a user's process, so the command line and the pool's workers have to ask for it.
"""

import sys

_is_wanted = False


def ask() -> None:
    global _is_wanted
    _is_wanted = True


def apply() -> None:
    """Called when pyarrow is first needed."""
    if _is_wanted and "pandas" not in sys.modules:
        import pyarrow as pa

        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            pa.array([])
        finally:
            del sys.modules["pandas"]
