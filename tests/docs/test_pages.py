"""The docs' links lead somewhere, and no page or command is missing from them."""

import re

import pytest

from tests import builds, support
from tests.docs.pages import BLOCK, PAGES, name_of, read
from veritok._cli.common import make_app

NUMBER = re.compile(r"\b\d+(?:\.\d+)?")


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(target)), re.MULTILINE)
            assert anchor in map(anchor_of, headings), path


def test_the_readme_shows_the_roots_that_the_demo_has(tmp_path):
    result = builds.build("demo", tmp_path)
    assert all(value in read("README.md") for value in (*result.roots.values(), result.tokenizer))


def test_the_readmes_figures_stand_in_the_sections_that_it_cites():
    sections = {anchor_of(part.partition("\n")[0]): part for part in read("docs/performance.md").split("\n## ")}
    rows = re.findall(r"(?m)^(\| \[.*\(docs/performance.md#([\w-]+)\).*)", read("README.md"))
    assert rows
    for row, anchor in rows:
        assert set(NUMBER.findall(row)) <= set(NUMBER.findall(sections[anchor])), row


def test_the_manuals_index_leads_to_every_page():
    linked = read("docs/README.md") + read("docs/format.md")
    assert [page.name for page in PAGES if "docs/" in name_of(page) and page.name not in linked] == []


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
