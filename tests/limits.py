"""Running a command with little memory and processor time, to show that a small input stays cheap."""

import os
import resource

from tests import processes


def run_capped(*arguments, megabytes=700, seconds=60):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

    # Each thread of a numeric library reserves memory, so the cap would depend on the number of cores.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return processes.finish(processes.start(*map(os.fspath, arguments), env=threads, preexec_fn=cap))
