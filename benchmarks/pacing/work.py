"""The work that simulated agents do: sessions taken from real logs, or generated."""

import random
from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.threads import Thread, sessions_in
from pitboard.support.home import Home

_LONGEST_GAP = 600  # a longer one within a task was a person away from a dialog
_FEWEST_CALLS = 5


class Turn(NamedTuple):
    """One model call."""

    gap: float  # seconds from its request to the next
    context: int
    output: int
    subagents: tuple[tuple["Turn", ...], ...] = ()  # that it starts, and that run side by side


Task = tuple[Turn, ...]
Script = tuple[Task, ...]  # a session


def _turns(thread: Thread) -> list[Turn]:
    calls = thread.calls
    gaps = [min(_LONGEST_GAP, max(1, later - at)) for at, later in pairwise(calls.at)] + [10]
    return [Turn(*each) for each in zip(gaps, calls.context, calls.output, strict=True)]


def from_logs(folder: Path) -> list[Script]:
    scripts = []
    with TemporaryDirectory() as home:
        workspace = Workspace.open([str(folder)], Home(home)).refresh()
        for _, threads in sessions_in(workspace, Scope(), tools=False):
            main = next((thread for thread in threads if not thread.name), None)
            if not main or len(main) < _FEWEST_CALLS:
                continue
            times, launched = main.calls.at, defaultdict(list)
            for thread in threads:
                if thread.is_subagent:
                    launched[max(0, bisect_right(times, thread.calls.at[0]) - 1)].append(tuple(_turns(thread)))
            turns = [
                turn._replace(gap=5, subagents=tuple(launched[index])) if index in launched else turn
                for index, turn in enumerate(_turns(main))
            ]
            starts = sorted({0, len(turns), *(bisect_right(times, prompt.at) for prompt in main.prompts)})
            tasks = [(*turns[start : end - 1], turns[end - 1]._replace(gap=10)) for start, end in pairwise(starts)]
            scripts.append(tuple(tasks))
    if not scripts:
        raise SystemExit(f"{folder} holds no session of {_FEWEST_CALLS} calls or more.")
    return scripts


def generated(sessions: int = 60, seed: int = 1) -> list[Script]:
    """Log-normal sizes and timings."""
    draw = random.Random(seed)

    def turns(count: int, context: int, may_launch: bool) -> Task:
        made = []
        for _ in range(count):
            context += min(30_000, int(draw.lognormvariate(6.5, 1.1)))
            launches = draw.randint(1, 3) if may_launch and draw.random() < 0.015 else 0
            subagents = tuple(turns(1 + int(draw.lognormvariate(1.6, 0.9)), 15_000, False) for _ in range(launches))
            gap = min(_LONGEST_GAP, 1 + draw.lognormvariate(2, 1))
            made.append(Turn(gap, context, int(draw.lognormvariate(5.2, 1.1)), subagents))
        return tuple(made)

    scripts = []
    for _ in range(sessions):
        tasks, context = [], 25_000
        for _ in range(1 + int(draw.lognormvariate(1, 0.9))):
            tasks.append(turns(min(80, 1 + int(draw.lognormvariate(1.5, 1))), context, True))
            context = tasks[-1][-1].context
        scripts.append(tuple(tasks))
    return scripts
