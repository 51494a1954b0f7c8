"""Saved and crawled pages from edition 3 on, which reads them as a browser does."""

import random

import pytest

from tests import support
from tests.veritok.formats.samples import response, tarred, warc_record, web_page
from veritok._html import TooLargeError, read_page
from veritok.storage.manifests import CorpusManifest
from veritok.storage.store import Store

GERMAN = "Die Größe der Straße überrascht jeden, der zum ersten Mal über die Brücke fährt."
JAPANESE = "①最初に水を入れます。②次に火をつけて、十分ほど待ちます。"
RUSSIAN = "Река начинается в холмах над городом и течёт на юг до старой гавани."
UTF_8 = '<meta charset="utf-8">'


def page(text, encoding="utf-8", head=""):
    return web_page(text, head=head).encode(encoding, "surrogateescape")


ENCODED = {
    "Shift_JIS with Microsoft's signs": (page(JAPANESE, "cp932", '<meta charset="Shift_JIS">'), JAPANESE),
    "a stray byte in a script": (page(GERMAN, head=f"{UTF_8}<script>// caf\udce9</script>"), GERMAN),
    "a stray byte in the text": (page(f"caf\udce9 {GERMAN}", head=UTF_8), f"caf\ufffd {GERMAN}"),
    "a late label": (page(RUSSIAN, "koi8-r", f'<style>{"a{}" * 2000}</style><meta charset="koi8-r">'), RUSSIAN),
    "an unknown label": (page(GERMAN, head='<meta charset="utf-9">'), GERMAN),
    "no label, UTF-8": (page(GERMAN), GERMAN),
    "no label, Western": (page(GERMAN, "cp1252"), GERMAN),
    "no label, Cyrillic": (page(RUSSIAN, "cp1251"), RUSSIAN),
    "a mark against the label": (page(GERMAN, "utf-16", '<meta charset="latin1">'), GERMAN),
    "XHTML": (b'<?xml version="1.0" encoding="ISO-8859-15"?><html><head><title/></head><p>5 \xa4</p></html>', "5 €"),
}


@pytest.mark.parametrize("case", ENCODED)
def test_a_page_is_decoded_alike_from_a_folder_an_archive_and_a_crawl(corpora, case):
    data, text = ENCODED[case]
    for files in {"a.html": data}, {"a.tar": tarred({"a.html": data})}, response(data):
        assert corpora.build(files, edition=3).column("text") == [text]


@pytest.mark.parametrize(("saved_in", "label"), [("utf-8", "koi8-r"), ("cp1251", "utf-8")])
def test_the_recipes_encoding_overrules_the_page(corpora, saved_in, label):
    data = page(RUSSIAN, saved_in, f'<meta charset="{label}">')
    assert corpora.build({"a.html": data}, edition=3, encoding=saved_in).column("text") == [RUSSIAN]


CRAWLED = {
    **{
        f"a stale {coding}": response(page(GERMAN), headers=f"Content-Encoding: {coding}\r\n")
        for coding in ("gzip", "deflate", "br", "zstd")
    },
    "the server against the page": response(page(GERMAN, "cp1252", UTF_8), content_type="text/html; charset=latin1"),
    "a server's unknown label": response(page(GERMAN), content_type="text/html; charset=none"),
    "plain text": response(GERMAN.encode("cp1252"), content_type="text/plain; charset=us-ascii"),
    "plain text with a mark": response(GERMAN.encode("utf-16"), content_type="text/plain"),
    "cut in a character": warc_record(
        "resource", f"<p>{GERMAN}ü".encode()[:-1], 1, "Content-Type: text/html\r\nWARC-Truncated: length\r\n"
    ),
}


@pytest.mark.parametrize("case", CRAWLED)
def test_a_crawled_page_is_read_whatever_its_headers_say(corpora, case):
    assert corpora.build(CRAWLED[case], edition=3).column("text") == [GERMAN]


def test_what_is_no_page_is_in_the_ledger(corpora):
    log = warc_record("resource", b"Saving to: index.html", 2, "Content-Type: text/plain\r\n")
    records = [
        response(page(GERMAN)),
        log.replace(b"https://site.example/2", b"<metadata://gnu.org/software/wget/warc/wget.log>"),
        response(b"User-agent: *", 3, content_type="text/plain").replace(b"example/3", b"example/robots.txt"),
        response(b"\x1f\x8b\x08 is not packed", 4, headers="Content-Encoding: gzip\r\n"),
        response(page(RUSSIAN, "cp1251", UTF_8), 5),
        response(random.Random(0).randbytes(2000).replace(b"<", b""), 6, content_type="text/html; charset=latin1"),
        response(b"<p>x" * 400_001, 7),
    ]
    assert [entry[1:] for entry in corpora.build(b"".join(records), edition=3).drops] == [
        ("no_text", "about the crawl"),
        ("no_text", "about the crawl"),
        ("malformed", "not valid gzip"),
        ("malformed", "not text in UTF-8"),
        ("malformed", "not text in windows-1252"),
        ("malformed", "over the limit of 400,000 tags"),
    ]


