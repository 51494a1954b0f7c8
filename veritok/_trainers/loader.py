"""A loader for Accelerate: it takes each process's share, keeps the receipts, and resumes with the accelerator."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import torch
from accelerate import Accelerator
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.utils import send_to_device
from torch.utils.data import default_collate

from veritok._checkpoints.receipt import Receipt
from veritok._checkpoints.replay import Checkpoint
from veritok._reader import Packed, Sequences
from veritok._reader.epoch import IGNORED
from veritok._reader.loops import launched_processes
from veritok._reader.sequences import READING_KEYS
from veritok._trainers.lineage import Lineage, SealOptions
from veritok._util.arguments import whole_number
from veritok.errors import InputError

MODEL_PARALLEL = "with tensor or context parallelism, keep a `Receipt` yourself, and give `sequences` the data's rank"


class Loader(DataLoaderStateMixin):  # type: ignore[misc]
    """Batches for an Accelerate loop, in place of `accelerator.prepare(DataLoader(…))`.

    Each pass is the rest of an epoch, and the next pass is the next epoch. A batch is a dictionary of tensors on the
    accelerator's device, for `model(**batch)`. `accelerator.load_state(folder)` resumes the loader too, on any number
    of processes. A loader of the validation split is for evaluation: it starts again on each pass, and has no receipt.

    Args:
        sequences: What `Dataset.sequences` returns, without a rank or a start.
        model: The model that is trained. If it was loaded from a sealed folder, that is the parent.
        accelerator: The loop's own.
        batch_size: Of one process.
        seal: Any of the `name`, `store`, `parent`, `store_files`, `reread` and `new_tokenizer` of `veritok.seal`. By
            default, the store is the dataset's.
    """

    def __init__(
        self,
        sequences: Sequences[Any],
        model: torch.nn.Module,
        accelerator: Accelerator,
        *,
        batch_size: int,
        seal: SealOptions | None = None,
    ) -> None:
        check_whole(sequences, accelerator)
        if getattr(accelerator.parallelism_config, "non_data_parallel_size", 1) > 1:
            raise InputError(MODEL_PARALLEL)
        self._whole, self._accelerator, self.gradient_state = sequences, accelerator, accelerator.gradient_state
        self._batch_size = whole_number("batch_size", batch_size, 1)
        if accelerator.split_batches:
            self._batch_size = -(-batch_size // accelerator.num_processes)
        self._collate: Callable[[list[Any]], Any] = collate
        self._lineage, self._is_checked, self._is_resumed = None, False, False
        self._counts_at_once = True  # `Trainer` fetches batches ahead, and counts them at its optimizer's step
        if sequences._run.split == "train":
            self._lineage = Lineage.of(model, accelerator, sequences._dataset, seal or {})
            self._lineage.on_load(accelerator, self._resume)
        keep_apart(model, sequences)
        self._begin(self._share(sequences._run.epoch))

    @property
    def epoch(self) -> int:
        """The epoch that is being read, or that the next pass reads. Loop over `range(loader.epoch, epochs)`."""
        return self._sequences._run.epoch

    @property
    def dataset(self) -> NoReturn:
        raise AttributeError("a veritok.Loader has no dataset, and needs no `skip_first_batches`: it resumes by itself")

    def __len__(self) -> int:
        return -(-self._sequences._size // self._batch_size)

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        # `next(iter(loader))` is a look at the data, so the first batch is given again, and counted once.
        is_look = not self._taken or (self._taken <= self._batch_size and self._progress() == self._first_progress)
        if not is_look:
            self._advance()
        sequences, start = self._sequences, 0 if is_look or not self._lineage else self._taken
        if self._is_resumed:  # Accelerate restores its count of batches only in processes that it had before
            self._accelerator.step, self._is_resumed = 0, False
        self.begin()
        try:
            for first in range(start, sequences._size, self._batch_size):
                stop = min(first + self._batch_size, sequences._size)
                items = [sequences[place] for place in range(first, stop)]
                if stop > self._taken:
                    self._count(items)
                self.end_of_dataloader, self.remainder = stop == sequences._size, 0
                yield send_to_device(self._collate(items), self._accelerator.device)
        finally:
            self.end()
        self._advance()

    def seal(self, folder: str | os.PathLike[str], notes: Mapping[str, Any] | None = None) -> Checkpoint | None:
        """Seal what was just saved into `folder`, as a child of what was sealed or loaded last.

        Call it in every process. The main one gets the checkpoint, and the others None.
        """
        if not self._lineage:
            raise InputError("this loader is for evaluation: seal with the one that reads the train split")
        if not self._accelerator.sync_gradients:
            raise InputError(
                "the last batches are in gradients that have not been applied, and a resumed run would lose them: "
                "save and seal only `if accelerator.sync_gradients`"
            )
        self._lineage.gather()
        checkpoint = self._lineage.seal(Path(folder), notes, self._sequences)
        if torch.distributed.is_initialized() and torch.distributed.get_backend() == "gloo":
            # gloo's plain barrier keeps the gathered tensors on a thread of its own. If a script ends here, that thread
            # can free them while Python shuts down, which aborts the process.
            torch.distributed.monitored_barrier()
        else:
            self._accelerator.wait_for_everyone()
        return checkpoint

    def _count(self, items: list[Any]) -> None:
        if not self._lineage:
            return
        if not torch.is_grad_enabled():
            raise InputError("gradients are off, but these batches would count as trained on: use the validation split")
        if not self._taken:
            self._first_progress = self._progress()
        if not self._lineage.is_known and any(self._first_progress):
            raise InputError(
                "the model has been trained already, and nothing says on what: make the loader before "
                '`accelerator.load_state`, or give it seal={"parent": NAME}, or None for no parent'
            )
        self._receipt.add(items)
        self._taken += len(items)
        if not self._is_checked:
            self._lineage.check(self._receipt)
            self._is_checked = True
        if self._counts_at_once:
            self._lineage.count(self._receipt)

    def _progress(self) -> tuple[float, ...]:
        """Numbers that are 0 before any training, and change with it."""
        states = (next(iter(optimizer.state.values()), None) for optimizer in self._accelerator._optimizers)
        return self._accelerator.step, *(float(state.get("step", 1)) for state in states if state)

    def _share(self, epoch: int) -> Sequences[Any]:
        accelerator = self._accelerator
        return placed(self._whole, accelerator.process_index, epoch=epoch, world_size=accelerator.num_processes)

    def _batches(self, epoch: int) -> int:
        return -(-self._share(epoch)._size // self._batch_size)

    def _begin(self, sequences: Sequences[Any]) -> None:
        self._sequences, self._taken = sequences, 0
        if self._lineage:
            self._receipt = Receipt(sequences)

    def _advance(self) -> None:
        if self._taken == self._sequences._size:
            self._sequences._epoch.close()
            self._begin(self._share(self.epoch + 1))

    def _resume(self, folder: str | os.PathLike[str]) -> None:
        assert self._lineage
        receipts = self._lineage.load(Path(folder)).receipts
        dataset, accelerator, last = self._whole._dataset, self._accelerator, receipts[-1]
        for key in READING_KEYS:
            if (theirs := getattr(last, key)) != (ours := getattr(self._whole._run, key)):
                raise InputError(
                    f"the run in {folder} read with {key}={theirs!r}, and these sequences have {ours!r}: make them as "
                    "they were. To go on with other data, load the weights with `from_pretrained`, and start a new run"
                )
        rank, own = accelerator.process_index, (last.division_key(), accelerator.process_index)
        record = next((one for one in reversed(receipts) if (one.division_key(), one.rank) == own), last)
        sequences = dataset.resume(
            record.model_dump(), rank=rank, world_size=accelerator.num_processes, boundaries=self._whole._boundaries
        )
        # What fell to no rank at the end of an epoch stays unread, though fewer ranks could share it.
        is_over = not (sequences._size and sequences._epoch.share(last, last.share, last.position))
        self._begin(self._share(last.epoch + 1) if is_over else sequences)
        self._is_resumed = True


def check_whole(sequences: object, accelerator: Accelerator) -> None:
    """Refuse sequences that have been divided or resumed, as a loader does both itself."""
    if not isinstance(sequences, Sequences):
        raise InputError(f"give what `Dataset.sequences` returns, not a {type(sequences).__name__}")
    if sequences._start or sequences._run.earlier:
        raise InputError(
            "the sequences would skip twice: write `dataset.sequences(…)` without start=, in place of "
            "`dataset.resume(…)`. `resume_from_checkpoint` and `accelerator.load_state` resume them"
        )
    if sequences._run.shares > 1:
        raise InputError(
            "the sequences would be divided twice: write `dataset.sequences(…)` without rank=, world_size= and "
            "num_workers=, and each process gets its share"
        )
    if accelerator.num_processes == 1 < launched_processes() and not sequences._has_rank:
        raise InputError(
            f"this is one of {launched_processes()} processes, but Accelerate runs each alone, so all would read the "
            "same. Without a GPU, write `TrainingArguments(use_cpu=True)` or `Accelerator(cpu=True)`. "
            "If they are separate runs, give `sequences` world_size=1"
        )


def placed(whole: Sequences[Any], rank: int, **changes: int) -> Sequences[Any]:
    """One rank's share of sequences that name none, with another epoch, seed or number of ranks."""
    return whole._dataset._share(whole._run.model_copy(update=changes), rank, None, whole._boundaries, has_rank=True)


def keep_apart(model: torch.nn.Module, sequences: Sequences[Any]) -> None:
    """transformers keeps a sequence's documents from attending to each other only while its cache is off."""
    if sequences._run.pack or sequences._boundaries:
        for part in model.modules():
            if getattr(getattr(part, "config", None), "use_cache", False):
                part.config.use_cache = False


def collate(items: list[Any], collator: Callable[[list[Any]], Any] = default_collate) -> Any:
    """Sequences as the arguments of a causal language model, which shifts the labels itself."""
    return collator([_example(item) for item in items])


def _example(item: Any) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    if not isinstance(item, Packed):
        return {"input_ids": item, "labels": item}
    labels = item.input_ids.copy()
    labels[item.position_ids == 0] = IGNORED  # nothing before a document says how it starts
    return item._asdict() | {"labels": labels}
