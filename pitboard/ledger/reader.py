"""Reading what was appended to one log. Touches no database, so it can run in another process."""

import os
from typing import BinaryIO, NamedTuple
from zlib import crc32

import orjson

from pitboard.ledger.sources import LogFile, sniff
from pitboard.parsers.events import Events
from pitboard.parsers.lines import feed
from pitboard.providers.registry import formats

CHUNK = 24 << 20  # bytes read before the rows are handed over, which bounds memory
_SAMPLE = 512


class Cursor(NamedTuple):
    """A row of the files table."""

    path: str
    size: int = -1  # -1 while there is more to read
    mtime_ns: int = 0
    inode: int = 0
    position: int = 0
    checksum: int = 0
    state: bytes = b"{}"
    skipped: int = 0
    error: str | None = None


class Chunk(NamedTuple):
    after: Cursor
    format: str
    events: Events
    horizon: float


def read(log: LogFile, known: Cursor | None) -> Chunk:
    try:
        with open(log.path, "rb", buffering=1 << 18) as file:
            return _read(file, log, known)
    except OSError as error:
        # The time is left out, so that the next sweep tries again.
        failed = (known or Cursor(log.path))._replace(size=log.size, mtime_ns=0, error=error.strerror)
        return Chunk(failed._replace(error=None) if isinstance(error, FileNotFoundError) else failed, "", Events(), 0)


def _read(file: BinaryIO, log: LogFile, known: Cursor | None) -> Chunk:
    start = known if known and _continues(file, log, known) else Cursor(log.path)
    saved = orjson.loads(start.state)
    name = log.source.format or saved.get("format") or getattr(sniff(log.path), "name", "")
    if not name:
        return Chunk(Cursor(log.path, log.size, log.mtime_ns, log.inode), "", Events(), 0)
    parser = formats()[name].parser(log.path, saved.get("parser", {}))
    file.seek(start.position)
    position, skipped, overlong, more = feed(parser, file, CHUNK, saved.get("overlong", False))
    events = parser.finish()
    state = orjson.dumps({"format": name, "overlong": overlong, "parser": parser.state})
    facts = position, _checksum(file, position), state, start.skipped + skipped
    after = Cursor(log.path, -1 if more else log.size, log.mtime_ns, log.inode, *facts)
    last = max((session.last_at or 0 for session in events.sessions), default=0)
    return Chunk(after, name, events, last if last and not more else log.mtime_ns / 1e9)


def _continues(file: BinaryIO, log: LogFile, known: Cursor) -> bool:
    """False if the file was truncated, replaced or rewritten in place."""
    rewritten = log.size == known.size and log.mtime_ns != known.mtime_ns and not known.error
    if rewritten or log.inode != known.inode or log.size < known.position:
        return False
    return _checksum(file, known.position) == known.checksum


def _checksum(file: BinaryIO, position: int) -> int:
    """Of the first bytes, and of the last ones read."""
    length, descriptor = min(position, _SAMPLE), file.fileno()
    return crc32(os.pread(descriptor, length, 0) + os.pread(descriptor, length, position - length))
