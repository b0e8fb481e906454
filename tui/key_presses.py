"""Telling pacing, here and on every other host, that a person is at the board."""

import threading
import time
from contextlib import suppress

from pitboard.board import actions
from pitboard.network.feed import NetworkFeed
from pitboard.support.errors import PitboardError

_BETWEEN_NOTES = 30  # seconds
_HOST_PATIENCE = 5  # seconds


class KeyPresses:
    def __init__(self, feed: NetworkFeed) -> None:
        self._feed = feed
        self._noted_at = 0.0

    def note(self) -> None:
        """Pass on a key press, unless one has just been. No key waits for that."""
        now = time.time()
        if abs(now - self._noted_at) > _BETWEEN_NOTES and not self._feed.workspace.detached:
            self._noted_at = now
            threading.Thread(target=self._tell, name="presence", daemon=True).start()

    def _tell(self) -> None:
        home = self._feed.workspace.home
        hosts = self._feed.hosts
        with suppress(OSError):
            actions.note_presence(home)
        if not hosts:
            return
        for host in hosts.states():
            with suppress(PitboardError):  # The board already says which hosts are out of reach.
                hosts.run(host, actions.note_presence, home, patience=_HOST_PATIENCE)
