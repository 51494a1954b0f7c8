"""A scheduled build of a crawl on seven hosts, of which three fail. No wait is shortened: all settings are defaults."""

import random
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
import tomli_w

from tests import builds, support
from tests.flows import gated_mirror, hosts
from tests.flows.servers import OVER, Api
from tests.servers import BUCKET, MINIO_SETTINGS, answers, program, wait_until
from tests.veritok.formats.samples import response, web_page
from tests.web_servers import write_crawl

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CRAWL, FILES, PAGES, PHOTO_BYTES = "CC-MAIN-2024-10", 12, 24, 2**20
WORKERS = "worker-1", "worker-2", "worker-3"
DEPLOYMENT = "veritok-refresh/daily"


def warc_file(number):
    """Each page comes with a photograph, which is fetched, stored and read, but makes no text."""
    photo = random.Random(number).randbytes(PHOTO_BYTES)
    return b"".join(
        response(web_page(support.prose(page)).encode(), page) + response(photo, -page, content_type="image/jpeg")
        for page in range(1 + number * PAGES, 1 + (number + 1) * PAGES)
    )


def recipe(mirror):
    source = {"crawl": CRAWL, "format": "warc", "mirror": str(mirror)}
    return {"name": "crawl", "source": source, "tokenizer": {"vocab_size": 400}}


class Site:
    """The servers, with the repository's deployments. The test itself is on the laptop."""

    def __init__(self, network):
        self.network = network
        self.hosts = {name: network.boot(name) for name in network.addresses if name != "driver"}
        self.laptop, prefect, self.dask, self.store, self.mirror, *self.workers = self.hosts.values()
        network.enter_context(self.laptop.entered())
        self.api = Api(f"http://{prefect.address}:4200/api", "prefect")
        self.store_url = f"s3://{BUCKET}/crawl?endpoint=http://store:9000"

        prefect.start(program("prefect"), "server", "start", "--host", prefect.address, "--analytics-off", "--no-ui")
        (self.store.disk / "data" / BUCKET).mkdir(parents=True)
        self.store.start("minio", "server", "--address", f"{self.store.address}:9000", "data", **MINIO_SETTINGS)
        self.dask.start(program("dask"), "scheduler", "--host", self.dask.address, "--no-dashboard")
        for host in self.workers:
            options = "--host", host.address, "--nthreads", 1, "--memory-limit", 0, "--death-timeout", 600
            host.start(program("dask"), "worker", "tcp://dask:8786", *options, "--no-dashboard")
        files = write_crawl(self.mirror.disk, CRAWL, [*map(warc_file, range(FILES))], "warc", level=0)
        self.raw_bytes = sum(file.stat().st_size for file in files)
        self.mirror.start(sys.executable, "-P", gated_mirror.__file__, self.mirror.address)
        for url in f"{self.api.url}/health", f"http://{self.store.address}:9000/minio/health/cluster":
            wait_until(lambda: answers(url), url, 240)  # noqa: B023
        wait_until(lambda: all("Registered to" in host.log for host in self.workers), "Dask's workers")

        shutil.copy(Path(__file__).parents[2] / "prefect.yaml", self.laptop.disk)
        self.api.ask("POST", "work_pools/", {"name": "veritok", "type": "process"})
        self.on_the_laptop(
            *("prefect", "--no-prompt", "deploy", "--all"),
            PREFECT_API_URL=self.api.url,
            VERITOK_POOL="veritok",
            VERITOK_RECIPE=tomli_w.dumps(recipe("http://mirror")),
            VERITOK_STORE=self.store_url,
            VERITOK_DASK="tcp://dask:8786",
        )

    def on_the_laptop(self, name, *arguments, **env):
        assert self.laptop.start(program(name), *arguments, **env).wait() == 0, self.laptop.log

    def boot_driver(self):
        """The Prefect worker's host, which finds the schedule's next run due."""
        self.run = self.api.next_scheduled_run(DEPLOYMENT)
        self.hosts["driver"] = driver = self.network.boot("driver")
        driver.start(program("prefect"), "worker", "start", "--pool", "veritok", PREFECT_API_URL=self.api.url)
        return driver

    def state_of(self, run):
        return self.api.ask("GET", f"flow_runs/{run['id']}")["state_type"]

    def wait_in_run(self, condition, what):
        def look():
            assert self.state_of(self.run) not in OVER, self.hosts["driver"].log
            time.sleep(0.5)
            return condition()

        return wait_until(look, what, 240)

    def allow(self, files):
        (self.mirror.disk / "allowed").write_text(str(files))

    def asked(self, beyond=0):
        """Who has asked the mirror for each file, by the order of their first requests."""
        by_address, found = {host.address: host for host in self.hosts.values()}, {}
        for rank, address in re.findall(r"^asked (\d+) (\S+)\n", self.mirror.log, re.MULTILINE):
            found.setdefault(int(rank), []).append(by_address[address])
        return {rank: askers for rank, askers in found.items() if rank > beyond}


