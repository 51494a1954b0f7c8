"""The walk along an artifact's links."""

import subprocess
import sys

import pytest

from veritok.errors import IntegrityError, MissingObjectError
from veritok.storage import artifacts
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CheckpointManifest, SealedFile
from veritok.storage.manifests.receipts import FIRST_HASH, ReceiptRecord
from veritok.storage.store import Store, object_key


@pytest.fixture
def store(stories, tmp_path):
    return Store.open(stories.copy_to(tmp_path / "store").store)


def run_of(store, dataset, length):
    """The digests of checkpoints that each go on from the one before, and have a file of their own."""
    manifest, digests = Artifact.read(store, dataset).manifest, []
    receipt = ReceiptRecord(
        dataset=dataset,
        tokenizer=manifest.tokenizer,
        chain=manifest.chain,
        hash=FIRST_HASH,
        split="train",
        length=8,
        order="any",
        seed=None,
        world_size=1,
        num_workers=1,
        **dict.fromkeys(["epoch", "rank", "worker", "start", "position"], 0),
    )
    for number in range(length):
        files = {f"{number}.bin": SealedFile(digest=digest_of(b"%d" % number), size=1)}
        parent = digests[-1] if digests else None
        digests.append(store.put_record(CheckpointManifest(files=files, receipts=(receipt,), parent=parent, notes={})))
    return digests


def test_each_artifact_comes_once_and_after_all_that_it_links_to(stories, store):
    run = run_of(store, stories.dataset, 3)
    lineage = Artifact.read(store, run[-1]).lineage()
    assert [each.digest for each in lineage] == [stories.corpus, stories.tokenizer, stories.dataset, *run]


def test_a_checkpoint_needs_only_its_own_weights_and_its_parents(stories, store):
    last = Artifact.read(store, run_of(store, stories.dataset, 3)[-1])
    assert [one.label for one in last.objects("weights")] == ["file 1.bin", "file 2.bin"]


def test_a_list_comes_after_its_shards_and_a_manifest_after_its_lists(stories, store):
    labels = [one.label for one in Artifact.read(store, stories.dataset).objects()]
    assert labels[-3].startswith("token shard")
    assert labels[-2:] == ["list of token shards", "dataset manifest"]


def test_a_broken_link_stops_the_walk_unless_it_is_noted_or_not_followed(stories, store):
    last = Artifact.read(store, run_of(store, stories.dataset, 2)[-1])
    store.backend.delete(object_key(stories.corpus))
    with pytest.raises(MissingObjectError, match=stories.corpus):
        last.lineage()
    broken = {}
    assert [each.kind for each in last.lineage(broken=broken)] == ["tokenizer", "dataset", "checkpoint", "checkpoint"]
    assert [(link.label, link.digest) for link in broken] == [("corpus manifest", stories.corpus)]
    assert len(last.lineage(only=[CheckpointManifest])) == 2


def test_a_link_to_another_kind_is_refused(stories, store):
    forged = Artifact.read(store, stories.dataset).manifest.model_copy(update={"tokenizer": stories.corpus})
    with pytest.raises(IntegrityError, match="malformed"):
        Artifact.read(store, store.put_record(forged)).lineage()


def test_the_number_of_parents_is_limited(stories, store, monkeypatch):
    run = run_of(store, stories.dataset, 4)
    monkeypatch.setattr(artifacts, "MAX_PARENTS", 2)
    assert len(Artifact.read(store, run[2]).lineage()) == 6
    with pytest.raises(IntegrityError, match="limit of 2 parents"):
        Artifact.read(store, run[3]).lineage()


def test_a_fresh_process_loads_the_tables_when_it_needs_them(stories):
    code = f"import veritok; print(*veritok.show('stories', {str(stories.store)!r}).tokens_by_source)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["foxes", "owls"]
