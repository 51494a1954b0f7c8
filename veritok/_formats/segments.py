"""Cutting a stream into records so that units, each reading alone, share them out exactly."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from veritok._formats.faults import MAX_RECORD_BYTES, ZEROS, FileFault, zeroed

_NOT_BLANK = re.compile(rb"\S")


class UnitBlock(NamedTuple):
    """Some of a file's text. A unit's own blocks come first; the rest are read only to finish its last record."""

    data: bytes
    is_own: bool


class Segment(NamedTuple):
    """What lies between two delimiters."""

    data: bytes
    is_last: bool


def without_zeros(blocks: Iterable[UnitBlock], start: int | None) -> Iterator[UnitBlock]:
    """Pass text on, up to a run of null bytes. `start` is how far into the file's text it begins, if that is known."""
    tail, passed = b"", 0

    def fault(at: int) -> FileFault:
        return zeroed("in its text" if start is None else f"from byte {start + passed - len(tail) + at:,} on")

    for block in blocks:
        data = block.data
        if b"\0" in data and (at := (tail + data).find(ZEROS)) >= 0:
            raise fault(at)
        yield block
        tail, passed = (tail + data[-len(ZEROS) :])[-len(ZEROS) :], passed + len(data)
    if tail.endswith(b"\0\0"):  # the file's last block may be that short
        raise fault(len(tail.rstrip(b"\0")))


def segments(blocks: Iterable[UnitBlock], delimiter: bytes, *, with_head: bool) -> Iterator[Segment]:
    """What follows each delimiter that starts in an own block, up to the next delimiter or the end of the file.

    The unit at the start of a file asks `with_head` for what precedes the first delimiter, too.
    """
    held = bytearray()  # from the start of the open segment
    own = 0  # how many of the held bytes are the unit's own
    is_open = with_head
    for data, is_own in blocks:
        searched = max(len(held) - len(delimiter) + 1, 0)
        held += data
        own += len(data) if is_own else 0
        start = 0
        while (found := held.find(delimiter, searched)) >= 0:
            if is_open:
                _check_limit(segment := bytes(memoryview(held)[start:found]))
                yield Segment(segment, False)
            if found >= own:
                return
            is_open, start = True, found + len(delimiter)
            searched = start
        if not is_open:
            start = max(len(held) - len(delimiter) + 1, 0)
            if not is_own and start >= own:
                return
        del held[:start]
        own -= start
        _check_limit(held)
    if is_open:
        yield Segment(bytes(held), True)


def filled_lines(blocks: Iterable[UnitBlock], *, at_start: bool) -> Iterator[tuple[int, bytes]]:
    """A unit's lines that aren't blank, numbered from 1. A line belongs to the unit that has the newline before it.

    Blank lines are passed over in bulk. Some come as empty bytes, and the last always does, so that all can be counted.
    """
    number = 0
    for run in runs_of_lines(blocks, at_start):
        start = 0
        while filled := _NOT_BLANK.search(run, start):
            at = filled.start()
            if at > start:
                number += run.count(b"\n", start, at)
                start = run.rfind(b"\n", start, at) + 1 or start
            stop = run.index(b"\n", at)
            _check_limit(line := run[start:stop])
            line = line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r")
            number, start = number + 1, stop + 1
            yield number, b"" if line.isspace() else line
        if start < len(run):
            number += run.count(b"\n", start)
            yield number, b""


def runs_of_lines(blocks: Iterable[UnitBlock], is_open: bool) -> Iterator[bytes]:
    """A unit's lines, many at a time, each ended by a newline."""
    held = bytearray()  # the start of the open line
    for data, is_own in blocks:
        if not is_own:
            end, newline, _ = data.partition(b"\n")
            held += end
            if newline or not is_open:
                break
        elif is_open or b"\n" in data:
            whole, newline, rest = (data if is_open else data.partition(b"\n")[2]).rpartition(b"\n")
            if newline:
                yield b"".join((held, whole, newline))
                held.clear()
            held += rest
            is_open = True
        _check_limit(held)
    if is_open:
        yield bytes(held + b"\n")


def _check_limit(data: bytes | bytearray) -> None:
    if len(data) > MAX_RECORD_BYTES:
        start = " ".join(data[:120].decode(errors="replace").split())
        raise FileFault(f"has a page or line over the limit of {MAX_RECORD_BYTES >> 20} MiB, which starts {start!r}")
