"""The fresh conversation's side of a rotation."""

import time
from contextlib import suppress
from typing import NamedTuple

from pitboard.control.rotation import safety, seats, state, turns, wording
from pitboard.control.rotation.seats import AgentProcess
from pitboard.control.rotation.state import CLEARING, DONE, READY, REVIEW, UNDELIVERED, WRITTEN, Rotation
from pitboard.handoff import note, store
from pitboard.handoff.fit import CAP, fit, length
from pitboard.ledger import spool
from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.support.files import is_locked
from pitboard.support.home import Home

_ROUTING_SECONDS = 20
_SHOWN_REPLY = 6000
_START_OF_TRANSCRIPT = 1 << 20


class Arrival(NamedTuple):
    context: str  # for the agent
    notice: str  # for the user


def arrive(home: Home, old: AgentProcess, new_session: str, late: bool = False) -> Arrival | None:
    """The handoff for the session that replaced `old` in the same process. Only one caller ever gets it.

    `late` is for a session whose start we missed, which is only taken for a rotation if we cleared it ourselves.
    """
    _let_the_worker_save(home, old.session)
    with state.changing(home, old.session) as rotation:
        if not rotation or rotation.pid != old.pid:
            return None
        if late and _died_delivering(rotation, old, new_session):
            rotation.redelivered = True
        elif rotation.stage not in ((CLEARING, UNDELIVERED) if late else (REVIEW, READY, CLEARING)):
            if rotation.active:
                kept = f" (its handoff is in {rotation.handoff})" if rotation.handoff else ""
                rotation.end("the session was cleared before a handoff could be passed on" + kept, nudge=False)
            return None
        if safety.moved_on(old.transcript, rotation.written_at):
            turns.go_stale(rotation)
            return None
        try:
            handoff = store.read(rotation.handoff)
        except PitboardError as error:
            rotation.end(str(error), nudge=False)
            return Arrival("", f"Pitboard: {error} /resume brings back the old conversation.")
        rotation.new_session, rotation.owes_nudge = new_session, rotation.resumes and not late
        rotation.move(DONE)
    with suppress(OSError):  # the handoff matters more than the record of it
        link = (old.session, new_session, time.time(), rotation.cause, rotation.handoff, rotation.title)
        spool.leave(home, old.root, "claude", rotations=[link])
        seats.pass_on_automatic(home, old.session, new_session)
    introduction = wording.introduction(rotation.resumes, late)
    notice = f"Pitboard rotated this session ({text.cause(rotation.cause)}). Handoff: {rotation.handoff}"
    if reply := handoff.parts.get(note.LAST_REPLY):
        unquoted = "\n".join(line.removeprefix(">").removeprefix(" ") for line in reply.splitlines())
        more = "\n[… the rest is in the handoff]" if len(unquoted) > _SHOWN_REPLY else ""
        notice += f"\nThe last reply was:\n{unquoted[:_SHOWN_REPLY]}{more}"
    return Arrival(introduction + fit(handoff, CAP - length(introduction)), notice)


def _died_delivering(rotation: Rotation, old: AgentProcess, new_session: str) -> bool:
    """A hook saves the new seat before it answers, so the old seat at a prompt means that it never did."""
    if rotation.stage != DONE or rotation.new_session != new_session or rotation.redelivered:
        return False
    with suppress(OSError), open(old.transcript.replace(old.session, new_session), "rb") as file:
        return note.MARKER.encode() not in file.read(_START_OF_TRANSCRIPT)  # unless only the saving failed
    return True


def _let_the_worker_save(home: Home, session: str) -> None:
    """A quick user can type /clear in the moment between the agent's last word and the file."""
    deadline = time.monotonic() + 6
    while (rotation := state.load(home, session)) and rotation.stage == WRITTEN and time.monotonic() < deadline:
        state.tend(home, rotation)
        time.sleep(0.05)


def claim_resume(home: Home, new_session: str) -> str:
    """The words that start the fresh session's first turn, if it is owed one. Only one caller gets them."""
    for found in state.every(home):
        if found.new_session == new_session and found.owes_nudge:
            deadline = time.monotonic() + _ROUTING_SECONDS
            # The worker may be switching the model, which must come before the first call.
            while is_locked(state.lease_file(home, found.session)) and time.monotonic() < deadline:
                time.sleep(0.03)
            with state.changing(home, found.session) as rotation:
                if rotation and rotation.owes_nudge:
                    rotation.owes_nudge = False
                    return wording.resume(rotation.handoff)
    return ""
