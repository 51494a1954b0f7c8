"""Training tokenizers outside a build, and scoring them, on text files or on a stored corpus."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from veritok._artifacts.tokenizers.importing import (
    TokenizerSummary,
    moving_refs,
    open_tokenizer,
    settings_from,
    summarize,
)
from veritok._artifacts.tokenizers.loading import Tokenizer
from veritok._tokenizer import DocumentEncoder, TokenizerBundle, check_settings, train, warn_if_smaller
from veritok._tokenizer.trainers.base import training_lines
from veritok._util.arguments import output_path, whole_number
from veritok._util.batches import batches
from veritok._util.files import replace_file, writing
from veritok._util.release import require_whole
from veritok._util.workers import default_workers
from veritok.configs.tokenizer import TrainSettings
from veritok.errors import InputError, NotFoundError
from veritok.storage import refs
from veritok.storage.manifests import CorpusManifest, CorpusShard, DatasetManifest, corpus_shards, read_manifest
from veritok.storage.opening import is_fetched, is_fetched_store, locate
from veritok.storage.parquet.tables import CORPUS, TableFile
from veritok.storage.refs import Result, unpack
from veritok.storage.runs import RunRecord, add_run
from veritok.storage.store import Store, StoreLike
from veritok.tasks.sample import Sample

log = logging.getLogger(__name__)

Texts = Callable[[], Iterable[str]]

_DOCUMENT_CHARS = 2**16

Batch = tuple[str, list[str]]
"""Documents, with the name of the source that they are from."""

TextSource = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""UTF-8 text files, or one REF of a corpus or dataset, or a fetched corpus."""

_LIKE_A_REF = re.compile(r"[\w.:@-]{1,140}")
_NOT_PLAIN_TEXT = re.compile(r"\.(jsonl?|ndjson|xml|parquet|bz2|gz|xz|zstd?)", re.IGNORECASE)


class StoredText(NamedTuple):
    """A corpus's shards, and the store that holds them."""

    store: Store
    shards: tuple[CorpusShard, ...]


