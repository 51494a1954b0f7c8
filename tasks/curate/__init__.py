"""Curation: which records become the corpus, and the ledger of those that don't.

`screen` judges each record alone. `select` finds the duplicates across units and plans the shards.
`pack` writes them.
"""
