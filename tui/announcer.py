"""The monitor's part in alerts: it posts what its board shows, and tells of what has been sent."""

from typing import NamedTuple

from pitboard.alerts import outbox
from pitboard.alerts.outbox import Alert, Outbox
from pitboard.board.alerts import occurrences, post
from pitboard.board.model import Board
from pitboard.ledger.workspace import Workspace


class Announcement(NamedTuple):
    alerts: list[Alert]
    rings: bool


class Announcer:
    def __init__(self, since: float) -> None:
        self._shown_until = since
        self._own = Outbox()  # for logs read with --from, which alert nobody but this monitor

    def news(self, workspace: Workspace, board: Board) -> Announcement:
        if workspace.detached:
            self._own = self._own._replace(unsent=()).with_news(occurrences(board), board.now)
            fresh = [alert for alert in self._own.unsent if alert.due <= board.now]
            return Announcement(fresh, bool(fresh))
        post(workspace.home, board)
        fresh = [alert for alert in outbox.load(workspace.home).sent if alert.due > self._shown_until]
        self._shown_until = max((alert.due for alert in fresh), default=self._shown_until)
        loud = board.config.alerts.bell and any(not alert.is_quiet for alert in fresh)
        return Announcement(fresh, loud and outbox.claim_bell(workspace.home, self._shown_until))
