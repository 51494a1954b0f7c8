"""Crawls and saved pages."""

import gzip
import json
import zlib

import brotli
import pytest

from tests import support
from tests.support import COMPRESSORS
from tests.veritok.formats.samples import response, warc, warc_record, web_page, wet
from veritok.storage.manifests import CorpusManifest
from veritok.storage.store import Store

TEXTS = [f"Café “{n}”. {support.prose(n, 36)}" for n in range(1, 4)]
PAGE = web_page(TEXTS[0]).encode()


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize(("pack", "libraries"), [(wet, []), (warc, ["resiliparse"])])
def test_a_crawl_gives_each_pages_text_address_and_date(corpora, pack, libraries, compression):
    corpus = corpora.build(COMPRESSORS[compression](pack(TEXTS)))
    assert [(row["id"], row["url"], row["timestamp"], row["text"]) for row in corpus.rows] == [
        (f"data:urn:test:{n}", f"https://site.example/{n}", "2024-05-06T07:08:09Z", text)
        for n, text in enumerate(TEXTS, 1)
    ]
    manifest = Store.open(corpora.store).get_record(corpus.corpus, CorpusManifest)
    assert (corpus.ledger, list(manifest.libraries)) == ([], libraries)


def test_a_header_can_be_kept(corpora):
    data = warc_record("conversion", b"Text.", 1, "WARC-Identified-Content-Language: eng\r\n")
    (row,) = corpora.build(data, keep=["WARC-Identified-Content-Language"]).rows
    assert json.loads(row["metadata"]) == {"WARC-Identified-Content-Language": "eng"}


def chunked(body):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:100], body[100:], b""))


SERVED = {
    "gzip": response(gzip.compress(PAGE), headers="Content-Encoding: gzip\r\n"),
    "deflate": response(zlib.compress(PAGE), headers="content-encoding: Deflate\r\n"),
    "brotli": response(brotli.compress(PAGE), headers="Content-Encoding: br\r\n"),
    "zstd": response(COMPRESSORS["zstd"](PAGE), headers="Content-Encoding: zstd\r\n"),
    "chunks": response(chunked(PAGE), headers="Transfer-Encoding: chunked\r\n"),
    "charset in the header": response(PAGE.decode().encode("cp1252"), content_type="text/html; charset=ISO-8859-1"),
    "charset in the page": response(web_page(TEXTS[0], head='<meta charset="windows-1252">').encode("cp1252")),
    "byte-order mark": response(b"\xef\xbb\xbf" + PAGE, content_type="text/html; charset=latin1"),
    "plain text": response(TEXTS[0].encode(), content_type="text/plain"),
}


@pytest.mark.parametrize("edition", [1, 3])
@pytest.mark.parametrize("how", SERVED)
def test_a_page_is_read_however_it_was_served(corpora, how, edition):
    assert corpora.build(SERVED[how], edition=edition).column("text") == TEXTS[:1]


def test_what_is_no_page_to_edition_1_is_in_the_ledger(corpora):
    others = [
        response(PAGE, 4, status="404 Not Found"),
        response(b"\x89PNG", 5, content_type="image/png"),
        response(b"<p>caf\xe9 au lait</p>", 6),
        response(b"not packed", 7, headers="Content-Encoding: gzip\r\n"),
        response(b"<div>" * 5000, 8),
        warc_record("revisit", b"", 9),
    ]
    assert [entry[1:] for entry in corpora.build(warc(TEXTS) + b"".join(others)).drops] == [
        ("no_text", "HTTP 404"),
        ("content_model", "image/png"),
        ("malformed", "not valid utf-8"),
        ("malformed", "not valid gzip"),
        ("malformed", "nested deeper than the limit of 1000 levels"),
        ("no_text", "revisit"),
    ]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (wet(TEXTS)[:-50], {}, "is cut short: it stops in record 4"),
        (wet(TEXTS).replace("Café".encode(), b"Cafe au lait"), {}, "record 2 is not as long as"),
        (wet(TEXTS) + b"Rubbish", {}, "record 5 doesn't start with WARC"),
        (warc_record("metadata", b"{}", 1, "Content-Type: application/json\r\n"), {}, "is a WAT file"),
        (warc(TEXTS), {"format": "wet"}, 'set format = "warc"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_crawl_is_refused(corpora, data, settings, message):
    assert message in corpora.refusal(data, **settings)


@pytest.mark.parametrize("edition", [1, 3])
@pytest.mark.parametrize(("charset", "encoding"), [("utf-8", "utf-8"), ("ISO-8859-1", "cp1252"), ("utf-16", "utf-16")])
def test_a_saved_page_is_a_document_named_by_its_path(corpora, charset, encoding, edition):
    head = (
        f'<meta charset="{charset}"><link rel="canonical" href="https://site.example/a">'
        '<meta property="article:published_time" content="2024-05-06">'
    )
    page = web_page(TEXTS[0], "Tea & cake", head).encode(encoding)
    (row,) = corpora.build({"a.HTM": page}, edition=edition, keep="title").rows
    assert row == {
        "id": "data:a.HTM",
        "source": "data",
        "title": "a.HTM",
        "url": "https://site.example/a",
        "text": TEXTS[0],
        "revision": None,
        "timestamp": "2024-05-06",
        "metadata": '{"title":"Tea & cake"}',
    }
