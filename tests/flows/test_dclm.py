"""DCLM's preset on real web pages, from `init` to the audit of a corpus that a stranger derives from it."""

import json
import lzma
import os
import subprocess
import sys

import pytest

import veritok
from tests import builds, fasttext_kit, support
from tests.forgery import Forger
from tests.processes import result_of, start
from veritok._audit.report import AuditError
from veritok._curation.filters.language import detect
from veritok._curation.paragraphs import paragraphs, without

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dclm(real_data, tmp_path_factory):
    """The words of a build, and its result on the pool. Both models learn from other tools' verdicts on the pages."""
    folder = tmp_path_factory.mktemp("dclm")
    data = support.write(folder / "web.jsonl", lzma.decompress((real_data / "web/documents.jsonl.xz").read_bytes()))
    pages = list(map(json.loads, data.read_bytes().splitlines()))
    labels = {
        0: ["en" if detect(page["text"])[0] == "en" else "other" for page in pages],
        3: ["hq" if page["datatrove"]["fineweb"] == "kept" else "cc" for page in pages],
    }
    assert support.run("init", data, "--preset", "dclm", "-o", folder / "dclm.toml").code == 0
    settings = ["source.unit_size=256KiB", "corpus.validation=0.1", "shards.size=200kB", "tokenizer.vocab_size=1000"]
    for number, own in labels.items():
        examples = [(label, page["text"][:2000]) for label, page in zip(own, pages, strict=True)]
        model = support.write(folder / f"{number}.bin", fasttext_kit.train(examples, epoch=50, lr=1))
        settings.append(f"source.filters.{number}.model={model}")
    words = ["build", folder / "dclm.toml", "--name", "dclm", "--json", *(f"--set={each}" for each in settings)]
    store = folder / "store"
    return words, builds.Built(**result_of(start(*words, "--workers", 2, "--store", store)), store=store)


def test_every_step_has_work_and_both_audits_pass(dclm):
    _, built = dclm
    details = {detail for _, reason, detail in built.drops if reason == "fasttext"}
    assert (len(details), {"gopher_quality", "gopher_repetition"} - built.dropped.keys()) == (2, set())
    assert built.manifest(built.corpus).sources[0].cuts.paragraphs > 0
    assert all(json.loads(metadata)["quality"] >= 0.018112 for metadata in built.column("metadata"))
    assert all(veritok.audit("dclm", built.store, workers=1, **way).ok for way in ({"all": True}, {"sample": 5}))


def test_dask_gives_the_same_digest(dclm, tmp_path):
    distributed = pytest.importorskip("distributed")
    words, built = dclm
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        there = result_of(start(*words, "--store", tmp_path, "--dask", cluster.scheduler_address))
    assert there["dataset"] == built.dataset


def test_another_numpy_gives_the_same_digest(dclm, tmp_path):
    if not (folder := os.environ.get("VERITOK_TEST_OTHER_NUMPY")):
        pytest.skip("VERITOK_TEST_OTHER_NUMPY does not name a folder with another version of NumPy")
    words, built = dclm
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))}

    def there(*arguments):
        return subprocess.run([sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, check=True).stdout

    assert there("-c", "import numpy; print(numpy.__version__)").decode().strip() != sys.modules["numpy"].__version__
    assert json.loads(there("-m", "veritok", *words, "--workers", "1", "--store", tmp_path))["dataset"] == built.dataset


def _raise_a_score(row):
    row["metadata"] = '{"quality":1.5}'


def _cut_a_paragraph(row):
    row["text"] = without(row["text"], [max(paragraphs(row["text"]))[0]])


@pytest.mark.parametrize("forge", [_raise_a_score, _cut_a_paragraph])
def test_a_forgery_passes_verify_and_fails_both_audits(dclm, tmp_path, forge):
    built = dclm[1].copy_to(tmp_path / "store")
    forger = Forger(built.store, built.dataset)
    forge(row := [row for unit in forger.units for row in unit.train][20])
    veritok.verify(forged := forger.publish(), built.store)
    for way in {"all": True}, {"sample": 100}:
        with pytest.raises(AuditError) as caught:
            veritok.audit(forged, built.store, workers=1, **way)
        assert caught.value.report.mismatch.document == row["id"]


def test_a_second_corpus_is_derived_over_http_and_audited_to_the_raw_files(dclm, static_server, tmp_path):
    _, built = dclm
    server = static_server(built.store)
    best = {"use": "field", "field": "quality", "min": 0.5}
    source = {"corpus": built.dataset, "store": server.url, "filters": [best]}
    child = builds.build({"source": source}, tmp_path, until="corpus", name="best")
    report = veritok.audit("best", tmp_path, all=True, raw=server.url, workers=1)
    assert child.rows == [row for row in built.rows if json.loads(row["metadata"])["quality"] >= 0.5]
    assert [(each.digest, each.roots["raw"], each.ok) for each in report.parents] == [
        (built.corpus, built.roots["raw"], True)
    ]
