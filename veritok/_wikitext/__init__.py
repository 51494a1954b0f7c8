"""Wikitext to the plain text that a reader sees.

`cleaner` gives the order of the passes, and `rules/` says what each template shows. A released edition's text never
changes: a change to a pass is a `Correction` in `editions`, and a change to a rule goes into a newer edition's files.

Every pass works on UTF-8 bytes: bytes methods and patterns know only ASCII, so the output can't follow the
interpreter's Unicode version, and the bytes that UTF-8 never uses make markers that no page can forge.

Patterns repeat a group with `(?>(?:…)*)`, never possessively: Python 3.11.0 and its first updates match those wrongly.
Frequent tests read `ord("<") in text`, or use `find`: given bytes, `in` first raises and catches an error of its own.
"""

import lazy_loader

# The driver of a build needs only the rules' digest, and most formats need nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
