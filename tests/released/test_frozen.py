"""What the released editions are made of. These values never change: a correction opens the next edition.

The fixtures hold what an edition makes of some inputs. These hold the tables, of which a fixture uses only a few rows.
"""

import hashlib
from pathlib import Path

import pytest

from tests.veritok.wikitext.test_editions import text_digest
from veritok._wikitext import rules_digest
from veritok.configs import editions

PACKAGE = Path(__file__).parents[2] / "veritok"
ADVICE = "That edition is released. Undo the change, and make it in the next edition: see configs/editions.py."

TABLE = {1: "22bc91d3150b8dfc", 2: "2981b724fb2bcc3a", 3: "4c111610b0e40a1b"}
RULES = {2: "2a5b5c871facd997", 3: "2ef3e43d93bf28ec"}
WIKITEXT = {2: "a3b51df53d835c8c", 3: "a3b51df53d835c8c"}
FILES = {
    "_curation/filters/domains.txt": "64549a9ca1aa7623",
    "_curation/filters/thresholds.json": "1876329d1cde48a2",
    "_curation/words.json": "f40661d57367cfc4",
    "_html/names.toml": "7493f4d47d0c6b95",
    "_html/weights.json": "e146db2a584a1a0b",
}


def short_hash(value):
    return hashlib.sha256(value if isinstance(value, bytes) else ascii(value).encode()).hexdigest()[:16]


def table_of(edition):
    """Its rows without their descriptions, and the names by which code asks about them."""
    rows = [(row.steps, row.formats, row.keys, row.default) for row in editions.CHANGES if row.edition == edition]
    names = sorted(name for name, value in vars(editions).items() if value == edition and name != "NEWEST")
    return rows, names


def rules_of(edition):
    """Every language that has a file in any edition up to this one, and one that has none."""
    languages = {path.stem for path in PACKAGE.glob(f"_wikitext/rules/[1-{edition}]/*.toml")} - {"common"} | {"xx"}
    return [(language, rules_digest(language, edition)) for language in sorted(languages)]


@pytest.mark.parametrize("edition", TABLE)
def test_an_edition_keeps_its_rows_of_the_table(edition):
    assert short_hash(table_of(edition)) == TABLE[edition], ADVICE


@pytest.mark.parametrize("edition", RULES)
def test_an_edition_keeps_its_template_rules(edition):
    assert short_hash(rules_of(edition)) == RULES[edition], ADVICE


@pytest.mark.slow
@pytest.mark.parametrize("edition", WIKITEXT)
def test_an_edition_keeps_its_text_of_random_wikitext(edition):
    assert text_digest(edition)[:16] == WIKITEXT[edition], ADVICE


@pytest.mark.parametrize("name", FILES)
def test_a_shipped_table_keeps_its_bytes(name):
    assert short_hash((PACKAGE / name).read_bytes()) == FILES[name], ADVICE
