"""Run veritok beside its peers on one multistream dump, and print the medians and their ratios as Markdown.

    python benchmarks/compare.py DUMP.xml.bz2 [--baseline CHECKOUT] [--repeat 3] [--peers FOLDER]

Each figure is a whole command on all cores, and each build starts from an empty store. The rounds interleave the
contestants, so that a machine that speeds up or slows down affects them alike. CHECKOUT is a folder with the source of
another release, which then runs too. Needs `lbzip2` on PATH.
"""

import argparse
import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from measure import HEADINGS, VERITOK, Cost, checkout, measure, median

from veritok._util.workers import default_workers

PEERS = ["wikiextractor==3.1.0", "tokenizers==0.23.3", "datatrove==0.10.1", "orjson", "regex", "spacy"]
CORES = default_workers()

TRAINING = "veritok, with training"
GIVEN = "veritok, given tokenizer"
PEERS_TRAINING = "peers, with training"
PEERS_GIVEN = "peers, given tokenizer"


def install_peers(folder: Path, peers: list[str] = PEERS) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *peers], check=True)
    return python


def run_peers(python: Path, dump: Path, work: Path) -> Iterator[tuple[str, Cost]]:
    script, text, tokenizer = Path(__file__).with_name("peers.py"), work / "text", work / "tokenizer.json"
    options = ["--no-templates", "--json", "--quiet", "--processes", CORES, "--output", text]
    extract = measure([python, "-m", "wikiextractor.WikiExtractor", *options, dump])
    train = measure([python, script, "train", text, tokenizer])
    tokenize = measure([python, script, "tokenize", text, tokenizer, work / "datatrove", CORES])
    yield from {"wikiextractor": extract, "tokenizers training": train, "datatrove": tokenize}.items()
    yield PEERS_GIVEN, extract + tokenize
    yield PEERS_TRAINING, extract + train + tokenize
    yield "lbzip2 -d", measure(["lbzip2", "-d", "-c", dump], keep_output=False)


def run_veritok(dump: Path, one_stream: Path, work: Path, baseline: Path | None) -> Iterator[tuple[str, Cost]]:
    trained = ["--store", work / "trained"]
    build = [*VERITOK, "build", dump, "--name", "bench", "--json", "--edition", 1]
    yield TRAINING, measure([*build, *trained])
    measure([*VERITOK, "fetch", "bench", work / "fetched", *trained])
    yield GIVEN, build_given(dump, work, "given")
    yield "  on 1 worker", build_given(dump, work, "single", "--workers", "1")
    yield "  from one bz2 stream", build_given(one_stream, work, "stream")
    yield "  in the newest edition", measure([*build[:-3], *given(work), "--store", work / "newest"])
    yield "rebuild", measure([*build, *trained], keep_output=False)
    yield "verify", measure([*VERITOK, "verify", "bench", *trained])
    yield "audit --all", measure([*VERITOK, "audit", "bench", "--all", *trained])
    if baseline:
        older = [*build, "--store"]
        yield f"baseline: {TRAINING}", measure([*older, work / "old"], checkout(baseline))
        yield f"baseline: {GIVEN}", measure([*older, work / "old-given", *given(work)], checkout(baseline))
        yield "baseline: verify", measure([*VERITOK, "verify", "bench", "--store", work / "old"], checkout(baseline))
    yield "audit of one unit", measure([*VERITOK, "audit", "bench", "--sample", 1, "--seed", 1, *trained])
    yield "veritok --help", measure([*VERITOK, "--help"])
    load = [sys.executable, "-c", "import sys, veritok; veritok.load_tokenizer(*sys.argv[1:]).encode('a')"]
    measure([*load, "bench", work / "trained"])
    yield "load_tokenizer, cached", measure([*load, "bench", work / "trained"])
    with prefect_server(work / "prefect") as environment:
        yield "  as a Prefect flow", build_given(dump, work, "flow", environment=environment)
        if baseline:
            flow = [*older, work / "old-flow", *given(work)]
            yield "baseline: as a Prefect flow", measure(flow, environment | checkout(baseline))


