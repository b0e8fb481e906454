"""What a session's logs say for certain about the work, gathered in bounded memory."""

import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from pitboard.conversation.reader import StepReader
from pitboard.handoff import blocks, note, openings, shell, store
from pitboard.handoff.blocks import CUT, MESSAGES, Label, Passage, quotation
from pitboard.handoff.commands import Commands
from pitboard.handoff.dialogue import IN_A_FILE, INTERRUPTED, MID_WORK, SENT_BY, Said, bounded, from_passage
from pitboard.handoff.note import Note
from pitboard.parsers.base import Format
from pitboard.parsers.events import PromptKind
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.titles import OWN_OPENINGS, TAG
from pitboard.parsers.tools import prompt_detail
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.support.text import one_line, short_paths

_LONGEST_TEXT = 20_000
_LONGEST_REPLY = 200_000
_INJECTED = "injected text"
_LARGE_ADDITION = 2000  # characters that a hook or a skill adds to a prompt
_MOST_CHOICES = 30
_MOST_FILES = 2000
_HALF_LIFE = 40  # tool calls after which a read counts half
_HANDOFF = re.compile(rf"(?m)^{re.escape(note.MARKER)}\{{")
_IMAGE_SOURCE = re.compile(r"\[Image: source: ([^\]\n]+)\]")
_LISTED_PATH = re.compile(r"(?m)^- (?!and \d+ more$)(.+)")
_OF_THE_DIALOGUE = (*MESSAGES, Label.REPLY, Label.USER_COMMAND)
_MAY_BE_OURS = (StepKind.INJECTED, StepKind.NOTIFICATION, StepKind.PROMPT, StepKind.MID_TURN_PROMPT)
_OUTLIVE_AN_UNDO = (StepKind.FOLDER, StepKind.BRANCH, StepKind.COPY)
_TASK = re.compile(r"\[.\] (#\w+)(.*)")


class Reads(NamedTuple):
    weight: float
    moment: int

    def at(self, moment: int) -> float:
        return float(self.weight * 0.5 ** ((moment - self.moment) / _HALF_LIFE))


