"""The whole chain, from a real training run to a stranger who has a URL, the weights and a public key."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import veritok
from tests.support import flip_a_bit, run
from veritok.storage.manifests.receipts import ReceiptRecord
from veritok.storage.store import Store

SCRIPT = Path(__file__).parents[2] / "examples" / "train_gpt2.py"
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def train(world_size, folder, *options):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    ranks = []
    try:
        for rank in range(world_size):
            meeting = f"file://{folder}.rendezvous?rank={rank}&world_size={world_size}"
            command = [sys.executable, SCRIPT, "stories", folder, "--name", "gpt", "--rendezvous", meeting, *options]
            ranks.append(subprocess.Popen(command, env=environment))
        assert [process.wait(280) for process in ranks] == [0] * world_size
    finally:
        for process in ranks:
            process.kill()


@pytest.mark.slow
@pytest.mark.skipif(not (find_spec("torch") and find_spec("transformers")), reason="needs torch and transformers")
def test_two_ranks_then_three_train_a_model_that_a_stranger_can_check(stories, tmp_path, serve_folder):
    store, first, second = stories.copy_to(tmp_path / "store").store, tmp_path / "first", tmp_path / "second"
    train(2, first, "--store", store, "--mix", json.dumps({"foxes": 3, "owls": 1}))
    train(3, second, "--store", store, "--resume", first)
    keys = veritok.keygen(tmp_path / "key")
    assert run("sign", "gpt", "--key", keys.private_key, "--files", second, "--store", store).code == 0
    assert run("copy", "gpt", tmp_path / "public", "--with", "raw", "--store", store).code == 0
    url = serve_folder(tmp_path / "public")

    def stranger(*words):
        done = run(*words, "--store", url, "--json")
        return done.json | {"code": done.code}

    verified = stranger("verify", "gpt", "--key", keys.public_key, "--files", second)
    assert (verified["code"], verified["signed_by"], verified["unchecked"]) == (0, keys.key_id, [])
    audited = stranger("audit", "gpt", "--all", "--workers", 1)
    assert (audited["code"], audited["unchecked"], audited["datasets"][0]["verdict"]) == (0, [], "passed")
    assert f"5 receipts in 2 checkpoints: {5 * 32 * 64:,} tokens" in audited["checked"][0]
    for rank, position in (1, 3), (2, 40):
        name = stranger("trace", "gpt", "--rank", rank, "--position", position)["documents"][0]["id"]
        places = stranger("trace", "gpt", "--id", name)["places"]
        assert (rank, position) in [(place["rank"], place["position"]) for place in places]
    held_out = next(veritok.open_dataset("stories", store).documents("validation")).id
    assert stranger("trace", "gpt", "--id", held_out)["seen"] is False
    assert len({ids.tobytes() for ref in ("gpt@1", "gpt@2") for ids in veritok.replay(ref, store)}) == 5 * 32

    before, after = (veritok.show(ref, store).manifests["checkpoint"] for ref in ("gpt@1", "gpt@2"))
    assert after.notes["losses"][-1] < before.notes["losses"][0] - 0.5
    honest = [receipt.model_dump(mode="json") for receipt in after.receipts]
    for claim in {"hash": honest[0]["hash"]}, {"position": 63}, {"position": 65}, {"seed": 1}, {"earlier": []}:
        forged = after.model_copy(update={"receipts": (*after.receipts[:2], ReceiptRecord(**honest[2] | claim))})
        veritok.set_ref("gpt", Store.open(tmp_path / "public").put_record(forged), tmp_path / "public")
        audited = stranger("audit", "gpt")
        assert audited["code"] == 1
        assert "rank 2" in audited["mismatch"]["message"]
        assert stranger("verify", "gpt", "--key", keys.public_key)["code"] == 1
    flip_a_bit(second / "model.safetensors")
    assert stranger("verify", verified["digest"], "--files", second)["code"] == 1
