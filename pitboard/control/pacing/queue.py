"""The order in which agents that a limit stopped go on after its reset."""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.control.pacing.decision import HoldReason, Wait
from pitboard.support.priority import Priority

SPACING_SECONDS = 10
_PATIENCE_SECONDS = 180  # Claude Code's own continuation comes up to two minutes after the reset
_LONGEST_QUEUE = 900


class LimitStop(NamedTuple):
    session: str
    account: str
    pid: int
    priority: Priority
    stopped_at: float
    resets_at: float
    prompted: bool = False  # since it stopped, by anyone, so that Pitboard must not
    woken: bool = False  # by Pitboard
    resumed_at: float = 0


def wait_for_turn(own: LimitStop, stops: Iterable[LimitStop], now: float) -> Wait | None:
    """Higher priorities go first, and agents go some seconds apart."""
    end = own.resets_at + _LONGEST_QUEUE
    if own.resumed_at or not own.resets_at <= now < end:
        return None
    ranks = list(Priority)
    for other in stops:
        if other.session != own.session and other.account == own.account:
            is_ahead = not other.resumed_at and ranks.index(other.priority) < ranks.index(own.priority)
            is_expected = abs(now - other.resets_at) < _PATIENCE_SECONDS
            if (is_ahead and is_expected) or 0 <= now - other.resumed_at < SPACING_SECONDS:
                return Wait(HoldReason.QUEUE, end)
    return None
