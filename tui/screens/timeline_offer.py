"""Offering the timeline in one line, to a user who has pressed no key for an hour."""

import time

from pitboard.board.waiting import Standing
from pitboard.control.pacing import presence
from pitboard.ledger.workspace import Workspace
from pitboard.support import background
from pitboard.tui.drawing.lines import Line, indented, joined, length, span
from pitboard.tui.screens.base import MonitorScreen

AWAY_SECONDS = 3600
_STAYS_SECONDS = 600  # after the user's return
_SHORTEST_REST = 30  # seconds between two looks at what has happened
_LONGEST_REST = 900
_REST_FACTOR = 500  # A look at a large ledger earns a rest this many times as long.


class TimelineOffer:
    """Knows since when the user has been away, also while the monitor was closed."""

    def __init__(self, workspace: Workspace) -> None:
        self._clock = workspace.clock
        self._key_at = self._clock()
        if not workspace.detached:
            self._key_at = presence.last_key_at(workspace.home) or self._key_at
        self._left_at: float | None = None
        self._back_at = 0.0
        self._headlines: list[str] = []
        self._looked_at = 0.0
        self._looked_for: object = None
        self._rest = 0.0

    def note_key(self) -> None:
        now = self._clock()
        if now - self._key_at >= AWAY_SECONDS:
            self._left_at = self._key_at
            self._back_at = now
            self._looked_at = 0
        self._key_at = now

    def _away_since(self) -> float | None:
        """Return when the user left, while they are away and for a short time after."""
        now = self._clock()
        if now - self._key_at >= AWAY_SECONDS:
            return self._key_at
        return self._left_at if now - self._back_at < _STAYS_SECONDS else None

    def take(self) -> float | None:
        """End the offer, and return when the user's last absence began, if they have had one."""
        self.note_key()
        self._back_at = 0
        return self._left_at

    def lines(self, screen: MonitorScreen, width: int) -> list[Line]:
        """Return the offer, or nothing. The screen is drawn again when there is more to say."""
        since = self._away_since()
        if since is None:
            self._headlines = []
            self._looked_for = None
            return []
        self._look_again(screen, since)
        if not self._headlines:
            return []
        lead = [span("While you were away: " if width >= 70 else "Away: ", "cyan")]
        hint = [span("  l", "bold cyan"), span(" timeline", "cyan")]
        news = joined(map(span, self._headlines), width - 2 - length(lead) - length(hint), ", ")
        return indented([[*lead, *news, *hint]])

    def _look_again(self, screen: MonitorScreen, since: float) -> None:
        """Work the timeline out, if there is reason to think that it has changed."""
        monitor = screen.monitor
        board = monitor.board
        now = self._clock()
        if not board.looked_in or board.scan is not None:
            return
        # Calls come all the time, and seldom make an event. A change in who works or waits nearly always does.
        standings = since, self._back_at, {agent.id: agent.standing for agent in board.agents}
        is_anyone_active = any(agent.standing not in (None, Standing.DONE) for agent in board.agents)
        rested = now - self._looked_at
        has_changed = standings != self._looked_for and rested >= self._rest
        if not has_changed and not (is_anyone_active and rested >= _LONGEST_REST):
            return
        self._looked_for = standings
        self._looked_at = now
        self._rest = _SHORTEST_REST
        began = time.monotonic()

        def look(workspace: Workspace) -> list[str]:
            from pitboard.timeline.wording import headlines
            from pitboard.tui.screens.timeline import timeline_of

            # Nobody asked for this, so a fault in it must not end the monitor.
            with background.logging_faults(workspace.home, "timeline"):
                return headlines(timeline_of(monitor, workspace, since))
            return []

        def show(found: list[str]) -> None:
            self._headlines = found
            self._rest = min(_LONGEST_REST, max(_SHORTEST_REST, (time.monotonic() - began) * _REST_FACTOR))
            if screen.is_active:
                screen.board_changed()

        screen.load(look, show, group="timeline offer")
