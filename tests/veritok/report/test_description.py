import json
import shutil
import tomllib

import veritok
from tests import builds


def test_show_gives_the_lineage_and_the_run(command, honest):
    text = command("show", "tiny").out
    for expected in honest.corpus, honest.tokenizer, *honest.roots.values(), "pyarrow", "Python":
        assert expected in text
    assert json.loads(command("show", "tiny", "--json").out)["roots"] == honest.roots
    assert command("show", honest.corpus).code == command("show", honest.tokenizer).code == 0


def test_the_shown_recipe_rebuilds_the_digest_from_the_store_alone(command, store, honest, tmp_path):
    shutil.rmtree(store / "cache")
    (tmp_path / "again.toml").write_text(command("show", "tiny", "--recipe").out)
    assert builds.build(tmp_path / "again.toml", store).dataset == honest.dataset
    assert command("show", honest.tokenizer, "--recipe").code == 2


def test_a_strangers_text_in_a_recipe_reaches_the_terminal_escaped_and_reads_back(command, honest, store):
    title = 'a\x1b[2J\x9b"\\\n'
    builds.build(honest.recipe, store, overrides={"corpus.exclude_titles": [title]}, name="odd")
    text = command("show", "odd", "--recipe").out
    assert not {"\x1b", "\x9b"} & set(text)
    assert tomllib.loads(text)["corpus"]["exclude_titles"] == [title]


def test_a_server_that_answers_403_for_what_is_absent_can_be_shown_and_checked(honest, static_server):
    server = static_server(honest.store)
    server.list_folder = lambda _: (403, {}, b"")
    assert veritok.show("tiny", server.url).signatures == 0
    assert veritok.verify("tiny", server.url).history == 1
    assert veritok.audit("tiny", server.url, sample=1, workers=1).ok
