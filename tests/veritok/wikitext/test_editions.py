"""A released edition never changes, and a later one's digest follows what its rules say."""

import hashlib
import random
import shutil
import tomllib

import pytest
import tomli_w

from veritok._wikitext import Cleaner, editions, has_rules, rules_digest, templates
from veritok.configs.editions import NEWEST
from veritok.errors import InputError, UnsupportedError

# These values come from the release of edition 1, commit 88a3066.
FROZEN_FILES = {
    "1/common.toml": "6f5546a08aa358e0889bd8ae15a7c507a8b2297c4f23aba484fa47d98e9774f8",
    "1/de.toml": "6a9a2044c45cd7756da05b185314252544b2c5876830839215f65b9dfadc5c24",
    "1/el.toml": "cd3b756594a95e9bc14b6881ea331d300093ae876db69ff52cb2de596e0369ba",
    "1/en.toml": "9e81116bcfd297ad8db06a752ede74a3cbc30e96b3781dd78c4c3a207c0187bd",
    "1/es.toml": "f79b206a933feb4a3899cfa663a7051aa975601c2f55027aa9d8d54fcf19b7e3",
    "1/fr.toml": "71bc7c565f1eb25ebf5ca33ec880df94f2e847c37a8d025fbb3edebe59ae47ab",
    "1/it.toml": "a5175169fe020f7a2d042a984f8cdb283e452f2dac230a29a9d22b1dd3c4ec86",
    "1/ja.toml": "1d2ec5c35eb15041401884c5727db56e625254dffcab6d4c5b16f26c5cb3dc35",
    "1/ru.toml": "892c05d427819b6a95975a0826f89a83b0183cb677f65dde1da7a7b357bb5f6c",
    "1/zh.toml": "10d755beb25afb651e366c2e519319cc2e8ab889145f4873b15bf7245aaf5799",
}
RELEASED_DIGESTS = {
    "en": "e7a9a9688451e536817f1912c60cafcc75c6006feb4005a6fc8c76e7d82bfadd",
    "ja": "09ff354acdb2b75561b1d0dd61c487233f090ef02088efc4f28ad6a3a3f63fc9",
    "pt": "bc251b35414a3038abbc114f25f492c973a8573f7da140349092ddd1f154e3ef",
}
RELEASED_TEXT = "44760d59c7d62c187b9d2f0c085988c542a58f090cc2b4b30684c9f77e31be49"

MARKUP = [
    *("{{", "}}", "}}", "}}", "{{{", "|", "|", "=", "[[", "]]", "[", "]", "''", "'''", ":", "(", ")", ",", ".", " "),
    *("<ref>", "</ref>", "<nowiki>", "</nowiki>", "<math>", "</math>", "<sup>", "</sup>", "<sub><sub>", "</sub>"),
    *("<pre class=inline>", "</pre>", "<span title=display:none>", "</span>", "<br>", "<!--", "-->", "-{", "}-"),
    *("{{nowrap|", "{{convert|1|km", "{{#if:", "{{#expr:", "{{#tag:nowiki|", "{{#tag:math|", "{{x}}", "{{ayd}}"),
    *("{{age|1950|1|2|2000|1|3}}", "{{dda|2000|1|3|1950|1|2}}", "[[File:", "[http://a ", "&#127;", "&nbsp;"),
    *("1", "a", "st", "é", "（", "）", "\n", "\n\n", "\n*", "\n==a==\n", "\n{|", "\n|}", "\n "),
]


def forget_rules():
    for cached in rules_digest, editions.load_language, editions._read, templates._cached_rulebook:
        cached.cache_clear()


@pytest.fixture
def rewrite(tmp_path, monkeypatch):
    """Changes a file in a copy of the shipped rules, which is used in their place."""
    folder = shutil.copytree(editions._FOLDER, tmp_path / "rules")
    monkeypatch.setattr(editions, "_FOLDER", folder)

    def rewrite(name, change):
        path = folder / name
        before = path.read_text("utf-8") if path.exists() else ""
        assert change(before) != before
        path.write_bytes(change(before).encode())
        forget_rules()

    yield rewrite
    forget_rules()


