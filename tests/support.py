"""Small input files, ways to damage a store, and commands."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import os
import random
import subprocess
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from veritok import _cli as cli
from veritok.storage.store import object_key

HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="{language}">
  <siteinfo>
    <sitename>Test</sitename>
    <dbname>{database}</dbname>
    <base>https://wiki.example/wiki/Main_Page</base>
    <namespaces>
      <namespace key="0" />
      <namespace key="1">Talk</namespace>
      <namespace key="6">File</namespace>
      <namespace key="10">Template</namespace>
      <namespace key="14">Category</namespace>
    </namespaces>
  </siteinfo>
"""
FOOTER = "</mediawiki>\n"

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]


def prose(seed, words=120):
    """Invented sentences, the same for the same seed and unlike those for any other."""
    rng = random.Random(seed)
    picked = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 3))) for _ in range(words)]
    return " ".join(" ".join(picked[start : start + 12]).capitalize() + "." for start in range(0, words, 12))


def page(number, text=None, *, title=None, ns=0, redirect=False):
    text = prose(number) if text is None else text
    return f"""  <page>
    <title>{escape(title or f"Page {number}")}</title>
    <ns>{ns}</ns>
    <id>{number}</id>{'<redirect title="Page 1" />' if redirect else ""}
    <revision>
      <id>{1000 + number}</id>
      <timestamp>2024-05-06T07:08:09Z</timestamp>
      <contributor><ip>192.0.2.1</ip></contributor>
      <model>wikitext</model>
      <text bytes="{len(text.encode())}" xml:space="preserve">{escape(text)}</text>
    </revision>
  </page>
"""


def pages(count, first=1):
    """Articles; but ids that end in 7 are redirects, in 8 talk pages, and in 9 copies of the page eight before."""
    return [
        page(n, prose(n - 8 if n % 10 == 9 else n), ns=int(n % 10 == 8), redirect=n % 10 == 7)
        for n in range(first, first + count)
    ]


def export(page_list, *, database="testwiki", language="en"):
    return (HEADER.format(database=database, language=language) + "".join(page_list) + FOOTER).encode()


def multistream(page_list, per_stream=10, *, database="testwiki"):
    """The same export as Wikimedia packs it: a bz2 stream for the header, for each few pages, and for the footer."""
    groups = ["".join(page_list[start : start + per_stream]) for start in range(0, len(page_list), per_stream)]
    parts = [HEADER.format(database=database, language="en"), *groups, FOOTER]
    return b"".join(bz2.compress(part.encode()) for part in parts)


COMPRESSORS = {
    "none": bytes,
    "bz2": bz2.compress,
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
}


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else table, sink, **options)
    return sink.getvalue()


def write(path, data):
    """A list is written as JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(data) if isinstance(data, list) else data.encode() if isinstance(data, str) else data)
    return path


def flip_a_bit(path, position=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if position is None else position] ^= 1
    path.write_bytes(data)


def object_path(store, digest):
    return Path(store, object_key(digest))


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments):
    """Run a command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = cli.run([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


_CAPPED = """
import json, resource, runpy, sys
file, name, arguments, seconds, memory = json.load(sys.stdin)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
if sys.platform == "linux":  # not RLIMIT_AS: libraries reserve addresses for each processor, and never use them
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
print(json.dumps(runpy.run_path(file)[name](*arguments)))
"""


def capped(function, *arguments, seconds=30, memory=2**31):
    """Call a test module's function, with JSON in and out, in a process that ends at so much CPU time or memory."""
    call = json.dumps([function.__code__.co_filename, function.__name__, arguments, seconds, memory])
    root = Path(__file__).parent.parent
    # Each thread of a numeric library reserves memory, so the cap would depend on the number of cores.
    env = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, "-c", _CAPPED]
    child = subprocess.run(command, input=call, cwd=root, env=env, capture_output=True, text=True)
    assert child.returncode == 0, f"exit {child.returncode}: {child.stderr[-2000:]}"
    return json.loads(child.stdout)


def run_capped(*arguments, seconds=60, memory=700 * 2**20):
    """Run a command under those caps."""
    return Outcome(*capped(_outcome_of, *map(str, arguments), seconds=seconds, memory=memory))


def _outcome_of(*arguments):
    return astuple(run(*arguments))
