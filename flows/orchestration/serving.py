"""Deployments that this process serves itself: a schedule for one machine, with no work pool."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import Flow, serve
from prefect.client.schemas.schedules import CronSchedule
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from veritok._util.urls import redact, scheme_of
from veritok.configs.loading import shipped_names
from veritok.errors import InputError, UnreachableError
from veritok.flows.compute import Compute
from veritok.flows.orchestration import deployed
from veritok.flows.orchestration.blocks import SECRET, signing_key
from veritok.flows.orchestration.server import api_errors, api_failure
from veritok.flows.requests import make_request
from veritok.tasks.download.transport import is_web

log = logging.getLogger(__name__)

WAIT_FOR_API_SECONDS = 180


@api_errors()
def serve_recipe(
    recipe: str,
    store: str | None,
    *,
    cron: str,
    keep: int | None,
    gc_cron: str,
    name: str | None,
    edition: int | None,
    max_shrink: float,
    compute: Compute,
    key: str | None,
    announce: Callable[[list[str]], None],
) -> None:
    """Serve a refresh on `cron`, a build on demand, and a gc, which has a schedule if `keep` is given."""
    if keep is not None and keep < 1:
        raise InputError("--keep must be 1 or more")
    refreshing, collecting = _schedule(cron), _schedule(gc_cron)
    _wait_for_api()
    # What is wrong with the recipe or the key is said now, and not in the night.
    request = make_request(recipe, store, name=name, edition=edition, max_shrink=max_shrink, key=signing_key(key))
    shared = {
        "recipe": _from_anywhere(recipe),
        "store": _storable(request.store.backend.url),
        "name": name,
        "edition": edition,
        **compute.parameters,
        "key": key if not key or key.startswith(SECRET) else str(Path(key).expanduser().absolute()),
    }
    pruning = {"store": shared["store"], "keep": keep, "names": [request.name], "delete": keep is not None}
    deployments = [
        _deployment(deployed.refresh, request.name, {**shared, "max_shrink": max_shrink}, refreshing),
        _deployment(deployed.build, request.name, shared, None),
        _deployment(deployed.gc, request.name, pruning, collecting if keep else None),
    ]
    announce([f"{deployment.flow_name}/{deployment.name}" for deployment in deployments])
    serve(*deployments, print_starting_message=False)


def _wait_for_api() -> None:
    """The server is often started in the same breath, and takes a while to answer."""
    deadline = time.monotonic() + WAIT_FOR_API_SECONDS
    if failure := api_failure():
        log.info(f"{failure}; waiting up to {WAIT_FOR_API_SECONDS} s for it to start")
    while failure:
        if time.monotonic() > deadline:
            raise UnreachableError(f"{failure}: start the server, or correct PREFECT_API_URL")
        time.sleep(1)
        failure = api_failure()


def _deployment(flow: Flow[..., Any], name: str, parameters: dict[str, Any], schedule: CronSchedule | None) -> Any:
    return flow.to_deployment(
        name.replace(".", "-"),  # Prefect would take what follows a dot for a file's suffix
        parameters=parameters,
        schedules=[schedule] if schedule else [],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _schedule(cron: str) -> CronSchedule:
    try:
        return CronSchedule(cron=cron, timezone="UTC")
    except ValidationError:
        raise InputError(f"{cron!r} is not a cron schedule, such as '0 6 * * *' for 06:00 UTC every day") from None


def _from_anywhere(recipe: str) -> str:
    if scheme_of(recipe) or (recipe in shipped_names() and not Path(recipe).is_file()):
        return _storable(recipe)
    return str(Path(recipe).absolute())


def _storable(url: str) -> str:
    if is_web(url) and redact(url) != url:
        raise InputError(f"the URL {redact(url)} may hold a secret, and Prefect stores parameters: put it in a recipe")
    return url
