import json
import shutil
import tomllib

import veritok
from tests.veritok.verify import kit
from veritok._artifacts import catalog
from veritok.storage import refs
from veritok.storage.store import Store


def test_ls_lists_live_names_and_goes_on_past_a_bad_one(command, store, honest):
    opened = Store.open(store)
    refs.set_ref(opened, "broken", "sha256:" + "0" * 64)
    refs.set_ref(opened, "words", honest.result.tokenizer)
    for target in honest.digest, None:
        refs.set_ref(opened, "gone", target)
    broken, tiny, words = json.loads(command("ls", "--json").out)
    assert "is missing" in broken["problem"]
    assert (tiny["digest"], tiny["tokens"], words["kind"]) == (honest.digest, honest.result.tokens, "tokenizer")
    assert [line.split()[0] for line in command("ls").out.splitlines()] == ["NAME", "broken", "tiny", "words"]


def test_an_empty_store_says_what_to_do(command, store):
    shutil.rmtree(store)
    assert "holds no refs" in command("ls").out
    assert command("show", "tiny").code == command("log", "tiny").code == 2


def test_show_gives_the_lineage_and_the_run(command, honest):
    text = command("show", "tiny").out
    for expected in honest.result.corpus, honest.result.tokenizer, *honest.result.roots.values(), "pyarrow", "Python":
        assert expected in text
    assert json.loads(command("show", "tiny", "--json").out)["roots"] == honest.result.roots
    assert command("show", honest.result.corpus).code == command("show", honest.result.tokenizer).code == 0


def test_the_shown_recipe_rebuilds_the_digest_from_the_store_alone(command, store, honest, tmp_path):
    shutil.rmtree(store / "cache")
    (tmp_path / "again.toml").write_text(command("show", "tiny", "--recipe").out)
    assert veritok.build(tmp_path / "again.toml", store, workers=1).dataset == honest.digest
    assert command("show", honest.result.tokenizer, "--recipe").code == 2


def test_a_strangers_text_in_a_recipe_reaches_the_terminal_escaped_and_reads_back(command, honest, store):
    title = 'a\x1b[2J\x9b"\\\n'
    veritok.build(honest.recipe, store, overrides={"corpus.exclude_titles": [title]}, name="odd", workers=1)
    text = command("show", "odd", "--recipe").out
    assert not {"\x1b", "\x9b"} & set(text)
    assert tomllib.loads(text)["corpus"]["exclude_titles"] == [title]


def test_log_shows_linked_entries_and_a_rollback_only_against_a_head_seen_before(command, store, honest):
    refs.set_ref(Store.open(store), "tiny", honest.result.corpus)
    first, second = catalog.log("tiny", store)
    assert (first.previous, second.previous, second.target) == (None, first.hash, honest.result.corpus)
    assert "rollback shows only against a head" in command("log", "tiny", "--seen", first.hash).out
    assert command("log", "tiny", "--seen", first.hash[:12]).code == 2
    (store / "refs/tiny/00000002.json").unlink()
    (store / "refs/tiny/head").unlink()
    assert command("log", "tiny").code == 0
    assert command("log", "tiny", "--seen", second.hash).code == 1
    kit.flip(store / "refs/tiny/00000001.json", 3)
    assert command("log", "tiny").code == 1


def test_a_server_that_answers_403_for_what_is_absent_can_be_shown_and_checked(honest, static_server):
    server = static_server(honest.store)
    server.list_folder = lambda _: (403, {}, b"")
    assert veritok.show("tiny", server.url).signatures == 0
    assert veritok.verify("tiny", server.url).history == 1
    assert veritok.audit("tiny", server.url, sample=1, workers=1).ok
