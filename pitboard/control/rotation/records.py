"""Rotations on disk. A decision takes effect only if the record is still the one that it was made on."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pitboard.control import processes
from pitboard.control.plugin import presence
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.providers.live import Typed
from pitboard.support import background
from pitboard.support.files import is_locked, remove
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles

_MOST_REVIVALS = 5
_WORKER_START_SECONDS = 3
_KEPT_SECONDS = 86_400
_OWED_SECONDS = 30 * 86_400


def _to_version_2(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"typed": Typed.COMMAND if "paste" in old.get("typed", ()) else Typed.NOTHING}


_FILES = StateFiles("rotations", Rotation, upgrades=(_to_version_2,))
FOLDER = _FILES.folder


def lease_file(home: Home, session: str) -> str:
    """Locked by whoever sees the rotation through."""
    return _FILES.path(home, session, ".lease")


def load(home: Home, session: str) -> Rotation | None:
    return _FILES.load(home, session)


def every(home: Home) -> list[Rotation]:
    return list(_FILES.every(home))


def latest_into(home: Home, session: str) -> Rotation | None:
    """The one that began its present conversation. A new session may have been rotated in place since."""
    arrivals = (rotation for rotation in every(home) if rotation.new_session == session)
    return max(arrivals, key=lambda rotation: rotation.changed_at, default=None)


def replace(home: Home, before: Rotation | None, after: Rotation) -> bool:
    """False if someone else has changed the record since `before` was read."""
    if after == before:
        return True
    with _FILES.lock(home):
        if load(home, after.session) != before:
            return False
        _FILES.save(home, after.session, after)
    if after.stage is Stage.ENDED and after.owes_nudge and before and before.active:
        with background.logging_faults(home, "wake"):
            processes.wake(home, after.pid, after.session)
    if after.method is Method.IN_PLACE and (not before or before.stage is not after.stage):
        presence.call(home, after.pid)
    if before and before.stage is not after.stage:
        with background.logging_faults(home, "alerts"):
            _alert(home, after)
    return True


def _alert(home: Home, rotation: Rotation) -> None:
    """Of an outcome, and of a stage that waits for the user."""
    outcomes = {
        Stage.REVIEW: "has a handoff to review",
        Stage.UNDELIVERED: "lacks its handoff",
        Stage.DONE: "was rotated",
    }
    failed = rotation.stage is Stage.ENDED and rotation.offers_extracted
    if (outcome := "was not rotated" if failed else outcomes.get(rotation.stage)) and (
        process := processes.find(home, rotation.pid, rotation.session)
    ):
        from pitboard.alerts import outbox, rules

        done, place = rotation.stage is Stage.DONE, rules.place_of(process.cwd)
        words = f"It goes on from {rotation.handoff}" if done else rotation.words
        outbox.post(home, [rules.of_rotation(rotation.session, place, outcome, words, time.time(), is_quiet=done)])


def update(home: Home, session: str, change: Callable[[Rotation, float], Rotation]) -> Rotation | None:
    """Apply a pure function of the record and the time. Gives the result, or None if there is no record."""
    while before := load(home, session):
        now = time.time()
        if replace(home, before, after := change(before.as_of(now), now)):
            return after
    return None


def call_off(home: Home, session: str, reason: str, nudge: bool = True) -> None:
    update(home, session, lambda found, now: found.ended(reason, now, nudge=nudge) if found.active else found)


def begin(home: Home, rotation: Rotation) -> bool:
    """False if the session already has one under way."""
    now, before = time.time(), load(home, rotation.session)
    if before and before.as_of(now).active:
        return False
    rotation = rotation._replace(changed_at=now, owes_withdrawal=bool(before and before.owes_withdrawal))
    if began := replace(home, before, rotation):
        tend(home, rotation)
    return began


def tend(home: Home, rotation: Rotation) -> Rotation:
    """Start a worker for a rotation that has none. Hooks and the monitor call this, so a dead one is replaced."""
    now = time.time()
    starting = abs(now - rotation.worker_started_at) < _WORKER_START_SECONDS
    if not rotation.active or starting or is_locked(lease_file(home, rotation.session)):
        return rotation
    tended = rotation._replace(revivals=rotation.revivals + 1, worker_started_at=now)
    if rotation.revivals > _MOST_REVIVALS:
        tended = tended.ended(f"its worker keeps dying (see {home.log})", now)
    if not replace(home, rotation, tended):
        return rotation
    if tended.active:
        background.spawn(home, "pitboard.control.rotation.worker", rotation.session)
    return tended


def tend_all(home: Home) -> None:
    for rotation in every(home):
        with suppress(OSError):
            tend(home, rotation)


def note_done(home: Home, provider: str, root: str, rotation: Rotation) -> None:
    """Tell the ledger of the link. The handoff matters more than the record of it, so this never raises."""
    from pitboard.ledger import spool

    old, new = rotation.session, rotation.new_session
    with suppress(OSError):
        at = rotation.written_at if new == old else rotation.changed_at  # between the two conversations' calls
        link = (old, new, at, rotation.cause, rotation.handoff, rotation.title)
        spool.leave(home, root, provider, rotations=[link])
        if new != old:
            processes.pass_on_choices(home, old, new)


def prune(home: Home) -> None:
    for rotation in every(home):
        if time.time() - rotation.deadline > (_OWED_SECONDS if rotation.owes_handoff else _KEPT_SECONDS):
            _FILES.remove(home, rotation.session)
            remove(lease_file(home, rotation.session))
