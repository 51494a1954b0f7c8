"""transformers' `Trainer`, with its data from a `Loader`.

`Trainer` takes every epoch to be equally long, and finds its place by dividing the step by that length. Neither holds
once conversations are packed or the number of processes changes, so here the loader says where the run is.
"""

import math
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import transformers
from torch.utils.data import DataLoader, default_collate
from transformers import trainer_utils
from transformers.trainer import TRAINER_STATE_NAME

from veritok._checkpoints.replay import Checkpoint
from veritok._checkpoints.stubs import STUB
from veritok._reader import Sequences
from veritok._trainers.lineage import Lineage, SealOptions
from veritok._trainers.loader import MODEL_PARALLEL, Loader, check_whole, collate, keep_apart, placed
from veritok.errors import InputError, UnsupportedError

_OVERRIDDEN = ("_get_dataloader", "_init_training_state", "_run_epoch", "_save_checkpoint", "get_resumed_dataloader")
_INCOMPLETE = "checkpoint-is-incomplete.txt"
"""A save on SIGTERM has this file until it is over."""


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """transformers' `Trainer`, which takes `Dataset.sequences` as its datasets and seals every model that it saves.

    Each process reads its own share, and each epoch has its own order. Without a seed, the sequences get that of
    `args`. `resume_from_checkpoint` works on any number of processes. If the model was loaded from a sealed folder,
    that is the parent. `seal` is as for `Loader`, and the other arguments are those of transformers.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        *more: Any,
        seal: SealOptions | None = None,
        **options: Any,
    ) -> None:
        if not all(hasattr(transformers.Trainer, name) for name in _OVERRIDDEN):
            raise UnsupportedError(f"veritok.Trainer needs transformers 5.27, and this is {transformers.__version__}")
        super().__init__(model, args, data_collator, *more, **options)
        self.checkpoint: Checkpoint | None = None
        """The last one that was sealed, in the main process."""
        self._seal_options, self._own_collator = seal, data_collator
        self._loader: Loader | None = None
        self._resumed: str | None = None

    def train(self, resume_from_checkpoint: Any = None, *more: Any, **options: Any) -> Any:
        """As in transformers. `resume_from_checkpoint=True` passes over a folder whose saving was cut short."""
        if self.args.auto_find_batch_size:
            raise InputError("auto_find_batch_size reads batches that it never trains on: set the batch size yourself")
        if resume_from_checkpoint is True:
            folders = trainer_utils.sort_checkpoints(self.args.output_dir)
            resume_from_checkpoint = next((one for one in reversed(folders) if Path(one, STUB).is_file()), None)
            if not resume_from_checkpoint:
                raise InputError(f"{self.args.output_dir} holds no sealed checkpoint to resume from")
        self._resumed = os.fspath(resume_from_checkpoint) if resume_from_checkpoint else None
        counting = _Counting(self)
        self.callback_handler.callbacks.insert(0, counting)  # before any callback that may save
        try:
            return super().train(self._resumed, *more, **options)
        finally:
            self.remove_callback(counting)

    def get_train_dataloader(self) -> Loader:
        sequences, args = self.train_dataset, self.args
        check_whole(sequences, self.accelerator)
        if sequences._run.split != "train":
            raise InputError("train_dataset is of the validation split: give that as eval_dataset")
        if self.get_tp_size() > 1:
            raise InputError(MODEL_PARALLEL)
        _check_tokenizer(getattr(self.processing_class, "tokenizer", self.processing_class), sequences)
        if sequences._run.seed is None and args.train_sampling_strategy != "sequential":
            sequences = placed(sequences, 0, seed=args.seed if args.data_seed is None else args.data_seed)
        size = self._train_batch_size
        loader = Loader(sequences, self.model, self.accelerator, batch_size=size, seal=self._seal_options)
        loader._collate, loader._counts_at_once = self._collator(sequences), False
        return loader

    def set_initial_training_values(self, args: Any, dataloader: Loader) -> tuple[Any, ...]:
        _, *sizes, max_steps = super().set_initial_training_values(args, dataloader)
        self._loader, step, epochs = dataloader, 0, sys.maxsize
        if self._resumed:
            dataloader._resume(self._resumed)
            step = transformers.TrainerState.load_from_json(Path(self._resumed, TRAINER_STATE_NAME)).global_step
        if args.max_steps <= 0:
            max_steps, epochs = step + sum(self._steps_left()), math.ceil(args.num_train_epochs)
        return epochs if step < max_steps else 0, *sizes, max_steps

    def get_resumed_dataloader(self, dataloader: Loader, num_batches: int) -> Loader:
        return dataloader

    def save_model(self, output_dir: Any = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        if not _internal_call and isinstance(self.train_dataset, Sequences):
            self._loader = self.get_train_dataloader() if self._loader is None else self._loader
            self._seal(Path(output_dir or self.args.output_dir))

    def _init_training_state(self, *values: Any) -> tuple[int, int]:
        super()._init_training_state(*values)
        return self._reading.epoch - self.train_dataset._run.epoch, 0

    def _run_epoch(self, **values: Any) -> None:
        loader, accumulated = self._reading, self.args.gradient_accumulation_steps
        loader._advance()
        skips = self._resumed and values["epoch"] == values["epochs_trained"] and not self.args.ignore_data_skip
        skipped = self._steps_done() * accumulated if skips else 0
        values["steps_trained_in_current_epoch"], values["steps_in_epoch"] = skipped, skipped + len(loader)
        values["num_update_steps_per_epoch"] = self._steps(skipped + len(loader))
        super()._run_epoch(**values)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        """Older folders are deleted only once this one is sealed, so that there is always one to resume from."""
        args, folder = self.args, self._get_output_dir(trial)
        limit, args.save_total_limit = args.save_total_limit, None
        try:
            super()._save_checkpoint(model, trial)
        finally:
            args.save_total_limit = limit
        saved = Path(folder, f"{trainer_utils.PREFIX_CHECKPOINT_DIR}-{self.state.global_step}")
        self.accelerator.wait_for_everyone()
        (saved / _INCOMPLETE).unlink(missing_ok=True)
        self._seal(saved)
        self.accelerator.wait_for_everyone()
        if args.should_save:
            trainer_utils.rotate_checkpoints(folder, limit, self.state.best_model_checkpoint, use_mtime=True)

    def _load_best_model(self) -> None:
        super()._load_best_model()
        self._reading._resume(self.state.best_model_checkpoint)

    def _get_dataloader(self, dataset: Any, description: str, batch_size: int, **options: Any) -> Any:
        """For evaluation, which needs no receipt. Accelerate divides it, as it does any other dataset."""
        if not isinstance(dataset, Sequences):
            return super()._get_dataloader(dataset, description, batch_size, **options)
        check_whole(dataset, self.accelerator)
        keep_apart(self.model, dataset)
        return self.accelerator.prepare(DataLoader(placed(dataset, 0), batch_size, collate_fn=self._collator(dataset)))

    @property
    def _reading(self) -> Loader:
        assert self._loader is not None
        return self._loader

    @property
    def _lineage(self) -> Lineage:
        assert self._reading._lineage
        return self._reading._lineage

    def _collator(self, sequences: Sequences[Any]) -> Callable[[list[Any]], Any]:
        if self._own_collator and sequences._run.pack:
            raise InputError("a data_collator could undo the labels and positions of packed sequences: leave it out")
        return partial(collate, collator=self._own_collator or default_collate)

    def _seal(self, folder: Path) -> None:
        notes = {"step": self.state.global_step} if self.is_in_train else None
        self.checkpoint = self._lineage.seal(folder, notes, self._reading._sequences)

    def _steps(self, batches: int) -> int:
        return int(-(-batches // self.args.gradient_accumulation_steps))

    def _steps_done(self) -> int:
        """Of the loader's epoch, had it always been read by this many processes."""
        loader = self._reading
        return self._steps(max(0, loader._batches(loader.epoch) - len(loader)))

    def _steps_left(self) -> Iterator[int]:
        loader, end = self._reading, self.train_dataset._run.epoch + self.args.num_train_epochs
        for epoch in range(loader.epoch, math.ceil(end)):
            done = self._steps_done() if epoch == loader.epoch else 0
            steps = done + self._steps(len(loader) if epoch == loader.epoch else loader._batches(epoch))
            yield max(0, math.ceil(min(end - epoch, 1) * steps) - done)


def _check_tokenizer(given: Any, sequences: Sequences[Any]) -> None:
    """A few ids may differ, as people rename a vocabulary's reserved tokens."""
    if not hasattr(given, "get_vocab"):
        return
    theirs, ours = given.get_vocab(), sequences._dataset.tokenizer
    same = sum(ours.token_to_id(token) == number for token, number in theirs.items())
    if same < 0.99 * ours.vocab_size:
        raise InputError(
            f"processing_class is another tokenizer than the dataset's: only {same:,} of {ours.vocab_size:,} ids mean "
            "the same. Build the dataset with tokenizer.from set to the model's tokenizer"
        )


class _Counting(transformers.TrainerCallback):  # type: ignore[misc]
    """Gathers the receipts at every step, so a save claims no batch too many, and needs only the main process."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        lineage = self._trainer._lineage
        lineage.count(self._trainer._reading._receipt)
        lineage.gather()