@pytest.fixture
def site(tmp_path):
    if not (shutil.which("minio") and hosts.are_possible()):
        pytest.skip("needs MinIO, and the right to make network namespaces")
    with hosts.Network(tmp_path, ["laptop", "prefect", "dask", "store", "mirror", *WORKERS, "driver"]) as network:
        yield Site(network)


def test_a_scheduled_crawl_ends_at_a_laptops_digest_though_hosts_fail(site, tmp_path, record_property):
    # The Prefect worker's host restarts, when three files are stored and the mirror holds back others.
    site.allow(3)
    driver, first = site.boot_driver(), site.run
    site.wait_in_run(lambda: site.asked(beyond=3), "the first run to be under way")
    site.wait_in_run(lambda: [t for t in site.api.of_run("task_runs", first) if t["state_type"] == "RUNNING"], "tasks")
    driver_bytes, strays = driver.bytes_moved(), driver.strays()
    driver.lose_power()
    assert (site.state_of(first), driver.disk.exists()) == ("RUNNING", False)
    driver, second = site.boot_driver(), site.run
    wait_until(lambda: "Remove client" in site.dask.log, "Dask to drop the dead run's jobs")
    site.allow(6)
    expected = builds.build(recipe(site.mirror.disk), site.laptop.disk / "store")

    # In the next run a worker is cut off as it downloads, and the store for a minute as another worker needs it.
    site.wait_in_run(lambda: len(site.asked(beyond=6)) >= 2, "the second run to be under way")
    (lost_file, [victim, *_]), (_, [survivor, *_]), *_ = site.asked(beyond=6).items()
    victim.unplug()
    site.store.unplug()
    site.allow(FILES)
    site.wait_in_run(lambda: survivor.is_kept_waiting_by(site.store), "a worker to need the store")
    end = time.monotonic() + 60
    site.wait_in_run(lambda: time.monotonic() > end, "the minute's end")
    site.store.plug_in()
    assert site.api.ended(second)["state_type"] == "COMPLETED", driver.log
    driver_bytes += driver.bytes_moved()

    site.on_the_laptop("veritok", "verify", "crawl", "--store", site.store_url, "--json")
    assert (expected.dataset in site.laptop.log, expected.documents) == (True, FILES * PAGES)
    assert site.state_of(first) == "CRASHED"
    assert "RUNNING" not in {task["state_type"] for task in site.api.of_run("task_runs", first)}
    asked = site.asked()
    assert asked[lost_file][-1] is not victim
    assert [len(asked[rank]) for rank in (1, 2, 3)] == [1, 1, 1]
    assert {host.name for askers in asked.values() for host in askers} == {*WORKERS}
    record_property("the driver's share", f"{driver_bytes} of {site.raw_bytes} bytes")
    assert driver_bytes < 0.02 * site.raw_bytes < 0.02 * site.mirror.bytes_moved()
    assert (strays, {name: found for name, host in site.hosts.items() if (found := host.strays())}) == ([], {})
