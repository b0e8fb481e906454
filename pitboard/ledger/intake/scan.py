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
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import IO, NamedTuple

from pitboard.ledger import sums
from pitboard.ledger.database import Ledger, path_of
from pitboard.ledger.intake import ingest
from pitboard.ledger.intake.ingest import Job, Progress
from pitboard.ledger.intake.question import Question, Surveys, bearing_on, may_wait, needs_everything, survey_all
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.usage.prices import Prices

_MOST_PROCESSES = 3  # writing is a third of the work, and SQLite has one writer
_CHECKPOINT_SECONDS = 0.5
_HEAD_START = 20 << 20  # bytes, which this process reads while a helper is still starting
_SURVEY_SPEED = 4  # times that of reading


class _Share(NamedTuple):
    """The work of one process."""

    to_read: list[Job]
    to_survey: list[Job]


def scan(ledger: Ledger, jobs: list[Job], progress: Progress | None, to_survey: Sequence[Job] = ()) -> Surveys:
    """Read many logs in several processes, which also survey those of `to_survey`.

    A ledger in memory is filled by this process alone, so that nothing is left on disk however it ends.
    """
    if path := path_of(ledger):
        with SYSTEM.without_suspending():
            Thread(target=_checkpoint, args=(path, over := Event())).start()
        try:
            return _share_out(ledger, path, _Share(jobs, list(to_survey)), progress)
        finally:
            over.set()
    return _work(ledger, _Share(jobs, list(to_survey)), progress)


def scan_for(question: Question, ledger: Ledger, home: Home, jobs: list[Job], progress: Progress | None) -> bool:
    """Read the logs that can bear on a question, and tell whether any others are left."""
    ingest.take_up_spool(ledger, home)
    left = [job for job in jobs if may_wait(job, question)]
    if not ingest.is_long(left):
        scan(ledger, jobs, progress)
        return False
    surveys = scan(ledger, _without(jobs, left), progress, to_survey=left)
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


def _shares(work: _Share, count: int) -> list[_Share]:
    """Split the work into shares that take about as long, each in the order given. The first is our own."""
    efforts = {job.log.path: job.unread for job in work.to_read}
    efforts |= {job.log.path: job.unread // _SURVEY_SPEED for job in work.to_survey}
    head_start = min(_HEAD_START, sum(efforts.values()) // 8)
    sizes, owners = [0] + [head_start] * (count - 1), {}
    for path in sorted(efforts, key=lambda path: -efforts[path]):
        owner = owners[path] = sizes.index(min(sizes))
        sizes[owner] += efforts[path]
    return [
        _Share(*([job for job in jobs if owners[job.log.path] == owner] for jobs in work)) for owner in range(count)
    ]


def _share_out(ledger: Ledger, path: str, work: _Share, progress: Progress | None) -> Surveys:
    own, *others = _shares(work, min(os.cpu_count() or 1, _MOST_PROCESSES))
    with ExitStack() as stack:
        helpers = []
        for share in filter(any, others):
            with suppress(OSError):
                answer = stack.enter_context(TemporaryFile())
                helper = stack.enter_context(_start_helper(path, share, answer))
                stack.callback(helper.kill)
                helpers.append((helper, answer))
        everything = sum(job.unread for job in work.to_read)  # the shares are alike, so ours stands for all
        surveys = _work(
            ledger, own, progress and (lambda read, total: progress(everything * read // (total or 1), everything))
        )
        if not work.to_survey:
            sums.update(ledger, Prices())
        for helper, answer in helpers:
            if helper.wait() == 0:
                answer.seek(0)
                surveys |= pickle.load(answer)
    # What a helper left undone is done here, where a fault that stopped it can be reported.
    ingest.run(ledger, ingest.changed(ledger, (job.log for share in others for job in share.to_read)))
    return surveys


def _start_helper(path: str, share: _Share, answer: IO[bytes]) -> "subprocess.Popen[bytes]":
    """Start a process that does one share. It is not a fork, which SQLite's locks do not survive."""
    with TemporaryFile() as orders:
        pickle.dump((os.getpid(), path, *share), orders)
        orders.seek(0)
        command = [sys.executable, "-P", "-m", __name__]
        return subprocess.Popen(command, stdin=orders, stdout=answer, stderr=subprocess.DEVNULL)


def _work(ledger: Ledger, share: _Share, progress: Progress | None, surveys_first: bool = False) -> Surveys:
    """Do a share. Processes that survey at different times wait less for each other to write."""
    ledger.execute("PRAGMA cache_size = -96000")  # a commit to a large ledger touches all of the index of ids
    ledger.execute("PRAGMA wal_autocheckpoint = 16000")
    gc.disable()  # parsing makes millions of objects and no cycles
    try:
        if not surveys_first:
            ingest.run(ledger, share.to_read, progress)
        surveys = survey_all(job.log for job in share.to_survey)
        if surveys_first:
            ingest.run(ledger, share.to_read, progress)
        return surveys
    finally:
        gc.enable()


def _help() -> None:
    parent, path, to_read, to_survey = pickle.load(sys.stdin.buffer)

    def stop_if_orphaned(read: int, total: int) -> None:
        if SYSTEM.has_lost_parent(parent):
            sys.exit(1)

    with closing(open_ledger(path)) as ledger:
        surveys = _work(ledger, _Share(to_read, to_survey), stop_if_orphaned, surveys_first=True)
        pickle.dump(surveys, sys.stdout.buffer)
        if not to_survey:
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
