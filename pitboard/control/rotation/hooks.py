"""A hook's part in a rotation: read what bears on it, decide, and then act."""

import time
from contextlib import suppress
from typing import NamedTuple

from pitboard.control.rotation import new_session, records, safety, wording
from pitboard.control.rotation.automatic import Due
from pitboard.control.rotation.new_session import FreshSession, Outcome
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.handoff import note, store
from pitboard.ledger import tail
from pitboard.providers.hooks import AgentProcess, BackgroundWork, HookEvent, HookKind, HookReply
from pitboard.providers.interface import RunState
from pitboard.providers.registry import PROVIDERS
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_START_OF_TRANSCRIPT = 1 << 20
_SAVING_SECONDS = 6


class RotationFacts(NamedTuple):
    now: float
    rotation: Rotation | None
    event: HookEvent  # with the background work that its payload does not list
    fresh: FreshSession | None = None
    due: Due | None = None
    is_idle: bool = False


def respond(home: Home, event: HookEvent, due: Due | None, replaced: AgentProcess | None = None) -> HookReply:
    """Move the session's rotation on, or begin one that is due, and return the hook's answer.

    `replaced` is the process as it was, if this is the first that we hear of its new session.
    """
    while True:
        facts = _read(home, event, due, replaced)
        outcome = decide(facts)
        if not outcome:
            return HookReply()
        if records.replace(home, facts.rotation, outcome.rotation):
            break
    if replaced and outcome.reply.context and facts.rotation and facts.rotation.stage is not Stage.DONE:
        records.note_done(home, replaced.provider, replaced.root, outcome.rotation)
        PROVIDERS[replaced.provider].live.note_successor(replaced.session, event.process.session)
    records.ensure_worker(home, outcome.rotation)
    return outcome.reply


def decide(facts: RotationFacts) -> Outcome | None:
    now, event = facts.now, facts.event
    outcome = None
    rotation = facts.rotation.as_of(now) if facts.rotation else None
    if rotation and (rotation.pid == event.process.pid or event.process.shares_pid):
        if facts.fresh:
            return new_session.on_fresh_session(rotation, facts.fresh, now)
        if event.kind is HookKind.WAKE:  # A busy agent's next hook will pass the message on.
            return new_session.on_wake(rotation, now) if facts.is_idle else None
        outcome = new_session.on_event(rotation, event, now)
        rotation = outcome.rotation
    if not facts.due or (outcome and outcome.reply != HookReply()):
        return outcome
    if rotation and (rotation.active or rotation.changed_at == now):  # One that this very event ended is not retried.
        return outcome
    if safety.background(event.background) or (event.kind is HookKind.TURN_END and safety.question_at(event)):
        return outcome
    return new_session.on_event(facts.due.rotation(event.process, now), event, now)


def predecessor(home: Home, event: HookEvent) -> AgentProcess | None:
    """Return the session whose handoff this one is owed, where sessions share a pid and so cannot be told by it."""
    new = event.process
    live = PROVIDERS[new.provider].live
    for rotation in records.every(home):
        may_be_owed = rotation.stage is Stage.WRITTEN or new_session.is_owed_to_successor(rotation)
        is_unclaimed = may_be_owed and not rotation.new_session
        if rotation.new_session == new.session or (
            is_unclaimed and live.follows(event, rotation.session, rotation.written_at)
        ):
            return new._replace(session=rotation.session, transcript=live.transcript(new, rotation.session))
    return None


def claim_resume(home: Home, session: str) -> str:
    """Return the words that start a fresh session's first turn, if it is owed one. Only one caller gets them."""
    for found in records.every(home):
        is_owed = found.new_session == session and found.owes_nudge
        if is_owed and records.replace(home, found, found._replace(owes_nudge=False)):
            return wording.resume(found.handoff)
    return ""


def _read(home: Home, event: HookEvent, due: Due | None, replaced: AgentProcess | None) -> RotationFacts:
    process = event.process
    provider = PROVIDERS[process.provider]
    rotation = records.load(home, (replaced or process).session)
    if replaced and rotation:
        rotation = _once_saved(home, rotation)
        fresh = _fresh_session(rotation, replaced, process, is_late=event.kind is HookKind.PROMPT)
        return RotationFacts(time.time(), rotation, event, fresh=fresh)
    if event.kind is HookKind.WAKE and provider.live.takes_prompts:  # Our prompt has begun a turn of its own.
        return RotationFacts(time.time(), rotation, event, is_idle=True)
    if event.kind is HookKind.WAKE:
        running = provider.running_as(process.root, process.pid)
        is_idle = running is not None and running.state in (RunState.IDLE, RunState.BACKGROUND)
        return RotationFacts(time.time(), rotation, event, is_idle=is_idle)
    if due and due.method is Method.IN_PLACE:  # Background work outlives a rotation in place.
        event = event._replace(background=BackgroundWork())
    elif event.kind is HookKind.AFTER_TOOLS and (due or (rotation and rotation.stage is Stage.REQUESTED)):
        beside = provider.live.background(process)
        event = event._replace(background=beside._replace(commands=event.background.commands + beside.commands))
        if due and not process.hosted and not provider.live.keyboard(process):
            due = None  # It runs in an editor that passed on the name of its own pane.
    if event.background.commands and provider.live.clear_ends_background:
        due = None  # Nobody has seen the warning that the clear would end them.
    return RotationFacts(time.time(), rotation, event, due=due)


def _once_saved(home: Home, rotation: Rotation) -> Rotation:
    """Wait until the handoff is on disk. A quick user can clear between the agent's last word and the file."""
    deadline = time.monotonic() + _SAVING_SECONDS
    while rotation.stage is Stage.WRITTEN and time.monotonic() < deadline:
        records.ensure_worker(home, rotation)
        time.sleep(0.05)
        rotation = records.load(home, rotation.session) or rotation
    return rotation


def _fresh_session(rotation: Rotation, old: AgentProcess, new: AgentProcess, is_late: bool) -> FreshSession:
    provider = PROVIDERS[old.provider]
    handoff = None
    fault = ""
    try:
        handoff = store.read(rotation.handoff)
    except PitboardError as error:
        fault = str(error)
    was_injected = False
    with suppress(OSError), open(new.transcript, "rb") as file:
        was_injected = is_late and note.MARKER.encode() in file.read(_START_OF_TRANSCRIPT)
    return FreshSession(
        id=new.session,
        is_late=is_late,
        last_turn_at=tail.log_end(provider.log, provider.live.transcript(old, old.session)).last_turn_at,
        handoff=handoff,
        fault=fault,
        was_injected=was_injected,
        with_prompt=is_late or new.shares_pid,
    )
