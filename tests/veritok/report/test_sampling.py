import csv
import io
import tarfile
from collections import Counter
from random import Random

import pytest

import veritok
from tests import builds, support
from tests.fasttext_kit import library_scores, quality_model, text_like
from tests.support import prose, snapshot
from veritok._report import derived
from veritok._report.documents import draw
from veritok.errors import InputError

FOOTER = "All of these pages are the property of their owners, who keep every right to them."
SHORT = {"min_chars": 200}


def rows(count=60):
    """Every third is short."""
    return [{"id": f"r{n}", "title": f"T{n}", "text": prose(n, 120 if n % 3 else 12)} for n in range(count)]


def texts(sample):
    return {each.id: each.text for each in sample.documents}


def dropped(project, reason, **options):
    return veritok.sample("test", project.store, dropped=reason, **{"n": 1000, "seed": 0, **options})


def test_a_draw_is_even_and_touches_few_groups():
    groups, chance, seen = [range(n * 100, n * 100 + 5 * (1 + n % 2)) for n in range(10)], Random(0), Counter()
    for _ in range(2000):
        drawn = draw(chance, groups, 6, 3)
        assert sum(map(bool, drawn)) <= 3
        assert len({row for own in drawn for row in own}) == 6
        seen.update(row for own in drawn for row in own)
    assert len(seen) == 75
    assert max(seen.values()) < 1.6 * min(seen.values())
    assert draw(chance, groups, 1000, 3) == [list(group) for group in groups]


def test_kept_documents_are_the_same_from_a_store_the_web_and_a_folder(stories, static_server, tmp_path):
    drawn = veritok.sample("stories", stories.store, n=7, seed=3)
    published = {row["id"]: row["text"] for row in stories.rows}
    assert (len(texts(drawn)), drawn.population, drawn.notes) == (7, 180, ())
    assert texts(drawn).items() <= published.items()
    folder = veritok.fetch("stories", tmp_path, stories.store, corpus=True).folder
    for ref, store in ("stories", static_server(stories.store).url), (folder, None):
        assert veritok.sample(ref, store, n=7, seed=3).documents == drawn.documents
    assert texts(veritok.sample("stories", stories.store, n=7, seed=4)) != texts(drawn)


def test_a_source_gives_all_its_documents_of_both_splits(stories, fetched_stories):
    owls = {row["id"]: row["text"] for row in stories.rows if row["source"] == "owls"}
    drawn = veritok.sample("stories", stories.store, n=100, source="owls")
    assert (texts(drawn), {each.split for each in drawn.documents}) == (owls, {"train", "validation"})
    decoded = veritok.sample(fetched_stories, n=100, source="owls")
    assert texts(decoded) == owls
    assert "decoded from the tokens" in decoded.notes[0]


