"""The rules for which folder may import which."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from veritok._curation.filters import FILTERS, filter_class
from veritok._tokenizer.trainers import TRAINERS
from veritok.configs.formats import FORMATS
from veritok.storage import runs

ROOT = Path(__file__).parent.parent
LAYERS = ("flows", "tasks", "storage", "configs")
LIBRARIES = {"_formats", "_html", "_markup", "_wikitext", "_curation", "_tokenizer"}
MAY_IMPORT = {
    "flows": {"flows", "tasks", "storage", "configs", "errors", "_util", *LIBRARIES},
    "tasks": {"tasks", "storage", "configs", "errors", "_util", *LIBRARIES},
    "storage": {"storage", "errors", "_util"},
    "configs": {"configs", "errors", "_util", "_curation"},
}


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


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    own = [(path, name) for path in modules(layer) for name in imports(path) if name.split(".")[0] == "veritok"]
    upward = [(path.name, name) for path, name in own if f"{name}.".split(".")[1] not in MAY_IMPORT[layer]]
    # Only users call the stage `publish`, which verifies what it signs.
    assert upward == [("stages.py", "veritok._verify.verify.verify")] * (layer == "flows")


def test_the_recipe_imports_the_filters_and_they_never_import_it():
    assert [name for path in modules("veritok/_curation") for name in imports(path) if "veritok.configs" in name] == []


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


def test_the_one_list_of_libraries_has_all_that_any_part_names():
    parts = [*FORMATS.values(), *map(filter_class, FILTERS), *TRAINERS.values()]
    assert {library for part in parts for library in part.libraries} <= set(runs.LIBRARIES)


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


def test_the_command_line_keeps_pyarrow_from_loading_pandas(tmp_path):
    pytest.importorskip("pandas")
    code = """
import contextlib, sys
from veritok import _cli as cli
sys.argv = "veritok build demo --workers 1".split()
with contextlib.suppress(SystemExit):
    cli.main()
"""
    loaded = loaded_after(code, tmp_path)
    assert "pyarrow" in loaded
    assert "pandas" not in loaded
    assert (tmp_path / "veritok-store" / "refs" / "demo").is_dir()
