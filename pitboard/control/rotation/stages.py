"""How a rotation moves on as the agent's hooks report. Pure: each function gives the new state and what to say."""

from typing import NamedTuple

from pitboard.control.rotation import safety, wording
from pitboard.control.rotation.state import HAS_HANDOFF, Method, Rotation, Stage
from pitboard.handoff import note
from pitboard.providers.hooks import HookEvent, HookKind, HookReply
from pitboard.providers.live import Typed

_MOST_REFUSALS = 4


class Outcome(NamedTuple):
    rotation: Rotation
    reply: HookReply = HookReply()


def ask(rotation: Rotation, now: float) -> Outcome:
    asked = rotation._replace(asks=1, refusals=0, written="", waking=False, owes_withdrawal=False)
    return Outcome(asked.moved(Stage.ASKED, now, "the agent to write the handoff"), _say(wording.ask(rotation.goal)))


def extracting(rotation: Rotation, reply: str | None, now: float) -> Rotation:
    extracted = rotation._replace(extracted=True, written="", reply=reply, written_at=now)
    return extracted.moved(Stage.WRITTEN, now, "the handoff to be saved")


def gone_stale(rotation: Rotation, now: float, nudge: bool = False) -> Rotation:
    return rotation.abandoned("the conversation went on after the handoff was written", now, nudge)


def carry_on(rotation: Rotation) -> Outcome:
    """For an agent that was stopped for a rotation that then did not happen."""
    if rotation.stage is not Stage.ENDED or not rotation.owes_nudge:
        return Outcome(rotation)
    return Outcome(rotation._replace(owes_nudge=False, owes_withdrawal=False), _say(wording.CARRY_ON))


def on_wake(rotation: Rotation, now: float) -> Outcome:
    """For an idle agent: the words with which to start a turn."""
    return ask(rotation, now) if rotation.stage is Stage.REQUESTED and rotation.waking else carry_on(rotation)


def on_event(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    if rotation.method is Method.IN_PLACE:
        return Outcome(rotation)  # its driver alone acts
    if event.kind is HookKind.PROMPT:
        return _on_prompt(rotation, event, now)
    if rotation.stage in HAS_HANDOFF and event.kind in (HookKind.BEFORE_TOOL, HookKind.TURN_END):
        rotation = gone_stale(rotation, now, nudge=True)
    if event.kind is HookKind.BEFORE_TOOL and rotation.stage is Stage.ASKED:
        return Outcome(rotation._replace(refusals=rotation.refusals + 1), HookReply(refusal=wording.REFUSAL))
    if event.kind is HookKind.BEFORE_CALL:  # where a refused tool has no event of its own
        return Outcome(_unless_stubborn(rotation, now))
    if event.kind is HookKind.AFTER_TOOLS:
        return _after_tools(rotation, event, now)
    return _at_turn_end(rotation, event, now) if event.kind is HookKind.TURN_END else Outcome(rotation)


def _say(words: str) -> HookReply:
    return HookReply(context=words)


def _on_prompt(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    from_user = not event.is_notice and wording.TAG not in event.prompt
    if rotation.stage in HAS_HANDOFF:
        rotation = gone_stale(rotation, now, nudge=not from_user)
    if not from_user:
        return Outcome(rotation)
    # The user's own words come first, and an earlier request of ours must not pass for what they want.
    withdraws = rotation.owes_withdrawal or rotation.stage is Stage.ASKED
    rotation = rotation._replace(resumes=False, owes_nudge=False, owes_withdrawal=False, waking=False, asks=0)
    rotation = rotation.moved(Stage.REQUESTED, now, "a safe point") if rotation.active else rotation
    return Outcome(rotation, _say(wording.WITHDRAWN if withdraws else ""))


def _unless_stubborn(rotation: Rotation, now: float) -> Rotation:
    if rotation.stage is Stage.ASKED and rotation.refusals > _MOST_REFUSALS:
        return rotation.ended("the agent kept calling tools instead of writing a handoff", now, True)
    return rotation


def _after_tools(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    rotation = _unless_stubborn(rotation, now)
    if rotation.stage is Stage.REQUESTED and not rotation.extracted:
        if obstacle := safety.background(event.background):
            return Outcome(rotation.waiting(obstacle))
        return ask(rotation._replace(resumes=True, reply=""), now)
    return carry_on(rotation)


def _at_turn_end(rotation: Rotation, event: HookEvent, now: float) -> Outcome:
    if rotation.stage is Stage.ASKED:
        outcome = _take_handoff(rotation, event, now)
        return carry_on(outcome.rotation) if outcome.rotation.stage is Stage.ENDED else outcome
    if rotation.stage is not Stage.REQUESTED:
        return carry_on(rotation)
    # An agent that asks has stopped by itself, and only the user's answer may start it again.
    question = safety.question_at(event)
    rotation = rotation._replace(resumes=rotation.resumes and not question)
    if event.process.hosted:
        return Outcome(rotation)  # the host gets its result untouched, and asks for the handoff in a turn of its own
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
        rotation = rotation._replace(reply=event.reply)  # it finished its answer first, which the user must not miss
    rotation, missing = with_draft(rotation, event.reply, now)
    if rotation.stage is Stage.ASKED:
        return Outcome(rotation, _say(wording.ask_again(missing)))
    # Another hook, or a goal, would keep the old conversation going.
    return Outcome(rotation, HookReply(ends_turn=rotation.stage is Stage.WRITTEN))


def with_draft(rotation: Rotation, text: str, now: float) -> tuple[Rotation, list[str]]:
    """Add what the agent wrote, and give the parts that are still missing. They are asked for once more."""
    draft = note.Note(note.parse(rotation.written).parts | note.parse(text).parts)
    rotation, missing = rotation._replace(written=draft.render()), draft.missing
    if missing and rotation.asks < 2:
        return rotation._replace(asks=2).moved(Stage.ASKED, now, "the missing parts of the handoff"), missing
    if note.OBJECTIVE in missing or note.NEXT in missing:
        return rotation.ended("the agent did not write a usable handoff", now, offer_extracted=True), missing
    # The transcript can stand in for any other part.
    return rotation._replace(written_at=now).moved(Stage.WRITTEN, now, "the handoff to be saved"), missing


def is_owed_to_successor(rotation: Rotation, late: bool) -> bool:
    """Whether the session that replaced the rotation's own gets the handoff.

    `late` is for a session whose start we missed, which is only taken for a rotation if we cleared it ourselves.
    """
    if rotation.method is Method.IN_PLACE:
        return False
    if rotation.stage is Stage.DONE:
        return rotation.owes_handoff
    if rotation.stage is Stage.ENDED:
        return rotation.typed is Typed.ENTER  # whatever ended it, our clear must not be left without its handoff
    stages = (Stage.CLEARING, Stage.UNDELIVERED) if late else (Stage.REVIEW, Stage.READY, Stage.CLEARING)
    return rotation.stage in stages


def done(rotation: Rotation, new_session: str, now: float, nudge: bool) -> Rotation:
    arrived = rotation._replace(new_session=new_session, owes_nudge=rotation.resumes and nudge, owes_withdrawal=False)
    return arrived._replace(owes_handoff=False).moved(Stage.DONE, now)
