"""Datasets and models on a loopback stand-in for the Hugging Face hub. Its client reads the address only at import."""

import hashlib
import json
import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

import veritok
from tests import processes, support
from tests.builds import Built
from tests.fasttext_kit import quality_model
from tests.support import parquet
from tests.tokenizer_kit import bpe_document
from tests.web_servers import StaticServer
from veritok.storage.runs import read_runs
from veritok.storage.store import Store

OLD, NEW = "a" * 40, "b" * 40
TEXTS = {OLD: [support.prose(1), support.prose(2)], NEW: [support.prose(3), support.prose(4)]}
TABLE = "data/train-00000-of-00002.parquet"

pytestmark = pytest.mark.slow


class Hub(StaticServer):
    """It has the dataset org/notes, whose branch main is at `NEW`, the gated org/shut, and a model of each name."""

    def __init__(self, root):
        super().__init__(root)
        self.listed, self.access = {}, {"private": False, "gated": False}
        for commit, texts in TEXTS.items():
            files = {f"data/train-0000{n}-of-00002.parquet": parquet([{"text": text}]) for n, text in enumerate(texts)}
            files |= {"data/test-00000-of-00001.parquet": parquet([{"text": "Held out."}]), "README.md": b"# Notes"}
            files |= {"model.bin": quality_model(), "tokenizer.json": json.dumps(bpe_document()).encode()}
            self.listed[commit] = [{"type": "directory", "oid": "0", "path": "data"}]
            for name, data in files.items():
                support.write(self.path_of(commit, name), data)
                support.write(self.root / "org/notes/resolve" / commit / name, data)
                lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
                self.listed[commit].append({"type": "file", "oid": "0", "path": name, "size": len(data), "lfs": lfs})

    def add(self, name, data):
        """A file of the dataset at `OLD`, small or kept in Git, so that it has no published checksum."""
        support.write(self.path_of(OLD, name), data)
        self.listed[OLD].append({"type": "file", "oid": "0", "path": name, "size": len(data)})

    def path_of(self, commit, name):
        return self.root / "datasets/org/notes/resolve" / commit / name

    def respond(self, request, body):
        url = urlsplit(request.path)
        if not (asked := re.fullmatch(r"/api/(?:datasets|models)/([^/]+/[^/]+)/?([^/]*)/?([^/]*)/?(.*)", url.path)):
            status, headers, body = super().respond(request, body)
            return status, {**headers, "X-Repo-Commit": url.path.partition("/resolve/")[2][:40]}, body
        repo, what, revision, folder = map(unquote, asked.groups())
        commit = NEW if revision in ("", "main") else revision
        if repo not in ("org/notes", "org/shut"):
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        if commit not in TEXTS:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if (repo, what) == ("org/shut", "auth-check"):
            return 403, {"X-Error-Code": "GatedRepo"}, b""
        answer = {"id": repo, "sha": commit, **self.access}
        if what == "tree":
            below = [entry for entry in self.listed[commit] if entry["path"].startswith(folder and f"{folder}/")]
            is_deep = "recursive=true" in url.query.lower()
            answer = [entry for entry in below if is_deep or entry["path"].rpartition("/")[0] == folder]
        return 200, {"Content-Type": "application/json"}, json.dumps(answer).encode()


@pytest.fixture
def hub(tmp_path):
    server = Hub(tmp_path / "hub")
    yield server
    server.stop()


@pytest.fixture
def build(hub, tmp_path):
    env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": "", "HF_HUB_DISABLE_TELEMETRY": "1"}
    options = "--store", tmp_path / "store", "--until", "corpus", "--workers", 1, "--no-prefect", "--json"
    return lambda url, *more, **own: processes.finish(processes.start("build", url, *options, *more, env=env | own))


def texts_of(tmp_path, outcome):
    return Built.from_outcome(outcome, tmp_path / "store").column("text")


def test_a_commit_gives_its_own_files_which_are_fetched_once(hub, build, tmp_path):
    first = build(f"hf://datasets/org/notes@{OLD}/data/train-*.parquet")
    assert texts_of(tmp_path, first) == TEXTS[OLD]
    assert "can move" not in first.err
    fetched = len(hub.gets("/resolve/"))
    again = build(f"hf://datasets/org/notes@{OLD}", "--set", "source.members=['*train*']")
    assert (again.json["corpus"], len(hub.gets("/resolve/"))) == (first.json["corpus"], fetched)
    veritok.audit(first.json["corpus"], tmp_path / "store", all=True, workers=1)


def test_a_branch_is_read_at_one_commit_which_is_shown_and_recorded(build, tmp_path):
    outcome, pinned = build(f"hf://datasets/org/notes/{TABLE}"), f"hf://datasets/org/notes@{NEW}/{TABLE}"
    assert texts_of(tmp_path, outcome) == TEXTS[NEW][:1]
    assert pinned in outcome.err
    (run,) = read_runs(Store.open(tmp_path / "store"), outcome.json["corpus"])
    assert list(run.origins.values()) == [pinned]


@pytest.mark.parametrize(("access", "code"), [({}, 0), ({"private": True}, 2), ({"gated": "auto"}, 2)])
def test_only_an_open_datasets_files_and_name_are_copied_unasked(hub, build, tmp_path, access, code):
    hub.access |= access
    corpus = build(f"hf://datasets/org/notes/{TABLE}").json["corpus"]
    assert support.run("copy", corpus, tmp_path / "copy", "--store", tmp_path / "store").code == code
    veritok.copy(corpus, tmp_path / "copy", tmp_path / "store", include=["raw"])
    (run,) = read_runs(Store.open(tmp_path / "copy"), corpus)
    assert ("org/notes" in str(run.origins)) == (code == 0)


