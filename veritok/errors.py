"""Every failure that veritok reports on purpose.

The classes tell "the data is bad" from "the request is bad" from "the network failed", and each carries the exit
code that the command line gives it. A message says what was wrong, where, and what to do next.
"""

HOW_TO_UPGRADE = "To check it, upgrade veritok: in your clone of it, run `git pull && pip install .`"


class VeritokError(Exception):
    """The base of all errors below."""

    exit_code = 1


class IntegrityError(VeritokError):
    """A check failed: bytes, a root, a proof or a signature is not what it is claimed to be."""

    exit_code = 1


class _ObjectError(IntegrityError):
    def __init__(self, message: str = "", digest: str | None = None) -> None:
        super().__init__(message)
        self.digest = digest
        """The stored object at fault, where there is one."""


class MissingObjectError(_ObjectError):
    """The store answered, and does not hold an object that a manifest names."""


class DamagedObjectError(_ObjectError):
    """The store holds bytes under a digest that they don't hash to."""


class InputError(VeritokError):
    """A recipe, an argument or a source file can't be used as it is."""

    exit_code = 2


class NotFoundError(InputError):
    """The store answered, and holds nothing under the name, digest or prefix that was asked for."""


class UnreachableError(VeritokError):
    """A store or server could not be reached, read or written. It says nothing about the data."""

    exit_code = 3


class ForbiddenError(UnreachableError):
    """A store or server refused access."""


class UnsupportedError(VeritokError):
    """A check could not be made in full: a newer format or library, or something that this copy or record lacks."""

    exit_code = 4
