"""How a rotation to a new session moves on: as the agent's hooks report, and as the worker observes it. Pure.

The agent is asked for its handoff in a turn of its own. Its session is then cleared, by typing or by its host, and the
first hook of the fresh session injects the handoff.
"""

from typing import NamedTuple

from pitboard.control.rotation import common, safety, wording
from pitboard.control.rotation.common import CLEARING_SECONDS, SILENCE_SECONDS, Action, Doing, Move, Observation
from pitboard.control.rotation.state import HAS_HANDOFF, Method, Obstacle, Rotation, Stage
from pitboard.handoff import note
from pitboard.providers.hooks import HookEvent, HookKind, HookReply
from pitboard.providers.live import Typed

_MOST_REFUSALS = 4
_WAKE_SECONDS = 6
_MOST_WAKES = 3
_CONTINUATION_SECONDS = 300  # By this long after a reset, an agent that goes on by itself has done so.


class Outcome(NamedTuple):
    """A rotation's next state, and the hook's answer."""

    rotation: Rotation
    reply: HookReply = HookReply()


class FreshSession(NamedTuple):
    """What a hook finds when its process has a new session, and the old one had a rotation."""

    id: str
    is_late: bool  # we missed the session's start, and this is its first prompt
    last_turn_at: float  # of the old session
    handoff: note.Note | None
    fault: str  # why there is no handoff
    was_injected: bool
    with_prompt: bool = False  # the handoff arrives together with a prompt


# The old session's hooks.


