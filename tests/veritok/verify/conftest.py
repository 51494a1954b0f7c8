import shutil
from types import SimpleNamespace

import pytest

import veritok
from tests.forgery import Forger
from tests.veritok.verify import kit
from veritok import _cli as cli


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    """One build of the small wiki. Tests that change anything use `store`."""
    folder = tmp_path_factory.mktemp("honest")
    (folder / "tiny.xml").write_bytes(kit.wiki())
    recipe = kit.recipe({"files": [str(folder / "tiny.xml")]})
    result = veritok.build(recipe, folder / "store", workers=1)
    assert {"redirect", "namespace", "duplicate", "near_duplicate", "repeated_id"} == set(result.dropped)
    return SimpleNamespace(store=folder / "store", recipe=recipe, result=result, digest=result.dataset)


@pytest.fixture
def store(honest, tmp_path):
    return shutil.copytree(honest.store, tmp_path / "store")


@pytest.fixture
def forger(honest, store):
    return Forger(store, honest.digest)


@pytest.fixture
def command(store, capsys):
    """Runs the command line on `store`, and gives its exit code and what it printed."""

    def run(*words):
        capsys.readouterr()
        code = cli.run([*map(str, words), "--store", str(store)])
        printed = capsys.readouterr()
        return SimpleNamespace(code=code, out=printed.out, err=printed.err)

    return run
