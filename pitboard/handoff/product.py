"""What one task produced, as far as its logs prove: changed lines, a check's outcome, commits and pull requests."""

import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from pitboard.handoff import shell
from pitboard.handoff.commands import Commands, Commit, Run, checks_among, has_taken_effect, telling_line
from pitboard.parsers.steps import MOST_OPEN, ChangedLines, Step, StepKind, StepOutcome, put_last
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_UNCOUNTED = ChangedLines(is_exact=False)
_SCRATCH_FOLDERS = ("/tmp/", "/private/tmp/", "/var/folders/", "/dev/")
_MAY_MATTER = ("git ", "gh ", "glab ", "rm ")
_DISCARDS_FILES = re.compile(r"(?:rm|git restore(?! --staged)|git checkout) (.+)")
_DISCARDS_ALL = re.compile(r"git reset (?:.* )?--hard\b")
_OUTPUT_ENDS = 3000  # characters that are kept from each end of a command's output


class CheckOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it still runs, or a pipe hid its status and it printed no count


class Check(NamedTuple):
    command: str
    purpose: str  # "tests", "lint", "build" or "check"
    outcome: CheckOutcome
    summary: str  # in its own words, such as "42 passed"
    is_outdated: bool  # a file was changed after it


class Product(NamedTuple):
    files: int = 0
    lines: ChangedLines = ChangedLines()  # the sum of its edits
    check: Check | None = None
    commits: tuple[Commit, ...] = ()  # the oldest first
    pull_requests: tuple[str, ...] = ()  # their addresses

    def as_json(self) -> dict[str, Any]:
        check = self.check and {
            "command": self.check.command,
            "outcome": self.check.outcome,
            "edited_since": self.check.is_outdated,
        }
        return {
            "files_changed": self.files,
            "lines_added": self.lines.added,
            "lines_removed": self.lines.removed,
            "lines_are_exact": self.lines.is_exact,
            "check": check,
            "commits": [{"id": each.id or None, "subject": each.subject or None} for each in self.commits],
            "pull_requests": list(self.pull_requests),
        }


class _Act(NamedTuple):
    """An edit, a command or a tool's result, without the text that is not needed."""

    step: Step
    lines: ChangedLines = _UNCOUNTED
    only_checks: bool = False

    @property
    def key(self) -> Step:
        """Return what its copies share. So do repeats of a check with one status, since only the last of them tells."""
        return self.step._replace(at=0, output="") if self.only_checks else self.step


def product_of(logs: Iterable[Iterable[Step]], since: float, folder: str) -> Product | None:
    """Return what was produced from a time on, or None if nothing was or the user took the task back.

    An act counts once, however many of the logs have a copy of it.
    """
    acts: dict[Step, _Act] = {}
    for steps in logs:
        for act in _acts(steps, since):
            known = acts.get(act.key)
            if not known or known.step.at < act.step.at:
                acts[act.key] = act
    work = _Work(folder)
    for moment, act in enumerate(sorted(acts.values(), key=lambda act: act.step.at)):
        if act.step.kind is StepKind.UNDO:
            work = _Work(folder)
        else:
            work.add(act, moment)
    product = work.product()
    return None if product == Product() else product


def _acts(steps: Iterable[Step], since: float) -> Iterator[_Act]:
    """Yield what one log shows to have been done from a time on."""
    calls: dict[str, Step] = {}
    at = 0.0
    for step in steps:
        at = step.at or at  # A command that never ended has no time of its own.
        if at < since:
            continue
        if step.kind is StepKind.TOOL_CALL and step.name.startswith("mcp__"):
            put_last(calls, step.id, step, MOST_OPEN)
        elif step.kind is StepKind.TOOL_RESULT and step.id in calls and step.outcome is StepOutcome.SUCCEEDED:
            yield _Act(Step(step.kind, name=calls.pop(step.id).name, at=at, output=step.text[:_OUTPUT_ENDS]))
        elif step.kind is StepKind.EDIT:
            lines = step.changed_lines() if step.changed_lines else _UNCOUNTED
            # Two edits of one file can have the same time, so the counts help to tell them apart.
            yield _Act(Step(step.kind, step.text, output=repr(lines), at=at), lines)
        elif step.kind is StepKind.COMMAND:
            yield from _command_act(step._replace(at=at, output=_ends(step.output), by_subagent=False))
        elif step.kind is StepKind.UNDO:
            yield _Act(Step(step.kind, at=at))


