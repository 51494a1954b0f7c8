"""Exports as people really have them."""

import pytest


@pytest.fixture
def real_file(real_data):
    def read(pattern):
        (path,) = (real_data / "forms").glob(pattern)
        return {path.name: path.read_bytes()}

    return read


@pytest.mark.parametrize(
    ("pattern", "articles", "pages"),
    [("enwiktionary-*multistream.xml.bz2", 274, 300), ("bgwiki-*", 1, 3), ("fandom-export.xml", 2, 4)],
)
def test_articles_are_told_from_other_pages(corpora, real_file, pattern, articles, pages):
    corpus = corpora.build(real_file(pattern), {"min_chars": 0, "dedup": "none"}, unit_size="256KiB")
    assert (len(corpus.rows), len(corpus.rows) + len(corpus.ledger)) == (articles, pages)


def test_one_stream_and_wikimedias_multistream_give_one_text_root(corpora, real_file):
    one, many = (
        corpora.build(real_file(f"*p2566p2583{kind}.xml.bz2"), unit_size="4KiB") for kind in ("", ".multistream")
    )
    assert one.roots["text"] == many.roots["text"]
    assert len(one.rows) + len(one.ledger) == 17


@pytest.mark.parametrize(
    ("name", "revision"),
    [("article-pear.xml", 188924), ("article-pear-0.10.xml", 638548877), ("pair-0.10.xml", 237383099)],
)
def test_the_newest_revision_is_read(corpora, real_file, name, revision):
    assert corpora.build(real_file(name)).column("revision") == [revision]


@pytest.mark.parametrize(("language", "phrase"), [("de", "war ein deutscher"), ("fr", "linguiste"), ("zh", "首都")])
def test_a_recipe_can_correct_the_headers_language(corpora, real_file, language, phrase):
    text = "\n".join(corpora.build(real_file(f"{language}-text-*"), language=language).column("text"))
    assert phrase in text
    assert not [mark for mark in ("{{", "[[", "thumb|", "Kategorie:", "Catégorie:", "-{") if mark in text]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("aawiki-*", "no document was kept: 0 of 507 records kept; dropped: namespace 505"),
        ("content-export-*", "dropped: namespace 2"),
        ("stubs-*", "get the pages-articles dump"),
        ("jawiki-2006-*", "is cut short: it stops after the page '音楽'"),
        ("enwiktionary-*index*", "is the index"),
    ],
)
def test_an_export_without_articles_is_refused_with_the_cause(corpora, real_file, pattern, message):
    assert message in corpora.refusal(real_file(pattern))