def test_the_rule_files_of_edition_1_are_frozen():
    found = {
        f"1/{path.name}": hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for path in (editions._FOLDER / "1").glob("*.toml")
    }
    changed = sorted({name for name, _ in found.items() ^ FROZEN_FILES.items()})
    assert not changed, (
        f"{', '.join(changed)}: edition 1 is released, and every byte of its rule files, comments included, is in the "
        "digests of published datasets. Undo the change, and make it in the next edition's folder."
    )


@pytest.mark.parametrize("language", RELEASED_DIGESTS)
def test_edition_1_keeps_its_digests(language):
    assert rules_digest(language) == rules_digest(language, 1) == RELEASED_DIGESTS[language]


def text_digest(edition=1):
    chance = random.Random(1)
    cleaners = [Cleaner(language, {}, {}, edition) for language in ("en", "fr", "zh", "pt")]
    # Only `random()` is promised to give the same numbers in every Python.
    pages = ["".join(MARKUP[int(chance.random() * len(MARKUP))] for _ in range(20)) for _ in range(1500)]
    texts = [cleaner.clean(page, "T") for cleaner in cleaners for page in pages]
    counts = [sorted(cleaner.unknown_templates.items()) for cleaner in cleaners]
    return hashlib.sha256(ascii((texts, counts)).encode()).hexdigest()


def test_edition_1_keeps_its_text_and_counts():
    assert text_digest() == RELEASED_TEXT, "Edition 1 is released. Put the change behind a Correction in editions.py."


def test_newer_names_mean_nothing_in_edition_1():
    assert Cleaner("en", {}, {"own": "{@age years}"}).clean("{{own|1950|2000|@age years=a}}", "") == "a"
    with pytest.raises(InputError, match="no filter 'age'"):
        Cleaner("en", {}, {"own": "{1:age}"})
    with pytest.raises(InputError) as refusal:
        Cleaner("en", {}, {"own": "@age"})
    assert "@authors, @chem, @convert, @coord, @cvt, @missing, @phonemes, @quantity, @respell, @title, @val." in str(
        refusal.value
    )


def test_a_new_language_is_not_in_edition_1(rewrite):
    before = rules_digest("xx", 2)
    rewrite("2/xx.toml", lambda _: '[templates]\nnowrap = "new"')
    assert (has_rules("xx"), has_rules("xx", 2)) == (False, True)
    assert [Cleaner("xx", {}, {}, edition).clean("{{nowrap|a}}", "") for edition in (1, 2)] == ["a", "new"]
    assert rules_digest("xx") == RELEASED_DIGESTS["pt"]
    assert rules_digest("xx", 2) != before == rules_digest("yy", 2)


def test_a_later_file_holds_only_differences(rewrite):
    changes = {
        "silent": ["δφα"],
        "settings": {"group_separator": "'", "ordinal_suffixes": ["te"]},
        "tables": {"month": {"1": "Jänner"}},
    }
    rewrite("2/el.toml", lambda _: tomli_w.dumps(changes))
    page = "{{δφα|a}}{{μικρά|b}} {{formatnum:1234.5}} 2<sup>te</sup> 3<sup>ος</sup> {{ηγη|1950|1|2}} {{ηγη|1950|5|2}}"
    assert Cleaner("el", {}, {}, 2).clean(page, "") == "b 1'234,5 2te 3ος 2 Jänner 1950 2 Μαΐου 1950"
    rewrite("2/common.toml", lambda text: text + '[settings.function_aliases]\n"#wenn" = "#if"')
    assert Cleaner("de", {}, {}, 2).clean("{{#wenn:1|a}}{{#si:1|b}}", "") == "ab"


