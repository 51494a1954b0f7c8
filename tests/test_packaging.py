"""veritok and its client, installed as users install them, work away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from itertools import product
from pathlib import Path

import pytest
import tomli_w
from packaging.requirements import Requirement

import veritok
from tests import builds, support
from tests.servers import program
from tests.tokenizer_kit import HARD_TEXTS
from tests.veritok.formats.samples import warc, web_page, wet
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
    return done.stdout + done.stderr if code else done.stdout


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
        if not wanted.marker or wanted.marker.evaluate():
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
    measured = [] if beside else ["--compile-bytecode", "pip", "setuptools"]  # as `venv` and pip would leave it
    python = install(tmp_path / "env", *others, *measured, package(way, repository, "client"))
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
    for words in "diff demo bpe", "sample demo", "search demo ferry", "export demo bin --format bin", "keygen key":
        command(*words.split(), *["--store", web] * (words != "keygen key"))
    command("sign", "demo", "--key", "key", "--store", "store")
    assert veritok.verify("demo", tmp_path / "store", key=tmp_path / "key.pub").signed_by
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


OPTIONAL = {"pycld2", "sentencepiece", "turbohtml"}
ENGLISH = "The keeper of the lighthouse walked down to the harbour each morning, and asked whether a ship had come."
LACKING = {
    "x86_64-manylinux_2_28": set(),
    "aarch64-manylinux_2_28": {"pycld2"},
    "aarch64-apple-darwin": set(),
    "x86_64-apple-darwin": OPTIONAL,
}


def resolved(target):
    """What would be installed from wheels alone, with every extra for users, at the versions of requirements.txt."""
    folder, platform, python = target
    project = ROOT / folder / "pyproject.toml"
    extras = tomllib.loads(project.read_text())["project"]["optional-dependencies"].keys() - {"dev"}
    command = [program("uv"), "pip", "compile", "-q", project, *(f"--extra={name}" for name in extras)]
    command += "--only-binary", ":all:", "--constraint", ROOT / "requirements.txt", "--no-header", "--no-annotate"
    command += "--python-platform", platform, "--python-version", python
    command += "--python", sys.executable, "--no-python-downloads"  # wheels need no interpreter of that version
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{target}: {done.stderr}"
    return {Requirement(line).name for line in done.stdout.splitlines()}


@pytest.mark.slow
def test_veritok_and_its_client_resolve_from_wheels_on_every_machine():
    targets = list(product(["", "client"], LACKING, ["3.11", "3.12", "3.13", "3.14"]))
    with ThreadPoolExecutor(4) as pool:
        for (folder, platform, python), names in zip(targets, pool.map(resolved, targets), strict=True):
            lacking = LACKING[platform] | ({"pycld2"} if python == "3.14" else set())
            assert names & OPTIONAL == ({"sentencepiece"} if folder else OPTIONAL - lacking), (platform, python)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_without_a_library_that_some_machines_lack_only_its_feature_is_missing(repository, tmp_path):
    python = install(tmp_path / "env", "--constraint", ROOT / "requirements.txt", package("git", repository))
    subprocess.run([program("uv"), "pip", "uninstall", "-q", "--python", python, *OPTIONAL], check=True)
    texts = [f"{ENGLISH} {support.prose(number, 12)}" for number in range(5)]
    crawl, pages = support.write(tmp_path / "a.wet", wet(texts)), support.write(tmp_path / "a.warc", warc(texts))
    page, whole = support.write(tmp_path / "a.html", web_page(texts[0])), tmp_path / "whole"

    def command(*arguments, store="store", code=0):
        return output(python, "-m", "veritok", *arguments, *["--store", store] * bool(store), code=code)

    def written(tables):
        return support.write(tmp_path / "test.toml", tomli_w.dumps(tables))

    unchecked = builds.recipe(crawl, source={"filters": ["gopher_repetition"]})
    assert 'as with language = "en"' in command("build", written(unchecked), code=2)
    rules = {"filters": [{"use": "gopher_repetition", "language": "en"}, {"use": "pii"}]}
    for recipe in "demo", builds.recipe(crawl, source=rules), builds.recipe(pages, edition=2):
        built = command("build", recipe if recipe == "demo" else written(recipe), "--json", "--workers", 1)
        assert json.loads(built)["dataset"] == builds.build(recipe, whole).dataset
    command("audit", "test", "--all", "--workers", 1, store=whole)
    command("init", crawl, store=None)
    assert "Without pycld2" in (tmp_path / "recipe.toml").read_text()

    for library, tables in (
        (
            "pycld2",
            builds.recipe(crawl, source={"filters": [{"use": "language", "keep": "en", "min_share": 0.0}]}),
        ),
        ("turbohtml", builds.recipe(pages, source={"on_error": "drop"})),
        ("turbohtml", builds.recipe(page)),
        ("sentencepiece", builds.recipe(crawl, tokenizer={"type": "sentencepiece-bpe", "vocab_size": 310})),
    ):
        advice = f"pip install {library}=={version(library)}`"
        assert advice in command("build", written(tables), "--workers", 1, code=4)
        builds.build(tables, whole)
        assert advice in command("audit", "test", "--all", "--workers", 1, store=whole, code=4)
        command("show", "test", "--recipe", store=whole)
        for words in "verify test", "report test -o report.html":  # these load the tokenizer
            command(*words.split(), store=whole, code=4 * (library == "sentencepiece"))
