from types import SimpleNamespace

import huggingface_hub
import pytest

from tests.tokenizer_kit import bpe_document, sentencepiece_model, write
from veritok._tokenizer.sources import read_hub
from veritok.errors import InputError, UnreachableError


@pytest.fixture(autouse=True)
def head_of_main(monkeypatch):
    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", lambda *_, **__: SimpleNamespace(sha="c0ffee"))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The client's download, from a repository whose `main` is the commit `c0ffee`."""
    files = {"tokenizer.json": bpe_document(), "text/spiece.model": sentencepiece_model(), "weights.bin": b"large"}
    asked = []

    def download(repo, revision, allow_patterns):
        asked.append((repo, revision))
        (tmp_path / "c0ffee").mkdir(exist_ok=True)
        for name in files.keys() & allow_patterns:
            path = tmp_path / "c0ffee" / name
            write(path.parent, {path.name: files[name]})
        return str(tmp_path / "c0ffee")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return asked


@pytest.mark.parametrize(
    ("source", "revision", "form", "origin"),
    [
        ("hf:org/name", None, "tokenizer.json", "hf:org/name@c0ffee"),
        ("hf:org/name@refs/pr/1", "refs/pr/1", "tokenizer.json", "hf:org/name@c0ffee"),
        ("hf:org/name/text@v2", "v2", "tokenizer.model", "hf:org/name/text@c0ffee"),
        ("hf:org/name/text/spiece.model", None, "tokenizer.model", "hf:org/name/text/spiece.model@c0ffee"),
    ],
)
def test_a_hub_source_is_pinned_to_the_commit_that_was_read(hub, tmp_path, source, revision, form, origin):
    found = read_hub(source)
    assert (hub, found.model_name, found.origin) == ([("org/name", revision)], form, origin)
    assert not (tmp_path / "c0ffee/weights.bin").exists()


@pytest.mark.parametrize("source", ["hf:", "hf:org/name@", "hf:org/name/../other", "hf:org/name/absent"])
def test_a_bad_hub_source_is_refused(hub, source):
    with pytest.raises(InputError, match=r"not of the form|no tokenizer files"):
        read_hub(source)


def test_a_revision_that_the_hub_lacks_is_bad_input(monkeypatch):
    def download(*args, **kwargs):
        refusal = OSError("404")
        refusal.response = SimpleNamespace(status_code=404)
        raise FileNotFoundError("and it is not in the cache") from refusal

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(InputError, match="no model 'org/name' with the revision 'v9'"):
        read_hub("hf:org/name@v9")


def test_a_hub_that_is_down_is_not_bad_input(monkeypatch):
    def download(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(UnreachableError, match="can't download org/name from the hub: no route"):
        read_hub("hf:org/name")
