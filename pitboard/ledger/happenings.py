"""What only a hook, a helper or a command sees happen, recorded for the timeline. A hook may import this."""

import time
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from pitboard.ledger import ingest_health, spool
from pitboard.providers.hooks import AgentProcess
from pitboard.support import background
from pitboard.support.home import Home

_MANY_NOTES = 200
_INGEST_SECONDS = 60

# These are reasons that only the timeline has.
IN_REPLY = "question_in_reply"  # of a wait: the turn ended with a question, and no dialog is open
EXITED = "exited"  # of the end of a wait: the session was closed
FOUND_LATER = "found_later"  # of a death: a new run found that the last one had ended without its last hook


class Kind(StrEnum):
    FINISHED = "finished"
    NEEDS_YOU = "needs_you"
    STOPPED = "stopped"
    DIED = "died"
    HELD = "held"
    RELEASED = "released"
    ROTATED = "rotated"
    UNDONE = "undone"
    LIMIT_REACHED = "limit_reached"
    PLAN_RESET = "plan_reset"
    SETTING_CHANGED = "setting_changed"
    WENT_ON = "went_on"  # It ends a wait, and has no row of its own.


class Happening(NamedTuple):
    """A row of the ledger's table `happenings`."""

    at: float
    session: str  # "" if it concerns no agent
    thread: str
    kind: str
    reason: str = ""  # one word for programs, such as a `Reason` or a `HoldReason`
    text: str = ""


def record(
    home: Home, kind: Kind, process: AgentProcess | None = None, *, text: str = "", reason: str = "", thread: str = ""
) -> None:
    """Record that something has just happened. This writes one small file, and neither waits nor raises.

    `text` is kept for good, so it must be in Pitboard's own words, with nothing from a conversation.
    """
    session = process.session if process else ""
    leave(home, Happening(time.time(), session, thread, kind, reason, text))


def leave(home: Home, happening: Happening) -> None:
    """Do as `record` does, for something that has a time of its own."""
    with suppress(OSError):  # The act matters more than the record of it.
        spool.leave(home, "", "", happenings=[happening])
        # A paced run with no screen leaves notes for hours, and nothing else starts an ingest before its turn ends.
        if ingest_health.notes_waiting(home) >= _MANY_NOTES:
            background.ingest_unless_recent(home, _INGEST_SECONDS)
