"""Reading a recipe from what a user typed, and saying exactly what is wrong with it."""

import copy
import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from veritok._util.files import read_file
from veritok._util.text import decode, slug
from veritok.configs.recipe import Recipe
from veritok.errors import InputError

SHIPPED = Path(__file__).parent
SCHEMA = SHIPPED / "recipe.schema.json"
MAX_RECIPE_BYTES = 256 * 2**20
"""`show --recipe` takes about 130 bytes for each file."""
MAX_KEY_PARTS = 16
"""The memory that `tomllib` takes grows with the square of a dotted key's length."""

# One that is left open ends with its line or the file, so that no stretch is read twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?>(?:[^"\\]++|\\.?|"(?!""))*)"{0,5}|"(?>(?:[^"\\\n]++|\\.)*)"?'
    r"|'''.*?(?:'{3,5}|\Z)|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.,=\n]*+){{{MAX_KEY_PARTS}}}")
_SECTION = re.compile(r"source(\.[0-9]+)?|corpus|tokenizer|shards")
_UNKNOWN = {"extra_forbidden", "literal_error", "union_tag_invalid", "unknown_edition", "unknown_filter"}

RecipeLike = Recipe | Mapping[str, Any] | str | os.PathLike[str]


class UnknownSettingError(InputError):
    """A recipe has a key, a choice or an edition that this release doesn't know. A later release may."""


def shipped_names() -> list[str]:
    """The recipes that can be built by name."""
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_recipe(recipe: RecipeLike, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Load a TOML file, a shipped recipe's name, a data file (built with defaults) or a recipe's tables.

    `overrides` maps dotted keys to values: `source.limit` sets the key in every source, `source.0.limit` in the first.
    A filter is chosen by its number or its name, as in `source.filters.c4.min_sentences`.
    """
    if isinstance(recipe, Recipe):
        tables, where = recipe.model_dump(mode="json", exclude_unset=True), "the recipe"
    elif isinstance(recipe, Mapping):
        tables, where = copy.deepcopy(dict(recipe)), "the recipe"
    else:
        tables, where = _find(os.fspath(recipe)), os.fspath(recipe)
    # An import clears the recipe's settings for training, and must not clear other overrides with them.
    for key, value in sorted(_by_key(overrides or {}), key=lambda item: item[0] != "tokenizer.from"):
        if key.count(".") >= MAX_KEY_PARTS:
            raise InputError(f"can't set {key[:80]}: no key of a recipe has more than {MAX_KEY_PARTS} parts")
        if not _override(tables, key.split("."), value, key):
            raise InputError(f"can't set {key}: the recipe has no such source or filter")
    try:
        loaded = Recipe.model_validate(tables)
    except ValidationError as error:
        is_unknown = any(found["type"] in _UNKNOWN for found in error.errors())
        kind = UnknownSettingError if is_unknown else InputError
        raise kind(f"{where}: {explain(error.errors(), tables)}") from None
    return loaded.model_copy(update={"folder": str(Path(loaded.folder).absolute())})


def parse_override(text: str) -> tuple[str, Any]:
    """Read `key.path=value`. The value is TOML if it parses as such, and otherwise a string."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes key.path=value, such as tokenizer.vocab_size=8000, not {text!r}")
    try:
        return key.strip(), parse_toml(f"value = {value}", "--set")["value"]
    except InputError:
        return key.strip(), value


def parse_recipe_file(data: bytes, where: str) -> dict[str, Any]:
    """The tables in a recipe's file, whether it came from a disk or a URL."""
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{where}, line {line}: not valid UTF-8; save the recipe as UTF-8") from None
    return parse_toml(text.replace("\r\n", "\n").replace("\r", "\n"), where)


def parse_toml(text: str, where: str) -> dict[str, Any]:
    """The tables in a recipe's text. `where` names it in errors."""
    bare = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    if long_key := _LONG_KEY.search(bare):
        line = bare.count("\n", 0, long_key.start()) + 1
        raise InputError(
            f"{where}, line {line}: no key of a recipe has more than {MAX_KEY_PARTS} parts; "
            "put text that has so many dots in quotes"
        )
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{where} is nested too deeply to be a recipe") from None
    except ValueError as error:  # not only TOMLDecodeError: Python refuses a number of thousands of digits
        hint = ""
        if re.search("[“”‘’\u00a0]", text):
            hint = "; it holds curly quotes or no-break spaces, which TOML doesn't take in place of plain ones"
        elif "\\" in str(error) or "hex value" in str(error):
            hint = "; write a Windows path in 'single quotes' or with forward slashes"
        raise InputError(f"{where} is not valid TOML: {error}{hint}") from None


