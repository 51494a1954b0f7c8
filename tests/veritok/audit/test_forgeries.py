"""Each forgery passes `verify`, and is caught by an audit."""

import gzip
import json
from itertools import count

import pyarrow as pa
import pytest

import veritok
from tests import builds, tiny_wiki
from tests.forgery import Forger, page_number
from veritok._audit import sampling
from veritok._audit.report import AuditError
from veritok._formats import mediawiki
from veritok._formats.mediawiki import read_site
from veritok._tokenizer import TokenizerBundle, train
from veritok._tokenizer.engines import open_engine
from veritok.configs.tokenizer import TrainSettings
from veritok.storage import cache
from veritok.storage.manifests import CorpusManifest, DatasetManifest, UnitList
from veritok.storage.parquet.tables import TableFile, put_table
from veritok.storage.store import Store
from veritok.tasks.choice import is_chosen
from veritok.tasks.extract.steps import RECORDS

UNIT = 2


def caught(digest, store, **how):
    with pytest.raises(AuditError) as error:
        veritok.audit(digest, store, workers=1, **how)
    return error.value.report.mismatch


def seed_for(store, digest, unit):
    """A seed with which a sample of one draws this unit."""
    store = Store.open(store)
    corpus = store.get_record(store.get_record(digest, DatasetManifest).corpus, CorpusManifest)
    weights = sampling.weights(corpus.sources, store.get_record(corpus.units, UnitList).units)
    return next(seed for seed in map(str, count()) if sampling.draw(weights, 1, seed) == [unit])


def planted_document(forger, unit, row):
    unit.train.insert(1, {**row, "id": "tinywiki:999", "text": "Buy more lanterns."})
    return "extract", "tinywiki:999"


def planted_at_the_units_end(forger, unit, row):
    unit.train.append({**row, "id": "tinywiki:999", "text": "Buy more lanterns."})
    return "extract", "tinywiki:999"


def changed_sentence(forger, unit, row):
    row["text"] = row["text"][:200] + " Copper is poison. " + row["text"][200:]
    return "extract", row["id"]


def forged_revision(forger, unit, row):
    row["revision"] += 1
    return "extract", row["id"]


def moved_between_splits(forger, unit, row):
    unit.train.remove(row)
    unit.validation[:] = sorted([*unit.validation, row], key=page_number)
    return "curate", row["id"]


def left_out(forger, unit, row):
    unit.train.remove(row)
    return "extract", row["id"]


def left_out_of_the_ledger(forger, unit, row):
    return "extract", unit.ledger.pop()["id"]


def false_reason(forger, unit, row):
    unit.drop(row, "redirect")
    return "curate", row["id"]


def false_duplicate(forger, unit, row):
    unit.drop(row, "duplicate", "tinywiki:1")
    return "curate", row["id"]


def duplicate_of_a_forged_original(forger, unit, row):
    later = forger.units[-1].train[0]
    later["text"] = row["text"]
    unit.drop(row, "duplicate", later["id"])
    return "curate", row["id"]


def false_near_duplicate(forger, unit, row):
    unit.drop(row, "near_duplicate", "tinywiki:1")
    return "curate", row["id"]


def false_repeated_id(forger, unit, row):
    unit.drop(row, "repeated_id")
    return "curate", row["id"]


def skipped_raw_range(forger, unit, row):
    unit.train, unit.validation, unit.ledger = [], [], []
    return "extract", row["id"]


def swapped_documents(forger, unit, row):
    unit.train[:2] = unit.train[1::-1]
    return "curate", unit.train[0]["id"]


def changed_token_id(forger, unit, row):
    def edit(tokens):
        if tokens["id"] == row["id"]:
            tokens["input_ids"][9] ^= 1

    forger.edit_ids = edit
    return "tokenize", row["id"]


IN_A_UNIT = [
    planted_document,
    planted_at_the_units_end,
    changed_sentence,
    forged_revision,
    moved_between_splits,
    left_out,
    left_out_of_the_ledger,
    false_reason,
    false_duplicate,
    duplicate_of_a_forged_original,
    false_near_duplicate,
    false_repeated_id,
    skipped_raw_range,
    swapped_documents,
    changed_token_id,
]


def test_the_same_rows_in_other_shards_pass_every_check(forger, honest, store):
    digest = forger.publish()
    assert digest != honest.dataset
    assert veritok.verify(digest, store).roots == honest.roots
    assert veritok.audit(digest, store, all=True, workers=1).ok
    assert veritok.audit(digest, store, sample=99, workers=1).ok


