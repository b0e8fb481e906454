"""The prompts and tool calls in Copilot CLI's events."""

import re

from pitboard.parsers.base import Json, mapping, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tool_requests import ToolRequest

_KINDS = {
    **dict.fromkeys(("edit", "create", "str_replace", "insert", "apply_patch"), ToolKind.EDIT),
    **dict.fromkeys(("bash", "powershell", "local_shell"), ToolKind.SHELL),
    **dict.fromkeys(("ask_user", "exit_plan_mode"), ToolKind.ASK),
    "view": ToolKind.READ,
    "task": ToolKind.AGENT,
    "skill": ToolKind.SKILL,
}
SHELL_STATUS = r"<(?:shellId: (\S+) completed|exited) with exit code (-?\d{1,9})>\s*\Z"


def thread_of(record: Json) -> str:
    """Older versions know a subagent only by the tool call that started it."""
    return string(record.get("agentId") or mapping(record.get("data")).get("parentToolCallId"))


def tool_id_of(data: Json) -> str:
    return f"copilot:{string(data.get('toolCallId'))}"


def prompt_of(data: Json) -> str:
    """Copilot sends a skill's text and its own nudges as the user too."""
    is_typed = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
    return string(data.get("content")).strip() if is_typed else ""


def request_of(data: Json, folder: str = "") -> ToolRequest:
    return ToolRequest.of(data.get("toolName"), data.get("arguments"), _KINDS, folder)


def result_of(data: Json) -> tuple[str, StepOutcome]:
    """Return a tool's output and outcome. Copilot logs a command that fails as a success with an exit code."""
    output = string(mapping(data.get("result")).get("content") or mapping(data.get("error")).get("message"))
    status = re.search(SHELL_STATUS, output[-200:])
    code = mapping(data.get("shellExecution")).get("exitCode", int(status[2]) if status else 0)
    return output, StepOutcome.FAILED if data.get("success") is False or code else StepOutcome.SUCCEEDED
