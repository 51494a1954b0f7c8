"""Audits: running the steps again from the raw bytes, and comparing what comes out with what was published.

`verdict.audit` is the way in. `spot` checks a sample of units, and `rebuild` redoes everything.
"""
