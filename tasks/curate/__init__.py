"""Curation: which records become the corpus, and the ledger of those that don't.

`screen` judges each record alone, a unit at a time. `select` finds the duplicates across units and plans the shards.
`pack` writes them.
"""
