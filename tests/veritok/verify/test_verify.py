import json
import pickle
from concurrent.futures import BrokenExecutor, Future

import pyarrow as pa
import pytest

import veritok
from tests import builds, support
from veritok import keygen
from veritok._tokenizer import train
from veritok._verify import inspection, jobs
from veritok._verify.verify import VerificationError, verify_complete
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage import manifests as m
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.holdings import set_omitted_parts
from veritok.storage.parquet import tables
from veritok.storage.store import Store


def problems(ref, store=None, **options):
    with pytest.raises(VerificationError) as error:
        veritok.verify(ref, store, **options)
    return error.value.report.problems


def objects(store, digest, *parts):
    return sorted(
        {one.digest for one in Artifact.read(Store.open(store), digest).objects() if not parts or one.category in parts}
    )


def test_each_kind_of_artifact_passes_and_every_object_is_counted(honest):
    for digest in honest.dataset, honest.corpus, honest.tokenizer:
        report = veritok.verify(digest, honest.store)
        assert (report.objects, report.unchecked) == (len(objects(honest.store, digest)), ())


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_flipped_byte_in_any_object_or_its_loss_is_laid_at_its_door(fault, honest, store):
    for digest in objects(store, honest.dataset):
        path = support.object_path(store, digest)
        sound = path.read_bytes()
        support.flip_a_bit(path) if fault == "damaged" else path.unlink()
        assert [(problem.fault, problem.digest) for problem in problems("tiny", store)] == [(fault, digest)]
        path.write_bytes(sound)


def test_the_command_names_every_bad_object_and_exits_1(honest, store, command):
    bad = objects(store, honest.dataset, "raw", "text", "tokens", "ledger", "tokenizer", "index")
    for digest in bad:
        support.flip_a_bit(support.object_path(store, digest))
    result = command("verify", "tiny")
    assert result.code == 1
    assert all(digest in result.out for digest in bad)
    report = json.loads(command("verify", "tiny", "--json").out)
    assert (report["ok"], sorted(problem["digest"] for problem in report["problems"])) == (False, bad)


def test_worker_processes_find_what_threads_find(honest, store, monkeypatch):
    for part in "text", "tokens":
        support.flip_a_bit(support.object_path(store, objects(store, honest.dataset, part)[0]))
    expected = veritok.verify("tiny", honest.store), problems("tiny", store)
    monkeypatch.setattr(inspection, "ROWS_FOR_PROCESSES", 1)
    monkeypatch.setattr(inspection, "default_workers", lambda: 2)
    monkeypatch.delattr(jobs, "TableFile")  # only this process lacks it
    assert (veritok.verify("tiny", honest.store), problems("tiny", store)) == expected


class PicklingRunner:
    """Runs each job at once, as a worker in another process would get it."""

    def __init__(self, error=None):
        self.jobs, self.error = 0, error

    def submit(self, job):
        self.jobs += 1
        future = Future()
        if self.error:
            future.set_exception(self.error)
        else:
            future.set_result(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))())))
        return future


def test_a_callers_runner_gets_one_job_for_each_shard_and_file(honest, store):
    runner = PicklingRunner()
    report = verify_complete(Store.open(store), honest.dataset, runner)
    assert report == veritok.verify(honest.dataset, store, complete=True)
    assert runner.jobs == len(objects(store, honest.dataset, "raw", "text", "ledger"))
    set_omitted_parts(Store.open(store), honest.corpus, ["raw"])
    support.object_path(store, lost := objects(store, honest.dataset, "raw")[0]).unlink()
    with pytest.raises(VerificationError, match=lost):
        verify_complete(Store.open(store), honest.dataset, runner)


def test_workers_that_keep_dying_are_no_verdict_on_a_shard(honest):
    report = verify_complete(Store.open(honest.store), honest.dataset, PicklingRunner(BrokenExecutor()))
    assert report == veritok.verify(honest.dataset, honest.store)


def other(tree):
    return tree.model_copy(update={"root": "0" * 64})


@pytest.mark.parametrize(
    ("field", "change", "complaint"),
    [
        ("chain", lambda _: "0" * 64, "chain root"),
        ("tokens", other, "tokens root"),
        ("text", other, "corpus's 'text'"),
        ("partial", lambda _: True, "corpus's 'partial'"),
        ("token_count", lambda count: count + 1, "number of tokens"),
        ("unknown_count", lambda count: count + 1, "number of unknown tokens"),
        ("vocab_size", lambda size: size + 1, "size of the vocabulary"),
        ("eos_id", lambda _: 0, "lacks its BOS or EOS"),
        ("eos_id", lambda _: None, "holds a special id"),
        ("id_type", lambda _: "uint32", "doesn't have the columns"),
    ],
)
def test_a_false_claim_of_a_dataset_fails(field, change, complaint, forger):
    digest = forger.store.put_record(forger.dataset.model_copy(update={field: change(getattr(forger.dataset, field))}))
    assert complaint in str(problems(digest, forger.store))


