"""Sums that the actions of `why` are priced from, gathered in the same pass as the rest of the evidence."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from pitboard.reports.threads import Thread
from pitboard.reports.why.suspects import cost_of_holding
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.cache import Rebuild, RebuildCause
from pitboard.usage.prices import Prices, Rates

_HOUR = 3600
_BOUNDED_KINDS = ("shell", "check", "revert")


@dataclass
class Run:
    """Calls in a row of one thread, with the same model, effort and speed."""

    thread: str
    model: str
    effort: str
    fast: bool
    prices: Prices
    last_at: float
    cost: float
    output_cost: float
    input: int
    output: int
    cache_read: int
    cache_write: int
    write_1h: int

    def at_rates(self, rates: Rates) -> float:
        sending = rates.of_sending(self.input, self.cache_write, self.write_1h)
        return sending + self.output * rates.output + self.cache_read * rates.read

    def saving(self, now: Rates, then: Rates) -> float:
        """Return the part of its cost that goes when the first rates give way to the second."""
        before = self.at_rates(now)
        if not before or not then.is_known:
            return 0
        return self.cost * (1 - self.at_rates(then) / before)


class LongOutput(NamedTuple):
    characters: int
    cost: float  # of sending and carrying them


class Habits:
    """Each figure is by session."""

    def __init__(self, output_limit: int) -> None:
        self._output_limit = output_limit
        self.runs: dict[str, list[Run]] = defaultdict(list)
        self.long_outputs: dict[str, list[LongOutput]] = defaultdict(list)
        self.long_cache_gains: dict[str, float] = {}  # had its main thread used the 1-hour cache; a loss is negative

    def add(self, thread: Thread, session: str, rebuilds: list[Rebuild]) -> None:
        if thread.is_side:
            return
        self._add_runs(thread, session)
        self._add_long_outputs(thread, session)
        if not thread.name and not any(thread.calls.write_1h):
            self.long_cache_gains[session] = _long_cache_gain(thread, rebuilds)

    def _add_runs(self, thread: Thread, session: str) -> None:
        calls = thread.calls
        start = thread.first
        settings = list(zip(calls.model, calls.effort, calls.fast, strict=True))
        for (model, effort, fast), alike in groupby(settings[start:]):
            part = slice(start, start + len(list(alike)))
            run = Run(
                thread=thread.name,
                model=model,
                effort=effort,
                fast=fast,
                prices=thread.prices,
                last_at=calls.at[part.stop - 1],
                cost=sum(thread.costs[part]),
                output_cost=sum(thread.answering[part]),
                input=sum(calls.input[part]),
                output=sum(calls.output[part]),
                cache_read=sum(calls.cache_read[part]),
                cache_write=sum(calls.cache_write[part]),
                write_1h=sum(calls.write_1h[part]),
            )
            self.runs[session].append(run)
            start = part.stop

    def _add_long_outputs(self, thread: Thread, session: str) -> None:
        tools = thread.tools
        for index, size in enumerate(tools.size):
            if size > self._output_limit and (tools.kind[index] in _BOUNDED_KINDS or tools.name[index] == "Grep"):
                cost = cost_of_holding(thread, size / CHARACTERS_PER_TOKEN, thread.callers[index] + 1)
                self.long_outputs[session].append(LongOutput(size, cost))


def _long_cache_gain(thread: Thread, rebuilds: list[Rebuild]) -> float:
    """Return what reading in place of rebuilding saves after pauses of under an hour, less the dearer writes."""
    calls, rates = thread.calls, thread.rates
    gain = 0.0
    for rebuild in rebuilds:
        index = rebuild.index
        if rebuild.cause is RebuildCause.IDLE_5M and calls.at[index] - calls.at[index - 1] < _HOUR:
            gain += rebuild.tokens * (rates[index].write_1h - rates[index].read)
    for written, rate in zip(calls.cache_write, rates, strict=True):
        gain -= written * (rate.write_1h - rate.write_5m)
    return gain
