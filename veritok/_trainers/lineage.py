"""What a model in memory comes from: the checkpoint that it was last saved as, and what it has read since."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict

import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import gather_object

from veritok._checkpoints.receipt import Receipt
from veritok._checkpoints.replay import Checkpoint
from veritok._checkpoints.sealing import checked_fields, draft_checkpoint, plain_notes
from veritok._checkpoints.stubs import NO_FILES, find_sealed, read_stub, seal_with_stub
from veritok._reader import Dataset, Sequences
from veritok._trainers.origins import first_rows, sealed_origin
from veritok._util.urls import scheme_of
from veritok.errors import InputError
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.refs import Ref
from veritok.storage.store import Store, StoreLike

_ATTRIBUTE = "_veritok_lineage"


class SealOptions(TypedDict, total=False):
    """The arguments of `veritok.seal` that hold for a whole run."""

    name: str | None
    store: StoreLike
    parent: Ref | None
    store_files: bool
    reread: bool
    new_tokenizer: bool


class Lineage:
    """Every process has one for each model, as an attribute of it. Only the main process uses the store."""

    def __init__(self, model: torch.nn.Module, options: SealOptions) -> None:
        self._options, self._first_options, self._first_rows = options, options, first_rows(model)
        self._store: StoreLike = None
        self._parent = options.get("parent")
        self._loaded_from: Path | None = None  # the parent, until its files have been checked
        if "parent" not in options and PartialState().is_main_process:
            self._loaded_from = sealed_origin(model)
        self._last: CheckpointManifest | None = None
        self._grown: dict[Receipt, dict[str, Any]] = {}  # since they were gathered, in the order of their first batches
        self._records: dict[Receipt, tuple[Any, ...]] = {}  # of all ranks, gathered and not yet sealed
        self._hook: Any = None
        self._was_trained = False
        self.is_known = "parent" in options
        """Whether anything but the model's name says where the weights came from."""

    def __deepcopy__(self, memo: object) -> "Lineage":
        twin = object.__new__(Lineage)
        vars(twin).update(vars(self), _grown=dict(self._grown), _records=dict(self._records), _hook=None)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickled model must load without veritok

    @classmethod
    def of(cls, model: torch.nn.Module, accelerator: Accelerator, dataset: Dataset, options: SealOptions) -> "Lineage":
        """The one that the model has from an earlier loader, or else one that starts where it was loaded from."""
        if not isinstance(options, Mapping) or not options.keys() <= SealOptions.__annotations__.keys():
            raise InputError(f"seal= takes a dictionary with any of {', '.join(SealOptions.__annotations__)}")
        model = accelerator.unwrap_model(model)
        lineage: Lineage | None = next(filter(None, (vars(part).get(_ATTRIBUTE) for part in model.modules())), None)
        if lineage is None or not lineage._goes_on(model, options):
            lineage = vars(model)[_ATTRIBUTE] = cls(model, options)
        lineage._options = options
        lineage._store = options.get("store") or _writable(dataset._store)
        return lineage

    def on_load(self, accelerator: Accelerator, resume: Callable[[str], None]) -> None:
        """Have `accelerator.load_state` resume the model's newest loader."""
        if self._hook:
            self._hook.remove()
        self._hook = accelerator.register_load_state_pre_hook(lambda _, folder: resume(folder))

    def load(self, folder: Path) -> CheckpointManifest:
        """The weights are those in a sealed folder again. Returns its manifest."""
        self._loaded_from, self._grown, self._records, self.is_known = folder, {}, {}, True
        if PartialState().is_main_process:
            self._find_parent()
        return read_stub(folder)

    def check(self, receipt: Receipt) -> None:
        """At a loader's first batch, raise what `seal` would raise later."""
        self.is_known = True
        if PartialState().is_main_process:
            self._find_parent()
            self._draft([*(self._records | self._grown | {receipt: receipt.record()}).values()], None)

    def count(self, receipt: Receipt) -> None:
        """The model has been trained on all that this receipt holds."""
        self._grown[receipt], self._was_trained = receipt.record(), True

    def gather(self) -> None:
        """Collect every process's records. All must call it."""
        ranks = gather_object([list(self._grown.values())])
        self._records |= zip(self._grown, zip(*ranks, strict=True), strict=True)
        self._grown = {}

    def seal(self, folder: Path, notes: Mapping[str, Any] | None, sequences: Sequences[Any]) -> Checkpoint | None:
        """Weights that are saved again, with nothing read in between, get the parent and receipts that they had."""
        if not PartialState().is_main_process:
            self._records = {}
            return None
        self._find_parent()
        if self._last and not self._records:
            draft = self._last if notes is None else self._last.model_copy(update={"notes": plain_notes(notes)})
        else:
            draft = self._draft([*self._records.values()] or [Receipt(sequences).record()], notes)
        name, store_files = self._options.get("name"), self._options.get("store_files", False)
        self._parent = checkpoint = seal_with_stub(folder, draft, Store.open(self._store), name, store_files)
        self._last, self._records = checkpoint.manifest, {}
        return checkpoint

    def _goes_on(self, model: torch.nn.Module, options: SealOptions) -> bool:
        """Not if the weights have been set back to where they began, or if the caller names another parent."""
        before, now = list(self._first_rows.values()), list(first_rows(model).values())
        is_set_back = before and len(before) == len(now) and all(map(torch.equal, before, now))
        if is_set_back and self._was_trained:
            return False
        if "parent" not in options or options["parent"] == self._first_options.get("parent", ...):
            return True
        if (self._records or self._grown) and PartialState().is_main_process:
            raise InputError('the model has read what no checkpoint has, and "parent" would disown that: leave it out')
        return False

    def _draft(self, records: list[Any], notes: Mapping[str, Any] | None) -> CheckpointManifest:
        options = self._options
        reread, new_tokenizer = options.get("reread", False), options.get("new_tokenizer", False)
        store = Store.open(self._store)
        fields = checked_fields(store, records, options.get("name"), self._parent, notes, reread)
        return draft_checkpoint(store, fields | {"files": NO_FILES}, reread, new_tokenizer)

    def _find_parent(self) -> None:
        if folder := self._loaded_from:
            self._last = find_sealed(folder, Store.open(self._store))
            self._parent, self._loaded_from = self._last.digest(), None


def _writable(store: Store) -> StoreLike:
    """A dataset's own store, unless that is a web server or a fetched folder."""
    is_writable = isinstance(store.backend, FolderBackend) or scheme_of(store.backend.url) == "s3"
    return store.backend.url if is_writable else None
