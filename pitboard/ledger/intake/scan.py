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

from pitboard.ledger import sums
from pitboard.ledger.database import Ledger, path_of, without_suspending
from pitboard.ledger.intake import ingest
from pitboard.ledger.intake.ingest import Job, Progress
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.usage.prices import Prices

_MOST_PROCESSES = 3  # writing is a third of the work, and SQLite has one writer
_CHECKPOINT_SECONDS = 0.5


def scan(ledger: Ledger, jobs: list[Job], progress: Progress | None) -> None:
    """Read many logs, in several processes.

    A ledger in memory is filled by this process alone, so that nothing is left on disk however it ends.
    """
    if path := path_of(ledger):
        with without_suspending():
            Thread(target=_checkpoint, args=(path, over := Event())).start()
        try:
            _share_out(ledger, path, jobs, progress)
        finally:
            over.set()
    else:
        _work(ledger, jobs, progress)


def _checkpoint(path: str, over: Event) -> None:
    """Wait for the disk beside the scan, so that neither a commit nor closing the ledger has much to wait for."""
    with suppress(PitboardError, sqlite3.Error), closing(open_ledger(path)) as ledger:
        while not over.wait(_CHECKPOINT_SECONDS):
            ledger.execute("PRAGMA wal_checkpoint")
        ledger.execute("PRAGMA wal_checkpoint")


def _shares(jobs: list[Job], count: int) -> list[list[Job]]:
    """Split the jobs into shares of about equal size, each in the order given. The largest is first."""
    sizes, owners = [0] * count, {}
    for job in sorted(jobs, key=lambda job: -job.unread):
        owner = owners[job.log.path] = sizes.index(min(sizes))
        sizes[owner] += job.unread
    largest_first = sorted(range(count), key=lambda owner: -sizes[owner])
    return [[job for job in jobs if owners[job.log.path] == owner] for owner in largest_first]


def _share_out(ledger: Ledger, path: str, jobs: list[Job], progress: Progress | None) -> None:
    own, *others = _shares(jobs, min(os.cpu_count() or 1, _MOST_PROCESSES))
    with ExitStack() as stack:
        helpers = []
        for share in filter(None, others):
            with suppress(OSError):
                helpers.append(stack.enter_context(_start_helper(path, share)))
                stack.callback(helpers[-1].kill)
        everything = sum(job.unread for job in jobs)  # the shares are alike, so ours stands for all
        _work(ledger, own, progress and (lambda read, total: progress(everything * read // (total or 1), everything)))
        sums.update(ledger, Prices())
        for helper in helpers:
            helper.wait()
    # What a helper left undone is done here, where a fault that stopped it can be reported.
    ingest.run(ledger, ingest.changed(ledger, (job.log for share in others for job in share)))


def _start_helper(path: str, share: list[Job]) -> "subprocess.Popen[bytes]":
    """Start a process that reads one share. It is not a fork, which SQLite's locks do not survive."""
    with TemporaryFile() as orders:
        pickle.dump((os.getpid(), path, share), orders)
        orders.seek(0)
        quiet = subprocess.DEVNULL
        return subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=orders, stdout=quiet, stderr=quiet)


def _work(ledger: Ledger, share: list[Job], progress: Progress | None) -> None:
    ledger.execute("PRAGMA cache_size = -96000")  # a commit to a large ledger touches all of the index of ids
    ledger.execute("PRAGMA wal_autocheckpoint = 16000")
    gc.disable()  # parsing makes millions of objects and no cycles
    try:
        ingest.run(ledger, share, progress)
    finally:
        gc.enable()


def _help() -> None:
    parent, path, share = pickle.load(sys.stdin.buffer)

    def stop_if_orphaned(read: int, total: int) -> None:
        if os.getppid() != parent:
            sys.exit()

    with closing(open_ledger(path)) as ledger:
        _work(ledger, share, stop_if_orphaned)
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
            text=True,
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
