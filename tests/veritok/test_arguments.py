import pytest

from tests.support import run


@pytest.mark.parametrize(("place", "message"), [("memory://bucket/out", "is a URL"), ("", "is empty")])
@pytest.mark.parametrize("command", ["fetch stories", "export --format bin stories", "report stories -o"])
def test_nothing_is_written_to_a_url_or_an_empty_path(stories, tmp_path, monkeypatch, command, place, message):
    monkeypatch.chdir(tmp_path)
    outcome = run(*command.split(), place, "--store", stories.store)
    assert (outcome.code, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err
