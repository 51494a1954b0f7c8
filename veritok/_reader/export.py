"""A dataset in the binary formats that trainers map into memory."""

import hashlib
import io
import json
import logging
import os
import pickle
import re
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import numpy.typing as npt

from veritok._artifacts.fetching import tokenizer_files
from veritok._artifacts.folders import FolderCheck, FolderKind, compare_files, staged_folder
from veritok._reader.dataset import Dataset
from veritok._reader.epoch import checked_tokens, checked_weights
from veritok._reader.order import ReadingOrder, order_name
from veritok._reader.planning import Planner
from veritok._reader.shards import Rows
from veritok._tokenizer import TokenizerBundle
from veritok._util.arguments import output_path, whole_number
from veritok._util.files import write_file
from veritok._util.models import added
from veritok._util.text import first_few
from veritok.errors import InputError, IntegrityError, NotFoundError
from veritok.storage.digests import PREFIX, Digest, Hash, digest_of
from veritok.storage.manifests import Split
from veritok.storage.manifests.receipts import Positive, Weight
from veritok.storage.opening import TOKENIZER_FILE, locate
from veritok.storage.records import MAX_JSON_BYTES, Count, Record, parse_json
from veritok.storage.refs import RefOrFolder, unpack
from veritok.storage.store import StoreLike

log = logging.getLogger(__name__)

ExportFormat = Literal["megatron", "bin"]

RECORD = "export.json"
_OWN_NAME = re.compile(rf"export\.json|meta\.pkl|tokenizer/{TOKENIZER_FILE}|(train|val|validation)\.(bin|idx)")

_MEGATRON_MAGIC = b"MMIDIDX\x00\x00"
_MEGATRON_TYPE_CODES = {"uint16": 8, "int32": 4}
_BLOCK = 2**20


class ExportedSplit(Record):
    """One split's totals, and the digest of each of its files."""

    documents: Count
    tokens: Count
    files: dict[str, Digest]


class Export(Record):
    """What `export.json` holds. Like the files that it names, it depends only on the dataset and the options."""

    kind: Literal["export"] = "export"
    format: Literal[1, 2] = 1
    layout: ExportFormat
    dataset: Digest
    tokenizer: Digest
    chain: Hash
    order: str
    seed: int | None
    mix: dict[str, Weight] | None = added(None)
    tokens: Positive | None = added(None)
    dtype: str
    """Of the ids in the `.bin` files, which are little-endian."""
    vocab_size: Count
    bos_id: Count | None
    eos_id: Count | None
    splits: dict[Split, ExportedSplit]
    files: dict[str, Digest] = {}
    """The tokenizer's files, and nanoGPT's `meta.pkl`. An export by 0.1.0 has none."""


@dataclass
class _BinFile:
    """The blocks of a `.bin` file, and once they have been read, the lengths of its documents."""

    documents: Iterator[Rows]
    dtype: str
    lengths: list[npt.NDArray[np.int32]] = field(default_factory=list)

    def __iter__(self) -> Iterator[bytes]:
        for window in self.documents:
            if self.dtype == "int32" and window.ids.max(initial=0) >= 2**31:
                raise InputError("Megatron's format has no room for ids of 2**31 or more: use --format bin")
            self.lengths.append(np.diff(window.offsets).astype(np.int32))
            for start in range(0, len(window.ids), _BLOCK):
                yield window.ids[start : start + _BLOCK].astype(np.dtype(self.dtype).newbyteorder("<")).tobytes()
            del window


