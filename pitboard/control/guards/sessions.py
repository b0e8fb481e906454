"""The Opus cap for a session that we cannot hold back: it takes its place regardless, and is warned if over."""

import time

from pitboard.control.guards import places
from pitboard.control.guards.places import RESTING, WORKING, Place
from pitboard.hook_context import Context
from pitboard.parsers.base import string


def follow(context: Context) -> str:
    """Keeps the session's place up to date. Gives a warning for the user, or ""."""
    if context.hosted or context.in_subagent:
        return ""  # the bounded client and a subagent's launch take their own places
    home, payload, event = context.home, context.payload, context.event
    if event == "SessionEnd":
        if payload.get("reason") not in ("clear", "resume"):
            places.vacate(home, context.pid)
        return ""
    before = None if payload.get("source") == "startup" else places.load(home, context.pid)
    # A prompt's payload names no model, so a resting place remembers it.
    model = string(payload.get("to_model") or payload.get("model")) or (before.model if before else "")
    stays_as_it_is = event == "PostModelSwitch" or payload.get("source") == "compact"
    state = WORKING if event in ("UserPromptSubmit", "PreToolUse") else RESTING
    state = before.state if before and stays_as_it_is else state
    if before and event == "PreToolUse" and (before.state, before.model) == (state, model):
        return ""
    workspace = places.workspace_of(string(payload.get("cwd")))
    place = Place(context.pid, context.seat.root, workspace, state, time.time(), model)
    if not place.wants_opus:
        places.save(home, place)
        return ""
    with places.deciding(home, workspace) as census:
        places.save(home, place)
    cap, others = context.config.guards.opus.cap, sum(other.name != place.name for other in census.working)
    if others < cap:
        return ""
    return f"Pitboard: this makes {others + 1} Opus agents at work here, over your cap of {cap}. /model switches."
