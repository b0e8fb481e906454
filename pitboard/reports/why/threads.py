"""A session's conversations, priced call by call."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope
from pitboard.parsers.events import SIDE, Call, Mark
from pitboard.reports.rates import RateCard
from pitboard.usage.cache import rebuilds

CHARACTERS_PER_TOKEN = 3.3  # between the 2.7 of Claude's newer tokeniser and the 3.85 of its older one
_UNUSED = ("session", "stop", "request_id")  # reading text is most of the time that a long history takes
_CALL = ", ".join("NULL" if column in _UNUSED else column for column in Call._fields)


class Use(NamedTuple):
    """A tool call."""

    call: int  # the index of the call that made it
    name: str
    kind: str
    target: str
    digest: int
    size: int  # of its result, in characters
    failed: bool


class Thread:
    """Calls before `first` are earlier than the period. They cost nothing here, but explain what later ones carry."""

    def __init__(self, name: str, calls: list[Call], since: float, card: RateCard) -> None:
        self.name, self.calls = name, calls
        self.times = [call.at for call in calls]
        self.first = first = bisect_left(self.times, since)
        self.rates = [card.of(call.model, call.fast, call.us_only, call.context) for call in calls]
        self.sending = [0.0] * first  # the cost of each prompt's uncached part
        self.costs = [0.0] * first
        for call, rates in zip(calls[first:], self.rates[first:], strict=True):
            sending = rates.of_sending(call.input, call.cache_write, call.write_1h)
            self.sending.append(sending)
            self.costs.append(sending + call.output * rates.output + call.cache_read * rates.read)
        self.rebuilds = [rebuild for rebuild in rebuilds(calls, card.prices) if rebuild.index >= first]
        self.uses: list[Use] = []
        self.marks: list[Mark] = []
        self._rereading: list[float] = []

    @property
    def is_subagent(self) -> bool:
        return self.name not in ("", SIDE)

    def sending_rate(self, index: int) -> float:
        call = self.calls[index]
        return self.sending[index] / (call.input + call.cache_write or 1)

    def cost_of_holding(self, tokens: float, index: int) -> float:
        """Of text that call `index` is the first to see: sent once, then read by each call until a compaction."""
        calls = self.calls
        if index >= len(calls) or (index and calls[index].epoch > calls[index - 1].epoch):
            return 0
        if not self._rereading:
            rates = (rates.read if at >= self.first else 0 for at, rates in enumerate(self.rates))
            self._rereading = [0.0, *accumulate(rates)]
        call = calls[index]
        end = bisect_left(calls, call.epoch + 1, lo=index + 1, key=lambda later: later.epoch)
        tokens = min(tokens, call.input + call.cache_write)
        return tokens * (self.sending_rate(index) + self._rereading[end] - self._rereading[index + 1])


def threads_of(ledger: Ledger, session: str, scope: Scope, card: RateCard) -> Iterator[Thread]:
    """Those with a call in the period. Whatever belongs to no conversation is one thread, named SIDE."""
    rows, keys = "WHERE session = ? AND at < ? ORDER BY at", (session, scope.until or float("inf"))
    calls: dict[str, list[Call]] = defaultdict(list)
    for row in ledger.execute(f"SELECT {_CALL} FROM calls {rows}", keys):
        call = tuple.__new__(Call, row)
        calls[call.thread if call.counts and not call.thread.startswith(SIDE) else SIDE].append(call)
    since = scope.since or 0
    threads = {name: Thread(name, made, since, card) for name, made in calls.items() if made[-1].at >= since}
    indexes = {call.id: index for thread in threads.values() for index, call in enumerate(thread.calls)}
    columns = "thread, call, at, name, kind, target, digest, coalesce(result_size, 0), failed"
    for row in ledger.execute(f"SELECT {columns} FROM tools {rows}", keys):
        if thread := threads.get(row[0]):
            index = indexes.get(row[1])
            if index is None or index >= len(thread.calls):  # a log may name the call only after the tool
                index = min(bisect_left(thread.times, row[2]), len(thread.calls) - 1)
            thread.uses.append(tuple.__new__(Use, (index, *row[3:])))
    for mark in map(Mark._make, ledger.execute(f"SELECT {', '.join(Mark._fields)} FROM marks {rows}", keys)):
        if thread := threads.get(mark.thread):
            thread.marks.append(mark)
    yield from threads.values()
