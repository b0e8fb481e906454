"""A host decides which of its agents' events are worth an alert. Both machines then send it, each in its own ways."""

import time
from collections.abc import Iterable, Iterator

from pitboard.alerts import outbox
from pitboard.alerts.outbox import Alert, AlertKind, Occurrence
from pitboard.board.alerts import occurrences
from pitboard.board.model import Board
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_RECENT = 600
# Plans are told of from the joined board, which has one meter for all machines.
_OF_PLANS = (AlertKind.PLAN, AlertKind.PLAN_RESET, AlertKind.LIMIT_REACHED)


def to_pass_on(home: Home, board: Board, connected_at: float) -> tuple[Alert, ...]:
    """On the host: what it has sent since the connection began, or shortly before for an agent that still waits."""
    outbox.post(home, occurrences(board))
    waiting = {agent.id: agent.attention.words for agent in board.current if agent.attention}
    return tuple(
        alert._replace(message=alert.message or waiting.get(alert.session, ""))
        for alert in outbox.load(home).sent
        if alert.due > connected_at or (alert.session in waiting and alert.due > time.time() - _RECENT)
    )


def as_occurrences(host: str, alerts: Iterable[Alert]) -> Iterator[Occurrence]:
    """Here. The host's clock only tells its alerts apart."""
    for alert in alerts:
        if alert.kind not in _OF_PLANS:
            title, message = one_line(mask(f"{host}:{alert.title}"), 160), one_line(mask(alert.message), 300)
            session = one_line(alert.session, 120)
            own = Alert(alert.kind, session, title, message, is_quiet=alert.is_quiet)
            yield Occurrence(own, f"{host} {alert.kind} {session}", alert.due)
