"""The monitor's feed, with what comes over the network: telemetry, and the other hosts."""

from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from pitboard.alerts import outbox
from pitboard.board import summary
from pitboard.board.feed import Feed
from pitboard.board.meters import FIT_SECONDS
from pitboard.board.snapshot import Snapshots
from pitboard.board.summary import HostCounts
from pitboard.board.waiting import Standing
from pitboard.network.telemetry.lifetime import receiving
from pitboard.support import background

if TYPE_CHECKING:  # most people have no hosts, and need not wait for these imports
    from pitboard.network.hosts.messages import Watch
    from pitboard.network.hosts.pool import Hosts


class NetworkFeed(Feed):
    hosts: "Hosts | None" = None
    _counts = HostCounts()

    def refresh(self, ended: int | None = None) -> None:
        super().refresh(ended)
        if self.hosts:
            self.hosts.watch(self._watch())

    def stop(self) -> None:
        super().stop()
        if hosts := self.hosts:
            self.hosts = None
            hosts.close()

    def _watch(self) -> "Watch":
        from pitboard.network.hosts.messages import Watch

        return Watch(follow=True, ended=self._ended, sought=self._sought)

    def _new_snapshots(self) -> Snapshots:
        """The first board is this machine's alone, so that nothing delays it."""
        wanted = self.workspace.config.hosts if self.is_alive() and not self.workspace.detached else {}
        if not wanted and not self.hosts:
            return super()._new_snapshots()
        from pitboard.network.hosts.joining import JoinedSnapshots
        from pitboard.network.hosts.pool import Hosts

        self.hosts = self.hosts or Hosts(self.workspace.home, self._watch(), self.changed)
        self.hosts.connect(wanted, since=self.workspace.clock() - FIT_SECONDS)
        return JoinedSnapshots(self.workspace, self.hosts.states)

    def _start_listeners(self, stack: ExitStack) -> None:
        self._attempt("telemetry", lambda: stack.enter_context(receiving(self.workspace, self.refresh)))

    def _show(self, scanned: float | None = None) -> None:
        super()._show(scanned)
        if hosts := self.hosts:
            from pitboard.network.hosts.alerts import passed_on

            with background.logging_faults(home := self.workspace.home, "hosts"):
                outbox.post(
                    home, [each for name, state in hosts.states().items() for each in passed_on(name, state.alerts)]
                )
                self._leave_counts()

    def _leave_counts(self) -> None:
        theirs = Counter(agent.standing for agent in self._board.current if agent.host)
        counts = HostCounts({standing.value: theirs[standing] for standing in Standing}, self._board.now)
        is_ageing = abs(counts.at - self._counts.at) > summary.FRESH_SECONDS / 2
        if counts.by_standing != self._counts.by_standing or is_ageing:
            self._counts = counts
            summary.save_host_counts(self.workspace.home, counts)