def with_reason_renamed(sources):
    counts = sources[0].counts
    dropped = {reason.replace("redirect", "too_short"): count for reason, count in counts.dropped.items()}
    return (sources[0].model_copy(update={"counts": counts.model_copy(update={"dropped": dropped})}),)


def with_file(**fields):
    return lambda sources: (sources[0].model_copy(update={"files": (sources[0].files[0].model_copy(update=fields),)}),)


@pytest.mark.parametrize(
    ("field", "change", "complaint"),
    [
        ("raw", other, "raw root"),
        ("text", other, "text root"),
        ("ledger", other, "ledger root"),
        ("counts", lambda counts: counts.model_copy(update={"text_bytes": 1}), "size of the text"),
        ("sources", with_reason_renamed, "count of drops"),
        ("sources", with_file(size=5), "is listed with 5"),
        ("sources", with_file(limit=5), "not marked as partial"),
    ],
)
def test_a_false_claim_of_a_corpus_fails(field, change, complaint, forger):
    digest = forger.store.put_record(forger.corpus.model_copy(update={field: change(getattr(forger.corpus, field))}))
    assert complaint in str(problems(digest, forger.store))


def test_a_chunk_list_of_other_bytes_fails(forger):
    sources = with_file(chunks=forger.store.put(b"x" * 32))(forger.corpus.sources)
    digest = forger.store.put_record(forger.corpus.model_copy(update={"sources": sources}))
    assert "don't hash to its chunk list" in str(problems(digest, forger.store))


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda row: row["input_ids"].__setitem__(0, 300), "outside the vocabulary"),
        (lambda row: row["input_ids"].__setitem__(0, 3), "special id"),
        (lambda row: row["input_ids"].__setitem__(0, 2), "number of unknown tokens"),
        (lambda row: row.update(n_tokens=1), "n_tokens"),
        (lambda row: row.update(id="tinywiki:0"), "not those of its corpus shard"),
        (lambda row: row.update(input_ids=[], n_tokens=0), "lacks its BOS or EOS"),
    ],
)
def test_a_bad_token_row_fails_though_it_is_hashed(edit, complaint, forger):
    forger.edit_ids = edit
    assert complaint in str(problems(forger.publish(), forger.store))


@pytest.mark.parametrize(
    ("field", "schema", "column", "complaint"),
    [
        ("data", tables.CORPUS, "url", "don't hash to the subtrees"),
        ("index", tables.INDEX, "title", "differ from its index"),
        ("leaves", None, None, "don't hash to the subtrees"),
    ],
)
def test_a_replaced_part_of_a_corpus_shard_fails(field, schema, column, complaint, forger):
    store = forger.store
    first, *rest = m.corpus_shards(store, forger.corpus)
    if schema:
        rows = tables.TableFile(store, getattr(first, field), schema).read().to_pylist()
        rows[-1][column] += "!"
        replacement = tables.put_table(store, schema, [pa.Table.from_pylist(rows, schema)])
    else:
        replacement = store.put(store.get(first.leaves)[::-1])
    shards = store.put_record(m.ShardList[m.CorpusShard](shards=(first.model_copy(update={field: replacement}), *rest)))
    assert complaint in str(problems(store.put_record(forger.corpus.model_copy(update={"shards": shards})), store))


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda units: units[:1] + units[2:], "leave a gap"),
        (lambda units: units[:-1], "rows in the units"),
        (lambda units: (), "don't cover each source file"),
    ],
)
def test_a_false_list_of_units_fails(edit, complaint, forger):
    units = edit(forger.store.get_record(forger.corpus.units, m.UnitList).units)
    forger.corpus_fields["units"] = forger.store.put_record(m.UnitList(units=units))
    assert complaint in str(problems(forger.publish(), forger.store))


