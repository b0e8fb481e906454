"""Codex's rollouts, as steps: what was said, and by whom."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from pitboard.parsers.base import MALFORMED, Json, load, mapping, moment, number, objects, string, text_of
from pitboard.parsers.codex.commands import (
    Processes,
    arguments_of,
    has_failed,
    patched_files,
    prompt_of,
    script_commands,
    tool_text,
)
from pitboard.parsers.steps import ChangedLines, Step, StepKind, StepOutcome, lines_in_patch, put_last, task_line

_MOST_OPEN = 200


def describe_tool(record: Json, tool_id: str) -> str:
    payload = mapping(record.get("payload"))
    return _telling_text(payload) if payload.get("call_id") == tool_id else ""


def _telling_text(call: Json) -> str:
    source = string(call.get("input"))
    if files := patched_files(_patch(call)):
        return ", ".join(files)
    if commands := script_commands(source):
        return "; ".join(command for command, _ in commands)
    waits = call.get("name") in ("wait", "write_stdin") or "tools.write_stdin(" in source
    named = string(arguments_of(call).get("task_name") or arguments_of(call).get("query"))
    return "(waits for a running command)" if waits else named or tool_text(call)


def _patch(call: Json) -> str:
    """Return the patch in a call, which a script holds as a string of its own."""
    text = string(call.get("input")) or tool_text(call)
    found = re.search(r"(?s)\*\*\* Begin Patch(\\n|\n).*\*\*\* End Patch", text) if "*** Begin" in text else None
    if not found:
        return ""
    escapes = {"n": "\n", "t": "\t"}
    return found[0] if found[1] == "\n" else re.sub(r"\\(.)", lambda each: escapes.get(each[1], each[1]), found[0])


def _whole_input(call: Json) -> str:
    return _patch(call) or string(call.get("input")) or tool_text(call)


def _changed_lines(change: Json) -> ChangedLines:
    """Count the lines of one file's change, as Codex logs it once a patch is applied."""
    lines = len(string(change.get("content")).splitlines())
    if change.get("type") == "add":
        return ChangedLines(added=lines)
    if change.get("type") == "delete":
        return ChangedLines(removed=lines, is_exact="content" in change)
    return ChangedLines.of_diff(string(change.get("unified_diff")), is_exact="unified_diff" in change)


def steps(records: Iterable[Json]) -> Iterator[Step]:
    reader = _RolloutReader()
    for record in records:
        if found := list(reader.read(string(record.get("type")), mapping(record.get("payload")))):
            at = moment(record.get("timestamp"), 0.0)
            yield from (step._replace(at=at) for step in found)
    yield from reader.processes.unfinished()


