"""Reading what is new in one log. Touches no database, so it can run in another process."""

import math
import os
from collections.abc import Collection
from typing import BinaryIO, NamedTuple
from zlib import crc32

import orjson

from pitboard.ledger.logs.sources import LogFile, sniff
from pitboard.parsers.base import REUSED_IDS, UNKNOWN_FORMAT, Format, Json, MutableReader, Parser
from pitboard.parsers.events import Events
from pitboard.parsers.lines import COMPRESSED, Fed, feed, open_log
from pitboard.parsers.mutable_logs import mutable_reader
from pitboard.providers.registry import formats

CHUNK = 24 << 20  # bytes read between chances to store the rows, which bounds memory
OUR_FAULT = "a fault in Pitboard, which is in pitboard.log. It is tried again"
_SAMPLE = 512


class Cursor(NamedTuple):
    """A row of the logs table."""

    path: str
    id: int | None = None
    size: int = -1  # -1 while there is more to read
    mtime_ns: int = 0
    inode: int = 0
    position: int = 0
    checksum: int = 0
    state: bytes = b"{}"
    skipped: int = 0
    error: str | None = None
    format: str = ""
    parser: int = 0  # its version
    fault_at: int | None = None  # the position of the first line that our own code failed on


class Chunk(NamedTuple):
    after: Cursor
    events: Events
    horizon: float = 0
    replaces: bool = False  # these are all of the log's events, in the place of those that it gave before
    fault: Exception | None = None
    corrects: bool = False  # these take the place of its rows with the same ids, and its other rows stay


def is_outdated(format: str, parser: int) -> bool:
    """Tell whether a log was read by an older version of its parser."""
    return format in formats() and parser < formats()[format].version


def read(log: LogFile, known: Cursor | None, moved: Cursor | None = None, reused_ids: Collection[str] = ()) -> Chunk:
    """Read what is new in a log. `moved` is the cursor of a log of the same name that is gone, and may be this one."""
    try:
        if not log.path.endswith(".jsonl"):
            kind = formats().get(log.source.format or (known.format if known else "")) or sniff(log.path)
            if kind and (changing := mutable_reader(kind, log.path)):
                return _read_changes(log, known or Cursor(log.path), kind, changing)
        with open_log(log.path) as file:
            return _read(file, log, known or moved, reused_ids)
    except OSError as error:
        return failure(log, known, None if isinstance(error, FileNotFoundError) else error.strerror)
    except Exception as error:
        return failure(log, known, OUR_FAULT)._replace(fault=error)


def failure(log: LogFile, known: Cursor | None, error: str | None) -> Chunk:
    """Return the chunk of a log that could not be read. It has no time, so the next sweep tries again."""
    return Chunk((known or Cursor(log.path))._replace(size=log.size, mtime_ns=0, error=error), Events())


def _read_changes(log: LogFile, known: Cursor, kind: Format, changing: MutableReader) -> Chunk:
    """Read a log that its tool changes in place.

    Such a tool deletes records that were paid for, so even a newer parser takes back only those still there.
    """
    saved = orjson.loads(known.state)
    if known.parser < kind.version or known.inode != log.inode:
        saved = {"corrects": 0 < known.parser < kind.version}
    state, corrects = saved.get("parser", {}), saved.get("corrects", False)
    found = changing.changes(log.path, state)
    after = Cursor(
        log.path,
        known.id,
        size=-1 if found.more else log.size,
        mtime_ns=log.mtime_ns,
        inode=log.inode,
        position=0 if found.more else log.size,
        state=orjson.dumps({"corrects": corrects and found.more, "parser": state}),
        skipped=found.skipped,
        error=found.notice or None,
        format=kind.name,
        parser=kind.version,
    )
    return Chunk(after, found.events, log.mtime_ns / 1e9, corrects=corrects)


