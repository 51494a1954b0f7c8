"""Settings for a process that is veritok's own: the command line, or a pool's worker. A user's program gets none."""

import gc
import os

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
"""Imports, rows and vocabularies make many containers and few cycles, so Python's 700 mostly collects nothing."""


def tune_process() -> None:
    """Call this before numpy and pyarrow are imported."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here multiplies matrices, and idle threads spin
