"""Artifacts as ordinary named files on this machine. `__init__.pyi` lists the names; each loads on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
