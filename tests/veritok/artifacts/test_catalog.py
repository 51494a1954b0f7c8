import json
import shutil

from tests import support
from veritok._artifacts import catalog
from veritok.storage import refs
from veritok.storage.store import Store


def test_ls_lists_live_names_and_goes_on_past_a_bad_one(command, store, honest):
    opened = Store.open(store)
    refs.set_ref(opened, "broken", "sha256:" + "0" * 64)
    refs.set_ref(opened, "words", honest.tokenizer)
    for target in honest.dataset, None:
        refs.set_ref(opened, "gone", target)
    broken, tiny, words = json.loads(command("ls", "--json").out)
    assert "is missing" in broken["problem"]
    assert (tiny["digest"], tiny["tokens"], words["kind"]) == (honest.dataset, honest.tokens, "tokenizer")
    assert [line.split()[0] for line in command("ls").out.splitlines()] == ["NAME", "broken", "tiny", "words"]


def test_an_empty_store_says_what_to_do(command, store):
    shutil.rmtree(store)
    assert "holds no refs" in command("ls").out
    assert command("show", "tiny").code == command("log", "tiny").code == 2


def test_log_shows_linked_entries_and_a_rollback_only_against_a_head_seen_before(command, store, honest):
    refs.set_ref(Store.open(store), "tiny", honest.corpus)
    first, second = catalog.log("tiny", store)
    assert (first.previous, second.previous, second.target) == (None, first.hash, honest.corpus)
    assert "rollback shows only against a head" in command("log", "tiny", "--seen", first.hash).out
    assert command("log", "tiny", "--seen", first.hash[:12]).code == 2
    (store / "refs/tiny/00000002.json").unlink()
    (store / "refs/tiny/head").unlink()
    assert command("log", "tiny").code == 0
    assert command("log", "tiny", "--seen", second.hash).code == 1
    support.flip_a_bit(store / "refs/tiny/00000001.json", 3)
    assert command("log", "tiny").code == 1
