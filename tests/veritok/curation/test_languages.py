"""The quality rules in languages other than English."""

import re
import tomllib
from pathlib import Path

import pytest

from tests import builds, fasttext_kit
from tests.languages import STORIES
from tools import make_language_table
from veritok._curation.filters import Drop, TextDocument, filter_class, prose, splitting, thresholds
from veritok.configs.loading import load_recipe
from veritok.errors import InputError

RULE_SETS = ("gopher_repetition", "gopher_quality", "fineweb")
OTHERS = [code for code in STORIES if code != "en"]


def rules(use, **keys):
    return load_recipe({"source": {"files": "a", "filters": {"use": use, **keys}}}).source[0].filters[0]


def words_in(text):
    return [word for word in splitting.WORD.findall(splitting.spaced(text)) if re.search(prose.ALNUM, word)]


def verdicts(language, *texts):
    filters = [rules(use, language=language) for use in RULE_SETS]
    found = ((each.judge(TextDocument("", "", "", text)) for each in filters) for text in texts)
    return [next((each.rule for each in own if isinstance(each, Drop)), "kept") for own in found]


@pytest.mark.parametrize("code", OTHERS)
def test_prose_stays_and_lists_of_links_and_spam_go(code):
    story = STORIES[code]
    words = words_in(story)
    joint = "" if code in ("ja", "zh", "th") else " "
    links = [joint.join(words[start : start + 2]) for start in range(len(words) - 1)]
    line = story.partition("\n")[0]
    lists = "\n".join(links), " | ".join(links), "\n".join(f"- {link}" for link in links)
    spam = f"{line}\n" * 20, line[:-1] * 20, line[:-2] * 20, story + f"{joint}{links[3]}" * 60
    assert verdicts(code, story) == ["kept"]
    assert "kept" not in verdicts(code, *lists, *spam)
    assert verdicts("en", story) != ["kept"]


def test_a_list_of_distinct_links_goes_by_its_lines():
    for code, joint in ("el", " "), ("de", " "), ("ja", ""), ("th", ""):
        words = words_in(STORIES[code])
        links = "\n".join(joint.join(words[start : start + 3]) for start in range(0, len(words), 3))
        assert verdicts(code, links)[0] in ("min_punctuated_lines", "max_lines_per_word")


def test_a_script_without_spaces_is_cut_into_pieces():
    pieces = splitting.WORD.findall(splitting.spaced("灯台守はランプを2回LEDに。ประภาคาร\u200bབོད་ཡིག"))
    assert " ".join(pieces) == "灯台 守 は ランプ を 2 回 LED に 。 ประภ าคาร བོད ཡིག"


def test_a_language_has_fineweb_2s_thresholds_unless_a_key_is_set():
    greek = rules("fineweb", language="el", max_lines_per_word=0.3).in_language("ell_Grek")
    assert (greek.min_punctuated_lines, greek.max_short_lines, greek.max_repeated_line_chars) == (0.167, 1, 0.1)
    assert greek.max_lines_per_word == 0.3


def test_every_languages_thresholds_are_values_that_a_recipe_could_set():
    for name in (code for code in thresholds.codes() if "_" in code):
        for kind in map(filter_class, RULE_SETS):
            keys = dict(kind(use="-").in_language(name))
            assert dict(kind.model_validate(keys)) == keys


@pytest.mark.parametrize(
    ("given", "code"),
    [("EL", "el"), ("ELL_GREK", "ell_Grek"), ("Ell", "ell"), ("eng_latn", "en"), (["JA"], "ja"), (["de", "DE"], "de")],
)
def test_a_code_may_be_in_any_letter_case(given, code):
    assert rules("fineweb", language=given).language == code


@pytest.mark.parametrize(
    ("given", "meant"),
    [("Greek", "el"), ("jp", "ja"), ("pt-BR", "pt"), ("ell-Grek", "ell_Grek"), ("ell_Greek", "ell"), ("germen", "de")],
)
def test_an_unknown_language_gets_a_suggestion(given, meant):
    with pytest.raises(InputError, match=rf"filters\.language: .*did you mean '{meant}'.*not '{given}'"):
        rules("gopher_quality", language=given)


@pytest.mark.parametrize("given", ["", "xx", [], ["el", "xx"], 5])
def test_what_is_no_language_is_refused(given):
    with pytest.raises(InputError, match="language"):
        rules("gopher_quality", language=given)


