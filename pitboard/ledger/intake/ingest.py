"""Bringing the ledger up to date with the logs."""

import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from pitboard.ledger.database import Ledger, all_or_nothing, had_format_1, is_being_written, path_of, transaction
from pitboard.ledger.intake import last_reply
from pitboard.ledger.intake.spool_intake import take_up_spool as take_up_spool
from pitboard.ledger.logs import reader
from pitboard.ledger.logs.reader import Chunk, Cursor
from pitboard.ledger.logs.sources import LogFile, Source, walk
from pitboard.ledger.store import reused_ids, writing
from pitboard.providers.registry import formats
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

LONG_SCAN = 32 << 20  # bytes; below this, starting processes costs more than it saves
_COMMIT_SECONDS = 0.4  # of reading between commits; the write lock is then held for about half as long
_PROGRESS_SECONDS = 0.5
_PAGES_UNSTRETCHED, _MOST_STRETCH = 1000, 5.0
Progress = Callable[[int, int], None]


class Job(NamedTuple):
    log: LogFile
    cursor: Cursor | None

    @property
    def outdated(self) -> bool:
        return bool(self.cursor and reader.is_outdated(self.cursor.format, self.cursor.parser))

    @property
    def can_wait(self) -> bool:
        """Tell whether the log has nothing new, and only a newer parser has to read it again."""
        known = self.cursor
        return bool(known and self.outdated and (known.size, known.mtime_ns) == (self.log.size, self.log.mtime_ns))

    @property
    def unread(self) -> int:
        position = self.cursor.position if self.cursor and not self.outdated else 0
        return self.log.size - position if self.log.size >= position else self.log.size

    @property
    def is_behind(self) -> bool:
        """Tell whether the log has lines to read now. A log that our own code fails on waits for the next sweep."""
        return not self.cursor or bool(self.unread and self.cursor.error != reader.OUR_FAULT)


class Batch(NamedTuple):
    start: int  # the bytes of the scan that come before it
    jobs: list[Job]


class Done(NamedTuple):
    job: Job
    moved: Cursor | None
    chunk: Chunk
    known_as_reused: frozenset[str]


_CURSORS = f"SELECT {', '.join(Cursor._fields)} FROM logs WHERE"
_SAVE = f"INSERT OR REPLACE INTO logs (name, {', '.join(Cursor._fields)}) VALUES (?{', ?' * len(Cursor._fields)})"


def _cursor(ledger: Ledger, path: str) -> Cursor | None:
    row = ledger.execute(f"{_CURSORS} path = ?", (path,)).fetchone()
    return Cursor._make(row) if row else None


def _moved(ledger: Ledger, path: str) -> Cursor | None:
    query = f"{_CURSORS} name = ? AND path NOT NULL LIMIT 8"
    namesakes = map(Cursor._make, ledger.execute(query, (reader.name_of(path),)).fetchall())
    return next((known for known in namesakes if known.position and not os.path.exists(known.path)), None)


def _earlier_logs(ledger: Ledger, path: str) -> list[int]:
    namesakes = ledger.execute("SELECT id, path FROM logs WHERE name = ? LIMIT 50", (reader.name_of(path),)).fetchall()
    return [log for log, place in namesakes if not place or not os.path.exists(place)]


def changed(ledger: Ledger, logs: Iterable[LogFile]) -> list[Job]:
    """Return the logs that differ from what was read, or that need reading again, newest first."""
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


def unread_in(jobs: list[Job]) -> int:
    return sum(job.unread for job in jobs)


def is_long(jobs: list[Job]) -> bool:
    return unread_in(jobs) >= LONG_SCAN


def _read(ledger: Ledger, job: Job, reused: frozenset[str], is_first_scan: bool) -> Done:
    moved = None if job.cursor or is_first_scan else _moved(ledger, job.log.path)
    chunk = reader.read(job.log, job.cursor, moved, reused)
    if chunk.fault:
        _log_fault(ledger, job, chunk.fault)
    if log := formats().get(chunk.after.format):
        last_reply.mark_questions(chunk.events, log)
    return Done(job, moved, chunk, reused)


def _log_fault(ledger: Ledger, job: Job, fault: Exception) -> None:
    """Log a fault of ours once for a log, though it is tried again on every sweep."""
    import traceback

    if not job.cursor or job.cursor.error != reader.OUR_FAULT:
        home = Home(os.path.dirname(kept)) if (kept := path_of(ledger)) else Home.find()
        trace = "".join(traceback.format_exception(fault)).rstrip()
        background.log(home, f"a fault in Pitboard while reading {job.log.path}: {trace}")


def _commit(ledger: Ledger, waiting: list[Done]) -> list[LogFile]:
    """Store rows and positions in one commit.

    Return the logs that were left out because another process got there first.
    """
    try:
        with transaction(ledger):
            return [done.job.log for done in waiting if not _store(ledger, done)]
    except (sqlite3.OperationalError, PitboardError, OSError):
        raise
    except Exception as error:
        if type(error) is sqlite3.DatabaseError:  # the ledger is damaged
            raise
    with transaction(ledger):  # again, and so that a fault of ours costs only the log that brings it out
        return [done.job.log for done in waiting if not _store_or_note_fault(ledger, done)]


