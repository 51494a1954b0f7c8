"""A conversation as its chat template writes it: the text, the template's own markers, and the assistant's parts.

Few templates say what the assistant generates. A turn then starts where the prompt for it ends, and stops where the
conversation would if that turn were the last, less what follows the token that ends it.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from veritok._tokenizer.sandbox import LimitError, Rendering, Sandbox, Span
from veritok._tokenizer.templates import shared_start
from veritok.errors import InputError
from veritok.storage.conversations import Conversation, Message

OTHER_TEMPLATE = "set chat_template under [tokenizer] to a template"

_WINDOW = 12
"""A turn is rendered after the first turn and about this many messages, so that long conversations take linear time."""
_REASONING = ("reasoning_content", "thinking", "reasoning")
_SAID = "Qzx0said"
_WORD = re.compile(r"[^\s\x00-/:-@\[-`{-\x7f]+")


class Written(NamedTuple):
    """All places count characters."""

    text: str
    markers: list[Span]
    said: list[Span]


class ChatTemplate:
    """One template with one tokenizer's added tokens, each given with whether it is special."""

    def __init__(self, source: str, roles: Mapping[str, str], added: Mapping[str, bool]) -> None:
        self._sandbox = Sandbox(source)
        self._variables = {f"{role}_token": token for role, token in roles.items()} | {"documents": None}
        trial = self._trial()
        self.markers = sorted(_markers(source, trial, added), key=lambda marker: (-len(marker), marker))
        """The tokens that only the template may write."""
        self._marker = re.compile("|".join(map(re.escape, self.markers)) or "(?!)")
        self._marker_start = re.compile(f"(?={self._marker.pattern}).", re.DOTALL)
        self._initial = re.compile("|".join({re.escape(marker[0]) for marker in self.markers}) or "(?!)")
        self._in_order = sorted(self.markers)
        cores = {marker[start : len(marker) - end] for marker in self.markers for start in (1, 2) for end in (0, 1, 2)}
        self._cores = cores - {"", *re.findall(r"\w+", source)}
        """What a template would make a marker of by putting it in brackets, unless it knows the word."""
        self._has_prompt = trial.prompted != trial.asked and trial.answered.startswith(trial.prompted)
        self._ending, self._last_ending, self._after_turn = self._endings(trial)

    def write(self, conversation: Conversation, size: int, *, may_lose: bool = False) -> Written:
        """`size` is that of the stored conversation, and sets the template's limits."""
        self._sandbox.allow(size)
        messages, tools = list(map(_as_given, conversation.messages)), conversation.tools
        try:
            text, blocks = self._render(messages, tools)
        except LimitError:
            raise
        except InputError:
            if (plainer := list(map(_plainer, messages))) == messages:
                raise
            text, blocks = self._render(messages := plainer, tools)
        turns = [number for number, message in enumerate(messages) if message.get("role") == "assistant"]
        said = [self._with_ending(text, *block) for block in blocks or ()]
        if len(said) != len(turns) or _first_loss(messages, turns, said, text):
            said = list(self._find_turns(messages, tools, turns, text))
            if not may_lose and (lost := _first_loss(messages, turns, said, text)):
                raise InputError(
                    f"the chat template leaves out words of the assistant's, in {lost}: "
                    f"{OTHER_TEMPLATE} that writes them, or accept the loss with shards.lossy_template = true"
                )
        return Written(text, self._own_markers(messages, tools, text), said)

    def _with_ending(self, text: str, start: int, stop: int) -> Span:
        """Some templates close a generation block before the end of the turn, and a model would never learn to stop."""
        for ending in filter(None, (self._ending, self._last_ending)):
            found = text.find(ending, max(start, stop - len(ending) + 1), stop + len(ending))
            if found >= 0 and not text[start:stop].rstrip().endswith(ending):
                return start, found + len(ending)
        return start, stop

    def _render(self, messages: list[Message], tools: list[Any] | None = None, prompt: bool = False) -> Rendering:
        given = {"messages": messages, "tools": tools, "add_generation_prompt": prompt}
        return self._sandbox.render(self._variables | given)

    def _trial(self) -> "_Trial":
        """What the template makes of the simplest conversations. One that refuses them shows nothing."""
        user, reply = {"role": "user", "content": "Qzx0asked"}, {"role": "assistant", "content": _SAID}
        for asked in [user], [user | {"role": "system"}, user]:
            self._sandbox.allow(100)
            with _unless_it_fails():
                ways = (asked, False), (asked, True), ([*asked, reply], False), ([*asked, reply, user], False)
                return _Trial(*(self._render(messages, None, prompt).text for messages, prompt in ways))
        return _Trial()

    def _endings(self, trial: "_Trial") -> tuple[str, str, str]:
        """What ends a turn that is not the last, what ends the last, and what follows that: a newline, or an EOS."""
        last, earlier = (text.partition(_SAID)[2] for text in (trial.answered, trial.continued))
        opening = re.match(f"(?:{self._marker.pattern})*", trial.asked)
        openers = set(self._marker.findall(opening[0] if opening else ""))
        shared = list(self._marker.finditer(shared_start(last, earlier)))
        if ends := [*shared[:1], *takewhile(lambda found: found[0] not in openers, shared[1:])]:
            return last[: ends[-1].end()], last[: ends[-1].end()], last[ends[-1].end() :]
        own, other = self._marker.search(last), self._marker.match(earlier)
        ending = last[: own.end()] if own else last.rstrip()
        if own and not earlier.startswith(ending):
            return other[0] if other and other[0] not in openers else "", ending, last[len(ending) :]
        return ending, ending, last[len(ending) :]

    def _find_turns(self, messages: list[Message], tools: Any, turns: list[int], text: str) -> Iterator[Span]:
        """`done` is where the last turn ends in the text, and `seen` where it does in that of the shortened context."""
        head = resume = turns[0] + 1 if turns else 0
        done = seen = 0

        def through(number: int) -> tuple[list[Message], str]:
            context = messages[: min(head, number + 1)] + messages[resume : number + 1]
            written = text if len(context) == len(messages) else self._render(context, tools).text
            is_usual = self._after_turn and written.endswith(self._after_turn)
            written = written.removesuffix(self._after_turn) if is_usual else self._without_last_space(written)
            if number + 1 < len(messages) and written.endswith(self._last_ending):
                written = written.removesuffix(self._last_ending) + self._ending
            return context, written

        for count, number in enumerate(turns):
            context, written = None, ""
            with _unless_it_fails():
                if number - resume > _WINDOW and count > 2:
                    resume = turns[count - 2] + 1
                    seen = len(through(turns[count - 1])[1])
                context, written = through(number)
            if context is None or (resume > head and not (written[seen:] and text.startswith(written[seen:], done))):
                resume, seen = head, done  # the template remembers what was left out
                context, written = through(number)
            start = self._start(context, tools, written)
            if start < seen or (resume == head and not text.startswith(written)):
                raise InputError(
                    f"the chat template rewrites earlier turns, so no mask is right: it writes the text up to message "
                    f"{number + 1} differently once more follows. Make each answer the last of a conversation of its "
                    f"own, or {OTHER_TEMPLATE} that only adds to its text"
                )
            yield done + start - seen, done + len(written) - seen
            done, seen = done + len(written) - seen, len(written)

    def _without_last_space(self, written: str) -> str:
        """Space after a marker is the template's. Any other may be the assistant's."""
        bare = written.rstrip()
        return bare if bare != written and bare.endswith(tuple(self.markers)) else written

    def _start(self, context: list[Message], tools: Any, written: str) -> int:
        """Where the header of the last message ends."""
        *before, last = context
        if self._has_prompt and before:
            with _unless_it_fails():
                prompt = self._render(before, tools, prompt=True).text
                # After a tool's result, some templates add no prompt.
                is_added = before[-1].get("role") == "user" or prompt != self._render(before, tools).text
                if is_added and written.startswith(prompt):
                    return len(prompt)
        content = [{"type": "text", "text": _SAID}] if isinstance(last.get("content"), list) else _SAID
        other = {key: last[key] for key in ("role", "name") if key in last} | {"content": content}
        header, is_written, _ = self._render([*before, other], tools).text.rpartition(_SAID)
        start = len(header) if written.startswith(header) else len(shared_start(header, written))
        if not is_written:
            raise InputError(f"the chat template doesn't write what the assistant says: {OTHER_TEMPLATE} that does")
        # Two markers may begin alike.
        return next((found.start() for found in self._marker.finditer(written) if start in range(*found.span())), start)

    def _own_markers(self, messages: list[Message], tools: Any, text: str) -> list[Span]:
        """Those that remain when the conversation's own are spoilt, letter for letter, and it is written again."""
        roles = [message.get("role") for message in messages]  # a template may mean to make markers of these
        spoilt = _changed([messages, tools], partial(self._spoil, roles))
        if spoilt == [messages, tools]:
            return [found.span() for found in self._marker.finditer(text)]
        other = self._render(*spoilt).text
        markers = list(self._marker.finditer(other))
        if len(other) != len(text) or not all(text.startswith(found[0], found.start()) for found in markers):
            raise InputError(
                "a message spells a marker that the chat template acts on, so it can't stay text: take it out of the "
                f"message, or {OTHER_TEMPLATE} that leaves it alone"
            )
        return [found.span() for found in markers]

    def _spoil(self, roles: list[object], text: str) -> str:
        if text in self._cores and text not in roles:
            return f"?{text[1:]}"
        if not self._initial.search(text):
            return text
        if self._marker.search(text):
            text = self._marker_start.sub("?", text)
        stop = len(text.rstrip())  # a marker may go on in the next string
        for found in self._initial.finditer(text, max(stop - len(self.markers[0]), 0), stop):
            rest = text[found.start() : stop]
            if self._in_order[bisect_left(self._in_order, rest) % len(self.markers)].startswith(rest):
                text = f"{text[: found.start()]}?{text[found.end() :]}"
        return text


