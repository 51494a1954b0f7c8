"""Show how time and memory grow: a dump, the same ten times over, and dumps of tiny pages.

    python benchmarks/scale.py DUMP.xml.bz2 TOKENIZER [--times 10] [--tiny 2000000]

Each copy of a page gets its own id, title and first sentence, so none is a duplicate. TOKENIZER is anything that
`tokenizer.from` takes: training is left out, as `sample_bytes` bounds it and not the dump. Needs `lbzip2` on PATH.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

from measure import HEADINGS, VERITOK, measure

from veritok._formats.segments import UnitBlock, segments

READ_ALL = """
import sys, veritok
print(sum(1 for _ in veritok.open_dataset("scale", sys.argv[1]).sequences(2048, seed=0)))
"""


def parts(export: Path) -> Iterator[bytes]:
    """The header, then each page. They are streamed, as a command's peak memory counts its parent's."""
    with export.open("rb") as file:
        pieces = (UnitBlock(data, True) for data in iter(partial(file.read, 2**20), b""))
        for segment in segments(pieces, b"<page>", with_head=True):
            yield segment.data.partition(b"</mediawiki>")[0]


def copies(export: Path, times: int) -> Iterator[bytes]:
    numbers = count(1)
    for copy in range(times):
        for page, number in zip(islice(parts(export), 1, None), numbers, strict=False):
            page = re.sub(rb"<id>\d+", b"<id>%d" % number, page, count=1).replace(b"</title>", b" %d</title>" % copy)
            yield re.sub(rb"(<text [^>]*[^/]>)(?!#)", rb"\1This is page %d.\n" % number, page, count=1)


def tiny_pages(pages: int) -> Iterator[bytes]:
    for n in range(1, pages + 1):
        text = b"'''Place %d''' is a [[village]] of %d people." % (n, n * 7919 % 9973)
        time = b"<timestamp>2024-01-01T00:00:00Z</timestamp>"
        revision = b"<revision><id>%d</id>%s<text>%s</text></revision>" % (n, time, text)
        yield b"<title>Place %d</title><ns>0</ns><id>%d</id>%s</page>\n" % (n, n, revision)


def write_dump(path: Path, header: bytes, pages: Iterable[bytes]) -> int:
    """Write one bz2 stream, and return the size of the XML."""
    with path.open("wb") as file, subprocess.Popen(["lbzip2"], stdin=subprocess.PIPE, stdout=file) as packer:
        assert packer.stdin
        size = packer.stdin.write(header) + sum(packer.stdin.write(b"<page>" + page) for page in pages)
        return size + packer.stdin.write(b"</mediawiki>\n")


def run(label: str, header: bytes, pages: Iterable[bytes], tokenizer: str, *, on_one_too: bool = False) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        dump, store = Path(scratch, "dump.xml.bz2"), Path(scratch, "store")
        size = write_dump(dump, header, pages)
        build = [*VERITOK, "build", dump, "--set", f"tokenizer.from={tokenizer}", "--json"]
        cost = measure([*build, "--store", store, "--name", "scale"])
        built = json.loads(cost.output)
        stages = ", ".join(f"{stage} {tally['seconds']:.1f}" for stage, tally in built["stages"].items())
        files = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
        made = f"{built['documents']:,} documents, {built['tokens']:,} tokens"
        stored = f"a store of {sum(files) / 1e6:,.0f} MB in {len(files):,} files"
        print(f"| **{label}**: {size / 1e6:,.0f} MB of XML, {made}, {stored} | | | | |")
        print(f"| build ({stages}) | {cost} |")
        if on_one_too:
            print(f"| build on 1 worker | {measure([*build, '--store', Path(scratch, 'single'), '--workers', 1])} |")
        measure([*build, "--store", store, "--name", "other", "--set", "source.share=0.99", "--until", "corpus"])
        commands = {
            "verify": [*VERITOK, "verify", "scale", "--store", store],
            "prove": [*VERITOK, "prove", "scale", "--id", f"{next(iter(built['sources']))}:2", "--store", store],
            "diff": [*VERITOK, "diff", "other", "scale", "--store", store],
            "read all sequences": [sys.executable, "-c", READ_ALL, store],
        }
        for name, command in commands.items():
            print(f"| {name} | {measure(command)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dump", type=Path)
    parser.add_argument("tokenizer")
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--tiny", type=int, default=2_000_000)
    args = parser.parse_args()

    print(f"| | {HEADINGS} |\n|---|--:|--:|--:|--:|")
    with tempfile.NamedTemporaryFile() as plain:
        subprocess.run(["lbzip2", "-d", "-c", args.dump], stdout=plain, check=True)
        export = Path(plain.name)
        header = next(parts(export))
        for times in (1, args.times) if args.times else ():
            run(f"the dump × {times}", header, copies(export, times), args.tokenizer, on_one_too=True)
    for pages in (args.tiny // 10, args.tiny) if args.tiny else ():
        run(f"{pages:,} tiny pages", header, tiny_pages(pages), args.tokenizer)


if __name__ == "__main__":
    main()
