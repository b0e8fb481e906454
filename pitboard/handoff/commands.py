"""What the commands of a session showed: how its checks came out, what still fails, and what was published.

The patterns are compiled on first use, so that the monitor does not wait for them as it starts.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pitboard.handoff import shell
from pitboard.handoff.shell import Program
from pitboard.parsers.events import ToolKind
from pitboard.parsers.steps import Step, StepOutcome, put_last
from pitboard.parsers.tools import LAUNCHERS, TASK_RUNNERS, command_kind
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_MOST_KEPT = 40
_MOST_COMMITS = 500
_LONGEST_SHOWN = 300
_PROJECT_TASK = rf"{LAUNCHERS}(?:(?:make|just|task)(?: |$)|(?=\S+ (?:.* )?run ){TASK_RUNNERS})"
_PROGRAM = r"(?:python[\d.]*|node|bash|sh|\S+ run) \S+|(?!pytest)\S+ [a-z]+(?= |$)"  # with its subcommand
_LOOKUP = r"(?:grep|rg|ls|find|cat|head|tail|sed|which|pgrep|lsof|diff|test|git (?:config|diff|grep|show))\b"
_PUBLISHES = (
    r"git (?:-C \S+ )?(?:commit|push|tag \w)|(?:gh|glab) (?:pr|mr|issue|release|repo) "
    r"(?:create|merge|close|reopen|comment|review|edit|ready)|(?:npm|pnpm|cargo|uv) publish"
)
_PUBLISHING_TOOL = r"(?i)mcp__.*(?:create|merge|comment|publish|send|post)"
_COMMITS = r"git (?:-C \S+ )?commit\b"
_TAKES_COMMITS_BACK = r"git (?:-C \S+ )?reset (?:--\w+ )*(?:HEAD[~^](\d*)|[0-9a-f]{7,40}|origin/\S+)$"
_OPENS_REQUEST = r"(?:gh pr|glab mr) create|mcp__.*create_(?:pull|merge)_request$"
_REQUEST_ADDRESS = r"https://[^\s\"\\]+/(?:pull|merge_requests)/\d+"
_REFUSED = r"(?m)^(?:fatal|error):|^nothing (?:added )?to commit|^no changes added|already exists:"
_ALL_PASSED = r"(?m)\b[1-9]\d* (?:passed|passing)\b|^ok\s+\S|^OK$|^All checks passed|^Success: no issues"
_PURPOSES = {  # The first that matches names a check.
    "tests": r"test|spec|jest|mocha|tox|nox|phpunit|e2e",
    "lint": r"lint|ruff|flake8|clippy|rubocop|\bvet\b",
    "build": r"build|compile",
}
# A pipe hides a check's exit status, so its own words count too.
_FAILURE = (
    r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:\[\S+\] )?(?:--- )?FAIL(?:ED)?\b|^error(?:\[| TS|:)|"
    r"^\S+:\d+:\d+: (?!warning|note)|\bERROR task failed|^make: \*\*\*|\bELIFECYCLE\b|: command not found"
)
_RUNS_NOTHING = {"--collect-only", "--co", "--markers", "--fixtures", "--help", "--version", "--list", "--no-run"}
_SELECTS = {"-k", "-m", "-t", "-run", "--filter", "--grep", "--testNamePattern"}  # some tests by name or mark
_COUNTS = r"(?i)\b\d+ (?:passed|failed|passing|failing|errors?)\b"
_CAUSES = (  # the most telling first
    r"--- FAIL|^FAILED |^\s*\S+:\d+:\d+(?::| - error)|^\w*(?:Error|Exception)\b",
    r"(?i)\b(?:errors?|fail(?:ed|ure)?|fatal|panic|exception)\b",
    r"(?i)\b(?:cannot|not found|no such|denied)\b",
)
_PRINTED = "[tool output]"  # A handoff arrives in the user's role, so a tool's words must be marked.
_WORDS = {
    StepOutcome.SUCCEEDED: "passed",
    StepOutcome.FAILED: "FAILED",
    StepOutcome.ENDED: "showed no failure",
    StepOutcome.IN_BACKGROUND: "went to the background, and has no outcome yet",
    StepOutcome.NONE: "has no result",
}


class Commit(NamedTuple):
    """A commit that was made. Both fields are empty if git was told to be quiet."""

    id: str = ""
    subject: str = ""


class Run(NamedTuple):
    command: str  # or the file or tool that failed
    outcome: StepOutcome
    output: str  # its end
    folder: str
    moment: int  # the number of tool calls before it
    checks: tuple[str, ...] = ()  # the programs in it that are checks
    is_command: bool = True

    @property
    def has_passed(self) -> bool:
        """Tell whether its status shows a pass, or its own words do where the status is hidden."""
        if self.outcome is StepOutcome.ENDED:
            return bool(re.search(_ALL_PASSED, self.output))
        return self.outcome is StepOutcome.SUCCEEDED

    @property
    def has_failed(self) -> bool:
        """Tell whether a check failed, and not only some other program that ran after it."""
        if self.outcome is not StepOutcome.FAILED:
            return False
        last = [program.text for program in shell.programs(self.command, self.folder)][-1:]
        return set(last) <= set(self.checks) or bool(re.search(_FAILURE, self.output))

    @property
    def purpose(self) -> str:
        """Return what its checks are for. Where one of several kinds has failed, the log does not say which."""
        kinds = {
            next((name for name, words in _PURPOSES.items() if re.search(words, each)), "check") for each in self.checks
        }
        if len(kinds) == 1:
            return kinds.pop()
        return "tests" if "tests" in kinds and self.has_passed else "check"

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


def checks_among(programs: list[Program]) -> list[Program]:
    return [
        each for each in programs if command_kind(each.text) is ToolKind.CHECK or re.match(_PROJECT_TASK, each.text)
    ]


def has_taken_effect(command: Step) -> bool:
    """Tell whether a command ran to its end, and neither its status nor its words show that it was refused."""
    return command.outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED) and not re.search(_REFUSED, command.output)


def telling_line(output: str, failed: bool) -> str:
    text = re.sub(r"\x1b\[[\d;]*m|</?tool_use_error>", "", mask(output)[-4000:])
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    counts = next((line for line in reversed(lines) if re.search(_COUNTS, line)), "")
    if not failed:
        return ", ".join(re.findall(_COUNTS, counts))
    causes = (line for pattern in _CAUSES for line in lines if re.search(pattern, line) and line != counts)
    cause = next(causes, "" if counts or not lines else lines[-1])  # The first error brings the rest.
    return "; ".join(one_line(line.strip("= "), 160) for line in (counts, cause) if line)


def _gist(program: str, folder: str) -> tuple[str, ...]:
    """Return the words that stay the same when an agent runs a program again."""
    bare = re.sub(LAUNCHERS, "", program, count=1)
    bare = bare.replace(folder.rstrip("/") + "/", "") if len(folder) > 1 else bare
    return tuple(word for word in bare.split() if word not in ("-v", "-vv", "-q", "-x"))


def _supersedes(success: tuple[str, ...], failure: tuple[str, ...]) -> bool:
    """Tell whether a success is of the same program as a failure, and ran more than a part of what failed."""
    program = re.match(_PROGRAM, " ".join(failure))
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


def _runs_nothing(run: Run) -> bool:
    """Tell whether each of its programs only lists or formats, or is a task of the project's that is no check."""
    return all(
        _RUNS_NOTHING.intersection(each.split())
        or command_kind(each) is not ToolKind.CHECK
        or (" format" in each and "--check" not in each)
        for each in run.checks
    )


