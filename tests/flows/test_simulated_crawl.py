"""The simulation that the estimates rest on, at a small size. `benchmarks/cluster.py` runs a whole snapshot."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import cluster

FILES = 1500


@pytest.mark.slow
def test_the_driver_of_two_thousand_workers_holds_and_moves_little():
    command = [sys.executable, "-m", "benchmarks.cluster", "--files", str(FILES), "--round-trip", "0"]
    from_a_shell = ["sh", "-c", '"$@"; exit', "sh"]  # a process's peak memory starts at its parent's
    done = subprocess.run([*from_a_shell, *command], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    kept = FILES * cluster.FILE_PAGES * cluster.PASSING ** len(cluster.FILTERS) * cluster.UNIQUE
    assert found["documents"] == pytest.approx(kept, rel=0.001)
    assert found["by_step"]["download_file"] == FILES
    assert found["pickled_mb"] * 2**20 < 0.001 * FILES * cluster.FILE_BYTES
    assert found["store_requests"] < found["jobs"] / 2
    assert found["peak_mb"] < 400
