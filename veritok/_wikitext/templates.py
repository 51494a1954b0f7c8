"""Replacing each template by what its rule shows: the rulebook finds the rule, and the expander runs it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Final, NamedTuple

from veritok._markup.characters import (
    BLANK,
    EQUALS,
    GAP,
    HOLE,
    LITERAL,
    MISSING,
    PIPE,
    SEAM,
    Literals,
    lower,
    lower_first,
)
from veritok._wikitext import infobox
from veritok._wikitext.calls import Call, Rule, Span, find_spans, split_arguments
from veritok._wikitext.editions import Correction, Language, NamePattern, by_pattern, load_language, tidy_name
from veritok._wikitext.holes import HOLE_WITH_TEXT
from veritok._wikitext.parser_functions import find_function
from veritok._wikitext.syntax import compile_rule
from veritok.errors import InputError

_TEMPLATE_NAMESPACE = 10
_MAX_TITLE_BYTES = 255
_COLON = ord(":")
_NOT_IN_A_TITLE = re.compile(rb"[\[\]{}<>\n%b]" % LITERAL)
_NUMERAL = re.compile(rb"[0-9]+|[IVXLC]+")

# Each level copies the text inside it, so this bounds the time as well as the stack.
_MAX_DEPTH = 40
# A rule may repeat an argument, and nesting it would then double the text at each level.
_MAX_GROWTH = 8
_GROWTH_ALLOWANCE = 1024

_FRACTION = re.compile(rb"[0-9]++/")
_UNNAMED_ARGUMENT = re.compile(rb"\|[^|={}]++(?!=)")
_PROTECT = bytes.maketrans(b"|=", PIPE + EQUALS)
_RELEASE = bytes.maketrans(PIPE + EQUALS, b"|=")


class NoRule(Enum):
    """Why a name has no rule to run."""

    SILENT = auto()
    UNKNOWN = auto()
    NOT_A_NAME = auto()


# Reading a member from its enum is slow, and would be done for every template.
_SILENT: Final = NoRule.SILENT
_UNKNOWN: Final = NoRule.UNKNOWN
_NOT_A_NAME: Final = NoRule.NOT_A_NAME


class Lookup(NamedTuple):
    """What a rulebook says about a name."""

    rule: Rule | NoRule
    name: str = ""
    wildcard: bytes = b""
    is_function: bool = False
    """Its first argument follows a colon, not a pipe."""
    is_module: bool = False
    """The name of a function comes before its arguments."""


def load_rulebook(code: str, edition: int, namespaces: Mapping[int, str], own_rules: Mapping[str, str]) -> "Rulebook":
    """The same rulebook for the same settings, so that a process looks each name up once, not once a unit."""
    return _cached_rulebook(code, edition, namespaces.get(_TEMPLATE_NAMESPACE, ""), tuple(own_rules.items()))


class Rulebook:
    """A recipe's rules over its language's, and those over the common ones."""

    def __init__(self, code: str, edition: int, template_namespace: str, own_rules: Sequence[tuple[str, str]]) -> None:
        self.language = load_language(code, edition)
        for name, rule in own_rules:
            _check(name, rule, self.language)
        self._prefixes = {b"template", b"subst", b"safesubst", b"msg", lower(template_namespace.encode())} - {b""}
        layers = by_pattern(dict(own_rules)), *self.language.templates
        self._indexes = [_Index(rules, self.language) for rules in layers]
        self._find_name = lru_cache(maxsize=1 << 16)(self._search)

    def find(self, head: bytes) -> Lookup:
        """The rule for a call that starts with `head`, the text up to its first pipe."""
        while _COLON in head:
            prefix, _, rest = head.partition(b":")
            prefix = lower(prefix.strip(BLANK))
            if function := find_function(self.language.function_aliases.get(prefix, prefix)):
                return Lookup(function, is_function=True)
            if prefix == b"#invoke" and Correction.MODULE_CALLS in self.language.corrections:
                module = self._find_name(rest.strip(BLANK)[: _MAX_TITLE_BYTES + 1])
                return module._replace(name=f"#invoke:{module.name}", is_module=True)
            if prefix.startswith(b"#"):
                return self._find_name(prefix[:_MAX_TITLE_BYTES])
            if prefix not in self._prefixes or len(head) > _MAX_TITLE_BYTES:
                break
            head = rest
        return self._find_name(head.strip(BLANK)[: _MAX_TITLE_BYTES + 1])

    def _search(self, written: bytes) -> Lookup:
        # A prefix such as DEFAULTSORT: is followed by free text, so it is looked up before the name is judged.
        prefix, colon, _ = written.partition(b":")
        if colon and (lookup := self._first_match(tidy_name(prefix) + colon)):
            return lookup
        name = tidy_name(written)
        if not name or len(written) > _MAX_TITLE_BYTES or _NOT_IN_A_TITLE.search(written):
            return Lookup(NoRule.NOT_A_NAME)
        return self._first_match(name) or Lookup(NoRule.UNKNOWN, lower(name).decode(errors="ignore"))

    def _first_match(self, name: bytes) -> Lookup | None:
        # A recipe's wildcard beats a shipped name, but a language's wildcard does not beat a common name.
        own, *shipped = self._indexes
        for search in (own.exact, own.wild, *(index.exact for index in shipped), *(index.wild for index in shipped)):
            if found := search(name):
                rule, wildcard = found
                return Lookup(compile_rule(rule, self.language.edition) if rule else NoRule.SILENT, wildcard=wildcard)
        return None


_cached_rulebook = lru_cache(maxsize=16)(Rulebook)


class _Index:
    """One table of rules. Its searches give a rule and the text that its wildcard stands for."""

    def __init__(self, rules: Mapping[NamePattern, str], language: Language) -> None:
        self._wildcards: dict[bytes, Callable[[bytes], object]] = {
            b"*": lambda _: True,
            b"<n>": _NUMERAL.fullmatch,
            b"<lang>": lambda code: lower_first(code) in language.tables["language"],
        }
        self._exact = {name.start: rule for name, rule in rules.items() if not name.wildcard}
        self._wild = {name: rule for name, rule in rules.items() if name.wildcard}
        # The more of a name that a pattern spells out, the earlier it is tried.
        self._patterns = sorted(self._wild, key=lambda name: (-len(name.start + name.end), name.wildcard == b"*", name))
        self._starts = tuple(start for start, _, _ in self._patterns if start)
        self._ends = tuple(end for start, _, end in self._patterns if not start)

    def exact(self, name: bytes) -> tuple[str, bytes] | None:
        rule = self._exact.get(lower_first(name), self._exact.get(lower(name)))
        return None if rule is None else (rule, b"")

    def wild(self, name: bytes) -> tuple[str, bytes] | None:
        folded = lower(name)
        if not (folded.startswith(self._starts) or folded.endswith(self._ends)):
            return None
        for start, wildcard, end in self._patterns:
            if folded.startswith(start) and folded.endswith(end, len(start)):
                middle = name[len(start) : len(name) - len(end)]
                if self._wildcards[wildcard](middle):
                    return self._wild[NamePattern(start, wildcard, end)], middle
        return None


def _check(name: str, rule: str, language: Language) -> None:
    try:
        compile_rule(rule, language.edition, known_tables=frozenset(language.tables))
    except ValueError as error:
        raise InputError(
            f"The rule for the template {name!r} is not valid: {error}. It reads {rule!r}; "
            'a rule looks like "{1}[ ({2})]", and docs/spec/wikitext.md gives the syntax.'
        ) from None


class Expander:
    """Expands the templates of one page. It never looks inside a template that is dropped.

    With `keeps_structure`, the page's tables and infoboxes will be read.
    """

    def __init__(
        self,
        text: bytes,
        title: bytes,
        rulebook: Rulebook,
        literals: Literals,
        unknown: Counter[str],
        keeps_structure: bool,
    ) -> None:
        self._text = text
        self._title = title
        self._rulebook = rulebook
        self._literals = literals
        self._unknown = unknown
        self._keeps_structure = keeps_structure
        self._skipped_rule = None if keeps_structure else infobox.fields
        self._marks_holes = Correction.COUNTED_HOLES in rulebook.language.corrections

    def expand(self) -> bytes:
        """The page with each template replaced."""
        if ord("{") not in self._text:
            return self._text
        return self._expand_range(0, len(self._text), find_spans(self._text), depth=0)

    def _expand_range(self, start: int, end: int, spans: list[Span], depth: int) -> bytes:
        pieces: list[bytes] = []
        shown = b""
        for span in spans:
            before = self._text[start : span[0]]
            previous = (before or shown)[-1:]
            shown = self._expand_span(span, depth) if depth < _MAX_DEPTH else GAP
            if shown is not GAP:
                shown = shown.translate(_PROTECT if depth else _RELEASE)
                if _FRACTION.match(shown) and previous.isdigit():
                    # Two and a half must not become 21/2.
                    shown = b" " + shown
                elif self._keeps_structure and not depth:
                    shown = _keep_in_its_line(shown, previous, self._text[span[1] : span[1] + 1])
            pieces += before, shown
            start = span[1]
        pieces.append(self._text[start:end])
        return b"".join(pieces)

    def _expand_span(self, span: Span, depth: int) -> bytes:
        start, end, width, inner = span
        start, end = start + width, end - width
        if width == 3:
            # A page has no arguments, so a parameter shows its default.
            parts = split_arguments(self._expand_range(start, end, inner, depth + 1))
            return parts[1] if len(parts) > 1 else GAP

        body = None
        pipe = self._text.find(b"|", start, inner[0][0] if inner else end)
        if pipe < 0 and inner:
            body = self._expand_range(start, end, inner, depth + 1)
            head = body.partition(b"|")[0]
        else:
            head = self._text[start : end if pipe < 0 else pipe]
        lookup = self._rulebook.find(head)
        if lookup.rule is _SILENT or lookup.rule is self._skipped_rule:
            return GAP
        if lookup.rule is _UNKNOWN:
            self._unknown[lookup.name] += 1
            if not self._marks_holes:
                return GAP
            return HOLE_WITH_TEXT if pipe >= 0 and _UNNAMED_ARGUMENT.match(self._text, pipe, end) else HOLE
        if body is None:
            body = self._expand_range(start, end, inner, depth + 1)
        if lookup.rule is _NOT_A_NAME:
            return b"{{%b}}" % body

        parts = split_arguments(body.partition(b":")[2]) if lookup.is_function else split_arguments(body)[1:]
        if lookup.is_module:
            del parts[:1]
        if parts and parts[0] == MISSING and not lookup.is_function:
            return MISSING
        shown = lookup.rule(Call(parts, lookup.wildcard, self._title, self._rulebook.language, self._literals))
        if not shown and ord(HOLE) in body:
            return HOLE_WITH_TEXT
        return _seal(shown) if 0 < len(shown) <= _MAX_GROWTH * (end - start) + _GROWTH_ALLOWANCE else GAP


def _keep_in_its_line(shown: bytes, previous: bytes, following: bytes) -> bytes:
    """A cell that holds -5 starts no row, and what follows a template's list is not at the start of a line."""
    if previous == b"|" and shown[:1] in b"-+":
        shown = SEAM + shown
    return shown + SEAM if shown[-1:] == b"\n" != following else shown


def _seal(shown: bytes) -> bytes:
    """Keep the ends of a template's text from joining the markup around it, as its HTML wrapper would."""
    if shown[0] in b"'*#:;=":
        shown = SEAM + shown
    return shown + SEAM if shown.endswith(b"'") else shown
