import hashlib
import json
import lzma

import pytest
from pydantic import TypeAdapter

from veritok._curation.filters import FILTERS, AnyFilter, Drop, StoredFile, TextDocument, splitting
from veritok.configs.loading import UnknownSettingError, load_recipe
from veritok.errors import InputError

SENTENCES = [
    "The lighthouse keeper climbed the narrow stairs at dusk, and trimmed the wick with care.",
    "Fishing boats returned to the harbour before the autumn storms could reach the coast.",
    "Her daughter kept a careful record of every ship that passed beyond the outer rocks.",
    "In winter the supply boat came only twice, so they salted herring and stored potatoes.",
    "Nobody has lived on the island since an electric lamp replaced the old brass burner.",
    "Visitors may still walk to the tower when low water uncovers the stone causeway.",
]
GOOD = "\n".join(SENTENCES)
MARKDOWN = (
    f"# Lighthouse\n\n{SENTENCES[0]}\n\n## **Boats**\n\n- {SENTENCES[1]}\n- *{SENTENCES[2]}*\n\n> {SENTENCES[3]}\n\n"
    + "|Year|Ships|\n|---|---|\n"
    + "|1901|4|\n" * 40
    + f"\n```\nif (lamp) {{ burn(); }}\n```\n\n1. [{SENTENCES[4]}](https://example.org/a)\n2. {SENTENCES[5]}"
)
RULE_SETS = ("gopher_quality", "gopher_repetition", "c4", "fineweb")


def judge(table, text=GOOD, url="", code=b"", **metadata):
    started = (
        TypeAdapter(AnyFilter)
        .validate_python(table)
        .start(lambda parse, name: parse(StoredFile(name, lambda: code, None, None)))
    )
    (verdict,) = started([TextDocument("a:1", "T", url, text, metadata)])
    return verdict.rule if isinstance(verdict, Drop) else "kept" if verdict == text else [verdict]


def test_words_are_split_as_the_published_thresholds_expect():
    text = "Mr. Lee's well-known (U.S.) site, https://a.example/x?y=1, costs $3.50... on 1,000 pages"
    expected = "Mr. Lee 's well - known ( U.S. ) site , https://a.example/x?y=1 , costs $ 3.50 ... on 1,000 pages"
    assert splitting.WORD.findall(text) == expected.split()


@pytest.mark.parametrize(
    ("table", "text", "rule"),
    [
        *((name, GOOD, "kept") for name in RULE_SETS),
        ("gopher_quality", SENTENCES[0], "min_words"),
        ({"use": "gopher_quality", "min_words": 5}, SENTENCES[0], "kept"),
        ({"use": "gopher_quality", "max_words": 60}, GOOD, "max_words"),
        ("gopher_quality", "to be of a " * 20, "min_word_length"),
        ("gopher_quality", "incomprehensibility " * 60, "max_word_length"),
        ("gopher_quality", GOOD + " #tag" * 20, "max_symbols"),
        ("gopher_quality", "\n".join(f"• {line}" for line in SENTENCES), "max_bullet_lines"),
        ("gopher_quality", GOOD.replace(".\n", "…\n"), "max_ellipsis_lines"),
        ("gopher_quality", GOOD + " 1234" * 30, "min_alphabetic_words"),
        ("gopher_quality", "lamp rocks island " * 20, "min_stop_words"),
        ("gopher_repetition", "", "empty"),
        ("gopher_repetition", f"{GOOD}\n\nAgain\n\nAgain\n\nAgain", "max_repeated_paragraphs"),
        ("gopher_repetition", GOOD + "\nAgain" * 5, "max_repeated_lines"),
        ("gopher_repetition", "\n".join([*SENTENCES, *SENTENCES[:2]]), "max_repeated_line_chars"),
        ("gopher_repetition", GOOD + " buy today" * 20, "max_top_2_gram"),
        ("gopher_repetition", " ".join([*SENTENCES, *SENTENCES[:2]]), "max_repeated_5_grams"),
        ("c4", "\n".join(SENTENCES[:4]), "min_sentences"),
        ("c4", " ".join(SENTENCES), "kept"),
        ("c4", f"{GOOD}\nLorem Ipsum dolor sit amet.", "drop_pages_with"),
        ("c4", f"Home\n{GOOD}[3]\nPlease enable JavaScript to go on.\nRead more...", [GOOD]),
        ("fineweb", GOOD.replace(".", ""), "min_punctuated_lines"),
        ("fineweb", GOOD + "".join(f"\nItem {number}." for number in range(20)), "max_short_lines"),
        ("fineweb", f"{GOOD}\n{SENTENCES[0]}", "max_repeated_line_chars"),
        ("fineweb", GOOD.replace("\n", "\n" * 9), "max_lines_per_word"),
    ],
)
def test_a_rule_set_names_the_first_rule_that_fails(table, text, rule):
    assert judge(table, text) == rule