@pytest.mark.parametrize("forge", IN_A_UNIT)
def test_a_forgery_in_a_unit_is_caught_in_full_and_by_a_sample_that_draws_it(forge, forger, store):
    step, document = forge(forger, forger.units[UNIT], forger.units[UNIT].train[0])
    digest = forger.publish()
    assert veritok.verify(digest, store).ok
    for how in {"all": True}, {"sample": 1, "seed": seed_for(store, digest, UNIT)}:
        mismatch = caught(digest, store, **how)
        assert (mismatch.step, mismatch.unit, mismatch.document) == (step, UNIT, document)


def test_a_sample_that_misses_the_forged_unit_passes_and_says_what_it_left(forger, store):
    changed_sentence(forger, None, forger.units[UNIT].train[0])
    digest = forger.publish()
    report = veritok.audit(digest, store, sample=1, seed=seed_for(store, digest, 0), workers=1)
    assert f"the {len(forger.units) - 1} units that it didn't draw" in report.unchecked
    assert report.chances["10%"] == 0.1


def test_the_command_shows_the_difference(forger, command):
    changed_sentence(forger, None, row := forger.units[UNIT].train[0])
    result = command("audit", forger.publish(), "--all", "--workers", 1)
    assert result.code == 1
    assert f"step extract, unit {UNIT}, document {row['id']}: its text differs from character 20" in result.out
    published, derived = (line for line in result.out.splitlines() if line.startswith("    "))
    assert "Copper is poison" in published
    assert "Copper is poison" not in derived
    assert "not confirmed upstream" in result.out


def test_a_raw_range_outside_every_unit_is_caught_whichever_unit_is_drawn(forger, store):
    forger.units.pop()
    digest = forger.publish()
    assert veritok.verify(digest, store).ok
    for how in {"all": True}, {"sample": 1, "seed": seed_for(store, digest, 0)}:
        assert "tile" in caught(digest, store, **how).message


def test_a_list_padded_with_empty_units_is_refused(forger, store):
    last = forger.units[-1]
    nothing = last.entry.unit.model_copy(update={"start": last.entry.unit.stop})
    forger.units += [type(last)(last.entry.model_copy(update={"unit": nothing}), [], [], [])] * 50
    assert "tile" in caught(forger.publish(), store, sample=1).message


def test_the_cut_tail_of_a_file_that_cant_seek_is_caught(tmp_path):
    (tmp_path / "tiny.xml.gz").write_bytes(gzip.compress(tiny_wiki.wiki()))
    built = builds.build(tiny_wiki.recipe({"files": [str(tmp_path / "tiny.xml.gz")]}), tmp_path / "s")
    forger = Forger(tmp_path / "s", built.dataset)
    forger.units.pop()
    digest = forger.publish()
    assert veritok.verify(digest, tmp_path / "s").ok
    for how in {"all": True}, {"sample": 1}:
        assert "tile" in caught(digest, tmp_path / "s", **how).message


@pytest.mark.parametrize("field", ["records_before", "lines_before"])
def test_false_positions_in_own_data_are_caught(field, tmp_path):
    (tmp_path / "notes.jsonl").write_bytes(tiny_wiki.json_lines())
    recipe = tiny_wiki.recipe({"files": [str(tmp_path / "notes.jsonl")], "on_error": "drop"})
    forger = Forger(tmp_path / "s", builds.build(recipe, tmp_path / "s").dataset)
    entry = forger.units[1].entry
    forger.units[1].entry = entry.model_copy(update={"unit": entry.unit.model_copy(update={field: 3})})
    digest = forger.publish()
    assert caught(digest, tmp_path / "s", sample=1, seed=seed_for(tmp_path / "s", digest, 0)).step == "extract"
    assert "units" in caught(digest, tmp_path / "s", all=True).message


def swapped_merge(forger):
    model = json.loads(forger.tokenizer.model)
    merges = model["model"]["merges"]
    merges[0], merges[1] = merges[1], merges[0]
    engine = open_engine("tokenizers", json.dumps(model, ensure_ascii=False, separators=(",", ":")).encode())
    forger.tokenizer = TokenizerBundle.create(engine, forger.tokenizer.manifest.roles)
    return "train"


def trained_on_other_text(forger):
    forger.tokenizer = train(lambda: [tiny_wiki.prose(n) for n in range(500, 520)], TrainSettings(vocab_size=300))
    return "train"


def duplicate_wrongly_kept(forger):
    unit = next(unit for unit in forger.units for row in unit.ledger if row["reason"] == "duplicate")
    unit.ledger = [row for row in unit.ledger if row["reason"] != "duplicate"]
    original = next(row for row in forger.units[0].train + forger.units[0].validation if page_number(row) == 2)
    number = tiny_wiki.DUPLICATE
    url = original["url"].replace("2", str(number))
    row = {**original, "id": f"tinywiki:{number}", "title": f"Page {number}", "url": url, "revision": 1000 + number}
    split = unit.validation if is_chosen("validation", row["id"], 0.25) else unit.train
    split[:] = sorted([*split, row], key=page_number)
    return "curate"


