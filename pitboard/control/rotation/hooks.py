"""A hook's part in a rotation: read what bears on it, decide, and then act."""

import time
from typing import NamedTuple

from pitboard.control.rotation import arrival, records, safety, stages
from pitboard.control.rotation.arrival import Arrival
from pitboard.control.rotation.automatic import Due
from pitboard.control.rotation.stages import Outcome
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.providers.hooks import AgentProcess, BackgroundWork, HookEvent, HookKind, HookReply
from pitboard.providers.interface import RunState
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home


class RotationFacts(NamedTuple):
    now: float
    rotation: Rotation | None
    event: HookEvent  # with the background work that its payload does not list
    arrival: Arrival | None = None
    due: Due | None = None
    is_idle: bool = False


def respond(home: Home, event: HookEvent, due: Due | None, replaced: AgentProcess | None = None) -> HookReply:
    """`replaced` is the process as it was, if this is the first that we hear of its new session."""
    while True:
        facts = _read(home, event, due, replaced)
        if not (outcome := decide(facts)):
            return HookReply()
        if records.replace(home, facts.rotation, outcome.rotation):
            break
    if replaced and outcome.reply.context and facts.rotation and facts.rotation.stage is not Stage.DONE:
        records.note_done(home, replaced.provider, replaced.root, outcome.rotation)
        PROVIDERS[replaced.provider].live.note_successor(replaced.session, event.process.session)
    records.tend(home, outcome.rotation)
    return outcome.reply


def _read(home: Home, event: HookEvent, due: Due | None, replaced: AgentProcess | None) -> RotationFacts:
    process, provider = event.process, PROVIDERS[event.process.provider]
    rotation = records.load(home, (replaced or process).session)
    if replaced and rotation:
        rotation = arrival.settled(home, rotation)
        found = arrival.read(rotation, replaced, process, late=event.kind is HookKind.PROMPT)
        return RotationFacts(time.time(), rotation, event, arrival=found)
    if event.kind is HookKind.WAKE and provider.live.takes_prompts:  # our prompt has begun a turn of its own
        return RotationFacts(time.time(), rotation, event, is_idle=True)
    if event.kind is HookKind.WAKE:
        running = provider.running_as(process.root, process.pid)
        is_idle = running is not None and running.state in (RunState.IDLE, RunState.BACKGROUND)
        return RotationFacts(time.time(), rotation, event, is_idle=is_idle)
    if due and due.method is Method.IN_PLACE:  # which background work outlives
        event = event._replace(background=BackgroundWork())
    elif event.kind is HookKind.AFTER_TOOLS and (due or (rotation and rotation.stage is Stage.REQUESTED)):
        beside = provider.live.background(process)
        event = event._replace(background=beside._replace(commands=event.background.commands + beside.commands))
        if due and not process.hosted and not provider.live.keyboard(process):
            due = None  # it runs in an editor that passed on the name of its own pane
    if event.background.commands and provider.live.clear_ends_background:
        due = None  # nobody has seen the warning
    return RotationFacts(time.time(), rotation, event, due=due)


def decide(facts: RotationFacts) -> Outcome | None:
    now, event, outcome = facts.now, facts.event, None
    rotation = facts.rotation and facts.rotation.as_of(now)
    if rotation and (rotation.pid == event.process.pid or event.process.shares_pid):
        if facts.arrival:
            return arrival.decide(rotation, facts.arrival, now)
        if event.kind is HookKind.WAKE:  # a busy agent's next hook will pass the message on
            return stages.on_wake(rotation, now) if facts.is_idle else None
        outcome = stages.on_event(rotation, event, now)
        rotation = outcome.rotation
    if not facts.due or (outcome and outcome.reply != HookReply()):
        return outcome
    if rotation and (rotation.active or rotation.changed_at == now):  # one that this very event ended is not retried
        return outcome
    if safety.background(event.background) or (event.kind is HookKind.TURN_END and safety.question_at(event)):
        return outcome
    begun = Rotation(
        session=event.process.session,
        pid=event.process.pid,
        cause=facts.due.cause,
        deadline=now + facts.due.expire_seconds,
        calls=facts.due.calls,
        method=facts.due.method,
        changed_at=now,
    )
    return stages.on_event(begun, event, now)
