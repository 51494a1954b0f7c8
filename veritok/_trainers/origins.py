"""Telling where a model's weights come from, by the first rows of each of its parameters."""

import os
from pathlib import Path

import torch
from safetensors import safe_open

from veritok._checkpoints.stubs import STUB
from veritok.errors import InputError

_ROWS = 8


def first_rows(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Copies, by name. Parameters that are sharded or quantized are left out."""
    return {
        name: each.detach()[:_ROWS].to("cpu", copy=True)
        for name, each in model.named_parameters()
        if type(each) is torch.nn.Parameter and each.is_floating_point() and each.ndim and each.numel()
        if not each.is_meta
    }


def sealed_origin(model: torch.nn.Module) -> Path | None:
    """The sealed folder that `from_pretrained` took the weights from.

    The model's name doesn't settle that: it lacks a subfolder, and a new model has it too if it took its configuration
    from there.
    """
    part = next((part for part in model.modules() if os.path.isdir(getattr(part, "name_or_path", None) or "")), None)
    if part is None:
        return None
    folder, own = Path(part.name_or_path).absolute(), first_rows(part)
    if (folder / STUB).is_file():
        if all(found := _matches(own, folder)):
            return folder
        if any(found):
            raise InputError(
                f"the model has only some of the weights in {folder}, so that may or may not be its parent: "
                'say seal={"parent": NAME}, or None for no parent'
            )
    below = (stub.parent for stub in sorted(folder.glob(f"*/{STUB}")))
    return next((one for one in below if (found := _matches(own, one)) and all(found)), None)


def _matches(own: dict[str, torch.Tensor], folder: Path) -> list[bool]:
    """For each matrix that both have, whether it is alike. Vectors often start as zeros or ones in any model."""
    found = []
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            names = (name for name in own.keys() & set(file.keys()) if own[name].ndim > 1)
            found += [_are_alike(own[name], file.get_slice(name)[:_ROWS]) for name in names]
    return found


def _are_alike(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether both are the same weights, though one may have been cast to a narrower type."""
    return one.shape == other.shape and any(
        torch.equal(one.to(kind), other.to(kind)) for kind in (torch.bfloat16, torch.float16)
    )
