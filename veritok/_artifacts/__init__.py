"""Artifacts in a store and as ordinary files: opening, listing, naming, copying, fetching and comparing them."""

from veritok._artifacts.opening import is_fetched as is_fetched  # SHIM
from veritok._artifacts.opening import locate as locate  # SHIM
