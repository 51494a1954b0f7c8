"""Real runs under torchrun."""

import json
import os
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

import veritok
from tests.docs.pages import ROOT, blocks, example
from tests.servers import free_port
from tests.support import run, write
from tests.veritok.trainers.kit import ancestry, claimed, epochs

pytestmark = pytest.mark.slow

PAGE = "docs/how-to/train-with-transformers.md"
KILLING = """
import os, runpy, signal, sys, transformers
def on_step_begin(self, args, state, control, **_):
    if state.global_step == 13:
        os.kill(os.getpid(), signal.SIGKILL)
transformers.DefaultFlowCallback.on_step_begin = on_step_begin
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def launch(processes, folder, *words):
    several = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    command = [sys.executable, *([*several, "--nproc-per-node", processes] if processes > 1 else []), *words]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "HF_HUB_OFFLINE": "1"}
    environment = os.environ | loopback | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    return subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)


def shell(words):
    """Run the page's block that has these words, and give the last command's outcome."""
    for line in example(PAGE, words).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "veritok":
            done = run(*arguments)
            assert done.code == 0, done.err
        else:
            done = launch(1, Path.cwd(), *takewhile(">".__ne__, arguments))
            assert done.returncode == 0, done.stderr
            if ">" in arguments:
                Path(arguments[-1]).write_text(done.stdout)
    return done


def test_the_how_to_goes_from_raw_bytes_to_a_fine_tuned_model_across_a_kill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(PAGE):
        if block.file_name:
            write(tmp_path / block.file_name, block.code.encode())
    write(tmp_path / "killing.py", KILLING.encode())
    shell("veritok build text.toml")

    assert "SIGKILL" in launch(2, tmp_path, "killing.py", "pretrain.py").stderr
    assert [path.name for path in Path("runs/base").iterdir()] == ["checkpoint-10"]
    shell("python pretrain.py")
    audited = shell("python finetune.py models/base").out
    assert (audited.count("PASSED: dataset"), "Not checked" in audited) == (2, False)

    first = veritok.show(ancestry(None, "chat")[0]).manifests["checkpoint"]
    assert {receipt.rank for receipt in first.receipts} == {0, 1}
    read, text, chats = claimed(None, "base"), veritok.open_dataset("text"), veritok.open_dataset("chats")
    expected = [ids.tolist() for epoch in range(3) for ids in text.sequences(128, seed=42, epoch=epoch)]
    del expected[len(text.sequences(128)) // 2 * 2 : len(text.sequences(128))]  # two ranks leave an odd one over
    assert sorted(read) == sorted(expected)
    assert ancestry(None, "chat")[:-1] == ancestry(None, "base")
    packed = [item for epoch in range(3) for item in chats.sequences(128, seed=42, epoch=epoch, pack=True)]
    assert [item["labels"].tolist() for item in veritok.replay("chat")] == [item["labels"].tolist() for item in packed]
    log = json.loads(next(Path("runs/chat").glob("*/trainer_state.json")).read_text())
    losses = [entry["eval_loss"] for entry in log["log_history"] if "eval_loss" in entry]
    assert losses[-1] < losses[0] < 6.6  # a model that guesses has ln 1000 = 6.9

    exec(example(PAGE, "Accelerator("), {})
    longer = [ids.tolist() for epoch in range(2) for ids in text.sequences(128, seed=1, epoch=epoch)]
    assert claimed(None, "longer") == read + longer


def test_an_accelerate_loop_goes_on_with_other_numbers_of_processes(dataset, store, tmp_path, monkeypatch):
    monkeypatch.setenv("VERITOK_STORE", str(store))
    script, seen = Path(__file__).with_name("accelerate_script.py"), []
    for processes, *words in (2, "a", 1, 3), (1, "b", 3, 1, "a"), (2, "c", 2, 99, "b"):
        done = launch(processes, tmp_path, script, *words)
        assert done.returncode == 0, done.stderr
        seen += [ids for path in tmp_path.glob(f"{words[0]}.*.json") for ids in json.loads(path.read_text())]
    everything = epochs(dataset, 0, 1)
    assert sorted(seen) == sorted(claimed(store, "tiny"))
    assert len({tuple(ids) for ids in seen} & {tuple(ids) for ids in everything}) == len(seen) >= len(everything) - 2
    assert len(ancestry(store, "tiny")) == 3
