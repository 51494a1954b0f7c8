"""Take web pages through the four rule filters to tokens, with veritok and with datatrove, and print the ratio.

    python benchmarks/web.py DOCUMENTS.jsonl.xz TOKENIZER [--megabytes 73] [--repeat 1] [--alone] [--peers FOLDER]

The pages are repeated under new ids, in one file for each core, as datatrove shares out whole files. Neither side looks
for duplicates, and each figure is a whole command from an empty folder.
"""

import argparse
import json
import lzma
import tempfile
from itertools import count, cycle
from pathlib import Path

from compare import CORES, install_peers
from measure import HEADINGS, VERITOK, measure, median

RECIPE = """
[source]
files = "pages/*.jsonl"
filters = [
  { use = "gopher_repetition", language = "en" },  # some pages are in other languages, and datatrove judges them too
  { use = "gopher_quality", language = "en" },
  { use = "c4", language = "en" },
  { use = "fineweb", language = "en" },
]

[corpus]
dedup = "none"
"""


def write_pages(documents: Path, folder: Path, size: int) -> None:
    folder.mkdir()
    pages = cycle(map(json.loads, lzma.decompress(documents.read_bytes()).splitlines()))
    numbers = count()
    for part in range(CORES):
        with (folder / f"{part}.jsonl").open("wb") as file:
            while file.tell() < size / CORES:
                page = next(pages)
                row = {"id": str(next(numbers)), "url": page["url"], "text": page["text"]}
                file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("documents", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("--megabytes", type=int, default=73)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="run only veritok")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    args = parser.parse_args()
    python, script = None if args.alone else install_peers(args.peers.absolute()), Path(__file__).with_name("peers.py")

    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as scratch:
        pages, recipe, tokenizer = Path(scratch, "pages"), Path(scratch, "web.toml"), args.tokenizer.absolute()
        write_pages(args.documents, pages, args.megabytes * 10**6)
        recipe.write_text(RECIPE)
        build = [*VERITOK, "build", recipe, "--set", f"tokenizer.from={tokenizer}", "--set", "shards.eos=</s>"]
        for _ in range(args.repeat):
            with tempfile.TemporaryDirectory(dir=scratch) as work:
                ours.append(measure([*build, "--no-prefect", "--json", "--store", f"{work}/before"]))
                if python:
                    theirs.append(measure([python, script, "filter", pages, tokenizer, f"{work}/datatrove", CORES]))
                    ours.append(measure([*build, "--no-prefect", "--json", "--store", f"{work}/after"]))
                    kept = json.loads(Path(work, "datatrove/logs/stats.json").read_text())[-2]["stats"]["forwarded"]
    print(f"| {CORES} cores | {HEADINGS} | pages kept |\n|---|--:|--:|--:|--:|--:|")
    print(f"| veritok | {median(ours)} | {json.loads(ours[0].output)['documents']:,} |")
    if theirs:
        print(f"| datatrove | {median(theirs)} | {kept:,} |")
        print(f"\nveritok is {median(theirs).wall / median(ours).wall:.1f} times as fast.")


if __name__ == "__main__":
    main()
