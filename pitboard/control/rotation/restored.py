"""Sessions that an undo has written. One joins its agent's chain only when a process opens it, which may be never."""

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
    is_linked: bool = False


_FILES = StateFiles("restored", Restored)


def note(home: Home, session: str, replaces: str, handoff: str) -> None:
    _FILES.save(home, session, Restored(replaces, handoff))


def includes(home: Home, session: str) -> bool:
    return _FILES.load(home, session) is not None


def link(home: Home, provider: str, root: str, session: str) -> None:
    """Tell the ledger, once, that a restored session has taken its agent over. Any other session is left alone."""
    if not includes(home, session):
        return
    with _FILES.lock(home):
        found = _FILES.load(home, session)
        if not found or found.is_linked:
            return
        spool.leave(home, root, provider, rotations=[(found.replaces, session, time.time(), UNDO_CAUSE, found.handoff)])
        _FILES.save(home, session, found._replace(is_linked=True))
    processes.pass_on_choices(home, found.replaces, session)


def prune(home: Home) -> None:
    _FILES.prune(home, _KEPT_SECONDS)
