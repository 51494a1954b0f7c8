"""The files that a working copy's `.gitignore` files keep out of its repository, as they often do its secrets.

Only those inside the folder that the recipe names count. So the result depends on nothing else on the machine.
"""

import re
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from veritok._util.files import read_file
from veritok.tasks.download.origins import Origin

_MAX_BYTES = 2**20


def without_ignored(origins: list[Origin]) -> list[Origin]:
    """Those of a folder's files that git would not ignore. A folder that isn't on this machine keeps all."""
    rules_in = cache(_read_rules)

    @cache
    def is_ignored(path: Path, depth: int, ending: str) -> bool:
        """As in git, nothing in an ignored folder comes back, and otherwise the nearest file with a verdict wins."""
        if depth > 1 and is_ignored(path.parent, depth - 1, "/"):
            return True
        verdicts = (
            rules.check_file(path.relative_to(folder).as_posix() + ending).include
            for folder in path.parents[:depth]
            if (rules := rules_in(folder))
        )
        return next((verdict for verdict in verdicts if verdict is not None), False)

    paths = ((origin, Path(origin.url)) for origin in origins)
    return [each for each, path in paths if not (path.is_absolute() and is_ignored(path, each.name.count("/") + 1, ""))]


def _read_rules(folder: Path) -> GitIgnoreSpec | None:
    if not (path := folder / ".gitignore").is_file():
        return None
    lines = read_file(path, _MAX_BYTES).decode("utf-8-sig", "surrogateescape").splitlines()
    return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))


def _is_pattern(line: str) -> bool:
    """To git, a malformed line matches nothing."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
