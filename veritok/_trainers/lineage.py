"""What a model in memory comes from: the checkpoint that it was last saved as, and what it has read since."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import gather_object
from safetensors import safe_open

from veritok._checkpoints.receipt import Receipt
from veritok._checkpoints.replay import Checkpoint
from veritok._checkpoints.sealing import draft_checkpoint, plain_notes
from veritok._checkpoints.stubs import NO_FILES, STUB, find_sealed, read_stub, seal_with_stub
from veritok._reader import Dataset
from veritok._util.urls import scheme_of
from veritok.errors import InputError
from veritok.storage.backends.folder import FolderBackend
from veritok.storage.manifests import CheckpointManifest
from veritok.storage.store import Store, StoreLike

_COMPARED_ROWS = 8


class SealOptions(TypedDict, total=False):
    """The arguments of `veritok.seal` that hold for a whole run."""

    name: str | None
    store: StoreLike
    parent: Checkpoint | str | None
    store_files: bool
    reread: bool
    new_tokenizer: bool


class Lineage:
    """Every process has one for each model. Only the main process uses the store.

    It lives as long as the model, so it must hold nothing that holds the model, as an accelerator does.
    """

    def __init__(self) -> None:
        self._options: SealOptions = {}
        self._store: StoreLike = None
        self._parent: Checkpoint | str | None = None
        self._loaded_from: Path | None = None  # the parent, until its files have been checked
        self._last: CheckpointManifest | None = None
        self._grown: dict[Receipt, None] = {}  # since they were gathered, in the order of their first batches
        self._records: dict[Receipt, tuple[Any, ...]] = {}  # of all ranks, gathered and not yet sealed
        self._hook: Any = None
        self.is_known = False
        """Whether anything says where the weights came from."""

    @classmethod
    def of(cls, model: torch.nn.Module, accelerator: Accelerator, dataset: Dataset, options: SealOptions) -> "Lineage":
        """The one that the model has from an earlier loader, or else one that starts where it was loaded from."""
        if not isinstance(options, Mapping) or not options.keys() <= SealOptions.__annotations__.keys():
            raise InputError(f"seal= takes a dictionary with any of {', '.join(SealOptions.__annotations__)}")
        lineage = next((_LINEAGES[part] for part in model.modules() if part in _LINEAGES), None)
        if lineage is None or "parent" in options:
            lineage = _LINEAGES[accelerator.unwrap_model(model)] = cls()
            lineage._parent = options.get("parent")
            lineage._loaded_from = None if "parent" in options else _sealed_origin(model)
            lineage.is_known = "parent" in options
        lineage._options = options
        lineage._store = options.get("store") or _writable(dataset._store)
        return lineage

    def on_load(self, accelerator: Accelerator, resume: Callable[[str], None]) -> None:
        """Have `accelerator.load_state` resume the model's newest loader."""
        if self._hook:
            self._hook.remove()
        self._hook = accelerator.register_load_state_pre_hook(lambda _, folder: resume(folder))

    def load(self, folder: Path) -> CheckpointManifest:
        """The weights are those in a sealed folder again. Returns its manifest, but for the files."""
        stub = read_stub(folder)
        self._loaded_from, self._grown, self._records, self.is_known = folder, {}, {}, True
        if PartialState().is_main_process:
            self._find_parent()
        return stub

    def count(self, receipt: Receipt) -> None:
        """The model has read more of what this receipt is given."""
        self._grown[receipt] = None

    def check(self) -> None:
        """At a loader's first batch, raise what `seal` would raise later."""
        self.is_known = True
        if PartialState().is_main_process:
            self._find_parent()
            self._draft([*self._records.values(), *(one.record() for one in self._grown)], None)

    def gather(self) -> None:
        """Collect every process's records. All must call it, and have then finished what they did before."""
        ranks = gather_object([[receipt.record() for receipt in self._grown]])
        self._records |= zip(self._grown, zip(*ranks, strict=True), strict=True)
        self._grown = {}

    def seal(self, folder: Path, notes: Mapping[str, Any] | None, current: Receipt) -> Checkpoint | None:
        """Weights that are saved again, with nothing read in between, get the parent and receipts that they had."""
        if not PartialState().is_main_process:
            self._records = {}
            return None
        self._find_parent()
        if self._last and not self._records:
            draft = self._last if notes is None else self._last.model_copy(update={"notes": plain_notes(notes)})
        else:
            draft = self._draft([*self._records.values()] or [current.record()], notes)
        name, store_files = self._options.get("name"), self._options.get("store_files", False)
        self._parent = checkpoint = seal_with_stub(folder, draft, Store.open(self._store), name, store_files)
        self._last, self._records = checkpoint.manifest, {}
        return checkpoint

    def _draft(self, records: list[Any], notes: Mapping[str, Any] | None) -> CheckpointManifest:
        options = self._options
        reread, new_tokenizer = options.get("reread", False), options.get("new_tokenizer", False)
        store, name = Store.open(self._store), options.get("name")
        return draft_checkpoint(store, NO_FILES, records, name, self._parent, notes, reread, new_tokenizer)

    def _find_parent(self) -> None:
        if folder := self._loaded_from:
            self._parent, self._last = find_sealed(folder, Store.open(self._store)), read_stub(folder)
            self._loaded_from = None


_LINEAGES = WeakKeyDictionary[torch.nn.Module, Lineage]()


def _writable(store: Store) -> StoreLike:
    """A dataset's own store, unless that is a web server or a fetched folder."""
    is_writable = isinstance(store.backend, FolderBackend) or scheme_of(store.backend.url) == "s3"
    return store.backend.url if is_writable else None


def _sealed_origin(model: torch.nn.Module) -> Path | None:
    """The sealed folder that `from_pretrained` took the weights from."""
    for part in model.modules():
        if (name := getattr(part, "name_or_path", None)) and os.path.isfile(os.path.join(name, STUB)):
            return Path(name).absolute() if _may_come_from(part, Path(name)) else None
    return None


def _may_come_from(model: torch.nn.Module, folder: Path) -> bool:
    """A new model has the name of a folder too, if it took its configuration from there."""
    own = {name: p for name, p in model.named_parameters() if type(p) is torch.nn.Parameter and not p.is_meta}
    own = {name: p for name, p in own.items() if p.ndim == 2 and p.is_floating_point()}  # not sharded or quantized
    is_comparable = False
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            for name in own.keys() & set(file.keys()):
                saved, held = file.get_slice(name)[:_COMPARED_ROWS].float(), own[name][:_COMPARED_ROWS].float().cpu()
                if saved.shape == held.shape and torch.allclose(saved, held, rtol=0.01, atol=1e-5):
                    return True
                is_comparable = True
    return not is_comparable
