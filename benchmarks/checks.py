"""What the checks cost beside a build of the same dump: python benchmarks/checks.py DUMP [--repeat N]"""

import argparse
import json
import tempfile
from pathlib import Path

from measure import HEADINGS, VERITOK, Cost, measure, median

from veritok.storage.manifests import CorpusManifest, corpus_shards
from veritok.storage.store import Store
from veritok.storage.tables import INDEX, TableFile


def one_round(dump: Path, seed: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        build = measure([*VERITOK, "build", dump, "--name", "bench", "--json", "--store", folder])
        store = Store.open(folder)
        shard = corpus_shards(store, store.get_record(json.loads(build.output)["corpus"], CorpusManifest))[0]
        document = TableFile(store, shard.index, INDEX).read()["id"][-1].as_py()
        commands = {
            "verify": ["verify"],
            "audit --sample 1": ["audit", "--sample", "1", "--seed", str(seed)],
            "audit --all": ["audit", "--all"],
            "prove": ["prove", "--id", document],
        }
        costs = {name: measure([*VERITOK, *words, "bench", "--store", folder]) for name, words in commands.items()}
    return {"build": build, **costs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    rounds = [one_round(arguments.dump, seed) for seed in range(arguments.repeat)]
    costs = {name: median([costs[name] for costs in rounds]) for name in rounds[0]}
    print(f"| | {HEADINGS} | wall, of a build's | CPU, of a build's |\n{'|---' * 7}|")
    for name, cost in costs.items():
        print(f"| `{name}` | {cost} | {cost.wall / costs['build'].wall:.2f} | {cost.cpu / costs['build'].cpu:.2f} |")


if __name__ == "__main__":
    main()
