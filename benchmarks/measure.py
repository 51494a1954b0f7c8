"""Timing a whole command, with all the processes that it starts."""

import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

VERITOK = [sys.executable, "-P", "-m", "veritok"]  # -P: never the one in the working directory
Command = Sequence[str | int | Path]

_SAMPLE_SECONDS = 0.5
"""A sample takes about 5 ms of a core, which a command that uses all cores would feel."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float
    """The peak, in MB, of all its processes together."""
    largest: float
    """The peak, in MB, of its largest process."""
    output: str = ""

    def __add__(self, later: "Cost") -> "Cost":
        peaks = max(self.memory, later.memory), max(self.largest, later.largest)
        return Cost(self.wall + later.wall, self.cpu + later.cpu, *peaks)

    def __str__(self) -> str:
        return f"{self.wall:.2f} | {self.cpu:.1f} | {self.memory:.0f} | {self.largest:.0f}"


FIGURES = ("wall", "cpu", "memory", "largest")
HEADINGS = "wall s | CPU s | peak MB, all processes | peak MB, largest"


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(getattr(cost, name) for cost in costs) for name in FIGURES))


def checkout(folder: Path) -> dict[str, str]:
    """The environment in which `VERITOK` is the release whose source is in `folder`."""
    return {"PYTHONPATH": str(folder.absolute())}


def measure(command: Command, environment: Mapping[str, str] | None = None, *, keep_output: bool = True) -> Cost:
    # As users run Python: with its bytecode cached.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        cpu, started = _children_cpu(), time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)),
            env={**variables, **(environment or {})},
            stdout=out if keep_output else subprocess.DEVNULL,
            stderr=err,
        )
        sampler = _Sampler(process)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        sampler.done.set()
        sampler.join()
        out.seek(0), err.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{err.read().decode()[-3000:]}")
        # The kernel's count misses processes that nobody waited for, and sampling misses each one's last moments.
        cpu = max(_children_cpu() - cpu, sum(sampler.cpu.values()))
        largest = max(sampler.largest, usage.ru_maxrss * 1024 if sys.platform == "linux" else 0)
        return Cost(wall, cpu, max(sampler.memory, largest) / 1e6, largest / 1e6, out.read().decode())


class _Sampler(threading.Thread):
    def __init__(self, root: psutil.Process) -> None:
        super().__init__()
        self.root, self.done = root, threading.Event()
        self.cpu: dict[int, float] = {}
        self.memory = self.largest = 0

    def run(self) -> None:
        while not self.done.wait(_SAMPLE_SECONDS):
            with contextlib.suppress(psutil.Error):
                sizes = []
                for process in [self.root, *self.root.children(recursive=True)]:
                    self.cpu[process.pid] = sum(process.cpu_times()[:2])
                    sizes.append(process.memory_info().rss)
                self.memory, self.largest = max(self.memory, sum(sizes)), max(self.largest, *sizes)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