@pytest.mark.parametrize("forge", [swapped_merge, trained_on_other_text, duplicate_wrongly_kept])
def test_a_forgery_that_lies_in_no_unit_takes_a_full_audit(forge, forger, store):
    step = forge(forger)
    digest = forger.publish()
    assert veritok.verify(digest, store).ok
    assert any("--all" in note for note in veritok.audit(digest, store, sample=99, workers=1).unchecked)
    assert caught(digest, store, all=True).step == step


def test_a_poisoned_cache_fools_a_build_and_no_audit(honest, store):
    opened, poisoned = Store.open(store), 0
    for path in list(store.glob("cache/*/*.json")):
        whole = json.loads(path.read_bytes())
        entry = whole["result"]
        if "unknown_templates" in entry:
            rows = TableFile(opened, entry["records"], RECORDS).read().to_pylist()
            rows[0]["text"] += " Copper is poison."
            entry["records"] = put_table(opened, RECORDS, [pa.Table.from_pylist(rows, RECORDS)])
            path.write_text(json.dumps(cache.sealed(path.relative_to(store).as_posix(), entry, whole["sizes"])))
            poisoned += 1
        else:
            path.unlink()
    assert poisoned
    built = builds.build(honest.recipe, store)
    assert built.roots["text"] != honest.roots["text"]
    assert veritok.verify(built.dataset, store).ok
    for how in {"all": True}, {"sample": 1, "seed": seed_for(store, built.dataset, 0)}:
        assert "Copper is poison" in caught(built.dataset, store, **how).published


@pytest.mark.parametrize("key", ["files", "decontaminate", "from", "folder"])
def test_a_recipe_that_names_anything_but_its_digests_is_not_run(key, forger, honest, store, mirror):
    url = f"{mirror.url}/tiny.xml"
    corpus, dataset = forger.corpus.model_dump()["recipe"], forger.dataset.model_dump()["recipe"]
    table = {"files": corpus["source"][0], "decontaminate": corpus["corpus"], "folder": corpus}.get(key)
    if table:
        table[key] = "." if key == "folder" else [url]
    else:
        dataset["tokenizer"] = {"from": "tiny"}
    forger.corpus_fields["recipe"], forger.dataset_fields["recipe"] = corpus, dataset
    for how in {"all": True}, {"sample": 1}:
        assert caught(forger.publish(), store, **how).step == "recipe"
    assert not mirror.requests


def test_a_recipe_that_was_not_the_one_followed_is_caught(forger, store):
    recipe = forger.corpus.model_dump()["recipe"]
    recipe["corpus"]["validation"] = 0
    forger.corpus_fields["recipe"] = recipe
    for how in {"all": True}, {"sample": 99}:
        assert caught(forger.publish(), store, **how).step == "curate"


def test_a_recipe_cant_send_the_auditor_to_a_mirror(forger, store, mirror):
    recipe = forger.corpus.model_dump()["recipe"]
    recipe["source"][0] |= {"wiki": "tinywiki", "mirror": mirror.url}
    forger.corpus_fields["recipe"] = recipe
    assert veritok.audit(forger.publish(), store, all=True, workers=1).ok
    recipe["source"][0]["files"] = []
    assert caught(forger.publish(), store, all=True).step == "recipe"
    assert not mirror.requests


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (tiny_wiki.wiki(1, 4), "not in page order"),
        (tiny_wiki.wiki(21, 24).replace(b"tinywiki", b"other"), "different wikis"),
    ],
    ids=["swapped", "foreign"],
)
def test_parts_that_no_build_would_join_are_caught(second, complaint, tmp_path, monkeypatch):
    paths = [tmp_path / "a.xml", tmp_path / "b.xml"]
    paths[0].write_bytes(tiny_wiki.wiki(11, 14))
    paths[1].write_bytes(second)
    with monkeypatch.context() as dishonest:  # a builder that sees no header of a part
        blank = {"first_page": None, "database": "tinywiki"}
        dishonest.setattr(mediawiki, "read_site", lambda head: read_site(head).model_copy(update=blank))
        digest = builds.build(tiny_wiki.recipe({"files": paths}), tmp_path / "s").dataset
    assert veritok.verify(digest, tmp_path / "s").ok
    assert complaint in caught(digest, tmp_path / "s", sample=1).message
    assert caught(digest, tmp_path / "s", all=True).step in ("download", "recipe")
