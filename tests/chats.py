"""Small conversations."""

import json


def chat(*contents, system=None, **fields):
    """A record in which the user and the assistant take turns."""
    turns = [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(contents)]
    return {"messages": [{"role": "system", "content": system}] * bool(system) + turns, **fields}


def call(name, arguments, **keys):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "content": None, "tool_calls": [{**keys, "type": "function", "function": function}]}


def stored(built):
    return [json.loads(value) for value in built.column("conversation")]
