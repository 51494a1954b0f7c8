"""`veritok.build`, `refresh` and `gc`. Each runs as the flow of its name if a Prefect API is configured."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from veritok.configs.loading import RecipeLike
from veritok.flows import orchestration
from veritok.flows.build import BuildResult, run_build
from veritok.flows.pipeline import Until
from veritok.flows.pool import open_runner
from veritok.flows.prefect_api import configured_api, is_flow_if_reachable
from veritok.flows.refresh import RefreshResult, run_refresh
from veritok.flows.requests import DEFAULT_MAX_SHRINK, Caller, make_request
from veritok.storage.gc import Garbage, check_retention, collect
from veritok.storage.store import Store, StoreLike
from veritok.tasks.progress import Progress

if TYPE_CHECKING:
    from veritok.storage.signing import KeyLike


def build(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    until: Until = None,
    name: str | None = None,
    edition: int | None = None,
    workers: int | None = None,
    dask: str | None = None,
    prefect: bool | None = None,
    key: "KeyLike | None" = None,
    run_code: bool = False,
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
        edition: Which corrections apply, in place of the recipe's own `edition`.
        workers: How many units run at once. By default, one a core.
        dask: The address of a Dask scheduler to run the units on, in place of this machine's cores.
        prefect: Whether to run as a Prefect flow. By default it does if a Prefect API is configured.
        key: Sign the result, before the ref moves, with this private key: a path, or the bytes of the file.
        run_code: Allow a python filter whose file comes from the store or a URL.
        progress: Is told how far the build has come.
    """
    request = make_request(
        recipe,
        store,
        overrides=overrides,
        limit=limit,
        until=until,
        name=name,
        edition=edition,
        key=key,
        run_code=run_code,
    )
    with open_runner(workers, dask) as runner:
        if not _is_flow(prefect):
            return run_build(request, runner, progress or Progress())[0]
        runner.warm_up()  # while Prefect is being imported
        caller = Caller(runner, progress or Progress(), request.key)
        recipe, store, name = request.parameters()
        return orchestration.deployed.build(
            recipe, store, name, until=until, workers=workers, dask=dask, run_code=run_code, caller=caller
        )


def refresh(
    recipe: RecipeLike,
    store: StoreLike = None,
    *,
    name: str | None = None,
    edition: int | None = None,
    max_shrink: float = DEFAULT_MAX_SHRINK,
    workers: int | None = None,
    dask: str | None = None,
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
    with open_runner(workers, dask) as runner:
        if not _is_flow(prefect):
            return run_refresh(request, runner, progress or Progress())
        caller = Caller(runner, progress or Progress(), request.key)
        recipe, store, name = request.parameters()
        return orchestration.deployed.refresh(
            recipe, store, name, max_shrink, workers, dask, run_code=run_code, caller=caller
        )


def gc(store: StoreLike = None, *, keep: int | None = None, names: Sequence[str] = (), delete: bool = False) -> Garbage:
    """Find what no ref needs: intermediate results, the work of failed builds, and the data of removed refs.

    Args:
        store: A folder or an s3:// URL.
        keep: Also release all but the last `keep` entries of each ref. By default every entry keeps its data.
        names: Apply `keep` to these refs only.
        delete: Really delete. Nothing is deleted while a build is live, or if a needed manifest can't be read.
    """
    opened = Store.open(store)
    check_retention(keep)
    if is_flow_if_reachable():  # a full disk stops the server too
        return orchestration.deployed.gc(opened.backend.url, keep=keep, names=list(names), delete=delete)
    return collect(opened, keep, names, delete=delete)


def _is_flow(choice: bool | None) -> bool:
    return configured_api() is not None if choice is None else choice
