"""Subagents by type: how their launches met the cache, and whether one long-lived teammate would be cheaper."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

from pitboard.ledger.database import Ledger
from pitboard.reports.threads import Thread

UNKNOWN_TYPE = "unknown type"


@dataclass
class SubagentType:
    name: str
    calls: int = 0
    cost: float = 0
    first_reads: list[int] = field(default_factory=list)  # one for each launch in the period
    teammate_extra: float | None = None  # None unless some session launched it twice

    @property
    def launches(self) -> int:
        return len(self.first_reads)

    @property
    def cold_starts(self) -> int:
        return self.first_reads.count(0)

    @property
    def first_read(self) -> int | None:
        return median_low(self.first_reads) if self.first_reads else None

    @property
    def teammate_cost(self) -> float | None:
        return None if self.teammate_extra is None else self.cost + self.teammate_extra

    def as_json(self) -> dict[str, Any]:
        return {
            "type": self.name,
            "launches": self.launches,
            "cold_starts": self.cold_starts,
            "first_call_cache_read": self.first_read,
            "model_calls": self.calls,
            "cost_usd": self.cost,
            "teammate_cost_usd": self.teammate_cost,
        }


class Subagents:
    def __init__(self, ledger: Ledger) -> None:
        rows = ledger.execute(
            """SELECT s.session, s.id, coalesce(s.type, nullif(t.target, ''))
               FROM subagents s LEFT JOIN tools t ON t.id = s.launched_by"""
        )
        self._names = {(session, thread): name for session, thread, name in rows}
        self._types: dict[str, SubagentType] = {}

    def add(self, session: str, threads: list[Thread]) -> None:
        launched = defaultdict(list)
        for thread in sorted(threads, key=lambda thread: thread.calls.at[0]):
            name = self._names.get((session, thread.name)) or UNKNOWN_TYPE
            kind = self._types.setdefault(name, SubagentType(name))
            kind.calls += len(thread) - thread.first
            kind.cost += sum(thread.costs)
            if not thread.first:
                kind.first_reads.append(thread.calls.cache_read[0])
                launched[name].append(thread)
        for name, launches in launched.items():
            if len(launches) > 1 and name != UNKNOWN_TYPE:
                kind = self._types[name]
                kind.teammate_extra = (kind.teammate_extra or 0) + _teammate_extra(launches)

    def dearest(self) -> list[SubagentType]:
        return sorted(self._types.values(), key=lambda kind: (-kind.cost, -kind.calls))


def _teammate_extra(launches: list[Thread]) -> float:
    """A teammate does the same jobs in turn. It skips later starts while warm, but carries every earlier job."""
    extra, carried, previous = 0.0, 0, launches[0]
    for thread in launches[1:]:
        carried += max(0, previous.calls.context[-1] - previous.calls.context[0])
        rates, hour = thread.rates[0], any(previous.calls.write_1h)
        if thread.calls.at[0] - previous.calls.at[-1] <= (3600 if hour else 300):
            extra += (thread.sent(0) + carried) * rates.read - thread.sending[0]
        else:
            extra += carried * (rates.write_1h if hour else rates.write_5m)
        extra += carried * sum(thread.read_rates[1:])
        previous = thread
    return extra
