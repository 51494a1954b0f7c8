"""Every recipe in the docs builds. Those that no page's commands build are built here, on sample files."""

import bz2
import gzip
import json
import re
import tomllib
from pathlib import Path

import pytest

from tests import builds, fasttext_kit, support
from tests.docs.mirrored import with_mirror
from tests.docs.pages import PAGES, ROOT, blocks, name_of
from tests.docs.test_examples import examples, mirror  # noqa: F401
from tests.tools.test_reference import complaints

WIKI, PAGES_AS_JSON, CRAWL = (ROOT / "configs" / name for name in ("demo.xml", "demo-web.jsonl", "demo-web.warc"))


def classifier():
    """It gives the demo's pages about 0.8 for `en`, and 0.2 for `hq`."""
    texts = [json.loads(line)["text"] for line in PAGES_AS_JSON.read_text("utf-8").splitlines()]
    return fasttext_kit.train([(label, text) for text in texts for label in ("hq", "en", "en", "en", "en")] * 20)


SAMPLES = {
    ".xml": WIKI.read_bytes,
    ".jsonl": PAGES_AS_JSON.read_bytes,
    ".warc": CRAWL.read_bytes,
    ".csv": lambda: b"question,answer\nHow often does the ferry to Skerrin run in winter?,Twice a day.\n",
    ".txt": lambda: b"https://spam.example/prize\n",  # as a block list, or as a takedown list
    ".bin": classifier,
}
COMPRESSIONS = {".gz": gzip.compress, ".bz2": bz2.compress}


def sample(path):
    if compress := COMPRESSIONS.get(path.suffix):
        return compress(sample(path.with_suffix("")))
    return SAMPLES[path.suffix]()


def unbuilt_recipes():
    for page in PAGES:
        commands = "".join(block.code for block in examples(page))
        built = re.findall(r"veritok (?:build|refresh|serve) (\S+)", commands)
        for number, block in enumerate(blocks(page, "toml"), 1):
            if block.file_name not in built and not block.run_by:
                yield pytest.param(page, block.code, id=f"{name_of(page)}-{number}")


@pytest.mark.slow
@pytest.mark.parametrize(("page", "code"), list(unbuilt_recipes()))
def test_a_recipe_builds(page, code, mirror, tmp_path):  # noqa: F811
    assert not re.search(r'"(hf:|(?!builtin)\w+://)', code), "name a local file, so that the recipe builds offline"
    # A block without a source gets one, and each file that it names gets the sample for its suffix.
    tables = {"source": {"files": [str(WIKI)]}} | tomllib.loads(with_mirror(code, mirror))
    assert complaints(tables) == []
    for name in re.findall(r'"([\w*/.-]+)"', code):
        path = Path(name.replace("*", "part"))
        if SAMPLES.keys() & path.suffixes:
            support.write(tmp_path / path, sample(path))
    for block in blocks(page):
        if block.file_name:
            support.write(tmp_path / block.file_name, block.code)
    assert builds.build(tables | {"folder": str(tmp_path)}, tmp_path / "store").tokens > 0
