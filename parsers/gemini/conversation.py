"""Gemini CLI's chats, as steps."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pitboard.parsers.base import Json, Malformed, moment, objects, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.gemini.chat_files import document_records
from pitboard.parsers.gemini.messages import (
    is_interrupt,
    messages_in,
    prompt_of,
    request_of,
    result_of,
    summary_in,
    tool_calls,
    user_command_in,
    words_of,
)
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tool_requests import ToolRequest

_REMEMBERED = 2000
_REMARKS = r"\AOutput: (?:\(empty\))?|(?m:^(?:Process Group PGID|Background PIDs|Exit Code): .*\n?)"


def describe_tool(record: Json, tool_id: str) -> str:
    return next((request_of(call).telling_text() for key, call in tool_calls(record) if key == tool_id), "")


def document_tool_record(path: str, tool_id: str) -> Json:
    with suppress(Malformed):
        return next((record for record in document_records(path) if tool_id in dict(tool_calls(record))), {})
    return {}


def steps(records: Iterable[Json]) -> Iterator[Step]:
    reader = _ChatReader()
    for record in records:
        if "id" not in record:
            reader.is_restating = False
        if undone := string(record.get("$rewindTo")):
            yield Step(StepKind.UNDO, id=undone)
        for message in messages_in(record):
            if message is record or summary_in(message) is not None:
                at = moment(message.get("timestamp"), 0.0)
                yield from (step._replace(at=at) for step in reader.read(message, alone=message is record))
    for request in reader.running.values():
        yield from request.effects("", StepOutcome.NONE)


class _ChatReader:
    """Gives each thing once, however often its message is written."""

    def __init__(self) -> None:
        self.is_restating = False  # the messages that a compression kept
        self.running: dict[str, ToolRequest] = {}
        self._seen: dict[str, None] = {}

    def _is_new(self, key: str) -> bool:
        known = key in self._seen
        put_last(self._seen, key, None, _REMEMBERED)
        return not known

    def read(self, message: Json, alone: bool) -> Iterator[Step]:
        key, summary = string(message.get("id")), summary_in(message)
        if self.is_restating and not message.get("tokens"):
            return
        self.is_restating = alone and summary is not None
        if self._is_new(key):
            if summary is None:
                yield from _said(message, key)
            else:
                yield Step(StepKind.SUMMARY, words_of(message), output=summary)
        for tool_id, call in tool_calls(message):
            request, (output, outcome) = request_of(call), result_of(call)
            if self._is_new(tool_id):
                put_last(self.running, tool_id, request, _REMEMBERED)
                yield from request.started(tool_id)
            if outcome is not StepOutcome.NONE and tool_id in self.running:
                del self.running[tool_id]
                shown = StepOutcome.FAILED if outcome is StepOutcome.FAILED else StepOutcome.SUCCEEDED
                yield Step(StepKind.TOOL_RESULT, output, id=tool_id, outcome=shown)
                if call["status"] == "cancelled":
                    yield request.refused()
                else:
                    said = re.sub(_REMARKS, "", output).strip() if request.kind is ToolKind.SHELL else output
                    yield from request.effects(said, outcome)


def _said(message: Json, key: str) -> Iterator[Step]:
    text = words_of(message)
    if message.get("type") == "gemini":
        thoughts = (
            f"{string(each.get('subject'))}\n{string(each.get('description'))}"
            for each in objects(message.get("thoughts"))
        )
        if thinking := "\n\n".join(thoughts).strip():
            yield Step(StepKind.THINKING, thinking, id=key)
        if text:
            yield Step(StepKind.REPLY, text, id=key)
    elif prompt := prompt_of(message):
        yield Step(StepKind.PROMPT, prompt, id=key)
    elif is_interrupt(message):
        yield Step(StepKind.INTERRUPT)
    elif ran := user_command_in(message):
        yield Step(StepKind.USER_COMMAND, ran[0], output=ran[1])
    elif text and message.get("type") == "user":
        yield Step(StepKind.INJECTED, text, "Gemini CLI")
