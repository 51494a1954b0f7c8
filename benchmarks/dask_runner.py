"""Show how many jobs a second the Dask runner passes, and what each costs the driver, beside Dask's own `submit`.

    python benchmarks/dask_runner.py [--jobs 20000] [--workers 2000]

The scheduler is a real process on loopback. Its workers are the stand-ins of `idle_workers.py`, whose jobs do nothing.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
from distributed import Client
from idle_workers import serve

from veritok.flows.dask import DaskRunner
from veritok.tasks.progress import Progress

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def measure(name: str, submit: Callable[[], Any], jobs: int, room: int, scheduler: psutil.Process) -> None:
    free = threading.Semaphore(room)

    def settle(future: Any) -> None:
        future.result()
        free.release()

    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(scheduler.cpu_times()[:2])

    before = clocks()
    for _ in range(jobs):
        free.acquire()
        submit().add_done_callback(settle)
    for _ in range(room):
        free.acquire()
    wall, driver, scheduling = (now - then for now, then in zip(clocks(), before, strict=True))
    print(f"| {name} | {jobs / wall:.0f} | {1000 * driver / jobs:.2f} | {1000 * scheduling / jobs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in ("jobs", 20_000), ("workers", 2000):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        file = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json"))
        command = [sys.executable, "-m", "dask", "scheduler", "--port", "0", "--scheduler-file", file, *LOOPBACK]
        scheduler = stack.enter_context(psutil.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(scheduler.kill)
        client = stack.enter_context(Client(scheduler_file=file))
        workers = get_context("spawn").Process(target=serve, args=(client.scheduler.address, options.workers))
        workers.start()
        stack.callback(workers.kill)
        client.wait_for_workers(options.workers, timeout=120)
        runner = stack.enter_context(DaskRunner(client.scheduler.address, None, Progress()))
        print("| | jobs a second | driver's CPU ms a job | scheduler's CPU ms a job |\n|---|--:|--:|--:|")
        measure("veritok", lambda: runner.submit(os.getpid), options.jobs, runner.room, scheduler)
        measure("Dask alone", lambda: client.submit(os.getpid, pure=False), options.jobs // 4, runner.room, scheduler)


if __name__ == "__main__":
    main()
