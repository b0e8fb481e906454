"""What a command or the monitor works with: the config, the prices, the logs and an open ledger."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from pitboard.ledger import ingest_health, partial, sums
from pitboard.ledger.database import IN_MEMORY, Ledger, is_replaced
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.ledger.logs.sources import Source, named_sources, usual_sources
from pitboard.ledger.read import queries
from pitboard.support import background
from pitboard.support import config as settings
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import is_locked, locked
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.usage.prices import Prices

if TYPE_CHECKING:  # the monitor draws its first frame before it reads any log
    from pitboard.ledger.intake.ingest import Job, Progress
    from pitboard.ledger.intake.question import Question

_SCAN_LOCK = "scan.lock"
_MOST_SECONDS_WAITED = 600


@dataclass
class Workspace:
    home: Home
    config: Config
    prices: Prices
    sources: list[Source]
    ledger: Ledger
    detached: bool = False  # reads only the paths given, into a ledger that is not kept
    clock: Callable[[], float] = time.time

    @classmethod
    def open(cls, only: list[str] | None = None, home: Home | None = None, config: Config | None = None) -> Self:
        home = home or Home.find()
        config = config or settings.load(home.config_file)
        prices = Prices(config.prices)
        if only:
            return cls(home, config, prices, named_sources(only), open_ledger(IN_MEMORY), detached=True)
        try:
            home.make()
            with suppress(OSError):
                if SYSTEM.is_open_to_others(home.state) and not os.path.exists(home.ledger):
                    os.chmod(home.state, 0o700)
        except OSError as error:
            raise PitboardError(f"Cannot create {home.state}: {error.strerror}.", "Set PITBOARD_HOME.") from None
        return cls(home, config, prices, usual_sources(config), open_ledger(home.ledger))

    def reopen(self) -> None:
        """Take a new connection to the ledger, unless it is in memory."""
        if not self.detached:
            self.ledger = open_ledger(self.home.ledger)

    def reopen_if_replaced(self) -> None:
        if is_replaced(self.ledger):
            self.reopen()

    def reconfigured(self) -> Self:
        config = settings.load(self.home.config_file)
        sources = self.sources if self.detached else usual_sources(config)
        return replace(self, config=config, prices=Prices(config.prices), sources=sources)

    @contextmanager
    def in_another_thread(self) -> Iterator[Self]:
        """Give the same workspace with a connection of its own."""
        with explained(self.home.ledger):
            if self.detached:  # a ledger in memory has only one
                yield self
            else:
                with closing(open_ledger(self.home.ledger)) as ledger:
                    yield replace(self, ledger=ledger)

    def stoppages(self) -> list[str]:
        return [] if self.detached else [found.detail for found in ingest_health.stoppages(self.home)]

    def one_view(self) -> AbstractContextManager[None]:
        """Give one view of the ledger, unless it is detached: then its one connection is shared by threads."""
        return nullcontext() if self.detached else queries.one_view(self.ledger)

    @property
    def is_partial(self) -> bool:
        """Tell whether a scan has yet to read some of the history."""
        return not self.detached and partial.is_partial(self.home)

    def refresh(
        self, progress: "Progress | None" = None, may_defer: bool = False, question: "Question | None" = None
    ) -> Self:
        """Read everything that is new.

        With `may_defer`, much reading again is left to the background. With a `question`, so are the logs of a long
        scan that cannot bear on it.
        """
        from pitboard.ledger.intake import ingest
        from pitboard.ledger.store import reused_ids

        self.reopen_if_replaced()
        reused = reused_ids.known(self.ledger)
        jobs = ingest.sweep(self.ledger, self.sources)
        if may_defer and not self.detached and ingest.is_long([job for job in jobs if job.can_wait]):
            jobs = [job for job in jobs if not job.can_wait]
            if not is_locked(self.home.path(_SCAN_LOCK)):
                background.ingest_unless_recent(self.home, 0)
        if not ingest.is_long(jobs):
            ingest.run(self.ledger, jobs, progress)
        elif self._scan(jobs, progress, question):
            background.ingest_unless_recent(self.home, 0)
            return self
        if reused_ids.known(self.ledger) != reused:  # other logs may hold those ids too
            return self.refresh(progress, may_defer)
        if not self.detached:
            partial.note_whole(self.home)
            ingest.take_up_spool(self.ledger, self.home)
            sums.update(self.ledger, self.prices)
        return self

    def _scan(self, jobs: "list[Job]", progress: "Progress | None", question: "Question | None") -> bool:
        """Do a long scan, and tell whether it has left some logs for later."""
        from pitboard.ledger.intake import ingest, scan

        with ExitStack() as stack:
            if not self.detached:
                self._wait_for_other_scan(stack)
                jobs = ingest.changed(self.ledger, (job.log for job in jobs))
                if not all(job.can_wait for job in jobs):
                    partial.note_partial(self.home)
                if question:
                    return scan.scan_for(question, self.ledger, self.home, jobs, progress)
            scan.scan(self.ledger, jobs, progress)
        return False

    def _wait_for_other_scan(self, stack: ExitStack) -> None:
        """Wait for another process's scan to end.

        The lock only saves two processes from doing the same long scan, so we may go on without it.
        """
        path = self.home.path(_SCAN_LOCK)
        for attempt in range(_MOST_SECONDS_WAITED):
            try:
                return stack.enter_context(locked(path, patience=1))
            except TimeoutError:
                from pitboard.support.lock_holders import holders, in_words, tell

                found = holders(path)
                if found and all(holder.is_stopped for holder in found):
                    return tell(f"a scan was begun by {in_words(found)}. Going on without it.")
                if not attempt:
                    tell(f"waiting for {in_words(found)}, which is reading the logs.")
            except OSError:
                break
        return None