def test_markdowns_marks_do_not_count_against_a_page():
    assert [judge(name, MARKDOWN) for name in RULE_SETS if name != "c4"] == ["kept"] * 3
    [kept] = judge("c4", MARKDOWN)
    assert f"- *{SENTENCES[2]}*" in kept.splitlines()


@pytest.mark.parametrize("name", RULE_SETS)
def test_the_rule_sets_agree_with_datatrove(real_data, name):
    with lzma.open(real_data / "web/documents.jsonl.xz") as file:
        pages = [json.loads(line) for line in file]
    rules = TypeAdapter(AnyFilter).validate_python(name)
    verdicts = [(rules.judge(TextDocument("", "", "", page["text"])), page["datatrove"]) for page in pages]
    agreed = sum(isinstance(ours, str) == (theirs[name] == "kept") for ours, theirs in verdicts)
    assert agreed / len(pages) >= 0.985
    if name == "c4":
        kept = [(ours, theirs) for ours, theirs in verdicts if isinstance(ours, str)]
        assert all(hashlib.sha256(ours.encode()).hexdigest() == theirs["c4_text_sha256"] for ours, theirs in kept)


@pytest.mark.parametrize(
    ("url", "verdict"),
    [
        ("https://spam.example/a", "block"),
        ("HTTP://user@WWW.Shop.SPAM.example.:8080?x", "block"),
        ("https://notspam.example/spam.example", "kept"),
        ("https://spam.example.org/", "kept"),
        ("https://forum.example/off-topic/12", "block"),
        ("https://forum.example/off-topical", "kept"),
        ("https://forum.example/view?id=7", "block"),
        ("https://forum.example/view?id=70", "kept"),
        ("", "kept"),
    ],
)
def test_a_blocked_site_takes_in_its_subdomains(url, verdict):
    sites = ["*.Spam.example", "https://forum.example/off-topic/", "forum.example/view?id=7"]
    assert judge({"use": "url", "block": sites}, url=url) == verdict
    assert (judge({"use": "url", "allow": sites}, url=url) == "kept") == (verdict == "block")


@pytest.mark.parametrize(
    ("rule", "value", "verdict"),
    [
        ({"min": 3}, 3, "kept"),
        ({"min": 3}, 2.99, "score min"),
        ({"min": 3}, "10", "kept"),
        ({"min": 3}, "2,5", "score min"),
        ({"min": 3}, "NA", "score is missing"),
        ({"min": 3}, None, "score is missing"),
        ({"max": "2020-01-31"}, "2020-01-31T12:00:00Z", "kept"),
        ({"max": "2020-01-31"}, "2020-02-01", "score max"),
        ({"one_of": ["NA", 7]}, "NA", "kept"),
        ({"one_of": ["NA", 7]}, "7.0", "kept"),
        ({"one_of": ["007"]}, "7", "score one_of"),
        ({"one_of": [True]}, "TRUE", "kept"),
        ({"one_of": [1]}, True, "score one_of"),
        ({"one_of": "b"}, ["a", "b"], "kept"),
        ({"matches": "^cc-"}, "cc-by", "kept"),
        ({"matches": "(a+)+$"}, "a" * 99 + "b", "score matches"),
    ],
)
def test_a_field_is_compared_as_what_the_rule_is(rule, value, verdict):
    assert judge({"use": "field", "field": "score", **rule}, score=value) == verdict