def _command_act(command: Step) -> Iterator[_Act]:
    """Yield a command as an act, unless it neither checks, writes, removes nor publishes anything."""
    programs = list(shell.programs(command.text, command.folder))
    if any(each.text.startswith(_MAY_MATTER) or each.writes() for each in programs):
        yield _Act(command)
    elif checks_among(programs):
        yield _Act(command, only_checks=True)


def _ends(output: str) -> str:
    if len(output) <= 3 * _OUTPUT_ENDS:
        return output
    return f"{output[:_OUTPUT_ENDS]}\n{output[-2 * _OUTPUT_ENDS :]}"


class _Work:
    """The acts of a task, taken in order."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._commands = Commands()
        self._committed: list[tuple[str, ChangedLines]] = []
        self._uncommitted: list[tuple[str, ChangedLines]] = []
        self._last_edit = -1  # as a moment

    def add(self, act: _Act, moment: int) -> None:
        step = act.step
        if step.kind is StepKind.EDIT:
            self._edit(step.text, act.lines, moment)
        elif step.kind is StepKind.COMMAND:
            self._command(step, moment)
        else:
            self._commands.tool_succeeded(step.name, "", step.output)

    def _edit(self, path: str, lines: ChangedLines, moment: int) -> None:
        path = os.path.normpath(os.path.join(self._folder, path))
        is_scratch = path.startswith(_SCRATCH_FOLDERS) and not path.startswith(os.path.join(self._folder, ""))
        if not is_scratch:
            self._uncommitted.append((path, lines))
            self._last_edit = moment

    def _command(self, step: Step, moment: int) -> None:
        programs = list(shell.programs(step.text, step.folder or self._folder))
        commits_before = self._commands.commits.copy()
        self._commands.add(step, programs, moment)
        checks = checks_among(programs)
        for place, program in enumerate(programs):
            if not has_taken_effect(step):
                break
            is_checked = any(later in checks for later in programs[place + 1 :])
            for path in program.writes():
                self._edit(path, _UNCOUNTED, moment if is_checked else moment + 1)
            self._discard(program)
        if any(commit not in commits_before for commit in self._commands.commits):
            self._committed += self._uncommitted
            self._uncommitted = []

    def _discard(self, program: shell.Program) -> None:
        """Forget the edits that a command throws away."""
        if _DISCARDS_ALL.match(program.text):
            self._uncommitted = []
            if not self._commands.commits:
                self._committed = []
        elif named := _DISCARDS_FILES.match(program.text):
            if program.text.startswith("git checkout") and not re.search(r" (?:--|\S*\.\w*)(?: |$)", program.text):
                return  # It names a branch, which may share its name with a folder.
            targets = [os.path.normpath(os.path.join(program.folder, name.strip("\"'"))) for name in named[1].split()]
            inside = tuple(os.path.join(target, "") for target in targets)
            self._uncommitted = [edit for edit in self._uncommitted if not f"{edit[0]}/".startswith(inside)]

    def product(self) -> Product:
        edits = self._committed + self._uncommitted
        lines = ChangedLines(
            added=sum(each.added for _, each in edits),
            removed=sum(each.removed for _, each in edits),
            is_exact=all(each.is_exact for _, each in edits),
        )
        run = self._commands.telling_check()
        return Product(
            files=len({path for path, _ in edits}),
            lines=lines,
            check=_check(run, is_outdated=self._last_edit > run.moment) if run else None,
            commits=tuple(self._commands.commits),
            pull_requests=tuple(self._commands.pull_requests),
        )


def _check(run: Run, is_outdated: bool) -> Check:
    summary = telling_line(run.output, failed=run.has_failed)
    outcome = CheckOutcome.UNKNOWN
    if run.has_failed:
        outcome = CheckOutcome.FAILED
    elif run.has_passed:
        outcome = CheckOutcome.PASSED
    return Check(one_line(mask("; ".join(run.checks)), 200), run.purpose, outcome, one_line(summary, 200), is_outdated)
