"""What a session's logs say for certain about the work, gathered in bounded memory."""

import os
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pitboard.conversation.reader import StepReader
from pitboard.handoff import blocks, note, shell, store
from pitboard.handoff.blocks import CUT, MESSAGES, Label, Passage, quotation
from pitboard.handoff.commands import Commands
from pitboard.handoff.note import Note
from pitboard.parsers.base import Format
from pitboard.parsers.events import PromptKind
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tools import prompt_detail
from pitboard.support.errors import PitboardError
from pitboard.support.masking import mask
from pitboard.support.text import one_line, short_paths

_LONGEST_TEXT = 20_000
_FIRST_MESSAGES, _LAST_MESSAGES = 100, 300
_MOST_REPLIES = 12
_MOST_CHOICES = 30
_MOST_FILES = 2000
_HALF_LIFE = 40  # tool calls after which a read counts half
_HANDOFF = re.compile(rf"(?m)^{re.escape(note.MARKER)}\{{")
_TASK = re.compile(r"\[.\] (#\w+)(.*)")
_PUBLISHING_TOOL = re.compile(r"mcp__.*(?:create|merge|comment|publish|send|post)", re.IGNORECASE)


class Reads(NamedTuple):
    weight: float
    moment: int

    def at(self, moment: int) -> float:
        return float(self.weight * 0.5 ** ((moment - self.moment) / _HALF_LIFE))


