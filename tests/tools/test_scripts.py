"""The scripts beside the package use its private names, so a rename can break one that nobody runs for months."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_benchmark_and_tool_imports():
    benchmarks = [path.stem for path in (ROOT / "benchmarks").glob("*.py")]
    tools = [f"tools.{path.stem}" for path in (ROOT / "tools").glob("*.py")]
    code = f"import sys; sys.path.append('benchmarks'); import {', '.join(benchmarks + tools)}"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
