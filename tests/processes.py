"""Builds in processes of their own, to be killed, and what must hold of a store whatever happened to them."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import tomli_w

from tests import support
from tests.servers import wait_until
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.store import OBJECTS, Store


def publish_month(mirror, date="20240701", pages=300):
    """A dump in three parts."""
    parts = [support.multistream(support.pages(pages // 3, 1 + part * pages // 3)) for part in range(3)]
    mirror.publish("testwiki", date, parts)


def monthly_recipe(mirror):
    """As TOML text."""
    source = {"wiki": "testwiki", "mirror": mirror.url, "unit_size": "16KiB"}
    return tomli_w.dumps(
        {"name": "monthly", "source": source, "tokenizer": {"vocab_size": 400}, "shards": {"size": "64KiB"}}
    )


def start(*arguments, env=None, **options):
    """Start `veritok` as a terminal would: leading a session, and open to Ctrl-C even if the tests aren't."""
    script = "import signal as s, veritok._cli as cli; s.signal(s.SIGINT, s.default_int_handler); cli.main()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env={**os.environ, **(env or {})}, start_new_session=True, **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return support.Outcome(process.returncode, out, err)


def result_of(process):
    outcome = finish(process)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def family_of(leader):
    """The live processes of a session, orphans included."""
    family = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                family.append(process)
    return family


def workers_of(driver):
    workers = []
    for process in family_of(driver):
        with suppress(psutil.Error):
            if any("popen_loky" in word for word in process.cmdline()):
                workers.append(process)
    return workers


def assert_no_orphans(driver):
    wait_until(lambda: not family_of(driver), "the build's processes to end", 30)


def assert_sound(url):
    """No object is partial, and no ref names anything incomplete."""
    store = Store.open(url)
    for listed in store.backend.list(OBJECTS):
        assert hashlib.sha256(store.backend.read(listed.key)).hexdigest() == listed.key.rpartition("/")[2]
    for name in refs.names(store):
        for entry in refs.history(store, name):
            assert store.has_all(one.digest for one in Artifact.read(store, entry.target).objects())
