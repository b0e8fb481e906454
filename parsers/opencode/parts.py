"""The prompts and tool calls in a message's parts."""

from pitboard.parsers.base import Json, mapping, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tool_requests import ToolRequest

_KINDS = {
    **dict.fromkeys(("edit", "multiedit", "write", "patch", "apply_patch"), ToolKind.EDIT),
    **dict.fromkeys(("bash", "shell"), ToolKind.SHELL),
    "read": ToolKind.READ,
    "task": ToolKind.AGENT,
    "skill": ToolKind.SKILL,
    "question": ToolKind.ASK,
}
USER_RAN = "The following tool was executed by the user"


def typed_text(part: Json) -> str:
    """OpenCode adds text of its own to a prompt, such as the files that it names."""
    return string(part.get("text")).strip() if part.get("type") == "text" and not part.get("synthetic") else ""


def request_of(part: Json, folder: str = "") -> ToolRequest:
    return ToolRequest.of(part.get("tool"), mapping(part.get("state")).get("input"), _KINDS, folder)


def result_of(part: Json) -> tuple[str, StepOutcome]:
    state = mapping(part.get("state"))
    if state.get("status") == "error":
        return string(state.get("error")), StepOutcome.FAILED
    if state.get("status") != "completed":
        return "", StepOutcome.NONE
    failed = mapping(state.get("metadata")).get("exit", 0) != 0  # null if the command was killed
    return string(state.get("output")), StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED


def was_interrupted(message: Json) -> bool:
    return mapping(message.get("error")).get("name") == "MessageAbortedError"
