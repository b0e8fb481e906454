"""Bringing the ledger up to date with the logs."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from pitboard.ledger import reader, writing
from pitboard.ledger.database import Ledger, had_format_1, path_of, transaction
from pitboard.ledger.reader import Chunk, Cursor
from pitboard.ledger.sources import LogFile, Source, walk
from pitboard.ledger.spool_intake import take_up_spool as take_up_spool
from pitboard.providers.registry import formats
from pitboard.support import background
from pitboard.support.home import Home

LONG_SCAN = 32 << 20  # bytes; below this, starting processes costs more than it saves
_COMMIT_SECONDS = 0.4  # of reading between commits; the write lock is then held for about half as long
_PAGES_UNSTRETCHED, _MOST_STRETCH = 10_000, 8.0
Progress = Callable[[int, int], None]


class Job(NamedTuple):
    log: LogFile
    cursor: Cursor | None

    @property
    def outdated(self) -> bool:
        return bool(self.cursor and reader.is_outdated(self.cursor.format, self.cursor.parser))

    @property
    def can_wait(self) -> bool:
        """It has nothing new, and only a newer parser has to read it again."""
        known = self.cursor
        return bool(known and self.outdated and (known.size, known.mtime_ns) == (self.log.size, self.log.mtime_ns))

    @property
    def unread(self) -> int:
        position = self.cursor.position if self.cursor and not self.outdated else 0
        return self.log.size - position if self.log.size >= position else self.log.size


class Done(NamedTuple):
    job: Job
    moved: Cursor | None
    chunk: Chunk
    rows: writing.Rows


_CURSORS = f"SELECT {', '.join(Cursor._fields)} FROM logs WHERE"
_SAVE = f"INSERT OR REPLACE INTO logs (name, {', '.join(Cursor._fields)}) VALUES (?{', ?' * len(Cursor._fields)})"


def _cursor(ledger: Ledger, path: str) -> Cursor | None:
    row = ledger.execute(f"{_CURSORS} path = ?", (path,)).fetchone()
    return Cursor._make(row) if row else None


def _moved(ledger: Ledger, path: str) -> Cursor | None:
    namesakes = map(Cursor._make, ledger.execute(f"{_CURSORS} name = ? LIMIT 8", (reader.name_of(path),)).fetchall())
    return next((known for known in namesakes if known.position and not os.path.exists(known.path)), None)


def changed(ledger: Ledger, logs: Iterable[LogFile]) -> list[Job]:
    """The logs that differ from what was read, or that need reading again, newest first."""
    jobs, unchecked = {}, iter(logs)
    while group := {log.path: log for log in islice(unchecked, 200)}:
        rows = ledger.execute(
            f"""SELECT path, size, mtime_ns, inode, format, parser, fault_at FROM logs
                WHERE path IN ({", ".join("?" * len(group))})""",
            list(group),
        )
        known = {
            path: (size, mtime_ns, inode) if fault_at is None and not reader.is_outdated(format, parser) else None
            for path, size, mtime_ns, inode, format, parser, fault_at in rows
        }
        for path, log in group.items():
            if known.get(path) != (log.size, log.mtime_ns, log.inode):
                jobs[path] = Job(log, _cursor(ledger, path) if path in known else None)
    return sorted(jobs.values(), key=lambda job: -job.log.mtime_ns)


def sweep(ledger: Ledger, sources: Iterable[Source]) -> list[Job]:
    return changed(ledger, (log for source in sources for log in walk(source)))


def is_long(jobs: list[Job]) -> bool:
    return sum(job.unread for job in jobs) >= LONG_SCAN


def _read(ledger: Ledger, job: Job) -> Done:
    moved = None if job.cursor else _moved(ledger, job.log.path)
    chunk = reader.read(job.log, job.cursor, moved)
    if chunk.fault and not (job.cursor and job.cursor.error == reader.OUR_FAULT and not chunk.replaces):
        _log_fault(ledger, job.log.path, chunk.fault)
    name = chunk.after.format
    provider = formats()[name].provider if name in formats() else ""
    return Done(job, moved, chunk, writing.as_rows(chunk.events, provider, job.log.source.root, name, chunk.horizon))


def _log_fault(ledger: Ledger, path: str, fault: Exception) -> None:
    import traceback

    home = Home(os.path.dirname(kept)) if (kept := path_of(ledger)).endswith(".sqlite") else Home.find()
    background.log(home, f"a fault in Pitboard while reading {path}: {''.join(traceback.format_exception(fault))}")


def _commit(ledger: Ledger, waiting: list[Done]) -> list[LogFile]:
    """Rows and position go in together. Gives the logs that were left out because another process got there first."""
    overtaken = []
    with transaction(ledger):
        has_unattributed = had_format_1(ledger)
        for job, moved, chunk, rows in waiting:
            path = job.log.path
            if _cursor(ledger, path) != job.cursor or (moved and _cursor(ledger, moved.path) != moved):
                overtaken.append(job.log)
                continue
            log = ledger.execute(_SAVE, (reader.name_of(path), *chunk.after)).lastrowid or 0
            if chunk.replaces or (has_unattributed and chunk.after.id is None):
                writing.replace(ledger, rows, log, moved.path if moved and moved.id == log else path)
            else:
                writing.write(ledger, rows, log)
    return overtaken


def _stretch(ledger: Ledger) -> float:
    """Ids are random, so a commit rewrites most pages of their indexes. A larger ledger must commit more rarely."""
    (pages,) = ledger.execute("PRAGMA page_count").fetchone()
    return min(_MOST_STRETCH, max(1.0, float(pages) / _PAGES_UNSTRETCHED))


def run(ledger: Ledger, jobs: list[Job], progress: Progress | None = None) -> None:
    queue, total, read = deque(jobs), sum(job.unread for job in jobs), 0
    waiting: list[Done] = []
    overtaken: list[LogFile] = []
    commit_at = time.monotonic() + _COMMIT_SECONDS / 8  # the newest sessions reach the screen at once
    while queue:
        waiting.append(done := _read(ledger, queue.popleft()))
        read += done.job.unread
        has_more = done.chunk.after.size < 0
        if has_more or not queue or time.monotonic() >= commit_at:
            overtaken += _commit(ledger, waiting)
            waiting.clear()
            if has_more and done.job.log not in overtaken:
                queue.appendleft(Job(done.job.log, _cursor(ledger, done.job.log.path)))
                read -= queue[0].unread
            if progress:
                progress(read, total)
            commit_at = time.monotonic() + _COMMIT_SECONDS * _stretch(ledger)
    # The other process may have seen less of the file than we did.
    if behind := [job for job in changed(ledger, overtaken) if not job.cursor or job.unread]:
        run(ledger, behind)
