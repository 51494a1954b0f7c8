"""veritok and its client, installed as users install them, work away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import veritok
from tests.servers import program
from tests.tokenizer_kit import HARD_TEXTS
from veritok._tokenizer.trainers import TRAINERS

ROOT = Path(__file__).parent.parent


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path / "repository"
    for name in "veritok", "flows", "tasks", "storage", "configs":
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(
        ROOT / "client", copy / "client", symlinks=True, ignore=shutil.ignore_patterns("build", "*.egg-info")
    )
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-qm", "test"]:
        subprocess.run([*git, *arguments], check=True)
    return copy


def install(folder, *requirements):
    """A new environment with these packages, and the path of its Python."""
    python = folder / "bin/python"
    subprocess.run([program("uv"), "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run([program("uv"), "pip", "install", "-q", "--python", python, *requirements], check=True)
    return python


def output(python, *arguments, code=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [python, *map(str, arguments)]
    done = subprocess.run(command, cwd=python.parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def package(way, repository, folder=""):
    if way == "git":
        return f"git+file://{repository}" + (folder and f"#subdirectory={folder}")
    # The wheel is made from the source distribution, which tests that too.
    command = [sys.executable, "-m", "build", "--installer", "uv", "-o", repository / "dist", repository / folder]
    subprocess.run(command, check=True, capture_output=True)
    return next(repository.glob("dist/*.whl"))


def test_the_client_is_the_same_release_and_asks_for_no_more_than_the_whole():
    whole, client = (tomllib.loads((ROOT / f / "pyproject.toml").read_text())["project"] for f in ("", "client"))
    assert client["version"] == whole["version"]
    names = {Requirement(text).name for text in whole["dependencies"]}
    for wanted in map(Requirement, client["dependencies"] + client["optional-dependencies"]["s3"]):
        assert wanted.name in names
        assert version(wanted.name) in wanted.specifier


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(("way", "is_lowest"), [("wheel", True), ("git", False)])
def test_an_install_builds_and_audits_in_a_folder_and_on_s3(repository, s3_store, tmp_path, way, is_lowest):
    lowest = ["--resolution", "lowest-direct", "-r", repository / "pyproject.toml"] if is_lowest else []
    python = install(tmp_path / "env", *lowest, package(way, repository))
    shutil.rmtree(repository)
    assert output(python, "-c", "import botocore; print(botocore.__version__)").startswith("1.36.") == is_lowest
    assert not list(tmp_path.glob("env/lib/*/site-packages/tasks"))
    for recipe, store in ("demo", s3_store), ("demo-mix", "store"):
        built = json.loads(output(python, "-m", "veritok", "build", recipe, "--store", store, "--json"))
        assert built["roots"] == veritok.build(recipe, tmp_path / "here", workers=1).roots
        output(python, "-m", "veritok", "audit", recipe, "--all", "--store", store)
    output(python, "-m", "veritok", "report", "demo-mix", "--store", "store")


TRAINER = """
import json, pathlib, sys, veritok
store, published, texts = sys.argv[1], sys.argv[2], json.load(open("texts.json"))
ids = {name: veritok.load_tokenizer(name, published).encode_batch(texts) for name in sys.argv[3:]}
sequences = veritok.open_dataset("demo", published).sequences(32, seed=0)
receipt = veritok.Receipt(sequences)
for sequence in sequences:
    receipt.add(sequence)
pathlib.Path("weights").write_text("1")
sealed = veritok.seal("weights", [receipt.record()], store=store)
assert veritok.verify(sealed.digest, store, files="weights").ok
print(json.dumps([ids, sealed.digest]))
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A store with the demo, and with a tokenizer of each type under that type's name."""
    store = tmp_path_factory.mktemp("published")
    veritok.build("demo", store, workers=1)
    for kind in TRAINERS:
        veritok.build("demo", store, overrides={"tokenizer": {"type": kind, "vocab_size": 700}}, name=kind, workers=1)
    return store


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("way", "beside"),
    [("wheel", None), ("wheel", "lowest"), ("git", "transformers==4.57.*"), ("wheel", "transformers>=5")],
)
def test_the_client_does_its_jobs_with_the_same_ids(
    repository, published, serve_folder, s3_store, tmp_path, way, beside
):
    lowest = ["--resolution", "lowest-direct", "-r", repository / "client/pyproject.toml", "--extra", "s3"]
    others = lowest if beside == "lowest" else [beside] if beside else []
    python = install(tmp_path / "env", *others, package(way, repository, "client"))
    shutil.rmtree(repository)
    web = serve_folder(published)

    def command(*arguments, code=0):
        return output(python, "-m", "veritok", *arguments, code=code)

    (tmp_path / "texts.json").write_text(json.dumps(HARD_TEXTS))
    command("copy", "demo", "store", "--store", web)
    here = subprocess.check_output([sys.executable, "-c", TRAINER, "store", web, *TRAINERS], cwd=tmp_path, text=True)
    assert output(python, "-c", TRAINER, "store", web, *TRAINERS) == here
    for name in "demo", "sentencepiece-bpe":
        command("fetch", name, name, "--store", web)
        command("verify", f"./{name}")
    as_if_large = "from veritok._verify import inspection; inspection.ROWS_FOR_PROCESSES = 1; import veritok"
    assert output(python, "-c", f"{as_if_large}; print(veritok.verify('demo', 'store').ok)").strip() == "True"
    (tmp_path / "proof.json").write_text(command("prove", "demo", "--title", "Skerrin", "--store", web))
    command("check-proof", "proof.json", "--dataset", veritok.show("demo", published).digest)

    for refused in "build demo", "refresh demo", "audit demo --all", "gc", "report demo", "tokenizer train texts.json":
        [line] = command(*refused.split(), "--store", "store", code=2).splitlines()
        assert "`pip install .`" in line
    if beside == "lowest":
        command("copy", "demo", s3_store, "--store", web)
        command("verify", "demo", "--store", s3_store)
    elif beside:
        load = "import transformers; print(transformers.AutoTokenizer.from_pretrained('demo/tokenizer').encode('A b'))"
        assert json.loads(output(python, "-c", load)) == veritok.load_tokenizer("demo", published).encode("A b")
    else:
        assert "client[s3]" in command("ls", "--store", s3_store, code=2)
        assert not list(tmp_path.glob("env/lib/*/site-packages/prefect*"))
        assert sum(path.lstat().st_size for path in (tmp_path / "env").rglob("*")) < 400e6
