"""What the commands of a session showed: how its checks came out, what still fails, and what was published."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pitboard.handoff.shell import Program
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import Step, StepOutcome, put_last
from pitboard.parsers.tools import LAUNCHERS, TASK_RUNNERS, command_kind
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_MOST_KEPT = 40
_LONGEST_SHOWN = 300
_LAUNCHER = re.compile(LAUNCHERS)
_PROJECT_TASK = re.compile(rf"{LAUNCHERS}(?:(?:make|just|task)(?: |$)|(?=\S+ (?:.* )?run ){TASK_RUNNERS})")
_PROGRAM = re.compile(r"(?:python[\d.]*|node|bash|sh|\S+ run) \S+|(?!pytest)\S+ [a-z]+(?= |$)")  # with its subcommand
_LOOKUP = re.compile(
    r"(?:grep|rg|ls|find|cat|head|tail|sed|which|pgrep|lsof|diff|test|git (?:config|diff|grep|show))\b"
)
_PUBLISHES = re.compile(
    r"git (?:-C \S+ )?(?:commit|push|tag \w)|(?:gh|glab) (?:pr|mr|issue|release|repo) "
    r"(?:create|merge|close|reopen|comment|review|edit|ready)|(?:npm|pnpm|cargo|uv) publish"
)
# A pipe hides a check's exit status, so its own words count too.
_FAILURE = re.compile(
    r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:\[\S+\] )?(?:--- )?FAIL(?:ED)?\b|^error(?:\[| TS|:)|"
    r"^\S+:\d+:\d+: (?!warning|note)|\bERROR task failed|^make: \*\*\*|\bELIFECYCLE\b|: command not found"
)
_RUNS_NOTHING = {"--collect-only", "--co", "--markers", "--fixtures", "--help", "--version", "--list", "--no-run"}
_SELECTS = {"-k", "-m", "-t", "-run", "--filter", "--grep", "--testNamePattern"}  # some tests by name or mark
_COUNTS = re.compile(r"(?i)\b\d+ (?:passed|failed|passing|failing|errors?)\b")
_CAUSES = (  # the most telling first
    re.compile(r"--- FAIL|^FAILED |^\s*\S+:\d+:\d+(?::| - error)|^\w*(?:Error|Exception)\b"),
    re.compile(r"(?i)\b(?:errors?|fail(?:ed|ure)?|fatal|panic|exception)\b"),
    re.compile(r"(?i)\b(?:cannot|not found|no such|denied)\b"),
)
_PRINTED = "[tool output]"  # A handoff arrives in the user's role, so a tool's words must be marked.
_WORDS = {
    StepOutcome.SUCCEEDED: "passed",
    StepOutcome.FAILED: "FAILED",
    StepOutcome.ENDED: "showed no failure",
    StepOutcome.IN_BACKGROUND: "went to the background, and has no outcome yet",
    StepOutcome.NONE: "has no result",
}


class Run(NamedTuple):
    command: str  # or the file or tool that failed
    outcome: StepOutcome
    output: str  # its end
    folder: str
    moment: int  # the number of tool calls before it
    checks: tuple[str, ...] = ()  # the programs in it that are checks
    is_command: bool = True

    def words(self, folder: str) -> str:
        if not self.is_command:
            what = one_line(mask(self.command.removeprefix(folder + "/")), _LONGEST_SHOWN)
            return f"A tool call on `{what}` FAILED: {telling_line(self.output, failed=True)} {_PRINTED}"
        command = " ".join(mask(self.command).split())
        if self.checks and (len(command) > _LONGEST_SHOWN or "\n" in self.command.strip()):
            command = mask("; ".join(self.checks))
        elsewhere = self.folder not in ("", folder) and not command.startswith("cd /")
        where = f" in `{one_line(self.folder.removeprefix(folder + '/'))}`" if elsewhere else ""
        said = telling_line(self.output, self.outcome is StepOutcome.FAILED)
        words = f"`{one_line(command, 2 * _LONGEST_SHOWN)}`{where} {_WORDS[self.outcome]}"
        return f"{words}: {said} {_PRINTED}" if said else words


def telling_line(output: str, failed: bool) -> str:
    text = re.sub(r"\x1b\[[\d;]*m|</?tool_use_error>", "", mask(output)[-4000:])
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    counts = next((line for line in reversed(lines) if _COUNTS.search(line)), "")
    if not failed:
        return ", ".join(_COUNTS.findall(counts))
    causes = (line for pattern in _CAUSES for line in lines if pattern.search(line) and line != counts)
    cause = next(causes, "" if counts or not lines else lines[-1])  # The first error brings the rest.
    return "; ".join(one_line(line.strip("= "), 160) for line in (counts, cause) if line)


def _gist(program: str, folder: str) -> tuple[str, ...]:
    """Return the words that stay the same when an agent runs a program again."""
    bare = _LAUNCHER.sub("", program, 1)
    bare = bare.replace(folder.rstrip("/") + "/", "") if len(folder) > 1 else bare
    return tuple(word for word in bare.split() if word not in ("-v", "-vv", "-q", "-x"))


def _supersedes(success: tuple[str, ...], failure: tuple[str, ...]) -> bool:
    """Tell whether a success is of the same program as a failure, and ran more than a part of what failed."""
    program = _PROGRAM.match(" ".join(failure))
    width = len(program[0].split()) if program else 1
    return success[:width] == failure[:width] and not set(failure) < set(success)


def _same_target(success: tuple[str, ...], failure: tuple[str, ...]) -> bool:
    """Tell whether a check that passed covers one that failed: it names no target, or one that holds the other's."""
    if _RUNS_NOTHING.intersection(success).difference(failure):
        return False
    selected = (name.strip("\"'") for option, name in pairwise(success) if option in _SELECTS)
    if not all(any(name in word for word in failure) for name in selected):
        return False
    wanted = [word.removesuffix("...") for word in success[1:] if re.search(r"[/.:]", word) and word[0] != "-"]
    # The failure may have been no more than a relative path, given from the wrong folder.
    return not wanted or any(
        word.startswith(target) or target.endswith(f"/{word}") for target in wanted for word in failure
    )