def export_dataset(
    ref: RefOrFolder,
    folder: str | os.PathLike[str],
    store: StoreLike = None,
    *,
    format: ExportFormat,
    seed: int | None = None,
    mix: Mapping[str, float] | None = None,
    tokens: int | None = None,
    bare_ids: bool = False,
) -> Export:
    """Write each split of a dataset into `folder`, which must be new, empty or an earlier export.

    "megatron" writes `<split>.bin` and `<split>.idx`; "bin" writes `train.bin` and `val.bin`, as nanoGPT reads them.
    Both come with the tokenizer. With a `seed`, documents come in the order of `Dataset.sequences` with that seed.
    `mix` and `tokens` are those of `Dataset.sequences`, in whole documents. `tokens` is for the train split alone.
    Neither format has masks, so conversations are refused unless you ask for their `bare_ids`.
    """
    ref, store = unpack(ref, store)
    if format not in get_args(ExportFormat):
        raise InputError(f"the formats are {' and '.join(get_args(ExportFormat))}, not {format!r}")
    order = ReadingOrder(None if seed is None else whole_number("seed", seed, 0, 2**64))
    weights, tokens = None if mix is None else checked_weights(mix), checked_tokens(tokens, mix)
    dataset = Dataset(*locate(ref, store))
    if not bare_ids and (names := dataset._planner.with_conversations(weights)):
        raise InputError(
            f"there are conversations in {first_few(names, ', ')}, and an export has no masks, so a model would learn "
            "the prompts too. Train on `dataset.sequences(length, pack=True)`, or add --bare-ids (bare_ids=True) to "
            "export the ids alone"
        )
    kind = FolderKind("export", RECORD, RECORD, owns=_OWN_NAME.fullmatch, is_marker=_is_record)
    with staged_folder(output_path(folder).resolve(), kind) as staging:
        record = _export(dataset, format, order, weights, tokens, staging)
        write_file(staging / RECORD, [json.dumps(record.model_dump(), indent=2).encode(), b"\n"])
    if format == "bin" and record.dtype != "uint16":
        log.warning("the ids are %s, and nanoGPT reads uint16: change the dtype in its get_batch", record.dtype)
    if format == "bin" and "validation" not in record.splits:
        log.warning("there is no val.bin, which nanoGPT needs: build the dataset with corpus.validation above 0")
    return record


def is_export(path: str | os.PathLike[str]) -> bool:
    """Whether the folder has the record of an export. Its files are not checked."""
    return _is_record(Path(os.path.expanduser(path), RECORD))


def check_export(path: str | os.PathLike[str], expect: str | None, store: StoreLike) -> tuple[Export, FolderCheck]:
    """Hash an export's files against its record. No file is unpickled.

    The record is only the folder's own claim, so it is derived again from its dataset in `store`.
    """
    folder = Path(path).expanduser().absolute()
    data = (folder / RECORD).read_bytes()
    record = Export.parse(data, RECORD)
    if expect and record.dataset != expect:
        raise IntegrityError(f"{folder} is an export of {record.dataset}, not of the expected {expect}")
    ids = {name: digest for split in record.splits.values() for name, digest in split.files.items()}
    check = compare_files(folder, ids | record.files | {RECORD: digest_of(data)})
    if record.order != (known := order_name(is_mixed=bool(record.mix))):
        return record, replace(check, obstacle=f"it is in the order {record.order!r}, and this release knows {known!r}")
    try:
        source, digest = locate(record.dataset, store)
    except NotFoundError:
        obstacle = f"{RECORD} is the folder's own claim: to derive it again, give the --store that has the dataset"
        return record, replace(check, obstacle=obstacle)
    derived = _export(
        Dataset(source, digest), record.layout, ReadingOrder(record.seed), record.mix, record.tokens, None
    )
    if record not in (derived, derived.model_copy(update={"files": {}})):
        raise IntegrityError(f"{folder / RECORD} is not what an export of {digest} gives")
    return record, check


def _export(
    dataset: Dataset,
    format: ExportFormat,
    order: ReadingOrder,
    mix: dict[str, Weight] | None,
    tokens: int | None,
    folder: Path | None,
) -> Export:
    """Write all but the record; or, without a folder, only hash it."""
    manifest, bundle = dataset.manifest, TokenizerBundle.load(dataset._store, dataset.digest)
    dtype = "int32" if (format, manifest.id_type) == ("megatron", "uint32") else manifest.id_type
    splits = {
        split: _write_split(_BinFile(documents, dtype), folder, split, format)
        for split, documents in _documents(dataset._planner, order, mix, tokens)
    }
    others = tokenizer_files(bundle) | ({"meta.pkl": _nanogpt_meta(bundle)} if format == "bin" else {})
    return Export(
        layout=format,
        dataset=dataset.digest,
        format=2 if mix else 1,
        order=order_name(is_mixed=bool(mix)),
        seed=order.seed,
        mix=mix,
        tokens=tokens,
        dtype=dtype,
        splits=splits,
        files={name: _write(folder, name, [data]) for name, data in others.items()},
        **manifest.model_dump(include={"tokenizer", "chain", "vocab_size", "bos_id", "eos_id"}),
    )


