"""`veritok build`."""

import shlex
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import veritok
from veritok._cli.common import (
    EditionOption,
    JsonOption,
    KeyOption,
    RunCodeOption,
    RunOptions,
    StoreOption,
    print_json,
    quieten_prefect,
    say,
)
from veritok._cli.progress import show_progress
from veritok._util.text import describe_share, format_size, plural
from veritok.configs.loading import parse_override

if TYPE_CHECKING:
    from veritok.flows.build import BuildResult


def build(
    recipe: str,
    /,
    *,
    overrides: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    limit: int | None = None,
    until: Literal["corpus", "tokenizer"] | None = None,
    name: str | None = None,
    edition: EditionOption = None,
    running: RunOptions = RunOptions(),
    key: KeyOption = None,
    run_code: RunCodeOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a recipe into a store: download, extract, curate, train, tokenize, publish.

    Example: veritok build simplewiki --limit 1000 --set tokenizer.vocab_size=8000

    Parameters
    ----------
    recipe
        A TOML file, a shipped recipe (demo, demo-mix, simplewiki, enwiki), or just a data file.
    overrides
        Change one key of the recipe, as in corpus.min_chars=200 or source.filters.c4.min_sentences=3. May be repeated.
    limit
        A trial on the first pages of each source: only what they need is downloaded.
    until
        Stop after this artifact.
    name
        The ref to move. Default: the recipe's name; with --set or --limit, NAME-trial.
    """
    changes = dict(map(parse_override, overrides))
    quieten_prefect()
    with show_progress() as progress:
        result = veritok.build(
            recipe,
            store,
            overrides=changes,
            limit=limit,
            until=until,
            name=name,
            edition=edition,
            key=key,
            run_code=run_code,
            progress=progress,
            **vars(running),
        )
    if as_json:
        print_json(result)
    else:
        print_summary(result, store)


def print_summary(result: "BuildResult", store: str | None) -> None:
    """Print a build's chain and counts."""
    roots, by_source = result.roots, result.tokens_by_source or {}
    say("", f"Built {result.name}{' (partial: only the first records)' if result.partial else ''}")
    say(f"  raw root     {roots['raw']}")
    say(f"  text root    {roots['text']}  {plural(result.documents, 'document')}, {format_size(result.text_bytes)}")
    say(f"  ledger root  {roots['ledger']}  {sum(result.dropped.values()):,} dropped")
    if result.tokenizer:
        say(f"  tokenizer    {result.tokenizer}")
    if result.previous_tokenizer:
        say(f'    changed, and the ids with it; to keep the old one: [tokenizer] from = "{result.previous_tokenizer}"')
    if result.dataset:
        say(f"  tokens root  {roots['tokens']}  {result.tokens:,} tokens")
        for source, tokens in by_source.items() if len(by_source) > 1 else ():
            say(f"    {source}: {plural(result.sources[source], 'document')}, {describe_share(tokens, by_source)}")
        say(f"  chain root   {roots['chain']}")
    say(f"  dataset      {result.dataset}" if result.dataset else f"  corpus       {result.corpus}")
    if result.holes:
        say(f"  holes        {plural(result.holes, 'sentence')} lost a word to a template; see source.holes")
    if result.lost_rows:
        say(f"  tables       {plural(result.lost_rows, 'row')} left out, whose cells could not be placed")

    commands = [f"verify {result.name}", f"fetch {result.name} {result.name}-files"]
    if result.dataset:
        commands += [f"audit {result.name} --sample 3", f"report {result.name}"]
    say("", "Next:")
    for command in commands:
        say(f"  veritok {command}" + (f" --store {shlex.quote(store)}" if store else ""))
