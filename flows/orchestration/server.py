"""Talking to Prefect's server: what it may store, what its failures mean, and what goes into a run's log."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

import httpx
from prefect import Flow, get_client, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import MissingContextError, ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import (
    PREFECT_SERVER_EPHEMERAL_ENABLED,
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS,
    get_current_settings,
    temporary_settings,
)
from prefect.states import Crashed

from veritok._util.urls import redact
from veritok.errors import ForbiddenError, UnreachableError
from veritok.storage.leases import TWIN_SILENCE_SECONDS

P = ParamSpec("P")
T = TypeVar("T")

_MAX_PARAMETER_BYTES = 2**18
"""The server refuses a run whose parameters come to twice this."""


class _RedactingFlow(Flow[P, T]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _reaching_prefect(), api_errors():
            return super().__call__(*args, **kwargs)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the server is shown of a call from this process. The flow itself gets the real values."""
        shown = super().serialize_parameters({name: value for name, value in parameters.items() if name != "caller"})
        return {
            name: _redacted(value) if len(json.dumps(value)) <= _MAX_PARAMETER_BYTES else "<too large to show>"
            for name, value in shown.items()
        }


def flow(name: str, *, validate_parameters: bool = True) -> Callable[[Callable[P, T]], Flow[P, T]]:
    """Prefect's `@flow`, for parameters whose URLs can hold secrets. A run is named after the ref that it moves."""
    return lambda function: _RedactingFlow(
        function,
        name=name,
        flow_run_name=lambda: flow_run.parameters.get("name") or flow_run.name,
        validate_parameters=validate_parameters,
        persist_result=False,
    )


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    if isinstance(value, str):
        return "<a key>" if "-----BEGIN" in value else redact(value)
    return value


def mark_dead_runs(heir: FlowRun) -> None:
    """For a run that found no elder alive in its store. Nothing else tells Prefect that a host has died."""
    state = {"type": {"any_": ["RUNNING"]}}
    # One that has only just started may be about to take its lease.
    settled = datetime.now(UTC) - timedelta(seconds=TWIN_SILENCE_SECONDS)
    started = min(heir.start_time or settled, settled)
    elders = {"deployment_id": {"any_": [heir.deployment_id]}, "start_time": {"before_": started}, "state": state}
    crashed: Any = Crashed(message=f"it stopped without a word, and the run {heir.id} went on with its work")
    with get_client(sync_client=True) as client, suppress(httpx.HTTPStatusError, ObjectNotFound):
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(elders)):
            if run.id == heir.id or run.parameters.get("store") != heir.parameters.get("store"):
                continue
            client.set_flow_run_state(run.id, crashed)
            running = TaskRunFilter.model_validate({"flow_run_id": {"any_": [run.id]}, "state": state})
            marked: set[UUID] = set()
            while tasks := {task.id for task in client.read_task_runs(task_run_filter=running)} - marked:
                for task in tasks:
                    client.set_task_run_state(task, crashed, force=True)
                marked |= tasks


def api_failure() -> str | None:
    """Why the configured API can't be used, if it can't."""
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            return _describe(error)
    return None


@contextmanager
def api_errors() -> Iterator[None]:
    """Prefect lets its client's errors through, and they quote the API's URL with any password in it."""
    try:
        yield
    except httpx.HTTPError as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            raise ForbiddenError(f"{_describe(error)}: check PREFECT_API_KEY or PREFECT_API_AUTH_STRING") from None
        raise UnreachableError(f"{_describe(error)}: run the command again when it is back") from None


def _describe(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        reason = f"it answered {error.response.status_code}"
    else:
        reason = redact(str(error).partition("\n")[0]) or type(error).__name__
    return f"can't use the Prefect API at {redact(get_current_settings().api.url or 'its temporary server')} ({reason})"


@contextmanager
def _reaching_prefect() -> Iterator[None]:
    """Check that the configured API answers; with none configured, allow Prefect's temporary server."""
    if FlowRunContext.get():  # a subflow, whose parent has got through
        yield
        return
    if get_current_settings().api.url:
        if failure := api_failure():
            raise UnreachableError(f"{failure}: start the server, or build without it with --no-prefect")
        yield
        return
    os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
    # Its default of 20 s runs out on a new database.
    with temporary_settings(
        {PREFECT_SERVER_EPHEMERAL_ENABLED: True, PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: 180}
    ):
        yield


class _ToRunLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):
            get_run_logger().log(record.levelno, "%s", record.getMessage())


@contextmanager
def logging_to_prefect() -> Iterator[None]:
    """Put veritok's messages in the log of the current run, which Prefect also prints."""
    logger, handler = logging.getLogger("veritok"), _ToRunLog(logging.INFO)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
