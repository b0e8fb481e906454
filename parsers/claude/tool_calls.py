"""Claude Code's tool calls: how one reads, and what it brought about."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pitboard.parsers.base import Json, mapping, objects, string, text_of
from pitboard.parsers.steps import ChangedLines, Step, StepKind, StepOutcome, put_last, task_line
from pitboard.parsers.tools import diff

EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_SHELLS = ("Bash", "PowerShell")
_TELLING_ARGUMENTS = (
    *("command", "file_path", "notebook_path", "pattern", "subject", "description", "skill", "url", "query"),
    *("title", "summary", "path"),
)
_LOOKUPS = ("Read", "Grep", "Glob", "LS", "ToolSearch", "WebFetch", "WebSearch")  # a failed one leaves nothing broken
_POLLS = ("BashOutput", "TaskOutput", "KillShell", "KillBash", "TaskStop")
_REMARKS = r"(?m)^(?:Shell cwd was reset to .*|\(Bash completed with no output\)|Exit code \d+\n(?=\s*\S))"
_NEVER_RAN = (
    "Permission ",
    "PreToolUse:",
    "<tool_use_error>Blocked",
    "<tool_use_error>Cancelled",
    "<tool_use_error>Sib",
)
_MOST_OPEN = 200


def telling_argument(arguments: Json) -> str:
    return next((text for key in _TELLING_ARGUMENTS if (text := string(arguments.get(key)))), "")


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def whole_input(name: str, arguments: Json) -> str:
    if name in EDITORS:
        return "\n".join(diff(*change) for change in _changes(arguments))
    if name in _SHELLS:
        return string(arguments.get("command"))
    return "\n".join(
        f"{key}: {string(value) or json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items()
    )


def _changes(arguments: Json) -> Iterator[tuple[str, str]]:
    for edit in objects(arguments.get("edits")) or [arguments]:
        after = edit.get("new_string") or edit.get("content") or edit.get("new_source")
        yield string(edit.get("old_string")), string(after)


def _changed_lines(name: str, arguments: Json, output: str, details: Json) -> ChangedLines:
    """Count an edit's lines from the patch that was applied. A subagent's log often has only the request."""
    hunks = [hunk["lines"] for hunk in objects(details.get("structuredPatch")) if type(hunk.get("lines")) is list]
    if hunks:
        return ChangedLines.of_diff("\n".join(["@@", *(string(line) for lines in hunks for line in lines)]))
    if name == "Write":
        is_exact = output.startswith("File created")
    else:
        edits = objects(arguments.get("edits")) or [arguments]
        is_exact = name != "NotebookEdit" and not any(edit.get("replace_all") for edit in edits)
    return ChangedLines.of_diff(whole_input(name, arguments), is_exact)


class _OpenCall(NamedTuple):
    name: str
    arguments: Json
    folder: str

    def command(self, outcome: StepOutcome, output: str = "") -> Step:
        text = string(self.arguments.get("command"))
        return Step(StepKind.COMMAND, text, output=output, outcome=outcome, folder=self.folder)


class ToolEffects:
    """Pairs each call with its result, and a background call with the later news of its end."""

    def __init__(self) -> None:
        self.plan_file = ""
        self._plan = ""
        self._running: dict[str, _OpenCall] = {}
        self._background: dict[str, _OpenCall] = {}  # by the id that Claude Code gave the task
        self._tasks: dict[str, Json] = {}

    def started(self, tool_id: str, name: str, arguments: Json, folder: str) -> None:
        put_last(self._running, tool_id, _OpenCall(name, arguments, folder), _MOST_OPEN)

    def unfinished(self) -> Iterator[Step]:
        for call in self._running.values():
            if call.name in _SHELLS:
                yield call.command(StepOutcome.NONE)
            elif call.name == "ExitPlanMode" and (plan := string(call.arguments.get("plan"))):
                yield Step(StepKind.PLAN_DRAFT, plan, self.plan_file)

    def notified(self, text: str) -> Iterator[Step]:
        task = tagged(text, "task-id")
        call = self._background.get(task)
        if call and call.name == "Monitor" and not tagged(text, "status"):
            return  # It has reported an event, and goes on watching.
        self._background.pop(task, None)
        if call and call.name in (*_SHELLS, "Monitor"):
            yield call.command(_outcome(re.search(r"exit code (-?\d+)", tagged(text, "summary"))))
        else:
            from html import unescape  # slow to import, and seldom needed

            asked = telling_argument(call.arguments) if call else unescape(tagged(text, "summary"))
            yield Step(StepKind.REPORT, tagged(text, "result") if tagged(text, "status") == "completed" else "", asked)

    def ended(self, tool_id: str, output: str, failed: bool, details: Json) -> Iterator[Step]:
        if not (call := self._running.pop(tool_id, None)) or (failed and output.startswith(_NEVER_RAN)):
            return
        name, arguments = call.name, call.arguments
        path = string(arguments.get("file_path") or arguments.get("notebook_path"))
        # A command's own output can begin with any words, but a command that ran has an exit code before them.
        if failed and output.startswith("The user doesn't want") and not name.startswith("mcp__"):
            yield from self._refused(call, output)
        elif name in _SHELLS:
            yield self._command(call, output, failed)
        elif failed:
            if name not in (*_LOOKUPS, *_POLLS):
                yield Step(StepKind.TOOL_FAILURE, path or name, output=output)
        elif name == "Read":
            yield Step(StepKind.READ, path)
        elif name in EDITORS:
            lines = partial(_changed_lines, name, arguments, output, details)
            yield self._edit(path, name, arguments)._replace(changed_lines=lines)
        elif name in ("Agent", "Task"):
            if details.get("status") == "async_launched":
                put_last(self._background, agent := string(details.get("agentId")), call, _MOST_OPEN)
                yield Step(StepKind.REPORT, "", telling_argument(arguments), agent, outcome=StepOutcome.IN_BACKGROUND)
            elif details.get("status") in (None, "completed"):
                yield Step(StepKind.REPORT, text_of(details.get("content")) or output, telling_argument(arguments))
        elif name in _POLLS:
            yield from self._polled(call, output)
        elif name == "AskUserQuestion":
            answers = mapping(details.get("answers"))
            yield from (Step(StepKind.CHOICE, string(answer), question) for question, answer in answers.items())
        elif name == "ExitPlanMode":
            saved = re.search(r"has been saved to: (.+)", output)
            self._plan = string(details.get("plan") or arguments.get("plan")) or self._plan
            yield Step(StepKind.APPROVED_PLAN, self._plan, saved[1] if saved else self.plan_file)
            yield Step(StepKind.PLAN_MODE)
        elif name == "EnterPlanMode":
            yield Step(StepKind.PLAN_MODE, "on", self.plan_file)
        elif name == "Monitor" and (task := string(details.get("taskId"))):
            put_last(self._background, task, call, _MOST_OPEN)
            yield call.command(StepOutcome.IN_BACKGROUND)._replace(id=task)
        elif name == "Skill":
            yield Step(StepKind.SKILL, string(arguments.get("skill") or arguments.get("command")))
        elif name in ("TodoWrite", "TaskCreate", "TaskUpdate"):
            yield self._task_list(name, arguments, output)

    def _refused(self, call: _OpenCall, output: str) -> Iterator[Step]:
        if call.name == "ExitPlanMode":
            yield Step(StepKind.PLAN_DRAFT, string(call.arguments.get("plan")) or self._plan, self.plan_file)
        elif call.name != "AskUserQuestion":
            yield Step(StepKind.REFUSAL, telling_argument(call.arguments), call.name)
        said = re.match(
            r"(?s).*?(?:for the rejection|the user said):\s*(.*?)\s*(?:\n\nNote: The user's next|\Z)", output
        )
        if said and said[1] and call.name != "AskUserQuestion":
            yield Step(StepKind.MID_TURN_PROMPT, said[1])

    def _command(self, call: _OpenCall, output: str, failed: bool) -> Step:
        task = re.match(r"Command .{0,200}?\bbackground.{0,40}?\bID: (\w+)", output)
        if task:
            put_last(self._background, task[1], call, _MOST_OPEN)
        if not failed and (task or call.arguments.get("run_in_background")):
            file = re.search(r"written to: (\S+[^.\s])", output)
            return call.command(StepOutcome.IN_BACKGROUND, file[1] if file else "")._replace(id=task[1] if task else "")
        ends = output if len(output) < 40_000 else f"{output[:20_000]}\n{output[-20_000:]}"
        return call.command(StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED, re.sub(_REMARKS, "", ends))

    def _polled(self, poll: _OpenCall, output: str) -> Iterator[Step]:
        task = next(filter(None, (string(poll.arguments.get(key)) for key in ("task_id", "bash_id", "shell_id"))), "")
        if tagged(output, "status") in ("running", "pending") or not (call := self._background.pop(task, None)):
            return
        said = tagged(output, "output") or f"{tagged(output, 'stdout')}\n{tagged(output, 'stderr')}".strip()
        if call.name in _SHELLS:
            yield call.command(_outcome(re.search(r"<exit_code>(-?\d+)", output)), said)
        else:
            yield Step(StepKind.REPORT, said, telling_argument(call.arguments))

    def _edit(self, path: str, name: str, arguments: Json) -> Step:
        if path != self.plan_file and "/.claude/plans/" not in path.replace("\\", "/"):
            return Step(StepKind.EDIT, path)
        for before, after in _changes(arguments):
            self._plan = after if name == "Write" else self._plan.replace(before, after, 1)
        self.plan_file = path
        return Step(StepKind.PLAN_DRAFT, self._plan, path)

    def _task_list(self, name: str, arguments: Json, output: str) -> Step:
        tasks = self._tasks
        if name == "TodoWrite":
            self._tasks = tasks = {f"todo{n}": todo for n, todo in enumerate(objects(arguments.get("todos")))}
        elif created := re.match(r"Task #(\w+) created", output):
            subject = f"#{created[1]} {string(arguments.get('subject'))}"
            put_last(tasks, created[1], {"subject": subject, "description": arguments.get("description")}, _MOST_OPEN)
        elif key := str(arguments.get("taskId") or ""):  # one from before a rotation is known only by its number
            renamed = {"subject": f"#{key} {arguments['subject']}"} if "subject" in arguments else {}
            tasks[key] = tasks.get(key, {"subject": f"#{key}"}) | arguments | renamed
        lines = (
            task_line(task.get("status"), _task_text(task))
            for task in tasks.values()
            if task.get("status") != "deleted"
        )
        return Step(StepKind.TASK_LIST, "\n".join(lines))


def _task_text(task: Json) -> str:
    details = string(task.get("description")) if task.get("status") == "in_progress" else ""
    subject = string(task.get("subject") or task.get("content"))
    return f"{subject}: {details}" if details else subject


def _outcome(exit_code: re.Match[str] | None) -> StepOutcome:
    if not exit_code:
        return StepOutcome.NONE
    return StepOutcome.SUCCEEDED if exit_code[1] == "0" else StepOutcome.FAILED
