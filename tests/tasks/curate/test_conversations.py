"""Curation works on a conversation's messages, and never parts them from its text."""

import json

import pytest

import veritok
from tests import builds, support
from tests.chats import call, chat, stored
from tests.support import jsonl, prose
from tests.tokenizer_kit import CHAT_TOKENIZER
from veritok.storage.conversations import Conversation

SYSTEM = prose("system", 400)
TOOLS = [{"type": "function", "function": {"name": "look", "description": prose("tool", 200)}}]
SHORT = [chat(prose(n, 6), prose(-n, 4), system=SYSTEM, tools=TOOLS, id=n) for n in range(1, 21)]


@pytest.fixture
def project(tmp_path):
    return builds.Project(tmp_path, tokenizer=CHAT_TOKENIZER)


def reasons(built):
    return [(id_, reason) for id_, reason, _ in built.drops]


def test_a_messages_metadata_is_neither_published_nor_tells_copies_apart(project):
    def logged(number):
        extra = {"hashed_ip": f"ab{number}", "timestamp": number}
        return {"id": number, "messages": [each | extra for each in chat("Hi", "Hello")["messages"]]}

    built = project.build(jsonl([logged(1), logged(2)]))
    assert (stored(built), reasons(built)) == ([chat("Hi", "Hello")], [("data:2", "duplicate")])


def test_pii_loses_no_key_and_keeps_a_version(project):
    version = '{"name": "lib", "version": "1.2.3.4"}'
    messages = [*chat(version)["messages"], call("grant", {"a@mail.org": 1, "b@mail.org": 2, "email@example.com": 3})]
    asked, called = stored(project.build(jsonl([{"messages": messages}]), filters=["pii"]))[0]["messages"]
    arguments = called["tool_calls"][0]["function"]["arguments"]
    assert (asked["content"], list(arguments.values())) == (version, [1, 2, 3])
    assert "mail.org" not in str(arguments)


def test_a_system_prompt_and_a_functions_result_have_other_names(project):
    messages = [*chat("Hi")["messages"], call("look", "{}"), {"role": "function", "content": "1"}]
    built = project.build(jsonl([{"system_prompt": "Be brief.", "messages": messages}]))
    assert [each["role"] for each in stored(built)[0]["messages"]] == ["system", "user", "assistant", "tool"]


def test_pii_masks_every_string(project):
    arguments = json.dumps({"to": "Dear\njosé@mail.org", "bo@mail.org": "8.8.4.4"})
    messages = [
        {"role": "user", "content": "I am ann@mail.org.", "name": "ann@mail.org"},
        call("send", arguments),
        call("send", {"cc": ["cy@mail.org"]}),
        {"role": "tool", "content": r'{"sent": "di\u0040mail.org"}'},
        {"role": "assistant", "content": "Sent.", "reasoning_content": "From 8.8.4.4, then."},
    ]
    tools = [{"name": "send", "description": "As ed@mail.org"}]
    built = project.build(jsonl([{"messages": messages, "tools": tools}, chat("a", "b")]), filters=["pii"])
    row = built.rows[0]
    assert "mail.org" not in str(row)
    assert "8.8.4.4" not in str(row)
    assert row["text"] == Conversation.parse(row["conversation"]).text
    masked = json.loads(stored(built)[0]["messages"][1]["tool_calls"][0]["function"]["arguments"])
    assert masked == {"to": "Dear\nemail@example.com", "email@example.com": "192.0.2.1"}
    assert built.manifest(built.corpus).sources[0].edited == {"pii": 1}
    assert project.passes_both_audits()


def test_other_filters_may_drop_a_conversation_but_not_edit_it(project):
    data = jsonl([chat("a", "b", id=1), chat("a", "b", "c", "d", id=2)])
    code = "def short(d): return d.text if len(d.messages) < 3 else None\ndef clean(d): return d.text.upper()"
    own = {"use": "python", "file": str(project.write("own.py", code))}
    assert reasons(project.build(data, filters=[own | {"function": "short"}])) == [("data:2", "python")]
    assert "changed the text of the conversation data:1" in project.refusal(data, filters=[own])
    assert "would spoil a conversation" in project.refusal(data, filters=["c4"])


@pytest.mark.parametrize("id_", [None, 1])
def test_other_roles_or_bounds_make_another_conversation(project, id_):
    records = [chat("a", "b", "c", "d"), chat("a\n\nb\n\nc", "d"), chat("b\n\nc", "d", system="a")]
    built = project.build(jsonl(record | {"id": id_} for record in [*records, records[0]]))
    assert len(set(built.column("text"))) == 1
    assert stored(built) == records
    assert len(set(built.column("id"))) == 3
    assert [reason for _, reason in reasons(built)] == ["repeated_id" if id_ else "duplicate"]
    assert project.passes_both_audits()


