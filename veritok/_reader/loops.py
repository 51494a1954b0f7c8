"""Stopping a training loop that would read the wrong sequences, before it has trained on any.

A sampler or loader tells its dataset nothing about itself, but it does ask for the length. So it is known by its class,
on the call stack. What this misses, `Receipt.add` catches. Nothing here imports torch.
"""

import os
import sys
from types import FrameType
from typing import Any

from veritok.errors import InputError
from veritok.storage.manifests.receipts import SequenceSpec

_SHUFFLING = {"RandomSampler", "DistributedSampler", "random_split"}
_DIVIDING = {"BatchSamplerShard", "IterableDatasetShard", "DataLoaderDispatcher"}
_SKIPPING = {"SkipBatchSampler", "SkipDataLoader"}
_FETCHING = {"_MapDatasetFetcher", "_IterableDatasetFetcher"}
_LAUNCHED = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")

_TRAINER = "write `veritok.Trainer(…, train_dataset=dataset.sequences(length, seed=0))` in place of `Trainer(…)`"
_LOADER = (
    "write `loader = veritok.Loader(dataset.sequences(length, seed=0), model, accelerator, batch_size=…)` "
    "in place of `accelerator.prepare(loader)`"
)


def check_loader(run: SequenceSpec, start: int, has_rank: bool) -> None:
    """Refuse a loader that is about to shuffle, divide or skip sequences which have been already."""
    callers = _callers()
    advice = _TRAINER if "Trainer" in callers else _LOADER
    if callers & _SHUFFLING and "Trainer" in callers:
        raise InputError(f"Trainer would shuffle the sequences, and no receipt could say what it read: {advice}")
    if callers & _SHUFFLING:
        raise InputError(
            "the sequences would be read out of order: give the DataLoader neither shuffle=True nor a sampler. "
            "`dataset.sequences(…)` shuffles with seed=, and divides with rank=, world_size= and split="
        )
    if callers & _DIVIDING and run.world_size > 1:
        raise InputError(f"Accelerate would divide this rank's share again, and leave the rest of it unread: {advice}")
    if callers & _DIVIDING and not has_rank and run.split == "train" and launched_processes() > 1:
        raise InputError(f"Accelerate would divide the sequences in a way that no receipt can state: {advice}")
    if callers & _SKIPPING and start:
        raise InputError(
            f"the sequences were resumed at position {start:,}, and the loader would skip as many again: "
            f"leave out `dataset.resume`, and {advice}"
        )
    if "SequentialSampler" in callers and run.num_workers > 1:
        raise InputError(
            f"the DataLoader would read one of {run.num_workers} workers' shares, and leave the rest unread: "
            "give num_workers= to the DataLoader alone, and not to `dataset.sequences(…)`"
        )


def check_alone() -> None:
    """For sequences that name no rank: refuse them in one of several processes."""
    if (count := launched_processes()) > 1:
        raise InputError(
            f"this is one of {count} processes, and each would read the same sequences: give `sequences` or `resume` "
            f"rank= and world_size=, or give the sequences to `veritok.Trainer` or `veritok.Loader`. "
            "To read them all here, say world_size=1"
        )


def check_worker(what: str, share: int, shares: int) -> None:
    """In one of a DataLoader's workers, refuse to iterate a share that is not that worker's own."""
    if (info := _worker()) and (shares % info.num_workers or share % info.num_workers != info.id):
        unwrapped = "Give them unwrapped, as `DataLoader(sequences, …)`, or make" if what == "sequences" else "Make"
        raise InputError(
            f"each of the DataLoader's {info.num_workers} workers would iterate the same {what}. {unwrapped} them in "
            f"the worker, with `dataset.{what}(…, worker=info.id, num_workers=info.num_workers)` for "
            "`info = get_worker_info()`"
        )


def check_first_index(share: int, shares: int) -> None:
    """Refuse an IterableDataset that goes through the indexes from 0 in every worker."""
    if "_IterableDatasetFetcher" in _callers() and (info := _worker()) and info.id:
        check_worker("sequences", share, shares)


def check_in_loop() -> None:
    """Refuse a receipt that is kept inside a DataLoader."""
    if _callers() & _FETCHING:
        raise InputError(
            "a collator or a dataset also sees batches that are read ahead and never trained on: move "
            "`receipt.add(batch)` into the training loop, or use `veritok.Trainer`, which keeps the receipt itself"
        )


def launched_processes() -> int:
    """How many processes torchrun or the like has started, this one among them."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    return next((int(value) for name in _LAUNCHED if (value := os.environ.get(name, "")).isdecimal()), 1)


def _worker() -> Any:
    loading = sys.modules.get("torch.utils.data")
    return loading.get_worker_info() if loading else None


def _callers() -> set[str]:
    """The classes and functions of the training libraries that this call comes from."""
    frame: FrameType | None = sys._getframe(1) if "torch" in sys.modules else None
    names = set()
    while frame:
        if frame.f_globals.get("__name__", "").startswith(("torch.", "torchdata.", "accelerate.", "transformers.")):
            names.add(frame.f_code.co_qualname.partition(".")[0])
        frame = frame.f_back
    return names
