"""HTML dumps as a source, and the keys that shape a wiki's text, from the recipe to the audit."""

import io
import json
import tarfile

import pytest

import veritok
from tests import support
from tests.builds import Project
from tests.forgery import Forger
from tests.support import prose
from veritok._audit.report import AuditError
from veritok.errors import InputError

BODY = (
    '<p><b>Ada</b> is a lake.<sup class="mw-ref reference">[1]</sup></p><h2>Fish</h2><ul><li>Pike</li></ul>'
    "<h2>See also</h2><ul><li>Ponds</li></ul>"
)
WIKITEXT = "'''Ada''' is a lake.<ref>A map</ref>\n== Fish ==\n* Pike\n== See also ==\n* Ponds"


def record(number, body=None, revision=None, **fields):
    page = {
        "name": f"Page {number}",
        "identifier": number,
        "date_modified": "2024-05-06T07:08:09Z",
        "version": {"identifier": revision or 1000 + number},
        "url": f"https://wiki.example/wiki/Page_{number}",
        "namespace": {"identifier": 0},
        "in_language": {"identifier": "en"},
        "is_part_of": {"identifier": "testwiki"},
        "article_body": {"html": f"<p>{prose(number)}</p>" if body is None else body},
        **fields,
    }
    return json.dumps({name: value for name, value in page.items() if value is not None}) + "\n"


def ndjson(*lines):
    return {"dump.ndjson": "".join(lines)}


def packed(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for number, lines in enumerate(members):
            info, content = tarfile.TarInfo(f"testwiki_namespace_0_{number}.ndjson"), "".join(lines).encode()
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ({}, "Ada is a lake.\n\nFish\n\nPike\n\nSee also\n\nPonds"),
        ({"markup": "markdown"}, "# Page 1\n\nAda is a lake.\n\n## Fish\n\n- Pike"),
        ({"drop_sections": "fish"}, "Ada is a lake.\n\nSee also\n\nPonds"),
    ],
)
def test_both_kinds_of_dump_give_the_same_row(project, source, text):
    xml = project.build({"dump.xml": support.export([support.page(1, WIKITEXT)])}, **source).rows
    assert [row["text"] for row in xml] == [text]
    assert project.build({"no-suffix": record(1, BODY)}, **source).rows == xml
    assert project.build({"dump.json.tar.gz": packed([record(1, BODY)])}, **source).rows == xml


def test_the_manifest_names_the_step_the_parser_and_the_licence(project):
    lacking = dict.fromkeys(["is_part_of", "in_language", "namespace", "version"])
    html = '<html about="https://de.wikipedia.org/wiki/Special:Redirect/revision/77"><body><p>Ein See.</p>'
    built = project.build(ndjson(record(1, html, url="https://de.wikipedia.org/wiki/Page_1", **lacking)))
    (row,), manifest = built.rows, built.manifest(built.corpus)
    assert (row["id"], row["revision"]) == ("dewiki:1", 77)
    assert manifest.steps == {"extract": 3, "curate": 3, "extract.enterprise": 1}
    assert (list(manifest.libraries), list(manifest.rules)) == (["selectolax"], ["de"])
    assert manifest.recipe["source"][0]["license"] == "CC-BY-SA-4.0"


