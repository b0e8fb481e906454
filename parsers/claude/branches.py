"""Which of a transcript's turns still stand.

A rewind leaves the old records in the file, and hangs what comes next on an earlier one. After a rotation in place,
that earlier record can be one of the kept dialogue, which stands for the turn that it came from.
"""

from typing import NamedTuple

from pitboard.parsers.base import Json, string
from pitboard.parsers.steps import put_last
from pitboard.parsers.tools import HANDOFF_MARKER

ENDING = "pitboard-ending"
_REMEMBERED_RECORDS = 20_000
_REMEMBERED_EARLY = 100
_COMPARED = 80  # characters at the start of a prompt, which shortening leaves as they are


def ending_at(message: str) -> Json:
    """Return a record for the end of the live conversation. A rewind reaches the log only with the next prompt."""
    return {"type": ENDING, "parentUuid": message}


class _Place(NamedTuple):
    turn: int  # the number of prompts up to and including this record
    prompt: str  # the id of the last of them


class Branches:
    def __init__(self) -> None:
        self._prompts: list[str] = []  # the ids of those that stand
        self._openings: list[str] = []  # how each of them begins
        self._places: dict[str, _Place] = {}  # by the record's id
        # An attachment can be written before its ancestors. This has such records' ids, by that of their parent.
        self._early_children: dict[str, list[str]] = {}
        self._early: dict[str, None] = {}  # the same ids, in order, so that the oldest can be dropped
        self._began_at_root = False
        self._boundary = ""  # the id of a compaction's record, until the first message after it

    def has_seen(self, key: object) -> bool:
        return string(key) in self._places

    def note_prompt(self, record: Json, text: str) -> str:
        """Note a prompt, and return the id of the first prompt that it undoes, or ""."""
        undone = self._go_back_to_parent(record)
        self._began_at_root |= not self._prompts and record.get("parentUuid", "") is None
        self._prompts.append(string(record.get("uuid")))
        self._openings.append(text[:_COMPARED])
        self._place(record, len(self._prompts))
        return undone

    def note_continuation(self, record: Json) -> str:
        """Note a record that proves where the conversation goes on. Return the first prompt that it undoes, or ""."""
        undone = self._go_back_to_parent(record)
        self._place(record, len(self._prompts))
        return undone

    def _go_back_to_parent(self, record: Json) -> str:
        """Drop the prompts that came after a record's parent, and return the first of them, or ""."""
        turn = self._parents_turn(record)
        undone = self._prompts[turn] if turn < len(self._prompts) else ""
        del self._prompts[turn:], self._openings[turn:]
        self._boundary = ""
        return undone

    def note_kept(self, record: Json, text: str) -> None:
        """Note a message that a rotation put into the fresh history: a copy, a rebuilt prompt or the handoff."""
        parents_turn = self._parents_turn(record)
        first_candidate = 0 if self._boundary else parents_turn
        if self.has_seen(record.get("copyOf")):
            turn = self._turn_of(record["copyOf"])
        elif text[:_COMPARED] in self._openings[first_candidate:]:
            turn = self._openings.index(text[:_COMPARED], first_candidate) + 1
        else:
            self._place(record, len(self._prompts) if HANDOFF_MARKER in text else parents_turn)
            self._boundary = ""
            return
        if self._boundary:  # A rewind to the first kept prompt hangs the next one on the compaction's record.
            self._place({"uuid": self._boundary}, max(0, turn - 1))
            self._boundary = ""
        self._place(record, turn)

    def note_other(self, record: Json) -> None:
        key, parent = string(record.get("uuid")), string(record.get("parentUuid"))
        if parent and (parent in self._early or not self.has_seen(parent)):
            put_last(self._early, key, None, _REMEMBERED_EARLY)
            put_last(self._early_children, parent, [*self._early_children.get(parent, ()), key], _REMEMBERED_EARLY)
        self._place(record, self._parents_turn(record))
        if record.get("subtype") == "compact_boundary":
            self._boundary = string(record.get("uuid"))

    def _parents_turn(self, record: Json) -> int:
        if record.get("parentUuid", "") is None and record.get("type") != "system" and self._began_at_root:
            return 0
        return self._turn_of(string(record.get("parentUuid")))

    def _turn_of(self, key: str) -> int:
        """Return a record's turn. One that is unknown, or whose turn was undone, counts as of the latest turn."""
        turn, prompt = self._places.get(key, (len(self._prompts), ""))
        stands = not prompt or self._prompts[turn - 1 : turn] == [prompt]
        return turn if stands else len(self._prompts)

    def _place(self, record: Json, turn: int) -> None:
        if key := string(record.get("uuid")):
            self._places[key] = _Place(turn, self._prompts[turn - 1] if turn else "")
            if key not in self._early:
                for child in self._early_children.pop(key, ()):
                    self._early.pop(child, None)
                    self._place({"uuid": child}, turn)
        if len(self._places) > 2 * _REMEMBERED_RECORDS:
            recent = list(self._places.items())[_REMEMBERED_RECORDS:]
            self._places = {key: _Place(n + 1, key) for n, key in enumerate(self._prompts)} | dict(recent)
