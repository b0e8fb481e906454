"""What each hook event does. Most calls find nothing under way, and import nothing more."""

import os
import time

from pitboard.control.rotation import seats
from pitboard.hook_context import Context
from pitboard.parsers.base import Json, string
from pitboard.support import background
from pitboard.support.files import safe_name

_INGEST_SECONDS = 600
_TURN_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolBatch", "Stop")


def answer(context: Context) -> Json | None:
    if not context.session or not context.event:
        raise ValueError("the payload has no session_id or no hook_event_name")
    if context.left_to_host:
        return None
    reply = None
    if context.event == "PostModelSwitch":
        _note_switch(context)
    elif not context.in_subagent:
        if context.event in ("Stop", "SessionEnd"):
            background.ingest_unless_recent(context.home, _INGEST_SECONDS if context.event == "Stop" else 0)
        reply = _rotation_answer(context) if context.pid else None
    if context.event == "PostToolBatch" or (reply and context.event == "PreToolUse") or not context.may_be_guarded:
        return reply
    return _guards_answer(context) | (reply or {}) or None


def _guards_answer(context: Context) -> Json:
    try:
        from pitboard.control.guards import hooks

        return hooks.answer(context)
    except Exception as error:  # a handoff in the rotation's answer must still go out
        background.log(context.home, f"guards: {type(error).__name__}: {error!s:.400}")
        return {}


def _note_switch(context: Context) -> None:
    """A model that the user picked is never routed away, until they pick Default."""
    seat, payload = context.previous_seat, context.payload
    if seat and payload.get("source") in ("command", "picker"):
        ours = bool(seat.routed_to) and seat.routed_to in string(payload.get("to_model"))
        named = not ours and payload.get("requested_model") not in (None, "default")
        seats.save(context.home, seat._replace(model_named=named, routed_to=""))


def _rotation_answer(context: Context) -> Json | None:
    if context.event == "SessionEnd":
        if context.payload.get("reason") not in ("clear", "resume"):
            seats.vacate(context.home, context.pid)
        return None
    reply = None
    before = context.previous_seat
    replaced = before is not None and before.session != context.session
    if context.event == "SessionStart":
        context.home.make("wake")
        reply = context.say(watchPaths=[seats.wake_file(context.home, context.pid)])
        if replaced and context.payload.get("source") == "clear":
            reply = _arrive(context, reply, late=False)
    elif replaced and context.event == "UserPromptSubmit":
        reply = _arrive(context, None, late=True)
    if context.event == "Stop" and (context.payload.get("background_tasks") or context.seat.background):
        from pitboard.control.rotation.safety import running_commands

        context.seat = context.seat._replace(background=running_commands(context.payload))
    if context.seat != before:
        try:
            seats.save(context.home, context.seat)
        except OSError as error:
            background.log(context.home, f"hook: {error}")  # a handoff in `reply` must still go out
    return reply or (_turn(context) if context.event in _TURN_EVENTS else None)


def _has_rotation(context: Context, session: str) -> bool:
    return os.path.exists(context.home.path("rotations", safe_name(session) + ".json"))


def _arrive(context: Context, reply: Json | None, late: bool) -> Json | None:
    old = context.previous_seat
    if not old or not _has_rotation(context, old.session):
        return reply
    from pitboard.control.rotation.arrival import arrive

    if arrival := arrive(context.home, old, context.session, late):
        reply = (reply or context.say()) | {"systemMessage": arrival.notice}
        reply["hookSpecificOutput"]["additionalContext"] = arrival.context
    return reply


def _turn(context: Context) -> Json | None:
    message = _advance(context) if _has_rotation(context, context.session) else ""
    if not message and context.event in ("PostToolBatch", "Stop") and _start_automatically(context):
        message = _advance(context)
    if not message:
        return None
    if context.event == "PreToolUse":
        return context.say(permissionDecision="deny", permissionDecisionReason=message)
    return context.say(additionalContext=message)


def _advance(context: Context) -> str:
    from pitboard.control.rotation import state, turns

    steps = dict(zip(_TURN_EVENTS, (turns.on_prompt, turns.before_tool, turns.after_tools, turns.on_stop), strict=True))
    with state.changing(context.home, context.session) as rotation:
        if not rotation or rotation.pid != context.pid:
            return ""
        if context.hosted and context.event == "Stop" and rotation.stage == state.REQUESTED:
            turns.note_question(rotation, string(context.payload.get("last_assistant_message")))
            return ""  # the host gets its result untouched, and asks for the handoff in a turn of its own
        message = steps[context.event](rotation, context.payload)
    state.tend(context.home, rotation)
    return message


def _start_automatically(context: Context) -> bool:
    toggle = seats.automatic(context.home, context.session)
    if toggle is None:
        toggle = (
            context.hosted or os.path.exists(context.home.config_file)
        ) and context.config.budget.action == "rotate"
    if not toggle:
        return False
    from pitboard.control.rotation.automatic import consider

    return consider(context.home, context.config, context.seat, context.payload, task_ended=context.event == "Stop")


def wake_message(context: Context) -> str:
    """For the asyncRewake twin: the words with which to start a turn, or ""."""
    if context.in_subagent or not context.pid or context.left_to_host:
        return ""
    if context.event == "SessionStart" and context.payload.get("source") == "clear":
        return _resume_message(context)
    if context.event != "FileChanged" or not _has_rotation(context, context.session):
        return ""
    from pitboard.control.rotation import state, turns
    from pitboard.providers.registry import DEFAULT

    found = DEFAULT.running_as(context.seat.root, context.pid)
    if not found or found.state not in ("idle", "background"):
        return ""  # its next hook will pass the message on
    with state.changing(context.home, context.session) as rotation:
        if not rotation or rotation.pid != context.pid:
            return ""
        return turns.ask(rotation) if rotation.stage == state.REQUESTED and rotation.waking else turns.nudge(rotation)


def _resume_message(context: Context) -> str:
    """The hook that injects runs beside this one, and saves the seat when it has finished."""
    deadline = time.monotonic() + 15
    while time.monotonic() < deadline and (seat := seats.load(context.home, context.pid)):
        if seat.session == context.session:
            from pitboard.control.rotation.arrival import claim_resume

            return claim_resume(context.home, context.session)
        time.sleep(0.03)
    return ""
