"""What can be wrong with a source file. Readers don't know the file's name: it is added where they are called."""

from collections.abc import Iterator
from contextlib import contextmanager

from veritok.errors import InputError

MAX_RECORD_BYTES = 64 * 2**20
"""The largest page (with all its revisions), line or text file. MediaWiki itself stops at 2 MB a revision."""

ZEROS = bytes(16)
"""What a crash or an unfinished download leaves in place of data. Text has no such run, and no stream is this short."""


class FileFault(Exception):
    """The file can't be read on. The message continues a sentence that starts with the file's name."""


class OverLimit(FileFault):
    """The file unpacks to more than the limit."""


class RecordFault(Exception):
    """One record is broken, and the next can still be read. The message may go into the ledger, so it is fixed text."""

    def __init__(self, message: str, remedy: str = "mend it") -> None:
        super().__init__(message)
        self.remedy = remedy


class UnpackLimitError(InputError):
    """A file unpacks to more than this machine allows. That says nothing against a dataset built from it."""


def not_utf8() -> RecordFault:
    """The fault of a record whose bytes are not text."""
    return RecordFault("not valid UTF-8", "set encoding if the whole file is in another")


def zeroed(place: str) -> FileFault:
    """The fault of a file with `ZEROS` in it."""
    return FileFault(
        f"is damaged: it has a run of null bytes {place}; download or copy it again, or strip them if they pad it"
    )


def empty() -> FileFault:
    """The fault of a file that should hold records."""
    return FileFault(
        "is empty: download or copy it again. If it is meant to be, as a part that Spark wrote may be, delete it, "
        "or leave it out by choosing the others with files, or in a folder or an archive with members"
    )


@contextmanager
def naming(file_name: str) -> Iterator[None]:
    """Make a file's fault an `InputError` that starts with the file's name."""
    try:
        yield
    except FileFault as fault:
        raise (UnpackLimitError if isinstance(fault, OverLimit) else InputError)(_after(file_name, fault)) from None


@contextmanager
def inside(member: str) -> Iterator[None]:
    """Make the fault of an archive's member the archive's own."""
    try:
        yield
    except FileFault as fault:
        raise type(fault)(_after(f", {member}", fault)) from None


def _after(name: str, fault: FileFault) -> str:
    return f"{name}{'' if str(fault).startswith(',') else ' '}{fault}"
