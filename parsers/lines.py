"""Whole lines from a file that is still being written, in bounded memory."""

from collections.abc import Iterator
from typing import BinaryIO

from pitboard.parsers.base import MALFORMED, Json, load

LONGEST_LINE = 32 << 20
_BLOCK = 1 << 20


def _long_line(file: BinaryIO, start: int) -> tuple[bytes | None, bool]:
    """The line that begins at `start`, or None if it is too long to hold; and whether it has its newline.

    Leaves the file at the line's end either way.
    """
    file.seek(start)
    while block := file.readline(_BLOCK):
        if block.endswith(b"\n"):
            break
    length = file.tell() - start
    if length > LONGEST_LINE + 1:
        return None, bool(block)
    file.seek(start)
    return file.read(length), bool(block)


def lines(file: BinaryIO) -> Iterator[tuple[bytes | None, int, bool]]:
    """Each line from the file's position on: its bytes (None if too long), its end, and whether it is terminated."""
    position, readline = file.tell(), file.readline
    while line := readline(_BLOCK):
        if line[-1] == 10:
            position += len(line)
            yield line, position, True
            continue
        whole, terminated = _long_line(file, position) if len(line) == _BLOCK else (line, False)
        position = file.tell()
        yield whole, position, terminated
        if not terminated:
            return


def records(file: BinaryIO) -> Iterator[Json]:
    """The lines that are JSON objects."""
    for line, _, _ in lines(file):
        try:
            yield load(line or b"")
        except MALFORMED:
            continue
