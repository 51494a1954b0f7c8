"""What is generated from the code is current, and the schema takes the recipes that veritok takes."""

import json
import re
import tomllib

import pytest
from jsonschema import Draft7Validator

from tests import support
from tests.docs.pages import PAGES, ROOT, blocks, read
from tools import write_reference
from veritok.configs.loading import SCHEMA, SHIPPED, load_recipe
from veritok.errors import InputError

VALIDATOR = Draft7Validator(json.loads(SCHEMA.read_bytes()))


def complaints(tables):
    as_an_editor_sees_them = json.loads(json.dumps(tables, default=str))
    return [error.message for error in VALIDATOR.iter_errors(as_an_editor_sees_them)]


def test_the_generated_files_are_current():
    stale = [path.name for path, text in write_reference.files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m tools.write_reference"


def test_the_table_of_variables_has_all_that_the_code_reads():
    folders = "veritok", "flows", "tasks", "storage", "configs"
    source = "".join(path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py"))
    listed = re.findall(r"^\| `(VERITOK_\w+)", read("docs/command-line.md"), re.MULTILINE)
    assert set(listed) == set(re.findall(r'"(VERITOK_\w+)"', source))


def test_the_command_prints_a_valid_schema():
    Draft7Validator.check_schema(printed := support.run("schema").json)
    assert printed == VALIDATOR.schema


def test_every_shipped_and_documented_recipe_fits():
    texts = [path.read_text(encoding="utf-8") for path in SHIPPED.glob("*.toml")]
    texts += [block.code for page in PAGES for block in blocks(page, "toml")]
    assert len(texts) > 10
    for text in texts:
        tables = tomllib.loads(text)
        if isinstance(tables.setdefault("source", {}), dict):  # a fragment may leave its input out
            tables["source"].setdefault("files", ["dump.xml"])
        assert complaints(tables) == [], text


@pytest.mark.parametrize(
    "line",
    [
        'source.members = "*.md"',
        "source.date = 20240801",
        "source.date = 2024-08-01",
        'source.unit_size = "1.5 MB"',
        "source.unit_size = 4096",
        'source.text_field = ["a", "b"]',
        'source.filters = "pii"',
        'source.filters = ["c4", { use = "language", keep = "en" }]',
        'source.filters = { use = "field", field = "day", min = 2024-08-01 }',
        'corpus.decontaminate = { url = "https://example.org/a.csv", fields = "q" }',
        'tokenizer.from = "hf:a/b"',
        "tokenizer = {}",
        'shards.eos = "</s>"',
    ],
)
def test_a_shorthand_fits(line):
    tables = tomllib.loads(f'source.files = "a.txt"\n{line}')
    assert load_recipe(tables).source
    assert complaints(tables) == []


@pytest.mark.parametrize(
    "line",
    [
        "edition = 99",
        'source.format = "pdf"',
        'source.name = "two words"',
        'source.date = "yesterday"',
        'source.txet_field = "a"',
        "source.keep = []",
        'source.filters = "language"',
        'source.filters = { use = "url" }',
        'source.filters = { use = "c5" }',
        'source.filters = { use = "c4", min_words = 3 }',
        'corpus.exclude = { name = "a" }',
        'tokenizer = { from = "a", vocab_size = 300 }',
        'shards.size = "large"',
        "shards.size = 0",
    ],
)
def test_what_a_build_refuses_does_not_fit(line):
    tables = tomllib.loads(f'source.files = "a.txt"\n{line}')
    with pytest.raises(InputError):
        load_recipe(tables)
    assert complaints(tables)