def _find(text: str) -> dict[str, Any]:
    path = Path(text)
    is_toml = path.name.lower().endswith((".toml", ".toml.txt"))  # Notepad adds the latter
    if text in shipped_names() and not os.path.isfile(text):
        return {"name": text, **_read(SHIPPED / f"{text}.toml")}
    if is_toml and os.path.exists(text):
        tables = _read(path)
        return {
            "name": slug(path.stem.removesuffix(".toml"), "dataset"),
            **tables,
            "folder": str(path.parent / str(tables.get("folder", "."))),
        }
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{text} is YAML, and a recipe is TOML: `veritok show REF --recipe` prints an example")
    if not is_toml and (os.path.exists(text) or re.search(r"://|[*?\[]", text)):
        stem = re.split(r"\?[a-zA-Z_-]+=", text)[0].rpartition("/")[2].lstrip(".").partition(".")[0]
        return {"name": slug(stem, "dataset"), "source": {"files": [text]}}
    if os.path.isfile(f"{text}.toml"):
        raise InputError(f"{text}: no such file; did you mean {text}.toml?")
    raise InputError(f"{text}: no such file, and no shipped recipe by that name ({', '.join(shipped_names())})")


def _read(path: Path) -> dict[str, Any]:
    return parse_recipe_file(read_file(path, MAX_RECIPE_BYTES), str(path))


def _by_key(overrides: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A table given for a section changes the keys in it, and leaves the section's other keys as they are."""
    for key, value in overrides.items():
        if isinstance(value, Mapping) and _SECTION.fullmatch(key):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        else:
            yield key, value


def _override(node: Any, path: list[str], value: Any, key: str) -> int:
    """Returns in how many tables the key was set."""
    step, *rest = path
    if isinstance(node, list) and not step.isdecimal():
        return sum(_override(item, path, value, key) for item in node)
    if step == "0" and rest and isinstance(node, dict):  # a lone [source] is also source 0
        return _override(node, rest, value, key)
    if isinstance(node, list) and int(step) < len(node) and rest:
        return _override(node[int(step)], rest, value, key)
    if not isinstance(node, dict):
        raise InputError(f"can't set {key}: the recipe has no table there")
    if step == "filters" and len(rest) > 1:
        return _override(_filters_named(node, rest[0]), rest[1:], value, key)
    if rest:
        return _override(node.setdefault(step, {}), rest, value, key)
    if key == "tokenizer.from" and "from" not in node:
        node.clear()  # the settings for training give way to the import
    node[step] = value
    return 1


def _filters_named(source: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """Those with this name or number. A filter that is written as a bare name becomes a table, to take a key."""
    if not (given := source.get("filters")):
        return []
    listed = given if isinstance(given, list) else [given]
    source["filters"] = [{"use": each} if isinstance(each, str) else each for each in listed]
    tables = ((str(number), each) for number, each in enumerate(source["filters"]) if isinstance(each, dict))
    return [each for number, each in tables if name in (number, each.get("use"))]


def explain(errors: list[ErrorDetails], tables: dict[str, Any]) -> str:
    """One of pydantic's errors, in the words of the keys that the user wrote."""
    # A misspelt key often causes the other errors, so it is the one to report.
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    key = _key_path(error["loc"], tables)
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}{_suggest(key)}"
    if error["type"] == "missing":
        return f"{'.'.join(filter(None, [key, str(error['loc'][-1])]))} is missing"
    message = error["msg"].removeprefix("Value error, ")
    given = "" if isinstance(error["input"], dict | list) else f", not {str(error['input'])[:80]!r}"
    return f"{key and f'{key}: '}{message[0].lower()}{message[1:]}{given}"


def _key_path(location: tuple[int | str, ...], node: Any) -> str:
    """The part of pydantic's location that the user wrote, without the labels of unions."""
    parts = []
    for part in location:
        in_list = isinstance(node, list) and isinstance(part, int) and part < len(node)
        if in_list or (isinstance(node, dict) and part in node):
            parts.append(str(part))
            node = node[part]
    return ".".join(parts)


def _suggest(key: str) -> str:
    section, _, name = re.sub(r"\.[0-9]+\.", ".", key).rpartition(".")
    known = [path.rpartition(".") for path in _known_keys(Recipe)]
    nearby = {leaf for parent, _, leaf in known if parent == section}
    if name in nearby:
        return ": that key belongs to the other way of getting a tokenizer (training, or importing with `from`)"
    if elsewhere := [parent for parent, _, leaf in known if leaf == name]:
        home = elsewhere[0]
        return f"; it belongs in [{home}], as {home}.{name}" if home else "; it belongs above the first [section]"
    if nearest := difflib.get_close_matches(name.lower(), nearby, n=1, cutoff=0.5):
        return f"; did you mean {nearest[0]}?"
    return f"; the keys here are {', '.join(sorted(nearby))}"


def _known_keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            key = prefix + (field.alias or name)
            yield key
            yield from _known_keys(field.annotation, key + ".")
    else:
        for argument in get_args(annotation):
            yield from _known_keys(argument, prefix)
