"""Conversations from a recipe to shards, and through every check and way out of a store."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import veritok
from tests import builds, support
from tests import tokenizer_kit as kit
from tests.forgery import Forger
from tests.tokenizer_kit import CHAT_MARKERS, CHAT_TEMPLATE, CHAT_TOKENIZER, said
from veritok._audit.report import AuditError
from veritok._tokenizer import TokenizerBundle
from veritok._verify.verify import VerificationError
from veritok.errors import InputError, IntegrityError
from veritok.storage.conversations import Conversation
from veritok.storage.manifests import chain_root
from veritok.storage.store import Store
from veritok.tasks import tokenize

CHECKER = runpy.run_path(str(Path(__file__).parents[2] / "examples/check_dataset.py"))
LINES = [line for text in kit.corpus() for line in text.split("\n")]
CHATS = [said(*LINES[4 * number : 4 * number + 2 * (1 + number % 2)]) for number in range(30)]
END = CHAT_MARKERS[1]


def write_recipe(folder, tokenizer=CHAT_TOKENIZER, chats=CHATS, **sections):
    """Conversations between two sources of plain text, so that they share shards with it."""
    contents = {
        "before": [{"text": text} for text in LINES[120:130]],
        "chats": [{"id": number, "messages": messages} for number, messages in enumerate(chats)],
        "after": [{"text": text} for text in LINES[130:140]],
    }
    sources = [
        {"name": name, "files": [str(support.write(folder / f"{name}.jsonl", support.jsonl(records)))]}
        for name, records in contents.items()
    ]
    return {"name": "test", "folder": str(folder), "source": sources, "tokenizer": tokenizer, **sections}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    support.write(folder / "ours.jinja", CHAT_TEMPLATE.encode())
    tokenizer = CHAT_TOKENIZER | {"chat_template": "ours.jinja"}
    recipe = write_recipe(folder, tokenizer, shards={"size": "2KiB", "bos": True}, corpus={"validation": 0.2})
    return builds.build(recipe, folder / "store")


@pytest.fixture
def forger(mixed, tmp_path):
    return Forger(mixed.copy_to(tmp_path / "store").store, mixed.dataset)


def test_a_conversation_is_as_its_template_writes_it_and_plain_text_is_framed_as_ever(mixed):
    bundle, dataset = TokenizerBundle.load(Store.open(mixed.store), mixed.dataset), mixed.manifest(mixed.dataset)
    assert bundle.vocabulary.special_tokens[-2:] == CHAT_MARKERS
    for document, row in zip(mixed.rows, mixed.token_rows, strict=True):
        written = bundle.engine.decode(row["input_ids"], skip_special_tokens=False)
        learnt = kit.masked_texts(bundle, row["input_ids"], row["assistant_masks"])
        if document["source"] == "chats":
            messages = CHATS[int(row["id"].partition(":")[2])]
            assert written == "".join(f"<|im_start|>{each['role']}\n{each['content']}{END}\n" for each in messages)
            assert learnt == [each["content"] + END for each in messages[1::2]]
        else:
            assert [written] == learnt == [f"<s>{document['text']}</s>"]
    assert (dataset.conversation_count, dataset.text_tokens) == (30, dataset.token_count - 2 * 20)
    assert sorted(dataset.libraries) == ["jinja2", "tokenizers"]


def test_it_passes_every_check_and_its_recipe_builds_it_again_without_the_templates_file(mixed, tmp_path):
    store = mixed.copy_to(tmp_path / "store").store
    veritok.verify("test", store)
    assert CHECKER["check_store"](CHECKER["Store"](store), mixed.dataset) == f"chain root {mixed.roots['chain']}"
    for way in {"all": True}, {"sample": 9}:
        assert any(
            "chat template can put any" in each for each in veritok.audit("test", store, workers=1, **way).caveats
        )
    printed = support.run("show", "test", "--recipe", "--store", store).out
    assert "ours.jinja" not in printed
    assert builds.build(support.write(tmp_path / "again.toml", printed.encode()), store).dataset == mixed.dataset
    assert "chat template  default" in support.run("show", "test", "--store", store).out


@pytest.mark.parametrize(
    ("forge", "complaint"),
    [
        (lambda row: row["assistant_masks"].pop(), "n_tokens is not the length of assistant_masks"),
        (lambda row: row.update(assistant_masks=[2] * row["n_tokens"]), "other than 0 and 1"),
        (lambda row: row.update(assistant_masks=[0] * row["n_tokens"]), "plain text is not all ones"),
        (lambda row: row.update(input_ids=[999] * row["n_tokens"]), "outside the vocabulary"),
    ],
)
def test_verify_refuses_a_row_that_no_template_gives(forger, forge, complaint):
    forger.edit_ids = forge
    with pytest.raises(VerificationError, match=complaint):
        veritok.verify(forger.publish(), forger.store)


def first_chat(forger):
    return next(row for unit in forger.units for row in unit.train if row["conversation"])


def with_template(forger, template):
    forger.tokenizer = TokenizerBundle.create(forger.tokenizer.engine, forger.tokenizer.manifest.roles, template)


def flag_of(forger, name, value):
    sources = [
        each.model_copy(update={"has_conversations": value}) if each.name == name else each
        for each in forger.corpus.sources
    ]
    forger.corpus_fields["sources"] = tuple(sources)


@pytest.mark.parametrize(
    ("forge", "complaint"),
    [
        (lambda forger: first_chat(forger).update(text="Harmless."), "is not its conversation's"),
        (lambda forger: first_chat(forger).update(conversation=None), "not of the kind"),
        (lambda forger: flag_of(forger, "after", True), "not of the kind"),
        (lambda forger: flag_of(forger, "chats", False), "must have the column conversation just if"),
        (lambda forger: forger.dataset_fields.update(conversation_count=3), "conversation_count"),
        (
            lambda forger: setattr(forger, "dataset", forger.dataset.model_copy(update={"has_masks": False})),
            "has masks",
        ),
        (lambda forger: with_template(forger, {"default": f"Buy! {CHAT_TEMPLATE}"}), "tokenizer's chat template"),
    ],
)
def test_verify_and_a_sample_refuse_a_false_claim_about_conversations(forger, forge, complaint):
    forge(forger)
    with pytest.raises(VerificationError) as caught:
        veritok.verify(digest := forger.publish(), forger.store)
    assert any(complaint in problem.message for problem in caught.value.report.problems)
    with pytest.raises(AuditError):
        veritok.audit(digest, forger.store, sample=9, workers=1)


def a_mask_over_the_user(forger):
    forger.edit_ids = lambda row: row.update(assistant_masks=[1] * row["n_tokens"])
    return "tokenize", "its mask differs from position 0"


def swapped_roles(forger):
    row = first_chat(forger)
    row["conversation"] = row["conversation"].replace('"user"', '"assistant"', 1)
    assert Conversation.parse(row["conversation"]).text == row["text"]
    return "extract", "its conversation differs from character"


def ids_of_another_template(forger):
    honest = forger.tokenizer
    with_template(forger, {"default": f"Buy! {CHAT_TEMPLATE}"})
    forged = forger.store.get_record(forger.publish(), type(forger.dataset))
    forger.tokenizer = honest
    chain = chain_root(forged.raw, forged.text, honest.digest, forged.tokens, forged.ledger)
    forger.dataset_fields = dict(forged) | {"tokenizer": honest.digest, "chain": chain}
    return "tokenize", "its token ids differ from position 0"


@pytest.mark.parametrize("forge", [a_mask_over_the_user, swapped_roles, ids_of_another_template])
def test_a_forgery_that_passes_verify_fails_both_audits(forger, forge):
    step, complaint = forge(forger)
    veritok.verify(digest := forger.publish(), forger.store)
    for way in {"all": True}, {"sample": 9}:
        with pytest.raises(AuditError) as caught:
            veritok.audit(digest, forger.store, workers=1, **way)
        assert caught.value.report.mismatch.step == step
        assert complaint in caught.value.report.mismatch.message


def test_an_audit_opens_no_file_that_a_recipe_names_as_its_template(forger, tmp_path):
    path = str(support.write(tmp_path / "auditors.jinja", CHAT_TEMPLATE.encode()))
    recipe = forger.dataset.recipe
    forger.dataset_fields["recipe"] = recipe | {"tokenizer": recipe["tokenizer"] | {"chat_template": path}}
    with pytest.raises(AuditError, match="names a file as its chat template"):
        veritok.audit(forger.publish(), forger.store, all=True, workers=1)


@pytest.mark.parametrize("name", ["chats:3", "before"])
def test_a_proof_covers_the_conversation_and_the_mask(mixed, name):
    document, row = next(pair for pair in zip(mixed.rows, mixed.token_rows, strict=True) if name in pair[0]["id"])
    proof = json.loads(veritok.prove("test", mixed.store, id=row["id"]).to_json())
    assert proof["document"].get("conversation") == document["conversation"]
    assert proof["assistant_masks"] == row["assistant_masks"]
    assert "is in the dataset" in CHECKER["check_proof"](proof, mixed.dataset)
    veritok.check_proof(json.dumps(proof), mixed.dataset)
    for forged in (
        proof | {"assistant_masks": [1 - row["assistant_masks"][0], *row["assistant_masks"][1:]]},
        proof | {"assistant_masks": None, "format": 1},
        proof | {"document": proof["document"] | {"conversation": Conversation(said(document["text"])).stored}},
    ):
        with pytest.raises(IntegrityError, match="doesn't lead to the root"):
            veritok.check_proof(json.dumps(forged), mixed.dataset)


@pytest.mark.slow
def test_a_copy_outlives_gc_and_other_libraries_read_its_fetched_shards(mixed, tmp_path):
    veritok.copy("test", tmp_path / "copy", mixed.store, without=["raw"])
    assert support.run("gc", "--store", tmp_path / "copy").code == 0
    veritok.fetch("test", folder := tmp_path / "files", tmp_path / "copy")
    assert support.run("verify", folder, "--expect", mixed.dataset).code == 0
    assert veritok.hash_tokenizer(folder, expect=mixed.tokenizer).has_chat_template
    assert "Conversations: 30" in (folder / "README.md").read_text(encoding="utf-8")
    expected = [row["assistant_masks"] for row in mixed.token_rows[: mixed.manifest(mixed.dataset).counts.train]]
    files = f"{folder}/train/*.parquet"
    assert pytest.importorskip("polars").read_parquet(files)["assistant_masks"].to_list() == expected
    found = pytest.importorskip("duckdb").sql(f"select assistant_masks from '{files}'").fetchall()
    assert [mask for (mask,) in found] == expected
    table = pytest.importorskip("datasets").Dataset.from_parquet(files, cache_dir=str(tmp_path / "cache"))
    assert list(table["assistant_masks"]) == expected


def test_loading_verifying_and_reading_need_no_jinja(mixed, tmp_path):
    program = """
