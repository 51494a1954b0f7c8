"""The flows `build`, `refresh` and `gc`, for deployments and the command line alike, and `audit`.

Prefect makes its forms from their signatures and docstrings.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import signature
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, ParamSpec, TypeVar

from prefect import get_run_logger
from prefect.context import FlowRunContext
from prefect.states import Cancelled
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from veritok._util.text import slug
from veritok._util.urls import redact, scheme_of
from veritok.configs.loading import MAX_RECIPE_BYTES, parse_recipe_file, parse_toml
from veritok.errors import InputError
from veritok.flows.build import BuildResult, run_build
from veritok.flows.compute import Compute
from veritok.flows.orchestration.artifacts import publish_summary
from veritok.flows.orchestration.blocks import aws_credentials, signing_key
from veritok.flows.orchestration.server import flow, mark_dead_runs
from veritok.flows.orchestration.task_runs import as_task_runs
from veritok.flows.refresh import RefreshResult, run_refresh
from veritok.flows.requests import DEFAULT_MAX_SHRINK, BuildRequest, Caller, make_request
from veritok.storage.backends import AbsentError
from veritok.storage.gc import Garbage, collect
from veritok.storage.leases import shared_lease
from veritok.storage.store import Store
from veritok.tasks.download.transport import read_small
from veritok.tasks.scheduler import Runner

P = ParamSpec("P")
T = TypeVar("T")

Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]


def _one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """Cancel a deployment's run while the one before it is still going, and take over from one that has died.

    A lease in the store tells, as it ends with its holder. Prefect's own limit keeps a slot taken for good if its
    server dies together with the run.
    """

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        context = FlowRunContext.get()
        if not (context and (this := context.flow_run) and this.deployment_id):
            return function(*args, **kwargs)
        given = signature(function).bind(*args, **kwargs).arguments
        with aws_credentials(given.get("credentials")):
            store = Store.open(_lasting(given["store"]))
            with shared_lease(store, f"a run of the deployment {this.deployment_id}", has_twins=True) as lease:
                if twin := lease.elder_twin():
                    return Cancelled(message=f"{twin} is still going")
                mark_dead_runs(this)
                return function(*args, **kwargs)

    return run


@flow("veritok-build")
@_one_at_a_time
def build(
    recipe: str | dict[str, Any],
    store: str,
    name: str | None = None,
    overrides: dict[str, Any] | None = None,
    limit: Positive | None = None,
    until: Literal["corpus", "tokenizer"] | None = None,
    workers: Positive | None = None,
    dask: str | None = None,
    credentials: str | None = None,
    key: str | None = None,
    edition: Positive | None = None,
    run_code: bool = False,
    slurm: Positive | None = None,
    caller: SkipJsonSchema[Any] = None,
) -> BuildResult:
    """Build a recipe into a store, and move a ref to the result.

    Args:
        recipe: TOML text or tables, the URL of a .toml file, a shipped recipe's name, or a path on the worker.
        store: An s3:// URL, or the absolute path of a folder on the worker.
        name: The ref to move. By default the recipe's name, with -trial added if there are overrides or a limit.
        overrides: Values for dotted keys of the recipe, such as {"tokenizer.vocab_size": 8000}.
        limit: Read only this many pages or records of each source.
        until: Stop after this artifact.
        workers: How many units run at once. By default one a core.
        dask: The address of a Dask scheduler to run the units on, such as tcp://dask-scheduler:8786.
        credentials: A block with the S3 keys: secret/NAME, aws-credentials/NAME or minio-credentials/NAME.
        key: The key to sign with: the block secret/NAME, or a path on the worker.
        edition: Which corrections apply, in place of the recipe's own edition.
        run_code: Allow a python filter whose file comes from the store or a URL.
        slurm: How many Slurm jobs to run the units in, with the worker's config for dask-jobqueue.
    """
    with aws_credentials(credentials), _running(caller, Compute(workers, dask, slurm)) as runner:
        options = {"name": name, "overrides": overrides, "limit": limit, "until": until, "edition": edition}
        request = caller.request if caller else _request(recipe, store, key, run_code=run_code, **options)
        result, _ = run_build(request, runner)
        publish_summary(result)
    return result


@flow("veritok-refresh")
@_one_at_a_time
def refresh(
    recipe: str | dict[str, Any],
    store: str,
    name: str | None = None,
    max_shrink: Share = DEFAULT_MAX_SHRINK,
    workers: Positive | None = None,
    dask: str | None = None,
    credentials: str | None = None,
    key: str | None = None,
    edition: Positive | None = None,
    run_code: bool = False,
    slurm: Positive | None = None,
    caller: SkipJsonSchema[Any] = None,
) -> RefreshResult:
    """Look for a new dump, build it and move the ref. With nothing new, change nothing.

    Args:
        recipe: TOML text or tables, the URL of a .toml file, a shipped recipe's name, or a path on the worker.
        store: An s3:// URL, or the absolute path of a folder on the worker.
        name: The ref to move. By default the recipe's name.
        max_shrink: Fail, and leave the ref alone, if a source lost more than this share of its documents.
        workers: How many units run at once. By default one a core.
        dask: The address of a Dask scheduler to run the units on, such as tcp://dask-scheduler:8786.
        credentials: A block with the S3 keys: secret/NAME, aws-credentials/NAME or minio-credentials/NAME.
        key: The key to sign with: the block secret/NAME, or a path on the worker.
        edition: Which corrections apply, in place of the recipe's own edition.
        run_code: Allow a python filter whose file comes from the store or a URL.
        slurm: How many Slurm jobs to run the units in, with the worker's config for dask-jobqueue.
    """
    with aws_credentials(credentials), _running(caller, Compute(workers, dask, slurm)) as runner:
        options = {"name": name, "max_shrink": max_shrink, "edition": edition, "run_code": run_code}
        result = run_refresh(caller.request if caller else _request(recipe, store, key, **options), runner)
        get_run_logger().info("%s", result)
        if result.build and result.status == "moved":
            publish_summary(result.build)
    return result


@flow("veritok-gc")
def gc(
    store: str,
    keep: Positive | None = None,
    names: list[str] | None = None,
    delete: bool = False,
    credentials: str | None = None,
) -> Garbage:
    """Free what no ref needs. While a build is running, it refuses to delete.

    Args:
        store: An s3:// URL, or the absolute path of a folder on the worker.
        keep: Also free all but the last so many entries of each ref.
        names: Apply keep to these refs only.
        delete: Really delete. Otherwise only report.
        credentials: A block with the S3 keys: secret/NAME, aws-credentials/NAME or minio-credentials/NAME.
    """
    with aws_credentials(credentials):
        garbage = collect(Store.open(_lasting(store)), keep, names or (), delete=delete)
    get_run_logger().info("%s", garbage)
    return garbage


@flow("veritok-audit", validate_parameters=False)
def audit(digest: str, store: str, caller: Any) -> None:
    """Build an artifact again from its raw bytes, and fail if the result differs. `veritok audit --all` starts it."""
    work, runner = caller
    with as_task_runs(runner) as tasks:
        work(tasks)


@contextmanager
def _running(caller: Caller | None, compute: Compute) -> Iterator[Runner]:
    with caller.runner if caller else compute.start() as runner, as_task_runs(runner) as tasks:
        yield tasks


def _request(recipe: str | dict[str, Any], store: str, key: str | None, **options: Any) -> BuildRequest:
    tables = _received(recipe) if isinstance(recipe, str) else recipe
    return make_request(tables, _lasting(store), key=signing_key(key), **options)


def _received(recipe: str) -> str | dict[str, Any]:
    """A recipe in one of the forms that need no disk in common with its author, as tables."""
    if "\n" in recipe.strip():
        return parse_toml(recipe, "the recipe parameter")
    path = PurePosixPath(redact(recipe))
    if not scheme_of(recipe) or path.suffix.lower() != ".toml":
        return recipe.strip()
    try:
        data = read_small(recipe, MAX_RECIPE_BYTES)
    except AbsentError:
        raise InputError(f"{redact(recipe)}: no such file") from None
    return {"name": slug(path.stem), **parse_recipe_file(data, redact(recipe))}


def _lasting(store: str) -> str:
    if not scheme_of(store) and not Path(store).expanduser().is_absolute():
        raise InputError(f"the store {store!r} is a relative path, and a run's working folder is deleted after it")
    return store
