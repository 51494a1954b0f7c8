"""Tokenizers outside a build: loading one by its digest, importing, training and comparing.

`__init__.pyi` lists what only the command line calls; each loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