def test_a_saved_page_past_the_limit_is_refused(project):
    project.write("data/a.html", b"<p>x" * 400_001)
    assert "a.html, line 1: over the limit of 400,000 tags; split it" in project.refusal()


@pytest.mark.parametrize("name", ["a.html", "a.warc"])
def test_pages_can_be_markdown_and_pass_their_audits(project, name):
    data = f"<h1>Roads</h1><p>{GERMAN}</p><ul><li>One<li>Two</ul>".encode()
    project.write(f"data/{name}", data if name == "a.html" else response(data))
    corpus = project.build(markup="markdown")
    assert corpus.column("text") == [f"# Roads\n\n{GERMAN}\n\n- One\n- Two"]
    assert list(Store.open(project.store).get_record(corpus.corpus, CorpusManifest).libraries) == ["turbohtml"]
    assert project.passes_both_audits()
    assert "it can from edition 3 on" in project.refusal(markup="markdown", edition=2)


OLD_PAGE = page(f"{GERMAN} 不", head=UTF_8).replace("不".encode(), "<b>不</b> 10<sup>6</sup>".encode())


@pytest.mark.parametrize(
    ("files", "digest"),
    [
        ({"a.html": OLD_PAGE}, "1acaace6d4e1e30a"),
        ({"a.tar": tarred({"a.html": page(GERMAN, "cp1252", '<meta charset="latin1">')})}, "8271aaf8c0336990"),
        ({"a.warc": response(OLD_PAGE) + CRAWLED["a stale gzip"]}, "b6ba41943d6833ba"),
    ],
    ids=["page", "archive", "crawl"],
)
def test_edition_2_reads_pages_as_its_release_did(corpora, files, digest):
    result = corpora.build(files, edition=2)
    manifest = Store.open(corpora.store).get_record(result.corpus, CorpusManifest)
    assert (manifest.text.root[:16], list(manifest.libraries)) == (digest, ["resiliparse"])


def read_hard_page(name):
    try:
        return min(len(read_page(HARD[name]().encode(), is_markdown=markdown).text) for markdown in (False, True)) > 0
    except TooLargeError as error:
        return str(error)


UNCLOSED = "".join(f"<b a={n}>" for n in range(900))
TOO_DEEP = {
    "paragraphs in unclosed formatting": lambda: UNCLOSED + "<p>x</p>" * 50_000,
    "comments at the greatest depth, late": lambda: "<p>x" * 50_000 + "<div>" * 600 + "x<!---->" * 200_000,
    "many nested tables": lambda: "<table><tr><td>x<td>x" * 30_000,
}
HARD = {
    **TOO_DEEP,
    "formatting that is opened again": lambda: f"<p>{UNCLOSED[:3000]}</p>" + "<p>x</p>" * 50_000,
    "paragraphs just short of the depth": lambda: "<div>" * 490 + "<p>x" * 50_000,
    "attributes": lambda: "<p " + " ".join(f"a{n}=1" for n in range(50_000)) + ">x",
    "nested boxes": lambda: '<div class="menu" id="related"><a href=/>x</a>' * 3000 + f"<p>{GERMAN}",
    "nested lists": lambda: "<ol start=2><li><blockquote>x" * 3000,
    "nested tables": lambda: "<table><tr><td>x<td>x" * 2400,
    "nested scripts": lambda: "<p>" + "x<sup><q><del>" * 3000,
    "nested formulas": lambda: "<math>" + "<mfrac><mi>x</mi>" * 3000,
    "spans": lambda: "<table>" + "<tr><th rowspan=9999 colspan=9999>x<td>y" * 10_000,
    "breaks": lambda: "<p>x" + "<i> </i>" * 50_000 + "<br> " * 50_000,
    "open formulas": lambda: "<p>" + r"\( \\[ $ " * 100_000,
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.slow
def test_no_small_page_is_slow_or_large(name):
    outcome = support.capped(read_hard_page, name, seconds=20, memory=2**30)
    assert outcome == ("nested deeper than the limit of 500 levels" if name in TOO_DEEP else True)


@pytest.mark.slow
@pytest.mark.parametrize("edition", [2, 3])
def test_a_real_crawl_passes_its_audits(project, real_data, edition):
    (text,) = project.build(str(real_data / "web/whirlwind.warc.gz"), edition=edition).column("text")
    assert "Escopete ye un municipio d'a provincia de Guadalachara" in text
    assert project.passes_both_audits()