def test_a_file_that_is_not_the_listed_one_is_refused(hub, build):
    path = hub.path_of(OLD, TABLE)
    path.write_bytes(path.read_bytes()[::-1])
    assert "has the wrong checksum" in build(f"hf://datasets/org/notes@{OLD}/{TABLE}").err


def test_a_file_is_one_request_and_without_a_checksum_is_still_fetched_once(hub, build, tmp_path):
    hub.add("a b#1.jsonl", b'{"text": "Far down."' + b" " * 20 * 2**20 + b"}")
    for _ in range(2):
        assert texts_of(tmp_path, build(f"hf://datasets/org/notes@{OLD}/*.jsonl")) == ["Far down."]
    assert [request.method for request in hub.requests if "/resolve/" in request.path] == ["GET"]


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(hub, build, static_server, tmp_path):
    other = static_server(hub.path_of(OLD, ""))
    hub.fail("/resolve/", status=302, headers={"Location": f"{other.url}/{TABLE}"}, times=2)
    other.fail(cut_after=100)
    outcome = build(f"hf://datasets/org/notes@{OLD}/{TABLE}", HF_TOKEN="hf_mine")
    assert texts_of(tmp_path, outcome) == TEXTS[OLD][:1]
    assert [request.headers["Authorization"] for request in hub.gets("/resolve/")] == ["Bearer hf_mine"] * 2
    assert [(each.headers.get("Authorization"), each.headers.get("Range")) for each in other.requests] == [
        (None, None),
        (None, "bytes=100-"),
    ]


def throttle_each_request(hub):
    """The first time that the hub is asked anything, and the third, it answers 429."""
    respond, asked = hub.respond, Counter()

    def throttled(request, body):
        asked[request.method, request.path] += 1
        is_refused = asked[request.method, request.path] in (1, 3)
        return (429, {"RateLimit": '"api";r=0;t=0'}, b"") if is_refused else respond(request, body)

    hub.respond = throttled


def test_429_means_wait_on_every_request_for_a_dataset(hub, build, tmp_path):
    throttle_each_request(hub)
    assert texts_of(tmp_path, build("hf://datasets/org/notes/data/train-*")) == TEXTS[NEW]


def test_429_means_wait_for_a_tokenizer_and_never_an_older_one_from_the_cache(hub, tmp_path):
    env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": "", "HF_HUB_DISABLE_TELEMETRY": "1"}
    support.write(tmp_path / "home/hub/models--org--notes/refs/main", OLD)
    support.write(tmp_path / f"home/hub/models--org--notes/snapshots/{OLD}/tokenizer.json", "stale")
    throttle_each_request(hub)
    command = "tokenizer", "import", "hf:org/notes", "--store", tmp_path / "store"
    outcome = processes.finish(processes.start(*command, env=env))
    assert outcome.code == 0, outcome.err
    assert hub.gets(f"{NEW}/tokenizer.json")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("org/notes", "holds the splits test, train"),
        ("org/notes@v9", "has no revision 'v9'"),
        ("org/notes/data/none-*", "no file matches"),
        ("org/other", "the hub has no dataset 'org/other'"),
        ("org/shut", "is gated"),
    ],
)
def test_a_refusal_names_its_cause(build, path, message):
    outcome = build(f"hf://datasets/{path}")
    assert outcome.code
    assert message in outcome.err


@pytest.fixture
def classify(build, tmp_path):
    texts = support.write(tmp_path / "a.jsonl", support.jsonl([{"text": "river study"}, {"text": "click casino"}]))
    filters = 'source.filters=[{{use="fasttext", model="{}", label="hq", min=0.5}}]'
    return lambda model: build(texts, "--set", filters.format(model))


def test_a_model_is_read_at_one_commit_fetched_once_and_known_to_be_open(hub, classify, tmp_path):
    first, pinned = classify("hf://org/notes/model.bin"), f"hf://org/notes@{NEW}/model.bin"
    assert texts_of(tmp_path, first) == ["river study"]
    assert pinned in first.err
    (run,) = read_runs(Store.open(tmp_path / "store"), first.json["corpus"])
    assert list(run.published().origins.values()) == [pinned]
    fetched = len(hub.gets("/resolve/"))
    again = classify(pinned)
    assert (again.json["corpus"], len(hub.gets("/resolve/"))) == (first.json["corpus"], fetched)
    assert "can move" not in again.err


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("org/notes", "the model of the filter fasttext is one file"),
        ("org/notes/other.bin", "other.bin: no such file"),
        ("org/other/model.bin", "the hub has no model 'org/other'"),
        ("org/shut/model.bin", "is gated"),
    ],
)
def test_a_model_s_refusal_names_its_cause(classify, path, message):
    outcome = classify(f"hf://{path}")
    assert outcome.code
    assert message in outcome.err


def test_a_listing_that_outlasts_the_clients_own_patience_loses_no_file(hub, build, tmp_path):
    hub.fail("/tree/", status=429, headers={"RateLimit": '"api";r=0;t=0'}, times=7)
    assert texts_of(tmp_path, build(f"hf://datasets/org/notes@{OLD}/data/train-*")) == TEXTS[OLD]
