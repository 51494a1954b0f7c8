"""A takedown takes the page that was meant, stays down, and can be shown to whoever asked for it."""

import hashlib

import pytest

import veritok
from tests import builds, support
from tests.forgery import Forger
from tests.support import prose
from veritok.errors import IntegrityError, UnsupportedError

LISTED = {"exclude": "removed.txt"}


def record(number, id_=None, **fields):
    return {
        "id": id_,
        "title": f"Title {number}",
        "url": f"https://a.example/{number}",
        "text": prose(number),
        **fields,
    }


def line_to_list(project, text):
    (line,) = [line for line in project.run("search", "test", text).out.splitlines() if "list: " in line]
    return line.partition("list: ")[2]


@pytest.mark.parametrize("edition", [None, 2])
@pytest.mark.parametrize(
    "own_id", [lambda n: None, int, "#{}".format, "page-{}".format], ids=["none", "2", "#2", "word"]
)
def test_the_line_that_search_prints_takes_the_same_page_after_an_insertion(project, own_id, edition):
    def write(numbers):
        ids = (own_id(number if own_id(1) == "page-1" else place) for place, number in enumerate(numbers, 1))
        project.write("data/a.jsonl", list(map(record, numbers, ids)))

    write([1, 2, 3])
    project.build(edition=edition)
    project.write("removed.txt", line_to_list(project, prose(2)))
    write([9, 1, 2, 3])
    assert project.build(corpus=LISTED, edition=edition).column("text") == [prose(9), prose(1), prose(3)]


@pytest.mark.parametrize("edition", [None, 2])
@pytest.mark.parametrize("line", ["#2", "data:#2", ' "#2",'])
def test_a_position_is_refused(project, line, edition):
    project.write("data/a.jsonl", [record(n) for n in range(3)])
    project.write("removed.txt", f"# Asked for by letter\n{line}\n")
    assert "a position" in project.refusal(corpus=LISTED, edition=edition)


@pytest.mark.parametrize("other", [2, "data:2"])
def test_a_line_that_names_two_documents_is_refused(project, other):
    project.write("data/a.jsonl", [record(1, 1), record(2, 2)])
    project.write("data/b.jsonl", [record(3, other)])
    project.build()
    lines = [line_to_list(project, prose(number)) for number in (2, 3)]
    project.write("removed.txt", "data:2")
    assert "'data:2', which names 2 different documents" in project.refusal(corpus=LISTED)
    for line, kept in zip(lines, (3, 2), strict=True):
        project.write("removed.txt", line)
        assert project.build(corpus=LISTED).column("text") == [prose(1), prose(kept)]


@pytest.mark.parametrize("route", ["#/post/", "#!post/"])
def test_a_route_names_one_page_of_an_app(project, route):
    project.write("data/a.jsonl", [record(n, n, url=f"https://a.example/{route}{n % 3}") for n in range(1, 5)])
    project.write("removed.txt", line := f"https://a.example/{route}1")
    project.build()
    assert [match.id for match in veritok.search("test", store=project.store, url=line).matches] == ["data:1", "data:4"]
    assert project.build(corpus=LISTED).column("id") == ["data:2", "data:3"]
    assert project.passes_both_audits()
    assert "names 4 different documents" in project.refusal(corpus=LISTED, edition=2)


def test_a_url_takes_every_text_of_its_page_but_a_place_in_the_page_does_not(project):
    project.write("data/a.jsonl", [record(1, 1), record(2, 2, url="https://a.example/1#post-2"), record(3, 3)])
    project.write("removed.txt", "https://a.example/1#post-2")
    assert "names 2 different documents" in project.refusal(corpus=LISTED)
    project.write("removed.txt", "https://a.example/1\nhttps://a.example/7#top")
    assert project.build(corpus=LISTED).column("id") == ["data:3"]


def test_no_talk_page_or_redirect_leaves_the_title_in_the_ledger(project):
    about = support.page(3, title="Talk:Jane Quux", ns=1), support.page(4, title="Quux, Jane", redirect=True)
    project.write("data/wiki.xml", support.export([support.page(1), support.page(2, title="Jane Quux"), *about]))
    project.write("removed.txt", "testwiki:2")
    ledger = project.build(corpus=LISTED).ledger
    assert ([row["reason"] for row in ledger], "Quux" in str(ledger)) == (["excluded", "namespace", "redirect"], False)
    assert project.passes_both_audits()


