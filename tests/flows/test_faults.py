"""After any fault, a rerun ends at the digest of an undisturbed build.

`VERITOK_KILLS=50 pytest tests/flows/test_faults.py -k random` runs the long series of kills.
"""

import os
import random
import resource
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import veritok
from tests import builds, processes, support
from tests.processes import assert_no_orphans, assert_sound, finish, result_of, start, workers_of
from tests.servers import wait_until
from tests.web_servers import MirrorServer
from veritok.errors import InputError, UnreachableError
from veritok.flows.pool import PoolRunner
from veritok.storage import refs
from veritok.storage.cache import CACHE
from veritok.storage.records import Record
from veritok.storage.store import Store, object_key
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, Step

slow = pytest.mark.slow


@dataclass
class Scene:
    mirror: MirrorServer
    recipe: Path
    undisturbed: dict
    seconds: float

    def start(self, store, **options):
        return start("build", self.recipe, "--store", store, "--workers", 2, "--json", **options)

    def assert_heals(self, store, **options):
        assert_sound(store)
        rerun = result_of(self.start(store, **options))
        assert rerun["dataset"] == self.undisturbed["dataset"]
        assert len(refs.history(Store.open(store), "monthly")) == 1
        return rerun


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    mirror = MirrorServer(folder / "mirror")
    processes.publish_month(mirror)
    scene = Scene(mirror, support.write(folder / "monthly.toml", processes.monthly_recipe(mirror)), {}, 0)
    started = time.monotonic()
    scene.undisturbed = result_of(scene.start(folder / "store"))
    scene.seconds = time.monotonic() - started
    yield scene
    mirror.stop()


def finished_units(store):
    return len(list(Store.open(store).backend.list(CACHE)))


@slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("VERITOK_KILLS", 4))))
def test_a_random_kill_changes_nothing(scene, seed, tmp_path, request):
    rng = random.Random(seed)
    victim = ("driver", "worker", "all", "keyboard")[seed % 4]
    store = request.getfixturevalue("s3_store") if rng.random() < 0.3 else tmp_path / "store"
    scratch = {"env": {"VERITOK_SCRATCH": str(tmp_path / "scratch"), "TMPDIR": str(tmp_path / "scratch")}}
    (tmp_path / "scratch").mkdir()

    # Timing the kill by work done, and not by the clock, spreads it over all stages on a machine of any speed.
    driver, units = scene.start(store, **scratch), rng.randrange(scene.undisturbed["steps"]["run"])
    wait_until(lambda: driver.poll() is not None or finished_units(store) >= units, "the moment to kill")
    time.sleep(rng.random() * scene.seconds / 20)
    with suppress(ProcessLookupError, psutil.NoSuchProcess):
        if victim == "driver":
            driver.kill()
        elif victim == "worker":
            for worker in workers_of(driver)[:1]:
                worker.kill()
        else:
            os.killpg(driver.pid, signal.SIGKILL if victim == "all" else signal.SIGINT)
    outcome = finish(driver)
    print(victim, "after", units, "units:", outcome.code, outcome.err)
    assert victim != "worker" or outcome.code == 0
    assert_no_orphans(driver)

    scene.assert_heals(store, **scratch)
    assert not [path for path in (tmp_path / "scratch").rglob("*") if path.is_file()]
    backend = Store.open(store).backend
    assert not [file for file in backend.list("tmp") if file.key.startswith(("tmp/objects", "tmp/cache"))]
    assert not list(backend.list("leases"))


@slow
def test_a_rerun_redoes_only_unfinished_units(scene, tmp_path):
    driver = scene.start(tmp_path)
    wait_until(lambda: finished_units(tmp_path) >= 8, "some units")
    driver.kill()
    finish(driver)
    assert_no_orphans(driver)
    done = finished_units(tmp_path)
    assert scene.assert_heals(tmp_path)["steps"]["reused"] >= done


@slow
def test_a_download_goes_on_after_a_kill(scene, tmp_path):
    scene.mirror.fail("multistream2.xml", stall_after=5000)
    driver = scene.start(tmp_path)
    wait_until(lambda: any(5000 < file.size < 5500 for file in Store.open(tmp_path).backend.list("tmp")), "bytes")
    driver.kill()
    finish(driver)
    scene.assert_heals(tmp_path)
    assert scene.mirror.gets("multistream2.xml")[-1].headers["Range"] == "bytes=5000-"


def test_a_worker_that_is_still_starting_is_deaf_to_ctrl_c(capfd):
    with PoolRunner(2, Progress()) as pool:
        before = set(psutil.Process().children())
        pool.warm_up()
        pool._pool._thread.submit(int).result()  # which has started them
        started = set(psutil.Process().children()) - before
        for process in started:
            process.send_signal(signal.SIGINT)
        assert pool.submit(os.getpid).result() in [process.pid for process in started]
    assert not capfd.readouterr().err