@pytest.mark.parametrize(
    ("edit", "code", "complaint"),
    [
        (lambda data: data.replace(b",", b", "), 1, "not in canonical form"),
        (lambda data: data.replace(b"{", b'{"chain":"",', 1), 1, "duplicate key"),
        (lambda data: b'{"a":' * 100_000, 1, "nested deeper"),
        (lambda data: data + b" " * 2**26, 1, "larger than the limit"),
        (lambda data: data.replace(b'"corpus":"sha256:', b'"corpus":"sha256:../../'), 1, "malformed at corpus"),
        (lambda data: data.replace(b'"size":8000', b'"size":1e999'), 1, "canonical JSON"),
        (lambda data: data.replace(b'"format":3', b'"format":99'), 4, "upgrade veritok"),
        (lambda data: b"PAR1", 2, "not a dataset"),
    ],
)
def test_a_malformed_manifest_is_refused_in_one_line(edit, code, complaint, forger, command):
    result = command("verify", forger.store.put(edit(forger.dataset.canonical())))
    assert result.code == code
    assert complaint in result.out + result.err
    assert "unexpected" not in result.err


def test_a_source_named_like_a_path_is_refused(forger):
    digest = forger.store.put(forger.corpus.canonical().replace(b'"name":"tinywiki"', b'"name":"../tinywiki"'))
    with pytest.raises(IntegrityError, match=r"malformed at sources\.0\.name"):
        veritok.verify(digest, forger.store)


@pytest.mark.parametrize("harm", ["edit", "remove"])
def test_an_edited_or_missing_inner_entry_of_the_history_fails(harm, honest, store):
    for target in honest.corpus, honest.dataset:
        refs.set_ref(Store.open(store), "tiny", target)
    assert veritok.verify("tiny", store).history == 3
    entry = store / "refs/tiny/00000002.json"
    if harm == "edit":
        entry.write_text(entry.read_text().replace(honest.corpus, honest.dataset))
    else:
        entry.unlink()
    assert [problem.what for problem in problems("tiny", store)] == ["history of tiny"]
    assert veritok.verify(honest.dataset, store).ok


def test_expect_pins_what_a_name_stands_for(honest):
    assert veritok.verify("tiny", honest.store, expect=honest.dataset).ok
    with pytest.raises(IntegrityError, match="not the expected"):
        veritok.verify("tiny", honest.store, expect=honest.corpus)
    with pytest.raises(InputError, match="in full"):
        veritok.verify("tiny", honest.store, expect="")


def test_a_server_that_refuses_is_no_verdict(honest, static_server):
    server = static_server(honest.store)
    assert veritok.verify("tiny", server.url).ok
    server.fail(objects(honest.store, honest.dataset, "tokens")[0][-64:], status=403, times=99)
    with pytest.raises(UnreachableError):
        veritok.verify("tiny", server.url)


def test_only_a_note_excuses_missing_raw_files_and_text_and_never_silently(honest, store, command):
    bulk = objects(store, honest.dataset, "raw", "text")
    for digest in bulk:
        support.object_path(store, digest).unlink()
    assert sorted(problem.digest for problem in problems("tiny", store)) == bulk
    set_omitted_parts(Store.open(store), honest.corpus, ["raw", "text"])
    result = command("verify", "tiny")
    assert (result.code, result.out.count("not checked"), result.out[:11]) == (0, 2, "OK, in part")
    assert command("verify", "tiny", "--complete").code == 1
    support.object_path(store, lost := objects(store, honest.dataset, "tokens")[0]).unlink()
    assert [problem.digest for problem in problems("tiny", store)] == [lost]


def test_a_light_copy_verifies_in_part_with_its_signature(command, tmp_path):
    keys = keygen(tmp_path / "key")
    assert command("sign", "tiny", "--key", keys.private_key).code == 0
    assert command("copy", "tiny", tmp_path / "light", "--without", "raw", "--without", "text").code == 0
    report = veritok.verify("tiny", tmp_path / "light", key=keys.public_key)
    assert [note.split()[0] for note in report.unchecked] == ["raw", "corpus"]


def test_a_note_doesnt_excuse_damage(honest, store):
    set_omitted_parts(Store.open(store), honest.corpus, ["raw", "text"])
    support.flip_a_bit(support.object_path(store, objects(store, honest.dataset, "text")[0]))
    assert [problem.fault for problem in problems("tiny", store)] == ["damaged"]


def test_after_repair_a_build_heals_a_store_in_which_everything_was_damaged(honest, store, command):
    paths = list(store.glob("objects/*/*/*"))
    for path in paths:
        support.flip_a_bit(path)
    result = command("verify", "tiny", "--repair")
    assert (result.code, result.out.count("set aside")) == (1, len(paths))
    assert len(list(store.glob("damaged/*"))) == len(paths)
    assert builds.build(honest.recipe, store).dataset == honest.dataset
    assert veritok.verify("tiny", store, repair=True).set_aside == ()