def given(work: Path) -> list[str]:
    return ["--set", f"tokenizer.from={work / 'fetched' / 'tokenizer'}"]


def build_given(dump: Path, work: Path, store: str, *options: str, environment: dict[str, str] | None = None) -> Cost:
    """In edition 1, whose roots every release must agree on."""
    command = [*VERITOK, "build", dump, *given(work), "--edition", 1, "--json", "--store", work / store, *options]
    return measure(command, environment)


@contextlib.contextmanager
def prefect_server(home: Path) -> Iterator[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }
    start = f"prefect server start --host 127.0.0.1 --port {port} --no-ui"
    command = [sys.executable, "-m", *start.split()]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | environment, stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None and not answers(environment["PREFECT_API_URL"] + "/health"):
                time.sleep(0.5)
            # A server that has been running has served a flow before.
            measure([*VERITOK, "build", "demo", "--store", home / "warm-up"], environment)
            yield environment
        finally:
            server.terminate()


def answers(url: str) -> bool:
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


def report(costs: dict[str, list[Cost]]) -> None:
    builds = {
        name: [json.loads(cost.output) for cost in runs] for name, runs in costs.items() if runs[0].output[:1] == "{"
    }
    if len({(run["roots"]["text"], run["roots"]["tokens"]) for runs in builds.values() for run in runs}) != 1:
        raise SystemExit("the builds disagree on their roots")
    print(f"| {CORES} cores | {HEADINGS} |\n|---|--:|--:|--:|--:|")
    for name, runs in costs.items():
        print(f"| {name} | {median(runs)} |")

    stages = list(builds[TRAINING][0]["stages"])
    print(f"\n| wall s by stage | {' | '.join(stages)} |\n|---|{'--:|' * len(stages)}")
    for name, runs in builds.items():
        seconds = (
            statistics.median(run["stages"].get(stage, {}).get("seconds", 0) for run in runs) for stage in stages
        )
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in seconds)} |")

    wall = {name.strip(): median(runs).wall for name, runs in costs.items()}
    print("\n| | ratio of wall times |\n|---|--:|")
    print(f"| the peers against veritok, given tokenizer | {wall[PEERS_GIVEN] / wall[GIVEN]:.2f} |")
    print(f"| the peers against veritok, with training | {wall[PEERS_TRAINING] / wall[TRAINING]:.2f} |")
    for name in "on 1 worker", "from one bz2 stream", "as a Prefect flow", "verify", "audit of one unit", "audit --all":
        print(f"| {name}, against the build with a given tokenizer | {wall[name] / wall[GIVEN]:.2f} |")
    for name in (name.removeprefix("baseline: ") for name in wall if name.startswith("baseline: ")):
        print(f"| {name}, against the baseline | {wall[name] / wall[f'baseline: {name}']:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    args = parser.parse_args()
    if not shutil.which("lbzip2"):
        parser.error("lbzip2 is not on PATH")
    python = install_peers(args.peers.absolute())

    costs: dict[str, list[Cost]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": f"{scratch}/cache", "PREFECT_HOME": f"{scratch}/no-prefect"}
        os.environ.pop("PREFECT_API_URL", None)
        plain, one_stream = Path(scratch, "one-stream.xml"), Path(scratch, "one-stream.xml.bz2")
        with plain.open("wb") as file:
            subprocess.run(["lbzip2", "-d", "-c", args.dump], stdout=file, check=True)
        subprocess.run(["lbzip2", plain], check=True)
        for round_ in range(args.repeat):
            with tempfile.TemporaryDirectory(dir=scratch) as work:
                for runs in (
                    run_peers(python, args.dump, Path(work)),
                    run_veritok(args.dump, one_stream, Path(work), args.baseline),
                ):
                    for name, cost in runs:
                        print(f"round {round_ + 1}: {name.strip()}: {cost}", file=sys.stderr)
                        costs[name].append(cost)
    report(costs)


if __name__ == "__main__":
    main()
