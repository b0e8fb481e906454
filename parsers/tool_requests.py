"""A tool call with named arguments, as a row and as steps. The tools differ in little but how they spell the names."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pitboard.parsers.base import Json, mapping, objects, string
from pitboard.parsers.events import Owner, Tool, ToolKind
from pitboard.parsers.steps import Step, StepKind, StepOutcome, task_line
from pitboard.parsers.tools import command_kind, diff, digest, edit_digest

_PATH = ("filePath", "file_path", "absolute_path", "path")
_BEFORE = ("oldString", "old_string", "old_str")
_AFTER = ("newString", "new_string", "new_str", "content", "file_text")
_PATCH = ("patchText", "input", "patch")
_FOLDER = ("workdir", "dir_path", "directory")
_AGENT_TYPE = ("subagent_type", "agent_type", "agent_name", "agent")
_SKILL = ("skill", "name", "id")
_TELLING = ("command", "pattern", *_PATH, "description", "url", "query", "question", "message", "prompt", "objective")


class ToolRequest(NamedTuple):
    name: str
    kind: ToolKind
    arguments: Json
    folder: str = ""  # of the session

    @classmethod
    def of(cls, name: Any, arguments: Any, kinds: dict[str, ToolKind], folder: str = "") -> "ToolRequest":
        named = {"input": arguments} if type(arguments) is str else mapping(arguments)
        return cls(string(name), kinds.get(string(name), ToolKind.OTHER), named, folder)

    def _given(self, *keys: str) -> str:
        return next((text for key in keys if (text := string(self.arguments.get(key)))), "")

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.folder, path)) if path else self.folder

    def _patch(self) -> str:
        return self._given(*_PATCH) if self.kind is ToolKind.EDIT else ""

    def paths(self) -> list[str]:
        patched = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", self._patch())
        return [self._absolute(path) for path in patched or [self._given(*_PATH)] if path]

    def telling_text(self) -> str:
        if self.kind in (ToolKind.READ, ToolKind.EDIT):
            return ", ".join(self.paths())
        asked = objects(self.arguments.get("questions"))
        return string(asked[0].get("question")) if asked else self._given(*_TELLING, *_SKILL, "dir_path")

    def whole_input(self) -> str:
        if self.kind is ToolKind.EDIT:
            return self._patch() or diff(self._given(*_BEFORE), self._given(*_AFTER))
        if self.kind is ToolKind.SHELL:
            return self._given("command")
        return "\n".join(f"{key}: {value}" for key, value in self.arguments.items())

    def row(self, tool_id: str, owner: Owner, model: str, call: str, position: int) -> Tool:
        kind, target, payload = self.kind, "", digest(repr(self.arguments).encode())
        if kind is ToolKind.SHELL:
            kind, payload = command_kind(self._given("command")), digest(self._given("command").encode())
        elif kind in (ToolKind.READ, ToolKind.EDIT):
            target = next(iter(self.paths()), "")
            if kind is ToolKind.EDIT and not self._patch():
                payload = edit_digest(self._given(*_BEFORE), self._given(*_AFTER))
        elif kind in (ToolKind.AGENT, ToolKind.SKILL):
            target = self._given(*(_AGENT_TYPE if kind is ToolKind.AGENT else _SKILL))
        return Tool(tool_id, *owner, model, call, self.name, kind, target, payload, position)

    def started(self, tool_id: str) -> Iterator[Step]:
        step = Step(StepKind.TOOL_CALL, self.telling_text(), self.name, tool_id, whole_input=self.whole_input)
        size = sum(len(str(value)) for value in self.arguments.values())
        yield step._replace(is_diff=self.kind is ToolKind.EDIT, size=size)
        if "todos" in self.arguments:
            yield Step(StepKind.TASK_LIST, _task_list(self.arguments["todos"]))

    def refused(self) -> Step:
        return Step(StepKind.REFUSAL, self.telling_text(), self.name)

    def effects(self, output: str, outcome: StepOutcome) -> Iterator[Step]:
        """What it brought about. A command that has no result yet has the outcome NONE."""
        if self.kind is ToolKind.SHELL:
            folder = self._absolute(self._given(*_FOLDER))
            yield Step(StepKind.COMMAND, self._given("command"), output=output, outcome=outcome, folder=folder)
        elif outcome is StepOutcome.FAILED:
            if self.kind in (ToolKind.EDIT, ToolKind.AGENT):  # a failed look-up leaves nothing broken
                yield from (Step(StepKind.TOOL_FAILURE, what, output=output) for what in self.paths() or [self.name])
        elif outcome is not StepOutcome.SUCCEEDED:
            return
        elif self.kind in (ToolKind.READ, ToolKind.EDIT):
            yield from (Step(StepKind(self.kind.value), path) for path in self.paths())
        elif self.kind is ToolKind.AGENT:
            yield Step(StepKind.REPORT, output, self.telling_text())
        elif self.kind is ToolKind.SKILL:
            yield Step(StepKind.SKILL, self._given(*_SKILL))
        elif self.kind is ToolKind.ASK:
            yield Step(StepKind.CHOICE, output, self.telling_text())


def _task_list(todos: Any) -> str:
    if type(todos) is str:  # a checklist in Markdown
        ticks = re.findall(r"(?m)^\s*[-*] \[(.)\] (.+)", todos)
        return "\n".join(task_line("completed" if tick in "xX" else "", words) for tick, words in ticks)
    return "\n".join(
        task_line(todo.get("status"), string(todo.get("content") or todo.get("description")))
        for todo in objects(todos)
        if todo.get("status") != "cancelled"
    )
