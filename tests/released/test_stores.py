"""A store that a release wrote opens whole in every later one, and its recipes keep their results.

Each `tests/fixtures/edition-N` was made by the code that released the edition. A failure here means that the change
disowns published datasets: mend the change, never the fixture. These tests use only what a user has, so that they hold
whatever becomes of the modules inside.
"""

import hashlib
import json
import shutil
import tomllib
from itertools import islice
from pathlib import Path

import pyarrow
import pytest

import veritok
from tests.fixtures.make_store import MAIN, PROOFS, TRIAL, hash_ids, hash_packed
from tests.support import run
from veritok.errors import IntegrityError

ROOT = Path(__file__).parents[2]
FIXTURES = sorted(ROOT.glob("tests/fixtures/edition-*"))
MORE_THAN_ANY_HAS = 10_000
PARENTS = {"web-scored": "web"}

DEMO = {
    "pyarrow": "27.0.0",
    "dataset": "sha256:b9b62f90e1f19cd5f03cf591d48fcf7ab14950ab0e16a1977df64a183f1d46c8",
    "tokenizer": "sha256:63569bc82ca8c531642d88b0949f6ef8d1676c9e30562409d7601c362b1d7d2b",
    "roots": {
        "raw": "2fee053719d82dae5e05bed77e3d0eb8df5a0087bed11431cc291e5f10d59bac",
        "text": "4044e395f762b23fe4e536a8d96dcacdc2067881357cc40c83cb38c1aee70c83",
        "ledger": "bbc1a25247910b509281e895aa796d78d659c1ccacb90b956500f274533dec79",
        "tokens": "5a74abce0a8ef87ae190d66b9ba7875a9bce9d792f6bb5ac6f55b615396730c7",
        "chain": "50163f9937e59c23aa7e5b24d09fb8fa4b578b6bbf943f684def8b162e4b1e77",
    },
}


def load(path):
    return json.loads(path.read_bytes())


def succeed(*arguments):
    outcome = run(*arguments)
    assert outcome.code == 0, outcome.out + outcome.err
    return outcome


def assert_same_build(result, expected, pyarrow_version):
    """Roots commit to rows. A digest also covers Parquet's bytes, which differ from one pyarrow to the next."""
    keys = {"roots", "tokenizer", "documents", "dropped"}
    if pyarrow.__version__ == pyarrow_version:
        keys |= {"corpus", "dataset"}
    keys &= expected.keys()
    assert {key: getattr(result, key) for key in keys} == {key: expected[key] for key in keys}


def fixtures(slow=(), first=1):
    cases = [pytest.param(folder, id=folder.name) for folder in FIXTURES[first - 1 :]]
    return pytest.mark.parametrize("folder", marked(cases, slow))


def builds(slow=()):
    cases = [
        pytest.param(folder, recipe.stem, id=f"{folder.name}-{recipe.stem}")
        for folder in FIXTURES
        for recipe in sorted(folder.glob("recipes/*.toml"))
    ]
    return pytest.mark.parametrize(("folder", "name"), marked(cases, slow))


def marked(cases, slow):
    """The cases whose ids start with `slow` are slow."""
    return [
        pytest.param(*case.values, id=case.id, marks=[pytest.mark.slow] * case.id.startswith(slow)) for case in cases
    ]


# The quick suite builds edition 3's recipes again, which shows any change to its output. It leaves out the rest.
every_fixture, every_build = fixtures(slow="edition-3"), builds(slow="edition-3")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VERITOK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def expected(folder):
    return load(folder / "expected.json")


@pytest.fixture
def store(folder, tmp_path):
    return shutil.copytree(folder / "store", tmp_path / "store")


@pytest.fixture
def heads(expected):
    """The digest of each name that has not been removed."""
    return {name: history[-1] for name, history in expected["refs"].items() if history[-1]}


def test_each_edition_has_its_fixture():
    assert [folder.name for folder in FIXTURES] == ["edition-1", "edition-2", "edition-3"]


