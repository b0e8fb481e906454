"""Sessions that an undo has brought back. A copy joins its agent's chain only once a process opens it."""

import time
from typing import NamedTuple

from pitboard.control import processes
from pitboard.ledger import spool
from pitboard.parsers.events import UNDO_CAUSE
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_KEPT_SECONDS = 30 * 86_400


class Restored(NamedTuple):
    replaces: str  # a session
    handoff: str  # of the rotation that was undone
    at: float
    calls: int = 0  # that already count against its budgets, which a copy has none of
    is_linked: bool = False


_FILES = StateFiles("restored", Restored)


def note(home: Home, session: str, replaces: str, handoff: str) -> None:
    _FILES.save(home, session, Restored(replaces, handoff, time.time()))


def note_reopened(home: Home, session: str, calls: int) -> None:
    """Note that the user goes back to the old session itself. It is then an agent of its own, and gets no link."""
    _FILES.save(home, session, Restored("", "", time.time(), calls, is_linked=True))


def find(home: Home, session: str) -> Restored | None:
    return _FILES.load(home, session)


def link(home: Home, provider: str, root: str, session: str) -> None:
    """Tell the ledger, once, that a restored session has taken its agent over. Any other session is left alone."""
    if not find(home, session):
        return
    with _FILES.lock(home):
        found = _FILES.load(home, session)
        if not found or found.is_linked:
            return
        spool.leave(home, root, provider, rotations=[(found.replaces, session, time.time(), UNDO_CAUSE, found.handoff)])
        _FILES.save(home, session, found._replace(is_linked=True))
    processes.pass_on(home, found.replaces, session)


def prune(home: Home) -> None:
    _FILES.prune(home, _KEPT_SECONDS)
