"""The fresh conversation's side of a rotation."""

import time
from contextlib import suppress
from typing import NamedTuple

from pitboard.control.rotation import records, stages, wording
from pitboard.control.rotation.stages import Outcome
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.handoff import note, store
from pitboard.handoff.fit import CAP, fit, length
from pitboard.ledger import tail
from pitboard.providers.hooks import AgentProcess, HookEvent, HookReply
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_SHOWN_REPLY = 6000
_START_OF_TRANSCRIPT = 1 << 20
_SAVING_SECONDS = 6


class Arrival(NamedTuple):
    """What a hook finds when its process has a new session, and the old one had a rotation."""

    new_session: str
    late: bool  # we missed the session's start, and this is its first prompt
    last_turn_at: float  # of the old session
    handoff: note.Note | None
    fault: str  # why there is no handoff
    was_injected: bool
    with_prompt: bool = False  # the handoff arrives together with a prompt


def predecessor(home: Home, event: HookEvent) -> AgentProcess | None:
    """For the first event of a session that shares its pid: the one whose handoff it is owed."""
    new, live = event.process, PROVIDERS[event.process.provider].live
    for rotation in records.every(home):
        may_be_owed = rotation.stage is Stage.WRITTEN or stages.is_owed_to_successor(rotation, late=False)
        if rotation.new_session == new.session or (
            may_be_owed and not rotation.new_session and live.follows(event, rotation.session, rotation.written_at)
        ):
            return new._replace(session=rotation.session, transcript=live.transcript(new, rotation.session))
    return None


def settled(home: Home, rotation: Rotation) -> Rotation:
    """A quick user can clear in the moment between the agent's last word and the file."""
    deadline = time.monotonic() + _SAVING_SECONDS
    while rotation.stage is Stage.WRITTEN and time.monotonic() < deadline:
        records.tend(home, rotation)
        time.sleep(0.05)
        rotation = records.load(home, rotation.session) or rotation
    return rotation


def read(rotation: Rotation, old: AgentProcess, new: AgentProcess, late: bool) -> Arrival:
    provider, handoff, fault, was_injected = PROVIDERS[old.provider], None, "", False
    try:
        handoff = store.read(rotation.handoff)
    except PitboardError as error:
        fault = str(error)
    with suppress(OSError), open(new.transcript, "rb") as file:
        was_injected = late and note.MARKER.encode() in file.read(_START_OF_TRANSCRIPT)
    end = tail.log_end(provider.log, provider.live.transcript(old, old.session))
    return Arrival(
        new.session, late, end.last_turn_at, handoff, fault, was_injected, with_prompt=late or new.shares_pid
    )


def decide(rotation: Rotation, found: Arrival, now: float) -> Outcome:
    # A hook saves the new session before it answers, so the old one at a prompt means that it never did.
    died_delivering = rotation.stage is Stage.DONE and rotation.new_session == found.new_session and found.late
    if died_delivering and not rotation.owes_handoff and not rotation.redelivered and not found.was_injected:
        rotation = rotation._replace(redelivered=True)
    elif not stages.is_owed_to_successor(rotation, found.late):
        reason = "the session was cleared before a handoff could be passed on"
        return Outcome(rotation.abandoned(reason, now) if rotation.active else rotation)
    if found.last_turn_at > rotation.written_at and not rotation.owes_handoff:
        return Outcome(stages.gone_stale(rotation, now))
    if not found.handoff:
        notice = f"Pitboard: {found.fault} /resume brings back the old conversation."
        return Outcome(rotation.ended(found.fault, now, nudge=False), HookReply(notice=notice))
    context = injected(rotation, found.handoff, found.with_prompt)
    reply = HookReply(context=context, notice=notice_of(rotation, found.handoff))
    return Outcome(stages.done(rotation, found.new_session, now, nudge=not found.with_prompt), reply)


def injected(rotation: Rotation, handoff: note.Note, with_prompt: bool = False) -> str:
    """All that the fresh conversation is given."""
    introduction = wording.introduction(rotation.resumes, with_prompt)
    return introduction + fit(handoff, CAP - length(introduction))


def notice_of(rotation: Rotation, handoff: note.Note) -> str:
    """For the user, whose screen has lost the last reply."""
    notice = f"Pitboard rotated this session ({text.cause(rotation.cause)}). Handoff: {rotation.handoff}"
    if reply := handoff.parts.get(note.LAST_REPLY):
        unquoted = "\n".join(line.removeprefix(">").removeprefix(" ") for line in reply.splitlines())
        more = "\n[… the rest is in the handoff]" if len(unquoted) > _SHOWN_REPLY else ""
        notice += f"\nThe last reply was:\n{unquoted[:_SHOWN_REPLY]}{more}"
    return notice


def claim_resume(home: Home, new_session: str) -> str:
    """The words that start the fresh session's first turn, if it is owed one. Only one caller gets them."""
    for found in records.every(home):
        is_owed = found.new_session == new_session and found.owes_nudge
        if is_owed and records.replace(home, found, found._replace(owes_nudge=False)):
            return wording.resume(found.handoff)
    return ""
