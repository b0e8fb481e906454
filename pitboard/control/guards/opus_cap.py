"""The Opus cap, for those whom it cannot hold back: a session is warned, and a subagent moves to Sonnet."""

import time

from pitboard.control.guards import opus_slots
from pitboard.control.guards.opus_slots import Slot, SlotState
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, StartCause, SubagentLaunch
from pitboard.support.home import Home

FALLBACK = "sonnet"
_STATES = {
    HookKind.SESSION_START: SlotState.RESTING,
    HookKind.PROMPT: SlotState.WORKING,
    HookKind.BEFORE_TOOL: SlotState.WORKING,
    HookKind.TURN_END: SlotState.RESTING,
    HookKind.MODEL_SWITCH: SlotState.RESTING,
}


def session_slot(before: Slot | None, event: HookEvent, workspace: str, now: float) -> Slot | None:
    """The session's slot after this event, or None if it stays as it is."""
    before = None if event.start is StartCause.STARTUP else before
    model = event.model or (before.model if before else "")  # a prompt names no model, so a resting slot remembers it
    keeps_state = event.kind is HookKind.MODEL_SWITCH or event.start is StartCause.COMPACTION
    state = before.state if before and keeps_state else _STATES[event.kind]
    if before and event.kind is HookKind.BEFORE_TOOL and (before.state, before.model) == (state, model):
        return None
    process = event.process
    return Slot(process.pid, process.root, workspace, state, now, model, provider=process.provider)


def follow_session(home: Home, cap: int, event: HookEvent) -> str:
    """Keeps the session's slot up to date. Gives a warning for the user, or ""."""
    process = event.process
    if event.kind is HookKind.AFTER_TOOLS:
        opus_slots.note_launches_over(home, process.pid, event.tool_calls)
    if process.hosted or event.in_subagent:
        return ""  # the bounded client and a subagent's launch take their own slots
    if event.kind is HookKind.SESSION_END:
        opus_slots.give_up(home, process.pid)
    if event.kind not in _STATES:
        return ""
    workspace = opus_slots.workspace_of(process.cwd)
    if not (slot := session_slot(opus_slots.load(home, process.pid), event, workspace, time.time())):
        return ""
    if not slot.wants_opus:
        opus_slots.save(home, slot)
        return ""
    with opus_slots.deciding(home, workspace) as census:
        opus_slots.save(home, slot)
    if (others := sum(other.key != slot.key for other in census.working)) < cap:
        return ""
    return f"Pitboard: this makes {others + 1} Opus agents at work here, over your cap of {cap}. /model switches."


def admit_subagent(home: Home, cap: int, process: AgentProcess, launch: SubagentLaunch, model: str) -> bool:
    """Whether it may run on that model. It never waits: the slot that it lacks may be its own parent's."""
    workspace = opus_slots.workspace_of(process.cwd)
    slot = Slot(process.pid, process.root, workspace, SlotState.WORKING, time.time(), model, provider=process.provider)
    if not process.pid or not launch.call or not slot.wants_opus:
        return True
    slot = slot._replace(launch=launch.call, transcript=process.transcript, is_launching=True)
    with opus_slots.deciding(home, workspace) as census:
        if admitted := launch.fixed or census.has_room(cap, slot):
            opus_slots.save(home, slot)
    return admitted
