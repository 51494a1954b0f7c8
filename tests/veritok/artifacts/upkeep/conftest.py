import shutil

import pytest

from tests import support
from veritok.storage.store import Store


@pytest.fixture(scope="session")
def three_builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three-builds")
    results = []
    for count in 20, 30, 40:
        dump = support.write(folder / "dump.xml", support.export(support.pages(count)))
        results.append(support.build(support.recipe(dump), folder / "store"))
    return folder / "store", results


@pytest.fixture
def builds(three_builds):
    """The three entries of the ref `test`, oldest first."""
    return three_builds[1]


@pytest.fixture
def store(three_builds, tmp_path):
    return Store.open(shutil.copytree(three_builds[0], tmp_path / "store"))
