"""A Dask worker that dies at the worst moments: after a job has ended, and before the driver has dealt with that."""

import asyncio
import os
from contextlib import ExitStack
from functools import partial

import pytest
from distributed import Client

from tests.flows.servers import Cluster
from tests.servers import wait_until
from veritok.flows.dask import DaskRunner
from veritok.tasks.progress import Progress

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path / "dask")
        cluster.add_worker()
        yield cluster


async def lose(future, worker):
    worker.kill()
    while future.status != "lost":
        await asyncio.sleep(0.01)


def test_a_result_that_has_arrived_outlives_its_worker(cluster, monkeypatch):
    [worker], gather = cluster.workers, Client._gather

    async def gather_and_lose(client, futures):
        results = await gather(client, futures)
        await lose(*futures, worker)
        return results

    monkeypatch.setattr(Client, "_gather", gather_and_lose)
    with DaskRunner(cluster.address, None, Progress()) as runner:
        assert runner.submit(os.getpid).result(60) == worker.pid


def test_a_lost_result_is_made_again_and_an_error_in_that_is_raised(cluster, monkeypatch, tmp_path):
    [worker], gather = cluster.workers, Client._gather

    async def lose_and_gather(client, futures):
        await lose(*futures, worker)
        return await gather(client, futures)

    monkeypatch.setattr(Client, "_gather", lose_and_gather)
    with DaskRunner(cluster.address, None, Progress()) as runner:
        result = runner.submit(partial(os.mkdir, tmp_path / "once"))
        wait_until(lambda: worker.poll() is not None, "the worker's end")
        cluster.add_worker()
        with pytest.raises(FileExistsError):
            result.result(60)
