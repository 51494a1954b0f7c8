"""Code repositories, as a folder, a glob or an archive."""

import random
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests import builds, support
from tests.support import jsonl
from tests.veritok.formats.samples import tarred, zipped
from veritok.errors import InputError
from veritok.tasks.download.ignored import without_ignored
from veritok.tasks.download.origins import Origin

SOURCES = {
    "LICENSE": "Use it freely.\n",
    "Makefile": "all:\n\tpython train.py\n",
    "README.md": "\n# Boats  \r\n\r\n",
    "config.json": '{\n  "rate": 1\n}\n',
    "docs/index.html": "<!DOCTYPE html>\n<p>Boats</p>\n",
    "docs/use.rst": "Use\n===\n",
    "pom.xml": "<project/>\n",
    "requirements-dev.txt": "pytest\n",
    "requirements-train.txt": "torch\n",
    "src/mac.c": "int a;\rint b;\r",
    "src/marked.py": "\ufeffx = 1\r\n\r\n",
    "tests/test_x.py": '\n\n{"a": 1}  \n\n',
    "train.py": "PAR1 = 2",
}
OTHERS = {
    "src/__init__.py": "",
    ".git/hooks/a.py": "hidden",
    "src/__pycache__/a.pyc": "\0\0\0",
    "node_modules/a/index.js": "installed",
    "package-lock.json": "{}",
    "logo.png": "\0\0\0",
    "paper.pdf": "%PDF-",
    "data/train.csv": "a,b\n1,2\n",
    "data/test.csv": "a,b\n3,4\n",
    "data/test.txt": "Held out.",
}
PACKINGS = {"repo": None, "repo.zip": zipped, "repo.tar.gz": lambda files: tarred(files, "w:gz")}


def lay_out(project, path, files):
    if pack := PACKINGS.get(path):
        project.write(path, pack(files))
    else:
        for name, data in files.items():
            project.write(f"repo/{name}", data)
    return path


def by_id(rows):
    return {row["id"].partition(":")[2]: row["text"] for row in rows}


@pytest.mark.parametrize("path", [*PACKINGS, "repo/**/*"])
def test_source_files_are_documents_byte_for_byte(project, path):
    corpus = project.build(lay_out(project, path, SOURCES | OTHERS), format="code")
    assert by_id(corpus.rows) == SOURCES
    assert corpus.drops == [("data:src/__init__.py", "too_short", "")]
    assert project.passes_both_audits()


@pytest.mark.parametrize("path", [*PACKINGS, "repo/**/*"])
def test_init_writes_one_source_for_a_repository(project, path, monkeypatch):
    lay_out(project, path, SOURCES | OTHERS | {"old.py": b"# caf\xe9\n"})
    monkeypatch.chdir(project.folder)
    assert support.run("init", path, "-o", "r.toml").code == 0
    assert tomllib.loads((project.folder / "r.toml").read_text("utf-8"))["source"]["format"] == "code"
    built = builds.build("r.toml", project.store, until="corpus")
    assert by_id(built.rows) == SOURCES
    assert built.dropped == {"malformed": 1, "too_short": 1}


@pytest.mark.parametrize("path", PACKINGS)
def test_members_that_choose_source_files_need_no_format(project, path):
    corpus = project.build(lay_out(project, path, SOURCES | OTHERS), members=["train.py", "*.md", "*/train.csv"])
    assert by_id(corpus.rows) == {
        name: (SOURCES | OTHERS)[name] for name in ("train.py", "README.md", "data/train.csv")
    }
    assert project.passes_both_audits()


def test_a_glob_of_source_files_takes_a_readme_beside_it(project):
    lay_out(project, "repo", SOURCES)
    recipe = project.recipe()
    recipe["source"]["files"] = ["repo/README.md", "repo/**/*.py"]
    rows = builds.build(recipe, project.store, until="corpus").rows
    assert by_id(rows) == {name: text for name, text in SOURCES.items() if name.endswith((".py", ".md"))}


