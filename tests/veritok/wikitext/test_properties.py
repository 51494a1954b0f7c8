"""What holds for any input."""

import inspect
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import support
from veritok._wikitext import Cleaner

INLINE_MARKUP = [
    *("{{", "}}", "{{{", "{", "}", "|", "=", "[[", "]]", "[", "]", "''", "'''", "'", ":", "(", ")", ",", ".", " "),
    *("<ref>", "</ref>", "<nowiki>", "</nowiki>", "<math>", "</math>", "<sup>", "</sup>", "<br>", "<!--", "-->"),
    *("{{nowrap|", "{{convert|1|", "{{#if:", "{{#expr:", "{{age}}", "{{x}}", "[[File:", "[http://a ", "-{", "}-"),
    *("{{#tag:nowiki|", "{{#tag:pre|", "{{#tag:sub|", "<sub>", "{{age|1950|2000", "{{dda|"),
    *("&#", "&nbsp;", ";", "1", "a", "é", "（", "）"),
]
markup = st.lists(st.sampled_from([*INLINE_MARKUP, "\n", "\n*", "\n=", "\n{|", "\n|}", "\n "]), max_size=40).map(
    "".join
)
any_text = st.text(st.characters(exclude_categories=()))
words = st.lists(st.text(st.characters(categories=["L"]), min_size=1), min_size=1).map(" ".join)
languages = st.sampled_from(["en", "fr", "zh", ""])


@settings(max_examples=300)
@given(markup, languages)
def test_markup_before_a_paragraph_never_costs_it(clean, broken, language):
    assert clean(broken + "\n\nThe end stays.", language).endswith("The end stays.")


@settings(max_examples=300)
@given(markup, languages)
def test_the_text_has_no_stray_whitespace(clean, wikitext, language):
    text = clean(wikitext, language)
    assert text == text.strip(" \n")
    assert "\n\n\n" not in text
    assert " \n" not in text


@given(any_text, markup, any_text)
def test_any_text_gives_valid_unicode_and_the_same_text_again(edition, before, wikitext, title):
    used = Cleaner("en", {}, {}, edition)
    text = used.clean(before + wikitext + "{{PAGENAME}}", title)
    assert text.encode().decode() == text
    used.clean(wikitext, "")
    assert used.clean(before + wikitext + "{{PAGENAME}}", title) == text


@given(words)
def test_plain_words_are_unchanged_in_any_wrapper(clean, text):
    for wrapped in ("%s", "[[a|%s]]", "''%s''", "{{lang|en|%s}}", "<span>%s</span>"):
        assert clean(wrapped % text) == text


@given(st.lists(st.sampled_from([part for part in INLINE_MARKUP if "nowiki" not in part and "&" not in part])))
def test_nowiki_is_literal(clean, parts):
    content = "".join(parts)
    assert clean(f"<nowiki>{content}</nowiki>") == " ".join(content.split())


def test_characters_numbered_like_the_markers_are_text(clean):
    text = "".join(map(chr, range(0xF5, 0x100))) + "ü0ý"
    assert clean(f"{text}<nowiki>a</nowiki>\udcfc0\udcfd") == text + "a0"


STRUCTURE = [
    *("\n{|", "\n|}", "\n|-", "\n|", "\n!", "\n|+", "||", "!!", "rowspan=2|", "colspan=3|", "\n*", "\n#", "\n:", "\n "),
    *(
        "\n==a==\n",
        "\n",
        "{{infobox|a=",
        "{{uc:",
        "|b=",
        "<table>",
        "</table>",
        "<td>",
        "<tr>",
        "<poem>",
        "</poem>",
        "<ul>",
        "<li>",
    ),
    *("</ul>", "<blockquote>", "</blockquote>", "<pre>", "</pre>", "a", "a", "b c"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(INLINE_MARKUP + 3 * STRUCTURE), max_size=40).map("".join))
def test_markup_before_a_section_never_costs_it_in_markdown(broken):
    text = Cleaner("en", {}, {}, 2, markup="markdown", holes="drop").clean(broken + "\n\n==End==\nIt stays.", "T")
    assert text.endswith("\n\n## End\n\nIt stays.")
    assert "field" not in text
    assert "quote" not in text.replace("blockquote", "")


HOSTILE = [("{{", ""), ("[[", ""), ("<ref>", ""), ("'''", ""), ("{{nowrap|", "}}"), ("[[File:a|", "]]"), ("{{", "}}")]


@pytest.mark.parametrize(("opener", "closer"), HOSTILE)
@pytest.mark.slow
def test_two_megabytes_of_hostile_markup_finish(clean, opener, closer):
    count = 2_000_000 // len(opener + closer)
    text = clean("Start.\n\n" + opener * count + closer * count + "\n\nEnd.")
    assert text.startswith("Start.")
    assert text.endswith("End.")


def test_a_deep_expression_cannot_overflow_the_stack(clean):
    assert clean("a{{#expr:" + "(" * 5000 + "1" + ")" * 5000 + "}}") == "a"


def text_of_many(wikitext, count, markup):
    return Cleaner("en", {}, {}, 3, markup=markup).clean(wikitext * count, "")


@pytest.mark.parametrize("markup", ["plain", "markdown"])
def test_powers_that_no_float_can_hold_take_little_time(markup):
    powers = "{{#expr:" + "+".join(["1.1e-300^308"] * 25) + "}}{{#ifexpr:1.1e300^308|a|b}}"
    assert support.capped(text_of_many, powers, 2000, markup, seconds=15).endswith("0" * 2000)


def test_powers_at_the_ends_of_the_floats_keep_their_values(clean):
    powers = ["10^308", "10^-308", "16^-268", "16^-269", "16^256", "(-1e-9)^301", "1e9^-300", "1e-9^-300"]
    values = ["1E+308", "1E-308", "1.976262583365E-323", "0", "", "0", "0", ""]
    assert [clean("{{#expr:" + power + "}}") for power in powers] == values


def test_no_pattern_repeats_a_group_possessively():
    """Early releases of Python 3.11 match such patterns wrongly, which would change the text and its digests."""
    sources = list(Path(inspect.getfile(Cleaner)).parent.glob("*.py"))
    assert sources
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text("utf-8"))] == []
