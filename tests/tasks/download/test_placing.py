"""Where transfers run. The cluster here is some threads, to which each job is pickled; test_dask.py has a real one."""

import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import pytest

from tests import support
from tests.builds import build, recipe
from tests.servers import free_port, wait_until
from tests.tasks.download.test_crawl import CRAWL, PARTS
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.flows.build import run_build
from veritok.flows.requests import make_request
from veritok.tasks.download import Origin
from veritok.tasks.download.placing import TransferJob
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner

pytestmark = pytest.mark.usefixtures("no_waiting")


class Tally(Progress):
    done = 0

    def advance(self, stage, amount):
        self.done += amount * (stage == "download")


class Cluster(Runner):
    """`as_seen` gives what a path or URL of the driver's leads to on a worker."""

    is_cluster = True

    def __init__(self, as_seen=str):
        super().__init__("test", 12, 1, Tally())
        self._as_seen, self._pool = as_seen, ThreadPoolExecutor(12)
        self.in_the_driver, self.on_workers = [], []

    def submit(self, job):
        if isinstance(job.job, TransferJob) and job.step.name != "reach_host":
            (self.in_the_driver if job.lane.in_driver else self.on_workers).extend(
                each.name for each in job.job.origins
            )
        return super().submit(job)

    def _send(self, call):
        call = pickle.loads(pickle.dumps(call))
        if isinstance(call.job, TransferJob):
            origins = tuple(replace(each, url=self._as_seen(each.url)) for each in call.job.origins)
            call = replace(call, job=call.job.model_copy(update={"origins": origins}))
        return self._pool.submit(call)

    def build(self, tables, store):
        with self, self._pool:
            return run_build(make_request(tables, store, until="corpus"), self)[0]


def on_a_laptop(tables, tmp_path):
    return build(tables, tmp_path / "laptop", until="corpus").corpus


@pytest.fixture
def data(tmp_path):
    """Two small files, which share a job, and a large one."""
    for name, padding in ("a", 0), ("b", 0), ("c", 2**20):
        support.write(tmp_path / f"data/{name}.jsonl", f'{{"text": "Note {name}."{" " * padding}}}\n')
    return tmp_path / "data"


@pytest.mark.parametrize("keys", [{}, {"limit": 3}], ids=["whole", "trial"])
@pytest.mark.parametrize("place", ["url", "root"])
def test_workers_fetch_a_crawl_and_the_side_files(crawl_mirror, tmp_path, place, keys):
    paths = crawl_mirror.publish(CRAWL, PARTS)
    support.write(crawl_mirror.root / "exam.txt", support.prose(99))
    source = {"crawl": CRAWL, "mirror": str(getattr(crawl_mirror, place)), **keys}
    tables = {"source": source, "corpus": {"decontaminate": f"{crawl_mirror.url}/exam.txt"}}
    assert (cluster := Cluster()).build(tables, tmp_path / "store").corpus == on_a_laptop(tables, tmp_path)
    assert (cluster.in_the_driver, len(cluster.on_workers)) == ([], 1 + keys.get("limit", len(paths)))
    if not keys:
        assert cluster.progress.done == sum(path.stat().st_size for path in [*paths, crawl_mirror.root / "exam.txt"])
        (again := Cluster()).build(tables, tmp_path / "store")
        assert (again.in_the_driver, again.on_workers) == ([], [])


def test_workers_fetch_a_parents_shards_and_rehash_stored_files(data, tmp_path):
    parent = build(recipe(data), tmp_path / "parent", until="corpus")
    child = {"source": {"corpus": parent.corpus, "store": str(parent.store)}}
    rerun = parent.manifest(parent.corpus).recipe
    for tables, store in (child, tmp_path / "child"), (rerun, parent.store):
        assert (cluster := Cluster()).build(tables, store).documents == 3
        assert (cluster.in_the_driver, bool(cluster.on_workers)) == ([], True)


def test_workers_store_the_local_files_that_they_see_too(data, tmp_path):
    assert (cluster := Cluster()).build(recipe(data), tmp_path / "store").corpus == on_a_laptop(recipe(data), tmp_path)
    assert (cluster.in_the_driver, len(cluster.on_workers)) == ([], 3)


