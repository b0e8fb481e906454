"""The prompts and tool calls in a rollout's records."""

import re
from contextlib import suppress

from pitboard.parsers.base import (
    MALFORMED,
    Json,
    load,
    mapping,
    string,
    text_of,
)

SHELLS = ("shell", "shell_command", "exec_command", "exec", "local_shell")


def prompt_of(payload: Json) -> str:
    item = mapping(payload.get("item"))
    if payload.get("type") == "item_completed" and item.get("type") == "UserMessage":
        return text_of(item.get("content")).strip()
    return string(payload.get("message")).strip() if payload.get("type") == "user_message" else ""


def arguments_of(payload: Json) -> Json:
    with suppress(*MALFORMED):
        return load(payload["arguments"].encode())
    return mapping(payload.get("action"))


def tool_text(payload: Json) -> str:
    """The command, or else the raw input."""
    arguments, raw = arguments_of(payload), string(payload.get("input") or payload.get("arguments"))
    command = arguments.get("cmd") or arguments.get("command") or arguments.get("input")
    if type(command) is list:
        words = [string(word) for word in command]
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
    scripted = re.search(r'exec_command\(\{\s*"?cmd"?:\s*"((?:[^"\\]|\\.)*)"', raw[:4000])
    return string(command) or (scripted[1].replace('\\"', '"') if scripted else raw)


def patched_files(patch: str) -> list[str]:
    return re.findall(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$", patch)


def has_failed(output: str) -> bool | None:
    status = re.search(r'(?:exited with code |Exit code: |"exit_code": ?)(-?\d{1,9})', output[:600] + output[-200:])
    return int(status[1]) != 0 if status else True if output.startswith("Script failed") else None
