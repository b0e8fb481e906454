"""Codex's rollouts, as text: for handoffs and for naming a tool call on screen."""

from collections.abc import Iterable, Iterator

from pitboard.parsers.base import (
    Json,
    mapping,
    objects,
    string,
    text_of,
)
from pitboard.parsers.codex.items import SHELLS, arguments_of, has_failed, patched_files, prompt_of, tool_text
from pitboard.parsers.steps import Step


def describe_tool(record: Json, tool_id: str) -> str:
    payload = mapping(record.get("payload"))
    text = tool_text(payload) if payload.get("call_id") == tool_id else ""
    return ", ".join(patched_files(text)) or text


def steps(records: Iterable[Json]) -> Iterator[Step]:
    running: dict[str, Json] = {}
    for record in records:
        payload = mapping(record.get("payload"))
        kind, tool_id = string(payload.get("type")), string(payload.get("call_id"))
        if prompt := prompt_of(payload):
            yield Step("prompt", prompt)
        elif kind == "message" and payload.get("role") == "assistant":
            yield Step("reply", text_of(payload.get("content")))
        elif payload.get("name") == "update_plan":
            boxes = {"completed": "[x]", "in_progress": "[>]"}
            plan = objects(arguments_of(payload).get("plan"))
            yield Step("tasks", "\n".join(f"{boxes.get(string(s.get('status')), '[ ]')} {s.get('step')}" for s in plan))
        elif tool_id and kind.endswith("_call"):
            running[tool_id] = payload
        elif kind.endswith("_output") and (tool := running.pop(tool_id, None)):
            text, output = tool_text(tool), text_of(payload.get("output"))
            if files := patched_files(text):
                yield from (Step("error" if has_failed(output) else "edit", path, None, output) for path in files)
            elif (string(tool.get("name")) or "local_shell") in SHELLS:
                yield Step("command", text, has_failed(output), output.rpartition("Output:\n")[2])
