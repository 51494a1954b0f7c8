import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from veritok._util.process import tune_process

pytest_plugins = ["tests.builds", "tests.servers", "tests.stories", "tests.tiny_wiki"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    tune_process()


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests live to the end, so no collection need walk them


@pytest.fixture(scope="session", autouse=True)
def no_flushing():
    """No test cuts the power, and flushing takes a third of a small build. Child processes still flush."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # which still refuses a closed file
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real dumps, listings and tokenizers, which are other people's work and not in this repository."""
    folder = os.environ.get("VERITOK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("VERITOK_TEST_DATA does not name the folder of real test files")
    return Path(folder)
