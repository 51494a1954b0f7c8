import pytest

from tests.veritok.checkpoints.kit import Trainer


@pytest.fixture
def trainer(fresh_stories, tmp_path):
    return Trainer(fresh_stories.copy_to(tmp_path / "store"), tmp_path / "weights")