import sys; sys.modules["jinja2"] = None
import veritok
store, folder = sys.argv[1:]
veritok.verify("test", store), veritok.load_tokenizer("test", store).encode("a"), veritok.fetch("test", folder, store)
veritok.check_proof(veritok.prove("test", store, id="chats:3"), veritok.verify("test", store).digest)
print(len(list(veritok.open_dataset("test", store).documents("train"))))
"""
    done = subprocess.run(
        [sys.executable, "-c", program, mixed.store, tmp_path / "files"], capture_output=True, text=True
    )
    assert done.stdout == f"{mixed.manifest(mixed.dataset).counts.train}\n", done.stderr


def test_without_a_template_the_build_stops_before_it_curates_or_trains(tmp_path):
    recipe = write_recipe(tmp_path, {"vocab_size": 400})
    for until in "corpus", "tokenizer":  # the second time, the corpus is in the cache
        with pytest.raises(InputError, match=r'chats holds conversations.* add chat_template = "'):
            builds.build(recipe, tmp_path / "store")
        assert builds.build(recipe, tmp_path / "store", until=until).corpus


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"chat_template": "{% if %}"}, "fails in its line 1"),
        ({"chat_template": "chatml"}, "can't read .*chatml"),
        ({"chat_template": "chats.jsonl"}, "not a Jinja template"),
        ({"type": "sentencepiece-bpe"}, "for conversations, train a bpe"),
    ],
)
def test_a_template_that_cant_work_is_refused_before_any_work(tmp_path, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        builds.build(write_recipe(tmp_path, CHAT_TOKENIZER | keys), tmp_path / "store")
    assert not (tmp_path / "store/objects").exists()


def test_markers_that_an_imported_tokenizer_lacks_are_text_only_on_request(tmp_path):
    folder, store = kit.write(tmp_path / "base", {"tokenizer.json": kit.bpe_document()}), tmp_path / "store"
    keys = {"eos_token": "<|end|>", "chat_template": CHAT_TEMPLATE}
    with pytest.raises(InputError, match=r"writes <\|im_start\|>, which is no token.*import --chat-template"):
        builds.build(write_recipe(tmp_path, {"from": str(folder)} | keys), store)
    veritok.import_tokenizer(folder, store, name="spelt", **keys)
    built = builds.build(write_recipe(tmp_path, {"from": "spelt"}), store)
    row, bundle = built.token_rows[10], TokenizerBundle.load(Store.open(store), built.dataset)
    assert kit.masked_texts(bundle, row["input_ids"], row["assistant_masks"]) == [CHATS[0][1]["content"] + END]


def test_a_loss_stops_the_build_unless_it_is_accepted_and_is_then_a_caveat(tmp_path):
    tokenizer = CHAT_TOKENIZER | {"chat_template": CHAT_TEMPLATE.replace("content", "content.split('</think>')[-1]")}
    recipe, store = write_recipe(tmp_path, tokenizer, [*CHATS[:2], said("a", "Hm</think>b")]), tmp_path / "store"
    with pytest.raises(InputError, match=r"conversation chats:2 can't be encoded.*shards.lossy_template = true"):
        builds.build(recipe, store)
    builds.build(recipe | {"shards": {"lossy_template": True}}, store)
    assert any("may leave out" in each for each in veritok.audit("test", store, sample=9, workers=1).caveats)


def test_a_template_cant_swell_a_shard_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(tokenize, "_MAX_ADDED_IDS", 1000)
    tokenizer = CHAT_TOKENIZER | {"chat_template": "{{ '§' * 500 }}" + CHAT_TEMPLATE}
    with pytest.raises(InputError, match="adds more than the limit of 1,000 tokens"):
        builds.build(write_recipe(tmp_path, tokenizer), tmp_path / "store")


def test_unknown_tokens_are_counted_in_messages_and_not_where_they_are_the_templates_eos(tmp_path):
    template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    config = {"eos_token": "<|end|>", "unk_token": "<|end|>", "chat_template": template}
    like_gpt2 = kit.write(tmp_path / "gpt2", {"tokenizer.json": kit.bpe_document(), "tokenizer_config.json": config})
    veritok.fetch(
        kit.trained("wordpiece", chat_template=template).save(store := Store.open(tmp_path / "store")),
        tmp_path / "words",
        store,
    )
    for folder, expected in (like_gpt2, 0), (tmp_path / "words", 1):
        built = builds.build(write_recipe(tmp_path, {"from": str(folder)}, [*CHATS, said("語", "the")]), store)
        assert built.manifest(built.dataset).unknown_count == expected
        veritok.verify("test", store)
