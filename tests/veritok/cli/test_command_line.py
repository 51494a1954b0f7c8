"""The slips that people make at the command line, and what they are told."""

import io

import pytest

from tests import builds, support
from tests.support import run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("prove stories Great --title Orrow", "unexpected argument 'Great'"),
        ("export stories out", "--format is missing (see veritok export --help)"),
        ("export stories out --format", "--format requires an argument"),
        ("--json ls", "--json goes after the command"),
        ("verify storeis", "did you mean stories?"),
        ("verify exported", "the folder exported is not one that `veritok fetch` wrote"),
        ("build notes", "did you mean notes.toml?"),
        ("build notes.yaml", "a recipe is TOML"),
        ("build demo --set text_field=body", "as source.text_field"),
        ("build demo --set tokenizer.from=gpt2", "hf:org/name"),
        ("build null.jsonl", "its value is null"),
    ],
)
def test_a_slip_is_named(stories, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VERITOK_STORE", str(tmp_path / "store" if command.startswith("build") else stories.store))
    for name in "exported/train.bin", "notes.toml", "notes.yaml":
        support.write(tmp_path / name, "id,text\n1,Fog\n")
    support.write(tmp_path / "null.jsonl", '{"id": 1, "text": null}\n')
    outcome = run(*command.split())
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize("ref", ["stories", "0" * 64])
def test_a_store_that_is_not_there_fails_no_check(tmp_path, ref):
    outcome = run("verify", ref, "--store", tmp_path / "nowhere")
    assert (outcome.code, "there is no store at" in outcome.err) == (2, True)


def test_debug_adds_a_traceback_and_keeps_the_exit_code(stories):
    outcome = run("verify", "nothing", "--debug", "--store", stories.store)
    assert (outcome.code, "Traceback" in outcome.err) == (2, True)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_decode_reads_what_encode_prints(stories, monkeypatch, options):
    text = """It's 7  "o'clock" [1, 2]."""
    encoded = run("tokenizer", "encode", "stories", text, *options, "--store", stories.store)
    monkeypatch.setattr("sys.stdin", io.StringIO(encoded.out))
    assert run("tokenizer", "decode", "stories", "--store", stories.store).out == text + "\n"


@pytest.mark.parametrize(("language", "is_warned"), [("eng", True), ("en-US", False)])
def test_a_language_without_rules_gets_a_warning(tmp_path, caplog, language, is_warned):
    builds.build("demo", tmp_path, until="corpus", overrides={"source.language": language})
    assert ("no template rules" in caplog.text) == is_warned


def test_an_audit_does_not_warn_of_a_language_that_the_builder_chose(tmp_path, caplog):
    result = builds.build("demo", tmp_path, until="corpus", overrides={"source.language": "ltg"})
    caplog.clear()
    assert run("audit", result.corpus, "--all", "--workers", 1, "--store", tmp_path).code == 0
    assert "no template rules" not in caplog.text
