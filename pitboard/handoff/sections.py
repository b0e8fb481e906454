"""The parts of a handoff, worded from the facts of a session."""

import os
import re
from collections import Counter
from enum import StrEnum

from pitboard.handoff import blocks, note
from pitboard.handoff.blocks import MESSAGES, Label, Passage, listing, quotation
from pitboard.handoff.dialogue import as_passages
from pitboard.handoff.facts import Facts
from pitboard.parsers.questions import closing_question
from pitboard.parsers.steps import DONE, StepOutcome
from pitboard.support.masking import mask
from pitboard.support.text import as_prefix, one_line

NONE_FOUND = "None stated."
_BULLET = re.compile(r"(?:[-*+]|\d+[.)]) +")
_RETIRED = re.compile(r"(?i)\W*retired?\W*:\W*")
_MOST_CARRIED = 40
_EARLIER_ONES = "Some older decisions are only in the handoffs before this one."
_MOST_FILES, _LEAST_READ, _MOST_CHECKS = 26, 8, 10  # a longer list hides the ones that matter
IT_BEGAN = "It began:"
_TURN_IS_OVER = "that turn is over, and its reply says how far the plan got"
_RECENT_CALLS = 12  # an error from before these is history, and no open failure


def _items(part: str) -> list[str]:
    """Return the top-level bullets and paragraphs, each with the lines that continue it."""
    items: list[str] = []
    continues = False
    for line in part.splitlines():
        if line.strip() and continues and not _BULLET.match(line) and not _RETIRED.match(line):
            items[-1] += " " + line.strip()
        elif line.strip():
            items.append(_BULLET.sub("", line.strip(), 1) if _BULLET.match(line.strip()) else line.strip())
        continues = bool(line.strip())
    return items


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def carry(earlier: str, current: str) -> str:
    """Return `current`, plus each earlier item that it neither repeats nor retires with "Retired: <its words>"."""
    items = _items(current)
    retired = [_words(_RETIRED.sub("", item, 1)) for item in items if _RETIRED.match(item)]
    repeated = {_words(item) for item in items} | {_words(NONE_FOUND), "none", ""}

    def is_retired(words: str) -> bool:
        # A reason may follow the words, and a long item may be named by a part of it.
        return any(
            f" {words} " in f" {note} " or (note.count(" ") >= 1 and f" {note} " in f" {words} ") for note in retired
        )

    kept = [
        item
        for item in _items(earlier)
        if not _RETIRED.match(item) and _words(item) not in repeated and not is_retired(_words(item))
    ]
    if len(kept) > _MOST_CARRIED:  # agents reword them, so they would pile up
        kept = [item for item in kept if item != _EARLIER_ONES]
        kept = [*kept[: _MOST_CARRIED // 2], _EARLIER_ONES, *kept[-_MOST_CARRIED // 2 + 1 :]]
    own = "" if kept and _words(current) in (_words(NONE_FOUND), "none") else current
    # The old ones come first, so that trimming drops the newest decision before a standing rule.
    return "\n".join([*(f"- {item}" for item in kept), own if _BULLET.match(own) or not kept else f"\n{own}"]).strip()


class Sentence(StrEnum):
    """What Pitboard says in its own voice. The next handoff must not take it for the agent's."""

    NO_PROMPT = "The transcript holds no prompt."
    IN_HAND = "The task in hand is the user's latest prompt, read with the reply before it."
    NONE_IN_HAND = "The user's latest prompt has been answered. No task is in hand, unless that reply leaves one."
    ANSWERED_ONES = (
        "Rules that the user gave in any prompt hold, unless a later one changes them. A request or a go-ahead in an "
        "answered prompt was for its own turn: do not carry it out again, or take it for permission now."
    )
    # Handoffs that are already saved have these two.
    MAY_HAVE_MOVED = "Each prompt is the user's own words. Later ones may have changed the aim."
    ORDERS_HOLD = "What the user ordered or forbade in any prompt holds, unless a later one changes it."
    NO_EDIT = "No file was edited."
    NO_CHECK = "The agent was not seen to run a test, lint or build command."
    NO_FAILURE = "None seen."
    QUESTION = "The last reply ends with a question that the user has yet to answer."
    UNFINISHED = "The agent had not finished with the prompt below. Go on from where it stopped."
    UNFINISHED_FIRST = "The agent had not finished with the first prompt. Go on from where it stopped."
    PLAN_APPROVED = "The user has approved a plan for it, which is above. The planning is over."
    UNPROMPTED = "The agent was at work. Its orders are not in the transcript, so follow those you were started with."
    INTERRUPTED = "The user interrupted the agent's work on the last prompt. Ask before you take it up again."
    TURN_ENDED = "The turn ended with the reply below. Do what it leaves undone, or else ask what comes next."
    ANSWERED = "The turn ended with the last reply to the user. Do what it leaves undone, or else ask what comes next."
    ASK = "Ask the user what to do next."


def prose_of(part: str) -> str:
    """Return what an agent or the user wrote in a part, without anything that would pass for a labelled block."""
    lines = "\n\n".join(block.body for block in blocks.split(part) if not block.label).split("\n")
    kept = (line for line in lines if line not in tuple(Sentence) and not line.startswith(f"{IT_BEGAN} "))
    prose = re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip("\n")
    # Taking a line out can join a label to a quotation.
    return prose if prose == part else prose_of(prose)


def _prose(*texts: str) -> list[Passage]:
    return [Passage(None, text) for text in texts if text]


class Sections:
    def __init__(self, facts: Facts, base: str, written: dict[str, str], shows_reply: bool) -> None:
        """Give paths from `base`. `written` is the agent's own text. With `shows_reply`, another part has the reply."""
        self._facts, self._base, self._shows_reply = facts, base.rstrip("/"), shows_reply
        self._written = {name: prose_of(written.get(name, "")) for name in note.REQUIRED}
        self._earlier = {name: prose_of(text) for name, text in (facts.earlier.parts if facts.earlier else {}).items()}
        self._dialogue = as_passages(facts.dialogue, last_is_answered=not facts.mid_task)
        self._said = list(self._dialogue)  # Each is taken out as a part comes to hold it.

    def parts(self) -> dict[str, list[Passage]]:
        objective, next_action = self._objective(), self._next_action()
        replies = {block.body for block in (*self._said, *next_action)}  # an agent may pass a report on as it is
        return {
            note.OBJECTIVE: objective,
            note.CONVERSATION: self._said,
            note.DECISIONS: self._decisions(),
            note.FINDINGS: [report for report in self._facts.reports if report.body not in replies],
            note.FILES: self._files(),
            note.VERIFICATION: self._verification(),
            note.FAILURES: self._failures(),
            note.NEXT: next_action,
        }

    def _latest(self, *labels: Label) -> list[Passage]:
        return [block for label in labels if (block := self._facts.latest.get(label)) and block.body]

    def _with_inherited(self, label: Label, items: list[str], most: int, without: list[str] | None = None) -> list[str]:
        """Go on with the items of an earlier session, where this one has nothing newer about the same thing."""

        def subject(item: str) -> str:
            return item.split("`")[1] if item.startswith("`") else item

        newer = {subject(item) for item in (*items, *(without or ()))}
        inherited = [item for block in self._latest(label) for item in block.text.split("\n") if item != blocks.CUT]
        return [*items, *(item for item in inherited if subject(item) not in newer)][:most]

    def _objective(self) -> list[Passage]:
        goal, summary = self._latest(Label.GOAL), self._latest(Label.SUMMARY)
        if written := self._written[note.OBJECTIVE]:
            return [*_prose(written), *goal]
        prompts = [block for block in self._said if block.label is Label.MESSAGE]
        earlier = []
        if self._facts.messages <= self._facts.messages_at_rotation + 1:
            earlier = _prose(self._earlier.get(note.OBJECTIVE, ""), self._earlier.get(note.GOAL, ""))
        if not prompts:
            return [*earlier, *goal, *summary] or _prose(Sentence.NO_PROMPT)
        if len(prompts) == 1 and self._said[0] is prompts[0]:
            return [self._said.pop(0), *earlier, *goal, *summary]
        state = Sentence.IN_HAND if self._facts.mid_task else Sentence.NONE_IN_HAND
        if self._facts.interrupted:
            state = Sentence.INTERRUPTED
        return [*_prose(f"{state}\n{IT_BEGAN} {one_line(prompts[-1].text, 240)}"), *earlier, *goal, *summary]

    def _decisions(self) -> list[Passage]:
        decided = carry(self._earlier.get(note.DECISIONS, ""), self._written[note.DECISIONS])
        choices = self._with_inherited(Label.CHOICES, list(reversed(self._facts.choices.values())), 30)
        return [
            *_prose(decided, Sentence.ANSWERED_ONES if self._facts.messages > 1 or not decided else ""),
            listing(Label.CHOICES, choices, "latest first"),
            *map(self._with_its_state, self._latest(Label.APPROVED_PLAN)),
            *self._latest(Label.PLAN_DRAFT),
        ]

    def _with_its_state(self, plan: Passage) -> Passage:
        opening = max((block.number for block in self._dialogue if block.label is Label.MESSAGE), default=1)
        if (self._facts.mid_task and self._follows_plan(opening)) or _TURN_IS_OVER in plan.detail:
            return plan
        return plan._replace(detail=f"{plan.detail}; {_TURN_IS_OVER}")

    def _files(self) -> list[Passage]:
        facts = self._facts
        known = {*facts.edits, *facts.reads}

        def named(path: str) -> str:
            short = path.removeprefix(as_prefix(self._base)) if self._base else path
            is_unclear = any(other != path and other.endswith(f"/{short}") for other in known)
            return f"`{one_line(path if is_unclear else short, 400)}`"

        by_time = sorted(facts.edits, key=facts.edits.__getitem__)[::-1]
        by_use = sorted(facts.reads.keys() - facts.edits.keys(), key=lambda p: (-facts.reads[p].at(facts.moment), p))
        most = _MOST_FILES - min(_LEAST_READ, len(by_use))
        edited = self._with_inherited(Label.EDITED, [named(path) for path in by_time[:most]], _MOST_FILES)
        read = [named(path) for path in by_use[:_MOST_FILES]]
        read = self._with_inherited(Label.READ, read, max(_LEAST_READ, _MOST_FILES - len(edited)), edited)
        if others := Counter(
            os.path.dirname(path.removeprefix(as_prefix(self._base))) or "." for path in by_time[most:]
        ):
            folders = ", ".join(f"`{one_line(folder)}/`" for folder, _ in others.most_common(5))
            edited.append(f"{others.total()} more, mostly in {folders}")
        return [
            *_prose(self._written[note.FILES] or ("" if edited else Sentence.NO_EDIT)),
            listing(Label.EDITED, edited),
            listing(Label.READ, read),
        ]

    def _verification(self) -> list[Passage]:
        facts, commands = self._facts, self._facts.commands
        runs = list(reversed(commands.checks.values()))
        # Beyond the very latest, one that is run again and again is worth more than one that was tried once.
        older = sorted(runs[4:], key=lambda run: -max(commands.times_run.get(check, 0) for check in run.checks))
        chosen = {*runs[:4], *older[: _MOST_CHECKS - 4]}
        items = []
        for run in (run for run in runs if run in chosen):
            if run.outcome is StepOutcome.FAILED and run not in commands.failing.values():
                items.append(f"{run._replace(output='').words(self._base)}, but a later run that covers it passed")
            else:
                items.append(run.words(self._base))
        stale = sum(run.moment < facts.last_edit for run in chosen)
        detail = ""
        if stale:
            detail = "files were edited after " + ("all" if stale == len(chosen) else f"the oldest {stale}")
        items = self._with_inherited(Label.CHECKS, items, _MOST_CHECKS)
        if not runs and items:
            detail = "files were edited after all" if facts.edits else self._latest(Label.CHECKS)[0].detail
        written = self._written[note.VERIFICATION] or ("" if items else Sentence.NO_CHECK)
        return [*_prose(written), listing(Label.CHECKS, items, detail)]

    def _failures(self) -> list[Passage]:
        facts, written = self._facts, self._written[note.FAILURES]
        runs = list(dict.fromkeys(reversed(facts.commands.failing.values())))
        # One that is old, and was followed by edits and by a like check that passed, is left to Verification.
        settled_before = min(facts.last_edit, facts.moment - _RECENT_CALLS)
        runs = [run for run in runs if run.moment >= settled_before or not facts.commands.was_overtaken(run)]
        standing = [run for run in runs if run.checks][:3]
        standing += [run for run in runs if not run.checks and run.moment > facts.moment - _RECENT_CALLS][:3]
        items = []
        for run in standing:
            age = [f"{facts.moment - run.moment} tool calls ago"] if facts.moment > run.moment + 1 else []
            age += ["files were edited since"] if run.moment < facts.last_edit else []
            passed = (StepOutcome.SUCCEEDED, StepOutcome.ENDED)
            if run.checks and any(
                r.moment > run.moment and r.outcome in passed for r in facts.commands.checks.values()
            ):
                age.append("other checks have passed since")
            items.append(run.words(self._base) + (f" ({'; '.join(age)})" if age else ""))
        if written:
            return _prose(written)  # the checks under Verification have the same outcomes
        rerun = [run.words(self._base) for run in facts.commands.checks.values()]
        found = [listing(Label.FAILURES, self._with_inherited(Label.FAILURES, items, 6, rerun))]
        found += self._from_the_rotation(note.FAILURES, Label.EARLIER_FAILURES)
        found += _prose(Sentence.QUESTION) if closing_question(facts.final_reply) else []
        return [block for block in found if block.body] or _prose(Sentence.NO_FAILURE)

    def _from_the_rotation(self, part: str, label: Label) -> list[Passage]:
        """Return the agent's own account at the rotation before, which holds until the user asks for something else."""
        if not self._facts.earlier or self._facts.messages > self._facts.messages_at_rotation + 1:
            return []
        if written := self._earlier.get(part):
            return [quotation(label, written)]
        return [block for block in blocks.split(self._facts.earlier.parts.get(part, "")) if block.label is label]

    def _next_action(self) -> list[Passage]:
        facts, tasks = self._facts, self._tasks()
        if written := self._written[note.NEXT]:
            if facts.final_reply and not self._shows_reply:
                self._said.append(quotation(Label.REPLY, facts.final_reply))
            return [*_prose(written), *tasks]
        earlier = self._from_the_rotation(note.NEXT, Label.EARLIER_STEPS)
        if facts.final_reply and self._shows_reply:
            return [*_prose(Sentence.ANSWERED), *tasks, *earlier]
        if facts.final_reply:
            return [*_prose(Sentence.TURN_ENDED), quotation(Label.REPLY, facts.final_reply), *tasks, *earlier]
        if not facts.mid_task:
            return [*tasks, *earlier] if earlier else [*_prose(Sentence.ASK), *tasks]
        return [*self._unfinished_turn(), *earlier, *tasks, *self._progress()]

    def _unfinished_turn(self) -> list[Passage]:
        """Return its prompt, the reply which that answers, and all that was typed since."""
        start = max((n for n, block in enumerate(self._said) if block.label is Label.MESSAGE), default=0)
        if start > 0 and self._said[start - 1].label not in MESSAGES:
            start -= 1
        turn, self._said = self._said[start:], self._said[:start]
        if len(turn) > 1 and turn[0].label is Label.REPLY and turn[1].label is Label.MESSAGE and not turn[0].detail:
            turn[0] = turn[0]._replace(detail="before the prompt below")
        opening = (
            Sentence.UNFINISHED if any(block.label is Label.MESSAGE for block in turn) else Sentence.UNFINISHED_FIRST
        )
        first = [block for block in self._dialogue if block.label in MESSAGES][:1]
        words = Sentence.INTERRUPTED if self._facts.interrupted else opening
        if not first:
            return [*_prose(Sentence.UNPROMPTED), *turn]
        lines: list[str] = [words]
        if opening is Sentence.UNFINISHED_FIRST:
            lines.append(f"{IT_BEGAN} {one_line(first[0].text, 160)}")
        if self._follows_plan(next((block.number for block in turn if block.label is Label.MESSAGE), 1)):
            lines.append(Sentence.PLAN_APPROVED)
        return [*_prose("\n".join(lines)), *turn]

    def _follows_plan(self, prompt: int) -> bool:
        """Tell whether a plan was approved in the turn that this prompt began, with no newer draft."""
        this_turn = {f"after prompt {number}" for number in range(prompt, self._facts.messages + 1)}
        approved = any(plan.detail.partition(";")[0] in this_turn for plan in self._latest(Label.APPROVED_PLAN))
        return approved and not self._latest(Label.PLAN_DRAFT)

    def _tasks(self) -> list[Passage]:
        for block in self._latest(Label.TASKS):
            tasks = block.text.split("\n")
            if open_tasks := [task for task in tasks if not task.startswith(DONE)]:
                done = [task for task in tasks if task.startswith(DONE)]
                return [listing(Label.TASKS, open_tasks + done, block.detail)]
        return []

    def _progress(self) -> list[Passage]:
        ends = {StepOutcome.FAILED: " failed", StepOutcome.NONE: " has no result", StepOutcome.SUCCEEDED: " worked"}
        inside = as_prefix(self._base) if self._base else "\0"
        has_moved = self._facts.folder.rstrip("/") not in ("", self._base)

        def brief(text: str) -> str:
            """Shorten paths, but not in a command that ran in another folder, where that would change it."""
            return one_line(text.removeprefix(inside) if has_moved else text.replace(inside, ""), 110)

        calls = [
            f"{one_line(call.name, 60)} `{brief(mask(call.text))}`".removesuffix(" ``") + ends.get(call.outcome, "")
            for call in reversed(self._facts.calls)
        ]
        remarks = "\n\n".join(mask(remark)[-6000:] for remark in self._facts.remarks)
        return [quotation(Label.REMARKS, remarks), listing(Label.LATEST_CALLS, list(dict.fromkeys(calls)))]

    def recorded(self) -> list[Passage]:
        published = list(reversed(self._facts.commands.published))
        running = list(reversed(self._facts.commands.background.values()))
        return [
            listing(Label.BACKGROUND, running[:6]),
            listing(Label.PUBLISHED, self._with_inherited(Label.PUBLISHED, published, 12)),
            listing(Label.SKILLS, self._with_inherited(Label.SKILLS, list(reversed(self._facts.skills.values())), 12)),
        ]
