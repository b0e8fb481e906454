"""The prompts and tool calls in a message's parts."""

from collections.abc import Iterable

from pitboard.parsers.base import Json, mapping, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.opencode.store import MessagePart
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tool_requests import ToolRequest

_KINDS = {
    **dict.fromkeys(("edit", "multiedit", "write", "patch", "apply_patch"), ToolKind.EDIT),
    **dict.fromkeys(("bash", "shell"), ToolKind.SHELL),
    **dict.fromkeys(("task", "subagent"), ToolKind.AGENT),
    "read": ToolKind.READ,
    "skill": ToolKind.SKILL,
    "question": ToolKind.ASK,
}
_USER_RAN = "The following tool was executed by the user"
_REFUSALS = ("The user rejected permission", "The user declined this tool call")
_FEEDBACK = "with the following feedback: "


def prompt_in(parts: Iterable[MessagePart]) -> str:
    """Return what the user typed. OpenCode marks the text that it or a plugin adds, such as the files named."""
    typed = (part.data for part in parts if not (part.data.get("synthetic") or part.data.get("ignored")))
    texts = (string(data.get("text")).strip() for data in typed if data.get("type") == "text")
    return "\n".join(filter(None, texts))


def is_user_command(part: MessagePart) -> bool:
    """Tell whether the reply that follows is no model's, but the user's own shell command."""
    return bool(part.data.get("synthetic")) and part.data.get("text") == _USER_RAN


def request_of(part: Json, folder: str = "") -> ToolRequest:
    return ToolRequest.of(part.get("tool"), mapping(part.get("state")).get("input"), _KINDS, folder)


def result_of(part: Json) -> tuple[str, StepOutcome]:
    state = mapping(part.get("state"))
    if state.get("status") == "error":
        return string(state.get("error")), StepOutcome.FAILED
    if state.get("status") != "completed":
        return "", StepOutcome.NONE
    output, metadata = string(state.get("output")), mapping(state.get("metadata"))
    if metadata.get("status") == "running" or mapping(state.get("input")).get("background") is True:
        return output, StepOutcome.IN_BACKGROUND
    failed = metadata.get("exit", 0) != 0  # null if the command was killed
    return output, StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED


def refusal_of(part: Json) -> str | None:
    """Return the user's words, which may be none, if they refused this tool call."""
    state = mapping(part.get("state"))
    error = string(state.get("error"))
    if state.get("status") != "error" or not error.startswith(_REFUSALS):
        return None
    return error.partition(_FEEDBACK)[2]
