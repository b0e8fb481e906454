"""The monitor's one thread of work: it reads what is new, and publishes whole boards."""

import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from pitboard.alerts import attention, outbox
from pitboard.board.model import Board
from pitboard.board.snapshot import Snapshots
from pitboard.control.rotation import records
from pitboard.ledger import partial
from pitboard.ledger.database import LedgerReplaced, is_replaced
from pitboard.ledger.lifecycle.opening import explained
from pitboard.ledger.logs.poller import Poller
from pitboard.ledger.logs.sources import flat_folders
from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, news
from pitboard.support.errors import PitboardError

if TYPE_CHECKING:
    from pitboard.ledger.intake.scan import ScanProcess

TICK = 2.0
_QUIET_REFRESH = 10  # countdowns and dead processes make no events
_BREATH = 0.02  # lets a burst of events collapse into one round
_BUSY_CHANGES, _BUSY_SECONDS = 24, 3  # with logs changing this often, boards come only as fast as they can be read
_BUSY_BREATH = 0.5
_RETRY = 5
_JUST_NOW = 60  # seconds
_WORTH_PROGRESS = 1 << 20  # bytes; on a busy machine even a few new lines can take several commits
_STATE_FOLDERS = (records.FOLDER, attention.FOLDER, outbox.FOLDER)


