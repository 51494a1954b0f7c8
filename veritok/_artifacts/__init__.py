"""Artifacts in a store and as ordinary files: opening, listing, naming, copying, fetching and comparing them."""
