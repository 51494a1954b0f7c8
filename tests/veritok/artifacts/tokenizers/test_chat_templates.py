"""A chat template is part of a tokenizer: it is imported, hashed, fetched and compared with it."""

import pytest

import veritok
from tests import builds, support
from tests import tokenizer_kit as kit
from tests.tokenizer_kit import CHAT_MARKERS, CHAT_TEMPLATE
from veritok._artifacts.tokenizers import diff_tokenizers
from veritok.errors import InputError, IntegrityError

OTHER = "{{ messages }}"


def folder_with(folder, files=(), **config):
    own = {"tokenizer.json": kit.bpe_document(), "tokenizer_config.json": {"eos_token": "<|end|>"} | config}
    return kit.write(folder, own | dict(files))


@pytest.mark.parametrize(
    ("files", "in_config"),
    [
        ({"chat_template.jinja": CHAT_TEMPLATE.encode()}, OTHER),
        ({"chat_template.jinja": f"{CHAT_TEMPLATE}\n".replace("\n", "\r\n").encode("utf-8-sig")}, None),
        ({"chat_template.jinja": CHAT_TEMPLATE.encode("utf-16")}, None),
        ({"chat_template.json": {"chat_template": CHAT_TEMPLATE}}, None),
        ({"chat_template.json": {"chat_template": OTHER}}, CHAT_TEMPLATE),
        ({}, [{"name": "rag", "template": OTHER}, {"name": "default", "template": CHAT_TEMPLATE}]),
    ],
)
def test_a_template_has_one_digest_wherever_it_is_kept(tmp_path, files, in_config):
    expected = veritok.hash_tokenizer(folder_with(tmp_path / "a", chat_template=CHAT_TEMPLATE)).digest
    folder = folder_with(tmp_path / "b", files, chat_template=in_config)
    assert veritok.hash_tokenizer(folder).digest == veritok.hash_tokenizer(folder / "tokenizer.json").digest == expected
    bare = veritok.hash_tokenizer(folder_with(tmp_path / "c")).digest
    assert veritok.hash_tokenizer(folder, chat_template="").digest == bare != expected


@pytest.mark.parametrize(
    "given", [CHAT_TEMPLATE, [{"name": "default", "template": CHAT_TEMPLATE}, {"name": "tool_use", "template": OTHER}]]
)
def test_it_keeps_its_digest_through_fetch_and_transformers(tmp_path, given):
    digest = veritok.import_tokenizer(folder_with(tmp_path / "a", chat_template=given), tmp_path / "store").digest
    veritok.fetch(digest, tmp_path / "fetched", tmp_path / "store")
    veritok.hash_tokenizer(tmp_path / "fetched", expect=digest)
    theirs = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(tmp_path / "fetched")
    assert theirs.get_chat_template() == CHAT_TEMPLATE
    theirs.save_pretrained(tmp_path / "saved")
    veritok.hash_tokenizer(tmp_path / "saved", expect=digest)
    support.write(tmp_path / "saved/chat_template.jinja", OTHER.encode())
    with pytest.raises(IntegrityError, match="holds the tokenizer"):
        veritok.hash_tokenizer(tmp_path / "saved", expect=digest)


def test_the_key_replaces_the_template_of_files_and_of_a_ref_and_diff_shows_that(tmp_path):
    folder, store = folder_with(tmp_path / "a", chat_template=CHAT_TEMPLATE), tmp_path / "store"
    path = support.write(tmp_path / "other.jinja", OTHER.encode())
    veritok.import_tokenizer(folder, store, name="own")
    printed = support.run("tokenizer", "import", "own", "--name", "other", "--chat-template", path, "--store", store)
    assert veritok.hash_tokenizer(folder, chat_template=OTHER).digest in printed.out
    assert veritok.import_tokenizer("own", store, name="padded", pad_token="<|end|>").has_chat_template
    [difference] = diff_tokenizers("own", "other", store).differences
    assert difference.part == "chat_templates"
    assert difference.examples[0].startswith('"default", from character 1: "% if tools')


def test_an_old_edition_imports_no_template_and_takes_none(tmp_path):
    folder = folder_with(tmp_path / "a", chat_template=CHAT_TEMPLATE)
    file = support.write(tmp_path / "a.jsonl", support.jsonl([{"text": "Hello"}]))
    for edition, options in (2, {"chat_template": ""}), (3, {}):
        built = builds.build(builds.recipe(file, edition=edition, tokenizer={"from": str(folder)}), tmp_path / "store")
        assert built.tokenizer == veritok.hash_tokenizer(folder, **options).digest
        assert "assistant_masks" not in built.token_rows[0]
        assert veritok.audit(built.dataset, built.store, all=True, workers=1).ok
    with pytest.raises(InputError, match="chat_template needs edition 3"):
        builds.build(builds.recipe(file, edition=2, tokenizer=kit.CHAT_TOKENIZER), tmp_path / "store")


def test_training_makes_special_tokens_of_the_markers_that_are_not_listed():
    trained = kit.trained(chat_template=CHAT_TEMPLATE, special_tokens=("</s>",), added_tokens=CHAT_MARKERS[:1])
    assert trained.vocabulary.special_tokens == ("</s>", CHAT_MARKERS[1])
    assert trained.vocabulary.size == 500


@pytest.mark.parametrize("given", [7, "\ud800{{ 1 }}", "{{ 1 }}" * 20_000], ids=["number", "surrogate", "long"])
def test_a_template_that_cant_be_kept_is_refused_with_the_way_out(tmp_path, given):
    with pytest.raises(InputError, match='chat_template = "" leaves it out'):
        veritok.hash_tokenizer(folder_with(tmp_path, chat_template=given))
