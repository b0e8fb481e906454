"""Rotations on disk. A decision takes effect only if the record is still the one that it was made on."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pitboard.alerts import attention
from pitboard.control import bridge_presence, processes
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.providers.hooks import Reason
from pitboard.providers.live import Typed
from pitboard.support import background
from pitboard.support.files import is_locked, remove
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists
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
    """Return the file that the worker keeps locked while it sees the rotation through."""
    return _FILES.path(home, session, ".lease")


def load(home: Home, session: str) -> Rotation | None:
    return _FILES.load(home, session)


def every(home: Home) -> list[Rotation]:
    return list(_FILES.every(home))


def latest_into(home: Home, session: str) -> Rotation | None:
    """Return the rotation that began a session's present conversation."""
    rotations = (rotation for rotation in every(home) if rotation.new_session == session and not rotation.undo)
    return max(rotations, key=lambda rotation: rotation.changed_at, default=None)


def replace(home: Home, before: Rotation | None, after: Rotation) -> bool:
    """Save `after`, and tell whoever must know. Return False if the record has changed since `before` was read."""
    if after == before:
        return True
    with _FILES.lock(home):
        if load(home, after.session) != before:
            return False
        _FILES.save(home, after.session, after if after.active else after.without_text())
    if after.stage is Stage.ENDED and after.owes_nudge and before and before.active:
        with background.logging_faults(home, "wake"):
            processes.wake(home, after.pid, after.session)
    if after.method is Method.IN_PLACE and (not before or before.stage is not after.stage):
        bridge_presence.call(home, after.pid)
    if before and before.stage is not after.stage:
        with background.logging_faults(home, "alerts"):
            if Stage.REVIEW in (before.stage, after.stage):
                _note_review(home, after)
            _alert(home, after)
    return True


def _note_review(home: Home, rotation: Rotation) -> None:
    """Record that a handoff has begun to wait for the user, or has ceased to."""
    from pitboard.ledger import happenings

    is_waiting = rotation.stage is Stage.REVIEW
    attention.note_review(home, rotation.session, rotation.changed_at if is_waiting else 0)
    kind = happenings.Kind.NEEDS_YOU if is_waiting else happenings.Kind.WENT_ON
    happenings.leave(home, happenings.Happening(time.time(), rotation.session, "", kind, Reason.REVIEW))


def _alert(home: Home, rotation: Rotation) -> None:
    """Alert of an outcome, and of a stage that waits for the user."""
    failed = rotation.stage is Stage.ENDED and rotation.offers_extracted
    if rotation.undo or (not failed and rotation.stage not in (Stage.REVIEW, Stage.UNDELIVERED, Stage.DONE)):
        return
    if not (process := processes.find(home, rotation.pid, rotation.session)):
        return
    from pitboard.alerts import outbox, rules

    session = rotation.session
    place = rules.place_of(process.cwd)
    now = time.time()
    if rotation.stage is Stage.REVIEW:
        found = rules.of_review(session, place, rotation.words, rotation.changed_at)
    elif rotation.stage is Stage.DONE:
        found = rules.of_rotation(session, place, "was rotated", f"It goes on from {rotation.handoff}", now, True)
    else:
        outcome = "was not rotated" if failed else "lacks its handoff"
        found = rules.of_rotation(session, place, outcome, rotation.words, now, is_quiet=False)
    outbox.post(home, [found])


def update(home: Home, session: str, change: Callable[[Rotation, float], Rotation]) -> Rotation | None:
    """Apply a pure function of the record and the time. Return the result, or None if there is no record."""
    while before := load(home, session):
        now = time.time()
        after = change(before.as_of(now), now)
        if replace(home, before, after):
            return after
    return None


def call_off(home: Home, session: str, reason: str, nudge: bool = True) -> None:
    update(home, session, lambda found, now: found.ended(reason, now, nudge=nudge) if found.active else found)


def allow_retry(home: Home, session: str) -> None:
    """Let automatic rotation try again at once after an attempt that ended."""
    update(home, session, lambda found, _: found._replace(may_retry=found.stage is Stage.ENDED))


def begin(home: Home, rotation: Rotation) -> bool:
    """Record a new rotation, and start its worker. Return False if the session already has one under way."""
    now, before = time.time(), load(home, rotation.session)
    if before and before.as_of(now).active:
        return False
    rotation = rotation._replace(changed_at=now, owes_withdrawal=bool(before and before.owes_withdrawal))
    if began := replace(home, before, rotation):
        ensure_worker(home, rotation)
    return began


def ensure_worker(home: Home, rotation: Rotation) -> Rotation:
    """Start a worker for a rotation that has none. Hooks and the monitor call this, so a dead one is replaced."""
    now = time.time()
    starting = abs(now - rotation.worker_started_at) < _WORKER_START_SECONDS
    if not rotation.active or starting or is_locked(lease_file(home, rotation.session)):
        return rotation
    revived = rotation._replace(revivals=rotation.revivals + 1, worker_started_at=now)
    if rotation.revivals > _MOST_REVIVALS:
        revived = revived.ended(f"its worker keeps dying (see {home.log})", now)
    if not replace(home, rotation, revived):
        return rotation
    if revived.active:
        background.spawn(home, "pitboard.control.rotation.worker", rotation.session)
    return revived


def ensure_workers(home: Home) -> None:
    for rotation in every(home):
        with suppress(OSError):
            ensure_worker(home, rotation)


def note_done(home: Home, provider: str, root: str, rotation: Rotation) -> None:
    """Tell the ledger of the link. The handoff matters more than the record of it, so this never raises."""
    from pitboard.control.rotation import restored
    from pitboard.ledger import spool

    old, new = rotation.session, rotation.new_session
    with suppress(OSError):
        if rotation.undo:
            restored.link(home, provider, root, new)
            return
        at = rotation.written_at if new == old else rotation.changed_at  # between the two conversations' calls
        link = (old, new, at, rotation.cause, rotation.handoff)
        spool.leave(home, root, provider, rotations=[link])
        if new != old:
            processes.pass_on(home, old, new)


def prune(home: Home) -> None:
    """Remove old records, and the conversation's words from those whose worker died with their agent."""
    for rotation in every(home):
        if time.time() - rotation.deadline > (_OWED_SECONDS if rotation.owes_handoff else _KEPT_SECONDS):
            _FILES.remove(home, rotation.session)
            remove(lease_file(home, rotation.session))
        elif rotation.active and not pid_exists(rotation.pid) and not is_locked(lease_file(home, rotation.session)):
            call_off(home, rotation.session, "the agent exited", nudge=False)
        elif not rotation.active and rotation != rotation.without_text():
            with _FILES.lock(home):
                if load(home, rotation.session) == rotation:
                    _FILES.save(home, rotation.session, rotation.without_text())
