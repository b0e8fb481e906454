"""A tool call with named arguments, as a row and as steps. The tools differ in little but how they spell the names."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from pitboard.parsers.base import Json, first_string, mapping, objects, string
from pitboard.parsers.events import Owner, Tool, ToolKind
from pitboard.parsers.steps import ChangedLines, Step, StepKind, StepOutcome, lines_in_patch, task_line
from pitboard.parsers.tools import command_kind, diff, digest, edit_digest

_PATH = ("filePath", "file_path", "absolute_path", "path")
_BEFORE = ("oldString", "old_string", "old_str")
_AFTER = ("newString", "new_string", "new_str", "content", "file_text")
_PATCH = ("patchText", "input", "patch")
_FOLDER = ("workdir", "dir_path", "directory")
_AGENT_TYPE = ("subagent_type", "agent_type", "agent_name", "agent")
_SKILL = ("skill", "name", "id")
_TELLING = ("command", "pattern", *_PATH, "description", "url", "query", "question", "message", "prompt", "objective")
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"
_CHECKLIST_ITEM = r"(?m)^\s*[-*] \[(.)\] (.+)"


class ToolRequest(NamedTuple):
    name: str
    kind: ToolKind
    arguments: Json
    folder: str = ""  # of the session

    @classmethod
    def of(cls, name: Any, arguments: Any, kinds: dict[str, ToolKind], folder: str = "") -> "ToolRequest":
        """Read a tool call. `kinds` has the kind of each of the provider's tools."""
        if type(arguments) is str:
            arguments = {"input": arguments}
        return cls(string(name), kinds.get(string(name), ToolKind.OTHER), mapping(arguments), folder)

    def _given(self, *keys: str) -> str:
        return first_string(self.arguments, *keys)

    def _absolute(self, path: str) -> str:
        if not path:
            return self.folder
        return os.path.normpath(os.path.join(self.folder, path))

    def _patch(self) -> str:
        return self._given(*_PATCH) if self.kind is ToolKind.EDIT else ""

    def paths(self) -> list[str]:
        """Return the files that it reads or changes."""
        named = re.findall(_PATCHED_FILE, self._patch()) or [self._given(*_PATH)]
        return [self._absolute(path) for path in named if path]

    def telling_text(self) -> str:
        """Return the argument that says most about it, for showing it in one line."""
        if self.kind in (ToolKind.READ, ToolKind.EDIT):
            return ", ".join(self.paths())
        if questions := objects(self.arguments.get("questions")):
            return string(questions[0].get("question"))
        return self._given(*_TELLING, *_SKILL, "dir_path")

    def whole_input(self) -> str:
        if self.kind is ToolKind.EDIT:
            return self._patch() or diff(self._given(*_BEFORE), self._given(*_AFTER))
        if self.kind is ToolKind.SHELL:
            return self._given("command")
        return "\n".join(f"{key}: {value}" for key, value in self.arguments.items())

    def _changed_lines(self, path: str) -> ChangedLines:
        """Count the lines that it asks to change in one file. It does not say what a whole new text replaces."""
        for named in re.findall(_PATCHED_FILE, self._patch()):
            if self._absolute(named) == path:
                return lines_in_patch(self._patch(), named.strip())
        replaces_all = any(self.arguments.get(key) for key in ("replaceAll", "replace_all", "allow_multiple"))
        return ChangedLines.of_diff(self.whole_input(), is_exact=bool(self._given(*_BEFORE)) and not replaces_all)

    def row(self, tool_id: str, owner: Owner, model: str, call: str, position: int) -> Tool:
        """Return it as the ledger keeps it."""
        kind = self.kind
        target = ""
        payload = digest(repr(self.arguments).encode())
        if kind is ToolKind.SHELL:
            command = self._given("command")
            kind = command_kind(command)
            payload = digest(command.encode())
        elif kind in (ToolKind.READ, ToolKind.EDIT):
            target = next(iter(self.paths()), "")
            if kind is ToolKind.EDIT and not self._patch():
                payload = edit_digest(self._given(*_BEFORE), self._given(*_AFTER))
        elif kind is ToolKind.AGENT:
            target = self._given(*_AGENT_TYPE)
        elif kind is ToolKind.SKILL:
            target = self._given(*_SKILL)
        return Tool(
            tool_id,
            *owner,
            model=model,
            call=call,
            name=self.name,
            kind=kind,
            target=target,
            digest=payload,
            position=position,
        )

    def started(self, tool_id: str) -> Iterator[Step]:
        """Yield the call itself, and the task list that it sets, if any."""
        yield Step(
            StepKind.TOOL_CALL,
            self.telling_text(),
            self.name,
            tool_id,
            whole_input=self.whole_input,
            is_diff=self.kind is ToolKind.EDIT,
            size=sum(len(str(value)) for value in self.arguments.values()),
        )
        if "todos" in self.arguments:
            yield Step(StepKind.TASK_LIST, _task_list(self.arguments["todos"]))

    def refused(self) -> Step:
        return Step(StepKind.REFUSAL, self.telling_text(), self.name)

    def effects(self, output: str, outcome: StepOutcome) -> Iterator[Step]:
        """Yield what it brought about. A command that has no result yet has the outcome NONE."""
        if self.kind is ToolKind.SHELL:
            folder = self._absolute(self._given(*_FOLDER))
            yield Step(StepKind.COMMAND, self._given("command"), output=output, outcome=outcome, folder=folder)
        elif outcome is StepOutcome.FAILED:
            if self.kind in (ToolKind.EDIT, ToolKind.AGENT):  # A failed look-up leaves nothing broken.
                for what in self.paths() or [self.name]:
                    yield Step(StepKind.TOOL_FAILURE, what, output=output)
        elif outcome is not StepOutcome.SUCCEEDED:
            return
        elif self.kind is ToolKind.READ:
            for path in self.paths():
                yield Step(StepKind.READ, path)
        elif self.kind is ToolKind.EDIT:
            for path in self.paths():
                yield Step(StepKind.EDIT, path, changed_lines=partial(self._changed_lines, path))
        elif self.kind is ToolKind.AGENT:
            yield Step(StepKind.REPORT, output, self.telling_text())
        elif self.kind is ToolKind.SKILL:
            yield Step(StepKind.SKILL, self._given(*_SKILL))
        elif self.kind is ToolKind.ASK:
            yield Step(StepKind.CHOICE, output, self.telling_text())


def _task_list(todos: Any) -> str:
    """Return the lines of a task list, which a tool gives as objects or as a checklist in Markdown."""
    if type(todos) is str:
        items = re.findall(_CHECKLIST_ITEM, todos)
        return "\n".join(task_line("completed" if tick in "xX" else "", words) for tick, words in items)
    return "\n".join(
        task_line(todo.get("status"), string(todo.get("content") or todo.get("description")))
        for todo in objects(todos)
        if todo.get("status") != "cancelled"
    )