class Feed(threading.Thread):
    def __init__(self, workspace: Workspace, publish: Callable[[Board], object], ended: int = 0) -> None:
        super().__init__(name="feed", daemon=True)
        self.workspace, self._publish, self._ended = workspace, publish, ended
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._wanted = threading.Event()  # someone is waiting for a board
        self._changed_at: deque[float] = deque(maxlen=_BUSY_CHANGES)
        self._board = Board(workspace.clock(), workspace.config)
        self._faults: dict[str, str] = {}
        self._scan: ScanProcess | None = None
        self._asked, self._sought = False, ""
        self._published = self._polled = self._noted_ingest = self._failed = float("-inf")
        self._config_stamp = self._stamp()
        self._data_version = 0

    def publish_known(self) -> None:
        """Publish the board as the ledger has it, before `start` and anything slow."""
        self._attempt("feed", self._begin)

    def refresh(self, ended: int | None = None) -> None:
        """Ask for a new board, from any thread. `ended` changes how many ended sessions it lists."""
        self._ended = self._ended if ended is None else ended
        self._asked = True
        self._wanted.set()
        self._wake.set()

    def changed(self) -> None:
        """Ask for a new board, because of a change that no file tells of. Any thread may call this."""
        self._asked = True
        self._wake.set()

    def seek(self, words: str, ended: int) -> None:
        """List the sessions whose names hold these words too, however old they are."""
        self._sought = words
        self.refresh(ended)

    def recheck(self) -> None:
        """Look again at everything, settings included."""
        self._poller.sweep_soon()
        self.refresh()

    def stop(self) -> None:
        self._stopping.set()
        self._wanted.set()
        self._wake.set()
        if self._scan:
            self._scan.stop()
        if self.is_alive():
            self.join(3)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._attempt("feed", self._follow)
            if self._faults["feed"]:
                self._publish(self._with_faults(self._board))
                self._stopping.wait(_RETRY)

    def _new_snapshots(self) -> Snapshots:
        return Snapshots(self.workspace)

    def _start_listeners(self, stack: ExitStack) -> None:
        """Start whatever this feed takes in besides files. It lasts until the feed stops or the config changes."""

    def _begin(self) -> None:
        self.workspace.reopen_if_replaced()
        self._snapshots, self._poller = self._new_snapshots(), Poller(self.workspace.sources)
        self._faults["feed"] = ""
        if queries.has_read_logs(self.workspace.ledger):
            self._show()

    def _follow(self) -> None:
        """Follow the logs until the monitor closes, the config changes or the ledger is restored."""
        self._begin()
        self._attempt("ingest", lambda: self._take_in(set()))
        self._show()
        from pitboard.ledger.logs.watcher import LOST, Watcher

        with ExitStack() as stack:
            watcher = Watcher(self._wake.set)
            stack.callback(watcher.close)
            self._start_listeners(stack)
            while not self._stopping.is_set():
                self._wake.clear()
                self._wanted.clear()
                if time.monotonic() - self._polled >= TICK * 0.9:
                    if self._config_changed() or is_replaced(self.workspace.ledger):
                        return
                    watcher.watch(self._folders(), flat_folders(self.workspace.sources))
                    self._faults["events"] = watcher.problem
                if LOST in (paths := watcher.take()):
                    self._poller.sweep_soon()
                asked = self._asked
                self._round(paths)
                self._breathe(len(paths) + asked)
                self._wake.wait(TICK)

    def _breathe(self, changes: int) -> None:
        times, now = self._changed_at, time.monotonic()
        # A single burst, such as a scan of new folders, is no reason to slow down.
        times.extend([now] * min(changes, _BUSY_CHANGES // 3))
        time.sleep(_BREATH)
        if len(times) == _BUSY_CHANGES and now - times[0] < _BUSY_SECONDS:
            self._wanted.wait(_BUSY_BREATH)

    def _round(self, paths: set[str]) -> None:
        asked = self._asked
        if time.monotonic() - self._failed >= _RETRY:
            self._attempt("ingest", lambda: self._take_in(paths))
        version = queries.outside_writes(self.workspace.ledger)
        if rotating := any(agent.rotation and agent.rotation.active for agent in self._board.agents):
            records.ensure_workers(self.workspace.home)
        overdue = time.monotonic() - self._published >= _QUIET_REFRESH
        if paths or self._asked or self._scan or rotating or overdue or version != self._data_version:
            self._data_version = version
            ledger_folders = (self.workspace.home.spool, *(source.path for source in self.workspace.sources))
            if not asked and not self._wanted.is_set() and all(path.startswith(ledger_folders) for path in paths):
                self._snapshots.expect_only_ledger_changes()
            self._show()

    def _attempt(self, what: str, work: Callable[[], object]) -> None:
        """Do some work. A fault becomes a notice on the board, until the same work succeeds."""
        before = self._faults.get(what, "")
        try:
            with explained(self.workspace.home.ledger):
                work()
            self._faults[what] = ""
        except LedgerReplaced:
            self._faults[what] = "restoring the ledger"
            self._polled = float("-inf")
            return
        except (PitboardError, OSError) as error:
            self._faults[what] = str(error)
        except Exception as error:
            self._faults[what] = f"a fault in Pitboard ({type(error).__name__}); see {self.workspace.home.log}"
            background.log(self.workspace.home, f"monitor: {traceback.format_exc()}")
        if what == "ingest" and self._faults[what]:
            self._failed = time.monotonic()
            self._poller.sweep_soon()
        self._asked |= self._faults[what] != before

    def _take_in(self, paths: set[str]) -> None:
        from pitboard.ledger.intake import ingest, scan  # not needed for the first frame

        workspace, ledger = self.workspace, self.workspace.ledger
        if self._scan and self._scan.finished:
            fault, self._scan = self._scan.fault, None
            self._poller.sweep_soon()
            if fault:
                raise PitboardError(fault)
        logs = self._poller.at(paths)
        if time.monotonic() - self._polled >= TICK * 0.9:
            self._polled = time.monotonic()
            logs += self._poller.recent()
        jobs = ingest.changed(ledger, logs)
        if swept := self._poller.sweep_is_due and not self._scan:
            jobs = ingest.changed(ledger, self._poller.everything())
        if not workspace.detached and ingest.is_long(jobs):
            if not self._scan and not all(job.can_wait for job in jobs):
                partial.note_partial(workspace.home)  # The scan's own process takes a moment to start.
            self._scan = self._scan or scan.ScanProcess(workspace.home, self._wake.set)
        elif jobs:
            ingest.run(ledger, jobs, self._show_progress)
        if swept and not self._scan and not workspace.detached:
            partial.note_whole(workspace.home)
        spooled = not workspace.detached and ingest.take_up_spool(ledger, workspace.home)
        if swept:
            self._snapshots.recheck()
        if swept and not self._scan and not workspace.detached:
            self._keep_up()
        elif jobs and not workspace.detached:
            self._heed_older_versions()
        self._asked |= bool(jobs) or spooled or swept
        if not workspace.detached and time.monotonic() - self._noted_ingest > 60:
            self._noted_ingest = time.monotonic()
            background.note_ingest(workspace.home)  # so that hooks start no ingest of their own

    def _keep_up(self) -> None:
        from pitboard.control import upkeep

        upkeep.try_to_run(self.workspace)
        self._take_news()

    def _heed_older_versions(self) -> None:
        """Act on the calls that have just been read, since the next sweep may be minutes away."""
        from pitboard.control import older_versions

        older_versions.withdraw_unknown_hooks(self.workspace, since=self.workspace.clock() - _JUST_NOW)
        self._take_news()

    def _take_news(self) -> None:
        for topic in news.Topic:
            if words := news.take(self.workspace.home, topic):
                self._faults[f"news of {topic}"] = words

    def _show_progress(self, read: int, total: int) -> None:
        if read < total and total >= _WORTH_PROGRESS:
            self._show(read / total)

    def _show(self, scanned: float | None = None) -> None:
        self._asked, self._published = False, time.monotonic()
        scanned = self._scan.fraction if self._scan else scanned
        self._board = self._snapshots.board(self._ended, self._sought)
        if scanned is not None:
            self._board = self._board._replace(scan=scanned)
        self._publish(self._with_faults(self._board))

    def _with_faults(self, board: Board) -> Board:
        return board._replace(notices=(*filter(None, self._faults.values()), *board.notices))

    def _folders(self) -> list[str]:
        home, homes = self.workspace.home, self._snapshots.homes
        folders = [source.path for source in self.workspace.sources]
        folders += [
            os.path.join(root, PROVIDERS[provider].registry_folder)
            for provider, root in homes
            if PROVIDERS[provider].registry_folder
        ]
        return folders if self.workspace.detached else [*folders, home.spool, *map(home.path, _STATE_FOLDERS)]

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.stat(self.workspace.home.config_file)
            return status.st_mtime_ns, status.st_size
        return None

    def _config_changed(self) -> bool:
        """Load the config if it has changed, and tell whether it has.

        A bad edit leaves the last good config in force.
        """
        if (stamp := self._stamp()) == self._config_stamp:
            return False
        self._config_stamp = stamp

        def reload() -> None:
            self.workspace = self.workspace.reconfigured()

        self._attempt("config", reload)
        if self._faults["config"] and self.workspace.config.plan.has_rules:  # hooks have no last good config
            self._faults["config"] = f"no rule holds anyone until the config is mended. {self._faults['config']}"
        return not self._faults["config"]
