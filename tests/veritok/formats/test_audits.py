"""Every format, from the build to the audit, and as an evaluation file."""

import gzip

import pytest

import veritok
from tests import support
from tests.forgery import Forger
from tests.support import COMPRESSORS, jsonl, parquet
from tests.veritok.formats.samples import arrow, delimited, indented, tarred, warc, web_page, wet, zipped
from veritok._audit.report import AuditError
from veritok._formats import streams
from veritok._formats.segments import UnitBlock, filled_lines
from veritok.configs.editions import NEWEST

TEXTS = [support.prose(n, 48) for n in range(8)]
RECORDS = [{"text": text} for text in TEXTS]

SOURCES = {
    "csv": {"a.csv": delimited(RECORDS[:3]), "b.tsv.gz": gzip.compress(delimited(RECORDS[3:]).encode("utf-16"))},
    "json": {"a.json": indented(RECORDS)},
    "arrow": {"a.arrow": arrow(RECORDS)},
    "wet": {"a.warc.wet.gz": gzip.compress(wet(TEXTS))},
    "warc": {"a.warc": warc(TEXTS)},
    "html": {f"{n}.html": web_page(text) for n, text in enumerate(TEXTS)},
    "text": {f"{n}.md": text for n, text in enumerate(TEXTS)},
    "zip": {"a.zip": zipped({f"{n}.html": web_page(text) for n, text in enumerate(TEXTS)})},
    "tar": {"a.tgz": tarred({"a.parquet": parquet(RECORDS[:3]), "b.parquet": parquet(RECORDS[3:])}, "w:gz")},
}
WHOLE = {"until": None, "unit_size": "1KiB", "edition": 2}


@pytest.mark.parametrize("kind", SOURCES)
def test_both_audits_pass_an_honest_build_and_find_a_changed_text(project, kind):
    built = project.build(SOURCES[kind], **WHOLE)
    assert built.column("text") == TEXTS
    forger = Forger(project.store, built.dataset)
    assert len(forger.units) > 1
    row = next(unit.train[0] for unit in reversed(forger.units) if unit.train)
    row["text"] += " Planted."
    forged = forger.publish()
    for how in {"sample": 100}, {"all": True}:
        veritok.audit(built.dataset, project.store, workers=1, **how)
        with pytest.raises(AuditError) as error:
            veritok.audit(forged, project.store, workers=1, **how)
        assert error.value.report.mismatch.document == row["id"]


@pytest.mark.parametrize("kind", SOURCES)
def test_a_trial_takes_the_first_records_and_can_be_audited(corpora, kind):
    corpus = corpora.build(SOURCES[kind], limit=5)
    assert corpus.column("text") == TEXTS[:5]
    veritok.audit(corpus.corpus, corpora.store, all=True, workers=1)


@pytest.mark.parametrize("kind", SOURCES)
def test_any_format_can_be_kept_out(corpora, kind):
    source = jsonl([RECORDS[0], {"text": "Kept."}, RECORDS[-1]])
    corpus = corpora.build(source, {"decontaminate": corpora.add(SOURCES[kind])}, edition=2)
    assert corpus.column("text") == ["Kept."]
    veritok.audit(corpus.corpus, corpora.store, sample=1, workers=1)


@pytest.mark.parametrize(("name", "pack"), [("a.csv", delimited), ("a.json", indented), ("a.arrow", arrow)])
def test_a_benchmarks_fields_and_run_length_are_followed(corpora, name, pack):
    (path,) = corpora.add({name: pack([{"question": "Who built the old mill?", "answer": "Ada did", "x": "a b c d"}])})
    source = jsonl({"text": text} for text in ["Who built the old barn?", "The old mill: Ada did.", "A b c d"])
    entry = {"path": path, "fields": ["question", "answer"], "run_length": 4}
    corpus = corpora.build(source, {"decontaminate": [entry]})
    assert corpus.column("text") == ["A b c d"]
    veritok.audit(corpus.corpus, corpora.store, all=True, workers=1)
    assert "'anwser'" in corpora.refusal(b"{broken", {"decontaminate": [{**entry, "fields": ["question", "anwser"]}]})


@pytest.mark.parametrize("steps", [{"extract.csv": 2}, {"extract.epub": 1}, {"extract": NEWEST + 1}])
def test_a_step_of_a_later_release_makes_the_audit_decline(project, steps):
    forger = Forger(project.store, project.build(SOURCES["csv"], **WHOLE).dataset)
    assert forger.corpus.steps["extract.csv"] == 1
    forger.corpus_fields = {"steps": forger.corpus.steps | steps}
    outcome = support.run("audit", forger.publish(), "--all", "--store", project.store)
    assert outcome.code == 4
    assert f"of the step {next(iter(steps))}" in outcome.out + outcome.err


PADDED = jsonl(RECORDS) + b"\n" * 2**24
BOMBS = {
    **{f"a.jsonl.{suffix}": (COMPRESSORS[name], PADDED) for name, suffix in [("gzip", "gz"), ("bz2", "bz2")]},
    "a.zip": (lambda data: zipped({"a.jsonl": data}), PADDED),
    "a.parquet": (lambda text: parquet([{"text": text, "id": 1}, *RECORDS], compression="zstd"), " " * 2**22),
    "a.arrow": (lambda text: arrow([{"text": text}, *RECORDS], compression="zstd"), " " * 2**22),
}


@pytest.mark.parametrize("name", BOMBS)
@pytest.mark.slow
def test_a_strangers_file_that_unpacks_too_far_makes_the_audit_decline(corpora, monkeypatch, name):
    pack, content = BOMBS[name]
    corpus = corpora.build({name: pack(content)}, {"max_chars": 1000}, unit_size="8MiB").corpus
    monkeypatch.setattr(streams, "MIN_UNPACKED_BYTES", 2**10)
    monkeypatch.setattr(streams, "MAX_RATIO", 10)
    for how in ["--all"], ["--sample", 9]:
        outcome = support.run("audit", corpus, *how, "--workers", 1, "--store", corpora.store)
        assert outcome.code == 4
        assert "VERITOK_MAX_UNPACKED" in outcome.out + outcome.err
    monkeypatch.setenv("VERITOK_MAX_UNPACKED", "1GiB")
    veritok.audit(corpus, corpora.store, sample=9, workers=1)


def test_blank_lines_are_passed_over_in_bulk():
    unit_blocks = [UnitBlock(b"a" + b"\n \r\n" * 100_000 + b"b", True)]
    found = list(filled_lines(unit_blocks, at_start=True))
    assert [line for line in found if line[1]] == [(1, b"a"), (200_001, b"b")]
    assert len(found) < 5