def test_each_document_is_judged_in_its_own_language_and_script():
    assert verdicts(list(STORIES), *STORIES.values()) == ["kept"] * len(STORIES)
    assert verdicts(["ell_Grek", "jpn_Jpan"], STORIES["ja"], STORIES["de"]) == ["kept", "min_stop_words"]
    serbian = "Чувар је свако вече на торњу палио лампу и гледао у море.", "Čuvar je na tornju palio lampu i gledao."
    assert [thresholds.name_for("sr", text) for text in serbian] == ["srp_Cyrl", "srp_Latn"]


def test_a_key_that_equals_the_english_default_wins_in_the_manifest_too(project):
    project.write("data/a.jsonl", [{"text": STORIES["el"]}, {"text": f"{STORIES['el']} The end of it."}])
    table = {"use": "gopher_quality", "language": "el"}
    assert project.build(filters=[table]).documents == 2
    stop_words = list(rules("gopher_quality").stop_words)
    project.write("data/b.jsonl", [{"text": f"{STORIES['el']} To the end of it."}])
    built = project.build(filters=[{**table, "stop_words": stop_words}])
    assert built.documents == 1
    assert project.passes_both_audits()
    shown = tomllib.loads(project.run("show", "test", "--recipe").out)
    [recorded] = shown["source"][0]["filters"]
    assert (recorded["stop_words"], "max_word_length" in recorded) == (stop_words, False)
    assert builds.build(shown, project.store, until="corpus").corpus == built.corpus


def test_the_language_is_by_default_what_a_filter_before_keeps(project):
    project.write("data/a.jsonl", [{"text": story} for story in STORIES.values()])
    filters = [{"use": "language", "keep": ["ja", "un", "el", "en"]}, *RULE_SETS]
    assert project.build(filters=filters).column("text") == [STORIES[code] for code in ("en", "el", "ja")]
    assert project.passes_both_audits()
    assert "made for English" in project.refusal(filters=filters, edition=2)


def test_a_key_that_is_set_wins_over_a_language_that_is_taken_over(project):
    project.write("data/a.jsonl", [{"text": STORIES["el"]}, {"text": f"{STORIES['el']} To the end of it."}])
    greek, stop_words = {"use": "language", "keep": "el"}, list(rules("gopher_quality").stop_words)
    assert project.build(filters=[greek, "gopher_quality"]).documents == 2
    built = project.build(filters=[greek, {"use": "gopher_quality", "stop_words": stop_words}])
    assert built.documents == 1
    assert project.passes_both_audits()
    shown = tomllib.loads(project.run("show", "test", "--recipe").out)
    assert shown["source"][0]["filters"][1]["language"] == "el"
    assert builds.build(shown, project.store, until="corpus").corpus == built.corpus


def test_a_language_identifier_gives_its_language_and_another_classifier_does_not(project):
    project.write("data/a.jsonl", [{"text": STORIES["el"]}])
    model = project.write("m.bin", fasttext_kit.train([("ell_Grek", STORIES["el"]), ("hq", STORIES["en"])] * 50))
    scoring = {"use": "fasttext", "model": str(model), "min": 1e-6}
    assert project.build(filters=[{**scoring, "label": "ell_Grek"}, "gopher_quality"]).documents == 1
    assert "made for English" in project.refusal(filters=[{**scoring, "label": "hq"}, "gopher_quality"])


@pytest.mark.parametrize(("codes", "key"), [(["el"], '"el"'), (["ja", "ja", "el"], '["ja", "el"]')])
def test_the_guard_advises_the_key(project, codes, key):
    project.write("data/a.jsonl", [{"text": STORIES[code]} for code in codes])
    assert f"give it language = {key}," in project.refusal(filters=["gopher_quality"])
    assert "take the filter out" in project.refusal(filters=["c4"])


@pytest.mark.slow
@pytest.mark.parametrize("code", ["el", "ja"])
def test_most_of_a_wikipedias_articles_stay(real_data, tmp_path, code):
    source = {"files": [real_data / f"dumps/{code}wiki-2023-excerpt.xml.bz2"], "markup": "markdown"}
    texts = builds.build({"source": source, "corpus": {"min_chars": 1000}}, tmp_path, until="corpus").column("text")
    assert verdicts(code, *texts).count("kept") >= 0.6 * len(texts) > 100


def test_the_shipped_table_is_what_its_script_writes(real_data):
    if not (iso := Path("/usr/share/iso-codes/json/iso_639-3.json")).exists():
        pytest.skip("needs Debian's iso-codes")
    made = make_language_table.table(real_data / "web/fineweb2-thresholds.jsonl.xz", iso)
    assert made == Path(thresholds.__file__).with_suffix(".json").read_text(encoding="utf-8")