@dataclass(frozen=True)
class _Trial:
    asked: str = ""
    prompted: str = ""
    answered: str = ""
    continued: str = ""


@contextmanager
def _unless_it_fails() -> Iterator[None]:
    """For a rendering that a template may refuse, though it takes the whole conversation."""
    try:
        yield
    except LimitError:
        raise
    except InputError:
        pass


def _markers(source: str, trial: _Trial, added: Mapping[str, bool]) -> Iterator[str]:
    """The special tokens, and the other added ones that the template writes.

    A pair of tags such as `<think>` and `</think>` is markup that messages hold on purpose, unless it frames a user's.
    """
    for token, is_special in added.items():
        is_tag = {f"<{token.lstrip('</')}", f"</{token.lstrip('</')}"} <= added.keys()
        is_written = token in trial.asked or (not is_tag and (token in source or token in trial.continued))
        if is_special or (is_written and re.fullmatch(r"(?s)[^\w\s].*\w.*", token)):
            yield token


def _as_given(message: Message) -> Message:
    """As `transformers` hands a message to a template: without nulls, and with its reasoning under each usual name."""
    given = {key: value for key, value in message.items() if value is not None}
    for key in filter(given.__contains__, _REASONING):
        return {"thinking": given[key], **given, "reasoning_content": given[key]}
    return given