class _RolloutReader:
    def __init__(self) -> None:
        self.processes = Processes()
        self._running: dict[str, Json] = {}
        self._folder = ""
        self._turns: list[str] = []  # the ids of the prompts that stand
        self._prompts = 0
        self._turn_has_prompt = self._marks_turns = self._patches_are_logged = False

    def read(self, outer: str, payload: Json) -> Iterator[Step]:
        if outer in ("session_meta", "turn_context"):
            if (folder := string(payload.get("cwd"))) and folder != self._folder:
                self._folder = folder
                yield Step(StepKind.FOLDER, folder)
        elif outer == "compacted":
            yield Step(StepKind.SUMMARY, string(payload.get("message")), output=string(payload.get("message")))
        elif outer == "event_msg":
            yield from self._event(string(payload.get("type")), payload)
        elif outer == "response_item":
            yield from self._item(string(payload.get("type")), payload)

    def _event(self, kind: str, payload: Json) -> Iterator[Step]:
        item = mapping(payload.get("item")) if kind == "item_completed" else payload
        if prompt := prompt_of(payload):
            self._prompts += 1
            self._turns.append(str(self._prompts))
            yield Step(
                StepKind.MID_TURN_PROMPT if self._turn_has_prompt else StepKind.PROMPT, prompt, id=self._turns[-1]
            )
            self._turn_has_prompt = self._marks_turns
        elif kind in ("task_started", "task_complete", "turn_aborted"):
            self._turn_has_prompt, self._marks_turns = False, kind == "task_started"
            if kind == "turn_aborted":
                yield Step(StepKind.INTERRUPT)
        elif kind == "thread_rolled_back" and (undone := int(number(payload.get("num_turns")) or 0)) and self._turns:
            yield Step(StepKind.UNDO, id=self._turns[-undone:][0])
            del self._turns[-undone:]
        elif item.get("type") in ("sub_agent_activity", "SubAgentActivity"):
            if item.get("kind") == "started" and (name := string(item.get("agent_path"))):
                yield Step(StepKind.REPORT, "", name, outcome=StepOutcome.IN_BACKGROUND)
        elif kind == "patch_apply_end" or item.get("type") == "FileChange":
            self._patches_are_logged = True
            worked = item.get("success") is not False and item.get("status") in (None, "completed")
            for path, change in mapping(item.get("changes")).items():
                path = string(mapping(change).get("move_path")) or path
                step = Step(StepKind.EDIT if worked else StepKind.TOOL_FAILURE, path, output=string(item.get("stderr")))
                yield step._replace(changed_lines=partial(_changed_lines, mapping(change)))
        elif kind == "exec_command_end" or item.get("type") == "CommandExecution":
            yield from self.processes.logged_end(item, self._folder)
        elif item.get("type") == "Plan":
            yield Step(StepKind.PLAN_DRAFT, string(item.get("text")))

    def _item(self, kind: str, payload: Json) -> Iterator[Step]:
        tool_id = string(payload.get("call_id"))
        if kind == "message":
            yield from _message(string(payload.get("role")), text_of(payload.get("content")).strip())
        elif kind == "reasoning":
            yield Step(StepKind.THINKING, text_of(payload.get("summary")).strip())
        elif kind == "agent_message":  # from a subagent
            head, _, words = text_of(payload.get("content")).partition("Payload:\n")
            if words := words.strip():
                sender = string(payload.get("author"))
                yield Step(StepKind.NOTIFICATION, words, sender)
                if "FINAL_ANSWER" in head:
                    yield Step(StepKind.REPORT, words, sender)
        elif tool_id and kind.endswith("_call"):
            yield from self._call(tool_id, payload)
        elif tool_id and kind.endswith("_output"):
            output = text_of(payload.get("output"))
            outcome = StepOutcome.FAILED if has_failed(output) else StepOutcome.SUCCEEDED
            yield Step(StepKind.TOOL_RESULT, output, id=tool_id, outcome=outcome)
            if call := self._running.pop(tool_id, None):
                yield from self._result(call, payload, output, outcome)

    def _call(self, tool_id: str, call: Json) -> Iterator[Step]:
        name = string(call.get("name")) or "local_shell"
        put_last(self._running, tool_id, call, _MOST_OPEN)
        self.processes.started(tool_id, name, call, self._folder)
        whole = partial(_whole_input, call)
        step = Step(StepKind.TOOL_CALL, _telling_text(call), name, tool_id, whole_input=whole)
        yield step._replace(is_diff=bool(_patch(call)), size=len(string(call.get("input") or call.get("arguments"))))
        if name == "update_plan":
            plan = objects(arguments_of(call).get("plan"))
            yield Step(StepKind.TASK_LIST, "\n".join(task_line(s.get("status"), string(s.get("step"))) for s in plan))

    def _result(self, call: Json, result: Json, output: str, outcome: StepOutcome) -> Iterator[Step]:
        yield from self.processes.answered(string(call.get("call_id")), result.get("output"))
        # A script that ran to its end has applied its patches, whatever became of its commands.
        failed = outcome is StepOutcome.FAILED and not output.startswith("Script completed")
        failed |= output.startswith(("apply_patch verification failed", "aborted", "Script failed"))
        for path in patched_files(_patch(call)) if failed or not self._patches_are_logged else ():
            lines = partial(lines_in_patch, _patch(call), path)
            path = os.path.join(self._folder, path)
            if failed:
                yield Step(StepKind.TOOL_FAILURE, path, output=output)
            else:
                yield Step(StepKind.EDIT, path, changed_lines=lines)
        if call.get("name") == "request_user_input":
            yield from _choices(call, output)


def _message(role: str, text: str) -> Iterator[Step]:
    """Yield a message's steps.

    The user's own words are taken from their event, since Codex puts much else in that role.
    """
    if role == "assistant" and text:
        yield Step(StepKind.REPLY, text)
    elif ran := re.match(r"(?s)<user_shell_command>\s*<command>\s*(.*?)\s*</command>\s*<result>(.*)</result>", text):
        yield Step(StepKind.USER_COMMAND, ran[1], output=ran[2].rpartition("Output:\n")[2])
    elif skill := re.match(r"<skill>\s*<name>([^<]+)", text):
        yield from (Step(StepKind.INJECTED, text, f"skill {skill[1]}"), Step(StepKind.SKILL, skill[1]))
    elif text.startswith("<user_action>") and (review := re.search(r"(?s)<results>(.*)</results>", text)):
        yield from (Step(kind, review[1].strip(), "review") for kind in (StepKind.NOTIFICATION, StepKind.REPORT))
    elif text and (role == "developer" or text.startswith(("<", "# AGENTS.md"))):
        yield Step(StepKind.INJECTED, text, "Codex")


def _choices(call: Json, output: str) -> Iterator[Step]:
    asked = {
        string(each.get("id")): string(each.get("question")) for each in objects(arguments_of(call).get("questions"))
    }
    with suppress(*MALFORMED):
        for key, answer in load(output.encode())["answers"].items():
            yield Step(StepKind.CHOICE, ", ".join(answer["answers"]), asked.get(key, key))
