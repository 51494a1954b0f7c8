"""The pages of the docs, and the code blocks on them.

`test_examples.py` runs a page's `sh` and `python` blocks in order, in one folder. A block whose first line is a comment
with only a file's name, such as `# crawl.toml`, is saved under that name instead. A command that ends in `# exits 4`
must exit so. A comment on the line before a block takes it out of that run:

    <!-- needs: the internet -->                  it can't run offline; `NEEDS` has the reasons that are allowed
    <!-- run by: tests/flows/test_slurm.py -->    that test runs it, and gets it from `example`
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md", "client/README.md")]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
NEEDS = {"the internet", "a package index", "Kubernetes"}
BLOCK = re.compile(r"^(?:<!-- (needs|run by): (.*) -->\n)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    needs: str | None
    run_by: str | None

    @property
    def file_name(self):
        named = re.match(r"# ([\w./-]+\.\w+)\n", self.code)
        return named and named[1]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    """The page's blocks in these languages, or in all."""
    return [
        Block(language, code, *(note if mark == kind else None for kind in ("needs", "run by")))
        for mark, note, language, code in BLOCK.findall(read(page))
        if language in languages or not languages
    ]


def example(page, words):
    """The code of the one block on the page that has these words."""
    [code] = [block.code for block in blocks(page) if words in block.code]
    return code


def name_of(page):
    return str(page.relative_to(ROOT))
