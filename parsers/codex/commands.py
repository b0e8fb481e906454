"""The prompts, tool calls and commands in a rollout. A script may hold several commands, which may outlast its call."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pitboard.parsers.base import (
    MALFORMED,
    Json,
    load,
    mapping,
    objects,
    string,
    text_of,
)
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last

SHELLS = ("shell", "shell_command", "exec_command", "exec", "local_shell")
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"""
_LONGEST_SCRIPT = 100_000
_MOST_OPEN = 200


def prompt_of(payload: Json) -> str:
    item = mapping(payload.get("item"))
    if payload.get("type") == "item_completed" and item.get("type") == "UserMessage":
        return text_of(item.get("content")).strip()
    return string(payload.get("message")).strip() if payload.get("type") == "user_message" else ""


def arguments_of(payload: Json) -> Json:
    with suppress(*MALFORMED):
        return load(payload["arguments"].encode())
    return mapping(payload.get("action"))


def tool_text(payload: Json) -> str:
    """Return the command, or else the raw input."""
    arguments, raw = arguments_of(payload), string(payload.get("input") or payload.get("arguments"))
    command = arguments.get("cmd") or arguments.get("command") or arguments.get("input")
    if type(command) is list:
        words = [string(word) for word in command]
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
    scripted = re.search(r'exec_command\(\{\s*"?cmd"?:\s*"((?:[^"\\]|\\.)*)"', raw[:4000])
    return string(command) or (scripted[1].replace('\\"', '"') if scripted else raw)


def patched_files(patch: str) -> list[str]:
    return re.findall(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$", patch)


def has_failed(output: str) -> bool | None:
    status = re.search(r'(?:exited with code |Exit code: |"exit_code": ?)(-?\d{1,9})', output[:600] + output[-200:])
    if status:
        return int(status[1]) != 0
    return True if output.startswith("Script failed") else None


class _Process(NamedTuple):
    command: str
    folder: str

    def step(self, outcome: StepOutcome, output: str = "") -> Step:
        return Step(StepKind.COMMAND, self.command, output=output, outcome=outcome, folder=self.folder)


def _argument(source: str, name: str) -> str:
    found = re.search(rf"""(?s)["']?\b{name}["']?\s*:\s*({_STRING}|\d+)""", source)
    if not found or found[1].isdigit():
        return found[1] if found else ""
    escapes = {"n": "\n", "t": "\t"}
    return re.sub(r"(?s)\\(.)", lambda each: escapes.get(each[1], each[1]), found[1][1:-1])


def _script_calls(source: str) -> list[str]:
    """Return the text of each call that starts a process or waits for one."""
    return re.split(r"\btools\.(?:exec_command|write_stdin)\(", source[:_LONGEST_SCRIPT])[1:]


def script_commands(source: str) -> list[tuple[str, str]]:
    """Return each command with its folder, where the script spells it out."""
    return [(cmd, _argument(call, "workdir")) for call in _script_calls(source) if (cmd := _argument(call, "cmd"))]


class Processes:
    def __init__(self) -> None:
        self._by_call: dict[str, list[_Process | None]] = {}  # None for one that is not known
        self._by_cell: dict[str, list[_Process | None]] = {}  # of scripts that still run
        self._by_session: dict[str, _Process] = {}  # that still run
        self._logged: dict[str, None] = {}  # commands whose end has a record of its own

    def started(self, tool_id: str, name: str, call: Json, folder: str) -> None:
        arguments, processes = arguments_of(call), list[_Process | None]()
        if source := string(call.get("input")):
            for each in _script_calls(source):
                if command := _argument(each, "cmd"):
                    processes.append(self._new(command, _argument(each, "workdir") or folder))
                else:
                    processes.append(self._by_session.get(_argument(each, "session_id")))
        elif name == "wait":
            processes = self._by_cell.pop(str(arguments.get("cell_id")), [])
        elif name == "write_stdin":
            processes = [self._by_session.get(str(arguments.get("session_id")))]
        elif name in SHELLS:
            processes = [self._new(tool_text(call), string(arguments.get("workdir")) or folder)]
        if any(processes):
            put_last(self._by_call, tool_id, processes, _MOST_OPEN)

    def _new(self, command: str, folder: str) -> _Process:
        self._logged.pop(command, None)  # run again, it has not ended yet
        return _Process(command, folder)

    def logged_end(self, item: Json, folder: str) -> Iterator[Step]:
        if item.get("source") != "user_shell":
            command, status = tool_text({"action": item}), item.get("exit_code")
            put_last(self._logged, command, None, _MOST_OPEN)
            outcome = StepOutcome.NONE
            if status is not None:
                outcome = StepOutcome.FAILED if status else StepOutcome.SUCCEEDED
            folder = string(item.get("cwd")).removeprefix("file://") or folder
            yield _Process(command, folder).step(outcome, string(item.get("aggregated_output")))

    def answered(self, tool_id: str, output: object) -> Iterator[Step]:
        processes, whole = self._by_call.pop(tool_id, []), text_of(output)
        if cell := re.match(r"Script running with cell ID (\w+)", whole):
            put_last(self._by_cell, cell[1], processes, _MOST_OPEN)
            yield from (p.step(StepOutcome.IN_BACKGROUND) for p in processes if p and p.command not in self._logged)
            return
        printed = [string(block.get("text")) for block in objects(output)[1:]]  # after the script's own status
        if len(printed) != len(processes):
            printed = ["\n".join(printed) or whole] if len(processes) == 1 else [""] * len(processes)
        for process, said in zip(processes, printed, strict=True):
            if process and process.command not in self._logged:
                yield self._ended(process, said, has_run=not whole.startswith(("Script failed", "aborted")))

    def _ended(self, process: _Process, said: str, has_run: bool) -> Step:
        failed, running = has_failed(said), re.search(r'(?:running with session ID |"session_id": ?)(\d+)', said[:600])
        if running and failed is None:
            put_last(self._by_session, running[1], process, _MOST_OPEN)
            return process.step(StepOutcome.IN_BACKGROUND)._replace(id=running[1])
        text = said.partition("\nOutput:\n")[2] or said
        with suppress(*MALFORMED):
            text = string(load(said.encode())["output"]) if said.startswith("{") else text
        if failed is None:
            return process.step(StepOutcome.ENDED if has_run else StepOutcome.NONE, text)
        return process.step(StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED, text)

    def unfinished(self) -> Iterator[Step]:
        waiting = (process for processes in self._by_call.values() for process in processes if process)
        yield from (process.step(StepOutcome.NONE) for process in waiting if process.command not in self._logged)
