"""What makes a moment unsafe for a rotation. Each check gives what to wait for, or ""."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from pitboard.control.rotation.subagents import launches
from pitboard.handoff.questions import closing_question
from pitboard.parsers.base import MALFORMED, Json, mapping, objects, string
from pitboard.parsers.claude.formats import TRANSCRIPT
from pitboard.parsers.events import Call, Events
from pitboard.parsers.lines import lines
from pitboard.parsers.tools import command_kind

ANSWER = "your answer to the agent's question"
SUBAGENTS = "background subagents to finish"
BACKGROUND_CHECK = "a background test or build to finish"
_TAIL = 1 << 19


def question(reply: str) -> str:
    return ANSWER if closing_question(reply) else ""


def background_commands(commands: Iterable[str]) -> str:
    """A test or build will end and report; a server or watcher will not, and so holds nothing up."""
    finite = (c for c in commands if command_kind(c) == "check" and not re.search(r"watch|(?:^| )-w\b", c))
    return BACKGROUND_CHECK if any(finite) else ""


def running_commands(stop: Json) -> tuple[str, ...]:
    tasks = (task for task in objects(stop.get("background_tasks")) if task.get("type") == "shell")
    return tuple(
        string(t.get("command") or t.get("description")) for t in tasks if t.get("status", "running") == "running"
    )


def at_stop(stop: Json) -> str:
    tasks = (task for task in objects(stop.get("background_tasks")) if task.get("status", "running") == "running")
    if any(task.get("type") in ("subagent", "workflow", "teammate") for task in tasks):
        return SUBAGENTS
    return background_commands(running_commands(stop))


def between_tools(batch: Json, transcript: str) -> str:
    """This hook's payload lists no background tasks, so the subagents' own files are asked."""
    arguments = (mapping(call.get("tool_input")) for call in objects(batch.get("tool_calls")))
    if waiting := background_commands(string(a.get("command")) for a in arguments if a.get("run_in_background")):
        return waiting
    running = (meta for meta, runs in launches(transcript) if runs)
    return SUBAGENTS if any(meta.get("requestShape") == "background" for meta in running) else ""


def _events(transcript: str, from_end: bool) -> Events:
    parser = TRANSCRIPT.parser(transcript, {})
    with suppress(OSError), open(transcript, "rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL) if from_end else 0)
        for line, _, _ in lines(file):
            with suppress(*MALFORMED):
                parser.feed(line or b"", 0)
            if not from_end and (parser.events.calls or file.tell() - start > 8 * _TAIL):
                break
    return parser.finish()


def recent_events(transcript: str) -> Events:
    return _events(transcript, from_end=True)


def first_calls(transcript: str) -> list[Call]:
    return list(_events(transcript, from_end=False).calls.values())


def moved_on(transcript: str, since: float) -> bool:
    """Whether the conversation has had a turn since then. Hooks notice first; this holds even if they failed."""
    events = recent_events(transcript)
    prompts = [mark.at for mark in events.timeline if mark.kind == "prompt"]
    return any(at > since for at in prompts + [call.at for call in events.calls.values() if not call.thread])
