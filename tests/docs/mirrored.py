"""`python mirrored.py MIRROR WORDS…` runs `veritok WORDS…` with a local mirror named for every wiki and crawl."""

import os
import re
import sys
from pathlib import Path

SHIPPED = Path(__file__).parents[2] / "configs"


def with_mirror(recipe, mirror):
    if re.search(r"^mirror =", recipe, re.MULTILINE):
        return recipe
    return re.sub(r"^(?:wiki|crawl) = .*", rf'\g<0>\nmirror = "{mirror}"', recipe, flags=re.MULTILINE)


def main(mirror, *words):
    words = list(words)
    if words[0] in ("build", "plan", "refresh", "serve") and words[1] in ("simplewiki", "enwiki"):
        words[1] += ".toml"
        if not os.path.exists(words[1]):
            Path(words[1]).write_bytes((SHIPPED / words[1]).read_bytes())
    for path in Path().glob("*.toml"):
        if (recipe := with_mirror(path.read_text("utf-8"), mirror)) != path.read_text("utf-8"):
            path.write_text(recipe, "utf-8")
    if "--upstream" in words and "--mirror" not in words:
        words += "--mirror", mirror
    os.execv(sys.executable, [sys.executable, "-P", "-m", "veritok", *words])


if __name__ == "__main__":
    main(*sys.argv[1:])