def _kept(text: str) -> str:
    """Return a text of bounded length. It is masked before it is cut, so that no half of a secret is left."""
    text = mask(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]} {CUT} {text[-_LONGEST_TEXT // 2 :]}"


@dataclass
class Facts:
    session: str = ""
    folder: str = ""  # where the agent is now
    branch: str = ""
    in_plan_mode: bool = False
    plan_file: str = ""
    dialogue: list[Said] = field(default_factory=list)  # without the reply to the last prompt
    messages: int = 0
    remarks: deque[str] = field(default_factory=lambda: deque(maxlen=8))  # the agent's, since the last message
    calls: deque[Step] = field(default_factory=lambda: deque(maxlen=6))  # the same for tool calls, with their outcomes
    moment: int = 0  # the number of tool calls so far
    mid_task: bool = False  # the agent has called a tool since it last spoke, or has yet to answer
    interrupted: bool = False
    latest: dict[Label, Passage] = field(default_factory=dict)  # the goal, plans, tasks, summary and inherited lists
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
    _added_since_bounding: int = 0
    _is_asked_for_handoff: bool = False
    _has_other_message: bool = False  # since the agent answered the user
    _began_with_much: bool = False  # from a hook, which the first prompt's own message would bring along

    @property
    def final_reply(self) -> str:
        return mask(self.remarks[-1]) if self.remarks and not self.mid_task else ""

    def dialogue_so_far(self) -> list[Said]:
        """Return the dialogue with the way in which its last turn has ended, if it has."""
        is_under_way = self.mid_task and not self.interrupted
        return self.dialogue + ([] if is_under_way else self._ending())

    def add(self, step: Step) -> None:
        if step.kind in _MAY_BE_OURS and note.ASKED_FOR in step.text:
            self._is_asked_for_handoff = True
        if step.by_subagent:
            self.add_subagents(step)
        elif step.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT):
            self._prompt(step)
        elif step.kind is StepKind.INJECTED:
            self._injected(step)
        elif step.kind is StepKind.SUMMARY:
            self._summary(step)
        elif step.kind is StepKind.NOTIFICATION:
            self._note_other_message()
        elif step.kind is StepKind.REPLY:
            self._reply(step.text[:_LONGEST_REPLY])
        elif step.kind is StepKind.TOOL_CALL:
            self._keep_answer_to_user()
            self.calls.append(step._replace(text=step.text[:2000], whole_input=None))
            self.moment += 1
            self.mid_task = self.has_acted = True
            self.interrupted = False
        elif step.kind is StepKind.TOOL_RESULT:
            self._result(step)
        else:
            self._effect(step)

    def add_subagents(self, step: Step) -> None:
        """Note the files that a subagent wrote. The rest of its work is in its report."""
        written = [step.text] if step.kind is StepKind.EDIT else []
        if step.kind is StepKind.COMMAND and step.outcome is not StepOutcome.FAILED:
            written = [path for program in shell.programs(step.text, step.folder) for path in program.writes()]
        for path in written:
            put_last(self.edits, path, max(step.at, self.edits.get(path, 0)), _MOST_FILES)

    def _reply(self, text: str) -> None:
        self.has_acted = True
        if self._is_asked_for_handoff and len(note.parse(text).missing) < len(note.REQUIRED):
            return  # It answers Pitboard, and is no part of the dialogue.
        self._keep_answer_to_user()
        if self.remarks and not self.mid_task:  # It is another block of the same answer.
            text = f"{self.remarks.pop()}\n\n{text}"[-_LONGEST_REPLY:]
        self.remarks.append(text)
        self.mid_task = self.interrupted = False

    def _note_other_message(self) -> None:
        """Note a message that is not the user's, if it comes after the agent has answered them."""
        if not self.mid_task:
            self._has_other_message = True

    def _keep_answer_to_user(self) -> None:
        """Close the turn if the agent now responds to a notification or a hook, whose answer must not replace it."""
        if self._has_other_message:
            self._close_reply()

    def _summary(self, step: Step) -> None:
        if step.output:
            self.latest[Label.SUMMARY] = quotation(Label.SUMMARY, _kept(step.output), self._when)

    def _injected(self, step: Step) -> None:
        if step.name == "kept prompt":
            return
        if step.name == "Claude Code":
            self._note_other_message()
            for path in _LISTED_PATH.findall(step.text.partition(note.CHANGED_MEANWHILE)[2]):
                self._edit(path, step.at)
        if step.name.startswith("hook") and len(step.text) > _LARGE_ADDITION and not self.has_acted:
            self._began_with_much = True
        # A skill's text or a message is not how a handoff arrives, whatever it holds.
        if step.name.startswith(("hook", "plugin", "Codex")) and (given := _own_handoff_in(step.text)):
            self._began_with_much = step.name != "plugin"
            self._rotated(given)
        elif step.name != "plugin" and (prompt := self._unanswered_prompt()):
            paths = (*prompt.image_paths, *_IMAGE_SOURCE.findall(step.text)) if prompt.images else ()
            self.dialogue[-1] = prompt._replace(image_paths=paths[: prompt.images])
            if len(step.text) > _LARGE_ADDITION or step.name.startswith("skill"):
                self._attach(_INJECTED)

    def _unanswered_prompt(self) -> Said | None:
        """Return the last prompt if the agent has done nothing since, so that what comes now is attached to it."""
        is_fresh = self.dialogue and self.dialogue[-1].is_prompt and not self.remarks and not self.calls
        return self.dialogue[-1] if is_fresh else None

    def _attach(self, kind: str) -> None:
        if prompt := self._unanswered_prompt():
            self.dialogue[-1] = prompt._replace(attached=prompt.attached | {kind})

    def _note_copy(self, original: str, copy: str) -> None:
        for place, said in enumerate(self.dialogue):
            if original in said.rows:
                self.dialogue[place] = said._replace(rows=(said.rows[0], *said.rows[1:][-1:], copy))

    def _prompt(self, step: Step) -> None:
        text = step.text
        if not step.name:
            text = self._without_own_handoff(text)
        if not text or prompt_detail(text) is PromptKind.PITBOARD:
            return
        self._close_reply()
        self._is_asked_for_handoff = False
        said = Said(
            label=Label.MESSAGE if step.kind is StepKind.PROMPT else Label.MID_TURN_MESSAGE,
            text=text,
            detail=f"{SENT_BY}{one_line(step.name, 40)}" if step.name else "",
            number=self.messages + 1,
            rows=(step.id,) if step.id and text == step.text else (),
            at=step.at,
            images=step.images,
            attached=frozenset([_INJECTED] if self._began_with_much else []),
        )
        self._began_with_much = False
        last = self._unanswered_prompt()
        if last and last.text == text and not last.images:  # It was sent again.
            self.dialogue[-1] = said._replace(number=last.number)
        else:
            self._add_to_dialogue(said)
            self.messages += 1
        self.calls.clear()
        self.mid_task = True
        self.interrupted = False

    def _without_own_handoff(self, prompt: str) -> str:
        """Take in a handoff of ours that a prompt names or holds, and return the user's own words around it."""
        if name := openings.named_in(prompt):
            given = store.read_own(Home.find(), name)
            if given and store.IMPORTED in given.about:
                return given.render().partition("\n")[2].strip()  # It counts as if the user had pasted it.
            if given:
                self._rotated(given)
            return ""
        given = _own_handoff_in(prompt)
        if not given:
            return prompt
        self._rotated(given)
        before, marker, rest = prompt.partition(note.MARKER)
        if before.startswith(OWN_OPENINGS) or f"from this handoff.\n{TAG} " in before:
            before = ""
        saved = given.render()
        known = {line.rstrip() for line in saved.split("\n")}
        lines = (marker + rest).split("\n")[1:]
        own = [line for line in lines if not line.strip() or not (line.rstrip() in known or _is_cut_from(saved, line))]
        return re.sub(r"\n{3,}", "\n\n", "\n".join([before, *own])).strip()

    def _add_to_dialogue(self, said: Said) -> None:
        self.dialogue.append(said)
        self._added_since_bounding += said.size
        if self._added_since_bounding > IN_A_FILE.most:
            self.dialogue = bounded(self.dialogue, IN_A_FILE)
            self._added_since_bounding = 0

    def _ending(self) -> list[Said]:
        """Return the agent's last words since the last prompt, with how its work stood."""
        if self.interrupted:
            return [Said(Label.REPLY, self.remarks[-1] if self.remarks else CUT, INTERRUPTED)]
        if not self.remarks:
            return []
        return [Said(Label.REPLY, self.remarks[-1], MID_WORK if self.mid_task else "")]

    def _close_reply(self) -> None:
        for said in self._ending():
            self._add_to_dialogue(said)
        self.remarks.clear()
        self.interrupted = self._has_other_message = False

    @property
    def _when(self) -> str:
        return f"after prompt {self.messages}" if self.messages else ""

    def _result(self, step: Step) -> None:
        for n, call in enumerate(self.calls):
            if call.id == step.id:
                self.calls[n] = call._replace(outcome=step.outcome)
                if step.outcome is StepOutcome.SUCCEEDED:
                    self.commands.tool_succeeded(call.name, call.text, step.output[:4000] or step.text[:4000])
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
            case StepKind.BRANCH:
                self.branch = text
            case StepKind.PLAN_MODE:
                self.in_plan_mode = bool(text)
                self.plan_file = step.name or self.plan_file
            case StepKind.ATTACHMENT:
                self._attach(text)
            case StepKind.COPY:
                self._note_copy(text, step.id)
            case StepKind.INTERRUPT if self.mid_task or self.remarks:
                self.interrupted = self.mid_task = True  # A reply that Esc has cut looks like a final one.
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
                details = self._when, f"kept in `{one_line(step.name, 400)}`" if step.name else ""
                unapproved = "no dialog has approved it" if label is Label.PLAN_DRAFT else ""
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
            self._add_to_dialogue(Said(Label.USER_COMMAND, f"$ {one_line(step.text, _LONGEST_TEXT)}", when))
        if step.output.strip() and self.dialogue and self.dialogue[-1].label is Label.USER_COMMAND:
            ran = self.dialogue[-1]
            self.dialogue[-1] = ran._replace(text=f"{ran.text[:_LONGEST_TEXT]}\n{_kept(step.output.strip())}")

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
        if not self.in_plan_mode:
            self.latest.pop(Label.PLAN_DRAFT, None)  # The planning is over, however it ended.

    def _rotated(self, given: Note) -> None:
        """Note a handoff. After a rotation in place the log still holds all that it does, so nothing is taken."""
        inherited = [block for name in note.ORDER for block in blocks.split(given.parts.get(name, ""))]
        known = {said.passage().body[:200] for said in self.dialogue if said.is_prompt}
        is_known = given.about.get("session") == self.session or any(b.body[:200] in known for b in inherited)
        if not is_known or not (self.has_acted or self.earlier):
            self._inherit(given, inherited)
        self.earlier = given
        self.messages_at_rotation = self.messages

    def _inherit(self, given: Note, inherited: list[Passage]) -> None:
        said = [from_passage(block) for block in inherited if block.label in _OF_THE_DIALOGUE]
        if last_reply := given.parts.get(note.LAST_REPLY):
            said.append(Said(Label.REPLY, Passage(None, last_reply).text))
        # A fork of a rotated session begins with copies of the prompts that its handoff also has.
        texts = {each.text: place for place, each in enumerate(said) if each.is_prompt}
        own = []
        for each in self.dialogue:
            place = None if self.has_acted else texts.get(mask(each.as_text()))
            if place is None:
                own.append(each)
            else:
                said[place] = each._replace(number=said[place].number)
        before = max((each.number for each in said), default=0)
        numbers = count(before + 1)
        own = [each._replace(number=next(numbers)) if each.number else each for each in own]
        if not own and said and said[-1].label is Label.REPLY and not said[-1].detail:
            self.remarks.append(said.pop().text)
            self.mid_task = False
        elif not own:
            self.remarks.extend(block.text[-2000:] for block in inherited if block.label is Label.REMARKS)
            self.mid_task = bool(said)
        self.dialogue = said + own
        self.messages = next(numbers) - 1
        for block in inherited:
            if block.label is Label.REPORT:
                self.reports.append(block)
            elif block.label and block.label not in _OF_THE_DIALOGUE:
                self.latest.setdefault(block.label, block)
            if block.label is Label.TASKS:
                self.inherited_tasks = block.text.split("\n")


def _with_earlier_tasks(lines: list[str], earlier: list[str]) -> list[str]:
    """Complete a task list that has outlived its session, whose log then names a task by its number alone."""
    now, before = ({found[1]: found for line in each if (found := _TASK.fullmatch(line))} for each in (lines, earlier))
    if all(found[2] for found in now.values()):
        return lines
    merged = {number: found[0] for number, found in before.items()}
    for number, found in now.items():
        merged[number] = found[0] + (before[number][2] if number in before and not found[2] else "")
    return list(merged.values())


def _is_cut_from(saved: str, line: str) -> bool:
    """Tell whether a line is one of the saved handoff's, as it was shortened to fit."""
    return CUT in line and all(piece.strip("> ") in saved for piece in line.split(CUT))


def _own_handoff_in(text: str) -> Note | None:
    """Return the handoff that a text holds. It is read from our own file, and never from the text.

    Its first line alone does not count, or a mention would bring in another conversation's prompts.
    """
    found = _HANDOFF.search(text)
    if not found:
        return None
    claimed = note.parse(text[found.start() :])
    saved = store.read_own(Home.find(), claimed.about.get("path", ""))
    if not saved or store.IMPORTED in saved.about:
        return None
    is_given = text.startswith(OWN_OPENINGS) or set(claimed.missing) <= set(saved.missing)
    return saved if is_given else None


def gather(path: str, log: Format, session: str = "", folder: str = "", ends_at: str = "") -> Facts:
    """Read a session's logs. `ends_at` is the id of the live conversation's last message, if that is known."""
    files = log.conversation_files(path)
    steps = StepReader(log, files, ends_at=ends_at)
    facts, undone = _read(steps, Facts(session, folder), [])
    if undone:  # That shows only after the turns in question have been taken in.
        facts, _ = _read(steps.again(), Facts(session, folder), undone)
    facts.dialogue = bounded(facts.dialogue, IN_A_FILE)
    for companion in log.companions(path):
        with suppress(OSError):
            for step in StepReader(log, [(companion, None)]):
                facts.add_subagents(step)
    return facts


def _read(steps: StepReader, facts: Facts, skipped: list[range]) -> tuple[Facts, list[range]]:
    """Return the facts, and the stretches of steps that the user undid."""
    prompts: dict[str, int] = {}
    undone, ahead = [], sorted(skipped, key=lambda stretch: -stretch.start)
    for number, step in enumerate(steps):
        if step.kind is StepKind.UNDO and step.id in prompts:
            undone.append(range(prompts[step.id], number))
        elif step.id and step.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT):
            put_last(prompts, step.id, number, 10_000)
        while ahead and ahead[-1].stop <= number:
            ahead.pop()
        if not ahead or number < ahead[-1].start or step.kind in _OUTLIVE_AN_UNDO:
            facts.add(step)
    return facts, undone
