"""Where Claude Code's hooks can hold it, and what it does by itself at the plan's limit."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from pitboard.parsers.base import Json, Malformed, load, moment, string
from pitboard.providers.hooks import Author, HoldPoint, Pending
from pitboard.support.processes import arguments_of

_STALL_VARIABLE, _USUAL_STALL_SECONDS = "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS", 600
_OPENINGS = {
    "<task-notification>": Author.BACKGROUND,
    "<teammate-message": Author.OTHER,
    "Your claude.ai usage limit has reset.": Author.RESET,
}
_LONGEST_OWN_WAIT = 86_400  # for a reset that is further off, it does not offer to continue
_LOG_LAG_SECONDS = 0.5
_TAIL = 4 << 20


def point(payload: Json, environment: Mapping[str, str]) -> HoldPoint | None:
    """Return where the agent can wait at this event.

    A subagent is aborted as stalled if it waits long before a call, but not while one of its tools is under way.
    """
    event, thread, tool = payload["hook_event_name"], string(payload.get("agent_id")), payload.get("tool_name")
    if event == "PreToolUse" and tool in ("Agent", "Workflow"):
        return HoldPoint(Pending.LAUNCH, thread)
    if event in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
        return HoldPoint(Pending.TOOL, thread) if thread else None
    if event not in ("UserPromptSubmit", "PostToolBatch"):
        return None
    return within_stall_timeout(HoldPoint(Pending.CALL, thread), environment)


def within_stall_timeout(point: HoldPoint, environment: Mapping[str, str]) -> HoldPoint:
    """Limit a subagent's wait before a call to half of the time after which it counts as stalled."""
    if point.pending is not Pending.CALL or not point.thread:
        return point
    chosen = environment.get(_STALL_VARIABLE, "")
    seconds = int(chosen) / 1000 if chosen.isdecimal() and int(chosen) else _USUAL_STALL_SECONDS
    return point._replace(longest=seconds / 2)


def author(payload: Json, environment: Mapping[str, str], hosted: bool) -> Author:
    """Return who sent a prompt, as far as it shows.

    Without `source`, a scheduled one passes for the user's: see `was_scheduled`.
    """
    prompt = string(payload.get("prompt"))
    for opening, known in _OPENINGS.items():
        if prompt.startswith(opening):
            return known
    if payload.get("agent_id") or payload.get("source") not in (None, "user", "sdk"):
        return Author.OTHER
    is_headless = environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    is_attended = environment.get("CLAUDE_CODE_SESSION_ATTENDED", "0" if is_headless else "1") == "1"
    return Author.PERSON if is_attended and not hosted else Author.HOST


def lead_of(pid: int, environment: Mapping[str, str]) -> str:
    """Return the session that started this process as a teammate in a pane of its own, or ""."""
    if not pid or not environment.get("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"):
        return ""
    with suppress(OSError):
        return dict(pairwise(arguments_of(pid))).get("--parent-session-id", "")
    return ""


def was_scheduled(transcript: str, prompt_at: float) -> bool:
    """Tell whether a loop or a schedule sent the prompt.

    Either logs that it fired a moment after the prompt's hook has started.
    """
    time.sleep(min(_LOG_LAG_SECONDS, max(0, prompt_at + _LOG_LAG_SECONDS - time.time())))
    with suppress(OSError, Malformed), open(transcript, "rb") as file:
        file.seek(max(0, file.seek(0, 2) - _TAIL))
        firings = (load(line) for line in file if b'"subtype":"scheduled_task_fire"' in line)
        return any(abs(moment(firing.get("timestamp"), 0) - prompt_at) < 3 for firing in firings)
    return False


def needs_resume(environment: Mapping[str, str], seconds_to_reset: float) -> bool:
    """Tell whether Pitboard must resume the agent after a limit.

    In a terminal it continues by itself, unless the user says no. That answer stands.
    """
    return environment.get("CLAUDE_CODE_ENTRYPOINT") != "cli" or seconds_to_reset > _LONGEST_OWN_WAIT
