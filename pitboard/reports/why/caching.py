"""Cache diagnostics over many threads."""

from collections import defaultdict
from typing import NamedTuple

from pitboard.ledger.queries import SessionRow
from pitboard.reports.why.threads import Thread
from pitboard.usage.cache import under_minimum
from pitboard.usage.prices import Prices


class Event(NamedTuple):
    """One rebuild."""

    at: float
    session: SessionRow
    thread: str
    cause: str
    tokens: int
    cost: float | None


class CauseTotal(NamedTuple):
    cause: str
    rebuilds: int
    tokens: int
    cost: float


class Caching:
    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self.events: list[Event] = []
        self.under_minimum = 0

    def add(self, thread: Thread, session: SessionRow) -> None:
        self.under_minimum += under_minimum(thread.calls[thread.first :], self.prices)
        self.events += [
            Event(thread.times[r.index], session, thread.name, r.cause, r.tokens, r.cost) for r in thread.rebuilds
        ]

    def dearest(self) -> list[Event]:
        return sorted(self.events, key=lambda event: (-(event.cost or 0), -event.tokens))

    def by_cause(self) -> list[CauseTotal]:
        groups = defaultdict(list)
        for event in self.events:
            groups[event.cause].append(event)
        totals = (
            CauseTotal(cause, len(events), sum(e.tokens for e in events), sum(e.cost or 0 for e in events))
            for cause, events in groups.items()
        )
        return sorted(totals, key=lambda total: (-total.cost, -total.tokens))
