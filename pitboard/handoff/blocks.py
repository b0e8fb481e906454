"""The blocks within a handoff's parts. Pitboard's own have a label, by which they are ranked and read back."""

import re
from enum import StrEnum
from typing import NamedTuple

from pitboard.handoff.note import bullets, quoted

CUT = "[…]"
_SHORTEST_CUT = 100  # less than this says nothing
_OPENING = 700  # of a message, which is where people say what they want
_LEAST_PROSE = 0.8  # the share of letters and spaces in a line that somebody wrote
_LONGEST_RUN = 12  # lines of bulk that are left as they are


class Label(StrEnum):
    """These words are part of the format: a later handoff finds the blocks of this one by them."""

    MESSAGE = "Prompt"
    MID_TURN_MESSAGE = "Mid-turn prompt"
    REPLY = "The agent replied"
    USER_COMMAND = "The user ran"
    SUMMARY = "The agent's summary at its last compaction"
    GOAL = "The goal in force"
    CHOICES = "The user's answers in dialogs"
    APPROVED_PLAN = "The plan that the user approved"
    PLAN_DRAFT = "The latest plan draft"
    REPORT = "A subagent reported"
    EDITED = "Edited, latest first"
    READ = "Read most and most lately"
    CHECKS = "Checks, each with its last outcome, latest first"
    FAILURES = "Failures that no later run cleared"
    TASKS = "The task list"
    REMARKS = "Since then the agent said"
    LATEST_CALLS = "Its last tool calls, latest first"
    EARLIER_STEPS = "The next steps at the rotation before, of which some may be done"
    EARLIER_FAILURES = "What was open at the rotation before"
    PUBLISHED = "Committed, pushed or opened, latest first"
    BACKGROUND = "Sent to the background, and not seen to end"
    SKILLS = "Skills that were loaded, and need loading again for use"


MESSAGES = (Label.MESSAGE, Label.MID_TURN_MESSAGE)
_LABELLED = re.compile(
    rf"(?m)^({'|'.join(map(re.escape, Label))})(?: (\d{{1,9}}))?(?: \((.*)\))?:((?:\n(?:>|- ).*)+)\n*"
)


class Passage(NamedTuple):
    label: Label | None  # None for text that an agent or the user wrote, and for Pitboard's single sentences
    body: str  # as Markdown: a quotation or a list, if there is a label
    detail: str = ""
    number: int = 0  # of a message, counted through the agent's whole chain

    @property
    def text(self) -> str:
        """Return the body without the quotation's or the list's marks."""
        return re.sub(r"(?m)^(?:> ?|- )", "", self.body)

    def render(self) -> str:
        if not self.label:
            return self.body
        number = f" {self.number}" if self.number else ""
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.label}{number}{detail}:\n{self.body}"


def quotation(label: Label, text: str, detail: str = "", number: int = 0) -> Passage:
    return Passage(label, quoted(text), detail, number)


def listing(label: Label, items: list[str], detail: str = "") -> Passage:
    return Passage(label, bullets(items), detail)


def split(part: str) -> list[Passage]:
    blocks, position = [], 0
    for found in _LABELLED.finditer(part):
        if found[1] in MESSAGES and not found[2]:
            continue  # someone's own heading
        blocks.append(Passage(None, part[position : found.start()].strip("\n")))
        blocks.append(Passage(Label(found[1]), found[4].strip("\n"), found[3] or "", int(found[2] or 0)))
        position = found.end()
    return [block for block in (*blocks, Passage(None, part[position:].strip("\n"))) if block.body.strip()]


def join(blocks: list[Passage]) -> str:
    return "\n\n".join(block.render() for block in blocks if block.body)


def length(text: str) -> int:
    """Return a length in UTF-16 units, as Claude Code counts."""
    return len(text.encode("utf-16-le", "replace")) // 2


def start_of(text: str, room: int) -> str:
    return text.encode("utf-16-le", "replace")[: max(0, room) * 2].decode("utf-16-le", "ignore")


def cut(block: Passage, room: int) -> Passage | None:
    """Return the block within `room`, or None if too little of it would be left."""
    if length(block.render()) <= room:
        return block
    room -= length(block._replace(body="").render())
    if room < _SHORTEST_CUT:
        return None
    if block.label in MESSAGES:
        body = _both_ends(without_bulk(block.body, margin="> "), room, max(room // 2, min(_OPENING, room * 4 // 5)))
    elif block.label in (Label.REPLY, Label.USER_COMMAND):
        body = _both_ends(block.body, room, room // 2)
    elif block.label is Label.REMARKS:
        body = _both_ends(block.body, room, 0)
    elif block.label and block.body.startswith("- "):
        body = _first_items(block.body, room)
    else:
        body = _head(block.body, room - 10)
        if not block.label and body.count("```") % 2:
            body += "\n```"
        body += f" {CUT}" if block.label else f"\n{CUT}"
    return block._replace(body=body) if body else None


def _head(text: str, room: int) -> str:
    """Return the start of a text, ending with a line or a word if one ends near enough."""
    kept = start_of(text, room)
    end = next((at for mark in "\n " if (at := kept.rfind(mark, max(1, len(kept) - 40))) > 0), len(kept))
    return kept[:end].rstrip()


def _both_ends(quote: str, room: int, opening: int) -> str:
    if length(quote) <= room:
        return quote
    head = _head(quote, opening - 4) or ">"
    tail = _head(quote[::-1], room - length(head) - 8)[::-1].lstrip("> ")
    return f"{head} {CUT} {tail}"


def _first_items(items: str, room: int) -> str:
    kept = start_of(items, room - len(f"\n- {CUT}")).rpartition("\n")[0]
    return f"{kept}\n- {CUT}" if kept else ""


def without_bulk(text: str, margin: str) -> str:
    """Shorten what was pasted after a message's opening: fenced text, and long runs of lines that are not prose.

    `margin` starts each line, as the mark of a quotation does.
    """
    kept: list[str] = []
    run: list[str] = []
    opening = 0
    is_fenced = False
    for line in text.split("\n"):
        words = line[len(margin) :]
        is_fence = words.lstrip().startswith("```")
        is_fenced ^= is_fence
        is_bulk = is_fenced or is_fence or _is_mostly_symbols(words)
        if (opening > _OPENING or is_fenced or run) and (is_bulk or (run and not words)):
            run.append(line)
            continue
        kept += [*_ends_of(run, margin), line]
        opening += len(words)
        run = []
    return "\n".join(kept + _ends_of(run, margin))


def _is_mostly_symbols(line: str) -> bool:
    prose = sum(character.isalpha() or character == " " for character in line.strip())
    return prose < _LEAST_PROSE * len(line)


def _ends_of(run: list[str], margin: str) -> list[str]:
    if len(run) <= _LONGEST_RUN:
        return run
    return [*run[:4], f"{margin}{CUT}", *run[-2:]]
