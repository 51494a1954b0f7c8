"""Checks that trust neither the builder nor the store. None of them reads the cache.

The rules are in modules that do no I/O: `claims`, `rows` and `proofs`.
"""
