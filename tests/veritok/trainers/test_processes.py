"""Real runs under torchrun."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import veritok
from tests.docs.pages import BLOCK, ROOT
from tests.servers import free_port
from tests.support import prose, run, write
from tests.tokenizer_kit import CHAT_TOKENIZER
from tests.veritok.trainers.kit import ancestry, claimed, epochs

pytestmark = pytest.mark.slow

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


def test_the_how_to_goes_from_raw_bytes_to_a_fine_tuned_model_across_a_kill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "how-to" / "train-with-transformers.md").read_text(encoding="utf-8")
    script, shell = (code for _, _, code in BLOCK.findall(page)[:2])
    assert len((script + shell).splitlines()) < 30
    write(tmp_path / "train.py", script.encode())
    write(tmp_path / "killing.py", KILLING.encode())
    write(tmp_path / "text.jsonl", [{"text": prose(seed)} for seed in range(250)])
    turns = [[("user", prose(seed, 8)), ("assistant", prose(-seed, 12))] for seed in range(1, 200)]
    write(tmp_path / "sft.jsonl", [{"messages": [{"role": r, "content": c} for r, c in one]} for one in turns])
    veritok.build({"name": "own", "source": {"files": ["text.jsonl"]}, "tokenizer": CHAT_TOKENIZER})
    first, second, *_, verify, audit = shell.replace("hf:HuggingFaceTB/SmolLM2-135M-Instruct", "own").splitlines()
    assert [run(*shlex.split(line)[1:]).code for line in (first, second)] == [0, 0]

    assert "SIGKILL" in launch(2, tmp_path, "killing.py", "train.py", "text").stderr
    assert [path.name for path in Path("runs/text").iterdir()] == ["checkpoint-10"]
    for words in ["text"], ["sft", "models/text"]:
        done = launch(1, tmp_path, "train.py", *words)
        assert done.returncode == 0, done.stderr

    assert run(*shlex.split(verify)[1:]).code == 0
    audited = run(*shlex.split(audit)[1:], "--workers", 1, "--json")
    assert (audited.code, audited.json["unchecked"]) == (0, [])
    assert [(one["mode"], one["verdict"]) for one in audited.json["datasets"]] == [("all", "passed")] * 2
    manifests = [veritok.show(digest).manifests["checkpoint"] for digest in ancestry(None, "model")]
    assert [len(manifests[n].receipts) for n in (0, 1)] == [2, 1]
    read = [item for digest in ancestry(None, "model") for item in veritok.replay(digest)]
    text, sft = veritok.open_dataset("text"), veritok.open_dataset("sft")
    expected = [ids.tolist() for epoch in (0, 1) for ids in text.sequences(256, seed=42, epoch=epoch)]
    assert sorted(ids.tolist() for ids in read[: len(expected)]) == sorted(expected)
    packed = [item for epoch in (0, 1) for item in sft.sequences(256, seed=42, epoch=epoch, pack=True)]
    assert [item["labels"].tolist() for item in read[len(expected) :]] == [item["labels"].tolist() for item in packed]
    log = json.loads(max(Path("runs/sft").glob("*/trainer_state.json"), key=os.path.getmtime).read_text())
    losses = [entry["eval_loss"] for entry in log["log_history"] if "eval_loss" in entry]
    assert losses[0] < 5.5  # a model that guesses has ln 400 = 6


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