def test_records_that_are_no_articles_are_in_the_ledger(project):
    lines = [
        record(1),
        record(2, namespace={"identifier": 14}),
        record(3, '<body><link rel="mw:PageProp/redirect" href="./Page_1"/></body>'),
        record(4, article_body=None),
        record(5, event={"type": "delete"}),
    ]
    assert [row["reason"] for row in project.build(ndjson(*lines)).ledger] == [
        "namespace",
        "redirect",
        "no_text",
        "no_text",
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"identifier": "two"}, "identifier is not a whole number"),
        ({"name": "\ud800"}, "name is not valid Unicode"),
        ({"article_body": {"wikitext": "A lake."}}, "without article_body.html"),
        ({"is_part_of": {"identifier": "otherwiki"}}, "another wiki"),
    ],
)
def test_a_broken_record_is_refused_with_its_line(project, fields, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        project.build(ndjson(record(1), record(2, **fields)))


def test_a_recipe_that_names_a_text_field_still_reads_json_lines(project):
    assert project.build(ndjson(record(1, BODY)), text_field="article_body.html").rows[0]["text"] == BODY
    assert project.build(ndjson(record(1, BODY, text="Its own text"))).rows[0]["text"] == "Its own text"


def test_edition_1_is_not_mixed_with_what_it_lacks(project):
    xml = {"old.xml": support.export(support.pages(1), database="oldwiki")}
    for source in {"markup": "markdown"}, {"holes": "drop"}, {"drop_sections": []}:
        with pytest.raises(InputError, match=f"source.{next(iter(source))} needs edition 2"):
            project.build(xml, edition=1, until=None, **source)
    with pytest.raises(InputError, match="put `edition = 2`"):
        project.build(ndjson(record(1)), edition=1)


def test_a_key_that_the_format_lacks_is_refused(project):
    with pytest.raises(InputError, match="markup can change nothing in the format jsonl"):
        project.build(ndjson('{"text": "A lake."}\n'), markup="markdown")


def test_holes_are_counted_shown_and_dropped(project, tmp_path):
    text = "Der Ort ist alt. Er hat {{Zahl aus Tabelle|12345}} Einwohner. Er liegt am See.{{Beleg fehlt}}"
    dump, store = project.write("de.xml", support.export([support.page(1, text)], language="de")), project.store
    assert [project.build(dump, edition=edition).holes for edition in (1, 2)] == [0, 1]
    built = project.build(dump)
    assert built.column("text") == ["Der Ort ist alt. Er liegt am See."]
    assert "1 sentence lost" in support.run("build", dump, "--until", "corpus", "--store", store).out
    support.run("report", built.corpus, "--output", tmp_path / "report.html", "--store", store)
    assert "Sentences with a hole" in (tmp_path / "report.html").read_text("utf-8")
    assert any("holes = 'drop'" in each for each in veritok.audit(built.corpus, store, all=True, workers=1).caveats)


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Page 1 is newest in the second member and 2 in the first; 3 was blanked; 4 is there twice at one revision."""
    first = [record(1, "<p>Old one.</p>", 5), record(2), record(3, revision=5), record(4, revision=5), record(4)]
    second = [record(1), record(2, "<p>Old two.</p>", 5), record(3, "<p></p>"), record(4), record(99, f"<p>{prose(1)}")]
    files = {"dump.tar.gz": packed([*first, *map(record, range(10, 30))], second)}
    return Project(tmp_path_factory.mktemp("repeated")).build(files, markup="markdown", unit_size="4KiB", until=None)


def test_only_the_newest_revision_of_a_page_counts(repeated):
    kept = {row["id"]: row["revision"] for row in repeated.rows}
    assert [kept.get(f"testwiki:{number}") for number in (1, 2, 3, 4)] == [1001, 1002, None, 1004]
    assert [(row["id"][9:], row["reason"], row["detail"]) for row in repeated.ledger] == [
        ("1", "superseded", "1001"),
        ("3", "superseded", "1003"),
        ("4", "superseded", "1004"),
        ("2", "superseded", "1002"),
        ("3", "too_short", ""),
        ("4", "repeated_id", ""),
    ]
    assert "4 superseded pages" in " ".join(
        veritok.audit(repeated.dataset, repeated.store, sample=100, workers=1).checked
    )
    veritok.audit(repeated.dataset, repeated.store, all=True, workers=1)


@pytest.mark.parametrize("how", [{"sample": 100}, {"all": True}])
def test_a_page_cannot_be_hidden_as_superseded(repeated, how):
    forger = Forger(repeated.store, repeated.dataset)
    unit = forger.units[2]
    unit.drop(row := unit.train[0], "superseded", "9999")
    with pytest.raises(AuditError) as error:
        veritok.audit(forger.publish(), repeated.store, workers=1, **how)
    assert error.value.report.mismatch.document == row["id"]
