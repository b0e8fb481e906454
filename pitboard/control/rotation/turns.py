"""How a rotation advances with the old conversation's turns. Each function changes the state, and may give a
message for the agent."""

import time

from pitboard.control.rotation import safety, wording
from pitboard.control.rotation.state import ASKED, ENDED, HAS_HANDOFF, REQUESTED, WRITTEN, Rotation
from pitboard.handoff import note
from pitboard.parsers.base import Json, string

STALE = "the conversation went on after the handoff was written"
_MOST_REFUSALS = 4


def ask(rotation: Rotation) -> str:
    rotation.asks, rotation.refusals, rotation.written, rotation.waking = 1, 0, "", False
    rotation.move(ASKED, "the agent to write the handoff")
    return wording.ask(rotation.goal)


def go_stale(rotation: Rotation) -> None:
    rotation.end(STALE + (f" (kept in {rotation.handoff})" if rotation.handoff else ""), nudge=False)


def nudge(rotation: Rotation) -> str:
    """For an agent that was stopped for a rotation that then did not happen."""
    owed = rotation.stage == ENDED and rotation.owes_nudge
    if owed:
        rotation.owes_nudge = False
    return wording.CARRY_ON if owed else ""


def on_prompt(rotation: Rotation, payload: Json) -> str:
    prompt = string(payload.get("prompt"))
    if rotation.stage in HAS_HANDOFF:
        go_stale(rotation)
    elif not prompt.startswith("<task-notification>") and wording.TAG not in prompt:  # the user's own comes first
        rotation.resumes = rotation.owes_nudge = rotation.waking = False
        if rotation.active:
            rotation.move(REQUESTED, "a safe point")
    return ""


def before_tool(rotation: Rotation, payload: Json) -> str:
    """A message here is the reason for refusing the tool."""
    if rotation.stage in HAS_HANDOFF:
        go_stale(rotation)
    elif rotation.stage == ASKED:
        rotation.refusals += 1
        return wording.REFUSAL
    return ""


def after_tools(rotation: Rotation, payload: Json) -> str:
    if rotation.stage == ASKED and rotation.refusals > _MOST_REFUSALS:
        rotation.end("the agent kept calling tools instead of writing a handoff", offer_extracted=True)
    elif rotation.stage == REQUESTED and not rotation.extracted:
        if waiting := safety.between_tools(payload, string(payload.get("transcript_path"))):
            rotation.waiting_for = waiting
        else:
            rotation.resumes, rotation.reply = True, ""
            return ask(rotation)
    return nudge(rotation)


def note_question(rotation: Rotation, reply: str) -> str:
    """An agent that asks has stopped by itself, and only the user's answer may start it again."""
    if waiting := safety.question(reply):
        rotation.resumes = False
    return waiting


def on_stop(rotation: Rotation, payload: Json) -> str:
    reply = string(payload.get("last_assistant_message"))
    if rotation.stage in HAS_HANDOFF:
        go_stale(rotation)
    elif rotation.stage == ASKED:
        return _take_handoff(rotation, reply, safety.at_stop(payload)) or nudge(rotation)
    elif rotation.stage == REQUESTED:
        rotation.reply = reply
        if waiting := note_question(rotation, reply) or safety.at_stop(payload):
            rotation.waiting_for = waiting
        elif not rotation.extracted:
            return ask(rotation)
    return nudge(rotation)


def _take_handoff(rotation: Rotation, reply: str, waiting: str) -> str:
    parts = note.parse(reply).parts
    if waiting := ("" if parts else note_question(rotation, reply)) or waiting:
        rotation.move(REQUESTED, waiting)  # a handoff written now would be stale by the time it could be used
        return ""
    if not parts and not rotation.reply and rotation.asks == 1:
        rotation.reply = reply  # it finished its answer first, which the user must not miss
    draft = note.Note(note.parse(rotation.written).parts | parts)
    rotation.written = draft.render()
    if draft.missing and rotation.asks < 2:
        rotation.asks += 1
        rotation.move(ASKED, "the missing parts of the handoff")
        return wording.ask_again(draft.missing)
    if note.OBJECTIVE in draft.missing or note.NEXT in draft.missing:
        rotation.end("the agent did not write a usable handoff", offer_extracted=True)
    else:  # the transcript can stand in for any other part
        rotation.written_at = time.time()
        rotation.move(WRITTEN, "the handoff to be saved")
    return ""