def _purposes(run: Run) -> set[str]:
    return set(re.findall(r"test|lint|build", " ".join(run.checks)))


@dataclass
class Commands:
    checks: dict[tuple[str, ...], Run] = field(default_factory=dict)  # the last run of each, oldest first
    times_run: dict[str, int] = field(default_factory=dict)
    failing: dict[tuple[str, ...], Run] = field(default_factory=dict)  # by program: what nothing has superseded
    published: dict[str, None] = field(default_factory=dict)
    background: dict[str, str] = field(default_factory=dict)  # the words for each command or subagent that still runs

    def add(self, step: Step, programs: list[Program], moment: int) -> None:
        found = [p for p in programs if command_kind(p.text) is ToolKind.CHECK or _PROJECT_TASK.match(p.text)]
        output, outcome = step.output[-6000:], step.outcome
        self.note_background(step, step.text[:2000])
        if found and outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED):
            # Only a row of && with no pipe lets every check's status through.
            hidden = outcome is StepOutcome.ENDED or any("|" in p.whole[len(p.text) :] for p in found)
            hidden |= bool(re.search(r"[;\n]|\|\|", step.text.partition(found[0].text)[2].strip()))
            if hidden:
                outcome = StepOutcome.FAILED if _FAILURE.search(output) else StepOutcome.ENDED
        run = Run(step.text[:20_000], outcome, output, step.folder, moment, tuple(p.text for p in found))
        if outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED):
            for program in programs if self.failing else ():
                self._clear(_gist(program.text, step.folder))
        elif outcome is StepOutcome.FAILED:
            for program in found or [p for p in programs[-1:] if not _LOOKUP.match(p.text)]:
                put_last(self.failing, _gist(program.text, step.folder), run, _MOST_KEPT)
        if found:
            self.ran(run)
        if step.outcome is not StepOutcome.NONE:
            self._publish(step, programs)

    def ran(self, run: Run) -> None:
        gists = {_gist(check, run.folder) for check in run.checks}
        for key, older in list(self.checks.items()):
            is_open = older.outcome in (StepOutcome.IN_BACKGROUND, StepOutcome.NONE)
            if set(key) <= set(run.checks) or (is_open and {_gist(check, older.folder) for check in key} <= gists):
                del self.checks[key]
                if run.outcome not in (StepOutcome.IN_BACKGROUND, StepOutcome.NONE):
                    self.background.pop(older.command[:2000], None)  # nothing is to be learnt by waiting for it
        put_last(self.checks, run.checks, run, _MOST_KEPT)
        for check in run.checks:
            put_last(self.times_run, check, self.times_run.get(check, 0) + 1, 5 * _MOST_KEPT)

    def was_overtaken(self, failure: Run) -> bool:
        """Tell whether a check of the same purpose has passed since, though it cannot be shown to cover this one."""
        passed = (run for run in self.checks.values() if run.outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED))
        return any(run.moment > failure.moment and _purposes(run) & _purposes(failure) for run in passed)

    def _clear(self, success: tuple[str, ...]) -> None:
        for failure, run in list(self.failing.items()):
            if _supersedes(success, failure) and (not run.checks or _same_target(success, failure)):
                del self.failing[failure]

    def _publish(self, step: Step, programs: list[Program]) -> None:
        acts = [p.text for p in programs if _PUBLISHES.match(p.text) and not re.search(r"--(dry-run|help)", p.text)]
        output = step.output[:20_000] if acts else ""
        commits = re.findall(r"(?m)^\[[^\]\n]{1,200} ([0-9a-f]{7,12})\] (.+)", output)
        for name, subject in commits:
            self.note_published(f"commit {name} {one_line(mask(subject), 80)}")
        for act in acts if step.outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED) else ():
            is_git = act.startswith("git")
            if not (commits and " commit" in act[:60]) and not re.search(r"(?m)^(?:fatal|error):", output):
                address = None if is_git else re.search(r"https://\S+", output)
                self.note_published(f"`{one_line(mask(act), 90)}`" + (f" gave {mask(address[0])}" if address else ""))

    def note_background(self, step: Step, what: str) -> None:
        self.background.pop(what, None)
        if step.outcome is StepOutcome.IN_BACKGROUND:
            details = f", id {step.id}" if step.id else ""
            if step.output:
                details += f", output in {step.output}"
            put_last(self.background, what, f"`{one_line(mask(what), 200)}`{one_line(details, 300)}", _MOST_KEPT)

    def note_published(self, words: str) -> None:
        put_last(self.published, words, None, _MOST_KEPT)

    def tool_failed(self, what: str, output: str, moment: int) -> None:
        first_line = output.strip().partition("\n")[0][:2000]  # the rest quotes the edit
        put_last(
            self.failing, (what,), Run(what, StepOutcome.FAILED, first_line, "", moment, is_command=False), _MOST_KEPT
        )

    def tool_worked(self, what: str) -> None:
        self.failing.pop((what,), None)
