"""Every example in the docs that can run offline does. `pages.py` says how a page marks the others."""

import bz2
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import s3fs

from tests import servers, support
from tests.docs import mirrored
from tests.docs.pages import NEEDS, PAGES, ROOT, blocks, name_of, read
from tests.veritok.formats.samples import warc, wet
from tests.web_servers import MirrorServer, write_crawl
from veritok._cli.common import parse

SETTINGS = {
    **dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], "http://127.0.0.1:9"),  # no network
    "no_proxy": "127.0.0.1,localhost",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",  # its default is too short on a busy machine
}


def examples(page):
    found = (block for block in blocks(page) if block.language in ("sh", "python") or block.file_name)
    return [block for block in found if not block.needs and not block.run_by]


def as_shell(block, mirror):
    if block.file_name:
        name, code = block.file_name, mirrored.with_mirror(block.code, mirror)
        return f"mkdir -p {Path(name).parent}\nprintf %s {shlex.quote(code)} > {name}"
    if block.language == "python":
        return f"python -c {shlex.quote(block.code)}"
    return re.sub(r"(?m)^(\S.*?) +# exits (\d+)\b.*", r"code=0; \1 || code=$?; test $code = \2", block.code)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """Stands in for Wikimedia and Common Crawl, with the demo's pages."""
    server = MirrorServer(tmp_path_factory.mktemp("mirror"))
    for wiki in "simplewiki", "enwiki":
        server.publish(wiki, "20240801", [bz2.compress(read("configs/demo.xml").replace("demowiki", wiki).encode())])
    texts = [json.loads(line)["text"] for line in read("configs/demo-web.jsonl").splitlines()]
    for format, write in ("wet", wet), ("warc", warc):
        parts = [write(f"{text} {support.prose(part, 8)}" for text in texts) for part in range(200)]
        write_crawl(server.root, "CC-MAIN-2024-10", parts, format)
    yield server.url
    server.stop()


@pytest.fixture
def buckets(page, tmp_path):
    """The settings of an S3 server that has the page's buckets, empty."""
    if not (names := {name for block in examples(page) for name in re.findall(r"s3://([\w-]+)", block.code)}):
        yield {}
        return
    with servers.s3_server(tmp_path / "s3") as endpoint:
        for name in names - {servers.BUCKET}:
            s3fs.S3FileSystem(endpoint_url=endpoint).call_s3("create_bucket", Bucket=name)
        yield {"AWS_ENDPOINT_URL": endpoint}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_a_pages_examples_run_in_order(page, mirror, buckets, tmp_path):
    folder = tmp_path / "clone"
    folder.mkdir()
    for name in "examples", "configs":
        (folder / name).symlink_to(ROOT / name)
    command = shlex.join([sys.executable, mirrored.__file__, mirror])
    support.write(tmp_path / "bin/veritok", f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {**SETTINGS, **buckets, "PATH": path, "PREFECT_HOME": str(tmp_path / "prefect")}
    script = support.write(tmp_path / "page.sh", "\n".join(as_shell(block, mirror) for block in examples(page)))
    with servers.running(["bash", "-exo", "pipefail", script], folder, settings) as shell:
        assert shell.wait() == 0, (folder / "log").read_text()[-6000:]
    assert "error: unexpected" not in (folder / "log").read_text()  # a crash exits 1 too


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_an_example_is_left_out_only_for_a_known_reason_or_to_another_test(page):
    assert not re.search(r"(?m)<!-- not run|^ +```", read(page))  # neither would be seen
    for block in blocks(page):
        assert block.language in ("sh", "python", "toml", "yaml", "json", "text", ""), block.code
        assert block.language != "sh" or "&&" not in block.code, "the shell would ignore a failure before &&"
        assert block.needs in (None, *NEEDS), block.code
        assert not block.run_by or page.name in read(block.run_by), block.code


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_what_cannot_run_offline_at_least_parses(page):
    for block in (block for block in blocks(page) if block.needs):
        if block.language == "python":
            compile(block.code, page, "exec")
        elif block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
            for words in re.findall(r"(?m)^veritok ([^|>&\n]*)", block.code):
                assert callable(parse(shlex.split(words, comments=True)))
