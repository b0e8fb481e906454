"""Subagents by type: how their launches met the cache, and whether one long-lived teammate would be cheaper."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low
from typing import Any

from pitboard.ledger.database import Ledger
from pitboard.ledger.read import activity
from pitboard.reports.threads import Thread

UNKNOWN_TYPE = "unknown type"
_UNASKED = "Warmup"  # Claude Code starts these by itself.
_SLOWEST_START = 120  # seconds from a launch to the subagent's first call


@dataclass
class SubagentType:
    name: str
    calls: int = 0
    cost: float = 0
    first_reads: list[int] = field(default_factory=list)  # one for each logged launch in the period
    unlogged: int = 0  # launches whose calls are in no log
    mixed: int = 0  # launches whose calls are logged, but cannot be told apart
    teammate_extra: float | None = None  # None unless some session launched it twice

    @property
    def launches(self) -> int:
        return len(self.first_reads) + self.unlogged + self.mixed

    @property
    def cold_starts(self) -> int | None:
        return self.first_reads.count(0) if self.first_reads else None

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
            "launches_without_log": self.unlogged,
            "cold_starts": self.cold_starts,
            "first_call_cache_read": self.first_read,
            "model_calls": self.calls,
            "cost_usd": self.cost if self.calls else None,
            "teammate_cost_usd": self.teammate_cost,
        }


class Subagents:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._types: dict[str, SubagentType] = {}

    def add(self, session: str, threads: list[Thread]) -> None:
        """Add a session. It takes all the threads, because a launch shows in its parent's tool calls."""
        asked = [launch for thread in threads for launch in _launches_by(thread)]
        children = sorted((thread for thread in threads if thread.is_subagent), key=lambda thread: thread.calls.at[0])
        names = {}
        if children:
            names = {child.id: child.type for child in activity.subagents(self._ledger, session)}
        launched = defaultdict(list)
        for thread in children:
            name = names.get(thread.name) or _type_by_time(thread, asked)
            kind = self._type(name)
            kind.calls += len(thread) - thread.first
            kind.cost += sum(thread.costs)
            if not thread.first and not thread.is_mixed:
                kind.first_reads.append(thread.calls.cache_read[0])
                launched[name].append(thread)
        for name, launches in launched.items():
            if len(launches) > 1 and name != UNKNOWN_TYPE:
                kind = self._types[name]
                kind.teammate_extra = (kind.teammate_extra or 0) + _teammate_extra(launches)
        requested = Counter(name for _, name in asked)
        logged = Counter({name: len(launches) for name, launches in launched.items() if name != _UNASKED})
        # A log under a type that nobody asked for, as a fork's is, may be any launch's.
        unmatched_logs = (logged - requested).total()
        unmatched_requests = list((requested - logged).elements())
        for name in unmatched_requests[unmatched_logs:]:
            if any(child.is_mixed for child in children):
                self._type(UNKNOWN_TYPE).mixed += 1
            else:
                self._type(name).unlogged += 1

    def _type(self, name: str) -> SubagentType:
        return self._types.setdefault(name, SubagentType(name))

    @property
    def launches(self) -> int:
        return sum(kind.launches for kind in self._types.values())

    @property
    def unlogged(self) -> int:
        return sum(kind.unlogged for kind in self._types.values())

    def dearest(self) -> list[SubagentType]:
        return sorted(self._types.values(), key=lambda kind: (-kind.cost, -kind.calls, -kind.launches))


def _launches_by(thread: Thread) -> list[tuple[float, str]]:
    """Return the time and the type of each launch that this thread asked for in the period."""
    tools = thread.tools
    if "agent" not in tools.kind:
        return []
    rows = zip(tools.kind, tools.at, tools.target, strict=True)
    return [(at, name or UNKNOWN_TYPE) for kind, at, name in rows if kind == "agent" and at >= thread.since]


def _type_by_time(thread: Thread, asked: list[tuple[float, str]]) -> str:
    """Return the subagent's type if only one type had just been asked for. Older versions do not record it."""
    names = {name for at, name in asked if 0 <= thread.calls.at[0] - at <= _SLOWEST_START}
    return names.pop() if len(names) == 1 and not thread.is_mixed else UNKNOWN_TYPE


def _teammate_extra(launches: list[Thread]) -> float:
    """Return how much more one teammate would cost for doing these launches' jobs in turn.

    It skips each later start while its cache is warm, but carries every earlier job.
    """
    extra = 0.0
    carried = 0
    for previous, thread in pairwise(launches):
        carried += max(0, previous.calls.context[-1] - previous.calls.context[0])
        rates = thread.rates[0]
        last_call = len(previous) - 1
        if thread.calls.at[0] <= previous.goes_cold_at(last_call):
            extra += (thread.sent(0) + carried) * rates.read - thread.sending[0]
        else:
            extra += carried * rates.write(previous.long_cache(last_call))
        extra += carried * sum(thread.read_rates[1:])
    return extra
