"""Whole lines from a file that is still being written, in bounded memory.

The decompressor is imported only for a compressed log, since a hook never reads one.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from pitboard.parsers.base import Json, Malformed, Parser, load

LONGEST_LINE = 32 << 20
COMPRESSED = ".zst"
_BLOCK = 1 << 20
_BUFFER = 1 << 18  # A line that runs past the buffer is searched for its end several times more slowly.
_NEWLINE = ord("\n")


class Fault(NamedTuple):
    """The first line on which our own code failed."""

    position: int
    error: Exception


class Fed(NamedTuple):
    """How far `feed` got."""

    position: int
    skipped: int  # lines that were malformed or too long
    overlong: bool  # the position is inside a line that is too long
    more: bool  # it stopped at its limit, and not at the end
    fault: Fault | None


def open_log(path: str) -> BinaryIO:
    """Open a log, plain or compressed, even if it was compressed after `path` was noted. Faults are OSErrors."""
    if not path.endswith(COMPRESSED):
        try:
            return open(path, "rb", buffering=_BUFFER)
        except FileNotFoundError:
            path += COMPRESSED
            if not os.path.exists(path):
                raise
    from pitboard.parsers.compressed import decompressed

    return decompressed(path)


def _long_line(file: BinaryIO, start: int) -> tuple[bytes | None, bool]:
    """Return the line that begins at `start`, or None if it is too long to hold; and whether it has its newline.

    The file is left at the line's end either way.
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
    """Yield each line from the file's position on: its bytes (None if too long), its end, and whether it has ended."""
    position = file.tell()
    while line := file.readline(_BLOCK):
        if line[-1] == _NEWLINE:
            position += len(line)
            yield line, position, True
            continue
        if len(line) < _BLOCK:
            yield line, file.tell(), False
            return
        whole, terminated = _long_line(file, position)
        position = file.tell()
        yield whole, position, terminated
        if not terminated:
            return


def records(file: BinaryIO) -> Iterator[Json]:
    """Yield the lines that are JSON objects."""
    for line, _, _ in lines(file):
        try:
            yield load(line or b"")
        except Malformed:
            continue


def feed(parser: Parser, file: BinaryIO, most: float = float("inf"), overlong: bool = False) -> Fed:
    """Give the parser the lines from the file's position on, until `most` bytes are read.

    `overlong` says that the position is inside a line that is too long. The caller then calls the parser's `finish`.
    """
    position = file.tell()
    stop = position + most
    skipped = 0
    fault = None
    for line, end, terminated in lines(file):
        if line is None or overlong:
            if not overlong:
                skipped += 1
            overlong = not terminated
        else:
            try:
                parser.feed(line, position)
            except Malformed:
                if not terminated:  # It is half written. A last line that parses is whole even without its newline.
                    break
                if not line.isspace():
                    skipped += 1
            except Exception as error:
                if fault is None:
                    fault = Fault(position, error)
        position = end
        if position >= stop:
            return Fed(position, skipped, overlong, more=True, fault=fault)
    return Fed(position, skipped, overlong, more=False, fault=fault)