def _plainer(message: Message) -> Message:
    """For a template that takes only text, as DeepSeek's does: empty text for no content, and arguments as JSON."""

    def call(each: Any) -> Any:
        function = each.get("function") if isinstance(each, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("arguments"), dict)):
            return each
        return each | {"function": function | {"arguments": json.dumps(function["arguments"], ensure_ascii=False)}}

    calls = message.get("tool_calls")
    return {"content": ""} | message | ({"tool_calls": list(map(call, calls))} if isinstance(calls, list) else {})


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _changed(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _first_loss(messages: list[Message], turns: list[int], said: list[Span], text: str) -> str | None:
    for number, (start, stop) in zip(turns, said, strict=True):
        if key := _lost(messages[number], text[start:stop]):
            return f"the {key} of message {number + 1}"
    return None


def _lost(message: Message, text: str) -> str | None:
    """Which part of an assistant's message a text lacks. White space, quoting and punctuation may differ."""
    for key in "reasoning_content", "content", "refusal", "tool_calls", "function_calls":
        parts = [part.strip() for part in _strings(message[key])] if key in message else []
        if len(parts) == 1 and parts[0] in text:
            text = text.replace(parts[0], " ", 1)  # so that it doesn't stand in for what it announces
        elif not (_has_words(" ".join(parts), text) or all(_has_words(part, text) for part in parts)):
            return key
    return None


def _strings(value: Any, is_argument: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, is_argument)
    elif isinstance(value, dict):
        for key in value if is_argument else ("text", "thinking", "function", "name", "arguments"):
            yield from _strings(value.get(key), is_argument or key == "arguments")


def _has_words(said: str, text: str) -> bool:
    place = 0
    for word in _WORD.findall(said):
        if (found := text.find(word, place)) < 0 and (found := text.find(json.dumps(word)[1:-1], place)) < 0:
            return False
        place = found + len(word)
    return True
