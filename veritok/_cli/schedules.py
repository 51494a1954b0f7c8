"""`veritok refresh` and `veritok serve`."""

import sys

import veritok
from veritok._cli.build import print_summary
from veritok._cli.common import (
    EditionOption,
    JsonOption,
    KeyOption,
    RunCodeOption,
    RunOptions,
    StoreOption,
    WorkerOptions,
    print_json,
    quieten_prefect,
    say,
)
from veritok._cli.progress import show_progress
from veritok.errors import InputError


def refresh(
    recipe: str,
    /,
    *,
    name: str | None = None,
    edition: EditionOption = None,
    max_shrink: float = 0.05,
    running: RunOptions = RunOptions(),
    key: KeyOption = None,
    run_code: RunCodeOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Look for a new dump, build it and move the ref. With nothing new, change nothing.

    Example: veritok refresh simplewiki --store s3://bucket/veritok

    Parameters
    ----------
    recipe
        A TOML file or a shipped recipe. With several wikis, it takes the newest month that all have.
    name
        The ref to move. Default: the recipe's name.
    max_shrink
        Fail, and leave the ref alone, if a source lost more than this share of its documents.
    """
    quieten_prefect()
    with show_progress() as progress:
        result = veritok.refresh(
            recipe,
            store,
            name=name,
            edition=edition,
            max_shrink=max_shrink,
            key=key,
            run_code=run_code,
            progress=progress,
            **vars(running),
        )
    if as_json:
        print_json(result)
    elif result.build and result.status == "moved":
        print_summary(result.build, store)
    else:
        say(str(result))


def serve(
    recipe: str,
    /,
    *,
    cron: str = "0 6 * * *",
    keep: int | None = None,
    gc_cron: str = "0 3 * * 0",
    name: str | None = None,
    edition: EditionOption = None,
    max_shrink: float = 0.05,
    running: WorkerOptions = WorkerOptions(),
    key: KeyOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refresh a recipe on a schedule, on this machine, until stopped. It needs a Prefect server.

    Example: veritok serve simplewiki --cron '0 6 * * *' --keep 3

    Parameters
    ----------
    recipe
        A TOML file or a shipped recipe. A file is read again for every run.
    cron
        When to look for a new dump, in UTC.
    keep
        Also run gc on a schedule, keeping the data of the ref's last N entries.
    gc_cron
        When to run gc, in UTC.
    name
        The ref to move. Default: the recipe's name.
    max_shrink
        Fail a run, and leave the ref alone, if a source lost more than this share of its documents.
    """
    from veritok.flows import compute, orchestration  # the client lists this command, but has no flows

    if not compute.configured_api():
        raise InputError(
            "a schedule lives in a Prefect server: run `prefect server start`, and set PREFECT_API_URL to "
            "http://127.0.0.1:4200/api. Or have the system's cron call `veritok refresh`"
        )
    orchestration.serving.serve_recipe(
        recipe,
        store,
        cron=cron,
        keep=keep,
        gc_cron=gc_cron,
        name=name,
        edition=edition,
        max_shrink=max_shrink,
        compute=compute.Compute(**vars(running)),
        key=key,
        announce=lambda deployments: _announce(deployments, as_json),
    )


def _announce(deployments: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"deployments": deployments})
    else:
        say("Serving until stopped. To start a run now:")
        for deployment in deployments:
            say(f"  prefect deployment run {deployment}")
    sys.stdout.flush()
