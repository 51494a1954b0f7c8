"""The docs' links lead somewhere, and no page or command is missing from them."""

import re
import tomllib

import pytest

from tests import builds, support
from tests.docs.pages import BLOCK, PAGES, blocks, name_of, read
from veritok._cli.common import make_app
from veritok.configs.loading import load_recipe


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name_of)
def test_a_pages_recipes_load(page):
    for block in blocks(page, "toml"):
        tables = tomllib.loads(block.code)
        if isinstance(source := tables.setdefault("source", {}), dict) and "crawl" not in source:
            source.setdefault("files", ["dump.xml"])  # a fragment may leave its input out
        assert load_recipe(tables).source


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(target)), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path


def test_the_readme_shows_the_roots_that_the_demo_has(tmp_path):
    result = builds.build("demo", tmp_path)
    assert all(value in read("README.md") for value in (*result.roots.values(), result.tokenizer))


def commands(app, words=()):
    names = [name for name in app if not name.startswith("-")]
    if not names:
        yield words
    for name in names:
        yield from commands(app[name], (*words, name))


@pytest.mark.parametrize("words", list(commands(make_app())), ids=" ".join)
def test_every_command_has_help_with_an_example(words):
    outcome = support.run(*words, "--help")
    assert outcome.code == 0
    assert f"veritok {' '.join(words)}" in outcome.out.partition("Example")[2]
