"""veritok: a verifiable data pipeline for language models.

`__init__.pyi` lists the public names. Each loads on first use, so that `import veritok` is quick and the layers below
may import `veritok.errors`.
"""

import lazy_loader

_NEEDS = {"Loader": "torch and accelerate", "Trainer": "torch, accelerate and transformers"}

_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in _NEEDS]  # `help` and `import *` load all that is listed


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        from veritok._util.release import NotInstalledError, require_whole

        if name in _NEEDS:
            raise NotInstalledError(f"veritok.{name} needs {_NEEDS[name]}: install {error.name}") from None
        require_whole(f"run {name}")
        raise
