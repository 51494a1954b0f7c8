"""Whatever a user's function does, the command's exit code and output stay true."""

import json
import os
import subprocess
import sys

import pytest

RECIPE = '[source]\nfiles = "a.jsonl"\nfilters = [{ use = "python", file = "steps.py" }]\n'


@pytest.fixture
def command(project):
    project.write("a.jsonl", [{"id": name, "text": f"About {name}."} for name in ("first", "second", "third")])
    project.write("test.toml", RECIPE)

    def run(*words, **variables):
        arguments = [sys.executable, "-m", "veritok", *words, "--store", project.store]
        return subprocess.run(
            arguments, cwd=project.folder, env=os.environ | variables, capture_output=True, text=True, timeout=60
        )

    return run


def at_the_second(project, statement):
    header = "import ctypes, os, re, subprocess, sys\ndef clean(document):\n    if document.id == 'data:second':\n"
    project.write("steps.py", f"{header}        {statement}\n    return document.text\n")


@pytest.mark.parametrize(
    ("statement", "fate", "workers"),
    [
        ("os._exit(0)", "ended its process with status 0", "1"),
        ("ctypes.string_at(0)", "crashed with signal 11", "1"),
        ("ctypes.string_at(0)", "crashed with signal 11", "2"),
        ("re.fullmatch('(a*)*b', 'a' * 99)", "took over 2 seconds", "1"),
    ],
)
@pytest.mark.slow
def test_a_function_that_exits_crashes_or_hangs_names_the_document(project, command, statement, fate, workers):
    at_the_second(project, statement)
    outcome = command("build", "test.toml", "--workers", workers, VERITOK_FILTER_SECONDS="2")
    assert outcome.returncode == 2
    assert f"at the document data:second: clean() {fate}" in outcome.stderr


def test_what_a_function_writes_or_reads_leaves_json_alone(project, command):
    at_the_second(project, "sys.stdout.write('one'); os.write(1, b'two'); os.system('echo three'); sys.stdin.read()")
    outcome = command("build", "test.toml", "--until", "corpus", "--workers", "1", "--json")
    assert json.loads(outcome.stdout)["documents"] == 3
    assert [word for word in ("one", "two", "three") if word not in outcome.stderr] == []


def test_a_function_that_dies_on_the_auditors_machine_is_no_verdict(project, command):
    at_the_second(project, "os.environ.get('IS_AUDITOR') and os._exit(0)")
    assert command("build", "test.toml", "--until", "corpus", "--name", "test", "--workers", "1").returncode == 0
    assert command("audit", "test", "--all", "--run-code", "--workers", "1", IS_AUDITOR="1").returncode == 4


def test_the_time_limit_is_for_each_document_and_not_for_a_batch(project, command):
    project.write("steps.py", "import time\ndef clean(document):\n    time.sleep(0.8)\n    return document.text\n")
    outcome = command("build", "test.toml", "--until", "corpus", "--workers", "1", "--json", VERITOK_FILTER_SECONDS="2")
    assert json.loads(outcome.stdout)["documents"] == 3
