"""Long conversations, stitched from real ones. Few published sessions grow large enough for a rotation to matter."""

import random
from collections.abc import Sequence
from itertools import pairwise

from pitboard.ledger.read.analysis import CallColumns
from pitboard.parsers.events import TimelineEvent, TimelineKind
from pitboard.reports.replay.conversation import Conversation

_MODEL = "claude-opus-5-6"
_LIFETIME = 3600
_LARGEST_CONTEXT = 950_000
_MOST_PARTS = 8
_FEWEST_CALLS = 10


def stitched(real: Sequence[Conversation], seed: int, conversations: int = 40) -> list[Conversation]:
    """Return conversations that each do one to eight real ones in turn, with their growth, output and pauses."""
    dice = random.Random(seed)
    parts = [each for each in real if each.length >= _FEWEST_CALLS]
    pauses = [
        later - at
        for each in parts
        for (at, later), ends_task in zip(pairwise(each.thread.calls.at), each.ends_task, strict=False)
        if ends_task
    ]
    return [_one(dice.choices(parts, k=dice.randint(1, _MOST_PARTS)), pauses, dice) for _ in range(conversations)]


def _one(parts: list[Conversation], pauses: list[float], dice: random.Random) -> Conversation:
    first = parts[0]
    rows = []
    prompts = []
    now, context, cached = first.thread.calls.at[0], first.restart.fixed_start, 0
    for part in parts:
        calls = part.thread.calls
        for index in range(len(calls.at)):
            gap = calls.at[index] - calls.at[index - 1] if index else dice.choice(pauses)
            context += max(0, calls.context[index] - calls.context[index - 1]) if index else 0
            if context > _LARGEST_CONTEXT:
                break
            now += max(1, gap)
            if not index or part.ends_task[index - 1]:
                prompts.append(TimelineEvent("", "", "", now - 0.5, 0, TimelineKind.PROMPT))
            read = cached if gap < _LIFETIME else 0
            written = context - read
            row = calls.call(index)._replace(at=now, model=_MODEL, fast=False, input=0, epoch=0, context=context)
            rows.append(row._replace(cache_read=read, cache_write=written, write_1h=written))
            cached = context
    columns = {name: [getattr(row, name, False) for row in rows] for name in CallColumns._fields}
    thread = first.thread.with_calls(CallColumns(**columns))
    thread.timeline = prompts
    return Conversation(thread, first.restart, first.plan, has_plan=True)