def _store_or_note_fault(ledger: Ledger, done: Done) -> bool:
    try:
        with all_or_nothing(ledger):
            return _store(ledger, done)
    except sqlite3.OperationalError:
        raise
    except Exception as error:
        _log_fault(ledger, done.job, error)
        _save(ledger, reader.failure(done.job.log, done.job.cursor, reader.OUR_FAULT).after)
        return True


def _save(ledger: Ledger, cursor: Cursor) -> int:
    return ledger.execute(_SAVE, (reader.name_of(cursor.path), *cursor)).lastrowid or 0


def _store(ledger: Ledger, done: Done) -> bool:
    job, moved, chunk, known_as_reused = done
    path, events, name = job.log.path, chunk.events, chunk.after.format
    if _cursor(ledger, path) != job.cursor or (moved and _cursor(ledger, moved.path) != moved):
        return False
    if job.cursor and chunk.after.id is None:  # another log has taken its path
        ledger.execute(
            """UPDATE logs SET path = NULL, state = '{}', skipped = 0, error = NULL
               WHERE path = ? AND EXISTS (SELECT 1 FROM log_sessions WHERE log = id)""",
            (path,),
        )
    log = _save(ledger, chunk.after)
    provider = formats()[name].provider if name in formats() else ""
    rows = writing.as_rows(events, provider, job.log.source.root, name, chunk.horizon)
    if chunk.replaces or (chunk.after.id is None and had_format_1(ledger)):
        former_path = moved.path if moved and moved.id == log else path
        shared = writing.replace(ledger, rows, log, former_path, _earlier_logs(ledger, path))
    else:
        shared = (writing.correct if chunk.corrects else writing.write)(ledger, rows, log)
    found = events.reused_ids | reused_ids.in_conflict(ledger, shared)
    reused_ids.learn(ledger, (found | (reused_ids.known(ledger) & events.calls.keys())) - known_as_reused)
    return True


class _CommitTimer:
    """Ids are random, so a commit rewrites most pages of their index. A larger ledger must commit more rarely."""

    def __init__(self, ledger: Ledger, unread: int) -> None:
        self._ledger, self._began, self._unread = ledger, time.monotonic(), unread
        self._interval = _COMMIT_SECONDS / 8  # the newest sessions reach the screen at once

    def is_due(self, unread: int) -> bool:
        # The last commit is kept short, since the other processes of a scan have nothing left but to wait for it.
        is_near_end = self._unread > 3 * unread
        waited = time.monotonic() - self._began
        if waited < self._interval / (4 if is_near_end else 1):
            return False
        return waited >= 1.5 * self._interval or not is_being_written(self._ledger)  # reading on beats waiting

    def restart(self, unread: int) -> None:
        (pages,) = self._ledger.execute("PRAGMA page_count").fetchone()
        self._interval = _COMMIT_SECONDS * min(_MOST_STRETCH, max(1.0, pages / _PAGES_UNSTRETCHED))
        self._began, self._unread = time.monotonic(), unread


def run(ledger: Ledger, jobs: list[Job], progress: Progress | None = None) -> None:
    run_in_batches(ledger, [Batch(0, jobs)], unread_in(jobs), progress)


def run_in_batches(ledger: Ledger, batches: Iterable[Batch], total: int, progress: Progress | None) -> None:
    """Read and store some batches of a scan of `total` bytes. Other processes may be doing the rest."""
    taken: list[Job] = []
    waiting: list[Done] = []
    again: list[LogFile] = []
    is_first_scan = not ledger.execute("SELECT 1 FROM logs").fetchone()
    reused = reused_at_first = reused_ids.known(ledger)
    timer, report_at = _CommitTimer(ledger, total), time.monotonic() + _PROGRESS_SECONDS
    for read, jobs in batches:
        taken += jobs
        queue = deque(jobs)
        while queue:
            waiting.append(done := _read(ledger, queue.popleft(), reused, is_first_scan))
            log, after = done.job.log, done.chunk.after
            rest = Job(log, after) if after.size < 0 else None
            read += done.job.unread - (rest.unread if rest else 0)
            # The rest of a new log needs the id that the log gets when it is stored.
            if (rest and after.id is None) or timer.is_due(total - read):
                again += _commit(ledger, waiting)
                waiting.clear()
                reused, report_at = reused_ids.known(ledger), 0
                stored = _cursor(ledger, log.path) if rest and log not in again else None
                rest = Job(log, stored) if stored and stored.size < 0 else None
                timer.restart(total - read)
            if rest:
                queue.appendleft(rest)
            if progress and time.monotonic() >= report_at:
                progress(read, total)
                report_at = time.monotonic() + _PROGRESS_SECONDS
    if waiting:
        again += _commit(ledger, waiting)
        if progress:
            progress(total, total)
    if reused_ids.known(ledger) != reused_at_first:
        again = [job.log for job in taken]
    # Another process may have seen less of a file than we did.
    if behind := [job for job in changed(ledger, again) if job.is_behind]:
        run(ledger, behind)
