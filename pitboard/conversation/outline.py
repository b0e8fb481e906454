"""An outline of a log, kept in memory: what each step is, how it begins, and where the rest of it can be read."""

from dataclasses import dataclass
from typing import NamedTuple

from pitboard.conversation.reader import Place, StepReader, steps_at
from pitboard.parsers.base import Format
from pitboard.parsers.events import PromptKind
from pitboard.parsers.mutable_logs import Stamp, stamp_of
from pitboard.parsers.steps import SAID, Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tools import HANDOFF_MARKER, prompt_detail
from pitboard.support.masking import mask
from pitboard.support.text import one_line, plain

HANDOFF = "handoff"
_OPENING = 400
_MOST_OPEN = 500


@dataclass(slots=True, eq=False)
class Entry:
    kind: StepKind
    at: float  # never before the entry above it
    name: str
    id: str
    opening: str
    size: int  # characters
    place: Place
    log: Format
    closing: str = ""  # of a reply
    result: "Entry | None" = None  # of a tool call
    failed: bool = False
    undone: bool = False
    too_long: bool = False  # to be read at all

    @property
    def is_prompt(self) -> bool:
        return self.kind in (StepKind.PROMPT, StepKind.MID_TURN_PROMPT)

    def words(self, limit: int = 250) -> str:
        return one_line(mask(self.opening), limit)


class WholeText(NamedTuple):
    text: str  # masked and safe to print
    is_diff: bool = False


def whole_text(entry: Entry, most: int, around: str = "") -> WholeText:
    """Read an entry's text from the log.

    Past `most` characters it keeps the start, and the end or else the place of `around`.
    """
    if entry.too_long:
        where = f"byte {entry.place.position:,} of {entry.place.path}"
        return WholeText(plain(f"This record of {entry.size / 1e6:.0f} MB is too long to show. It is at {where}."))
    steps = (step for step in steps_at(entry.log, entry.place) if step.kind in SAID and _opening(step) == entry.opening)
    step = next((step for step in steps if step.id == entry.id or entry.is_prompt), None)
    if not step:
        return WholeText(f"{plain(mask(entry.opening))}\n(The log no longer has the rest.)".lstrip())
    text = step.whole_input() if step.whole_input else step.text or step.output
    if len(text) > most:
        head, tail = most * 3 // 4, most // 4
        found = text.lower().find(around.lower(), head) if around else -1
        start = len(text) - tail if found < 0 else max(head, found - tail // 2)
        text = f"{text[:head]}\n[… {len(text) - most:,} characters are not shown]\n{text[start : start + tail]}"
    return WholeText(plain(mask(text)), step.is_diff)


def _opening(step: Step) -> str:
    return (step.text or step.output)[:_OPENING]


class Outline:
    """One thread's entries. A refresh reads only what the log has gained."""

    def __init__(self, log: Format, path: str, of_subagent: bool = False) -> None:
        self._log = log
        self._path = path
        self._of_subagent = of_subagent
        self._forget()

    def _forget(self) -> None:
        self.entries: list[Entry] = []
        self._open: dict[str, Entry] = {}
        self._seen: dict[object, None] = {}
        self._stamp: Stamp | None = None
        self._end = 0

    def refresh(self) -> None:
        """Take in what the log has gained. A log that cannot be read has no entries."""
        try:
            parts = [(self._path, None)] if self._of_subagent else self._log.conversation_files(self._path)
            last = parts[-1][0]
            stamp = stamp_of(self._log, last)
            if stamp != self._stamp:
                if not self._stamp or not stamp.has_grown_from(self._stamp):
                    self._forget()
                self._read(StepReader(self._log, parts[-1:] if self._end else parts, self._end))
                self._stamp = stamp
        except OSError:
            self._forget()

    def _read(self, steps: StepReader) -> None:
        self.entries = self.entries.copy()  # the one before may be on screen
        for step in steps:
            self._take_oversized(steps)
            if step.by_subagent and not self._of_subagent:
                continue
            if step.kind in SAID and step.kind is not StepKind.QUEUED_PROMPT:
                self._add(step, steps.place)
            elif step.kind is StepKind.UNDO:
                start = next((n for n, e in enumerate(self.entries) if e.id == step.id and e.is_prompt), None)
                for entry in self.entries[start:] if start is not None else ():
                    entry.undone = True
        self._take_oversized(steps)
        self._end = steps.end

    def _add(self, step: Step, place: Place) -> None:
        kind, name = step.kind, step.name
        text = step.text
        if step.id:  # some logs write a record again, which a reader that starts after the first cannot know
            if (key := (kind, step.id, step.at)) in self._seen:
                return
            put_last(self._seen, key, None, _MOST_OPEN)
        if kind in (StepKind.PROMPT, StepKind.INJECTED, StepKind.SUMMARY):
            if HANDOFF_MARKER in text[:2000]:
                kind, name = StepKind.SUMMARY, HANDOFF
            elif kind is StepKind.PROMPT and prompt_detail(text) is PromptKind.PITBOARD:
                kind, name = StepKind.INJECTED, "Pitboard"
        at = max(step.at, self.entries[-1].at) if self.entries else step.at
        size = step.size or len(text or step.output)
        entry = Entry(kind, at, name, step.id, opening=_opening(step), size=size, place=place, log=self._log)
        entry.closing = text[-_OPENING:] if kind is StepKind.REPLY else ""
        if kind is StepKind.TOOL_RESULT and step.id in self._open:
            call = self._open.pop(step.id)
            call.result, call.failed = entry, step.outcome is StepOutcome.FAILED
            return
        if kind is StepKind.TOOL_CALL:
            put_last(self._open, step.id, entry, _MOST_OPEN)
        last = self.entries[-1] if self.entries else None
        if last and kind is last.kind is StepKind.THINKING and last.opening and text.startswith(last.opening):
            self.entries.pop()  # some logs repeat a thought each time that it grows
        self.entries.append(entry)

    def _take_oversized(self, steps: StepReader) -> None:
        """Give each line that is too long to read to the call that waits for a result. Nothing else gets that long."""
        while steps.oversized:
            place, size = steps.oversized.pop()
            if self._open:
                _, call = self._open.popitem()
                call.result = Entry(
                    StepKind.TOOL_RESULT, call.at, "", call.id, opening="", size=size, place=place, log=self._log
                )
                call.result.too_long = True
