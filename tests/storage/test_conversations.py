"""The text of a conversation, and editing its strings."""

import json

from hypothesis import given
from hypothesis import strategies as st

from tests.chats import call, chat
from veritok.storage.conversations import Conversation

STRINGS = st.lists(st.sampled_from(["secret", "é", '"', "\\", "\n", " ", "{", "😀"]), max_size=5).map("".join)
VALUES = st.recursive(
    STRINGS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=6,
)


def test_the_text_has_the_contents_first_and_no_labels():
    tool = {"type": "function", "function": {"name": "find", "description": "Finds a town"}}
    result = {"role": "tool", "content": json.dumps({"is": "Köln"}), "tool_call_id": "c1"}
    calls = call("find", json.dumps({"near": "a\nb"})), call("find", {"code": 50667})
    text = Conversation([*chat("Where?", system="Be brief.")["messages"], *calls, result], [tool]).text
    assert text.split("\n\n") == [
        *("Be brief.", "Where?", '{"is": "Köln"}'),
        *('find {"near": "a\nb"}', "find code 50667", "c1", "find Finds a town"),
    ]


def test_half_a_pair_in_an_escape_stays_an_escape():
    conversation = Conversation([call("f", r'{"a": "secret \ud83d"}')]).edited(lambda text: text.replace("secret", "é"))
    assert conversation.text == r'f {"a": "é \ud83d"}'


@given(st.dictionaries(STRINGS, VALUES), st.booleans())
def test_an_edit_reaches_every_string_and_json_stays_json(arguments, is_ascii):
    conversation = Conversation([call("f", json.dumps(arguments, ensure_ascii=is_ascii)), call("f", arguments)])
    assert conversation.edited(str) == conversation
    edited = conversation.edited(lambda text: text.replace("secret", "[x]"))
    assert "secret" not in edited.stored + edited.text
    spelt, plain = (message["tool_calls"][0]["function"]["arguments"] for message in edited.messages)
    assert json.loads(spelt).keys() == plain.keys()
