import subprocess
import sys

from tests.support import write

SCRIPT = """
import os, sys
from veritok.storage.backends import web

read = lambda: b"".join(web.WebFile(sys.argv[1]).blocks())
assert read() == b"content"
parents = web._client()
if not os.fork():
    os._exit(0 if web._client() is not parents and read() == b"content" else 1)
assert os.wait()[1] == 0 and web._client() is parents and read() == b"content"
"""


def test_a_forked_child_gets_connections_of_its_own(tmp_path, serve_folder):
    write(tmp_path / "file", "content")
    done = subprocess.run([sys.executable, "-c", SCRIPT, f"{serve_folder(tmp_path)}/file"], capture_output=True)
    assert done.returncode == 0, done.stderr
