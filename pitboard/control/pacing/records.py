"""What pacing keeps on disk. One lock covers it all, and is held only to read and replace files."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from pitboard.control.pacing.decision import HoldReason, LimitStop, WarmCache
from pitboard.control.pacing.model import AccountUse
from pitboard.providers.hooks import HOLD_FOLDER, NOTICE_FOLDER
from pitboard.support.files import is_locked, locked, remove, remove_older_than
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_KEPT_SECONDS = 9 * 86_400  # longer than the longest window


class CountedCall(NamedTuple):
    at: float
    usd: float


class SessionUse(NamedTuple):
    counted_at: float = 0
    counted: dict[str, CountedCall] = {}  # noqa: RUF012  # its latest calls, by id, so that each counts once
    caches: dict[str, WarmCache] = {}  # noqa: RUF012  # by thread
    passed: tuple[str, ...] = ()  # the ids of the latest hold points that it went past
    typed_at: float = 0
    typed_calls: int = 0  # that are left of those that no rule holds
    released: bool = False  # from the rules, until its task ends
    has_plan: bool | None = None  # None until the session itself shows whether it has meters
    rotated_at: float = 0  # its main thread's earlier calls say nothing of the cache that it has now
    last_report: str = ""  # of the meters, to tell a new one from a repeat


class DayUse(NamedTuple):
    """Dollars since midnight, of the sessions that no plan pays for."""

    began: float = 0
    checked_at: float = 0  # against the ledger
    by_session: dict[str, float] = {}  # noqa: RUF012


class Hold(NamedTuple):
    """A thread that is waiting. It is true only while its holder has it locked."""

    session: str
    thread: str
    reason: HoldReason
    since: float
    until: float
    minutes: int = 0  # of the window that is short
    checked_at: float = 0
    point_id: str = ""  # of the HoldPoint at which it waits
    folder: str = ""  # in which its agent works
    task_owner: str = ""  # the session whose task it works on
    task_report: str = ""  # what that task has used, if that is why it waits


def _hold_to_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"point_id": fields.get("step", "")}


ACCOUNTS = StateFiles("paced_accounts", AccountUse)
SESSIONS = StateFiles("paced_sessions", SessionUse)
DAYS = StateFiles("paced_days", DayUse)
STOPS = StateFiles("limit_stops", LimitStop)
HOLDS = StateFiles(HOLD_FOLDER, Hold, upgrades=(_hold_to_version_2,))


def lock(home: Home) -> AbstractContextManager[None]:
    return ACCOUNTS.lock(home)


def session_use(home: Home, session: str) -> SessionUse:
    return SESSIONS.load(home, session) or SessionUse()


@contextmanager
def holding(home: Home) -> Iterator[str]:
    """Yield the key to save a hold under. If the holder dies, its record stays behind unlocked."""
    key = os.urandom(8).hex()
    home.make(HOLDS.folder)
    lease = _lease(home, key)
    with locked(lease, patience=2):
        try:
            yield key
        finally:
            HOLDS.remove(home, key)
            remove(lease)


def holds(home: Home) -> Iterator[tuple[Hold, bool]]:
    """Yield each hold, with whether its holder is alive."""
    for key in HOLDS.keys(home):
        is_alive = is_locked(_lease(home, key))
        # The record is read second, or a hold that has just ended would pass for a dead one.
        if hold := HOLDS.load(home, key):
            yield hold, is_alive


def is_standing(home: Home, key: str) -> bool:
    """Return whether a hold's lease is still there. A release removes it, and so does deleting Pitboard's data."""
    return os.path.exists(_lease(home, key))


def end_holds(home: Home, session: str) -> None:
    for key in HOLDS.keys(home):
        hold = HOLDS.load(home, key)
        if hold and hold.session == session:
            remove(_lease(home, key))
            HOLDS.remove(home, key)


def note_release(home: Home, session: str) -> None:
    with lock(home):
        SESSIONS.save(home, session, session_use(home, session)._replace(released=True))


def prune(home: Home) -> None:
    for kind in (SESSIONS, STOPS, HOLDS):
        kind.prune(home, _KEPT_SECONDS)
    remove_older_than(home.path(NOTICE_FOLDER), _KEPT_SECONDS)


def _lease(home: Home, key: str) -> str:
    """Return the file that a hold's holder keeps locked."""
    return HOLDS.path(home, key, ".lease")
