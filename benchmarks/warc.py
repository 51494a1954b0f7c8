"""Take WARC files to tokens by FineWeb's whole recipe, with veritok and with datatrove, and print the ratio.

    python benchmarks/warc.py PAGES.tar.xz TOKENIZER_JSON MODEL [--copies 12] [--trafilatura VERSION] [--alone]

Both sides find the main text, keep English by the same fastText model, apply Gopher's, C4's and FineWeb's rules, drop
near-duplicates, mask addresses and tokenize. Neither blocks any site. veritok builds the recipe that `init --preset
fineweb` writes, and each figure is a whole command from an empty folder.

The saved pages are written as Common Crawl would, in one file for each core, as datatrove shares out whole files. Each
copy of a page has a URL and a record id of its own. On both sides the copies go through extraction and all filters,
and are then dropped as near-duplicates, so only one of them is tokenized. Copies bring no new words, which spares
veritok's fastText filter some of the work that a real crawl would give it.
"""

import argparse
import gzip
import json
import tarfile
import tempfile
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

from compare import CORES, PEERS, install_peers
from measure import HEADINGS, VERITOK, measure, median

CRAWL_PEERS = ["warcio", "faust-cchardet", "python-magic", "fasttext-numpy2-wheel", "fasteners", "xxhash<4"]
TRAFILATURA = "1.11.0"
"""The newest that datatrove's requirements allow."""
STEPS = {
    "Trafilatura": "extraction",
    "LanguageFilter": "fasttext",
    "GopherRepetitionFilter": "gopher_repetition",
    "GopherQualityFilter": "gopher_quality",
    "C4QualityFilter": "c4",
    "FineWebQualityFilter": "fineweb",
    "MinhashDedupFilter": "duplicates",
}


def record(kind: str, url: str, content_type: str, block: bytes, *more: str) -> bytes:
    """As a gzip member of its own."""
    header = [
        "WARC/1.0",
        f"WARC-Type: {kind}",
        "WARC-Date: 2024-05-18T00:00:00Z",
        f"WARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, f'{url}#{kind}').urn}>",
        f"Content-Length: {len(block)}",
        f"Content-Type: {content_type}",
        f"WARC-Target-URI: {url}",
        *more,
    ]
    return gzip.compress(b"%b\r\n\r\n%b\r\n\r\n" % ("\r\n".join(header).encode(), block), 6, mtime=0)


def capture(number: int, page: bytes) -> bytes:
    """The three records that Common Crawl has for a page."""
    host = f"site-{number}.example"
    url, asked = f"https://{host}/", f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()
    served = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (len(page), page)
    identified = "WARC-Identified-Payload-Type: text/html"
    return (
        record("request", url, "application/http; msgtype=request", asked)
        + record("response", url, "application/http; msgtype=response", served, identified)
        + record("metadata", url, "application/warc-fields", b"fetchTimeMs: 100\r\n")
    )


def write_crawl(archive: Path, folder: Path, copies: int) -> int:
    """Returns the number of pages. The copies of one are far apart, or trafilatura would cut them as repeats."""
    with tarfile.open(archive) as saved:
        pages = [file.read() for member in saved if (file := saved.extractfile(member))] * copies
    folder.mkdir()
    for part in range(CORES):
        numbers = range(part * len(pages) // CORES, (part + 1) * len(pages) // CORES)
        with (folder / f"{part}.warc.gz").open("wb") as file:
            file.writelines(capture(number, pages[number]) for number in numbers)
    return len(pages)


def pages_left(build: dict[str, Any]) -> list[int]:
    """After each of the `STEPS`. What no filter dropped, and is no duplicate, had no text."""
    dropped, filters = Counter(build["dropped"]), list(STEPS.values())[1:-1]
    lost = [*(dropped[name] for name in filters), dropped["duplicate"] + dropped["near_duplicate"]]
    return [build["documents"] + sum(lost[step:]) for step in range(len(STEPS))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--copies", type=int, default=12)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--trafilatura", default=TRAFILATURA, help="its version")
    parser.add_argument("--alone", action="store_true", help="run only veritok")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    args = parser.parse_args()
    peers = [*PEERS, *CRAWL_PEERS, f"trafilatura=={args.trafilatura}"]
    python = None if args.alone else install_peers(args.peers.absolute(), peers)
    script, tokenizer, model = Path(__file__).with_name("peers.py"), args.tokenizer.absolute(), args.model.absolute()

    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as scratch:
        crawl, recipe = Path(scratch, "crawl"), Path(scratch, "fineweb.toml")
        pages = write_crawl(args.pages, crawl, args.copies)
        measure([*VERITOK, "init", crawl, "--preset", "fineweb", "--language", "en", "--output", recipe])
        keys = f"source.filters.0.model={model}", f"tokenizer.from={tokenizer}", "shards.eos=</s>"
        build = [*VERITOK, "build", recipe, *(f"--set={key}" for key in keys), "--no-prefect", "--json"]
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": f"{scratch}/hub"}  # datatrove copies the model there
        for _ in range(args.repeat):
            with tempfile.TemporaryDirectory(dir=scratch) as work:
                ours.append(measure([*build, "--store", f"{work}/before"]))
                if python:
                    peer = [python, script, "fineweb", crawl, tokenizer, f"{work}/datatrove", CORES, model]
                    theirs.append(measure(peer, offline))
                    ours.append(measure([*build, "--store", f"{work}/after"]))
    print(f"| {pages:,} pages, {CORES} cores | {HEADINGS} | pages left after {' | '.join(STEPS.values())} |")
    print(f"|---|{'--:|' * (4 + len(STEPS))}")
    print(f"| veritok | {median(ours)} | {' | '.join(map(str, pages_left(json.loads(ours[0].output))))} |")
    if theirs:
        left = json.loads(theirs[0].output)
        print(f"| datatrove | {median(theirs)} | {' | '.join(str(left[step]) for step in STEPS)} |")
        print(f"\nveritok is {median(theirs).wall / median(ours).wall:.1f} times as fast.")


if __name__ == "__main__":
    main()
