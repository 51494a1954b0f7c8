"""The files that a working copy's `.gitignore` files keep out of its repository, as they often do its secrets.

Only those inside the folder that the recipe names count, so the result depends on nothing else on the machine. The
matching is done here, because `pathspec` differs from git on rules with `!`, and from one of its releases to the next.
"""

import codecs
import os
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from veritok._util.files import read_file
from veritok.tasks.download.origins import Origin

_MAX_BYTES = 2**20
_LINE = re.compile(rb"(?!#)(!?+)((?: *+(?:\\.|[^\\ ]))++) *+")
_CLASSES = {b"alnum": b"0-9A-Za-z", b"alpha": b"A-Za-z", b"digit": b"0-9", b"lower": b"a-z", b"upper": b"A-Z"}
_NOT_FNMATCH = re.compile(rb"\\(.)|\[\^|\[:(%s):\]" % b"|".join(_CLASSES))


class _Rule(NamedTuple):
    ignores: bool
    needs_folder: bool
    globs: list[bytes]
    """One for each part of a path. `**` is any number of parts."""

    def matches(self, parts: list[bytes], is_folder: bool) -> bool:
        if (self.needs_folder and not is_folder) or not fnmatchcase(parts[-1], self.globs[-1]):
            return False
        reached = {0}
        for glob in self.globs:
            if glob == b"**":
                reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], glob)}
        return len(parts) in reached


def without_ignored(origins: list[Origin]) -> list[Origin]:
    """Those of a folder's files that git would not ignore. A folder that isn't on this machine keeps all."""
    rules_in = cache(_read_rules)

    @cache
    def is_ignored(path: Path, depth: int, is_folder: bool = False) -> bool:
        """Nothing in an ignored folder comes back. Otherwise the last rule that matches, in the nearest file, wins."""
        if depth > 1 and is_ignored(path.parent, depth - 1, True):
            return True
        parts = [os.fsencode(part) for part in path.parts]
        rules = ((rule, up) for up, folder in enumerate(path.parents[:depth], 1) for rule in rules_in(folder))
        return next((rule.ignores for rule, up in rules if rule.matches(parts[-up:], is_folder)), False)

    paths = ((origin, Path(origin.url)) for origin in origins)
    return [each for each, path in paths if not (path.is_absolute() and is_ignored(path, each.name.count("/") + 1))]


def _read_rules(folder: Path) -> list[_Rule]:
    """The last one first."""
    if not (path := folder / ".gitignore").is_file():
        return []
    lines = read_file(path, _MAX_BYTES).removeprefix(codecs.BOM_UTF8).splitlines()
    return [_rule(*found.groups()) for found in map(_LINE.fullmatch, reversed(lines)) if found]


def _rule(negation: bytes, pattern: bytes) -> _Rule:
    path = _NOT_FNMATCH.sub(_as_fnmatch, pattern.removesuffix(b"/"))
    globs = path.removeprefix(b"/").split(b"/") if b"/" in path else [b"**", path]
    if globs[-1] == b"**":  # what is inside a folder, and not the folder
        globs.append(b"*")
    return _Rule(not negation, pattern.endswith(b"/"), globs)


def _as_fnmatch(found: re.Match[bytes]) -> bytes:
    escaped, kind = found.groups()
    if escaped:
        return b"[%s]" % escaped if escaped in b"*?[" else escaped
    return _CLASSES[kind] if kind else b"[!"