def test_a_tagged_id_names_a_conversation_to_a_list_and_to_a_table_of_scores(project):
    project.write("data/a.jsonl", jsonl([chat("a", "b", id=1), chat("c", "d", id=1)]))
    first, second = project.build().column("id")
    assert project.build(corpus={"exclude": [str(project.write("gone.txt", first))]}).column("id") == [second]
    table = project.write("scores.jsonl", jsonl([{"id": first, "score": 1}, {"id": second, "score": 0}]))
    assert project.build(filters=[{"use": "scores", "files": [str(table)], "min": 1}]).column("text") == ["a\n\nb"]


def test_conversations_are_near_only_if_their_dialogues_are(project):
    long = prose("long", 400)
    by_prompt = [chat("Is it kind?", "Yes.", system=prose(n, 100), id=n) for n in (31, 32)]
    near = [chat("Go on", long, system=SYSTEM, id=41), chat("Go on", f"{long} Bye", system=SYSTEM, id=42)]
    near += [chat("Go", long[::-1], id=43), chat("Go", long[::-1], system="Be brief.", id=44)]
    project.write("data/a.jsonl", jsonl(SHORT + by_prompt + near))
    built = project.build(corpus={"dedup": "near"})
    assert reasons(built) == [("data:42", "near_duplicate"), ("data:44", "near_duplicate")]
    built = project.build(corpus={"dedup": "near", "exclude": [str(project.write("gone.txt", "3\n41\n43"))]})
    assert reasons(built) == [(f"data:{n}", "excluded") for n in (3, 41, 42, 43, 44)]
    assert project.passes_both_audits()


@pytest.mark.parametrize("keys", [{}, {"fields": ["messages"]}])
@pytest.mark.parametrize("pack", [jsonl, support.parquet])
def test_a_shared_system_prompt_neither_contaminates_nor_hides(project, pack, keys):
    question = prose("question", 20)
    items = [
        chat(*(each["content"] for each in SHORT[4]["messages"][1:]), system=SYSTEM),
        chat(question, system=SYSTEM),
    ]
    hidden = chat("Well?", "No.", system=f"{SYSTEM} {question}", id=30)
    entry = {"path": project.add(pack(items))[0], **keys}
    built = project.build(jsonl([*SHORT, hidden]), corpus={"decontaminate": [entry]})
    assert reasons(built) == [("data:5", "contaminated"), ("data:30", "contaminated")]


def test_a_mix_cuts_the_paragraphs_of_plain_text_alone(project):
    repeated = prose("again", 24)
    files = {"a.jsonl": jsonl(chat(prose(n, 24), repeated) for n in range(3))}
    files["b.jsonl"] = jsonl({"text": f"{prose(n, 24)}\n\n{repeated}"} for n in range(5, 8))
    recipe = project.recipe(corpus={"paragraph_copies": 1})
    recipe["source"] = [{"name": name, "files": [path]} for name, path in zip("ab", project.add(files), strict=True)]
    built = builds.build(recipe, project.store, name="test", until="corpus")
    assert [repeated in text for text in built.column("text")] == [True] * 4 + [False] * 2
    assert [value is None for value in built.column("conversation")] == [False] * 3 + [True] * 3
    assert project.passes_both_audits()


def test_a_derived_corpus_stays_conversations(project):
    parent = project.build(jsonl(SHORT))
    assert project.run("fetch", "test", project.folder / "fetched").code == 0
    for corpus in parent.corpus, str(project.folder / "fetched"):
        child = builds.build({"source": {"corpus": corpus}}, project.store, name="test", until="corpus")
        assert child.rows == parent.rows
        assert child.manifest(child.corpus).has_conversations
    assert project.passes_both_audits()
    assert 'text_field = "conversation"' in project.refusal("fetched/train/*.parquet")


def test_search_and_sample_show_the_messages(project):
    called = {"messages": [*chat("Where is the ferry")["messages"], call("look", json.dumps({"q": "Köln\nHafen"}))]}
    project.build(jsonl([*SHORT, called | {"id": "x"}, SHORT[0] | {"id": "y"}]), until=None)
    assert [match.id for match in veritok.search("test", "köln hafen", project.store).matches] == ["data:x"]
    assert project.run("fetch", "test", folder := project.folder / "tokens").code == 0
    assert [match.id for match in veritok.search(folder, "the ferry").matches] == ["data:x"]
    across = " ".join(message["content"] for message in SHORT[4]["messages"][1:])
    assert [match.id for match in veritok.search(folder, across).matches] == ["data:5"]
    assert "| user: Where is the ferry\n  | assistant: {" in project.run("sample", "test", "-n", 30).out
    (dropped,) = veritok.sample("test", project.store, dropped="duplicate").documents
    assert SHORT[0]["messages"][2]["content"] in dropped.text