def _purposes(run: Run) -> set[str]:
    return set(re.findall(r"test|lint|build", " ".join(run.checks)))


@dataclass
class Commands:
    checks: dict[tuple[str, ...], Run] = field(default_factory=dict)  # the last run of each, oldest first
    times_run: dict[str, int] = field(default_factory=dict)
    failing: dict[tuple[str, ...], Run] = field(default_factory=dict)  # by program: what nothing has superseded
    published: dict[str, None] = field(default_factory=dict)
    commits: list[Commit] = field(default_factory=list)  # those that stand, the oldest first
    pull_requests: list[str] = field(default_factory=list)  # the addresses of those that were opened
    background: dict[str, str] = field(default_factory=dict)  # the words for each command or subagent that still runs

    def add(self, step: Step, programs: list[Program], moment: int) -> None:
        found = checks_among(programs)
        output, outcome = step.output[-6000:], step.outcome
        self.note_background(step, step.text[:2000])
        is_hidden = outcome is StepOutcome.SUCCEEDED and not all(check.shows_failure for check in found)
        if found and (is_hidden or outcome is StepOutcome.ENDED):
            outcome = StepOutcome.FAILED if re.search(_FAILURE, output) else StepOutcome.ENDED
        run = Run(step.text[:20_000], outcome, output, step.folder, moment, tuple(p.text for p in found))
        if outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED):
            for program in programs if self.failing else ():
                self._clear(_gist(program.text, step.folder))
        elif outcome is StepOutcome.FAILED:
            for program in found or [p for p in programs[-1:] if not re.match(_LOOKUP, p.text)]:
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

    def telling_check(self) -> Run | None:
        """Return the last check, unless an earlier one still fails and nothing of its kind has passed since.

        One whose outcome is unknown gives way to a pass of another kind.
        """
        runs = [run for run in self.checks.values() if not _runs_nothing(run)]
        failing = [run for run in self.failing.values() if run in runs and run.has_failed]
        failures = [run for run in failing if not self._has_passed_since(run, runs)]
        last_of_each_kind = {run.purpose: run for run in runs}.values()
        decided = [run for run in last_of_each_kind if run.has_passed or run.has_failed]
        return max(failures or decided or runs, key=lambda run: run.moment, default=None)

    def _has_passed_since(self, failure: Run, runs: list[Run]) -> bool:
        later = (run for run in runs if run.moment > failure.moment and run.has_passed)
        return any(failure.purpose in (run.purpose, "check") for run in later)

    def _clear(self, success: tuple[str, ...]) -> None:
        for failure, run in list(self.failing.items()):
            if _supersedes(success, failure) and (not run.checks or _same_target(success, failure)):
                del self.failing[failure]

    def _publish(self, step: Step, programs: list[Program]) -> None:
        acts = [p.text for p in programs if re.match(_PUBLISHES, p.text) and not re.search(r"--(dry-run|help)", p.text)]
        output = step.output[:20_000] if acts else ""
        commits = re.findall(r"(?m)^\[[^\]\n]{1,200} ([0-9a-f]{7,12})\] (.+)", output)
        for name, subject in commits:
            self.note_published(f"commit {name} {one_line(mask(subject), 80)}")
        self._follow_commits(step, programs, [Commit(name, one_line(mask(subject), 80)) for name, subject in commits])
        if has_taken_effect(step) and any(re.match(_OPENS_REQUEST, act) for act in acts):
            self._note_requests(output)
        for act in acts if step.outcome in (StepOutcome.SUCCEEDED, StepOutcome.ENDED) else ():
            is_git = act.startswith("git")
            if not (commits and " commit" in act[:60]) and not re.search(r"(?m)^(?:fatal|error):", output):
                address = None if is_git else re.search(r"https://\S+", output)
                self.note_published(f"`{one_line(mask(act), 90)}`" + (f" gave {mask(address[0])}" if address else ""))

    def _follow_commits(self, step: Step, programs: list[Program], printed: list[Commit]) -> None:
        """Note the commits that a command made, amended or took back. `printed` has those that git announced."""
        for program in programs:
            if (reset := re.match(_TAKES_COMMITS_BACK, program.text)) and (printed or has_taken_effect(step)):
                lost = len(self.commits) if reset[1] is None else int(reset[1] or 1)
                del self.commits[max(0, len(self.commits) - lost) :]
            elif re.match(_COMMITS, program.text) and "--dry-run" not in program.text:
                is_proven = step.outcome is StepOutcome.SUCCEEDED and program.shows_failure
                if printed or (is_proven and has_taken_effect(step)):
                    if "--amend" in program.text:
                        del self.commits[-1:]
                    self.commits.append(printed.pop(0) if printed else Commit())
        del self.commits[:-_MOST_COMMITS]

    def _note_requests(self, output: str) -> None:
        opened = [mask(address) for address in re.findall(_REQUEST_ADDRESS, output)[:1]]
        self.pull_requests = list(dict.fromkeys(self.pull_requests + opened))[-_MOST_KEPT:]

    def tool_succeeded(self, name: str, argument: str, output: str) -> None:
        """Note a call of a tool that is no shell, with what it published."""
        self.tool_worked(name)
        if re.match(_PUBLISHING_TOOL, name):
            address = re.search(r"https://[^\s\"\\]+", output)
            self.note_published(one_line(f"{name} {mask(argument)[:80]} {mask(address[0]) if address else ''}", 250))
        if re.match(_OPENS_REQUEST, name):
            self._note_requests(output)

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