def _read(file: BinaryIO, log: LogFile, known: Cursor | None, reused_ids: Collection[str]) -> Chunk:
    if not known or _checksum(file, known.position) != known.checksum:
        known = Cursor(log.path)  # if another log had this path, its rows stay as those of one that is gone
    kind = formats().get(log.source.format or known.format) or sniff(log.path)
    if not kind:
        return Chunk(Cursor(log.path, known.id, log.size, log.mtime_ns, log.inode), Events())
    replaces = bool(known.position) and (known.parser < kind.version or _fault_is_mended(file, kind, known))
    start = Cursor(log.path, known.id) if replaces or not _was_appended_to(log, known) else known
    saved = orjson.loads(start.state)
    # A compressed log cannot be opened in the middle, and a log's rows are replaced all at once.
    most = math.inf if replaces or log.path.endswith(COMPRESSED) else CHUNK
    told = {REUSED_IDS: sorted(reused_ids)} if reused_ids else {}
    parser, fed = _parse(file, kind, start, saved.get("parser", {}) | told, most, saved.get("overlong", False))
    while parser.start_over is not None:
        start, replaces = Cursor(log.path, known.id), True
        parser, fed = _parse(file, kind, start, parser.start_over, math.inf, overlong=False)
    if replaces and fed.fault:
        # What it gave before may be more than we can read now, so that stays, and only what is new is added.
        parser, _ = _parse(file, kind, start, dict(told), known.position, overlong=False)
        parser.finish()
        (parser, _), replaces = _parse(file, kind, known, parser.state, math.inf, overlong=False), False
    events = parser.finish()
    fault_at = fed.fault.position if fed.fault and start.fault_at is None else start.fault_at
    error = None
    if fault_at is not None:
        error = OUR_FAULT
    elif parser.is_unknown:
        error = UNKNOWN_FORMAT
    after = Cursor(
        log.path,
        known.id,
        size=-1 if fed.more else log.size,
        mtime_ns=log.mtime_ns,
        inode=log.inode,
        position=fed.position,
        checksum=_checksum(file, fed.position),
        state=orjson.dumps({"overlong": fed.overlong, "parser": parser.state}),
        skipped=start.skipped + fed.skipped,
        error=error,
        format=kind.name,
        parser=kind.version,
        fault_at=fault_at,
    )
    last = max((session.last_at or 0 for session in events.sessions), default=0)
    horizon = last if last and not fed.more else log.mtime_ns / 1e9
    return Chunk(after, events, horizon, replaces, fed.fault.error if fed.fault else None)


def _parse(file: BinaryIO, kind: Format, start: Cursor, state: Json, most: float, overlong: bool) -> tuple[Parser, Fed]:
    parser = kind.parser(start.path, state)
    file.seek(start.position)
    return parser, feed(parser, file, most, overlong)


def _fault_is_mended(file: BinaryIO, kind: Format, known: Cursor) -> bool:
    """Tell whether the line that failed can now be read.

    Trying it alone keeps a lasting fault from having the whole log read again and again.
    """
    if known.fault_at is None:
        return False
    state = orjson.loads(known.state).get("parser", {})
    _, fed = _parse(file, kind, known._replace(position=known.fault_at), state, most=1, overlong=False)
    return not fed.fault


def _was_appended_to(log: LogFile, known: Cursor) -> bool:
    """Tell whether a log has only grown, and was not moved, replaced or rewritten in place."""
    rewritten = log.size == known.size and known.mtime_ns not in (0, log.mtime_ns)
    return not rewritten and (log.path, log.inode) == (known.path, known.inode)


def _checksum(file: BinaryIO, position: int) -> int:
    """Return a checksum of the first bytes, and of the last ones read."""
    length, checksum = min(position, _SAMPLE), 0
    for start in (0, position - length) if position else ():
        file.seek(start)
        checksum = crc32(file.read(length), checksum)
    return checksum


def name_of(path: str) -> str:
    """Return what a log keeps of its path when it is archived or compressed."""
    return os.path.basename(path).removesuffix(COMPRESSED)
