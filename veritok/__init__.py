"""veritok: a verifiable data pipeline for language models.

The public names load on first use, so that `import veritok` is quick and the layers below may import `veritok.errors`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veritok.errors import VeritokError as VeritokError
    from veritok.folders import fetch as fetch
    from veritok.tokenizer.identity import hash_tokenizer as hash_tokenizer
    from veritok.tokenizer.identity import import_tokenizer as import_tokenizer
    from veritok.tokenizer.loading import load_tokenizer as load_tokenizer
    from veritok.tokenizer.tokenizer import Tokenizer as Tokenizer

_HOMES = {
    "fetch": "veritok.folders",
    "Tokenizer": "veritok.tokenizer.tokenizer",
    "VeritokError": "veritok.errors",
    "hash_tokenizer": "veritok.tokenizer.identity",
    "import_tokenizer": "veritok.tokenizer.identity",
    "load_tokenizer": "veritok.tokenizer.loading",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'veritok' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
