"""What a transcript says for certain about the work, gathered in one pass and bounded memory."""

import os
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from pitboard.handoff import note
from pitboard.handoff.note import Note
from pitboard.parsers.base import Format
from pitboard.parsers.events import Step
from pitboard.parsers.lines import records
from pitboard.parsers.tools import command_kind
from pitboard.secrets import mask
from pitboard.text import one_line

_RULE = re.compile(
    r"(?i)\b(?:never|always|must|don['’]t|do not|avoid|make sure|be sure|instead of|prefer|only use|use only|"
    r"keep|without|no new|should(?:n['’]t| not)|stick to|let['’]s (?:use|go with))\b"
)
_TELLING = re.compile(
    r"(?i)\b\d+ (?:passed|failed|errors?|passing|failing)|\b(?:error|fail(?:ed|ure)?|panic|exception)\b"
)
_LONGEST_TEXT = 20_000


@dataclass
class Facts:
    first_prompts: list[str] = field(default_factory=list)
    prompts: deque[str] = field(default_factory=lambda: deque(maxlen=8))  # the latest
    rules: dict[str, None] = field(default_factory=dict)  # sentences of the user's that read like constraints
    edits: dict[str, int] = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)  # command: its last outcome, oldest first
    errors: dict[str, str] = field(default_factory=dict)  # what failed and has not worked since
    tasks: str = ""
    reply: str = ""
    answered: bool = True  # the last prompt has a reply
    edited_since_check: bool = False
    earlier: Note | None = None  # the handoff with which this session began

    def add(self, step: Step) -> None:
        text = step.text[:_LONGEST_TEXT]
        if step.kind in ("context", "prompt") and note.MARKER in text:
            self.earlier = _whole(note.parse(text[text.index(note.MARKER) :]))
        elif step.kind == "prompt":
            self._prompt(mask(text))
        elif step.kind == "reply" and text and len(note.parse(text).missing) > 3:  # a handoff is no answer
            self.reply, self.answered = text, True
        elif step.kind == "tasks":
            self.tasks = text
        elif step.kind == "edit":
            self.edits[text] = self.edits.pop(text, 0) + 1
            self.errors.pop(text, None)
            self.edited_since_check = True
        elif step.kind == "error":
            _put_last(self.errors, text, telling_line(step.output))
        elif step.kind == "command":
            self._command(one_line(mask(text), 160), command_kind(text) == "check", step)

    def _prompt(self, text: str) -> None:
        if len(self.first_prompts) < 3:
            self.first_prompts.append(text)
        self.prompts.append(text)
        self.answered = False
        # An error from several requests ago is history, not an open failure.
        self.errors = dict(list(self.errors.items())[-2:])
        for sentence in re.split(r"(?<=[.!?])\s+|\n", re.sub(r"(?s)```.*?```", "", text)):
            if 10 < len(sentence) < 400 and not sentence.endswith("?") and _RULE.search(sentence):
                self.rules[one_line(sentence.lstrip("-*#> "), 400)] = None

    def _command(self, command: str, is_check: bool, step: Step) -> None:
        if is_check:
            outcome = {None: "no result", True: "FAILED", False: "passed"}[step.failed]
            # A pipe hides the check's exit status, so its summary has the last word.
            if outcome == "passed" and re.search(r"\b[1-9]\d* (?:failed|failing|errors?)\b", step.output[-2000:]):
                outcome = "FAILED"
            said = telling_line(step.output) if step.failed is not None else ""
            _put_last(self.checks, command, f"{outcome}: {said}" if said else outcome)
            self.edited_since_check = False
        elif step.failed:
            _put_last(self.errors, command, telling_line(step.output))
        else:
            self.errors.pop(command, None)


def _put_last(latest: dict[str, str], key: str, value: str) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > 30:
        del latest[next(iter(latest))]


def _whole(injected: Note) -> Note:
    """What was injected may have been trimmed; its file was not."""
    with suppress(OSError, ValueError), open(injected.about.get("path", ""), encoding="utf-8-sig") as file:
        return note.parse(file.read(1 << 20))
    return injected


def telling_line(output: str) -> str:
    lines = [line for line in re.sub(r"\x1b\[[\d;]*m", "", mask(output[-4000:])).splitlines() if line.strip()]
    line = next((line for line in reversed(lines) if _TELLING.search(line)), lines[-1] if lines else "")
    return one_line(re.sub(r"</?tool_use_error>", "", line).strip("= "), 200)


def gather(path: str, log: Format) -> Facts:
    facts = Facts()
    with open(path, "rb") as file:
        for step in log.steps(records(file)):
            facts.add(step)
    for companion in log.companions(path):
        with suppress(OSError), open(companion, "rb") as file:
            for step in log.steps(records(file)):
                if step.kind == "edit":
                    facts.edits[step.text] = facts.edits.get(step.text, 0) + 1
    return facts


def git_state(cwd: str) -> list[str]:
    """The branch line and the changed paths; empty outside a repository."""
    import subprocess

    if not os.path.isdir(cwd):
        return []
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--short", "--branch"]
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.splitlines()
