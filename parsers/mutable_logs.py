"""Logs that their tool changes in place, and so cannot be followed line by line: databases and whole documents.

One such file may hold many sessions. A session's path is then the file's, `#`, and the session's id.
"""

import io
import os
import time
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from pitboard.parsers.base import Format, InPlace, Json
from pitboard.parsers.lines import open_log, records

WAL = "-wal"  # ends the name of the file in which SQLite keeps a database's latest changes
_SETTLING_NS = 10**9


class Stamp(NamedTuple):
    """Differs whenever a session's lines may."""

    inode: int = 0
    mtime_ns: int = 0
    size: int = 0
    lines: bytes = b""  # of a log that changes in place, whose file says nothing of one session

    def has_grown_from(self, earlier: "Stamp") -> bool:
        return self.inode == earlier.inode and self.size > earlier.size and self.lines.startswith(earlier.lines)


def part_of(file: str, session: str) -> str:
    return f"{file}#{session}"


def file_and_part(path: str) -> tuple[str, str]:
    file, mark, part = path.rpartition("#")
    return (file, part) if mark and os.sep not in part and not os.path.exists(path) else (path, "")


def last_change_ns(file: str, status: os.stat_result) -> int:
    """A database's commit can be read only a moment after it is written. So a young one counts as changed twice."""
    try:
        changed = max(status.st_mtime_ns, os.stat(file + WAL).st_mtime_ns)
    except OSError:
        return status.st_mtime_ns
    return changed - (0 <= time.time_ns() - changed < _SETTLING_NS)


def stamp_of(log: Format, path: str) -> Stamp:
    """For a session's path, of any format. Raises OSError."""
    if reader := in_place(log, path):
        lines = _current_lines(reader, path)
        return Stamp(size=len(lines), lines=lines)
    if not os.path.exists(path):
        return Stamp()  # it may have been compressed
    status = os.stat(path)
    return Stamp(status.st_ino, status.st_mtime_ns, status.st_size)


def in_place(log: Format, path: str) -> InPlace | None:
    return log.in_place if log.in_place and log.in_place.applies_to(path) else None


def open_as_lines(log: Format, path: str) -> BinaryIO:
    """A session's records, a line each, whatever its format."""
    reader = in_place(log, path)
    return io.BytesIO(_current_lines(reader, path)) if reader else open_log(path)


def tool_record(log: Format, path: str, position: int, tool_id: str) -> Json:
    if reader := in_place(log, path):
        return reader.tool_record(path, tool_id)
    with open(path, "rb") as file:
        file.seek(position)
        return next(records(file), {})


def _current_lines(reader: InPlace, path: str) -> bytes:
    status = os.stat(file := file_and_part(path)[0])
    version = status.st_ino, status.st_size, last_change_ns(file, status), reader.changed_ns(file)
    return _as_lines(reader, path, version)


@lru_cache(maxsize=1)  # a screen reads one session's records again and again
def _as_lines(reader: InPlace, path: str, version: tuple[int, ...]) -> bytes:
    return reader.as_lines(path)
