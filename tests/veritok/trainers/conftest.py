import pytest

import veritok


@pytest.fixture(autouse=True)
def _new_accelerator():
    """Accelerate keeps its state in the process."""
    pytest.importorskip("torch").set_num_threads(1)  # more would only spin, beside the other tests
    state = pytest.importorskip("accelerate.state")
    yield
    state.AcceleratorState._reset_state(reset_partial_state=True)
    state.GradientState._reset_state()


@pytest.fixture
def store(fresh_stories, tmp_path):
    return fresh_stories.copy_to(tmp_path / "store").store


@pytest.fixture
def dataset(store):
    return veritok.open_dataset("stories", store)
