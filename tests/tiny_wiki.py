"""A small wiki with one of everything that an audit must handle, its true build, and copies to damage or forge."""

import json
import random
import re

import pytest

from tests import builds, support
from tests.forgery import Forger

PAGES = 60
REDIRECT, DUPLICATE, NEAR_DUPLICATE, REPEATED = 7, 48, 52, 56
"""Page numbers. The duplicates copy pages 2 and 3, and the last repeats the id of page 4."""

_WORDS = re.findall(r"\w+", "river stone market lantern orchard copper winter harbour meadow signal timber valley ā 河")


def prose(seed, words=70):
    return " ".join(random.Random(seed).choices(_WORDS, k=words)).capitalize() + "."


def wiki(first=1, last=PAGES):
    texts = {REDIRECT: "#REDIRECT [[Page 1]]", DUPLICATE: prose(2), NEAR_DUPLICATE: prose(3) + " Indeed."}
    pages = [
        f"<page><title>Page {n}</title><ns>{int(n % 10 == 0)}</ns><id>{4 if n == REPEATED else n}</id>"
        + '<redirect title="Page 1" />' * (n == REDIRECT)
        + f"<revision><id>{1000 + n}</id><timestamp>2024-01-01T00:00:00Z</timestamp>"
        + f"<text>{texts.get(n) or prose(n)}</text></revision></page>\n"
        for n in range(first, last + 1)
    ]
    site = "<siteinfo><dbname>tinywiki</dbname><base>https://tiny.example/wiki/Main</base></siteinfo>"
    head = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="xx">{site}\n'
    return "".join([head, *pages, "</mediawiki>\n"]).encode()


def json_lines(count=40):
    """Records without ids, so that ids are positions; with a blank line, a broken one and a duplicate."""
    lines = [json.dumps({"title": f"Note {n}", "text": prose(100 + n % (count - 1))}) for n in range(count)]
    lines[5:5] = [""]
    lines[30:30] = ["{broken"]
    return "\n".join(lines).encode()


def recipe(*sources, **corpus):
    return {
        "name": "tiny",
        "source": [{"unit_size": 8000, **source} for source in sources],
        "corpus": {"validation": 0.25, "dedup": "near", **corpus},
        "tokenizer": {"vocab_size": 300},
        "shards": {"size": 8000},
    }


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    """Tests that change anything use `store`."""
    folder = tmp_path_factory.mktemp("honest")
    dump = support.write(folder / "tiny.xml", wiki())
    built = builds.build(recipe({"files": [str(dump)]}), folder / "store")
    assert {"redirect", "namespace", "duplicate", "near_duplicate", "repeated_id"} == set(built.dropped)
    return built


@pytest.fixture
def store(honest, tmp_path):
    return honest.copy_to(tmp_path / "store").store


@pytest.fixture
def forger(honest, store):
    return Forger(store, honest.dataset)


@pytest.fixture
def command(store):
    """Runs the command line on `store`."""
    return lambda *words: support.run(*words, "--store", store)
