"""Show what a whole crawl asks of the driver: its jobs a second, its memory, and its requests to the store.

    python benchmarks/cluster.py [--files 90000] [--workers 2000] [--round-trip 0.02]

The pipeline, the scheduler and the manifests are real. The workers are simulated: one thread of the driver's process
makes up each job's output at once, so the time is the driver's own, and a little more. The store is a folder that
waits before each answer, and claims to hold the made-up objects. It prints JSON.
"""

import argparse
import gzip
import json
import pickle
import resource
import secrets
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, pairwise
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

import veritok
from veritok._curation.filters import Tally
from veritok._formats.base import FileType
from veritok._util.batches import batches
from veritok.flows.build import run_build
from veritok.flows.requests import make_request
from veritok.storage import manifests as m
from veritok.storage import merkle
from veritok.storage.backends.base import Listed
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.digests import digest_of
from veritok.storage.store import OBJECTS, Store, object_key
from veritok.tasks.curate.verdicts import Judged
from veritok.tasks.download.stage import Download
from veritok.tasks.extract.files import Unpacked
from veritok.tasks.progress import Progress
from veritok.tasks.scheduler import Runner, T

CRAWL = "CC-MAIN-2024-10"
FILE_BYTES, UNPACKED_BYTES, FILE_PAGES = 10**8, 25 * 10**7, 35_000
"""About those of that crawl's WET files."""
FILTERS = ["gopher_repetition", "gopher_quality", "c4", "fineweb"]
PASSING, UNIQUE = 0.75, 0.8
"""The share of pages that each filter keeps, and of those, the share that is no duplicate."""
PAGE_BYTES, BYTES_A_TOKEN, ROUNDS_OF_JOINING = 6500, 4, 5

_MADE_UP = "0" * 8


def made_up_digest(number: int) -> str:
    return f"sha256:{number % 256:02x}{_MADE_UP}{digest_of(b'%d' % number)[-54:]}"


def subtrees(first: int, rows: int) -> list[str]:
    return [secrets.token_hex(32) for _ in merkle.subtree_spans(first, first + rows)]


