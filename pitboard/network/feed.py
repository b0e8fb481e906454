"""The monitor's feed, with what comes over the network: telemetry, and the other hosts.

Most people use neither, so their modules are imported on use and do not delay the monitor's first frame.
"""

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
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import background

if TYPE_CHECKING:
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
        """Connect to the hosts that the config names, and return a builder of boards that include them.

        The first board is built before the feed's thread starts. It is this machine's alone, so that nothing delays it.
        """
        configured = {}
        if self.is_alive() and not self.workspace.detached:
            configured = self.workspace.config.hosts
        if not configured and not self.hosts:
            return super()._new_snapshots()
        from pitboard.network.hosts.joining import JoinedSnapshots
        from pitboard.network.hosts.pool import Hosts

        if not self.hosts:
            self.hosts = Hosts(self.workspace.home, self._watch(), self.changed)
        self.hosts.connect(configured, since=self.workspace.clock() - FIT_SECONDS)
        return JoinedSnapshots(self.workspace, self.hosts.states)

    def _start_listeners(self, stack: ExitStack) -> None:
        self._attempt("telemetry", lambda: self._start_receiver(stack))

    def _start_receiver(self, stack: ExitStack) -> None:
        """Receive telemetry until `stack` closes, if the config or a provider's set-up asks for that."""
        workspace = self.workspace
        senders = (provider.setup.sends_telemetry(workspace.home) for provider in able_to(Ability.SETUP))
        if workspace.detached or not (workspace.config.otel.enabled or any(senders)):
            return
        from pitboard.network.telemetry.receiver import Receiver

        receiver = Receiver(workspace.home, workspace.config, self.refresh)
        receiver.start()
        stack.callback(receiver.stop)

    def _show(self, scanned: float | None = None) -> None:
        super()._show(scanned)
        if hosts := self.hosts:
            from pitboard.network.hosts.alerts import as_occurrences

            with background.logging_faults(self.workspace.home, "hosts"):
                occurrences = [
                    each for name, state in hosts.states().items() for each in as_occurrences(name, state.alerts)
                ]
                outbox.post(self.workspace.home, occurrences)
                self._leave_counts()

    def _leave_counts(self) -> None:
        theirs = Counter(agent.standing for agent in self._board.current if agent.host)
        counts = HostCounts({standing.value: theirs[standing] for standing in Standing}, self._board.now)
        is_ageing = abs(counts.at - self._counts.at) > summary.FRESH_SECONDS / 2
        if counts.by_standing != self._counts.by_standing or is_ageing:
            self._counts = counts
            summary.save_host_counts(self.workspace.home, counts)
