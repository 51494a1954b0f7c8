"""Stand-ins for Dask workers, thousands to a process, for `dask_runner.py`.

Each has its own address, connections and heartbeat, and speaks Dask's protocol. It finishes a job by doing nothing.
"""

import asyncio
import pickle
import random
import time
from typing import Any

from distributed.comm import connect, listen
from distributed.comm.core import CommClosedError
from distributed.protocol import to_serialize
from distributed.versions import get_versions

VERSIONS = get_versions()
METRICS = {
    "bandwidth": {"total": 1e8, "workers": {}, "types": {}},
    "digests_total_since_heartbeat": {},
    "spilled_bytes": {"memory": 0, "disk": 0},
    "managed_bytes": 0,
    "memory": 0,
}


async def give_results(comm: Any) -> None:
    try:
        while True:
            keys = (await comm.read())["keys"]
            await comm.write({"status": "OK", "data": {key: to_serialize((1, None)) for key in keys}})
            await comm.read()
    except CommClosedError:
        pass


async def beat(scheduler: str, address: str) -> None:
    comm = await connect(scheduler)
    await asyncio.sleep(random.uniform(5, 15))
    while True:
        await comm.write({"op": "heartbeat_worker", "reply": True, "address": address, "metrics": METRICS})
        await asyncio.sleep((await comm.read())["heartbeat-interval"])


async def work(scheduler: str, joining: asyncio.Semaphore) -> None:
    async with joining:
        address = (await listen("tcp://127.0.0.1:0", give_results)).contact_address
        comm = await connect(scheduler, deserialize=False)
        names = dict.fromkeys(("address", "name", "server_id", "stimulus_id"), address)
        empty: dict[str, Any] = {name: {} for name in ("resources", "services", "extra")}
        sizes = {"nthreads": 1, "memory_limit": 0, "pid": 0, "nanny": None, "local_directory": ""}
        about = {"status": "running", "now": time.time(), "versions": VERSIONS, "metrics": METRICS}
        await comm.write({"op": "register-worker", "reply": False, **names, **empty, **sizes, **about})
        await comm.read()
    heart = asyncio.create_task(beat(scheduler, address))
    result = {"op": "task-finished", "nbytes": 100, "type": pickle.dumps(tuple), "typename": "tuple", "metadata": {}}
    while not heart.done():
        for message in await comm.read():
            if message["op"] == "compute-task":
                times = [{"action": "compute", "start": (now := time.time()), "stop": now + 0.001}]
                ids = {name: message[name] for name in ("key", "run_id", "stimulus_id")}
                await comm.write({**result, **ids, "startstops": times})


def serve(scheduler: str, count: int) -> None:
    async def all_of_them() -> None:
        joining = asyncio.Semaphore(20)
        await asyncio.gather(*(work(scheduler, joining) for _ in range(count)))

    asyncio.run(all_of_them())
