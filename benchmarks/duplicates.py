"""Show what near-duplicates and repeated paragraphs cost beside exact duplicates, and how that grows.

    python benchmarks/duplicates.py time DUMP TOKENIZER [--documents 500000] [--repeat 3]
    python benchmarks/duplicates.py memory [--documents 1000000 10000000]
    python benchmarks/duplicates.py paragraphs [--documents 50000 500000]

`time` builds to tokens a dump, its text as JSON Lines, which leaves little else to do, and two made-up inputs. A tiny
document has 16 words, and one in ten is a copy or a near copy of an earlier one. A page has eight paragraphs, two of
which many others have. `memory` builds a corpus of tiny documents on the pool and on a loopback Dask cluster, and gives
the peak of the driver's process alone. `paragraphs` does the same for pages, on the pool.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from compare import CORES
from measure import VERITOK, Cost, measure, median

DRIVER = """
import re, sys
from veritok._cli import run
from veritok._util.process import tune_process
tune_process()
assert run(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
EXACT, NEAR = ("--set=corpus.dedup=exact",), ("--set=corpus.dedup=near",)
BOTH = (*NEAR, "--set=corpus.paragraph_copies=1")
_BATCH = 10_000


def write_documents(path: Path, documents: int) -> None:
    chance = np.random.default_rng(0)
    words = np.array(["".join(chance.choice(list("etaoinshrdlu"), 5)) for _ in range(5000)], object)
    with path.open("w") as file:
        for start in range(0, documents, _BATCH):
            rows = words[chance.integers(len(words), size=(_BATCH, 16))]
            rows[9::10] = rows[0::10]
            rows[9::20, -1] = "other"
            file.writelines(f'{{"text": "{" ".join(row)}"}}\n' for row in rows[: documents - start])


def write_pages(path: Path, documents: int) -> None:
    chance = np.random.default_rng(0)
    words = np.array(["".join(chance.choice(list("etaoinshrdlu"), 5)) for _ in range(5000)], object)

    def paragraphs(count: int) -> list[str]:
        return [" ".join(row) + "." for row in words[chance.integers(len(words), size=(count, 40))]]

    common = paragraphs(documents // 20)
    with path.open("w") as file:
        for _ in range(documents):
            lines = [*paragraphs(6), *(common[number] for number in chance.integers(len(common), size=2))]
            file.write(json.dumps({"text": "\n\n".join(lines)}) + "\n")


def write_text(dump: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory() as work, path.open("w", encoding="utf-8") as file:
        measure([*VERITOK, "build", dump, "--until", "corpus", "--name", "text", "--no-prefect", "--store", work])
        measure([*VERITOK, "fetch", "text", f"{work}/fetched", "--store", work])
        for shard in sorted(Path(work, "fetched").rglob("*.parquet")):
            rows = pq.read_table(shard, columns=["text"]).to_pylist()
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def compare_times(sources: dict[str, Path], tokenizer: str, repeat: int) -> None:
    print("| wall s | exact | near | over exact | with paragraphs too | over exact |\n|---|--:|--:|--:|--:|--:|")
    for name, source in sources.items():
        costs = {settings: [] for settings in (EXACT, NEAR, BOTH)}
        for settings in [*costs] * repeat:
            with tempfile.TemporaryDirectory() as store:
                build = [*VERITOK, "build", source, f"--set=tokenizer.from={tokenizer}", *settings, "--no-prefect"]
                costs[settings].append(measure([*build, "--store", store]))
        exact, near, both = (median(runs).wall for runs in costs.values())
        print(f"| {name} | {exact:.1f} | {near:.1f} | {near / exact:.2f} | {both:.1f} | {both / exact:.2f} |")


def driver_peak(folder: Path, *options: str | int) -> tuple[float, Cost, dict]:
    """The driver's peak in MB, the build's cost, and its result."""
    with tempfile.TemporaryDirectory(dir=folder) as store:
        build = ["build", folder / "documents.jsonl", "--until", "corpus", "--no-prefect"]
        cost = measure([sys.executable, "-c", DRIVER, *build, "--json", "--store", store, *options])
    result, peak = cost.output.rsplit(maxsplit=1)
    return int(peak) * 1024 / 1e6, cost, json.loads(result)


def compare_memory(folder: Path, sizes: list[int]) -> None:
    from distributed import LocalCluster

    print("| documents | pool: driver MB | wall s | Dask: driver MB | wall s |\n|--:|--:|--:|--:|--:|")
    shape = {"n_workers": CORES, "threads_per_worker": 1, "memory_limit": 0}
    for documents in sizes:
        write_documents(folder / "documents.jsonl", documents)
        pool = driver_peak(folder, *NEAR, "--workers", max(CORES, 2))
        with LocalCluster(**shape, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
            dask = driver_peak(folder, *NEAR, "--dask", cluster.scheduler_address)
        if pool[2]["roots"] != dask[2]["roots"]:
            raise SystemExit("the runners disagree on the text root")
        print(f"| {documents:,} | {pool[0]:.0f} | {pool[1].wall:.0f} | {dask[0]:.0f} | {dask[1].wall:.0f} |")


def compare_paragraphs(folder: Path, sizes: list[int]) -> None:
    print("| text MB | cut | wall s, exact | both | ratio | driver MB, exact | both | largest process MB |")
    print("|--:" * 8 + "|")
    for documents in sizes:
        write_pages(folder / "documents.jsonl", documents)
        peak, cost, whole = driver_peak(folder, *EXACT, "--workers", max(CORES, 2))
        own_peak, own_cost, cut = driver_peak(folder, *BOTH, "--workers", max(CORES, 2))
        print(
            f"| {whole['text_bytes'] / 1e6:.0f} | {1 - cut['text_bytes'] / whole['text_bytes']:.0%} "
            f"| {cost.wall:.1f} | {own_cost.wall:.1f} | {own_cost.wall / cost.wall:.2f} "
            f"| {peak:.0f} | {own_peak:.0f} | {own_cost.largest:.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["time", "memory", "paragraphs"])
    parser.add_argument("dump", nargs="?", type=Path)
    parser.add_argument("tokenizer", nargs="?")
    parser.add_argument("--documents", type=int, nargs="+")
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.what == "memory":
            compare_memory(Path(scratch), args.documents or [10**6, 10**7])
        elif args.what == "paragraphs":
            compare_paragraphs(Path(scratch), args.documents or [50_000, 500_000])
        else:
            text, tiny, pages = (Path(scratch, f"{name}.jsonl") for name in ("text", "tiny", "pages"))
            write_text(args.dump, text)
            write_documents(tiny, (args.documents or [500_000])[0])
            write_pages(pages, 50_000)
            sources = {"dump": args.dump, "its text": text, "tiny documents": tiny, "pages": pages}
            compare_times(sources, args.tokenizer, args.repeat)


if __name__ == "__main__":
    main()