def _kept(text: str) -> str:
    """Masked before it is cut, so that no half of a secret is left."""
    text = mask(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]} {CUT} {text[-_LONGEST_TEXT // 2 :]}"


@dataclass
class Facts:
    session: str = ""
    folder: str = ""  # where the agent is now
    conversation: list[Passage] = field(default_factory=list)  # every message, and the latest replies between them
    messages: int = 0
    remarks: deque[str] = field(default_factory=lambda: deque(maxlen=8))  # the agent's, since the last message
    calls: deque[Step] = field(default_factory=lambda: deque(maxlen=6))  # the same for tool calls, with their outcomes
    moment: int = 0  # the number of tool calls so far
    mid_task: bool = False  # the agent has called a tool since it last spoke, or has yet to answer
    interrupted: bool = False
    latest: dict[Label, Passage] = field(
        default_factory=dict
    )  # the goal, plans, tasks and summary, and inherited lists
    choices: dict[str, str] = field(default_factory=dict)  # by the question, or by what was stopped
    reports: deque[Passage] = field(default_factory=lambda: deque(maxlen=6))
    skills: dict[str, str] = field(default_factory=dict)  # by the name without its plugin's
    commands: Commands = field(default_factory=Commands)
    edits: dict[str, float] = field(default_factory=dict)  # when each file was last edited
    last_edit: int = -1  # as a moment
    reads: dict[str, Reads] = field(default_factory=dict)
    earlier: Note | None = None  # the handoff that the agent was given last
    messages_at_rotation: int = 0
    has_acted: bool = False
    inherited_tasks: list[str] = field(default_factory=list)

    @property
    def final_reply(self) -> str:
        return _kept(self.remarks[-1]) if self.remarks and not self.mid_task else ""

    def add(self, step: Step) -> None:
        if step.by_subagent:
            self.add_subagents(step)
        elif step.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT, StepKind.INJECTED, StepKind.SUMMARY):
            self._said_to_agent(step)
        elif step.kind is StepKind.REPLY:
            self.has_acted = True
            if not _is_handoff(step.text):
                self.remarks.append(step.text[: 10 * _LONGEST_TEXT])
                self.mid_task = self.interrupted = False
        elif step.kind is StepKind.TOOL_CALL:
            self.calls.append(step._replace(text=step.text[:2000], whole_input=None))
            self.moment, self.mid_task, self.has_acted, self.interrupted = self.moment + 1, True, True, False
        elif step.kind is StepKind.TOOL_RESULT:
            self._result(step)
        else:
            self._effect(step)

    def add_subagents(self, step: Step) -> None:
        """Of a subagent's work only what it left behind counts. The rest is in its report."""
        written = [step.text] if step.kind is StepKind.EDIT else []
        if step.kind is StepKind.COMMAND and step.outcome is not StepOutcome.FAILED:
            written = [path for program in shell.programs(step.text, step.folder) for path in program.writes()]
        for path in written:
            put_last(self.edits, path, max(step.at, self.edits.get(path, 0)), _MOST_FILES)

    def _said_to_agent(self, step: Step) -> None:
        text = step.text
        if step.kind is not StepKind.SUMMARY or note.MARKER in text[:2000]:
            if (found := _HANDOFF.search(text)) and (given := _whole(text[found.start() :][: store.LARGEST])):
                self._rotated(given)
                text = "" if "[Pitboard]" in text[: found.start()] else text[: found.start()].strip()
        elif step.output:
            self.latest[Label.SUMMARY] = quotation(Label.SUMMARY, _kept(step.output), self._when)
        is_prompt = step.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT)
        if is_prompt and text and prompt_detail(text) is not PromptKind.PITBOARD:
            label = Label.MESSAGE if step.kind is StepKind.PROMPT else Label.MID_TURN_MESSAGE
            sender = f"sent by the agent {one_line(step.name, 40)}" if step.name else ""
            self._message(quotation(label, _kept(text).replace("\\\n", "\n"), sender, self.messages + 1))

    def _message(self, message: Passage) -> None:
        self._close_reply()
        if not self.conversation or self.conversation[-1].body != message.body:  # or else it was sent again
            self.conversation.append(message)
            self.messages += 1
        self.calls.clear()
        self.mid_task, self.interrupted = True, False
        said = [n for n, block in enumerate(self.conversation) if block.label in MESSAGES]
        others = [n for n, block in enumerate(self.conversation) if block.label not in MESSAGES]
        for n in sorted([*said[_FIRST_MESSAGES:-_LAST_MESSAGES], *others[:-_MOST_REPLIES]], reverse=True):
            del self.conversation[n]

    def _close_reply(self) -> None:
        if self.remarks:
            detail = "in the middle of its work" if self.mid_task else ""
            self.conversation.append(quotation(Label.REPLY, _kept(self.remarks[-1]), detail))
            self.remarks.clear()

    @property
    def _when(self) -> str:
        return f"after prompt {self.messages}" if self.messages else ""

    def _result(self, step: Step) -> None:
        for n, call in enumerate(self.calls):
            if call.id == step.id:
                self.calls[n] = call._replace(outcome=step.outcome)
                if step.outcome is StepOutcome.SUCCEEDED:
                    self.commands.tool_worked(call.name)
                    if _PUBLISHING_TOOL.match(call.name):
                        address = re.search(r"https://[^\s\"\\]+", step.output[:4000] or step.text[:4000])
                        what = f"{call.name} {mask(call.text)[:80]} {mask(address[0]) if address else ''}"
                        self.commands.note_published(one_line(what, 250))
                return

    def _effect(self, step: Step) -> None:
        text = step.text
        match step.kind:
            case StepKind.COMMAND:
                self._command(step)
            case StepKind.READ:
                self._read(text)
            case StepKind.EDIT:
                self._edit(text, step.at)
            case StepKind.TOOL_FAILURE:
                self.commands.tool_failed(text, step.output, self.moment)
            case StepKind.FOLDER:
                self.folder = text
            case StepKind.INTERRUPT:
                self.interrupted = self.mid_task
            case StepKind.USER_COMMAND:
                self._user_command(step)
            case StepKind.CHOICE:
                answer = f"{one_line(mask(step.name), 200)} → {one_line(mask(text), 1000)}"
                put_last(self.choices, step.name[:2000], answer, _MOST_CHOICES)
            case StepKind.REFUSAL:
                what = f"{step.name} `{one_line(short_paths(mask(text), self.folder), 120)}`"
                put_last(self.choices, text[:2000], f"Stopped or refused, {self._when}: {what}", _MOST_CHOICES)
            case StepKind.REPORT:
                self.commands.note_background(step, f"subagent: {step.name}")
                detail = ", ".join(filter(None, (one_line(mask(step.name), 80), self._when)))
                report = quotation(Label.REPORT, _kept(text), detail)
                if report.body and report.body not in (each.body for each in self.reports):
                    self.reports.append(report)
            case StepKind.PLAN_DRAFT | StepKind.APPROVED_PLAN if text.strip():
                label = Label.PLAN_DRAFT if step.kind is StepKind.PLAN_DRAFT else Label.APPROVED_PLAN
                details = self._when, f"kept in `{one_line(step.name, 400)}`" * bool(step.name)
                unapproved = "no dialog has approved it" * (label is Label.PLAN_DRAFT)
                self.latest.pop(Label.PLAN_DRAFT, None)
                self.latest[label] = quotation(label, _kept(text), "; ".join(filter(None, (*details, unapproved))))
            case StepKind.TASK_LIST:
                lines = [one_line(mask(line), 400) for line in text.splitlines()[:200]]
                lines = _with_earlier_tasks(lines, self.inherited_tasks)
                self.latest[Label.TASKS] = blocks.listing(Label.TASKS, lines, f"as of prompt {self.messages}")
            case StepKind.GOAL:
                self.latest[Label.GOAL] = quotation(Label.GOAL, _kept(text), "set with /goal")
            case StepKind.SKILL if text and not self.skills.get(text, "").endswith(f":{text}"):
                put_last(self.skills, text.rpartition(":")[2], one_line(text, 80), 12)
            case StepKind.PULL_REQUEST if text and not any(text in words for words in self.commands.published):
                self.commands.note_published(f"pull request {one_line(mask(text))}")

    def _user_command(self, step: Step) -> None:
        self._close_reply()
        if step.text:
            when = "" if self.messages else "before the first prompt"
            self.conversation.append(quotation(Label.USER_COMMAND, f"$ {_kept(step.text)}", when))
        if step.output.strip() and self.conversation and (ran := self.conversation[-1]).label is Label.USER_COMMAND:
            self.conversation[-1] = ran._replace(body=f"{ran.body[:_LONGEST_TEXT]}\n{note.quoted(_kept(step.output))}")

    def _command(self, step: Step) -> None:
        programs = list(shell.programs(step.text, step.folder or self.folder))
        for program in programs:
            for path in program.reads():
                self._read(path)
            for path in program.writes() if step.outcome is not StepOutcome.FAILED else ():
                self._edit(path, step.at)
        if step.outcome is not StepOutcome.NONE:
            self.choices.pop(step.text[:2000], None)
        self.commands.add(step, programs, self.moment)

    def _read(self, path: str) -> None:
        weight = self.reads[path].at(self.moment) if path in self.reads else 0
        put_last(self.reads, path, Reads(weight + 1, self.moment), _MOST_FILES)

    def _edit(self, path: str, at: float) -> None:
        put_last(self.edits, path, at, _MOST_FILES)
        self.commands.tool_worked(path)
        self.choices.pop(path, None)  # the user stopped one edit, and has since let another through
        self.last_edit = self.moment

    def _rotated(self, given: Note) -> None:
        """After a rotation in place the log still holds all that the handoff does, so nothing is taken from it."""
        inherited = [block for name in note.ORDER for block in blocks.split(given.parts.get(name, ""))]
        known = {block.body[:200] for block in self.conversation if block.label in MESSAGES}
        is_known = given.about.get("session") == self.session or any(b.body[:200] in known for b in inherited)
        if not is_known or not (self.has_acted or self.earlier):
            self._inherit(given, inherited)
        self.earlier, self.messages_at_rotation = given, self.messages

    def _inherit(self, given: Note, inherited: list[Passage]) -> None:
        said = [block for block in inherited if block.label in (*MESSAGES, Label.REPLY, Label.USER_COMMAND)]
        remarks = [block.text[-2000:] for block in inherited if block.label is Label.REMARKS]
        if last_reply := given.parts.get(note.LAST_REPLY):
            said.append(Passage(Label.REPLY, note.quoted(Passage(None, last_reply).text)))
        before = max((block.number for block in said), default=0)
        own = [block._replace(number=block.number and block.number + before) for block in self.conversation]
        if not own and said and said[-1].label is Label.REPLY:
            self.remarks.append(said.pop().text)
        elif not own:
            self.remarks.extend(remarks)
            self.mid_task = bool(said)
        self.conversation, self.messages = said + own, before + self.messages
        for block in inherited:
            if block.label is Label.REPORT:
                self.reports.append(block)
            elif block.label and block.label not in (*MESSAGES, Label.REPLY, Label.USER_COMMAND):
                self.latest.setdefault(block.label, block)
            if block.label is Label.TASKS:
                self.inherited_tasks = block.text.split("\n")


