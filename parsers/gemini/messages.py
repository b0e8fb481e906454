"""The prompts and tool calls in a chat's messages."""

import re
from collections.abc import Iterator

from pitboard.parsers.base import Json, mapping, objects, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tool_requests import ToolRequest

_KINDS = {
    **dict.fromkeys(("replace", "write_file"), ToolKind.EDIT),
    **dict.fromkeys(("invoke_agent", "delegate_to_agent", "codebase_investigator", "generalist"), ToolKind.AGENT),
    **dict.fromkeys(("ask_user", "exit_plan_mode"), ToolKind.ASK),
    "read_file": ToolKind.READ,
    "run_shell_command": ToolKind.SHELL,
    "activate_skill": ToolKind.SKILL,
}
# Gemini CLI writes these as the user, with nothing in the record to say so. Each must be the whole text.
_NUDGES = (
    r"(?:System: )?Please continue\.",
    r"System: Potential loop detected\. .* Avoid repeating the same tool calls or responses without new results\.",
    r"\[System: You (?:previously (?:returned an empty|generated thoughts)|successfully executed a tool) [^\]]*\]",
    r"- \*\*Workspace Directories:\*\*\n.*\*\*Directory Structure:\*\*.*",
    r"<session_context>.*</session_context>",
    r"This is the Gemini CLI\. We are setting up the context for our chat\.\s+Today's date is .*",
)
_OWN_TEXT = f"(?s){'|'.join(_NUDGES)}"
_OPENING_ID = "d04923d38bb0f6017037e74183378ef4"  # of the message with the session's context, in every session
_HOOK_CONTEXT = r"(?s)<hook_context>.*?</hook_context>"
_USER_COMMAND = (
    r"(?s)I ran the following shell command:\s*```sh\n(.*?)```\s*This produced the following result:\s*```(.*)```"
)
_ATTACHMENTS = "--- Content from referenced files ---"


def words_of(message: Json) -> str:
    return _text_in(message.get("displayContent") or message.get("content"))


def _text_in(content: object) -> str:
    parts = [content] if type(content) is not list else content
    texts = (string(part) or string(mapping(part).get("text")) for part in parts if not mapping(part).get("thought"))
    return "\n".join(filter(None, texts)).strip()


def summary_in(message: Json) -> str | None:
    """Return the summary in a message, if it is one. A compression leaves its summary as a message of the user's."""
    text = words_of(message) if message.get("type") == "user" else ""
    before, _, rest = text.partition("<state_snapshot>")
    summary, closed, _ = rest.rpartition("</state_snapshot>")
    return summary.strip() if closed and (not before or before.startswith(("<", "```"))) else None


def prompt_of(message: Json) -> str:
    if message.get("type") != "user" or any("functionResponse" in part for part in objects(message.get("content"))):
        return ""
    # A nudge keeps the user's prompt as the text to display, so it is known by what was sent.
    sent = re.sub(_HOOK_CONTEXT, "", _text_in(message.get("content"))).strip()
    if message.get("id") == _OPENING_ID or re.fullmatch(_OWN_TEXT, sent):
        return ""
    if user_command_in(message) or summary_in(message) is not None:
        return ""
    return re.sub(_HOOK_CONTEXT, "", words_of(message).partition(_ATTACHMENTS)[0]).strip()


def user_command_in(message: Json) -> tuple[str, str] | None:
    """Return the shell command that the user ran, and its output."""
    found = re.fullmatch(_USER_COMMAND, words_of(message))
    return (found[1].strip(), found[2].strip()) if found else None


def is_interrupt(message: Json) -> bool:
    return message.get("type") == "info" and words_of(message).startswith("Request cancelled")


def tool_calls(message: Json) -> Iterator[tuple[str, Json]]:
    """Yield a message's tool calls, each with an id of ours.

    Gemini's own are made from the time, and subagents can make the same one.
    """
    for index, call in enumerate(objects(message.get("toolCalls"))):
        yield f"gemini:{string(message.get('id'))}:{index}", call


def request_of(call: Json, folder: str = "") -> ToolRequest:
    return ToolRequest.of(call.get("name"), call.get("args"), _KINDS, folder)


def result_of(call: Json) -> tuple[str, StepOutcome]:
    if call.get("status") not in ("success", "error", "cancelled"):
        return "", StepOutcome.NONE
    answers = [mapping(part.get("functionResponse")) for part in objects(call.get("result"))]
    own = [answer for answer in answers if answer.get("id") == call.get("id")] or answers or [{}]
    response = mapping(own[0].get("response"))
    output = string(response.get("output") or response.get("error"))
    output = output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if call["status"] != "success":
        return output, StepOutcome.FAILED
    if request_of(call).kind is not ToolKind.SHELL:
        return output, StepOutcome.SUCCEEDED
    if output.startswith(("Command is running in background", "Command moved to background")):
        return output, StepOutcome.IN_BACKGROUND
    # A command that fails is a success, with its status among the last lines.
    failed = re.search(r"(?m)^(?:Exit Code: -?[1-9]|Signal: [^(])", output[-300:])
    return output, StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED


def messages_in(record: Json) -> list[Json]:
    """Return a line's messages.

    A line is one message, or restates the whole history, as some versions do at a resume or a compression.
    """
    return [record] if "id" in record else objects(mapping(record.get("$set")).get("messages"))
