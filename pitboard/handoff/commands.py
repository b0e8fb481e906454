"""What the commands of a session showed: how its checks came out, and which failures still stand."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pitboard.parsers.steps import Step
from pitboard.parsers.tools import command_kind
from pitboard.support.masking import mask
from pitboard.support.text import one_line

PASSED, FAILED, NO_RESULT, NO_FAILURE_SEEN = "passed", "FAILED", "no result", "showed no failure"
_MOST_KEPT = 30
_PLUMBING = re.compile(r"^cd \S+ && | 2>&1| 2>/dev/null| \| (?:head|tail|grep|tee)\b.*")
_LAUNCHER = re.compile(r"^(?:\w+=\S* |timeout \S+ |npx |(?:uv|poetry) run |\S*python[\d.]* -m )+")
_PROGRAM = re.compile(r"(?:python[\d.]*|node|bash|sh|\S+ run) \S+|(?!pytest)\S+ [a-z]+(?= |$)")  # with its subcommand
_LOOKUP = re.compile(r"(?:grep|rg|ls|find|cat|head|tail|which|pgrep|lsof|diff|test|git (?:config|diff|grep|show))\b")
# A pipe hides a check's exit status, so its own words count too.
_FAILURE = re.compile(r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|^error(?:\[| TS|:)")
_TELLING = (  # the most telling first
    re.compile(r"(?i)\b\d+ (?:passed|failed|passing|failing)\b"),
    re.compile(r"^\s*--- FAIL|^\S+:\d+:\d+: |^\w*(?:Error|Exception)\b"),
    re.compile(r"(?i)\b(?:errors?|fail(?:ed|ure)?|fatal|panic|exception)\b"),
    re.compile(r"^ok\s"),
)


class Run(NamedTuple):
    what: str  # a command, or the file or tool that failed
    outcome: str
    said: str
    request: int  # which of the user's it served

    @property
    def words(self) -> str:
        return f"`{self.what}` {self.outcome}" + (f": {self.said}" if self.said else "")


def telling_line(output: str, failed: bool = True, or_last: bool = True) -> str:
    text = re.sub(r"\x1b\[[\d;]*m|</?tool_use_error>", "", mask(output[-8000:])[-4000:])
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    patterns = _TELLING if failed else (_TELLING[0], _TELLING[-1])
    telling = (line for pattern in patterns for line in reversed(lines) if pattern.search(line))
    return one_line(next(telling, lines[-1] if lines and or_last else "").strip("= "), 200)


def _gist(command: str, cwd: str) -> tuple[str, ...]:
    """The words that stay the same when an agent runs a command again."""
    steps = re.split(r" && |; ", command)
    checks = " && ".join(step for step in steps if command_kind(step) == "check")
    bare = _LAUNCHER.sub("", _PLUMBING.sub("", checks or command))
    bare = bare.replace(cwd.rstrip("/") + "/", "") if len(cwd) > 1 else bare
    return tuple(word for word in bare.split() if word not in ("-v", "-q", "-x"))


def _is_lookup(gist: tuple[str, ...]) -> bool:
    """Finding nothing is no failure. Of commands in a row, the last gives the status."""
    return bool(_LOOKUP.match(" ".join(gist).rpartition("; ")[2]))


def _supersedes(success: tuple[str, ...], failure: tuple[str, ...]) -> bool:
    """A later success of the same program does, unless it ran only a part of what failed."""
    program = _PROGRAM.match(" ".join(failure))
    width = len(program[0].split()) if program else 1
    return success[:width] == failure[:width] and not set(failure) < set(success)


@dataclass
class Commands:
    cwd: str = ""
    checks: dict[tuple[str, ...], Run] = field(default_factory=dict)  # the last run of each, oldest first
    failing: dict[tuple[str, ...], Run] = field(default_factory=dict)  # checks that nothing has superseded
    errors: dict[tuple[str, ...], Run] = field(default_factory=dict)  # the same for other commands, and tools
    commits: list[str] = field(default_factory=list)

    def add(self, step: Step, request: int) -> bool:
        """Whether the command was a check."""
        command, is_check = one_line(mask(step.text[:20_000]), 600), command_kind(step.text) == "check"
        gist, failed = _gist(command, self.cwd), step.failed
        if status_hidden := failed is False and is_check and bool(re.search(r"[|;]", command)):
            failed = bool(_FAILURE.search(step.output[-4000:]))
        outcome = {None: NO_RESULT, True: FAILED, False: PASSED}[failed]
        said = ""
        if failed or (is_check and failed is False):
            said = telling_line(step.output, failed, or_last=not status_hidden)
            outcome = NO_FAILURE_SEEN if status_hidden and not said else outcome
        run = Run(one_line(command, 160), outcome, said, request)
        if failed is False:
            for standing in (self.failing, self.errors):
                for key in [key for key in standing if _supersedes(gist, key)]:
                    del standing[key]
        if is_check:
            _put_last(self.checks, gist, run)
        if failed and (is_check or not _is_lookup(gist)):
            _put_last(self.failing if is_check else self.errors, gist, run)
        if "git commit" in step.text:
            made = re.findall(r"(?m)^\[[^\]\n]{1,200} ([0-9a-f]{7,12})\] (.+)", step.output[:20_000])
            self.commits += [f"{name} {one_line(mask(subject), 100)}" for name, subject in made]
        return is_check

    def tool_failed(self, what: str, output: str, request: int) -> None:
        first_line = output.strip().partition("\n")[0]  # the rest quotes the edit
        _put_last(self.errors, (what,), Run(one_line(what, 160), FAILED, telling_line(first_line), request))

    def tool_worked(self, what: str) -> None:
        self.errors.pop((what,), None)


def _put_last(latest: dict[tuple[str, ...], Run], key: tuple[str, ...], run: Run) -> None:
    latest.pop(key, None)
    latest[key] = run
    if len(latest) > _MOST_KEPT:
        del latest[next(iter(latest))]