def on_event(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    if rotation.method is Method.IN_PLACE:
        return Outcome(rotation)
    if event.kind is HookKind.PROMPT:
        return _on_prompt(rotation, event, now)
    if rotation.stage in HAS_HANDOFF and event.kind in (HookKind.BEFORE_TOOL, HookKind.TURN_END):
        rotation = common.gone_stale(rotation, now, nudge=True)
    if event.kind is HookKind.BEFORE_TOOL and rotation.stage is Stage.ASKED:
        return Outcome(rotation._replace(refusals=rotation.refusals + 1), HookReply(refusal=wording.REFUSAL))
    if event.kind is HookKind.BEFORE_CALL:  # In some providers a refused tool has no event of its own.
        return Outcome(_unless_stubborn(rotation, now))
    if event.kind is HookKind.AFTER_TOOLS:
        return _after_tools(rotation, event, now)
    if event.kind is HookKind.TURN_END:
        return _at_turn_end(rotation, event, now)
    return Outcome(rotation)


def on_wake(rotation: Rotation, now: float) -> Outcome:
    """Return the words with which to start a turn in an idle agent."""
    if rotation.stage is Stage.REQUESTED and rotation.waking:
        return ask(rotation, now)
    return _carry_on(rotation)


def ask(rotation: Rotation, now: float) -> Outcome:
    """Ask the agent for its handoff."""
    asked = rotation._replace(asks=1, refusals=0, written="", waking=False, owes_withdrawal=False)
    asked = asked.moved(Stage.ASKED, now, "the agent to write the handoff")
    return Outcome(asked, HookReply(context=wording.ask(rotation.goal)))


def _carry_on(rotation: Rotation) -> Outcome:
    """Start an agent again that was stopped for a rotation which then did not happen."""
    if rotation.stage is not Stage.ENDED or not rotation.owes_nudge:
        return Outcome(rotation)
    return Outcome(rotation._replace(owes_nudge=False, owes_withdrawal=False), HookReply(context=wording.CARRY_ON))


def _on_prompt(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    from_user = not event.is_notice and wording.TAG not in event.prompt
    if rotation.stage in HAS_HANDOFF:
        rotation = common.gone_stale(rotation, now, nudge=not from_user)
    if not from_user:
        return Outcome(rotation)
    # The user's own words come first, and an earlier request of ours must not pass for what they want.
    withdraws = rotation.owes_withdrawal or rotation.stage is Stage.ASKED
    rotation = rotation._replace(resumes=False, owes_nudge=False, owes_withdrawal=False, waking=False, asks=0)
    if rotation.active:
        rotation = rotation.moved(Stage.REQUESTED, now, "a safe point")
    return Outcome(rotation, HookReply(context=wording.WITHDRAWN if withdraws else ""))


def _unless_stubborn(rotation: Rotation, now: float) -> Rotation:
    if rotation.stage is Stage.ASKED and rotation.refusals > _MOST_REFUSALS:
        return rotation.ended("the agent kept calling tools instead of writing a handoff", now, offer_extracted=True)
    return rotation


def _after_tools(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    rotation = _unless_stubborn(rotation, now)
    if rotation.stage is not Stage.REQUESTED or rotation.extracted:
        return _carry_on(rotation)
    if obstacle := safety.background(event.background):
        return Outcome(rotation.waiting(obstacle))
    return ask(rotation._replace(resumes=True, reply=""), now)


def _at_turn_end(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    if rotation.stage is Stage.ASKED:
        outcome = _take_handoff(rotation, event, now)
        return _carry_on(outcome.rotation) if outcome.rotation.stage is Stage.ENDED else outcome
    if rotation.stage is not Stage.REQUESTED:
        return _carry_on(rotation)
    # An agent that asks has stopped by itself, and only the user's answer may start it again.
    question = safety.question_at(event)
    rotation = rotation._replace(resumes=rotation.resumes and not question)
    if event.process.hosted:
        return Outcome(rotation)  # The host gets its result untouched, and asks for the handoff in a turn of its own.
    rotation = rotation._replace(reply=event.reply)
    if obstacle := question or safety.background(event.background):
        return Outcome(rotation.waiting(obstacle))
    return Outcome(rotation) if rotation.extracted else ask(rotation, now)


def _take_handoff(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    parts = note.parse(event.reply).parts
    question = None if parts else safety.question_at(event)
    if obstacle := question or safety.background(event.background):
        # A handoff written now would be stale by the time it could be used.
        waiting = rotation._replace(resumes=rotation.resumes and not question, owes_withdrawal=True)
        return Outcome(waiting.moved(Stage.REQUESTED, now, obstacle))
    if not parts and not rotation.reply and rotation.asks == 1:
        rotation = rotation._replace(reply=event.reply)  # It finished its answer first, which the user must not miss.
    rotation, missing = common.with_draft(rotation, event.reply, now)
    if rotation.stage is Stage.ASKED:
        return Outcome(rotation, HookReply(context=wording.ask_again(missing)))
    # Another hook, or a goal, would keep the old conversation going.
    return Outcome(rotation, HookReply(ends_turn=rotation.stage is Stage.WRITTEN))


# The worker, between hooks.


def on_observation(rotation: Rotation, seen: Observation) -> Move:
    if rotation.stage is Stage.REQUESTED:
        return _at_safe_point(rotation, seen)
    if rotation.stage is Stage.ASKED:
        return Move(_unless_silent(rotation, seen))
    if rotation.stage is Stage.REVIEW:
        return Move(rotation)
    return _when_clearable(rotation, seen)


def clearing(rotation: Rotation, last_turn_at: float, now: float) -> Rotation:
    """Begin the clear, unless the conversation has gone on since the handoff was written."""
    if last_turn_at > rotation.written_at:
        return common.gone_stale(rotation, now)
    return rotation.moved(Stage.CLEARING, now, "the fresh session")


def _idle_obstacle(seen: Observation) -> Obstacle | None:
    """Return what keeps an agent that is not working from being rotated."""
    if seen.doing is Doing.WAITING:
        return Obstacle.DIALOG
    if seen.doing is Doing.IDLE and seen.background_runs:
        commands = seen.process.background._replace(subagents=False)  # While one works, the agent is not idle.
        if obstacle := safety.background(commands):
            return obstacle
    if not seen.idle:
        return None
    if seen.idle.continues_at is not None and seen.now < seen.idle.continues_at + _CONTINUATION_SECONDS:
        return Obstacle.LIMIT
    return safety.question(seen.idle.reply)


def _at_safe_point(rotation: Rotation, seen: Observation) -> Move:
    if obstacle := _idle_obstacle(seen):
        return Move(rotation.waiting(obstacle))
    if seen.doing is Doing.WORKING and seen.process.background.subagents:
        return Move(rotation.waiting(Obstacle.SUBAGENTS))
    if seen.doing is Doing.WORKING and rotation.obstacle not in (Obstacle.SUBAGENTS, Obstacle.BACKGROUND_CHECK):
        return Move(rotation.waiting("the turn to end" if rotation.extracted else "the current step to finish"))
    if not seen.idle:
        return Move(rotation)
    if rotation.extracted or (seen.idle.is_cold and not rotation.may_wake_cold):
        return Move(common.extracting(rotation, seen.idle.reply, seen.now))
    if not seen.process.wakeable and not seen.process.hosted:
        return Move(rotation.waiting("your next prompt: it began before set-up, so it cannot be woken"))
    if rotation.waking and seen.now - rotation.changed_at <= _WAKE_SECONDS:
        return Move(rotation)
    if rotation.wakes >= _MOST_WAKES:
        return Move(rotation.ended("the agent did not wake", seen.now, offer_extracted=True))
    waking = rotation._replace(waking=True, wakes=rotation.wakes + 1, reply=seen.idle.reply)
    return Move(waking.moved(Stage.REQUESTED, seen.now, "the agent to wake"), Action.WAKE)


def _unless_silent(rotation: Rotation, seen: Observation) -> Rotation:
    """End it if the agent has stopped. An interrupt, an API error and a spent plan all end a turn without a hook."""
    if seen.doing is Doing.IDLE and min(seen.seconds, seen.now - rotation.changed_at) > SILENCE_SECONDS:
        reason = "the agent stopped without writing a handoff"
        return rotation.ended(reason, seen.now, offer_extracted=True, nudge=False)
    return rotation


def _when_clearable(rotation: Rotation, seen: Observation) -> Move:
    if seen.process.hosted:
        return Move(rotation)  # Its host clears it.
    if rotation.typed is Typed.ENTER and not seen.command_shows:
        # The clear is under way, however long the user's own hooks take over it.
        is_stale = seen.idle is not None and seen.idle.last_turn_at > rotation.written_at
        return Move(common.gone_stale(rotation, seen.now) if is_stale else rotation)
    if rotation.typed is Typed.ENTER and seen.now - rotation.changed_at > CLEARING_SECONDS:
        return Move(rotation.ended("the agent did not act on the clear", seen.now), Action.TAKE_BACK)
    if not seen.idle:
        return Move(rotation)
    if _idle_obstacle(seen) is Obstacle.LIMIT:
        return Move(rotation.waiting(Obstacle.LIMIT))
    if seen.typing_obstacle:
        return Move(rotation.waiting(seen.typing_obstacle))
    if rotation.stage is not Stage.CLEARING:
        rotation = clearing(rotation, seen.idle.last_turn_at, seen.now)
    return Move(rotation, Action.CLEAR if rotation.active else None)


# The fresh session's first hook.


def is_owed_to_successor(rotation: Rotation, is_late: bool = False) -> bool:
    """Return whether the session that replaced the rotation's own gets the handoff.

    `is_late` is for a session whose start we missed, which is only taken for a rotation if we cleared it ourselves.
    """
    if rotation.method is Method.IN_PLACE:
        return False
    if rotation.stage is Stage.DONE:
        return rotation.owes_handoff
    if rotation.stage is Stage.ENDED:
        return rotation.typed is Typed.ENTER  # Whatever ended it, our clear must not be left without its handoff.
    if is_late:
        return rotation.stage in (Stage.CLEARING, Stage.UNDELIVERED)
    return rotation.stage in (Stage.REVIEW, Stage.READY, Stage.CLEARING)


def on_fresh_session(rotation: Rotation, fresh: FreshSession, now: float) -> Outcome:
    """Give the fresh session its handoff, if it is owed one."""
    # A hook saves the new session before it answers, so the old one at a prompt means that it never did.
    died_delivering = rotation.stage is Stage.DONE and rotation.new_session == fresh.id and fresh.is_late
    if died_delivering and not rotation.owes_handoff and not rotation.redelivered and not fresh.was_injected:
        rotation = rotation._replace(redelivered=True)
    elif not is_owed_to_successor(rotation, fresh.is_late):
        reason = "the session was cleared before a handoff could be passed on"
        return Outcome(rotation.abandoned(reason, now) if rotation.active else rotation)
    if fresh.last_turn_at > rotation.written_at and not rotation.owes_handoff:
        return Outcome(common.gone_stale(rotation, now))
    if not fresh.handoff:
        notice = f"Pitboard: {fresh.fault} /resume brings back the old conversation."
        return Outcome(rotation.ended(fresh.fault, now, nudge=False), HookReply(notice=notice))
    reply = HookReply(
        context=wording.injected(fresh.handoff, rotation.resumes, fresh.with_prompt),
        notice=wording.rotated_notice(rotation, fresh.handoff),
    )
    return Outcome(common.done(rotation, fresh.id, now, nudge=not fresh.with_prompt), reply)
