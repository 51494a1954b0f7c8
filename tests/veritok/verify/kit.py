"""A small wiki with one of everything that an audit must handle, and ways to damage a store."""

import json
import random
import re
from pathlib import Path

from veritok.storage.store import object_key

PAGES = 60
REDIRECT, DUPLICATE, NEAR_DUPLICATE, REPEATED = 7, 48, 52, 56
"""Page numbers. The duplicates copy pages 2 and 3, and the last repeats the id of page 4."""

_WORDS = re.findall(r"\w+", "river stone market lantern orchard copper winter harbour meadow signal timber valley ā 河")


def prose(seed, words=70):
    return " ".join(random.Random(seed).choices(_WORDS, k=words)).capitalize() + "."


def wiki(first=1, last=PAGES):
    texts = {REDIRECT: "#REDIRECT [[Page 1]]", DUPLICATE: prose(2), NEAR_DUPLICATE: prose(3) + " Indeed."}
    pages = [
        f"<page><title>Page {n}</title><ns>{int(n % 10 == 0)}</ns><id>{4 if n == REPEATED else n}</id>"
        + '<redirect title="Page 1" />' * (n == REDIRECT)
        + f"<revision><id>{1000 + n}</id><timestamp>2024-01-01T00:00:00Z</timestamp>"
        + f"<text>{texts.get(n) or prose(n)}</text></revision></page>\n"
        for n in range(first, last + 1)
    ]
    site = "<siteinfo><dbname>tinywiki</dbname><base>https://tiny.example/wiki/Main</base></siteinfo>"
    head = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="xx">{site}\n'
    return "".join([head, *pages, "</mediawiki>\n"]).encode()


def json_lines(count=40):
    """Records without ids, so that ids are positions; with a blank line, a broken one and a duplicate."""
    lines = [json.dumps({"title": f"Note {n}", "text": prose(100 + n % (count - 1))}) for n in range(count)]
    lines[5:5] = [""]
    lines[30:30] = ["{broken"]
    return "\n".join(lines).encode()


def recipe(*sources, **corpus):
    return {
        "name": "tiny",
        "source": [{"unit_size": 8000, **source} for source in sources],
        "corpus": {"validation": 0.25, "dedup": "near", **corpus},
        "tokenizer": {"vocab_size": 300},
        "shards": {"size": 8000},
    }


def path_of(store, digest):
    return Path(store, object_key(digest))


def flip(path, position=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if position is None else position] ^= 1
    path.write_bytes(data)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
