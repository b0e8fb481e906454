"""What a transcript says for certain about the work, gathered in one pass and bounded memory."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from pitboard.handoff import constraints, note, store
from pitboard.handoff.commands import Commands
from pitboard.handoff.note import Note
from pitboard.handoff.questions import closing_question
from pitboard.parsers.base import Format
from pitboard.parsers.lines import records
from pitboard.parsers.steps import Step
from pitboard.parsers.tools import prompt_detail
from pitboard.support.errors import PitboardError
from pitboard.support.masking import mask
from pitboard.support.text import one_line

_LONGEST_TEXT = 20_000
SHORTEST_REQUEST = 25  # below this a prompt is a greeting, a "go on" or an answer


@dataclass
class Facts:
    commands: Commands = field(default_factory=Commands)
    first_prompts: list[str] = field(default_factory=list)
    prompts: deque[str] = field(default_factory=lambda: deque(maxlen=10))  # the latest
    requests: int = 0
    intent: str = ""  # the agent's account of what the user wants, from its last compaction
    rules: dict[str, None] = field(default_factory=dict)  # the user's choices, and sentences that read like constraints
    edits: dict[str, int] = field(default_factory=dict)
    plan: str = ""  # the last that the user approved
    tasks: str = ""
    reply: str = ""
    answered: bool = True  # the last prompt has a reply
    mid_task: bool = False  # tools were used after that reply
    edited_since_check: bool = False
    earlier: Note | None = None  # the handoff with which this session began

    @property
    def final_reply(self) -> str:
        return self.reply if self.answered and not self.mid_task else ""

    def add(self, step: Step) -> None:
        text = step.text
        if step.kind in ("context", "prompt") and note.MARKER in text:
            self.earlier = _whole(note.parse(text[text.index(note.MARKER) :][: store.LARGEST]))
        elif step.kind == "prompt":
            if text and prompt_detail(text) != "pitboard":
                self._prompt(mask(text[:_LONGEST_TEXT]).replace("\\\n", "\n"))
        elif step.kind == "reply":
            text = (
                text if len(text) < _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]} […] {text[-_LONGEST_TEXT // 2 :]}"
            )
            if text and len(note.parse(text).missing) > 3:  # a handoff is no answer
                self.reply, self.answered, self.mid_task = text, True, False
        elif step.kind == "summary":
            self.intent = text[:_LONGEST_TEXT] or self.intent
            self.rules |= dict.fromkeys(constraints.stated_in(mask(self.intent)))
        elif step.kind == "decision":
            self.rules[one_line(mask(text[:_LONGEST_TEXT]), 400)] = None
        elif step.kind == "plan":
            self.plan = one_line(mask(text[:_LONGEST_TEXT]), 400)
        elif step.kind == "tasks":
            self.tasks = text[:_LONGEST_TEXT]
        elif step.kind != "context":
            self._work(step)

    def _work(self, step: Step) -> None:
        self.mid_task = True
        if step.kind == "command":
            self.edited_since_check &= not self.commands.add(step, self.requests)
        elif step.kind == "error":
            self.commands.tool_failed(step.text, step.output, self.requests)
        else:
            self.commands.tool_worked(step.text)
        if step.kind == "edit":
            self.edits[step.text] = self.edits.pop(step.text, 0) + 1
            self.edited_since_check = True

    def _prompt(self, text: str) -> None:
        self.rules |= dict.fromkeys(constraints.stated_in(text))
        if len(self.first_prompts) < 3:
            self.first_prompts.append(text)
        if len(text) < SHORTEST_REQUEST and text[0] != "/" and (asked := closing_question(self.final_reply)):
            text += f" (in answer to: {one_line(mask(asked), 280)})"  # a "yes" means nothing alone
        if not self.prompts or text != self.prompts[-1]:
            self.prompts.append(text)
            self.requests += 1
        self.answered = False


def _whole(injected: Note) -> Note:
    """What was injected may have been trimmed; its file was not."""
    with suppress(PitboardError):
        if os.path.isfile(path := injected.about.get("path", "")):
            return store.read(path)
    return injected


def gather(path: str, log: Format, cwd: str = "") -> Facts:
    facts = Facts(Commands(cwd))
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
    overrides = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.status=false")
    command = ["git", "--no-optional-locks", *overrides, "status", "--short", "--branch"]
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.splitlines()
