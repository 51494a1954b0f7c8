"""Nothing that a builder removed, and nothing about the builder's machine, is in any byte of what they publish."""

import base64
import io
import json
import platform
import tarfile
from contextlib import suppress
from urllib.parse import unquote

import pyarrow.parquet as pq
import pytest

import veritok
from tests import builds
from tests.support import jsonl, prose
from tests.web_servers import StaticServer

TAKEN_DOWN = "Quenby Ashgrove kept a diary of her illness, and wishes that she had never put it on the web."
BENCHMARK = "Which lighthouse of the Zarathian coast was lit for the very first time in the winter of the comet?"
SECRETS = {
    "masked addresses": ["intext", "intitle", "inurl", "infield", "inid", "indropped", "inpath", "93.184.216.34"],
    "what was taken down": ["quenby", "ashgrove", "illness", "confession", "marrowby"],
    "the list": ["solicitor"],
    "the benchmark": ["zarathian", "private-exam"],
    "a file that was passed over": ["hunter2", ".env"],
}


def page(number, **fields):
    return {
        "id": number,
        "title": f"Page {number}",
        "url": f"https://a.example/{number}",
        "text": prose(number),
    } | fields


def tar(members):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return sink.getvalue()


@pytest.fixture
def built(project):
    """A signed dataset in which each secret was planted, and what of the builder's machine must not show."""
    diary = {"title": "Quenby Ashgrove's diary", "url": "https://ashgrove.example/quenby", "text": TAKEN_DOWN}
    pages = [
        page(1, text=f"{prose(1)} Write to intext@mail.org, at 93.184.216.34."),
        page(2, title="From intitle@mail.org", url="https://a.example/?to=inurl%40mail.org", by=["infield@mail.org"]),
        page(3, id="inid@mail.org"),
        page(4, title="indropped@mail.org", url="https://spam.example/indropped@mail.org"),
        page(5, title="indropped@mail.org", url="https://a.example/indropped@mail.org", text=prose(2)),
        page(6, id="quenby-diary", **diary),
        page(7, **diary | {"url": "https://spam.example/quenby"}),
        page(8, text=f"{prose(8)} {BENCHMARK}"),
    ]
    project.write("served/pages.tar", tar({"pages.jsonl": jsonl(pages), ".env": b"PASSWORD=hunter2"}))
    for name, text in ("confession.md", "Marrowby did it."), ("inpath@mail.org.md", prose(20)), ("tides.md", prose(21)):
        project.write(f"notes/{name}", text)
    project.write("private-exam.jsonl", [{"text": BENCHMARK}])
    project.write("removed.txt", "# Her solicitor wrote.\nhttps://ashgrove.example/quenby\nnotes:confession.md\n")
    key = veritok.keygen(project.folder / "key").private_key
    server = StaticServer(project.folder / "served")
    web = {"name": "web", "files": f"{server.url}/pages.tar", "members": "*.jsonl", "keep": "by"}
    sources = [
        web | {"filters": [{"use": "url", "block": "spam.example"}, "pii"]},
        {"name": "notes", "files": str(project.folder / "notes"), "filters": "pii"},
    ]
    corpus = {"exclude": "removed.txt", "decontaminate": "private-exam.jsonl", "dedup": "near"}
    recipe = {"name": "test", "folder": str(project.folder), "source": sources, "corpus": corpus}
    result = builds.build(recipe | {"tokenizer": {"vocab_size": 400}}, project.store, key=key)
    server.stop()
    assert result.dropped == {"contaminated": 1, "duplicate": 1, "excluded": 3, "url": 1}
    return {"the machine": [str(project.folder.parent), server.url.partition("//")[2], f'"{platform.node()}"']}


def decoded(folder, tokenizer):
    """Every name and byte, with Parquet unpacked, token ids decoded, and signatures and URLs spelt out."""
    for path in folder.rglob("*"):
        yield str(path.relative_to(folder))
        data = path.read_bytes() if path.is_file() else b""
        yield data.decode(errors="replace")
        for row in pq.read_table(path).to_pylist() if data.startswith(b"PAR1") else ():
            yield str(row) + tokenizer.decode(row.get("input_ids", []))
        with suppress(ValueError, KeyError, TypeError):
            yield base64.b64decode(json.loads(data)["payload"]).decode()


def found_in(folder, project, secrets):
    text = unquote("\n".join(decoded(folder, veritok.load_tokenizer("test", project.store)))).lower()
    assert prose(21).lower() in text
    return [word for words in secrets.values() for word in words if word.lower() in text]


def test_a_default_copy_writes_nothing(project, built, tmp_path):
    outcome = project.run("copy", "test", tmp_path / "public")
    assert (outcome.code, (tmp_path / "public").exists()) == (2, False)


def test_no_decoded_byte_of_what_is_published_holds_a_secret(project, built, tmp_path):
    public = tmp_path / "public"
    assert project.run("copy", "test", public / "store", "--without", "raw").code == 0
    veritok.fetch("test", public / "files", project.store)
    veritok.write_report("test", public / "report.html", project.store)
    assert found_in(public, project, SECRETS | built) == []
    assert veritok.audit("test", public / "store", all=True, raw=project.store, workers=1).ok


def test_the_search_finds_the_secrets_in_a_backup_but_nothing_of_the_machine(project, built, tmp_path):
    assert project.run("copy", "test", tmp_path / "backup", "--with", "raw").code == 0
    in_no_file = {"inpath", "private-exam"}
    wanted = [word for words in SECRETS.values() for word in words if word not in in_no_file]
    assert found_in(tmp_path / "backup", project, SECRETS | built) == wanted