def train_tokenizer(
    text: TextSource | Result,
    store: StoreLike = None,
    *,
    name: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Tokenizer:
    """Train on UTF-8 text files or on a stored corpus, store the tokenizer, and point a ref at it.

    `options` are the keys of a recipe's `[tokenizer]` section. On a corpus, the result is the one that a build gives.
    """
    if isinstance(text, Result):
        text, store = unpack(text, store)
    target = Store.open(store)
    [summary] = train_tokenizers(text, target, options, name=name, workers=workers)
    return Tokenizer(TokenizerBundle.load(target, summary.digest))


def train_tokenizers(
    text: TextSource,
    store: StoreLike,
    options: dict[str, Any],
    *,
    vocab_sizes: Sequence[int] | None = None,
    name: str | None = None,
    write_sample: str | os.PathLike[str] | None = None,
    workers: int | None = None,
) -> list[TokenizerSummary]:
    """`train_tokenizer` for several sizes. Training on the file `write_sample` gives the same results."""
    require_whole("train a tokenizer")
    sizes = [{"vocab_size": size} for size in dict.fromkeys(vocab_sizes or ())] or [{}]
    plans = [settings_from(TrainSettings, options | size) for size in sizes]
    names = [_name(name, settings, several=len(plans) > 1) for settings in plans]
    for settings in plans:
        check_settings(settings)
    threads = default_workers() if workers is None else whole_number("workers", workers, 1)
    target = Store.open(store)
    source = find_text(text, store)
    summaries = []
    with moving_refs(target, names) as point:
        texts = _texts(source, plans[0].sample_bytes)
        if write_sample is not None:
            _write(output_path(write_sample), texts, source)
        for ref, settings in zip(names, plans, strict=True):
            bundle = train(texts, settings, threads=threads)
            warn_if_smaller(bundle, settings)
            add_run(target, bundle.save(target), RunRecord(workers=threads))
            point(ref, bundle.digest)
            summaries.append(summarize(bundle, name=ref))
    return summaries


def _name(name: str | None, settings: TrainSettings, *, several: bool) -> str:
    stem = name or f"tokenizer-{settings.type}"
    return refs.check_name(stem if name and not several else f"{stem}-{settings.vocab_size}")


def _texts(source: list[Path] | StoredText, sample_bytes: int) -> Texts:
    if isinstance(source, StoredText):
        sample = Sample(source.store, source.shards, sample_bytes)
        return lambda: sample
    if (size := sum(path.stat().st_size for path in source)) > sample_bytes:
        raise InputError(
            f"the files hold {size:,} bytes, more than sample_bytes ({sample_bytes:,}), and files are not sampled: "
            "raise it, or build a corpus from them and train on that"
        )

    def lines() -> Iterator[str]:
        return (line.removesuffix("\n") for path in source for line in read_lines(path))

    return lines


def _write(path: Path, texts: Texts, source: list[Path] | StoredText) -> None:
    if isinstance(source, list) and path.exists() and any(map(path.samefile, source)):
        raise InputError(f"the sample can't be written to {path}, which is one of the files to train on")
    with writing(path):
        replace_file(path, map(str.encode, training_lines(texts())))


@dataclass(frozen=True)
class Score:
    """How one tokenizer does on the text."""

    name: str
    tokenizer: str
    vocab_size: int
    tokens: int
    bytes_per_token: float
    bytes_per_token_by_source: dict[str, float]
    unknown_rate: float
    unused_ids: int
    """How many tokens, special ones aside, the text never needed."""


def compare_tokenizers(tokenizers: Sequence[str], text: TextSource, store: StoreLike = None) -> list[Score]:
    """Score tokenizers (paths, models on the hub or REFs) on text files, or on a corpus's validation split."""
    if not tokenizers:
        raise InputError("name at least one tokenizer to compare")
    source = find_text(text, store)
    scorers = [_Scorer(name, open_tokenizer(name, store)) for name in tokenizers]
    sizes: Counter[str] = Counter()
    for name, texts in _corpus_batches(source) if isinstance(source, StoredText) else _file_batches(source):
        sizes[name] += sum(len(text.encode()) for text in texts)
        for scorer in scorers:
            scorer.add(name, texts)
    if not sizes.total():
        raise InputError("there is no text to compare the tokenizers on")
    return [scorer.score(sizes) for scorer in scorers]


class _Scorer:
    def __init__(self, name: str, bundle: TokenizerBundle) -> None:
        self._name = name
        self._bundle = bundle
        self._encoder = DocumentEncoder(bundle)
        self._by_source: Counter[str] = Counter()
        self._by_id: Counter[int | None] = Counter()

    def add(self, source: str, texts: list[str]) -> None:
        ids, _ = self._encoder.encode(texts)
        self._by_source[source] += len(ids)
        values, counts = np.unique(ids, return_counts=True)
        self._by_id.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def score(self, sizes: Counter[str]) -> Score:
        vocabulary, tokens = self._bundle.vocabulary, self._by_source.total()
        return Score(
            name=self._name,
            tokenizer=self._bundle.digest,
            vocab_size=vocabulary.size,
            tokens=tokens,
            bytes_per_token=sizes.total() / max(1, tokens),
            bytes_per_token_by_source={name: size / max(1, self._by_source[name]) for name, size in sizes.items()},
            unknown_rate=self._by_id[vocabulary.role_id("unk")] / max(1, tokens),
            unused_ids=len(vocabulary.tokens.keys() - vocabulary.special_ids - self._by_id.keys()),
        )


def _corpus_batches(corpus: StoredText) -> Iterator[Batch]:
    split = "validation" if any(shard.split == "validation" and shard.rows for shard in corpus.shards) else "train"
    if split == "train":
        log.warning("the corpus has no validation split, so this flatters any tokenizer that was trained on it")
    for shard in corpus.shards:
        if shard.split == split:
            for table in TableFile(corpus.store, shard.data, CORPUS).groups(["source", "text"]):
                by_source: dict[str, list[str]] = {}
                for row in table.to_pylist():
                    by_source.setdefault(row["source"], []).append(row["text"])
                yield from by_source.items()


def _file_batches(paths: list[Path]) -> Iterator[Batch]:
    for path in paths:
        for lines in batches(read_lines(path), _DOCUMENT_CHARS, len):
            yield str(path), ["".join(lines)]


def find_text(source: TextSource, store: StoreLike) -> list[Path] | StoredText:
    """The files or the corpus that `source` names. A file wins over a ref of the same name."""
    names = [os.fspath(name) for name in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not names:
        raise InputError("no text was given")
    missing = [name for name in names if not os.path.isfile(os.path.expanduser(name))]
    if not missing:
        return [_plain_text(Path(name).expanduser()) for name in names]
    if len(names) == 1 and (_LIKE_A_REF.fullmatch(names[0]) or is_fetched(names[0])):
        return _stored_text(names[0], store)
    raise InputError(f"{missing[0][:200]} is not a file: give the paths of text files, or one REF")


def _plain_text(path: Path) -> Path:
    """Read as text, JSON or XML would train without a fault, and fill the vocabulary with its syntax."""
    if _NOT_PLAIN_TEXT.fullmatch(path.suffix):
        raise InputError(f"{path} is not plain text: run `veritok build` on it with --until corpus, and give that REF")
    return path


def _stored_text(ref: str, location: StoreLike) -> StoredText:
    try:
        store, digest = locate(ref, location)
    except NotFoundError as error:
        raise NotFoundError(f"{ref} is not a file, and {error}") from error
    manifest = read_manifest(store, digest)
    if isinstance(manifest, DatasetManifest):
        if is_fetched_store(store):
            raise InputError(f"{ref} is a fetched dataset, which holds no text: name its corpus, {manifest.corpus}")
        manifest = store.get_record(manifest.corpus, CorpusManifest)
    if not isinstance(manifest, CorpusManifest):
        raise InputError(f"{ref} is a {manifest.kind}, which holds no text")
    return StoredText(store, corpus_shards(store, manifest))


def read_lines(path: Path) -> Iterator[str]:
    """A text file's lines, each with its newline. Only U+000A ends a line."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield line.decode()
                except UnicodeDecodeError as error:
                    raise InputError(f"line {number} of {path} is not UTF-8 text: {error.reason}") from None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
