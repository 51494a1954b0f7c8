"""fastText's classifiers, run in integers so that a score is the same on every machine.

`reading` checks a model's file, `words` hashes, `features` turns texts into vectors, and `losses` those into scores.
docs/spec/classifiers.md has the arithmetic. The only operations on floats are exact ones.
"""
