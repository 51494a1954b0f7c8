"""From a template's name to its rule."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from veritok.errors import InputError
from veritok.tasks.wikitext.calls import Rule
from veritok.tasks.wikitext.language import Language, load_language
from veritok.tasks.wikitext.letters import lower, lower_first
from veritok.tasks.wikitext.markers import ALL_MARKERS, BLANK, LITERAL
from veritok.tasks.wikitext.parser_functions import find_function
from veritok.tasks.wikitext.syntax import compile_rule

_TEMPLATE_NAMESPACE = 10
_MAX_TITLE_BYTES = 255
_COLON = ord(":")
_NOT_IN_A_TITLE = re.compile(rb"[\[\]{}<>\n%b]" % LITERAL)
_NUMERAL = re.compile(rb"[0-9]+|[IVXLC]+")


class Verdict(Enum):
    """Why a name has no rule to run."""

    SILENT = auto()
    UNKNOWN = auto()
    NOT_A_NAME = auto()


class Entry(NamedTuple):
    rule: Rule | Verdict
    name: str = ""
    wildcard: bytes = b""
    is_function: bool = False
    """Its first argument follows a colon, not a pipe."""


def load_rulebook(code: str, namespaces: Mapping[int, str], own_rules: Mapping[str, str]) -> "Rulebook":
    """The same rulebook for the same settings, so that a process looks each name up once, not once a unit."""
    return _cached_rulebook(code, namespaces.get(_TEMPLATE_NAMESPACE, ""), tuple(own_rules.items()))


class Rulebook:
    """A recipe's rules over its language's, and those over the common ones."""

    def __init__(self, code: str, template_namespace: str, own_rules: Sequence[tuple[str, str]]) -> None:
        self.language = load_language(code)
        for name, rule in own_rules:
            _check(name, rule, self.language)
        self._prefixes = {b"template", b"subst", b"safesubst", b"msg", lower(template_namespace.encode())} - {b""}
        self._indexes = [_Index(rules, self.language) for rules in (dict(own_rules), *self.language.templates)]
        self._find_name = lru_cache(maxsize=1 << 16)(self._search)

    def find(self, head: bytes) -> Entry:
        """The entry for a call that starts with `head`, the text up to its first pipe."""
        while _COLON in head:
            prefix, _, rest = head.partition(b":")
            prefix = lower(prefix.strip(BLANK))
            if function := find_function(self.language.function_aliases.get(prefix, prefix)):
                return Entry(function, is_function=True)
            if prefix.startswith(b"#"):
                return self._find_name(prefix[:_MAX_TITLE_BYTES])
            if prefix not in self._prefixes or len(head) > _MAX_TITLE_BYTES:
                break
            head = rest
        return self._find_name(head.strip(BLANK)[: _MAX_TITLE_BYTES + 1])

    def _search(self, written: bytes) -> Entry:
        # A prefix such as DEFAULTSORT: is followed by free text, so it is looked up before the name is judged.
        prefix, colon, _ = written.partition(b":")
        if colon and (entry := self._first_match(_tidy(prefix) + colon)):
            return entry
        name = _tidy(written)
        if not name or len(written) > _MAX_TITLE_BYTES or _NOT_IN_A_TITLE.search(written):
            return Entry(Verdict.NOT_A_NAME)
        return self._first_match(name) or Entry(Verdict.UNKNOWN, lower(name).decode(errors="ignore"))

    def _first_match(self, name: bytes) -> Entry | None:
        # A recipe's wildcard beats a shipped name, but a language's wildcard does not beat a common name.
        own, *shipped = self._indexes
        for search in (own.exact, own.wild, *(index.exact for index in shipped), *(index.wild for index in shipped)):
            if found := search(name):
                rule, wildcard = found
                return Entry(compile_rule(rule) if rule else Verdict.SILENT, wildcard=wildcard)
        return None


_cached_rulebook = lru_cache(maxsize=16)(Rulebook)


class _Index:
    """One table of rules. Its searches give a rule and the text that its wildcard stands for."""

    def __init__(self, rules: Mapping[str, str], language: Language) -> None:
        self._wildcards: dict[bytes, Callable[[bytes], object]] = {
            b"*": lambda _: True,
            b"<n>": _NUMERAL.fullmatch,
            b"<lang>": lambda code: lower_first(code) in language.tables["language"],
        }
        self._exact: dict[bytes, str] = {}
        self._wild: dict[tuple[bytes, bytes, bytes], str] = {}
        for names, rule in rules.items():
            for name in names.encode(errors="ignore").split(b"|"):
                self._add(_tidy(name), rule)
        # The more of a name that a pattern spells out, the earlier it is tried.
        self._patterns = sorted(self._wild, key=lambda parts: (-len(parts[0] + parts[2]), parts[1] == b"*", parts))
        self._starts = tuple(start for start, _, _ in self._patterns if start)
        self._ends = tuple(end for start, _, end in self._patterns if not start)

    def _add(self, name: bytes, rule: str) -> None:
        for wildcard in self._wildcards:
            if wildcard in name:
                self._wild[lower(name).partition(wildcard)] = rule
                return
        self._exact[lower_first(name)] = rule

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
                    return self._wild[start, wildcard, end], middle
        return None


def _tidy(name: bytes) -> bytes:
    return b" ".join(name.translate(None, ALL_MARKERS).replace(b"_", b" ").replace(b"\xe2\x80\x8e", b"").split())


def _check(name: str, rule: str, language: Language) -> None:
    try:
        compile_rule(rule, known_tables=frozenset(language.tables))
    except ValueError as error:
        raise InputError(
            f"The rule for the template {name!r} is not valid: {error}. It reads {rule!r}; "
            'a rule looks like "{1}[ ({2})]", and docs/text.md gives the syntax.'
        ) from None