RECORD = '{"text": "Data."}\n'
SCRIPTS = {f"{name}.py": "pass" for name in "abcd"}
SMALL = {"README.md": "About.", "main.py": "pass", "config.json": '{"rate": 1}', "requirements.txt": "torch"}
DATASETS = {
    "scripts": {"a.jsonl": RECORD, "download.sh": "curl", "clean.py": "pass", "README.md": "About."},
    "make": {"a.csv": "text\nData.\n", "prep.py": "pass", "Makefile": "all:"},
    "json": {"a.json": RECORD, "prep.py": "pass", "Makefile": "all:"},
    "text": {"a.txt": "Data.", "get.py": "pass", "pyproject.toml": ""},
    "shell": {"a.jsonl": RECORD} | {f"{n}.sh": "curl\n" * 99 for n in range(9)},
    "saved page": {"a.html": "<p>Data.</p>", "a_files/one.js": "1", "a_files/two.js": "2"},
    "site": {"a.html": "<p>Data.</p>", "a.css": "p {}"} | {f"js/{n}.js": "f();" * 99 for n in range(9)},
}


def drafted(project, path, monkeypatch):
    monkeypatch.chdir(project.folder)
    outcome = support.run("init", path, "-o", "r.toml")
    assert outcome.code == 0, outcome.err
    return builds.build("r.toml", project.store, until="corpus").rows


@pytest.mark.parametrize("path", PACKINGS)
@pytest.mark.parametrize("kind", DATASETS)
def test_data_with_scripts_beside_it_is_still_data(project, path, kind, monkeypatch):
    assert project.build(lay_out(project, path, DATASETS[kind])).column("text") == ["Data."]
    assert [row["text"] for row in drafted(project, path, monkeypatch)] == ["Data."]


@pytest.mark.parametrize("path", PACKINGS)
@pytest.mark.parametrize("name", ["{}.json", "data/{}/a.txt"])
def test_a_script_lets_no_test_split_in(project, path, name):
    files = {name.format(split): RECORD for split in ("train", "test")} | {"eval.py": "pass", "Makefile": "all:"}
    assert "holds the splits test, train" in project.refusal(lay_out(project, path, files))


@pytest.mark.parametrize("path", [*PACKINGS, "repo/**/*"])
def test_programs_without_data_need_no_format(project, path):
    assert by_id(project.build(lay_out(project, path, SMALL)).rows) == SMALL
    assert project.passes_both_audits()


@pytest.mark.parametrize("path", PACKINGS)
@pytest.mark.parametrize(
    "files",
    [
        SMALL,
        {"README.md": "About.", "a.json": '{"x": 1}', "b.json": '{"y": 2}', "main.py": "a", "utils.py": "b"},
        {"package.json": "{}", "index.html": "<p>", "main.js": "start();"},
    ],
    ids=["usual files", "settings", "web app"],
)
def test_init_knows_a_small_repository(project, path, files, monkeypatch):
    assert by_id(drafted(project, lay_out(project, path, files), monkeypatch)) == files


@pytest.mark.parametrize("path", PACKINGS)
def test_where_it_could_be_either_the_recipe_must_say(project, path):
    refusal = project.refusal(lay_out(project, path, SCRIPTS | {"e.jsonl": RECORD}))
    assert 'such as a.py and e.jsonl: set format = "code"' in refusal
    assert 'members = ["*.jsonl"]' in refusal
    assert len(project.build(path, {"dedup": "none"}, format="code").rows) == len(SCRIPTS)
    for keys in {"members": ["*.jsonl"]}, {"format": "jsonl"}, {"text_field": "text"}, {"keep": ["text"]}:
        assert project.build(path, **keys).column("text") == ["Data."]
    assert project.passes_both_audits()


