"""Bringing the ledger up to date with the logs and the spool."""

import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

import orjson

from pitboard.ledger import reader, writing
from pitboard.ledger.database import Ledger, transaction
from pitboard.ledger.reader import Cursor
from pitboard.ledger.sources import LogFile, Source, walk
from pitboard.parsers.base import MALFORMED
from pitboard.parsers.events import Events, Reading, Session, TimelineEvent
from pitboard.providers.registry import formats
from pitboard.support.files import names_in, remove
from pitboard.support.home import Home

LONG_SCAN = 32 << 20  # bytes; below this, starting processes costs more than it saves
_COMMIT_SECONDS = 0.4  # of reading between commits; the write lock is then held for about half as long
_PAGES_UNSTRETCHED, _MOST_STRETCH = 10_000, 8.0
Progress = Callable[[int, int], None]


class Job(NamedTuple):
    log: LogFile
    cursor: Cursor | None

    @property
    def unread(self) -> int:
        position = self.cursor.position if self.cursor else 0
        return self.log.size - position if self.log.size >= position else self.log.size


class Done(NamedTuple):
    job: Job
    after: Cursor
    rows: writing.Rows


def _cursor(ledger: Ledger, path: str) -> Cursor | None:
    row = ledger.execute("SELECT * FROM files WHERE path = ?", (path,)).fetchone()
    return Cursor(*row) if row else None


def changed(ledger: Ledger, logs: Iterable[LogFile]) -> list[Job]:
    """The logs that differ from what was read, newest first."""
    jobs, unchecked = {}, iter(logs)
    while group := {log.path: log for log in islice(unchecked, 200)}:
        query = f"SELECT path, size, mtime_ns, inode FROM files WHERE path IN ({', '.join('?' * len(group))})"
        known = set(ledger.execute(query, list(group)))
        for path, log in group.items():
            if (path, log.size, log.mtime_ns, log.inode) not in known:
                jobs[path] = Job(log, _cursor(ledger, path))
    return sorted(jobs.values(), key=lambda job: -job.log.mtime_ns)


def sweep(ledger: Ledger, sources: Iterable[Source]) -> list[Job]:
    return changed(ledger, (log for source in sources for log in walk(source)))


def is_long(jobs: list[Job]) -> bool:
    return sum(job.unread for job in jobs) >= LONG_SCAN


def _read(job: Job) -> Done:
    chunk = reader.read(*job)
    agent = formats()[chunk.format].provider if chunk.format else ""
    return Done(
        job, chunk.after, writing.as_rows(chunk.events, agent, job.log.source.root, chunk.format, chunk.horizon)
    )


def _commit(ledger: Ledger, waiting: list[Done]) -> list[LogFile]:
    """Rows and position go in together. Gives the logs that were left out because another process got there first."""
    overtaken = []
    with transaction(ledger):
        for done in waiting:
            if _cursor(ledger, done.after.path) == done.job.cursor:
                writing.write(ledger, done.rows)
                ledger.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", done.after)
            else:
                overtaken.append(done.job.log)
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
        waiting.append(done := _read(queue.popleft()))
        read += done.job.unread
        if done.after.size < 0:
            queue.appendleft(Job(done.job.log, done.after))
            read -= queue[0].unread
        if not queue or time.monotonic() >= commit_at:
            overtaken += _commit(ledger, waiting)
            waiting.clear()
            if progress:
                progress(read, total)
            commit_at = time.monotonic() + _COMMIT_SECONDS * _stretch(ledger)
    # The other process may have seen less of the file than we did.
    if behind := [job for job in changed(ledger, overtaken) if not job.cursor or job.cursor.position < job.log.size]:
        run(ledger, behind)


def take_up_spool(ledger: Ledger, home: Home) -> bool:
    """Whether there was anything. A note is deleted only once its rows are committed."""
    paths = (os.path.join(home.spool, name) for name in names_in(home.spool, ".json"))
    found = False
    while group := list(islice(paths, 500)):
        with transaction(ledger):
            for path in group:
                try:
                    with open(path, "rb") as file:
                        _store_note(ledger, file.read())
                except (FileNotFoundError, sqlite3.ProgrammingError, *MALFORMED):
                    continue
        for path in group:
            remove(path)
        found = True
    return found


def _store_note(ledger: Ledger, data: bytes) -> None:
    note, events = orjson.loads(data), Events()
    events.readings = [Reading(*row) for row in note.get("readings", ())]
    events.sessions = [Session(*row) for row in note.get("sessions", ())]
    events.timeline = [TimelineEvent(*row) for row in note.get("marks", ())]
    writing.write(ledger, writing.as_rows(events, note["agent"], note["root"]))
    ledger.executemany("INSERT OR REPLACE INTO rotations VALUES (?, ?, ?, ?, ?, ?)", note.get("rotations", ()))
