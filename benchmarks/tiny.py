"""Show what a file and a page cost when they hold almost no text, as a ratio to another checkout of veritok.

    python benchmarks/tiny.py TOKENIZER BASELINE [--files 3000] [--pages 2000000] [--runs 1]

BASELINE is a folder with the other release's source. Both build the same recipes from a cold store, turn by turn, and
must give the same roots. TOKENIZER is anything that `tokenizer.from` takes. Needs `lbzip2` on PATH.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import VERITOK, Cost, checkout, measure, median
from scale import tiny_pages, write_dump

HEADER = b'<mediawiki xml:lang="en"><siteinfo><base>https://en.wikipedia.org/wiki/Main_Page</base></siteinfo>\n'


def compare(label: str, folder: Path, files: str, tokenizer: str, baseline: Path, runs: int) -> None:
    (recipe := folder / "tiny.toml").write_text(f'[source]\nfiles = ["{files}"]\n', "utf-8")
    costs: dict[str, tuple[list[Cost], list[Cost]]] = defaultdict(lambda: ([], []))
    roots, objects = set(), [0, 0]
    for _ in range(runs):
        for side, variables in enumerate([checkout(baseline), {}]):
            with tempfile.TemporaryDirectory(dir=folder) as store:
                build = ["build", recipe, "--set", f"tokenizer.from={tokenizer}", "--name", "tiny", "--no-prefect"]
                for command in build, ["verify", "tiny"]:
                    cost = measure([*VERITOK, *command, "--store", store, "--json"], variables)
                    costs[str(command[0])][side].append(cost)
                roots.add(json.loads(cost.output)["roots"]["chain"])
                objects[side] = sum(1 for _ in Path(store).glob("objects/*/*/*"))
    if len(roots) > 1:
        raise SystemExit(f"{label}: the chain roots differ: {roots}")
    print(f"| {label}: objects | {objects[0]:,} | {objects[1]:,} | {objects[1] / objects[0]:.3f} | | | |")
    for name, sides in costs.items():
        before, now = map(median, sides)
        times = (f"{getattr(before, kind):.1f} | {getattr(now, kind):.1f}" for kind in ("wall", "cpu"))
        ratios = (f"{now.wall / before.wall:.2f}", f"{now.cpu / before.cpu:.2f}")
        print(f"| {label}: {name} | {' | '.join(map(' | '.join, zip(times, ratios, strict=True)))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenizer")
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--files", type=int, default=3000)
    parser.add_argument("--pages", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()

    print("| | wall s, baseline | wall s | ratio | CPU s, baseline | CPU s | ratio |\n|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, common = Path(scratch), (args.tokenizer, args.baseline, args.runs)
        if args.files:
            for number in range(args.files):
                (folder / f"{number:06}.md").write_text(f"Note {number} is about a village by a lake.\n", "utf-8")
            compare(f"{args.files:,} tiny files", folder, "*.md", *common)
            for number in range(args.files):
                lines = (json.dumps({"text": f"Line {line} of note {number} is about a lake."}) for line in range(3))
                (folder / f"{number:06}.jsonl").write_text("\n".join(lines), "utf-8")
            compare(f"{args.files:,} tiny JSON Lines files", folder, "*.jsonl", *common)
        if args.pages:
            write_dump(folder / "dump.xml.bz2", HEADER, tiny_pages(args.pages))
            compare(f"{args.pages:,} tiny pages", folder, "dump.xml.bz2", *common)


if __name__ == "__main__":
    main()