@every_fixture
def test_every_artifact_verifies(folder, store, expected, heads):
    for name, digest in heads.items():
        weights = folder / "weights" if name.endswith("model") else None
        report = veritok.verify(name, store, expect=digest, complete=True, files=weights)
        assert (report.ok, report.history, list(report.unchecked)) == (True, len(expected["refs"][name]), [])
    for build in expected["builds"].values():
        assert veritok.verify(build["dataset"], store, complete=True).roots == build["roots"]
        assert veritok.verify(build["corpus"], store, complete=True).roots["text"] == build["roots"]["text"]
        assert veritok.verify(build["tokenizer"], store, complete=True).ok


@every_fixture
def test_the_signature_holds_for_its_name_and_no_other(folder, store):
    assert veritok.verify(MAIN, store, key=folder / "key.pub", complete=True).signed_by
    assert run("verify", "production", "--key", folder / "key.pub", "--store", store).code == 1


@every_build
def test_a_dataset_passes_a_full_audit(name, store, expected):
    report = veritok.audit(name, store, all=True, workers=1, run_code=True)
    assert (report.ok, report.roots) == (True, expected["builds"][name]["roots"])


@every_build
def test_every_unit_passes_a_sampled_audit(name, store):
    report = veritok.audit(name, store, sample=MORE_THAN_ANY_HAS, workers=1, run_code=True)
    assert (report.ok, len(report.units)) == (True, report.total_units)


@every_fixture
def test_a_corpus_passes_both_audits(store, expected):
    corpus = expected["builds"][TRIAL]["corpus"]
    assert veritok.audit(corpus, store, all=True, workers=1).ok
    assert veritok.audit(corpus, store, sample=MORE_THAN_ANY_HAS, workers=1).ok


@builds(slow="edition-3-cards")
def test_a_written_recipe_gives_the_same_in_an_empty_store(folder, name, expected, tmp_path):
    recipe = folder / f"recipes/{name}.toml"
    edition = tomllib.loads(recipe.read_text("utf-8")).get("edition", int(folder.name.removeprefix("edition-")))
    if parent := PARENTS.get(name):
        veritok.copy(parent, tmp_path / "empty", folder / "store", include=["raw"])
    result = veritok.build(recipe, tmp_path / "empty", edition=edition, workers=1, prefect=False)
    assert result.name == name
    assert_same_build(result, expected["builds"][name], expected["pyarrow"])


@every_build
@pytest.mark.slow
def test_a_shown_recipe_gives_the_same_beside_the_old_cache(name, store, expected, tmp_path):
    recipe = tmp_path / "shown.toml"
    recipe.write_text(succeed("show", name, "--recipe", "--store", store).out, "utf-8")
    result = veritok.build(recipe, store, name="again", workers=1, prefect=False, run_code=True)
    assert_same_build(result, expected["builds"][name], expected["pyarrow"])
    assert veritok.verify("again", store, complete=True).ok


@every_fixture
def test_a_proof_checks_and_is_made_again(folder, store, heads):
    kept, duplicate = folder / "document-proof.json", folder / "drop-proof.json"
    assert veritok.check_proof(kept.read_bytes(), heads[MAIN]).document.id == load(kept)["document"]["id"]
    with pytest.raises(IntegrityError, match=r"was dropped: duplicate .* but its text is in the dataset"):
        veritok.check_proof(duplicate.read_bytes(), heads[MAIN], dropped=True)
    for path, row in (kept, "document"), (duplicate, "dropped"):
        assert json.loads(veritok.prove(MAIN, store, id=load(path)[row]["id"]).to_json()) == load(path)


@fixtures(first=3)
@pytest.mark.parametrize("kind", ["conversation", "takedown"])
def test_a_proof_of_format_3_checks_and_is_made_again(folder, kind, store, heads):
    path, (name, which) = folder / f"{kind}-proof.json", PROOFS[kind]
    assert veritok.check_proof(path.read_bytes(), heads[name], dropped=kind == "takedown").format == 3
    assert json.loads(veritok.prove(name, store, **which).to_json()) == load(path)


