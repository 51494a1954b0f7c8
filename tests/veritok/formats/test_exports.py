import bz2
import io
import random
import tarfile

import pytest

from tests import support
from tests.builds import Project
from tests.support import COMPRESSORS, export, page, pages
from veritok._formats import segments

PAGES = [page(1, "A '''café''' by the 海.\n\nSecond paragraph."), *pages(11, first=2)]
PLAIN = export(PAGES)
TEXT = PLAIN.decode()

SAME_EXPORT = {
    **{name: compress(PLAIN) for name, compress in COMPRESSORS.items()},
    "multistream": support.multistream(PAGES, 5),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "CRLF": PLAIN.replace(b"\n", b"\r\n"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 with no mark": TEXT.encode("utf-16-be"),
    "UTF-16 with CRLF in bz2": bz2.compress(TEXT.replace("\n", "\r\n").encode("utf-16")),
    "declared encoding": ('<?xml version="1.0" encoding="ISO-8859-1"?>\n' + TEXT).encode(
        "latin-1", "xmlcharrefreplace"
    ),
    "wrongly declared UTF-16": b'<?xml version="1.0" encoding="UTF-16"?>\n' + PLAIN,
    "comments": b"<!-- saved -->\n" + PLAIN.replace(b"</page>", b"</page><!-- next -->") + b"<!-- end -->",
}


def revision(number, year, body):
    return f"<revision><id>{number}</id><timestamp>{year}-01-01T00:00:00Z</timestamp>{body}</revision>"


def raw_page(number, body, title="Title"):
    return f"<page><title>{title}</title><id>{number}</id>{body}</page>"


def tar(data):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        member = tarfile.TarInfo("dump.xml")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return sink.getvalue()


def test_an_export_is_read_from_an_archive(corpora):
    assert corpora.build(COMPRESSORS["gzip"](tar(PLAIN)), unit_size="2KiB").rows == corpora.build(PLAIN).rows


def test_every_page_is_kept_or_in_the_ledger(corpora):
    corpus = corpora.build(PLAIN)
    first = corpus.rows[0]
    assert (first["id"], first["title"], first["revision"]) == ("testwiki:1", "Page 1", 1001)
    assert first["text"] == "A café by the 海.\n\nSecond paragraph."
    assert first["url"] == "https://wiki.example/wiki/Page_1"
    assert corpus.drops == [("testwiki:7", "redirect", ""), ("testwiki:8", "namespace", "1")]
    assert len(corpus.rows) == 10


@pytest.mark.parametrize("saved_as", SAME_EXPORT)
def test_the_form_and_the_name_of_a_file_change_no_row(corpora, saved_as):
    corpus, plain = corpora.build({"dump.jsonl.gz": SAME_EXPORT[saved_as]}, unit_size="2KiB"), corpora.build(PLAIN)
    assert (corpus.rows, corpus.ledger) == (plain.rows, plain.ledger)
    assert corpus.roots["text"] == plain.roots["text"]


def test_the_newest_revision_and_its_main_slot_are_read(corpora):
    slot = "<content><role>extra</role><model>json</model><text>{}</text></content>"
    history = revision(9, 2001, "<text>Old</text>") + revision(5, 2003, slot + "<text>New</text>")
    corpus = corpora.build(export([raw_page(1, history + revision(7, 2002, "<text>Middle</text>"))]))
    assert (corpus.column("text"), corpus.column("revision")) == (["New"], [5])


@pytest.mark.parametrize(
    ("title", "body", "reason", "detail"),
    [
        ("A", revision(1, 2001, "<text>Old</text>") + revision(2, 2002, '<text deleted="deleted"/>'), "no_text", ""),
        ("A", "", "no_text", ""),
        ("A", revision(1, 2001, '<text bytes="0"/>'), "too_short", ""),
        ("A", revision(1, 2001, "<model>json</model><text>{}</text>"), "content_model", "json"),
        ("A", revision(1, 2001, "<text>#redirect [[B]]</text>"), "redirect", ""),
        ("Talk:A", revision(1, 2001, "<text>An old schema has no ns.</text>"), "namespace", "1"),
        ("Talk:A", revision(1, 2001, '<text bytes="7"/>'), "namespace", "1"),
    ],
)
def test_a_page_that_is_no_article_is_dropped_with_its_reason(corpora, title, body, reason, detail):
    assert corpora.build(export([page(1), raw_page(2, body, title)])).drops == [("testwiki:2", reason, detail)]


def test_a_lost_text_stops_the_build_unless_the_recipe_drops_it(corpora):
    data = export([page(1), raw_page(2, revision(1, 2001, '<text bytes="7" id="3"/>'))])
    assert "pages-articles" in corpora.refusal(data)
    assert corpora.build(data, on_error="drop").dropped == {"malformed": 1}


@pytest.mark.parametrize(
    ("edition", "on_error", "reason"),
    [(1, "stop", "no_text"), (2, "stop", "no_text"), (2, "drop", "no_text"), (1, "drop", "malformed")],
)
def test_a_body_that_the_wiki_lost_goes_in_the_ledger(corpora, edition, on_error, reason):
    data = export([page(1), raw_page(2, revision(1, 2001, '<text bytes="7" sha1="x"/>'))])
    assert corpora.build(data, edition=edition, on_error=on_error).dropped == {reason: 1}


REFUSED = {
    "is empty": b"",
    "is an HTML page": b"<!DOCTYPE html>\n<html><body>503</body></html>",
    "has a DTD": b'<!DOCTYPE mediawiki [<!ENTITY a "b">]>' + PLAIN,
    "7z x": b"7z\xbc\xaf\x27\x1c" + bytes(30),
    "cut or corrupt zip": b"PK\x03\x04" + bytes(30),
    "compressed twice": COMPRESSORS["gzip"](bz2.compress(PLAIN)),
    "index of a multistream dump": bz2.compress(b"617:1:Page 1\n617:2:Page 2\n"),
    "doesn't start with <mediawiki>": b"<feed><doc>Abstract</doc></feed>",
    "in the middle of the page 'Page 12'": PLAIN[:-100],
    "after the page 'Page 12'": PLAIN.removesuffix(support.FOOTER.encode()),
    "before its first <page>": PLAIN[:200],
    "goes on after its </mediawiki>": PLAIN + PLAIN,
    "broken XML in or just after the page 'Page 1'": PLAIN.replace(b"Second", b"\xff"),
    "broken XML in or just after the page 'Page 2'": PLAIN.replace(b"<page>\n    <title>Page 3", b"<title>Page 3"),
    "undefined entity": PLAIN.replace(b"Second", b"&a;"),
    "elements inside the text": PLAIN.replace(b"Second", b"<b>Second</b>"),
    "without a numeric <id>": PLAIN.replace(b"<id>3</id>", b""),
    "holds <logitem>": export(["<logitem><id>1</id></logitem>"]),
    "no document was kept: 0 of 1": export([page(1, redirect=True)]),
    "not a known encoding": b'<?xml version="1.0" encoding="zlib"?>' + PLAIN,
    "ends midway": bz2.compress(PLAIN)[:-20],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_export_is_refused_with_its_cause(corpora, message):
    assert message in corpora.refusal({"dump.xml": REFUSED[message]}, unit_size="2KiB")


@pytest.mark.parametrize("compression", ["none", "bz2", "gzip"])
def test_a_page_over_the_limit_is_refused_by_its_title(corpora, monkeypatch, compression):
    monkeypatch.setattr(segments, "MAX_RECORD_BYTES", 2**20)
    data = COMPRESSORS[compression](export([page(1), page(2, "a" * 2**20), page(3)]))
    assert "over the limit of 1 MiB, which starts '<title>Page 2" in corpora.refusal(data, unit_size="256KiB")


def test_parts_are_read_in_page_order_whatever_their_names(corpora):
    parts = {"a.xml": export(PAGES[8:]), "b.xml.bz2": bz2.compress(export(PAGES[:3])), "c.xml": export(PAGES[3:8])}
    corpus = corpora.build(parts)
    assert corpus.rows == corpora.build(PLAIN).rows
    assert corpus.corpus == corpora.build(dict(reversed(parts.items()))).corpus


def test_a_page_in_two_parts_is_emitted_once(corpora):
    parts = {"a.xml": export([page(1), page(2)]), "b.xml": export([page(2, "Edited since."), page(3)])}
    corpus = corpora.build(parts, {"dedup": "none"})
    assert corpus.column("id") == ["testwiki:1", "testwiki:2", "testwiki:3"]
    assert corpus.drops == [("testwiki:2", "repeated_id", "")]


def test_the_order_of_a_recipes_template_rules_decides_nothing(tmp_path):
    rules, data = [("b", "one"), ("a|b", "other")], export([page(1, "This or the {{b}}.")])
    these, those = (
        Project(tmp_path / str(way), edition=1).build(data, templates=dict(rules[::way])) for way in (1, -1)
    )
    assert these.column("text") == those.column("text") == ["This or the one."]


def test_two_wikis_need_a_source_each(corpora):
    assert "[[source]] of its own" in corpora.refusal({"a": PLAIN, "b": export(PAGES, database="otherwiki")})


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_trial_stores_only_a_prefix_and_can_be_audited(corpora, compression):
    noise = [page(n, random.Random(n).randbytes(20_000).hex()) for n in range(13, 43)]
    data = export(PAGES + noise)
    packed = bz2.compress(data, 1) if compression == "bz2" else COMPRESSORS[compression](data)
    trial = corpora.build(packed, limit=8)
    assert trial.rows == corpora.build(export(PAGES[:8])).rows
    assert trial.partial
    assert max(path.stat().st_size for path in corpora.store.rglob("*")) < len(packed) / 3
    for how in ["--all"], ["--sample", "2"]:
        assert support.run("audit", trial.corpus, *how, "--workers", 1, "--store", corpora.store).code == 0


@pytest.mark.parametrize(("limit", "records"), [(2, 2), (4, 4), (5, 5), (12, 12), (99, 12)])
def test_a_limit_counts_pages_across_parts(corpora, limit, records):
    trial = corpora.build({"a": export(PAGES[:4]), "b": export([]), "c": export(PAGES[4:])}, limit=limit)
    assert sorted(row["id"] for row in trial.rows + trial.ledger) == sorted(f"testwiki:{n + 1}" for n in range(records))
