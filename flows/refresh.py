"""A refresh: build the newest month that all of a recipe's wikis have, unless the ref is there already."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from veritok.configs.loading import RecipeLike
from veritok.flows import orchestration
from veritok.flows.build import BuildResult, run_build
from veritok.flows.compute import Compute
from veritok.flows.latest import SupersededError, dates_on_offer, follows_latest, held_dates, source_name, with_dates
from veritok.flows.requests import DEFAULT_MAX_SHRINK, BuildRequest, Caller, make_request
from veritok.storage.store import StoreLike
from veritok.tasks.download.mirror import day_of
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner

if TYPE_CHECKING:
    from veritok.storage.signing import KeyLike

log = logging.getLogger(__name__)

Status = Literal["moved", "unchanged", "waiting", "superseded"]

_EXPLANATIONS: dict[Status, str] = {
    "moved": "{name} has moved to the new build",
    "unchanged": "nothing new: {name} is up to date",
    "waiting": "nothing to build yet: the wikis of {name} have no finished month in common",
    "superseded": "nothing new: {name} has a newer dump already",
}


@dataclass(frozen=True)
class RefreshResult:
    """The fields are the keys of `veritok refresh --json`."""

    name: str
    status: Status
    dates: dict[str, str]
    """The dump that was chosen for each source whose date is `latest`."""
    build: BuildResult | None

    @property
    def digest(self) -> str | None:
        """With `store`, this lets it stand for its build wherever a REF is taken."""
        return self.build.digest if self.build else None

    @property
    def store(self) -> str | None:
        return self.build.store if self.build else None

    def __str__(self) -> str:
        return _EXPLANATIONS[self.status].format(name=self.name)


def refresh(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    name: str | None = None,
    edition: int | None = None,
    max_shrink: float = DEFAULT_MAX_SHRINK,
    workers: int | None = None,
    dask: str | None = None,
    slurm: int | None = None,
    prefect: bool | None = None,
    key: "KeyLike | None" = None,
    run_code: bool = False,
    progress: Progress | None = None,
) -> RefreshResult:
    """Build the newest month that all of a recipe's wikis have, and move the ref. With nothing new, change nothing.

    If a source has lost more than the share `max_shrink` of its documents, this raises `IntegrityError` and leaves
    the ref alone. The other arguments are those of `build`.
    """
    request = make_request(recipe, store, name=name, edition=edition, key=key, max_shrink=max_shrink, run_code=run_code)
    compute = Compute(workers, dask, slurm, prefect)
    with compute.start(progress) as runner:
        if not compute.is_flow():
            return run_refresh(request, runner)
        shown = {**request.parameters, **compute.parameters, "max_shrink": max_shrink, "run_code": run_code}
        result: RefreshResult = orchestration.deployed.refresh(**shown, caller=Caller(request, runner))
        return result


def run_refresh(request: BuildRequest, runner: Runner) -> RefreshResult:
    """With no new dump the build still runs, to notice a changed recipe or file. It finds all else in the cache."""
    following = filter(follows_latest, request.recipe.source)
    dates = _newest_common_month({source_name(source): dates_on_offer(source, request) for source in following})
    if dates is None:
        return RefreshResult(request.name, "waiting", {}, None)
    held = held_dates(request)
    if any(day_of(date) < day_of(held.get(name, "")) for name, date in dates.items()):
        return RefreshResult(request.name, "superseded", dates, None)
    for name, date in dates.items():
        log.info(f"{name}: the dump of {date}")
    try:
        result, moved = run_build(request, runner, with_dates(request.recipe, dates))
    except SupersededError:
        return RefreshResult(request.name, "superseded", dates, None)
    return RefreshResult(request.name, "moved" if moved else "unchanged", dates, result)


def _newest_common_month(offers: dict[str, Iterator[str]]) -> dict[str, str] | None:
    """Each offer lists dates newest first. It is read no further than needed, as each date costs a request."""
    dates = {name: next(offer) for name, offer in offers.items()}
    while len({day_of(date)[:6] for date in dates.values()}) > 1:
        ahead = max(dates, key=lambda name: day_of(dates[name]))
        log.info(f"{ahead} has a dump of {dates[ahead]}, but not every wiki has that month")
        if (older := next(offers[ahead], None)) is None:
            return None
        dates[ahead] = older
    return dates
