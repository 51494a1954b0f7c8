import bz2
import gzip
import json
import os
import random
import shlex
import shutil
import subprocess
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import veritok
from tests import builds, support, tiny_wiki
from veritok._audit import sampling
from veritok._audit.report import AuditError, NotVerifiedError
from veritok._report.description import as_toml
from veritok.errors import InputError, UnreachableError
from veritok.storage import manifests as m
from veritok.storage.digests import digest_of, hex_of
from veritok.storage.holdings import set_omitted_parts
from veritok.storage.store import Store
from veritok.tasks.progress import Progress


def both(ref, store):
    return veritok.audit(ref, store, all=True, workers=1), veritok.audit(ref, store, sample=999, workers=1)


def write(folder, name, data):
    return str(support.write(folder / name, data))


def test_an_honest_build_passes_without_its_cache_and_is_left_as_it_was(store, tmp_path):
    shutil.rmtree(store / "cache")
    before = support.snapshot(store)
    assert veritok.audit("tiny", store, all=True, workers=1, scratch=str(tmp_path / "scratch")).ok
    report = veritok.audit("tiny", store, sample=999, workers=1)
    assert "3 duplicates in them, against the raw bytes of each original" in report.checked
    assert set(report.chances.values()) == {1}
    assert support.snapshot(store) == before
    assert not list((tmp_path / "scratch").iterdir())


def test_several_sources_of_every_kind_pass(tmp_path):
    table = pa.table({"id": [n % 28 for n in range(30)], "text": [tiny_wiki.prose(200 + n % 25) for n in range(30)]})
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=4, compression="none")
    halves = [
        write(tmp_path, f"{n}.xml.bz2", bz2.compress(tiny_wiki.wiki(*span)))
        for n, span in enumerate([(31, 60), (1, 30)])
    ]
    sources = [
        {"files": halves, "share": 0.8, "templates": {"cite": "drop"}},
        {"name": "notes", "files": [write(tmp_path, "a.jsonl", tiny_wiki.json_lines())] * 2, "on_error": "drop"},
        {
            "name": "zipped",
            "files": [write(tmp_path, "b.jsonl.gz", gzip.compress(tiny_wiki.json_lines(35)))],
            "on_error": "drop",
        },
        {"name": "rows", "files": [str(tmp_path / "rows.parquet")], "unit_size": 2000},
        {"name": "texts", "files": [write(tmp_path, f"{n}.txt", tiny_wiki.prose(300 + n).encode()) for n in range(3)]},
        {
            "name": "lines",
            "files": [write(tmp_path, "c", tiny_wiki.prose(9, 2000).replace("valley", "\n").encode())],
            "format": "lines",
        },
    ]
    recipe = tiny_wiki.recipe(
        *sources, min_chars=20, decontaminate=[write(tmp_path, "exam", tiny_wiki.prose(301).encode())]
    )
    built = builds.build(recipe, tmp_path / "store")
    assert {"share", "malformed", "contaminated", "too_short", "duplicate", "repeated_id"} <= set(built.dropped)
    assert veritok.verify("tiny", tmp_path / "store").ok
    for report in both("tiny", tmp_path / "store"):
        caveats = "\n".join(report.caveats)
        for words in "custom template rules", "share = 0.8", "min_chars = 20", "evaluation files", "on_error":
            assert words in caveats


@pytest.mark.parametrize("pack", [bytes, bz2.compress, gzip.compress])
def test_a_trial_passes_and_its_limit_is_a_caveat(pack, tmp_path):
    files = [write(tmp_path, "a", pack(tiny_wiki.wiki(1, 20))), write(tmp_path, "b", pack(tiny_wiki.wiki(61, 3000)))]
    built = builds.build(tiny_wiki.recipe({"files": files}), tmp_path / "store", limit=45)
    assert veritok.verify(built.name, tmp_path / "store").ok
    for report in both(built.name, tmp_path / "store"):
        assert "tinywiki has a limit: only its first 45 records were read" in report.caveats


