import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.corpora", "tests.servers", "tests.stories"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real dumps, listings and tokenizers, which are other people's work and not in this repository."""
    folder = os.environ.get("VERITOK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("VERITOK_TEST_DATA does not name the folder of real test files")
    return Path(folder)
