"""`veritok init` on crawls and fetched folders, and with a preset."""

import shutil
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import veritok
from tests import builds, fasttext_kit, support
from tests.languages import STORIES
from tests.support import jsonl, prose, write
from tests.veritok.init.test_init import init, pack, texts, wet
from veritok.storage.manifests import corpus_shards
from veritok.storage.store import Store

MENU = "Home | About us | Contact | Your basket | Sign in | Terms of sale"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(*words):
    outcome = support.run("init", *words)
    assert (outcome.code, Path("recipe.toml").exists()) == (2, False), outcome.err
    return outcome.err


def stories(*codes):
    return write(Path("a.jsonl"), jsonl([{"text": STORIES[code]} for code in codes]))


def html(text):
    return "<!DOCTYPE html><meta charset=utf-8><body>" + "".join(f"<p>{line}</p>" for line in text.splitlines())


def crawl(kind, *pages):
    if kind == "wet":
        return write(Path("a.wet"), wet(*pages))
    if kind == "html":
        pack("site", {f"{number}.html": html(page) for number, page in enumerate(pages)})
        return "site"
    responses = [f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{html(page)}" for page in pages]
    return write(Path("a.warc"), wet(*responses).replace("conversion", "response"))


@pytest.mark.parametrize("kind", ["wet", "warc", "html"])
@pytest.mark.parametrize("codes", [["ja"], ["el", "en", "th"]])
def test_a_crawl_gets_the_rules_of_its_languages(kind, codes):
    filters = init(crawl(kind, *(STORIES[code] for code in codes), STORIES[codes[0]][:60]))["source"]["filters"]
    assert [each["use"] for each in filters] == ["language", "gopher_repetition", "gopher_quality", "pii"]
    assert sorted(filters[0]["keep"]) == codes
    assert [text.split() for text in texts()] == [STORIES[code].split() for code in codes]


def build_with_small_models(tables, label):
    """The language identifier knows the stories, and the classifier of quality likes them all."""
    examples = [(label if code == label[:2] else code, story) for code, story in STORIES.items()]
    models = {
        label: fasttext_kit.train(examples * 50, wordNgrams=1),
        "hq": fasttext_kit.train([*(("hq", story) for story in STORIES.values()), ("cc", MENU)] * 50),
    }
    filters = enumerate(tables["source"]["filters"])
    own = {number: each["label"] for number, each in filters if "model" in each}
    paths = {f"source.filters.{number}.model": str(write(Path(name), models[name])) for number, name in own.items()}
    return builds.build("recipe.toml", "store", overrides=paths, name="built", until="corpus")


@pytest.mark.parametrize(
    ("preset", "label", "uses"),
    [
        ("fineweb", "en", "fasttext gopher_repetition gopher_quality c4 fineweb pii"),
        ("FineWeb2", "ell_Grek", "fasttext gopher_repetition fineweb gopher_quality pii"),
        ("dclm", "en", "fasttext gopher_quality gopher_repetition fasttext"),
    ],
)
def test_a_preset_builds_with_models_of_ones_own(preset, label, uses):
    story = STORIES[label[:2]]
    for number, text in enumerate([story, story, story[:90], STORIES["de"]]):
        write(Path(f"notes/{number}.txt"), text)
    tables = init("notes", "--preset", preset)
    assert " ".join(each["use"] for each in tables["source"]["filters"]) == uses
    assert "differs from the paper's" in Path("recipe.toml").read_text(encoding="utf-8")
    built = build_with_small_models(tables, label)
    assert built.column("text") == [story]
    assert built.drops[-1][1] == "fasttext"
    assert veritok.audit("built", "store", all=True, workers=1).ok


def test_fineweb_2_is_written_for_each_sources_language():
    sources = init(stories("ja", "ja"), "elwiki", "--preset", "fineweb-2")["source"]
    assert [(each["filters"][0]["label"], each["filters"][0]["min"]) for each in sources] == [
        ("jpn_Jpan", 0.886),
        ("ell_Grek", 0.826),
    ]
    assert sources[1]["filters"][1]["max_repeated_lines"] == 0.31
    tables = init(stories("en", "de", "hi"), "--preset", "fineweb-2", "--language", "HI", "--force")
    assert {each.get("label", each.get("language")) for each in tables["source"]["filters"]} == {"hin_Deva", None}


@pytest.mark.parametrize(
    ("codes", "words", "cause"),
    [
        (["en"], ["--preset", "pile"], "choose from fineweb, fineweb-2, dclm"),
        (["el"], ["--preset", "dclm"], "use --preset fineweb-2"),
        (["en"], ["--preset", "fineweb-2"], "use --preset fineweb or dclm"),
        (["el", "de", "fr"], ["--preset", "fineweb-2"], "can't tell which language"),
        (["el"], ["--preset", "fineweb-2", "--language", "greek"], "did you mean 'el'"),
        (["el"], ["--preset", "fineweb", "--language", "el"], "not for the language el"),
        (["el"], ["--language", "el"], "add --preset"),
        (["el"], ["srwiki", "--preset", "fineweb-2"], "--language srp_Cyrl or srp_Latn"),
    ],
)
def test_a_preset_that_would_lose_the_text_names_the_choice(codes, words, cause):
    assert cause in refusal(stories(*codes), *words)


def rows_by_split(built):
    shards = corpus_shards(Store.open(built.store), built.manifest(built.corpus))
    return Counter(shard.split for shard in shards for _ in range(shard.rows))


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    data = write(folder / "a.jsonl", jsonl([{"id": n, "text": f"{STORIES['en']} {prose(n, 9)}"} for n in range(12)]))
    return builds.build(builds.recipe(data, corpus={"validation": 0.4}), folder / "store")


@pytest.mark.parametrize(
    "typed",
    [
        ["in/books"],
        ["in"],
        ["in/books/train"],
        ["in/**/*.parquet"],
        ["in/books/train/part-00000.parquet", "in/books/validation/", "./in/books"],
    ],
)
def test_a_fetched_corpus_is_a_source_that_keeps_its_splits(parent, typed):
    veritok.fetch(parent.corpus, "in/books", parent.store)
    write(Path("in/README.md"), "About it.")
    assert init(*typed, output="out/r.toml")["source"] == [{"corpus": "../in/books"}]
    assert "validation" not in Path("out/r.toml").read_text()
    built = builds.build("out/r.toml", "store", until="corpus")
    assert built.column("id") == parent.column("id")
    assert rows_by_split(built) == rows_by_split(parent) > Counter(["train", "validation"])


def test_a_fetched_corpus_takes_a_preset_and_other_sources(parent):
    veritok.fetch(parent.corpus, "books", parent.store)
    write(Path("books/mine.txt"), STORIES["en"])
    corpus, files = init("books", "books/mine.txt", "--preset", "dclm")["source"]
    assert (corpus["corpus"], files["files"]) == ("./books", ["books/mine.txt"])
    assert corpus["filters"] == files["filters"]


def test_a_fetched_corpus_among_other_data_or_in_an_archive_is_never_read_as_files(parent):
    veritok.fetch(parent.corpus, "in/books", parent.store)
    assert "folder on this machine" in refusal(shutil.make_archive("books", "zip", "in"))
    write(Path("in/notes.txt"), STORIES["en"])
    assert "holds the fetched folder in/books beside other files" in refusal("in")


@pytest.mark.parametrize("kind", ["dataset", "tokenizer"])
def test_a_fetched_folder_without_text_says_to_fetch_the_corpus(parent, kind):
    veritok.fetch(getattr(parent, kind), "got", parent.store)
    message = refusal("got")
    assert f"got is a fetched {kind}, which holds no text: fetch the corpus" in message
    assert (parent.corpus in message) == (kind == "dataset")


def test_a_snapshot_that_is_not_read_is_offered_the_filters_for_english():
    assert [each["use"] for each in init("CC-MAIN-2024-10")["source"]["filters"]] == ["pii"]
    source = tomllib.loads(Path("recipe.toml").read_text().replace("# { use", "{ use"))["source"]
    assert source["filters"] == init("builtin://demo-web.warc", "--force")["source"]["filters"]


def test_the_shipped_crawl_loses_one_page_to_each_step():
    init("builtin://demo-web.warc")
    built = builds.build("recipe.toml", "store", until="corpus")
    reasons = "gopher_quality", "gopher_repetition", "language", "near_duplicate", "no_text"
    assert (built.documents, built.dropped) == (7, dict.fromkeys(reasons, 1))