@every_fixture
def test_a_checkpoint_resumes_at_the_same_ids(folder, store, expected):
    record, reading = load(folder / "reading.json"), expected["reading"]
    dataset = veritok.open_dataset(record["dataset"], store)

    sequences = dataset.sequences(**reading["arguments"])
    assert hash_ids(islice(sequences, record["position"])) == reading["before"]
    assert record.items() <= sequences.provenance().items()
    assert hash_ids(dataset.resume(record, rank=reading["arguments"]["rank"])) == reading["after"]


@fixtures(first=2)
def test_a_sealed_model_passes_its_audit_and_replays_the_same_ids(store, expected):
    assert veritok.audit("model", store).ok
    assert hash_ids(veritok.replay("model", store)) == expected["replayed"] != hash_ids([])


@fixtures(first=3)
def test_a_model_of_packed_conversations_passes_its_audit_and_replays_the_same_labels(store, expected):
    assert veritok.audit("chat-model", store).ok
    assert hash_packed(veritok.replay("chat-model", store)) == expected["packed"] != hash_ids([])


@every_fixture
@pytest.mark.parametrize("layout", ["megatron", "bin"])
def test_an_export_has_the_same_bytes(folder, store, layout, tmp_path):
    record, target = load(folder / f"export-{layout}.json"), tmp_path / "export"
    veritok.export_dataset(record["dataset"], target, store, format=layout, seed=record["seed"])
    assert record.items() <= load(target / "export.json").items()
    files = {name: digest for split in record["splits"].values() for name, digest in split["files"].items()}
    assert {name: "sha256:" + hashlib.sha256((target / name).read_bytes()).hexdigest() for name in files} == files


@every_fixture
def test_a_fetched_folder_verifies_and_reads_as_the_store_does(folder, store, heads, tmp_path):
    fetched = shutil.copytree(folder / "fetched", tmp_path / "fetched")
    assert veritok.verify(fetched, expect=heads[TRIAL]).ok
    from_folder, from_store = veritok.open_dataset(fetched), veritok.open_dataset(TRIAL, store)
    assert hash_ids(from_folder.sequences(16)) == hash_ids(from_store.sequences(16)) != hash_ids([])


@every_fixture
def test_names_histories_and_lineages_are_listed(store, expected, heads):
    listed = succeed("ls", "--store", store, "--json").json
    assert {entry["name"]: (entry["digest"], entry["problem"]) for entry in listed} == {
        name: (digest, None) for name, digest in heads.items()
    }
    for name, history in expected["refs"].items():
        assert [entry["target"] for entry in succeed("log", name, "--store", store, "--json").json] == history[::-1]
    for name, digest in heads.items():
        assert succeed("show", name, "--store", store, "--json").json["digest"] == digest


@every_fixture
def test_a_copy_is_whole_and_signed(folder, store, heads, tmp_path):
    mirror = tmp_path / "mirror"
    for name, digest in heads.items():
        veritok.copy(name, mirror, store, include=["raw"])
        key = folder / "key.pub" if name == MAIN else None
        assert veritok.verify(name, mirror, key=key, expect=digest, complete=True).ok


@every_fixture
def test_gc_frees_intermediate_results_and_nothing_that_a_name_needs(store, heads):
    assert veritok.gc(store, delete=True).objects > 0
    for name in *heads, "production@2":
        assert veritok.verify(name, store, complete=True).ok


@every_fixture
def test_a_history_goes_on(store, expected, heads):
    veritok.set_ref("production", TRIAL, store)
    report = veritok.verify("production", store, expect=heads[TRIAL])
    assert report.history == len(expected["refs"]["production"]) + 1


def test_the_demo_has_the_digest_that_the_readme_gives(tmp_path):
    assert_same_build(veritok.build("demo", tmp_path / "store", workers=1, prefect=False), DEMO, DEMO["pyarrow"])
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [
        value for value in (DEMO["dataset"], DEMO["tokenizer"], *DEMO["roots"].values()) if value not in readme
    ] == []
    assert f"pyarrow=={DEMO['pyarrow']}" in (ROOT / "requirements.txt").read_text("utf-8")