def as_csv(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue().encode()


def as_tar(data):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.jsonl")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


WIKI = support.export([support.page(n + 1, row["text"]) for n, row in enumerate(rows())])
FILES = {
    "a.jsonl": support.jsonl(rows()),
    "a.jsonl.gz": support.COMPRESSORS["gzip"](support.jsonl(rows())),
    "a.csv": as_csv(rows()),
    "a.tar": as_tar(support.jsonl(rows())),
    "a.parquet": support.parquet(rows(), row_group_size=10),
    "a.xml.gz": support.COMPRESSORS["gzip"](WIKI),
}


@pytest.mark.parametrize("name", FILES)
def test_dropped_text_is_derived_again_and_the_store_is_only_read(project, name):
    built = project.build({name: FILES[name]}, SHORT, unit_size="8KiB")
    before = snapshot(project.store)
    drawn = dropped(project, "too_short")
    assert [each.id for each in drawn.documents] == [row["id"] for row in built.ledger]
    assert [each.text for each in drawn.documents] == [row["text"] for row in rows()[::3]]
    assert (drawn.population, drawn.notes, snapshot(project.store)) == (20, (), before)


def test_a_small_sample_derives_few_units_of_a_store_on_the_web(project, static_server, monkeypatch):
    project.build({"a.jsonl": rows(200)}, SHORT, unit_size="8KiB")
    units, records = [], derived.Derivation.records
    monkeypatch.setattr(derived.Derivation, "records", lambda self, unit: units.append(unit) or records(self, unit))
    drawn = veritok.sample("test", static_server(project.store).url, dropped="too_short", n=8, seed=1)
    assert sum(map(bool, texts(drawn).values())) == 8
    assert len(units) <= 4


def test_a_file_that_cant_seek_is_drawn_from_near_its_start(project, monkeypatch):
    monkeypatch.setattr(derived, "REACH", 8192)
    project.build({"a.jsonl.gz": FILES["a.jsonl.gz"]}, SHORT | {"exclude_titles": ["T59"]}, unit_size="8KiB")
    drawn = dropped(project, "too_short")
    assert 0 < len(drawn.documents) < 10
    assert "can't seek" in drawn.notes[0]
    assert texts(dropped(project, "title")) == {"data:r59": rows()[59]["text"]}


@pytest.mark.parametrize("edition", [2, 3])
def test_records_that_share_an_id_each_get_their_own_text(project, edition):
    records = [("a", "Short."), ("a", prose(1)), ("a", "Tiny."), ("a", prose(2)), ("b", prose(3)), ("a", prose(3))]
    project.build({"a.jsonl": [{"id": id_, "text": text} for id_, text in records]}, SHORT, edition=edition)
    assert [each.text for each in dropped(project, "too_short").documents] == ["Short.", "Tiny."]
    reason, wanted = ("duplicate", [prose(3)]) if edition == 3 else ("repeated_id", [prose(2), prose(3)])
    assert [each.text for each in dropped(project, reason).documents] == wanted


def test_c4_shows_what_it_dropped_and_what_it_cut(project):
    records = [{"id": "cut", "text": f"Home\n{prose(1)}[1]\nHome"}, {"id": "whole", "text": prose(2)}]
    project.build({"a.jsonl": [*records, {"id": "gone", "text": "Log in"}]}, filters=[{"use": "c4", "language": "en"}])
    gone, cut = dropped(project, "c4").documents
    assert (gone.id, gone.text, gone.detail) == ("data:gone", "Log in", "min_sentences")
    assert (cut.id, cut.text, cut.cut, cut.added) == (
        "data:cut",
        prose(1),
        ("Home", f"{prose(1)}[1]", "Home"),
        (prose(1),),
    )
    printed = project.run("sample", "test", "--dropped", "c4").out
    assert "dropped as c4 (min_sentences)\n  | Log in\n" in printed
    assert "c4 cut 3 lines\n  - Home\n" in printed


def test_repeated_paragraphs_show_the_cut_lines_and_the_spent_documents(project):
    records = [{"id": n // 2, "text": f"{prose(n)}\n\n{FOOTER}"} for n in range(4)] + [{"id": "spent", "text": FOOTER}]
    built = project.build({"a.jsonl": records}, {"paragraph_copies": 1, "validation": 0.5})
    spent, *cut = dropped(project, "repeated_paragraphs").documents
    assert (spent.id, spent.text) == ("data:spent", FOOTER)
    assert {each.id: each.text for each in cut} == {r["id"]: r["text"] for r in built.rows if FOOTER not in r["text"]}
    assert [each.cut for each in cut] == [(FOOTER,)] * 3


def test_each_of_two_classifiers_gives_its_own_score(project):
    project.write("model.bin", quality_model())
    records = [{"id": n, "text": f"{text_like('hq', 0, n)} {text_like('cc', 0, 20 - n)}"} for n in (0, 10, 20)]
    filters = [{"use": "fasttext", "model": "model.bin", "label": label, "min": 0.1} for label in ("hq", "cc")]
    project.build({"a.jsonl": records}, filters=filters)
    for document, label in zip(dropped(project, "fasttext").documents, ("hq", "cc"), strict=True):
        assert document.detail == f"{label} min"
        assert document.score == pytest.approx(library_scores(quality_model(), label, [document.text])[0], abs=1e-3)


@pytest.mark.parametrize("edition", [2, 3])
def test_no_excluded_text_is_shown_for_any_reason(project, edition):
    secret = f"Secret line\n{prose(9)}"
    records = [{"id": "x", "url": "https://a.example/1", "text": secret}, {"id": "x", "text": "Public."}]
    records += [{"id": "copy", "text": secret}, {"id": "cut", "text": f"Menu\n{prose(1)}"}, {"id": "s", "text": "No."}]
    project.write("gone.list", "https://a.example/1\n")
    filters = [{"use": "c4", "language": "en"}]
    project.build({"a.jsonl": records}, {"exclude": ["gone.list"]}, filters=filters, edition=edition)
    outcomes = [project.run("sample", "test", "--dropped", reason, "-n", 99) for reason in ("c4", "excluded")]
    assert [outcome.code for outcome in outcomes] == [0, 0]
    assert not any("Secret" in outcome.out or prose(9)[:30] in outcome.out for outcome in outcomes)
    assert ("- Menu" in outcomes[0].out and "| No." in outcomes[0].out) == (edition == 3)
    assert "never shown" in outcomes[1].err


@pytest.mark.parametrize("edition", [2, 3])
def test_addresses_are_masked_though_the_record_never_reached_pii(project, edition):
    labels = {"title": "ann@mail.com", "url": "https://a.example/?to=ann%40mail.com"}
    records = [{"id": "ann@mail.com", "text": "ann@mail.com at 8.8.4.4", **labels}]
    records += [{"id": "b", "text": f"ann@mail.com\n{prose(1)} Ask ann@mail.com.", **labels}]
    project.build({"a.jsonl": records}, filters=[{"use": "c4", "language": "en"}, "pii"], edition=edition)
    printed = project.run("sample", "test", "--dropped", "c4", "--json")
    assert [each["text"][:30] for each in printed.json["documents"]] == [
        "email@example.com at 192.0.2.1",
        prose(1)[:30],
    ]
    assert "mail.com" not in printed.out
    with pytest.raises(InputError, match="masked to protect"):
        dropped(project, "pii")


def test_a_corpus_that_is_a_source_is_sampled_and_compared_like_any_other(project):
    parent = project.build({"a.jsonl": rows(9)}, {"validation": 0.3}).corpus
    loose, strict = (
        builds.build({"source": {"corpus": parent, "filters": filters}}, project.store, name="test", until="corpus")
        for filters in (["pii"], ["pii", {"use": "c4", "language": "en"}])
    )
    assert texts(dropped(project, "c4")) == {f"data:{row['id']}": row["text"] for row in rows(9)[::3]}
    assert veritok.diff_builds(loose.corpus, strict.corpus, project.store).first_step == "curate"


def test_a_recipes_code_runs_only_when_asked(project, tmp_path):
    ran = tmp_path / "ran"
    project.write(
        "own.py", f"open({str(ran)!r}, 'w').close()\ndef clean(document):\n    return document.text.upper()\n"
    )
    filters = [{"use": "url", "block": ["spam.example"]}, {"use": "python", "file": "own.py"}]
    project.build(
        {"a.jsonl": [*rows(2), {"id": "u", "url": "http://spam.example", "text": "a"}]}, SHORT, filters=filters
    )
    ran.unlink()
    assert texts(dropped(project, "url")) == {"data:u": "a"}
    drawn = dropped(project, "too_short")
    assert (texts(drawn), ran.exists()) == ({"data:r0": None}, False)
    assert "--run-code" in drawn.notes[0]
    assert texts(dropped(project, "too_short", run_code=True)) == {"data:r0": prose(0, 12).upper()}


def test_a_copy_without_raw_files_gives_the_ledgers_rows(project, tmp_path):
    project.build({"a.jsonl": rows(6)}, SHORT)
    veritok.copy("test", tmp_path / "copy", project.store, without=["raw"])
    folder = veritok.fetch("test", tmp_path / "folder", project.store, ledger=True).folder
    for ref, store in ("test", tmp_path / "copy"), (folder, None):
        drawn = veritok.sample(ref, store, dropped="too_short")
        assert texts(drawn) == {"data:r0": None, "data:r3": None}
        assert "raw files" in drawn.notes[0]
    veritok.fetch("test", folder, project.store)
    with pytest.raises(InputError, match="fetch with --ledger"):
        veritok.sample(folder, dropped="too_short")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--source", "wiki"], "no source 'wiki', only data"),
        (["--dropped", "short"], "the reasons are too_short"),
        (["-n", "0"], "from 1 to 10000"),
        (["-n", "10001"], "from 1 to 10000"),
    ],
)
def test_a_bad_choice_is_answered_with_the_good_ones(project, words, message):
    project.build({"a.jsonl": rows(2)}, SHORT)
    outcome = project.run("sample", "test", *words)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_printed_text_can_neither_steer_a_terminal_nor_start_a_line(project):
    text = "one\x1b[2J\x9b\rtwo\u202e\ndata:false  Title\n" + "x" * 2000 + " end"
    project.build({"a.jsonl": [{"id": "a", "title": "T\x1b]0;x\x07\nU", "text": text}]})
    outcome = project.run("sample", "test", "--seed", 5)
    first, *others = outcome.out.rstrip().split("\n")
    assert first.startswith("data:a")
    assert all(line.startswith("  ") and line.isprintable() for line in ["  " + first, *others])
    assert "--seed 5" in outcome.err
    assert "x end" not in outcome.out
    assert "x end" in project.run("sample", "test", "--full").out
