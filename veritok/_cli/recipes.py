"""`veritok init`, `plan` and `schema`, which come before a first build."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from veritok import _init
from veritok._cli.common import EditionOption, JsonOption, RunCodeOption, StoreOption, print_json, say
from veritok._cli.terminal import tell
from veritok._util.files import replace_file, write_file, writing
from veritok._util.release import require_whole
from veritok._util.text import format_size, plural
from veritok.configs.loading import SCHEMA, parse_override
from veritok.errors import InputError

if TYPE_CHECKING:
    from veritok.flows.plan import Plan

_FILE_STATES = {"download": "to download", "stored": "in the store", "local": "on this machine"}
_FILES_LISTED = 3


def init(
    *data: str,
    output: Annotated[str, Parameter(name=["--output", "-o"])] = "recipe.toml",
    preset: str | None = None,
    language: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> None:
    """Look at data, and write a short recipe for it with the fields that were found.

    Example: veritok init notes.jsonl handbook/ simplewiki

    Parameters
    ----------
    data
        Files, folders, archives, globs or URLs, the names of wikis or crawls, or the folder of a fetched corpus.
    output
        The recipe to write.
    preset
        Write out the recipe of a well-known corpus: fineweb, fineweb-2 or dclm.
    language
        The language that the preset keeps, such as el or ell_Grek. By default, that of most of the text.
    format
        The files' format, where neither their start nor their suffix tells it.
    encoding
        The files' encoding, if it is not UTF-8 or UTF-16.
    force
        Replace the recipe if it exists.
    """
    path = Path(output).expanduser()
    if path.suffix.lower() != ".toml":
        raise InputError(f"{output} must end in .toml, or a build would take it for data")
    if path.exists() and not force:
        raise InputError(f"{output} exists: choose another name with -o, or add --force to replace it")
    require_whole("write a recipe")
    text = _init.draft_recipe(data, path.parent, format=format, encoding=encoding, preset=preset, language=language)
    with writing(path):
        (replace_file if force else write_file)(path, [text.encode()])
    say(*text.splitlines()[2:])
    tell("", f"Wrote {output}. Next:", *(f"  veritok {word} {shlex.quote(str(path))}" for word in ("plan", "build")))


def plan(
    recipe: str,
    /,
    *,
    overrides: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    edition: EditionOption = None,
    run_code: RunCodeOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what a build would download and reuse, and estimate from a sample what it would make. Nothing is stored.

    The sample is about 12 MB of each source, so it misses most duplicates. Of a file that can only be read from its
    start, such as a .gz, the sample is that start.

    Example: veritok plan simplewiki --set source.markup=markdown

    Parameters
    ----------
    recipe
        A TOML file, a shipped recipe, or just a data file.
    overrides
        Change one key of the recipe, as key.path=value. May be repeated.
    """
    from veritok.flows.plan import make_plan  # the client can't import these, and still has this command's help
    from veritok.flows.requests import make_request

    changes = dict(map(parse_override, overrides))
    planned = make_plan(make_request(recipe, store, overrides=changes, edition=edition, run_code=run_code))
    if as_json:
        print_json(planned)
    else:
        _print_plan(planned)


def schema() -> None:
    """Print the JSON Schema of a recipe, with which an editor completes and checks its keys.

    Example: veritok schema > recipe.schema.json

    Then start the recipe with the line: #:schema ./recipe.schema.json
    """
    print(SCHEMA.read_text(encoding="utf-8"), end="")


def _print_plan(planned: "Plan") -> None:
    say(f"Plan for {planned.name}")
    for state, words in _FILE_STATES.items():
        if files := [file for file in planned.files if file.state == state]:
            size = sum(file.size for file in files)
            about = "about " * any(file.is_guess for file in files)
            is_part = state == "download" and planned.download_bytes < size
            part = f", of which the limit needs about {format_size(planned.download_bytes)}" * is_part
            say(f"  {words:<17}{plural(len(files), 'file')}, {about}{format_size(size)}{part}")
            say(*(f"    {file.url}" for file in files[:_FILES_LISTED]), *["    …"] * (len(files) > _FILES_LISTED))
    cached = ", ".join(planned.cached) or ("no whole stage" if planned.reused_steps else "nothing")
    if planned.reused_steps and "tokenize" not in planned.cached:
        cached += f"; at least {plural(planned.reused_steps, 'step')} would be reused"
    say(f"  {'cached':<17}{cached}", "")

    estimate, about = planned.estimate, "" if planned.is_exact else "about "
    number = "{:,}".format if planned.is_exact else _rounded
    sampled = plural(sum(source.sampled_records for source in estimate.sources.values()), "record")
    say("Counted in full:" if planned.is_exact else f"Estimates, from a sample of {sampled}:")
    dropped = sum((Counter(source.dropped) for source in estimate.sources.values()), Counter[str]())
    say(f"  documents        {about}{number(estimate.documents)}")
    if dropped:
        say(f"  dropped          {', '.join(f'{why} {number(count)}' for why, count in dropped.most_common())}")
    say(f"  text             {about}{format_size(estimate.text_bytes)}")
    say(f"  tokens           {about}{number(estimate.tokens)}")
    for name, source in estimate.sources.items() if len(estimate.sources) > 1 else ():
        say(f"    {name}: {about}{number(source.documents)} documents, {number(source.tokens)} tokens")
    if "tokenize" not in planned.cached:
        minutes = "under a minute" if estimate.minutes < 1 else f"about {plural(round(estimate.minutes), 'minute')}"
        say(f"  store grows by   about {format_size(estimate.store_bytes)}")
        say(f"  time             {minutes} on this machine{', and the download' * bool(planned.download_bytes)}")


def _rounded(count: int) -> str:
    """To two digits, which is all that a sample can tell."""
    return f"{round(count, min(2 - len(str(count)), 0)):,}"
