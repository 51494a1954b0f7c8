"""Conversations are told without a setting, and every way to save one gives the same."""

import json

import pyarrow as pa
import pytest

from tests.chats import call, chat, stored
from tests.support import jsonl, parquet
from tests.veritok.formats.samples import arrow, delimited, indented, zipped
from veritok._formats import conversations

PLAIN = [chat("Hi", "Hello", system="Be brief."), chat("Café?", "Oui.", "Merci", "De rien.")]
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"zone": {"type": "string"}}}}]
CLOCK = [{"type": "function", "function": {"name": "clock", "parameters": {"at": {"type": "integer"}}}}]
RICH = [
    {
        "messages": [
            {"role": "user", "content": "Rain?", "name": "ann"},
            call("weather", {"zone": "Köln", "days": 2}, id="c1"),
            {"role": "tool", "content": "yes", "tool_call_id": "c1"},
            {"role": "assistant", "content": "It rains.", "reasoning_content": "It said yes."},
        ],
        "tools": TOOLS,
    },
    {"messages": [{"role": "user", "content": "Time?"}, call("clock", {"at": 3})], "tools": CLOCK},
    PLAIN[0],
]
GOOD = PLAIN[0]["messages"]


def as_strings(records):
    return [
        {name: json.dumps(each[name]) if name in each else "" for name in ("messages", "tools")} for each in records
    ]


def respelt(field, role, content, **roles):
    return [
        {
            field: [
                {content: each["content"], role: roles.get(each["role"], each["role"])} for each in record["messages"]
            ]
        }
        for record in PLAIN
    ]


