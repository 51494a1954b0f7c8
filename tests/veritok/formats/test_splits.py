"""A dataset's test set stays out of a corpus unless the recipe names it."""

import pytest

from tests import builds, support
from tests.support import jsonl
from tests.veritok.formats.samples import tarred
from veritok._formats.choosing import Splits

HELD_OUT = ["validation", "valid", "dev", "val", "test", "testing", "eval", "evaluation"]


@pytest.mark.parametrize("other", HELD_OUT)
@pytest.mark.parametrize("train", ["train", "training", "Train"])
def test_the_hubs_names_are_known(train, other):
    for path in "{}.jsonl", "{}0.parquet", "a 1{}.csv.gz", "x/{}/a.json", "wiki.{}.txt", "{}.en", "dev-set/{}_a.txt":
        paths = path.format(train), path.format(other)
        assert Splits(paths).mixed == {train.lower(), other}
        assert list(map(Splits(paths).is_held_out, paths)) == [False, True]


@pytest.mark.parametrize(
    "paths",
    [
        ["train/pos/a.txt", "test/neg/b.txt"],
        ["train.jsonl", "train_eval.jsonl"],
        ["train_pos.txt", "test_neg.txt"],
        ["my data/pos-train.txt.gz", "my data/dev.txt"],
        ["data/train-00000-of-00001.parquet", "data/unsupervised-00000-of-00001.parquet"],
        ["train/data-00000-of-00001.arrow", "held/data-00000-of-00001.arrow"],
    ],
)
def test_the_second_is_held_out(paths):
    assert list(map(Splits(paths).is_held_out, paths)) == [False, True]


@pytest.mark.parametrize(
    "paths",
    [
        ["train times.txt", "test results.txt", "dev-notes.txt"],
        ["training/plan.txt", "dev/setup.txt"],
        ["training_plan.txt", "test_results.txt"],
        ["trips/train_times.txt", "school/test_results.txt"],
        ["train.md", "test.md", "eval.html"],
        ["train.jsonl", "latest.jsonl", "contest.jsonl", "tests/a.jsonl"],
        ["train.jsonl", "training.jsonl", "test.py"],
        ["dev/train-0.jsonl", "dev/train-1.jsonl"],
        ["train/data-00000-of-00002.arrow", "train/data-00001-of-00002.arrow"],
    ],
)
def test_ordinary_names_are_no_splits(paths):
    assert Splits(paths).mixed == set()


@pytest.fixture(params=["jsonl", "txt"])
def names(request, project):
    names = {f"{split}0.{request.param}": split for split in ("eval", "train")}
    files = {name: split if request.param == "txt" else jsonl([{"text": split}]) for name, split in names.items()}
    for name, data in files.items():
        project.write(f"data/{name}", data)
    project.write("data.tar", tarred(files))
    return list(names)


@pytest.mark.parametrize("path", ["data", "data/*", "data.tar"])
def test_a_build_stops_and_init_takes_the_training_split(project, names, path, monkeypatch):
    assert "holds the splits eval, train" in project.refusal(path)
    monkeypatch.chdir(project.folder)
    assert "left out the splits that aren't for training (eval)" in support.run("init", path, "-o", "r.toml").err
    built = builds.build("r.toml", project.store, until="corpus")
    assert built.column("text") == ["train"]


@pytest.mark.parametrize("path", ["data", "data.tar"])
def test_members_must_name_each_split(project, names, path):
    assert "holds the splits eval, train" in project.refusal(path, members="*0.*")
    assert project.build(path, members=["eval*", "train*"]).column("text") == ["eval", "train"]
    assert project.passes_both_audits()


def test_files_that_are_listed_one_by_one_are_meant(project, names):
    recipe = builds.recipe(*(project.folder / "data" / name for name in names))
    assert builds.build(recipe, project.store, until="corpus").documents == 2


def test_a_benchmark_may_have_several_splits(project):
    project.write("data/a.jsonl", [{"text": support.prose(number)} for number in range(3)])
    for number, split in enumerate(["train", "test"]):
        project.write(f"exam/{split}.jsonl", [{"text": support.prose(number)}])
    assert project.build(corpus={"decontaminate": "exam/*"}).column("text") == [support.prose(2)]
