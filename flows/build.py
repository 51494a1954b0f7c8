"""A build: run the pipeline, then publish what it made."""

import time
from collections.abc import Mapping
from typing import Any

from veritok.configs.loading import RecipeLike, load_recipe
from veritok.errors import InputError
from veritok.flows.pipeline import Built, Until, run_pipeline
from veritok.flows.pool import PoolRunner
from veritok.flows.progress import Progress
from veritok.flows.result import BuildResult
from veritok.flows.scheduler import Scheduler
from veritok.storage import refs
from veritok.storage.digests import short
from veritok.storage.runs import RunRecord, add_run, run_journal
from veritok.storage.store import Store, StoreLike


def build(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    until: Until = None,
    name: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> BuildResult:
    """Build a recipe into a store, and move a ref to the result.

    Args:
        recipe: A TOML file, a shipped recipe's name, a data file, or a recipe's tables as a dictionary.
        store: A folder or an s3:// URL. By default `VERITOK_STORE`, or else `./veritok-store`.
        overrides: Values for dotted keys of the recipe, such as `{"tokenizer.vocab_size": 8000}`.
        limit: Read only this many pages or records of each source.
        until: Stop after the `"corpus"` or the `"tokenizer"`.
        name: The ref to move. By default the recipe's name, with `-trial` added if there are overrides or a limit,
            and `-corpus` or `-tokenizer` if the build stops early.
        workers: How many processes to use. By default, one a core.
        progress: Is told how far the build has come.
    """
    if until not in (None, "corpus", "tokenizer"):
        raise InputError(f'until is "corpus" or "tokenizer", not {until!r}')
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}")
    changes = {**(overrides or {}), **({} if limit is None else {"source.limit": limit})}
    loaded = load_recipe(recipe, changes)
    ref = refs.check_name(name or "-".join(filter(None, [loaded.name, "trial" if changes else None, until])))
    started = time.perf_counter()
    with PoolRunner(workers) as runner:
        scheduler = Scheduler(Store.open(store), runner, progress)
        built = run_pipeline(loaded, scheduler, until)
    publish(scheduler, built, ref, time.perf_counter() - started)
    return BuildResult.of(built, ref, scheduler)


def publish(scheduler: Scheduler, built: Built, name: str, seconds: float) -> None:
    """The ref moves last, so it never names anything incomplete."""
    store = scheduler.store
    scheduler.expect("publish", 0)
    if any(tally.run for tally in scheduler.tallies.values()) or not run_journal(store, built.last).length():
        record = RunRecord(
            runner="pool", workers=scheduler.runner.workers, seconds=round(seconds, 3), origins=built.origins
        )
        add_run(store, built.last, record)
    moved = refs.set_ref(store, name, built.last)
    scheduler.finish("publish", f"{name} {'is now' if moved else 'is still'} {short(built.last)}")
