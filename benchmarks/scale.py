"""Show how time and memory grow from a dump to the same ten times over, and the same for dumps of tiny pages.

    python benchmarks/scale.py DUMP.xml.bz2 TOKENIZER [--times 10] [--tiny PAGES] [--peers FOLDER]

Each copy of a page gets its own id, title and first sentence, so none is a duplicate. Copies bring few new words, which
spares the encoders of both the build and the audit. TOKENIZER is anything that `tokenizer.from` takes: training is left
out, as `sample_bytes` bounds it and not the dump. With `--peers`, those run too. Needs `lbzip2` on PATH.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

from compare import PEERS_GIVEN, install_peers, run_peers
from measure import FIGURES, HEADINGS, VERITOK, Command, Cost, measure

from veritok._formats.segments import UnitBlock, segments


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


def run(
    label: str, header: bytes, pages: Iterable[bytes], tokenizer: str, peers: Path | None = None
) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        dump, store = Path(scratch, "dump.xml.bz2"), Path(scratch, "store")
        size = write_dump(dump, header, pages)
        commands: dict[str, Command] = {
            "build": ["build", dump, "--set", f"tokenizer.from={tokenizer}", "--name", "scale", "--json"],
            "verify": ["verify", "scale"],
            "audit --all": ["audit", "scale", "--all"],
        }
        costs = {name: measure([*VERITOK, *words, "--store", store]) for name, words in commands.items()}
        if peers:
            costs[PEERS_GIVEN] = dict(run_peers(install_peers(peers.absolute()), dump, Path(scratch)))[PEERS_GIVEN]
        built = json.loads(costs["build"].output)
        files = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
    made = f"{built['documents']:,} documents, {built['tokens']:,} tokens"
    stored = f"a store of {sum(files) / 1e6:,.0f} MB in {len(files):,} files"
    print(f"| **{label}**: {size / 1e6:,.0f} MB of XML, {made}, {stored} | | | | |")
    for name, cost in costs.items():
        print(f"| {name} | {cost} |", flush=True)
    return costs


def show_growth(small: dict[str, Cost], large: dict[str, Cost]) -> None:
    print("| **the second over the first** | | | | |")
    for name in small:
        ratios = (getattr(large[name], figure) / getattr(small[name], figure) for figure in FIGURES)
        print(f"| {name} | {' | '.join(f'{ratio:.1f}' for ratio in ratios)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dump", type=Path)
    parser.add_argument("tokenizer")
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--tiny", type=int, default=0, help="how many tiny pages the larger such dump has")
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment")
    args = parser.parse_args()

    print(f"| | {HEADINGS} |\n|---|--:|--:|--:|--:|")
    with tempfile.NamedTemporaryFile() as plain:
        subprocess.run(["lbzip2", "-d", "-c", args.dump], stdout=plain, check=True)
        export = Path(plain.name)
        header = next(parts(export))
        if args.times:
            sizes = 1, args.times
            show_growth(*(run(f"the dump × {n}", header, copies(export, n), args.tokenizer, args.peers) for n in sizes))
    if args.tiny:
        sizes = args.tiny // 10, args.tiny
        show_growth(*(run(f"{n:,} tiny pages", header, tiny_pages(n), args.tokenizer) for n in sizes))


if __name__ == "__main__":
    main()