def _documents(
    planner: Planner, order: ReadingOrder, weights: dict[str, Weight] | None, tokens: int | None
) -> Iterator[tuple[Split, Iterator[Rows]]]:
    if not weights:
        yield from ((split, planner.stream(split, order).windows()) for split in planner.splits)
        return
    train = planner.mix("train", order, weights, tokens)
    train.warn_of_repeats("train")
    yield "train", train.documents()
    # A small source may have had no document drawn for validation.
    held_out = {source.name for source in planner.corpus.sources if source.counts.validation}
    if held_out and (absent := weights.keys() - held_out):
        log.warning("the validation split has no document of %s", ", ".join(sorted(absent)))
    if present := {name: weight for name, weight in weights.items() if name in held_out}:
        validation = planner.mix("validation", order, present, None)
        validation.warn_of_repeats("validation")
        yield "validation", validation.documents()


def _nanogpt_meta(bundle: TokenizerBundle) -> bytes:
    """train.py sizes its model by `vocab_size`. sample.py spells its prompt with `stoi`, and joins `itos` to print."""
    vocabulary, decode = bundle.vocabulary, partial(bundle.engine.decode, skip_special_tokens=False)
    ids = sorted(vocabulary.tokens)
    # At the start of a text a token may lose its space, so each is decoded after a letter.
    letter = next(([id_] for id_ in ids if decode([id_]) == "a"), [])
    itos = {id_: decode([*letter, id_])[len(letter) :] for id_ in ids}
    stoi = {text: id_ for id_, text in itos.items() if len(text) == 1 and text != "\ufffd"}
    pickler = pickle.Pickler(written := io.BytesIO(), protocol=2)
    pickler.fast = True  # with a memo, the bytes would depend on which strings the interpreter shares
    pickler.dump({"vocab_size": vocabulary.max_id + 1, "stoi": stoi, "itos": itos})
    return written.getvalue()


def _is_record(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_JSON_BYTES:
        return False
    try:
        return parse_json(path.read_bytes(), RECORD).get("kind") == "export"
    except IntegrityError:
        return False


def _write_split(tokens: _BinFile, folder: Path | None, split: Split, format: ExportFormat) -> ExportedSplit:
    stem = "val" if (format, split) == ("bin", "validation") else split
    files = {f"{stem}.bin": _write(folder, f"{stem}.bin", tokens)}
    lengths = np.concatenate(tokens.lengths)
    if format == "megatron":
        files[f"{stem}.idx"] = _write(folder, f"{stem}.idx", _megatron_index(lengths, tokens.dtype))
    return ExportedSplit(documents=len(lengths), tokens=int(lengths.sum(dtype=np.int64)), files=files)


def _megatron_index(lengths: npt.NDArray[np.int32], dtype: str) -> Iterator[bytes]:
    """Version 1: the sequences' lengths, their byte offsets, and the sequence at which each document starts.

    Every document is one sequence.
    """
    count = len(lengths)
    yield _MEGATRON_MAGIC + struct.pack("<QBQQ", 1, _MEGATRON_TYPE_CODES[dtype], count, count + 1)
    yield lengths.astype("<i4").tobytes()
    yield ((np.cumsum(lengths, dtype=np.int64) - lengths) * np.dtype(dtype).itemsize).astype("<i8").tobytes()
    yield np.arange(count + 1, dtype="<i8").tobytes()


def _write(folder: Path | None, name: str, blocks: Iterable[bytes]) -> str:
    """Returns the file's digest."""
    hasher = hashlib.sha256()

    def hashed(block: bytes) -> bytes:
        hasher.update(block)
        return block

    if folder:
        write_file(folder / name, map(hashed, blocks))
    else:
        deque(map(hashed, blocks), maxlen=0)
    return PREFIX + hasher.hexdigest()
