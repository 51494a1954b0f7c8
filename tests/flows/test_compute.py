import pytest

from veritok.errors import InputError
from veritok.flows.compute import Compute, configured_api

PLACES = {
    ".env": 'OTHER=1\nexport PREFECT_API_URL="{}" # mine\n',
    "prefect.toml": '[api]\nurl = "{}"\n',
    "pyproject.toml": '[tool.prefect]\napi.url = "{}"\n',
    "profiles.toml": 'active = "mine"\n[profiles.other]\n[profiles.mine]\nPREFECT_API_URL = "{}"\n',
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    for name, text in PLACES.items():
        (tmp_path / name).write_text(text.format(f"http://127.0.0.1/{name}"))
    return tmp_path


def test_the_api_is_found_where_prefect_finds_it(home):
    from prefect.settings import Settings

    for name in PLACES:
        assert configured_api() == Settings().api.url == f"http://127.0.0.1/{name}"
        (home / name).unlink()
    assert configured_api() is None


def test_the_environment_comes_first_and_can_turn_it_off(home, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1/mine")
    assert configured_api() == "http://127.0.0.1/mine"
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert configured_api() is None


def test_somebody_elses_broken_files_do_not_stop_a_build(home):
    for name in PLACES:
        (home / name).write_bytes(b"\xff[")
    assert configured_api() is None


@pytest.mark.parametrize(("choice", "message"), [({"slurm": 0}, "1 or more"), ({"slurm": 1, "dask": "x"}, "not both")])
def test_slurm_takes_a_number_of_jobs_and_no_other_cluster(choice, message):
    with pytest.raises(InputError, match=message):
        Compute(**choice)
