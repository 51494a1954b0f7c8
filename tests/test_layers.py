"""The rules for which folder may import which."""

import ast
import subprocess
import sys
import threading
import tomllib
import traceback
from itertools import takewhile
from operator import eq
from pathlib import Path

import pytest

import veritok
from tests.servers import wait_until
from veritok._tokenizer.trainers import TRAINERS
from veritok._wikitext import Cleaner
from veritok.tasks.step import installation

ROOT = Path(__file__).parent.parent
LAYERS = ("flows", "tasks", "storage", "configs")
LIBRARIES = {"_formats", "_html", "_markup", "_wikitext", "_curation", "_tokenizer"}
ORDER = [
    "_cli",
    "_init",
    "_report",
    "_audit",
    "flows",
    "_verify",
    "_trainers",
    "_checkpoints",
    "_reader",
    "_artifacts",
    "tasks",
    "_formats",
    "_tokenizer",
    "_wikitext",
    "_html",
    "_markup",
    "storage",
    "configs",
    "_curation",
    "_util",
]
"""A folder may import only those after it."""


def modules(folder):
    paths = (ROOT / folder).rglob("*.py")
    return [path for path in paths if folder != "veritok" or path.relative_to(ROOT).parts[1] not in LAYERS]


SOURCE = [path for folder in (*LAYERS, "veritok") for path in modules(folder)]


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def imports(path):
    for node in ast.walk(parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_between_folders():
    """Pairs of a folder and one beside it that it imports, at any depth."""
    for path in SOURCE:
        own = path.relative_to(ROOT).parts[path.is_relative_to(ROOT / "veritok") : -1]
        for other in (name.split(".")[1:] for name in imports(path) if name.startswith("veritok.")):
            depth = 1 + len(list(takewhile(bool, map(eq, own, other))))
            if depth <= min(len(own), len(other)) and ROOT.joinpath("veritok", *other[:depth]).is_dir():
                yield "/".join(own[:depth]), "/".join(other[:depth])


def test_imports_point_one_way():
    pairs = set(imports_between_folders())
    assert {("flows", "tasks"), ("tasks/extract", "tasks/download")} <= pairs
    assert [pair for pair in pairs if pair[::-1] in pairs] == []
    assert [(one, other) for one, other in pairs if "/" not in one and ORDER.index(one) > ORDER.index(other)] == []


def test_few_frames_stand_between_a_build_and_the_cleaner(tmp_path, monkeypatch):
    package, clean, depths = str(Path(veritok.__file__).parent), Cleaner.clean, []

    def depth():
        threads = [frame for thread, frame in sys._current_frames().items() if thread not in others]
        frames = [frame for innermost in threads for frame, _ in traceback.walk_stack(innermost)]
        return 1 + sum(frame.f_code.co_filename.startswith(package) for frame in frames)

    def counting(*arguments, **options):
        if not depths:  # the driver may still be handing out jobs, so the only worker is held until that is over
            wait_until(lambda: depths.append(depth()) or depths[-1] <= 20, "the driver to come to rest")
        return clean(*arguments, **options)

    others = set(sys._current_frames()) - {threading.get_ident()}
    monkeypatch.setattr(Cleaner, "clean", counting)
    veritok.build("demo", tmp_path, workers=1)
    assert 5 < depths[-1] <= 20


@pytest.mark.parametrize("folder", ["veritok", "tasks", "storage", "configs"])
def test_only_flows_imports_prefect(folder):
    assert [path for path in modules(folder) if any(name.startswith("prefect") for name in imports(path))] == []


def test_every_name_that_a_module_offers_has_a_docstring():
    bare = []
    for path in SOURCE:
        # Of a function's overloads, the last one counts.
        named = {node.name: node for node in parse(path).body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        bare += [(path.name, name) for name, node in named.items() if name[0] != "_" and not ast.get_docstring(node)]
    assert bare == []


def test_the_libraries_that_trainers_name_are_part_of_the_installation():
    assert {library for trainer in TRAINERS.values() for library in trainer.libraries} <= set(installation())


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {path.parent.relative_to(ROOT).parts for path in SOURCE}
    assert set(listed) == {".".join(parts if parts[0] == "veritok" else ("veritok", *parts)) for parts in found}


def loaded_after(code, cwd):
    script = f"{code}\nimport sys\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, text=True, check=True)
    return set(done.stderr.splitlines()[-1].split())


def test_the_plain_libraries_load_no_store_and_no_step(tmp_path):
    paths = [path.relative_to(ROOT) for library in LIBRARIES for path in modules(f"veritok/{library}")]
    code = "\n".join(f"import {'.'.join(path.with_suffix('').parts).removesuffix('.__init__')}" for path in paths)
    loaded = loaded_after(code, tmp_path)
    assert "veritok._formats.mediawiki" in loaded
    assert not loaded & {"veritok.storage.store", "veritok.storage.backends", "veritok.tasks", "veritok.flows"}


def test_help_loads_nothing_heavy(tmp_path):
    loaded = loaded_after("from veritok import _cli as cli\ncli.run(['--help'])", tmp_path)
    assert not loaded & {"cyclopts", "rich", "prefect", "pyarrow", "numpy", "pydantic", "tokenizers", "fsspec", "httpx"}


def test_a_local_build_and_its_checks_never_load_prefect(tmp_path):
    code = """
import veritok
from veritok import _cli as cli
veritok.build("demo", workers=1)
veritok.verify("demo")
veritok.load_tokenizer("demo")
for command in "ls", "show demo", "fetch demo out", "tokenizer hash out/tokenizer":
    assert cli.run(command.split()) == 0, command
"""
    assert "prefect" not in loaded_after(code, tmp_path)


def test_a_trainer_and_a_verifier_load_nothing_that_builds(stories, tmp_path):
    code = f"""
import pathlib, shutil, veritok
store = shutil.copytree({str(stories.store)!r}, 'store')
sequences = veritok.open_dataset("stories", store).sequences(8, seed=0, mix={{"owls": 1}})
receipt = veritok.Receipt(sequences)
receipt.add(sequences[0])
pathlib.Path("weights").write_text("1")
sealed = veritok.seal("weights", [receipt.record()], store=store)
veritok.verify(sealed.digest, store, files="weights")
veritok.trace(sealed, position=0)
list(veritok.replay(sealed))
"""
    loaded = {".".join(name.split(".")[:2]) for name in loaded_after(code, tmp_path)}
    builders = {f"veritok.{name}" for name in ("flows", "tasks", "_formats", "_wikitext", "_curation")}
    assert not loaded & {"prefect", "torch", *builders}