@pytest.mark.parametrize("use", [rules_digest, has_rules, lambda code, edition: Cleaner(code, {}, {}, edition)])
@pytest.mark.parametrize("unknown", [0, NEWEST + 1])
def test_an_unknown_edition_is_refused(use, unknown):
    with pytest.raises(UnsupportedError, match=f"no edition {unknown}"):
        use("en", unknown)


def test_the_digest_follows_the_language(edition):
    digests = {code: rules_digest(code, edition) for code in ("en", "simple", "en-GB", "fr", "ltg", "", "../en")}
    assert digests["en"] == digests["simple"] == digests["en-GB"] != digests["fr"] != digests["ltg"]
    assert digests["ltg"] == digests[""] == digests["../en"]


def test_edition_1_hashes_its_files_whatever_their_line_endings(rewrite):
    rewrite("1/en.toml", lambda text: text.replace("\n", "\r\n"))
    rewrite("1/ja.toml", lambda text: text + "# more")
    assert rules_digest("en") == RELEASED_DIGESTS["en"]
    assert rules_digest("ja") != RELEASED_DIGESTS["ja"]


def backwards(value):
    """The same tables, with their keys, aliases and lists in the opposite order."""
    if isinstance(value, dict):
        return {"|".join(key.split("|")[::-1]): backwards(value[key]) for key in reversed(value)}
    return value[::-1] if isinstance(value, list) else value


def replacing(old, new):
    return lambda text: text.replace(old, new)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("2/en.toml", lambda text: f"# A comment\n\n{text}".replace("\n", "\r\n")),
        ("2/en.toml", lambda text: tomli_w.dumps(backwards(tomllib.loads(text)))),
        ("1/en.toml", lambda text: tomli_w.dumps(backwards(tomllib.loads(text)))),
        ("2/en.toml", replacing('"time interval" = "{@age}"', "Time_interval='{@age}'")),
        ("2/en.toml", replacing('|ayd" =', '" = "{@age years days commas grouped}"\nayd =')),
        ("2/en.toml", replacing("[tables.month]", '[tables.month]\njan = "January"')),
        ("2/fr.toml", replacing(" ans", " années")),
    ],
)
def test_edition_2_ignores_how_its_rules_are_written(rewrite, name, change):
    before = rules_digest("en", 2)
    rewrite(name, change)
    assert rules_digest("en", 2) == before


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("2/en.toml", replacing("(aged ", "(age ")),
        ("2/en.toml", replacing("|ayd", "")),
        ("2/en.toml", replacing("|ayd", "|aYD")),
        ("2/en.toml", replacing("|ayd", "|ayd*")),
        ("2/en.toml", replacing(" year|", " yr|")),
        ("2/en.toml", replacing("silent = [", 'silent = ["new", ')),
        ("2/en.toml", lambda text: text + "[tables.new]"),
        ("2/en.toml", replacing("[settings]", "[settings]\ngrouped_digits = 5")),
        ("2/en.toml", replacing("[settings]", '[settings]\ngroup_separator = ""')),
        ("2/en.toml", replacing("[settings]", '[settings]\ncountry_rule = "{*}"')),
        ("2/common.toml", replacing("[settings]", '[settings]\nwiki_codes = ["xyz"]')),
        ("2/common.toml", replacing('"see also", ', "")),
        ("2/common.toml", lambda text: text + '[settings.variants]\nen = ["en-gb"]'),
        ("1/common.toml", replacing("US$", "$")),
    ],
)
def test_edition_2_hashes_what_its_rules_say(rewrite, name, change):
    before = rules_digest("en", 2)
    rewrite(name, change)
    assert rules_digest("en", 2) != before


def test_order_is_hashed_where_it_decides(rewrite):
    digests = set()
    for rules in 'a = "1"\n"a|b" = "2"', '"a|b" = "2"\na = "1"':
        rewrite("2/xx.toml", lambda _, rules=rules: f"[templates]\n{rules}")
        digests.add(rules_digest("xx", 2))
    assert len(digests) == 2
