"""What each edition holds: its corrections to the passes, and its rule files in `rules/<edition>/`.

A released edition never changes. A later one lays its files over the earlier ones of the same name, and holds only
the differences: a rule, a table's entry or a single setting replaces the earlier one, and a list is added to it.
"""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from veritok._markup.characters import ALL_MARKERS, lower, lower_first
from veritok.configs import editions
from veritok.errors import UnsupportedError

_FOLDER = Path(__file__).parent / "rules"
_COMMON = "common"
# Wikis whose code does not start with the language that their templates are written in.
_WRITTEN_IN = {"simple": "en"}
_WILDCARDS = (b"*", b"<n>", b"<lang>")


class Correction(Enum):
    """The rows of `configs.editions` that mend a pass. A name is hashed with the rules, so it can never change."""

    TAG_FUNCTION = auto()
    MODULE_CALLS = auto()
    NESTED_SCRIPTS = auto()
    PARSED_ATTRIBUTES = auto()
    CONTROL_REFERENCES = auto()
    COUNTED_HOLES = auto()
    SPELLED_RANGES = auto()


class NamePattern(NamedTuple):
    """The name of a rule, in the form that a template's name is compared with."""

    start: bytes
    wildcard: bytes = b""
    end: bytes = b""


@dataclass(frozen=True)
class Language:
    """Everything that differs from one wiki or edition to another. Each `common.toml` describes its settings."""

    code: bytes
    edition: int
    corrections: frozenset[Correction]
    templates: tuple[Mapping[NamePattern, str], ...]
    """The language's own rules, if it has any, then the common ones."""
    tables: Mapping[str, Mapping[bytes, bytes]]
    group_separator: bytes
    decimal_separator: bytes
    grouped_digits: int
    date_format: bytes
    ordinal_suffixes: frozenset[bytes]
    variants: tuple[bytes, ...]
    function_aliases: Mapping[bytes, bytes]
    hidden_namespaces: frozenset[bytes]
    wiki_codes: frozenset[bytes]
    appendices: frozenset[bytes]
    abbreviations: frozenset[bytes]
    unseen_fields: frozenset[bytes]
    unseen_classes: frozenset[bytes]
    infobox_classes: frozenset[bytes]

    def look_up(self, table: str, key: bytes) -> bytes:
        """The entry for `key` as written, or else in lower case; empty if there is none."""
        entries = self.tables.get(table, {})
        return entries.get(key) or entries.get(lower(key), b"")


def has_rules(language: str, edition: int = 1) -> bool:
    """Whether a language has rules of its own in an edition."""
    return len(_paths(language, edition)) > 1


@cache
def rules_digest(language: str, edition: int = 1) -> str:
    """The hex SHA-256 of the shipped rules that a language uses in an edition.

    Edition 1 hashes its files, whatever their line endings. Later ones hash what the files say once they are merged,
    and the names of the corrections.

    Raises:
        UnsupportedError: This release has no such edition.
    """
    if edition != 1:
        return hashlib.sha256(json.dumps(_meaning(load_language(language, edition))).encode()).hexdigest()
    digest = hashlib.sha256()
    for name, (path,) in _paths(language, edition).items():
        content = path.read_bytes().replace(b"\r\n", b"\n")
        digest.update(b"%b %d\n%b" % (name.encode(), len(content), content))
    return digest.hexdigest()


@cache
def load_language(code: str, edition: int) -> Language:
    """The common files of every edition up to this one, and over them the language's own."""
    layers = [[_read(path) for path in paths] for paths in _paths(code, edition).values()]
    settings = {key: value for files in layers for key, value in _settings(files).items()}
    tables: dict[str, dict[bytes, bytes]] = {}
    for files in layers:
        for file in files:
            for name, entries in file.get("tables", {}).items():
                tables.setdefault(name, {}).update(_encode_table(entries))
    return Language(
        code=_normal_code(code).encode(),
        edition=edition,
        corrections=frozenset(each for each in Correction if edition >= getattr(editions, each.name)),
        templates=tuple(_rules(files, settings["country_rule"]) for files in reversed(layers)),
        tables=tables,
        group_separator=settings["group_separator"].encode(),
        decimal_separator=settings["decimal_separator"].encode(),
        grouped_digits=settings["grouped_digits"],
        date_format=settings["date_format"].encode(),
        ordinal_suffixes=_encode_set(settings["ordinal_suffixes"]),
        variants=tuple(name.encode() for name in settings["variants"].get(_primary(code), [])),
        function_aliases=_encode_table(settings["function_aliases"]),
        hidden_namespaces=_encode_set(settings["hidden_namespaces"]),
        wiki_codes=_encode_set(settings["wiki_codes"]),
        appendices=_gathered(layers, "appendices"),
        abbreviations=_gathered(layers, "abbreviations"),
        unseen_fields=_gathered(layers, "unseen_fields"),
        unseen_classes=_gathered(layers, "unseen_classes"),
        infobox_classes=_gathered(layers, "infobox_classes"),
    )


