import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import veritok

SCRIPT = Path(__file__).parents[2] / "examples" / "train_tiny.py"


@pytest.fixture
def train(monkeypatch, capsys):
    def train(*arguments):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *map(str, arguments)])
        runpy.run_path(str(SCRIPT), run_name="__main__")
        return [float(loss) for loss in re.findall(r"loss ([\d.]+)", capsys.readouterr().out)]

    return train


def test_the_loss_falls_on_the_demo(train, tmp_path):
    veritok.build("demo", tmp_path, workers=1)
    losses = train("demo", "--store", tmp_path, "--steps", 150)
    assert losses[-1] < losses[0] - 1


def test_a_resumed_run_ends_with_the_same_weights(train, stories, tmp_path):
    for name, stops in ("straight", [250]), ("resumed", [7, 230, 250]):
        for steps in stops:
            train("stories", "--store", stories.store, "--steps", steps, "--checkpoint", tmp_path / name)
    straight, resumed = np.load(tmp_path / "straight"), np.load(tmp_path / "resumed")
    assert all(np.array_equal(straight[name], resumed[name]) for name in straight)
    assert json.loads(str(resumed["provenance"]))["epoch"] > 0
