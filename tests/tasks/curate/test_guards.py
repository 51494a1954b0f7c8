"""A recipe that would quietly lose good documents, or keep bad ones, stops the build."""

import tarfile

import pytest

from tests import builds, support
from tests.support import prose
from veritok.errors import InputError

ENGLISH = "The keeper climbed the narrow stairs every evening, and lit the lamp so that the boats could find the bay. "
FOREIGN = {
    "el": "Ο φαροφύλακας ανέβαινε κάθε βράδυ τη στενή σκάλα και άναβε τη λάμπα για να βρίσκουν τον όρμο. ",
    "ja": "灯台守は毎晩せまい階段をのぼり、船が入り江を見つけられるように明かりをともしました。",
    "de": "Der Wärter stieg jeden Abend die schmale Treppe hinauf und zündete für die Boote die Lampe an. ",
}


def pages(sentence, count):
    return [{"text": f"{number}. " + sentence * 6} for number in range(count)]


@pytest.mark.parametrize("language", FOREIGN)
@pytest.mark.parametrize("use", ["c4", "fineweb", "gopher_quality", "gopher_repetition"])
def test_english_rules_stop_at_a_source_in_another_language(project, use, language):
    project.write("data/a.jsonl", pages(ENGLISH, 80) + pages(FOREIGN[language], 200))
    message = project.refusal(filters=[use], unit_size="1MiB")
    assert f"rules of {use} are made for English" in message
    assert f"({language})" in message


def test_english_rules_go_on_after_a_language_filter_or_when_asked_to_or_for_a_minority(project):
    project.write("data/a.jsonl", pages(ENGLISH, 5) + pages(FOREIGN["el"], 10))
    for filters in [{"use": "language", "keep": "en"}, "gopher_quality"], [{"use": "gopher_quality", "language": "en"}]:
        assert project.build(filters=filters).documents == 5
        assert project.passes_both_audits()
    project.write("data/a.jsonl", pages(ENGLISH, 10) + pages(FOREIGN["el"], 5))
    assert project.build(filters=["gopher_quality"]).documents == 10


@pytest.mark.parametrize("edition", [None, 2])
@pytest.mark.parametrize(
    "filter_",
    [
        {"use": "url", "block": "blocklist.txt"},
        {"use": "url", "block": ["spam.example", "./lists/Hosts.TXT"]},
        {"use": "url", "allow": "lists/domains"},
        {"use": "url", "block": "https://lists.example/hosts.txt"},
        {"use": "url", "block": "./blocklist"},
        {"use": "url", "block": "~/bad"},
        {"use": "c4", "drop_pages_with": ["bad-words.txt"]},
        {"use": "gopher_quality", "stop_words": ["lists/domains"]},
    ],
    ids=str,
)
def test_a_files_name_is_not_taken_for_an_entry_of_a_list(project, filter_, edition):
    project.write("data/a.jsonl", [{"text": ENGLISH, "url": "https://spam.example/"}])
    project.write("lists/domains", "spam.example\n")
    assert "not read it as a file" in project.refusal(filters=[filter_], edition=edition)


def test_a_page_or_a_top_level_domain_is_not_taken_for_a_files_name(project):
    urls = "https://a.example/feed.json", "https://b.test/", "https://a.example/kept"
    project.write("data/a.jsonl", [{"text": f"{ENGLISH} {url}", "url": url} for url in urls])
    assert project.build(filters=[{"use": "url", "block": ["a.example/feed.json", "test"]}]).column("url") == [urls[2]]


def test_a_route_is_not_taken_for_its_whole_site(project):
    project.write("data/a.jsonl", [{"text": ENGLISH, "url": "https://a.example/#/kept"}])
    assert "all of its pages" in project.refusal(filters=[{"use": "url", "block": "a.example/#/spam"}])


def test_a_stored_corpus_that_a_guard_would_stop_still_passes_its_audit_and_is_built_again(project, monkeypatch):
    project.write("data/a.jsonl", [{"url": "https://a.example/", **page} for page in pages(FOREIGN["de"], 4)])
    project.write("removed.txt", "data:#2")
    filters = [{"use": "url", "block": "blocklist.txt"}, "c4"]
    with monkeypatch.context() as patch:  # as release 0.2 built it
        patch.setattr("veritok.configs.recipe.Recipe.is_old_rerun", True)
        built = project.build(corpus={"exclude": "removed.txt"}, filters=filters, edition=2)
    assert project.passes_both_audits()
    shown = project.write("shown.toml", project.run("show", "test", "--recipe").out)
    assert builds.build(shown, project.store, until="corpus").corpus == built.corpus


ABSENCES = {
    "saw no document with a URL": {"filters": [{"use": "url", "block": "spam.example"}]},
    "has the field 'scroe' that keep names": {"keep": "scroe"},
    "'list of *' matches no record, though it nearly does": {"corpus": {"exclude_titles": "list of *"}},
    "'* [draft]' matches no record, though it nearly does": {"corpus": {"exclude_titles": "* [draft]"}},
}


@pytest.mark.parametrize("message", ABSENCES)
def test_a_setting_that_meets_no_record_stops_a_build_but_not_a_trial(project, message, caplog):
    project.write("data/a.jsonl", [{"title": "List of boats [draft]", "text": prose(n), "score": n} for n in range(3)])
    assert message in project.refusal(**ABSENCES[message])
    assert project.build(**ABSENCES[message], limit=2).documents == 2
    assert message in caplog.text


def test_a_filter_that_drops_a_whole_source_of_a_mix_stops_the_build(project):
    files = [str(project.write(f"{n}.jsonl", [{"text": prose(n), "score": 5}])) for n in range(2)]
    sources = [{"files": files[0]}, {"files": files[1], "filters": [{"use": "field", "field": "scroe", "min": 1}]}]
    with pytest.raises(InputError, match=r"data2: the filter field dropped every document .* 'scroe'"):
        builds.build({"source": sources}, project.store, until="corpus")


def test_a_wikis_key_is_refused_unless_some_source_has_a_use_for_it(project):
    project.write("data/a.jsonl", [{"text": ENGLISH}])
    assert 'filters = [{ use = "language", keep = ["en"] }]' in project.refusal(language="en")
    assert "holes can change nothing" in project.refusal(holes="drop")
    assert builds.build("demo-mix", project.store, until="corpus", overrides={"source.markup": "markdown"}).documents


def test_a_languages_name_is_refused(project):
    project.write("data/wiki.xml", support.export(support.pages(2)))
    assert "a code such as" in project.refusal(language="German")


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "tar"])
def test_documents_in_a_format_that_is_not_read_stop_the_build(project, packed):
    files = {"index.md": b"An index.", "guide.rst": b"A guide.", "report.PDF": b"%PDF", "logo.png": b"\x89PNG"}
    with tarfile.open(project.write("data.tar", b""), "w") as archive:
        for name, data in files.items():
            project.write(f"data/{name}", data)
            archive.add(project.folder / "data" / name, name)
    place = "data.tar" if packed else "data"
    assert "2 documents in no known format (.pdf, .rst)" in project.refusal(place)
    assert project.build(place, members="*.md").column("id") == ["data:index.md"]
