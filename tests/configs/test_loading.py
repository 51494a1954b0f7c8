from itertools import product

import pytest

from tests import builds, support
from veritok.configs.loading import load_recipe, parse_override, parse_toml, shipped_names
from veritok.configs.recipe import ShardSettings
from veritok.errors import InputError

SOURCE = '[source]\nfiles = ["café.jsonl"]\n'


def refusal(recipe, overrides=None):
    with pytest.raises(InputError) as caught:
        load_recipe(recipe, overrides)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_recipes_load_by_name(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize("name", ["mine.toml", "mine.TOML", "mine.toml.txt"])
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\n")]
)
def test_a_recipe_is_read_as_people_save_it(tmp_path, name, encoding, newline):
    recipe = load_recipe(support.write(tmp_path / name, SOURCE.replace("\n", newline).encode(encoding)))
    assert (recipe.name, recipe.folder, recipe.source[0].files[0].path) == ("mine", str(tmp_path), "café.jsonl")


def test_a_data_file_or_a_glob_is_a_recipe(tmp_path):
    path = support.write(tmp_path / "my notes.jsonl.gz", b"")
    recipe = load_recipe(path)
    assert (recipe.name, recipe.source[0].files[0].path) == ("my-notes", str(path))
    assert load_recipe("parts/*.jsonl").name == "dataset"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "source is missing"),
        ("[source]", 'give wiki = "simplewiki", crawl = '),
        (SOURCE + "limt = 5", "unknown key source.limt; did you mean limit?"),
        (SOURCE + "min_chars = 5", "it belongs in [corpus]"),
        (SOURCE + "[tokeniser]", "did you mean tokenizer?"),
        (SOURCE + "[tokenizer]\nvocab_size = 0", "tokenizer.vocab_size"),
        (SOURCE + "[tokenizer]\nmin_frequency = 0", "tokenizer.min_frequency"),
        (SOURCE + '[tokenizer]\nfrom = "a"\nvocab_size = 500', "other way of getting a tokenizer"),
        (SOURCE + "limit = 0", "source.limit"),
        (SOURCE + "limit = true", "source.limit"),
        (SOURCE + "limit = " + "9" * 5000, "not valid TOML"),
        (SOURCE + "share = nan", "source.share"),
        (SOURCE + 'date = "2024-13-01"', "source.date"),
        (SOURCE + 'encoding = "unicode_escape"', "source.encoding: expected a character encoding"),
        (SOURCE + 'name = "a:b"', "source.name: use up to 64 ASCII letters"),
        ('[source]\nwiki = "en.wikipedia.org"', "source.wiki: expected a wiki's database name"),
        ('[source]\nfiles = [{path = "a", sha256 = "abc"}]', "source.files.0.sha256: expected 64 hex digits"),
        (SOURCE + "[corpus]\nvalidation = 10", "corpus.validation"),
        (SOURCE + "[corpus]\nmin_chars = 5\nmax_chars = 4", "no document could be kept"),
        (SOURCE + '[shards]\nsize = "big"', 'shards.size: expected a size such as "64MiB"'),
        (SOURCE + "[shards]\neos = 2", "shards.eos: expected a token's text, or true or false"),
        ("[source]\nfiles = [“a”]", "curly quotes"),
        ('[source]\nfiles = ["C:\\Users\\a.txt"]', "Windows path"),
        ('[source]\nfiles = ["data\\train.txt"]', "Windows path"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (b"\xef\xbb\xbf#\n\xe9", "line 2: not valid UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_recipe_is_refused_with_the_key_and_the_cause(tmp_path, text, message):
    assert message in refusal(support.write(tmp_path / "bad.toml", text))


def test_a_missing_recipe_is_refused():
    assert "no shipped recipe by that name (demo, " in refusal("demmo")


@pytest.mark.parametrize(
    ("text", "size"),
    [("64MiB", 2**26), ("1.001 kB", 1001), ("8.2MB", 8_200_000), ("64Mi", 2**26), ("2k", 2000), (77, 77)],
)
def test_sizes_have_units(text, size):
    assert ShardSettings(size=text).size == size


def test_overrides_reach_every_source_or_one_and_leave_the_original_alone():
    tables = {"source": [{"files": "a"}, {"files": "b"}], "tokenizer": {"vocab_size": 500}}
    overrides = dict(map(parse_override, ["source.limit=5", "source.1.name=b", "tokenizer.from=hf:org/name"]))
    recipe = load_recipe(tables, overrides)
    assert [(source.limit, source.name) for source in recipe.source] == [(5, None), (5, "b")]
    assert tables["source"][0] == {"files": "a"}
    assert load_recipe(recipe) == recipe
    assert "can't set source.2.name" in refusal(tables, {"source.2.name": "c"})


def test_the_demo_has_something_of_everything_and_no_warning(tmp_path, caplog):
    result = builds.build("demo", tmp_path)
    assert min(result.splits["train"], result.splits["validation"]) > 0
    assert set(result.dropped) == {"duplicate", "namespace", "redirect", "too_short"}
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("order", [list, reversed])
def test_an_import_keeps_the_other_overrides_in_any_order(order):
    overrides = dict(order([("tokenizer.eos_token", "E"), ("tokenizer.from", "folder")]))
    assert load_recipe("demo", overrides).tokenizer.eos_token == "E"
    with pytest.raises(InputError, match="the other way of getting a tokenizer"):
        load_recipe("demo", dict(order([("tokenizer.vocab_size", 500), ("tokenizer.from", "folder")])))


def test_a_table_of_overrides_leaves_the_other_keys_of_its_section():
    nested = load_recipe("demo", {"corpus": {"min_chars": 100}, "source": {"templates": {"a.b": "{1}"}}})
    assert nested == load_recipe("demo", {"corpus.min_chars": 100, "source.templates": {"a.b": "{1}"}})
    assert nested.corpus.validation == load_recipe("demo").corpus.validation > 0


LONG_LINES = list(product(["{} = 1", "[{}]", "[[{}]]", "a = {{ {} = 1 }}"], ["a", ' "a=#" ', "'\"'"]))
LONG_FLAGS = ["{}=1", "corpus.dedup={{ {} = 1 }}"]


def refusals_of(commands):
    return [(outcome.code, outcome.err) for outcome in (support.run("build", *words) for words in commands)]


@pytest.fixture(scope="module")
def long_keys(tmp_path_factory):
    """The exit code and the message for each long key. One capped process tries all, as it is slow to start."""
    commands = {form: ["demo", "--set", form.format(".".join("a" * 30_000))] for form in LONG_FLAGS}
    for form, part in LONG_LINES:
        text = 'name = """\n\'"""  # "\n' + form.format(".".join([part] * 30_000))
        commands[form, part] = [str(support.write(tmp_path_factory.mktemp("key") / "long.toml", text))]
    return dict(zip(commands, support.capped(refusals_of, list(commands.values()), memory=2**30), strict=True))


@pytest.mark.parametrize(("form", "part"), LONG_LINES)
def test_a_key_of_many_parts_is_refused_before_it_fills_the_memory(form, part, long_keys):
    code, message = long_keys[form, part]
    assert code == 2
    assert "long.toml, line 3: no key of a recipe has more than 16 parts" in message


@pytest.mark.parametrize("form", LONG_FLAGS)
def test_so_is_one_that_is_set_on_the_command_line(form, long_keys):
    code, message = long_keys[form]
    assert (code, len(message) < 500) == (2, True)


@pytest.mark.parametrize("quotes", ['"', "'", '"""', "'''"])
def test_dots_in_strings_comments_and_numbers_are_no_key(quotes):
    dots = "a." * 40
    text = f'# {dots}\na = [{quotes}{dots}{quotes}, {"0.5, " * 40}]\nb = "\\"{dots}"'
    assert parse_toml(text, "mine") == {"a": [dots, *[0.5] * 40], "b": f'"{dots}'}


@pytest.mark.parametrize("filters", ["c4", {"use": "c4"}, ["pii", "c4"], [{"use": "pii"}, {"use": "c4"}]])
def test_an_override_finds_a_filter_by_its_name_in_each_source_that_has_it(filters):
    tables = {"source": [{"name": "a", "files": "a.txt"}, {"name": "b", "files": "b.txt", "filters": filters}]}
    first, second = load_recipe(tables, {"source.filters.c4.min_sentences": 2}).source
    assert (list(first.filters), second.filters[-1].min_sentences) == ([], 2)
    number = len(second.filters) - 1
    assert load_recipe(tables, {f"source.1.filters.{number}.min_sentences": 2}).source[1] == second
    for key in "source.filters.fineweb.max_short_lines", "source.0.filters.c4.min_sentences":
        with pytest.raises(InputError, match="has no such source or filter"):
            load_recipe(tables, {key: 1})
