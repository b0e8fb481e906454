"""A handoff as Markdown: a line of metadata in a comment, a title, and parts under fixed headings."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from pitboard.parsers.tools import HANDOFF_MARKER

OBJECTIVE = "Objective"
DECISIONS = "Decisions and constraints"
FILES = "Files changed"
VERIFICATION = "Verification"
FAILURES = "Failures and open questions"
NEXT = "Next action"
REQUIRED = (OBJECTIVE, DECISIONS, FILES, VERIFICATION, FAILURES, NEXT)
GOAL = "Goal from the user"
RECORDED = "Recorded by Pitboard"
LAST_REPLY = "Last reply to the user"
CONVERSATION = "Conversation so far"
FINDINGS = "Reports from subagents"
ORDER = (GOAL, OBJECTIVE, CONVERSATION, DECISIONS, FINDINGS, FILES, VERIFICATION, FAILURES, NEXT, RECORDED, LAST_REPLY)

MARKER = HANDOFF_MARKER
CHANGED_MEANWHILE = "These files changed meanwhile"  # After an undo, these words introduce a list of paths.
ASKED_FOR = "a handoff for your successor"  # These words are in every request for one.
_BY_NAME = {name.lower(): name for name in ORDER}
# Models also write "### 1. Objective", "## Decisions & Constraints:" and "**Next action**".
_HEADING = re.compile(r" {0,3}(?:#{1,4} +\**|\*\*)(?:\d[.)] *)?([A-Za-z &]+?)[:*# ]*")


@dataclass
class Note:
    parts: dict[str, str] = field(default_factory=dict)
    title: str = ""
    about: dict[str, str] = field(default_factory=dict)  # session, agent, cwd, path
    preface: str = ""

    @property
    def missing(self) -> list[str]:
        return [name for name in REQUIRED if not self.parts.get(name)]

    def render(self) -> str:
        # As escapes, a folder's odd characters can neither end the comment nor drive a terminal, and still read back.
        compact = json.dumps(self.about, ensure_ascii=False, separators=(",", ":"))
        about = "".join(json.dumps(c)[1:-1] if not c.isprintable() else c for c in compact).replace(">", "\\u003e")
        blocks = [f"{MARKER}{about} -->\n# Handoff: {self.title}".rstrip(": "), self.preface]
        blocks += [f"## {name}\n\n{self.parts[name]}" for name in ORDER if self.parts.get(name)]
        return "\n\n".join(block for block in blocks if block) + "\n"


def parse(text: str) -> Note:
    """Parse a handoff. What is under no known heading stays with the part above, or in the preface."""
    note, current, fenced = Note(), "", False
    lines: dict[str, list[str]] = {"": []}
    text = text.replace("\r\n", "\n").strip()
    if wrapped := re.fullmatch(r"(?s)(?:[^#]*?\n)?(`{3,})(?:markdown|md)?\n((?:#|\*\*).*)\n\1", text):
        text = wrapped[2]
    rows = text.split("\n")
    fences = [n for n, line in enumerate(rows) if line.lstrip().startswith("```") and line.count("```") == 1]
    paired = set(fences[: len(fences) // 2 * 2])  # one left open must not swallow the parts after it
    for number, line in enumerate(rows):
        fenced ^= number in paired
        heading = None if fenced or len(line) > 60 else _HEADING.fullmatch(line.rstrip())
        if heading and (name := _BY_NAME.get(heading[1].lower().replace("&", "and").strip())):
            current = name
            lines.setdefault(name, [])
        elif not current and line.startswith(MARKER):
            with suppress(ValueError, AttributeError, RecursionError):
                about = json.loads(line.strip().removeprefix(MARKER).removesuffix("-->"))
                note.about = {key: value for key, value in about.items() if isinstance(value, str)}
        elif not current and line.startswith("# Handoff"):
            note.title = line.removeprefix("# Handoff").strip(": ")
        else:
            lines[current].append(line)
    note.parts = {name: body for name, part in lines.items() if (body := "\n".join(part).strip("\n").rstrip())}
    note.preface = note.parts.pop("", "")
    return note


def quoted(text: str) -> str:
    """Quote someone's words, so that their own headings cannot pass for ours."""
    return "\n".join(f"> {line}" if line else ">" for line in text.strip().splitlines())


def bullets(items: list[str], otherwise: str = "") -> str:
    return "\n".join(f"- {item}" for item in items) or otherwise