def by_pattern(rules: Mapping[str, str]) -> dict[NamePattern, str]:
    """The rules under each of their aliases. Of two for one name, the later wins."""
    return {
        _pattern(tidy_name(name)): rule
        for names, rule in rules.items()
        for name in names.encode(errors="ignore").split(b"|")
    }


def tidy_name(name: bytes) -> bytes:
    """A template's name without the differences of spacing that MediaWiki ignores."""
    return b" ".join(name.translate(None, ALL_MARKERS).replace(b"_", b" ").replace(b"\xe2\x80\x8e", b"").split())


def _pattern(name: bytes) -> NamePattern:
    for wildcard in _WILDCARDS:
        if wildcard in name:
            return NamePattern(*lower(name).partition(wildcard))
    return NamePattern(lower_first(name))


def _normal_code(code: str) -> str:
    return code.encode("ascii", errors="ignore").lower().decode().replace("_", "-")


def _primary(code: str) -> str:
    primary = _normal_code(code).partition("-")[0]
    return _WRITTEN_IN.get(primary, primary)


def _paths(code: str, edition: int) -> dict[str, list[Path]]:
    """The files that a language uses, by name: the common ones first, and of one name the oldest first."""
    if not 1 <= edition <= editions.NEWEST:
        raise UnsupportedError(f"this release has no edition {edition}: its editions are 1 to {editions.NEWEST}")
    paths: dict[str, list[Path]] = {_COMMON: []}
    for number in range(1, edition + 1):
        for path in (_FOLDER / str(number)).glob("*.toml"):
            if path.stem in (_COMMON, _primary(code)):
                paths.setdefault(path.stem, []).append(path)
    return paths


@cache
def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def _settings(files: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for file in files:
        for key, value in file.get("settings", {}).items():
            if isinstance(value, list):
                settings[key] = settings.get(key, []) + value
            elif isinstance(value, dict):
                settings[key] = settings.get(key, {}) | value
            else:
                settings[key] = value
    return settings


def _gathered(layers: Iterable[Iterable[Mapping[str, Any]]], key: str) -> frozenset[bytes]:
    """A list to which a language adds, where it would replace any other setting of the common files."""
    return _encode_set(word for files in layers for word in _settings(files).get(key, []))


def _rules(files: Iterable[Mapping[str, Any]], country_rule: str) -> dict[NamePattern, str]:
    rules: dict[NamePattern, str] = {}
    for file in files:
        countries = file.get("tables", {}).get("country", {})
        rules |= by_pattern(dict.fromkeys(file.get("silent", []), ""))
        rules |= by_pattern({codes: country_rule.replace("{*}", name) for codes, name in countries.items()})
        rules |= by_pattern(file.get("templates", {}))
    return rules


def _encode_table(entries: Mapping[str, str]) -> dict[bytes, bytes]:
    return {key.encode(): value.encode() for keys, value in entries.items() for key in keys.split("|")}


def _encode_set(words: Iterable[str]) -> frozenset[bytes]:
    return frozenset(word.encode() for word in words)


def _meaning(language: Language) -> list[Any]:
    """What a digest covers. An empty field is left out, so that a later edition can add one."""
    values = {field.name: getattr(language, field.name) for field in fields(language)}
    return [[name, _canonical(values[name])] for name in sorted(values.keys() - {"code", "edition"}) if values[name]]


def _canonical(value: Any) -> Any:
    """The value in JSON's types, and in order wherever its own order has no meaning."""
    match value:
        case bytes():
            return value.decode()
        case Correction():
            return value.name
        case tuple():
            return [_canonical(item) for item in value]
        case frozenset():
            return sorted(map(_canonical, value))
        case dict():
            return sorted(map(_canonical, value.items()))
    return value
