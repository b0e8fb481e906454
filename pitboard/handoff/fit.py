"""Making a handoff fit its room: by a stated order of priority, and saying what went."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from pitboard.handoff import blocks, note
from pitboard.handoff.blocks import CUT, MESSAGES, Label, Passage
from pitboard.handoff.blocks import length as length  # callers measure their own text the same way
from pitboard.handoff.note import Note

CAP = 9950  # Claude Code's is 10,000 UTF-16 units; beyond it the text becomes a 2 KB preview
_ALL = 1 << 30
_BARE_ANSWER = len("> okay")
_PREFACE = "the text above the first heading"
# Text without a label is mostly the agent's own. Among its parts, the first here is served first.
PRIORITY = (
    *(note.NEXT, note.GOAL, note.OBJECTIVE, note.DECISIONS, note.FAILURES, note.VERIFICATION, note.FILES),
    *(note.RECORDED, note.CONVERSATION, note.FINDINGS),
)
_NAMES_WHEN_LEFT_OUT = {
    Label.REPLY: "earlier replies",
    Label.USER_COMMAND: "commands that the user ran",
    Label.SUMMARY: "a compaction's summary",
    Label.APPROVED_PLAN: "the approved plan",
    Label.REPORT: "subagents' reports",
    Label.REMARKS: "the agent's latest remarks",
    Label.LATEST_CALLS: "its last tool calls",
    Label.READ: "the files read",
}


class _Entry(NamedTuple):
    part: str
    block: Passage


class _Claim(NamedTuple):
    entries: list[int]  # served in this order
    each: int
    together: int = _ALL


def _claims(entries: list[_Entry]) -> Iterator[_Claim]:
    """Yield the claims on the room in their order of priority, which docs/handoffs.md gives in words."""

    def labelled(*labels: Label) -> list[int]:
        return [n for n in reversed(range(len(entries))) if entries[n].block.label in labels]

    def prose(*parts: str) -> list[int]:
        return [n for part in parts for n, entry in enumerate(entries) if entry.part == part and not entry.block.label]

    def size(n: int) -> int:
        return length(entries[n].block.body)

    every, replies = labelled(*MESSAGES), labelled(Label.REPLY, Label.USER_COMMAND)
    opening = max(labelled(Label.MESSAGE), default=0)
    current = [n for n in every if n >= opening]  # the turn's prompt, and what was typed during it
    last_reply = prose(note.LAST_REPLY) or [n for n in replies if n > max(every, default=-1)][:1]
    answered = [n - 1 for n in current if n - 1 in replies]
    in_hand = last_reply or [*current, *answered]
    # The first, and then from the latest back. A bare "yes" says nothing without the reply that it answers.
    messages = [n for n in [*every[-1:], *every[:-1]] if size(n) > _BARE_ANSWER or n in current]
    lists = labelled(Label.TASKS, Label.BACKGROUND, Label.CHOICES, Label.FAILURES, Label.EDITED, Label.CHECKS)
    lists += labelled(Label.READ)
    done = labelled(Label.SKILLS, Label.PUBLISHED)
    plans = labelled(Label.APPROVED_PLAN, Label.PLAN_DRAFT)
    earlier = labelled(Label.EARLIER_STEPS, Label.EARLIER_FAILURES)
    reports, remarks = labelled(Label.REPORT), labelled(Label.REMARKS)
    # The reply that ended an earlier turn has the gist of that turn's reports.
    this_turn = tuple(f"prompt {entries[n].block.number}" for n in current)
    new_reports = [n for n in reports if entries[n].block.detail.endswith(this_turn)]

    own_parts = prose(*PRIORITY)
    skills = labelled(Label.SKILLS)
    summary = labelled(Label.SUMMARY)
    plans_in_hand = [n for n in plans if entries[n].block.detail.partition(";")[0].endswith(this_turn)]

    # First comes the start of everything essential.
    yield _Claim(prose(*PRIORITY, _PREFACE), each=400)
    yield _Claim([*current[:1], *messages[:1], *labelled(Label.GOAL), *prose(note.GOAL, note.RECORDED)], each=900)
    yield _Claim(messages, each=300, together=2500)
    yield _Claim(own_parts, each=1200, together=4500)
    yield _Claim([*lists, *done], each=250)
    yield _Claim([*plans, *remarks], each=300)

    # Then comes the work in hand: the request, and the reply that it answers.
    yield _Claim(in_hand, each=1200, together=4800)
    yield _Claim([n for n in in_hand if n in current or size(n) < 4400], each=4400, together=4800)

    # Then come the other prompts, the plan that is being followed, and the lists.
    yield _Claim(messages, each=300, together=5500)
    yield _Claim([*lists, *skills], each=500)
    if not last_reply:
        yield _Claim(plans_in_hand, each=3000)
    yield _Claim(messages, each=950, together=6500)
    yield _Claim(lists, each=1100)
    yield _Claim(own_parts, each=CAP // 3)

    # Then comes more of each of these.
    yield _Claim([*done, *labelled(Label.LATEST_CALLS), *earlier, *new_reports[:3], *answered], each=600)
    yield _Claim([*plans, *remarks], each=1500)
    yield _Claim([*messages, *every], each=1500)
    yield _Claim([*own_parts, *lists, *done], each=_ALL)
    yield _Claim(plans_in_hand, each=5000)
    yield _Claim([*summary, *new_reports[:3], *earlier, *replies[:3]], each=1200)
    yield _Claim([*in_hand, *plans], each=_ALL)

    # Earlier replies and reports get what is left.
    yield _Claim([*new_reports, *replies], each=400)
    yield _Claim([*new_reports, *summary, *replies[:3], *messages], each=3000)
    yield _Claim([*replies, *reports, *summary], each=2000)
    yield _Claim(list(reversed(range(len(entries)))), each=_ALL)


def _share(entries: list[_Entry], spare: int) -> dict[int, Passage]:
    kept: dict[int, Passage] = {}
    sizes = [0] * len(entries)
    for claim in _claims(entries):
        left = claim.together
        for n in claim.entries:
            room = min(claim.each, left, sizes[n] + spare)
            grows = room > sizes[n] and kept.get(n) is not entries[n].block
            if grows and (block := blocks.cut(entries[n].block, room - 2)):
                size = length(block.render()) + 2
                kept[n], spare, sizes[n] = block, spare - size + sizes[n], size
            left -= sizes[n]
    return kept


def _notice(entries: list[_Entry], kept: dict[int, Passage], path: str | None) -> str:
    parts = dict.fromkeys(entry.part for n, entry in enumerate(entries) if kept.get(n) != entry.block)
    gone = [entry.block for n, entry in enumerate(entries) if n not in kept]
    names = list(dict.fromkeys(_NAMES_WHEN_LEFT_OUT[b.label] for b in gone if b.label in _NAMES_WHEN_LEFT_OUT))
    if numbers := [block.number for block in gone if block.number]:
        names.insert(0, f"{len(numbers)} prompts, from {numbers[0]} to {numbers[-1]}")
    left_out = f" Left out: {', '.join(names)}." if names else ""
    where = f"The whole handoff is in `{path}`." if path else "The old transcript has it all."
    return f"Shortened at each {CUT}, in: {'; '.join(parts) or 'the title'}.{left_out} {where}"


def shortened(whole: Note, cap: int) -> Note:
    if length(whole.render()) <= cap:
        return whole
    texts = {_PREFACE: whole.preface} | {name: whole.parts.get(name, "") for name in note.ORDER}
    entries = [_Entry(name, block) for name, text in texts.items() for block in blocks.split(text)]
    bare = replace(
        whole, title=whole.title[:200], preface="", parts={n: "." for n, text in whole.parts.items() if text}
    )
    spare = cap - length(bare.render()) - 200
    while True:  # the notice's own length depends on what goes
        kept = _share(entries, spare)
        parts = {name: CUT for name in note.REQUIRED if texts[name]}
        for name, numbers in groupby(sorted(kept), key=lambda n: entries[n].part):
            parts[name] = blocks.join([kept[n] for n in numbers])
        preface = f"{parts.pop(_PREFACE, '')}\n\n{_notice(entries, kept, whole.about.get('path'))}".strip()
        result = replace(bare, parts=parts, preface=preface)
        if (excess := length(result.render()) - cap) <= 0 or not kept:
            return result
        spare -= max(excess, 20)


def fit(whole: Note, cap: int = CAP) -> str:
    return blocks.start_of(shortened(whole, cap).render(), cap)
