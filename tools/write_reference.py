"""Write what is made from the code: the recipe's JSON Schema, docs/keys.md, and the ends of two more pages.

Run `python -m tools.write_reference` after changing a key, a filter, an edition, a command or a public function. A test
holds the files current.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from cyclopts import App, Argument

from tools.recipe_schema import Schema, recipe_schema
from veritok._cli.commands import GROUPS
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
    ("SourceSettings", "## `[source]`", "Give `wiki`, `crawl`, `files` or `corpus`."),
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
_MARK = "<!-- tools/write_reference.py writes the rest of this page from the code. -->"
_MADE_BY_USERS = {"Loader", "Receipt", "Trainer"}
_NOT_PROSE = re.compile(r"\n\s*(?:Args:|Example:|Parameters\n)(?s:.*)")


def files() -> dict[Path, str]:
    """What each file should hold."""
    schema, docs = recipe_schema(), ROOT / "docs"
    pages = {
        docs / "keys.md": _keys_page(schema),
        docs / "command-line.md": _below_mark(docs / "command-line.md", _commands()),
        docs / "python.md": _below_mark(docs / "python.md", _public_names()),
    }
    texts = {path: "\n\n".join(filter(None, parts)) + "\n" for path, parts in pages.items()}
    return {ROOT / "configs" / "recipe.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n", **texts}


def _below_mark(page: Path, parts: Iterable[str]) -> list[str]:
    return [page.read_text(encoding="utf-8").partition(_MARK)[0] + _MARK, *parts]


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
    choices = ", ".join(f"`{choice}`" for choice in key.get("enum", ()) if choice != "corpus")  # the key sets that one
    is_listed = choices and not key["description"].startswith("As in")
    return f"One of {choices}. {key['description']}" if is_listed else str(key["description"])


def _default(key: Schema) -> str:
    if "default" not in key:
        return ""
    is_size = "anyOf" in key and type(key["default"]) is int
    value = f"{key['default'] >> 20}MiB" if is_size else key["default"]
    return f"`{json.dumps(value)}`"


def _commands() -> Iterator[str]:
    for title, commands in GROUPS.items():
        yield f"## {title}"
        for command in commands:
            yield from _command(make_app(command.name), (command.name,))


def _command(top: App, words: tuple[str, ...]) -> Iterator[str]:
    *_, apps, _ = top.parse_commands(words)
    if names := [name for name in apps[-1] if not name.startswith("-")]:
        for name in names:
            yield from _command(top, (*words, name))
        return
    arguments = [
        each
        for each in apps[-1].assemble_argument_collection(default_parameter=top.default_parameter, parse_docstring=True)
        if each.show and each.name not in _SHARED_OPTIONS
    ]
    usage = [_usage(each.name, each.required, each.is_var_positional()) for each in arguments if each.name[0] != "-"]
    yield f"### `{' '.join([*words, *usage])}`"
    yield _prose(apps[-1].help)
    rows = [(", ".join(f"`{name}`" for name in each.names), _argument_help(each)) for each in arguments]
    yield _table(("Argument", "Meaning"), rows) if rows else ""


def _argument_help(argument: Argument) -> str:
    text = " ".join(str(argument.parameter.help).split()).replace("<", "\\<")
    default = argument.field_info.default
    if argument.required and argument.name[0] == "-":
        return f"Required. {text}"
    return f"{text} Default: `{default}`." if type(default) in (int, float, str) else text


def _public_names() -> Iterator[str]:
    """They are read from the source, as two of them can't be imported without torch."""
    found = {}
    for line in ast.parse((ROOT / "veritok/__init__.pyi").read_bytes()).body:
        assert isinstance(line, ast.ImportFrom)
        path, name = ROOT / "veritok" / str(line.module).replace(".", "/"), line.names[0].name
        found[name] = _definition(path, name)
    for title, kind in ("## Functions", ast.FunctionDef), ("## Classes", ast.ClassDef):
        yield title
        for name, node in sorted(found.items()):
            if isinstance(node, kind) and name != "VeritokError":
                yield from (f"### `{name}`", *_described(node))


def _definition(path: Path, name: str) -> ast.FunctionDef | ast.ClassDef:
    """The last one of this name in a module, which is past any overloads, or in the modules of a package."""
    modules = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    nodes = (node for module in modules for node in ast.parse(module.read_bytes()).body)
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name][-1]


def _described(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    """Of a class, only the members with a docstring are public."""
    members = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    if isinstance(node, ast.FunctionDef) or node.name in _MADE_BY_USERS:
        yield _call(node.name, node if isinstance(node, ast.FunctionDef) else members["__init__"])
    yield _prose(ast.get_docstring(node) or "")
    rows = [
        (f"`{name}`" if each.decorator_list else _call(name, each), " ".join(text.split("\n\n")[0].split()))
        for name, each in members.items()
        if name[0] != "_" and name != "of" and (text := ast.get_docstring(each))
    ]
    yield _table(("Member", "Gives or does"), rows) if rows else ""


def _call(name: str, function: ast.FunctionDef) -> str:
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    arguments = re.sub(r"^self(, )?", "", ast.unparse(function.args))
    return f"`{name}({re.sub('=[A-Z_]{4,}', '=…', arguments)})`"


def _prose(docstring: str) -> str:
    return _NOT_PROSE.sub("", inspect.cleandoc(docstring)).strip()


def _usage(name: str, is_required: bool, is_repeated: bool) -> str:
    return f"{name}…" if is_repeated else name if is_required else f"[{name}]"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("  ", " ") for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