FILES = {
    "a.jsonl": jsonl(RICH),
    "a.json": indented(RICH),
    "a.parquet": parquet(RICH),
    "a.arrow": arrow(RICH),
    "a.zip": zipped({"a.parquet": parquet(RICH)}),
    "a.csv": delimited(as_strings(RICH)),
    "strings.parquet": parquet(as_strings(RICH)),
    "strings.arrow": arrow(as_strings(RICH)),
    "items.parquet": parquet([{name: list(map(json.dumps, own)) for name, own in each.items()} for each in RICH]),
    "whole.csv": delimited([{"conversation": json.dumps(each)} for each in RICH]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_keeps_what_a_template_needs(project, name):
    built = project.build({name: FILES[name]})
    assert built.column("conversation") == [
        json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in RICH
    ]
    assert built.manifest(built.corpus).sources[0].has_conversations


@pytest.mark.parametrize("pack", [jsonl, parquet])
def test_tools_are_found_beside_nested_or_kept_messages(project, pack):
    assert stored(project.build(pack([{"request": each} for each in RICH]), text_field="request.messages")) == RICH
    assert stored(project.build(pack(RICH), keep=["messages"])) == RICH


def test_maps_and_json_in_a_table_are_objects(project):
    pairs = pa.map_(pa.string(), pa.string())
    table = pa.table({"messages": pa.array([[list(each.items()) for each in GOOD]], pa.list_(pairs))})
    assert stored(project.build({"a.parquet": parquet(table)})) == PLAIN[:1]

    def kind(arguments):
        function = pa.struct({"name": pa.string(), "arguments": arguments})
        calls = pa.list_(pa.struct({"type": pa.string(), "function": function}))
        return pa.list_(pa.struct({"role": pa.string(), "content": pa.string(), "tool_calls": calls}))

    column = pa.array([[GOOD[1], call("f", '{"z": null, "a": 1}')]], kind(pa.string())).cast(kind(pa.json_()))
    built = project.build({"a.parquet": parquet(pa.table({"messages": column}))})
    assert stored(built) == [{"messages": [GOOD[1], call("f", {"z": None, "a": 1})]}]


@pytest.mark.parametrize("pack", [jsonl, parquet])
@pytest.mark.parametrize(
    ("records", "keys"),
    [
        (respelt("conversations", "from", "value", user="human", assistant="gpt"), {}),
        (respelt("messages", "from", "value", assistant="bard"), {}),
        (respelt("Conversations", "Role", "Content", user=" USER", assistant="Model"), {}),
        (respelt("chat", "role", "content"), {"text_field": "chat"}),
        (respelt("text", "role", "content"), {}),
        ([{"messages": GOOD[1:], "system": "Be brief."}, PLAIN[1] | {"system": ""}], {}),
        ([{"a": each["messages"][:-1], "b": each["messages"][-1:]} for each in PLAIN], {"text_field": ["a", "b"]}),
    ],
)
def test_every_spelling_gives_the_same(project, pack, records, keys):
    assert stored(project.build(pack(records), **keys)) == PLAIN


def test_what_changes_nothing_is_left_out(project):
    parts = [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    answer = {"role": "assistant", "content": parts, "tool_calls": [], "name": None, "weight": 1.0}
    record = {
        "messages": [GOOD[0], GOOD[1] | {"weight": 0}, answer],
        "system": "Be brief.",
        "images": [],
        "tools": "null",
    }
    assert stored(project.build(jsonl([record]))) == PLAIN[:1]


def test_sharegpts_function_calls_become_tool_calls(project):
    turns = [("human", "Time?"), ("function_call", '{"name": "clock", "arguments": {"at": 3}}'), ("observation", "3")]
    record = {"conversations": [{"from": who, "value": what} for who, what in turns], "tools": json.dumps(CLOCK)}
    expected = [*RICH[1]["messages"], {"role": "tool", "content": "3"}]
    assert stored(project.build(jsonl([record]))) == [{"messages": expected, "tools": CLOCK}]


def test_ids_and_kept_fields_are_as_for_any_record(project):
    built = project.build(parquet([PLAIN[0] | {"id": 7, "title": "T", "topic": "x"}]), keep=["topic"])
    assert [built.rows[0][name] for name in ("id", "title", "metadata")] == ["data:7", "T", '{"topic":"x"}']


def answering(**keys):
    return {"messages": [GOOD[1], GOOD[2] | keys]}


def nested(depth):
    return [nested(depth - 1)] if depth else 1


BROKEN = [
    (chat("Hi"), "no message of the assistant"),
    ({"messages": []}, "no message of the assistant"),
    ({"messages": GOOD[2:]}, "only messages of the assistant"),
    ({"messages": None}, "not a list of objects"),
    ({"messages": GOOD[1]}, "not a list of objects"),
    ({"messages": "Hi there"}, "not a list of messages"),
    ({"messages": str(GOOD)}, "a string that is not JSON"),
    ({"messages": "[" * 100_000}, "nested deeper"),
    ({"messages": GOOD, "conversations": GOOD}, "several fields hold messages"),
    (answering(role="narrator"), "message 2 has an unknown role"),
    (answering(role=None), "message 2 has no role"),
    (answering(value="Other"), "two roles or two contents"),
    (answering(content=None), "message 2 has no content"),
    (answering(content=4), "something other than text"),
    (answering(content=[{"type": "image_url", "image_url": "a.png"}]), "something other than text"),
    (answering(content="\ud83d"), "lone surrogate"),
    (answering(name=float("nan")), "NaN"),
    (answering(name=nested(conversations.MAX_DEPTH)), "nested deeper"),
    (answering(weight=0), 'flagged by "weight"'),
    (answering(loss=False), 'flagged by "loss"'),
    (answering(masked=True), 'flagged by "masked"'),
    (answering(images=["a.png"]), "only text can be read"),
    (answering(function_call={"name": "f"}), "templates ignore"),
    (answering(tool_calls="f()"), "not JSON"),
    (PLAIN[0] | {"image": "a.png"}, "only text can be read"),
    (PLAIN[0] | {"chosen": GOOD[2], "rejected": GOOD[2]}, "preference data"),
    (PLAIN[0] | {"label": False}, "preference data"),
    (PLAIN[0] | {"system": "Be long."}, "different system prompts"),
    (PLAIN[0] | {"tools": {"name": "f"}}, '"tools" is not a list'),
    ({"messages": GOOD * 4}, "over the limit of 10 messages"),
]


def test_a_broken_conversation_names_its_line_or_goes_into_the_ledger(project, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_MESSAGES", 10)
    lines = "\n".join(json.dumps(record) for record in [PLAIN[1], *(record for record, _ in BROKEN)])
    assert "a.jsonl, line 2: the conversation has no message of the assistant" in project.refusal({"a.jsonl": lines})
    built = project.build({"a.jsonl": lines}, on_error="drop")
    assert stored(built) == PLAIN[1:]
    for (_, reason, detail), (_, expected) in zip(built.drops, BROKEN, strict=True):
        assert reason == "malformed"
        assert expected in detail


@pytest.mark.parametrize("pack", [jsonl, parquet])
def test_preference_data_is_read_only_by_name(project, pack):
    data = pack([PLAIN[0] | {"chosen": GOOD, "rejected": chat("Hi", "Go away")["messages"]}])
    assert 'text_field = "chosen"' in project.refusal(data)
    assert stored(project.build(data, text_field="chosen")) == PLAIN[:1]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_text_beside_messages_needs_a_choice(project, name):
    records = [{"text": "Rendered.", "messages": json.dumps(GOOD) if name == "a.csv" else GOOD}]
    project.write(name, {"a.jsonl": jsonl, "a.parquet": parquet, "a.csv": delimited}[name](records))
    assert project.build(name, text_field="text").column("text") == ["Rendered."]
    assert project.passes_both_audits()
    message = project.refusal(name, on_error="drop")
    assert 'text_field = "messages"' in message
    assert 'text_field = "text"' in message
    assert stored(project.build(name, text_field="messages")) == PLAIN[:1]
    assert project.build(name, edition=2).column("text") == ["Rendered."]


def test_old_editions_have_no_conversations(project):
    assert 'no "text" field' in project.refusal(jsonl(PLAIN), edition=2)
    assert "has no column 'text'" in project.refusal(parquet(PLAIN), edition=2)


@pytest.mark.parametrize(("name", "pack"), [("a.arrow", arrow), ("a.csv", delimited)])
def test_plain_documents_are_cut_as_if_such_fields_were_not_there(project, name, pack):
    records = [{"text": json.dumps(GOOD), "messages": "3", "system": "Linux"}]
    built = [project.build({name: pack(own)}) for own in (records, [{"text": json.dumps(GOOD)}])]
    assert len({each.manifest(each.corpus).units for each in built}) == 1
    assert "conversation" not in built[0].rows[0]


def test_a_source_is_of_one_kind(project):
    message = project.refusal({"a.jsonl": jsonl(PLAIN), "b.jsonl": jsonl([PLAIN[0], {"text": "Plain."}])})
    assert "a.jsonl, line 1 is a conversation, but" in message
    assert "b.jsonl, line 2 is a plain document" in message
    assert "[[source]]" in message
