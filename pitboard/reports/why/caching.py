"""Cache diagnostics over many threads."""

from collections import defaultdict
from collections.abc import Iterator
from operator import sub
from typing import NamedTuple

from pitboard.ledger.queries import SessionRow
from pitboard.reports.threads import Thread
from pitboard.usage.cache import FEWEST_TOKENS, Rebuild, RebuildCause, rebuild_at, under_minimum

_LARGEST_MINIMUM = 4096


class DatedRebuild(NamedTuple):
    """One rebuild."""

    at: float
    session: SessionRow
    thread: str
    cause: RebuildCause
    words: str
    tokens: int
    cost: float | None


class CauseTotal(NamedTuple):
    cause: RebuildCause
    words: str
    rebuilds: int
    tokens: int
    cost: float


class Caching:
    def __init__(self) -> None:
        self.events: list[DatedRebuild] = []
        self.under_minimum = 0

    def add(self, thread: Thread, session: SessionRow) -> list[Rebuild]:
        calls, first = thread.calls, thread.first
        if 0 in calls.cache_read and 0 in calls.cache_write:
            short = [n for n in range(first, len(thread)) if calls.context[n] < _LARGEST_MINIMUM]
            self.under_minimum += under_minimum([thread.call(n) for n in short], thread.prices)
        rebuilds = [] if thread.is_side or thread.is_mixed else list(_rebuilds(thread))
        self.events += [
            DatedRebuild(calls.at[r.index], session, thread.name, r.cause, r.words, r.tokens, r.cost) for r in rebuilds
        ]
        return rebuilds

    def dearest(self) -> list[DatedRebuild]:
        return sorted(self.events, key=lambda event: (-(event.cost or 0), -event.tokens))

    def by_cause(self) -> list[CauseTotal]:
        groups = defaultdict(list)
        for event in self.events:
            groups[event.cause, event.words].append(event)
        totals = (
            CauseTotal(cause, words, len(events), sum(e.tokens for e in events), sum(e.cost or 0 for e in events))
            for (cause, words), events in groups.items()
        )
        return sorted(totals, key=lambda total: (-total.cost, -total.tokens))


def _rebuilds(thread: Thread) -> Iterator[Rebuild]:
    """Only the few calls that read much less than the last one held are looked at in full."""
    calls = thread.calls
    unread = map(sub, calls.context, calls.cache_read[1:])
    for index in [index for index, tokens in enumerate(unread, 1) if tokens >= FEWEST_TOKENS and index >= thread.first]:
        before, call = thread.call(index - 1), thread.call(index)
        if rebuild := rebuild_at(index, before, call, thread.provider, thread.long_cache(index - 1), thread.prices):
            yield rebuild
