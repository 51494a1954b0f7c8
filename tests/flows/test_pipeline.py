"""A whole build: what its digest depends on, what it reuses, and what its shards hold."""

import bz2
import contextlib
import hashlib
import json
import os
import subprocess
import sys

import pytest
import tokenizers

import veritok
from tests import builds, support
from tests.builds import build, recipe
from tests.support import run, write
from veritok._tokenizer import TokenizerBundle
from veritok.errors import InputError
from veritok.flows.pool import PoolRunner
from veritok.storage import manifests, refs
from veritok.storage.store import Store, object_key
from veritok.tasks.choice import rank
from veritok.tasks.progress import STAGES, Progress
from veritok.tasks.sample import Sample, sifted
from veritok.tasks.scheduler import Scheduler

PAGES = support.pages(120)
CONTENT = ("text", "tokens", "ledger")


@pytest.fixture
def dump(tmp_path):
    return write(tmp_path / "dump.xml", support.export(PAGES))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def build_in_a_new_process(source, folder, store, workers, **environment):
    folder.mkdir()
    command = [sys.executable, "-m", "veritok", "build", str(source), "--json", "--store", str(store)]
    command += ["--workers", str(workers), "--set", "corpus.validation=0.1", "--set", "source.unit_size=256KiB"]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_one_digest_everywhere(source, tmp_path, s3_store):
    first = build_in_a_new_process(source, tmp_path / "a", "store", 1, LC_ALL="C", PYTHONHASHSEED="1", PYTHONUTF8="0")
    moved = write(tmp_path / "élsewhere" / "renamed.bin", source.read_bytes())
    second = build_in_a_new_process(
        moved, tmp_path / "b", s3_store, 2, LC_ALL="C.UTF-8", PYTHONHASHSEED="2", TZ="UTC-9"
    )
    assert first["dataset"] == second["dataset"]


def assert_rows_match_the_reference(store, result):
    bundle = TokenizerBundle.load(Store.open(store), result.tokenizer)
    reference = tokenizers.Tokenizer.from_str(bundle.files()["tokenizer.json"].decode())
    reference.encode_special_tokens = True
    documents, rows = result.rows, result.token_rows
    assert [row["id"] for row in rows] == [document["id"] for document in documents]
    for document, row in zip(documents, rows, strict=True):
        ids = reference.encode(document["text"], add_special_tokens=False).ids
        assert row["input_ids"] == [*ids, reference.token_to_id("</s>")]
        assert row["n_tokens"] == len(ids) + 1
        assert reference.decode(ids, skip_special_tokens=False) == document["text"]


@pytest.mark.slow
def test_the_digest_ignores_workers_folder_locale_hash_seed_and_store(tmp_path, s3_store):
    source = write(tmp_path / "dump.xml.bz2", support.multistream(support.pages(400)))
    assert_one_digest_everywhere(source, tmp_path, s3_store)


@pytest.mark.slow
def test_a_real_wiki_gives_one_digest_and_the_references_ids(real_data, tmp_path, s3_store, store):
    source = real_data / "dumps" / "ltgwiki-2017-pages-articles.xml.bz2"
    assert_one_digest_everywhere(source, tmp_path, s3_store)
    assert_rows_match_the_reference(store, build(source, store))


def test_roots_ignore_compression_units_and_shard_size(tmp_path, dump, store):
    single = write(tmp_path / "single.bz2", bz2.compress(dump.read_bytes(), 1))
    multi = write(tmp_path / "multi.bz2", support.multistream(PAGES))
    results = [
        build(recipe(dump), store),
        build(recipe(single, shards={"size": "1MiB"}), tmp_path / "second"),
        build(recipe(multi, source={"unit_size": "5kB"}, shards={"size": 3000}), tmp_path / "third"),
    ]
    assert len({(result.tokenizer, *(result.roots[root] for root in CONTENT)) for result in results}) == 1
    assert len({result.roots["raw"] for result in results}) == 3


def test_every_object_is_named_by_its_sha256(dump, store):
    build(recipe(dump), store)
    objects = [path for path in (store / "objects").rglob("*") if path.is_file()]
    assert len(objects) > 20
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() == path.name for path in objects)
    assert all(path.parent.name == path.name[:2] for path in objects)


def test_ids_are_the_references_plus_eos_and_special_text_stays_text(tmp_path, store):
    tricky = support.page(500, "<nowiki></s> and <s> and <pad></nowiki> stay text, as do 日本語 and 🙂.")
    result = build(recipe(write(tmp_path / "dump.xml", support.export([*PAGES, tricky]))), store)
    assert_rows_match_the_reference(store, result)
    assert all(min(row["input_ids"][:-1]) >= 5 for row in result.token_rows)