def test_after_repair_a_build_heals_one_shard(honest, store):
    support.flip_a_bit(support.object_path(store, digest := objects(store, honest.dataset, "tokens")[0]))
    with pytest.raises(VerificationError) as error:
        veritok.verify("tiny", store, repair=True)
    assert error.value.report.set_aside == (digest,)
    assert builds.build(honest.recipe, store).steps["run"] == 1
    assert veritok.verify("tiny", store).ok


class TestFetchedFolder:
    @pytest.fixture
    def folder(self, honest, tmp_path):
        return veritok.fetch("tiny", tmp_path / "fetched", honest.store).folder

    @pytest.mark.parametrize("kind", ["dataset", "corpus", "tokenizer"])
    def test_each_kind_passes(self, kind, honest, tmp_path):
        digest = getattr(honest, kind)
        assert veritok.verify(veritok.fetch(digest, tmp_path, honest.store).folder, expect=digest).kind == kind

    def test_without_a_digest_it_says_that_the_folder_vouches_for_itself(self, folder, honest):
        assert "--expect" in veritok.verify(folder).unchecked[-1]
        assert "--expect" not in str(veritok.verify(folder, expect=honest.dataset).unchecked)

    def test_a_flipped_byte_in_any_file_fails(self, folder, honest):
        for path, sound in support.snapshot(folder).items():
            support.flip_a_bit(path)
            with pytest.raises(IntegrityError, match=path.name):
                veritok.verify(folder, expect=honest.dataset)
            path.write_bytes(sound)

    def test_missing_and_extra_files_are_named_once(self, folder, honest):
        (folder / "train/part-00000.parquet").rename(folder / "train/part-00099.parquet")
        found = problems(folder, expect=honest.dataset)
        assert [problem.fault for problem in found] == ["missing", "false"]
        assert "part-00000" in str(found[0])
        assert "part-00099" in str(found[1])

    def test_an_extra_file_is_named_though_its_name_starts_that_of_a_bad_shard(self, folder):
        (folder / "train/part-00000.parquet").rename(folder / "train/part")
        assert [problem.what for problem in problems(folder)] == ["token shard 0", "train/part"]

    def test_what_needs_a_store_says_so_and_gives_no_verdict(self, folder, honest, tmp_path):
        key = keygen(tmp_path / "key").private_key
        for call, options in (
            (veritok.audit, {"all": True}),
            (veritok.prove, {"id": "a:1"}),
            (veritok.sign, {"key": key}),
        ):
            for ref, store in (str(folder), honest.store), (honest.dataset, folder):
                with pytest.raises(InputError, match=f"is a fetched folder.*give {honest.dataset}"):
                    call(ref, store, **options)

    def test_it_is_never_complete_and_fetching_again_is_not_advised(self, folder, command):
        result = command("verify", folder, "--complete")
        assert (result.code, result.out.splitlines()[-1].split()[0]) == (1, "--complete")

    def test_another_dataset_fails(self, forger, honest, tmp_path):
        folder = veritok.fetch(forger.publish(), tmp_path / "fetched", forger.store).folder
        with pytest.raises(IntegrityError, match="not the expected"):
            veritok.verify(folder, expect=honest.dataset)


def test_unknown_tokens_are_the_one_special_id_that_text_may_give(honest, store):
    words = train(lambda: ["river stone"], TrainSettings(type="wordpiece", vocab_size=100)).save(Store.open(store))
    settings = {"tokenizer": {"from": words}, "shards": {"eos": "<unk>", "max_unknown": 1}}
    assert builds.build(honest.recipe | settings, store).unknown_rate > 0
    assert veritok.verify("tiny", store).ok


def test_token_rows_are_not_let_through_by_an_empty_corpus(forger, store):
    planted = m.token_shards(forger.store, forger.dataset)[0].model_copy(
        update={"rows": 0, "subtrees": (), "tokens": 0}
    )
    for unit in forger.units:
        unit.train, unit.validation = [], []
    forger.dataset_fields["shards"] = forger.store.put_record(m.ShardList[m.TokenShard](shards=(planted,)))
    [problem] = problems(forger.publish(), store)
    assert "the same splits and sizes" in problem.message


def test_a_corpus_without_its_text_is_not_verified_and_its_dataset_is(honest, store, tmp_path):
    light = tmp_path / "light"
    veritok.copy("tiny", light, store, without=["raw", "text"])
    assert support.run("verify", "tiny", "--store", light).code == 0
    done = support.run("verify", honest.corpus, "--store", light, "--json")
    assert (done.code, done.json["ok"], "leaves out the text" in done.json["obstacle"]) == (4, False, True)
    support.flip_a_bit(support.object_path(light, objects(store, honest.dataset, "ledger")[0]))
    assert support.run("verify", honest.corpus, "--store", light).code == 1
