"""Curation: which records become the corpus, and the ledger of those that don't.

`stage` runs the steps in order. `judging` takes each record alone through the `filter`s and the `screen`, `duplicates`
compares records across the corpus and amends their `verdicts`, and `pack` writes the shards.
"""
