"""veritok: a verifiable data pipeline for language models.

The public names load on first use, so that `import veritok` is quick and the layers below may import `veritok.errors`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veritok.checks.audit.verdict import audit as audit
    from veritok.checks.proofs import check_proof as check_proof
    from veritok.checks.prove import prove as prove
    from veritok.checks.signing import sign as sign
    from veritok.checks.verify import verify as verify
    from veritok.diff import diff_builds as diff_builds
    from veritok.errors import VeritokError as VeritokError
    from veritok.export import export_dataset as export_dataset
    from veritok.flows.build import build as build
    from veritok.flows.build import refresh as refresh
    from veritok.flows.result import BuildResult as BuildResult
    from veritok.folders import fetch as fetch
    from veritok.reader import open_dataset as open_dataset
    from veritok.report import write_report as write_report
    from veritok.tasks.gc import gc as gc
    from veritok.tokenizer.identity import hash_tokenizer as hash_tokenizer
    from veritok.tokenizer.identity import import_tokenizer as import_tokenizer
    from veritok.tokenizer.loading import load_tokenizer as load_tokenizer
    from veritok.tokenizer.tokenizer import Tokenizer as Tokenizer
    from veritok.tokenizer.training import train_tokenizer as train_tokenizer
    from veritok.upkeep.copying import copy as copy
    from veritok.upkeep.naming import remove_ref as remove_ref
    from veritok.upkeep.naming import set_ref as set_ref

_HOMES = {
    "audit": "veritok.checks.audit.verdict",
    "write_report": "veritok.report",
    "diff_builds": "veritok.diff",
    "verify": "veritok.checks.verify",
    "sign": "veritok.checks.signing",
    "prove": "veritok.checks.prove",
    "check_proof": "veritok.checks.proofs",
    "export_dataset": "veritok.export",
    "open_dataset": "veritok.reader",
    "fetch": "veritok.folders",
    "Tokenizer": "veritok.tokenizer.tokenizer",
    "BuildResult": "veritok.flows.result",
    "VeritokError": "veritok.errors",
    "build": "veritok.flows.build",
    "hash_tokenizer": "veritok.tokenizer.identity",
    "import_tokenizer": "veritok.tokenizer.identity",
    "load_tokenizer": "veritok.tokenizer.loading",
    "train_tokenizer": "veritok.tokenizer.training",
    "gc": "veritok.tasks.gc",
    "copy": "veritok.upkeep.copying",
    "set_ref": "veritok.upkeep.naming",
    "remove_ref": "veritok.upkeep.naming",
    "refresh": "veritok.flows.build",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'veritok' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
