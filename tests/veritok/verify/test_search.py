import pytest

import veritok
from tests import builds, support
from tests.support import flip_a_bit
from veritok.errors import IntegrityError
from veritok.storage.manifests import corpus_shards, read_manifest
from veritok.storage.store import Store, object_key

ESSAY = "Die Straße " + support.prose("essay", 60)
TEXTS = {
    "essay": ESSAY,
    "quote": f"{support.prose(1)} As they say: {' '.join(ESSAY.split()[20:33]).upper()}!",
    "twelve": f"{support.prose(2)} {' '.join(ESSAY.split()[20:32])}",
    "ends": f"{support.prose(3)} red",
    "starts": f"herring {support.prose(4)}",
    "japanese": "狐は夜明けに川を渡る。",
    **{f"other{number}": support.prose(number) for number in range(10, 70)},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    rows = [{"id": id_, "title": id_.title(), "url": f"https://a.example/{id_}", "text": TEXTS[id_]} for id_ in TEXTS]
    data = support.write(folder / "data.jsonl", rows)
    builds.build(builds.recipe(data, corpus={"validation": 0.2}), folder / "store")
    veritok.copy("test", folder / "tokens", folder / "store", without=["raw", "text"])
    veritok.fetch("test", folder / "fetched", folder / "store")
    return folder / "store"


@pytest.mark.parametrize("place", ["store", "tokens", "fetched"])
@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (ESSAY, {"essay", "quote"}),
        ("die STRASSE,", {"essay"}),
        ("川を渡る", {"japanese"}),
        ("red herring", set()),
        ("Straß", set()),
    ],
)
def test_text_and_tokens_give_the_same_documents(store, place, text, ids):
    where = [store.parent / place] if place == "fetched" else ["test", "--store", store.parent / place]
    outcome = support.run("search", where[0], text, *where[1:], "--json")
    assert (outcome.code, outcome.json["documents"]) == (0, len(TEXTS))
    assert {match["id"] for match in outcome.json["matches"]} == {f"data:{id_}" for id_ in ids}


def test_a_match_shows_where_it_is(store):
    quote = support.write(store.parent / "quote.txt", "as they say".encode("utf-16"))
    (match,) = support.run("search", "test", "--file", quote, "--store", store, "--json").json["matches"]
    assert (match["title"], match["url"]) == ("Quote", "https://a.example/quote")
    assert match["excerpt"].startswith("…")
    assert match["excerpt"].index("As they say:") in range(59, 63)


def test_a_url_is_found_however_it_is_spelt_but_not_among_tokens(store):
    assert [match.id for match in veritok.search("test", store=store, url="WWW.a.example/ends/").matches] == [
        "data:ends"
    ]
    outcome = support.run("search", "test", "--url", "a.example/ends", "--store", store.parent / "tokens")
    assert (outcome.code, "only tokens" in outcome.err) == (4, True)


def test_a_limit_cuts_the_list_and_not_the_count(store):
    found = veritok.search("test", ESSAY, store, limit=1)
    assert (found.total, len(found.matches)) == (2, 1)


@pytest.mark.parametrize("words", [[], ["..."], ["a", "--url", "a.example"], ["--file", "absent.txt"]])
def test_a_query_that_could_find_nothing_is_refused(store, words):
    assert support.run("search", "test", *words, "--store", store).code == 2


def test_a_damaged_shard_is_never_taken_for_one_without_the_text(stories, tmp_path):
    own = stories.copy_to(tmp_path / "store")
    opened = Store.open(own.store)
    flip_a_bit(own.store / object_key(corpus_shards(opened, read_manifest(opened, own.corpus))[-1].data))
    with pytest.raises(IntegrityError):
        veritok.search("stories", "no such words", own.store)


def test_a_file_or_a_url_that_is_given_as_the_text_is_pointed_out(store):
    for text, option in (store.parent / "data.jsonl", "--file"), ("https://a.example/essay", "--url"):
        outcome = support.run("search", "test", text, "--store", store)
        assert (outcome.code, f"did you mean {option}?" in outcome.err) == (2, True)


@pytest.mark.parametrize("query", [["Ann Quill"], ["blue flowerpot"], ["--url", "https://ann.example/diary"]])
def test_a_dropped_record_that_gives_a_page_away_is_found_until_it_is_listed(project, query):
    page = {"title": "The diary of Ann Quill", "text": "I hid the spare key under the blue flowerpot."}
    rows = [
        {**page, "id": "diary", "url": "https://ann.example/diary"},
        {**page, "id": "amp", "text": "I hid"},
        {"id": "stub", "title": "Another page", "text": "Soon"},
        {"id": "other", "text": support.prose(1)},
    ]
    recipe = builds.recipe(project.write("data.jsonl", rows), corpus={"min_chars": 10})
    builds.build(recipe, project.store)
    words = "search", "test", *query, "--store", project.store
    assert support.run(*words, "--json").json["dropped"] == [
        {"id": "data:amp", "title": page["title"], "reason": "too_short"}
    ]
    assert "data:amp  The diary of Ann Quill" in support.run(*words).out
    recipe["corpus"]["exclude"] = str(project.write("removed.txt", "data:diary\ndata:amp\n"))
    assert "Ann" not in str(builds.build(recipe, project.store).ledger)
    assert support.run(*words, "--json").json["dropped"] == []
    old = builds.build(recipe, project.store, edition=2)  # whose ledger hides nothing
    assert [each.id for each in veritok.search(old, "Ann Quill").dropped] == ["data:diary", "data:amp"]
