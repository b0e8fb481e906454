"""What the user can ask of pacing. Each request only records itself; the agent's next step reads it."""

import time

from pitboard.control import processes
from pitboard.control.pacing import records, steps
from pitboard.control.pacing.decision import HoldReason
from pitboard.support.home import Home
from pitboard.support.priority import Priority


def hold(home: Home, session: str) -> None:
    chosen = processes.choices(home, session)
    steps.want_notices(home, session, True)
    processes.choose(home, session, chosen._replace(held_at=chosen.held_at or time.time()))


def release(home: Home, session: str) -> HoldReason | None:
    """Gives what held it, if anything did. An agent that a rule held is free of the rules until its next prompt."""
    if (chosen := processes.choices(home, session)).held_at:
        processes.choose(home, session, chosen._replace(held_at=0))
        return HoldReason.HAND
    reasons = (hold.reason for hold, is_alive in records.holds(home) if is_alive and hold.session == session)
    if reason := next((each for each in reasons if each is not HoldReason.HAND), None):
        with records.lock(home):
            records.SESSIONS.save(home, session, records.session_use(home, session)._replace(released=True))
    return reason


def set_priority(home: Home, session: str, priority: Priority) -> None:
    processes.choose(home, session, processes.choices(home, session)._replace(priority=priority))