@pytest.mark.parametrize("has_others", [False, True])
def test_the_driver_stores_files_that_workers_lack_or_only_seem_to_have(data, tmp_path, has_others):
    for path in data.iterdir() if has_others else ():
        shutil.copystat(path, support.write(tmp_path / "other" / path.name, path.read_text().replace("Note", "Fake")))
    cluster = Cluster(lambda url: url.replace(str(data), str(tmp_path / "other")))
    assert cluster.build(recipe(data), tmp_path / "store").corpus == on_a_laptop(recipe(data), tmp_path)
    assert sorted(cluster.in_the_driver) == sorted(os.listdir(data))
    assert cluster.progress.done == sum(path.stat().st_size for path in data.iterdir())


def test_the_driver_reads_inside_a_local_archive(tmp_path):
    for name in "mine", "other":
        with ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr("a.jsonl", f'{{"text": "This is {name:5}."}}')
    tables = recipe(f"zip://a.jsonl::{tmp_path}/mine.zip")
    cluster = Cluster(lambda url: url.replace("mine.zip", "other.zip"))
    assert cluster.build(tables, tmp_path / "store").corpus == on_a_laptop(tables, tmp_path)


@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("status", [401, 403, 404])
def test_the_driver_fetches_what_workers_may_not(data, static_server, tmp_path, status, limit):
    server = static_server(data)
    server.fail("as-a-worker", status=status, times=float("inf"))
    tables = recipe(f"{server.url}/a.jsonl", source={"limit": limit})
    cluster = Cluster(lambda url: f"{url}?as-a-worker")
    assert cluster.build(tables, tmp_path / "store").corpus == on_a_laptop(tables, tmp_path)
    assert cluster.in_the_driver == ["a.jsonl"]


def test_workers_without_a_way_out_are_not_tried_for_each_file(crawl_mirror, tmp_path, caplog):
    crawl_mirror.publish(CRAWL, PARTS)
    cluster = Cluster(lambda url: url.replace(crawl_mirror.url, f"http://127.0.0.1:{free_port()}"))
    assert cluster.build({"source": {"crawl": CRAWL, "mirror": crawl_mirror.url}}, tmp_path).documents == len(PARTS)
    assert (len(cluster.in_the_driver), cluster.on_workers) == (len(PARTS), [])
    assert "the workers can't connect" in caplog.text


def test_a_fault_of_the_data_or_the_store_stops_the_build_and_moves_nothing_to_the_driver(
    data, static_server, s3_proxy, tmp_path
):
    url, cluster = f"{static_server(data).url}/a.jsonl", Cluster()
    with pytest.raises(IntegrityError, match="wrong checksum"):
        cluster.build({"source": {"files": {"url": url, "sha256": "0" * 64}}}, tmp_path / "store")
    s3_proxy.fail("objects", method="PUT", status=403, times=float("inf"))
    with pytest.raises(UnreachableError, match="403"):
        (other := Cluster()).build(recipe(url), s3_proxy.store)
    assert cluster.in_the_driver == other.in_the_driver == []


def test_a_file_that_nobody_can_read_is_named(data, static_server, tmp_path):
    with pytest.raises(InputError, match=r"none\.jsonl: no such file"):
        Cluster().build(recipe(f"{static_server(data).url}/none.jsonl"), tmp_path / "store")


@pytest.mark.parametrize(
    ("origin", "lane"),
    [
        (Origin("https://dumps.wikimedia.org/a", ""), ("dumps.wikimedia.org", 3)),
        (Origin("https://me:secret@Mirror.example/a?key=1", "", is_listed=True), ("mirror.example", 3)),
        (Origin("https://mirror.example/a", "", is_listed=True, is_crawl=True), ("mirror.example", 128)),
        (Origin("https://data.commoncrawl.org/a", ""), ("data.commoncrawl.org", 128)),
        (Origin("hf://datasets/org/name/a", ""), ("the hub", 16)),
        (Origin("https://site.example:8080/a", ""), ("site.example:8080", 8)),
        (Origin("s3://bucket/a", "", is_listed=True), ("download", None)),
        (Origin("/mnt/a", "", is_listed=True), ("download", None)),
    ],
)
def test_each_host_has_a_lane(origin, lane):
    assert TransferJob(origins=(origin,)).lane == (*lane, False)


def test_a_hosts_limit_holds_across_the_workers_and_is_used(static_server, tmp_path):
    server = static_server(tmp_path)
    urls = [f"{server.url}/{support.write(tmp_path / f'{n}.txt', support.prose(n)).name}" for n in range(20)]
    release = server.release

    def hold():
        if server.requests[-1].method == "GET":
            wait_until(lambda: server.most_at_once >= 8, "eight requests at once")
        release()

    server.release = hold
    assert Cluster().build(recipe(*urls), tmp_path / "store").documents == 20
    assert server.most_at_once == 8
