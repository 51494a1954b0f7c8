"""The JSON Schema of a recipe as people write it, with its shorthands, made from the models.

A key's description is the string below it in its class. Only this module reads those, so they cost a run nothing.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from veritok._curation.filters import FILTERS, Filter, filter_class
from veritok._tokenizer.trainers import TRAINERS
from veritok._util.models import LISTED
from veritok.configs import editions
from veritok.configs.formats import FORMATS
from veritok.configs.recipe import FileSettings, Recipe
from veritok.configs.tokenizer import TrainSettings

Schema = dict[str, Any]

_SIZE = r"^\s*[0-9]{1,15}(\.[0-9]{1,9})? ?([kKmMgGtT][iI]?)?[bB]?\s*$"
_BOUNDS = {"ge": "minimum", "le": "maximum", "lt": "exclusiveMaximum", "minLength": "minItems", "maxLength": "maxItems"}
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"


def recipe_schema() -> Schema:
    """In draft 7, which every editor reads."""
    schema = Recipe.model_json_schema(schema_generator=_AsWritten, ref_template="#/definitions/{model}")
    schema["definitions"] = schema.pop("$defs")
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "title": "A veritok recipe"}


@cache
def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """By the name of each field, inherited ones included."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for statement, below in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            match statement, below:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


class _AsWritten(GenerateJsonSchema):
    """pydantic can't see what a validator function takes or refuses, so that is added here, by the function."""

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])  # TOML has no null

    def function_before_schema(self, schema: Any) -> Schema:
        function = schema["function"]["function"]
        if function.__name__ == "_from_table":
            return self._any_filter()
        inner = super().function_before_schema(schema)
        if function is LISTED.func:
            return {"anyOf": [inner, inner["items"]]}
        if function.__name__ == "_parse_size":
            return {"anyOf": [inner, {"type": "string", "pattern": _SIZE}]}
        if function.__name__ == "_spell_date":
            return {"type": ["string", "integer"], "pattern": f"^(latest|[0-9]{{8}}|{_DATE})$"}
        return inner

    def function_after_schema(self, schema: Any) -> Schema:
        function = schema["function"]["function"]
        if not inspect.isfunction(function):  # a bound, which pydantic has added by itself
            return super().function_after_schema(schema)
        pattern = inspect.getclosurevars(function).nonlocals.get("pattern")  # of `matching`
        narrowed = {
            "_known_format": {"enum": list(FORMATS)},
            "_known_edition": {"enum": list(range(editions.FIRST, editions.NEWEST + 1))},
            "_is_date": {"pattern": f"^{_DATE}$"},
            "_has_input": _one_of_keys("wiki", "crawl", "files", "corpus"),
            "_has_a_rule": _one_of_keys("min", "max", "one_of", "matches"),
            "_lists_sites": _one_of_keys("block", "block_files", "allow"),
        }.get(function.__name__, {"pattern": f"^{pattern}$"} if pattern else {})
        return super().function_after_schema(schema) | narrowed

    def model_schema(self, schema: Any) -> Schema:
        model, table = schema["cls"], super().model_schema(schema)
        keys = table["properties"]
        table.pop("title", None)
        if Filter in model.__mro__[1:]:
            name = next(name for name in FILTERS if filter_class(name) is model)
            keys["use"] = {"const": name, "description": table["description"]}
        for name, field in model.model_fields.items():
            key = keys[field.alias or name]
            if name != "use":
                key["description"] = descriptions(model)[name]
            _move_bounds(key)
            if key.get("default") in (None, [], {}):
                key.pop("default", None)
        if model is TrainSettings:
            keys["type"]["enum"] = list(TRAINERS)
        if issubclass(model, FileSettings):
            keys["url"] = keys["path"]
            del table["required"]
            return {"anyOf": [{"type": "string", "minLength": 1}, table | _one_of_keys("path", "url")]}
        return table

    def _any_filter(self) -> Schema:
        tables = [self.generate_inner(filter_class(name).__pydantic_core_schema__) for name in FILTERS]
        return {"anyOf": [{"enum": list(filter(_needs_no_key, FILTERS))}, *tables]}


def _move_bounds(key: Schema) -> None:
    """pydantic puts the bounds of a list or a size beside its forms, and under names that don't apply to it."""
    if "anyOf" in key:
        key["anyOf"][0] |= {name: key.pop(own) for own, name in _BOUNDS.items() if own in key}


def _one_of_keys(*keys: str) -> Schema:
    return {"anyOf": [{"required": [key]} for key in keys]}


def _needs_no_key(name: str) -> bool:
    try:
        filter_class(name)(use=name)
    except ValueError:
        return False
    return True
