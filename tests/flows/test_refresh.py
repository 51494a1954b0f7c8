import shutil

import pytest

import veritok
from tests import builds, support
from veritok.errors import InputError, IntegrityError, UnreachableError
from veritok.storage import leases, refs
from veritok.storage.signing import keygen
from veritok.storage.store import Store
from veritok.tasks.progress import Progress


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store")


def publish(mirror, date, count=20, wiki="testwiki"):
    mirror.publish(wiki, date, [support.multistream(support.pages(count), database=wiki)])


def recipe(mirror, wikis=("testwiki",), **sections):
    sources = [{"wiki": wiki, "mirror": mirror.url} for wiki in wikis]
    return {"name": "monthly", "source": sources, "tokenizer": {"vocab_size": 300}, **sections}


def refresh(recipe, store, **options):
    return veritok.refresh(recipe, store, workers=1, **options)


def targets(store):
    return [entry.target for entry in refs.history(store, "monthly")]


class Before(Progress):
    """Does something just as a stage starts."""

    def __init__(self, stage, action):
        self.actions = {stage: action}

    def expect(self, stage, amount):
        self.actions.pop(stage, lambda: None)()


@pytest.mark.parametrize("command", [veritok.build, veritok.refresh])
@pytest.mark.parametrize("twin", ["20240701", "20240702"])
def test_a_month_is_built_once_whichever_layout_finishes_first(mirror, store, command, twin):
    publish(mirror, "2024-07-01")
    command(recipe(mirror), store, workers=1)
    publish(mirror, twin, 25)
    command(recipe(mirror), store, workers=1)
    assert (len(targets(store)), mirror.gets(f"{twin}-pages")) == (1, [])


def test_only_a_new_dump_adds_to_the_history(mirror, store):
    publish(mirror, "20240701")
    first = refresh(recipe(mirror), store)
    veritok.gc(store, delete=True)
    publish(mirror, "2024-07-01", 25)  # the same day in the other layout
    again = refresh(recipe(mirror), store)
    assert (first.status, again.status, again.build.steps["run"]) == ("moved", "unchanged", 0)
    assert len(mirror.gets(".xml")) == 1
    publish(mirror, "20240801", 30)
    second = refresh(recipe(mirror), store)
    assert (second.status, second.dates) == ("moved", {"testwiki": "20240801"})
    assert targets(store) == [first.build.dataset, second.build.dataset]
    assert builds.build(recipe(mirror), store).dataset == second.build.dataset


def test_several_wikis_wait_for_a_month_that_all_have(mirror, store):
    both = recipe(mirror, ["onewiki", "twowiki"], corpus={"dedup": "none"})
    publish(mirror, "20240701", wiki="onewiki")
    publish(mirror, "20240601", wiki="twowiki")
    assert refresh(both, store).status == "waiting"
    assert not targets(store)
    publish(mirror, "20240720", wiki="twowiki")
    publish(mirror, "20240801", wiki="twowiki")
    assert refresh(both, store).dates == {"onewiki": "20240701", "twowiki": "20240720"}


def test_a_tokenizer_pinned_by_digest_lasts_from_month_to_month(mirror, store):
    publish(mirror, "20240701")
    tokenizer = refresh(recipe(mirror), store).build.tokenizer
    for date, count in ("20240801", 30), ("20240901", 40):
        publish(mirror, date, count)
        result = refresh(recipe(mirror, tokenizer={"from": tokenizer}), store)
        assert (result.status, result.build.tokenizer) == ("moved", tokenizer)
        veritok.gc(store, keep=1, delete=True)


def test_a_month_that_shrank_fails_and_leaves_the_ref_alone(mirror, store, tmp_path):
    key = keygen(tmp_path / "key").private_key
    publish(mirror, "20240701", 40)
    first = refresh(recipe(mirror), store)
    publish(mirror, "20240801", 30)
    with pytest.raises(IntegrityError, match=r"testwiki shrank from 28 to 21 documents, by 25\.0%.*veritok ref set"):
        refresh(recipe(mirror), store, key=key)
    assert targets(store) == [first.build.dataset]
    assert not list(store.backend.list("signatures"))
    assert refresh(recipe(mirror), store, max_shrink=0.25).status == "moved"


def test_a_run_that_was_overtaken_does_not_move_the_ref_back(mirror, store):
    newer = []

    def overtake():
        publish(mirror, "20240801", 30)
        newer.append(refresh(recipe(mirror), store).build.dataset)

    publish(mirror, "20240701", 30)
    assert refresh(recipe(mirror), store, progress=Before("publish", overtake)).status == "superseded"
    assert targets(store) == newer


def test_a_mirror_that_lags_moves_the_ref_back_only_for_a_date_that_is_spelled_out(mirror, store):
    for date in "20240701", "20240801":
        publish(mirror, date)
    refresh(recipe(mirror), store)
    shutil.rmtree(mirror.root / "testwiki/20240801")
    assert refresh(recipe(mirror), store).status == "superseded"
    with pytest.raises(InputError, match="newer than this build's"):
        builds.build(recipe(mirror), store)
    assert len(targets(store)) == 1
    builds.build(recipe(mirror), store, overrides={"source.date": "20240701"}, name="monthly")
    assert len(targets(store)) == 2


def test_the_result_is_signed_under_its_name(mirror, store, tmp_path):
    pair = keygen(tmp_path / "key")
    publish(mirror, "20240701")
    path = support.write(tmp_path / "monthly.toml", f'[source]\nwiki = "testwiki"\nmirror = "{mirror.url}"\n')
    for status in "moved", "unchanged":
        outcome = support.run("refresh", path, "--store", store, "--key", pair.private_key, "--workers", 1, "--json")
        assert outcome.json["status"] == status
    assert support.run("verify", "monthly", "--store", store, "--key", pair.public_key).code == 0


def test_a_build_that_lost_its_lease_does_not_move_the_ref(mirror, store, monkeypatch):
    def collect():
        monkeypatch.setattr(leases, "EXPIRY_SECONDS", -1)
        veritok.gc(store, delete=True)

    publish(mirror, "20240701")
    with pytest.raises(leases.BusyError, match="ran out"):
        refresh(recipe(mirror), store, progress=Before("publish", collect))
    assert not targets(store)


@pytest.mark.usefixtures("no_waiting")
def test_a_part_that_fails_fails_the_build_and_the_rerun_fetches_only_that(mirror, store):
    mirror.publish("testwiki", "20240701", [support.multistream(support.pages(10, first)) for first in (1, 11)])
    mirror.fail("multistream2.xml", status=503, times=float("inf"))
    with pytest.raises(UnreachableError, match=r"multistream2\.xml"):
        builds.build(recipe(mirror), store)
    assert not targets(store)
    mirror.faults.clear()
    assert builds.build(recipe(mirror), store).documents == 14
    assert len(mirror.gets("multistream1.xml")) == 1


def test_a_part_is_extracted_while_the_next_is_still_on_its_way(mirror, store):
    class ReleaseOnExtraction(Progress):
        def advance(self, stage, amount):
            if stage == "extract":
                mirror.faults.clear()

    mirror.publish("testwiki", "20240701", [support.multistream(support.pages(10, first)) for first in (1, 11)])
    mirror.fail("multistream2.xml", status=503, times=float("inf"))
    assert builds.build(recipe(mirror), store, progress=ReleaseOnExtraction()).documents == 14
