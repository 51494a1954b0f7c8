"""The usual way to do veritok's job, which the benchmarks run in an environment of its own.

peers.py train EXTRACTED TOKENIZER_JSON
peers.py tokenize EXTRACTED TOKENIZER_JSON OUTPUT WORKERS
peers.py filter PAGES TOKENIZER_JSON OUTPUT WORKERS
peers.py fineweb CRAWL TOKENIZER_JSON OUTPUT WORKERS MODEL
peers.py extract PAGES
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path


def train(extracted: str, tokenizer_json: str) -> None:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    def texts() -> Iterator[str]:
        for path in sorted(Path(extracted).glob("*/wiki_*")):
            with path.open(encoding="utf-8") as file:
                yield from (json.loads(line)["text"] for line in file)

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=32000,
        min_frequency=2,
        special_tokens=["<s>", "</s>", "<unk>", "<pad>", "<mask>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts(), trainer)
    tokenizer.save(tokenizer_json)


def tokenize(extracted: str, tokenizer_json: str, output: str, workers: str, *filters: object) -> None:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    pipeline = [
        JsonlReader(extracted, compression=None),
        *filters,
        DocumentTokenizer(f"{output}/tokens", tokenizer_json, eos_token="</s>", shuffle_documents=False),
    ]
    LocalPipelineExecutor(pipeline, tasks=int(workers), workers=int(workers), logging_dir=f"{output}/logs").run()


def filter_and_tokenize(*arguments: str) -> None:
    from datatrove.pipeline.filters import (
        C4QualityFilter,
        FineWebQualityFilter,
        GopherQualityFilter,
        GopherRepetitionFilter,
    )

    tokenize(*arguments, GopherRepetitionFilter(), GopherQualityFilter(), C4QualityFilter(), FineWebQualityFilter())


def fineweb(crawl: str, tokenizer_json: str, output: str, workers: str, model: str) -> None:
    """FineWeb's steps in their order, without its block list, and without writing out what is dropped."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import dedup, filters
    from datatrove.pipeline.extractors import Trafilatura
    from datatrove.pipeline.formatters import PIIFormatter
    from datatrove.pipeline.readers import JsonlReader, WarcReader
    from datatrove.pipeline.tokens import DocumentTokenizer
    from datatrove.pipeline.writers import JsonlWriter

    passed: dict[str, int] = {}

    def run(name: str, tasks: int, *pipeline: object) -> None:
        LocalPipelineExecutor(list(pipeline), tasks, min(tasks, cores), logging_dir=f"{output}/logs/{name}").run()
        for step, logged in zip(
            pipeline, json.loads(Path(output, "logs", name, "stats.json").read_text()), strict=True
        ):
            if "forwarded" in logged["stats"]:
                passed[type(step).__name__] = logged["stats"]["forwarded"]

    cores, bands = int(workers), dedup.MinhashConfig(n_grams=5, num_buckets=14, hashes_per_bucket=8)
    kept, signatures, pairs, copies = (f"{output}/{name}" for name in ("kept", "signatures", "pairs", "copies"))
    english = filters.LanguageFilter("en", language_threshold=0.65)
    english.model.MODEL_URL = model
    run(
        "filter",
        cores,
        WarcReader(crawl),
        Trafilatura(favour_precision=True, timeout=600),  # after the usual second, a busy machine would lose pages
        english,
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        JsonlWriter(kept),
    )
    run("sign", cores, JsonlReader(kept), dedup.MinhashDedupSignature(signatures, bands))
    run("match", bands.num_buckets, dedup.MinhashDedupBuckets(signatures, pairs, config=bands))
    run("cluster", 1, dedup.MinhashDedupCluster(pairs, copies, bands))
    tokens = DocumentTokenizer(f"{output}/tokens", tokenizer_json, eos_token="</s>", shuffle_documents=False)
    run("tokenize", cores, JsonlReader(kept), dedup.MinhashDedupFilter(copies), PIIFormatter(), tokens)
    json.dump(passed, sys.stdout)


def extract(folder: str) -> None:
    import trafilatura

    pages = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    started = time.process_time()
    texts = {name: trafilatura.extract(page) or "" for name, page in pages.items()}
    json.dump({"cpu": time.process_time() - started, "texts": texts}, sys.stdout)


if __name__ == "__main__":
    work = {"train": train, "tokenize": tokenize, "filter": filter_and_tokenize, "fineweb": fineweb, "extract": extract}
    work[sys.argv[1]](*sys.argv[2:])