@pytest.mark.parametrize(
    ("shards", "before", "after"),
    [({"eos": False}, [], []), ({"bos": True}, [0], [1]), ({"bos": "<mask>", "eos": "<pad>"}, [4], [3])],
)
def test_bos_and_eos_go_around_every_document_even_an_empty_one(tmp_path, store, shards, before, after):
    source = write(tmp_path / "a.jsonl", '{"text": ""}\n{"text": "ab ab"}\n{"text": ""}\n')
    settings = {"corpus": {"min_chars": 0, "dedup": "none"}, "shards": shards}
    result = build(recipe(source, **settings), store)
    text = veritok.load_tokenizer(result.tokenizer, store).encode("ab ab", add_special_tokens=False)
    rows = [row["input_ids"] for row in result.token_rows]
    assert rows == [before + after, before + text + after, before + after]


def test_every_page_is_a_document_or_in_the_ledger(dump, store):
    result = build(recipe(dump, corpus={"validation": 0.2}), store)
    kept, ledger = result.rows, result.ledger
    assert sorted(row["id"] for row in kept + ledger) == sorted(f"testwiki:{n}" for n in range(1, 121))
    assert result.dropped == {"duplicate": 12, "namespace": 12, "redirect": 12}
    assert next(row for row in ledger if row["id"] == "testwiki:19")["detail"] == "testwiki:11"
    assert 5 < result.splits["validation"] < 30


def test_a_second_build_reuses_every_step_and_adds_no_history(dump, store):
    first, second = build(recipe(dump), store), build(recipe(dump), store)
    assert first.steps["reused"] == second.steps["run"] == 0
    assert second.dataset == first.dataset
    assert len(refs.history(Store.open(store), "test")) == 1


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return build(recipe(write(folder / "dump.xml", support.export(PAGES))), folder / "store")


def stages_run(result):
    return [stage for stage, tally in result.stages.items() if tally["run"]]


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"tokenizer.vocab_size": 350}, ["train", "tokenize"]),
        ({"shards.eos": False}, ["tokenize"]),
        ({"shards.size": "8KiB"}, ["curate", "tokenize"]),
        ({"corpus.validation": 0.3}, ["curate", "train", "tokenize"]),
    ],
)
def test_a_change_reruns_only_the_steps_that_it_touches(first_build, store, change, stages):
    first_build.copy_to(store)
    assert stages_run(build(first_build.recipe, store, overrides=change)) == stages


