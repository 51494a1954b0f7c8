"""Running a stranger's chat template as `transformers` would, within limits that are the same on every machine.

Jinja's sandbox keeps a template from Python's internals. This adds what it lacks:

1. Work is counted in *steps*: one for each operation, each item of a list, and each `_STEP` characters that are read or
   made. Loops and macros pay at every pass, and what can outgrow its operands pays before it runs.
2. Only the listed filters and methods exist, so there is no clock, randomness or file.
3. Only plain data is printed, compared or filtered, so no object's address reaches the text.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from string import Formatter
from typing import Any, NamedTuple, cast

from jinja2 import Template, TemplateError, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from veritok._tokenizer.templates import MAX_TEMPLATE_CHARS
from veritok._util.text import printable
from veritok.errors import InputError

BASE_STEPS, STEPS_A_CHARACTER, MAX_STEPS = 100_000, 1_000, 100_000_000
"""What one conversation may take, over all the times that it is rendered."""
MAX_STEPS_AT_ONCE = 5_000_000
"""What one rendering may take. It bounds memory too."""
BASE_TEXT, TEXT_A_CHARACTER, MAX_VALUE = 2**18, 16, 2**24
MAX_NESTING = 64
"""Of the template's syntax, and of its macros' calls. Values may be nested twice as deep."""

_STEP = 16
_MAX_BITS = 1024

_FREE_FILTERS = {"count", "d", "default", "first", "last", "length"}
_TEXT_FILTERS = {"capitalize", "e", "escape", "float", "format", "int", "lower", "replace", "safe", "string", "tojson"}
_TEXT_FILTERS |= {"abs", "indent", "trim", "upper"}
_ITEM_FILTERS = {"dictsort", "items", "join", "list", "map", "max", "min", "reject", "rejectattr", "reverse", "select"}
_ITEM_FILTERS |= {"selectattr", "sort", "title", "unique"}
_FILTERS = _FREE_FILTERS | _TEXT_FILTERS | _ITEM_FILTERS
_FREE_TESTS = {"boolean", "callable", "defined", "false", "float", "integer", "iterable", "mapping", "none", "number"}
_FREE_TESTS |= {"sameas", "sequence", "string", "true", "undefined"}
_METHODS = re.compile(
    "capitalize|changed|count|cycle|endswith|r?find|format|get|index|is[a-z]+|items|join|keys|lower|r?partition"
    "|remove(pre|suf)fix|replace|r?split|splitlines|startswith|[lr]?strip|title|upper|values"
)
_NO_FILES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.Block, nodes.EvalContextModifier)
_CONTAINERS: Any = (dict, list, tuple, range, type({}.keys()), type({}.values()), type({}.items()))
_SHORT_FIELD = re.compile(r"%[0-9]{0,2}(?:\.[0-9]{1,2})?[a-z%]")

Span = tuple[int, int]


class Rendering(NamedTuple):
    """A template's text, and where its `{% generation %}` blocks are in it. None if that can't be told."""

    text: str
    blocks: list[Span] | None


class LimitError(InputError):
    """A template went past a limit. Unlike its other failures, this ends all work on a conversation."""


class Sandbox(ImmutableSandboxedEnvironment):
    """One template. It counts as it renders, so threads must take turns."""

    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def __init__(self, source: str) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, optimized=False, extensions=[_Generation, loopcontrols])
        filters = self.filters | {"tojson": self._to_json}
        self.filters = {name: filters[name] for name in _FREE_FILTERS}
        self.filters |= {name: self._metered(name, filters[name]) for name in _FILTERS - _FREE_FILTERS}
        # No template can spell these names.
        self.filters |= {"<pass>": self._pass, "<read>": self._read, "<copy>": self._copy, "<block>": self._block}
        tests: dict[str, Any] = self.tests
        self.tests = tests | {name: self._metered(name, tests[name]) for name in tests.keys() - _FREE_TESTS}
        self._functions = {"dict": dict, "namespace": Namespace, "range": safe_range, "raise_exception": _raise}
        clock = Undefined("it asks for today's date with strftime_now, and a build has no clock: write a date into it")
        self.globals = {**self._functions, "strftime_now": clock}
        self._steps = self._steps_in_all = self._max_text = self._calls = self._written = 0
        self._blocks: list[tuple[int, str]] = []
        self._template = self._compiled(source)

    def allow(self, characters: int) -> None:
        """Set the limits for a conversation of this size."""
        self._steps_in_all = min(BASE_STEPS + STEPS_A_CHARACTER * characters, MAX_STEPS)
        self._max_text = min(BASE_TEXT + TEXT_A_CHARACTER * characters, MAX_VALUE)

    def render(self, variables: Mapping[str, object]) -> Rendering:
        self._steps = allowed = min(self._steps_in_all, MAX_STEPS_AT_ONCE)
        self._calls, self._written, self._blocks, pieces = 0, 0, [], []
        try:
            with _failures():
                for piece in self._template.root_render_func(self._template.new_context(dict(variables))):
                    pieces.append(piece)
                    self._written += len(piece)
                    if self._written > self._max_text:
                        raise LimitError(
                            f"the chat template writes more than its limit of {self._max_text:,} characters"
                        )
        finally:
            self._steps_in_all -= allowed - self._steps
        text = "".join(pieces)
        is_placed = all(text.startswith(body, start) for start, body in self._blocks)  # not so inside a macro
        return Rendering(text, [(start, start + len(body)) for start, body in self._blocks] if is_placed else None)

    def _compiled(self, source: str) -> Template:
        if len(source) > MAX_TEMPLATE_CHARS:
            raise LimitError(f"the chat template is longer than the limit of {MAX_TEMPLATE_CHARS:,} characters")
        with _failures():
            try:
                tree = self.parse(source)
                _check_syntax(tree, 0)
                return self.from_string(_Metering().visit(tree).set_environment(self))
            except (RecursionError, SyntaxError):  # Python itself compiles no more than 20 loops in each other
                raise LimitError("the chat template is nested too deeply") from None

    # What Jinja calls.

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Two short cuts for what templates do most. They give what Jinja's own way does.
        if type(obj) is dict and attribute in obj and not hasattr(dict, attribute):
            return obj[attribute]
        if type(obj) is LoopContext and attribute in ("first", "last", "index0"):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        self._spend(0)  # a filter may come here for each part of a dotted name
        return super().getitem(obj, argument)

    def wrap_str_format(self, value: Any) -> None:
        """`_growth` lets no field of a format name an attribute."""

    def call_filter(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        if name not in _FILTERS:
            raise TemplateError(f"there is no filter {name!r}")
        return super().call_filter(name, *arguments, **keywords)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        is_text = isinstance(left, str) and isinstance(right, str)
        if operator == "+" and (is_text or type(left) is type(right) is list):
            self._spend((len(left) + len(right)) * (1 if is_text else 4), is_made=True)
            return left + right
        return self._run(operator, self.binop_table[operator], (left, right), {})

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, Macro | LoopContext | Undefined):
            self._calls += 1
            if self._calls > MAX_NESTING:
                raise LimitError(f"the chat template's macros call each other more than {MAX_NESTING} deep")
            self._spend(_STEP * _STEP)
            result = context.call(function, *arguments, **keywords)
            self._calls -= 1
            return result
        for jinja_own in "_loop_vars", "_block_vars":
            keywords.pop(jinja_own, None)
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if isinstance(owner, str | list | tuple | dict | LoopContext) and _METHODS.fullmatch(name):
            if isinstance(owner, dict | LoopContext):
                self._measure((arguments, keywords))
                return function(*arguments, **keywords)
            return self._run(f".{name}", getattr(type(owner), name), (owner, *arguments), keywords)
        if not any(function is each for each in self._functions.values()):
            raise TemplateError(f"it calls {name or type(function).__name__}, which a chat template can't")
        self._measure((arguments, keywords))
        self._spend(_pairs(*arguments[:1]))
        return function(*arguments, **keywords)

    @pass_context
    def _pass(self, context: Context, value: Any, size: int) -> Any:
        self._spend(size)
        return value

    @pass_context
    def _read(self, context: Context, value: Any) -> Any:
        self._measure(value)
        return value

    @pass_context
    def _copy(self, context: Context, value: Any) -> Any:
        """For work that doesn't look inside the items."""
        if isinstance(value, str) or (isinstance(value, _CONTAINERS) and not isinstance(value, dict)):
            self._spend(len(value) * (1 if isinstance(value, str) else 4))
        return value

    @pass_context
    def _block(self, context: Context, body: str) -> str:
        self._spend(len(body))
        self._blocks.append((self._written, body))
        return body

    # Counting.

    def _metered(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @pass_context
        def metered(context: Context, /, *arguments: Any, **keywords: Any) -> Any:
            return self._run(name, lambda *given, **named: context.call(function, *given, **named), arguments, keywords)

        return metered

    def _run(self, name: str, function: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        value, *others = (*arguments, *named.values())
        size, other_sizes = self._measure(value), sum(map(self._measure, others))
        self._spend(4 * _STEP + size * other_sizes // 1024)  # a search can take as long as their product
        self._spend(_growth(name, value, others, size, other_sizes), is_made=True)
        result = function(*arguments, **named)
        result = _Once(result) if isinstance(result, Iterator) else result
        self._measure(result)
        return result

    def _to_json(
        self,
        value: Any,
        ensure_ascii: bool = False,
        indent: Any = None,
        separators: Any = None,
        sort_keys: bool = False,
    ) -> str:
        """As in `transformers`: unlike Jinja's own, it keeps the order of keys and escapes no HTML."""
        if max(map(_width, [indent, *(separators or ())])) > _STEP:
            raise LimitError(f"the chat template gives tojson an indent or a separator of over {_STEP} characters")
        encoder = json.JSONEncoder(ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
        if indent is None:
            return encoder.encode(value)
        pieces = []
        for piece in encoder.iterencode(value):  # deep indents can make many times the value's size
            self._spend(len(piece))
            pieces.append(piece)
        return "".join(pieces)

    def _measure(self, value: Any) -> int:
        """Pay for reading all of a value. Parts may be shared, so this stops as soon as it has seen too much."""
        size = len(value) if isinstance(value, str) else _size(value)
        self._spend(size, is_made=True)
        return size

    def _spend(self, size: int, is_made: bool = False) -> None:
        """`is_made` says that the size is that of one value."""
        if is_made and size > MAX_VALUE:
            raise LimitError(f"the chat template makes a value larger than the limit of {MAX_VALUE:,} characters")
        self._steps -= 1 + size // _STEP
        if self._steps < 0:
            raise LimitError("the chat template takes more steps than the limit for a conversation of this size")


class _Once(list[Any]):
    """What a lazy filter gave. It can be measured, and like a generator it is always true and is read only once."""

    def __init__(self, items: Iterator[Any]) -> None:
        super().__init__(items)
        self._rest = super().__iter__()

    def __iter__(self) -> Iterator[Any]:
        return self._rest

    def __bool__(self) -> bool:
        return True


def _size(value: Any) -> int:
    size, level = 0, [value]
    for _ in range(2 * MAX_NESTING):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, _CONTAINERS):
                size += _STEP * len(item) * (1 + isinstance(item, dict))
                if size > MAX_VALUE:
                    return size
                below += [*item, *item.values()] if isinstance(item, dict) else item[:] if type(item) is _Once else item
            elif isinstance(item, int):
                if item.bit_length() > _MAX_BITS:
                    raise LimitError(f"the chat template has a number of more than {_MAX_BITS:,} bits")
                size += item.bit_length() // 3
            elif not (item is None or isinstance(item, float | Undefined)):
                raise TemplateError(f"it uses a {type(item).__name__} as if that were text or data")
        if not (level := below):
            return size
    raise LimitError(f"the chat template has a value that is nested more than {2 * MAX_NESTING} deep")


def _growth(name: str, value: Any, others: list[Any], size: int, other_sizes: int) -> int:
    """At most how much an operator, a filter or a `.method` makes, if that can be many times its operands."""
    is_text, first = isinstance(value, str), others[0] if others else None
    match name:
        case "*" if not (isinstance(value, int | float) and isinstance(first, int | float)):
            return size * _width(first) if isinstance(first, int) else other_sizes * _width(value)
        case "**" if isinstance(first, int):
            return max(first, 0) * (size + 1) * _STEP
        case "%" | "format" | "divisibleby" | "even" | "odd" if is_text or name == "format":
            if not is_text or "%" in _SHORT_FIELD.sub("", value):
                raise TemplateError("a field of a format may have a width of two digits, and no flags")
            return 512 * int(value.count("%"))
        case ".format":
            fields = [(field, spec) for _, field, spec, _ in Formatter().parse(value) if field is not None]
            if any(spec or not re.fullmatch(r"\w*", field) for field, spec in fields):
                raise TemplateError("a field of a format may have a name, and nothing else")
            return len(fields) * (other_sizes + _STEP)
        case "replace" | ".replace":
            texts = [each for each in others if isinstance(each, str)]
            return (max(map(value.count, texts)) if is_text and len(texts) > 1 else size + 1) * (other_sizes + 1)
        case "indent":
            lines = len(value.splitlines()) if is_text and size < BASE_TEXT else size
            return (lines + 1) * max([_STEP, *map(_width, others)])
        case "join" | ".join":
            items, between = (value, other_sizes) if name == "join" else (first, size)
            return _width(items) * (between + _STEP)
        case ".split" | ".rsplit" | ".splitlines":
            return _STEP * (value.count(first) if isinstance(first, str) and len(others) == 1 else size // 2)
        case "unique":
            return _pairs(value)
    return _STEP * size if is_text and name in _ITEM_FILTERS else 0


def _width(value: Any) -> int:
    return max(value, 0) if isinstance(value, int) else len(value) if hasattr(value, "__len__") else 0


def _pairs(keys: Any = ()) -> int:
    """Numbers can be chosen so that their hashes all collide."""
    return len(keys) * max(len(keys), _STEP) if hasattr(keys, "__len__") else 0


def _raise(message: object) -> None:
    raise TemplateError(str(message))


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # an operator or a filter raises whatever Python does
        where = f" in its line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
        reason = error.message if isinstance(error, TemplateError) else error
        raise InputError(f"the chat template fails{where}: {printable(str(reason)[:300])}") from None


class _Generation(Extension):
    """The block by which a template says what the assistant generates."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _hook("<block>", None), lineno=line)


def _check_syntax(node: nodes.Node, depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError("the chat template is nested too deeply")
    if isinstance(node, _NO_FILES):
        raise TemplateSyntaxError("a chat template can't include, import, extend or autoescape", node.lineno)
    for child in node.iter_child_nodes():
        _check_syntax(child, depth + 1)


class _Metering(NodeTransformer):
    """Makes a template pay for the work that Jinja does without asking its environment."""

    def visit(self, node: nodes.Node, *arguments: Any, **keywords: Any) -> Any:
        size = _weight(node) if isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Template) else 0
        match self.generic_visit(node):
            case nodes.For() | nodes.Macro() | nodes.CallBlock() | nodes.Template() as block:
                block.body.insert(0, nodes.ExprStmt(_hook("<pass>", nodes.Const(None), size), lineno=node.lineno or 1))
                if isinstance(block, nodes.For) and block.test:
                    block.test = _hook("<pass>", cast(nodes.Expr, block.test), _weight(block.test))
            case nodes.Output() | nodes.Concat() as joined:
                joined.nodes = list(map(_read, joined.nodes))
            case nodes.Compare(ops=[only]) as compared if _is_short(compared.expr) or _is_short(only.expr):
                if only.op in ("in", "notin"):
                    only.expr = _hook("<copy>", only.expr)
            case nodes.Compare() as compared:
                compared.expr = _read(compared.expr)
                for side in compared.ops:
                    side.expr = _read(side.expr)
            case nodes.Getitem(arg=nodes.Slice()) as sliced:
                return _hook("<copy>", sliced)
            case nodes.Getitem() as item:
                item.arg = _read(item.arg)
            case nodes.Call() | nodes.Filter() | nodes.Test() as call:
                call.dyn_args = call.dyn_args and _hook("list", call.dyn_args)
                call.dyn_kwargs = call.dyn_kwargs and _read(call.dyn_kwargs)
            case nodes.Pair() as pair:
                pair.key = _read(pair.key)
            case nodes.Neg() | nodes.Pos() as signed:
                signed.node = _read(signed.node)
        return node


def _weight(node: nodes.Node) -> int:
    """The size of one pass through a node. Most of its branches are not taken, so each counts for part of a step."""
    texts = (getattr(each, "data", getattr(each, "value", None)) for each in node.find_all(nodes.Node))
    return sum(_STEP // 4 + (len(text) if isinstance(text, str) else 0) for text in texts)


def _is_short(node: nodes.Expr) -> bool:
    return isinstance(node, nodes.Const) and (not isinstance(node.value, str) or len(node.value) <= 4 * _STEP)


def _read(node: nodes.Expr) -> nodes.Expr:
    return node if isinstance(node, nodes.Const | nodes.TemplateData) else _hook("<read>", node)


def _hook(name: str, node: nodes.Expr | None, *arguments: int) -> nodes.Filter:
    return nodes.Filter(
        node, name, list(map(nodes.Const, arguments)), [], None, None, lineno=node.lineno if node else 1
    )
