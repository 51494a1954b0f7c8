import pytest

from tests import builds, support
from veritok.storage.store import Store


@pytest.fixture(scope="session")
def versions(tmp_path_factory):
    """The three entries of the ref `test`, oldest first."""
    folder = tmp_path_factory.mktemp("versions")
    results = []
    for count in 20, 30, 40:
        dump = support.write(folder / "dump.xml", support.export(support.pages(count)))
        results.append(builds.build(builds.recipe(dump), folder / "store"))
    return results


@pytest.fixture
def store(versions, tmp_path):
    return Store.open(versions[-1].copy_to(tmp_path / "store").store)
