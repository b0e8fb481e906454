"""Copilot CLI's events, as steps."""

import re
from collections.abc import Iterable, Iterator

from pitboard.parsers.base import Json, mapping, moment, string
from pitboard.parsers.copilot.records import SHELL_STATUS, prompt_of, request_of, result_of, thread_of, tool_id_of
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tool_requests import ToolRequest

_MOST_OPEN = 200
_STILL_RUNNING = r"<command [^<>]{0,60}?(?:shellId|sessionId): ([\w-]+)"


def steps(records: Iterable[Json]) -> Iterator[Step]:
    reader = _EventReader()
    for record in records:
        if found := list(
            reader.read(string(record.get("type")), mapping(record.get("data")), string(record.get("id")))
        ):
            at, by_subagent = moment(record.get("timestamp"), 0.0), bool(thread_of(record))
            yield from (step._replace(at=at, by_subagent=by_subagent) for step in found)
    for request in reader.running.values():
        yield from request.effects("", StepOutcome.NONE)


class _EventReader:
    def __init__(self) -> None:
        self.running: dict[str, ToolRequest] = {}
        self._background: dict[str, ToolRequest] = {}  # by shell
        self._by_user: dict[str, ToolRequest] = {}
        self._folder = ""

    def read(self, kind: str, data: Json, event_id: str) -> Iterator[Step]:
        tool_id, text = tool_id_of(data), string(data.get("content")).strip()
        if kind == "user.message":
            if prompt := prompt_of(data):
                steers = data.get("delivery") == "steering"
                yield Step(StepKind.MID_TURN_PROMPT if steers else StepKind.PROMPT, prompt, id=event_id)
            elif text:
                yield Step(StepKind.INJECTED, text, string(data.get("source")) or "Copilot CLI")
        elif kind in ("assistant.message", "assistant.reasoning"):
            said = kind == "assistant.message"
            if thinking := string(data.get("reasoningText")).strip() if said else text:
                yield Step(StepKind.THINKING, thinking)
            if said and text:
                yield Step(StepKind.REPLY, text)
        elif kind == "tool.execution_start":
            put_last(self.running, tool_id, request := request_of(data, self._folder), _MOST_OPEN)
            yield from request.started(tool_id)
        elif kind == "tool.user_requested":
            put_last(self._by_user, tool_id, request_of(data), _MOST_OPEN)
        elif kind == "tool.execution_complete":
            yield from self._result(tool_id, *result_of(data))
        elif kind == "permission.completed":
            answer = mapping(data.get("result"))
            verdict = string(answer.get("kind"))
            if not verdict.startswith("approved") and (refused := self.running.pop(tool_id, None)):
                if verdict == "cancelled" or "by-user" in verdict:
                    yield refused.refused()
                if feedback := string(answer.get("feedback")):
                    yield Step(StepKind.MID_TURN_PROMPT, feedback)
        elif kind == "abort":
            yield Step(StepKind.INTERRUPT)
        elif kind == "system.notification" and text:
            yield Step(StepKind.NOTIFICATION, text)
        elif kind == "session.compaction_complete" and (summary := string(data.get("summaryContent"))):
            yield Step(StepKind.SUMMARY, summary, output=summary)
        elif kind == "session.task_complete" and (summary := string(data.get("summary"))):
            yield Step(StepKind.REPLY, summary)
        elif kind in ("session.start", "session.resume", "session.context_changed"):
            folder = string((mapping(data.get("context")) or data).get("cwd"))
            if folder and folder != self._folder:
                self._folder = folder
                yield Step(StepKind.FOLDER, folder)

    def _result(self, tool_id: str, output: str, outcome: StepOutcome) -> Iterator[Step]:
        status = re.search(SHELL_STATUS, output[-200:])
        said = output.removesuffix(status[0]).strip() if status else output
        if typed := self._by_user.pop(tool_id, None):
            yield Step(StepKind.USER_COMMAND, typed.telling_text(), output=said)
            return
        yield Step(StepKind.TOOL_RESULT, output, id=tool_id, outcome=outcome)
        if not (request := self.running.pop(tool_id, None)):
            return
        if request.kind is ToolKind.SHELL and (shell := re.search(_STILL_RUNNING, output[-400:])) and not status:
            put_last(self._background, shell[1], request, _MOST_OPEN)
            outcome = StepOutcome.IN_BACKGROUND
        elif request.kind is not ToolKind.SHELL and status:  # it asked after a command in the background
            request = self._background.pop(status[1] or string(request.arguments.get("sessionId")), request)
        elif request.arguments.get("mode") == "background":
            return  # a subagent, whose report comes later
        yield from request.effects(said.removeprefix("User responded: "), outcome)