@slow
def test_ctrl_c_does_not_wait_for_a_stalled_server(scene, tmp_path):
    scene.mirror.fail("multistream2.xml", stall_after=5000)
    driver = scene.start(tmp_path, env={"VERITOK_TIMEOUT": "3600"})
    wait_until(lambda: finished_units(tmp_path) >= 4, "some units")
    os.killpg(driver.pid, signal.SIGINT)
    outcome = finish(driver)
    assert (outcome.code, outcome.err.splitlines()) == (
        130,
        ["error: interrupted; run the command again to go on from here"],
    )
    assert_no_orphans(driver)
    assert veritok.gc(tmp_path).kept_objects == 0


@slow
def test_a_plan_that_is_told_to_stop_leaves_no_text_behind(tmp_path):
    support.write(tmp_path / "a.jsonl", [{"text": support.prose(number)} for number in range(50)])
    code = "import time\ndef keep(document):\n    time.sleep(0.2)\n    return document.text\n"
    support.write(tmp_path / "slow.py", code)
    recipe = '[source]\nfiles = "a.jsonl"\nfilters = [{ use = "python", file = "slow.py", function = "keep" }]'
    (scratch := tmp_path / "tmp").mkdir()
    plan = "plan", support.write(tmp_path / "a.toml", recipe), "--store", tmp_path / "store"
    driver = start(*plan, env={"TMPDIR": str(scratch)})
    wait_until(lambda: any(scratch.glob("veritok-plan-*/cache/*/*")), "the sample's text")
    driver.terminate()
    assert finish(driver).code == 143
    assert list(scratch.glob("veritok-*")) == []
    assert_no_orphans(driver)


@slow
def test_two_builds_race_to_one_entry(scene, s3_store, tmp_path):
    for store in tmp_path, s3_store:
        drivers = [scene.start(store) for _ in range(2)]
        assert [result_of(driver)["dataset"] for driver in drivers] == [scene.undisturbed["dataset"]] * 2
        assert len(refs.history(Store.open(store), "monthly")) == 1
        assert_sound(store)


@slow
@pytest.mark.parametrize("room", [4_000, 20_000])
def test_a_disk_without_room_gets_one_line(scene, tmp_path, room):
    driver = scene.start(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    outcome = finish(driver)
    assert (outcome.code, "Traceback" in outcome.err) == (3, False)
    assert "File too large" in outcome.err.splitlines()[-1]
    assert_no_orphans(driver)
    scene.assert_heals(tmp_path)


@slow
@pytest.mark.usefixtures("no_waiting")
def test_a_build_outlasts_an_s3_that_is_busy_and_cuts_answers_short(scene, s3_proxy):
    for digit in "0123456789abcdef":
        s3_proxy.fail(f"sha256/{digit}", method="GET", cut_after=10)
        s3_proxy.fail(f"sha256/{digit}", method="PUT", status=503, times=2)
        s3_proxy.fail(f"cache/{digit}", reset=True)
    s3_proxy.fail("refs/", method="PUT", reset=True)
    assert builds.build(scene.recipe, s3_proxy.store).dataset == scene.undisturbed["dataset"]
    assert len(refs.history(Store.open(s3_proxy.store), "monthly")) == 1


def test_a_build_heals_what_repair_set_aside(mirror, tmp_path):
    processes.publish_month(mirror, pages=30)
    recipe, store = support.write(tmp_path / "r.toml", processes.monthly_recipe(mirror)), Store.open(tmp_path / "s")
    built = builds.build(recipe, store)
    for listed in list(store.backend.list("objects"))[::2]:
        store.backend.write(listed.key, [b"damaged"])
    store.backend.write(object_key(built.corpus), [b"damaged"])
    assert support.run("verify", "monthly", "--repair", "--store", store).code == 1
    assert builds.build(recipe, store).dataset == built.dataset
    assert support.run("verify", "monthly", "--store", store).code == 0


class Deaths(Job):
    folder: str
    times: int


class Survived(Record):
    attempts: int


def die(store, job):
    attempts = len(os.listdir(job.folder)) + 1
    Path(job.folder, str(attempts)).touch()
    if job.times < 0:
        raise InputError("bad data")
    if attempts <= job.times:
        os.kill(os.getpid(), signal.SIGKILL)
    return Survived(attempts=attempts)


@slow
def test_a_killed_worker_is_replaced_but_not_for_ever_and_bad_data_is_not_retried(tmp_path_factory):
    def run(times):
        job = Deaths(folder=str(tmp_path_factory.mktemp("deaths")), times=times, label="it")
        return Scheduler(store, pool).run(step, job)

    step, store = Step("die", Survived, "extract", die), Store.open(tmp_path_factory.mktemp("store"))
    with PoolRunner(2, Progress()) as pool:
        assert run(1).attempts == 2
        with pytest.raises(UnreachableError, match="died 5 times during die it"):
            run(99)
        with pytest.raises(InputError, match="bad data"):
            run(-1)
