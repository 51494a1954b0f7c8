"""Fetching a tokenizer by its digest."""

import os
from pathlib import Path

from veritok.storage import refs
from veritok.storage.digests import parse_digest
from veritok.storage.store import StoreLike
from veritok.tasks.tokenizer.bundle import TokenizerBundle
from veritok.tokenizer.cache import CachedObjects, default_folder
from veritok.tokenizer.tokenizer import Tokenizer


def load_tokenizer(ref: str, store: StoreLike = None, *, cache: str | os.PathLike[str] | None = None) -> Tokenizer:
    """The tokenizer that `ref` names, or the one that made the dataset that it names.

    Every byte is checked against the digest. `store` is a folder or an s3://, http:// or https:// URL. What is read
    is kept in the folder `cache` (by default `VERITOK_CACHE`, or else `~/.cache/veritok`), so a full digest loads
    offline from then on. A name is looked up every time, because it may have moved.
    """
    objects = CachedObjects(store, Path(cache) if cache else default_folder())
    digest = parse_digest(ref) or refs.resolve(objects.store, ref)
    return Tokenizer(TokenizerBundle.load(objects, digest))
