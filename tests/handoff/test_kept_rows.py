"""An older Claude Code's unmarked or disordered rows give the same conversation as a newer one's."""

from itertools import permutations

from pitboard.parsers.claude.conversation import steps
from pitboard.parsers.steps import StepKind
from pitboard.parsers.tools import HANDOFF_MARKER
from tests.logs import iso

HUMAN = {"origin": {"kind": "human"}}


def row(key, parent, at, text, **fields):
    record = {"type": "user", "uuid": key, "parentUuid": parent, "timestamp": iso(1_800_000_000 + at)}
    return record | {"message": {"role": "user", "content": text}} | fields


def compaction(at, trigger="manual"):
    return row("cut", None, at, "", type="system", subtype="compact_boundary", compactMetadata={"trigger": trigger})


def rotated(is_marked):
    return [
        row("a", None, 1, "first", **HUMAN),
        row("b", "a", 2, "second", **HUMAN),
        compaction(10),
        row("a2", "cut", 1, "first", **HUMAN, **({"copyOf": "a"} if is_marked else {})),
        row("b2", "a2", 2, "second", **HUMAN, **({"copyOf": "b"} if is_marked else {})),
        row("note", "b2", 9, f"{HANDOFF_MARKER}x -->", **({"rowSource": "hook"} if is_marked else {})),
        row("command", "note", 8, "<command-name>/compact</command-name>"),
        row("c", "a2", 20, "instead of the second", **HUMAN),
    ]


def test_copies_are_no_new_prompts_and_a_rewind_to_one_undoes_its_original():
    found = list(steps(rotated(is_marked=False)))
    assert found == list(steps(rotated(is_marked=True)))
    assert [step.id for step in found if step.kind is StepKind.PROMPT] == ["a", "b", "c"]
    assert [step.id for step in found if step.kind is StepKind.UNDO] == ["b"]


def test_a_prompt_that_waited_for_a_compaction_is_still_the_users():
    for sender in (HUMAN, {}):
        records = [row("a", None, 1, "first", **sender), compaction(10), row("b", "cut", 9, "waited", **sender)]
        assert [step.text for step in steps(records) if step.kind is StepKind.PROMPT] == ["first", "waited"]


def test_a_prompt_stands_although_its_attachments_were_written_before_it():
    reply = {"type": "assistant", "message": {"content": [{"type": "text", "text": "done"}]}}
    rows = [
        row("start", None, 1, "", type="attachment"),
        row("early", "prompt", 2, "", type="attachment"),
        row("also-early", "early", 2, "", type="attachment"),
        row("prompt", "start", 3, "fix it", **HUMAN),
        row("late", "also-early", 3, "", type="attachment"),
    ]
    for order in permutations(rows):
        found = steps([*order, row("reply", "late", 4, "") | reply])
        assert [step.kind for step in found] == [StepKind.PROMPT, StepKind.REPLY]


def test_rows_of_one_moment_are_no_copies_of_each_other():
    built = {"origin": {"kind": "plugin"}, "rowSource": "hook"}
    records = [
        row("a", None, 1, "first", **HUMAN),
        row("b", "a", 2, "second", **HUMAN),
        compaction(10),
        row("a2", "cut", 9, "first", **built),
        row("b2", "a2", 2, "second", copyOf="b", **HUMAN),
        row("note", "b2", 9, f"{HANDOFF_MARKER}x -->", **built),
        row("c", "note", 20, "third", **HUMAN),
    ]
    assert StepKind.UNDO not in [step.kind for step in steps(records)]