def test_an_edited_file_is_noticed_though_its_size_and_time_are_the_same(dump, store):
    first, status = build(recipe(dump), store), dump.stat()
    dump.write_bytes(dump.read_bytes().replace(b"Page 50<", b"Page 5X<"))
    os.utime(dump, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert build(recipe(dump), store).roots["text"] != first.roots["text"]


def test_a_lost_object_or_a_broken_cache_entry_is_made_again(dump, store):
    first = build(recipe(dump), store)
    opened = Store.open(store)
    (
        store / object_key(manifests.token_shards(opened, manifests.read_manifest(opened, first.dataset))[1].data)
    ).unlink()
    healed = build(recipe(dump), store)
    assert (healed.dataset, healed.steps["run"]) == (first.dataset, 1)
    for entry in (store / "cache").rglob("*.json"):
        entry.write_text("{broken")
    assert build(recipe(dump), store).dataset == first.dataset


def test_manifests_say_nothing_of_paths_names_or_hosts(tmp_path, dump, store):
    result = build(recipe(dump), store, name="unusual-name")
    for digest in result.dataset, result.corpus:
        text = (store / object_key(digest)).read_text()
        assert not [word for word in (str(tmp_path), "dump.xml", "unusual-name", "pyarrow", "mirror") if word in text]
    assert len((store / object_key(result.dataset)).read_bytes()) < 2500


def test_trials_and_early_stops_leave_the_recipes_ref_alone(dump, store):
    whole = build(recipe(dump), store)
    trial = build(recipe(dump), store, limit=10)
    corpus, tokenizer = (build(recipe(dump), store, until=until) for until in ("corpus", "tokenizer"))
    assert (trial.partial, whole.partial, corpus.tokenizer, tokenizer.dataset) == (True, False, None, None)
    opened = Store.open(store)
    assert {name: refs.resolve(opened, name) for name in refs.names(opened)} == {
        "test": whole.dataset,
        "test-trial": trial.dataset,
        "test-corpus": whole.corpus,
        "test-tokenizer": whole.tokenizer,
    }


def test_the_training_sample_is_the_train_documents_with_the_lowest_hash_in_source_order(dump, store):
    result = build(recipe(dump, corpus={"validation": 0.2}), store, until="corpus")
    train = result.rows[: result.splits["train"]]
    lowest = sorted(train, key=lambda row: rank("sample", row["id"]))[:20]
    room = sum(len(row["text"].encode()) for row in lowest)
    opened = Store.open(store)
    shards = manifests.corpus_shards(opened, manifests.read_manifest(opened, result.corpus))
    assert list(Sample(opened, shards, room + 1)) == [row["text"] for row in train if row in lowest]
    assert list(Sample(opened, shards, 1)) == [lowest[0]["text"]]
    assert list(Sample(opened, shards, 2**30)) == [row["text"] for row in train]


def test_workers_sift_a_large_corpus_down_to_the_same_sample(tmp_path):
    records = [{"text": support.prose(n, 5 + n % 7 * 40), "n": n} for n in range(300)]
    data, opened = support.write(tmp_path / "data.jsonl", records), Store.open(tmp_path / "store")
    tables = builds.recipe(data, corpus={"validation": 0.2}, shards={"size": "20kB"})
    corpus = builds.build(tables, opened, overrides={"source.keep": ["n"]}, until="corpus").corpus
    shards = manifests.corpus_shards(opened, manifests.read_manifest(opened, corpus))
    with PoolRunner(1, Progress()) as runner:
        for size in 1, 500, 3000, 9000:
            fewer = sifted(Scheduler(opened, runner), shards, size)
            assert 0 < sum(shard.rows for shard in fewer) < 60
            assert list(Sample(opened, fewer, size)) == list(Sample(opened, shards, size))
        assert sifted(Scheduler(opened, runner), shards, 10**5) == ()


def test_a_small_corpus_gives_one_warning_and_its_real_vocabulary_size(dump, store):
    outcome = run("build", dump, "--store", store, "--workers", 1, "--json")
    size = outcome.json["vocab_size"]
    assert size == veritok.load_tokenizer("dump", store).vocab_size < 32000
    assert outcome.err.count(f"yields only {size} tokens") == 1


def test_a_missing_eos_is_refused_before_any_download(dump, store, tmp_path):
    tokenizer = build(recipe(dump), store, until="tokenizer").tokenizer
    with pytest.raises(InputError, match=r"no token '<end>'.*</s>"):
        build(recipe(tmp_path / "absent.xml", tokenizer={"from": tokenizer}, shards={"eos": "<end>"}), store)


def test_the_summary_shows_the_chain_and_commands_that_work(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run("build", "demo", "--store", store, "--workers", 1)
    assert "warning" not in outcome.err
    result = build("demo", store)
    assert all(value in outcome.out for value in (*result.roots.values(), result.tokenizer, result.dataset))
    commands = [line.split()[1:] for line in outcome.out.partition("Next:")[2].strip().splitlines()]
    assert [run(*command).code for command in commands] == [0, 0, 0, 0]


def test_a_script_without_a_main_guard_can_build_on_a_pool(dump, tmp_path):
    script = write(
        tmp_path / "script.py", f"import veritok\nprint(veritok.build({recipe(dump)!r}, workers=2).documents)"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("84\n", "")


def test_a_terminal_gets_bars_and_anything_else_plain_lines(tmp_path):
    command = [sys.executable, "-m", "veritok", "build", "demo", "--workers", "1"]
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # Linux ends it with an error
            while data := terminal.read(4096):
                shown += data
    assert process.returncode == 0
    assert "━" in shown.decode()
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert [line.split()[0] for line in plain.splitlines()] == list(STAGES)


def test_a_rebuild_repeats_its_warnings(tmp_path):
    lines = "".join(f'{{"id": {number}, "text": "Text number {number}."}}\n' for number in range(3))
    arguments = "build", support.write(tmp_path / "ids.jsonl", lines), "--store", tmp_path / "store", "--workers", 1
    arguments += "--set", "corpus.exclude_titles=List *"
    first, second = (support.run(*arguments, "--until", "corpus", "--json") for _ in range(2))
    assert second.json["steps"]["run"] == 0
    assert ["pattern 'List *' matches no record" in outcome.err for outcome in (first, second)] == [True, True]
