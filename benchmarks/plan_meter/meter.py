"""Three agents that replay real sessions on one plan, and the readings that its meter would give."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from math import floor
from typing import NamedTuple

from pitboard.parsers.events import Reading
from pitboard.reports.threads import Thread
from pitboard.support.config import Plan
from pitboard.usage import weight_fit
from pitboard.usage.model_names import family
from pitboard.usage.plan_change import WindowWork
from pitboard.usage.weight_fit import Loads, TimedLoad
from pitboard.usage.weights import PlanWeights, weight

AGENTS = 3
MOST_UNSEEN = 0.15
_MINUTES = 300
_CALLS_A_WINDOW = 800  # calls of average weight that fill it
_LONGEST_GAP = 600
_NOISE = 0.1  # on what the meter counts for each call
_BURST_POINTS = 3


class Spent(NamedTuple):
    """One call."""

    at: float
    agent: int
    fresh: float
    cached: float
    tokens: int
    model: str


class Window(NamedTuple):
    calls: list[Spent]
    readings: list[Reading]  # the first of each level

    def work(self, weights: PlanWeights) -> WindowWork:
        by_model: Counter[str] = Counter()
        for call in self.calls:
            by_model[call.model] += weights.of(call)
        return WindowWork(self.readings, sum(call.tokens for call in self.calls), by_model)


Script = list[Spent]  # a session with its subagents, in which `at` is the time since the call before


def script_of(threads: Sequence[Thread]) -> Script:
    calls = []
    for thread in threads:
        for index, rates in enumerate(thread.rates):
            call = thread.calls.call(index)
            calls.append(Spent(call.at, 0, *rates.load(call), call.context + call.output, family(call.model)))
    calls = sorted(call for call in calls if call.fresh)
    times = [call.at for call in calls]
    before = [*times[:1], *times]
    return [call._replace(at=min(_LONGEST_GAP, 3 + call.at - last)) for call, last in zip(calls, before, strict=False)]


def _agent(scripts: Sequence[Script], number: int, dice: random.Random) -> Iterator[Spent]:
    now = 0.0
    while True:
        for call in dice.choice(scripts):
            now += call.at
            yield call._replace(at=now, agent=number)


def windows(scripts: Sequence[Script], read_weight: float, seed: int, shrinks_from: int = -1) -> Iterator[Window]:
    """Yield window after window. From number `shrinks_from` on, the plan is a third smaller.

    In each, up to 15% of the use is unseen: half of that comes steadily, and half in bursts.
    """
    dice = random.Random(seed)
    every = [call for script in scripts for call in script]
    size = sum(weight(call, read_weight) for call in every) / len(every) * _CALLS_A_WINDOW
    calls = heapq.merge(*(_agent(scripts, number, random.Random(f"{seed} {number}")) for number in range(AGENTS)))
    for number in count():
        if number == shrinks_from:
            size *= 2 / 3
        unseen = dice.uniform(0, MOST_UNSEEN)
        yield _window(calls, 100 / size, read_weight, unseen / (1 - unseen), dice)


def _window(calls: Iterator[Spent], scale: float, read_weight: float, unseen: float, dice: random.Random) -> Window:
    """Run calls until the window is full or over. A reading is a whole percent, and lacks the call that brings it."""
    window = Window([], [])
    used = elsewhere = resets_at = 0.0
    for call in calls:
        resets_at = resets_at or call.at + _MINUTES * 60
        if call.at >= resets_at or used >= 100:
            break
        window.calls.append(call)
        if not window.readings or floor(used) > window.readings[-1].percent:
            window.readings.append(Reading(_MINUTES, resets_at, floor(used), call.at))
        used += scale * weight(call, read_weight) * dice.lognormvariate(0, _NOISE)
        unseen_a_call = 100 / _CALLS_A_WINDOW * unseen / 2
        added = unseen_a_call + (_BURST_POINTS if dice.random() < unseen_a_call / _BURST_POINTS else 0)
        if elsewhere + added <= MOST_UNSEEN * (used + added) + _BURST_POINTS:
            elsewhere += added
            used += added
    return window


def loads_of(seen: Sequence[Window]) -> Loads:
    return Loads(TimedLoad(call.at, call.fresh, call.cached) for window in seen for call in window.calls)


def fitted(seen: Sequence[Window]) -> PlanWeights:
    latest = seen[-weight_fit.LATEST_WINDOWS :]
    return weight_fit.fit("claude", {_MINUTES: [window.readings for window in latest]}, loads_of(latest), Plan())
