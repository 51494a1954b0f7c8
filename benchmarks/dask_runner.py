"""Show how many jobs a second the Dask runner passes, and what each costs the driver, beside Dask's own `submit`.

    python benchmarks/dask_runner.py [--jobs 20000] [--processes 2] [--threads 1000]

The scheduler and the workers are real processes on loopback, and the jobs do nothing. A few workers with many threads
stand for a large cluster, so the scheduler is spared the heartbeats that thousands of workers would send.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
from distributed import Client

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
    for name, default in ("jobs", 20_000), ("processes", 2), ("threads", 1000):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with ExitStack() as stack:
        file = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json"))

        def start(*words: str) -> int:
            command = [sys.executable, "-m", "dask", *words, "--scheduler-file", file, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process.pid

        scheduler = psutil.Process(start("scheduler", "--port", "0"))
        for _ in range(options.processes):
            start("worker", "--no-nanny", "--nthreads", str(options.threads))
        client = stack.enter_context(Client(scheduler_file=file))
        client.wait_for_workers(options.processes)
        runner = stack.enter_context(DaskRunner(client.scheduler.address, None, Progress()))
        print("| | jobs a second | driver's CPU ms a job | scheduler's CPU ms a job |\n|---|--:|--:|--:|")
        measure("veritok", lambda: runner.submit(os.getpid), options.jobs, runner.room, scheduler)
        measure("Dask alone", lambda: client.submit(os.getpid, pure=False), options.jobs // 4, runner.room, scheduler)


if __name__ == "__main__":
    main()
