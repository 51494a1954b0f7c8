import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import veritok
from tests import builds

SCRIPT = Path(__file__).parents[2] / "examples" / "train_tiny.py"


@pytest.fixture
def train(monkeypatch, capsys):
    def train(*arguments):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *map(str, arguments)])
        runpy.run_path(str(SCRIPT), run_name="__main__")
        return [float(loss) for loss in re.findall(r"loss ([\d.]+)", capsys.readouterr().out)]

    return train


def test_the_loss_falls_on_the_demo(train, tmp_path):
    builds.build("demo", tmp_path)
    losses = train("demo", "--store", tmp_path, "--steps", 150)
    assert losses[-1] < losses[0] - 1


def test_a_resumed_run_ends_with_the_same_weights(train, stories, tmp_path):
    for name, stops in ("straight", [250]), ("resumed", [7, 230, 250]):
        for steps in stops:
            train("stories", "--store", stories.store, "--steps", steps, "--checkpoint", tmp_path / name)
    straight, resumed = np.load(tmp_path / "straight"), np.load(tmp_path / "resumed")
    assert all(np.array_equal(straight[name], resumed[name]) for name in straight)
    assert json.loads(str(resumed["provenance"]))["epoch"] > 0


@pytest.mark.slow
def test_an_auditor_trains_again_to_the_same_bits_and_weights_from_other_data_fail(train, stories, tmp_path):
    store, file = stories.copy_to(tmp_path / "store").store, tmp_path / "tiny.npz"
    for steps in 7, 250:
        train("stories", "--store", store, "--steps", steps, "--checkpoint", file, "--seal", "tiny")
        veritok.copy("tiny", tmp_path / f"public-{steps}", store, without=["raw"])
        train("--replay", "tiny", "--store", tmp_path / f"public-{steps}")
    honest = veritok.show("tiny", store).manifests["checkpoint"]
    assert honest.parent
    assert len(honest.receipts) > 1

    script = runpy.run_path(str(SCRIPT))
    weights, _, _ = script["load"](veritok.fetch("tiny@1", tmp_path / "parent", store).folder / file.name)
    rows = list(veritok.replay("tiny", store))
    rows[100] = veritok.open_dataset("stories", store).sequences(len(rows[0]), split="validation")[0]
    for ids in rows:
        script["train_step"](weights, ids)
    script["save"](file, weights, *script["load"](file)[1:])
    receipts = [receipt.model_dump(mode="json") for receipt in honest.receipts]
    veritok.seal(file, receipts, name="cheat", parent=honest.parent, store=store)
    assert veritok.audit("cheat", store).ok  # a seal binds a claim, and no more
    with pytest.raises(SystemExit, match="the file was changed"):
        train("--replay", "cheat", "--store", store)