def test_search_prints_no_id_that_a_dropped_record_has_too(project):
    project.write("data/a.jsonl", [record(1, "x"), record(2, "x", text="Short."), record(3, "y")])
    project.build(corpus={"min_chars": 10})
    project.write("removed.txt", line_to_list(project, prose(1)))
    assert project.build(corpus={**LISTED, "min_chars": 10}).column("id") == ["data:y"]


@pytest.mark.parametrize(
    "page",
    [
        "<!DOCTYPE html>\n<html><body>Not found</body></html>",
        "\n<html>\n<head><title>403 Forbidden</title></head>",
        '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
        "404: Not Found",
        '{"error":"expired"}',
    ],
)
def test_a_list_that_is_an_error_page_is_refused(project, page):
    project.write("data/a.jsonl", [record(1, 1)])
    project.write("removed.txt", page)
    assert project.refusal(corpus=LISTED).startswith("removed.txt ")


@pytest.mark.parametrize(
    "line",
    ["Title 2", "Title_2", "DATA:b", "data:B", "data:b # asked in May", "data:b,copyright", "May;https://a.example/2"],
)
def test_a_line_that_misses_the_page_it_was_meant_for_is_refused(project, line):
    project.write("data/a.jsonl", [record(1, "a"), record(2, "b")])
    project.write("removed.txt", line)
    assert f"{line!r}, which takes nothing down" in project.refusal(corpus=LISTED)


def test_a_header_and_a_page_that_is_gone_from_the_source_stop_nothing(project, caplog):
    project.write("data/a.jsonl", [record(1, "a"), record(2, "b")])
    project.write(
        "removed.txt", "URL\r\n\r\nhttps://a.example/2,\r\nhttps://a.example/7,8\r\ndata:my notes.md\r\nb:c d"
    )
    assert project.build(corpus=LISTED).column("id") == ["data:a"]
    assert "no document matches 3 lines" in caplog.text


@pytest.mark.parametrize("own_ids", [(None, None), (1, 2), ("a", "jane-doe"), ("same", "same")], ids=str)
def test_whoever_asked_can_check_the_takedown_by_the_id_that_was_published(project, own_ids):
    project.write("data/a.jsonl", list(map(record, (1, 2), own_ids)))
    other, id_ = project.build().column("id")
    project.write("removed.txt", "https://a.example/2")
    corpus = project.build(corpus=LISTED, until=None)
    assert (corpus.column("id"), corpus.ledger[0]["title"]) == ([other], "")
    assert "jane" not in str(corpus.ledger)
    proof = project.write("proof.json", project.run("prove", "test", "--id", id_).out)
    checked = project.run("check-proof", proof, "--dataset", corpus.dataset, "--dropped")
    assert (checked.code, checked.out.splitlines()[0]) == (0, f"OK: {id_} was dropped: excluded (url)")
    assert project.passes_both_audits()


def test_a_hidden_row_proves_nothing_of_another_id(project):
    project.write("data/a.jsonl", [record(1, "a"), record(2, "b")])
    project.write("removed.txt", "data:b")
    dataset = project.build(corpus=LISTED, until=None).dataset
    proof = veritok.prove("test", project.store, id="data:b").to_json()
    with pytest.raises(IntegrityError, match="not that of data:a"):
        veritok.check_proof(proof.replace('"data:b"', '"data:a"'), dataset, dropped=True)


def test_no_copy_that_is_dropped_anyway_leaves_the_title_in_the_ledger(project):
    copies = [{"url": "https://spam.example/"}, {"url": "https://spam.example/near", "text": prose(2) + " Share this."}]
    project.write("data/a.jsonl", [record(1, 1), record(2, 2), *(record(2, 3 + n, **copies[n]) for n in range(2))])
    project.write("removed.txt", "sha256:" + hashlib.sha256(prose(2).encode()).hexdigest())
    corpus = project.build(corpus={**LISTED, "dedup": "near"}, filters=[{"use": "url", "block": "spam.example"}])
    assert [(row["reason"], row["title"]) for row in corpus.ledger] == [("excluded", "")] * 3
    assert project.passes_both_audits()


