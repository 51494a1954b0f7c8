"""The docs' examples run, their recipes load, and their links lead somewhere."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests import builds, support
from veritok._cli.common import make_app
from veritok.configs.loading import load_recipe

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run.*-->\n)?```(\w+)\n((?s:.*?))^```", re.MULTILINE)
# An example that names one of these needs the network, a service or the checkout itself.
NEEDS_MORE = re.compile(r"simplewiki|enwiki|s3://|https?://|^[^#\n]*hf:|^(make|pip|git|bash|docker) |benchmarks/", re.M)
NO_NETWORK = dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], "http://127.0.0.1:9")
# Prefect's temporary server is on loopback, and takes longer than its default of 20 s on a busy machine.
OWN_SERVER = {"no_proxy": "127.0.0.1", "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180"}


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for not_run, language, code in found if language in languages and not not_run]


def examples(page):
    return [(language, code) for language, code in blocks(page, "sh", "python") if not NEEDS_MORE.search(code)]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path):
    builds.build("demo", tmp_path / "veritok-store")
    for folder in "examples", "configs":
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in examples(page):
        command = ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        environment = os.environ | NO_NETWORK | OWN_SERVER | {"PATH": path}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_a_pages_recipes_load(page):
    for _, code in blocks(page, "toml"):
        tables = tomllib.loads(code)
        if isinstance(source := tables.setdefault("source", {}), dict) and "crawl" not in source:
            source.setdefault("files", ["dump.xml"])  # a fragment may leave its input out
        assert load_recipe(tables).source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_shows_the_roots_that_the_demo_has(tmp_path):
    result = builds.build("demo", tmp_path)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert all(value in readme for value in (*result.roots.values(), result.tokenizer))


def commands(app, words=()):
    names = [name for name in app if not name.startswith("-")]
    if not names:
        yield words
    for name in names:
        yield from commands(app[name], (*words, name))


@pytest.mark.parametrize("words", list(commands(make_app())), ids=" ".join)
def test_every_command_has_help_with_an_example_and_a_line_in_the_docs(words):
    outcome = support.run(*words, "--help")
    assert outcome.code == 0
    assert f"veritok {' '.join(words)}" in outcome.out.partition("Example")[2]
    assert re.search(rf"`(\w+ )?{words[-1]}\b", (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8"))