@pytest.mark.parametrize("value", ["high", "1,250", True, [3]])
def test_a_value_that_is_not_clearly_a_number_stops_the_build(value):
    with pytest.raises(InputError, match="not a number"):
        judge({"use": "field", "field": "score", "min": 3}, score=value)


def test_the_language_is_told_even_beside_characters_that_its_library_refuses():
    german = "Der Leuchtturmwärter stieg jeden Abend die schmale Treppe hinauf \x01\x85\ufffe und zündete die Lampe an."
    assert [judge({"use": "language", "keep": "EN"}, text) for text in (GOOD, german, "12 34")] == ["kept", "de", "un"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to ann.o'neil+x@mail.test.org.", "Write to email@example.com."),
        ("连接8.8.8.8，or 93.184.216.34:80.", "连接192.0.2.1，or 192.0.2.1:80."),
        (
            "Server 12.4.5.6, at http://8.8.4.4/ and 2606:4700::1111.",
            "Server 192.0.2.1, at http://192.0.2.1/ and 2001:db8::1.",
        ),
        (
            "Nameserver 8.8.4.4, tcp/93.184.216.34, client-93.184.216.34",
            "Nameserver 192.0.2.1, tcp/192.0.2.1, client-192.0.2.1",
        ),
        ("Private 10.1.2.3, 192.168.0.1, 127.0.0.1, fe80::1 and 999.1.1.1.", None),
        ("Version 1.2.3.4, v2.0.1.5, 1.2.3.4.5, numpy==1.2.3.4, lib-4.8.1.2 and Chrome/120.0.0.0.", None),
        ("We upgraded to 4.8.1.2 with Oracle 11.2.0.4; see section 3.1.2.4.", None),
        ("At 12:30:45 in 2024:12:30, logo@2x.png and @someone.", None),
    ],
)
def test_addresses_are_masked_and_versions_are_not(text, masked):
    assert judge("pii", text) == ([masked] if masked else "kept")


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"fasttext", "field", "language", "python", "scores", "url"}))
@pytest.mark.parametrize("unit", ["a.", " ", "a@", "[a](", "www.", "1.", "- ", "```\n", "a'", "!"])
def test_a_page_of_one_thing_gets_a_verdict(name, unit):
    assert judge(name, "# T\n" + unit * 20_000)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("return document.text", "kept"),
        ("return None", "clean"),
        ("return document['title'] + document.metadata['x']", ["Ty"]),
        ("return dict(document)['id'] + document.get('no', 'x') * ('url' in document)", ["a:1x"]),
        ("print(document); return document.text", "kept"),
        ("return 1 / 0", r"clean\(\) raised ZeroDivisionError in line 2"),
        ("return True", "returned a bool"),
    ],
)
def test_a_function_of_ones_own_keeps_edits_or_drops(body, outcome, capsys):
    table, code = {"use": "python", "file": body}, f"def clean(document):\n    {body}".encode()
    if " " in outcome:
        with pytest.raises(InputError, match=outcome):
            judge(table, code=code)
    else:
        assert judge(table, code=code, x="y") == outcome
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("table", "kind", "message"),
    [
        ({"use": "gopher-quality"}, UnknownSettingError, "no filter 'gopher-quality'; did you mean gopher_quality"),
        ({"use": "gopher_quality", "min_word": 5}, UnknownSettingError, "no key 'min_word'; did you mean min_words"),
        ({"use": "gopher_quality", "min_words": "5"}, InputError, r"filters\.0\.min_words: "),
        ({"use": "language", "keep": ["English"]}, InputError, "write 'en'"),
        ({"use": "field", "field": "a"}, InputError, "give min, max"),
        ({"use": "field", "field": "a", "matches": "("}, InputError, "matches: "),
        ({"use": "url", "block": "a.example, b.example"}, InputError, "expected one site"),
        ({"min": 3}, InputError, "names a filter"),
    ],
)
def test_a_wrong_filter_is_explained(table, kind, message):
    with pytest.raises(InputError, match=message) as caught:
        load_recipe({"source": {"files": "a", "filters": [table]}})
    assert type(caught.value) is kind
