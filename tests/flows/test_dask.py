"""The runner on clusters that grow, and on workers that die at the worst moments."""

import asyncio
import os
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from tests import builds, support
from tests.flows.servers import Cluster
from tests.servers import wait_until
from veritok._util.workers import default_workers
from veritok.errors import InputError, UnreachableError
from veritok.flows.dask import DaskRunner
from veritok.tasks.progress import Progress

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))  # for the jobs in this file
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


def test_an_adaptive_cluster_starts_from_nothing_and_a_cached_build_needs_no_worker(tmp_path):
    local = builds.build("demo", tmp_path / "local")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, local_directory=tmp_path, **loopback) as cluster:
        assert builds.build("demo", tmp_path / "local", dask=cluster.scheduler_address).steps["run"] == 0
        cluster.adapt(minimum=0, maximum=1)
        assert builds.build("demo", tmp_path / "store", dask=cluster.scheduler_address).dataset == local.dataset


def meet(folder, name, company):
    """Ends when so many jobs have started."""
    (folder / name).touch()
    wait_until(lambda: len(list(folder.iterdir())) >= company, "the other jobs")
    return os.getpid()


def test_a_worker_that_joins_later_is_counted_and_used(cluster, tmp_path):
    (folder := tmp_path / "started").mkdir()
    with DaskRunner(cluster.address, None, Progress()) as runner:
        before = runner.room
        jobs = [runner.submit(partial(meet, folder, str(number), 2)) for number in range(8)]
        cluster.add_worker()
        assert {job.result(60) for job in jobs} == {worker.pid for worker in cluster.workers}
        wait_until(lambda: runner.workers == 2, "the new size")
        assert (runner.room > before, runner.threads) == (True, default_workers())


def alone(folder):
    folder.mkdir()
    time.sleep(0.05)
    folder.rmdir()


def test_workers_is_a_cap(cluster, tmp_path):
    cluster.add_worker()
    with DaskRunner(cluster.address, 1, Progress()) as runner:
        jobs = [runner.submit(partial(alone, tmp_path / "busy")) for _ in range(10)]
        assert ([job.result(60) for job in jobs], runner.workers) == ([None] * 10, 1)


def test_jobs_do_not_wait_for_ever_and_a_worker_without_veritok_is_named(tmp_path, monkeypatch):
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path / "dask")
        runner = stack.enter_context(DaskRunner(cluster.address, None, Progress()))
        with monkeypatch.context() as patch:
            patch.setattr("veritok.flows.dask.WAIT_FOR_WORKERS_SECONDS", 0)
            with pytest.raises(UnreachableError, match="has had no worker"):
                runner.submit(os.getpid).result(60)
        support.write(tmp_path / "old/veritok/__init__.py", "")
        support.write(tmp_path / "old/veritok/flows.py", "")
        cluster.add_worker(PYTHONPATH=str(tmp_path / "old"))
        with pytest.raises(InputError, match="install this release of veritok there"):
            runner.submit(os.getpid).result(60)
