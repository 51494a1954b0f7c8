"""Carrying out an order: run the pipeline under a lease, and then publish what it made."""

import time
from dataclasses import dataclass
from functools import partial

from veritok.configs.recipe import Recipe
from veritok.flows.orders import Order
from veritok.flows.pipeline import Built, run_pipeline
from veritok.flows.progress import Progress
from veritok.flows.result import BuildResult
from veritok.flows.scheduler import Runner, Scheduler
from veritok.flows.succession import check_succession
from veritok.storage import refs
from veritok.storage.digests import short
from veritok.storage.leases import Lease, shared_lease
from veritok.storage.runs import RunRecord, add_run, run_journal


@dataclass(frozen=True)
class Published:
    result: BuildResult
    moved: bool


def carry_out(order: Order, runner: Runner, progress: Progress, dated: Recipe | None = None) -> Published:
    """`dated` is the order's recipe with `latest` made a date, if the caller has chosen the dumps already."""
    started = time.perf_counter()
    with shared_lease(order.store, f"a build of {order.name}") as lease:
        if refs.head(order.store, order.name) is None:  # a first build has work to do; a later one often has none
            runner.warm_up()
        scheduler = Scheduler(order.store, runner, progress)
        built = run_pipeline(dated or order.recipe, scheduler, order.until)
        scheduler.expect("publish", 0)
        if any(tally.run for tally in scheduler.tallies.values()) or not run_journal(order.store, built.last).length():
            seconds = round(time.perf_counter() - started, 3)
            record = RunRecord(runner=runner.name, workers=runner.workers, seconds=seconds, origins=built.origins)
            add_run(order.store, built.last, record)
        moved = _publish(order, built, lease)
        scheduler.finish("publish", f"{order.name} {'is now' if moved else 'is still'} {short(built.last)}")
        return Published(BuildResult.of(built, order.name, scheduler), moved)


def _publish(order: Order, built: Built, lease: Lease) -> bool:
    """The ref moves last, so it never names anything incomplete or not yet signed."""
    check = partial(check_succession, order, built)
    if order.key:
        from veritok.tasks.sign import sign_artifact

        check(refs.head(order.store, order.name))  # what is refused the name isn't signed under it
        sign_artifact(order.store, built.last, order.name, order.key)
    lease.confirm()
    return refs.set_ref(order.store, order.name, built.last, check)