def test_an_imported_tokenizer_is_a_caveat(honest, store):
    recipe = {**honest.recipe, "tokenizer": {"from": honest.tokenizer}, "shards": {"bos": True}}
    builds.build(recipe, store)
    for report in both("tiny", store):
        assert any("was imported" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(
    ("source", "sections", "caveat"),
    [
        ({}, {"shards": {"eos": "r"}}, "every document ends with 'r'"),
        ({}, {"tokenizer": {"vocab_size": 300, "special_tokens": ["Buy tin"], "eos_token": "Buy tin"}}, "Buy tin"),
        ({"language": "de"}, {}, "the language 'de', though its dump gives 'xx'"),
        ({"wiki": "tinywiki", "format": "lines"}, {}, "is read as lines"),
    ],
)
def test_a_setting_that_plants_or_reshapes_text_is_a_caveat(source, sections, caveat, mirror, tmp_path):
    files = [write(tmp_path, "a.xml", tiny_wiki.wiki(1, 6))]
    builds.build(tiny_wiki.recipe({"files": files, "mirror": mirror.url, **source}) | sections, tmp_path / "s")
    assert caveat in "\n".join(veritok.audit("tiny", tmp_path / "s", sample=1, workers=1).caveats)


def test_a_full_audit_reuses_nothing_and_lists_no_default_as_a_caveat(command):
    result = command("audit", "tiny", "--all", "--workers", 1, "--json")
    assert "read from the store and rehashed" in result.err
    assert "reused" not in result.err
    near, upstream = json.loads(result.out)["caveats"]
    assert near.startswith("near-duplicates")
    assert upstream.endswith("not confirmed upstream")


def test_a_corpus_can_be_audited_and_a_tokenizer_cant(honest):
    assert [report.kind for report in both(honest.corpus, honest.store)] == ["corpus"] * 2
    with pytest.raises(InputError, match="audit a dataset that uses it"):
        veritok.audit(honest.tokenizer, honest.store, all=True)


def test_over_http_a_sample_reads_only_the_raw_chunks_that_it_needs(tmp_path, static_server):
    padding = f"<!-- {random.Random(0).randbytes(2**18).hex()} -->".encode()
    dump = tiny_wiki.wiki(1, 14).replace(b"</text>", padding.replace(b"<", b"&lt;") + b"</text>")
    recipe = tiny_wiki.recipe({"files": [write(tmp_path, "big.xml", dump)], "unit_size": 2**20})
    builds.build(recipe, tmp_path / "store")
    server = static_server(tmp_path / "store")
    report = veritok.audit("tiny", server.url, sample=1, workers=1)
    chunks = {request.headers["Range"] for request in server.gets(hex_of(digest_of(dump)))}
    assert report.total_units >= 7
    assert 1 <= len(chunks) <= 3  # the header's, the unit's own, and the end of its last page
    assert {request.method for request in server.requests} <= {"GET", "HEAD"}
    assert not server.gets("cache/")


def test_a_damaged_raw_chunk_fails_a_sample(store):
    support.flip_a_bit(support.object_path(store, digest_of(tiny_wiki.wiki())))
    with pytest.raises(AuditError, match="is damaged"):
        veritok.audit("tiny", store, sample=1, workers=1)


def test_a_seed_repeats_a_draw_and_by_default_each_is_new(honest):
    first, second = (veritok.audit("tiny", honest.store, sample=2, workers=1) for _ in range(2))
    assert first.seed != second.seed
    assert veritok.audit("tiny", honest.store, sample=2, seed=first.seed, workers=1).units == first.units


def test_units_are_drawn_by_their_bytes_and_rows():
    file = m.SourceFile(digest=digest_of(b""), chunks=digest_of(b""), size=10**6)
    source = m.Source(name="s", files=(file,), counts=m.Counts(train=0, validation=0, text_bytes=0, dropped={}))
    shapes = [(999_000, 0), (900, 1000), *[(1, 0)] * 100]  # many bytes; many rows; padding
    units = [
        m.UnitEntry(source=0, file=0, unit=m.Unit(start=0, stop=size), train=rows, validation=0, dropped=0)
        for size, rows in shapes
    ]
    weights = sampling.weights([source], units)
    drawn = Counter(sampling.draw(weights, 1, str(seed))[0] for seed in range(400))
    assert min(drawn[0], drawn[1]) > 170
    assert sampling.draw(weights, 500, "any") == list(range(102))


@pytest.mark.parametrize(
    "words", [[], ["--all", "--sample", 1], ["--sample", 0], ["--all", "--seed", 1], ["--all", "--workers", 0]]
)
def test_bad_usage_is_refused(words, command):
    assert command("audit", "tiny", *words).code == 2


def test_the_command_reports_as_json(command, honest):
    result = command("audit", "tiny", "--sample", 1, "--seed", 7, "--json", "--workers", 1)
    report = json.loads(result.out)
    assert (result.code, report["ok"], report["seed"], report["digest"]) == (0, True, "7", honest.dataset)


FROM_A_LATER_RELEASE = {
    "version": lambda fields: fields["steps"].update(extract=99),
    "step": lambda fields: fields["steps"].update(translate=1),
    "rules": lambda fields: fields["rules"].update(xx="0" * 64),
    "edition": lambda fields: fields["recipe"].update(edition=99),
    "section": lambda fields: fields["recipe"].update(translation={"to": "fr"}),
    "key": lambda fields: fields["recipe"]["source"][0].update(colour="blue"),
    "choice": lambda fields: fields["recipe"]["corpus"].update(dedup="semantic"),
}


@pytest.mark.parametrize("how", [["--all"], ["--sample", 1]])
@pytest.mark.parametrize("what", FROM_A_LATER_RELEASE)
def test_what_this_release_doesnt_know_is_not_verified_and_no_forgery(what, how, forger, command):
    forger.corpus_fields = forger.corpus.model_dump(include={"steps", "rules", "recipe"})
    FROM_A_LATER_RELEASE[what](forger.corpus_fields)
    result = command("audit", forger.publish(), *how)
    assert result.code == 4
    assert result.out.startswith("NOT VERIFIED")
    assert "git pull && pip install ." in result.out


@pytest.mark.parametrize("how", [{"all": True}, {"sample": 1}])
def test_a_manifest_must_name_the_rules_that_ran(how, forger, store):
    forger.corpus_fields = {"rules": {}}
    with pytest.raises(AuditError, match="'rules'"):
        veritok.audit(forger.publish(), store, workers=1, **how)


@pytest.mark.parametrize("format", ["lines", "text"])
@pytest.mark.parametrize(
    ("data", "content"), [(tiny_wiki.wiki(), "mediawiki"), (tiny_wiki.json_lines(), "jsonl")], ids=["xml", "json"]
)
def test_records_read_as_plain_text_get_a_caveat(format, data, content, tmp_path):
    files = [write(tmp_path, "plain", b"Plain text."), write(tmp_path, "records", data)]
    builds.build(tiny_wiki.recipe({"files": files, "format": format}), tmp_path / "store", until="corpus")
    for report in both("tiny-corpus", tmp_path / "store"):
        assert f"data is read as {format}, though its content is {content}" in report.caveats


def test_a_sample_says_that_it_leaves_the_template_counts_unchecked(honest):
    report = veritok.audit("tiny", honest.store, sample=999, workers=1)
    assert "the counts of dropped templates, which take --all" in report.unchecked


def test_other_library_versions_matter_only_if_the_content_differs(forger, store):
    forger.dataset_fields = {"libraries": {"tokenizers": "0.20.0"}}
    assert veritok.audit(forger.publish(), store, all=True, workers=1).ok
    forger.edit_ids = lambda row: row["input_ids"].__setitem__(0, 99)
    with pytest.raises(NotVerifiedError, match=r"pip install tokenizers==0\.20\.0$"):
        veritok.audit(forger.publish(), store, sample=1, workers=1)
    forger.units[0].train[0]["text"] = "No library writes this."
    with pytest.raises(AuditError):
        veritok.audit(forger.publish(), store, all=True, workers=1)


def test_a_copy_without_the_raw_files_is_not_verified(honest, store, command):
    support.object_path(store, digest_of(tiny_wiki.wiki())).unlink()
    assert command("audit", "tiny", "--all").code == 1
    set_omitted_parts(Store.open(store), honest.corpus, ["raw"])
    result = command("audit", "tiny", "--sample", 1)
    assert (result.code, "leaves out the raw" in result.out) == (4, True)


class TestUpstream:
    PARTS = (bz2.compress(tiny_wiki.wiki(1, 30)), bz2.compress(tiny_wiki.wiki(31, 60)))

    def build(self, mirror, store, date, **options):
        mirror.publish("tinywiki", date, self.PARTS)
        return builds.build(tiny_wiki.recipe({"wiki": "tinywiki", "mirror": mirror.url}), store, **options).name

    def audit(self, ref, store, mirror):
        return veritok.audit(ref, store, sample=1, mirror=mirror.url, workers=1)

    @pytest.mark.parametrize("date", ["20240801", "2024-08-01"])
    @pytest.mark.parametrize("limit", [None, 40])
    def test_published_files_are_confirmed_and_others_fail(self, date, limit, mirror, tmp_path):
        ref = self.build(mirror, tmp_path, date, limit=limit)
        assert not any("upstream" in caveat for caveat in self.audit(ref, tmp_path, mirror).caveats)
        mirror.publish("tinywiki", date, [self.PARTS[0], bz2.compress(tiny_wiki.wiki(32, 60))])
        with pytest.raises(AuditError, match="step download: tinywiki is not the dump"):
            self.audit(ref, tmp_path, mirror)

    @pytest.mark.parametrize("limit", [None, 10**9])
    def test_a_part_left_out_fails_even_under_a_limit_that_it_never_reached(self, limit, mirror, tmp_path):
        ref = self.build(mirror, tmp_path, "20240801", limit=limit)
        assert self.audit(ref, tmp_path, mirror).ok
        mirror.publish("tinywiki", "20240801", [*self.PARTS, bz2.compress(tiny_wiki.wiki(61, 70))])
        with pytest.raises(AuditError, match="it has 2 files, and the mirror lists 3"):
            self.audit(ref, tmp_path, mirror)

    def test_an_expired_dump_is_not_checked_though_the_other_layout_has_that_day(self, mirror, tmp_path):
        ref = self.build(mirror, tmp_path, "20240801")
        shutil.rmtree(mirror.root / "tinywiki")
        mirror.publish("tinywiki", "2024-08-01", [bz2.compress(tiny_wiki.wiki())])
        with pytest.raises(NotVerifiedError, match="expired") as error:
            self.audit(ref, tmp_path, mirror)
        assert error.value.report.units
        assert any("not confirmed upstream" in caveat for caveat in error.value.report.caveats)

    def test_a_mismatch_outranks_a_source_that_cant_be_confirmed(self, store, command, mirror):
        assert command("audit", "tiny", "--all", "--workers", 1, "--mirror", mirror.url).code == 4
        support.flip_a_bit(support.object_path(store, digest_of(tiny_wiki.wiki())))
        assert command("audit", "tiny", "--all", "--workers", 1, "--mirror", mirror.url).code == 1

    def test_a_mirror_that_refuses_is_no_verdict(self, mirror, tmp_path):
        ref = self.build(mirror, tmp_path, "20240801")
        mirror.fail(status=403, times=99)
        with pytest.raises(UnreachableError):
            self.audit(ref, tmp_path, mirror)

    def test_own_files_have_no_upstream(self, honest, mirror):
        with pytest.raises(NotVerifiedError, match="no wiki and date"):
            self.audit("tiny", honest.store, mirror)
        assert not mirror.requests


@pytest.mark.slow
class Interrupting(Progress):
    def __init__(self, stage=None):
        self.stage, self.summaries = stage, {}

    def finish(self, stage, summary):
        self.summaries[stage] = summary
        if stage == self.stage:
            raise KeyboardInterrupt


@pytest.mark.parametrize("place", ["own", "damaged", "published"])
def test_a_full_audit_goes_on_from_its_own_scratch_but_never_from_the_published_store(place, store, tmp_path):
    scratch = (store if place == "published" else tmp_path) / "scratch"
    how = {"all": True, "workers": 1, "scratch": str(scratch)}
    with pytest.raises(KeyboardInterrupt):
        veritok.audit("tiny", store, progress=Interrupting("curate"), **how)
    for path in scratch.glob("*/objects/*/*/*") if place == "damaged" else ():
        support.flip_a_bit(path)
    progress = Interrupting()
    report = veritok.audit("tiny", store, progress=progress, **how)
    assert any("interrupted audit" in caveat for caveat in report.caveats) == (place != "published")
    assert place == "damaged" or ("reused" in progress.summaries["extract"]) == (place == "own")
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_a_pool_audits_a_store_on_the_web_with_its_scratch_on_s3(honest, serve_folder, s3_store):
    for how in {"all": True}, {"sample": 99}:
        assert veritok.audit("tiny", serve_folder(honest.store), workers=2, scratch=s3_store, **how).ok


@pytest.mark.slow
def test_a_dask_cluster_runs_an_audit(honest, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        for how in {"all": True}, {"sample": 99}:
            assert veritok.audit("tiny", honest.store, dask=cluster.scheduler_address, scratch=str(tmp_path), **how).ok


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "sentencepiece-bpe", "sentencepiece-unigram"])
def test_a_real_wiki_passes_with_each_type_of_tokenizer(kind, real_data, tmp_path):
    source = {"files": [str(real_data / "dumps/ltgwiki-2017-pages-articles.xml.bz2")], "unit_size": "1MB"}
    recipe = {**tiny_wiki.recipe(source), "tokenizer": {"type": kind, "vocab_size": 2000}, "shards": {"size": "200kB"}}
    builds.build(recipe, tmp_path)
    assert all(report.ok for report in both("tiny", tmp_path))


@pytest.mark.slow
def test_another_python_and_pyarrow_give_the_same_chain_root_and_pass_the_audit(honest, tmp_path):
    python = os.environ.get("VERITOK_TEST_OTHER_PYTHON")
    if not python:
        pytest.skip("VERITOK_TEST_OTHER_PYTHON is not a command that runs a Python with veritok and another pyarrow")

    def there(*words):
        command = [*shlex.split(python), "-m", "veritok", *words, "--json", "--workers", "1"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    (tmp_path / "tiny.toml").write_text(as_toml(honest.recipe))
    built = there("build", tmp_path / "tiny.toml", "--store", tmp_path / "store")
    assert built["dataset"] != honest.dataset, "the other interpreter has the same pyarrow"
    assert built["roots"] == honest.roots
    assert veritok.audit("tiny", tmp_path / "store", all=True, workers=1).ok
    assert there("audit", "tiny", "--all", "--store", honest.store)["ok"]