@pytest.mark.parametrize("path", PACKINGS)
def test_init_takes_no_large_dataset_for_a_repository(project, path, monkeypatch):
    lay_out(project, path, SCRIPTS | {"e.jsonl": jsonl([{"text": "Data. " * 20_000}])})
    monkeypatch.chdir(project.folder)
    outcome = support.run("init", path, "-o", "r.toml")
    assert (outcome.code, "holds both source files and data" in outcome.err) == (2, True)


def test_a_repository_turns_no_dataset_beside_it_into_code(project):
    lay_out(project, "repo", SMALL)
    project.write("data/a.jsonl", RECORD)
    recipe = project.recipe()
    recipe["source"]["files"] = ["data", "repo"]
    with pytest.raises(InputError, match="repo holds source files and data holds data"):
        builds.build(recipe, project.store, until="corpus")


@pytest.mark.parametrize("path", PACKINGS)
def test_edition_2_reads_only_the_readme(project, path):
    lay_out(project, path, {"README.md": "About.\n", "a.py": "pass\n"})
    assert by_id(project.build(path, edition=2).rows) == {"README.md": "About."}


WORKING_COPY = {
    ".gitignore": "\ufeff# secrets\r\nsecret*.json\r\n/local.py\r\nbuild/\r\n*.sql\r\n!keep.sql\r\n",
    "src/.gitignore": "!schema.sql\n!\n[z-a]\nmain\\\ngenerated\n",
    "build/.gitignore": "!a.py\n",
    **dict.fromkeys(["secret-key.json", "local.py", "build/a.py", "build/keep.sql", "dump.sql", "src/dump.sql"], "1"),
    **dict.fromkeys(["src/generated/a.py", "src/deep/build/b.py", "src/deep/secrets.json"], "2"),
}
TRACKED = {name: name for name in ("main.py", "keep.sql", "src/local.py", "src/schema.sql", "generated/a.py")}


@pytest.mark.parametrize(("path", "keys"), [("repo", {}), ("repo/**/*", {}), ("repo", {"members": ["*.py", "*.sql"]})])
def test_what_a_working_copy_ignores_is_not_read(project, path, keys, caplog):
    project.write(".gitignore", "repo\n*.py\n")  # above the folder, so it doesn't count
    lay_out(project, "repo", WORKING_COPY | TRACKED)
    assert by_id(project.build(path, format="code", **keys).rows) == TRACKED
    assert "9 files that .gitignore lists" in caplog.text


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_the_same_files_under_any_rules(tmp_path):
    chance, names = random.Random(0), ["a", "b", "1 é", "[a]"]
    globs = [*names, "*", "**", "?", "*é", "[ab]", "[^a]", "[!b]*", "[[:digit:]]*", r"\[a]", r"1\ *", "a ", "#", "a\\"]

    def rule():
        path = "/".join(chance.choices(globs, k=chance.choice([1, 1, 2, 3])))
        return chance.choice(["", "", "!", "!", "/", "!/"]) + path + chance.choice(["", "", "/"])

    files = set()
    for copy in range(150):
        for folder in (tmp_path / str(copy), tmp_path / str(copy) / "a"):
            support.write(folder / ".gitignore", "\n".join(rule() for _ in range(4)))
        paths = {"/".join([str(copy), *chance.choices(names, k=chance.randint(1, 4))]) for _ in range(8)}
        folders = {f"{copy}/a", *(str(parent) for path in paths for parent in Path(path).parents)}
        files |= {support.write(tmp_path / path, "x").relative_to(tmp_path).as_posix() for path in paths - folders}
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    command = ["git", "-c", "core.ignoreCase=false", "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
    listed = files.intersection(subprocess.check_output(command, cwd=tmp_path).decode().split("\0"))
    assert {each.name for each in without_ignored([Origin(str(tmp_path / name), name) for name in files])} == listed
    assert 0.2 < len(listed) / len(files) < 0.8


def test_an_ignored_file_is_read_if_it_is_named(project):
    lay_out(project, "repo", WORKING_COPY | TRACKED)
    assert project.build("repo/local.py", format="code").column("text") == ["1"]
