"""Which distribution this is: `veritok`, or `veritok-client`, which has the same code and few of its dependencies."""

from functools import cache
from importlib.metadata import PackageNotFoundError, requires, version
from importlib.util import find_spec

from veritok.errors import InputError, UnsupportedError

_FEATURES = {
    "pycld2": "telling a text's language, as the filter language does,",
    "sentencepiece": "a SentencePiece tokenizer",
    "turbohtml": "reading web pages",
}


class NotInstalledError(InputError, ImportError):
    """The client was asked for something that it has no libraries for."""


@cache
def installed_version(distribution: str) -> str | None:
    """A distribution's version, or None if it is not installed."""
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


@cache
def release() -> str:
    """The version of veritok, or of the client if only that is installed."""
    return installed_version("veritok") or version("veritok-client")


def require_whole(purpose: str) -> None:
    """Only the whole distribution pins the libraries that shape content, so the client never makes any."""
    if not installed_version("veritok") and installed_version("veritok-client"):
        raise NotInstalledError(
            f"veritok-client can't {purpose}: install the whole of veritok, with `pip install .` in your clone of it"
        )


@cache
def is_installed(library: str) -> bool:
    """Whether a library can be imported."""
    return find_spec(library) is not None


def require(library: str) -> None:
    """Stop if a library that some machines have no wheel of is missing. In an audit, that is no verdict."""
    if library in _FEATURES and not is_installed(library):
        pins = (each.partition(";")[0] for each in (installed_version("veritok") and requires("veritok")) or ())
        pin = next((each for each in pins if each.startswith(f"{library}==")), library)
        raise UnsupportedError(
            f"{_FEATURES[library]} needs {library}, which is not installed, as it has no wheel for some machines. "
            f"With a compiler, `pip install {pin}` builds it; or use Linux on x86-64 with Python 3.13 or older"
        )