def chunk_list(number: int) -> bytes:
    return number.to_bytes(32, "big") * -(-FILE_BYTES // 2**20)


class FarBackend(FolderBackend):
    """A folder that acts like a bucket: it is a round trip away, and lists a thousand keys at a time."""

    def __init__(self, folder: Path, round_trip: float) -> None:
        super().__init__(folder)
        self.round_trip, self.requests, self.objects = round_trip, 0, 0
        self.chunk_lists: dict[str, int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderBackend, (self.root,)

    def make_up(self) -> str:
        self.objects += 1
        return made_up_digest(self.objects - 1)

    def path(self, key: str) -> None:
        return None

    def list(self, folder: str) -> Iterator[Listed]:
        own = range(int(folder[-2:], 16), self.objects, 256) if folder.startswith(f"{OBJECTS}/") else ()
        keys = chain(map(object_key, map(made_up_digest, own)), (k for k in self.chunk_lists if k.startswith(folder)))
        for page in batches(chain(super().list(folder), (Listed(key, 1, 0) for key in keys)), 1000, lambda _: 1):
            self._wait()
            yield from page

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        self._wait()
        if key in self.chunk_lists:
            return iter([chunk_list(self.chunk_lists[key])])
        return super().stream(key, start, stop)

    def size(self, key: str) -> int | None:
        self._wait()
        return 1 if key[-62:-54] == _MADE_UP or key in self.chunk_lists else super().size(key)

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        self._wait()
        super().write(key, blocks)

    def _wait(self) -> None:
        self.requests += 1
        time.sleep(self.round_trip)


class Answers:
    """A method for each step that workers run, which gives the fields of a likely output."""

    def __init__(self, backend: FarBackend, tokenizer: str) -> None:
        self._backend, self._tokenizer, self._joins = backend, tokenizer, Counter[str]()
        self._pages, self._made_up = 0, backend.make_up

    def reach_host(self, job: Any) -> dict[str, Any]:
        return {"size": 0}

    def download_file(self, job: Any) -> dict[str, Any]:
        chunks = digest_of(chunk_list(number := self._backend.objects))
        self._backend.chunk_lists[object_key(chunks)] = number
        file = m.RawFile(digest=self._made_up(), size=FILE_BYTES, chunks=chunks)
        return {"files": [Download.of(job.origins[0], file, is_new=True)], "size": FILE_BYTES}

    def inspect_files(self, job: Any) -> dict[str, Any]:
        pieces = tuple(self._made_up() for _ in range(0, UNPACKED_BYTES, job.options.unit_size))
        self._pages = FILE_PAGES // len(pieces)
        unpacked = Unpacked(size=UNPACKED_BYTES, pieces=pieces, records=FILE_PAGES, counts=(self._pages,) * len(pieces))
        return {"files": [{"file_type": FileType(format="wet", compression="gzip"), "unpacked": unpacked}]}

    def extract(self, job: Any) -> dict[str, Any]:
        return {"records": self._made_up(), "text_bytes": self._pages * PAGE_BYTES, "firsts": {"text": (0, "record 2")}}

    def filter_units(self, job: Any) -> dict[str, Any]:
        left = self._left_by_filters()
        tallies = [Tally(seen, seen - kept) for seen, kept in pairwise(left)]
        return {"batches": [self._made_up() for _ in job.batches], "tallies": tallies}

    def screen_units(self, job: Any) -> dict[str, Any]:
        return {"batches": [self._judged(1) for _ in job.batches], "patterns": (), "near_patterns": ()}

    def scatter_keys(self, job: Any) -> dict[str, Any]:
        return {"objects": [self._made_up() for _ in range(job.partitions)]}

    def link_keys(self, job: Any) -> dict[str, Any]:
        return {"objects": [self._made_up() for _ in job.bounds[1:]]}

    scatter_families, judge_families = scatter_keys, link_keys

    def join_families(self, job: Any) -> dict[str, Any]:
        self._joins[job.label] += 1
        is_settled = self._joins[job.label] == ROUNDS_OF_JOINING
        return {**self.link_keys(job), "pairs": int(2 * job.bounds[1] * (1 - UNIQUE)), "is_settled": is_settled}

    def mark_duplicates(self, job: Any) -> dict[str, Any]:
        return {"batches": [self._judged(UNIQUE) for _ in job.batches]}

    def find_bounds(self, job: Any) -> dict[str, Any]:
        return {"places": job.marks.bounds(job.start, np.full(int(self._left_by_filters()[-1] * UNIQUE), PAGE_BYTES))}

    def pack_ledger(self, job: Any) -> dict[str, Any]:
        rows = sum(part.stop - part.start for part in job.parts)
        return {"data": self._made_up(), "rows": rows, "subtrees": subtrees(job.first_leaf, rows)}

    def pack_corpus(self, job: Any) -> dict[str, Any]:
        own = {"split": job.split, "text_bytes": job.weight, "index": self._made_up(), "leaves": self._made_up()}
        return self.pack_ledger(job) | own

    def sift_shards(self, job: Any) -> dict[str, Any]:
        return dict(job.shards[0]) | {"text_bytes": int(job.share * sum(shard.text_bytes for shard in job.shards))}

    def train(self, job: Any) -> dict[str, Any]:
        return {"manifest": self._tokenizer}

    def tokenize(self, job: Any) -> dict[str, Any]:
        text = job.shard
        own = {"data": self._made_up(), "subtrees": subtrees(job.first_leaf, text.rows), "split": text.split}
        return {"shard": own | {"rows": text.rows, "tokens": text.text_bytes // BYTES_A_TOKEN}, "unknown": 0}

    def _left_by_filters(self) -> list[int]:
        return [int(self._pages * PASSING**number) for number in range(len(FILTERS) + 1)]

    def _judged(self, unique: float) -> Judged:
        left = self._left_by_filters()
        kept = int(left[-1] * unique)
        dropped = {name: seen - passed for name, seen, passed in zip(FILTERS, left, left[1:], strict=False)}
        dropped["near_duplicate"] = left[-1] - kept
        counts = m.Counts(train=kept, validation=0, text_bytes=kept * PAGE_BYTES, dropped=dropped)
        return Judged(
            verdicts=self._made_up(), counts=counts, validation_bytes=0, units=((kept, 0, self._pages - kept),)
        )


class SimulatedRunner(Runner):
    """Jobs and outputs are pickled, as they are on their way to a real worker and back."""

    is_cluster = True

    def __init__(self, workers: int, answers: Answers) -> None:
        super().__init__("simulated", workers, 1, Progress())
        self.jobs, self.sent_bytes = Counter[str](), 0
        self._answers, self._given = answers, SimpleQueue[tuple[Any, Future[Any]]]()
        threading.Thread(target=self._work, daemon=True).start()

    def _send(self, job: Callable[[], T]) -> Future[T]:
        self._given.put((job, future := Future[T]()))
        return future

    def _work(self) -> None:
        while True:
            call, future = self._given.get()
            try:
                output = pickle.dumps(call.step.output(**getattr(self._answers, call.step.name)(call.job)))
                self.jobs[call.step.name] += 1
                self.sent_bytes += len(pickle.dumps(call)) + len(output)
                future.set_result(pickle.loads(output))
            except Exception as error:
                future.set_exception(error)


def serve_listing(folder: Path, files: int) -> str:
    """The URL of a mirror that has the crawl's listing and nothing else."""
    name = "crawl-data/{}/segments/1707947473347.{}/wet/CC-MAIN-20240220211055-20240221001055-{:05}.warc.wet.gz\n"
    listing = folder / "crawl-data" / CRAWL / "wet.paths.gz"
    listing.parent.mkdir(parents=True)
    listing.write_bytes(gzip.compress("".join(name.format(CRAWL, *divmod(n, 900)) for n in range(files)).encode()))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def simulate(folder: Path, files: int, workers: int, round_trip: float) -> dict[str, Any]:
    tokenizer = veritok.build("demo", folder / "store", until="tokenizer", workers=1, prefect=False).tokenizer
    source = {"crawl": CRAWL, "format": "wet", "mirror": serve_listing(folder, files), "filters": FILTERS}
    recipe = {"name": "snapshot", "source": source, "corpus": {"dedup": "near"}}
    backend = FarBackend(folder / "store", round_trip)
    started, cpu = time.perf_counter(), time.process_time()
    with SimulatedRunner(workers, Answers(backend, str(tokenizer))) as runner:
        built, _ = run_build(make_request(recipe, Store(backend)), runner)
    seconds = time.perf_counter() - started
    return {
        "jobs": runner.jobs.total(),
        "seconds": round(seconds),
        "cpu_seconds": round(time.process_time() - cpu),
        "jobs_a_second": round(runner.jobs.total() / seconds),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10),
        "store_requests": backend.requests,
        "pickled_mb": runner.sent_bytes >> 20,
        "documents": built.documents,
        "tokens": built.tokens,
        "by_step": runner.jobs,
        "seconds_by_stage": {stage: round(work["seconds"]) for stage, work in built.stages.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=90_000)
    parser.add_argument("--workers", type=int, default=2000)
    parser.add_argument("--round-trip", type=float, default=0.02)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(simulate(Path(scratch), args.files, args.workers, args.round_trip), indent=2))


if __name__ == "__main__":
    main()
