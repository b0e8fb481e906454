"""Logs that their tool rewrites, and so cannot be followed line by line: databases and whole documents.

One such file may hold many sessions. A session's path is then the file's, `#`, and the session's id.
"""

import io
import os
import time
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from pitboard.parsers.base import Format, Json, MutableReader
from pitboard.parsers.lines import open_log, records

WAL = "-wal"  # ends the name of the file in which SQLite keeps a database's latest changes
_SETTLING_NS = 10**9


class Stamp(NamedTuple):
    """A value that changes whenever a session's lines may have."""

    inode: int = 0
    mtime_ns: int = 0
    size: int = 0
    lines: bytes = b""  # of a mutable log, whose file says nothing of one session

    def has_grown_from(self, earlier: "Stamp") -> bool:
        return self.inode == earlier.inode and self.size > earlier.size and self.lines.startswith(earlier.lines)


def part_of(file: str, session: str) -> str:
    """Return the path of one session in a file that holds many."""
    return f"{file}#{session}"


def file_and_part(path: str) -> tuple[str, str]:
    """Split a session's path into its file and its id. The id is "" if the path names a whole file."""
    file, separator, part = path.rpartition("#")
    if separator and os.sep not in part and not os.path.exists(path):
        return file, part
    return path, ""


def last_change_ns(file: str, status: os.stat_result) -> int:
    """Return when a file or its write-ahead log last changed.

    A commit can be read only a moment after it is written. So a recent change is given as a nanosecond earlier, and
    the file is read once more when the change has settled.
    """
    try:
        changed = max(status.st_mtime_ns, os.stat(file + WAL).st_mtime_ns)
    except OSError:
        return status.st_mtime_ns
    if 0 <= time.time_ns() - changed < _SETTLING_NS:
        return changed - 1
    return changed


def mutable_reader(log: Format, path: str) -> MutableReader | None:
    """Return the reader of a database or a document, or None for a log to which lines are appended."""
    if log.mutable and log.mutable.applies_to(path):
        return log.mutable
    return None


def stamp_of(log: Format, path: str) -> Stamp:
    """Return the stamp of a session's path, of any format. It may raise OSError."""
    if reader := mutable_reader(log, path):
        lines = _current_lines(reader, path)
        return Stamp(size=len(lines), lines=lines)
    if not os.path.exists(path):
        return Stamp()  # It may have been compressed.
    status = os.stat(path)
    return Stamp(status.st_ino, status.st_mtime_ns, status.st_size)


def open_as_lines(log: Format, path: str) -> BinaryIO:
    """Open a session's records, a line each, whatever its format."""
    if reader := mutable_reader(log, path):
        return io.BytesIO(_current_lines(reader, path))
    return open_log(path)


def tool_record(log: Format, path: str, position: int, tool_id: str) -> Json:
    """Return the record of a tool call: by its id in a mutable log, and by its position in any other."""
    if reader := mutable_reader(log, path):
        return reader.tool_record(path, tool_id)
    with open(path, "rb") as file:
        file.seek(position)
        return next(records(file), {})


def _current_lines(reader: MutableReader, path: str) -> bytes:
    file, _ = file_and_part(path)
    status = os.stat(file)
    version = (status.st_ino, status.st_size, last_change_ns(file, status), reader.changed_ns(file))
    return _cached_lines(reader, path, version)


@lru_cache(maxsize=1)
def _cached_lines(reader: MutableReader, path: str, version: tuple[int, ...]) -> bytes:
    """Return a session's lines once for each version, since a screen reads them again and again."""
    return reader.as_lines(path)
