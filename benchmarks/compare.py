"""Run veritok beside its peers on one multistream dump, and print the medians and their ratios as Markdown.

    python benchmarks/compare.py DUMP.xml.bz2 [--baseline CHECKOUT] [--repeat 3] [--alone] [--peers FOLDER]

Each figure is a whole command on all cores, and each build starts from an empty store. The rounds interleave the
contestants, so that a machine that speeds up or slows down affects them alike. CHECKOUT is a folder with the source of
another release, which then runs too, and must give the same digests. Needs `lbzip2` on PATH.

On two cores, two workers take more CPU time than one. Two builds on one worker each share nothing but the machine, so
what each takes side by side beyond its time alone is the machine's part of that, and the rest is veritok's.
"""

import argparse
import contextlib
import json
import os
import shlex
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
from typing import Any

from measure import HEADINGS, VERITOK, Command, Cost, checkout, measure, median

from veritok._util.workers import default_workers
from veritok.configs.editions import NEWEST

PEERS = ["wikiextractor==3.1.0", "tokenizers==0.23.3", "datatrove==0.10.1", "orjson", "regex", "spacy"]
CORES = default_workers()

TRAINING = "veritok, with training"
GIVEN = "veritok, given tokenizer"
PEERS_TRAINING = "peers, with training"
PEERS_GIVEN = "peers, given tokenizer"
SINGLE = "– on one worker"
SIDE_BY_SIDE = "– twice side by side, on one worker each"
AUDIT_TRAINING = "audit --all, with training"
AUDIT_GIVEN = "audit --all, given tokenizer"
BASELINE = "baseline: "

RATIOS = [
    (PEERS_GIVEN, GIVEN),
    (PEERS_TRAINING, TRAINING),
    *((side + AUDIT_GIVEN, side + GIVEN) for side in ("", BASELINE)),
    *((side + AUDIT_TRAINING, side + TRAINING) for side in ("", BASELINE)),
    *((BASELINE + name, name) for name in (GIVEN, TRAINING, AUDIT_GIVEN, AUDIT_TRAINING)),
]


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


def run_veritok(dump: Path, one_stream: Path, work: Path, baseline: Path | None) -> Iterator[tuple[str, Cost]]:
    def on(store: str, *words: str | int | Path) -> Command:
        return [*VERITOK, *words, "--store", work / store]

    def build(store: str, *options: str | int, source: Path = dump) -> Command:
        return on(store, "build", source, "--name", "bench", "--edition", NEWEST, "--json", *options)

    given = "--set", f"tokenizer.from={work / 'fetched' / 'tokenizer'}"
    yield TRAINING, measure(build("trained"))
    measure(on("trained", "fetch", "bench", work / "fetched"))
    yield GIVEN, measure(build("given", *given))
    yield SINGLE, measure(build("single", *given, "--workers", 1))
    left, right = (shlex.join(map(str, build(store, *given, "--workers", 1))) for store in ("left", "right"))
    yield SIDE_BY_SIDE, measure(["sh", "-c", f"{left} & {right} && wait $!"], keep_output=False)
    yield "– from one bz2 stream", measure(build("stream", *given, source=one_stream))
    with prefect_server(work / "prefect") as environment:
        yield "– as a Prefect flow", measure(build("flow", *given), environment)
    yield "rebuild", measure(build("trained"), keep_output=False)
    yield "verify", measure(on("trained", "verify", "bench"))
    yield "audit --sample 1", measure(on("trained", "audit", "bench", "--sample", 1, "--seed", 1))
    yield AUDIT_TRAINING, measure(on("trained", "audit", "bench", "--all"))
    yield AUDIT_GIVEN, measure(on("given", "audit", "bench", "--all"))
    load = [sys.executable, "-P", "-c", "import sys, veritok; veritok.load_tokenizer(*sys.argv[1:]).encode('a')"]
    measure([*load, "bench", work / "trained"])
    yield "load_tokenizer, cached", measure([*load, "bench", work / "trained"])
    if baseline:
        yield BASELINE + TRAINING, measure(build("old-trained"), checkout(baseline))
        yield BASELINE + GIVEN, measure(build("old-given", *given), checkout(baseline))
        yield BASELINE + AUDIT_TRAINING, measure(on("old-trained", "audit", "bench", "--all"), checkout(baseline))
        yield BASELINE + AUDIT_GIVEN, measure(on("old-given", "audit", "bench", "--all"), checkout(baseline))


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


def check_agreement(builds: list[dict[str, Any]]) -> None:
    if len({(build["roots"]["text"], build["roots"]["tokens"]) for build in builds}) != 1:
        raise SystemExit("the builds disagree on their roots")
    made = {((build["roots"]["raw"], "train" in build["stages"]), build["dataset"]) for build in builds}
    if len(dict(made)) != len(made):
        raise SystemExit("builds of one recipe disagree on their digest")


def report(costs: dict[str, list[Cost]]) -> None:
    builds = {
        name: [json.loads(cost.output) for cost in runs] for name, runs in costs.items() if runs[0].output[:1] == "{"
    }
    check_agreement([run for runs in builds.values() for run in runs])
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

    medians = {name: median(runs) for name, runs in costs.items()}
    print("\n| The time of | over that of | wall | CPU |\n|---|---|--:|--:|")
    for above, below in RATIOS:
        if above in medians:
            wall, cpu = medians[above].wall / medians[below].wall, medians[above].cpu / medians[below].cpu
            print(f"| {above} | {below} | {wall:.2f} | {cpu:.2f} |")

    alone, beside, pooled = medians[SINGLE].cpu, medians[SIDE_BY_SIDE].cpu / 2, medians[GIVEN].cpu
    if CORES == 2:
        print(
            f"\nTwo workers take {pooled:.1f} CPU s where one takes {alone:.1f}: "
            f"{beside - alone:+.1f} for sharing the machine, and {pooled - beside:+.1f} for veritok's own."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' virtual environment")
    args = parser.parse_args()
    if not shutil.which("lbzip2"):
        parser.error("lbzip2 is not on PATH")
    python = None if args.alone else install_peers(args.peers.absolute())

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
                    run_peers(python, args.dump, Path(work)) if python else (),
                    run_veritok(args.dump, one_stream, Path(work), args.baseline),
                ):
                    for name, cost in runs:
                        print(f"round {round_ + 1}: {name}: {cost}", file=sys.stderr)
                        costs[name].append(cost)
    report(costs)


if __name__ == "__main__":
    main()
