"""Did cached input per task halve, with no rise in harm? And is there enough to tell?"""

from collections import defaultdict
from math import exp, sqrt
from typing import NamedTuple

from pitboard.reports.compare.sides import Side
from pitboard.reports.compare.tasks import AgentWork
from pitboard.support.text import count

FEWEST_TASKS = 10  # completed, on each side
_FEWEST_AGENTS = 10
_Z_INTERVAL = 1.645  # 90%, two-sided
_Z_HARM = 2.0  # stricter than one test would need, because five are made
HARMS = {
    "rereads": "files read again",
    "failed_tests": "failed test runs",
    "reverted_edits": "reverted edits",
    "interruptions": "interruptions",
    "corrections": "corrections",
}


class Conclusion(NamedTuple):
    result: str  # halved, halved_with_harm, not_halved or too_little
    headline: str
    detail: str
    ratio: float | None = None  # of cached input per task, second side to first
    interval: tuple[float, float] | None = None
    rises: tuple[str, ...] = ()  # keys of HARMS


def judge(first: Side, second: Side) -> Conclusion:
    sizes = f"{first.completed:,} and {second.completed:,} completed tasks"
    before, after = first.per_task("cache_read"), second.per_task("cache_read")
    ratio = after / before if before and after is not None else None
    if min(first.completed, second.completed) < FEWEST_TASKS:
        needs = f"There are {sizes}; each side needs {count(FEWEST_TASKS, 'task')}."
        return Conclusion("too_little", "Too little to tell.", needs, ratio)
    if ratio is None:
        return Conclusion("too_little", "Too little to tell.", "The first side has no cached input to compare with.")
    spread = exp(_Z_INTERVAL * sqrt(_relative_variance(first) + _relative_variance(second)))
    low, high = ratio / spread, ratio * spread
    rises = tuple(key for key in HARMS if _rose(first, second, key))
    detail = f"It is {ratio:.0%} of the first side's (90% interval {low:.0%} to {high:.0%}), over {sizes}."
    if low < 0.5 < high:
        detail += " Tasks vary so much that more of them could change this answer."
    harm = f"harm rose: {', '.join(HARMS[key] for key in rises)}" if rises else ""
    if ratio > 0.5:
        result, headline = "not_halved", "Cached input per task did not halve" + (f", and {harm}." if harm else ".")
        detail += "" if harm else " No sign of harm rose beyond chance."
    elif harm:
        result, headline = "halved_with_harm", f"Cached input per task halved, but {harm}."
    else:
        result, headline = "halved", "Cached input per task halved, with no rise in harm beyond chance."
    return Conclusion(result, headline, detail, ratio, (low, high), rises)


def _mean_and_variance(side: Side, key: str) -> tuple[float, float]:
    """The mean per task, and that mean's variance.

    One agent's tasks resemble each other, so where there are enough agents they are taken as the sample too.
    """
    mean = side.totals[key] / len(side.tasks)
    by_task = [task.counts[key] - mean for task in side.tasks]
    by_agent: dict[AgentWork, float] = defaultdict(float)
    for task, deviation in zip(side.tasks, by_task, strict=True):
        by_agent[task.agent] += deviation
    samples = [by_task, list(by_agent.values())] if len(by_agent) >= _FEWEST_AGENTS else [by_task]
    squares = max(sum(each * each for each in sample) * len(sample) / (len(sample) - 1) for sample in samples)
    return mean, squares / len(side.tasks) ** 2


def _relative_variance(side: Side) -> float:
    mean, variance = _mean_and_variance(side, "cache_read")
    return variance / mean**2 if mean else 0


def _rose(first: Side, second: Side, key: str) -> bool:
    (before, variance_before), (after, variance_after) = (_mean_and_variance(side, key) for side in (first, second))
    return after - before > _Z_HARM * sqrt(variance_before + variance_after)