def _with_earlier_tasks(lines: list[str], earlier: list[str]) -> list[str]:
    """A task list can outlive its session. A log then names a task of it by its number alone."""
    now, before = ({found[1]: found for line in each if (found := _TASK.fullmatch(line))} for each in (lines, earlier))
    if all(found[2] for found in now.values()):
        return lines
    merged = {number: found[0] for number, found in before.items()}
    for number, found in now.items():
        merged[number] = found[0] + (before[number][2] if number in before and not found[2] else "")
    return list(merged.values())


def _is_handoff(reply: str) -> bool:
    return note.NEXT.lower() in reply.lower() and len(note.parse(reply).missing) <= 3


def _whole(injected: str) -> Note | None:
    """What was injected may have been trimmed; its file was not."""
    given = note.parse(injected)
    with suppress(PitboardError):
        if os.path.isfile(path := given.about.get("path", "")):
            return store.read(path)
    return given if given.parts or given.preface else None


def gather(path: str, log: Format, session: str = "", folder: str = "") -> Facts:
    files = log.conversation_files(path)
    facts, undone = _read(StepReader(log, files), Facts(session, folder), [])
    if undone:  # which shows only after the turns in question have been taken in
        facts, _ = _read(StepReader(log, files), Facts(session, folder), undone)
    for companion in log.companions(path):
        with suppress(OSError):
            for step in StepReader(log, [(companion, None)]):
                facts.add_subagents(step)
    return facts


def _read(steps: StepReader, facts: Facts, skipped: list[range]) -> tuple[Facts, list[range]]:
    """Also gives the stretches of steps that the user undid."""
    prompts: dict[str, int] = {}
    undone, ahead = [], sorted(skipped, key=lambda stretch: -stretch.start)
    for number, step in enumerate(steps):
        if step.kind is StepKind.UNDO and step.id in prompts:
            undone.append(range(prompts[step.id], number))
        elif step.id and step.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT):
            put_last(prompts, step.id, number, 10_000)
        while ahead and ahead[-1].stop <= number:
            ahead.pop()
        if not ahead or number < ahead[-1].start or step.kind is StepKind.FOLDER:
            facts.add(step)
    return facts, undone
