"""Bringing the ledger up to date with the logs and the spool."""

import gc
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import orjson

from pitboard.files import names_in, remove
from pitboard.home import Home
from pitboard.ledger import reader, store
from pitboard.ledger.database import Ledger, transaction
from pitboard.ledger.reader import Cursor
from pitboard.ledger.sources import LogFile, Source, walk
from pitboard.parsers.base import MALFORMED
from pitboard.parsers.events import Events, Mark, Reading, Session
from pitboard.parsers.registry import FORMATS

PARALLEL_FROM = 32 << 20  # below this, starting processes costs more than it saves
_BATCH_BYTES = 8 << 20
_COMMIT_SECONDS = 0.25  # other writers, and the screen, wait no longer than this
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
    rows: store.Rows


def _cursor(ledger: Ledger, path: str) -> Cursor | None:
    row = ledger.execute("SELECT * FROM files WHERE path = ?", (path,)).fetchone()
    return Cursor(*row) if row else None


def changed(ledger: Ledger, logs: Iterable[LogFile]) -> list[Job]:
    """The logs that differ from what was read, newest first."""
    same = "SELECT 1 FROM files WHERE path = ? AND size = ? AND mtime_ns = ? AND inode = ?"
    jobs = {
        log.path: Job(log, _cursor(ledger, log.path))
        for log in logs
        if not ledger.execute(same, (log.path, log.size, log.mtime_ns, log.inode)).fetchone()
    }
    return sorted(jobs.values(), key=lambda job: -job.log.mtime_ns)


def sweep(ledger: Ledger, sources: Iterable[Source]) -> list[Job]:
    return changed(ledger, (log for source in sources for log in walk(source)))


def _work(jobs: list[Job]) -> list[Done]:
    done = []
    for job in jobs:
        chunk = reader.read(*job)
        agent = FORMATS[chunk.format].agent if chunk.format else ""
        rows = store.as_rows(chunk.events, agent, job.log.source.root, chunk.format, chunk.horizon)
        done.append(Done(job, chunk.after, rows))
    return done


def _batch(queue: deque[Job]) -> list[Job]:
    jobs: list[Job] = []
    size = 0
    while queue and size < _BATCH_BYTES and len(jobs) < 200:
        jobs.append(queue.popleft())
        size += jobs[-1].unread
    return jobs


def _in_this_process(queue: deque[Job]) -> Iterator[list[Done]]:
    while queue:
        yield _work(_batch(queue))


def _start_worker(parent: int) -> None:
    import signal
    import threading

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    gc.disable()  # parsing makes millions of objects and no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _in_parallel(queue: deque[Job]) -> Iterator[list[Done]]:
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    workers = min(os.cpu_count() or 1, 4)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (os.getpid(),)) as pool:
        running: deque[Future[list[Done]]] = deque()
        while queue or running:
            while queue and len(running) < workers * 3:
                running.append(pool.submit(_work, _batch(queue)))
            yield running.popleft().result()


def run(ledger: Ledger, jobs: list[Job], progress: Progress | None = None, parallel: bool = False) -> None:
    """`parallel` forks, so it is for processes that have no other threads."""
    queue, total, read = deque(jobs), sum(job.unread for job in jobs), 0
    big = parallel and total >= PARALLEL_FROM
    if big:
        ledger.execute("PRAGMA cache_size = -48000")
        ledger.execute("PRAGMA wal_autocheckpoint = 16000")
    waiting: list[Done] = []
    committed = 0.0

    def commit() -> None:
        with transaction(ledger):
            for done in waiting:
                # Rows and position go in together, and only if no other process got there first.
                if _cursor(ledger, done.after.path) == done.job.cursor:
                    store.write(ledger, done.rows)
                    ledger.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", done.after)
                else:
                    overtaken.append(done.job.log)
        waiting.clear()

    overtaken: list[LogFile] = []
    for batch in (_in_parallel if big else _in_this_process)(queue):
        waiting += batch
        for done in batch:
            rest = Job(done.job.log, done.after)
            read += done.job.unread - (rest.unread if done.after.size < 0 else 0)
            if done.after.size < 0:
                queue.appendleft(rest)
        if time.monotonic() - committed > _COMMIT_SECONDS:
            commit()
            committed = time.monotonic()
            if progress:
                progress(read, total)
    if waiting:
        commit()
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
    events.marks = [Mark(*row) for row in note.get("marks", ())]
    store.write(ledger, store.as_rows(events, note["agent"], note["root"]))
    ledger.executemany("INSERT OR REPLACE INTO rotations VALUES (?, ?, ?, ?, ?, ?)", note.get("rotations", ()))