def test_another_revision_of_a_listed_page_does_not_take_its_place(project):
    project.write("data/wiki.xml", support.export([support.page(1), support.page(2), support.page(2, prose(9))]))
    project.write("removed.txt", "sha256:" + hashlib.sha256(prose(2).encode()).hexdigest())
    assert project.build(corpus=LISTED).column("id") == ["testwiki:1"]
    assert project.passes_both_audits()


def test_the_manifest_does_not_name_an_excluded_file(project):
    for name, number in ("about-jane-doe.md", 1), ("tides.md", 2):
        project.write(f"data/{name}", prose(number))
    project.write("removed.txt", "data:about-jane-doe.md")
    built = project.build("data", corpus=LISTED)
    shown = project.run("show", "test", "--recipe").out
    assert ("jane" in shown, "tides.md" in shown) == (False, True)
    assert builds.build(project.write("shown.toml", shown), project.store, until="corpus").corpus == built.corpus
    assert project.passes_both_audits()


@pytest.mark.parametrize("own_ids", [(1, 2, 3), (None, None, None), (1, 2, 2)], ids=str)
def test_a_search_by_url_follows_a_duplicate(project, own_ids):
    project.write("data/a.jsonl", [record(number, id_, text=prose(1)) for number, id_ in enumerate(own_ids)])
    (kept,) = project.build().column("id")
    (match,) = veritok.search("test", store=project.store, url="http://www.a.example/2/").matches
    assert (match.id, match.url, bool(match.instead_of)) == (kept, "https://a.example/0", True)
    assert veritok.search("test", store=project.store, url="https://a.example/7").total == 0


def test_a_search_by_url_that_cannot_follow_duplicates_does_not_say_no(project):
    project.write("data/a.jsonl", [record(1, 1), record(2, 2, text=prose(1))])
    project.build(edition=2)
    assert veritok.search("test", store=project.store, url="https://a.example/1").total == 1
    with pytest.raises(UnsupportedError, match="search for the page's text"):
        veritok.search("test", store=project.store, url="https://a.example/2")


@pytest.mark.parametrize("ending", ["", " And a little more."])
def test_a_duplicate_is_no_proof_that_a_text_is_gone(project, ending):
    project.write("data/a.jsonl", [record(1, 1), record(2, 2, text=prose(1) + ending)])
    dataset = project.build(corpus={"dedup": "near"}, until=None).dataset
    proof = project.write("proof.json", project.run("prove", "test", "--id", "data:2").out)
    checked = project.run("check-proof", proof, "--dataset", dataset, "--dropped")
    assert (checked.code, "text is in the dataset as data:1" in checked.err) == (1, True)


@pytest.mark.parametrize("edition", [None, 2])
@pytest.mark.parametrize("sample", [1, 1000])
def test_a_sample_catches_an_innocent_text_in_the_list_of_excluded_texts(project, sample, edition):
    project.write("data/a.jsonl", [record(number, number) for number in range(1, 60)])
    project.write("removed.txt", "data:1")
    forger = Forger(project.store, project.build(corpus=LISTED, until=None, edition=edition).dataset)
    unit = forger.units[-1]
    unit.drop(row := unit.train[0], "excluded", "copy")
    unit.ledger[0]["title"] *= bool(edition)
    rows = forger.store.get(forger.corpus.excluded), hashlib.sha256(row["text"].encode()).digest() + bytes(128)
    forger.corpus_fields = {"excluded": forger.store.put(b"".join(sorted(rows)))}
    digest = forger.publish()
    with pytest.raises(IntegrityError, match="which no listed document has"):
        all(veritok.audit(digest, project.store, sample=sample, seed=seed, workers=1).ok for seed in range(20))


def test_a_sample_of_all_units_catches_a_list_that_lacks_a_text(project):
    project.write("data/a.jsonl", [record(number, number) for number in range(1, 5)])
    project.write("removed.txt", "data:1")
    forger = Forger(project.store, project.build(corpus=LISTED, until=None).dataset)
    forger.corpus_fields = {"excluded": forger.store.put(b"")}
    with pytest.raises(IntegrityError, match="lacks some"):
        veritok.audit(forger.publish(), project.store, sample=1000, workers=1)
