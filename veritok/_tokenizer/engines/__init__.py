"""The libraries that run tokenizers, `tokenizers` and `sentencepiece`, behind one interface.

Each is imported when a model first needs it, so that a build which reuses everything loads neither.
"""

from veritok._tokenizer.engines.base import Engine
from veritok._tokenizer.engines.sentencepiece import SentencePieceEngine
from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok.errors import UnsupportedError

_ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (TokenizersEngine, SentencePieceEngine)}


def open_engine(name: str, model: bytes) -> Engine:
    """The engine that a manifest names, for this model."""
    if name not in _ENGINES:
        raise UnsupportedError(f"the tokenizer runs on {name!r}, an engine that this release of veritok doesn't have")
    return _ENGINES[name](model)
