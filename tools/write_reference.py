"""Write what is made from the code: the recipe's JSON Schema, docs/keys.md, and the table in docs/command-line.md.

Run `python -m tools.write_reference` after changing a key, a filter, an edition or a command. A test holds the files
current.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from cyclopts import App

from tools.recipe_schema import Schema, recipe_schema
from veritok._cli.common import make_app
from veritok._curation.filters import FILTERS, filter_class
from veritok.configs.editions import CHANGES, FIRST

ROOT = Path(__file__).parent.parent

_KEYS = """\
# Recipe keys

<!-- tools/write_reference.py writes this page from the descriptions in the code. -->

A size is a number of bytes, or text such as `"64MiB"` or `"500kB"`. A list of files, fields, titles or filters that has
one item may be written as that item. `veritok schema` prints these keys as a JSON Schema, for your editor."""

_SECTIONS = (
    ("Recipe", "## Top level", ""),
    ("SourceSettings", "## `[source]`", "Give `wiki`, `files` or `corpus`."),
    ("FileSettings", "### A file", "An entry of `files`, `decontaminate` or `exclude` is a path, or a table of these."),
    ("CorpusSettings", "## `[corpus]`", ""),
    ("EvaluationSettings", "### An evaluation file", "An entry of `decontaminate` also takes these."),
    ("TrainSettings", "## `[tokenizer]`", ""),
    ("ImportSettings", "### An imported tokenizer", "With `from`, it takes the four roles above, and these."),
    ("ShardSettings", "## `[shards]`", ""),
)
_FILTERS = """\
## Filters

A filter is written as `{ use = "gopher_quality", min_words = 100 }`. A document that is below a `min_` key or above a
`max_` key is dropped."""
_EDITIONS = """\
## What each edition changes

An [edition](recipes.md#editions) has the changes of all those before it."""

_SHOWN_ELSEWHERE = {"use", "url"}
_TABLES = {"source", "corpus", "tokenizer", "shards"}
"""The top level's keys that have sections of their own. A source's `corpus` is an ordinary key."""
_SHARED_OPTIONS = {"--store", "--json"}
_COMMANDS = re.compile(r"^\| Command \|.*\n(?:\|.*\n)+", re.MULTILINE)


def files() -> dict[Path, str]:
    """What each file should hold."""
    schema, page = recipe_schema(), ROOT / "docs" / "command-line.md"
    commands = _table(("Command", "Does", "Options"), _command_rows(make_app()))
    return {
        ROOT / "configs" / "recipe.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n",
        ROOT / "docs" / "keys.md": "\n\n".join(filter(None, _keys_page(schema))) + "\n",
        page: _COMMANDS.sub(lambda _: commands + "\n", page.read_text(encoding="utf-8")),
    }


def _keys_page(schema: Schema) -> Iterator[str]:
    tables = {name: table if "properties" in table else table["anyOf"][1] for name, table in _models(schema).items()}
    yield _KEYS
    for name, heading, note in _SECTIONS:
        above = {"EvaluationSettings": "FileSettings", "ImportSettings": "TrainSettings"}.get(name)
        yield from (heading, note, _key_table(tables[name], tables[above]["properties"] if above else {}))
    yield _FILTERS
    for name in FILTERS:
        table = tables[filter_class(name).__name__]
        yield from (f"### `{name}`", table["description"], _key_table(table, {}))
    changes = [(str(change.edition), change.description) for change in CHANGES if change.edition > FIRST]
    yield from (_EDITIONS, _table(("Edition", "Change"), changes))


def _models(schema: Schema) -> dict[str, Schema]:
    return {"Recipe": schema, **schema["definitions"]}


def _key_table(table: Schema, above: Schema) -> str:
    """Keys with one description share a row. Those that `above` has described are left out."""
    left_out = _SHOWN_ELSEWHERE | (_TABLES if table["properties"].keys() >= _TABLES else set())
    keys = {name: key for name, key in table["properties"].items() if name not in left_out}
    rows = []
    for meaning, run in groupby((name for name in keys if keys[name] != above.get(name)), lambda n: _meaning(keys[n])):
        names = list(run)
        defaults = ["required" if name in table.get("required", ()) else _default(keys[name]) for name in names]
        rows.append((", ".join(f"`{name}`" for name in names), ", ".join(filter(None, defaults)), meaning))
    return _table(("Key", "Default", "Meaning"), rows)


def _meaning(key: Schema) -> str:
    choices = ", ".join(f"`{choice}`" for choice in key.get("enum", ()))
    is_listed = choices and not key["description"].startswith("As in")
    return f"One of {choices}. {key['description']}" if is_listed else str(key["description"])


def _default(key: Schema) -> str:
    if "default" not in key:
        return ""
    is_size = "anyOf" in key and type(key["default"]) is int
    value = f"{key['default'] >> 20}MiB" if is_size else key["default"]
    return f"`{json.dumps(value)}`"


def _command_rows(app: App, words: tuple[str, ...] = ()) -> Iterator[tuple[str, str, str]]:
    if names := [name for name in app if not name.startswith("-")]:
        for name in names:
            yield from _command_rows(app[name], (*words, name))
        return
    arguments = [each for each in app.assemble_argument_collection() if each.show and each.name not in _SHARED_OPTIONS]
    usage = [_usage(each.name, each.required, each.is_var_positional()) for each in arguments if each.name[0] != "-"]
    options = " ".join(each.name for each in arguments if each.name[0] == "-")
    yield f"`{' '.join([*words, *usage])}`", app.help.partition("\n")[0], options and f"`{options}`"


def _usage(name: str, is_required: bool, is_repeated: bool) -> str:
    return f"{name}…" if is_repeated else name if is_required else f"[{name}]"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("  ", " ") for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
