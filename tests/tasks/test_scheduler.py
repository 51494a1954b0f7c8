"""Jobs are futures: the driver holds no thread for one, and hands a runner only a few at a time."""

import shutil
import threading
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.servers import wait_until
from veritok import _curation
from veritok.errors import InputError
from veritok.flows.pool import PoolRunner
from veritok.storage.records import Record
from veritok.storage.store import Store
from veritok.tasks import step as steps
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner, Scheduler
from veritok.tasks.step import Job, step


class Number(Job):
    value: int


class Square(Record):
    value: int


@step("extract")
def square(store, job) -> Square:
    if job.value < 0:
        raise InputError("a negative number")
    return Square(value=job.value**2)


class ByHand(Runner):
    """Its jobs run when the test says so."""

    def __init__(self, workers):
        super().__init__("by hand", workers, 1, Progress())
        self.given = []

    def _send(self, job):
        self.given.append((job, future := Future()))
        return future

    def run_one(self):
        wait_until(lambda: self.given, "a job")
        job, future = self.given.pop(0)
        try:
            future.set_result(job())
        except InputError as error:
            future.set_exception(error)


def test_a_thousand_workers_take_no_more_threads_than_a_few(tmp_path):
    before = threading.active_count()
    with ByHand(1000) as runner:
        scheduler = Scheduler(Store.open(tmp_path), runner)
        futures = [scheduler.submit(square, Number(value=value)) for value in range(1100)]
        wait_until(lambda: len(runner.given) == 1008, "a job for each worker, and a few to spare")
        assert threading.active_count() - before <= 32
        for _ in futures:
            runner.run_one()
        assert [output.value for output in scheduler.gather(futures)] == [value**2 for value in range(1100)]


def test_a_cached_job_never_reaches_the_runner(tmp_path):
    with ByHand(1) as runner:
        scheduler = Scheduler(Store.open(tmp_path), runner)
        first = scheduler.submit(square, Number(value=3))
        runner.run_one()
        assert scheduler.run(square, Number(value=3, label="again")) == first.result()
        assert (scheduler.tallies["extract"].run, scheduler.tallies["extract"].reused) == (1, 1)


def test_on_a_cluster_the_workers_ask_the_cache(tmp_path):
    with ByHand(1) as runner:
        runner.is_cluster, scheduler = True, Scheduler(Store.open(tmp_path), runner)
        for _ in range(2):
            future = scheduler.submit(square, Number(value=3))
            runner.run_one()
            assert future.result() == Square(value=9)
        assert (scheduler.tallies["extract"].run, scheduler.tallies["extract"].reused) == (1, 1)


def test_workers_that_join_get_jobs_though_none_has_ended(tmp_path):
    with ByHand(1) as runner:
        runner.is_cluster, scheduler = True, Scheduler(Store.open(tmp_path), runner)
        for value in range(50):
            scheduler.submit(square, Number(value=value))
        wait_until(lambda: len(runner.given) == 9, "the first jobs")
        runner._workers = 42
        wait_until(lambda: len(runner.given) == 50, "the rest")


def test_jobs_are_made_only_as_results_are_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(Scheduler, "jobs_ahead", 3)
    made = []
    with PoolRunner(1, Progress()) as runner:
        jobs = (made.append(value) or Number(value=value, weight=value % 2) for value in range(20))
        results = Scheduler(Store.open(tmp_path), runner).stream(square, jobs)
        for value, output in enumerate(results):
            assert (output.value, len(made) <= value + 6) == (value**2, True)
    assert value == 19


def test_after_an_error_no_waiting_job_starts(tmp_path):
    with ByHand(1) as runner:
        scheduler = Scheduler(Store.open(tmp_path), runner)
        futures = [scheduler.submit(square, Number(value=-value)) for value in range(1, 100)]
        wait_until(lambda: len(runner.given) == 9, "the first jobs")
        runner.run_one()
        assert (len(runner.given), str(futures[-1].exception())) == (8, "a negative number")
        with pytest.raises(InputError, match="a negative number"):
            scheduler.submit(square, Number(value=1))


def test_a_step_in_the_driver_runs_a_few_at_a_time_and_is_not_cached(tmp_path):
    meeting, seen = threading.Barrier(2, timeout=60), []

    @step("download", in_driver=2)
    def meet(store, job) -> Square:
        seen.append(meeting.wait())
        return Square(value=job.value)

    with ByHand(1) as runner:
        scheduler = Scheduler(Store.open(tmp_path), runner)
        for _ in range(2):
            assert list(scheduler.map(meet, [Number(value=1)] * 4)) == [Square(value=1)] * 4
    assert (sorted(seen), runner.given) == ([0] * 4 + [1] * 4, [])


@pytest.mark.parametrize(("name", "counts"), [("kernel.abi3.so", True), ("words.cpython-311.pyc", False)])
def test_compiled_code_is_part_of_the_installation(tmp_path, monkeypatch, name, counts):
    package = shutil.copytree(Path(_curation.__file__).parent, tmp_path / "package")
    monkeypatch.setattr(steps, "find_spec", lambda _: SimpleNamespace(origin=package / "__init__.py"))
    found = []
    for data in b"one build", b"another":
        (package / name).write_bytes(data)
        found.append(steps.installation.__wrapped__())
    assert (found[0] != found[1]) == counts
