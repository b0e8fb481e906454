"""A host decides which of its agents' events are worth an alert. Both machines then send it, each in its own ways."""

import time
from collections.abc import Iterable, Iterator

from pitboard.alerts import outbox
from pitboard.alerts.outbox import Alert, AlertKind, Occurrence
from pitboard.board.alerts import post
from pitboard.board.model import Board
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_RECENT_SECONDS = 600
_LONGEST_SESSION = 120
_LONGEST_TITLE = 160
_LONGEST_MESSAGE = 300
# Alerts about a plan come from the joined board, which has one meter for all machines.
_OF_PLANS = (AlertKind.PLAN, AlertKind.PLAN_RESET, AlertKind.LIMIT_REACHED)


def to_pass_on(home: Home, board: Board, connected_at: float) -> tuple[Alert, ...]:
    """Post the board's alerts on the host, and return those that the other machine should send too.

    Those are the alerts sent since the connection began, or shortly before it for an agent that still waits.
    """
    post(home, board)
    waiting = {agent.id: agent.attention.words for agent in board.current if agent.attention}
    alerts = []
    for alert in outbox.load(home).sent:
        still_holds = alert.session in waiting and alert.due > time.time() - _RECENT_SECONDS
        if alert.due > connected_at or still_holds:
            alerts.append(alert._replace(message=alert.message or waiting.get(alert.session, "")))
    return tuple(alerts)


def as_occurrences(host: str, alerts: Iterable[Alert]) -> Iterator[Occurrence]:
    """Turn a host's alerts into occurrences for this machine's outbox. Their times serve only to tell them apart."""
    for alert in alerts:
        if alert.kind in _OF_PLANS:
            continue
        session = one_line(alert.session, _LONGEST_SESSION)
        title = one_line(mask(f"{host}:{alert.title}"), _LONGEST_TITLE)
        message = one_line(mask(alert.message), _LONGEST_MESSAGE)
        own = Alert(alert.kind, session, title, message, is_quiet=alert.is_quiet)
        yield Occurrence(own, f"{host} {alert.kind} {session}", alert.due)
