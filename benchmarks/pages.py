"""Find the main text of saved web pages with veritok and with trafilatura, and print their scores and CPU times.

    python benchmarks/pages.py PAGES_FOLDER LABELS.jsonl [--repeat 5] [--peers FOLDER]

veritok's time is that of a whole one-worker `build --until corpus` from an empty store. trafilatura's is that of its
`extract` calls alone, on pages that are already in memory. Each label has a page's `file`, passages that its main text
`has`, and passages that it `lacks`.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from compare import install_peers
from measure import VERITOK, measure

import veritok


def scores(labels: Path, texts: dict[str, str]) -> str:
    found = missed = kept = lost = 0
    for label in map(json.loads, labels.read_bytes().splitlines()):
        text = " ".join(texts.get(label["file"], "").split())
        hits, extras = (sum(" ".join(each.split()) in text for each in label[key]) for key in ("has", "lacks"))
        found, missed, kept, lost = found + hits, missed + len(label["has"]) - hits, kept + extras, lost + (not hits)
    figures = found / (found + kept), found / (found + missed), 2 * found / (2 * found + kept + missed)
    return " | ".join([*(f"{figure:.3f}" for figure in figures), str(lost)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    args = parser.parse_args()
    python = install_peers(args.peers.absolute(), ["trafilatura==2.4.0"])
    script = Path(__file__).with_name("peers.py")
    build = [*VERITOK, "build", args.pages, "--name", "pages", "--until", "corpus", "--workers", 1, "--no-prefect"]

    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(args.repeat):
            store = f"{scratch}/store-{number}"
            ours.append(measure([*build, "--store", store]).cpu)
            peer = json.loads(measure([python, script, "extract", args.pages]).output)
            theirs.append(peer["cpu"])
        veritok.fetch("pages", f"{scratch}/corpus", store=store)
        texts = {row["title"]: row["text"] for row in pq.read_table(f"{scratch}/corpus/train").to_pylist()}
    print("| | precision | recall | F1 | pages lost | CPU s |\n|---|--:|--:|--:|--:|--:|")
    print(f"| trafilatura, `extract` alone | {scores(args.labels, peer['texts'])} | {statistics.median(theirs):.1f} |")
    print(f"| veritok, a whole build | {scores(args.labels, texts)} | {statistics.median(ours):.1f} |")
    ratios = sorted(own / other for own, other in zip(ours, theirs, strict=True))
    print(f"\nveritok takes {statistics.median(ratios):.2f} of the time ({ratios[0]:.2f} to {ratios[-1]:.2f}).")


if __name__ == "__main__":
    main()
