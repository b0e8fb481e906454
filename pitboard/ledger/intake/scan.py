"""A long scan, in a process of its own and on several cores. Each core reads its share and writes the ledger itself.

Nothing passes between them, which would cost a tenth of the scan: while one holds the write lock, the others parse.
"""

import gc
import os
import pickle
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import IO

from pitboard.ledger import sums
from pitboard.ledger.database import Ledger, path_of
from pitboard.ledger.intake import ingest
from pitboard.ledger.intake.ingest import Job, Progress
from pitboard.ledger.intake.question import Question, Surveys, bearing_on, may_wait, needs_everything, survey_all
from pitboard.ledger.intake.shares import Batches, Share
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.usage.prices import Prices

_MOST_PROCESSES = 3  # writing is a third of the work, and SQLite has one writer
_CHECKPOINT_SECONDS = 1.5


def scan(ledger: Ledger, jobs: list[Job], progress: Progress | None) -> None:
    """Read many logs in several processes."""
    _scan(ledger, Batches.of(jobs), progress)


def _scan(ledger: Ledger, batches: Batches, progress: Progress | None) -> Surveys:
    """Do all the batches.

    A ledger in memory is filled by this process alone, so that nothing is left on disk however it ends.
    """
    if path := path_of(ledger):
        with SYSTEM.without_suspending():
            Thread(target=_checkpoint, args=(path, over := Event())).start()
        try:
            return _share_out(ledger, path, batches, progress)
        finally:
            over.set()
    with batches.queued() as queue:
        return _work(ledger, batches, queue, progress)


def scan_for(question: Question, ledger: Ledger, home: Home, jobs: list[Job], progress: Progress | None) -> bool:
    """Read the logs that can bear on a question, and tell whether any others are left."""
    ingest.take_up_spool(ledger, home)
    left = [job for job in jobs if may_wait(job, question)]
    if not ingest.is_long(left):
        scan(ledger, jobs, progress)
        return False
    surveys = _scan(ledger, Batches.of(_without(jobs, left), left, question), progress)
    # What is read may bring in more sessions and ids, which further logs then bear on.
    while left:
        needed = bearing_on(ledger, question, left, surveys)
        if not needed and not needs_everything(ledger, question):
            return True
        needed = needed or left
        left = _without(left, needed)
        read = scan if ingest.is_long(needed) else ingest.run
        read(ledger, needed, progress)
    return False


def _without(jobs: list[Job], others: list[Job]) -> list[Job]:
    paths = {job.log.path for job in others}
    return [job for job in jobs if job.log.path not in paths]


def _checkpoint(path: str, over: Event) -> None:
    """Wait for the disk beside the scan, so that neither a commit nor closing the ledger has much to wait for."""
    with suppress(PitboardError, sqlite3.Error), closing(open_ledger(path)) as ledger:
        while not over.wait(_CHECKPOINT_SECONDS):
            ledger.execute("PRAGMA wal_checkpoint")
        ledger.execute("PRAGMA wal_checkpoint")


def _share_out(ledger: Ledger, path: str, batches: Batches, progress: Progress | None) -> Surveys:
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, len(batches.to_read) + len(batches.to_survey))
    with ExitStack() as stack:
        queue = stack.enter_context(batches.queued())
        helpers = []
        for _ in range(processes - 1):
            with suppress(OSError):
                exchange = stack.enter_context(TemporaryFile())
                helper = stack.enter_context(_start_helper(path, batches, queue, exchange))
                stack.callback(helper.kill)
                helpers.append((helper, exchange))
        surveys = _work(ledger, batches, queue, progress)
        if not batches.to_survey:
            sums.update(ledger, Prices())
        for helper, exchange in helpers:
            if helper.wait() == 0:
                exchange.seek(0)
                surveys |= pickle.load(exchange)
    if any(helper.returncode for helper, _ in helpers):
        # What a helper left undone is done here, where a fault that stopped it can be reported.
        ingest.run(ledger, ingest.changed(ledger, (job.log for batch in batches.to_read for job in batch.jobs)))
    return surveys


def _start_helper(path: str, batches: Batches, queue: int, exchange: IO[bytes]) -> "subprocess.Popen[bytes]":
    """Start a process that takes batches from the queue. It is not a fork, which SQLite's locks do not survive.

    It finds its orders in the file `exchange`, and leaves its surveys there.
    """
    pickle.dump((os.getpid(), path, batches), exchange)
    exchange.seek(0)
    return subprocess.Popen(background.command(__name__), stdin=queue, stdout=exchange, stderr=subprocess.DEVNULL)


def _work(ledger: Ledger, batches: Batches, queue: int, progress: Progress | None) -> Surveys:
    """Take batches from the queue until it is empty."""
    ledger.execute("PRAGMA cache_size = -96000")  # a commit to a large ledger touches all of the index of ids
    ledger.execute("PRAGMA wal_autocheckpoint = 16000")
    gc.disable()  # parsing makes millions of objects and no cycles
    try:
        share = Share(batches, queue)
        total = sum(ingest.unread_in(batch.jobs) for batch in batches.to_read)
        ingest.run_in_batches(ledger, share.to_read(), total, progress)
        return survey_all((job.log for job in share.to_survey()), batches.question) if batches.question else {}
    finally:
        gc.enable()


def _help() -> None:
    def stop_if_orphaned(read: int, total: int) -> None:
        if SYSTEM.has_lost_parent(parent):
            sys.exit(1)

    with open(sys.stdout.fileno(), "r+b", closefd=False) as exchange:
        parent, path, batches = pickle.load(exchange)
        with closing(open_ledger(path)) as ledger:
            surveys = _work(ledger, batches, sys.stdin.fileno(), stop_if_orphaned)
            exchange.seek(0)
            pickle.dump(surveys, exchange)
            if not batches.to_survey:
                sums.update(ledger, Prices(), backwards=True)


class ScanProcess:
    def __init__(self, home: Home, wake: Callable[[], None]) -> None:
        self.fraction = 0.0
        self.finished = False
        self.fault = ""
        self._process = subprocess.Popen(
            background.command("pitboard", "ingest", "--progress"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=background.environment(home),
            encoding="utf-8",
            errors="replace",
        )
        threading.Thread(target=self._follow, args=(wake,), daemon=True).start()

    def _follow(self, wake: Callable[[], None]) -> None:
        last_words = ""
        with self._process:
            for line in self._process.stdout or ():
                read, _, total = line.strip().partition(" ")
                if read.isdecimal() and total.isdecimal():
                    self.fraction = min(1.0, int(read) / max(1, int(total)))
                    wake()
                else:
                    last_words = line.strip().removeprefix("pitboard: ")
        if self._process.returncode != os.EX_OK:
            self.fault = last_words or "The scan was killed. It goes on from where it stopped."
        self.finished = True
        wake()

    def stop(self) -> None:
        self._process.terminate()


if __name__ == "__main__":
    _help()
    gc.freeze()  # The scan waits for this process to end, so Python must not search its objects as it exits.
